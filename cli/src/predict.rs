//! `olsgpu predict`: a saved model's predictions for the rows of a file.

use olsgpu::{Options, SavedModel, Table};

use crate::args::PredictArgs;
use crate::error::Result;
use crate::output::{self, Claims, note};

pub fn run(args: &PredictArgs) -> Result<()> {
    Claims::of_inputs(&[&args.model, &args.data])?;
    let (model, table) = (SavedModel::open(&args.model)?, Table::open(&args.data, &args.format.reading())?);
    let options = Options::default().link_scale(args.scale == "link").progress(output::progress());
    let engine = args.engine.open()?;
    // Held back until the first rows are ready, so that most failures print nothing.
    let mut text = b"prediction,std_error,ci_low,ci_high,pi_low,pi_high\n".to_vec();
    for rows in engine.predict_table(&model, &table, args.level.level, &options)? {
        let rows = rows?;
        rows.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        let ([ci_low, ci_high], [pi_low, pi_high]) = (&rows.confidence, &rows.prediction);
        text.extend(output::write_rows(&[&rows.fitted, &rows.std_errors, ci_low, ci_high, pi_low, pi_high]));
        output::print(std::mem::take(&mut text))?;
    }
    Ok(())
}
