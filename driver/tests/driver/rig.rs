//! A driver in a process of its own, and short ways to make its objects.

use std::ffi::{CStr, c_void};
use std::process::Output;
use std::ptr::{from_ref, null, null_mut};
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;

pub use crate::child::*;
use crate::spirv;
use crate::ze::{self, call, make, ok};

/// Long enough for a loaded machine. A test that passes never waits this long.
pub const PATIENCE: u64 = 60_000_000_000;

pub const NULL_ENGINE: Variables = &[("ZEPI_DRIVER", "null")];

/// Waits, with no call to the driver, until something is true.
#[track_caller]
pub fn eventually(is_true: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_true() {
        assert!(start.elapsed() < Duration::from_nanos(PATIENCE));
        thread::yield_now();
    }
}

/// Runs `body` on a new driver, and checks that it leaves no finding unclaimed.
pub fn with(variables: Variables, body: impl FnOnce(&Rig)) -> Option<Output> {
    in_child(variables, || {
        body(&Rig::new());
        assert_eq!(ze::findings(), [""; 0]);
    })
}

pub fn on_cpu(body: impl FnOnce(&Rig)) {
    with(&[], body);
}

pub fn on_both_engines(body: impl Fn(&Rig)) {
    with(&[], &body);
    with(NULL_ENGINE, &body);
}

/// Checks that a call gave `code`, and one finding that has `words` in it.
#[track_caller]
pub fn refused(result: ze_result_t, code: ze_result_t, words: &[&str]) {
    let findings = ze::findings();
    assert_eq!(result, code, "{findings:?}");
    let [finding] = &findings[..] else {
        panic!("not one finding: {findings:?}")
    };
    assert!(
        words.iter().all(|word| finding.contains(word)),
        "{finding:?} lacks one of {words:?}"
    );
}

/// The items of a query that is asked first for their number.
pub fn all<T: Clone>(empty: T, ask: impl Fn(&mut u32, *mut T) -> ze_result_t) -> Vec<T> {
    let mut count = 0;
    assert_eq!(ask(&mut count, null_mut()), ZE_RESULT_SUCCESS);
    let mut items = vec![empty; count as usize];
    assert_eq!(ask(&mut count, items.as_mut_ptr()), ZE_RESULT_SUCCESS);
    items
}

/// `int`s in shared memory, which the device may change at any time.
#[derive(Clone, Copy)]
pub struct Ints(pub *mut c_void);

impl Ints {
    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_byte_add(index * 4))
    }

    pub fn get(self) -> u32 {
        // SAFETY: tests stay inside their live allocations.
        unsafe { self.0.cast::<u32>().read_volatile() }
    }

    pub fn set(self, value: u32) {
        // SAFETY: as above.
        unsafe { self.0.cast::<u32>().write_volatile(value) }
    }

    pub fn first(self, count: usize) -> Vec<u32> {
        (0..count).map(|index| self.at(index).get()).collect()
    }
}

pub const NO_EVENT: ze_event_handle_t = null_mut();
pub const ONE_GROUP: ze_group_count_t = ze_group_count_t {
    groupCountX: 1,
    groupCountY: 1,
    groupCountZ: 1,
};

#[derive(Clone, Copy)]
pub struct Rig {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

// SAFETY: handles are plain numbers, which any thread may pass.
unsafe impl Sync for Rig {}

impl Rig {
    pub fn new() -> Self {
        ok!(zeInit(0));
        let driver = all(null_mut(), |count, out| call!(zeDriverGet(count, out)))[0];
        let context = make!(zeContextCreate(driver, &Default::default()));
        Self {
            driver,
            device: null_mut(),
            context,
        }
        .on_device(0)
    }

    pub fn devices(&self) -> Vec<ze_device_handle_t> {
        all(null_mut(), |count, out| {
            call!(zeDeviceGet(self.driver, count, out))
        })
    }

    pub fn on_device(&self, index: usize) -> Self {
        Self {
            device: self.devices()[index],
            ..*self
        }
    }

    pub fn properties(&self) -> ze_device_properties_t {
        make!(zeDeviceGetProperties(self.device))
    }

    /// An in-order immediate list.
    pub fn list(&self) -> ze_command_list_handle_t {
        self.list_with(ze_command_queue_desc_t {
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0,
            ..Default::default()
        })
    }

