//! A model's predictions for new rows, through the projection kernels.

use super::Model;
use crate::backend::{Backend, Router};
use crate::data::{Design, Matrix};
use crate::device::kernel::KernelRun;
use crate::error::check_count;
use crate::moments::{LinearPredictor, RowTransform, Scaling, Y, triangle_index};
use crate::number::{DoubleDouble, Family, Number, distributions, rounded, unit_roundoff, unit_scale};
use crate::options::{Options, Precision};
use crate::solve::policy;
use crate::solve::policy::LEAST_DIGITS;
use crate::solve::system::digits;
use crate::{Error, Result, Warning};

/// Predictions by row, from [`Engine::predict`](crate::Engine::predict).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// Xβ with the intercept, or for a family the mean that follows from it, unless the [link's scale](Options::link_scale) was asked for.
    pub fitted: Vec<f64>,
    /// The standard error of each, under the fit's covariance.
    pub std_errors: Vec<Option<f64>>,
    /// What to know before trusting them.
    pub warnings: Vec<Warning>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
    /// That of a new row, which only least squares has.
    sigma: Option<f64>,
    df: u64,
    /// If those are means: the family, and each row's linear predictor and its standard error.
    link: Option<(Family, Vec<Linear>)>,
}

type Linear = (f64, Option<f64>);

impl Model {
    pub(crate) async fn predict(&self, router: &Router, x: &Matrix<'_>, options: &Options) -> Result<Prediction> {
        let (parts, design) = (&self.0, Design::without_response(x, false)?);
        check_count("the number of columns of X", parts.names.len(), x.columns())?;
        let options = options.clone().names(&parts.names);
        let place = router.place(design.shape(), &options);
        let scaling =
            Scaling { scales: parts.scales.clone(), centres: parts.centres.clone(), ..Scaling::identity(x.columns()) };
        let (y_scale, y_centre, scaling) =
            (scaling.scales[Y], DoubleDouble::from(scaling.centres[Y]), scaling.without_response());
        // Brings the covariance into the range of f32.
        let unit = unit_scale(parts.covariance.iter().fold(1e-300, |most, entry| entry.abs().max(most)), Number::F64);
        let entry = |i: usize, j: usize| {
            let index = triangle_index(parts.scales.len(), i, j);
            DoubleDouble { hi: parts.covariance[index], lo: parts.covariance_low.get(index).copied().unwrap_or(0.0) }
                .scaled(unit)
        };
        let attempt = async |backend: &mut Backend<'_>| {
            let precision = if parts.covariance_low.is_empty() { Precision::Double } else { Precision::Extended };
            let number = policy::start(backend, design.shape(), precision, precision).await?.wide;
            let beta: Vec<DoubleDouble> =
                parts.coefficients.iter().map(|&[hi, lo]| rounded(DoubleDouble { hi, lo }, number)).collect();
            let line = LinearPredictor { scaling: &scaling, number, beta: &beta, mean_y: DoubleDouble::ZERO };
            let by_row = backend.residuals(&design, &line, true).await?.by_row;
            let fitted: Vec<f64> = by_row.into_iter().map(|(fitted, _)| (fitted + y_centre).hi / y_scale).collect();
            let variances =
                backend.leverage(&design, &RowTransform { scaling: &scaling, number, entry: &entry }).await?;
            if !fitted.iter().chain(&variances).all(|value| value.is_finite()) {
                backend.exact_ranges(&design, &options.names).await?;
                return Err(Error::OutOfRange { term: "a prediction".to_owned() });
            }
            // The size of each variance's terms, where their rounding could matter.
            let is_narrowed = precision == Precision::Extended && number != Number::F64x2;
            let mut sizes = vec![0.0; variances.len()];
            if is_narrowed || number == Number::F32x2 || variances.iter().any(|&variance| variance < 0.0) {
                let diagonal =
                    |i: usize, j: usize| if i == j { entry(i, i).hi.abs().into() } else { DoubleDouble::ZERO };
                sizes =
                    backend.leverage(&design, &RowTransform { scaling: &scaling, number, entry: &diagonal }).await?;
            }
            let of_variances = variances
                .iter()
                .zip(&sizes)
                .map(|(variance, size)| digits(4.0 * unit_roundoff(number) * size, variance.abs()));
            let of_fitted = digits(unit_roundoff(number) * beta.iter().map(|value| value.hi.abs()).sum::<f64>(), 1.0);
            let (digits, precision) = (of_variances.fold(of_fitted, f64::min), Precision::of(number).name());
            let is_short = digits < LEAST_DIGITS && (is_narrowed || number == Number::F32x2);
            let warnings = [
                is_short.then_some(Warning::FewPredictionDigits { digits, precision }),
                parts.has_offset.then_some(Warning::NoOffset),
            ];
            // A variance of zero may be rounded to either side. A two-way clustered one may truly be negative.
            let std_error = |(variance, size): (f64, f64)| {
                let variance = if variance > -1e-6 * size { variance.max(0.0) } else { variance };
                parts.sigma.and(distributions::finite((variance / unit).sqrt() / y_scale))
            };
            let std_errors: Vec<Option<f64>> = variances.into_iter().zip(sizes).map(std_error).collect();
            let is_mean = !parts.family.is_gaussian() && !options.link_scale;
            let link =
                is_mean.then(|| (parts.family, fitted.iter().copied().zip(std_errors.iter().copied()).collect()));
            let (warnings, sigma) =
                (warnings.into_iter().flatten().collect(), parts.sigma.filter(|_| parts.family.is_gaussian()));
            Ok(Prediction { fitted, std_errors, warnings, kernels: backend.kernels(), sigma, df: parts.df, link }
                .of_means())
        };
        Backend::new(&place, &options).or_on_cpu(attempt).await
    }
}

