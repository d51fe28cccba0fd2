//! The adapter's logger, and UR's smaller entry points that have no match in PI.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use ur_sys::v2026_2::*;

use crate::harness::abi::*;
use crate::harness::{Abi, Ptr, current_abi};

type Logger = Box<dyn Fn(ur_logger_level_t, String) + Send + Sync>;

impl Adapter {
    pub fn log_to(
        self,
        level: ur_logger_level_t,
        logger: impl Fn(ur_logger_level_t, String) + Send + Sync + 'static,
    ) -> Result<()> {
        unsafe extern "C" fn call(
            level: ur_logger_level_t,
            text: *const c_char,
            user: *mut c_void,
        ) {
            // SAFETY: `user` is the box below, which is never freed, and the text is a C string.
            unsafe { (*user.cast::<Logger>())(level, string(text)) }
        }
        let user = Box::into_raw(Box::new(Box::new(logger) as Logger));
        ur!(urAdapterSetLoggerCallback(
            self.raw(),
            Some(call),
            user.cast(),
            level
        ))
    }

    pub fn log_from(self, level: ur_logger_level_t) -> Result<()> {
        ur!(urAdapterSetLoggerCallbackLevel(self.raw(), level))
    }

    /// Another reference to the first adapter.
    pub fn get() -> Result<Self> {
        let mut out = 0usize;
        ur!(urAdapterGet(1, (&raw mut out).cast(), null_mut()))?;
        Ok(track(out))
    }

    /// How many adapters the loader has.
    pub fn count() -> Result<u32> {
        let mut count = 0;
        ur!(urAdapterGet(0, null_mut(), &mut count))?;
        Ok(count)
    }
}

impl Platform {
    pub fn api_version(self) -> Result<ur_api_version_t> {
        let mut version = ur_api_version_t(0);
        ur!(urPlatformGetApiVersion(self.raw(), &mut version))?;
        Ok(version)
    }
}

impl Device {
    /// Waits for the work of all queues on the device. 2026.2 only.
    pub fn wait(self) -> Result<()> {
        ur!(urDeviceWaitExp(self.raw()))
    }
}

impl Context {
    pub fn build_for_all(self, program: Program) -> Result<()> {
        ur!(urProgramBuild(self.raw(), program.raw(), c"".as_ptr()))
    }

    pub fn compile_for_all(self, program: Program) -> Result<()> {
        ur!(urProgramCompile(self.raw(), program.raw(), c"".as_ptr()))
    }

    pub fn link_for_all(self, inputs: &[Program]) -> Result<Program> {
        let (count, inputs) = list(inputs);
        create!(ur! urProgramLink(self.raw(), count, inputs, c"".as_ptr()))
    }

    /// One program from a binary for each device.
    pub fn program_from_binaries(self, devices: &[Device], all: &[Vec<u8>]) -> Result<Program> {
        let mut devices = Vec::from_iter(devices.iter().map(|it| it.raw()));
        let (mut sizes, mut bytes): (Vec<_>, Vec<_>) =
            all.iter().map(|it| (it.len(), it.as_ptr())).unzip();
        let (devices, sizes, bytes) =
            (devices.as_mut_ptr(), sizes.as_mut_ptr(), bytes.as_mut_ptr());
        create!(ur! urProgramCreateWithBinary(
            self.raw(), all.len() as u32, devices, sizes, bytes, null()))
    }

    /// A blocking copy that needs no queue.
    pub fn copy(self, to: Ptr, from: Ptr, bytes: usize) -> Result<()> {
        ur!(urUSMContextMemcpyExp(
            self.raw(),
            to.raw(),
            from.raw(),
            bytes
        ))
    }

    pub fn import_sampler(self, native: usize) -> Result<Sampler> {
        create!(ur! urSamplerCreateWithNativeHandle(native, self.raw(), null()))
    }
}

impl Sampler {
    pub fn native(self) -> Result<usize> {
        let mut out = 0;
        ur!(urSamplerGetNativeHandle(self.raw(), &mut out))?;
        Ok(out)
    }
}

impl Queue {
    /// 2026.2 only.
    pub fn is_capturing(self) -> Result<bool> {
        let mut answer = true;
        ur!(urQueueIsGraphCaptureEnabledExp(self.raw(), &mut answer))?;
        Ok(answer)
    }
}

impl Kernel {
    /// The group size for a launch of `count` work-items. 2026.2 is asked in both of its ways.
    #[rustfmt::skip] // In the order of the parameters.
    pub fn suggested_group(self, queue: Queue, count: usize) -> Result<usize> {
        let (kernel, queue, mut size) = (self.raw(), queue.raw(), 0);
        ur!(urKernelGetSuggestedLocalWorkSize(kernel, queue, 1, &0, &count, &mut size))?;
        if current_abi() == Abi::Ur2026_2 {
            let mut again = 0;
            self.with_kept(|arguments| {
                let (n, arguments) = list(arguments);
                ur!(urKernelGetSuggestedLocalWorkSizeWithArgs(
                    kernel, queue, 1, &0, &count, n, arguments, &mut again))
            })?;
            assert_eq!(again, size);
        }
        Ok(size)
    }
}
