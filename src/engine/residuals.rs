//! The fused projection, in which C is never stored: fitted values, residuals, leverage and predictions.

use crate::data::Matrix;
use crate::device::kernel::KernelRun;
use crate::inference::{Fit, Inverse};
use crate::model::{Model, Prediction};
use crate::moments::{LinearPredictor, RowTransform, Y};
use crate::number::{DoubleDouble, rounded};
use crate::{Engine, Error, Options, Result};

/// Values by row, from [`Fit::residuals`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Residuals {
    /// Xβ with the intercept, or for a family the mean that follows from it.
    pub fitted: Vec<f64>,
    /// y less that.
    pub residuals: Vec<f64>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

/// xᵀBx by row, from [`Inverse::leverage`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leverage {
    /// For the fit's own rows, the diagonal of the hat matrix. With weights, multiply each by its row's to get that.
    pub values: Vec<f64>,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

impl Fit {
    /// The fitted value and residual of each row, of the fit's own data or of other rows.
    pub fn residuals(&self, x: &Matrix, y: &Matrix) -> Result<Residuals> {
        if self.likelihood.as_ref().is_some_and(|found| found.has_offset) {
            return Err(Error::Unavailable { what: "a residual from X and y alone", with: "an offset" });
        }
        let mut found = self.linear_residuals(x, y)?;
        if !self.family().is_gaussian() {
            let y = self.inverse().record.run(async |backend| backend.fetched(y).await?.to_vec())?;
            found.fitted.iter_mut().for_each(|fitted| *fitted = self.family().mean(*fitted).0);
            found.residuals = y.iter().zip(&found.fitted).map(|(y, mean)| y - mean).collect();
        }
        Ok(found)
    }

    /// The same on the scale of the linear predictor, with no offset.
    pub(crate) fn linear_residuals(&self, x: &Matrix, y: &Matrix) -> Result<Residuals> {
        self.check_no_effects("a residual from X and y alone")?;
        let inverse = self.inverse();
        let (moments, design) = (&inverse.system.moments, inverse.design(x, Some(y))?);
        let number = moments.arithmetic.wide;
        let beta: Vec<DoubleDouble> = self.beta.iter().map(|&value| rounded(value, number)).collect();
        let line = LinearPredictor { scaling: &moments.scaling, number, beta: &beta, mean_y: DoubleDouble::ZERO };
        inverse.record.run(async |backend| {
            let pass = backend.residuals(&design, &line, true).await?;
            let (scale, centre) = (moments.scaling.scales[Y], DoubleDouble::from(moments.scaling.centres[Y]));
            let (fitted, residuals): (Vec<f64>, Vec<f64>) =
                pass.by_row.into_iter().map(|(fitted, e)| ((fitted + centre).hi / scale, e / scale)).unzip();
            if !fitted.iter().chain(&residuals).all(|value| value.is_finite()) {
                backend.exact_ranges(&design, &inverse.record.options.names).await?;
                return Err(Error::OutOfRange { term: "a residual".to_owned() });
            }
            Ok(Residuals { fitted, residuals, kernels: backend.kernels() })
        })
    }
}

impl Inverse {
    /// The leverage of each row of `x`.
    pub fn leverage(&self, x: &Matrix) -> Result<Leverage> {
        self.check_is_plain("the leverage")?;
        let (system, design) = (&*self.system, self.design(x, None)?);
        let scaling = system.moments.scaling.without_response();
        let b = self.entries()?;
        let weights = RowTransform {
            scaling: &scaling,
            number: system.moments.arithmetic.product,
            entry: &|i, j| b.inverse(i, j),
        };
        self.record.run(async |backend| {
            let mut values = backend.leverage(&design, &weights).await?;
            values.iter_mut().for_each(|value| *value *= system.moments.row_counts.weight_scale);
            if !values.iter().all(|value| value.is_finite()) {
                backend.exact_ranges(&design, &self.record.options.names).await?;
                return Err(Error::OutOfRange { term: "a row's leverage".to_owned() });
            }
            Ok(Leverage { values, kernels: backend.kernels() })
        })
    }
}

impl Engine {
    /// The model's prediction for each row of `x`.
    ///
    /// f32 rows on the device are refused if the model was fitted to f64 whose means f32 cannot hold. Of the options, only
    /// the link's scale and those about running apply: pins, chunks, profiling and the interrupt.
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
        options.block_on(model.predict(self.router(), x, options))
    }
}
