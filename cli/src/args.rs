//! The command line.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use olsgpu::{Covariance, Device, Engine, Family, Precision, Reading, Window};

use crate::error::{Error, Result};

/// Ordinary least squares on any GPU.
#[derive(Parser)]
#[command(name = "olsgpu", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model to a file
    Fit(Box<FitArgs>),
    /// Predict from a saved model, as CSV with one row for each row of the data
    Predict(Box<PredictArgs>),
    /// Print saved models side by side
    Table {
        #[command(flatten)]
        models: Models,
        /// What to write it as
        #[arg(long, default_value = "text", value_parser = one_of(FORMATS, olsgpu::Format::name), ignore_case = true)]
        format: olsgpu::Format,
    },
    /// Print a plot of saved models' coefficients as SVG, with each i() as an event study
    Plot {
        #[command(flatten)]
        models: Models,
        #[command(flatten)]
        level: Level,
    },
    /// List the adapters, their limits, and the arithmetic that each passes
    Devices,
    /// List the embedded kernel variants, or print one's WGSL
    Kernels {
        /// A variant from the list
        name: Option<String>,
    },
    /// Time the variants on an adapter and keep the winners
    Tune(EngineArgs),
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub struct FitArgs {
    /// CSV or TSV (also .gz), Parquet or a folder of it, Feather, Stata, Excel, or - for standard input
    #[arg(required_unless_present = "x")]
    pub data: Option<PathBuf>,
    /// Such as "y ~ a + log(b) + C(g)", "y ~ a | firm + year" to absorb effects, or "y ~ a | price ~ tax" for instruments
    #[arg(required_unless_present = "x")]
    pub formula: Option<String>,
    /// X as a .npy or Matrix Market file, in place of DATA and FORMULA
    #[arg(long, requires = "y", conflicts_with = "data")]
    pub x: Option<PathBuf>,
    /// y as such a file
    #[arg(long, requires = "x", conflicts_with = "data")]
    pub y: Option<PathBuf>,
    /// With --x: fit no intercept
    #[arg(long, conflicts_with = "data")]
    pub no_intercept: bool,
    /// The response's distribution: poisson for counts, and logit or probit for 0 and 1
    #[arg(long, default_value = "gaussian", value_parser = one_of(FAMILIES, Family::name), ignore_case = true)]
    pub family: Family,
    /// Analytic weights: a column, or with --x a file like --y
    #[arg(long, value_name = "COL")]
    pub weights: Option<String>,
    /// The covariance of the estimates [default: classical]
    #[arg(long, value_parser = one_of(COVARIANCES, Covariance::name), ignore_case = true, conflicts_with = "cluster")]
    cov: Option<Covariance>,
    /// With --cov hac: the lags [default: 4(n/100)^(2/9), rounded down]
    #[arg(long, value_name = "L")]
    lags: Option<u64>,
    /// Cluster the errors by one column or two; with --x, by files like --y
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    pub cluster: Vec<String>,
    /// Use only the rows that meet this, such as 'year >= 2000 & state != "TX"'
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub filter: Option<String>,
    /// One fit for each value of a column, or each combination of several; with --x, of files like --y
    #[arg(long, value_name = "COL[,COL...]", conflicts_with_all = ["save", "residuals", "plot", "effects"])]
    pub by: Vec<String>,
    /// One fit for each window of so many rows, within any groups, as CSV with one row for each row of the data
    #[arg(long, value_name = "N", conflicts_with_all = ["save", "residuals", "plot", "effects", "test", "test_terms", "diagnostics"])]
    window: Option<usize>,
    /// With --window: start at that many rows, and let none leave
    #[arg(long, requires = "window")]
    expanding: bool,
    /// A joint Wald test under the fit's covariance, such as 'a = 0, b = c' or 'period::*'; may be repeated
    #[arg(long, value_name = "HYPOTHESIS", allow_hyphen_values = true)]
    pub test: Vec<String>,
    /// A joint test for each term of the formula
    #[arg(long)]
    pub test_terms: bool,
    /// Variance inflation factors, Breusch-Pagan and Durbin-Watson, from one more pass
    #[arg(long)]
    pub diagnostics: bool,
    /// Minimise RSS + LAMBDA·‖β‖², with the intercept unpenalised
    #[arg(long, value_name = "LAMBDA", default_value = "0", hide_default_value = true, value_parser = lambda, allow_negative_numbers = true)]
    pub ridge: f64,
    #[command(flatten)]
    pub level: Level,
    /// Write the model, for `olsgpu predict`, `table` and `plot`
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Write each row's fitted value, residual and leverage, as CSV
    #[arg(long, value_name = "FILE")]
    pub residuals: Option<PathBuf>,
    /// Write the estimates of the absorbed effects, as CSV
    #[arg(long, value_name = "FILE")]
    pub effects: Option<PathBuf>,
    /// Write diagnostic plots, as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub engine: EngineArgs,
    /// The arithmetic to work in; auto aims at 10 correct digits
    #[arg(long, default_value = "auto", value_parser = one_of(PRECISIONS, Precision::name))]
    pub precision: Precision,
    /// Print the result as JSON instead of a table
    #[arg(long)]
    pub json: bool,
    /// Print each kernel variant that ran and its time, on standard error
    #[arg(long)]
    pub profile: bool,
    #[command(flatten)]
    pub format: Format,
}

