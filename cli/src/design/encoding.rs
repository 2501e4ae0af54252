//! The columns of X that each term stands for, and their values.

use std::collections::HashMap;
use std::ops::Range;

use olsgpu::{MAX_COLUMNS, Matrix, Rows};

use super::{Data, Frame, Levels};
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::{Form, Term};
use crate::table::Kind;

/// The most values of X that are made at once, since dummies can make a batch far wider than its file.
const PIECE: usize = 1 << 22;

struct Factor {
    label: String,
    levels: Vec<String>,
    positions: HashMap<String, usize>,
    /// Then its levels match in any case, and `positions` has them in lower case.
    is_boolean: bool,
}

/// One term's columns.
struct Block {
    numbers: Vec<usize>,
    /// Each factor, and how many of its first levels have no column: 1 for contrasts with the reference, or 0.
    factors: Vec<(usize, usize)>,
    width: usize,
}

pub struct Encoding {
    /// By variable.
    factors: Vec<Option<Factor>>,
    blocks: Vec<Block>,
    pub names: Vec<String>,
    /// Whether the library is to add one. With no other term, it is a column of ours.
    pub intercept: bool,
    as_f32: bool,
}

impl Encoding {
    pub fn new(data: &Data, levels: &Levels) -> Result<Self> {
        let (plan, formula) = (&data.plan, &data.plan.formula);
        let mut factors = Vec::new();
        for variable in &formula.variables {
            let listed = || levels.0.get(&variable.label).filter(|levels| levels.len() > 1).cloned();
            let listed = plan.is_factor(variable).then(|| {
                listed().ok_or_else(|| Error::Reading(format!("the model has no levels for {}", variable.label)))
            });
            let is_boolean = variable.columns().first().is_some_and(|&name| plan.kinds[name] == Kind::Boolean);
            factors.push(listed.transpose()?.map(|levels| {
                let key = |level: &String| if is_boolean { level.to_lowercase() } else { level.clone() };
                Factor {
                    label: variable.label.clone(),
                    positions: levels.iter().map(key).zip(0..).collect(),
                    is_boolean,
                    levels,
                }
            }));
        }
        let is_plain = formula.terms.iter().all(|term| term.len() == 1)
            && formula
                .variables
                .iter()
                .chain([&formula.response])
                .all(|variable| matches!(variable.form, Form::Column(_)));
        let as_f32 = is_plain
            && plan.wanted.iter().zip(&plan.names).all(|(wanted, name)| {
                data.table.is_f32(wanted.column) || wanted.as_labels || plan.weights.as_ref() == Some(name)
            });
        let mut encoding =
            Self { factors, blocks: Vec::new(), names: Vec::new(), intercept: formula.intercept, as_f32 };

        for (index, term) in formula.terms.iter().enumerate() {
            let (factors, numbers): (Vec<usize>, _) =
                term.iter().partition(|&&variable| encoding.factors[variable].is_some());
            let coded =
                |&factor: &usize| (factor, usize::from(encoding.margin_is_spanned(&formula.terms, index, factor)));
            let factors: Vec<(usize, usize)> = factors.iter().map(coded).collect();
            let width = factors.iter().fold(1, |width: usize, &(factor, skipped)| {
                width.saturating_mul(encoding.factor(factor).levels.len() - skipped)
            });
            if width.saturating_add(encoding.names.len()) > MAX_COLUMNS {
                let problem = format!("with this term's {width} columns, X would have more than {MAX_COLUMNS}");
                return Err(Error::formula(&formula.text, formula.variables[term[0]].at, problem));
            }
            // The first factor's level changes fastest, as in R.
            let name = |mut column: usize| {
                let part = |&variable: &usize| {
                    let label = &formula.variables[variable].label;
                    let Some(&(_, skipped)) = factors.iter().find(|factor| factor.0 == variable) else {
                        return label.clone();
                    };
                    let levels = &encoding.factor(variable).levels[skipped..];
                    let level = &levels[column % levels.len()];
                    column /= levels.len();
                    format!("{label}[{}{level}]", if skipped == 1 { "T." } else { "" })
                };
                term.iter().map(part).collect::<Vec<_>>().join(":")
            };
            let names: Vec<String> = (0..width).map(name).collect();
            encoding.names.extend(names);
            encoding.blocks.push(Block { numbers, factors, width });
        }
        if formula.terms.is_empty() {
            if !formula.intercept {
                return Err(Error::formula(&formula.text, formula.text.chars().count(), "the model has no terms"));
            }
            (encoding.names, encoding.intercept) = (vec!["Intercept".to_owned()], false);
            encoding.blocks.push(Block { numbers: Vec::new(), factors: Vec::new(), width: 1 });
        }
        Ok(encoding)
    }

