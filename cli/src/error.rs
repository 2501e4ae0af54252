//! What stops the command, and the exit code for it.

use std::fmt::Display;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Call(String),
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    #[error(transparent)]
    Library(#[from] olsgpu::Error),
    #[error("cannot write the result: {0}")]
    Output(io::Error),
}

impl Error {
    pub fn file(file: impl Display, problem: impl Display) -> Self {
        Self::File { file: file.to_string(), problem: problem.to_string() }
    }

    /// 2 for a wrong call, 1 when the data or the device stops the work.
    pub fn exit_code(&self) -> u8 {
        use olsgpu::Error::{Formula, NoSuchAdapter, Terms, UnknownVariant};
        if matches!(
            self,
            Self::Call(_) | Self::Library(Formula { .. } | Terms { .. } | UnknownVariant { .. } | NoSuchAdapter { .. })
        ) {
            2
        } else {
            1
        }
    }
}
