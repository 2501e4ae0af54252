//! The `olsgpu` command.

mod args;
mod compare;
mod error;
mod fit;
mod output;
mod predict;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Args, Command};
use error::{Error, Result};
use output::{listings, note, print};

fn run(command: Command) -> Result<()> {
    match command {
        Command::Fit(args) => fit::run(&args),
        Command::Predict(args) => predict::run(&args),
        Command::Table { models, format } => compare::run(&models, |comparison| comparison.table(format)),
        Command::Plot { models, level } => compare::run(&models, |comparison| comparison.plot(level.level)),
        Command::Devices => print(listings::devices(&olsgpu::adapters())),
        Command::Tune(args) => {
            let engine = args.open()?;
            note("timing the variants, which takes about a minute on a GPU");
            print(listings::timings(&engine.tune()?))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "olsgpu", &mut script);
            print(script)
        }
        Command::Kernels { name: None } => print(listings::kernels()),
        Command::Kernels { name: Some(name) } => print(olsgpu::Variant::named(&name)?.wgsl()),
    }
}

fn main() -> ExitCode {
    match run(Args::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error}"));
            ExitCode::from(error.exit_code())
        }
    }
}
