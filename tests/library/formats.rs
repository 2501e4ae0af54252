//! Files that earlier releases stored. The fixtures must never be rewritten. cli/tests/command/faults.rs has the model's.

use super::engines::CPU;
use super::sample::{Order, Sample};
use super::study::Study;
use crate::{Covariance, Matrix, Options, Rows};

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

/// The moments are of all 40 rows, and the scores of the first 25.
#[test]
fn scores_of_version_1_merge_with_new_ones() {
    macro_rules! stored {
        ($($name:literal)*) => { [$(&include_bytes!(concat!("../fixtures/scores-1-", $name, ".bin"))[..]),*] };
    }
    let sample = Sample::new(40, 2, false, 0, |index, row, _| {
        row.copy_from_slice(&[(index * 7 % 11) as f64, f64::from(index % 3 == 0)]);
        (index * index % 17) as f64
    });
    let labels = vec![(0..40).map(|row| row / 6).collect(), (0..40).map(|row| row % 4).collect()];
    let clustered = Study { clusters: labels, ..sample.clone().into() };
    for (order, [moments, hc3, cluster]) in [
        (Order::Rows, stored!("dense.moments" "dense.hc3" "dense.cluster")),
        (Order::Csr, stored!("sparse.moments" "sparse.hc3" "sparse.cluster")),
    ] {
        let sums = CPU.restore(moments, &Options::default()).unwrap();
        for (kind, scores, study) in
            [(Covariance::Hc3, hc3, &sample.clone().into()), (Covariance::Cluster, cluster, &clustered)]
        {
            let mut pass = sums.second_pass(kind).unwrap();
            pass.merge_bytes(scores).unwrap();
            pass.push(&study.part(25..40, order, None)).unwrap();
            let got = pass.solve().unwrap().covariance_matrix().unwrap().unwrap();
            let want = study.textbook(true, kind).covariance();
            assert!((0..9).all(|at| (got[at] / want[at] - 1.0).abs() < 1e-11), "{order:?}, {kind:?}: {got:?}");
        }
    }
}
