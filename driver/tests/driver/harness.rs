//! Runs a test on a driver in a process of its own, and has short ways to make its objects. Every
//! test file imports all of it.

pub use std::ffi::{CStr, c_char, c_void};
use std::process::Output;
pub use std::ptr::{from_ref, null, null_mut};

pub use level_zero_sys::*;

pub use crate::assertions::*;
pub use crate::child::*;
pub use crate::commands::*;
use crate::spirv;
pub(crate) use crate::ze::{self, all, append, call, make, ok, try_append, try_make};

pub const NULL: (&str, &str) = ("ZEPI_DRIVER", "null");
pub const CHECK: (&str, &str) = ("ZEPI_CHECK", "1");
pub const TWO_DEVICES: (&str, &str) = ("ZEPI_DEVICES", "2");

pub const IN_ORDER: u32 = ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
pub const ASYNC: ze_command_queue_mode_t = ZE_COMMAND_QUEUE_MODE_DEFAULT;

/// Runs `body` on a new driver, and checks that it leaves no finding unclaimed.
pub fn with(variables: Variables, body: impl FnOnce(&Harness)) -> Option<Output> {
    in_child(variables, || {
        body(&Harness::new());
        assert_eq!(ze::findings(), [""; 0]);
    })
}

pub fn on_cpu(body: impl FnOnce(&Harness)) {
    with(&[], body);
}

pub fn on_null(body: impl FnOnce(&Harness)) {
    with(&[NULL], body);
}

pub fn on_cpu_and_null(body: impl Fn(&Harness)) {
    on_cpu(&body);
    on_null(&body);
}

/// A context, and the device that the test uses.
#[derive(Clone, Copy)]
pub struct Harness {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

// SAFETY: handles are plain numbers, which any thread may pass.
unsafe impl Sync for Harness {}

impl Harness {
    pub fn new() -> Self {
        ok!(zeInit(0));
        let driver = all!(zeDriverGet())[0];
        Self {
            driver,
            device: all!(zeDeviceGet(driver))[0],
            context: make!(zeContextCreate(driver, &Default::default())),
        }
    }

    pub fn devices(&self) -> Vec<ze_device_handle_t> {
        all!(zeDeviceGet(self.driver))
    }

    pub fn on_device(&self, index: usize) -> Self {
        let device = self.devices()[index];
        Self { device, ..*self }
    }

    pub fn properties(&self) -> ze_device_properties_t {
        make!(zeDeviceGetProperties(self.device))
    }

    pub fn try_list(
        &self,
        ordinal: u32,
        flags: u32,
        mode: ze_command_queue_mode_t,
    ) -> ZeResult<List> {
        let (context, device) = (self.context, self.device);
        let desc = ze_command_queue_desc_t {
            ordinal,
            flags,
            mode,
            ..Default::default()
        };
        try_make!(zeCommandListCreateImmediate(context, device, &desc))
    }

    /// An in-order immediate list.
    pub fn list(&self) -> List {
        self.try_list(0, IN_ORDER, ASYNC).unwrap()
    }

    pub fn unordered_list(&self) -> List {
        self.try_list(0, 0, ASYNC).unwrap()
    }

    pub fn synchronous_list(&self) -> List {
        (self.try_list(0, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)).unwrap()
    }

    pub fn queue_groups(&self) -> Vec<ze_command_queue_group_properties_t> {
        all!(zeDeviceGetCommandQueueGroupProperties(self.device))
    }

    /// An in-order immediate list of the first copy-only queue group.
    pub fn copy_list(&self) -> List {
        let groups = self.queue_groups();
        let copy = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let ordinal = groups.iter().position(|it| it.flags == copy.0).unwrap();
        self.try_list(ordinal as u32, IN_ORDER, ASYNC).unwrap()
    }

    pub fn regular_list(&self) -> List {
        let desc = ze_command_list_desc_t {
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER.0,
            ..Default::default()
        };
        make!(zeCommandListCreate(self.context, self.device, &desc))
    }

    pub fn queue(&self) -> ze_command_queue_handle_t {
        let desc = Default::default();
        make!(zeCommandQueueCreate(self.context, self.device, &desc))
    }

