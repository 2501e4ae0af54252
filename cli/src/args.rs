//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use olsgpu::{Device, Engine, Precision};

/// Ordinary least squares on any GPU.
#[derive(Parser)]
#[command(name = "olsgpu", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a linear model to a file
    Fit(FitArgs),
    /// List the adapters, their limits, and the arithmetic that each passes
    Devices,
    /// List the embedded kernel variants, or print one's WGSL
    Kernels {
        /// A variant from the list
        name: Option<String>,
    },
    /// Time the variants on an adapter and keep the winners
    Tune(EngineArgs),
}

#[derive(clap::Args)]
pub struct FitArgs {
    /// A CSV or TSV file with a header row, or - for standard input
    pub data: PathBuf,
    /// Such as "y ~ a + b", or "y ~ 0 + a" for no intercept
    pub formula: String,
    #[command(flatten)]
    pub engine: EngineArgs,
    /// The arithmetic to work in; auto aims at 10 correct digits
    #[arg(long, default_value = "auto", value_parser = precision())]
    pub precision: Precision,
    /// Print the result as JSON instead of a table
    #[arg(long)]
    pub json: bool,
    /// Print each kernel variant that ran and its time, on standard error
    #[arg(long)]
    pub profile: bool,
}

#[derive(clap::Args)]
pub struct EngineArgs {
    /// auto, cpu, gpu, or an index from `olsgpu devices`
    #[arg(long, default_value = "auto", value_parser = device)]
    device: Device,
    /// Ask the adapter only for what WebGPU guarantees: default limits and no f64
    #[arg(long)]
    portable: bool,
}

impl EngineArgs {
    pub fn open(&self) -> olsgpu::Result<Engine> {
        if self.portable { Engine::portable(self.device) } else { Engine::new(self.device) }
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

fn precision() -> impl TypedValueParser<Value = Precision> {
    const ALL: [Precision; 4] = [Precision::Auto, Precision::Single, Precision::Double, Precision::Extended];
    PossibleValuesParser::new(ALL.map(Precision::name))
        .map(|name| ALL.into_iter().find(|precision| precision.name() == name).unwrap_or_default())
}
