//! The results of several fits, as JSON or as one table after another.

use std::collections::BTreeMap;

use olsgpu::{GroupFit, Summary, TableFit, Term};
use serde::Serialize;

use super::{json, note, print};
use crate::error::Result;

/// More than this on standard error would bury the first.
const MOST_WARNINGS: usize = 20;

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Fitted(Box<Summary>),
    Failed { response: String, error: String, terms: [Term; 0], n_obs: u64, n_dropped: u64, warnings: [String; 1] },
}

#[derive(Serialize)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    by: BTreeMap<String, String>,
    #[serde(flatten)]
    outcome: Outcome,
}

/// In quotes, and with nothing that a terminal would act on.
fn shown(text: &str) -> String {
    format!("{text:?}")
}

impl Report {
    pub fn new(found: GroupFit, summary: impl Fn(&TableFit) -> Result<Summary>) -> Result<Self> {
        let GroupFit { group, response, n_obs, n_dropped, fit, .. } = found;
        let outcome = match fit {
            Ok(fit) => Outcome::Fitted(summary(&fit)?.into()),
            Err(error) => {
                let warnings = [format!("it was not fitted: {error}")];
                Outcome::Failed { response, error: error.to_string(), terms: [], n_obs, n_dropped, warnings }
            }
        };
        let labels: Vec<&str> = group.iter().map(|(_, label)| label.as_str()).collect();
        Ok(Self { group: (!labels.is_empty()).then(|| labels.join(", ")), by: group.into_iter().collect(), outcome })
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let (response, warnings) = match &self.outcome {
            Outcome::Fitted(summary) => (&summary.response, &summary.warnings[..]),
            Outcome::Failed { response, warnings, .. } => (response, &warnings[..]),
        };
        let group = self.group.as_ref().map_or(String::new(), |group| format!(" in group {}", shown(group)));
        warnings.iter().map(move |warning| format!("{}{group}: {warning}", shown(response)))
    }

    fn text(&self) -> String {
        let heading = self.group.as_ref().map_or(String::new(), |group| format!("Group {}\n\n", shown(group)));
        match &self.outcome {
            Outcome::Fitted(summary) => format!("{heading}{summary}"),
            Outcome::Failed { response, error, .. } => {
                format!("{heading}{} was not fitted: {error}\n", shown(response))
            }
        }
    }
}

pub fn print_reports(reports: &[Report], as_json: bool) -> Result<()> {
    let mut warnings = reports.iter().flat_map(Report::warnings);
    warnings.by_ref().take(MOST_WARNINGS).for_each(|warning| note(format_args!("warning: {warning}")));
    if let more @ 1.. = warnings.count() {
        note(format_args!("warning: {more} more warnings stand with their fits"));
    }
    print(if as_json { json(&reports) } else { reports.iter().map(Report::text).collect::<Vec<_>>().join("\n") })
}
