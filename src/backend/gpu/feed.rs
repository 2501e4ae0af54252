//! Cuts X and y into chunks that one dispatch can bind, uploading them if they are on the host.

use std::ops::Range;

use super::packed;
use super::sending::{copy_of, send};
use super::staging::{Staging, fill_numbers};
use crate::data::{Design, Layout};
use crate::device::kernel::View;
use crate::device::{Batch, Gpu, Region, Ring};
use crate::moments::{Scaling, X, Y};
use crate::number::{DoubleDouble, Number};
use crate::{Error, Result};

/// Large enough to amortise a submission, small enough to overlap with the next.
pub const UPLOAD_BYTES: u64 = 64 << 20;

/// The bindings of templates/lib/rows.wgsl.
#[derive(Clone)]
pub struct Chunk {
    pub view: View,
    pub x_cells: Region,
    pub x_quads: Region,
    pub y_cells: Region,
    pub scalings: Region,
}

impl Chunk {
    pub fn new((x_cells, x): (Region, Layout), (y_cells, y): (Region, Layout), scalings: Region) -> Self {
        let by_quads =
            x.column_stride == 1 && [x.columns, x.row_stride, x.offset].iter().all(|count| count.is_multiple_of(4));
        let view = View {
            rows: x.rows as u32,
            columns: x.columns as u32,
            x_offset: x.offset as u32,
            row_stride: x.row_stride as u32,
            column_stride: x.column_stride as u32,
            y_offset: y.offset as u32,
            y_stride: y.row_stride as u32,
            by_quads: by_quads.into(),
        };
        // A binding must hold one element of its array, and X may be smaller than a quad.
        let x_quads = if by_quads { x_cells.clone() } else { unused() };
        Self { view, x_cells, x_quads, y_cells, scalings }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum WeightForm {
    Plain,
    Root,
}

/// For a binding that will not be read.
pub fn unused() -> Region {
    Region::constant(&[0; 64])
}

/// Some rows of a column whose values take so many bytes. They are copied if no binding can start where they do.
pub async fn bindable_part(batch: &mut Batch<'_>, column: &Region, rows: Range<usize>, size: usize) -> Result<Region> {
    let part = column.part((rows.start * size) as u64, (rows.len() * size) as u64);
    if part.is_aligned(batch.gpu.caps.binding_alignment) {
        return Ok(part);
    }
    // Submitting first frees the last part's buffer for this one.
    batch.submit().await?;
    let copy = batch.gpu.scratch("a column", part.size).await?;
    batch.copy(&part, &copy);
    Ok(copy)
}

/// Builds a kernel's `Bindings` from a chunk and the fields that are the kernel's own.
macro_rules! with_rows {
    ($kernel:ident, $chunk:expr, { $($rest:tt)* }) => {{
        let chunk: &$crate::backend::gpu::feed::Chunk = &$chunk;
        $crate::device::kernel::$kernel::Bindings {
            view: chunk.view,
            x_cells: chunk.x_cells.clone(),
            x_quads: chunk.x_quads.clone(),
            y_cells: chunk.y_cells.clone(),
            scalings: chunk.scalings.clone(),
            $($rest)*
        }
    }};
}
pub(super) use with_rows;

pub struct Feed<'a> {
    design: &'a Design<'a>,
    gpu: &'a Gpu,
    pub staging: Option<Staging<'a>>,
    /// All of X and then y as they are staged, if they are on the device already.
    pub whole: Option<Region>,
    ring: Ring<'a>,
    /// The type of the values as the kernels find them.
    pub input: Number,
    pub scalings: Region,
}

impl<'a> Feed<'a> {
    /// For kernels that compute in `number`. Without a scaling, the probe must fill `scalings` first.
    pub async fn new(
        gpu: &'a Gpu,
        design: &'a Design<'a>,
        scaling: Option<&'a Scaling>,
        number: Number,
    ) -> Result<Self> {
        let staging =
            design.host().zip(scaling).map(|((x, y), scaling)| Staging::new(x, y, design.number(), scaling, number));
        let input = staging.as_ref().map_or(design.number(), |staging| staging.input);
        if input.uses_f64() && !number.uses_f64() {
            return Err(Error::Buffer { reason: "it holds f64, and this work runs without f64" });
        }
        let real = if input.uses_f64() { Number::F64 } else { Number::F32 };
        let quads = 2 * packed::side(design.columns());
        let scalings = match scaling {
            None => gpu.scratch("the scaling", (quads * real.quad_bytes()) as u64).await?,
            Some(_) if staging.as_ref().is_some_and(|staging| staging.standardises_on_host) => {
                Region::constant(&encode_scaling(&Scaling::identity(design.columns()), real))
            }
            Some(scaling) if real == Number::F64 || scaling.fits_f32() => {
                Region::constant(&encode_scaling(scaling, real))
            }
            Some(_) => return Err(Error::Buffer { reason: "it holds f32, and the fit was made from f64" }),
        };
        Ok(Self { design, gpu, staging, whole: None, ring: Ring::new(gpu), input, scalings })
    }