impl FitArgs {
    /// The columns that options name, which with `--x` are files.
    pub fn extras(&self) -> impl Iterator<Item = &str> {
        let by = self
            .by
            .iter()
            .flat_map(|names| if Path::new(names).exists() { vec![&**names] } else { names.split(',').collect() });
        self.weights.iter().chain(&self.cluster).map(String::as_str).chain(by)
    }

    pub fn window(&self) -> Option<Window> {
        self.window.map(if self.expanding { Window::Expanding } else { Window::Rolling })
    }

    pub fn covariance(&self) -> Result<Covariance> {
        let refuse = |problem: &str| Err(Error::Call(problem.to_owned()));
        match (self.cov, self.lags, &self.cluster[..]) {
            (given, _, clusters)
                if self.ridge > 0.0 && (given.unwrap_or_default() != Covariance::Classical || !clusters.is_empty()) =>
            {
                refuse("--ridge gives no standard errors, so it takes no --cov or --cluster")
            }
            (Some(Covariance::Hac { .. }), lags, _) => Ok(Covariance::Hac { lags }),
            (_, Some(_), _) => refuse("--lags goes with --cov hac"),
            (given, _, []) => Ok(given.unwrap_or_default()),
            (.., [_, _, _, ..]) => refuse("--cluster takes one column or two"),
            _ => Ok(Covariance::Cluster),
        }
    }
}

#[derive(clap::Args)]
pub struct Models {
    /// Files from `olsgpu fit --save`
    #[arg(value_name = "MODEL", required = true)]
    pub files: Vec<PathBuf>,
    /// Show only these terms: names, terms of a formula, or patterns such as 'period::*'; may be repeated
    #[arg(long, value_name = "TERMS")]
    pub keep: Vec<String>,
    /// Leave out these terms; may be repeated
    #[arg(long, value_name = "TERMS")]
    pub drop: Vec<String>,
    /// A model's title, given once for each [default: (1), (2), ...]
    #[arg(long, value_name = "TEXT")]
    pub title: Vec<String>,
}

#[derive(clap::Args)]
pub struct PredictArgs {
    /// A file from `olsgpu fit --save`
    pub model: PathBuf,
    /// Any file that `fit` reads, with the columns on the right of the formula
    pub data: PathBuf,
    /// For a model with a family: predict the response's mean, or the linear predictor
    #[arg(long, default_value = "response", value_parser = ["response", "link"])]
    pub scale: String,
    #[command(flatten)]
    pub level: Level,
    #[command(flatten)]
    pub engine: EngineArgs,
    #[command(flatten)]
    pub format: Format,
}

