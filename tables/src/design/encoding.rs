//! The columns of X that each term stands for, and their values.

use std::collections::HashMap;
use std::ops::Range;

use super::chunk::{Entry, SparseX, X};
use super::{Data, Event, ModelBatch, Span, levels};
use crate::MAX_COLUMNS;
use crate::error::{Error, Result, shown, suggestion};
use crate::formula::{Formula, Term};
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
pub struct Block {
    /// It is the same for blocks with the same values in the same rows, whatever else their formulas have.
    pub key: String,
    numbers: Vec<usize>,
    /// Each factor, and how many of its first levels have no column: the references, or none.
    factors: Vec<(usize, usize)>,
    pub width: usize,
}

impl Block {
    /// Whether every value is 0 or 1.
    pub fn is_dummies(&self) -> bool {
        self.numbers.is_empty()
    }

    /// If it is a column of the table as it stands.
    pub fn plain_column<'f>(&self, formula: &'f Formula) -> Option<&'f String> {
        if let (&[variable], []) = (&self.numbers[..], &self.factors[..]) {
            formula.variables[variable].plain_column()
        } else {
            None
        }
    }
}

pub struct Encoding {
    /// By variable.
    factors: Vec<Option<Factor>>,
    pub blocks: Vec<Block>,
    pub names: Vec<String>,
    /// The first so many columns are endogenous, and the last so many are instruments.
    pub endogenous: usize,
    pub instruments: usize,
    /// Whether the library is to add one. With no other term, it is a column of ours.
    pub intercept: bool,
    /// Whether X and y were stored as f32.
    pub as_f32: bool,
    pub is_sparse: bool,
    /// How many values are made for each row.
    pub row_values: usize,
}

impl Encoding {
    /// `data` has [learned](Data::learn) its levels.
    pub fn new(data: &Data) -> Result<Self> {
        let (plan, formula) = (&data.plan, &data.plan.formula);
        let mut factors = Vec::new();
        for variable in &formula.variables {
            let listed = || {
                plan.learned
                    .levels
                    .get(&variable.label)
                    .filter(|levels| levels.len() > variable.references().len().max(1))
                    .cloned()
            };
            let listed = plan.is_factor(variable).then(|| {
                listed().ok_or_else(|| Error::Reading(format!("the model has no levels for {}", variable.label)))
            });
            let is_boolean = plan.kind_of(variable) == Kind::Boolean;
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
                data.table.is_f32(wanted.column) || wanted.as_labels || plan.request.weights.as_ref() == Some(name)
            });
        let mut encoding = Self {
            factors,
            blocks: Vec::new(),
            names: Vec::new(),
            endogenous: 0,
            instruments: 0,
            intercept: formula.intercept,
            as_f32,
            is_sparse: false,
            row_values: 0,
        };

