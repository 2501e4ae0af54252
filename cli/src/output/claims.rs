//! The files that a call reads or has been handed, which no output may replace.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::file::{Target, cannot_write};
use super::identity::{Identity, Stream};
use crate::error::{Error, Result};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Claims {
    /// Of the inputs and the outputs so far, with links resolved. An output may not exist yet.
    paths: Vec<PathBuf>,
    files: Vec<Identity>,
    streams: Vec<Stream>,
}

fn identity(path: &Path) -> Option<Identity> {
    Identity::of(&fs::metadata(path).ok()?)
}

/// Through any links, also for a file that does not exist yet.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Err(error) = path.canonicalize().map(|found| path = found) else { return Ok(path) };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return Ok(folder.canonicalize()?.join(path.file_name().ok_or(error)?)),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

impl Claims {
    /// `-` is standard input, and a folder stands for its parts. Standard output may not be one of them.
    pub fn of_inputs(inputs: &[&Path]) -> Result<Self> {
        let (streams, mut paths, mut files) = (Stream::all(), Vec::new(), Vec::new());
        let stream = |number| streams.iter().find(|stream| stream.number == number);
        for &input in inputs {
            let read: Vec<Identity> = if input == Path::new("-") {
                stream(0).iter().map(|stream| stream.identity).collect()
            } else {
                paths.extend(input.canonicalize());
                olsgpu::Table::files(input).iter().filter_map(|file| identity(file)).collect()
            };
            if stream(1).is_some_and(|out| out.is_file && read.contains(&out.identity)) {
                let name = if input == Path::new("-") { Path::new("standard input") } else { input };
                return Err(Error::Call(format!(
                    "standard output is redirected to an input, {}, which would be overwritten or added to",
                    name.display()
                )));
            }
            files.extend(read);
        }
        files.extend(streams.iter().filter(|stream| stream.is_file && !stream.is_writable).map(|held| held.identity));
        Ok(Self { paths, files, streams })
    }

    /// Opens each that is given, before any work is spent.
    pub fn open_all<const N: usize>(mut self, paths: [&Option<PathBuf>; N]) -> Result<[Option<Target>; N]> {
        let mut targets = std::array::from_fn(|_| None);
        for (target, path) in targets.iter_mut().zip(paths) {
            *target = path.as_deref().map(|path| self.open(path)).transpose()?;
        }
        Ok(targets)
    }

    fn open(&mut self, path: &Path) -> Result<Target> {
        if path == Path::new("-") {
            return Err(Error::Call("standard output is for the table: give the name of a file, not -".to_owned()));
        }
        let failed = |error| cannot_write(path, error);
        let taken = || {
            Error::Call(format!("{} is already an input or another output, and would be overwritten", path.display()))
        };
        let existing = fs::metadata(path).ok();
        let own = existing.as_ref().and_then(Identity::of);
        if own.is_some_and(|own| self.files.contains(&own)) {
            return Err(taken());
        }
        // Opening it again would start at its beginning, and replacing it would cut the stream off.
        if let Some(stream) = self.streams.iter().find(|stream| stream.is_writable && Some(stream.identity) == own) {
            return Ok(Target::direct(path, stream.file.try_clone().map_err(failed)?));
        }
        if existing.as_ref().is_some_and(|facts| !facts.is_file()) {
            return Ok(Target::direct(path, File::options().write(true).open(path).map_err(failed)?));
        }
        let place = resolved(path).map_err(failed)?;
        if self.paths.iter().any(|other| *other == place || (place.starts_with(other) && existing.is_some())) {
            return Err(taken());
        }
        let target = Target::replacing(&place, existing).map_err(failed)?;
        self.files.extend(own.into_iter().chain(target.identity()));
        self.paths.push(place);
        Ok(target)
    }
}
