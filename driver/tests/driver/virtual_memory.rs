//! Reserved addresses, physical memory, and mappings.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use level_zero_sys::*;

use crate::checking::{faults, said};
use crate::rig::*;
use crate::rules::{CHECKED, has_in_order};
use crate::ze::{self, call, make, ok};

const NONE: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_NONE;
const READ: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY;
const WRITE: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
const IN_USE: ze_result_t = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;

/// A reservation. Its methods count in pages.
pub struct Space {
    rig: Rig,
    base: *mut c_void,
    page: usize,
}

impl Space {
    pub fn new(rig: &Rig, pages: usize) -> Self {
        let page: usize = make!(zeVirtualMemQueryPageSize(rig.context, rig.device, 1));
        let base = make!(zeVirtualMemReserve(rig.context, null(), pages * page));
        Self {
            rig: *rig,
            base,
            page,
        }
    }

    pub fn at(&self, page: usize) -> *mut c_void {
        self.base.wrapping_byte_add(page * self.page)
    }

    fn try_physical(&self, pages: usize) -> Result<ze_physical_mem_handle_t, ze_result_t> {
        let (rig, size) = (self.rig, pages * self.page);
        let mut desc = ze_physical_mem_desc_t {
            size,
            ..Default::default()
        };
        ze::output(|out| call!(zePhysicalMemCreate(rig.context, rig.device, &mut desc, out)))
    }

    fn try_map(
        &self,
        [first, count]: [usize; 2],
        memory: ze_physical_mem_handle_t,
        offset: usize,
    ) -> ze_result_t {
        let (context, start) = (self.rig.context, self.at(first));
        let (size, offset) = (count * self.page, offset * self.page);
        call!(zeVirtualMemMap(context, start, size, memory, offset, WRITE))
    }

    /// Maps new memory.
    pub fn back(&self, first: usize, count: usize) -> ze_physical_mem_handle_t {
        let memory = self.try_physical(count).unwrap();
        assert_eq!(self.try_map([first, count], memory, 0), ZE_RESULT_SUCCESS);
        memory
    }

    fn unmap(&self, first: usize, count: usize) -> ze_result_t {
        let (start, size) = (self.at(first), count * self.page);
        call!(zeVirtualMemUnmap(self.rig.context, start, size))
    }

    fn free(&self, pages: usize) -> ze_result_t {
        let size = pages * self.page;
        call!(zeVirtualMemFree(self.rig.context, self.base, size))
    }

    fn allow(&self, page: usize, access: ze_memory_access_attribute_t) -> ze_result_t {
        let (context, start, size) = (self.rig.context, self.at(page), self.page);
        call!(zeVirtualMemSetAccessAttribute(context, start, size, access))
    }

    fn access(&self, first: usize, count: usize) -> (ze_memory_access_attribute_t, usize) {
        let (context, mut access) = (self.rig.context, NONE);
        let alike: usize = make!(zeVirtualMemGetAccessAttribute(
            context,
            self.at(first),
            count * self.page,
            &mut access
        ));
        (access, alike / self.page)
    }
}

#[test]
fn memory_keeps_its_contents_from_one_mapping_to_the_next() {
    on_cpu(|rig| {
        let (space, kernel) = (Space::new(rig, 4), rig.kernel(c"digit"));
        // The argument is set before anything is mapped, and never again.
        set(kernel, 0, space.at(1));
        let (memory, list) = (space.back(0, 2), rig.list());
        for digit in [4, 2] {
            set(kernel, 1, digit);
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            assert_eq!(space.unmap(1, 1), ZE_RESULT_SUCCESS);
            assert_eq!(space.try_map([1, 1], memory, 1), ZE_RESULT_SUCCESS);
        }
        assert_eq!(space.try_map([3, 1], memory, 1), ZE_RESULT_SUCCESS);
        assert_eq!([0, 1, 3].map(|it| rig.read(space.at(it))), [0, 42, 42]);

        assert_eq!(space.free(4), ZE_RESULT_SUCCESS);
        ok!(zePhysicalMemDestroy(rig.context, memory));
        let kinds = [c"reservation", c"mapping", c"physical memory"];
        assert_eq!(kinds.map(ze::live), [0; 3]);
    });
}

