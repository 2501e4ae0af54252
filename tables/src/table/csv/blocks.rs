//! Cuts a stream of text into blocks of whole records, which can then be parsed side by side.

use std::io::Read;

use memchr::{memchr, memchr3};

use super::fields::{closing_quote, is_line_end, is_padding, line_ends};
use crate::table::origin::Reader;

/// The longest record.
const MOST_RECORD: usize = 32 << 20;
/// The last block is at least this long, so that it holds any footer.
const TAIL: usize = 64 << 10;

pub struct Block {
    pub text: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
    pub is_last: bool,
}

pub struct Blocks {
    /// None after the last block.
    reader: Option<Reader>,
    delimiter: u8,
    line: u64,
    size: usize,
    /// Read, and not yet in a block.
    rest: Vec<u8>,
}

impl Blocks {
    pub fn new(reader: Reader, delimiter: u8, line: u64, size: usize) -> Self {
        Self { reader: Some(reader), delimiter, line, size, rest: Vec::new() }
    }

    /// The end of the first record that ends at or after `self.size`, or else where that record's open field starts.
    fn cut(&self, text: &[u8]) -> Result<usize, usize> {
        let mut at = 0;
        loop {
            let early = text.get(at..self.size).and_then(|before| memchr(b'"', before));
            let late =
                || memchr3(b'"', b'\n', b'\r', &text[at.max(self.size)..]).map(|found| at.max(self.size) + found);
            let found = early.map(|found| at + found).or_else(late).ok_or(at.max(self.size))?;
            if text[found] != b'"' {
                return Ok(found + 1);
            }
            let before = text[..found].iter().rfind(|&&byte| !is_padding(byte, self.delimiter));
            let opens = before.is_none_or(|&byte| byte == self.delimiter || is_line_end(byte));
            at = 1 + if opens { closing_quote(text, found + 1).ok_or(found)? } else { found };
        }
    }

    fn read(&mut self, reader: &mut Reader) -> Result<Block, String> {
        let (mut text, line) = (std::mem::take(&mut self.rest), self.line);
        let mut wanted = self.size + 2 * TAIL;
        loop {
            let more = wanted.saturating_sub(text.len());
            text.reserve_exact(more);
            if reader.take(more as u64).read_to_end(&mut text).map_err(|error| error.to_string())? < more {
                return Ok(Block { text, line, is_last: true });
            }
            match self.cut(&text[..text.len() - TAIL]) {
                Ok(end) => {
                    let end = end + usize::from(text[end - 1..].starts_with(b"\r\n"));
                    self.rest = text.split_off(end);
                    self.line += line_ends(&text);
                    return Ok(Block { text, line, is_last: false });
                }
                Err(open) if text.len() > MOST_RECORD => {
                    let (line, most) = (line + line_ends(&text[..open]), MOST_RECORD >> 20);
                    return Err(format!("line {line} is longer than {most} MiB, or has a quote that is never closed"));
                }
                Err(_) => wanted = 2 * text.len(),
            }
        }
    }
}

impl Iterator for Blocks {
    type Item = Result<Block, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = self.reader.take()?;
        let block = self.read(&mut reader);
        self.reader = block.as_ref().is_ok_and(|block| !block.is_last).then_some(reader);
        Some(block)
    }
}
