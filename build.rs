//! Generates every kernel variant: catalog → render → compose → reflect → emit.

mod codegen;

use std::path::PathBuf;
use std::{env, fs, process};

fn main() {
    for path in ["templates", "codegen", "src/device/kernel/axes.rs", "src/number/kind.rs"] {
        println!("cargo::rerun-if-changed={path}");
    }
    if let Err(error) = run() {
        eprintln!("{error}");
        process::exit(1);
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let specs = codegen::catalog::catalog(env::var_os("CARGO_FEATURE_FULL_GRID").is_some());
    let sources = codegen::Sources::read(&root.join("templates"))?;
    let built = codegen::build_all(&sources, &specs)?;
    for variant in &built {
        fs::write(out.join(format!("{}.deflated", variant.name)), codegen::emit::deflated(&variant.wgsl))?;
    }
    fs::write(out.join("variants.rs"), codegen::emit::table(&built))?;
    fs::write(out.join("interfaces.rs"), codegen::emit::interfaces(&built)?)?;
    Ok(())
}
