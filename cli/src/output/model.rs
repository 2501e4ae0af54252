//! The model file. docs/formats.md describes it, and every later release must read it.

use std::path::Path;

use olsgpu::Model;
use serde::{Deserialize, Serialize};

use crate::design::{Data, Kinds, Levels};
use crate::error::{Error, Result};

const FORMAT: &str = "olsgpu model";
const VERSION: u64 = 1;

/// What every version starts with.
#[derive(Serialize, Deserialize)]
struct Tag {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SavedModel {
    #[serde(flatten)]
    tag: Tag,
    pub formula: String,
    /// The columns that `.` stood for.
    pub dot: Vec<String>,
    pub kinds: Kinds,
    pub levels: Levels,
    pub weights: Option<String>,
    pub aliased: Vec<String>,
    pub model: Model,
}

impl SavedModel {
    pub fn new(data: &Data, levels: Levels, aliased: Vec<String>, model: Model) -> Self {
        let (plan, formula) = (&data.plan, &data.plan.formula);
        Self {
            tag: Tag { format: FORMAT.to_owned(), version: VERSION },
            formula: formula.text.clone(),
            dot: formula.dot.clone().unwrap_or_default(),
            kinds: plan.kinds.clone(),
            levels,
            weights: plan.weights.clone(),
            aliased,
            model,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |problem: String| Error::file(path.display(), problem);
        let file = std::fs::File::open(path).map(std::io::BufReader::new).map_err(|error| refuse(error.to_string()))?;
        let unreadable = |error: serde_json::Error| {
            refuse(format!("it is cut short, damaged, or not a model from `olsgpu fit --save`: {error}"))
        };
        // As a stream, so that a large data file given in its place is refused at its first byte.
        let value: serde_json::Value = serde_json::from_reader(file).map_err(unreadable)?;
        match Tag::deserialize(&value).map_err(unreadable)? {
            Tag { format, .. } if format != FORMAT => {
                Err(refuse("it is not a model from `olsgpu fit --save`".to_owned()))
            }
            Tag { version: VERSION, .. } => serde_json::from_value(value).map_err(unreadable),
            Tag { version, .. } => {
                Err(refuse(format!("its format is version {version}, and this release reads {VERSION}")))
            }
        }
    }
}
