//! DSMM and SpGEMM against sums of small integers, which every arithmetic gets exactly.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use proptest::prelude::*;

use crate::tests::engines::{CPU, GPU, PORTABLE, all, store, with_limits};
use crate::tests::sample::compress;
use crate::{Device, Engine, Error, Matrix, Options, Parts};

pub type Entries = Vec<(usize, usize, f64)>;

/// Rows of these lengths, unsorted, with duplicates and explicit zeros.
pub fn scattered(lengths: impl IntoIterator<Item = usize>, columns: usize, seed: u64) -> Entries {
    let mut random = Rng::with_seed(seed);
    let rows = lengths.into_iter().enumerate().flat_map(|(row, length)| std::iter::repeat_n(row, length));
    rows.filter(|_| columns > 0).map(|row| (row, random.usize(..columns), random.i8(-3..=3).into())).collect()
}

/// Every element of A·B that some pair of entries reaches, in order.
pub fn multiplied(a: &Entries, b: &Entries) -> Entries {
    let mut by_row: BTreeMap<usize, Entries> = BTreeMap::new();
    b.iter().for_each(|&entry| by_row.entry(entry.0).or_default().push(entry));
    let mut sums = BTreeMap::new();
    for &(row, inner, factor) in a {
        for &(_, column, value) in by_row.get(&inner).into_iter().flatten() {
            *sums.entry((row, column)).or_insert(0.0) += factor * value;
        }
    }
    sums.into_iter().map(|((row, column), sum)| (row, column, sum)).collect()
}

/// The entries of CSR in host memory, as they are stored.
pub fn stored(matrix: &Matrix) -> Entries {
    let Parts::Csr { pointers, indices, values } = matrix.parts() else { panic!("{matrix:?}") };
    let (pointers, indices) = (pointers.to_vec().unwrap(), indices.to_vec().unwrap());
    let value = |at: usize| values.as_f64().map_or_else(|| values.as_f32().unwrap()[at].into(), |values| values[at]);
    assert_eq!((pointers.len(), pointers[matrix.rows()]), (matrix.rows() + 1, indices.len()));
    let rows = (0..matrix.rows()).flat_map(|row| (pointers[row]..pointers[row + 1]).map(move |at| (row, at)));
    rows.map(|(row, at)| (row, indices[at], value(at))).collect()
}

pub fn elements((rows, columns): (usize, usize), entries: &Entries) -> Vec<f64> {
    let mut elements = vec![0.0; rows * columns];
    entries.iter().for_each(|&(row, column, value)| elements[row * columns + column] += value);
    elements
}

pub fn dense(shape: (usize, usize), entries: &Entries, by_rows: bool, as_f32: bool) -> Matrix<'static> {
    if by_rows {
        return Matrix::row_major(store(elements(shape, entries), as_f32, None), shape.0, shape.1).unwrap();
    }
    let turned = entries.iter().map(|&(row, column, value)| (column, row, value)).collect();
    dense((shape.1, shape.0), &turned, true, as_f32).transposed()
}

fn multiply(engine: &Engine, a: &Matrix, b: &Matrix) -> Matrix<'static> {
    engine.download(&engine.multiply(a, b, &Options::default()).unwrap().matrix).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_shapes_formats_and_places(
        [rows, inner, columns] in [prop_oneof![0..3usize, 3..70usize], prop_oneof![0..3usize, 3..70usize], prop_oneof![0..3usize, 3..70usize]],
        most in 0..60usize,
        [a_by_rows, b_by_rows, a_f32, b_f32, a_resident, b_resident] in any::<[bool; 6]>(),
        seed in any::<u64>(),
    ) {
        let lengths = |count: usize| (0..count).map(move |row| row * row % (most + 1));
        let (a, b) = (scattered(lengths(rows), inner, seed), scattered(lengths(inner), columns, !seed));
        let want = multiplied(&a, &b);
        let sparse = [compress((rows, inner), &a, a_by_rows, a_f32), compress((inner, columns), &b, b_by_rows, b_f32)];
        let full = [dense((rows, inner), &a, a_by_rows, a_f32), dense((inner, columns), &b, b_by_rows, b_f32)];
        for (name, engine) in all().into_iter().filter(|(name, _)| *name != "portable" || (a_f32 && b_f32)) {
            let put = |matrix: &Matrix<'static>, resident| if resident && name != "cpu" { engine.upload(matrix).unwrap() } else { matrix.clone() };
            let of = |a, b| multiply(engine, &put(a, a_resident), &put(b, b_resident));
            prop_assert_eq!(stored(&of(&sparse[0], &sparse[1])), want.clone(), "{}", name);
            for product in [of(&full[0], &sparse[1]), of(&sparse[0], &full[1])] {
                prop_assert_eq!(product.to_vec().unwrap(), elements((rows, columns), &want), "{}", name);
                prop_assert!(matches!(product.parts(), Parts::Dense { values, .. } if values.as_f32().is_some() == (a_f32 && b_f32)), "its type");
            }
        }
    }
}

