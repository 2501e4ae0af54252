//! The bytes of a file or a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::{Context, Progress};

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

    pub fn of_bytes(name: Arc<str>, bytes: Vec<u8>) -> Self {
        Self { name, length: bytes.len() as u64, contents: Contents::Memory(bytes.into()) }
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
#[derive(Clone)]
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

impl Seek for Tail {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.stored.length.checked_add_signed(by),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.at)
    }
}

pub struct Origin {
    name: Arc<str>,
    state: Mutex<State>,
}

struct State {
    /// Everything, or the start of a pipe.
    stored: Stored,
    /// For a pipe that has not ended: the rest, until it is taken.
    rest: Option<Option<Reader>>,
}

impl From<Stored> for Origin {
    fn from(stored: Stored) -> Self {
        Self { name: stored.name.clone(), state: Mutex::new(State { stored, rest: None }) }
    }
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
                return Stored::of_file(name.clone(), file).map(Self::from);
            }
            Self::of_pipe(name.clone(), Box::new(file))
        };
        open().map_err(|error| Error::file(&name, error))
    }

    fn of_pipe(name: Arc<str>, mut pipe: Reader) -> io::Result<Self> {
        let mut start = Vec::new();
        let length = pipe.by_ref().take(HELD).read_to_end(&mut start)? as u64;
        let origin = Self::from(Stored::of_bytes(name, start));
        origin.state().rest = (length == HELD).then_some(Some(pipe));
        Ok(origin)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// None for a pipe that has not ended.
    pub fn whole(&self) -> Option<Stored> {
        let state = self.state();
        state.rest.is_none().then(|| state.stored.clone())
    }

    /// As much as can be read without using up a pipe.
    pub fn peek(&self) -> Tail {
        self.state().stored.from(0)
    }

    pub fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.peek().take(16).read_to_end(&mut start).map_err(|error| Error::file(&self.name, error))?;
        Ok(start)
    }

    /// All the bytes, which a pipe gives only once.
    pub fn read(&self) -> Result<Reader> {
        self.state().read()
    }

    /// Copies a pipe to a temporary file with no name, so that it can be read again.
    pub fn keep(&self, context: &Context) -> Result<Stored> {
        let mut state = self.state();
        if state.rest.is_some() {
            let note = format!("this takes more than one pass, so {} is copied to a temporary file", self.name);
            context.tell(Progress::Note(&note));
            let mut reader = state.read()?;
            let mut copy = || {
                let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
                io::copy(&mut reader, &mut file)?;
                Stored::of_file(self.name.clone(), file.into_inner()?)
            };
            let folder = std::env::temp_dir();
            let problem = |error| format!("it could not be copied to {}: {error}", folder.display());
            *state = State { stored: copy().map_err(|error| Error::file(&self.name, problem(error)))?, rest: None };
        }
        Ok(state.stored.clone())
    }
}

impl State {
    fn read(&mut self) -> Result<Reader> {
        self.stored.check_unchanged()?;
        let rest = self.rest.as_mut().map_or_else(|| Some(Box::new(io::empty()) as Reader), Option::take);
        Ok(Box::new(self.stored.from(0).chain(rest.ok_or_else(|| self.stored.error("it can be read only once"))?)))
    }
}
