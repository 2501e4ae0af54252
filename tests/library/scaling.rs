//! Offsets, units and awkward row orders change neither rank, t nor R².

use super::exact::Exact;
use super::sample::{Sample, normal};
use crate::{Options, Precision};

/// Fits in several chunks, in the cheapest arithmetic, where a poor scaling would show.
fn holds(label: &str, as_f32: bool, value: impl Fn(usize, f64) -> f64, response: impl Fn(f64, f64) -> f64) {
    let sample = Sample::new(ROWS, 2, as_f32, 7, |index, row, random| {
        let (signal, other) = (normal(random), normal(random));
        row.copy_from_slice(&[value(index, signal), other]);
        response(row[0], signal + other + normal(random))
    });
    let exact = Exact::of(&sample, true);
    let (precision, least) = if as_f32 { (Precision::Single, 4.0) } else { (Precision::Double, 10.0) };
    for (name, fit) in sample.fit_everywhere(&Options::default().precision(precision).chunk_rows(ROWS / 3)) {
        let label = format!("{label}, {name}, {precision:?}");
        assert_eq!(fit.warnings(), [], "{label}");
        exact.check(&fit, least, &label);
    }
}

const ROWS: usize = 30_011;

#[test]
fn units() {
    for (as_f32, sizes) in [(false, [1e-150, 1e-40, 1e150]), (true, [1e-18, 1.0, 1e18])] {
        for x_unit in sizes {
            for y_unit in sizes {
                holds(
                    &format!("{x_unit:e} and {y_unit:e}"),
                    as_f32,
                    |_, signal| x_unit * (3.0 + signal),
                    |_, y| y_unit * (y - 5.0),
                );
            }
        }
    }
    holds("near f32's largest", true, |_, signal| 5e37 * signal, |_, y| 1e37 * y);
    holds("near f64's largest", false, |_, signal| 3e307 * signal, |_, y| 1e307 * y);
}

#[test]
fn subnormal_f32_from_the_host() {
    let sample = Sample::new(500, 1, true, 1, |_, row, random| {
        row[0] = 1e-40 * normal(random);
        row[0] + 1e-40 * normal(random)
    });
    for (name, engine) in super::engines::all() {
        Exact::of(&sample, true).check(
            &sample.fit(engine, &Options::default().precision(Precision::Single)),
            4.0,
            name,
        );
    }
}

#[test]
fn years_and_timestamps() {
    for as_f32 in [true, false] {
        holds("years", as_f32, |_, signal| (2000.0 + 5.0 * signal).round(), |_, y| y + 1e4);
        holds("sorted years", as_f32, |row, _| (1950 + 70 * row / ROWS) as f64, |x, y| 0.1 * x + y);
    }
    holds("sorted seconds", false, |row, _| 1.75e9 + 0.001 * row as f64, |x, y| x + y);
    holds("nanoseconds", false, |_, signal| 1.75e18 + 1e9 * signal, |_, y| y);
}

#[test]
fn an_outlier_in_the_first_or_last_row() {
    for at in [0, ROWS - 1] {
        for (as_f32, size) in [(true, 1e4), (true, 1e30), (false, 1e6), (false, 1e200)] {
            holds(
                &format!("{size:e} in row {at}"),
                as_f32,
                |row, signal| if row == at { size } else { 100.0 + signal },
                |_, y| y,
            );
        }
    }
}

#[test]
fn a_column_that_is_constant_until_the_last_rows() {
    for (as_f32, before, size) in [
        (true, 0.0, 1e-25),
        (true, 0.0, 1e25),
        (true, 0.1, 1e-3),
        (false, 0.0, 1e-150),
        (false, 0.0, 1e150),
        (false, 0.1, 1e-12),
    ] {
        holds(
            &format!("{before} then {size:e}"),
            as_f32,
            |row, signal| before + if row + 3 < ROWS { 0.0 } else { size * signal },
            |_, y| y,
        );
    }
}

#[test]
fn a_shift_spoilt_by_a_sampled_outlier_is_redone() {
    // The host's sample always holds row 0, which drags its mean far from the rest.
    let sample = Sample::new(1_000_003, 1, true, 4, |index, row, random| {
        row[0] = if index == 0 { 1e9 } else { normal(random) };
        normal(random)
    });
    let exact = Exact::of(&sample, true);
    for (name, fit) in sample.fit_everywhere(&Options::default().precision(Precision::Single)) {
        assert_eq!(fit.warnings(), [], "{name}");
        exact.check(&fit, 4.0, name);
    }
}