    fn value_bytes(&self) -> u64 {
        self.input.bytes() as u64
    }

    /// Elements that one binding can reach, wherever they start.
    fn reach(&self) -> u128 {
        (self.gpu.caps.binding_bytes.saturating_sub(2 * self.gpu.caps.binding_alignment) / self.value_bytes()).into()
    }

    /// Whether X's columns lie so far apart that a chunk must be copied together.
    pub fn repacks(&self) -> bool {
        let layout = self.design.x.layout;
        layout.span() > self.reach() && layout.part(0..1, 0..layout.columns).span() > self.reach() / 2
    }

    /// The most rows that one chunk can have.
    pub fn most_rows(&self) -> usize {
        let (x, y, rows) = (self.design.x.layout, self.design.y.layout, self.design.rows());
        let within = |layout: Layout, reach: u128| {
            (reach.saturating_sub(layout.part(0..1, 0..layout.columns).span()) / layout.row_stride.max(1) as u128 + 1)
                .min(rows as u128) as usize
        };
        let copied = self.reach().min((UPLOAD_BYTES / self.value_bytes()).into());
        let bound = if self.whole.is_some() {
            rows
        } else if self.staging.is_some() {
            copied as usize / (x.columns + 1)
        } else if self.repacks() {
            within(x.part(0..rows, 0..1), copied / x.columns as u128).min(within(y, self.reach()))
        } else {
            within(x, self.reach()).min(within(y, self.reach()))
        };
        // A factor takes up to 16 bytes.
        let sent = self.design.weights.as_ref().filter(|weights| !self.keeps_weights() && weights.on_device.is_none());
        let factors = sent.map_or(usize::MAX, |_| (copied as usize * self.value_bytes() as usize) / 16);
        // Row numbers stay far enough below 2³² for a kernel to step past the end.
        bound.min(factors).clamp(1, 1 << 30)
    }

    fn keeps_weights(&self) -> bool {
        let fits = 16 * self.design.rows() as u64 <= self.gpu.caps.binding_bytes;
        self.design.weights.as_ref().is_some_and(|weights| fits && weights.copies.last_on(self.gpu))
    }

    /// The rows in chunks of at most `most`, as equal as whole quads of rows allow.
    /// Large ones start where a binding can in a column.
    pub fn chunks(&self, most: usize) -> Vec<Range<usize>> {
        let (rows, most) = (self.design.rows(), most.clamp(1, self.most_rows()));
        let step = if most < 4096 || most >= rows { 4 } else { 64 };
        let most = if step == 4 { most } else { most / step * step };
        let size = rows.div_ceil(rows.div_ceil(most)).next_multiple_of(step).min(most);
        (0..rows).step_by(size).map(|start| start..rows.min(start + size)).collect()
    }

    pub async fn load(&mut self, batch: &mut Batch<'_>, rows: Range<usize>) -> Result<Chunk> {
        let (design, columns, bytes) = (self.design, self.design.columns(), self.value_bytes());
        let ((x_cells, x), (y_cells, y)) = match (&self.staging, design.x.buffer(), design.y.buffer()) {
            (Some(_), ..) if self.whole.is_some() => {
                let (cells, count) = (self.whole.clone().expect("it is there"), design.rows());
                let x = Layout::packed(count, columns, design.x.layout.by_columns()).part(rows.clone(), 0..columns);
                let y = Layout { offset: count * columns + rows.start, ..Layout::packed(rows.len(), 1, true) };
                ((cells.clone(), x), (cells, y))
            }
            (Some(staging), ..) => {
                // Submitting first frees the last chunk's buffer for this one.
                batch.submit().await?;
                let cells =
                    self.gpu.scratch("a chunk of rows", ((rows.len() * (columns + 1)) as u64 * bytes).max(32)).await?;
                self.ring.send(batch, &cells, |out| staging.fill(&staging.pieces(rows.clone()), out)).await?;
                let y = Layout { offset: rows.len() * columns, ..Layout::packed(rows.len(), 1, true) };
                ((cells.clone(), Layout::packed(rows.len(), columns, design.x.layout.by_columns())), (cells, y))
            }
            (None, Some(x), Some(y)) => {
                let part = design.x.layout.part(rows.clone(), 0..columns);
                let x = if self.repacks() { self.repack(batch, x, part).await? } else { self.window(x, part) };
                (x, self.window(y, design.y.layout.part(rows.clone(), 0..1)))
            }
            _ => unreachable!("data on the host comes with a scaling, and so is staged"),
        };
        Ok(Chunk::new((x_cells, x), (y_cells, y), self.scalings.clone()))
    }

