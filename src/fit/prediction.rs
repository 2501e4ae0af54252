//! A model's predictions for new rows, through the projection kernels.

use super::backend::Backend;
use super::policy::LEAST_DIGITS;
use super::system::digits;
use super::{Model, Options, Precision, policy};
use crate::error::check_count;
use crate::kernel::{KernelRun, Number};
use crate::matrix::{Design, Matrix};
use crate::moments::{Frame, Line, Weights, Wide, Y, rounded, triangle_index, unit_roundoff, unit_scale};
use crate::{Engine, Error, Result, Warning, stats};

/// Predictions by row, from [`Engine::predict`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// Xβ, with the intercept.
    pub fitted: Vec<f64>,
    /// The standard error of each, under the fit's covariance.
    pub std_errors: Vec<Option<f64>>,
    /// What to know before trusting them.
    pub warnings: Vec<Warning>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
    sigma: Option<f64>,
    df: u64,
}

impl Engine {
    /// The model's prediction for each row of `x`.
    ///
    /// f32 rows on the device are refused if the model was fitted to f64 whose means f32 cannot hold. Of the options, only
    /// those about running apply: pins, chunks, profiling and the interrupt.
    ///
    /// ```
    /// # use olsgpu::{Device, Engine, Matrix, Options};
    /// # let (engine, options) = (Engine::new(Device::Auto)?, Options::default());
    /// let fit = engine.fit(&Matrix::vector(&[1.0, 2.0, 3.0]), &Matrix::vector(&[2.0, 4.5, 6.0]), &options)?;
    /// let prediction = engine.predict(&fit.model()?, &Matrix::vector(&[4.0]), &options)?;
    /// let (low, high) = prediction.confidence_intervals(0.95)?[0].unwrap();
    /// assert!(low < 8.0 && 8.0 < high);
    /// # Ok::<(), olsgpu::Error>(())
    /// ```
    pub fn predict(&self, model: &Model, x: &Matrix, options: &Options) -> Result<Prediction> {
        let (parts, design) = (&model.0, Design::without_response(x, false)?);
        check_count("the number of columns of X", parts.names.len(), x.columns())?;
        let options = options.clone().names(&parts.names);
        let place = self.place(design.shape(), &options);
        let frame =
            Frame { scales: parts.scales.clone(), centres: parts.centres.clone(), ..Frame::identity(x.columns()) };
        let (y_scale, y_centre, frame) = (frame.scales[Y], Wide::from(frame.centres[Y]), frame.without_response());
        // Brings the covariance into the range of f32.
        let unit = unit_scale(parts.covariance.iter().fold(1e-300, |most, entry| entry.abs().max(most)), Number::F64);
        let entry = |i: usize, j: usize| {
            let index = triangle_index(parts.scales.len(), i, j);
            Wide { hi: parts.covariance[index], lo: parts.covariance_low.get(index).copied().unwrap_or(0.0) }
                .scaled(unit)
        };
        let attempt = async |backend: &mut Backend<'_>| {
            let precision = if parts.covariance_low.is_empty() { Precision::Double } else { Precision::Extended };
            let number = policy::start(backend, design.shape(), precision, precision).await?.wide;
            let beta: Vec<Wide> = parts.coefficients.iter().map(|&[hi, lo]| rounded(Wide { hi, lo }, number)).collect();
            let line = Line { frame: &frame, number, beta: &beta, mean_y: Wide::ZERO };
            let by_row = backend.residuals(&design, &line, true).await?.by_row;
            let fitted: Vec<f64> = by_row.into_iter().map(|(fitted, _)| (fitted + y_centre).hi / y_scale).collect();
            let variances = backend.leverage(&design, &Weights { frame: &frame, number, entry: &entry }).await?;
            if !fitted.iter().chain(&variances).all(|value| value.is_finite()) {
                backend.exact_ranges(&design, &options.names).await?;
                return Err(Error::OutOfRange { term: "a prediction".to_owned() });
            }
            // The size of each variance's terms, where their rounding could matter.
            let is_narrowed = precision == Precision::Extended && number != Number::F64x2;
            let mut sizes = vec![0.0; variances.len()];
            if is_narrowed || number == Number::F32x2 || variances.iter().any(|&variance| variance < 0.0) {
                let diagonal = |i: usize, j: usize| if i == j { entry(i, i).hi.abs().into() } else { Wide::ZERO };
                sizes = backend.leverage(&design, &Weights { frame: &frame, number, entry: &diagonal }).await?;
            }
            let of_variances = variances
                .iter()
                .zip(&sizes)
                .map(|(variance, size)| digits(4.0 * unit_roundoff(number) * size, variance.abs()));
            let of_fitted = digits(unit_roundoff(number) * beta.iter().map(|value| value.hi.abs()).sum::<f64>(), 1.0);
            let (digits, precision) = (of_variances.fold(of_fitted, f64::min), Precision::of(number).name());
            let is_short = digits < LEAST_DIGITS && (is_narrowed || number == Number::F32x2);
            let warnings = is_short.then_some(Warning::FewPredictionDigits { digits, precision }).into_iter().collect();
            // A variance of zero may be rounded to either side. A two-way clustered one may truly be negative.
            let std_error = |(variance, size): (f64, f64)| {
                let variance = if variance > -1e-6 * size { variance.max(0.0) } else { variance };
                parts.sigma.and(stats::finite((variance / unit).sqrt() / y_scale))
            };
            let std_errors = variances.into_iter().zip(sizes).map(std_error).collect();
            Ok(Prediction {
                fitted,
                std_errors,
                warnings,
                kernels: backend.kernels(),
                sigma: parts.sigma,
                df: parts.df,
            })
        };
        options.block_on(Backend::new(&place, &options).or_on_cpu(attempt))
    }
}

impl Prediction {
    /// For each row, the interval for the mean response, at a `level` such as 0.95.
    pub fn confidence_intervals(&self, level: f64) -> Result<Vec<Option<(f64, f64)>>> {
        self.intervals(level, |_| Some(0.0))
    }

    /// For each row, the interval for a new observation, whose variance is σ² over its weight. The weights default to 1.
    pub fn prediction_intervals(&self, level: f64, weights: Option<&[f64]>) -> Result<Vec<Option<(f64, f64)>>> {
        if let Some(weights) = weights {
            check_count("the number of weights", self.fitted.len(), weights.len())?;
        }
        if let Some((row, &weight)) = (0..).zip(weights.unwrap_or_default()).find(|(_, weight)| **weight < 0.0) {
            return Err(Error::NegativeWeight { row, weight });
        }
        self.intervals(level, |row| stats::finite(self.sigma? / weights.map_or(1.0, |weights| weights[row].sqrt())))
    }

    fn intervals(&self, level: f64, noise: impl Fn(usize) -> Option<f64>) -> Result<Vec<Option<(f64, f64)>>> {
        let t = stats::t_critical(level, self.df)?;
        let spread = |row: usize| Some(self.std_errors[row]?.hypot(noise(row)?));
        Ok((0..self.fitted.len()).map(|row| stats::interval(self.fitted[row], spread(row), t)).collect())
    }
}
