//! Reserved addresses, physical memory, and mappings.

use crate::checking::faults;
use crate::harness::*;
use crate::rules::CHECKED;

const NONE: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_NONE;
const READ: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY;
const WRITE: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;

/// A reservation. Its methods count in pages.
pub struct Reservation {
    h: Harness,
    base: *mut c_void,
    page: usize,
}

impl Reservation {
    pub fn new(h: &Harness, pages: usize) -> Self {
        let page: usize = make!(zeVirtualMemQueryPageSize(h.context, h.device, 1));
        let base = make!(zeVirtualMemReserve(h.context, null(), pages * page));
        Self { h: *h, base, page }
    }

    pub fn at(&self, page: usize) -> *mut c_void {
        self.base.wrapping_byte_add(page * self.page)
    }

    fn try_physical(&self, pages: usize) -> ZeResult<ze_physical_mem_handle_t> {
        let (h, size) = (self.h, pages * self.page);
        let mut desc = ze_physical_mem_desc_t {
            size,
            ..Default::default()
        };
        try_make!(zePhysicalMemCreate(h.context, h.device, &mut desc))
    }

    fn try_map(
        &self,
        [first, count]: [usize; 2],
        memory: ze_physical_mem_handle_t,
        offset: usize,
    ) -> ze_result_t {
        let (context, start) = (self.h.context, self.at(first));
        let (size, offset) = (count * self.page, offset * self.page);
        call!(zeVirtualMemMap(context, start, size, memory, offset, WRITE))
    }

    /// Maps new memory.
    pub fn back(&self, first: usize, count: usize) -> ze_physical_mem_handle_t {
        let memory = self.try_physical(count).unwrap();
        assert_eq!(self.try_map([first, count], memory, 0), OK);
        memory
    }

    fn unmap(&self, first: usize, count: usize) -> ze_result_t {
        let (start, size) = (self.at(first), count * self.page);
        call!(zeVirtualMemUnmap(self.h.context, start, size))
    }

    fn free(&self, pages: usize) -> ze_result_t {
        let size = pages * self.page;
        call!(zeVirtualMemFree(self.h.context, self.base, size))
    }

    fn allow(&self, page: usize, access: ze_memory_access_attribute_t) -> ze_result_t {
        let (context, start, size) = (self.h.context, self.at(page), self.page);
        call!(zeVirtualMemSetAccessAttribute(context, start, size, access))
    }

    fn access(&self, first: usize, count: usize) -> (ze_memory_access_attribute_t, usize) {
        let (context, at, mut access) = (self.h.context, self.at(first), NONE);
        let size = count * self.page;
        let alike = make!(zeVirtualMemGetAccessAttribute(
            context,
            at,
            size,
            &mut access
        ));
        (access, alike / self.page)
    }
}

#[test]
fn memory_keeps_its_contents_from_one_mapping_to_the_next() {
    on_cpu(|h| {
        let (space, kernel) = (Reservation::new(h, 4), h.kernel(c"digit"));
        // The argument is set before anything is mapped, and never again.
        set(kernel, 0, space.at(1));
        let (memory, list) = (space.back(0, 2), h.list());
        for digit in [4, 2] {
            set(kernel, 1, digit);
            launch(list, kernel, NO_EVENT, &[]);
            finish(list);
            assert_eq!(space.unmap(1, 1), OK);
            assert_eq!(space.try_map([1, 1], memory, 1), OK);
        }
        assert_eq!(space.try_map([3, 1], memory, 1), OK);
        assert_eq!([0, 1, 3].map(|it| h.read(space.at(it))), [0, 42, 42]);

        assert_eq!(space.free(4), OK);
        ok!(zePhysicalMemDestroy(h.context, memory));
        let kinds = [c"reservation", c"mapping", c"physical memory"];
        assert_eq!(kinds.map(ze::live), [0; 3]);
    });
}

#[test]
fn a_copy_may_span_mappings_and_retains_each() {
    on_cpu(|h| {
        let (space, list, seen) = (Reservation::new(h, 3), h.list(), h.ints(2));
        let memories = [0, 1, 2].map(|page| space.back(page, 1));
        let start = space.at(1).wrapping_byte_sub(4);
        ze::pause();
        assert_eq!(try_fill(list, start, &[1, 0, 0, 0], 8), OK);
        copy(list, seen.0, start, 8);
        for page in [0, 1] {
            in_use(space.unmap(page, 1), "mapped memory");
            in_use(space.allow(page, READ), "mapped memory");
            let destroyed = call!(zePhysicalMemDestroy(h.context, memories[page]));
            in_use(destroyed, "physical memory");
        }
        in_use(space.free(3), "pending");
        assert_eq!(space.access(0, 3), (WRITE, 3));
        assert_eq!(space.unmap(2, 1), OK);
        ze::resume();
        finish(list);
        assert_eq!(seen.first(2), [1, 1]);
        assert_eq!(space.unmap(0, 2), OK);
    });
}

#[test]
fn a_launch_retains_the_mapping_under_its_argument() {
    on_cpu_and_null(|h| {
        let (space, list, kernel) = (Reservation::new(h, 1), h.list(), h.kernel(c"constant"));
        let memory = space.back(0, 1);
        set(kernel, 0, space.at(0));
        ze::pause();
        launch(list, kernel, NO_EVENT, &[]);
        in_use(space.unmap(0, 1), "mapped memory");
        ze::resume();
        finish(list);
        ok!(zePhysicalMemDestroy(h.context, memory));
        let launched = try_launch(list, kernel);
        invalid(launched, "physical memory ... destroyed");
    });
}

