//! Virtual and IPC memory for backends whose device is the host. Physical memory is a `memfd`.

use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::{io, process, slice};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, mmap};

use super::host::{self, PAGE};
use super::virtual_memory::{Access, IpcHandle, VirtualMemory};
use super::work::Resource;
use crate::diagnostic::error::Result;

/// Larger than the host's, as a GPU's is, to expose code that does not ask.
const PAGE_SIZE: usize = 64 << 10;
/// How the link to such a file starts in `/proc`.
const FILE_LINK: &[u8] = b"/memfd:zepi-memory ";

pub struct HostVirtualMemory;

/// Pages that are unmapped on drop.
struct View(Range<usize>);

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the pages were allocated for this view alone.
        unsafe { host::unmap(self.0.start, self.0.len()) };
    }
}

fn text(problem: impl ToString) -> String {
    problem.to_string()
}

fn file_of(memory: &Resource) -> &File {
    memory.downcast_ref().expect("physical memory is a file")
}

fn with_size(file: File, least: usize) -> Result<Resource, String> {
    match file.metadata().map_err(text)?.len() < least as u64 {
        true => Err("it names more memory than there is".into()),
        false => Ok(Arc::new(file)),
    }
}

fn new_file(size: usize) -> io::Result<File> {
    let file = File::from(memfd_create("zepi-memory", MemfdFlags::CLOEXEC)?);
    file.set_len(size as u64)?;
    Ok(file)
}

/// # Safety
/// The caller owns `pages`, and gives up their contents.
unsafe fn map_file(
    pages: Range<usize>,
    file: &File,
    at: usize,
    access: Access,
) -> Result<(), String> {
    let (access, flags) = (host::protection(access), MapFlags::SHARED | MapFlags::FIXED);
    // SAFETY: as the caller promises.
    let outcome = unsafe {
        mmap(
            pages.start as _,
            pages.len(),
            access,
            flags,
            file,
            at as u64,
        )
    };
    outcome.map(drop).map_err(text)
}

/// Opens the file that a handle names, and not another that has reused its descriptor's number
/// since.
///
/// As in Intel's driver, a handle starts with the descriptor. An importer that has duplicated the
/// descriptor into its own process writes the new number there.
fn open_file(handle: &IpcHandle) -> io::Result<File> {
    let [given, process, descriptor, inode] =
        [0, 1, 2, 3].map(|index| u64::from_le_bytes(handle.as_chunks().0[index]));
    let path = match given == descriptor {
        true => format!("/proc/{process}/fd/{descriptor}"),
        false => format!("/proc/self/fd/{given}"),
    };
    let stale = || io::Error::other("it was put back, or its process has ended");
    let link = fs::read_link(&path).map_err(|problem| match problem.kind() {
        io::ErrorKind::NotFound => stale(),
        _ => problem,
    })?;
    if !link.as_os_str().as_encoded_bytes().starts_with(FILE_LINK) {
        return Err(stale());
    }
    let file = File::options().read(true).write(true).open(path)?;
    if file.metadata()?.ino() != inode {
        return Err(stale());
    }
    Ok(file)
}

impl VirtualMemory for HostVirtualMemory {
    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn reserve(&self, hint: usize, size: usize) -> Option<usize> {
        host::reserve_at(hint, size).or_else(|| host::reserve(size, PAGE_SIZE))
    }

    unsafe fn unreserve(&self, pages: Range<usize>) {
        // SAFETY: the caller gives up what `reserve` mapped.
        unsafe { host::unmap(pages.start, pages.len()) };
    }

    fn create(&self, _: Option<usize>, size: usize) -> Result<Resource, String> {
        Ok(Arc::new(new_file(size).map_err(text)?))
    }

    unsafe fn map(
        &self,
        pages: Range<usize>,
        memory: &Resource,
        offset: usize,
        access: Access,
    ) -> Result<(), String> {
        // SAFETY: the pages are a reservation's, and hold nothing.
        unsafe { map_file(pages, file_of(memory), offset, access) }
    }

    unsafe fn unmap(&self, pages: Range<usize>) {
        // SAFETY: the caller gives up what was mapped there.
        unsafe { host::protect_none(pages) };
    }

    unsafe fn protect(&self, pages: Range<usize>, access: Access) -> Result<(), String> {
        // SAFETY: the pages are a reservation's, to which no Rust reference exists.
        unsafe { host::protect(pages, access) }.map_err(text)
    }

    /// Moves the pages into a file. Only a block that is exported pays for being in one.
    unsafe fn pin(&self, block: Range<usize>) -> Result<(Resource, usize), String> {
        let pages = host::pages_around(&block);
        let file = new_file(pages.len()).map_err(text)?;
        // SAFETY: the pages are the allocation's own, and nothing writes to them meanwhile.
        let contents = unsafe { slice::from_raw_parts(pages.start as *const u8, pages.len()) };
        for (index, page) in contents.chunks(PAGE).enumerate() {
            // A page that was never written stays unallocated.
            if page != [0; PAGE] {
                file.write_all_at(page, (index * PAGE) as u64)
                    .map_err(text)?;
            }
        }
        // SAFETY: the file holds the same bytes as the pages that it replaces.
        unsafe { map_file(pages, &file, 0, Access::Write) }?;
        Ok((Arc::new(file), block.start % PAGE))
    }

    fn export(&self, memory: &Resource) -> Result<(Resource, IpcHandle), String> {
        let file = file_of(memory).try_clone().map_err(text)?;
        let inode = file.metadata().map_err(text)?.ino();
        let descriptor = file.as_raw_fd() as u64;
        let words = [descriptor, process::id().into(), descriptor, inode];
        let mut handle = IpcHandle::default();
        handle.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        Ok((Arc::new(file), handle))
    }

    fn open(
        &self,
        _: usize,
        handle: &IpcHandle,
        part: Range<usize>,
    ) -> Result<(Resource, usize), String> {
        let file = open_file(handle).map_err(text)?;
        self.view(&with_size(file, part.end)?, part)
    }

    fn descriptor(&self, memory: &Resource) -> Result<RawFd, String> {
        Ok(file_of(memory).as_raw_fd())
    }

    fn import(&self, descriptor: RawFd, size: usize) -> Result<Resource, String> {
        let path = format!("/proc/self/fd/{descriptor}");
        let file = File::options().read(true).write(true).open(path);
        with_size(file.map_err(text)?, size)
    }

    fn view(&self, memory: &Resource, part: Range<usize>) -> Result<(Resource, usize), String> {
        let pages = host::pages_around(&part);
        let size = pages.len() + PAGE;
        let start = host::reserve(size, PAGE).ok_or("no addresses are left")?;
        let view = View(start..start + size);
        // SAFETY: the pages were just reserved, and their address has not been returned.
        unsafe {
            map_file(
                start..start + pages.len(),
                file_of(memory),
                pages.start,
                Access::Write,
            )
        }?;
        Ok((Arc::new(view), start + part.start % PAGE))
    }
}
