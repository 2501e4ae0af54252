//! Reads a formula's symbols, names and numbers, and makes the errors that point into it.

use crate::error::{Error, Result};

const MOST_NESTING: usize = 64;

pub struct Scanner<'t> {
    text: &'t str,
    chars: Vec<char>,
    /// Just after the last thing read.
    at: usize,
    nesting: usize,
    pub mentions: Vec<(String, usize)>,
}

fn continues_name(c: char) -> bool {
    // Beyond ASCII that includes combining accents, and leaves out typographic signs and quotes.
    c.is_alphanumeric() || c == '_' || c == '.' || ('\u{300}'..'\u{2000}').contains(&c)
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, chars: text.chars().collect(), at: 0, nesting: 0, mentions: Vec::new() }
    }

    /// Where the next thing starts.
    pub fn position(&self) -> usize {
        self.at + self.chars[self.at..].iter().take_while(|c| c.is_whitespace()).count()
    }

    pub fn peek(&self) -> Option<char> {
        self.chars.get(self.position()).copied()
    }

    pub fn error_at(&self, at: usize, problem: impl Into<String>) -> Error {
        Error::formula(self.text, at, problem)
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.error_at(self.position(), problem)
    }

    pub fn take(&mut self, symbol: &str) -> bool {
        let start = self.position();
        let found = symbol.chars().enumerate().all(|(index, c)| self.chars.get(start + index) == Some(&c));
        if found {
            self.at = start + symbol.len();
        }
        found
    }

    /// The same for a sign, or for a word that is not the start of a longer one.
    pub fn take_token(&mut self, token: &str) -> bool {
        let goes_on = self.chars.get(self.position() + token.len()).is_some_and(|&c| continues_name(c));
        !(goes_on && token.starts_with(char::is_alphabetic)) && self.take(token)
    }

    /// That function's name and its opening bracket.
    pub fn take_call(&mut self, name: &str) -> bool {
        let before = self.at;
        let found = self.take_token(name) && self.take("(");
        self.at = if found { self.at } else { before };
        found
    }

    /// An argument's name and its =.
    pub fn take_keyword(&mut self, name: &str) -> bool {
        let before = self.at;
        let found = self.take_token(name) && self.take("=") && !self.take("=");
        self.at = if found { self.at } else { before };
        found
    }

    /// Whether a ~ comes before the next | that is outside brackets and quotes.
    pub fn part_has_tilde(&self) -> bool {
        let (mut depth, mut quote) = (0, None);
        for &c in &self.chars[self.at..] {
            match (quote, c) {
                (Some(open), _) => quote = quote.filter(|_| c != open),
                (_, '"' | '\'' | '`') => quote = Some(c),
                (_, '(' | '[') => depth += 1,
                (_, ')' | ']') => depth -= 1,
                (_, '~') => return true,
                (_, '|') if depth == 0 => return false,
                _ => {}
            }
        }
        false
    }

    pub fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.error(format!("expected {symbol}"))) }
    }

    /// Starts a rule that may come back to itself.
    pub fn enter(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MOST_NESTING {
            Err(self.error(format!("this is nested more than {MOST_NESTING} deep")))
        } else {
            Ok(())
        }
    }

    pub fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// What has been read since `start`.
    pub fn written(&self, start: usize) -> String {
        self.chars[start..self.at].iter().collect()
    }

    /// The same without backticks.
    pub fn since(&self, start: usize) -> String {
        self.written(start).replace('`', "")
    }

    /// The text between two of the next character, if that is one of `quotes`.
    pub fn quoted(&mut self, quotes: &str) -> Result<Option<String>> {
        let start = self.position();
        let Some(quote) = self.peek().filter(|&c| quotes.contains(c)) else { return Ok(None) };
        let length = self.chars[start + 1..].iter().position(|&c| c == quote);
        self.at = start + 2 + length.ok_or_else(|| self.error(format!("this {quote} is never closed")))?;
        Ok(Some(self.chars[start + 1..self.at - 1].iter().collect()))
    }

    /// A name without backticks.
    pub fn word(&mut self) -> Option<String> {
        let start = self.position();
        let word: String = self.chars[start..].iter().take_while(|&&c| continues_name(c)).collect();
        let first = word.trim_start_matches('.').chars().next()?;
        (!first.is_ascii_digit()).then(|| {
            self.at = start + word.chars().count();
            word
        })
    }

    /// A function's name and its opening bracket.
    pub fn call(&mut self) -> Option<String> {
        let before = self.at;
        let name = self.word().filter(|_| self.take("("));
        if name.is_none() {
            self.at = before;
        }
        name
    }

    pub fn column(&mut self) -> Result<String> {
        let start = self.position();
        let name = self.quoted("`")?.or_else(|| self.word());
        let name =
            name.ok_or_else(|| self.error("expected a column's name; one with spaces or symbols goes in `backticks`"))?;
        self.mentions.push((name.clone(), start));
        Ok(name)
    }

    pub fn number(&mut self) -> Result<Option<f64>> {
        let start = self.position();
        let rest = &self.chars[start..];
        if !matches!(rest, ['0'..='9', ..] | ['.', '0'..='9', ..]) {
            return Ok(None);
        }
        let in_exponent = |index: usize| matches!(rest[..=index], [.., 'e' | 'E', '+' | '-']);
        let length = (0..rest.len()).take_while(|&index| continues_name(rest[index]) || in_exponent(index)).count();
        let value = rest[..length].iter().collect::<String>().parse().ok().filter(|value: &f64| value.is_finite());
        let value = value
            .ok_or_else(|| self.error("this is not a number; a name that starts with a digit goes in `backticks`"))?;
        self.at = start + length;
        Ok(Some(value))
    }
}
