//! Everything that the command writes.

mod by_row;
mod claims;
mod effects;
mod file;
mod identity;
pub mod listings;
mod plot;
mod progress;
mod report;
mod windows;

pub use by_row::write_rows;
pub use claims::Claims;
pub use effects::write_effects;
pub use file::Target;
pub use plot::Plot;
pub use progress::progress;
pub use report::{Report, print_reports};
pub use windows::print_windows;

use std::io::{self, Write};

/// A line on standard error. If even that is closed, there is nobody left to tell.
pub fn note(line: impl std::fmt::Display) {
    drop(writeln!(io::stderr(), "{line}"));
}

pub fn print(text: impl AsRef<[u8]>) -> crate::error::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(crate::error::Error::Output)
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string") + "\n"
}
