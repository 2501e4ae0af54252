//! The kernels for groups, which are checked together against the CPU engine's fit of each group.

use super::{assert_ran, pinned};
use crate::backend::gpu::{GroupBatch, GroupSweep, Member};
use crate::data::Design;
use crate::device::kernel::Kernel;
use crate::moments::{Scaling, X, Y};
use crate::number::Arithmetic;
use crate::tests::engines::{CPU, GPU};
use crate::tests::exact::worst;
use crate::tests::many::groups::{samples, stacked};
use crate::tests::sample::Order;
use crate::{Matrix, Number, Options, Variant};

/// The slopes and their standard errors.
fn slopes(GroupSweep { scaling, swept, .. }: GroupSweep, rows: usize) -> Vec<(f64, f64)> {
    let variance = swept.matrix.get(Y, Y).hi / (rows - scaling.columns() - 1) as f64;
    let slope = |slot: usize| {
        let units = scaling.scales[slot] / scaling.scales[Y];
        (swept.matrix.get(Y, slot).hi * units, (-swept.matrix.get(slot, slot).hi * variance).sqrt() * units)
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
        let (samples, mut stages) = (samples(&sizes, columns, as_f32), pinned(variant));
        let (whole, groups) = stacked(&samples);
        let ((x, y), scalings) = (whole.laid_out(order, on), vec![Scaling::identity(columns); 3]);
        let (design, members) =
            (Design::new(&x, &y, true).unwrap(), [0, 1, 2].map(|group| Member { group, rows: groups.span(group) }));
        let batch = GroupBatch {
            design: &design,
            members: &members,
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
            let want = sample.fit(&CPU, &Options::default()).terms();
            let errors = found.iter().rev().zip(want.iter().rev()).flat_map(|(&(estimate, std_error), term)| {
                let spread = term.std_error.unwrap();
                [(estimate - term.estimate).abs() / term.estimate.abs().max(spread), (std_error / spread - 1.0).abs()]
            });
            let digits = worst(errors);
            assert!(digits >= least && found.len() >= columns, "{}, k = {columns}: {digits:.1} digits", variant.name());
        }
    }
}
