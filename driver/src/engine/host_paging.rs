//! Paging for engines whose device is the host. Physical memory is a file with no name.

use std::ffi::CStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::{io, process, slice};

use super::{Access, PAGE, Paging, Resource, Ticket, host};

/// Larger than the host's, as a GPU's is, to expose code that does not ask.
const PAGE_SIZE: usize = 64 << 10;
const FILE_NAME: &CStr = c"zepi-memory";
/// What `/proc` shows for such a file starts so.
const FILE_LINK: &[u8] = b"/memfd:zepi-memory ";

pub struct HostPaging;

/// Pages that are unmapped on drop.
struct View(Range<usize>);

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the pages were allocated for this view alone.
        unsafe { host::unmap(self.0.start, self.0.len()) };
    }
}

fn protection(access: Access) -> i32 {
    match access {
        Access::None => libc::PROT_NONE,
        Access::Read => libc::PROT_READ,
        Access::Write => libc::PROT_READ | libc::PROT_WRITE,
    }
}

fn text(problem: io::Error) -> String {
    problem.to_string()
}

fn file_of(memory: &Resource) -> &File {
    memory.downcast_ref().expect("physical memory is a file")
}

fn new_file(size: usize) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(FILE_NAME.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(size as u64)?;
    Ok(file)
}

/// # Safety
/// The caller owns `pages`, and gives up what they hold.
unsafe fn map_file(
    pages: Range<usize>,
    file: &File,
    offset: usize,
    access: Access,
) -> io::Result<()> {
    // SAFETY: as the caller promises.
    let start = unsafe {
        libc::mmap(
            pages.start as _,
            pages.len(),
            protection(access),
            libc::MAP_SHARED | libc::MAP_FIXED,
            file.as_raw_fd(),
            offset as _,
        )
    };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Opens the file that a ticket names, and no other that has taken its descriptor's number since.
///
/// As with Intel's driver, a ticket starts with the descriptor, and an importer that has copied that
/// into its own process writes the copy's number there.
fn redeem(ticket: &Ticket) -> io::Result<File> {
    let [given, process, descriptor, inode] =
        [0, 1, 2, 3].map(|index| u64::from_le_bytes(ticket.as_chunks().0[index]));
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

fn pages_around(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE)
}

impl Paging for HostPaging {
    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn reserve(&self, wish: usize, size: usize) -> Option<usize> {
        host::reserve_at(wish, size).or_else(|| host::reserve(size, PAGE_SIZE))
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
        unsafe { map_file(pages, file_of(memory), offset, access) }.map_err(text)
    }

    unsafe fn unmap(&self, pages: Range<usize>) {
        // SAFETY: the caller gives up what was mapped there.
        unsafe { host::seal(pages) };
    }

    unsafe fn protect(&self, pages: Range<usize>, access: Access) -> Result<(), String> {
        // SAFETY: the pages are a reservation's, to which no Rust reference exists.
        match unsafe { libc::mprotect(pages.start as _, pages.len(), protection(access)) } {
            0 => Ok(()),
            _ => Err(text(io::Error::last_os_error())),
        }
    }

    /// Moves the pages into a file, so that only a block which is shared pays for being in one.
    unsafe fn pin(&self, block: Range<usize>) -> Result<(Resource, usize), String> {
        let pages = pages_around(&block);
        let file = new_file(pages.len()).map_err(text)?;
        // SAFETY: the pages are the allocation's own, and nothing writes to them meanwhile.
        let contents = unsafe { slice::from_raw_parts(pages.start as *const u8, pages.len()) };
        for (index, page) in contents.chunks(PAGE).enumerate() {
            // A page that was never written stays free of cost.
            if page != [0; PAGE] {
                file.write_all_at(page, (index * PAGE) as u64)
                    .map_err(text)?;
            }
        }
        // SAFETY: the file holds the same bytes as the pages that it replaces.
        unsafe { map_file(pages, &file, 0, Access::Write) }.map_err(text)?;
        Ok((Arc::new(file), block.start % PAGE))
    }

    fn offer(&self, memory: &Resource) -> Result<(Resource, Ticket), String> {
        let file = file_of(memory).try_clone().map_err(text)?;
        let inode = file.metadata().map_err(text)?.ino();
        let descriptor = file.as_raw_fd() as u64;
        let words = [descriptor, process::id().into(), descriptor, inode];
        let mut ticket = Ticket::default();
        ticket.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        Ok((Arc::new(file), ticket))
    }

    fn open(
        &self,
        _: usize,
        ticket: &Ticket,
        part: Range<usize>,
    ) -> Result<(Resource, usize), String> {
        let file = redeem(ticket).map_err(text)?;
        if file.metadata().map_err(text)?.len() < part.end as u64 {
            return Err("it names more memory than there is".into());
        }
        let pages = pages_around(&part);
        let size = pages.len() + PAGE;
        let start = host::reserve(size, PAGE).ok_or("no addresses are left")?;
        let view = View(start..start + size);
        // SAFETY: the pages were just reserved, and nobody knows of them.
        unsafe {
            map_file(
                start..start + pages.len(),
                &file,
                pages.start,
                Access::Write,
            )
        }
        .map_err(text)?;
        Ok((Arc::new(view), start + part.start % PAGE))
    }
}
