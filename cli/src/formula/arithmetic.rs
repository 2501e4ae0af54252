//! The arithmetic inside `I()` and the functions, as a postfix program over whole columns.

use super::scanner::Scanner;
use crate::error::Result;

type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 10] = [
    ("I", |x| x),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sin", f64::sin),
    ("cos", f64::cos),
];

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Number(f64),
    Column(String),
    Negate,
    /// By position in `FUNCTIONS`.
    Call(usize),
    /// One of `+ - * / ^`.
    Binary(char),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program(Vec<Step>);

impl Program {
    /// The rest of a call whose name, which stands at `at`, and opening bracket have been read.
    pub(super) fn of_call(scanner: &mut Scanner, name: &str, at: usize) -> Result<Self> {
        let mut program = Self::default();
        program.call(scanner, name, at)?;
        Ok(program)
    }

    fn call(&mut self, scanner: &mut Scanner, name: &str, at: usize) -> Result<()> {
        let Some(function) = FUNCTIONS.iter().position(|function| function.0 == name) else {
            let known = FUNCTIONS.map(|function| function.0).join(", ");
            return Err(scanner
                .error_at(at, format!("there is no function {name} here; there are {known}, and C for a whole term")));
        };
        self.sum(scanner)?;
        self.0.push(Step::Call(function));
        scanner.expect(")")
    }

    fn chain(
        &mut self,
        scanner: &mut Scanner,
        signs: [char; 2],
        operand: fn(&mut Self, &mut Scanner) -> Result<()>,
    ) -> Result<()> {
        operand(self, scanner)?;
        while let Some(sign) = signs.into_iter().find(|sign| scanner.take(&sign.to_string())) {
            operand(self, scanner)?;
            self.0.push(Step::Binary(sign));
        }
        Ok(())
    }

    fn sum(&mut self, scanner: &mut Scanner) -> Result<()> {
        self.chain(scanner, ['+', '-'], |program, scanner| program.chain(scanner, ['*', '/'], Self::signed))
    }

    /// -x^2 is -(x^2), and a^b^c is a^(b^c).
    fn signed(&mut self, scanner: &mut Scanner) -> Result<()> {
        scanner.enter()?;
        if scanner.take("-") {
            self.signed(scanner)?;
            self.0.push(Step::Negate);
        } else {
            self.operand(scanner)?;
            if scanner.take("^") || scanner.take("**") {
                self.signed(scanner)?;
                self.0.push(Step::Binary('^'));
            }
        }
        scanner.leave();
        Ok(())
    }

    fn operand(&mut self, scanner: &mut Scanner) -> Result<()> {
        let at = scanner.position();
        if scanner.take("(") {
            self.sum(scanner)?;
            return scanner.expect(")");
        }
        if let Some(name) = scanner.call() {
            return self.call(scanner, &name, at);
        }
        self.0.push(match scanner.number()? {
            Some(value) => Step::Number(value),
            None => Step::Column(scanner.column()?),
        });
        Ok(())
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|step| if let Step::Column(name) = step { Some(name) } else { None })
    }

    pub fn evaluate<'v>(&self, rows: usize, column: impl Fn(&str) -> &'v [f64]) -> Vec<f64> {
        const WELL_FORMED: &str = "the parser leaves an operand for every step";
        let mut stack: Vec<Vec<f64>> = Vec::new();
        for step in &self.0 {
            let mut pop = || stack.pop().expect(WELL_FORMED).into_iter();
            let values = match *step {
                Step::Number(value) => vec![value; rows],
                Step::Column(ref name) => column(name).to_vec(),
                Step::Negate => pop().map(|value| -value).collect(),
                Step::Call(function) => pop().map(FUNCTIONS[function].1).collect(),
                Step::Binary(sign) => {
                    let right = pop();
                    pop().zip(right).map(|(a, b)| binary(sign, a, b)).collect()
                }
            };
            stack.push(values);
        }
        stack.pop().expect(WELL_FORMED)
    }
}

fn binary(sign: char, a: f64, b: f64) -> f64 {
    match sign {
        '+' => a + b,
        '-' => a - b,
        '*' => a * b,
        '/' => a / b,
        _ if b == 2.0 => a * a,
        _ => a.powf(b),
    }
}
