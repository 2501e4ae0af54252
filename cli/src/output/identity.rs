//! Tells files apart whatever they are called, and finds the ones that the shell has opened for this process.

use std::fs::{File, Metadata};

/// The same for every name of a file: its hard links, symbolic links and descriptors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    device: u64,
    inode: u64,
}

/// An inherited descriptor, such as standard output or the 3 of `3>> log`.
pub struct Stream {
    pub number: i32,
    /// A duplicate, which shares the stream's position and whether it appends.
    pub file: File,
    pub identity: Identity,
    pub is_writable: bool,
    pub is_file: bool,
}

#[cfg(unix)]
impl Identity {
    /// None for a terminal, /dev/null and the like, where writing harms nothing that is read.
    pub fn of(facts: &Metadata) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        (!facts.file_type().is_char_device()).then(|| Self { device: facts.dev(), inode: facts.ino() })
    }
}

#[cfg(unix)]
impl Stream {
    /// By number.
    pub fn all() -> Vec<Self> {
        let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        let mut numbers: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.extend(0..3);
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().filter_map(Self::inherited).collect()
    }

    fn inherited(number: i32) -> Option<Self> {
        // SAFETY: these only read flags, and give -1 for a descriptor that is not open.
        let (flags, status) = unsafe { (libc::fcntl(number, libc::F_GETFD), libc::fcntl(number, libc::F_GETFL)) };
        // Rust opens every file of ours to close on exec, and no such descriptor can have been inherited.
        if flags < 0 || flags & libc::FD_CLOEXEC != 0 {
            return None;
        }
        // SAFETY: it is open, and nothing in this process owns an inherited descriptor, so nothing closes it.
        let file = File::from(unsafe { std::os::fd::BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok()?);
        let (facts, is_writable) = (file.metadata().ok()?, status & libc::O_ACCMODE != libc::O_RDONLY);
        Some(Self { number, file, identity: Identity::of(&facts)?, is_writable, is_file: facts.is_file() })
    }
}

/// Windows does not let a file be replaced while a shell has it open, so paths are enough there.
#[cfg(not(unix))]
impl Identity {
    pub fn of(_: &Metadata) -> Option<Self> {
        None
    }
}

#[cfg(not(unix))]
impl Stream {
    pub fn all() -> Vec<Self> {
        Vec::new()
    }
}
