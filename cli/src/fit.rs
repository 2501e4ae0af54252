//! `olsgpu fit`: from a file and a formula to a report.

use std::path::Path;

use olsgpu::{Covariance, Fit, Options, Source};

use crate::args::FitArgs;
use crate::design::{Data, Encoding, Kinds, Levels, Plan, Purpose};
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::output::{self, Plot, SavedModel, Target, listings, note};
use crate::table::{self, Arrays, Table};

fn open_table(args: &FitArgs) -> Result<(Box<dyn Table>, Formula)> {
    let extras = || args.weights.iter().chain(&args.cluster);
    if let Some((x, y)) = args.x.as_ref().zip(args.y.as_ref()) {
        args.format.check_unused()?;
        let mut arrays = Arrays::open(x)?;
        let columns = arrays.columns().to_vec();
        arrays.join("y", y)?;
        extras().try_for_each(|path| {
            if arrays.columns().contains(path) { Ok(()) } else { arrays.join(path, Path::new(path)) }
        })?;
        let text = if args.no_intercept { "y ~ 0 + ." } else { "y ~ ." };
        return Ok((Box::new(arrays), Formula::parse(text, &columns)?));
    }
    let (path, text) = args.data.as_ref().zip(args.formula.as_ref()).expect("clap requires them without --x");
    let mentions = Formula::parse(text, &[])?.mentions;
    let expected: Vec<String> = mentions.into_iter().map(|mention| mention.0).chain(extras().cloned()).collect();
    let table = table::open(path, &args.format, &expected)?;
    let formula = Formula::parse(text, &table.named_columns())?;
    Ok((table, formula))
}

fn solve(args: &FitArgs, data: &Data, encoding: &Encoding, covariance: Covariance) -> Result<Fit> {
    let mut passes = 0;
    let mut chunks = move || {
        passes += 1;
        encoding.chunks(data.frames(if passes == 1 { "fitting" } else { "reading again" }))
    };
    let mut source = if data.table.can_replay() { Source::replay(chunks) } else { Source::once(chunks()) };
    if let Some(rows) = data.table.about_rows() {
        source = source.about_rows(rows);
    }
    let options = Options::default().intercept(encoding.intercept).names(&encoding.names).precision(args.precision);
    let fit = args.engine.open()?.fit_rows(source, &options.covariance(covariance).profile(args.profile));
    if let Err(olsgpu::Error::NoRows { .. }) = fit {
        data.check_any_rows()?;
    }
    fit.map_err(|error| match (error, data.dropped()) {
        (error @ olsgpu::Error::TooFewRows { .. }, dropped @ 1..) => {
            Error::Reading(format!("{error} ({dropped} more were dropped)"))
        }
        (error, _) => error.into(),
    })
}

/// One more pass, for the values by row.
fn diagnose(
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
    let (table, formula) = open_table(args)?;
    let arrays = args.weights.iter().chain(&args.cluster).filter(|_| args.x.is_some()).map(Path::new);
    let inputs: Vec<&Path> =
        [&args.data, &args.x, &args.y].into_iter().filter_map(Option::as_deref).chain(arrays).collect();
    let [save, residuals, plot] = Target::open_all([&args.save, &args.residuals, &args.plot], &inputs)?;
    let plan = Plan::new(&*table, formula, Purpose::Fit, Kinds::new(), args.weights.as_ref(), &args.cluster)?;
    let mut data = Data::new(table, plan);

    let by_row = residuals.is_some() || plot.is_some();
    let has_factor = data.plan.formula.variables.iter().any(|variable| data.plan.is_factor(variable));
    if by_row || has_factor || covariance != Covariance::Classical {
        data.table.keep()?;
    }
    let levels = Levels::find(&data)?;
    let encoding = Encoding::new(&data, &levels)?;
    let fit = solve(args, &data, &encoding, covariance)?;

    let mut summary = fit.summary(args.level.level)?;
    (summary.response, summary.n_dropped) = (data.plan.formula.response.label.clone(), data.dropped());
    summary.notes.extend(notes(&data));
    summary.warnings.extend(levels.warnings());
    summary.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if args.profile {
        note(listings::profile(&fit));
    }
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
        diagnose(&data, &encoding, &fit, residuals, plot)?;
    }
    printed
}
