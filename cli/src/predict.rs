//! `olsgpu predict`: a saved model's predictions for the rows of a file.

use crate::args::PredictArgs;
use crate::design::{Data, Encoding, Extras, Plan, Purpose};
use crate::error::{Error, Result};
use crate::formula::{Formula, Variable};
use crate::output::{self, Claims, SavedModel, note};
use crate::table;

pub fn run(args: &PredictArgs) -> Result<()> {
    Claims::of_inputs(&[&args.model, &args.data])?;
    let saved = SavedModel::read(&args.model)?;
    let damaged = |problem: String| Error::file(args.model.display(), format!("it is damaged: {problem}"));
    let formula = Formula::parse(&saved.formula, &saved.dot).map_err(|error| damaged(error.to_string()))?;
    let expected: Vec<String> = formula.variables.iter().flat_map(Variable::columns).cloned().collect();
    let table = table::open(&args.data, &args.format, &expected)?;
    if table.is_positional() && !saved.dot.is_empty() && table.columns().len() != saved.dot.len() {
        let (found, expected) = (table.columns().len(), saved.dot.len());
        return Err(Error::file(
            table.name(),
            format!("it has {found} columns, and the model was fitted to {expected}"),
        ));
    }
    let weights = saved.weights.as_ref().filter(|name| table.columns().contains(name));
    let plan = Plan::new(&*table, formula, Purpose::Predict, saved.kinds, Extras { weights, ..Extras::default() })?;
    let data = Data::new(table, plan);
    let encoding = Encoding::new(&data, &saved.levels)?;
    if encoding.names != saved.model.names() {
        return Err(damaged("its formula and levels do not give its columns".to_owned()));
    }
    if let Some(name) = saved.weights.as_ref().filter(|_| weights.is_none()) {
        note(format_args!(
            "warning: there is no column {name} of weights, so the prediction intervals are for a weight of 1"
        ));
    }
    if !saved.aliased.is_empty() {
        let names = saved.aliased.join(", ");
        note(format_args!(
            "warning: the fit left out {names} as collinear, so the predictions hold only for rows in which that is still so"
        ));
    }

    let (engine, level, mut warned) = (args.engine.open()?, args.level.level, false);
    // Held back until the first rows are ready, so that most failures print nothing.
    let mut text = b"prediction,std_error,ci_low,ci_high,pi_low,pi_high\n".to_vec();
    for frame in data.frames("predicting") {
        let (frame, mut values) = (frame?, Vec::new());
        for rows in encoding.cut(&frame) {
            let predicted =
                engine.predict(&saved.model, &encoding.x(&frame, rows.clone())?, &olsgpu::Options::default())?;
            predicted
                .warnings
                .iter()
                .filter(|_| !std::mem::replace(&mut warned, true))
                .for_each(|warning| note(format_args!("warning: {warning}")));
            let of_mean = predicted.confidence_intervals(level)?;
            let of_new =
                predicted.prediction_intervals(level, frame.weights.as_ref().map(|weights| &weights[rows.clone()]))?;
            values.extend((0..rows.len()).map(|row| {
                let [mean, new] = [of_mean[row], of_new[row]].map(|interval| interval.unwrap_or((f64::NAN, f64::NAN)));
                [predicted.fitted[row], predicted.std_errors[row].unwrap_or(f64::NAN), mean.0, mean.1, new.0, new.1]
            }));
        }
        text.extend(output::write_rows(&frame, &values));
        output::print(std::mem::take(&mut text))?;
    }
    if data.dropped() > 0 {
        note(format_args!(
            "warning: {} of the rows lack a value that the model needs, and are left empty",
            data.dropped()
        ));
    }
    output::print(text)
}