#[test]
fn access_is_kept_by_page_and_binds_copies() {
    on_cpu_and_null(|h| {
        let (space, list, other) = (Reservation::new(h, 5), h.list(), h.ints(2).0);
        space.back(1, 3);
        assert_eq!(space.allow(3, READ), OK);
        assert_eq!(
            [0, 1, 3, 4].map(|first| space.access(first, 5 - first)),
            [(NONE, 1), (WRITE, 2), (READ, 1), (NONE, 1)]
        );
        let (across, past) = (space.at(3), space.at(4));
        let [across, past] = [across, past].map(|it| it.wrapping_byte_sub(4));
        copy(list, other, across, 8);
        finish(list);
        invalid(try_copy(list, across, other, 8), "read-only");
        invalid(try_fill(list, across, &[0], 8), "read-only");
        invalid(try_copy(list, other, past, 8), "not mapped");
        assert_eq!(space.allow(3, NONE), OK);
        invalid(try_copy(list, other, across, 8), "no access");
    });
}

#[test]
fn only_mapped_addresses_are_device_memory() {
    on_null(|h| {
        let (space, mut base) = (Reservation::new(h, 4), null_mut());
        space.back(1, 2);
        let kinds = [0, 2].map(|page| h.memory_type(space.at(page)));
        let unknown = (ZE_MEMORY_TYPE_UNKNOWN, null_mut());
        assert_eq!(kinds, [unknown, (ZE_MEMORY_TYPE_DEVICE, h.device)]);
        let size: usize = make!(zeMemGetAddressRange(h.context, space.at(2), &mut base));
        assert_eq!((base, size), (space.at(1), 2 * space.page));
    });
}

#[test]
fn a_reservation_starts_at_the_hint_if_that_is_free() {
    on_null(|h| {
        let space = Reservation::new(h, 3);
        assert_eq!(space.free(3), OK);
        let [first, second]: [*mut c_void; 2] =
            [(); 2].map(|()| make!(zeVirtualMemReserve(h.context, space.at(1), space.page)));
        assert_eq!(first, space.at(1));
        assert!(second != first && (second as usize).is_multiple_of(space.page));
    });
}

#[test]
fn wrong_ranges_are_named_and_change_nothing() {
    on_null(|h| {
        let (space, context) = (Reservation::new(h, 4), h.context);
        let (memory, page) = (space.back(0, 2), space.page);
        invalid(space.try_map([1, 2], memory, 0), "already");
        invalid(space.try_map([3, 2], memory, 0), "reserved");
        invalid(space.try_map([2, 2], memory, 1), "physical");
        invalid(space.try_map([4, 1], memory, 0), "not reserved");
        invalid(space.unmap(1, 2), "nothing is mapped");
        invalid(space.free(2), "whole");
        invalid(h.free(space.base), "block");
        let unknown = space.allow(0, ze_memory_access_attribute_t(3));
        refused(unknown, ZE_RESULT_ERROR_INVALID_ENUMERATION, "access");
        for size in [0, page / 2] {
            let reserved = call!(zeVirtualMemReserve(context, null(), size, &mut null_mut()));
            refused(reserved, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "multiple");
        }
        let unaligned = space.base.wrapping_byte_add(4096);
        let askew = call!(zeVirtualMemUnmap(context, unaligned, page));
        refused(askew, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "address");
        let other = Harness::new();
        let foreign = Reservation::new(&other, 1).try_map([0, 1], memory, 0);
        invalid(foreign, "belongs to context");
        let foreign = try_fill(other.list(), space.base, &[0], 1);
        invalid(foreign, "belongs to context");
        assert_eq!(space.access(0, 4), (WRITE, 2));
    });
}

#[test]
fn physical_memory_counts_against_the_limit_and_can_be_made_to_fail() {
    let variables = [NULL, ("ZEPI_FAIL", "zeVirtualMemMap:1:UNKNOWN")];
    with(&variables, |h| {
        let space = Reservation::new(h, 8);
        ze::limit_memory(2 * space.page as u64);
        let memory = space.try_physical(2).unwrap();
        let no_room = Err(NO_MEMORY);
        assert_eq!(space.try_physical(1), no_room);
        assert_eq!(space.try_map([0, 1], memory, 0), ZE_RESULT_ERROR_UNKNOWN);
        assert_eq!(ze::live(c"mapping"), 0);
        ok!(zePhysicalMemDestroy(h.context, memory));
        space.back(0, 2);
    });
}

#[test]
fn a_kernel_that_writes_to_a_read_only_page_is_named() {
    let said = faults(&[CHECK], |h| {
        let (space, list, kernel) = (Reservation::new(h, 1), h.list(), h.kernel(c"constant"));
        space.back(0, 1);
        space.allow(0, READ);
        set(kernel, 0, Ints(space.base).at(3));
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
    });
    let words = "check: mapping: ... offset 12 of reserved ... (constant)";
    said.inspect(|said| has_in_order(said, words));
}

#[test]
fn what_is_left_at_exit_is_listed() {
    let output = with(CHECKED, |h| {
        let memory = Reservation::new(h, 1).back(0, 1);
        let _: ze_ipc_mem_handle_t = make!(zeMemGetIpcHandle(h.context, memory.cast()));
    });
    let kinds = "1 physical memory ... 1 reservation ... 1 mapping ... 1 IPC handle";
    output.map(stderr).inspect(|said| has_in_order(said, kinds));
}
