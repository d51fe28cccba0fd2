//! Lists platforms and devices, and creates contexts and queues.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;

use super::handles::track;
use super::{Context, Device, Handle, Platform, Queue, Result, list, string, ur::adapter};
use crate::harness::{Abi, current_abi};

/// The two calls that give a list: one for the count, one for the handles.
fn enumerate<T: Handle>(call: impl Fn(u32, *mut usize, *mut u32) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0; // Intel's plugin reads this before it writes it.
    call(0, null_mut(), &mut count)?;
    let mut all = vec![0; count as usize];
    if count > 0 {
        call(count, all.as_mut_ptr(), null_mut())?;
    }
    Ok(all.into_iter().map(T::from_bits).collect())
}

impl Platform {
    pub fn all() -> Result<Vec<Self>> {
        enumerate(|capacity, to, count| {
            call!(
                piPlatformsGet(capacity, to.cast(), count),
                urPlatformGet(adapter().raw(), capacity, to.cast(), count)
            )
        })
    }

    pub fn devices(self, kind: Constant) -> Result<Vec<Device>> {
        enumerate(|capacity, to, count| {
            call!(
                piDevicesGet(
                    self.raw(),
                    _pi_device_type(kind.value()),
                    capacity,
                    to.cast(),
                    count
                ),
                urDeviceGet(
                    self.raw(),
                    ur_device_type_t(kind.int()),
                    capacity,
                    to.cast(),
                    count
                )
            )
        })
    }

    /// The backend's spelling of a compiler option.
    pub fn backend_option(self, option: &CStr) -> Result<String> {
        let mut text = null();
        call!(
            piPluginGetBackendOption(self.raw(), option.as_ptr(), &mut text),
            urPlatformGetBackendOption(self.raw(), option.as_ptr(), &mut text)
        )?;
        // SAFETY: on success the front end gives a string that it keeps.
        Ok(unsafe { string(text) })
    }
}

impl Device {
    pub fn partition(self, kind: Constant, value: Constant) -> Result<Vec<Device>> {
        let pi = [kind.value() as isize, value.value() as isize, 0];
        let property = ur_device_partition_property_t {
            type_: ur_device_partition_t(kind.int()),
            value: ur_device_partition_value_t {
                affinity_domain: value.int(),
            },
        };
        let ur = desc!(
            UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES,
            ur_device_partition_properties_t {
                pProperties: &property,
                PropCount: 1
            }
        );
        let all: Vec<Device> = enumerate(|capacity, to, count| {
            call!(
                piDevicePartition(self.raw(), pi.as_ptr(), capacity, to.cast(), count),
                urDevicePartition(self.raw(), &ur, capacity, to.cast(), count)
            )
        })?;
        Ok(all.into_iter().map(|it| track(it.bits())).collect())
    }

    /// The index of the best among device images for these targets.
    pub fn select_binary(self, targets: &[&CStr]) -> Result<u32> {
        let image = |target: &&CStr| pi_device_binary_struct {
            DeviceTargetSpec: target.as_ptr(),
            ..Default::default()
        };
        let mut images: Vec<_> = targets.iter().map(image).collect();
        let mut pointers: Vec<_> = images.iter_mut().map(std::ptr::from_mut).collect();
        let binary = |target: &&CStr| {
            desc!(
                UR_STRUCTURE_TYPE_DEVICE_BINARY,
                ur_device_binary_t {
                    pDeviceTargetSpec: target.as_ptr()
                }
            )
        };
        let binaries: Vec<_> = targets.iter().map(binary).collect();
        let (count, mut index) = (targets.len() as u32, u32::MAX);
        call!(
            piextDeviceSelectBinary(self.raw(), pointers.as_mut_ptr(), count, &mut index),
            urDeviceSelectBinary(self.raw(), binaries.as_ptr(), count, &mut index)
        )?;
        Ok(index)
    }

