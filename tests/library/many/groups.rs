//! Grouped fits against exact arithmetic on each group alone.

use crate::tests::engines::{CPU, GPU, PORTABLE, all, with_limits};
use crate::tests::exact::{Exact, agreement, worst};
use crate::tests::sample::{Order, Sample, normal};
use crate::tests::study::relative;
use crate::{Covariance, Engine, Error, Fit, GroupTable, Groups, Matrix, Options, Precision, Rows, Warning};

/// Each group has its own units, offset and slopes.
pub fn samples(sizes: &[usize], columns: usize, as_f32: bool) -> Vec<Sample> {
    let each = |(group, &rows): (usize, &usize)| {
        let (unit, offset) = (10f64.powi(group as i32 % 5 * 4 - 8), 40.0 * (group % 3) as f64);
        Sample::new(rows, columns, as_f32, group as u64, |_, row, random| {
            row.fill_with(|| unit * (offset + normal(random)));
            row.iter()
                .zip(group + 1..)
                .map(|(value, slope)| (slope % 4 + 1) as f64 * (value / unit - offset))
                .sum::<f64>()
                + 3.0 * normal(random)
        })
    };
    sizes.iter().enumerate().map(each).collect()
}

pub fn stacked(samples: &[Sample]) -> (Sample, Groups) {
    let (x, y) =
        (samples.iter().flat_map(|sample| sample.x.clone()), samples.iter().flat_map(|sample| sample.y.clone()));
    (
        Sample { x: x.collect(), y: y.collect(), ..samples[0].clone() },
        Groups::from_sizes(samples.iter().map(Sample::rows)),
    )
}

fn rows(sample: &Sample, order: Order, on: Option<&Engine>) -> Rows<'static> {
    let (x, y) = sample.laid_out(order, on);
    Rows::new(&x, &y)
}

/// A group's coefficients, standard errors, and its rank, σ and digits.
fn table_row(engine: &Engine, table: &GroupTable, group: usize) -> [Vec<f64>; 3] {
    let row = |matrix: &Matrix| engine.download(&matrix.part(group..group + 1)).unwrap().to_vec().unwrap();
    [row(&table.coefficients), row(&table.std_errors), [&table.rank, &table.sigma, &table.digits].map(row).concat()]
}

pub fn check_table(engine: &Engine, table: &GroupTable, group: usize, exact: &Exact, least: f64, label: &str) {
    let [coefficients, std_errors, figures] = table_row(engine, table, group);
    let each = coefficients.iter().zip(&exact.coefficients).zip(&exact.std_errors);
    let digits = worst(each.map(|((got, want), std_error)| (got - want).abs() / want.abs().max(*std_error)));
    let others = std_errors.iter().zip(&exact.std_errors).chain([(&figures[1], &exact.sigma)]);
    let of_others = worst(others.map(|(got, want)| (got - want).abs() / want));
    assert!(digits >= least && of_others >= least, "{label}, group {group}: {digits:.1} and {of_others:.1} digits");
    assert!(
        (least - 1.0..=digits + 1.0).contains(&figures[2]),
        "{label}, group {group}: claims {} of {digits:.1}",
        figures[2]
    );
    assert_eq!(figures[0], exact.coefficients.len() as f64, "{label}");
}

fn dispatches(fits: &[Result<Fit, Error>]) -> u64 {
    fits.iter().flatten().map(|fit| fit.kernels().iter().map(|run| run.dispatches).sum()).max().unwrap()
}

#[test]
fn groups_of_any_size_get_their_own_digits() {
    for as_f32 in [true, false] {
        let samples = samples(&[7, 300, 6, 1025, 40, 9000, 12], 3, as_f32);
        let (whole, groups) = stacked(&samples);
        for intercept in [true, false] {
            let exact: Vec<Exact> = samples.iter().map(|sample| Exact::of(sample, intercept)).collect();
            let options = Options::default().intercept(intercept);
            for (name, engine) in all() {
                let least = if as_f32 { 4.0 } else { 10.0 };
                let can_reside = name == "gpu" || (name == "portable" && as_f32);
                for on in [None, Some(engine)].into_iter().take(1 + usize::from(can_reside)) {
                    let rows = rows(&whole, Order::Gaps, on);
                    let table = engine.tabulate_groups(&rows, &groups, &options).unwrap();
                    assert_eq!(table.coefficients.is_resident(), on.is_some());
                    for (group, fit) in engine.fit_groups(&rows, &groups, &options).unwrap().into_iter().enumerate() {
                        exact[group].check(&fit.unwrap(), least, &format!("{name}, group {group}"));
                        check_table(engine, &table, group, &exact[group], least, name);
                    }
                }
            }
        }
    }
}

