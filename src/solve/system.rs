//! The swept normal equations, and how far rounding can move what is solved from them.
//!
//! An error ΔM in the moments moves a coefficient by rᵀ·ΔM·v, where r is its row
//! of B and v = (β, −1). docs/digits.md has the model of ΔM.

use std::sync::OnceLock;

use crate::Result;
use crate::backend::{Backend, PlacedSymmetric, Sweep};
use crate::moments::{Moments, ONES, Symmetric, Vectors, X, Y};
use crate::number::{DoubleDouble, Rounding};

/// Norms of a vector by slot, each entry weighted by its column's length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Norms {
    pub euclidean: f64,
    largest: f64,
    /// The sum, as far as the columns are tied.
    tied: f64,
}

impl Norms {
    pub fn of_tied_column(length: f64) -> Self {
        Self { euclidean: length, largest: length, tied: length }
    }

    /// The likely size of aᵀ·ΔM·b.
    pub fn error(self, other: Self, rounding: Rounding) -> f64 {
        let scattered = rounding.scattered * self.euclidean * other.euclidean;
        scattered.max(rounding.lone * self.largest * other.largest).max(rounding.tied * self.tied * other.tied)
    }
}

/// A combination of the standardised, shifted coefficients: each slot with its share.
pub type Contrast = Vec<(usize, DoubleDouble)>;

pub struct System {
    pub moments: Moments,
    pub swept: Sweep,
    /// The swept matrix, once something has needed all of one that was left on the device.
    fetched: OnceLock<Symmetric>,
    /// √Mᵢᵢ, without a ridge.
    pub lengths: Vec<f64>,
    /// The same, scaled down as far as the column's values are distinct.
    tied_lengths: Vec<f64>,
    /// The row of B for the intercept of the unshifted model.
    intercept_row: Vec<DoubleDouble>,
    /// By slot, for the unshifted model: the diagonal of B, and the norms of its rows.
    pub variances: Vec<f64>,
    pub rows: Vec<Norms>,
}

/// Correct digits, from a likely error and the size that it is measured against. The error is doubled, to be safe,
/// and the size may itself be too large by as much.
pub fn digits(error: f64, size: f64) -> f64 {
    let digits = if error == 0.0 { 15.0 } else { (size / (2.0 * error) - 1.0).log10() };
    if digits.is_nan() { 0.0 } else { digits.clamp(0.0, 15.0) }
}

impl System {
    pub async fn new(backend: &mut Backend<'_>, moments: Moments, swept: Sweep) -> Result<Self> {
        let slots = 0..moments.slots();
        let lengths: Vec<f64> = slots.clone().map(|slot| moments.length(slot)).collect();
        // Errors between two columns average out over their pairs of distinct values.
        let any_tied = moments.row_counts.weighted || moments.scaling.ties.iter().any(|&ties| ties > 0.0);
        let ties =
            |slot: usize| if slot == ONES && any_tied { 1.0 } else { (2.0 * moments.scaling.ties[slot]).min(1.0) };
        let tied_lengths = slots.clone().map(|slot| lengths[slot] * ties(slot).sqrt()).collect();
        let variances =
            slots.clone().map(|slot| if swept.kept[slot] { -swept.margins.diagonal[slot].hi } else { 0.0 }).collect();
        let mut system = Self {
            moments,
            swept,
            fetched: OnceLock::new(),
            lengths,
            tied_lengths,
            intercept_row: Vec::new(),
            variances,
            rows: Vec::new(),
        };

        let of_kept = |lengths: &[f64]| -> Vec<f64> {
            slots.clone().map(|slot| f64::from(system.swept.kept[slot]) * lengths[slot]).collect()
        };
        let (lengths, tied) =
            (of_kept(&system.lengths), if any_tied { of_kept(&system.tied_lengths) } else { Vec::new() });
        let intercept = system.moments.row_counts.intercept;
        let unshift =
            system.masked(|slot| if slot == ONES { 1.0 } else { -system.moments.scaling.centres[slot] }.into());
        let vectors = Vectors { plain: if intercept { &unshift } else { &[] }, lengths: &lengths, tied: &tied };
        let products = backend.products(&system.swept.matrix, vectors).await?;
        let row = |(square, &tied): (&f64, &f64)| Norms { euclidean: square.sqrt(), largest: square.sqrt(), tied };
        system.rows = products.squares.iter().zip(&products.sizes).map(row).collect();
        if intercept {
            system.intercept_row = system.masked(|slot| -products.plain[slot]);
            system.variances[ONES] = system.unshifted(&system.intercept_row).hi;
            system.rows[ONES] = system.norms(&system.intercept_row);
        }
        Ok(system)
    }

