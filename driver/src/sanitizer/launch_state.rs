//! What the threads that run one launch share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::party::{Party, Run, Sites, WorkItem};
use super::record::{MAX_SITE, MAX_WORK_ITEM, Record};
use super::table::Table;
use crate::backend::work::Argument;

/// The number of running commands that may be waiting for the host or for another command.
pub static WAITING: AtomicUsize = AtomicUsize::new(0);

pub struct LaunchState<'a> {
    pub run: &'a Arc<Run>,
    pub arguments: &'a [Argument],
    /// The index of the root device.
    pub device: usize,
    pub table: &'a Table,
    /// The instructions that have made an access, and the number of each.
    pub sites: Mutex<(Vec<Sites>, HashMap<Sites, u32>)>,
    /// A work-item has used the result of an atomic operation.
    pub has_observed: AtomicBool,
    /// It counts among [`WAITING`].
    pub is_waiting: AtomicBool,
}

impl LaunchState<'_> {
    pub fn group_size(&self) -> usize {
        self.run.group_size.iter().product::<u32>() as usize
    }

    pub fn number_of(&self, sites: Sites) -> u32 {
        let (list, numbers) = &mut *self.sites.lock();
        *numbers.entry(sites).or_insert_with(|| {
            list.push(sites);
            (list.len() as u32 - 1).min(MAX_SITE)
        })
    }

    pub fn party(&self, record: Record, is_write: bool) -> Party {
        let (id, size) = (record.work_item(), self.group_size() as u32);
        let counts = self.run.group_count.into_iter();
        let is_whole = counts.fold(size, u32::saturating_mul) <= MAX_WORK_ITEM;
        let sites = self.sites.lock().0.get(record.site() as usize).copied();
        Party {
            sites: sites
                .filter(|_| record.site() < MAX_SITE)
                .unwrap_or_default(),
            work_item: is_whole.then_some(WorkItem {
                group: (id / size).into(),
                item: id % size,
            }),
            is_write,
        }
    }

    pub fn note_waiting(&self) {
        if !self.is_waiting.swap(true, Relaxed) {
            WAITING.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for LaunchState<'_> {
    fn drop(&mut self) {
        WAITING.fetch_sub(usize::from(*self.is_waiting.get_mut()), Relaxed);
    }
}
