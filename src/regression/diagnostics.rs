//! Checks of a fit's assumptions, from one more pass over its rows.

use super::setup::matrix;
use super::{TableFit, failure};
use crate::backend::{Backend, Place};
use crate::data::{Design, Names};
use crate::inference::ChiSquaredTest;
use crate::moments::{MergedMoments, Y};
use crate::number::{Arithmetic, Number};
use crate::solve::gather::{pool, swept};
use crate::solve::policy::solve_sums;
use crate::{Diagnostics, Fit, Inflation, Matrix, Options, Result, Rows};

/// The sums so far. The residuals are over σ, and times the roots of their weights.
struct Pass<'f> {
    fit: &'f Fit,
    /// None if the fit has no residuals to look at.
    sigma: Option<f64>,
    /// Of their squares on X.
    moments: Option<MergedMoments>,
    squares: f64,
    changes: f64,
    last: Option<f64>,
}

impl<'f> Pass<'f> {
    fn new(fit: &'f Fit) -> Self {
        let is_exact = fit.warnings().contains(&crate::Warning::ExactFit);
        let sigma = fit.sigma().filter(|&sigma| sigma > 0.0 && !is_exact);
        Self { fit, sigma, moments: None, squares: 0.0, changes: 0.0, last: None }
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::uniform(self.fit.system().moments.arithmetic.wide.max(Number::F64))
    }

    /// A residual is NaN in a row that the fit did not use.
    fn add(&mut self, x: &Matrix, residuals: &[f64], weights: Option<&[f64]>, options: &Options) -> Result<()> {
        let (mut squares, mut used) = (vec![0.0; residuals.len()], vec![0.0; residuals.len()]);
        for (row, residual) in residuals.iter().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            if !residual.is_nan() && weight > 0.0 {
                let e = residual * weight.sqrt() / self.sigma.unwrap_or(1.0);
                (squares[row], used[row]) = (e * e, 1.0);
                self.squares += e * e;
                self.changes += (e - self.last.replace(e).unwrap_or(e)).powi(2);
            }
        }
        if self.fit.instrumented.is_some() || !used.contains(&1.0) {
            return Ok(());
        }
        let rows = Rows::new(x, &Matrix::vector(squares)).weights(&Matrix::vector(used));
        let (design, arithmetic, host) = (Design::of(&rows, true, 0)?, self.arithmetic(), Place::default());
        let mut backend = Backend::new(&host, options);
        options.block_on(pool(&mut self.moments, &mut backend, &design, &Names::default(), arithmetic))
    }

    fn breusch_pagan(&self, pooled: &MergedMoments) -> Result<Option<ChiSquaredTest>> {
        let (host, options) = (Place::default(), Options::default());
        let mut backend = Backend::new(&host, &options);
        if pooled.row_counts.rows <= pooled.scaling.columns() as u64 + 1 {
            return Ok(None);
        }
        let (system, solution) = options.block_on(async {
            let summed = swept(&mut backend, pooled, &options, self.arithmetic()).await?;
            solve_sums(&mut backend, summed, &options).await
        })?;
        // Squares that differ only by their rounding say nothing.
        let varies = solution.tss.hi > 1e-20 * system.moments.mass().hi * system.moments.scaling.scales[Y].powi(2);
        let statistic = pooled.row_counts.rows as f64 * ((solution.tss - solution.rss) / solution.tss).hi;
        Ok(ChiSquaredTest::new(statistic, system.rank() as u64 - 1).filter(|_| varies))
    }

    fn finish(self) -> Result<Diagnostics> {
        let (system, names) = (self.fit.system(), &self.fit.inverse().record.options.names);
        let named = |(slot, vif): (usize, Option<f64>)| Some(Inflation { name: names.of(slot), vif: vif? });
        Ok(Diagnostics {
            vif: system.terms().zip(self.fit.variance_inflation()).filter_map(named).collect(),
            breusch_pagan: self.moments.as_ref().map(|pooled| self.breusch_pagan(pooled)).transpose()?.flatten(),
            durbin_watson: (self.squares > 0.0).then(|| self.changes / self.squares),
        })
    }
}

impl Fit {
    /// What [`TableFit::diagnostics`] gives, for the rows that this fit was made from.
    pub fn diagnostics(&self, rows: &Rows) -> Result<Diagnostics> {
        let (mut pass, record) = (Pass::new(self), &self.inverse().record);
        if pass.sigma.is_some() {
            let found = self.own_rows(rows, false)?;
            let is_held = rows.x.buffer().is_some();
            let x = if is_held {
                record.run(async |backend| backend.stages().download(&rows.x).await)?
            } else {
                rows.x.clone()
            };
            pass.add(&x, &found.residuals, rows.weights.as_ref().map(|_| &found.weights[..]), &record.options)?;
        }
        pass.finish()
    }
}

impl TableFit {
    /// Variance inflation factors, and from one more pass the Breusch-Pagan and Durbin-Watson statistics.
    /// Of the options, the interrupt and the progress apply.
    pub fn diagnostics(&self, options: &Options) -> Result<Diagnostics> {
        let (mut pass, encoding) = (Pass::new(&self.fit), &self.design.encoding);
        for found in pass.sigma.map(|_| self.frames_with_residuals(false, options)).into_iter().flatten() {
            let (frame, found) = found?;
            for rows in encoding.cut(&frame) {
                let x = matrix(encoding, encoding.x(&frame, rows.clone()).map_err(failure)?, rows.len())?;
                let residuals: Vec<f64> = frame.used[rows.clone()].iter().map(|&row| found.residuals[row]).collect();
                pass.add(&x, &residuals, frame.weights.as_ref().map(|weights| &weights[rows]), options)?;
            }
        }
        pass.finish()
    }
}
