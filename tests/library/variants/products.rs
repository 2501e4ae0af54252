//! The checks of the project kernels.

use super::{Case, assert_dot, assert_ran, edges, pinned, pinned_on};
use crate::data::Design;
use crate::device::Gpu;
use crate::device::kernel::Kernel;
use crate::moments::{LinearPredictor, ONES, RowTransform, X, Y};
use crate::number::{DoubleDouble, rounded, unit_roundoff};
use crate::tests::engines::GPU;
use crate::tests::sample::Order;
use crate::{Matrix, Number, Variant};

/// Cases at the bucket's edges, each with its X and y.
fn cases(variant: &Variant, steps: usize) -> impl Iterator<Item = (Case, Matrix<'static>, Matrix<'static>, String)> {
    let [least, greatest] = edges(variant, variant.tiling.columns as usize + 5);
    let many = steps * variant.tiling.rows as usize + 7;
    [(many, greatest, Order::Rows), (many, least, Order::Columns), (2, greatest - 1, Order::Gaps)].into_iter().map(
        |(rows, columns, order)| {
            let case = Case::new(variant.input(), rows, columns);
            let (x, y) = case.sample.laid_out(order, (variant.input() != Number::F32x2).then_some(&GPU));
            (case, x, y, format!("{}, {rows} × {columns}, {order:?}", variant.name()))
        },
    )
}

fn factor(seed: usize, number: Number) -> DoubleDouble {
    rounded(DoubleDouble::from((seed * 7919 % 211) as f64 - 100.5) / 70.0.into(), number)
}

/// What a value on the host, in one f64, can show of `number`.
fn shown(number: Number) -> Number {
    number.min(Number::F64)
}

pub async fn fused(gpu: &'static Gpu, variant: &'static Variant, weighted: bool) {
    let number = variant.number();
    for (case, x, y, label) in cases(variant, 7) {
        let slots = X + x.columns();
        let beta: Vec<DoubleDouble> =
            (0..slots).map(|slot| if slot == Y { DoubleDouble::ZERO } else { factor(slot, number) }).collect();
        let line = LinearPredictor { scaling: &case.scaling, number, beta: &beta, mean_y: factor(5, number) };
        let (mut stages, (design, weights)) = (pinned_on(gpu, variant), case.design(&x, &y, weighted));
        let pass = stages.residuals(&design, &line, true).await.unwrap();
        assert_eq!(pass.by_row.len(), case.z.len());

        // Each residual's error is relative to the terms that made it, and the sums inherit that.
        let mut residuals = Vec::new();
        for (z, &(fitted, e)) in case.z.iter().zip(&pass.by_row) {
            let terms = || z.iter().copied().zip(beta.iter().copied());
            assert_dot(fitted, terms(), number, &|| label.clone());
            assert_dot(e.into(), [(z[Y], 1.0.into()), (fitted, (-1.0).into())], shown(number), &|| label.clone());
            residuals.push((
                z[Y] - terms().map(|(a, b)| a * b).sum(),
                z[Y].hi.abs() + terms().map(|(a, b)| (a * b).hi.abs()).sum::<f64>(),
            ));
        }
        for slot in 0..slots {
            let terms = case
                .z
                .iter()
                .zip(&residuals)
                .zip(&weights)
                .map(|((z, &(e, size)), &w)| (w * if slot == Y { e } else { z[slot] }, e, size));
            let (want, size) = terms
                .fold((DoubleDouble::ZERO, 0.0), |(sum, all), (a, e, size)| (sum + a * e, all + a.hi.abs() * size));
            assert!((pass.sums[slot] - want).hi.abs() <= 64.0 * unit_roundoff(number) * size, "{label}, slot {slot}");
        }
        assert_dot(
            pass.centred[0],
            case.z.iter().zip(&weights).flat_map(|(z, &w)| [(z[Y], w), (line.mean_y, -w)]),
            number,
            &|| label.clone(),
        );
        assert_dot(
            pass.centred[1],
            case.z.iter().zip(&weights).map(|(z, &w)| (w * (z[Y] - line.mean_y), z[Y] - line.mean_y)),
            number,
            &|| label.clone(),
        );
        assert_ran(&stages, variant);
    }
}

/// C, the leverage and C·y for a made-up, unsymmetric B.
pub async fn stored(variant: &'static Variant) {
    let number = variant.number();
    for (case, x, y, label) in cases(variant, if variant.kernel == Kernel::ProjectApply { 4 } else { 2 }) {
        let slots: Vec<usize> = [ONES].into_iter().chain(X..X + x.columns()).collect();
        let w: Vec<Vec<DoubleDouble>> =
            (0..X + x.columns()).map(|i| (0..X + x.columns()).map(|j| factor(31 * i + j, number)).collect()).collect();
        let weights = RowTransform { scaling: &case.scaling, number, entry: &|i, j| w[i][j] };
        let terms = |row: usize, output: usize| {
            slots.iter().map(|&input| (w[input][output], case.z[row][input])).collect::<Vec<_>>()
        };
        let times = |row: usize, output: usize, slot: usize| {
            terms(row, output).into_iter().map(move |(a, b)| (a * b, slot, row))
        };
        let (design, mut stages) = (Design::new(&x, &y, true).unwrap(), pinned(variant));

        let projection = stages.project(&design, &weights).await.unwrap();
        let mut entries = 0;
        let each = |slot: usize, row: usize, got: f64| {
            assert_dot(got.into(), terms(row, slot), shown(number), &|| format!("{label}, C({slot}, {row})"));
            entries += 1;
        };
        stages.read_projection(&projection, each).await.unwrap();
        assert_eq!(entries, slots.len() * x.rows());

        let leverage = stages.leverage(&design, &weights).await.unwrap();
        assert_eq!(leverage.len(), x.rows());
        let with_z = |(product, slot, row): (DoubleDouble, usize, usize)| (product, case.z[row][slot]);
        for (row, got) in leverage.into_iter().enumerate() {
            assert_dot(
                got.into(),
                slots.iter().flat_map(|&slot| times(row, slot, slot)).map(with_z),
                shown(number),
                &|| format!("{label}, leverage {row}"),
            );
        }

        let wide = if number == Number::F32 { Number::F64 } else { number };
        let product = stages.apply(&projection, &design, &case.scaling, wide).await.unwrap();
        for &slot in &slots {
            assert_dot(product[slot], (0..x.rows()).flat_map(|row| times(row, slot, Y)).map(with_z), number, &|| {
                format!("{label}, D({slot})")
            });
        }
        assert_ran(&stages, variant);
    }
}
