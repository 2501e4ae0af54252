//! The sparse kernels.

use super::{Case, assert_dot, assert_ran, pinned};
use crate::device::kernel::Kernel;
use crate::moments::{LinearPredictor, ONES, RowTransform, SparseRows, X, Y};
use crate::number::{Arithmetic, DoubleDouble, rounded};
use crate::tests::engines::DEVICE;
use crate::tests::sample::{Order, Sample, compress, normal};
use crate::tests::sparse::products::{Entries, dense, elements, multiplied, scattered, stored as entries_of};
use crate::{MAX_COLUMNS, Number, Variant};

/// One row is full, one is empty, and only the first few columns are shifted.
fn case(number: Number, rows: usize, columns: usize) -> Case {
    let mut case = Case::of(Sample::new(rows, columns, number == Number::F32, 5, |index, row, random| {
        row.fill_with(|| if index == 3 || (index != 4 && random.usize(..columns) < 6) { normal(random) } else { 0.0 });
        normal(random)
    }));
    for slot in X + 3..X + columns {
        let centre = std::mem::take(&mut case.scaling.centres[slot]);
        case.z.iter_mut().for_each(|row| row[slot] = row[slot] + centre.into());
    }
    case
}

fn symmetric(number: Number) -> impl Fn(usize, usize) -> DoubleDouble + Sync {
    move |i, j| rounded(DoubleDouble::from(((i * j + i + j) % 11) as f64 - 4.0) / DoubleDouble::from(7.0), number)
}

fn terms(case: &Case) -> impl Iterator<Item = usize> + Clone + use<> {
    (0..case.scaling.scales.len()).filter(|&slot| slot != Y)
}

/// The wider k has a row that takes two dispatch layers.
pub async fn gram(variant: &'static Variant) {
    let number = variant.number();
    for (rows, columns, weighted) in [(700, 45, true), (9, 520, false)] {
        let case = case(number, rows, columns);
        let (x, y) = case.sample.laid_out(Order::Csr, None);
        let (design, weights) = case.design(&x, &y, weighted);
        let (z, mut stages) = (SparseRows::of(&design, &case.scaling).unwrap(), pinned(variant));
        let (sums, _) = stages.sparse_gram(&z, Arithmetic { product: number, wide: Number::F64x2 }).await.unwrap();
        for (i, j) in (0..sums.order).flat_map(|i| (i..sums.order).map(move |j| (i, j))) {
            let products = case.z.iter().zip(&weights).map(|(z, &weight)| (z[i] * weight, z[j]));
            // Fixed point errs in proportion to the columns' lengths.
            let lengths = DoubleDouble::from((sums.get(i, i).hi * sums.get(j, j).hi).sqrt() / 64.0);
            let allowance = [(lengths, 1.0.into()), (lengths, (-1.0).into())];
            assert_dot(sums.get(i, j), products.chain(allowance), number, &|| format!("{} ({i}, {j})", variant.name()));
        }
        assert_ran(&stages, variant);
    }
}

pub async fn by_row(variant: &'static Variant) {
    let (number, case) = (variant.number(), case(variant.number(), 150, 21));
    let (x, y) = case.sample.laid_out(Order::Csr, None);
    let (design, entry, label) = (case.design(&x, &y, false).0, symmetric(number), || variant.name().to_owned());
    let (z, mut stages) = (SparseRows::of(&design, &case.scaling).unwrap(), pinned(variant));
    if variant.kernel == Kernel::SparseLeverage {
        let found =
            stages.sparse_leverage(&z, &RowTransform { scaling: &case.scaling, number, entry: &entry }).await.unwrap();
        assert_eq!(found.len(), 150);
        for (&got, z) in found.iter().zip(&case.z) {
            let pairs = terms(&case).flat_map(|i| terms(&case).map(move |j| (i, j)));
            assert_dot(got.into(), pairs.map(|(i, j)| (z[i] * entry(i, j), z[j])), number.min(Number::F64), &label);
        }
    } else {
        let beta: Vec<DoubleDouble> =
            (0..z.slots()).map(|slot| if slot == Y { DoubleDouble::ZERO } else { entry(ONES, slot) }).collect();
        let line = LinearPredictor { scaling: &case.scaling, number, beta: &beta, mean_y: DoubleDouble::ZERO };
        let found = stages.sparse_by_row(&z, &line).await.unwrap().by_row;
        assert_eq!(found.len(), 150);
        for (&(fitted, e), z) in found.iter().zip(&case.z) {
            let parts = || terms(&case).map(|slot| (z[slot], beta[slot]));
            assert_dot(fitted, parts(), number, &label);
            assert_dot((-e).into(), parts().chain([(z[Y], (-1.0).into())]), number.min(Number::F64), &label);
        }
    }
    assert_ran(&stages, variant);
}

