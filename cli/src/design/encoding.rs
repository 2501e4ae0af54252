//! The columns of X that each term stands for, and their values.

use std::collections::HashMap;
use std::ops::Range;

use olsgpu::{MAX_COLUMNS, Matrix};

use super::chunk::{Entry, SparseX};
use super::{Data, Levels, ModelBatch};
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::Term;
use crate::table::{Column, Kind, is_worth_sparse};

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
    pub(super) as_f32: bool,
    pub(super) is_sparse: bool,
    /// How many values are made for each row.
    pub row_values: usize,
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
        let as_f32 = formula.is_plain()
            && plan.wanted.iter().zip(&plan.names).all(|(wanted, name)| {
                data.table.is_f32(wanted.column) || wanted.as_labels || plan.weights.as_ref() == Some(name)
            });
        let mut encoding = Self {
            factors,
            blocks: Vec::new(),
            names: Vec::new(),
            intercept: formula.intercept,
            as_f32,
            is_sparse: false,
            row_values: 0,
        };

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
        // A term has at most one entry in a row.
        let stored_sparse = plan.wanted.iter().filter(|wanted| wanted.as_sparse).count();
        encoding.is_sparse = stored_sparse > 0 || is_worth_sparse(encoding.blocks.len(), encoding.names.len());
        encoding.row_values =
            if encoding.is_sparse { 2 * (encoding.blocks.len() - stored_sparse) + 1 } else { encoding.names.len() };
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
    fn positions(&self, frame: &ModelBatch, variable: usize, rows: Range<usize>) -> Result<Vec<usize>> {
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

    /// The ranges of a frame's usable rows to ask for.
    pub fn cut(&self, frame: &ModelBatch) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, most) = (frame.used.len(), PIECE / self.row_values);
        let size = rows.div_ceil(rows.div_ceil(most).max(1)).max(1);
        (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
    }

    /// Appends, for each row, the product of the block's numbers.
    fn push_products(&self, block: &Block, frame: &ModelBatch, rows: Range<usize>, out: &mut Vec<f64>) {
        let start = out.len();
        match block.numbers.first() {
            Some(&first) => out.extend_from_slice(&frame.numbers(first)[rows.clone()]),
            None => out.resize(start + rows.len(), 1.0),
        }
        for &variable in block.numbers.iter().skip(1) {
            out[start..]
                .iter_mut()
                .zip(&frame.numbers(variable)[rows.clone()])
                .for_each(|(product, value)| *product *= value);
        }
    }

    /// For each row, the block's column for its levels, if they have one.
    fn columns(&self, block: &Block, frame: &ModelBatch, rows: Range<usize>) -> Result<Vec<Option<usize>>> {
        let (mut columns, mut stride) = (vec![Some(0); rows.len()], 1);
        for &(variable, skipped) in &block.factors {
            for (column, position) in columns.iter_mut().zip(self.positions(frame, variable, rows.clone())?) {
                *column =
                    column.zip(position.checked_sub(skipped)).map(|(column, position)| column + stride * position);
            }
            stride *= self.factor(variable).levels.len() - skipped;
        }
        Ok(columns)
    }

    /// Block by block, with rows counted from the first of these.
    pub(super) fn entries(&self, frame: &ModelBatch, rows: Range<usize>) -> Result<Vec<Entry>> {
        let (mut entries, mut products, mut first) = (Vec::new(), Vec::new(), 0);
        for block in &self.blocks {
            if let Some(Column::Sparse(stored)) = block.numbers.first().map(|&variable| &frame.variables[variable]) {
                let within = stored.iter().filter(|entry| rows.contains(&(entry.0 as usize)));
                entries.extend(within.map(|&(row, value)| (row - rows.start as u32, first, value)));
            } else {
                self.push_products(block, frame, rows.clone(), &mut products);
                let each = (0..).zip(self.columns(block, frame, rows.clone())?).zip(products.drain(..));
                entries.extend(each.filter_map(|((row, column), value)| Some((row, first + column? as u32, value))));
            }
            first += block.width as u32;
        }
        Ok(entries)
    }

    pub fn x(&self, frame: &ModelBatch, rows: Range<usize>) -> Result<Matrix<'static>> {
        let count = rows.len();
        if self.is_sparse {
            let mut x = SparseX::default();
            x.extend(count, &self.entries(frame, rows)?);
            return x.into_matrix(self);
        }
        let mut x = Vec::with_capacity(count * self.names.len());
        for block in &self.blocks {
            let start = x.len();
            self.push_products(block, frame, rows.clone(), &mut x);
            if block.factors.is_empty() {
                continue;
            }
            // Each row's product moves from the block's first column to its own.
            x.resize(start + count * block.width, 0.0);
            for (row, column) in self.columns(block, frame, rows.clone())?.into_iter().enumerate() {
                let product = std::mem::take(&mut x[start + row]);
                column.into_iter().for_each(|column| x[start + column * count + row] = product);
            }
        }
        Ok(Matrix::column_major(self.values(x), count, self.names.len())?)
    }

    /// Of the first response.
    pub fn y(&self, frame: &ModelBatch, rows: Range<usize>) -> Matrix<'static> {
        Matrix::vector(self.values(frame.y[0][rows].to_vec()))
    }
}
