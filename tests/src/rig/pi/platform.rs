//! Platforms, devices, contexts and queues.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use pi_sys::*;

use super::handles::hold;
use super::{Context, Device, Handle, Platform, Queue, Result, list};

/// The two calls by which PI gives a list: one for the count, one for the handles.
fn enumerate<T>(call: impl Fn(u32, *mut *mut T, *mut u32) -> Result<()>) -> Result<Vec<*mut T>> {
    let mut count = 0; // Intel's plugin reads this before it writes it.
    call(0, null_mut(), &mut count)?;
    let mut all = vec![null_mut(); count as usize];
    if count > 0 {
        call(count, all.as_mut_ptr(), null_mut())?;
    }
    Ok(all)
}

fn wrap<T: Handle>(all: Vec<*mut T::Pointee>) -> Vec<T> {
    let bits = all.into_iter().map(|raw| raw.expose_provenance());
    bits.map(T::from_bits).collect()
}

impl Platform {
    pub fn all() -> Result<Vec<Self>> {
        enumerate(|room, to, count| pi!(piPlatformsGet(room, to, count))).map(wrap)
    }

    pub fn devices(self, kind: pi_device_type) -> Result<Vec<Device>> {
        enumerate(|room, to, count| pi!(piDevicesGet(self.raw(), kind, room, to, count))).map(wrap)
    }

    /// The backend's spelling of a compiler option.
    pub fn backend_option(self, option: &CStr) -> Result<String> {
        let mut text = null();
        pi!(piPluginGetBackendOption(
            self.raw(),
            option.as_ptr(),
            &mut text
        ))?;
        // SAFETY: on success the plugin gives a string that it keeps.
        Ok(unsafe { CStr::from_ptr(text) }
            .to_string_lossy()
            .into_owned())
    }
}

impl Device {
    /// Sub-devices, for properties without their final 0.
    pub fn partition(self, properties: &[isize]) -> Result<Vec<Device>> {
        let ended = [properties, &[0]].concat();
        let all = enumerate(|room, to, count| {
            pi!(piDevicePartition(
                self.raw(),
                ended.as_ptr(),
                room,
                to,
                count
            ))
        })?;
        Ok(all.into_iter().map(hold).collect())
    }

    /// The index of the best among device images for these targets.
    pub fn select_binary(self, targets: &[&CStr]) -> Result<u32> {
        let image = |target: &&CStr| pi_device_binary_struct {
            DeviceTargetSpec: target.as_ptr(),
            ..Default::default()
        };
        let mut images: Vec<_> = targets.iter().map(image).collect();
        let mut pointers: Vec<_> = images.iter_mut().map(std::ptr::from_mut).collect();
        let (count, mut index) = (pointers.len() as u32, u32::MAX);
        pi!(piextDeviceSelectBinary(
            self.raw(),
            pointers.as_mut_ptr(),
            count,
            &mut index
        ))?;
        Ok(index)
    }

    /// The device's clock in nanoseconds.
    pub fn now(self) -> Result<u64> {
        let mut time = 0;
        pi!(piGetDeviceAndHostTimer(self.raw(), &mut time, null_mut()))?;
        Ok(time)
    }

    /// The host's clock in nanoseconds.
    pub fn host_now(self) -> Result<u64> {
        let mut time = 0;
        pi!(piGetDeviceAndHostTimer(self.raw(), null_mut(), &mut time))?;
        Ok(time)
    }

    /// Lets this device reach the memory of `peer`.
    pub fn enable_peer(self, peer: Device) -> Result<()> {
        pi!(piextEnablePeerAccess(self.raw(), peer.raw()))
    }

    pub fn disable_peer(self, peer: Device) -> Result<()> {
        pi!(piextDisablePeerAccess(self.raw(), peer.raw()))
    }
}

type Deleter = Box<dyn FnOnce() + Send>;

impl Context {
    pub fn new(devices: &[Device]) -> Result<Self> {
        let (count, devices) = list(devices);
        create!(piContextCreate(null(), count, devices, None, null_mut()))
    }

    pub fn on_destruction(self, deleter: impl FnOnce() + Send + 'static) -> Result<()> {
        unsafe extern "C" fn call(user: *mut c_void) {
            // SAFETY: `user` is the box below, and a deleter is called once.
            let deleter = unsafe { Box::from_raw(user.cast::<Deleter>()) };
            deleter();
        }
        let user = Box::into_raw(Box::new(Box::new(deleter) as Deleter));
        pi!(piextContextSetExtendedDeleter(
            self.raw(),
            Some(call),
            user.cast()
        ))
    }

    /// A queue with `PI_QUEUE_FLAG_*` bits, made as the runtime makes one.
    pub fn queue(self, device: Device, flags: u64) -> Result<Queue> {
        self.queue_with(device, &[PI_QUEUE_FLAGS, flags])
    }

    /// A queue, for properties without their final 0.
    pub fn queue_with(self, device: Device, properties: &[u64]) -> Result<Queue> {
        let mut ended = [properties, &[0, 0, 0]].concat();
        create!(piextQueueCreate(
            self.raw(),
            device.raw(),
            ended.as_mut_ptr()
        ))
    }

    /// A queue from the older entry point, which takes flags only.
    pub fn plain_queue(self, device: Device, flags: u64) -> Result<Queue> {
        create!(piQueueCreate(self.raw(), device.raw(), flags))
    }
}

impl Queue {
    pub fn finish(self) -> Result<()> {
        pi!(piQueueFinish(self.raw()))
    }

    pub fn flush(self) -> Result<()> {
        pi!(piQueueFlush(self.raw()))
    }

    pub fn is_empty(self) -> Result<bool> {
        self.info(PI_EXT_ONEAPI_QUEUE_INFO_EMPTY).flag()
    }
}
