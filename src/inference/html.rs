//! The regression table for a notebook or a web page.

use super::Summary;

/// Besides HTML's own signs, a notebook would take text between dollars for mathematics.
pub fn escaped(text: &str) -> String {
    let each = |c: char| match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '"' | '\'' => format!("&#{};", c as u32),
        '$' => "<span>$</span>".to_owned(),
        c => c.to_string(),
    };
    text.chars().map(each).collect()
}

impl Summary {
    /// The same table as HTML, in which names and notes are only ever text.
    pub fn to_html(&self) -> String {
        let row = |cells: &[String; 7], tag: &str| {
            let figures: Vec<String> =
                cells[1..].iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect();
            format!("<tr><th style=\"text-align: left\">{}</th>{}</tr>\n", escaped(&cells[0]), figures.concat())
        };
        let (cells, mut figures) = (self.cells(), String::new());
        self.write_figures(&mut figures).expect("a string takes any text");
        let terms: Vec<String> = cells[1..].iter().map(|cells| row(cells, "td")).collect();
        format!(
            "<div class=\"olsgpu\">\n<table style=\"text-align: right\">\n<thead>\n{}</thead>\n<tbody>\n{}</tbody>\n</table>\n<p>{}</p>\n</div>\n",
            row(&cells[0], "th"),
            terms.concat(),
            figures.lines().map(escaped).collect::<Vec<_>>().join("<br>\n"),
        )
    }
}
