//! A file or a data frame, as a fit takes it.

use std::ffi::c_void;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use olsgpu_tables::table::{Frame, Reading, Source};

use super::failure;
use super::held::Held;
use crate::Result;

/// Named columns in a file or in memory, for [`Engine::fit_table`](crate::Engine::fit_table). Cloning it copies no values.
#[derive(Clone)]
pub struct Table {
    pub(super) source: Arc<Source>,
    pub(super) held: Option<Arc<Held>>,
    pub(super) is_replayed: bool,
}

impl Table {
    fn of(source: olsgpu_tables::Result<Source>) -> Result<Self> {
        Ok(Self { source: source.map_err(failure)?.into(), held: None, is_replayed: false })
    }

    /// CSV or TSV, Parquet or a folder of it, Feather, a Stata file, a workbook, npy or Matrix Market, known by its contents.
    /// `-` is standard input. Each fit reads only the columns that it needs, in batches.
    pub fn open(path: impl AsRef<Path>, reading: &Reading) -> Result<Self> {
        Self::of(Source::of_path(path.as_ref(), reading))
    }

    /// A matrix in a npy or Matrix Market file, as the columns `x1`, `x2`, …, which are all that `.` stands for.
    /// Beside it are such files of one column each, under the given names.
    pub fn open_arrays(x: impl AsRef<Path>, others: &[(&str, &Path)]) -> Result<Self> {
        Self::of(Source::of_arrays(x.as_ref(), others))
    }

    /// The files that [`open`](Self::open) reads for a path, which are several for a folder.
    pub fn files(path: impl AsRef<Path>) -> Vec<PathBuf> {
        olsgpu_tables::table::files(path.as_ref())
    }

    /// A data frame from Arrow's C stream interface, and so from any version of any Arrow library. Its batches are held
    /// without being copied. A dictionary's order is that of its levels.
    ///
    /// # Safety
    ///
    /// `stream` must point to a valid `ArrowArrayStream`, such as arrow-rs's `FFI_ArrowArrayStream`. It is left released.
    pub unsafe fn from_arrow_stream(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise is the one that this call asks for.
        Self::of(unsafe { Frame::from_stream(stream) }.map(Source::of_frame))
    }

    /// The same table for many fits: each term's columns go to a fit's device when first used, and stay there.
    #[must_use]
    pub fn resident(self) -> Self {
        Self { held: Some(self.held.unwrap_or_default()), ..self }
    }

    /// If it is a long pipe, a fit copies it to a temporary file, so that the residuals or another fit can read it again.
    #[must_use]
    pub fn replayable(self) -> Self {
        Self { is_replayed: true, ..self }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("resident", &self.held.is_some()).finish_non_exhaustive()
    }
}
