//! Every type, layout and place that data can have, and the errors for bad input.

use super::engines;
use super::engines::{CPU, GPU, PORTABLE};
use super::exact::Exact;
use super::sample::{ORDERS, Order, Sample};
use crate::{Device, Engine, Error, MAX_COLUMNS, Matrix, Options, Precision, Values, Variant, Warning};

#[test]
fn every_type_and_layout_gives_the_exact_answer() {
    for (as_f32, precision, least) in [
        (true, Precision::Single, 4.5),
        (false, Precision::Single, 4.5),
        (true, Precision::Double, 11.0),
        (false, Precision::Double, 11.0),
    ] {
        for (rows, columns) in [(3, 1), (1031, 5), (1031, 8)] {
            let sample = Sample::easy(rows, columns, as_f32);
            let (exact, options) = (Exact::of(&sample, true), Options::default().precision(precision));
            for order in ORDERS {
                for (name, engine) in engines::all() {
                    let can_hold = name == "gpu" || (name == "portable" && as_f32);
                    for on in [None].into_iter().chain(can_hold.then_some(Some(engine))) {
                        let (x, y) = sample.laid_out(order, on);
                        let label = format!(
                            "{name}, {order:?}, {precision:?}, k = {columns}, f32: {as_f32}, resident: {}",
                            on.is_some()
                        );
                        exact.check(&engine.fit(&x, &y, &options).unwrap(), least, &label);
                    }
                }
            }
        }
    }
}

#[test]
fn f32_columns_take_an_f64_response_without_narrowing_it() {
    let mut sample = Sample::easy(500, 3, true);
    sample.y.iter_mut().for_each(|y| *y = 1.0 + 1e-9 * *y);
    let (x, _) = sample.laid_out(Order::Columns, None);
    for (name, engine) in engines::all() {
        Exact::of(&sample, true).check(
            &engine.fit(&x, &Matrix::vector(&sample.y), &Options::default()).unwrap(),
            11.0,
            name,
        );
    }
}

#[test]
fn data_past_one_binding_and_one_dispatch_is_cut_into_chunks() {
    let engine = engines::with_limits(wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 16,
        max_compute_workgroups_per_dimension: 7,
        ..Default::default()
    });
    for (as_f32, precision, least) in [(true, Precision::Single, 4.5), (false, Precision::Double, 12.0)] {
        let mut sample = Sample::easy(20_011, 5, as_f32);
        // If the last row were missed, the answer would be far off.
        sample.y[20_010] = 1e4;
        let exact = Exact::of(&sample, true);
        for order in ORDERS {
            for on in [None, Some(&engine)] {
                let (x, y) = sample.laid_out(order, on);
                let fit = engine.fit(&x, &y, &Options::default().precision(precision)).unwrap();
                exact.check(&fit, least, &format!("{order:?}"));
                assert!(fit.kernels().iter().any(|run| run.name.starts_with("gram") && run.dispatches > 6));
                let applied = fit.inverse().project(&x).unwrap().apply(&y).unwrap().values;
                assert!(
                    applied.iter().zip(&exact.coefficients).all(|(got, want)| (got - want).abs() < 10f64.powf(-least))
                );
                let rss: f64 = fit.residuals(&x, &y).unwrap().residuals.iter().map(|e| e * e).sum();
                assert!(((rss / 20_005.0).sqrt() / exact.sigma - 1.0).abs() < 1e-9);
            }
        }
    }
    let (x, y) = Sample::easy(400, 300, true).laid_out(Order::Rows, None);
    assert!(matches!(engine.fit(&x, &y, &Options::default()), Err(Error::TooLarge { limit: 65536, .. })));
}

#[test]
fn nan_and_infinity_are_found_wherever_they_are() {
    for (bad, row, column) in [
        (f64::NAN, 0, Some(0)),
        (f64::INFINITY, 4998, Some(2)),
        (f64::NEG_INFINITY, 2500, None),
        (f64::NAN, 4998, None),
    ] {
        for as_f32 in [true, false] {
            let mut sample = Sample::easy(4999, 3, as_f32);
            *column.map_or(&mut sample.y[row], |column| &mut sample.x[3 * row + column]) = bad;
            let expected = Error::NotFinite {
                row: row as u64,
                column: column.map_or("y", |column| ["a", "b", "c"][column]).to_owned(),
            };
            let ways: [(&Engine, Option<&Engine>); 4] =
                [(&CPU, None), (&GPU, None), (&PORTABLE, None), (&GPU, Some(&GPU))];
            for (engine, on) in ways {
                for precision in [Precision::Auto, Precision::Single] {
                    let (x, y) = sample.laid_out(Order::Rows, on);
                    assert_eq!(
                        engine
                            .fit(&x, &y, &Options::default().names(["a", "b", "c"]).precision(precision))
                            .unwrap_err(),
                        expected
                    );
                }
            }
        }
    }
}

