//! The O(k) values that a fit needs of a symmetric matrix.

use super::{ONES, Symmetric, Y};
use crate::number::DoubleDouble;

/// By slot.
#[derive(Clone, Debug)]
pub struct Margins {
    pub diagonal: Vec<DoubleDouble>,
    /// The rows of `ONES` and of `Y`.
    pub rows: [Vec<DoubleDouble>; 2],
}

impl Margins {
    /// `entry` is asked only for i ≤ j.
    pub fn new(order: usize, entry: impl Fn(usize, usize) -> DoubleDouble) -> Self {
        let row = |i: usize| (0..order).map(|j| entry(i.min(j), i.max(j))).collect();
        Self { diagonal: (0..order).map(|slot| entry(slot, slot)).collect(), rows: [ONES, Y].map(row) }
    }

    pub fn of(matrix: &Symmetric) -> Self {
        Self::new(matrix.order, |i, j| matrix.get(i, j))
    }
}

/// Vectors by slot to multiply a matrix a by. One that is empty counts as zeros, and costs nothing.
#[derive(Clone, Copy, Default)]
pub struct Vectors<'a> {
    pub plain: &'a [DoubleDouble],
    pub lengths: &'a [f64],
    pub tied: &'a [f64],
}

/// For each slot i: Σ aᵢⱼ·plainⱼ, Σ (aᵢⱼ·lengthsⱼ)² and Σ |aᵢⱼ|·tiedⱼ.
pub struct Products {
    pub plain: Vec<DoubleDouble>,
    pub squares: Vec<f64>,
    pub sizes: Vec<f64>,
}

impl Products {
    pub fn of(matrix: &Symmetric, Vectors { plain, lengths, tied }: Vectors) -> Self {
        let zeros = || vec![0.0; matrix.order];
        let squared: Vec<f64> = lengths.iter().map(|length| length * length).collect();
        Self {
            plain: if plain.is_empty() { vec![DoubleDouble::ZERO; matrix.order] } else { matrix.times(plain) },
            squares: if squared.is_empty() { zeros() } else { matrix.mapped_times(|entry| entry * entry, &squared) },
            sizes: if tied.is_empty() { zeros() } else { matrix.mapped_times(f64::abs, tied) },
        }
    }
}
