//! Parses a model formula: a response, `~`, and columns joined by `+`.

use crate::error::Error;

#[derive(Debug, PartialEq)]
pub struct Formula {
    pub response: String,
    /// In order of first mention.
    pub columns: Vec<String>,
    pub intercept: bool,
}

#[derive(PartialEq)]
enum Token {
    Name(String),
    Zero,
    One,
    Symbol(char),
    End,
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    /// Where the last token began, in characters.
    at: usize,
}

impl Parser<'_> {
    fn error(&self, problem: &str) -> Error {
        Error::Formula { formula: self.text.to_owned(), at: self.at, problem: problem.to_owned() }
    }

    fn next(&mut self) -> Result<Token, Error> {
        self.rest = self.rest.trim_start();
        self.at = self.text.chars().count() - self.rest.chars().count();
        if let Some(quoted) = self.rest.strip_prefix('`') {
            let (name, rest) = quoted.split_once('`').ok_or_else(|| self.error("this backtick is never closed"))?;
            self.rest = rest;
            return Ok(Token::Name(name.to_owned()));
        }
        let Some(first) = self.rest.chars().next() else {
            return Ok(Token::End);
        };
        let word = self.rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.')).unwrap_or(self.rest.len());
        let (token, rest) = self.rest.split_at(word.max(first.len_utf8()));
        self.rest = rest;
        Ok(match token {
            "0" => Token::Zero,
            "1" => Token::One,
            _ if word == 0 || token == "." => Token::Symbol(first),
            name => Token::Name(name.to_owned()),
        })
    }
}

pub fn parse(text: &str) -> Result<Formula, Error> {
    let mut parser = Parser { text, rest: text, at: 0 };
    let Token::Name(response) = parser.next()? else {
        return Err(parser.error("a formula starts with the response's name, as in \"y ~ a + b\""));
    };
    if parser.next()? != Token::Symbol('~') {
        return Err(parser.error("expected ~ after the response; put backticks around a name with spaces or symbols"));
    }
    let mut formula = Formula { response, columns: Vec::new(), intercept: true };
    let mut term = parser.next()?;
    let mut minus = term == Token::Symbol('-');
    if minus {
        term = parser.next()?;
    }
    loop {
        match (minus, term) {
            (false, Token::Zero) | (true, Token::One) => formula.intercept = false,
            (false, Token::One) => formula.intercept = true,
            (true, _) => return Err(parser.error("only 1 can be subtracted, to leave out the intercept")),
            (_, Token::Name(name)) if name == formula.response => {
                return Err(parser.error("the response cannot also be a term"));
            }
            (_, Token::Name(name)) if formula.columns.contains(&name) => {}
            (_, Token::Name(name)) => formula.columns.push(name),
            _ => return Err(parser.error("expected a column's name")),
        }
        minus = match parser.next()? {
            Token::Symbol('+') => false,
            Token::Symbol('-') => true,
            Token::End if formula.intercept || !formula.columns.is_empty() => return Ok(formula),
            Token::End => return Err(parser.error("the model has no terms")),
            _ => {
                return Err(parser
                    .error("expected +: a term is a numeric column's name, in backticks if it has spaces or symbols"));
            }
        };
        term = parser.next()?;
    }
}
