//! Files that earlier releases stored. The fixtures must never be rewritten. cli/tests/command/faults.rs has the model's.

use super::engines::CPU;
use crate::{Matrix, Options, Rows};

/// Of dose = 1, 2, 3, 4, 5 and y = 3, 4, 8, 9, 100, with weights of 1, 2, 2, 1 and 0.
#[test]
fn moments_of_version_1_open_and_grow() {
    let mut sums = CPU.restore(include_bytes!("../fixtures/moments-1.bin"), &Options::default()).unwrap();
    let summary = sums.solve().unwrap().summary(0.95).unwrap();
    assert_eq!((summary.n_obs, summary.n_dropped, summary.terms[1].name.as_str()), (4, 1, "dose"));
    // About the weighted means of 2.5 and 6, Σwxy is 13 and Σwx² is 5.5. A row at the means changes neither.
    sums.push(&Rows::new(&Matrix::vector(&[2.5]), &Matrix::vector(&[6.0])).weights(&Matrix::vector(&[7.0]))).unwrap();
    for slope in [summary.terms[1].estimate, sums.solve().unwrap().coefficients()[1]] {
        assert!((slope - 13.0 / 5.5).abs() < 1e-15);
    }
}