    fn factor(&self, variable: usize) -> &Factor {
        self.factors[variable].as_ref().expect("the variable is a factor")
    }

    /// Whether the term without this factor is already spanned, by a term of lower order or an earlier one of the same.
    /// Then the factor's reference level would add nothing.
    fn margin_is_spanned(&self, terms: &[Term], index: usize, factor: usize) -> bool {
        let term = &terms[index];
        let spans = |other: &Term| {
            term.iter().all(|variable| *variable == factor || other.contains(variable))
                && other.iter().all(|variable| self.factors[*variable].is_some() || term.contains(variable))
        };
        let is_before = |(position, other): &(usize, &Term)| (other.len(), *position) < (term.len(), index);
        (term.len() == 1 && self.intercept) || terms.iter().enumerate().filter(is_before).any(|(_, other)| spans(other))
    }

    /// For each row, the position of its level.
    fn positions(&self, frame: &Frame, variable: usize, rows: Range<usize>) -> Result<Vec<usize>> {
        let (factor, labels) = (self.factor(variable), frame.labels(variable));
        let positions: Vec<Option<&usize>> = labels
            .names
            .iter()
            .map(|name| {
                if factor.is_boolean { factor.positions.get(&name.to_lowercase()) } else { factor.positions.get(name) }
            })
            .collect();
        let position = |index: usize| {
            let code = labels.codes[index] as usize;
            positions[code].copied().ok_or_else(|| {
                let (level, nearest) = (&labels.names[code], suggestion(&labels.names[code], factor.levels.iter()));
                frame.batch.error(
                    frame.used[index],
                    format!("{} has the level {}, which the fit did not see; {nearest}", factor.label, shown(level)),
                )
            })
        };
        rows.map(position).collect()
    }

    fn matrix(&self, values: Vec<f64>, rows: usize) -> Result<Matrix<'static>> {
        let columns = values.len() / rows;
        Ok(match self.as_f32 {
            true => {
                Matrix::column_major(values.into_iter().map(|value| value as f32).collect::<Vec<_>>(), rows, columns)
            }
            false => Matrix::column_major(values, rows, columns),
        }?)
    }

    /// The ranges of a frame's usable rows to ask for.
    pub fn cut(&self, frame: &Frame) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, most) = (frame.used.len(), PIECE / self.names.len());
        let size = rows.div_ceil(rows.div_ceil(most).max(1)).max(1);
        (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
    }

    pub fn x(&self, frame: &Frame, rows: Range<usize>) -> Result<Matrix<'static>> {
        let count = rows.len();
        let mut x = Vec::with_capacity(count * self.names.len());
        for block in &self.blocks {
            let start = x.len();
            match block.numbers.first() {
                Some(&first) => x.extend_from_slice(&frame.numbers(first)[rows.clone()]),
                None => x.resize(start + count, 1.0),
            }
            for &variable in block.numbers.iter().skip(1) {
                x[start..]
                    .iter_mut()
                    .zip(&frame.numbers(variable)[rows.clone()])
                    .for_each(|(product, value)| *product *= value);
            }
            if block.factors.is_empty() {
                continue;
            }
            // Each row's product moves from the block's first column to that of its levels, if they have one.
            let (mut columns, mut stride) = (vec![Some(0); count], 1);
            for &(variable, skipped) in &block.factors {
                for (column, position) in columns.iter_mut().zip(self.positions(frame, variable, rows.clone())?) {
                    *column =
                        column.zip(position.checked_sub(skipped)).map(|(column, position)| column + stride * position);
                }
                stride *= self.factor(variable).levels.len() - skipped;
            }
            x.resize(start + count * block.width, 0.0);
            for (row, column) in columns.into_iter().enumerate() {
                let product = std::mem::take(&mut x[start + row]);
                column.into_iter().for_each(|column| x[start + column * count + row] = product);
            }
        }
        self.matrix(x, count)
    }

    pub fn y(&self, frame: &Frame, rows: Range<usize>) -> Result<Matrix<'static>> {
        self.matrix(frame.y[rows.clone()].to_vec(), rows.len())
    }

    pub fn rows(&self, frame: &Frame, rows: Range<usize>) -> Result<Rows<'static>> {
        let mut chunk = Rows::new(&self.x(frame, rows.clone())?, &self.y(frame, rows.clone())?);
        if let Some(weights) = &frame.weights {
            chunk = chunk.weights(&Matrix::vector(weights[rows.clone()].to_vec()));
        }
        Ok(frame.clusters.iter().fold(chunk, |chunk, labels| chunk.cluster(labels[rows.clone()].to_vec())))
    }
}
