//! Bytes that travel: a mark, little-endian u64 and f64, and a checksum.

use crate::device::kernel::fingerprint;
use crate::{Error, Result};

pub struct Writer(Vec<u8>);

impl Writer {
    pub fn new(mark: &[u8; 16], version: u64) -> Self {
        Self([&mark[..], &version.to_le_bytes()].concat())
    }

    pub fn words(&mut self, words: &[u64]) {
        self.0.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    pub fn floats(&mut self, values: &[f64]) {
        self.words(bytemuck::cast_slice(values));
    }

    pub fn text(&mut self, text: &str) {
        self.words(&[text.len() as u64]);
        self.0.extend(text.as_bytes());
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.words(&[fingerprint(&self.0)]);
        self.0
    }
}

/// Reads from the front. Nothing is allocated for bytes that are not there.
pub struct Reader<'a> {
    rest: &'a [u8],
    /// What errors call them, in the plural.
    what: &'static str,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str, mark: &[u8; 16], version: u64) -> Result<Self> {
        let mut reader = Self { rest: bytes, what };
        if reader.bytes(16).ok() != Some(mark) {
            return Err(reader.invalid(format!("they do not start as saved {what} do")));
        }
        let found = reader.word()?;
        if found != version {
            return Err(reader.invalid(format!("their format is version {found}, and this release reads {version}")));
        }
        if bytes.split_last_chunk().is_none_or(|(body, &sum)| fingerprint(body) != u64::from_le_bytes(sum)) {
            return Err(reader.invalid("they are cut short or damaged: the checksum is wrong"));
        }
        Ok(reader)
    }

    pub fn invalid(&self, reason: impl Into<String>) -> Error {
        Error::Stored { what: self.what, reason: reason.into() }
    }

    fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let front = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count));
        front.ok_or_else(|| self.invalid("they end too early"))
    }

    /// Whether anything but the checksum is left.
    pub fn has_more(&self) -> bool {
        self.rest.len() > 8
    }

    pub fn word(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.bytes(8)?.try_into().expect("eight bytes")))
    }

    pub fn floats(&mut self, count: usize) -> Result<Vec<f64>> {
        let values: Vec<f64> =
            self.bytes(8 * count as u64)?.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect();
        if values.iter().all(|value| value.is_finite()) {
            Ok(values)
        } else {
            Err(self.invalid("a value is not finite"))
        }
    }

    pub fn text(&mut self) -> Result<String> {
        let length = self.word()?;
        String::from_utf8(self.bytes(length)?.to_vec()).map_err(|_| self.invalid("a name is not UTF-8"))
    }
}
