//! The bytes of a file or a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::output::note;

/// How much of a pipe is held in memory. One that ends within this can be read like a file.
const HELD: u64 = 32 << 20;

pub type Reader = Box<dyn Read + Send>;

/// Bytes that any number of threads can read at any place.
#[derive(Clone)]
pub struct Stored {
    pub name: Arc<str>,
    pub length: u64,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Memory(Bytes),
    File { file: Arc<File>, modified: Option<SystemTime> },
}

impl Stored {
    fn of_file(name: Arc<str>, file: File) -> io::Result<Self> {
        let facts = file.metadata()?;
        Ok(Self {
            name,
            length: facts.len(),
            contents: Contents::File { file: file.into(), modified: facts.modified().ok() },
        })
    }

    pub fn from(&self, at: u64) -> Tail {
        Tail { stored: self.clone(), at }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::file(&self.name, problem)
    }

    /// Two passes over different contents would give a result that belongs to neither.
    pub fn check_unchanged(&self) -> Result<()> {
        let Contents::File { file, modified } = &self.contents else { return Ok(()) };
        let facts = file.metadata().map_err(|error| self.error(error))?;
        match (facts.len(), facts.modified().ok()) == (self.length, *modified) {
            true => Ok(()),
            false => Err(self.error("it changed while it was being read")),
        }
    }
}

/// Reads from some place to the end.
pub struct Tail {
    stored: Stored,
    at: u64,
}

impl Read for Tail {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = match &self.stored.contents {
            Contents::Memory(bytes) => bytes.get(self.at as usize..).unwrap_or_default().read(out)?,
            #[cfg(unix)]
            Contents::File { file, .. } => std::os::unix::fs::FileExt::read_at(&**file, out, self.at)?,
            #[cfg(windows)]
            Contents::File { file, .. } => std::os::windows::fs::FileExt::seek_read(&**file, out, self.at)?,
        };
        self.at += count as u64;
        Ok(count)
    }
}

pub struct Origin {
    /// Everything, or the start of a pipe.
    stored: Stored,
    /// The rest of a pipe, until it is taken.
    rest: Option<Mutex<Option<Reader>>>,
}

impl Origin {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name: Arc<str> = if is_stdin { "standard input".into() } else { path.display().to_string().into() };
        let open = || {
            if is_stdin {
                return Self::of_pipe(name.clone(), Box::new(io::stdin()));
            }
            let file = File::open(path)?;
            if file.metadata()?.is_file() {
                return Ok(Self { stored: Stored::of_file(name.clone(), file)?, rest: None });
            }
            Self::of_pipe(name.clone(), Box::new(file))
        };
        open().map_err(|error| Error::file(&name, error))
    }

    pub fn of_pipe(name: Arc<str>, mut pipe: Reader) -> io::Result<Self> {
        let mut start = Vec::new();
        let length = pipe.by_ref().take(HELD).read_to_end(&mut start)? as u64;
        let stored = Stored { name, length, contents: Contents::Memory(start.into()) };
        Ok(Self { stored, rest: (length == HELD).then(|| Mutex::new(Some(pipe))) })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.stored.name
    }

    /// None for a pipe that has not ended.
    pub fn whole(&self) -> Option<&Stored> {
        self.rest.is_none().then_some(&self.stored)
    }

    /// As much as can be read without using up a pipe.
    pub fn peek(&self) -> Tail {
        self.stored.from(0)
    }

    pub fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.peek().take(16).read_to_end(&mut start).map_err(|error| self.stored.error(error))?;
        Ok(start)
    }

    /// All the bytes, which a pipe gives only once.
    pub fn read(&self) -> Result<Reader> {
        self.stored.check_unchanged()?;
        let rest = match &self.rest {
            None => Some(Box::new(io::empty()) as Reader),
            Some(rest) => rest.lock().ok().and_then(|mut rest| rest.take()),
        };
        Ok(Box::new(self.peek().chain(rest.ok_or_else(|| self.stored.error("it can be read only once"))?)))
    }

    /// Copies a pipe to a temporary file with no name, so that it can be read again.
    pub fn keep(&mut self) -> Result<Stored> {
        if self.rest.is_some() {
            note(format_args!("note: this takes more than one pass, so {} is copied to a temporary file", self.name()));
            let mut reader = self.read()?;
            let mut copy = || {
                let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
                io::copy(&mut reader, &mut file)?;
                Stored::of_file(self.stored.name.clone(), file.into_inner()?)
            };
            let folder = std::env::temp_dir();
            let problem = |error| format!("it could not be copied to {}: {error}", folder.display());
            (self.stored, self.rest) = (copy().map_err(|error| self.stored.error(problem(error)))?, None);
        }
        Ok(self.stored.clone())
    }
}
