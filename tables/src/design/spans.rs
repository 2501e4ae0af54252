//! Which columns of X each term of the formula became.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    /// As it is written. All the columns of one `poly()` are one term.
    pub label: String,
    pub columns: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Event>,
}

/// For an `i()` that is the term's only factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// What it has the levels of.
    pub factor: String,
    /// That of each column, and those that have none.
    pub levels: Vec<String>,
    pub references: Vec<String>,
}
