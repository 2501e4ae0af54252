//! Where a table comes from, and which reader takes it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arrays::Arrays;
use super::arrow::{Feather, Frame};
use super::origin::Origin;
use super::stata::Stata;
use super::{Dialect, Reading, Table, csv, decode, market, npy, parquet, workbook};
use crate::Context;
use crate::error::{Error, Result};

/// A table whose columns are not yet known, since a text file's header is found by the names that a formula uses.
pub struct Source(Contents);

enum Contents {
    File(Arc<Origin>, Box<Reading>),
    Folder(PathBuf),
    Frame(Arc<Frame>),
    /// X, and arrays of one column each with their names.
    Arrays(Arc<Origin>, Vec<(String, Arc<Origin>)>),
}

const REFUSALS: [(&[u8], &str); 7] = [
    (b"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through zstdcat"),
    (b"\xfd7zXZ", "compressed with xz: pipe it in through xzcat"),
    (b"BZh91AY", "compressed with bzip2: pipe it in through bzcat"),
    (b"FEA1", "version 1 of Feather: save it again as version 2"),
    (b"$FL2", "an SPSS file: save the table as Stata, Parquet or CSV"),
    (b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60", "a SAS file: save the table as Stata, Parquet or CSV"),
    (b"\xff\xfe\0\0", "UTF-32: save it as UTF-8"),
];

impl Source {
    /// A file, a folder of Parquet, or `-` for standard input.
    pub fn of_path(path: &Path, reading: &Reading) -> Result<Self> {
        reading.check()?;
        if path.is_dir() {
            return reading.check_unused().map(|()| Self(Contents::Folder(path.to_owned())));
        }
        Ok(Self(Contents::File(Origin::open(path)?.into(), reading.clone().into())))
    }

    pub fn of_frame(frame: Frame) -> Self {
        Self(Contents::Frame(frame.into()))
    }

    pub fn of_arrays(x: &Path, others: &[(&str, &Path)]) -> Result<Self> {
        let x = Origin::open(x)?.into();
        let others = others.iter().map(|&(name, path)| Ok((name.to_owned(), Origin::open(path)?.into())));
        Ok(Self(Contents::Arrays(x, others.collect::<Result<_>>()?)))
    }

    /// `expected` are names by which to recognise a header, and `earlier` is how a saved model's file was read.
    pub fn open(&self, expected: &[String], earlier: &Dialect, context: &Context) -> Result<Arc<dyn Table>> {
        Ok(match &self.0 {
            Contents::File(origin, reading) => return by_contents(origin, (reading, earlier), expected, context),
            Contents::Folder(path) => Arc::new(parquet::Parts::of_folder(path)?),
            Contents::Frame(frame) => frame.clone(),
            Contents::Arrays(x, others) => {
                let mut arrays = Arrays::new(x, context)?;
                others.iter().try_for_each(|(name, origin)| arrays.join(name, origin, context))?;
                Arc::new(arrays)
            }
        })
    }
}

fn by_contents(
    origin: &Arc<Origin>,
    (reading, earlier): (&Reading, &Dialect),
    expected: &[String],
    context: &Context,
) -> Result<Arc<dyn Table>> {
    let start = origin.start()?;
    if let Some((_, what)) = REFUSALS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Error::file(origin.name(), format!("it is {what}")));
    }
    let kept = || reading.check_unused().and_then(|()| origin.keep(context));
    Ok(match () {
        _ if start.starts_with(parquet::MAGIC) => Arc::new(parquet::Parts::of_file(kept()?)?),
        _ if Feather::is_one(&start) => Arc::new(Feather::open(kept()?)?),
        _ if Stata::is_one(&start) => Arc::new(Stata::open(kept()?)?),
        _ if start.starts_with(npy::MAGIC) || market::is_one(&decode::start(origin)) => {
            reading.check_unused()?;
            Arc::new(Arrays::new(origin, context)?)
        }
        _ if workbook::is_one(&start) => {
            Arc::new(workbook::open(&origin.keep(context)?, (reading, earlier), expected)?)
        }
        _ if reading.sheet.is_some() => return Err(Error::Call("--sheet is for workbooks".to_owned())),
        _ => Arc::new(csv::Text::open(origin.clone(), (reading, earlier), expected, context)?),
    })
}

/// The files that a path stands for. It is left to [`Source::open`] to say why a folder cannot be read.
pub fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { parquet::files(path) } else { vec![path.to_owned()] }
}