    /// The slots of the model's terms, aliased ones included.
    pub fn terms(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        term_slots(&self.moments)
    }

    /// A slot's position among the terms.
    pub fn term_index(&self, slot: usize) -> usize {
        if slot == ONES { 0 } else { slot - X + usize::from(self.moments.row_counts.intercept) }
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> + '_ {
        self.terms().filter(|&slot| self.swept.kept[slot])
    }

    pub fn rank(&self) -> usize {
        self.kept().count()
    }

    /// The residual degrees of freedom.
    pub fn df_resid(&self) -> u64 {
        self.df_beside(self.absorbed_rank())
    }

    /// The same for the correction of a clustered covariance, in which a nested effect does not count.
    pub fn df_clustered(&self) -> u64 {
        self.df_beside(self.moments.absorbed.as_ref().map_or(0, |absorbed| absorbed.cluster_rank))
    }

    pub fn absorbed_rank(&self) -> u64 {
        self.moments.absorbed.as_ref().map_or(0, |absorbed| absorbed.rank)
    }

    fn df_beside(&self, absorbed: u64) -> u64 {
        self.moments.row_counts.rows.saturating_sub(self.rank() as u64 + absorbed)
    }

    /// The noise and the drift that absorbing effects has left, each relative to the columns in their least favourable combination.
    pub fn absorbing_errors(&self) -> (f64, f64) {
        let of_slot = |slot: usize| (self.moments.errors(slot), self.variances[slot].sqrt());
        self.kept().map(of_slot).fold((0.0, 0.0), |(noise, drift), (errors, spread)| {
            (f64::hypot(noise, spread * errors.noise), drift + spread * errors.drift)
        })
    }

    pub fn norms(&self, vector: &[DoubleDouble]) -> Norms {
        let mut norms = Norms::default();
        for ((value, length), tied_length) in vector.iter().zip(&self.lengths).zip(&self.tied_lengths) {
            let size = value.hi.abs() * length;
            norms = Norms {
                euclidean: norms.euclidean + size * size,
                largest: norms.largest.max(size),
                tied: norms.tied + value.hi.abs() * tied_length,
            };
        }
        Norms { euclidean: norms.euclidean.sqrt(), ..norms }
    }

    fn masked(&self, value: impl Fn(usize) -> DoubleDouble) -> Vec<DoubleDouble> {
        (0..self.lengths.len())
            .map(|slot| if self.swept.kept[slot] { value(slot) } else { DoubleDouble::ZERO })
            .collect()
    }

    /// B times a vector by slot.
    pub async fn solve(&self, backend: &mut Backend<'_>, vector: &[DoubleDouble]) -> Result<Vec<DoubleDouble>> {
        let plain = &self.masked(|slot| vector[slot]);
        let products = backend.products(&self.swept.matrix, Vectors { plain, ..Vectors::default() }).await?;
        Ok(self.masked(|slot| -products.plain[slot]))
    }

    /// The coefficients on the kept slots of y, or of the ones if they were not swept.
    pub fn coefficients(&self, of: usize) -> Vec<DoubleDouble> {
        self.masked(|slot| self.swept.margins.rows[of][slot])
    }

