//! The kernels for groups, windows and responses, which are checked against the CPU engine's fit of each.

use super::{Case, assert_dot, assert_ran, pinned};
use crate::backend::gpu::{GroupBatch, GroupSweep, share_of};
use crate::data::{Design, Groups, Member, Series};
use crate::device::Copies;
use crate::device::kernel::Kernel;
use crate::moments::{MergedMoments, Scaling, WindowRules, X, Y};
use crate::number::{Arithmetic, DoubleDouble};
use crate::solve::system::between;
use crate::tests::engines::{CPU, GPU};
use crate::tests::exact::worst;
use crate::tests::many::groups::{samples, stacked};
use crate::tests::sample::{Order, Sample};
use crate::{Covariance, Matrix, Number, Options, Variant, Window};

/// The slopes and their standard errors.
fn slopes(GroupSweep { scaling, swept, scores, .. }: GroupSweep, rows: usize) -> Vec<(f64, f64)> {
    let variance = swept.matrix.get(Y, Y).hi / (rows - scaling.columns() - 1) as f64;
    let slope = |slot: usize| {
        let units = scaling.scales[slot] / scaling.scales[Y];
        let row = (0..swept.kept.len())
            .filter(|&other| other != Y)
            .map(|other| (other, swept.matrix.get(slot, other)))
            .collect();
        let robust = scores.as_ref().map(|(gram, _)| between(&row, &row, |i, j| gram.sums.get(i, j)).hi);
        (
            swept.matrix.get(Y, slot).hi * units,
            robust.unwrap_or(-swept.matrix.get(slot, slot).hi * variance).sqrt() * units,
        )
    };
    (X..swept.kept.len()).map(slope).collect()
}

pub async fn fits(variant: &'static Variant) {
    let (input, number) = (variant.input(), variant.number());
    let product = if variant.kernel == Kernel::GroupSweep { input } else { number };
    let arithmetic = Arithmetic { product, wide: if number == Number::F32 { Number::F64 } else { number } };
    // No buffer holds two f32, so those come from the host.
    let (as_f32, on) = (input == Number::F32, Some(&*GPU).filter(|_| input != Number::F32x2));
    let least = match (product, variant.kernel) {
        (Number::F32, _) => 4.0,
        (Number::F32x2, _) => 7.0,
        (_, Kernel::GroupTable) if as_f32 => 7.0,
        _ => 10.0,
    };
    let cases =
        [(1, [5, 2049, 18], Order::Gaps), (8, [33, 40, 1030], Order::Rows), (64, [300, 401, 302], Order::Columns)];
    for (columns, sizes, order) in cases {
        let is_robust = variant.kernel == Kernel::GroupScores || (variant.kernel == Kernel::GroupTable && columns > 1);
        let covariance =
            [Covariance::Classical, [Covariance::Hc3, Covariance::Hc2][columns / 64]][usize::from(is_robust)];
        let columns = if columns == 64 && variant.k_bucket() < 64 {
            variant.k_bucket() - 1
        } else {
            columns.min(variant.k_bucket())
        };
        let (samples, mut stages) = (samples(&sizes, columns, as_f32), pinned(variant));
        let (whole, groups) = stacked(&samples);
        let ((x, y), scalings) = (whole.laid_out(order, on), vec![Scaling::identity(columns); 3]);
        let (design, members) =
            (Design::new(&x, &y, true).unwrap(), [0, 1, 2].map(|group| Member { group, rows: groups.span(group) }));
        let batch = GroupBatch {
            design: &design,
            share: &share_of(members.into(), Copies::default()),
            covariance,
            stored: x.number(),
            scalings: on.is_none().then_some(&scalings),
        };
        let found: Vec<Vec<(f64, f64)>> = if variant.kernel == Kernel::GroupTable {
            let (terms, width) = (columns + 1, 2 * columns + 5);
            let table = stages.table(3, width, input).await.unwrap();
            stages.clear_doubts(&table);
            stages.tabulate(&table, &batch, arithmetic, 7.0).await.unwrap();
            assert_eq!(stages.doubts(&table).await.unwrap(), [0usize; 0], "{}", variant.name());
            let values = GPU.download(&Matrix::row_major(table.values(), 3, width).unwrap()).unwrap().to_vec().unwrap();
            values.chunks(width).map(|row| (0..terms).map(|term| (row[term], row[terms + term])).collect()).collect()
        } else {
            stages.sweep_groups(&batch, arithmetic, |group, sweep| slopes(sweep, sizes[group])).await.unwrap()
        };
        assert_ran(&stages, variant);
        for (found, sample) in found.iter().zip(&samples) {
            let want = sample.fit(&CPU, &Options::default().covariance(covariance)).terms();
            let errors = found.iter().rev().zip(want.iter().rev()).flat_map(|(&(estimate, std_error), term)| {
                let spread = term.std_error.unwrap();
                [(estimate - term.estimate).abs() / term.estimate.abs().max(spread), (std_error / spread - 1.0).abs()]
            });
            let digits = worst(errors);
            assert!(digits >= least && found.len() >= columns, "{}, k = {columns}: {digits:.1} digits", variant.name());
        }
    }
}

