//! Datasets, against the textbook formulas.

use super::engines::{CPU, GPU, PORTABLE, all, with_limits};
use super::robust::KINDS;
use super::sample::{Order, Sample};
use super::study::{Study, check};
use crate::{Covariance, Matrix, Options};

#[test]
fn every_covariance_from_a_dataset_fitted_twice() {
    for (index, (kind, dimensions)) in KINDS.into_iter().enumerate() {
        for as_f32 in [false, true] {
            let study = Study::panel(301, as_f32).clustered(dimensions);
            let study = if (index % 2 == 0) == as_f32 { study.weighted() } else { study };
            let (want, options) = (study.textbook(true, kind), Options::default().covariance(kind));
            for (name, engine) in all() {
                let selection = study.selected(engine, index % 3 == 0);
                let first = engine.fit_rows(selection.clone(), &options).unwrap();
                check(&first, &want, 10.0, &format!("{name}, {kind:?}"));
                let again = engine.spawn_fit_rows(selection, &options);
                assert_eq!(futures_lite::future::block_on(again).unwrap().std_errors(), first.std_errors());
                let summary = first.summary(0.9).unwrap();
                assert_eq!((summary.response.as_str(), summary.terms[3].name.as_str()), ("response", "c2"));
            }
        }
    }
}

#[test]
fn a_dataset_larger_than_any_buffer() {
    let bytes = 1 << 15;
    let engine = with_limits(wgpu::Limits {
        max_buffer_size: bytes,
        max_storage_buffer_binding_size: bytes,
        ..Default::default()
    });
    for (index, (kind, dimensions)) in KINDS.into_iter().enumerate() {
        let study = Study::panel(4500, false).clustered(dimensions).weighted();
        let fit =
            engine.fit_rows(study.selected(&engine, index % 2 == 0), &Options::default().covariance(kind)).unwrap();
        let want = CPU.fit_rows(study.whole(None), &Options::default().covariance(kind)).unwrap();
        assert_eq!((fit.n_obs(), fit.n_clusters()), (want.n_obs(), want.n_clusters()));
        assert_eq!(fit.kernels().iter().any(|run| run.name.starts_with("scores_gather")), dimensions > 0, "{kind:?}");
        for (got, want) in fit.terms().iter().zip(want.terms()) {
            assert!((got.t_value.unwrap() / want.t_value.unwrap() - 1.0).abs() < 1e-12, "{kind:?}");
        }
    }
}

#[test]
fn selections_of_mixed_types_and_clones_that_differ() {
    for engine in [&*CPU, &*GPU, &*PORTABLE] {
        let mut data = engine.dataset();
        data.add_columns(["a", "b"], &Matrix::row_major(&[1.0f32, 0.0, 2.0, 1.0, 3.0, 1.0, 5.0, 0.0], 4, 2).unwrap())
            .unwrap();
        let mut other = data.clone();
        data.add_columns(["y"], &Matrix::vector(&[3.1, 8.1, 10.1, 11.1])).unwrap();
        other.add_columns(["y"], &Matrix::vector(&[1.0f32, 2.0, 3.0, 5.0])).unwrap();
        for (data, want) in [(&data, [1.1, 3.0, 2.0]), (&other, [0.0, 0.0, 1.0]), (&data, [1.1, 3.0, 2.0])] {
            let fit = engine.fit_rows(data.select("y", ["b", "a"]), &Options::default()).unwrap();
            assert!(fit.coefficients().iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-11), "{fit}");
        }
    }
}

#[test]
fn threads_that_select_in_turn_never_share_a_buffer() {
    let (mut data, sample) = (GPU.dataset(), Sample::easy(3000, 5, false));
    data.add_columns(["a", "b", "c", "d", "e"], &sample.laid_out(Order::Rows, None).0).unwrap();
    data.add_columns(["y"], &Matrix::vector(&sample.y)).unwrap();
    data.add_factor("g", (0..3000).map(|row| row % 7).collect::<Vec<_>>()).unwrap();
    let selections = [
        data.select("y", ["a", "c"]),
        data.select("b", ["e", "d"]),
        data.select("y", ["a", "b", "c", "d", "e"]),
        data.select("y", ["b"]).absorb("g"),
    ];
    let fit = |which: usize| {
        GPU.fit_rows(selections[which % 4].clone(), &Options::default()).unwrap().coefficients().to_vec()
    };
    let want = [0, 1, 2, 3].map(fit);
    std::thread::scope(|scope| {
        for thread in 0..3 {
            let (fit, want) = (&fit, &want);
            scope.spawn(move || (thread..thread + 12).for_each(|turn| assert_eq!(fit(turn), want[turn % 4])));
        }
    });
}

#[test]
fn bad_values_and_names_are_refused_and_change_nothing() {
    let (mut data, four) = (GPU.dataset(), Matrix::vector(&[1.0, 2.0, 4.0, 3.0]));
    data.add_columns(["x"], &four).unwrap();
    let holed = Matrix::column_major(&[1.0, 1.0, 1.0, f64::NAN, 1.0, 1.0, f64::INFINITY, 1.0], 4, 2).unwrap();
    let fit = |selection, kind| GPU.fit_rows(selection, &Options::default().covariance(kind)).map(drop);
    let cases = [
        (data.add_columns(["p", "q"], &holed), "q is NaN or infinite in row 2"),
        (data.add_columns(["x"], &four), "already has a column named `x`"),
        (data.add_columns(["r", "r"], &holed), "already has a column named `r`"),
        (data.add_columns(["p", "q"], &four), "the number of names is 2"),
        (data.add_columns(["p"], &Matrix::vector(&[1.0])), "the number of rows is 1, but must be 4"),
        (data.add_weights("w", &Matrix::vector(&[1.0, -2.0, 1.0, 1.0])), "row 1 (counting from 0) is negative"),
        (data.add_factor("g", vec![1, 2]), "the number of rows is 2"),
        (fit(data.select("x", ["p"]), Covariance::Classical), "no column named `p`"),
        (fit(data.select("x", ["x"]).weights("w"), Covariance::Classical), "no weights named `w`"),
        (fit(data.select("x", ["x"]).cluster("g"), Covariance::Cluster), "no factor named `g`"),
        (fit(data.select("x", [""; 0]), Covariance::Classical), "X is empty"),
    ];
    for (result, cause) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
