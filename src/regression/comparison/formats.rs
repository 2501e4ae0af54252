//! A table of models in each format, in which a name is only ever text.

use super::cells::{Cell, Cells, STARS};
use crate::inference::html;
use crate::inference::table::printable;

/// How a [`Comparison`](crate::Comparison) writes its table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal.
    #[default]
    Text,
    /// A pipe table.
    Markdown,
    /// A `tabular`, which needs no package.
    Latex,
    /// A `table` with its own styles.
    Html,
}

fn markdown(text: &str) -> String {
    let each = |c: char| "\\`*_[]<>|~$&^@".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(each).collect()
}

fn latex(text: &str) -> String {
    let each = |c: char| match c {
        '{' | '}' | '$' | '&' | '#' | '_' | '%' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        '`' => r"\textasciigrave{}".to_owned(),
        '"' => r"\texttt{\char34}".to_owned(),
        '²' => "$^2$".to_owned(),
        // At the start of a row these would be taken for arguments of the last one's end.
        '[' | '*' => format!("{{{c}}}"),
        c => c.to_string(),
    };
    text.chars().map(each).collect::<String>().replace("--", "-{}-{}")
}

fn width(text: &str) -> usize {
    text.chars().count()
}

impl Format {
    /// `text`, `markdown`, `latex` or `html`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Markdown => "markdown",
            Self::Latex => "latex",
            Self::Html => "html",
        }
    }

    fn escaped(self, text: &str) -> String {
        let text = printable(text);
        match self {
            Self::Text => text,
            Self::Markdown => markdown(&text),
            Self::Latex => latex(&text),
            Self::Html => html::escaped(&text),
        }
    }

    fn stars(self, count: usize) -> String {
        match (self, "*".repeat(count)) {
            (Self::Latex, stars) if count > 0 => format!("$^{{{stars}}}$"),
            (Self::Html, stars) if count > 0 => format!("<sup>{stars}</sup>"),
            (_, stars) => self.escaped(&stars),
        }
    }

    fn number(self, digits: &str) -> String {
        match (self, digits.split_once('e')) {
            (Self::Latex, Some((front, power))) => format!(r"${front} \times 10^{{{power}}}$"),
            (Self::Latex, None) => format!("${digits}$"),
            (Self::Html, _) => digits.replace('-', "−"),
            _ => digits.to_owned(),
        }
    }

    /// Plain text leaves room for the stars, so that the digits line up.
    fn cell(self, cell: &Cell, is_label: bool) -> String {
        let (body, after) = match cell {
            Cell::Empty => Default::default(),
            Cell::Text(text) => (self.escaped(text), String::new()),
            Cell::Number(digits, stars) => (self.number(digits), self.stars(*stars)),
            Cell::Spread(digits) => (format!("({}", self.number(digits)), ")".to_owned()),
        };
        if self == Self::Text && !is_label { format!("{body}{after:3}") } else { body + &after }
    }

    fn legend(self) -> String {
        let less = if self == Self::Latex { "$<$".to_owned() } else { self.escaped("<") };
        let each = (1..).zip(STARS).map(|(count, bound)| format!("{} p {less} {bound}", self.stars(count)));
        format!("Standard errors in brackets. {}", each.collect::<Vec<_>>().join(", "))
    }

    pub(super) fn write(self, Cells { sections }: &Cells) -> String {
        let row = |cells: &Vec<Cell>| (0..).zip(cells).map(|(at, cell)| self.cell(cell, at == 0)).collect();
        let sections: Vec<Vec<Vec<String>>> = sections.iter().map(|rows| rows.iter().map(row).collect()).collect();
        let (models, legend) = (sections[0][0].len() - 1, self.legend());
        let widest =
            |column: usize| sections.iter().flatten().map(|row| width(&row[column])).fold(3, usize::max).min(200);
        let widths: Vec<usize> = (0..=models).map(widest).collect();
        let padded = |row: &[String], between: &str| {
            let cells = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("{between}{cell:>width$}"));
            [format!("{:1$}", row[0], widths[0])].into_iter().chain(cells).collect::<String>()
        };
        let ruled = |rule: &str, line: &dyn Fn(&[String]) -> String| {
            let each = sections.iter().map(|rows| rows.iter().map(|row| line(row)).collect::<String>() + rule);
            rule.to_owned() + &each.collect::<String>()
        };
        match self {
            Self::Text => {
                let rule = "-".repeat(widths.iter().sum::<usize>() + 2 * models) + "\n";
                format!("{}{legend}\n", ruled(&rule, &|row| padded(row, "  ").trim_end().to_owned() + "\n"))
            }
            Self::Markdown => {
                let mut lines: Vec<String> =
                    sections.iter().flatten().map(|row| format!("| {} |\n", padded(row, " | "))).collect();
                let dashes: Vec<String> = widths.iter().map(|&width| "-".repeat(width + 1)).collect();
                lines.insert(1, format!("|:{}|{}:|\n", dashes[0], dashes[1..].join(":|")));
                format!("{}\n{legend}\n", lines.concat())
            }
            Self::Latex => format!(
                "\\begin{{tabular}}{{l{}}}\n{}\\multicolumn{{{}}}{{l}}{{\\makebox[0pt][l]{{\\footnotesize {legend}}}}}\n\\end{{tabular}}\n",
                "c".repeat(models),
                ruled("\\hline\n", &|row| padded(row, " & ") + " \\\\\n"),
                models + 1,
            ),
            Self::Html => {
                let section = |(at, rows): (usize, &Vec<Vec<String>>)| {
                    let (part, tag) = if at == 0 { ("thead", "th") } else { ("tbody", "td") };
                    let cell =
                        |cell: &String| format!("<{tag} style=\"text-align: center; padding: 0 1em\">{cell}</{tag}>");
                    let line = |row: &Vec<String>| {
                        let cells: String = row[1..].iter().map(cell).collect();
                        format!("<tr><th style=\"text-align: left; font-weight: normal\">{}</th>{cells}</tr>\n", row[0])
                    };
                    format!(
                        "<{part} style=\"border-bottom: 1px solid\">\n{}</{part}>\n",
                        rows.iter().map(line).collect::<String>()
                    )
                };
                format!(
                    "<table class=\"olsgpu\" style=\"border-collapse: collapse; border-top: 1px solid\">\n{}<tfoot><tr><td colspan=\"{}\" style=\"text-align: left; font-size: smaller\">{legend}</td></tr></tfoot>\n</table>\n",
                    sections.iter().enumerate().map(section).collect::<String>(),
                    models + 1,
                )
            }
        }
    }
}