/// A paired DSMM serves only the explicit projection.
pub async fn stored(variant: &'static Variant) {
    let (number, case) = (variant.number(), case(variant.number(), 70, 37));
    let (x, y) = case.sample.laid_out(Order::Csr, None);
    let (design, entry) = (case.design(&x, &y, false).0, |i: usize, j: usize| symmetric(number)(i, 2 * j));
    let (z, mut stages) = (SparseRows::of(&design, &case.scaling).unwrap(), pinned(variant));
    let c = stages.sparse_project(&z, &RowTransform { scaling: &case.scaling, number, entry: &entry }).await.unwrap();
    let mut seen = 0;
    let check = |slot: usize, row: usize, got: f64| {
        let parts = terms(&case).map(|input| (case.z[row][input], entry(input, slot)));
        assert_dot(got.into(), parts, number.min(Number::F64), &|| format!("{} ({slot}, {row})", variant.name()));
        seen += 1;
    };
    stages.read_projection(&c, check).await.unwrap();
    assert_eq!(seen, 70 * 38);
    assert_ran(&stages, variant);
}

/// Short columns, and then long ones that several sums share.
pub async fn dsmm(variant: &'static Variant) {
    let (number, mut stages) = (variant.number(), pinned(variant));
    let rows = if variant.k_bucket() == MAX_COLUMNS { 37 } else { 3 };
    for (inner, columns, each) in [(50, 301, 30), (700, 5, 3)] {
        let (a, b) = (scattered(vec![inner; rows], inner, 1), scattered(vec![each; inner], columns, 2));
        let left = stages.upload(&dense((rows, inner), &a, true, false), number, DEVICE.clone()).await.unwrap();
        let right = stages.upload(&compress((inner, columns), &b, false, false), number, DEVICE.clone()).await.unwrap();
        let product = stages.dsmm(&left, &right).await.unwrap();
        let got = stages.download(&product).await.unwrap().to_vec().unwrap();
        assert!(got == elements((rows, columns), &multiplied(&a, &b)), "{}", variant.name());
    }
    assert_ran(&stages, variant);
}

/// Rows at both edges of every bin and of several merges, in batches of a few tiles.
pub async fn spgemm(variant: &'static Variant) {
    let (number, mut stages) = (variant.number(), pinned(variant));
    stages.batch_tiles = 3;
    let products = [0, 1, 2, 63, 64, 65, 5000, 255, 256, 257, 1023, 1024, 1025, 2048, 2049, 0, 3073, 4097, 33];
    let a: Entries = (0..300)
        .flat_map(|row| {
            (0..products.get(row).copied().unwrap_or(row % 5)).map(move |inner| (row, inner, (inner % 3) as f64 - 0.5))
        })
        .collect();
    for columns in [7, 3000] {
        let b = scattered([1; 5000], columns, 3);
        let left = stages.upload(&compress((300, 5000), &a, true, false), number, DEVICE.clone()).await.unwrap();
        let right = stages.upload(&compress((5000, columns), &b, true, false), number, DEVICE.clone()).await.unwrap();
        let product = stages.spgemm(&left, &right, DEVICE.clone()).await.unwrap();
        assert!(entries_of(&stages.download(&product).await.unwrap()) == multiplied(&a, &b), "{}", variant.name());
    }
    assert_ran(&stages, variant);
}

pub async fn scan(variant: &'static Variant) {
    let (mut stages, tile) = (pinned(variant), variant.tiling.rows as usize);
    for (count, saturates) in
        [(2, false), (tile + 1, true), (tile + 2, false), (tile * tile + 9, true), (5 * tile, false)]
    {
        let words: Vec<u32> = (0..count as u32).map(|at| at % 1000 * if saturates { 3 } else { 4001 }).collect();
        let add = |sum: &mut u32, &word: &u32| {
            Some(std::mem::replace(sum, if saturates { sum.saturating_add(word) } else { sum.wrapping_add(word) }))
        };
        let want: Vec<u32> = words[..1].iter().copied().chain(words[1..].iter().scan(0, add)).collect();
        assert!(stages.scan_alone(&words, saturates).await == want, "{count}");
    }
    assert_ran(&stages, variant);
}
