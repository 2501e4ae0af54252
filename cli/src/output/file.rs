//! Output files that appear whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::TempPath;

use super::identity::Identity;
use crate::error::{Error, Result};

/// A file being written beside its place. If it is dropped before it is finished, what was there stays.
pub struct Target {
    path: PathBuf,
    file: File,
    /// None for a device, a pipe or a redirected stream, which is written directly.
    temporary: Option<TempPath>,
}

/// The temporary files so far, which Ctrl-C or a request to end removes.
fn temporaries() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    static HANDLER: Once = Once::new();
    let paths = || PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    let end = move || {
        // Held to the end, so that no other file is made or put in its place.
        let paths = paths();
        paths.iter().for_each(|path| drop(fs::remove_file(path)));
        std::process::exit(130);
    };
    // It fails for a signal that is ignored, as under nohup, which must stay so.
    HANDLER.call_once(|| drop(ctrlc::try_set_handler(end)));
    paths()
}

impl Target {
    pub(super) fn direct(path: &Path, file: File) -> Self {
        Self { path: path.to_owned(), file, temporary: None }
    }

    /// `path` has no links in it, and `existing` is what is there now.
    pub(super) fn replacing(path: &Path, existing: Option<Metadata>) -> io::Result<Self> {
        // Made as any new file is, and not with the private permissions of a temporary one.
        let create = |name: &Path| File::create_new(name);
        let mut known = temporaries();
        let (file, temporary) =
            tempfile::Builder::new().prefix(".olsgpu-").make_in(path.parent().unwrap_or(path), create)?.into_parts();
        known.push(temporary.to_path_buf());
        existing.into_iter().try_for_each(|facts| file.set_permissions(facts.permissions()))?;
        Ok(Self { path: path.to_owned(), file, temporary: Some(temporary) })
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        Identity::of(&self.file.metadata().ok()?)
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.file.write_all(bytes.as_ref()).map_err(|error| cannot_write(&self.path, error))
    }

    pub fn finish(self) -> Result<()> {
        let Some(temporary) = self.temporary else { return Ok(()) };
        self.file
            .sync_all()
            .map(|()| temporaries())
            .and_then(|_held| Ok(temporary.persist(&self.path)?))
            .map_err(|error| cannot_write(&self.path, error))
    }
}

pub(super) fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::file(path.display(), format!("it cannot be written: {error}"))
}