    /// The device's clock in nanoseconds.
    pub fn now(self) -> Result<u64> {
        let mut time = 0;
        call!(
            piGetDeviceAndHostTimer(self.raw(), &mut time, null_mut()),
            urDeviceGetGlobalTimestamps(self.raw(), &mut time, null_mut())
        )?;
        Ok(time)
    }

    /// The host's clock in nanoseconds.
    pub fn host_now(self) -> Result<u64> {
        let mut time = 0;
        call!(
            piGetDeviceAndHostTimer(self.raw(), null_mut(), &mut time),
            urDeviceGetGlobalTimestamps(self.raw(), null_mut(), &mut time)
        )?;
        Ok(time)
    }

    /// Lets this device reach the memory of `peer`.
    pub fn enable_peer(self, peer: Device) -> Result<()> {
        call!(
            piextEnablePeerAccess(self.raw(), peer.raw()),
            urUsmP2PEnablePeerAccessExp(self.raw(), peer.raw())
        )
    }

    pub fn disable_peer(self, peer: Device) -> Result<()> {
        call!(
            piextDisablePeerAccess(self.raw(), peer.raw()),
            urUsmP2PDisablePeerAccessExp(self.raw(), peer.raw())
        )
    }
}

type Deleter = Box<dyn FnOnce() + Send>;

impl Context {
    pub fn new(devices: &[Device]) -> Result<Self> {
        let (count, devices) = list::<_, usize>(devices);
        create!(
            piContextCreate(null(), count, devices.cast(), None, null_mut()),
            urContextCreate(count, devices.cast(), null())
        )
    }

    pub fn on_destruction(self, deleter: impl FnOnce() + Send + 'static) -> Result<()> {
        unsafe extern "C" fn call(user: *mut c_void) {
            // SAFETY: `user` is the box below, and a deleter is called once.
            let deleter = unsafe { Box::from_raw(user.cast::<Deleter>()) };
            deleter();
        }
        let user = Box::into_raw(Box::new(Box::new(deleter) as Deleter));
        call!(
            piextContextSetExtendedDeleter(self.raw(), Some(call), user.cast()),
            urContextSetExtendedDeleter(self.raw(), Some(call), user.cast())
        )
    }

    /// A queue, made as the runtime makes one.
    pub fn queue(self, device: Device, flags: Constant) -> Result<Queue> {
        self.queue_at(device, flags, None)
    }

    /// A queue on the compute engine that has this index.
    pub fn queue_at(self, device: Device, flags: Constant, index: Option<u32>) -> Result<Queue> {
        if current_abi() == Abi::Pi {
            let index = index.map_or(vec![], |it| vec![PI_QUEUE_COMPUTE_INDEX, it.into()]);
            return self.queue_with(
                device,
                &[vec![PI_QUEUE_FLAGS, flags.value()], index].concat(),
            );
        }
        let mut index = index.map(|it| {
            desc!(
                UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES,
                ur_queue_index_properties_t { computeIndex: it }
            )
        });
        let next = index
            .as_mut()
            .map_or(null_mut(), |it| std::ptr::from_mut(it).cast());
        let properties = desc!(
            UR_STRUCTURE_TYPE_QUEUE_PROPERTIES,
            ur_queue_properties_t {
                pNext: next,
                flags: flags.int()
            }
        );
        create!(ur! urQueueCreate(self.raw(), device.raw(), &properties))
    }

    /// A queue from PI's older entry point, which takes flags only. UR has just the one.
    pub fn plain_queue(self, device: Device, flags: Constant) -> Result<Queue> {
        match current_abi() {
            Abi::Pi => create!(pi! piQueueCreate(self.raw(), device.raw(), flags.value())),
            _ => self.queue(device, flags),
        }
    }
}

impl Queue {
    pub fn finish(self) -> Result<()> {
        call!(piQueueFinish(self.raw()), urQueueFinish(self.raw()))
    }

    pub fn flush(self) -> Result<()> {
        call!(piQueueFlush(self.raw()), urQueueFlush(self.raw()))
    }

    pub fn is_empty(self) -> Result<bool> {
        self.info(QUEUE_INFO_EMPTY).flag()
    }
}