    /// A pool of one event.
    pub fn try_pool(
        &self,
        is_counter_based: bool,
        is_timed: bool,
    ) -> ZeResult<ze_event_pool_handle_t> {
        let counting = ze_event_pool_counter_based_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
            ..Default::default()
        };
        let desc = ze_event_pool_desc_t {
            pNext: chain_if(is_counter_based, &counting),
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0
                | (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0 * u32::from(is_timed)),
            count: 1,
            ..Default::default()
        };
        try_make!(zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    /// An ordinary event with timestamps.
    pub fn event(&self) -> Event {
        let pool = self.try_pool(false, true).unwrap();
        make!(zeEventCreate(pool, &Default::default()))
    }

    /// A counter-based event with timestamps.
    pub fn counter_event(&self) -> Event {
        let pool = self.try_pool(true, true).unwrap();
        make!(zeEventCreate(pool, &Default::default()))
    }

    /// An event with no timestamps, and the host as its signal scope.
    pub fn plain_event(&self, is_counter_based: bool) -> Event {
        let pool = self.try_pool(is_counter_based, false).unwrap();
        let desc = ze_event_desc_t {
            signal: ZE_EVENT_SCOPE_FLAG_HOST.0,
            ..Default::default()
        };
        make!(zeEventCreate(pool, &desc))
    }

    pub fn try_shared(&self, size: usize) -> ZeResult<*mut c_void> {
        let (context, device) = (self.context, self.device);
        let (desc, host) = (Default::default(), Default::default());
        try_make!(zeMemAllocShared(context, &desc, &host, size, 0, device))
    }

    pub fn try_host_memory(&self, size: usize, alignment: usize) -> ZeResult<*mut c_void> {
        let desc = Default::default();
        try_make!(zeMemAllocHost(self.context, &desc, size, alignment))
    }

    pub fn try_device_memory(&self, size: usize, is_relaxed: bool) -> ZeResult<*mut c_void> {
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            pNext: null(),
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
        };
        let desc = ze_device_mem_alloc_desc_t {
            pNext: chain_if(is_relaxed, &relaxed),
            ..Default::default()
        };
        try_make!(zeMemAllocDevice(self.context, &desc, size, 0, self.device))
    }

    /// The result of allocating device memory.
    pub fn allocate(&self, size: usize) -> ze_result_t {
        self.try_device_memory(size, false).err().unwrap_or(OK)
    }

    pub fn free(&self, block: *mut c_void) -> ze_result_t {
        call!(zeMemFree(self.context, block))
    }

    /// Frees with the deferring policy, or else with the blocking one.
    pub fn free_ext(&self, block: *mut c_void, defers: bool) -> ze_result_t {
        let policy = match defers {
            true => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
            false => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
        };
        let desc = ze_memory_free_ext_desc_t {
            freePolicy: policy.0,
            ..Default::default()
        };
        call!(zeMemFreeExt(self.context, &desc, block))
    }

    /// The type and the device of the memory at `address`.
    pub fn memory_type(&self, address: *mut c_void) -> (ze_memory_type_t, ze_device_handle_t) {
        let mut out = ze_memory_allocation_properties_t::default();
        let device = make!(zeMemGetAllocProperties(self.context, address, &mut out));
        (out.type_, device)
    }

    pub fn make_resident(&self, block: *mut c_void, size: usize) -> ze_result_t {
        let (context, device) = (self.context, self.device);
        call!(zeContextMakeMemoryResident(context, device, block, size))
    }

    /// Shared memory that is set to zero.
    pub fn ints(&self, count: usize) -> Ints {
        let ints = Ints(self.try_shared(count * 4).unwrap());
        (0..count).for_each(|index| ints.at(index).set(0));
        ints
    }

    pub fn device_memory(&self, size: usize) -> *mut c_void {
        self.try_device_memory(size, false).unwrap()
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
    ) -> Result<Module, (ze_result_t, String)> {
        let desc = ze_module_desc_t {
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            ..desc
        };
        let (context, device, mut log) = (self.context, self.device, null_mut());
        let module = ze::output(|out| call!(zeModuleCreate(context, device, &desc, out, &mut log)));
        let text = take_log(log);
        module.map_err(|code| (code, text))
    }

