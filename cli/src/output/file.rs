//! Output files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// A file being written beside its place. If it is dropped before it is finished, what was there stays.
pub struct Target {
    path: PathBuf,
    file: File,
    /// None for a device or a pipe, which is written directly.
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

/// Through any links, also for a file that does not exist yet.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        Ok(folder.canonicalize()?.join(path.file_name().ok_or(error)?))
    })
}

impl Target {
    /// Opens each that is given, before any work is spent. None may be another, or one of the `inputs`.
    pub fn open_all<const N: usize>(paths: [&Option<PathBuf>; N], inputs: &[&Path]) -> Result<[Option<Self>; N]> {
        let mut taken: Vec<PathBuf> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut targets = std::array::from_fn(|_| None);
        for (target, path) in targets.iter_mut().zip(paths) {
            let Some(path) = path else { continue };
            if path == Path::new("-") {
                return Err(Error::Call("standard output is for the table: give the name of a file, not -".to_owned()));
            }
            let opened = Self::open(path).map_err(|error| cannot_write(path, error))?;
            let is_input =
                |other: &PathBuf| *other == opened.path || (opened.path.starts_with(other) && opened.path.exists());
            if opened.temporary.is_some() && taken.iter().any(is_input) {
                return Err(Error::Call(format!(
                    "{} is already an input or another output, and would be overwritten",
                    path.display()
                )));
            }
            taken.push(opened.path.clone());
            *target = Some(opened);
        }
        Ok(targets)
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|facts| !facts.is_file()) {
            return Ok(Self { path: path.to_owned(), file: File::options().write(true).open(path)?, temporary: None });
        }
        let path = resolved(path)?;
        // Made as any new file is, and not with the private permissions of a temporary one.
        let create = |name: &Path| File::create_new(name);
        let mut known = temporaries();
        let (file, temporary) =
            tempfile::Builder::new().prefix(".olsgpu-").make_in(path.parent().unwrap_or(&path), create)?.into_parts();
        known.push(temporary.to_path_buf());
        existing.into_iter().try_for_each(|facts| file.set_permissions(facts.permissions()))?;
        Ok(Self { path, file, temporary: Some(temporary) })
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

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::file(path.display(), format!("it cannot be written: {error}"))
}