/// In several pieces, each from several chunks.
pub async fn gather(variant: &'static Variant) {
    let (sample, mut stages) = (Sample::easy(700, 3, variant.input() == Number::F32), pinned(variant));
    let order: Vec<usize> = (0..700).map(|place| place * 3 % 700).collect();
    stages.submit_work = 1e4;
    for layout in [Order::Gaps, Order::Columns] {
        let (x, y) = sample.laid_out(layout, Some(&GPU));
        let found = stages.gather(&Design::new(&x, &y, true).unwrap(), &order).await.unwrap();
        let want = sample.take(order.iter().copied());
        assert_eq!(found.map(|matrix| GPU.download(&matrix).unwrap().to_vec().unwrap()), [want.x, want.y]);
    }
    assert_ran(&stages, variant);
}

/// No line of well-behaved rows is left to the host.
pub async fn windows(variant: &'static Variant) {
    for (columns, window, order) in
        [(1, Window::Rolling(9), Order::Gaps), (variant.k_bucket(), Window::Expanding(70), Order::Rows)]
    {
        let (sample, mut stages) = (Sample::easy(250, columns, variant.input() == Number::F32), pinned(variant));
        let ((x, y), groups) = (sample.laid_out(order, Some(&GPU)), Groups::from_sizes([140, 5, 105]));
        let rules = WindowRules { terms: columns + 1, intercept: true, stored: x.number(), most_error: 1e-9 };
        let (series, mut lines) = (Series::new(&groups, window, columns + 1), vec![0.0; 250 * rules.width()]);
        assert!(stages.windows(&Design::new(&x, &y, true).unwrap(), series, rules, &mut lines).await.unwrap());
        for (start, row) in series.each().flat_map(|(start, ends)| ends.step_by(3).map(move |row| (start, row))) {
            let fit = sample.take(series.first_row(start, row)..row + 1).fit(&CPU, &Options::default());
            let others = fit.std_errors().iter().copied().chain([fit.sigma(), fit.r_squared()]).flatten();
            let (line, want) = (&lines[row * rules.width()..], fit.coefficients().iter().copied().chain(others));
            let digits = worst(want.zip(line).map(|(want, got)| (got - want).abs() / want.abs().max(0.1)));
            assert!(digits > 11.0 && rules.is_done(line), "{}, row {row}: {digits:.1} digits", variant.name());
        }
        assert_ran(&stages, variant);
    }
}

/// Few responses and more than a workgroup takes, on one panel of X and on two.
pub async fn cross(variant: &'static Variant) {
    for (columns, responses, order, weighted) in
        [(1, 2, Order::Gaps, true), (37, 530, Order::Columns, false), (32, 9, Order::Rows, true)]
    {
        let (case, mut stages) = (Case::new(variant.input(), 211, columns), pinned(variant));
        stages.workgroups = 12;
        let further = Sample::easy(211, responses, variant.input() == Number::F32);
        let (x, y) = (case.sample.laid_out(order, Some(&GPU)).0, further.laid_out(order, Some(&GPU)).0);
        let (design, weights) = case.design(&x, &y, weighted);
        let found = stages.cross(&design, variant.number()).await.unwrap();
        for response in [0, responses / 2, responses - 1] {
            let MergedMoments { sums, scaling, .. } = found.of(response).unwrap();
            let z = |row: usize, slot: usize| {
                let value = [1.0, further.row(row)[response]]
                    .get(slot)
                    .copied()
                    .unwrap_or_else(|| case.sample.row(row)[slot - X]);
                DoubleDouble::from_sum(value * scaling.scales[slot], -scaling.centres[slot])
            };
            for slot in 0..X + columns {
                let terms = (0..211).map(|row| (weights[row] * z(row, Y), z(row, slot)));
                assert_dot(sums.get(Y, slot), terms, variant.number(), &|| {
                    format!("{} ({response}, {slot})", variant.name())
                });
            }
        }
        assert_ran(&stages, variant);
    }
}
