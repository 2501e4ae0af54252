//! Reading a matrix in host memory, whatever its type and layout.

use std::ops::Range;

use rayon::prelude::*;

use super::Layout;
use crate::data::memory::prefetch;

#[derive(Clone, Copy)]
pub(crate) enum Cells<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl Cells<'_> {
    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }
}

#[derive(Clone, Copy)]
pub struct HostView<'a> {
    pub(crate) cells: Cells<'a>,
    pub layout: Layout,
}

impl<'a> HostView<'a> {
    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { cells: self.cells, layout: self.layout.part(rows, columns) }
    }

    pub fn rows(&self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.layout.columns)
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.cells.get(self.layout.offset + row * self.layout.row_stride + column * self.layout.column_stride)
    }

    /// The row and the column of the first value by rows that is NaN or infinite.
    pub fn first_not_finite(&self) -> Option<(usize, usize)> {
        let Layout { rows, columns, .. } = self.layout;
        let (size, ones, by_columns) = ((1usize << 14).div_ceil(columns), vec![1.0; columns], self.layout.by_columns());
        let in_block = |is_finite: &mut Vec<bool>, start: usize| {
            let block = start..rows.min(start + size);
            is_finite.resize(block.len() * columns, true);
            let pitch = if by_columns { block.len() } else { columns };
            self.rows(block.clone()).load((&ones, &ones), is_finite, pitch, by_columns, |value, _| value.is_finite());
            let mut cells = block.flat_map(|row| (0..columns).map(move |column| (row, column)));
            is_finite.contains(&false).then(|| cells.find(|&(row, column)| !self.get(row, column).is_finite()))?
        };
        (0..rows).into_par_iter().step_by(size).map_init(Vec::new, in_block).find_first(Option::is_some)?
    }

    /// Asks for the start of a row whose values are adjacent. The processor then runs ahead by itself.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        let (start, last) = (self.layout.offset + row * self.layout.row_stride, self.layout.columns - 1);
        match self.cells {
            Cells::F32(values) => [0, 16, 32]
                .into_iter()
                .for_each(|at| prefetch(&values[start + at.min(last) * self.layout.column_stride])),
            Cells::F64(values) => [0, 8, 16, 24]
                .into_iter()
                .for_each(|at| prefetch(&values[start + at.min(last) * self.layout.column_stride])),
        }
    }

    /// (row · scales − centres) · factors.
    #[inline(always)]
    pub fn dot_row(&self, row: usize, axes: (&[f64], &[f64]), factors: &[f64]) -> f64 {
        let (start, stride) = (self.layout.offset + row * self.layout.row_stride, self.layout.column_stride);
        match self.cells {
            Cells::F32(values) => dot_row(&values[start..], stride, axes, factors),
            Cells::F64(values) => dot_row(&values[start..], stride, axes, factors),
        }
    }

    /// sums += factor · (row · scales − centres).
    #[inline(always)]
    pub fn add_row(&self, row: usize, axes: (&[f64], &[f64]), factor: f64, sums: &mut [f64]) {
        let (start, stride) = (self.layout.offset + row * self.layout.row_stride, self.layout.column_stride);
        match self.cells {
            Cells::F32(values) => add_row(&values[start..], stride, axes, factor, sums),
            Cells::F64(values) => add_row(&values[start..], stride, axes, factor, sums),
        }
    }

    /// The values' own bytes, if they lie packed in the order that `by_columns` gives.
    pub fn packed_bytes(&self) -> Option<&'a [u8]> {
        let Layout { rows, columns, offset, row_stride, column_stride } = self.layout;
        let packed = Layout::packed(rows, columns, self.layout.by_columns());
        let same =
            (rows == 1 || row_stride == packed.row_stride) && (columns == 1 || column_stride == packed.column_stride);
        same.then(|| match self.cells {
            Cells::F32(values) => bytemuck::cast_slice(&values[offset..][..rows * columns]),
            Cells::F64(values) => bytemuck::cast_slice(&values[offset..][..rows * columns]),
        })
    }

    /// Writes `convert(value · scale, centre)` for every element, with each column's
    /// scale and centre. `out` holds a line every `pitch`: a column if `by_columns`, else a row.
    #[inline(always)]
    pub fn load<T>(
        &self,
        axes: (&[f64], &[f64]),
        out: &mut [T],
        pitch: usize,
        by_columns: bool,
        convert: impl Fn(f64, f64) -> T,
    ) {
        match self.cells {
            Cells::F32(values) => load(values, self.layout, axes, out, pitch, by_columns, convert),
            Cells::F64(values) => load(values, self.layout, axes, out, pitch, by_columns, convert),
        }
    }
}