#[test]
fn thousands_of_groups_take_a_handful_of_dispatches_and_a_hard_one_is_done_again() {
    let mut samples = samples(&[60; 3000], 8, true);
    samples[1234] = Sample::new(60, 8, true, 5, |_, row, random| {
        row.fill_with(|| normal(random));
        row[7] = row[0] + 1e-3 * row[7];
        row[7] + normal(random)
    });
    let (whole, groups) = stacked(&samples);
    for (engine, first) in [(&*GPU, Precision::Double), (&*PORTABLE, Precision::Single)] {
        let rows = rows(&whole, Order::Rows, Some(engine));
        let fits = engine.fit_groups(&rows, &groups, &Options::default()).unwrap();
        let table = engine.tabulate_groups(&rows, &groups, &Options::default()).unwrap();
        assert!(fits.iter().flatten().all(|fit| fit.kernels().iter().all(|run| !run.name.starts_with("gram"))));
        assert!(
            dispatches(&fits) <= 12 && table.kernels.iter().map(|run| run.dispatches).sum::<u64>() <= 14,
            "{:?}",
            table.kernels
        );
        assert_eq!([0, 1234].map(|group| fits[group].as_ref().unwrap().precision()), [first, Precision::Double]);
        for group in (0..3000).step_by(97).chain([1234, 2999]) {
            let exact = Exact::of(&samples[group], true);
            exact.check(fits[group].as_ref().unwrap(), 4.0, "a fit");
            check_table(engine, &table, group, &exact, 4.0, "the table");
        }
    }
}

#[test]
fn robust_errors_are_batched_and_one_rule_counts_the_digits_of_a_fit_and_a_table() {
    use Covariance::{Classical, Hc0, Hc1, Hc2, Hc3};
    for (as_f32, columns, intercept) in [(true, 3, true), (false, 9, true), (true, 6, false)] {
        let samples = samples(&[40, 1100, 23, 300, 40], columns, as_f32);
        let (whole, groups) = stacked(&samples);
        let weights: Vec<f64> = (0..whole.rows()).map(|row| 0.25 * (row % 5) as f64).collect();
        let places = [(&*GPU, true, false), (&*GPU, false, true), (&*PORTABLE, as_f32, false)];
        for (kind, (engine, resident, weighted)) in
            [Classical, Hc0, Hc1, Hc2, Hc3].into_iter().flat_map(|kind| places.map(|place| (kind, place)))
        {
            let dressed =
                |rows: Rows<'static>| if weighted { rows.weights(&Matrix::vector(weights.clone())) } else { rows };
            let (given, options) = (
                dressed(rows(&whole, Order::Rows, resident.then_some(engine))),
                Options::default().covariance(kind).intercept(intercept),
            );
            let want = CPU.fit_groups(&dressed(rows(&whole, Order::Rows, None)), &groups, &options).unwrap();
            let (fits, table) = (
                engine.fit_groups(&given, &groups, &options).unwrap(),
                engine.tabulate_groups(&given, &groups, &options).unwrap(),
            );
            let (label, has_f64) =
                (format!("{kind:?}, k = {columns}, {resident}, {weighted}"), std::ptr::eq(engine, &*GPU));
            assert!(
                !(as_f32 || has_f64) || table.kernels.iter().all(|run| run.name.starts_with("group")),
                "{label}: {:?}",
                table.kernels
            );
            for (group, (fit, want)) in fits.iter().flatten().zip(want.iter().flatten()).enumerate() {
                let [_, std_errors, figures] = table_row(engine, &table, group);
                let digits = |got: Vec<f64>| {
                    worst(got.iter().zip(want.std_errors()).map(|(&got, want)| relative(Some(got), want.unwrap())))
                };
                let of_fit = digits(fit.std_errors().iter().flatten().copied().collect());
                assert!(
                    of_fit >= fit.std_error_digits().unwrap().max(4.0) - 0.3,
                    "{label}, group {group}: {of_fit:.1}\n{fit}"
                );
                assert!(digits(std_errors) >= if as_f32 { 4.0 } else { 9.0 }, "{label}, group {group}");
                let most = if as_f32 { 7.0 } else { 15.0 };
                assert!(
                    (figures[2] - fit.digits().min(most)).abs() < 0.11,
                    "{label}, group {group}: {figures:?}\n{fit}"
                );
            }
        }
    }
}

