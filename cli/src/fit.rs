//! `olsgpu fit`: from a file and a formula to a report.

use std::cell::RefCell;
use std::path::Path;

use olsgpu::{Family, Options, Regression, SavedModel, Summary, Table, TableFit, TableFits, TableWindows};

use crate::args::FitArgs;
use crate::error::{Error, Result};
use crate::output::{self, Claims, Plot, Report, Target, listings, note};

/// The table and its formula.
fn open(args: &FitArgs) -> Result<(Table, &str)> {
    let Some((x, y)) = args.x.as_ref().zip(args.y.as_ref()) else {
        let (path, formula) = args.data.as_ref().zip(args.formula.as_ref()).expect("clap requires them without --x");
        return Ok((Table::open(path, &args.format.reading())?, formula));
    };
    if args.format.reading() != Default::default() {
        return Err(Error::Call(
            "--na, --footer and the other options for reading CSV do not apply with --x".to_owned(),
        ));
    }
    // A name such as x2 is one of X's own columns.
    let is_own = |name: &str| name.strip_prefix('x').is_some_and(|number| number.parse::<usize>().is_ok());
    let mut others = vec![("y", y.as_path())];
    for name in args.extras() {
        if !is_own(name) && others.iter().all(|other| other.0 != name) {
            others.push((name, Path::new(name)));
        }
    }
    Ok((Table::open_arrays(x, &others)?, if args.no_intercept { "y ~ 0 + ." } else { "y ~ ." }))
}

/// `--residuals` and `--plot`, from one more pass.
fn diagnose(
    (fit, formula, has_leverage): (&TableFit, &str, bool),
    options: &Options,
    mut residuals: Option<Target>,
    plot_file: Option<Target>,
) -> Result<()> {
    let (mut plot, sigma) = (plot_file.as_ref().map(|_| Plot::default()), fit.fit().sigma());
    residuals.iter_mut().try_for_each(|file| file.write("fitted,residual,leverage\n"))?;
    for rows in fit.residuals(has_leverage, options) {
        let mut rows = rows?;
        rows.leverage.resize(rows.fitted.len(), f64::NAN);
        if let Some(plot) = &mut plot {
            for row in (0..rows.fitted.len()).filter(|&row| !rows.fitted[row].is_nan()) {
                let root = rows.weights.get(row).map_or(1.0, |weight| weight.sqrt());
                plot.add(rows.fitted[row], rows.residuals[row] * root, rows.leverage[row], sigma);
            }
        }
        residuals
            .iter_mut()
            .try_for_each(|file| file.write(output::write_rows(&[&rows.fitted, &rows.residuals, &rows.leverage])))?;
    }
    if let Some((mut file, plot)) = plot_file.zip(plot) {
        file.write(plot.svg(formula))?;
        file.finish()?;
    }
    residuals.map_or(Ok(()), Target::finish)
}

/// `--save` and `--effects`.
fn write_model(model: &SavedModel, save: Option<Target>, effects: Option<Target>) -> Result<()> {
    if let Some(mut file) = save {
        file.write(model.to_json())?;
        file.finish()?;
    }
    let Some(mut file) = effects else { return Ok(()) };
    if model.effects().is_empty() {
        return Err(Error::Call("--effects needs a formula that absorbs some, as y ~ x | firm does".to_owned()));
    }
    file.write(output::write_effects(model.effects()))?;
    file.finish()
}

/// The summary with what `--test`, `--test-terms` and `--diagnostics` ask for, and why any `--test` is not in it.
fn examined(fit: &TableFit, args: &FitArgs, options: &Options) -> Result<(Summary, Vec<olsgpu::Error>)> {
    let (mut summary, mut refusals) = (fit.summary(args.level.level)?, Vec::new());
    if args.test_terms || !args.test.is_empty() {
        let model = fit.saved_model()?;
        let tests = args.test.iter().map(|hypothesis| model.test(hypothesis));
        summary.tests = tests.filter_map(|test| test.map_err(|error| refusals.push(error)).ok()).collect();
        let tests = if args.test_terms { model.test_terms()? } else { Vec::new() }.into_iter();
        summary.term_tests =
            tests.filter_map(|test| test.map_err(|error| summary.warnings.push(error.to_string())).ok()).collect();
    }
    summary.diagnostics = args.diagnostics.then(|| fit.diagnostics(options)).transpose()?;
    Ok((summary, refusals))
}

