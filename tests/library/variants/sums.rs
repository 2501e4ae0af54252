//! The checks of probe, gram, reduce and invert.

use super::{Case, assert_dot, assert_ran, edges, pinned, pinned_on};
use crate::backend::PlacedSymmetric;
use crate::data::Design;
use crate::device::Gpu;
use crate::moments::{Guided, Moments, ONES, Pivots, Range, Scaling, Symmetric, Vectors, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Rounding, rounded, unit_roundoff};
use crate::tests::engines::{CHECKED, DEVICE, GPU};
use crate::tests::sample::{ORDERS, Order, Sample};
use crate::{Number, Variant};

pub async fn probe(variant: &'static Variant) {
    for (rows, order) in [1, 199, 20_011].into_iter().zip(ORDERS) {
        let sample = Sample::new(rows, 4, variant.input() == Number::F32, 3, |_, row, random| {
            row.copy_from_slice(&[1e-20 * random.f64(), 1e20 * (9.0 + random.f64()), 0.3, 0.0]);
            random.f64() - 0.7
        });
        let (x, y) = sample.laid_out(order, Some(&GPU));
        let (design, mut stages) = (Design::new(&x, &y, true).unwrap(), pinned(variant));
        let range = |slot: usize| {
            let values = (0..rows).map(|row| if slot == Y { sample.y[row] } else { sample.row(row)[slot - X] });
            values.fold(Range::EMPTY, |range, value| {
                range.merge(Range { low: value, high: value, mean: value / rows as f64, ..Range::EMPTY })
            })
        };
        let expected: Vec<Range> = (Y..X + 4).map(range).collect();
        for (got, want) in stages.exact_ranges(&design).await.unwrap().iter().zip(&expected) {
            assert_eq!((got.low, got.high, got.bad_row), (want.low, want.high, None));
            assert!((got.mean - want.mean).abs() <= 1e-5 * want.mean.abs());
        }
        // With every row in its sample, the device must pick the host's scaling.
        if rows < 256 {
            let arithmetic = Arithmetic { product: variant.input(), wide: Number::F64 };
            let scaling = stages.gram(&design, None, arithmetic, false).await.unwrap().0.scaling;
            assert!((0..X + 4).all(|slot| (scaling.ties[slot] > 0.9) == (slot == X + 2 && rows > 1)));
            assert_eq!(
                scaling,
                Scaling { ties: scaling.ties.clone(), ..Scaling::from_ranges(&expected, true, variant.input()) }
            );
        }
        assert_ran(&stages, variant);
    }
}

fn assert_moments(moments: &Moments, sums: &Symmetric, case: &Case, weights: &[DoubleDouble], label: &str) {
    for i in 0..moments.slots() {
        assert_eq!((moments.squares[i], moments.totals[i]), (sums.get(i, i), sums.get(ONES, i)));
        for j in i..moments.slots() {
            assert_dot(
                sums.get(i, j),
                case.z.iter().zip(weights).map(|(z, &w)| (w * z[i], z[j])),
                moments.arithmetic.product,
                &|| format!("{label}, entry ({i}, {j})"),
            );
        }
    }
}

pub async fn gram(gpu: &'static Gpu, variant: &'static Variant, weighted: bool) {
    let product = variant.number();
    let arithmetic = Arithmetic { product, wide: if product == Number::F32 { Number::F64 } else { product } };
    let [least, greatest] = edges(variant, 2 * variant.tiling.columns as usize + 5);
    let many = 11 * variant.tiling.rows as usize + 7;
    for (rows, columns, order) in [
        (many, greatest, Order::Rows),
        (many, least, Order::Columns),
        (37, greatest - 1, Order::Gaps),
        (1, least, Order::Rows),
    ] {
        let case = Case::new(variant.input(), rows, columns);
        // Two f32 come only from the host.
        let (x, y) = case.sample.laid_out(order, (variant.input() != Number::F32x2).then_some(&GPU));
        let (mut stages, (design, weights)) = (pinned_on(gpu, variant), case.design(&x, &y, weighted));
        let (moments, sums, _) = stages.gram(&design, Some(&case.scaling), arithmetic, false).await.unwrap();
        assert_moments(
            &moments,
            &stages.read_sums(&sums).await.unwrap(),
            &case,
            &weights,
            &format!("{}, {rows} × {columns}, {order:?}", variant.name()),
        );
        assert_ran(&stages, variant);
    }
}

