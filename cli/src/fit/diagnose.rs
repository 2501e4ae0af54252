//! `--residuals` and `--plot`: one more pass, for the values by row.

use olsgpu::Fit;

use crate::design::{Data, Encoding};
use crate::error::Result;
use crate::output::{self, Plot, Target};

pub fn diagnose(
    data: &Data,
    encoding: &Encoding,
    fit: &Fit,
    mut residuals: Option<Target>,
    plot_file: Option<Target>,
) -> Result<()> {
    let (mut plot, sigma) = (plot_file.as_ref().map(|_| Plot::default()), fit.sigma());
    residuals.iter_mut().try_for_each(|file| file.write("fitted,residual,leverage\n"))?;
    for frame in data.frames("residuals") {
        let (frame, mut values) = (frame?, Vec::new());
        let weight = |index: usize| frame.weights.as_ref().map_or(1.0, |weights| weights[index]);
        for rows in encoding.cut(&frame) {
            let x = encoding.x(&frame, rows.clone())?;
            let (by_row, leverage) =
                (fit.residuals(&x, &encoding.y(&frame, rows.clone()))?, fit.inverse().leverage(&x)?);
            values.extend(
                rows.enumerate()
                    .map(|(at, index)| [by_row.fitted[at], by_row.residuals[at], weight(index) * leverage.values[at]]),
            );
        }
        if let Some(plot) = &mut plot {
            (0..).zip(&values).for_each(|(index, &[fitted, e, leverage])| {
                plot.add(fitted, e * weight(index).sqrt(), leverage, sigma)
            });
        }
        residuals.iter_mut().try_for_each(|file| file.write(output::write_rows(&frame, &values)))?;
    }
    if let Some((mut file, plot)) = plot_file.zip(plot) {
        file.write(plot.svg(&data.plan.formula.text))?;
        file.finish()?;
    }
    residuals.map_or(Ok(()), Target::finish)
}
