//! The shader build: turns the catalog and the templates into validated WGSL.

#[path = "../src/device/kernel/axes.rs"]
pub mod axes;
pub mod catalog;
mod compose;
mod context;
pub mod emit;
#[path = "../src/number/kind.rs"]
mod number;
mod reflect;
pub mod render;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fmt, fs, io, thread};

use catalog::Spec;
use compose::Composers;
use render::Renderer;

/// The text of everything under `templates/`, by path relative to it.
#[derive(Clone)]
pub struct Sources(pub BTreeMap<String, String>);

impl Sources {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut files = BTreeMap::new();
        let mut pending = vec![String::new()];
        while let Some(prefix) = pending.pop() {
            for entry in fs::read_dir(folder.join(&prefix))? {
                let entry = entry?;
                let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    pending.push(format!("{name}/"));
                } else if name.ends_with(".wgsl") || name.ends_with(".wgsl.tera") {
                    // A checkout with CRLF line ends must give the same shaders.
                    files.insert(name, fs::read_to_string(entry.path())?.replace("\r\n", "\n"));
                }
            }
        }
        Ok(Self(files))
    }
}

/// A variant that has been through every step.
pub struct Built<'a> {
    pub spec: &'a Spec,
    pub name: String,
    pub wgsl: String,
    pub reflection: reflect::Reflection,
}

/// A failed step, with what a person needs to mend the template.
#[derive(Debug)]
pub struct Failure(String);

impl Failure {
    fn in_variant(spec: &Spec, step: &str, report: &str, source: &str) -> Self {
        let listing: String =
            source.lines().enumerate().map(|(index, line)| format!("{:4} | {line}\n", index + 1)).collect();
        Self(format!("templates/{} failed to {step} as variant {}:\n{report}\n{listing}", spec.path(), spec.name()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

fn build<'a>(renderer: &Renderer, composers: &mut Composers, spec: &'a Spec) -> Result<Built<'a>, Failure> {
    let rendered = renderer.render(spec)?;
    let wgsl = composers
        .compose(spec, &rendered)
        .map_err(|report| Failure::in_variant(spec, "compose", &report, &rendered))?;
    let reflection =
        reflect::reflect(spec, &wgsl).map_err(|report| Failure::in_variant(spec, "validate", &report, &wgsl))?;
    Ok(Built { spec, name: spec.name(), wgsl, reflection })
}

/// Builds the variants on as many threads as cargo allows, keeping their order.
pub fn build_all<'a>(sources: &Sources, specs: &'a [Spec]) -> Result<Vec<Built<'a>>, Failure> {
    let renderer = Renderer::new(sources)?;
    let next = AtomicUsize::new(0);
    let work = || {
        let mut composers = Composers::new(sources)?;
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(spec) = specs.get(index) else {
                return Ok(done);
            };
            let built =
                build(&renderer, &mut composers, spec).inspect_err(|_| next.store(specs.len(), Ordering::Relaxed))?;
            done.push((index, built));
        }
    };
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    let shares: Result<Vec<Vec<_>>, Failure> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.unwrap_or(2).clamp(1, 8)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a shader build thread panicked")).collect()
    });
    let mut all: Vec<_> = shares?.into_iter().flatten().collect();
    all.sort_by_key(|(index, _)| *index);
    Ok(all.into_iter().map(|(_, built)| built).collect())
}
