//! Enables and disables one device's access to the device memory of another.

use zepi_handles::Ref;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, report};

impl Device {
    /// Makes `owner`'s memory, present and future, resident on `peer`. With `on` false, ends that.
    pub fn set_peer_access(peer: &Ref<Self>, owner: &Self, on: bool) -> Result<()> {
        ensure!(
            peer.can_access_peer(owner)?,
            InvalidOperation,
            "the device cannot access that peer's memory"
        );
        let apply = |on: bool| {
            let mut peers = owner.peers.lock();
            peers.retain(|other| other != peer);
            peers.extend(on.then(|| peer.clone()));
            drop(peers);
            let mut contexts = Ref::<Context>::all().filter(|context| context.contains(peer));
            contexts.try_for_each(|context| context.memory.set_resident(owner, peer, on))
        };
        // A device's own memory is resident already, and must stay so.
        if peer.contains(owner) || owner.peers.lock().contains(peer) == on {
            return Ok(());
        }
        apply(on).inspect_err(|_| report(apply(!on)))
    }
}
