//! What `auto` spends, and that results repeat.

use super::engines::{CPU, GPU, PORTABLE};
use super::exact::{Exact, agreement, worst};
use super::sample::{Order, Sample, normal};
use crate::{Fit, Options, Precision, Variant, Warning};

pub fn dispatches(fit: &Fit, prefix: &str) -> u64 {
    fit.kernels().iter().filter(|run| run.name.starts_with(prefix)).map(|run| run.dispatches).sum()
}

#[test]
fn a_well_conditioned_problem_takes_one_pass_in_the_cheapest_arithmetic() {
    for (rows, columns) in [(700_000, 4), (100_000, 16), (20_000, 40)] {
        for (as_f32, precision, aim) in [(true, Precision::Single, 4.0), (false, Precision::Double, 10.0)] {
            for (name, fit) in Sample::easy(rows, columns, as_f32).fit_everywhere(&Options::default()) {
                assert_eq!((fit.precision(), fit.warnings()), (precision, &[][..]), "{name}, k = {columns}");
                assert!(fit.digits() >= aim);
                let passes = (dispatches(&fit, "gram"), dispatches(&fit, "project"), dispatches(&fit, "invert"));
                assert_eq!(passes, if name == "cpu" { (0, 0, 0) } else { (1, 0, 1) }, "{name}, k = {columns}");
            }
        }
    }
}

#[test]
fn robust_errors_of_many_rows_take_a_wider_pass_and_no_wider_gram() {
    let sample = Sample::new(400_000, 6, false, 2, |_, row, random| {
        let common = 40.0 * normal(random);
        row.fill_with(|| common + normal(random));
        row[0] - row[1] + normal(random)
    });
    let options = Options::default().covariance(crate::Covariance::Hc1);
    let want = sample.fit(&CPU, &options.clone().precision(Precision::Extended));
    for engine in [&*CPU, &*GPU] {
        let fit = sample.fit(engine, &options);
        assert_eq!((fit.precision(), fit.warnings()), (Precision::Double, &[][..]));
        let errors = fit.std_errors().iter().zip(want.std_errors()).map(|(a, b)| (a.unwrap() / b.unwrap() - 1.0).abs());
        assert!(worst(errors) >= fit.std_error_digits().unwrap());
        assert!(fit.kernels().is_empty() || dispatches(&fit, "project_fused_f64_to_f64x2") > 0, "{:?}", fit.kernels());
    }
}

#[test]
fn a_close_fit_is_refined_and_not_repeated() {
    let sample = Sample::new(200_000, 8, true, 1, |_, row, random| {
        row.fill_with(|| 1.0 + normal(random));
        2.0 * row[0] - row[3] + 1e-3 * normal(random)
    });
    let exact = Exact::of(&sample, true);
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        exact.check(&fit, 4.0, name);
        assert_eq!(fit.precision(), Precision::Single);
        assert!(
            name == "cpu" || (dispatches(&fit, "gram"), dispatches(&fit, "project_fused")) == (1, 1),
            "{name}: {:?}",
            fit.kernels()
        );
    }
}

#[test]
fn refinement_stops_when_only_its_own_rounding_is_left() {
    let sample = Sample::new(200_000, 4, false, 3, |_, row, random| {
        row.fill_with(|| normal(random));
        row[3] = row[2] + 1e-3 * row[3];
        row[0] + normal(random)
    });
    let fit = sample.fit(&GPU, &Options::default().precision(Precision::Double));
    Exact::of(&sample, true).check(&fit, 7.0, "gpu");
    assert!(fit.digits() < 10.0, "it reached its aim, which would also have stopped it");
    assert_eq!(dispatches(&fit, "project_fused"), 1);
}

#[test]
fn an_ill_conditioned_problem_is_repeated_wider_or_flagged() {
    let sample = Sample::new(160_000, 8, false, 2, |_, row, random| {
        row.fill_with(|| normal(random));
        row[7] = row[0] + 1e-5 * row[7];
        row[0] + row[7] + normal(random)
    });
    let exact = Exact::of(&sample, true);
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        if name == "portable" {
            assert!(
                fit.warnings().iter().any(|warning| matches!(warning, Warning::FewStdErrorDigits { .. })),
                "{:?}",
                fit.warnings()
            );
        } else {
            assert_eq!((fit.precision(), fit.warnings()), (Precision::Extended, &[][..]));
            exact.check(&fit, 13.0, name);
        }
    }
}

