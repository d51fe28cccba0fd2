//! The retain and release entry points of PI and UR. They change an object's external reference
//! count.

use crate::prelude::*;

macro_rules! retain_and_release {
    ($($type:ident $retain:tt $release:tt)*) => {pastey::paste! {$(
        #[entry $retain]
        fn [<retain_ $type:snake>](object: Handle<$type>) -> Result<()> {
            retain(object)
        }

        #[entry $release]
        fn [<release_ $type:snake>](object: Handle<$type>) -> Result<()> {
            release(object)
        }
    )*}};
}

retain_and_release! {
    Context (piContextRetain, urContextRetain) (piContextRelease, urContextRelease)
    Queue (piQueueRetain, urQueueRetain) (piQueueRelease, urQueueRelease)
    Event (piEventRetain, urEventRetain) (piEventRelease, urEventRelease)
    Memory (piMemRetain, urMemRetain) (piMemRelease, urMemRelease)
    Sampler (piSamplerRetain, urSamplerRetain) (piSamplerRelease, urSamplerRelease)
    Program (piProgramRetain, urProgramRetain) (piProgramRelease, urProgramRelease)
    Kernel (piKernelRetain, urKernelRetain) (piKernelRelease, urKernelRelease)
    CommandBuffer (piextCommandBufferRetain, urCommandBufferRetainExp)
        (piextCommandBufferRelease, urCommandBufferReleaseExp)
}

/// Only sub-devices have a reference count.
#[entry(piDeviceRetain, urDeviceRetain)]
pub fn retain_device(device: Handle<Device>) -> Result<()> {
    device.get()?.parent().map_or(Ok(()), |_| retain(device))
}

#[entry(piDeviceRelease, urDeviceRelease)]
fn release_device(device: Handle<Device>) -> Result<()> {
    device.get()?.parent().map_or(Ok(()), |_| release(device))
}
