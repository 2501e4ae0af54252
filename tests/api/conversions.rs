//! Other crates' matrices, in every layout.

use olsgpu::{Matrix, Parts};

/// Element (i, j) must be `step`·10·i + j.
fn check(matrix: Matrix, shape: (usize, usize), step: usize, borrowed_from: Option<*const f64>) {
    let want: Vec<f64> = (0..shape.0 * shape.1).map(|at| (step * 10 * (at / shape.1) + at % shape.1) as f64).collect();
    assert_eq!((matrix.rows(), matrix.columns(), matrix.to_vec().unwrap()), (shape.0, shape.1, want));
    let Parts::Dense { values, .. } = matrix.parts() else { panic!("it is dense") };
    assert!(borrowed_from.is_none_or(|start| values.as_f64().unwrap().as_ptr() == start));
}

fn element(i: usize, j: usize) -> f64 {
    (10 * i + j) as f64
}

#[test]
fn from_ndarray() {
    use ndarray::{Array2, ShapeBuilder, s};
    for array in [
        Array2::from_shape_fn((5, 3), |(i, j)| element(i, j)),
        Array2::from_shape_fn((5, 3).f(), |(i, j)| element(i, j)),
    ] {
        check(Matrix::from(&array), (5, 3), 1, Some(array.as_ptr()));
        check(Matrix::from(&array.slice(s![..;2, ..2])), (3, 2), 2, None);
        check(Matrix::from(&array.column(0)), (5, 1), 1, None);
        check(Matrix::from(&array.mapv(|value| value as f32)), (5, 3), 1, None);
    }
}

#[test]
fn from_nalgebra() {
    let matrix = nalgebra::DMatrix::from_fn(5, 3, element);
    check(Matrix::from(&matrix), (5, 3), 1, Some(matrix.as_ptr()));
    check(Matrix::from(&matrix.view((0, 0), (4, 2))), (4, 2), 1, None);
    check(Matrix::from(&matrix.rows_with_step(0, 3, 1)), (3, 3), 2, None);
    check(Matrix::from(&matrix.column(0)), (5, 1), 1, Some(matrix.as_ptr()));
}

#[test]
fn from_faer() {
    let (matrix, turned) = (faer::Mat::from_fn(8, 3, element), faer::Mat::from_fn(8, 3, |j, i| element(i, j)));
    check(matrix.as_ref().into(), (8, 3), 1, Some(matrix.as_ptr()));
    check(turned.transpose().into(), (3, 8), 1, Some(turned.as_ptr()));
    check(matrix.subrows(0, 5).into(), (5, 3), 1, None);
    check(matrix.col(0).into(), (8, 1), 1, Some(matrix.as_ptr()));
}