impl Prediction {
    fn of_means(mut self) -> Self {
        if let Some((family, link)) = &self.link {
            let each = |&(eta, std_error): &(f64, Option<f64>)| {
                let (mean, slope) = family.mean(eta);
                (mean, std_error.and_then(|std_error| distributions::finite(std_error * slope)))
            };
            (self.fitted, self.std_errors) = link.iter().map(each).unzip();
        }
        self
    }

    /// With a value added to each row's linear predictor, as the fit had in its [offset](crate::Rows::offset).
    pub fn offset(mut self, offset: &[f64]) -> Result<Self> {
        check_count("the number of rows of the offset", self.fitted.len(), offset.len())?;
        if let Some(row) = offset.iter().position(|value| !value.is_finite()) {
            return Err(Error::NotFinite { row: row as u64, column: "the offset".to_owned() });
        }
        self.warnings.retain(|warning| *warning != Warning::NoOffset);
        match &mut self.link {
            Some((_, link)) => link.iter_mut().zip(offset).for_each(|((eta, _), more)| *eta += more),
            None => self.fitted.iter_mut().zip(offset).for_each(|(fitted, more)| *fitted += more),
        }
        Ok(self.of_means())
    }

    /// For each row, the interval for the mean response, at a `level` such as 0.95.
    pub fn confidence_intervals(&self, level: f64) -> Result<Vec<Option<(f64, f64)>>> {
        let Some((family, link)) = &self.link else { return self.intervals(level, |_| Some(0.0)) };
        let t = distributions::t_critical(level, self.df)?;
        let ends = link.iter().map(|&(eta, std_error)| distributions::interval(eta, std_error, t));
        Ok(ends.map(|ends| ends.map(|(low, high)| (family.mean(low).0, family.mean(high).0))).collect())
    }

    /// For each row, the interval for a new observation, whose variance is σ² over its weight. The weights default to 1.
    /// Only least squares has them.
    pub fn prediction_intervals(&self, level: f64, weights: Option<&[f64]>) -> Result<Vec<Option<(f64, f64)>>> {
        if let Some(weights) = weights {
            check_count("the number of weights", self.fitted.len(), weights.len())?;
        }
        if let Some((row, &weight)) = (0..).zip(weights.unwrap_or_default()).find(|(_, weight)| **weight < 0.0) {
            return Err(Error::NegativeWeight { row, weight });
        }
        self.intervals(level, |row| {
            distributions::finite(self.sigma? / weights.map_or(1.0, |weights| weights[row].sqrt()))
        })
    }

    fn intervals(&self, level: f64, noise: impl Fn(usize) -> Option<f64>) -> Result<Vec<Option<(f64, f64)>>> {
        let t = distributions::t_critical(level, self.df)?;
        let spread = |row: usize| Some(self.std_errors[row]?.hypot(noise(row)?));
        Ok((0..self.fitted.len()).map(|row| distributions::interval(self.fitted[row], spread(row), t)).collect())
    }
}
