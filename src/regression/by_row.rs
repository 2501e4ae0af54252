//! A fit's values for each row of its table, from one more pass.

use olsgpu_tables::design::ModelBatch;

use super::effects::Line;
use super::setup::{matrix, values};
use super::{TableFit, context, failure};
use crate::moments::Y;
use crate::{Error, Fit, Matrix, Options, Result, Rows};

/// Some consecutive rows of a table, from [`TableFit::residuals`]. Each list has NaN for a row that the fit did not use.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TableResiduals {
    /// Xβ with the intercept and any effects and offset, or for a family the mean that follows from it.
    pub fitted: Vec<f64>,
    /// The response less that.
    pub residuals: Vec<f64>,
    /// The diagonal of the hat matrix. Empty unless it was asked for.
    pub leverage: Vec<f64>,
    /// Empty if the fit has none.
    pub weights: Vec<f64>,
    /// What the rounding of each fitted value is relative to, unless that is the value itself.
    sizes: Vec<f64>,
    /// For a family, whose fitted values are linear predictors until they have been checked.
    responses: Vec<f64>,
}

/// What shows whether the rows are still those that were fitted, in the scaling's units.
#[derive(Default)]
struct Check {
    rows: u64,
    rss: f64,
    /// Of the fitted values.
    squares: f64,
    /// For a family: the rows so far that have every value, and the deviance in place of the RSS.
    given: u64,
}

impl Check {
    /// Turns linear predictors into means, and empties the rows that were dropped as separated.
    fn add_means(&mut self, fit: &Fit, separated: &[u64], found: &mut TableResiduals) {
        for (row, y) in std::mem::take(&mut found.responses).into_iter().enumerate().filter(|(_, y)| !y.is_nan()) {
            let eta = if separated.binary_search(&self.given).is_ok() { f64::NAN } else { found.fitted[row] };
            let (mean, weight) = (fit.family().mean(eta).0, found.weights.get(row).copied().unwrap_or(1.0));
            (found.fitted[row], found.residuals[row]) = (mean, y - mean);
            self.given += 1;
            if !eta.is_nan() && weight > 0.0 {
                self.rows += 1;
                self.rss += weight * fit.family().row(y, eta, false).deviance;
                self.squares += weight * (y + mean) * (1.0 + eta.abs());
            }
        }
    }

    fn add(&mut self, fit: &Fit, found: &mut TableResiduals) {
        if let Some(likelihood) = &fit.likelihood {
            return self.add_means(fit, &likelihood.separated, found);
        }
        let moments = &fit.system().moments;
        for row in (0..found.residuals.len())
            .filter(|&row| !found.residuals[row].is_nan() && found.weights.get(row) != Some(&0.0))
        {
            let weight = found.weights.get(row).map_or(1.0, |weight| weight * moments.row_counts.weight_scale);
            let [e, fitted] = [found.residuals[row], *found.sizes.get(row).unwrap_or(&found.fitted[row])]
                .map(|value| value * moments.scaling.scales[Y]);
            self.rows += 1;
            self.rss += weight * e * e;
            self.squares += weight * fitted * fitted;
        }
    }

    fn against(&self, fit: &Fit) -> Result<()> {
        let digits = fit.digits().min(fit.std_error_digits().unwrap_or(4.0)).min(8.0);
        let slack = 0.1f64.powf(digits - 1.0)
            * (fit.rss.hi.sqrt() + if fit.std_error_digits().is_some() { 1e-4 } else { 1.0 } * self.squares.sqrt());
        let has_moved = match &fit.likelihood {
            Some(found) => {
                (self.rss - found.deviance).abs() > 0.1f64.powf(digits - 1.0) * (found.deviance + 1e-4 * self.squares)
            }
            None => (self.rss.sqrt() - fit.rss.hi.sqrt()).abs() > slack,
        };
        let differs = self.rows != fit.n_obs() || has_moved;
        if differs { Err(Error::SourceChanged) } else { Ok(()) }
    }
}

impl Fit {
    /// What [`TableFit::residuals`] gives, for the rows that this fit was made from. Other rows are [`Error::SourceChanged`].
    pub fn own_rows(&self, rows: &Rows, leverage: bool) -> Result<TableResiduals> {
        let (mut found, mut check) = (self.of_rows(rows, leverage)?, Check::default());
        if self.likelihood.is_some() {
            let offset = rows.offset.as_ref().map(Matrix::to_vec).transpose()?.unwrap_or_default();
            found.fitted.iter_mut().zip(offset).for_each(|(fitted, offset)| *fitted += offset);
            found.responses = self.inverse().record.run(async |backend| backend.fetched(&rows.y).await?.to_vec())?;
        }
        check.add(self, &mut found);
        check.against(self).map(|()| found)
    }

