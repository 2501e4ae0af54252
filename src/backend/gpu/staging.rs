//! Writes a chunk of host data into mapped memory, on several threads.

use std::ops::Range;

use bytemuck::cast_slice;
use rayon::prelude::*;
use wgpu::WriteOnly;

use super::packed::{two_f32, two_f64};
use crate::data::{HostView, Layout};
use crate::moments::{Scaling, X, Y};
use crate::number::{DoubleDouble, Number};

/// Values that one task writes: few enough to convert within a core's cache.
const PIECE: usize = 1 << 16;

pub struct Staging<'a> {
    x: HostView<'a>,
    y: HostView<'a>,
    scaling: &'a Scaling,
    /// The type written.
    pub input: Number,
    /// Values must be shifted and scaled before they are narrowed.
    pub standardises_on_host: bool,
}

impl<'a> Staging<'a> {
    pub fn new(x: HostView<'a>, y: HostView<'a>, stored: Number, scaling: &'a Scaling, number: Number) -> Self {
        // GPUs may flush subnormal f32 to zero, which matters only in a column that is tiny throughout.
        let as_f32 = stored == Number::F32 && scaling.fits_f32() && scaling.scales.iter().all(|&scale| scale < 1e24);
        let input = match number {
            _ if as_f32 => Number::F32,
            Number::F64 | Number::F64x2 => Number::F64,
            narrow => narrow,
        };
        Self { x, y, scaling, input, standardises_on_host: !as_f32 && !number.uses_f64() }
    }

    /// Which values are written, as words that are equal only if those are.
    pub fn form(&self) -> Vec<u64> {
        let axes = self.scaling.scales.iter().chain(&self.scaling.centres).filter(|_| self.standardises_on_host);
        [self.input as u64].into_iter().chain(axes.map(|value| value.to_bits())).collect()
    }

    /// X's rows, packed in the order that they lie in, and then y's. Each piece comes with its first slot.
    pub fn pieces(&self, rows: Range<usize>) -> Vec<(HostView<'a>, usize)> {
        let columns = self.x.layout.columns;
        let cut = |size: usize| rows.clone().step_by(size).map(move |start| start..rows.end.min(start + size));
        let mut pieces: Vec<(HostView, usize)> = if self.x.layout.by_columns() {
            (0..columns)
                .flat_map(|column| cut(PIECE).map(move |part| (self.x.part(part, column..column + 1), X + column)))
                .collect()
        } else {
            cut(PIECE.div_ceil(columns)).map(|part| (self.x.rows(part), X)).collect()
        };
        pieces.extend(cut(PIECE).map(|part| (self.y.rows(part), Y)));
        pieces
    }

    pub fn fill(&self, pieces: &[(HostView, usize)], mut out: WriteOnly<'_, [u8]>) {
        // Waking the pool costs more than a small chunk does.
        let least = if out.len() < PIECE * self.input.bytes() { usize::MAX } else { 1 };
        let value_bytes = self.input.bytes();
        let tasks: Vec<_> = pieces
            .iter()
            .map(|&(view, slot)| {
                (
                    view,
                    slot,
                    out.split_off(..view.layout.rows * view.layout.columns * value_bytes)
                        .expect("the chunk holds every piece"),
                )
            })
            .collect();
        tasks.into_par_iter().with_min_len(least).for_each(|(view, slot, out)| self.write(view, slot, out));
    }

    fn write(&self, view: HostView, slot: usize, mut out: WriteOnly<'_, [u8]>) {
        if let Some(bytes) = view.packed_bytes().filter(|bytes| !self.standardises_on_host && bytes.len() == out.len())
        {
            return out.copy_from_slice(bytes);
        }
        let columns = view.layout.columns;
        let unscaled = (vec![1.0; columns], vec![0.0; columns]);
        let axes = if self.standardises_on_host { self.scaling.axes(slot) } else { (&unscaled.0[..], &unscaled.1[..]) };
        match self.input {
            Number::F32 => convert(view, axes, out, |value, centre| (value - centre) as f32),
            Number::F32x2 => convert(view, axes, out, |value, centre| two_f32(DoubleDouble::from_sum(value, -centre))),
            _ => convert(view, axes, out, |value, _| value),
        }
    }
}

fn convert<T: bytemuck::Pod>(
    view: HostView,
    axes: (&[f64], &[f64]),
    mut out: WriteOnly<'_, [u8]>,
    each: impl Fn(f64, f64) -> T,
) {
    let (rows, columns) = (view.layout.rows, view.layout.columns);
    let mut values = vec![T::zeroed(); rows * columns];
    view.load(axes, &mut values, columns, columns == 1, each);
    out.copy_from_slice(cast_slice(&values));
}

/// Writes the view by rows, in f32 or f64.
pub fn fill_rows(view: HostView, number: Number, mut out: WriteOnly<'_, [u8]>) {
    let Layout { rows, columns, .. } = view.layout;
    let (size, ones) = (PIECE.div_ceil(columns), vec![1.0; columns]);
    let task = |start: usize| {
        let part = start..rows.min(start + size);
        (out.split_off(..part.len() * columns * number.bytes()).expect("the buffer holds every row"), view.rows(part))
    };
    (0..rows).step_by(size).map(task).collect::<Vec<_>>().into_par_iter().for_each(|(mut out, view)| {
        match view
            .packed_bytes()
            .filter(|bytes| bytes.len() == out.len() && (columns == 1 || !view.layout.by_columns()))
        {
            Some(bytes) => out.copy_from_slice(bytes),
            None if number == Number::F32 => convert(view, (&ones, &ones), out, |value, _| value as f32),
            None => convert(view, (&ones, &ones), out, |value, _| value),
        }
    });
}

/// Writes `value` of each place in `range`.
pub fn fill<T: bytemuck::Pod>(range: Range<usize>, value: impl Fn(usize) -> T + Sync, mut out: WriteOnly<'_, [u8]>) {
    let task = |start: usize| {
        let part = start..range.end.min(start + PIECE);
        (out.split_off(..part.len() * size_of::<T>()).expect("the buffer holds every value"), part)
    };
    let tasks: Vec<_> = range.clone().step_by(PIECE).map(task).collect();
    tasks
        .into_par_iter()
        .for_each(|(mut out, part)| out.copy_from_slice(cast_slice(&part.map(&value).collect::<Vec<_>>())));
}

/// Writes `value` of each row as one `number`, with a pair's floats side by side.
pub fn fill_numbers(
    rows: Range<usize>,
    number: Number,
    value: impl Fn(usize) -> DoubleDouble + Sync,
    out: WriteOnly<'_, [u8]>,
) {
    match number {
        Number::F32 => fill(rows, |row| value(row).hi as f32, out),
        Number::F32x2 => fill(rows, |row| two_f32(value(row)), out),
        Number::F64 => fill(rows, |row| value(row).hi, out),
        Number::F64x2 => fill(rows, |row| two_f64(value(row)), out),
    }
}