    /// The binding of templates/lib/weights.wgsl: the rows' weights or their roots, in `number`.
    pub async fn factors(
        &mut self,
        batch: &mut Batch<'_>,
        rows: Range<usize>,
        number: Number,
        form: WeightForm,
    ) -> Result<Option<Region>> {
        let Some(weights) = &self.design.weights else { return Ok(None) };
        if let Some(held) = &weights.on_device {
            return super::link::factors_of(batch, held, rows, (number, form)).await.map(Some);
        }
        let (view, size) = (weights.view(), number.bytes());
        let each =
            |row| if form == WeightForm::Root { DoubleDouble::root(view.get(row)) } else { view.get(row).into() };
        if self.keeps_weights() {
            let write = async |batch: &mut Batch<'_>, to: &Region| {
                send(batch, to, size, |part, out| fill_numbers(part, number, each, out)).await
            };
            let (form, bytes) = ([number as u64, form as u64], self.design.rows() * size);
            let all = copy_of(batch, (&weights.copies, &form), ("the weights", bytes), write).await?;
            return bindable_part(batch, &all, rows, size).await.map(Some);
        }
        let factors = self.gpu.scratch("the weights", (rows.len() * size) as u64).await?;
        self.ring.send(batch, &factors, |out| fill_numbers(rows, number, each, out)).await?;
        Ok(Some(factors))
    }

    /// The aligned part of the caller's buffer that holds `part`, and `part` within it.
    fn window(&self, buffer: &wgpu::Buffer, part: Layout) -> (Region, Layout) {
        let bytes = self.value_bytes();
        let lead = part.offset as u64 * bytes % self.gpu.caps.binding_alignment;
        let region = Region::of(buffer, part.offset as u64 * bytes - lead, lead + part.span() as u64 * bytes);
        (region, Layout { offset: (lead / bytes) as usize, ..part })
    }

    async fn repack(&self, batch: &mut Batch<'_>, buffer: &wgpu::Buffer, part: Layout) -> Result<(Region, Layout)> {
        if !buffer.usage().contains(wgpu::BufferUsages::COPY_SRC) {
            return Err(Error::Buffer {
                reason: "its columns lie further apart than one binding reaches, so it needs COPY_SRC usage",
            });
        }
        batch.submit().await?;
        let (span, bytes) = (part.part(0..part.rows, 0..1).span() as u64, self.value_bytes());
        let cells = self.gpu.scratch("a chunk of rows", span * part.columns as u64 * bytes).await?;
        for column in 0..part.columns {
            let start = part.part(0..0, column..column).offset as u64;
            batch.copy(
                &Region::of(buffer, start * bytes, span * bytes),
                &cells.part(column as u64 * span * bytes, span * bytes),
            );
        }
        Ok((cells, Layout { offset: 0, column_stride: span as usize, ..part }))
    }
}

/// Where a slot's scale is among the values of `scalings`. Minus its centre is four further on.
pub fn scaling_position(slot: usize) -> usize {
    if slot == Y { 0 } else { (slot - X) / 4 * 8 + 8 + (slot - X) % 4 }
}

/// Columns past k get a scale of zero, so they load as zero.
pub fn encode_scaling(scaling: &Scaling, real: Number) -> Vec<u8> {
    let mut values = vec![0.0; 8 * packed::side(scaling.scales.len() - X)];
    for slot in Y..scaling.scales.len() {
        values[scaling_position(slot)] = scaling.scales[slot];
        values[scaling_position(slot) + 4] = -scaling.centres[slot];
    }
    packed::encode(real, values.len() / 4, |index| values[index].into())
}
