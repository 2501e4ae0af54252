//! From rows to coefficients: the rank, the precision policy and iterative refinement.

pub mod absorb;
pub mod gather;
pub mod input;
pub mod policy;
pub mod rank;
pub mod resolution;
pub mod solution;
pub mod system;

use crate::{Error, Result};

pub fn enough_rows(rows: u64, terms: usize) -> Result<()> {
    if rows < terms as u64 { Err(Error::TooFewRows { rows, terms }) } else { Ok(()) }
}
