//! The fused projection, in which C is never stored: fitted values, residuals and leverage.

use super::{Fit, Inverse};
use crate::kernel::KernelRun;
use crate::matrix::Matrix;
use crate::moments::{Line, Weights, Wide, Y, rounded};
use crate::{Error, Result};

/// Values by row, from [`Fit::residuals`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Residuals {
    /// Xβ, with the intercept.
    pub fitted: Vec<f64>,
    /// y − Xβ.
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
        let inverse = self.inverse();
        let (moments, design) = (&inverse.system.moments, inverse.design(x, Some(y))?);
        let number = moments.arithmetic.wide;
        let beta: Vec<Wide> = self.beta.iter().map(|&value| rounded(value, number)).collect();
        let line = Line { frame: &moments.frame, number, beta: &beta, mean_y: Wide::ZERO };
        inverse.record.run(async |backend| {
            let pass = backend.residuals(&design, &line, true).await?;
            let (scale, centre) = (moments.frame.scales[Y], Wide::from(moments.frame.centres[Y]));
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
        let (system, design) = (&*self.system, self.design(x, None)?);
        let frame = system.moments.frame.without_response();
        let b = self.entries()?;
        let weights =
            Weights { frame: &frame, number: system.moments.arithmetic.product, entry: &|i, j| b.inverse(i, j) };
        self.record.run(async |backend| {
            let mut values = backend.leverage(&design, &weights).await?;
            values.iter_mut().for_each(|value| *value *= system.moments.tally.weight_scale);
            if !values.iter().all(|value| value.is_finite()) {
                backend.exact_ranges(&design, &self.record.options.names).await?;
                return Err(Error::OutOfRange { term: "a row's leverage".to_owned() });
            }
            Ok(Leverage { values, kernels: backend.kernels() })
        })
    }
}
