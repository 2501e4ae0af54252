//! What a plot of models shows: an event study for each `i()`, and the other terms in a list.

use super::Column;
use crate::number::distributions::interval;
use crate::{Error, Result};

/// More terms than this in a list cannot be read.
const MOST_LISTED: usize = 400;

pub struct Point {
    pub model: usize,
    /// Among the panel's labels.
    pub place: usize,
    pub value: f64,
    /// None for a reference level, which is zero by definition.
    pub interval: Option<Option<(f64, f64)>>,
}

#[derive(Default)]
pub struct Panel {
    /// For an event study: the term without its level, and the factor.
    pub event: Option<(String, String)>,
    pub labels: Vec<String>,
    pub points: Vec<Point>,
}

impl Panel {
    fn add(&mut self, label: &str, model: usize, value: f64, interval: Option<Option<(f64, f64)>>) {
        let place = self.labels.iter().position(|known| known == label).unwrap_or(self.labels.len());
        self.labels.extend((place == self.labels.len()).then(|| label.to_owned()));
        self.points.push(Point { model, place, value, interval });
    }

    /// Where each label stands: at its value if all are numbers, and otherwise at its rank.
    pub fn positions(&self) -> (Vec<f64>, bool) {
        let number =
            |label: &String| label.parse().ok().filter(|value: &f64| value.abs() < 1e12 && self.event.is_some());
        if let Some(numbers) = self.labels.iter().map(number).collect() {
            return (numbers, true);
        }
        // The references come last. If the other levels are in the order of their text, as dates are, they take their places.
        let levels = self.points.iter().filter(|point| point.interval.is_some()).map(|point| point.place + 1).max();
        let mut order: Vec<usize> = (0..self.labels.len()).collect();
        match self.labels[..levels.unwrap_or(0)].is_sorted() {
            true if self.event.is_some() => order.sort_by_key(|&at| &self.labels[at]),
            _ => order.rotate_left(levels.unwrap_or(0)),
        }
        let mut positions = vec![0.0; order.len()];
        order.into_iter().enumerate().for_each(|(rank, at)| positions[at] = rank as f64);
        (positions, false)
    }
}

pub fn of(columns: &[Column], level: f64) -> Result<Vec<Panel>> {
    let (mut panels, mut list, mut references) = (Vec::<Panel>::new(), Panel::default(), Vec::new());
    for (at, Column { model, terms, .. }) in columns.iter().enumerate() {
        let reach = model.model().critical_value(level)?;
        for term in terms {
            let ends = Some(interval(term.value, term.std_error, reach));
            let event = model.0.terms.iter().find_map(|span| {
                let event = span.event.as_ref()?;
                Some((event, &event.levels[span.columns.iter().position(|&column| Some(column) == term.column)?]))
            });
            let Some((event, label)) = event else {
                list.add(&term.name, at, term.value, ends);
                continue;
            };
            let title = term.name.replacen(&format!("{}::{label}", event.factor), &event.factor, 1);
            let key = Some((title, event.factor.clone()));
            let place = panels.iter().position(|panel| panel.event == key).unwrap_or(panels.len());
            panels.extend((place == panels.len()).then(|| Panel { event: key, ..Panel::default() }));
            panels[place].add(label, at, term.value, ends);
            references.extend(event.references.iter().map(|label| (place, label, at)));
        }
    }
    references.sort_unstable();
    references.dedup();
    references.into_iter().for_each(|(place, label, at)| panels[place].add(label, at, 0.0, None));
    let refuse = |reason: String| Err(Error::Terms { text: "the choice of terms".to_owned(), reason });
    match list.labels.len() {
        0 if panels.is_empty() => refuse("it leaves nothing to draw".to_owned()),
        0 => Ok(panels),
        1..=MOST_LISTED => Ok(panels.into_iter().chain([list]).collect()),
        count => refuse(format!("it has {count}, and a plot can list {MOST_LISTED}: keep fewer")),
    }
}
