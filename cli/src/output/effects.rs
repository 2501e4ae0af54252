//! The estimated effects as CSV, with a row for each level and for each of its slopes.

use olsgpu::Effect;

/// A spreadsheet would run text that starts like a formula, so that gets a ' in front.
pub fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    let text = if is_formula && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}") } else { text.to_owned() };
    if text.contains([',', ';', '"', '\n', '\r', '\t']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

pub fn write_effects(effects: &[Effect<Vec<String>>]) -> String {
    let (mut text, mut digits) = ("effect,level,slope,estimate\n".to_owned(), ryu::Buffer::new());
    for effect in effects {
        let slopes = effect.slopes.iter().map(|(name, values)| (cell(name), values));
        for (slope, values) in [(String::new(), &effect.estimates)].into_iter().chain(slopes) {
            let name = cell(&effect.name);
            for (labels, &value) in effect.levels.iter().zip(values) {
                text.extend([&name, ",", &cell(&labels.join("^")), ",", &slope, ",", digits.format(value), "\n"]);
            }
        }
    }
    text
}
