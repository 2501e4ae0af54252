//! An effect's slopes, made orthogonal within each level to the constant and to one another.

use rayon::prelude::*;

use super::Asked;
use crate::number::{DoubleDouble, Number, input_rounding, unit_scale};

pub struct Slopes {
    /// By slope and then by row. Within a level their mean square is near 1, or they are zero.
    pub values: Vec<Vec<f64>>,
    /// By level and then by slope: its multiples of the constant, of each earlier slope's values, and of its own column.
    pub recipes: Vec<f64>,
    /// By slope: the levels in which it adds something.
    pub counts: Vec<u64>,
    /// How many times larger than rounding the values' errors may be, or zero if there are none.
    pub blur: f64,
}

/// Where a slope's recipe starts in a level's.
pub fn recipe_start(slope: usize) -> usize {
    slope * (slope + 3) / 2
}

/// One level's values and recipes. Returns its blur.
fn within(columns: &mut [Vec<f64>], stored: &[Number], weights: &[f64], recipes: &mut [f64]) -> f64 {
    let mass = weights.iter().map(|&weight| DoubleDouble::from(weight)).sum::<DoubleDouble>().hi;
    let mean = |a: &[f64], b: &[f64]| {
        let terms = weights.iter().zip(a).zip(b).map(|((weight, a), b)| DoubleDouble::from(weight / mass * a * b));
        terms.sum::<DoubleDouble>().hi
    };
    let (ones, mut blur) = (vec![1.0; weights.len()], 1.0f64);
    for slope in 0..columns.len() {
        let (earlier, rest) = columns.split_at_mut(slope);
        let (own, recipe) = (&mut rest[0], &mut recipes[recipe_start(slope)..][..slope + 2]);
        let unit = unit_scale(own.iter().fold(0.0, |most, value| value.abs().max(most)), Number::F64);
        own.iter_mut().for_each(|value| *value *= unit);
        recipe[slope + 1] = unit;
        let (raw, mut centred) = (mean(own, own).sqrt(), 0.0);
        // The second round takes out what rounding left in the first.
        for round in 0..2 {
            for (at, other) in [&ones].into_iter().chain(&*earlier).enumerate() {
                let squares = mean(other, other);
                let share = if squares > 0.0 { mean(own, other) / squares } else { 0.0 };
                own.iter_mut().zip(other).for_each(|(value, other)| *value -= share * other);
                recipe[at] -= share;
                centred = if (round, at) == (0, 0) { mean(own, own).sqrt() } else { centred };
            }
        }
        let left = mean(own, own).sqrt();
        let adds = left > 4.0 * input_rounding(stored[slope]) * raw;
        let unit = if adds { unit_scale(left, Number::F64) } else { 0.0 };
        own.iter_mut().chain(recipe).for_each(|value| *value *= unit);
        blur = if adds { blur.max(centred / left) } else { blur };
    }
    blur
}

impl Slopes {
    pub fn new(effect: &Asked, weight: &(impl Fn(usize) -> f64 + Sync)) -> Self {
        let (factor, count) = (&*effect.factor, effect.slopes.len());
        let (stride, stored): (_, Vec<Number>) =
            (recipe_start(count), effect.slopes.iter().map(|slope| slope.2).collect());
        let mut found =
            Self { values: Vec::new(), recipes: vec![0.0; stride * factor.levels()], counts: Vec::new(), blur: 0.0 };
        if count == 0 {
            return found;
        }
        let of_level = |(level, recipes): (usize, &mut [f64])| {
            let rows = || factor.span(level).map(|at| factor.row(at));
            let mut columns: Vec<Vec<f64>> =
                effect.slopes.iter().map(|slope| rows().map(|row| slope.1[row]).collect()).collect();
            let blur = within(&mut columns, &stored, &rows().map(weight).collect::<Vec<_>>(), recipes);
            (columns, blur)
        };
        let levels: Vec<(Vec<Vec<f64>>, f64)> =
            found.recipes.par_chunks_mut(stride).enumerate().map(of_level).collect();
        found.blur = levels.iter().map(|level| level.1).fold(1.0, f64::max);
        for slope in 0..count {
            let mut values = vec![0.0; effect.labels.len()];
            for (level, (columns, _)) in levels.iter().enumerate() {
                factor.span(level).zip(&columns[slope]).for_each(|(at, &value)| values[factor.row(at)] = value);
            }
            found.values.push(values);
            let own = found.recipes[recipe_start(slope + 1) - 1..].iter().step_by(stride);
            found.counts.push(own.filter(|&&multiple| multiple != 0.0).count() as u64);
        }
        found
    }
}
