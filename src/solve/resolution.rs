//! The finest step that the response takes.
//!
//! Rounding errors are bounded beside the whole of y, which one huge row can make as large as it likes.
//! So residuals count as zero only if they are also nothing beside this step.

use crate::Result;
use crate::backend::Backend;
use crate::data::Design;
use crate::moments::probe::SAMPLE;
use crate::moments::{LinearPredictor, Scaling, X};
use crate::number::{DoubleDouble, Number, input_rounding};

/// The least of y's sizes and of its changes between sampled rows, times the root of the least weight.
/// It is infinite if y is zero throughout. Rows on the device are read through a pass in `number`.
pub async fn of(backend: &mut Backend<'_>, design: &Design<'_>, number: Number) -> Result<f64> {
    let (mut spacing, blur) = (design.rows().div_ceil(SAMPLE), 4.0 * input_rounding(design.y.number()));
    loop {
        let y = design.y.every(spacing);
        let values: Vec<f64> = match y.host() {
            Some(view) => (0..y.rows()).map(|row| view.get(row, 0)).collect(),
            None => {
                let line = LinearPredictor {
                    scaling: &Scaling::identity(1),
                    number,
                    beta: &[DoubleDouble::ZERO; X + 1],
                    mean_y: DoubleDouble::ZERO,
                };
                let pass = backend.residuals(&Design::new(&y, &y, false)?, &line, true).await?;
                pass.by_row.into_iter().map(|(_, residual)| residual).collect()
            }
        };
        let used = (0..).step_by(spacing).zip(values).filter(|(row, _)| design.is_used(*row));
        let values: Vec<f64> = used.map(|(_, value)| value).collect();
        let change = |pair: &[f64]| Some((pair[1] - pair[0]).abs()).filter(|&change| change > blur * pair[0].abs());
        let least_change = values.windows(2).filter_map(change).fold(f64::INFINITY, f64::min);
        if least_change.is_finite() || spacing == 1 {
            let sizes = values.iter().map(|value| value.abs()).filter(|&size| size > 0.0);
            return Ok(sizes.fold(least_change, f64::min) * design.least_weight().sqrt());
        }
        spacing = 1;
    }
}
