//! Pooled moments as bytes. docs/formats.md describes the format, which every later release must read.

use super::words::{Reader, Writer};
use super::{MergedMoments, Scaling, Symmetric, X};
use crate::Result;
use crate::data::RowCounts;
use crate::device::kernel::MAX_COLUMNS;
use crate::number::{Number, Rounding};

const MAGIC: &[u8; 16] = b"olsgpu moments\r\n";
const VERSION: u64 = 1;
/// A number type is stored as its position here.
const NUMBERS: [Number; 4] = [Number::F32, Number::F32x2, Number::F64, Number::F64x2];

/// What an accumulator is, apart from where it runs.
#[derive(Clone)]
pub struct State {
    pub pooled: Option<MergedMoments>,
    /// Rows of chunks in which every weight was zero, until there are moments to count them in.
    pub weightless: u64,
}

/// `names` is empty if the columns have none.
pub fn to_bytes(State { pooled, weightless }: &State, intercept: bool, names: &[String]) -> Vec<u8> {
    let mut out = Writer::new(MAGIC, VERSION);
    out.words(&[intercept.into(), *weightless, pooled.as_ref().map_or(0, |pooled| (pooled.sums.order - X) as u64)]);
    if let Some(MergedMoments { sums, scaling, row_counts, product, rounding, chunks, own_squares, .. }) = pooled {
        let code = |number: Number| NUMBERS.iter().position(|&listed| listed == number).expect("all are listed") as u64;
        out.words(&[
            row_counts.rows,
            row_counts.zero_weights,
            *chunks,
            row_counts.weighted.into(),
            row_counts.sparse.into(),
        ]);
        out.words(&[row_counts.stored, row_counts.y_stored, *product].map(code));
        let scalars =
            [row_counts.weight_scale, row_counts.log_weights, rounding.scattered, rounding.lone, rounding.tied];
        for values in [&scalars[..], &scaling.scales, &scaling.centres, &scaling.ties, own_squares, &sums.hi, &sums.lo]
        {
            out.floats(values);
        }
    }
    out.words(&[names.len() as u64]);
    names.iter().for_each(|name| out.text(name));
    pooled.iter().flat_map(|pooled| pooled.resolution).for_each(|resolution| out.floats(&[resolution.min(f64::MAX)]));
    out.finish()
}

impl Reader<'_> {
    fn number(&mut self) -> Result<Number> {
        NUMBERS.get(self.word()?.min(4) as usize).copied().ok_or_else(|| self.invalid("a number type is unknown"))
    }

    fn pooled(&mut self, slots: usize, intercept: bool) -> Result<MergedMoments> {
        let (rows, zero_weights, chunks) = (self.word()?, self.word()?, self.word()?);
        let (weighted, sparse) = (self.word()? != 0, self.word()? != 0);
        let (stored, y_stored, product) = (self.number()?, self.number()?, self.number()?);
        let [weight_scale, log_weights, scattered, lone, tied] = self.floats(5)?.try_into().expect("five floats");
        let scaling = Scaling { scales: self.floats(slots)?, centres: self.floats(slots)?, ties: self.floats(slots)? };
        let (own_squares, entries) = (self.floats(slots)?, slots * (slots + 1) / 2);
        let sums = Symmetric { order: slots, hi: self.floats(entries)?, lo: self.floats(entries)? };
        let counts = [rows, zero_weights.max(1), chunks].iter().all(|count| (1..1 << 60).contains(count));
        if !counts || !scaling.scales.iter().chain([&weight_scale, &sums.hi[0]]).all(|&value| value > 0.0) {
            return Err(self.invalid("a count or a scale is out of range"));
        }
        let row_counts =
            RowCounts { rows, zero_weights, intercept, weighted, sparse, stored, y_stored, weight_scale, log_weights };
        let rounding = Rounding { scattered, lone, tied };
        Ok(MergedMoments { sums, scaling, row_counts, product, rounding, chunks, own_squares, resolution: None })
    }
}

/// What `to_bytes` was given.
pub fn from_bytes(bytes: &[u8]) -> Result<(State, bool, Vec<String>)> {
    let mut reader = Reader::new(bytes, "moments", MAGIC, VERSION)?;
    let (intercept, weightless) = (reader.word()? != 0, reader.word()?.min(1 << 60));
    let mut pooled = match reader.word()? {
        0 => None,
        columns if columns <= MAX_COLUMNS as u64 => Some(reader.pooled(X + columns as usize, intercept)?),
        columns => return Err(reader.invalid(format!("they claim {columns} columns"))),
    };
    let names = (0..reader.word()?).map(|_| reader.text()).collect::<Result<_>>()?;
    if let Some(pooled) = pooled.as_mut().filter(|_| reader.has_more()) {
        pooled.resolution = Some(reader.floats(1)?[0].max(0.0));
    }
    Ok((State { pooled, weightless }, intercept, names))
}
