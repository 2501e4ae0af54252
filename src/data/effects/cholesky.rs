//! A sparse factor of the reduced matrix, for levels that are linked so loosely that iterating would take thousands of steps.
//!
//! The matrix is singular, so its diagonal is raised by a hair. Solving again from the true residuals takes that back out.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, Mat, Par, Side};
use rayon::prelude::*;

use super::Reduced;

/// They take 8 bytes each, and if they are dense some seconds.
const MOST_ENTRIES: usize = 1 << 25;
/// The shares of D₂ᵀWD₂'s diagonal to add, until one outweighs the rounding.
const SHIFTS: [f64; 4] = [2e-13, 2e-11, 2e-9, 2e-7];

pub struct Cholesky {
    pattern: SymbolicCholesky<u32>,
    values: Vec<f64>,
    masses: Vec<f64>,
}

impl Cholesky {
    pub(super) fn new(reduced: &Reduced, masses: &[f64]) -> Option<Self> {
        let (lines, order) = (&reduced.pattern, masses.len());
        let starts: Vec<u32> = [0].into_iter().chain((0..order).map(|row| lines.span(row).end as u32)).collect();
        let shape = SymbolicSparseColMatRef::new_checked(order, order, &starts, None, lines.order()?);
        let pattern =
            factorize_symbolic_cholesky(shape, Side::Lower, SymmetricOrdering::Amd, Default::default()).ok()?;
        let mut values = (pattern.len_val() <= MOST_ENTRIES).then(|| vec![0.0; pattern.len_val()])?;
        let mut room =
            MemBuffer::try_new(pattern.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default())).ok()?;
        SHIFTS.into_iter().find(|shift| {
            let mut entries = reduced.entries().to_vec();
            for (row, &mass) in masses.iter().enumerate() {
                let diagonal = lines.span(row).filter(|&at| lines.row(at) == row);
                diagonal.for_each(|at| entries[at] += if mass.is_normal() { shift * mass } else { 1.0 });
            }
            let (matrix, stack) = (SparseColMatRef::new(shape, &entries), MemStack::new(&mut room));
            let (unchanged, usual) = Default::default();
            pattern.factorize_numeric_llt(&mut values, matrix, Side::Lower, unchanged, Par::Seq, stack, usual).is_ok()
        })?;
        Some(Self { pattern, values, masses: masses.to_vec() })
    }

    /// Turns the [means](super::Effects::means) of some columns, which are given by rows, into the unknowns.
    pub fn solve(&self, means: &mut [f64]) {
        let (order, factor) = (self.masses.len(), LltRef::new(&self.pattern, &self.values));
        let pitch = means.len() / order;
        let four = |first: usize| {
            let mut sides =
                Mat::from_fn(order, 4, |row, column| self.masses[row] * means[row * pitch + first + column]);
            let mut room = MemBuffer::new(self.pattern.solve_in_place_scratch::<f64>(4, Par::Seq));
            factor.solve_in_place_with_conj(Conj::No, sides.as_mut(), Par::Seq, MemStack::new(&mut room));
            sides
        };
        let solved: Vec<Mat<f64>> = (0..pitch).into_par_iter().step_by(4).map(four).collect();
        for (row, line) in means.chunks_mut(pitch).enumerate() {
            line.iter_mut().enumerate().for_each(|(column, value)| *value = solved[column / 4][(row, column % 4)]);
        }
    }
}
