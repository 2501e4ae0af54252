//! The `olsgpu` command.

mod args;
mod error;
mod fit;
mod formula;
mod read_csv;
mod report;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use args::{Args, Command};
use error::Error;

fn run(command: Command) -> Result<String, Error> {
    match command {
        Command::Fit(args) => fit::run(&args),
        Command::Devices => Ok(report::devices(&olsgpu::adapters())),
        Command::Tune(args) => {
            let engine = args.open()?;
            note("timing the variants, which takes about a minute on a GPU");
            Ok(report::timings(&engine.tune()?))
        }
        Command::Kernels { name: None } => Ok(report::kernels()),
        Command::Kernels { name: Some(name) } => Ok(olsgpu::Variant::named(&name)?.wgsl().to_owned()),
    }
}

/// A line on standard error. If even that is closed, there is nobody left to tell.
fn note(line: impl std::fmt::Display) {
    drop(writeln!(io::stderr(), "{line}"));
}

fn main() -> ExitCode {
    let print = |text: String| match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(()),
    };
    match run(Args::parse().command).and_then(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error}"));
            ExitCode::from(error.exit_code())
        }
    }
}
