//! The kernels for groups, which are checked together through the fits that they give.

use super::super::engines::GPU;
use super::super::exact::{Exact, agreement};
use super::super::many::groups::{check_table, samples, stacked};
use super::super::sample::Order;
use crate::kernel::Kernel;
use crate::tests::engines::CPU;
use crate::{Number, Options, Precision, Rows, Variant};

pub fn fits(variant: &'static Variant) {
    let product = if variant.kernel == Kernel::GroupSweep { variant.input() } else { variant.number() };
    let (precision, least) =
        if product == Number::F32 { (Precision::Single, 4.0) } else { (Precision::of(product), 7.0) };
    let options = Options::default().precision(precision).pin(variant);
    let (as_f32, on) = (variant.input() == Number::F32, Some(&*GPU).filter(|_| variant.input() != Number::F32x2));
    let check_ran = |kernels: &[crate::KernelRun]| {
        let names: Vec<&str> = kernels.iter().map(|run| run.name).collect();
        assert!(
            names.contains(&variant.name()) && names.iter().all(|name| !name.starts_with("gram")),
            "{}: {names:?}",
            variant.name()
        );
    };
    for (columns, sizes, order) in
        [(1, [5, 2049, 18], Order::Gaps), (8, [33, 40, 1030], Order::Rows), (64, [300, 401, 302], Order::Columns)]
    {
        let samples = samples(&sizes, columns, as_f32);
        let (whole, groups) = stacked(&samples);
        let (x, y) = whole.laid_out(order, on);
        if variant.kernel == Kernel::GroupTable {
            let table = GPU.tabulate_groups(&Rows::new(&x, &y), &groups, &options).unwrap();
            check_ran(&table.kernels);
            for (group, sample) in samples.iter().enumerate() {
                let exact = if columns < 64 {
                    Exact::of(sample, true)
                } else {
                    Exact::like(&sample.fit(&CPU, &Options::default()))
                };
                check_table(&GPU, &table, group, &exact, least, variant.name());
            }
            continue;
        }
        for (fit, sample) in GPU.fit_groups(&Rows::new(&x, &y), &groups, &options).unwrap().iter().zip(&samples) {
            let (fit, want) = (fit.as_ref().unwrap(), sample.fit(&CPU, &Options::default()));
            check_ran(fit.kernels());
            let digits = agreement(&want, fit);
            assert!(
                digits >= least.max(fit.digits() - 1.0),
                "{}, k = {columns}: {digits:.1} digits of {}",
                variant.name(),
                fit.digits()
            );
        }
    }
}
