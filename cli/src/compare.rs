//! `olsgpu table` and `olsgpu plot`: saved models side by side.

use std::path::PathBuf;

use olsgpu::{Comparison, SavedModel};

use crate::args::Models;
use crate::error::{Error, Result};
use crate::output::{self, Claims};

pub fn run(args: &Models, write: impl FnOnce(Comparison) -> olsgpu::Result<String>) -> Result<()> {
    if ![0, args.files.len()].contains(&args.title.len()) {
        return Err(Error::Call(format!("--title is given once for each of the {} models", args.files.len())));
    }
    Claims::of_inputs(&args.files.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
    let models = args.files.iter().map(SavedModel::open).collect::<olsgpu::Result<Vec<_>>>()?;
    let comparison = args.keep.iter().fold(Comparison::new(&models).titles(&args.title), Comparison::keep);
    output::print(write(args.drop.iter().fold(comparison, Comparison::drop))?)
}
