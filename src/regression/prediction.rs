//! A saved model's predictions for the rows of a table.

use olsgpu_tables::design::{Clustering, Data, Encoding, ModelBatch};

use super::effects::Line;
use super::setup::matrix;
use super::{SavedModel, Table, context, failure};
use crate::{Engine, Options, Result};

/// Some consecutive rows of a table, from [`Engine::predict_table`]. Each list has NaN for a row that lacks a value, and
/// for what is undefined. A model with absorbed effects gives only the means.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TablePrediction {
    /// The mean on the scale of the formula's left side, or if the options say so on that of the link.
    pub fitted: Vec<f64>,
    /// Its standard error, under the fit's covariance.
    pub std_errors: Vec<f64>,
    /// The lower and the upper ends of the confidence interval for that mean.
    pub confidence: [Vec<f64>; 2],
    /// The same for a new observation, of the row's own weight if the table has the weights.
    pub prediction: [Vec<f64>; 2],
    /// What to know before trusting them, that no earlier item has said.
    pub warnings: Vec<String>,
}

struct Predictor<'p> {
    engine: &'p Engine,
    saved: &'p SavedModel,
    encoding: Encoding,
    options: Options,
    level: f64,
    line: Option<Line>,
    /// The rows so far with a level that has no estimate.
    unknown: u64,
}

impl Predictor<'_> {
    fn of_frame(&mut self, frame: &ModelBatch) -> Result<TablePrediction> {
        let (mut values, mut warnings) = (Vec::<[f64; 6]>::new(), Vec::new());
        for rows in self.encoding.cut(frame) {
            if let Some(line) = &self.line {
                for ((fitted, _), index) in
                    line.fitted(&self.encoding, frame, rows.clone()).map_err(failure)?.into_iter().zip(rows)
                {
                    let offset = frame.offset.as_ref().map_or(0.0, |offset| offset[index]);
                    self.unknown += u64::from(fitted.is_nan());
                    let mean = if self.options.link_scale {
                        fitted + offset
                    } else {
                        self.saved.model().0.family.mean(fitted + offset).0
                    };
                    values.push(std::array::from_fn(|column| if column == 0 { mean } else { f64::NAN }));
                }
                continue;
            }
            let x = matrix(&self.encoding, self.encoding.x(frame, rows.clone()).map_err(failure)?, rows.len())?;
            let found = self.engine.predict(self.saved.model(), &x, &self.options)?;
            let found = frame.offset.iter().try_fold(found, |found, offset| found.offset(&offset[rows.clone()]))?;
            warnings.extend(found.warnings.iter().map(ToString::to_string));
            let of_mean = found.confidence_intervals(self.level)?;
            let of_new =
                found.prediction_intervals(self.level, frame.weights.as_ref().map(|weights| &weights[rows.clone()]))?;
            values.extend((0..rows.len()).map(|at| {
                let [mean, new] = [of_mean[at], of_new[at]].map(|interval| interval.unwrap_or((f64::NAN, f64::NAN)));
                [found.fitted[at], found.std_errors[at].unwrap_or(f64::NAN), mean.0, mean.1, new.0, new.1]
            }));
        }
        warnings.truncate(1);
        let [fitted, std_errors, a, b, c, d] =
            std::array::from_fn(|column| frame.spread(values.iter().map(|row| row[column])));
        Ok(TablePrediction { fitted, std_errors, confidence: [a, b], prediction: [c, d], warnings })
    }
}

impl Engine {
    /// A model's predictions for all of a table's rows in order, with intervals at a `level` such as 0.95.
    ///
    /// The cells of a text file mean what they did in the file of the fit, unless its own numbers or options say otherwise.
    pub fn predict_table<'p>(
        &'p self,
        model: &'p SavedModel,
        table: &Table,
        level: f64,
        options: &Options,
    ) -> Result<impl Iterator<Item = Result<TablePrediction>> + Send + use<'p>> {
        let (stored, formula) = (&model.0, model.formula().map_err(failure)?);
        let (weights, known) = (stored.weights.as_ref(), (&stored.learned, &stored.reading));
        let data =
            Data::for_prediction(&table.source, (&formula, weights), known, &context(options)).map_err(failure)?;
        let encoding = Encoding::new(&data).map_err(failure)?;
        if encoding.names != model.model().names() {
            return Err(model.damaged("its formula and levels do not give its columns"));
        }
        let mut early = model.warnings();
        early.extend(
            weights
                .filter(|_| {
                    data.plan.request.weights.is_none()
                        && formula.effects.is_empty()
                        && model.model().0.family.is_gaussian()
                })
                .map(|name| {
                    format!("there is no column {name} of weights, so the prediction intervals are for a weight of 1")
                }),
        );
        let line = Line::new(model.coefficients(), model.effects(), |labels| Clustering::number(labels));
        let mut predictor =
            Predictor { engine: self, saved: model, encoding, options: options.clone(), level, line, unknown: 0 };
        let (mut frames, mut has_warned) = (Some(data.frames("predicting")), false);
        Ok(std::iter::from_fn(move || {
            let Some(frame) = frames.as_mut()?.next() else {
                frames = None;
                early.extend(closing_warnings(&data));
                early.extend((predictor.unknown > 0).then(|| {
                    format!(
                        "{} of the rows have a level whose effect the fit did not estimate, and are left empty",
                        predictor.unknown
                    )
                }));
                return Some(Ok(TablePrediction {
                    warnings: std::mem::take(&mut early),
                    ..TablePrediction::default()
                }));
            };
            let mut found = frame.map_err(failure).and_then(|frame| predictor.of_frame(&frame));
            match &mut found {
                Ok(TablePrediction { warnings, .. }) => {
                    warnings.retain(|_| !std::mem::replace(&mut has_warned, true));
                    warnings.append(&mut early);
                }
                Err(_) => frames = None,
            }
            Some(found)
        }))
    }
}

fn closing_warnings(data: &Data) -> Vec<String> {
    let (counts, mut warnings) = (data.counts(), data.table.warnings());
    warnings.extend(data.table.doubts());
    let dropped = counts.rows - counts.used;
    warnings.extend(
        (dropped > 0).then(|| format!("{dropped} of the rows lack a value that the model needs, and are left empty")),
    );
    warnings
}
