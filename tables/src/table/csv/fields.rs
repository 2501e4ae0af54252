//! Splits text into records and fields.
//!
//! A quote opens a field only at its start, so `5" pipe` is plain text. blocks.rs follows the same rule.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

use crate::table::tidy;

/// Lines end in LF, CRLF or CR.
pub fn line_ends(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', text).count() + lone_returns) as u64
}

pub fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub fn is_padding(byte: u8, delimiter: u8) -> bool {
    byte != delimiter && (byte == b' ' || byte == b'\t')
}

/// The position of the quote that closes a field whose contents start at `from`.
pub fn closing_quote(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        from += memchr(b'"', &text[from..])?;
        if text.get(from + 1) != Some(&b'"') {
            return Some(from);
        }
        from += 2;
    }
}

#[derive(Clone, Copy)]
pub struct Field<'t> {
    /// Without its quotes, and with any inner ones still doubled.
    pub bytes: &'t [u8],
    pub quoted: bool,
}

impl<'t> Field<'t> {
    /// Decoded and trimmed.
    pub fn text(&self) -> Cow<'t, str> {
        let trim = |c: char| c.is_whitespace() || c == '\0';
        let text = match std::str::from_utf8(self.bytes) {
            Ok(text) => Cow::Borrowed(text.trim_matches(trim)),
            Err(_) => {
                encoding_rs::WINDOWS_1252.decode_without_bom_handling(self.bytes).0.trim_matches(trim).to_owned().into()
            }
        };
        let text = tidy(text);
        if self.quoted && text.contains(['"', '\r']) {
            text.replace("\"\"", "\"").replace("\r\n", "\n").into()
        } else {
            text
        }
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.iter().all(u8::is_ascii_whitespace)
    }
}

#[derive(Clone)]
pub struct Fields<'t> {
    text: &'t [u8],
    delimiter: u8,
    pub at: usize,
    pub line: u64,
}

impl<'t> Fields<'t> {
    pub fn new(text: &'t [u8], delimiter: u8, line: u64) -> Self {
        Self { text, delimiter, at: 0, line }
    }

    fn skip_padding(&mut self) {
        while self.text.get(self.at).is_some_and(|&byte| is_padding(byte, self.delimiter)) {
            self.at += 1;
        }
    }

    fn at_field_end(&self, at: usize) -> bool {
        self.text.get(at).is_none_or(|&byte| byte == self.delimiter || is_line_end(byte))
    }

    /// Moves past empty lines. False at the end of the text.
    pub fn start_record(&mut self) -> bool {
        loop {
            self.skip_padding();
            match self.text.get(self.at) {
                Some(&byte) if is_line_end(byte) => _ = self.end_field(),
                // DOS's end-of-file mark.
                Some(0x1a) if self.at + 1 == self.text.len() => return false,
                found => return found.is_some(),
            }
        }
    }

    /// Moves past what follows a field. True if that ends the record.
    #[inline]
    pub fn end_field(&mut self) -> bool {
        let Some(&byte) = self.text.get(self.at) else { return true };
        self.at += 1;
        if byte == self.delimiter {
            return false;
        }
        self.at += usize::from(byte == b'\r' && self.text.get(self.at) == Some(&b'\n'));
        self.line += 1;
        true
    }

    /// The field, if it is a finite number and nothing else, as most are. Without `points` it may hold no decimal point.
    #[inline]
    pub fn plain_number(&mut self, points: bool) -> Option<f64> {
        let (value, length) = fast_float2::parse_partial::<f64, _>(&self.text[self.at..]).ok()?;
        let is_certain = points || !self.text[self.at..][..length].contains(&b'.');
        (value.is_finite() && is_certain && self.at_field_end(self.at + length)).then(|| {
            self.at += length;
            value
        })
    }

    #[inline]
    pub fn field(&mut self) -> Result<Field<'t>, String> {
        self.skip_padding();
        let start = self.at;
        if self.text.get(start) != Some(&b'"') {
            let rest = &self.text[start..];
            self.at += rest.iter().position(|&byte| byte == self.delimiter || is_line_end(byte)).unwrap_or(rest.len());
            return Ok(Field { bytes: &self.text[start..self.at], quoted: false });
        }
        let line = self.line;
        let end = closing_quote(self.text, start + 1)
            .ok_or_else(|| format!("the quote that opens on line {line} is never closed"))?;
        let bytes = &self.text[start + 1..end];
        self.at = end + 1;
        if bytes.iter().any(|&byte| is_line_end(byte)) {
            self.line += line_ends(bytes);
        }
        self.skip_padding();
        if !self.at_field_end(self.at) {
            return Err(format!(
                "the quote that opens on line {line} is closed on line {} with more text after it; a quote inside quotes is written twice",
                self.line
            ));
        }
        Ok(Field { bytes, quoted: true })
    }

    /// The fields of the record that has been started.
    pub fn record(&mut self) -> Result<Vec<Field<'t>>, String> {
        let mut fields = vec![self.field()?];
        while !self.end_field() {
            fields.push(self.field()?);
        }
        Ok(fields)
    }
}
