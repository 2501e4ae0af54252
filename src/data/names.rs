//! What terms, warnings and errors call each column.

use std::ops::Range;
use std::sync::Arc;

use super::{ONES, X, Y};
use crate::error::check_count;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Names {
    /// Of X's columns, if the caller gave any.
    columns: Option<Arc<[String]>>,
    /// Unless it is plain `y`.
    response: Option<Arc<str>>,
}

impl Names {
    pub fn new(columns: impl IntoIterator<Item = String>) -> Self {
        Self { columns: Some(columns.into_iter().collect()), response: None }
    }

    pub fn with_response(self, name: &str) -> Self {
        Self { response: Some(name.into()), ..self }
    }

    /// These, or `others` where there are none.
    pub fn or(&self, others: Self) -> Self {
        Self { columns: self.columns.clone().or(others.columns), response: self.response.clone().or(others.response) }
    }

    /// For a design whose only column is the response.
    pub fn of_response() -> Self {
        Self::new(["y".to_owned()])
    }

    /// For [`Design::with_responses`](crate::data::Design::with_responses).
    pub fn with_responses(&self, columns: usize, responses: Range<usize>) -> Self {
        let further = responses.clone().skip(1).map(|response| format!("y{}", response + 1));
        Self::new((X..X + columns).map(|slot| self.of(slot)).chain(further))
            .with_response(&format!("y{}", responses.start + 1))
    }

    /// Empty if there are none.
    pub fn given(&self) -> &[String] {
        self.columns.as_deref().unwrap_or_default()
    }

    /// Whichever has any, provided that they agree.
    pub fn common(a: &Self, b: &Self) -> Result<Self> {
        match (&a.columns, &b.columns) {
            (Some(a), Some(b)) if a != b => Err(Error::Mismatch { what: "columns' names" }),
            (a, b) => Ok(Self { columns: a.clone().or(b.clone()), response: None }),
        }
    }

    pub fn check(&self, columns: usize) -> Result<()> {
        self.columns.as_ref().map_or(Ok(()), |names| check_count("the number of names", columns, names.len()))
    }

    pub fn of(&self, slot: usize) -> String {
        match (slot, &self.columns) {
            (ONES, _) => "Intercept".to_owned(),
            (Y, _) => self.response.as_deref().unwrap_or("y").to_owned(),
            (_, Some(names)) => names[slot - X].clone(),
            (_, None) => format!("x{}", slot - X + 1),
        }
    }
}
