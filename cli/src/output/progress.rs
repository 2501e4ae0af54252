//! A bar for each pass over the rows and each solver: on standard error, and only if that is a terminal.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use olsgpu::Progress;

fn bar(stage: &'static str, about_rows: Option<u64>, unit: &'static str) -> ProgressBar {
    let (bar, template) = match about_rows {
        Some(rows) => (ProgressBar::new(rows), "{msg} {wide_bar} {human_pos} {prefix}, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos} {prefix}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_message(stage).with_prefix(unit).with_finish(ProgressFinish::AndClear)
}

pub fn progress() -> impl Fn(Progress) + Send + Sync {
    let shown = Mutex::new(None);
    move |progress| {
        let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
        match progress {
            Progress::Rows { stage, done, about, .. } => {
                shown.get_or_insert_with(|| bar(stage, about, "rows")).set_position(done)
            }
            Progress::Steps { stage, done, .. } => {
                shown.get_or_insert_with(|| bar(stage, None, "steps")).set_position(done)
            }
            Progress::Note(note) => super::note(format_args!("note: {note}")),
            _ => *shown = None,
        }
    }
}