/// What settles a text file that can be read in more than one way.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading CSV, TSV and workbooks")]
pub struct Format {
    /// What separates the fields, or "tab" [default: found among , ; tab | space]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The decimal mark; the other may then group thousands [default: found from the numbers]
    #[arg(long, value_name = ".|,")]
    decimal: Option<String>,
    /// Lines above the header [default: found from the columns' names]
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,
    /// The first line is data, and the columns are V1, V2, ...
    #[arg(long)]
    no_header: bool,
    /// Rows to leave out at the end, such as totals
    #[arg(long, value_name = "ROWS", default_value_t = 0)]
    footer: usize,
    /// A row near the end that starts with Total or the like is data
    #[arg(long)]
    keep_totals: bool,
    /// A further spelling of a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    na: Vec<String>,
    /// Only empty cells and those given with --na are missing: NA is a level like any other
    #[arg(long)]
    no_default_na: bool,
    /// Such as %d/%m/%Y [default: found from the dates]
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// Such as shift_jis [default: UTF-8, UTF-16 or Windows-1252]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// A workbook's sheet [default: the first that has the columns]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl Format {
    pub fn reading(&self) -> Reading {
        let mut all = Reading::default();
        (all.delimiter, all.decimal, all.encoding) =
            (self.delimiter.clone(), self.decimal.clone(), self.encoding.clone());
        (all.skip, all.no_header, all.footer, all.keep_totals) =
            (self.skip, self.no_header, self.footer, self.keep_totals);
        (all.na, all.no_default_na) = (self.na.clone(), self.no_default_na);
        (all.date_format, all.sheet) = (self.date_format.clone(), self.sheet.clone());
        all
    }
}

#[derive(clap::Args)]
pub struct Level {
    /// The level of the intervals
    #[arg(long, default_value = "0.95", value_parser = level)]
    pub level: f64,
}

#[derive(clap::Args)]
pub struct EngineArgs {
    /// auto, cpu, gpu, or an index from `olsgpu devices`
    #[arg(long, default_value = "auto", value_parser = device)]
    device: Device,
    /// Ask the adapter only for what WebGPU guarantees: default limits and no f64
    #[arg(long)]
    portable: bool,
    /// The most device memory to use, in MiB
    #[arg(long, value_name = "MIB")]
    device_memory: Option<u64>,
}

impl EngineArgs {
    pub fn open(&self) -> olsgpu::Result<Engine> {
        let engine = if self.portable { Engine::portable(self.device) } else { Engine::new(self.device) }?;
        engine.set_memory_budget(self.device_memory.map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20)));
        Ok(engine)
    }
}

fn device(text: &str) -> Result<Device, &'static str> {
    match text {
        "auto" => Ok(Device::Auto),
        "cpu" => Ok(Device::Cpu),
        "gpu" => Ok(Device::Gpu),
        index => index.parse().map(Device::Index).map_err(|_| "expected auto, cpu, gpu or an adapter's index"),
    }
}

fn level(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|level| 0.0 < *level && *level < 1.0)
        .ok_or("expected a number between 0 and 1, such as 0.95")
}

fn lambda(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|lambda| (0.0..f64::INFINITY).contains(lambda))
        .ok_or("expected a number that is not negative")
}

const PRECISIONS: [Precision; 4] = [Precision::Auto, Precision::Single, Precision::Double, Precision::Extended];
const FAMILIES: [Family; 4] = [Family::Gaussian, Family::Poisson, Family::Logit, Family::Probit];
const FORMATS: [olsgpu::Format; 4] =
    [olsgpu::Format::Text, olsgpu::Format::Markdown, olsgpu::Format::Latex, olsgpu::Format::Html];
const COVARIANCES: [Covariance; 6] = [
    Covariance::Classical,
    Covariance::Hc0,
    Covariance::Hc1,
    Covariance::Hc2,
    Covariance::Hc3,
    Covariance::Hac { lags: None },
];

fn one_of<T, const N: usize>(choices: [T; N], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Default + Send + Sync + 'static,
{
    PossibleValuesParser::new(choices.map(name)).map(move |given| {
        choices.into_iter().find(|&choice| name(choice).eq_ignore_ascii_case(&given)).unwrap_or_default()
    })
}