        for (index, term) in formula.terms.iter().enumerate() {
            let (factors, numbers): (Vec<usize>, _) =
                term.iter().partition(|&&variable| encoding.factors[variable].is_some());
            let coded = |&factor: &usize| match &formula.variables[factor] {
                variable if variable.prefix().is_some() && !variable.references().is_empty() => {
                    (factor, variable.references().len())
                }
                _ => (factor, usize::from(encoding.margin_is_spanned(formula, index, factor))),
            };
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
                    match formula.variables[variable].prefix() {
                        Some(prefix) => format!("{prefix}::{level}"),
                        None => format!("{label}[{}{level}]", if skipped == 1 { "T." } else { "" }),
                    }
                };
                term.iter().map(part).collect::<Vec<_>>().join(":")
            };
            let names: Vec<String> = (0..width).map(name).collect();
            encoding.names.extend(names);
            let forms: Vec<_> = term.iter().map(|&variable| &formula.variables[variable].form).collect();
            let key = format!("{forms:?}{:?}", factors.iter().map(|factor| factor.1).collect::<Vec<_>>());
            encoding.blocks.push(Block { key, numbers, factors, width });
            encoding.endogenous += if index < formula.endogenous { width } else { 0 };
            encoding.instruments += if index + formula.instruments >= formula.terms.len() { width } else { 0 };
        }
        if formula.terms.is_empty() {
            if !formula.intercept && formula.effects.is_empty() {
                return Err(Error::formula(&formula.text, formula.text.chars().count(), "the model has no terms"));
            }
            (encoding.names, encoding.intercept) = (vec!["Intercept".to_owned()], false);
            encoding.blocks.push(Block { key: String::new(), numbers: Vec::new(), factors: Vec::new(), width: 1 });
        }
        // A term has at most one entry in a row.
        let stored_sparse = plan.wanted.iter().filter(|wanted| wanted.as_sparse).count();
        encoding.is_sparse = stored_sparse > 0
            || (formula.may_be_sparse() && is_worth_sparse(encoding.blocks.len(), encoding.names.len()));
        encoding.row_values =
            if encoding.is_sparse { 2 * (encoding.blocks.len() - stored_sparse) + 1 } else { encoding.names.len() };
        Ok(encoding)
    }

    /// About the levels of a fit.
    pub fn warnings(&self, data: &Data) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (position, (variable, factor)) in data.plan.formula.variables.iter().zip(&self.factors).enumerate() {
            let Some(factor) = factor else { continue };
            warnings.extend(levels::warnings(data, variable, &factor.levels)?);
            let is_contrasted =
                self.blocks.iter().flat_map(|block| &block.factors).any(|&(of, skipped)| of == position && skipped > 0);
            if !is_contrasted && !variable.references().is_empty() {
                warnings.push(format!(
                    "the reference of {} is never used: no other term stands for it, so every level has a column. i() always leaves its reference out",
                    variable.label
                ));
            }
        }
        Ok(warnings)
    }

    /// For each column of X that is a column of the table as it stands, that column's name.
    pub fn plain_columns<'d>(&self, data: &'d Data) -> Vec<(usize, &'d String)> {
        let firsts = self.blocks.iter().scan(0, |next, block| Some(std::mem::replace(next, *next + block.width)));
        firsts
            .zip(&self.blocks)
            .filter_map(|(first, block)| Some((first, block.plain_column(&data.plan.formula)?)))
            .collect()
    }

    /// Of the terms that are not instruments.
    pub fn spans(&self, formula: &Formula) -> Vec<Span> {
        let (mut spans, mut places, mut first) = (Vec::<Span>::new(), HashMap::new(), 0);
        for (term, block) in formula.terms[..formula.terms.len() - formula.instruments].iter().zip(&self.blocks) {
            let event = |&(factor, skipped): &(usize, usize)| {
                let (references, levels) = self.factor(factor).levels.split_at(skipped);
                let factor = formula.variables[factor].prefix().filter(|_| block.factors.len() == 1)?.clone();
                Some(Event { factor, levels: levels.to_vec(), references: references.to_vec() })
            };
            let (label, event) = (formula.label(term), block.factors.first().and_then(event));
            let place = *places.entry(label.clone()).or_insert(spans.len());
            match spans.get_mut(place) {
                Some(span) => span.event = None,
                None => spans.push(Span { label, columns: Vec::new(), event }),
            }
            spans[place].columns.extend(first..first + block.width);
            first += block.width;
        }
        spans
    }

    fn factor(&self, variable: usize) -> &Factor {
        self.factors[variable].as_ref().expect("the variable is a factor")
    }

    /// Whether the term without this factor is already spanned, by a term of lower order or an earlier one of the same.
    /// Then the factor's reference level would add nothing.
    /// A term of the model does not count on the instruments for that, nor an instrument on the endogenous terms.
    fn margin_is_spanned(&self, formula: &Formula, index: usize, factor: usize) -> bool {
        let (terms, term) = (&formula.terms, &formula.terms[index]);
        let end = terms.len() - formula.instruments;
        let company = if index < end { 0..end } else { formula.endogenous..terms.len() };
        let spans = |other: &Term| {
            term.iter().all(|variable| *variable == factor || other.contains(variable))
                && other.iter().all(|variable| self.factors[*variable].is_some() || term.contains(variable))
        };
        let is_before = |(position, other): &(usize, &Term)| {
            company.contains(position) && (other.len(), *position) < (term.len(), index)
        };
        (term.len() == 1 && (self.intercept || !formula.effects.is_empty()))
            || terms.iter().enumerate().filter(is_before).any(|(_, other)| spans(other))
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

    /// Appends the block's columns, one after another.
    pub fn push_block(&self, block: &Block, frame: &ModelBatch, rows: Range<usize>, x: &mut Vec<f64>) -> Result<()> {
        let (start, count) = (x.len(), rows.len());
        self.push_products(block, frame, rows.clone(), x);
        if !block.factors.is_empty() {
            // Each row's product moves from the block's first column to its own.
            x.resize(start + count * block.width, 0.0);
            for (row, column) in self.columns(block, frame, rows)?.into_iter().enumerate() {
                let product = std::mem::take(&mut x[start + row]);
                column.into_iter().for_each(|column| x[start + column * count + row] = product);
            }
        }
        Ok(())
    }

    pub fn x(&self, frame: &ModelBatch, rows: Range<usize>) -> Result<X> {
        if self.is_sparse {
            let mut x = SparseX::default();
            x.extend(rows.len(), &self.entries(frame, rows)?);
            return Ok(x.finish());
        }
        let mut x = Vec::with_capacity(rows.len() * self.names.len());
        self.blocks.iter().try_for_each(|block| self.push_block(block, frame, rows.clone(), &mut x))?;
        Ok(X::Columns(x))
    }
}
