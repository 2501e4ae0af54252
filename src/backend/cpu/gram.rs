//! ZᵀWZ on the CPU: faer's triangular product for f32 and f64, our own loop for two f64.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::traits::RealField;
use faer::{Accum, Mat, MatRef, Par};
use futures_lite::future::yield_now;
use rayon::prelude::*;

use super::real::{Real, dot, vectorised};
use super::{Data, pieces, shares};
use crate::moments::{Symmetric, X};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding, run_length};

/// The most memory for the shares' own sums.
pub(super) const SHARE_BYTES: usize = 192 << 20;
/// Runs added up in the product type before they are widened.
const RUNS: usize = 16;
/// Roughly the n·k² between two chances to abandon the work. Extended products take ten times as long.
const WAVE: usize = 1 << 34;

pub async fn gram(data: Data<'_>, arithmetic: Arithmetic) -> (Symmetric, Rounding) {
    let (rows, slots) = (data.x.layout.rows, data.slots());
    let at_once = (SHARE_BYTES / (12 * slots * slots)).clamp(1, 64);
    let work = rows.saturating_mul(slots * (slots + 64) * if arithmetic.product == Number::F64x2 { 10 } else { 1 });
    let shares = shares(rows, at_once * work.div_ceil(WAVE));
    let run = run_length(slots - X).min(512);
    // With too few shares for the cores, each product is threaded instead.
    let par = if shares.len().min(at_once) < 8 && slots > 256 { Par::rayon(0) } else { Par::Seq };
    let sum = |share: &Range<usize>| match arithmetic.product {
        Number::F32 => plain(data, share.clone(), run, par, |value, centre| (value - centre) as f32),
        Number::F64x2 => extended(data, share.clone(), run),
        _ => plain(data, share.clone(), run, par, |value, centre| value - centre),
    };
    let mut total = None;
    for wave in shares.chunks(at_once) {
        if total.is_some() {
            yield_now().await;
        }
        total = total.into_iter().chain(wave.par_iter().map(sum).collect::<Vec<_>>()).reduce(added);
    }
    let total = total.expect("there is at least one row");
    let wide_sums = shares.len() + shares[0].len() / run;
    (total, Rounding::of_rows(arithmetic, (rows, (run + RUNS).min(rows)), wide_sums, slots - X))
}

pub(super) fn added(mut total: Symmetric, part: Symmetric) -> Symmetric {
    if total.lo.is_empty() {
        total.hi.iter_mut().zip(&part.hi).for_each(|(sum, more)| *sum += more);
    } else {
        (0..total.hi.len()).for_each(|index| total.set_at(index, total.at(index) + part.at(index)));
    }
    total
}

fn plain<T: RealField + Copy + Into<f64>>(
    data: Data,
    rows: Range<usize>,
    run: usize,
    par: Par,
    convert: impl Fn(f64, f64) -> T + Copy,
) -> Symmetric {
    let (slots, by_columns) = (data.slots(), data.x.layout.by_columns());
    let mut total = Symmetric::zeros(slots, false);
    let mut sums = Mat::<T>::zeros(slots, slots);
    let mut values = vec![convert(0.0, 0.0); run.min(rows.len()) * slots];
    for stretch in pieces(rows, run * RUNS) {
        for (index, piece) in pieces(stretch, run).enumerate() {
            let (count, values) = (piece.len(), &mut values[..piece.len() * slots]);
            vectorised(
                #[inline(always)]
                || {
                    data.load(piece.clone(), values, by_columns, convert);
                    data.weigh(piece, values, by_columns, |value, root| convert(value.into() * root.hi, 0.0));
                },
            );
            let z = if by_columns {
                MatRef::from_column_major_slice(values, count, slots)
            } else {
                MatRef::from_row_major_slice(values, count, slots)
            };
            let accumulate = if index == 0 { Accum::Replace } else { Accum::Add };
            let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            matmul(&mut sums, lower, accumulate, z.transpose(), whole, z, whole, convert(1.0, 0.0), par);
            super::real::clear_wide_registers();
        }
        for slot in 0..slots {
            let row = total.row(slot);
            for (entry, &sum) in total.hi[row].iter_mut().zip(&sums.col_as_slice(slot)[slot..]) {
                *entry += sum.into();
            }
        }
    }
    total
}

fn extended(data: Data, rows: Range<usize>, run: usize) -> Symmetric {
    let slots = data.slots();
    let mut total = Symmetric::zeros(slots, true);
    let mut z = vec![DoubleDouble::ZERO; run * slots];
    for piece in pieces(rows, run) {
        let count = piece.len();
        vectorised(
            #[inline(always)]
            || {
                data.load(piece.clone(), &mut z, true, DoubleDouble::difference);
                data.weigh(piece, &mut z, true, |value, root| value * root);
                for i in 0..slots {
                    for j in i..slots {
                        total.set(i, j, total.get(i, j) + dot(&z[i * count..][..count], &z[j * count..]));
                    }
                }
            },
        );
    }
    total
}