    pub fn module(&self, code: &[u8]) -> Module {
        self.try_module(code, Default::default()).unwrap()
    }

    /// The module of [`spirv::kernels`], built with `flags`.
    pub fn module_with_flags(&self, flags: &CStr) -> Module {
        let desc = ze_module_desc_t {
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        self.try_module(&spirv::kernels(), desc).unwrap()
    }

    /// The log of a build that must fail.
    #[track_caller]
    pub fn build_log(&self, code: &[u8]) -> String {
        let (result, log) = self.try_module(code, Default::default()).unwrap_err();
        assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        log
    }

    /// One of [`spirv::kernels`], in a module of its own.
    pub fn kernel(&self, name: &CStr) -> Kernel {
        kernel_of(self.module(&spirv::kernels()), name).unwrap()
    }

    /// Runs a kernel that stores one `int`, and returns that.
    pub fn result_of(&self, module: Module, name: &CStr) -> u32 {
        let (list, kernel, out) = (self.list(), kernel_of(module, name).unwrap(), self.ints(1));
        set(kernel, 0, out);
        launch(list, kernel, NO_EVENT, &[]);
        finish(list);
        out.get()
    }

    /// Four by two pixels of four floats.
    pub fn try_image(&self) -> ZeResult<ze_image_handle_t> {
        let swizzles = [
            ZE_IMAGE_FORMAT_SWIZZLE_R,
            ZE_IMAGE_FORMAT_SWIZZLE_G,
            ZE_IMAGE_FORMAT_SWIZZLE_B,
            ZE_IMAGE_FORMAT_SWIZZLE_A,
        ];
        self.try_image_of(ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32, swizzles)
    }

    pub fn try_image_of(
        &self,
        layout: ze_image_format_layout_t,
        swizzles: [ze_image_format_swizzle_t; 4],
    ) -> ZeResult<ze_image_handle_t> {
        let mut desc = ze_image_desc_t::default();
        (desc.type_, desc.width, desc.height) = (ZE_IMAGE_TYPE_2D, 4, 2);
        (desc.format.layout, desc.format.type_) = (layout, ZE_IMAGE_FORMAT_TYPE_FLOAT);
        [desc.format.x, desc.format.y, desc.format.z, desc.format.w] = swizzles;
        try_make!(zeImageCreate(self.context, self.device, &desc))
    }

    pub fn sampler(&self) -> ze_sampler_handle_t {
        let desc = ze_sampler_desc_t {
            addressMode: ZE_SAMPLER_ADDRESS_MODE_CLAMP,
            ..Default::default()
        };
        make!(zeSamplerCreate(self.context, self.device, &desc))
    }

    pub fn function(&self, name: &CStr) -> ZeResult<*mut c_void> {
        let name = name.as_ptr();
        try_make!(zeDriverGetExtensionFunctionAddress(self.driver, name))
    }
}

fn chain_if<T>(is_chained: bool, extension: &T) -> *const c_void {
    match is_chained {
        true => from_ref(extension).cast(),
        false => null(),
    }
}

/// The text before the terminator, which must be there.
pub fn text(letters: &[c_char]) -> String {
    let bytes = Vec::from_iter(letters.iter().map(|letter| *letter as u8));
    let text = CStr::from_bytes_until_nul(&bytes).unwrap();
    text.to_string_lossy().into()
}

/// Returns a log's text, and destroys it.
pub fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut size = 0;
    ok!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
    let mut letters = vec![1; size];
    ok!(zeModuleBuildLogGetString(log, &mut size, &mut letters[0]));
    ok!(zeModuleBuildLogDestroy(log));
    assert_eq!(text(&letters).len() + 1, size);
    text(&letters)
}

/// The address and size of a module's global.
pub fn global(module: Module, name: &CStr) -> ZeResult<(*mut c_void, usize)> {
    let (name, mut size) = (name.as_ptr(), 0);
    try_make!(zeModuleGetGlobalPointer(module, name, &mut size)).map(|address| (address, size))
}

pub fn kernel_of(module: Module, name: &CStr) -> ZeResult<Kernel> {
    let desc = ze_kernel_desc_t {
        pKernelName: name.as_ptr(),
        ..Default::default()
    };
    try_make!(zeKernelCreate(module, &desc))
}