/// One of several fits may lack what a test needs, and that is an error only if they all do.
fn print_many(found: TableFits, args: &FitArgs, options: &Options) -> Result<()> {
    let (fitted, refused) = (found.fits.iter().filter(|member| member.fit.is_ok()).count(), RefCell::new(Vec::new()));
    let summary = |fit: &TableFit| {
        let (mut summary, refusals) = examined(fit, args, options)?;
        summary.warnings.extend(refusals.iter().map(ToString::to_string));
        refused.borrow_mut().extend(refusals.into_iter().next());
        Ok(summary)
    };
    let reports = found.fits.into_iter().map(|fit| Report::new(fit, summary)).collect::<Result<Vec<_>>>()?;
    let refused = refused.into_inner();
    match refused.first().filter(|_| refused.len() == fitted) {
        Some(refusal) => Err(refusal.clone().into()),
        None => output::print_reports(&reports, args.json),
    }
}

fn print_windows(found: &TableWindows, args: &FitArgs) -> Result<()> {
    found.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    for (column, rows) in &found.missing {
        note(format_args!("warning: {rows} of the rows lack {column:?}, and are in no window"));
    }
    if args.profile {
        note(listings::profile(&found.fits.kernels));
    }
    output::print_windows(found, args.json)
}

pub fn run(args: &FitArgs) -> Result<()> {
    let options = Options::default().covariance(args.covariance()?).precision(args.precision).ridge(args.ridge);
    let options = options.family(args.family).profile(args.profile).progress(output::progress());
    let arrays = args.extras().filter(|_| args.x.is_some()).map(Path::new);
    let inputs: Vec<&Path> =
        [&args.data, &args.x, &args.y].into_iter().filter_map(Option::as_deref).chain(arrays).collect();
    let claims = Claims::of_inputs(&inputs)?;
    let (table, formula) = open(args)?;
    let regression = args.weights.iter().fold(Regression::new(formula), Regression::weights);
    let regression = args.filter.iter().fold(regression, Regression::filter);
    let regression = args.by.iter().fold(args.cluster.iter().fold(regression, Regression::cluster), Regression::by);
    if let Some(window) = args.window() {
        return print_windows(&args.engine.open()?.fit_table_rolling(&table, &regression, window, &options)?, args);
    }
    let (is_single, outputs) = (regression.is_single()?, [&args.save, &args.residuals, &args.plot, &args.effects]);
    if !is_single && outputs != [&None; 4] {
        return Err(Error::Call(
            "--save, --residuals, --plot and --effects are for one fit, and so for one response".to_owned(),
        ));
    }
    let [save, residuals, plot, effects] = claims.open_all(outputs)?;
    let by_row = residuals.is_some() || plot.is_some();
    let table = if by_row || args.diagnostics { table.replayable() } else { table };

    let mut found = args.engine.open()?.fit_table_many(&table, &regression, &options)?;
    found.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if args.profile {
        note(listings::profile(&found.kernels));
    }
    if !is_single {
        return print_many(found, args, &options);
    }
    let fit = found.fits.remove(0).fit?;
    let (mut summary, refusals) = examined(&fit, args, &options)?;
    summary.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    if !args.json {
        summary.warnings.clear();
    }
    // The table comes first, since it is what a failure further on would waste. If nobody reads it, the files are still wanted.
    let printed = output::print(if args.json { output::json(&summary) } else { summary.to_string() });
    if save.is_some() || effects.is_some() {
        write_model(&fit.saved_model()?, save, effects)?;
    }
    if by_row {
        let has_leverage = plot.is_some()
            || (summary.absorbed.is_empty() && summary.first_stage.is_empty() && args.family == Family::Gaussian);
        diagnose((&fit, formula, has_leverage), &options, residuals, plot)?;
    }
    // A slip in a hypothesis does not cost the fit.
    refusals.into_iter().next().map_or(printed, |refusal| Err(refusal.into()))
}