#[test]
fn wrong_shapes_are_named() {
    let values = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
    assert_eq!(
        Matrix::row_major(&values, 2, 2).unwrap_err(),
        Error::Length { rows: 2, columns: 2, needed: 4, found: 6 }
    );
    assert_eq!(
        Matrix::strided(&values, (3, 2), (2, 1), 1).unwrap_err(),
        Error::Length { rows: 3, columns: 2, needed: 7, found: 6 }
    );
    assert!(matches!(Matrix::column_major(&values, usize::MAX, usize::MAX), Err(Error::Length { .. })));

    let fit = |x: Matrix, y: Matrix, options: Options| CPU.fit(&x, &y, &options).unwrap_err();
    let (x, y) = (
        |rows, columns| Matrix::column_major(&values[..rows * columns], rows, columns).unwrap(),
        |rows| Matrix::vector(&values[..rows]),
    );
    assert_eq!(
        fit(x(3, 2), y(2), Options::default()),
        Error::Shape { what: "the number of rows of y", expected: 3, found: 2 }
    );
    assert!(matches!(fit(x(3, 1), x(3, 2), Options::default()), Error::Shape { expected: 1, found: 2, .. }));
    assert!(matches!(fit(x(3, 2), y(3), Options::default().names(["a"])), Error::Shape { expected: 2, found: 1, .. }));
    assert_eq!(fit(x(0, 2), y(0), Options::default()), Error::Empty { rows: 0, columns: 2 });
    assert_eq!(fit(x(3, 0), y(3), Options::default()), Error::Empty { rows: 3, columns: 0 });
    assert_eq!(fit(x(2, 2), y(2), Options::default()), Error::TooFewRows { rows: 2, terms: 3 });
    let wide = Matrix::strided(&values, (3, MAX_COLUMNS + 1), (0, 0), 0).unwrap();
    assert_eq!(fit(wide, y(3), Options::default()), Error::TooManyColumns { columns: 8193, limit: 8192 });
    assert_eq!(fit(Matrix::vector(&[0.0; 3]), y(3), Options::default().intercept(false)), Error::NothingToEstimate);
    let (tiny, huge) = (Matrix::vector(&[1e-200, 2e-200, 4e-200]), Matrix::vector(&[1e200, 3e200, 4e200]));
    assert_eq!(fit(tiny, huge, Options::default()), Error::OutOfRange { term: "x1".to_owned() });
    assert!(matches!(Engine::new(Device::Index(99)), Err(Error::NoSuchAdapter { index: 99, .. })));
}

#[test]
fn unusable_buffers_are_refused_with_the_reason() {
    let sample = Sample::easy(40, 1, false);
    let reason =
        |engine: &Engine, x: &Matrix, y: &Matrix| engine.fit(x, y, &Options::default()).unwrap_err().to_string();
    let ((x, y), (_, host_y)) = (sample.laid_out(Order::Rows, Some(&GPU)), sample.laid_out(Order::Rows, None));
    assert!(reason(&CPU, &x, &y).contains("CPU engine"));
    assert!(reason(&GPU, &x, &host_y).contains("both be on the device"));
    let uniform = Matrix::vector(Values::f64_buffer(&engines::buffer(&GPU, &[0; 320], wgpu::BufferUsages::UNIFORM)));
    assert!(reason(&GPU, &uniform, &y).contains("STORAGE"));
    let (x, y) = sample.laid_out(Order::Rows, Some(&PORTABLE));
    assert!(reason(&PORTABLE, &x, &y).contains("SHADER_F64"));
    // Another device's buffer: wgpu's validation error comes back, and the engine still works.
    assert!(matches!(GPU.fit(&x, &y, &Options::default()), Err(Error::Device { .. })));
    Exact::of(&sample, true).check(&sample.fit(&GPU, &Options::default()), 14.0, "afterwards");
}

#[test]
fn a_pin_is_used_or_reported() {
    let (x, y) = Sample::easy(300, 6, true).laid_out(Order::Rows, None);
    let fit = |engine: &Engine, name| {
        engine.fit(&x, &y, &Options::default().precision(Precision::Single).pin(Variant::named(name).unwrap()))
    };
    assert_eq!(fit(&GPU, "gram_registers_f32_k16_w128").unwrap().kernels()[0].name, "gram_registers_f32_k16_w128");
    assert!(
        matches!(fit(&GPU, "gram_registers_f32_k4_w64"), Err(Error::Pinned { reason, .. }) if reason.contains("k is 6"))
    );
    let hungry = Variant::all()
        .iter()
        .find(|variant| variant.name().starts_with("gram_tiles_f32_k") && variant.workgroup_bytes() > 16384)
        .unwrap();
    assert!(matches!(fit(&PORTABLE, hungry.name()), Err(Error::Pinned { .. })));
    assert_eq!(
        fit(&GPU, "gram_registers_f64_k8_w64").unwrap().warnings(),
        [Warning::PinUnused { name: "gram_registers_f64_k8_w64" }]
    );
    assert!(matches!(Variant::named("gram"), Err(Error::UnknownVariant { .. })));
}
