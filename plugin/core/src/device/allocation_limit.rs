//! Decides how large one allocation may be.
//!
//! A driver allows more than `maxMemAllocSize` if it is passed the relaxed-limits descriptor. But
//! where Intel's driver reports 4 GiB or less, its compiler may address a buffer with 32-bit
//! offsets, and a kernel then silently accesses wrong addresses past 4 GiB. A build flag prevents
//! that at a cost in speed, and cannot change code that was compiled ahead of time. So on those
//! devices the user has to set `UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1`.

use super::Device;
use crate::device::platform::Features;
use crate::error::Result;
use crate::settings::settings;

impl Device {
    /// Whether the device's compiler may address a buffer with 32-bit offsets. A device with no IP
    /// version is treated like an Intel GPU, since it may be one.
    fn may_use_32_bit_offsets(&self) -> bool {
        self.properties.core.maxMemAllocSize <= 1 << 32
            && (self.is_intel_gpu() || self.properties.ip_version.is_none())
    }

    /// Whether allocations may be larger than the device's `maxMemAllocSize`.
    fn has_relaxed_limits(&self) -> bool {
        self.platform.has(Features::RELAXED_LIMITS)
            && (settings().relaxed_limits).unwrap_or_else(|| !self.may_use_32_bit_offsets())
    }

    /// Whether SPIR-V must be built with `-ze-opt-greater-than-4GB-buffer-required`.
    pub(crate) fn needs_64_bit_offsets_flag(&self) -> bool {
        self.has_relaxed_limits() && self.may_use_32_bit_offsets()
    }

    /// Returns the allocation limit that queries report: `maxMemAllocSize`, unless the user has
    /// asked for relaxed limits.
    pub fn max_allocation(&self) -> u64 {
        match settings().relaxed_limits {
            Some(true) => self.max_buffer(),
            _ => self.properties.core.maxMemAllocSize,
        }
    }

    /// The largest buffer that can have a copy on this device.
    pub(crate) fn max_buffer(&self) -> u64 {
        let stated = self.properties.core.maxMemAllocSize;
        match self.has_relaxed_limits() {
            true => stated.max(self.total_memory()),
            false => stated,
        }
    }

    /// Fails if `size` is too large for this device's kernels. Otherwise, returns whether the
    /// allocation needs the relaxed-limits descriptor.
    pub(crate) fn check_allocation(&self, size: usize) -> Result<bool> {
        let stated = self.properties.core.maxMemAllocSize;
        let is_larger = size as u64 > stated;
        let remedy = match self.platform.has(Features::RELAXED_LIMITS) {
            true => "; UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 lifts it",
            false => "",
        };
        ensure!(
            !is_larger || self.has_relaxed_limits(),
            InvalidBufferSize,
            "{size} bytes are more than the device's limit of {stated}{remedy}"
        );
        Ok(is_larger)
    }
}