    /// The intercept that goes with these standardised coefficients once X is not shifted.
    pub fn unshifted(&self, beta: &[DoubleDouble]) -> DoubleDouble {
        beta[ONES] - (X..beta.len()).map(|slot| beta[slot] * self.moments.scaling.centres[slot].into()).sum()
    }

    pub async fn entries(&self, backend: &mut Backend<'_>) -> Result<Entries<'_>> {
        let swept = match (&self.swept.matrix, self.fetched.get()) {
            (PlacedSymmetric::Host(swept), _) | (_, Some(swept)) => swept,
            (on_device, None) => {
                let swept = backend.read_sums(on_device.clone()).await?;
                self.fetched.get_or_init(|| swept)
            }
        };
        Ok(Entries { system: self, swept })
    }

    /// What gives the coefficient `slot` of the unshifted model.
    pub fn contrast(&self, slot: usize) -> Contrast {
        let shifts = (X..self.lengths.len())
            .filter(|_| slot == ONES)
            .map(|slot| (slot, (-self.moments.scaling.centres[slot]).into()));
        [(slot, DoubleDouble::from(1.0))].into_iter().chain(shifts).collect()
    }

    /// The likely relative error of the worst Bᵢᵢ.
    pub fn inverse_error(&self) -> f64 {
        let relative =
            |slot: usize| self.rows[slot].error(self.rows[slot], self.moments.rounding) / self.variances[slot];
        self.kept().map(relative).map(|error| if error >= 0.0 { error } else { f64::INFINITY }).fold(0.0, f64::max)
    }

    /// Correct digits of the worst √Bᵢᵢ.
    pub fn digits(&self) -> f64 {
        digits(self.inverse_error(), 2.0)
    }

    /// Whether a model without an intercept has columns that add up to a constant.
    pub fn spans_constant(&self) -> bool {
        let mut combination = self.coefficients(ONES);
        combination[ONES] = (-1.0).into();
        let noise = self.moments.pivots().relative * self.norms(&combination).euclidean.powi(2);
        !self.moments.row_counts.intercept && self.swept.margins.diagonal[ONES].hi <= noise
    }

    /// A standardised coefficient or standard error in the data's units, for a response scaled by `y_scale`.
    pub fn in_units(&self, slot: usize, value: f64, y_scale: f64) -> f64 {
        let scale = self.moments.scaling.scales[slot];
        // The ratio of the scales can overflow where the result does not.
        if (scale / y_scale).is_normal() { value * (scale / y_scale) } else { value * scale / y_scale }
    }

    /// The mean of the standardised response.
    pub fn mean_y(&self) -> DoubleDouble {
        self.moments.totals[Y] / self.moments.mass()
    }
}

/// All of B, on the host.
#[derive(Clone, Copy)]
pub struct Entries<'s> {
    system: &'s System,
    swept: &'s Symmetric,
}

impl Entries<'_> {
    /// An entry of B for the shifted columns.
    pub fn inverse(&self, i: usize, j: usize) -> DoubleDouble {
        if self.system.swept.kept[i] && self.system.swept.kept[j] { -self.swept.get(i, j) } else { DoubleDouble::ZERO }
    }

    /// How much the standardised slot `input` adds to the coefficient `output` of the unshifted model.
    pub fn weight(&self, input: usize, output: usize) -> DoubleDouble {
        let is_intercept = output == ONES && self.system.moments.row_counts.intercept;
        if is_intercept { self.system.intercept_row[input] } else { self.inverse(input, output) }
    }
}

pub fn term_slots(moments: &Moments) -> impl Iterator<Item = usize> + Clone + use<> {
    moments.row_counts.intercept.then_some(ONES).into_iter().chain(X..moments.slots())
}

/// aᵀ·matrix·b.
pub fn between(a: &Contrast, b: &Contrast, matrix: impl Fn(usize, usize) -> DoubleDouble) -> DoubleDouble {
    a.iter().map(|&(i, share)| share * b.iter().map(|&(j, share)| matrix(i, j) * share).sum()).sum()
}