    pub fn list_with(&self, desc: ze_command_queue_desc_t) -> ze_command_list_handle_t {
        make!(zeCommandListCreateImmediate(
            self.context,
            self.device,
            &desc
        ))
    }

    pub fn regular_list(&self) -> ze_command_list_handle_t {
        let desc = ze_command_list_desc_t {
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER.0,
            ..Default::default()
        };
        make!(zeCommandListCreate(self.context, self.device, &desc))
    }

    pub fn queue(&self) -> ze_command_queue_handle_t {
        make!(zeCommandQueueCreate(
            self.context,
            self.device,
            &Default::default()
        ))
    }

    /// A pool of one event, with timestamps.
    pub fn try_pool(&self, is_counter_based: bool) -> Result<ze_event_pool_handle_t, ze_result_t> {
        let counting = ze_event_pool_counter_based_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
            ..Default::default()
        };
        let desc = ze_event_pool_desc_t {
            pNext: if is_counter_based {
                from_ref(&counting).cast()
            } else {
                null()
            },
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0 | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0,
            count: 1,
            ..Default::default()
        };
        ze::output(|out| call!(zeEventPoolCreate(self.context, &desc, 0, null_mut(), out)))
    }

    pub fn event(&self) -> ze_event_handle_t {
        make!(zeEventCreate(
            self.try_pool(false).unwrap(),
            &Default::default()
        ))
    }

    pub fn counter_event(&self) -> ze_event_handle_t {
        make!(zeEventCreate(
            self.try_pool(true).unwrap(),
            &Default::default()
        ))
    }

    /// Zeros.
    pub fn ints(&self, count: usize) -> Ints {
        let (device, host) = (Default::default(), Default::default());
        let ints = Ints(make!(zeMemAllocShared(
            self.context,
            &device,
            &host,
            count * 4,
            0,
            self.device
        )));
        (0..count).for_each(|index| ints.at(index).set(0));
        ints
    }

    pub fn device_memory(&self, size: usize) -> *mut c_void {
        make!(zeMemAllocDevice(
            self.context,
            &Default::default(),
            size,
            0,
            self.device
        ))
    }

    /// The `int` at a device address.
    pub fn read(&self, address: *mut c_void) -> u32 {
        let (list, mut value) = (self.list(), 0_u32);
        copy(list, (&raw mut value).cast(), address, 4);
        finish(list);
        value
    }

    /// A failure comes with its log.
    pub fn try_module(
        &self,
        code: &[u8],
        desc: ze_module_desc_t,
    ) -> Result<ze_module_handle_t, (ze_result_t, String)> {
        let desc = ze_module_desc_t {
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            ..desc
        };
        let mut log = null_mut();
        let module = ze::output(|out| {
            call!(zeModuleCreate(
                self.context,
                self.device,
                &desc,
                out,
                &mut log
            ))
        });
        let text = take_log(log);
        module.map_err(|code| (code, text))
    }

    pub fn module(&self, code: &[u8]) -> ze_module_handle_t {
        self.try_module(code, Default::default()).unwrap()
    }

    /// One of [`spirv::kernels`], in a module of its own.
    pub fn kernel(&self, name: &CStr) -> ze_kernel_handle_t {
        kernel_of(self.module(&spirv::kernels()), name).unwrap()
    }

    /// Runs a kernel that stores one `int`, and returns that.
    pub fn result_of(&self, module: ze_module_handle_t, name: &CStr) -> u32 {
        let (list, kernel, out) = (self.list(), kernel_of(module, name).unwrap(), self.ints(1));
        set(kernel, 0, out);
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        out.get()
    }

    /// Four by two pixels of four floats.
    pub fn try_image(&self) -> Result<ze_image_handle_t, ze_result_t> {
        let format = ze_image_format_t {
            layout: ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
            type_: ZE_IMAGE_FORMAT_TYPE_FLOAT,
            x: ZE_IMAGE_FORMAT_SWIZZLE_R,
            y: ZE_IMAGE_FORMAT_SWIZZLE_G,
            z: ZE_IMAGE_FORMAT_SWIZZLE_B,
            w: ZE_IMAGE_FORMAT_SWIZZLE_A,
        };
        let desc = ze_image_desc_t {
            type_: ZE_IMAGE_TYPE_2D,
            format,
            width: 4,
            height: 2,
            ..Default::default()
        };
        ze::output(|out| call!(zeImageCreate(self.context, self.device, &desc, out)))
    }