#[test]
fn a_row_of_full_leverage_gets_its_group_a_fit_of_its_own() {
    let mut samples = samples(&[30; 3], 2, true);
    (0..30).for_each(|row| samples[1].x[2 * row] = f64::from(row == 4));
    let ((whole, groups), options) = (stacked(&samples), Options::default().covariance(Covariance::Hc3));
    let (rows, want) = (rows(&whole, Order::Rows, Some(&GPU)), samples[1].fit(&CPU, &options));
    assert_eq!(GPU.fit_groups(&rows, &groups, &options).unwrap()[1].as_ref().unwrap().warnings(), want.warnings());
    let [_, std_errors, _] = table_row(&GPU, &GPU.tabulate_groups(&rows, &groups, &options).unwrap(), 1);
    assert!(
        want.warnings().contains(&Warning::FullLeverage { rows: 1 })
            && relative(want.std_errors()[2], std_errors[2]) < 1e-6
    );
}

#[test]
fn scattered_rows_stay_on_the_device_and_a_second_call_sends_no_group() {
    let (engine, whole) = (Engine::new(crate::Device::Gpu).unwrap(), Sample::easy(40_000, 3, true));
    let (rows, options) = (rows(&whole, Order::Columns, Some(&engine)), Options::default().covariance(Covariance::Hc1));
    let moved = |groups: &Groups| {
        let before = engine.traffic();
        let table = engine.tabulate_groups(&rows, groups, &options).unwrap();
        (engine.traffic().since(before), table)
    };
    let in_order = Groups::from_sizes([20; 2000]);
    let [first, second] = [(); 2].map(|()| moved(&in_order).0);
    assert!(second.bytes_up + 16 * 2000 <= first.bytes_up && second.bytes_down < 1000, "{first:?}, {second:?}");
    let (traffic, table) = moved(&Groups::from_labels(&(0..40_000).map(|row| row % 2000).collect::<Vec<_>>()));
    assert!(traffic.bytes_down < 1000, "{traffic:?}");
    let want = whole.take((1999..40_000).step_by(2000)).fit(&CPU, &options);
    assert!(relative(want.std_errors()[3], table_row(&engine, &table, 1999)[1][3]) < 1e-6);
}

#[test]
fn a_bad_group_is_reported_and_spoils_no_other() {
    let mut samples = samples(&[30, 1, 30, 30, 30, 3, 30, 30, 30], 2, true);
    samples[2].x[9] = f64::NAN;
    (0..30).for_each(|row| samples[3].x[2 * row + 1] = 2.0 * samples[3].x[2 * row]);
    (0..30).for_each(|row| samples[4].x[2 * row] = 7.0);
    // The scaling's sample misses it, and its square underflows.
    (0..30).for_each(|row| samples[6].x[2 * row] = if row == 1 { f64::from(1e-30f32) } else { 0.0 });
    samples[7].y[29] = f64::INFINITY;
    let (whole, groups) = stacked(&samples);
    let options = Options::default().precision(Precision::Single);
    for ((name, engine), resident, options) in all().into_iter().flat_map(|each| {
        [(each, false, Options::default()), (each, true, options.clone()), (each, true, Options::default())]
    }) {
        let rows = rows(&whole, Order::Rows, Some(engine).filter(|_| resident && name != "cpu"));
        let (fits, table) = (
            engine.fit_groups(&rows, &groups, &options).unwrap(),
            engine.tabulate_groups(&rows, &groups, &options).unwrap(),
        );
        let errors = [
            (1, Error::TooFewRows { rows: 1, terms: 3 }),
            (2, Error::NotFinite { row: 35, column: "x2".to_owned() }),
            (7, Error::NotFinite { row: 183, column: "y".to_owned() }),
        ];
        assert_eq!(table.errors, errors, "{name}");
        let doubts_rank =
            |(group, warning): &(usize, Warning)| *group == 3 && matches!(warning, Warning::MaybeNotAliased { .. });
        assert_eq!(table.warnings.iter().any(doubts_rank), options.precision == Precision::Single, "{name}");
        for (group, error) in errors {
            assert_eq!(fits[group].as_ref().err(), Some(&error), "{name}");
            assert!(table_row(engine, &table, group).concat().iter().all(|value| value.is_nan()));
        }
        for (group, column) in [(3, 1), (4, 0)] {
            let (fit, [coefficients, std_errors, figures]) =
                (fits[group].as_ref().unwrap(), table_row(engine, &table, group));
            assert_eq!((fit.aliased(), figures[0], coefficients[1 + column]), (vec![column], 2.0, 0.0), "{name}");
            assert!(std_errors[1 + column].is_nan());
            Exact::of(&samples[group].without(&[column]), true).check(fit, 4.0, name);
        }
        assert!(fits[5].as_ref().unwrap().warnings().contains(&Warning::Saturated));
        assert!(table_row(engine, &table, 5)[1].iter().all(|value| value.is_nan()));
        for group in [0, 6, 8] {
            let exact = Exact::of(&samples[group], true);
            exact.check(fits[group].as_ref().unwrap(), 4.0, name);
            check_table(engine, &table, group, &exact, 4.0, name);
        }
    }
}

