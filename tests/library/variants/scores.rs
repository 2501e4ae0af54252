//! The checks of the kernels for scores, and of the one that puts columns side by side.

use super::{Case, assert_dot, assert_ran, pinned};
use crate::backend::gpu::GpuBackend;
use crate::data::{Design, Factor};
use crate::device::kernel::Kernel;
use crate::device::{Copies, Region};
use crate::moments::{LinearPredictor, ONES, RowTransform, Runs, Scoring, X, Y};
use crate::number::{DoubleDouble, rounded, unit_roundoff};
use crate::tests::engines::GPU;
use crate::tests::sample::{ORDERS, Order, Sample};
use crate::{Number, Variant};

/// The factors for a made-up line and a diagonal B, and each row's residual and leverage.
async fn scored(
    stages: &mut GpuBackend<'_>,
    (case, design): (&Case, &Design<'_>),
    (number, wide): (Number, Number),
    power: u32,
) -> (Region, crate::moments::Gaps, Vec<[DoubleDouble; 2]>) {
    let slope =
        |slot: usize| if slot == Y { DoubleDouble::ZERO } else { rounded((0.3 - 0.1 * slot as f64).into(), wide) };
    let beta: Vec<DoubleDouble> = (0..X + design.columns()).map(slope).collect();
    let entry = |i: usize, j: usize| DoubleDouble::from(if i == j && i != Y { 0.0625 } else { 0.0 });
    let scoring = Scoring {
        line: LinearPredictor { scaling: &case.scaling, number: wide, beta: &beta, mean_y: DoubleDouble::ZERO },
        unit: 4.0,
        weight_scale: 0.5,
        number,
        power,
        b: RowTransform { scaling: &case.scaling, number, entry: &entry },
        least_gap: 0.5,
    };
    let (factors, gaps) = stages.score_factors(design, &scoring, 0.5).await.unwrap();
    let of_row = |z: &Vec<DoubleDouble>| {
        let fitted: DoubleDouble = z.iter().zip(&beta).map(|(&z, &beta)| z * beta).sum();
        [z[Y] - fitted, (0..z.len()).map(|slot| entry(slot, slot) * z[slot] * z[slot]).sum()]
    };
    (factors, gaps, case.z.iter().map(of_row).collect())
}

pub async fn factors(variant: &'static Variant) {
    let (number, wide) = (variant.input(), variant.number());
    for (power, weighted) in [(0, false), (0, true), (1, true), (2, true)] {
        let case = Case::new(Number::F32, 701, 5);
        let (x, y) = case.sample.laid_out(Order::Rows, Some(&GPU));
        let (design, weights) = case.design(&x, &y, weighted);
        let mut stages = GpuBackend::new(pinned(variant).gpu(), vec![variant], 300, false);
        let (factors, gaps, rows) = scored(&mut stages, (&case, &design), (number, wide), power).await;
        let found = stages.read_alone(&factors, number).await;
        assert_eq!(found.len(), 701);
        let (mut left_out, mut least) = (0, 1.0f64);
        for (row, [e, h]) in rows.into_iter().enumerate() {
            let weight = if weighted { weights[row].scaled(0.5) } else { 1.0.into() };
            let gap = DoubleDouble::from(1.0) - weight * h;
            if power > 0 && gap.hi <= 0.5 {
                left_out += 1;
                assert_eq!(found[row].hi, 0.0, "{variant:?}, row {row}");
                continue;
            }
            least = least.min(if power > 0 { gap.hi } else { 1.0 });
            // Squared, so that no root is needed.
            let got = (0..power).fold(found[row] * found[row], |square, _| square * gap);
            let (want, size) = ((weight * e).scaled(4.0), 4.0 * weight.hi * (e.hi.abs() + 20.0));
            assert!(
                (got - want * want).hi.abs() <= 64.0 * unit_roundoff(number) * size * size,
                "{variant:?}, row {row}"
            );
            assert!(found[row].hi * want.hi >= 0.0, "{variant:?}, row {row}");
        }
        assert!(gaps.full_leverage == left_out && (left_out > 0) == (power > 0), "{variant:?}");
        assert!((gaps.least - least).abs() < 1e-5, "{variant:?}");
        assert_ran(&stages, variant);
    }
}

/// Levels of one row to several rounds of segments, and windows on either side of a tile, a few to a batch.
pub async fn sums(variant: &'static Variant) {
    let wide = variant.number();
    for ((rows, columns), order) in [(1500, 8), (66_100, 1), (700, 5)].into_iter().zip(ORDERS) {
        let case = Case::new(variant.input(), rows, columns);
        let (x, y) = case.sample.laid_out(order, (variant.input() != Number::F32x2).then_some(&GPU));
        let (design, mut stages) = (Design::new(&x, &y, true).unwrap(), pinned(variant));
        stages.sum_bytes = 20_000;
        let (factors, ..) = scored(&mut stages, (&case, &design), (wide, wide), 0).await;
        let by = stages.read_alone(&factors, wide).await;
        let label = |row: usize| match row {
            _ if rows > 2000 => Some(u64::from(row >= 9)),
            _ if row.is_multiple_of(11) => None,
            _ => Some(if row.is_multiple_of(2) { 150 } else { (row * 7 % 331) as u64 }),
        };
        let levels = Factor::new(rows, label, Copies::default());
        let used = Factor::new(rows, |row| label(row).map(|_| 0), Copies::default());
        let windows = |used, length| Runs::Windows { used, length, firsts: 3..300 };
        let all = match variant.kernel {
            Kernel::ScoresSegments => vec![Runs::Levels(&levels)],
            _ => vec![windows(None, 1), windows(Some(&used), 9), windows(None, 300)],
        };
        for runs in all {
            let sums = stages.score_sums((&design, &case.scaling), (&factors, wide), &runs).await.unwrap();
            assert_eq!(sums.rows(), runs.count());
            for (run, slot) in (0..runs.count()).flat_map(|run| (Y..X + columns).map(move |slot| (run, slot))) {
                let rows = runs.span(run).map(|at| runs.ordering().map_or(at, |factor| factor.row(at)));
                let terms = rows.map(|row| (by[row], case.z[row][if slot == Y { ONES } else { slot }]));
                let label = || format!("{variant:?}, {order:?}, run {run}, slot {slot}");
                assert_dot(sums.values(run)[slot].into(), terms, wide.min(Number::F64), &label);
            }
        }
        assert_ran(&stages, variant);
    }
}

pub async fn columns(variant: &'static Variant) {
    let sample = Sample::easy(777, 7, variant.input() == Number::F32);
    for (order, chosen) in ORDERS.into_iter().zip([&[6, 0, 2, 2, 5][..], &[3], &[1, 0, 4, 6]]) {
        let (x, mut stages) = (sample.laid_out(order, Some(&GPU)).0, pinned(variant));
        let parts: Vec<_> = chosen.iter().map(|&column| x.some_columns(column..column + 1)).collect();
        let joined = stages.side_by_side(&parts, variant.number()).await.unwrap();
        let want: Vec<f64> = sample.x.chunks(7).flat_map(|row| chosen.iter().map(|&column| row[column])).collect();
        assert_eq!(stages.download(&joined).await.unwrap().to_vec().unwrap(), want, "{variant:?}");
        assert_ran(&stages, variant);
    }
}

pub async fn gather(variant: &'static Variant) {
    let (mut stages, mut want) = (pinned(variant), vec![0.0; 300 * 12]);
    let totals = stages.cluster_totals(300, 5).await.unwrap().unwrap();
    for (count, step) in [(300, 7), (41, 1), (1, 5)] {
        let places: Vec<u32> = (0..count).map(|row| (299 + row * step) % 300).collect();
        let sums: Vec<f64> = (0..12 * count).map(|at| f64::from(at).sin()).collect();
        let held = stages.gpu().storage("the sums", bytemuck::cast_slice(&sums)).await.unwrap();
        stages.add_to_totals(&held, &places, &totals).await.unwrap();
        sums.iter().enumerate().for_each(|(at, sum)| want[12 * places[at / 12] as usize + at % 12] += sum);
    }
    assert_eq!(stages.read_table(&totals, Number::F64).await.unwrap(), want);
    assert_ran(&stages, variant);
}
