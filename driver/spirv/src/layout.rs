//! Sizes and alignments, as OpenCL C has them. `None` is a size that overflows.

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: usize,
    pub align: usize,
}

impl Layout {
    /// Of a scalar, or a vector whose elements take `size` bytes.
    pub fn natural(size: usize) -> Option<Self> {
        let size = size.checked_next_power_of_two()?;
        Some(Self { size, align: size })
    }

    /// Of an array.
    pub fn repeated(self, count: usize) -> Option<Self> {
        let size = self.size.checked_mul(count)?;
        Some(Self { size, ..self })
    }

    /// Of a structure, with each member's offset.
    pub fn of_members(
        members: impl IntoIterator<Item = Self>,
        is_packed: bool,
    ) -> Option<(Self, Vec<usize>)> {
        let (mut size, mut align, mut offsets) = (0_usize, 1, Vec::new());
        for member in members {
            let member_align = if is_packed { 1 } else { member.align };
            let offset = size.checked_next_multiple_of(member_align)?;
            offsets.push(offset);
            size = offset.checked_add(member.size)?;
            align = align.max(member_align);
        }
        let size = size.checked_next_multiple_of(align)?;
        Some((Self { size, align }, offsets))
    }
}