#[test]
fn a_copy_may_span_mappings_and_holds_each() {
    on_cpu(|rig| {
        let (space, list, seen) = (Space::new(rig, 3), rig.list(), rig.ints(2));
        let memories = [0, 1, 2].map(|page| space.back(page, 1));
        let start = space.at(1).wrapping_byte_sub(4);
        ze::pause();
        assert_eq!(try_fill(list, start, &[1, 0, 0, 0], 8), ZE_RESULT_SUCCESS);
        copy(list, seen.0, start, 8);
        for page in [0, 1] {
            refused(space.unmap(page, 1), IN_USE, &["mapped memory"]);
            refused(space.allow(page, READ), IN_USE, &["mapped memory"]);
            let destroyed = call!(zePhysicalMemDestroy(rig.context, memories[page]));
            refused(destroyed, IN_USE, &["physical memory"]);
        }
        refused(space.free(3), IN_USE, &["pending"]);
        assert_eq!(space.access(0, 3), (WRITE, 3));
        assert_eq!(space.unmap(2, 1), ZE_RESULT_SUCCESS);
        ze::resume();
        finish(list);
        assert_eq!(seen.first(2), [1, 1]);
        assert_eq!(space.unmap(0, 2), ZE_RESULT_SUCCESS);
    });
}

#[test]
fn a_launch_holds_the_mapping_under_its_argument() {
    on_both_engines(|rig| {
        let (space, list, kernel) = (Space::new(rig, 1), rig.list(), rig.kernel(c"constant"));
        let memory = space.back(0, 1);
        set(kernel, 0, space.at(0));
        ze::pause();
        launch(list, kernel, NO_EVENT, &[]);
        refused(space.unmap(0, 1), IN_USE, &["mapped memory"]);
        ze::resume();
        finish(list);
        ok!(zePhysicalMemDestroy(rig.context, memory));
        let launched = try_launch(list, kernel, NO_EVENT, &[]);
        refused(launched, INVALID, &["physical memory", "destroyed"]);
    });
}

#[test]
fn access_is_kept_by_page_and_binds_copies() {
    on_both_engines(|rig| {
        let (space, list, other) = (Space::new(rig, 5), rig.list(), rig.ints(2).0);
        space.back(1, 3);
        assert_eq!(space.allow(3, READ), ZE_RESULT_SUCCESS);
        assert_eq!(
            [0, 1, 3, 4].map(|first| space.access(first, 5 - first)),
            [(NONE, 1), (WRITE, 2), (READ, 1), (NONE, 1)]
        );
        let (across, past) = (space.at(3), space.at(4));
        let [across, past] = [across, past].map(|it| it.wrapping_byte_sub(4));
        copy(list, other, across, 8);
        finish(list);
        refused(try_copy(list, across, other, 8), INVALID, &["read-only"]);
        refused(try_fill(list, across, &[0], 8), INVALID, &["read-only"]);
        refused(try_copy(list, other, past, 8), INVALID, &["not mapped"]);
        assert_eq!(space.allow(3, NONE), ZE_RESULT_SUCCESS);
        refused(try_copy(list, other, across, 8), INVALID, &["no access"]);
    });
}

#[test]
fn only_mapped_addresses_are_device_memory() {
    with(NULL_ENGINE, |rig| {
        let (space, mut base) = (Space::new(rig, 4), null_mut());
        space.back(1, 2);
        let kinds = [0, 2].map(|page| {
            let mut facts = ze_memory_allocation_properties_t::default();
            let device = make!(zeMemGetAllocProperties(
                rig.context,
                space.at(page),
                &mut facts
            ));
            (facts.type_, device)
        });
        let unknown = (ZE_MEMORY_TYPE_UNKNOWN, null_mut());
        assert_eq!(kinds, [unknown, (ZE_MEMORY_TYPE_DEVICE, rig.device)]);
        let size: usize = make!(zeMemGetAddressRange(rig.context, space.at(2), &mut base));
        assert_eq!((base, size), (space.at(1), 2 * space.page));
    });
}

