//! The memory behind a sparse matrix's pointers and indices.

use std::fmt;
use std::sync::Arc;

use super::values::{Slice, conversions};

/// The pointers or the indices of a sparse [`Matrix`](crate::Matrix): i32, u32, i64 or usize.
///
/// Made with `into()` from a slice, which it borrows, or from a `Vec` or an `Arc`, which it owns.
#[derive(Clone)]
pub struct Indices<'a>(pub(crate) Storage<'a>);

#[derive(Clone)]
pub(crate) enum Storage<'a> {
    I32(Slice<'a, i32>),
    U32(Slice<'a, u32>),
    I64(Slice<'a, i64>),
    Usize(Slice<'a, usize>),
    Device(wgpu::Buffer),
}

conversions!(Indices, i32, I32);
conversions!(Indices, u32, U32);
conversions!(Indices, i64, I64);
conversions!(Indices, usize, Usize);

#[derive(Clone, Copy)]
pub(crate) enum Words<'a> {
    I32(&'a [i32]),
    U32(&'a [u32]),
    I64(&'a [i64]),
    Usize(&'a [usize]),
}

/// Evaluates `$body` with `$slice` bound to the words in their own type, so that its loops are compiled for each.
macro_rules! with_words {
    ($words:expr, $slice:ident => $body:expr) => {{
        #[allow(clippy::unnecessary_cast, reason = "it is necessary for the other types")]
        match $words {
            Words::I32($slice) => $body,
            Words::U32($slice) => $body,
            Words::I64($slice) => $body,
            Words::Usize($slice) => $body,
        }
    }};
}
pub(crate) use with_words;

impl Words<'_> {
    pub fn len(self) -> usize {
        with_words!(self, words => words.len())
    }

    /// As the caller wrote it.
    pub fn raw(self, at: usize) -> i128 {
        with_words!(self, words => words[at] as i128)
    }

    /// A negative one comes out beyond any length.
    #[inline(always)]
    pub fn get(self, at: usize) -> usize {
        with_words!(self, words => words[at] as usize)
    }
}

impl Indices<'_> {
    /// A copy of them, unless they are on the device.
    pub fn to_vec(&self) -> Option<Vec<usize>> {
        self.host().map(|words| with_words!(words, words => words.iter().map(|&word| word as usize).collect()))
    }

    /// The buffer of u32, if they are on the device. It may be longer than they are.
    pub fn buffer(&self) -> Option<&wgpu::Buffer> {
        if let Storage::Device(buffer) = &self.0 { Some(buffer) } else { None }
    }

    pub(crate) fn host(&self) -> Option<Words<'_>> {
        match &self.0 {
            Storage::I32(words) => Some(Words::I32(words)),
            Storage::U32(words) => Some(Words::U32(words)),
            Storage::I64(words) => Some(Words::I64(words)),
            Storage::Usize(words) => Some(Words::Usize(words)),
            Storage::Device(_) => None,
        }
    }
}

impl fmt::Debug for Indices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host() {
            Some(words) => write!(f, "{} indices", words.len()),
            None => f.write_str("indices on the device"),
        }
    }
}