    pub fn sampler(&self) -> ze_sampler_handle_t {
        let desc = ze_sampler_desc_t {
            addressMode: ZE_SAMPLER_ADDRESS_MODE_CLAMP,
            ..Default::default()
        };
        make!(zeSamplerCreate(self.context, self.device, &desc))
    }

    pub fn function(&self, name: &CStr) -> Result<*mut c_void, ze_result_t> {
        ze::output(|out| {
            call!(zeDriverGetExtensionFunctionAddress(
                self.driver,
                name.as_ptr(),
                out
            ))
        })
    }
}

/// Returns a log's text, and destroys it.
pub fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut size = 0;
    ok!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
    let mut text = vec![1_u8; size];
    ok!(zeModuleBuildLogGetString(
        log,
        &mut size,
        text.as_mut_ptr().cast()
    ));
    ok!(zeModuleBuildLogDestroy(log));
    CStr::from_bytes_with_nul(&text)
        .unwrap()
        .to_string_lossy()
        .into_owned()
}

pub fn kernel_of(
    module: ze_module_handle_t,
    name: &CStr,
) -> Result<ze_kernel_handle_t, ze_result_t> {
    let desc = ze_kernel_desc_t {
        pKernelName: name.as_ptr(),
        ..Default::default()
    };
    ze::output(|out| call!(zeKernelCreate(module, &desc, out)))
}

pub fn try_set<T>(kernel: ze_kernel_handle_t, index: u32, value: T) -> ze_result_t {
    call!(zeKernelSetArgumentValue(
        kernel,
        index,
        size_of::<T>(),
        from_ref(&value).cast()
    ))
}

#[track_caller]
pub fn set<T>(kernel: ze_kernel_handle_t, index: u32, value: T) {
    assert_eq!(try_set(kernel, index, value), ZE_RESULT_SUCCESS);
}

pub fn try_launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    signal: ze_event_handle_t,
    waits: &[ze_event_handle_t],
) -> ze_result_t {
    call!(zeCommandListAppendLaunchKernel(
        list,
        kernel,
        &ONE_GROUP,
        signal,
        waits.len() as u32,
        waits.as_ptr().cast_mut()
    ))
}

#[track_caller]
pub fn launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    signal: ze_event_handle_t,
    waits: &[ze_event_handle_t],
) {
    assert_eq!(try_launch(list, kernel, signal, waits), ZE_RESULT_SUCCESS);
}

#[track_caller]
pub fn launch_groups(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: &ze_group_count_t,
) {
    ok!(zeCommandListAppendLaunchKernel(
        list,
        kernel,
        groups,
        NO_EVENT,
        0,
        null_mut()
    ));
}

pub fn try_copy(
    list: ze_command_list_handle_t,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> ze_result_t {
    call!(zeCommandListAppendMemoryCopy(
        list,
        to,
        from,
        size,
        NO_EVENT,
        0,
        null_mut()
    ))
}

#[track_caller]
pub fn copy(list: ze_command_list_handle_t, to: *mut c_void, from: *const c_void, size: usize) {
    assert_eq!(try_copy(list, to, from, size), ZE_RESULT_SUCCESS);
}

pub fn try_fill(
    list: ze_command_list_handle_t,
    to: *mut c_void,
    pattern: &[u8],
    size: usize,
) -> ze_result_t {
    call!(zeCommandListAppendMemoryFill(
        list,
        to,
        pattern.as_ptr().cast(),
        pattern.len(),
        size,
        NO_EVENT,
        0,
        null_mut()
    ))
}

pub fn try_execute(
    queue: ze_command_queue_handle_t,
    mut list: ze_command_list_handle_t,
    fence: ze_fence_handle_t,
) -> ze_result_t {
    call!(zeCommandQueueExecuteCommandLists(
        queue, 1, &mut list, fence
    ))
}

#[track_caller]
pub fn finish(list: ze_command_list_handle_t) {
    ok!(zeCommandListHostSynchronize(list, PATIENCE));
}

#[track_caller]
pub fn is_signalled(event: ze_event_handle_t) -> bool {
    let status = call!(zeEventQueryStatus(event));
    assert!(
        [ZE_RESULT_SUCCESS, ZE_RESULT_NOT_READY].contains(&status),
        "{status:x?}"
    );
    status == ZE_RESULT_SUCCESS
}
