//! The passes for absorbed effects.

use std::sync::Arc;

use fastrand::Rng;

use super::{assert_dot, assert_ran, pinned};
use crate::backend::effects::Passes;
use crate::data::effects::{Asked, Effects, Part, Terms};
use crate::data::{DeviceWeights, Factor, NO_LEVEL, Weights};
use crate::device::Copies;
use crate::number::DoubleDouble;
use crate::{Matrix, Number, Variant};

const ROWS: usize = 2500;

fn weight(row: usize, is_full: bool) -> f64 {
    if is_full { 0.25 * (row % 8) as f64 } else { 1.0 }
}

/// One factor is sorted, and one has levels of several segments. In full they have slopes, and weights with zeros.
fn effects(is_full: bool) -> Effects {
    let weights = Matrix::vector((0..ROWS).map(|row| weight(row, true)).collect::<Vec<_>>());
    let weights = is_full.then(|| Weights::new(&weights, 0).unwrap());
    let asked = |label: fn(u64) -> u64| {
        let labels: Vec<u64> = (0..ROWS as u64).map(label).collect();
        let slope = ("t".to_owned(), (0..ROWS).map(|row| (row as f64).sin()).collect(), Number::F64);
        let factor = Factor::of_labels(&labels, weights.as_ref(), Copies::default()).into();
        Asked {
            name: String::new(),
            labels: Arc::new(labels.into()),
            factor,
            slopes: is_full.then_some(slope).into_iter().collect(),
        }
    };
    Effects::new(
        vec![asked(|row| row % 3), asked(|row| row / 10), asked(|row| row * 7 % 41)],
        weights.clone(),
        None,
        &Copies::default(),
    )
    .unwrap()
}

pub async fn passes(variant: &'static Variant) {
    let (number, mut random) = (variant.number(), Rng::with_seed(5));
    for (is_full, pitch) in [(false, 4), (true, 20)] {
        let (effects, mut stages) = (effects(is_full), pinned(variant));
        let mut passes = Passes::new(Some(&mut stages), &effects, pitch, number);
        let mut drawn = |rows: usize| (0..rows * pitch).map(|_| f64::from(random.f32() - 0.5)).collect::<Vec<_>>();
        let (levels, width) = ([Part::Main, Part::Others].map(|part| effects.unknowns(part)), effects.blocks.len());
        let [main, others, cells] = [levels[0], levels[1], ROWS].map(&mut drawn);
        let value =
            |row: usize, block: usize| effects.values.as_ref().map_or(1.0, |values| values.values[row * width + block]);
        let is_used = |row: &usize| effects.codes.values[row * width] != NO_LEVEL;
        // The parts of a row's term, each times `by`.
        let parts = |row: usize, column: usize, by: f64| -> Vec<(DoubleDouble, DoubleDouble)> {
            let table = |block: usize| if block < effects.main_blocks { &main } else { &others };
            let found =
                |block: usize| table(block)[effects.codes.values[row * width + block] as usize * pitch + column];
            (0..width).map(|block| (DoubleDouble::from(by) * value(row, block).into(), found(block).into())).collect()
        };
        let (of_main, of_others) =
            (passes.table(main.clone()).await.unwrap(), passes.table(others.clone()).await.unwrap());
        let both = Terms::Lookup { main: Some(&of_main), others: Some(&of_others) };
        let label = &|| format!("{variant:?}, {pitch} columns");

        let mut sums = passes.zeros(levels[1]).await.unwrap();
        for sum in effects.means(Part::Others) {
            passes.sum(sum, true, both, &mut sums).await.unwrap();
        }
        let sums = passes.values(sums).await.unwrap();
        for (block, sum) in effects.blocks_of(Part::Others).zip(effects.means(Part::Others)) {
            for (level, column) in (0..sum.factor.levels()).flat_map(|level| [(level, 0), (level, pitch - 1)]) {
                let rows = || sum.factor.span(level).map(|at| sum.factor.row(at));
                let mass: f64 = rows().map(|row| weight(row, is_full) * value(row, block).powi(2)).sum();
                let terms = rows().flat_map(|row| parts(row, column, -weight(row, is_full) * value(row, block) / mass));
                assert_dot(sums[(sum.first + level) * pitch + column].into(), terms, number, label);
            }
        }

        let mut left = passes.table(cells.clone()).await.unwrap();
        let dots = passes.dots(effects.of_rows(), both, Some(&left)).await.unwrap();
        passes.subtract(both, &mut left).await.unwrap();
        let left = passes.values(left).await.unwrap();
        for column in 0..pitch {
            let term = |row: usize| parts(row, column, 1.0).into_iter().map(|(a, b)| a * b).sum::<DoubleDouble>();
            let weighted = || (0..ROWS).filter(is_used).map(|row| (row, term(row) * weight(row, is_full).into()));
            assert_dot(dots[column][0].into(), weighted().map(|(row, by)| (by, term(row))), number, label);
            assert_dot(
                dots[column][1].into(),
                weighted().map(|(row, by)| (by, cells[row * pitch + column].into())),
                number,
                label,
            );
            for row in 0..ROWS {
                let own = (cells[row * pitch + column].into(), 1.0.into());
                let terms = is_used(&row).then(|| [parts(row, column, -1.0), vec![own]].concat());
                assert_dot(left[row * pitch + column].into(), terms.unwrap_or_default(), number, label);
            }
        }

        let (before, scalars) = ([levels[1]; 5].map(&mut drawn), drawn(2));
        let mut state = Vec::new();
        for values in &before {
            state.push(passes.table(values.clone()).await.unwrap());
        }
        let mut state = state.try_into().ok().unwrap();
        passes.step(&scalars, &mut state).await.unwrap();
        for (which, table) in state.into_iter().enumerate() {
            for (at, got) in passes.values(table).await.unwrap().into_iter().enumerate() {
                let (reach, stays) = (scalars[at % pitch], scalars[pitch + at % pitch]);
                let shares = [
                    [1.0, reach, reach * stays, 0.0, 0.0],
                    [0.0, 1.0, 0.0, -reach, -reach * stays],
                    [0.0, 1.0, stays, 0.0, 0.0],
                    [0.0, 0.0, 0.0, 1.0, 0.0],
                    [0.0, 0.0, 0.0, 1.0, stays],
                ];
                let terms =
                    shares[which].into_iter().zip(&before).map(|(share, values)| (share.into(), values[at].into()));
                assert_dot(got.into(), terms, number, label);
            }
        }
        assert_ran(&stages, variant);
    }
}

pub async fn masses(variant: &'static Variant) {
    let (effects, mut stages) = (effects(false), pinned(variant));
    let weights: Vec<f64> = (0..ROWS).map(|row| (row as f64).sin().exp()).collect();
    let values = stages.column_of(&Matrix::vector(&weights), Number::F64).await.unwrap();
    let held = DeviceWeights { _responses: values.clone(), values, number: Number::F64, first: 0, scale: 0.5 };
    let numbers = stages.masses(&effects, &held).await.unwrap();
    let got = stages.read_column(&numbers, Number::F64).await.unwrap();
    let want = effects.reweighted(Weights::new(&Matrix::vector(weights), 0).unwrap()).unwrap();
    let want = &want.of_rows().numbers.values;
    assert!(got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got / want - 1.0).abs() < 1e-14));
    assert_ran(&stages, variant);
}