/// The sums with the residuals of a sample's fit, which must leave the moments as they are.
pub async fn guided(variant: &'static Variant) {
    let [least, greatest] = edges(variant, 0);
    for (gpu, columns, order, intercept) in [
        (&**DEVICE, greatest, Order::Rows, true),
        (&**DEVICE, least, Order::Columns, false),
        (&*CHECKED, least, Order::Gaps, true),
    ] {
        let (label, guide_rows) = (format!("{}, k = {columns}, {order:?}", variant.name()), 4 * columns);
        let sample = Sample::easy(32 * guide_rows + 5, columns, false);
        let (x, y) = sample.laid_out(order, Some(&GPU));
        let (design, mut stages) = (Design::new(&x, &y, intercept).unwrap(), pinned_on(gpu, variant));
        let mut sum = async |guide_rows| {
            stages.guide_rows = guide_rows;
            let (moments, sums, swept) =
                stages.gram(&design, None, Arithmetic::uniform(Number::F64), true).await.unwrap();
            (moments, stages.read_sums(&sums).await.unwrap(), swept.unwrap().guided)
        };
        let ((moments, sums, guided), (_, plain, none)) = (sum(guide_rows).await, sum(guide_rows + 1).await);
        assert!(none.is_none() && sums.hi == plain.hi, "{label}");

        let (Guided { beta, pass }, scaling) = (guided.expect("there are enough rows"), &moments.scaling);
        assert_eq!((beta[ONES].hi != 0.0, beta[Y].hi), (intercept, 0.0), "{label}");
        let with_residual = |row: usize| {
            let values = [1.0, sample.y[row]].into_iter().chain(sample.row(row).iter().copied()).enumerate();
            let mut z: Vec<_> = values
                .map(|(slot, value)| DoubleDouble::from_sum(value * scaling.scales[slot], -scaling.centres[slot]))
                .collect();
            z[Y] = z[Y] - z.iter().zip(&beta).map(|(&z, &beta)| z * beta).sum();
            z
        };
        let rows: Vec<_> = (0..sample.rows()).map(with_residual).collect();
        for (slot, &got) in pass.sums.iter().enumerate() {
            assert_dot(got, rows.iter().map(|z| (z[slot], z[Y])), Number::F64, &|| format!("{label}, slot {slot}"));
        }
        assert!(pass.sums[Y].hi < 0.97 * moments.diagonal(Y), "{label}: the sample's fit explains nothing");
    }
}

/// Adds two chunks of partials, one of them through two or three passes.
pub async fn reduce(variant: &'static Variant) {
    let (input, wide, per_pass) = (variant.input(), variant.number(), variant.tiling.rows as usize);
    for (quads, counts) in
        [(3 * variant.tiling.columns as usize + 1, [2 * per_pass + 3, 1]), (1, [5, per_pass * per_pass.min(128) + 1])]
    {
        let value =
            |index: usize| rounded(DoubleDouble::from((index * 7919 % 1009) as f64 - 300.0) / 7.0.into(), input);
        let mut stages = pinned(variant);
        let sums =
            stages.reduce_alone(Arithmetic { product: input, wide }, quads, variant.k_bucket(), &counts, value).await;
        for (index, &got) in sums.iter().enumerate() {
            let terms = counts
                .iter()
                .flat_map(|&count| (0..count).map(|partial| (value(4 * quads * partial + index), 1.0.into())));
            assert_dot(got, terms, wide, &|| format!("{}, value {index}", variant.name()));
        }
        assert_ran(&stages, variant);
    }
}

