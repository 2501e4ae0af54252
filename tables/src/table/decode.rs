//! From a file's bytes to text: through gzip, and from UTF-16 or a named encoding to UTF-8.
//!
//! Other bytes pass as they are, and a cell that is not UTF-8 is then read as Windows-1252.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::origin::{Origin, Reader};

/// Enough text for a header of the most columns and a sample of the rows.
const HEAD: u64 = 2 << 20;

/// The first bytes, and a reader that still has them.
fn peek(mut reader: Reader) -> io::Result<(Vec<u8>, Reader)> {
    let mut start = Vec::new();
    reader.by_ref().take(64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

/// Says that its errors are gzip's.
struct Gzip(MultiGzDecoder<Reader>);

impl Read for Gzip {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(out)
            .map_err(|error| io::Error::new(error.kind(), format!("the gzip data is cut short or damaged: {error}")))
    }
}

pub fn text(reader: Reader, encoding: Option<&'static Encoding>) -> io::Result<Reader> {
    let (mut start, mut reader) = peek(reader)?;
    if start.starts_with(b"\x1f\x8b") {
        (start, reader) = peek(Box::new(Gzip(MultiGzDecoder::new(reader))))?;
    }
    // A byte-order mark overrides this. Without one, UTF-16 starts as JSON's standard describes it.
    let encoding = encoding.or(match start[..] {
        [1..=255, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, _, ..] => Some(UTF_16BE),
        _ => None,
    });
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true).build(reader)))
}

/// The start of the text, by which to know its format. Whatever stops that is reported when it is read in earnest.
pub fn start(origin: &Origin) -> Vec<u8> {
    text(Box::new(origin.peek()), None).and_then(peek).map(|(start, _)| start).unwrap_or_default()
}

pub struct Head {
    pub text: Vec<u8>,
    pub is_all: bool,
    /// Of all the text, unless it comes through a pipe.
    pub about_length: Option<u64>,
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

pub fn head(origin: &Origin, encoding: Option<&'static Encoding>) -> io::Result<Head> {
    let (mut head, used) = (Vec::new(), Arc::new(AtomicU64::new(0)));
    let length =
        text(Box::new(Counted(origin.peek(), used.clone())), encoding)?.take(HEAD).read_to_end(&mut head)? as u64;
    let growth = length as f64 / used.load(Ordering::Relaxed).max(1) as f64;
    Ok(Head {
        text: head,
        is_all: length < HEAD,
        about_length: origin.whole().map(|stored| (stored.length as f64 * growth) as u64),
    })
}