#[test]
fn a_reservation_starts_where_it_is_wished_to_if_that_is_free() {
    with(NULL_ENGINE, |rig| {
        let space = Space::new(rig, 3);
        assert_eq!(space.free(3), ZE_RESULT_SUCCESS);
        let [first, second]: [*mut c_void; 2] =
            [(); 2].map(|()| make!(zeVirtualMemReserve(rig.context, space.at(1), space.page)));
        assert_eq!(first, space.at(1));
        assert!(second != first && (second as usize).is_multiple_of(space.page));
    });
}

#[test]
fn wrong_ranges_are_named_and_change_nothing() {
    with(NULL_ENGINE, |rig| {
        let (space, context) = (Space::new(rig, 4), rig.context);
        let (memory, page) = (space.back(0, 2), space.page);
        refused(space.try_map([1, 2], memory, 0), INVALID, &["already"]);
        refused(space.try_map([3, 2], memory, 0), INVALID, &["reserved"]);
        refused(space.try_map([2, 2], memory, 1), INVALID, &["physical"]);
        refused(space.try_map([4, 1], memory, 0), INVALID, &["not reserved"]);
        refused(space.unmap(1, 2), INVALID, &["nothing is mapped"]);
        refused(space.free(2), INVALID, &["whole"]);
        refused(call!(zeMemFree(context, space.base)), INVALID, &["block"]);
        let unknown = space.allow(0, ze_memory_access_attribute_t(3));
        refused(unknown, ZE_RESULT_ERROR_INVALID_ENUMERATION, &["access"]);
        for size in [0, page / 2] {
            let reserved = call!(zeVirtualMemReserve(context, null(), size, &mut null_mut()));
            refused(reserved, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, &["multiple"]);
        }
        let askew = call!(zeVirtualMemUnmap(
            context,
            space.base.wrapping_byte_add(4096),
            page
        ));
        refused(askew, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, &["address"]);
        let other = Rig::new();
        let foreign = Space::new(&other, 1).try_map([0, 1], memory, 0);
        refused(foreign, INVALID, &["belongs to context"]);
        let foreign = try_fill(other.list(), space.base, &[0], 1);
        refused(foreign, INVALID, &["belongs to context"]);
        assert_eq!(space.access(0, 4), (WRITE, 2));
    });
}

#[test]
fn physical_memory_counts_against_the_limit_and_can_be_made_to_fail() {
    let variables = [NULL_ENGINE[0], ("ZEPI_FAIL", "zeVirtualMemMap:1:UNKNOWN")];
    with(&variables, |rig| {
        let space = Space::new(rig, 8);
        ze::limit_memory(2 * space.page as u64);
        let memory = space.try_physical(2).unwrap();
        let no_room = Err(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_eq!(space.try_physical(1), no_room);
        assert_eq!(space.try_map([0, 1], memory, 0), ZE_RESULT_ERROR_UNKNOWN);
        assert_eq!(ze::live(c"mapping"), 0);
        ok!(zePhysicalMemDestroy(rig.context, memory));
        space.back(0, 2);
    });
}

#[test]
fn a_kernel_that_writes_to_a_read_only_page_is_named() {
    let said = faults(&[("ZEPI_CHECK", "1")], |rig| {
        let (space, list, kernel) = (Space::new(rig, 1), rig.list(), rig.kernel(c"constant"));
        space.back(0, 1);
        space.allow(0, READ);
        set(kernel, 0, Ints(space.base).at(3));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
    let words = ["check: mapping:", "offset 12 of reserved", "(constant)"];
    said.inspect(|said| has_in_order(said, &words));
}

#[test]
fn what_is_left_at_exit_is_listed() {
    let output = with(CHECKED, |rig| {
        let memory = Space::new(rig, 1).back(0, 1);
        let _: ze_ipc_mem_handle_t = make!(zeMemGetIpcHandle(rig.context, memory.cast()));
    });
    let kinds = [
        "1 physical memory",
        "1 reservation",
        "1 mapping",
        "1 IPC handle",
    ];
    output.map(said).inspect(|said| has_in_order(said, &kinds));
}
