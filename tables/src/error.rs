//! Why a formula or a table cannot be used.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{problem}\n  {excerpt}\n  {}^", " ".repeat(*indent))]
    Formula { problem: String, excerpt: String, indent: usize },
    #[error("{0}")]
    Call(String),
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    #[error("{0}")]
    Reading(String),
    /// A column of levels spells one number in two ways. The work starts again, with the column as text.
    #[error("In {column}, {} and {} are different levels", spellings[0], spellings[1])]
    Codes { column: String, spellings: [String; 2] },
    #[error("the work was interrupted")]
    Interrupted,
}

impl Error {
    /// `at` counts characters.
    pub fn formula(formula: &str, at: usize, problem: impl Into<String>) -> Self {
        let first = at.saturating_sub(100);
        let excerpt = formula.chars().skip(first).take(160).map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self::Formula { problem: problem.into(), excerpt, indent: at - first }
    }

    pub fn file(file: impl Display, problem: impl Display) -> Self {
        Self::File { file: file.to_string(), problem: problem.to_string() }
    }
}

/// A cell or a name as a message shows it: quoted, escaped and not too long.
pub fn shown(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

/// What to add to a message about a name that is not among the known ones.
pub fn suggestion<'a>(wanted: &str, known: impl Iterator<Item = &'a String> + Clone) -> String {
    let plain = |name: &str| {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(100).collect::<String>()
    };
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&plain(wanted), &plain(name));
    match known
        .clone()
        .map(|name| (likeness(name), name))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
    {
        Some((likeness, name)) if likeness >= 0.5 => format!("did you mean {}?", shown(name)),
        _ => {
            let listed: Vec<String> = known.clone().take(12).map(|name| shown(name)).collect();
            format!("there are {}{}", listed.join(", "), if known.count() > 12 { " and more" } else { "" })
        }
    }
}
