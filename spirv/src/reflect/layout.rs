//! Sizes and alignments of types, by the rules of OpenCL C. Each function returns `None` if the
//! size overflows.

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: usize,
    pub align: usize,
}

impl Layout {
    /// Returns the layout of a scalar or vector that holds `size` bytes of data.
    pub fn natural(size: usize) -> Option<Self> {
        let size = size.checked_next_power_of_two()?;
        Some(Self { size, align: size })
    }

    /// Returns the layout of an array of `count` elements.
    pub fn repeated(self, count: usize) -> Option<Self> {
        let size = self.size.checked_mul(count)?;
        Some(Self { size, ..self })
    }

    /// Returns the layout of a structure, and the offset of each member.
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