/// Inlined, so that it is vectorised for whatever instructions its caller has enabled.
#[inline(always)]
fn load<S: Copy + Into<f64>, T>(
    values: &[S],
    layout: Layout,
    (scales, centres): (&[f64], &[f64]),
    out: &mut [T],
    pitch: usize,
    by_columns: bool,
    convert: impl Fn(f64, f64) -> T,
) {
    let Layout { rows, columns, offset, row_stride, column_stride } = layout;
    if by_columns {
        for column in 0..columns {
            let (line, source) = (&mut out[column * pitch..][..rows], &values[offset + column * column_stride..]);
            let (scale, centre) = (scales[column], centres[column]);
            if row_stride == 1 {
                for (cell, &value) in line.iter_mut().zip(source) {
                    *cell = convert(value.into() * scale, centre);
                }
            } else {
                for (row, cell) in line.iter_mut().enumerate() {
                    *cell = convert(source[row * row_stride].into() * scale, centre);
                }
            }
        }
        return;
    }
    // Whole groups of eight by value: a row is too short for the compiler's own vector loop to start.
    let grouped = if column_stride == 1 { columns / 8 * 8 } else { 0 };
    let (scale_groups, centre_groups) = (scales[..grouped].as_chunks::<8>().0, centres[..grouped].as_chunks::<8>().0);
    for row in 0..rows {
        let (line, source) = (&mut out[row * pitch..][..columns], &values[offset + row * row_stride..]);
        let groups = line[..grouped].as_chunks_mut::<8>().0.iter_mut().zip(source[..grouped].as_chunks::<8>().0);
        for ((cells, &values), (&scales, &centres)) in groups.zip(scale_groups.iter().zip(centre_groups)) {
            for lane in 0..8 {
                cells[lane] = convert(values[lane].into() * scales[lane], centres[lane]);
            }
        }
        for column in grouped..columns {
            line[column] = convert(source[column * column_stride].into() * scales[column], centres[column]);
        }
    }
}

#[inline(always)]
fn add_row<S: Copy + Into<f64>>(
    source: &[S],
    stride: usize,
    (scales, centres): (&[f64], &[f64]),
    factor: f64,
    sums: &mut [f64],
) {
    let grouped = if stride == 1 { sums.len() / 8 * 8 } else { 0 };
    let axes = scales[..grouped].as_chunks::<8>().0.iter().zip(centres[..grouped].as_chunks::<8>().0);
    let groups = sums[..grouped].as_chunks_mut::<8>().0.iter_mut().zip(source[..grouped].as_chunks::<8>().0);
    for ((sums, &values), (&scales, &centres)) in groups.zip(axes) {
        for lane in 0..8 {
            sums[lane] += factor * (values[lane].into() * scales[lane] - centres[lane]);
        }
    }
    for column in grouped..sums.len() {
        sums[column] += factor * (source[column * stride].into() * scales[column] - centres[column]);
    }
}

#[inline(always)]
fn dot_row<S: Copy + Into<f64>>(
    source: &[S],
    stride: usize,
    (scales, centres): (&[f64], &[f64]),
    factors: &[f64],
) -> f64 {
    let (grouped, mut sums) = (if stride == 1 { factors.len() / 8 * 8 } else { 0 }, [0.0; 8]);
    let axes = scales[..grouped].as_chunks::<8>().0.iter().zip(centres[..grouped].as_chunks::<8>().0);
    let groups = factors[..grouped].as_chunks::<8>().0.iter().zip(source[..grouped].as_chunks::<8>().0);
    for ((&factors, &values), (&scales, &centres)) in groups.zip(axes) {
        for lane in 0..8 {
            sums[lane] += factors[lane] * (values[lane].into() * scales[lane] - centres[lane]);
        }
    }
    let mut total = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
    for column in grouped..factors.len() {
        total += factors[column] * (source[column * stride].into() * scales[column] - centres[column]);
    }
    total
}
