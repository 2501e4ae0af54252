//! Pooled moments as bytes. docs/formats.md describes the format, which every later release must read.

use super::{Frame, Pooled, Rounding, Symmetric, X};
use crate::kernel::{MAX_COLUMNS, Number, fingerprint};
use crate::matrix::Tally;
use crate::{Error, Result};

const MAGIC: &[u8; 16] = b"olsgpu moments\r\n";
const VERSION: u64 = 1;
/// A number type is stored as its position here.
const NUMBERS: [Number; 4] = [Number::F32, Number::F32x2, Number::F64, Number::F64x2];

/// What an accumulator is, apart from where it runs.
#[derive(Clone)]
pub struct State {
    pub pooled: Option<Pooled>,
    /// Rows of chunks in which every weight was zero, until there are moments to count them in.
    pub weightless: u64,
}

/// `names` is empty if the columns have none.
pub fn to_bytes(State { pooled, weightless }: &State, intercept: bool, names: &[String]) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    let mut put = |words: &[u64]| bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    put(&[VERSION, intercept.into(), *weightless, pooled.as_ref().map_or(0, |pooled| (pooled.sums.order - X) as u64)]);
    if let Some(Pooled { sums, frame, tally, product, rounding, chunks, own_squares }) = pooled {
        let code = |number: Number| NUMBERS.iter().position(|&listed| listed == number).expect("all are listed") as u64;
        put(&[tally.rows, tally.zero_weights, *chunks, tally.weighted.into(), tally.sparse.into()]);
        put(&[tally.stored, tally.y_stored, *product].map(code));
        let scalars = [tally.weight_scale, tally.log_weights, rounding.scattered, rounding.lone, rounding.tied];
        for values in [&scalars[..], &frame.scales, &frame.centres, &frame.ties, own_squares, &sums.hi, &sums.lo] {
            put(bytemuck::cast_slice(values));
        }
    }
    put(&[names.len() as u64]);
    for name in names {
        bytes.extend((name.len() as u64).to_le_bytes());
        bytes.extend(name.as_bytes());
    }
    bytes.extend(fingerprint(&bytes).to_le_bytes());
    bytes
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Stored { what: "moments", reason: reason.into() }
}

/// Reads from the front. Nothing is allocated for bytes that are not there.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        usize::try_from(count)
            .ok()
            .and_then(|count| self.0.split_off(..count))
            .ok_or_else(|| invalid("they end too early"))
    }

    fn word(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.bytes(8)?.try_into().expect("eight bytes")))
    }

    fn number(&mut self) -> Result<Number> {
        NUMBERS.get(self.word()?.min(4) as usize).copied().ok_or_else(|| invalid("a number type is unknown"))
    }

    fn floats(&mut self, count: usize) -> Result<Vec<f64>> {
        let values: Vec<f64> =
            self.bytes(8 * count as u64)?.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect();
        if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(invalid("a value is not finite")) }
    }

    fn pooled(&mut self, slots: usize, intercept: bool) -> Result<Pooled> {
        let (rows, zero_weights, chunks) = (self.word()?, self.word()?, self.word()?);
        let (weighted, sparse) = (self.word()? != 0, self.word()? != 0);
        let (stored, y_stored, product) = (self.number()?, self.number()?, self.number()?);
        let [weight_scale, log_weights, scattered, lone, tied] = self.floats(5)?.try_into().expect("five floats");
        let frame = Frame { scales: self.floats(slots)?, centres: self.floats(slots)?, ties: self.floats(slots)? };
        let (own_squares, entries) = (self.floats(slots)?, slots * (slots + 1) / 2);
        let sums = Symmetric { order: slots, hi: self.floats(entries)?, lo: self.floats(entries)? };
        let counts = [rows, zero_weights.max(1), chunks].iter().all(|count| (1..1 << 60).contains(count));
        if !counts || !frame.scales.iter().chain([&weight_scale, &sums.hi[0]]).all(|&value| value > 0.0) {
            return Err(invalid("a count or a scale is out of range"));
        }
        let tally =
            Tally { rows, zero_weights, intercept, weighted, sparse, stored, y_stored, weight_scale, log_weights };
        Ok(Pooled { sums, frame, tally, product, rounding: Rounding { scattered, lone, tied }, chunks, own_squares })
    }
}

/// What `to_bytes` was given.
pub fn from_bytes(bytes: &[u8]) -> Result<(State, bool, Vec<String>)> {
    let mut reader = Reader(bytes.strip_prefix(MAGIC).ok_or_else(|| invalid("they do not start as saved moments do"))?);
    match reader.word()? {
        VERSION => {}
        version => return Err(invalid(format!("their format is version {version}, and this release reads {VERSION}"))),
    }
    if bytes.split_last_chunk().is_none_or(|(body, &sum)| fingerprint(body) != u64::from_le_bytes(sum)) {
        return Err(invalid("they are cut short or damaged: the checksum is wrong"));
    }
    let (intercept, weightless) = (reader.word()? != 0, reader.word()?.min(1 << 60));
    let pooled = match reader.word()? {
        0 => None,
        columns if columns <= MAX_COLUMNS as u64 => Some(reader.pooled(X + columns as usize, intercept)?),
        columns => return Err(invalid(format!("they claim {columns} columns"))),
    };
    let mut names = Vec::new();
    for _ in 0..reader.word()? {
        let length = reader.word()?;
        names.push(String::from_utf8(reader.bytes(length)?.to_vec()).map_err(|_| invalid("a name is not UTF-8"))?);
    }
    Ok((State { pooled, weightless }, intercept, names))
}
