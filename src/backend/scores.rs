//! The passes behind a robust covariance. A value for each row stays where the rows are.

use super::passes::Route;
use super::{Backend, Column, cpu};
use crate::Result;
use crate::data::{Design, MOST_FACTOR_ROWS, Matrix, Rows};
use crate::device::Region;
use crate::moments::{Gaps, Runs, Scaling, ScoreGram, Scores, Scoring, Symmetric, X};
use crate::number::{Arithmetic, Number, Rounding};

/// The most values of scores that are on the host at once.
const HOST_VALUES: usize = 1 << 22;
/// Roughly the n·k² that the CPU takes between two chances to abandon the work.
const CPU_WORK: usize = 1 << 36;

/// Rows with the factor that makes each one's score.
pub struct Scored<'a> {
    /// Without its weights, which the factors include.
    design: Design<'a>,
    scaling: &'a Scaling,
    factors: Column,
    pub gaps: Gaps,
}

impl Backend<'_> {
    /// Whether a pass can sum windows of so many of these rows. Otherwise the host slides them over the rows' scores.
    pub fn sums_windows(&self, design: &Design, length: usize) -> bool {
        length <= Runs::LONGEST_WINDOW && !design.x.is_sparse()
    }

    /// The most rows to score at once, if their scores are then summed in windows of this length, or of 1.
    pub async fn most_scored(
        &mut self,
        (design, scaling): (&Design<'_>, &Scaling),
        wide: Number,
        length: usize,
    ) -> Result<usize> {
        let slots = X + design.columns();
        let width = design.shape().row_entries.map_or(slots, |entries| ((entries + 2.0) * length as f64) as usize);
        let on_host = if self.sums_windows(design, length) { usize::MAX } else { HOST_VALUES / width.min(slots) };
        let most = match self.route(design, scaling)? {
            Route::Cpu(_) => CPU_WORK / slots.pow(2),
            Route::Gpu(stages) => stages.most_scored(design, scaling, wide).await?,
            Route::SparseCpu(_) | Route::SparseGpu(..) => usize::MAX,
        };
        Ok(most.min(on_host).min(MOST_FACTOR_ROWS))
    }

    pub async fn score<'a>(&mut self, design: &Design<'a>, scoring: &Scoring<'a>) -> Result<Scored<'a>> {
        let (scaling, unweighted) = (scoring.line.scaling, design.unweighted());
        let ratio = scoring.weight_scale / design.row_counts().weight_scale;
        let (factors, gaps) = match self.route(design, scaling)? {
            Route::Cpu(data) => {
                let (factors, gaps) = cpu::scores::factors(data, scoring, ratio);
                (Column::Host(factors), gaps)
            }
            Route::Gpu(stages) => {
                let (factors, gaps) = stages.score_factors(design, scoring, ratio).await?;
                (Column::Device(factors), gaps)
            }
            // Sparse rows are standardised on the host, wherever they are summed.
            Route::SparseCpu(_) | Route::SparseGpu(..) => {
                let by_row = self.residuals(&unweighted, &scoring.line, true).await?.by_row;
                let leverage =
                    if scoring.power > 0 { self.leverage(&unweighted, &scoring.b).await? } else { Vec::new() };
                let mut gaps = Gaps::NONE;
                let factor = |(row, &(_, e)): (usize, &(_, f64))| {
                    let weight = design.weights.as_ref().map_or(1.0, |weights| weights.view().get(row) * ratio);
                    scoring.factor(weight, e, leverage.get(row).copied().unwrap_or(0.0), &mut gaps)
                };
                (Column::Host(by_row.iter().enumerate().map(factor).collect()), gaps)
            }
        };
        Ok(Scored { design: unweighted, scaling, factors, gaps })
    }

    /// The gram of the scores themselves, whose factors are in the product type.
    pub async fn gram_of_scores(&mut self, scored: &Scored<'_>, arithmetic: Arithmetic) -> Result<ScoreGram> {
        let Scored { design, scaling, .. } = scored;
        let (sums, rounding) = match self.route(design, scaling)? {
            Route::Cpu(data) => {
                cpu::gram(cpu::Data { factors: Some(scored.factors.on_host()), ..data }, arithmetic).await
            }
            Route::Gpu(stages) => {
                stages.gram_of_scores((design, scaling), scored.factors.on_device(), arithmetic).await?
            }
            Route::SparseCpu(_) | Route::SparseGpu(..) => {
                let squares: Vec<f64> = scored.factors.on_host().iter().map(|factor| factor * factor).collect();
                if !squares.iter().all(|square| square.is_finite()) {
                    return Err(crate::Error::OutOfRange { term: "a residual".to_owned() });
                }
                let weighted = Design::of(&Rows::new(&design.x, &design.y).weights(&Matrix::vector(squares)), true, 0)?;
                let (sums, rounding) = self.host_gram(&weighted, Scaling::clone(scaling), arithmetic).await?;
                let unscale = 1.0 / weighted.row_counts().weight_scale;
                (Symmetric::from_fn(sums.order, true, |i, j| sums.get(i, j).scaled(unscale)), rounding)
            }
        };
        Ok(ScoreGram { sums, rounding, product: arithmetic.product, count: design.rows(), of_sums: false })
    }

    /// The sum of the scores in each run. Their factors are in the wide type.
    pub async fn score_sums(&mut self, scored: &Scored<'_>, wide: Number, runs: &Runs<'_>) -> Result<Scores> {
        let Scored { design, scaling, .. } = scored;
        match self.route(design, scaling)? {
            Route::Cpu(data) => {
                let slots = X + design.columns();
                let mut values = vec![0.0; runs.count() * slots];
                cpu::scores::Scored { data, factors: scored.factors.on_host() }.sums(runs, 0, &mut values);
                Ok(Scores::dense(slots, values))
            }
            Route::Gpu(stages) => stages.score_sums((design, scaling), (scored.factors.on_device(), wide), runs).await,
            Route::SparseCpu(z) | Route::SparseGpu(_, z) => {
                Ok(cpu::sparse::score_sums(&z, scored.factors.on_host(), runs))
            }
        }
    }

    /// Where to add up so many clusters' sums over several pieces, if these rows are on the device and it has room.
    pub async fn cluster_totals(&mut self, design: &Design<'_>, wide: Number, count: usize) -> Result<Option<Region>> {
        match self.gpu().filter(|_| design.shape().resident && wide.uses_f64()) {
            Some(stages) => stages.cluster_totals(count, design.columns()).await,
            None => Ok(None),
        }
    }

    /// One piece's sums for those totals.
    pub async fn held_score_sums(&mut self, scored: &Scored<'_>, wide: Number, runs: &Runs<'_>) -> Result<Region> {
        self.stages().held_score_sums((&scored.design, scored.scaling), (scored.factors.on_device(), wide), runs).await
    }

    pub async fn gram_of_totals(
        &mut self,
        totals: &Region,
        (count, columns): (usize, usize),
        wide: Number,
    ) -> Result<ScoreGram> {
        let (sums, rounding) = self.stages().gram_of_totals(totals, columns, wide).await?;
        Ok(ScoreGram { sums, rounding, product: wide, count, of_sums: true })
    }

    /// The gram of the sum of the scores in each run, of which there must be some.
    pub async fn gram_of_runs(&mut self, scored: &Scored<'_>, wide: Number, runs: &Runs<'_>) -> Result<ScoreGram> {
        let Scored { design, scaling, .. } = scored;
        let (sums, rounding) = match self.route(design, scaling)? {
            Route::Cpu(data) => {
                cpu::scores::Scored { data, factors: scored.factors.on_host() }.gram_of_sums(runs, wide).await
            }
            Route::Gpu(stages) => {
                stages.gram_of_sums((design, scaling), (scored.factors.on_device(), wide), runs).await?
            }
            Route::SparseCpu(_) | Route::SparseGpu(..) => {
                let sums = self.score_sums(scored, wide, runs).await?;
                return self.gram_of_sums(&sums, wide).await;
            }
        };
        Ok(ScoreGram { sums, rounding, product: wide, count: runs.count(), of_sums: true })
    }

    /// The same for sums that are on the host. They have no scaling to keep them within the range of a narrow type.
    pub async fn gram_of_sums(&mut self, sums: &Scores, wide: Number) -> Result<ScoreGram> {
        let (unscaled, count) = (Scaling::identity(sums.slots - X), sums.rows());
        let (sums, rounding) = self.host_gram(&sums.design()?, unscaled, Arithmetic::uniform(wide)).await?;
        Ok(ScoreGram { sums, rounding, product: wide, count, of_sums: true })
    }

    async fn host_gram(
        &mut self,
        design: &Design<'_>,
        scaling: Scaling,
        arithmetic: Arithmetic,
    ) -> Result<(Symmetric, Rounding)> {
        let summed = self.gram(design, Some(scaling), arithmetic, false).await?;
        Ok((self.read_sums(summed.sums).await?, summed.moments.rounding))
    }
}
