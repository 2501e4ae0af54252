//! `olsgpu fit`: from a file and a formula to a report.

mod diagnose;
mod groups;

use std::path::Path;
use std::sync::OnceLock;

use olsgpu::{Covariance, Engine, Fit, Options, Source, Summary};

use crate::args::FitArgs;
use crate::design::{Data, Encoding, Extras, Kinds, Levels, ModelBatch, Plan, Purpose};
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::output::{self, Claims, Outcome, Report, SavedModel, listings, note};
use crate::table::{self, Arrays, Table};

fn open_table(args: &FitArgs) -> Result<(Box<dyn Table>, Formula)> {
    if let Some((x, y)) = args.x.as_ref().zip(args.y.as_ref()) {
        args.format.check_unused()?;
        let mut arrays = Arrays::open(x)?;
        let columns = arrays.columns().to_vec();
        arrays.join("y", y)?;
        args.extras().try_for_each(|path| {
            if arrays.columns().contains(path) { Ok(()) } else { arrays.join(path, Path::new(path)) }
        })?;
        let text = if args.no_intercept { "y ~ 0 + ." } else { "y ~ ." };
        return Ok((Box::new(arrays), Formula::parse(text, &columns)?));
    }
    let (path, text) = args.data.as_ref().zip(args.formula.as_ref()).expect("clap requires them without --x");
    let mentions = Formula::parse(text, &[])?.mentions;
    let expected: Vec<String> = mentions.into_iter().map(|mention| mention.0).chain(args.extras().cloned()).collect();
    let table = table::open(path, &args.format, &expected)?;
    let columns: Vec<String> =
        table.named_columns().into_iter().filter(|name| Some(name) != args.by.as_ref()).collect();
    let formula = Formula::parse(text, &columns)?;
    Ok((table, formula))
}

/// What all of one call's fits share.
struct Setup<'s> {
    args: &'s FitArgs,
    data: &'s Data,
    encoding: &'s Encoding,
    engine: Engine,
    options: Options,
    /// About the levels.
    warnings: Vec<String>,
    /// About the file, once it has been read.
    notes: OnceLock<Vec<String>>,
}

impl Setup<'_> {
    /// A fit for each response, to what `filter` leaves of each frame.
    fn stream(
        &self,
        about_rows: Option<u64>,
        filter: impl Fn(ModelBatch) -> ModelBatch + Copy + Send,
    ) -> olsgpu::Result<Vec<Fit>> {
        let mut passes = 0;
        let mut chunks = move || {
            passes += 1;
            let frames = self.data.frames(if passes == 1 { "fitting" } else { "reading again" });
            self.encoding.chunks(frames.map(move |frame| frame.map(filter)))
        };
        let source = if self.data.table.can_replay() { Source::replay(chunks) } else { Source::once(chunks()) };
        self.engine.fit_responses(about_rows.into_iter().fold(source, Source::about_rows), &self.options)
    }

    fn fit_all_rows(&self) -> Result<Vec<Fit>> {
        let fits = self.stream(self.data.table.about_rows(), |frame| frame);
        if let Err(olsgpu::Error::NoRows { .. }) = fits {
            self.data.check_any_rows()?;
        }
        let fits = fits.map_err(|error| match (error, self.data.dropped()) {
            (error @ olsgpu::Error::TooFewRows { .. }, dropped @ 1..) => {
                Error::Reading(format!("{error} ({dropped} more were dropped)"))
            }
            (error, _) => error.into(),
        })?;
        fits.last().into_iter().filter(|_| self.args.profile).for_each(|fit| note(listings::profile(fit.kernels())));
        Ok(fits)
    }

    fn response(&self, response: usize) -> String {
        self.data.plan.formula.responses[response].label.clone()
    }

    fn summary(&self, fit: &Fit, response: usize, dropped: u64) -> Result<Summary> {
        let mut summary = fit.summary(self.args.level.level)?;
        (summary.response, summary.n_dropped) = (self.response(response), dropped);
        summary.notes.extend_from_slice(self.notes.get_or_init(|| notes(self.data)));
        summary.warnings.extend_from_slice(&self.warnings);
        Ok(summary)
    }
}

fn notes(data: &Data) -> Vec<String> {
    let (mut notes, dates) = (data.table.notes(&data.plan.wanted), data.plan.dates());
    if !dates.is_empty() {
        notes.push(format!("Dates are days since 1970-01-01: {}", dates.join(", ")));
    }
    if data.plan.formula.dot.is_some() && data.table.columns().iter().any(String::is_empty) {
        notes.push("A column with no name was left out".to_owned());
    }
    notes
}

pub fn run(args: &FitArgs) -> Result<()> {
    let covariance = args.covariance()?;
    let arrays = args.extras().filter(|_| args.x.is_some()).map(Path::new);
    let inputs: Vec<&Path> =
        [&args.data, &args.x, &args.y].into_iter().filter_map(Option::as_deref).chain(arrays).collect();
    let claims = Claims::of_inputs(&inputs)?;
    let (table, formula) = open_table(args)?;
    let (is_one, wants_files) = (formula.responses.len() == 1, [&args.save, &args.residuals, &args.plot] != [&None; 3]);
    if wants_files && !is_one {
        return Err(Error::Call("--save, --residuals and --plot are for one fit, and so for one response".to_owned()));
    }
    let [save, residuals, plot] = claims.open_all([&args.save, &args.residuals, &args.plot])?;
    let extras = Extras { weights: args.weights.as_ref(), clusters: &args.cluster, by: args.by.as_ref() };
    let plan = Plan::new(&*table, formula, Purpose::Fit, Kinds::new(), extras)?;
    let mut data = Data::new(table, plan);

    let by_row = residuals.is_some() || plot.is_some();
    let has_factor = data.plan.formula.variables.iter().any(|variable| data.plan.is_factor(variable));
    if by_row || has_factor || args.by.is_some() || covariance != Covariance::Classical {
        data.table.keep()?;
    }
    let levels = Levels::find(&data)?;
    let encoding = Encoding::new(&data, &levels)?;
    let options = Options::default().intercept(encoding.intercept).names(&encoding.names).precision(args.precision);
    // A lone intercept is a column of ours, and is not to be penalised.
    let ridge = if data.plan.formula.terms.is_empty() { 0.0 } else { args.ridge };
    let options = options.covariance(covariance).ridge(ridge).profile(args.profile);
    let setup = Setup {
        args,
        data: &data,
        encoding: &encoding,
        engine: args.engine.open()?,
        options,
        warnings: levels.warnings(),
        notes: OnceLock::new(),
    };
    if args.by.is_some() {
        return output::print_reports(&groups::fit(&setup)?, args.json);
    }
    let fits = setup.fit_all_rows()?;
    let [fit] = &fits[..] else {
        let report = |(response, fit)| {
            Ok(Report { group: None, outcome: Outcome::Fitted(setup.summary(fit, response, data.dropped())?.into()) })
        };
        return output::print_reports(&fits.iter().enumerate().map(report).collect::<Result<Vec<_>>>()?, args.json);
    };

    let mut summary = setup.summary(fit, 0, data.dropped())?;
    summary.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if !args.json {
        summary.warnings.clear();
    }
    // The table comes first, since it is what a failure further on would waste. If nobody reads it, the files are still wanted.
    let printed = output::print(if args.json { output::json(&summary) } else { summary.to_string() });
    if let Some(mut file) = save {
        file.write(output::json(&SavedModel::new(&data, levels, summary.aliased, fit.model()?)))?;
        file.finish()?;
    }
    if by_row {
        diagnose::diagnose(&data, &encoding, fit, residuals, plot)?;
    }
    printed
}