/// Sweeps the exact moments of small integers, with a dependent column, and multiplies back.
pub async fn invert(variant: &'static Variant) {
    let number = variant.number();
    for (columns, intercept) in edges(variant, 101).into_iter().zip([false, true]) {
        let (slots, aliased) = (X + columns, (columns > 3).then_some(X + columns / 2));
        let mut random = fastrand::Rng::with_seed(9);
        let mut row = || {
            let mut z: Vec<i32> = (0..slots).map(|slot| if slot == ONES { 1 } else { random.i32(-9..=11) }).collect();
            aliased.into_iter().for_each(|slot| z[slot] = z[X] - 3 * z[slot - 1]);
            z
        };
        let z: Vec<Vec<i32>> = (0..3 * slots + 20).map(|_| row()).collect();
        let mut sums = Symmetric::zeros(slots, number == Number::F64x2);
        for (i, j) in (0..slots).flat_map(|i| (i..slots).map(move |j| (i, j))) {
            sums.set(i, j, f64::from(z.iter().map(|z| z[i] * z[j]).sum::<i32>()).into());
        }
        let arithmetic = Arithmetic::uniform(number);
        let rounding = Rounding::new(arithmetic, 0, 1, columns);
        let (scaling, rows) = (Scaling::identity(columns), z.len() as f64);
        let pivots = Pivots::new(&scaling, rows, intercept, Number::F32, rounding);
        let diagonal = |slot: usize| sums.get(slot, slot).hi;

        let mut stages = pinned(variant);
        let uploaded = stages.upload_sums(&sums, number).await.unwrap();
        let swept = stages.sweep(&uploaded, &pivots).await.unwrap();
        let PlacedSymmetric::Host(matrix) = &swept.matrix else { panic!("a small inverse is read whole") };
        let kept: Vec<bool> =
            (0..slots).map(|slot| if slot == ONES { intercept } else { slot != Y && Some(slot) != aliased }).collect();
        assert_eq!(swept.kept, kept, "{}, k = {columns}", variant.name());
        // Among the kept slots A·(−B) = −I and A·β = a; for the others, a − aᵀβ is what is left.
        for (i, j) in (0..slots).flat_map(|i| (0..slots).map(move |j| (i, j))).filter(|&(i, j)| kept[i] || !kept[j]) {
            let product: DoubleDouble =
                (0..slots).filter(|&l| kept[l]).map(|l| sums.get(i, l) * matrix.get(l, j)).sum();
            let (want, size) = match (kept[i], kept[j]) {
                (true, true) => (DoubleDouble::from(-f64::from(u8::from(i == j))), (diagonal(i) / diagonal(j)).sqrt()),
                (true, false) => (sums.get(i, j), (diagonal(i) * diagonal(j)).sqrt()),
                _ => (sums.get(i, j) - matrix.get(i, j), (diagonal(i) * diagonal(j)).sqrt()),
            };
            assert!(
                (product - want).hi.abs() <= 256.0 * unit_roundoff(number) * size,
                "{}, k = {columns}, ({i}, {j}): {product:?} for {want:?}",
                variant.name()
            );
        }
        assert_ran(&stages, variant);
    }
}

/// On a sweep that takes no pivot, and so leaves a made-up matrix as it is.
pub async fn margins(variant: &'static Variant) {
    let number = variant.number();
    for order in [X + 1, X + 4 * variant.workgroup_size() as usize + 7] {
        let value = |seed: usize| rounded(DoubleDouble::from((seed * 7919 % 1009) as f64 - 300.0) / 7.0.into(), number);
        let mut matrix = Symmetric::zeros(order, number == Number::F64x2);
        (0..matrix.hi.len()).for_each(|index| matrix.set_at(index, value(index)));
        let mut stages = pinned(variant);
        stages.most_read_whole = 0;
        let uploaded = stages.upload_sums(&matrix, number).await.unwrap();
        let swept = stages
            .sweep(&uploaded, &Pivots { relative: 0.0, count: 0.0, noise: vec![Pivots::BARRED; order] })
            .await
            .unwrap();
        let plain: Vec<DoubleDouble> = (3..3 + order).map(value).collect();
        let [lengths, tied] = [5, 3].map(|period| (0..order).map(|slot| (slot % period) as f64).collect::<Vec<_>>());
        let products =
            stages.products(&uploaded, Vectors { plain: &plain, lengths: &lengths, tied: &tied }).await.unwrap();
        for i in 0..order {
            let found =
                [&swept.margins.diagonal, &swept.margins.rows[ONES], &swept.margins.rows[Y]].map(|values| values[i]);
            assert_eq!(found, [i, ONES, Y].map(|j| matrix.get(i, j)));
            let (label, row) =
                (|| format!("{}, row {i} of {order}", variant.name()), || (0..order).map(|j| matrix.get(i, j)));
            assert_dot(products.plain[i], row().zip(plain.iter().copied()), number, &label);
            let scaled = row().zip(&lengths).map(|(entry, &length)| entry * length.into());
            assert_dot(products.squares[i].into(), scaled.map(|entry| (entry, entry)), Number::F32x2, &label);
            let sizes = row().zip(&tied).map(|(entry, &tied)| (entry.hi.abs().into(), tied.into()));
            assert_dot(products.sizes[i].into(), sizes, Number::F32x2, &label);
        }
        assert_ran(&stages, variant);
    }
}