    fn of_rows(&self, rows: &Rows, has_leverage: bool) -> Result<TableResiduals> {
        let (found, weights) = (
            self.linear_residuals(&rows.x, &rows.y)?,
            rows.weights.as_ref().map(Matrix::to_vec).transpose()?.unwrap_or_default(),
        );
        let mut leverage = if has_leverage { self.inverse().leverage(&rows.x)?.values } else { Vec::new() };
        leverage.iter_mut().zip(&weights).for_each(|(leverage, weight)| *leverage *= weight);
        Ok(TableResiduals {
            fitted: found.fitted,
            residuals: found.residuals,
            leverage,
            weights,
            ..TableResiduals::default()
        })
    }
}

impl TableFit {
    /// The fitted values and residuals of all the table's rows in order, and if asked their leverage, which a fit with
    /// effects, instruments or a family refuses.
    /// Of the options, the interrupt and the progress apply.
    ///
    /// It reads the table again. If that has changed since the fit, the last item is [`Error::SourceChanged`].
    pub fn residuals(
        &self,
        leverage: bool,
        options: &Options,
    ) -> impl Iterator<Item = Result<TableResiduals>> + Send + use<'_> {
        self.frames_with_residuals(leverage, options).map(|found| Ok(found?.1))
    }

    pub(super) fn frames_with_residuals(
        &self,
        leverage: bool,
        options: &Options,
    ) -> impl Iterator<Item = Result<(ModelBatch, TableResiduals)>> + Send + use<'_> {
        let mut frames = Some(self.design.data.apart(context(options)).frames("residuals"));
        let (mut check, line) =
            (Check::default(), Line::new(self.fit.coefficients().to_vec(), &self.fit.effects(), |&number| number));
        std::iter::from_fn(move || {
            let Some(frame) = frames.as_mut()?.next() else {
                frames = None;
                return check.against(&self.fit).err().map(Err);
            };
            let mut found = frame.map_err(failure).and_then(|frame| {
                let frame =
                    self.group.into_iter().fold(frame, |frame, group| frame.of_groups(|number| number == group));
                self.of_frame(&frame, leverage, line.as_ref()).map(|found| (frame, found))
            });
            match &mut found {
                Ok((_, found)) => check.add(&self.fit, found),
                Err(_) => frames = None,
            }
            Some(found)
        })
    }

    fn of_frame(&self, frame: &ModelBatch, has_leverage: bool, line: Option<&Line>) -> Result<TableResiduals> {
        has_leverage.then(|| self.fit.inverse().check_is_plain("the leverage")).transpose()?;
        let (encoding, mut used) = (&self.design.encoding, TableResiduals::default());
        for rows in encoding.cut(frame) {
            if let Some(line) = line {
                for ((fitted, size), y) in line
                    .fitted(encoding, frame, rows.clone())
                    .map_err(failure)?
                    .into_iter()
                    .zip(&frame.y[self.response][rows])
                {
                    used.fitted.push(fitted);
                    used.residuals.push(y - fitted);
                    used.sizes.push(size);
                }
                continue;
            }
            let x = matrix(encoding, encoding.x(frame, rows.clone()).map_err(failure)?, rows.len())?;
            let x = if encoding.instruments > 0 { x.some_columns(0..x.columns() - encoding.instruments) } else { x };
            let own = Rows::new(&x, &Matrix::vector(values(encoding, frame.y[self.response][rows.clone()].to_vec())));
            let own =
                frame.weights.iter().fold(own, |own, weights| own.weights(&Matrix::vector(&weights[rows.clone()])));
            let found = self.fit.of_rows(&own, has_leverage)?;
            used.fitted.extend(found.fitted);
            used.residuals.extend(found.residuals);
            used.leverage.extend(found.leverage);
        }
        used.fitted.iter_mut().zip(frame.offset.iter().flatten()).for_each(|(fitted, offset)| *fitted += offset);
        Ok(TableResiduals {
            fitted: frame.spread(used.fitted),
            residuals: frame.spread(used.residuals),
            sizes: if line.is_some() { frame.spread(used.sizes) } else { Vec::new() },
            responses: self
                .fit
                .likelihood
                .iter()
                .flat_map(|_| frame.spread(frame.y[self.response].iter().copied()))
                .collect(),
            leverage: if has_leverage { frame.spread(used.leverage) } else { Vec::new() },
            weights: frame.weights.as_ref().map(|weights| frame.spread(weights.iter().copied())).unwrap_or_default(),
        })
    }
}
