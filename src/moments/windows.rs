//! What the passes over windows are given, and the line that they write for each.

use crate::number::Number;

/// A line has the coefficients, their standard errors, σ and R², and then the worst relative error of those.
#[derive(Clone, Copy)]
pub struct WindowRules {
    pub terms: usize,
    pub intercept: bool,
    /// The type of the caller's X.
    pub stored: Number,
    /// The error that leaves the digits which are aimed at.
    pub most_error: f64,
}

impl WindowRules {
    pub fn width(self) -> usize {
        2 * self.terms + 3
    }

    #[inline(always)]
    pub fn is_done(self, line: &[f64]) -> bool {
        line[2 * self.terms + 2] <= self.most_error
    }
}
