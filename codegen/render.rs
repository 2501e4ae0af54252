//! Fills a tera template from a variant's typed context.

use std::error::Error;

use tera::Tera;

use super::catalog::Spec;
use super::{Failure, Sources};

pub struct Renderer(Tera);

impl Renderer {
    pub fn new(sources: &Sources) -> Result<Self, Failure> {
        let mut tera = Tera::new();
        let templates = sources.0.iter().filter(|(path, _)| path.ends_with(".tera"));
        tera.add_raw_templates(templates)
            .map_err(|error| Failure(format!("a template failed to parse:\n{}", report(&error))))?;
        Ok(Self(tera))
    }

    pub fn render(&self, spec: &Spec) -> Result<String, Failure> {
        self.0
            .render(&spec.path(), &spec.shape.context)
            .map_err(|error| Failure::in_variant(spec, "render", &report(&error), ""))
    }
}

fn report(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}\n{}", report(cause)),
        None => error.to_string(),
    }
}
