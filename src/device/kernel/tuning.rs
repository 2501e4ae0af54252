//! What tuning found for one device, and its text form in the cache.

use super::Variant;

const PAIRED: &str = "two f32 for double";

#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// Each is preferred to the other workgroup sizes of its bucket.
    pub winners: Vec<&'static Variant>,
    /// Whether two f32 are faster than the device's f64.
    pub paired: bool,
}

impl Tuning {
    pub fn to_text(&self) -> String {
        self.winners
            .iter()
            .map(|winner| winner.name)
            .chain(self.paired.then_some(PAIRED))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn from_text(text: &str) -> Self {
        Self {
            winners: text.lines().filter_map(|line| Variant::named(line).ok()).collect(),
            paired: text.lines().any(|line| line == PAIRED),
        }
    }

    pub fn prefers(&self, variant: &Variant) -> bool {
        self.winners.iter().any(|winner| std::ptr::eq(*winner, variant))
    }
}
