//! What stops the command, and the exit code for it.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `at` counts characters.
    #[error("{problem}\n  {formula}\n  {:>width$}", "^", width = at + 1)]
    Formula { formula: String, at: usize, problem: String },
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    #[error("{0}")]
    Library(#[from] olsgpu::Error),
    #[error("cannot write the result: {0}")]
    Output(io::Error),
}

impl Error {
    /// 2 for a wrong call, 1 when the data or the device stops the work.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Formula { .. }
            | Self::Library(olsgpu::Error::UnknownVariant { .. } | olsgpu::Error::NoSuchAdapter { .. }) => 2,
            _ => 1,
        }
    }
}