#[test]
fn a_grid_of_large_f32_integers_gives_its_exact_plane() {
    let sample = Sample::new(3 << 20, 2, true, 0, |i, row, _| {
        row.copy_from_slice(&[(4000 + i % 1024) as f64, (6000 + i / 1024 % 1024) as f64]);
        7.0 + 2.0 * row[0] - 3.0 * row[1]
    });
    for (name, fit) in sample.fit_everywhere(&Options::default()) {
        let digits = worst(fit.coefficients().iter().zip([7.0, 2.0, -3.0]).map(|(got, want)| (got / want - 1.0).abs()));
        println!("{name}: {:?} in {:?}, {digits:.1} digits", fit.coefficients(), fit.precision());
        assert!(
            digits >= 4.0 && fit.digits() >= 4.0 && fit.digits() <= digits + 1.0,
            "{name}: claims {}",
            fit.digits()
        );
        assert_eq!(fit.warnings(), [Warning::ExactFit]);
    }
}

#[test]
fn the_same_call_gives_the_same_bits() {
    for (columns, as_f32) in [(7, true), (40, true), (40, false), (140, true)] {
        let sample = Sample::easy(30_011, columns, as_f32);
        let options = Options::default().precision(if as_f32 { Precision::Single } else { Precision::Double });
        let first = sample.fit_everywhere(&options);
        for ((name, a), (_, b)) in first.iter().zip(sample.fit_everywhere(&options)) {
            assert_eq!((a.coefficients(), a.std_errors()), (b.coefficients(), b.std_errors()), "{name}, k = {columns}");
        }
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_eq!(one_thread.install(|| sample.fit(&CPU, &options)).coefficients(), first[0].1.coefficients());
    }
}

#[test]
fn any_chunk_size_agrees_to_the_digits_reported() {
    for (as_f32, precision) in [(true, Precision::Single), (false, Precision::Double), (false, Precision::Auto)] {
        let sample = Sample::easy(211, 5, as_f32);
        let options = Options::default().precision(precision);
        let whole = sample.fit_everywhere(&options);
        for rows in [1, 3, 64, 210] {
            for ((name, a), (_, b)) in whole.iter().zip(sample.fit_everywhere(&options.clone().chunk_rows(rows))) {
                assert!(agreement(a, &b) >= a.digits().min(b.digits()), "{name}, chunks of {rows}");
                assert!(*name == "cpu" || dispatches(&b, "gram") >= 211u64.div_ceil(rows as u64));
            }
        }
    }
}

#[test]
fn a_pin_makes_two_f32_stand_in_for_f64() {
    let sample = Sample::easy(500, 6, false);
    let pin = Variant::named("gram_tiles_f32x2_k8_w64").unwrap();
    let fit = sample.fit(&GPU, &Options::default().precision(Precision::Double).pin(pin));
    assert!(fit.kernels().iter().all(|run| run.name.contains("f32x2")), "{:?}", fit.kernels());
    Exact::of(&sample, true).check(&fit, 11.0, "two f32");
}

#[test]
fn extended_falls_back_with_a_warning_where_there_is_none() {
    let (x, y) = Sample::easy(50, 2, false).laid_out(Order::Rows, None);
    let fit = PORTABLE.fit(&x, &y, &Options::default().precision(Precision::Extended)).unwrap();
    assert_eq!((fit.precision(), fit.warnings()), (Precision::Double, &[Warning::NoExtended][..]));
}

#[test]
fn auto_moves_to_the_cpu_for_a_precision_that_the_gpu_lacks() {
    let (device, queue) = PORTABLE.wgpu().unwrap();
    let place = crate::backend::Place {
        gpu: Some(crate::device::Gpu::new(device.clone(), queue.clone()).into()),
        may_leave: true,
    };
    let sample = Sample::new(160_000, 8, false, 3, |_, row, random| {
        row.fill_with(|| normal(random));
        row[1] = row[0] + 1e-9 * row[1];
        normal(random)
    });
    let fit = sample.fit_at(&place);
    assert_eq!(
        (fit.device().kind, fit.precision(), dispatches(&fit, "gram")),
        (crate::DeviceKind::Cpu, Precision::Extended, 1)
    );
    Exact::of(&sample, true).check(&fit, 10.0, "moved");
}