#[test]
fn one_dense_row_and_one_dense_column_past_every_loop_limit() {
    let order = 70_000;
    let mut arrow = scattered((0..order).map(|row| row % 3), order - 1, 1);
    arrow.iter_mut().for_each(|entry| entry.1 += 1);
    arrow.extend((0..order).map(|column| (0, column, 1.0)));
    let mut right = scattered((0..order).map(|row| row % 4), order, 2);
    right.extend((0..order).map(|row| (row, 5, 2.0)));
    let left = scattered([order; 3], order, 3);
    for (name, engine) in all() {
        let [a, b] = [&arrow, &right].map(|entries| compress((order, order), entries, true, true));
        assert!(stored(&multiply(engine, &a, &b)) == multiplied(&arrow, &right), "{name}");
        let product = multiply(engine, &dense((3, order), &left, true, true), &b);
        assert!(product.to_vec().unwrap() == elements((3, order), &multiplied(&left, &right)), "{name}");
    }
}

#[test]
fn memory_does_not_depend_on_the_number_of_columns() {
    let columns = u32::MAX as usize;
    let a = scattered([3, 0, 200], 50, 4);
    let mut b = scattered([40; 50], columns, 5);
    b.extend((0..50).map(|row| (row, columns - 1, 1.0)));
    for (name, engine) in all() {
        let product = multiply(engine, &compress((3, 50), &a, true, true), &compress((50, columns), &b, true, true));
        assert_eq!(stored(&product), multiplied(&a, &b), "{name}");
    }
}

#[test]
fn rounded_sums_have_the_same_bits_on_every_run() {
    let mut random = Rng::with_seed(7);
    let mut entries = scattered((0..400).map(|row| 1 + 600 / (row + 2)), 400, 6);
    entries.iter_mut().for_each(|entry| entry.2 = f64::from(random.f32()));
    let a = compress((400, 400), &entries, true, true);
    let want = multiplied(&entries, &entries);
    for (name, engine) in all() {
        let first = stored(&multiply(engine, &a, &a));
        assert!(
            first.len() == want.len() && first.iter().zip(&want).all(|(got, want)| (got.2 / want.2 - 1.0).abs() < 2e-6),
            "{name}"
        );
        assert!((0..5).all(|_| stored(&multiply(engine, &a, &a)) == first), "{name}");
    }
}

#[test]
fn a_product_past_one_binding_goes_in_parts_or_is_refused() {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 16,
        max_compute_workgroups_per_dimension: 40,
        ..Default::default()
    };
    let small = with_limits(limits);
    let (a, b) = (
        scattered((0..900).map(|row| row % 9 + 150 * usize::from(row % 300 == 7)), 300, 8),
        scattered([12; 300], 500, 9),
    );
    let (left, right, want) =
        (compress((900, 300), &a, true, false), compress((300, 500), &b, true, false), multiplied(&a, &b));
    assert!(stored(&multiply(&small, &left, &right)) == want);
    assert!(
        multiply(&small, &dense((900, 300), &a, false, false), &right).to_vec().unwrap() == elements((900, 500), &want)
    );
    let resident = small.multiply(&small.upload(&left).unwrap(), &right, &Options::default());
    assert!(matches!(resident, Err(Error::TooLarge { what: "the product", .. })), "{resident:?}");
}

#[test]
fn what_cannot_be_multiplied_says_why() {
    let (entries, options) = (scattered([2, 1], 3, 1), Options::default());
    let (a, full) = (compress((2, 3), &entries, true, false), dense((2, 3), &entries, true, false));
    assert!(matches!(CPU.multiply(&a, &a, &options), Err(Error::Shape { expected: 3, found: 2, .. })));
    assert!(matches!(GPU.multiply(&full, &full.transposed(), &options), Err(Error::Sparse { .. })));
    assert!(matches!(PORTABLE.multiply(&a, &a.transposed(), &options), Err(Error::Precision { precision: "f64", .. })));
    assert!(matches!(CPU.multiply(&GPU.upload(&a).unwrap(), &a.transposed(), &options), Err(Error::Buffer { .. })));
}

#[test]
fn a_product_without_blocking() {
    let entries = scattered([5; 30], 30, 2);
    let a = compress((30, 30), &entries, true, true);
    for engine in [&*GPU, &Engine::new(Device::Auto).unwrap()] {
        let product =
            engine.spawn_multiply(&a, &a, &Options::default()).wait(Duration::from_secs(120)).unwrap().unwrap();
        assert_eq!(stored(&product.matrix), multiplied(&entries, &entries));
    }
}
