//! What a launch remembers of the latest read, or the latest write, of one word of four bytes.

/// The fields, as their lowest bit and their width.
type Field = (u32, u32);

/// The bytes that this access has touched.
const OWN_BYTES: Field = (0, 4);
/// The bytes that it and all earlier ones have touched.
const ALL_BYTES: Field = (4, 4);
const IS_ATOMIC: Field = (8, 1);
/// The number of its instruction in the launch.
const SITE: Field = (9, 12);
/// Another work-item has read the same bytes, with no barrier between; one of another work-group has.
const IS_SHARED: Field = (21, 1);
const IS_SHARED_BY_GROUPS: Field = (22, 1);
/// How many barriers of its sub-group, and of its work-group, the work-item had reached.
const SUB_GROUP_BARRIERS: Field = (23, 4);
const BARRIERS: Field = (27, 10);
/// The low bits of the work-item's linear id. Two that agree in them are taken for one.
const WORK_ITEM: Field = (37, 27);

#[inline(always)]
const fn largest((_, width): Field) -> u32 {
    (1 << width) - 1
}

#[inline(always)]
const fn put(field: Field, value: u32) -> u64 {
    ((value & largest(field)) as u64) << field.0
}

/// Counts stop at these, and later accesses then count as ordered.
pub const MAX_BARRIERS: u32 = largest(BARRIERS);
pub const MAX_SUB_GROUP_BARRIERS: u32 = largest(SUB_GROUP_BARRIERS);
/// All instructions from this number on share it.
pub const MAX_SITE: u32 = largest(SITE);
pub const MAX_WORK_ITEM: u32 = largest(WORK_ITEM);

/// Zero is no access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Record(pub u64);

impl Record {
    /// The bits in which the records of one use agree.
    pub const USE: u64 = put(ALL_BYTES, !0) | put(IS_ATOMIC, !0) | put(SITE, !0);

    #[inline(always)]
    fn get(self, field: Field) -> u32 {
        (self.0 >> field.0) as u32 & largest(field)
    }

    #[inline(always)]
    pub fn of_work_item(id: u32, barriers: u32, sub_group_barriers: u32) -> Self {
        let barriers = put(BARRIERS, barriers.min(MAX_BARRIERS));
        Self(put(WORK_ITEM, id) | barriers | put(SUB_GROUP_BARRIERS, sub_group_barriers))
    }

    pub fn of_site(site: u32, is_atomic: bool) -> Self {
        Self(put(SITE, site) | put(IS_ATOMIC, is_atomic.into()))
    }

    #[inline(always)]
    pub fn with_bytes(self, bytes: u32) -> Self {
        Self(self.0 | put(OWN_BYTES, bytes) | put(ALL_BYTES, bytes))
    }

    /// Returns the record that replaces `old`. Bytes that it leaves out stay atomic if they were.
    #[inline(always)]
    pub fn after(self, old: Self) -> Self {
        match old.all_bytes() & !self.own_bytes() {
            0 => self,
            _ => Self(self.0 | old.0 & (put(ALL_BYTES, !0) | put(IS_ATOMIC, !0))),
        }
    }

    #[inline(always)]
    pub fn shared(self, by_groups: bool) -> Self {
        Self(self.0 | put(IS_SHARED, 1) | put(IS_SHARED_BY_GROUPS, by_groups.into()))
    }
}

macro_rules! getters {
    ($($name:ident: $field:ident),*; $($flag:ident: $bit:ident),*) => {
        impl Record {
            $(#[inline(always)] pub fn $name(self) -> u32 { self.get($field) })*
            $(#[inline(always)] pub fn $flag(self) -> bool { self.get($bit) != 0 })*
        }
    };
}

getters! {
    own_bytes: OWN_BYTES, all_bytes: ALL_BYTES, site: SITE, work_item: WORK_ITEM,
    barriers: BARRIERS, sub_group_barriers: SUB_GROUP_BARRIERS;
    is_atomic: IS_ATOMIC, is_shared: IS_SHARED, is_shared_by_groups: IS_SHARED_BY_GROUPS
}
