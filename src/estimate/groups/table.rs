//! The groups' main figures as matrices, which stay on the device if the rows are there.

use super::Job;
use crate::backend::Backend;
use crate::backend::gpu::GroupBatch;
use crate::data::{Matrix, Rows, Share, Values};
use crate::device::kernel::KernelRun;
use crate::inference::Fit;
use crate::number::Number;
use crate::solve::policy::Standard;
use crate::{Error, Result, Warning};

/// From [`Engine::tabulate_groups`](crate::Engine::tabulate_groups). Each matrix has a row for each group, and all are views of the same values.
///
/// They are f32 if X and y are, and on the device if X is dense and there. What is undefined is NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupTable {
    /// As [`Fit::coefficients`]. An aliased column's is zero, and has no standard error.
    pub coefficients: Matrix<'static>,
    /// As [`Fit::std_errors`].
    pub std_errors: Matrix<'static>,
    /// As [`Fit::rank`].
    pub rank: Matrix<'static>,
    /// As [`Fit::sigma`].
    pub sigma: Matrix<'static>,
    /// As [`Fit::digits`], and at most 7 in f32.
    pub digits: Matrix<'static>,
    /// The position of each group that could not be fitted, and why. Its row is NaN.
    pub errors: Vec<(usize, Error)>,
    /// The groups that fall short of the digits that were aimed at, or whose rank is in doubt.
    pub warnings: Vec<(usize, Warning)>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

/// What the host has of the table.
#[derive(Default)]
struct Entries {
    rows: Vec<(usize, Vec<f64>)>,
    errors: Vec<(usize, Error)>,
    warnings: Vec<(usize, Warning)>,
    kernels: Vec<KernelRun>,
}

/// The order of templates/group/table.wgsl.tera.
fn row(fit: &Fit, number: Number) -> Result<Vec<f64>> {
    let defined = |value: Option<f64>| value.unwrap_or(f64::NAN);
    let figures =
        [fit.rank() as f64, defined(fit.sigma()), fit.digits().min(if number == Number::F32 { 7.0 } else { 15.0 })];
    let std_errors = fit.std_errors().iter().copied().map(defined);
    let row: Vec<f64> = fit.coefficients().iter().copied().chain(std_errors).chain(figures).collect();
    let is_lost = |value: &f64| number == Number::F32 && value.is_normal() && !(*value as f32).is_normal();
    if row.iter().any(is_lost) { Err(Error::BeyondF32) } else { Ok(row) }
}

impl Job<'_, '_> {
    fn width(&self) -> usize {
        2 * self.terms() + 3
    }

    fn entries(&self, mut fits: Vec<(usize, Result<Fit>)>) -> Entries {
        let mut entries = Entries::default();
        fits.sort_by_key(|(group, _)| *group);
        for (group, fit) in fits {
            let found = fit.and_then(|fit| {
                entries.warnings.extend(
                    fit.warnings().iter().filter(|warning| warning.is_doubt()).map(|warning| (group, warning.clone())),
                );
                let unlisted = |run: &&KernelRun| entries.kernels.iter().all(|known| known.name != run.name);
                let more: Vec<KernelRun> = fit.kernels().iter().filter(unlisted).cloned().collect();
                entries.kernels.extend(more);
                row(&fit, self.shape.number())
            });
            let or_missing = |error| {
                entries.errors.push((group, error));
                vec![f64::NAN; self.width()]
            };
            entries.rows.push((group, found.unwrap_or_else(or_missing)));
        }
        entries
    }

    /// The whole table through the kernels, with the rows of the groups that they left.
    async fn on_device(&self) -> Result<(Values<'static>, Entries)> {
        let mut backend = self.backend();
        let table = backend.stages().table(self.count(), self.width(), self.shape.number()).await?;
        let attempt = async |backend: &mut Backend<'_>, batches: &[Share], arithmetic, standard: Standard| {
            backend.stages().clear_doubts(&table);
            let (stored, covariance) = (self.shape.stored, self.options.covariance);
            for share in batches {
                let batch = GroupBatch { design: &self.all, share, stored, scalings: None, covariance };
                backend.stages().tabulate(&table, &batch, arithmetic, standard.aim).await?;
            }
            backend.stages().doubts(&table).await
        };
        let left = self.in_rounds(&mut backend, attempt).await?;
        let mut entries = self.entries(self.one_by_one(left).await?);
        backend.stages().amend(&table, &entries.rows).await?;
        let alone = std::mem::replace(&mut entries.kernels, backend.kernels());
        KernelRun::combine(&mut entries.kernels, &alone);
        Ok((table.values(), entries))
    }

    pub async fn table(&self, given: &Rows<'_>) -> Result<GroupTable> {
        if self.options.has_instruments() {
            return Err(crate::Error::Unavailable { what: "a table of groups", with: "instruments" });
        }
        let (count, terms, width, number) = (self.count(), self.terms(), self.width(), self.shape.number());
        let home = self.place.gpu.as_ref().filter(|_| given.is_on_device());
        let is_bindable = home.is_some_and(|gpu| (count * width * number.bytes()) as u64 <= gpu.caps.binding_bytes);
        let (whole, entries) = if is_bindable && self.suits_kernels() && self.shape.resident && !self.shape.weighted {
            let (values, entries) = self.on_device().await?;
            (Matrix::row_major(values, count, width)?, entries)
        } else {
            let entries = self.entries(self.fits().await?.into_iter().enumerate().collect());
            let values = entries.rows.iter().flat_map(|(_, row)| row).copied().collect();
            let mut whole = Matrix::row_major(Values::rounded(values, number), count, width)?;
            if let Some(gpu) = home {
                let mut backend = Backend::new(&self.place, self.options);
                whole = backend.stages().upload(&whole, number, gpu.clone()).await?;
            }
            (whole, entries)
        };
        let [rank, sigma, digits] = [0, 1, 2].map(|at| whole.some_columns(2 * terms + at..2 * terms + at + 1));
        let (coefficients, std_errors) = (whole.some_columns(0..terms), whole.some_columns(terms..2 * terms));
        let Entries { errors, warnings, kernels, .. } = entries;
        Ok(GroupTable { coefficients, std_errors, rank, sigma, digits, errors, warnings, kernels })
    }
}
