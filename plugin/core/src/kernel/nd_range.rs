//! The ND-range of a launch, and its division into work-groups.

use zepi_loader::KernelProperties;

use crate::device::Device;
use crate::error::Result;

/// The ND-range of a launch. Dimensions that are not used have size 1 and offset 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct NdRange {
    pub global: [usize; 3],
    /// The work-group size. With `None`, zepi chooses it.
    pub local: Option<[usize; 3]>,
    pub offset: [usize; 3],
    pub cooperative: bool,
}

/// This takes fewer instructions than `==` on the arrays.
#[inline(always)]
fn same(a: &[usize; 3], b: &[usize; 3]) -> bool {
    a[0] == b[0] && a[1] == b[1] && a[2] == b[2]
}

impl NdRange {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.global[0] == 0 || self.global[1] == 0 || self.global[2] == 0
    }

    /// Whether both ranges have the same global and local size.
    #[inline(always)]
    pub(super) fn has_groups_of(&self, other: &Self) -> bool {
        same(&self.global, &other.global)
            && match (&self.local, &other.local) {
                (Some(a), Some(b)) => same(a, b),
                (a, b) => a.is_none() && b.is_none(),
            }
    }

    #[inline(always)]
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.has_groups_of(other) && same(&self.offset, &other.offset)
    }

    /// Each slice has `dimensions` numbers.
    #[inline(always)]
    pub fn new(
        dimensions: u32,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        cooperative: bool,
    ) -> Result<Self> {
        ensure!(
            (1..=3).contains(&dimensions),
            InvalidDimensions,
            "a launch has 1 to 3 dimensions, not {}",
            { dimensions }
        );
        let padded = |values: &[usize], rest| {
            let value = |axis| values.get(axis).copied().unwrap_or(rest);
            [value(0), value(1), value(2)]
        };
        Ok(Self {
            global: padded(global, 1),
            local: local.map(|local| padded(local, 1)),
            offset: offset.map_or([0; 3], |offset| padded(offset, 0)),
            cooperative,
        })
    }
}

/// An ND-range as Level Zero takes it.
#[derive(Clone, Copy)]
pub(super) struct LaunchConfig {
    pub group_size: [u32; 3],
    pub groups: [u32; 3],
}

pub(super) fn narrow(sizes: [usize; 3]) -> Option<[u32; 3]> {
    Some([
        sizes[0].try_into().ok()?,
        sizes[1].try_into().ok()?,
        sizes[2].try_into().ok()?,
    ])
}

impl LaunchConfig {
    /// Chooses the group size if `range` has none, and checks it against the limits of the kernel
    /// and the device. `suggest` asks the driver for a group size.
    pub fn choose(
        range: &NdRange,
        device: &Device,
        kernel: &KernelProperties,
        suggest: impl FnOnce([u32; 3]) -> Result<[u32; 3]>,
    ) -> Result<Self> {
        let limits = &device.properties().compute;
        let widest = device.max_group_sizes();
        let most = kernel.max_group_size.unwrap_or(limits.maxTotalGroupSize) as usize;
        let required =
            Some(kernel.required_group_size.map(|n| n as usize)).filter(|size| size[0] != 0);
        let global = range.global;

        let local = match (range.local.or(required), narrow(global)) {
            (Some(local), _) => local,
            (None, Some(global)) => suggest(global)?.map(|n| n as usize),
            // `zeKernelSuggestGroupSize` takes only 32-bit global sizes.
            (None, None) => largest_divisors(global, widest, most),
        };
        ensure!(
            required.is_none_or(|required| required == local),
            InvalidGroupSize,
            "the kernel requires groups of {:?}, not {local:?}",
            kernel.required_group_size
        );
        let fits = (0..3).all(|axis| (1..=widest[axis]).contains(&local[axis]))
            && local.iter().product::<usize>() <= most;
        ensure!(
            fits,
            InvalidGroupSize,
            "groups of {local:?} are past the limits of {widest:?} and {most} in all"
        );
        ensure!(
            (0..3).all(|axis| global[axis].is_multiple_of(local[axis])),
            InvalidGroupSize,
            "groups of {local:?} do not divide {global:?}"
        );

        let allowed = device.max_group_counts();
        let groups = narrow([0, 1, 2].map(|axis| global[axis] / local[axis]));
        let groups =
            groups.filter(|groups| (0..3).all(|axis| groups[axis] as usize <= allowed[axis]));
        let groups = groups.ok_or_else(|| {
            error!(
                InvalidGlobalSize,
                "{global:?} in groups of {local:?} is more groups than the device's {allowed:?}"
            )
        })?;
        Ok(Self {
            group_size: local.map(|n| n as u32),
            groups,
        })
    }
}

/// Returns a group size that divides `global` and has at most `budget` work-items. The longest
/// dimension is chosen first, since it is the most likely to have too many groups.
fn largest_divisors(global: [usize; 3], widest: [usize; 3], mut budget: usize) -> [usize; 3] {
    let mut axes = [0, 1, 2];
    axes.sort_by_key(|axis| std::cmp::Reverse(global[*axis]));
    let mut local = [1; 3];
    for axis in axes {
        local[axis] = (1..=widest[axis].min(budget))
            .rfind(|size| global[axis].is_multiple_of(*size))
            .unwrap_or(1);
        budget /= local[axis];
    }
    local
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_past_32_bits_gets_groups_that_divide_it() {
        assert_eq!(
            super::largest_divisors([6, 3 << 32, 1], [1024; 3], 1024),
            [1, 1024, 1]
        );
        assert_eq!(
            super::largest_divisors([7_000_000_001, 4, 1], [1024; 3], 256),
            [1, 4, 1]
        );
    }
}