#[test]
fn scattered_groups_take_weights_robust_errors_a_ridge_and_sparse_rows() {
    let whole = Sample::easy(600, 3, false);
    let labels: Vec<u64> = (0..600).map(|row| [90, 7, 90, 3][row * row / 7 % 4]).collect();
    let (clusters, groups): (Vec<u64>, _) = ((0..600).map(|row| row % 11).collect(), Groups::from_labels(&labels));
    let mut weights: Vec<f64> =
        (0..600).map(|row| (row % 5) as f64 * if labels[row] == 7 { 1e-12 } else { 1.0 }).collect();
    let bad = labels.iter().rposition(|&label| label == 3).unwrap();
    weights[bad] = -1.0;
    assert_eq!(groups.labels(), [90, 7, 3]);
    let choices = [
        (Options::default(), Order::Columns),
        (Options::default().covariance(Covariance::Cluster), Order::Rows),
        (Options::default().ridge(2.0), Order::Rows),
        (Options::default().covariance(Covariance::Hc3), Order::Csc),
    ];
    for (options, order) in choices {
        let dressed = |rows: Rows<'static>, kept: &[usize]| {
            let rows = rows.weights(&Matrix::vector(kept.iter().map(|&row| weights[row]).collect::<Vec<_>>()));
            let labels = kept.iter().map(|&row| clusters[row]).collect::<Vec<_>>();
            if options.covariance == Covariance::Cluster { rows.cluster(labels) } else { rows }
        };
        for (name, engine) in all() {
            let all_rows =
                dressed(rows(&whole, order, Some(engine).filter(|_| name == "gpu")), &Vec::from_iter(0..600));
            let fits = engine.fit_groups(&all_rows, &groups, &options).unwrap();
            assert_eq!(fits[2].as_ref().err(), Some(&Error::NegativeWeight { row: bad as u64, weight: -1.0 }));
            for (fit, label) in fits.into_iter().zip([90, 7]) {
                let kept: Vec<usize> = (0..600).filter(|&row| labels[row] == label).collect();
                let (x, y) = (
                    kept.iter().flat_map(|&row| whole.row(row)).copied().collect(),
                    kept.iter().map(|&row| whole.y[row]).collect(),
                );
                let own = dressed(rows(&Sample { x, y, ..whole.clone() }, Order::Rows, None), &kept);
                let (fit, want) = (fit.unwrap(), CPU.fit_rows(own, &options).unwrap());
                let figures = |fit: &Fit| {
                    [
                        fit.coefficients()[0],
                        fit.sigma().unwrap(),
                        fit.std_errors()[1].unwrap_or(1.0),
                        fit.aic().unwrap(),
                    ]
                };
                let errors = figures(&fit).into_iter().zip(figures(&want)).map(|(got, want)| relative(Some(got), want));
                assert!(worst(errors) >= 9.0 && fit.n_obs() == want.n_obs(), "{name}\n{fit}\n{want}");
            }
        }
    }
}

#[test]
fn groups_span_many_bindings_and_one_may_be_most_of_the_data() {
    let samples = samples(&[vec![50; 300], vec![40_000], vec![21; 300]].concat(), 4, true);
    let (whole, groups) = stacked(&samples);
    let engine = with_limits(wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 17,
        max_compute_workgroups_per_dimension: 7,
        ..Default::default()
    });
    for (order, on) in [(Order::Rows, None), (Order::Rows, Some(&engine)), (Order::Columns, Some(&engine))] {
        let rows = rows(&whole, order, on);
        let (fits, table) = (
            engine.fit_groups(&rows, &groups, &Options::default()).unwrap(),
            engine.tabulate_groups(&rows, &groups, &Options::default()).unwrap(),
        );
        for (fit, sample) in fits.iter().zip(&samples) {
            assert!(agreement(&sample.fit(&CPU, &Options::default()), fit.as_ref().unwrap()) >= 4.0);
        }
        for group in [0, 299, 300, 301, 600] {
            check_table(&engine, &table, group, &Exact::of(&samples[group], true), 4.0, "small bindings");
        }
    }
}

#[test]
fn sizes_must_add_up_and_an_empty_group_is_its_own_error() {
    let rows = rows(&Sample::easy(20, 1, false), Order::Rows, None);
    for (_, engine) in all() {
        let fits = |sizes: [usize; 3]| engine.fit_groups(&rows, &Groups::from_sizes(sizes), &Options::default());
        assert!(matches!(fits([10, 0, 9]), Err(Error::Shape { expected: 20, found: 19, .. })));
        assert!(matches!(&fits([20, 0, 0]).unwrap()[..], [Ok(_), Err(Error::Empty { .. }), Err(Error::Empty { .. })]));
    }
}
