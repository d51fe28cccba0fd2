//! Finds the memory that a kernel's address points into.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use super::problem::{Kind, Target};
use crate::backend::host::{self, PAGE};
use crate::memory::contents::Contents;
use crate::memory::shadow::{self, Shadow};
use crate::memory::{guard, registry};

/// Each local array lies in the middle of this many bytes, so that an overrun meets no other.
const LOCAL_SLOT: usize = 4 << 20;
/// Lower addresses are taken for a null pointer with an offset.
const NULL_LIMIT: usize = 16 << 20;

/// The end of each global variable that a kernel has named, by its start.
static VARIABLES: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());

/// Memory that a kernel may use.
#[derive(Clone)]
pub struct Area {
    pub bytes: Range<usize>,
    /// What an access has to add to the address.
    pub offset: usize,
    /// `None` if all of it counts as written.
    pub contents: Option<*const Contents>,
    pub target: Target,
}

struct LocalArray {
    key: u64,
    bytes: Range<usize>,
    contents: Box<Contents>,
}

/// What one thread knows during one launch. An [`Area`] is valid until [`Areas::clear`].
#[derive(Default)]
pub struct Areas {
    locals: Vec<LocalArray>,
    /// The start of a slot for each local array. They are kept for later launches.
    slots: Vec<usize>,
    /// By the blocks' handles.
    blocks: BTreeMap<u64, Arc<Shadow>>,
    variables: Vec<usize>,
}

impl Areas {
    pub fn clear(&mut self) {
        self.locals.clear();
        self.blocks.clear();
        self.variables.clear();
    }

    pub fn start_work_group(&self) {
        // SAFETY: the arrays lie in their slots.
        self.locals
            .iter()
            .for_each(|it| unsafe { it.contents.reset(0) });
    }

    /// Returns the address of a local array.
    #[inline]
    pub fn local(&mut self, key: u64, size: impl FnOnce() -> usize) -> usize {
        if let Some(array) = self.locals.iter().find(|it| it.key == key) {
            return array.bytes.start;
        }
        if self.slots.len() == self.locals.len() {
            (self.slots)
                .push(host::allocate(LOCAL_SLOT, PAGE).expect("addresses for local memory"));
        }
        let start = self.slots[self.locals.len()] + LOCAL_SLOT / 2;
        let bytes = start..start + size().min(LOCAL_SLOT / 2);
        let contents = Box::new(Contents::unwritten(bytes.clone(), true));
        // SAFETY: the array lies in its slot.
        unsafe { contents.reset(0) };
        self.locals.push(LocalArray {
            key,
            bytes,
            contents,
        });
        start
    }

    pub fn is_local(&self, address: usize) -> bool {
        self.slots
            .iter()
            .any(|it| address.wrapping_sub(*it) < LOCAL_SLOT)
    }

    #[inline]
    pub fn add_variable(&mut self, start: usize, size: usize) {
        if let Err(position) = self.variables.binary_search(&start) {
            self.variables.insert(position, start);
            // Any others here were of a module that has been destroyed.
            let mut all = VARIABLES.write();
            while let Some((&old, _)) = all
                .range(..start + size)
                .next_back()
                .filter(|it| *it.1 > start)
            {
                all.remove(&old);
            }
            all.insert(start, start + size);
        }
    }

    /// The memory that the address lies in or beside.
    fn near(&mut self, address: usize) -> Option<Area> {
        let area = |bytes, contents, target| Area {
            bytes,
            offset: 0,
            contents,
            target,
        };
        let is_near = |it: &&LocalArray| it.bytes.start.abs_diff(address) < LOCAL_SLOT / 2;
        if let Some(array) = self.locals.iter().find(is_near) {
            let bytes = array.bytes.clone();
            return Some(area(
                bytes.clone(),
                Some(&raw const *array.contents),
                Target::Local(bytes),
            ));
        }
        if let Some(region) = registry::near(address) {
            let mut area = area(region.bytes(), None, Target::Block(region));
            let known = self.blocks.get(&region.owner.handle()).cloned();
            if let Some(shadow) = known.or_else(|| shadow::of(&region)) {
                area.offset = shadow.offset();
                area.contents = shadow
                    .contents
                    .has_gaps()
                    .then_some(&raw const shadow.contents);
                self.blocks.insert(region.owner.handle(), shadow);
            }
            return Some(area);
        }
        let (&start, &end) = VARIABLES.read().range(..=address).next_back()?;
        (address < end + PAGE).then(|| area(start..end, None, Target::Variable(start..end)))
    }

    /// Finds the memory for an access by a kernel of the root `device`. `base` is the pointer from
    /// which it has computed the address.
    pub fn find(
        &mut self,
        bytes: &Range<usize>,
        base: usize,
        device: usize,
    ) -> Result<Area, (Kind, Target)> {
        let meant = self.near(base).filter(|it| it.bytes.contains(&base));
        let Some(area) = meant.or_else(|| self.near(bytes.start)) else {
            return Err(match guard::find_fault(bytes.start) {
                Some(bad) if bad.is_freed => (Kind::Freed, Target::Block(bad.region)),
                Some(bad) => (Kind::Outside, Target::Block(bad.region)),
                None if bytes.start < NULL_LIMIT || base == 0 => (Kind::Null, Target::Unknown),
                None => (Kind::NotUsm, Target::Unknown),
            });
        };
        let is_foreign = |handle| {
            self.blocks
                .get(&handle)
                .is_some_and(|it| !it.is_for(device))
        };
        match &area.target {
            _ if bytes.start < area.bytes.start || bytes.end > area.bytes.end => {
                Err((Kind::Outside, area.target))
            }
            Target::Block(block) if is_foreign(block.owner.handle()) => {
                Err((Kind::OtherDevice, area.target))
            }
            _ => Ok(area),
        }
    }
}
