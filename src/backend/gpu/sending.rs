//! Sends values by row to the device, and keeps there those that will be wanted again.

use std::ops::Range;
use std::sync::Arc;

use wgpu::WriteOnly;

use super::GpuBackend;
use super::feed::{Feed, UPLOAD_BYTES};
use super::staging::{Staging, fill};
use crate::data::{Design, Factor};
use crate::device::{Batch, Copies, Gpu, Region, Ring};
use crate::moments::Scaling;
use crate::number::Number;
use crate::{Error, Result};

/// A fit reads host rows in at most two forms: for its products, and for its residuals.
const MOST_STAGED: usize = 2;

/// Host rows that are on the device for the rest of this work, with what stands for them and their form.
pub type Staged = (Arc<Copies>, Vec<u64>, Region);

/// How many values of this size move at once. A few such pieces must fit the budget.
pub fn piece(gpu: &Gpu, size: usize) -> usize {
    (UPLOAD_BYTES.min(gpu.caps.binding_bytes).min((gpu.memory.budget() / 8).max(4096)) as usize / size).max(1)
}

/// Fills the region with values of so many bytes, a range of them at a time.
pub async fn send(
    batch: &mut Batch<'_>,
    to: &Region,
    size: usize,
    write: impl Fn(Range<usize>, WriteOnly<'_, [u8]>),
) -> Result<()> {
    let (count, most, mut ring) = (to.size as usize / size, piece(batch.gpu, size), Ring::new(batch.gpu));
    for part in (0..count).step_by(most).map(|start| start..count.min(start + most)) {
        let target = to.part((part.start * size) as u64, (part.len() * size) as u64);
        ring.send(batch, &target, |out| write(part, out)).await?;
    }
    Ok(())
}

/// This form of a value, which `write` puts in a region of so many bytes unless the device already has it.
pub async fn copy_of(
    batch: &mut Batch<'_>,
    (copies, form): (&Copies, &[u64]),
    (what, bytes): (&'static str, usize),
    write: impl AsyncFnOnce(&mut Batch<'_>, &Region) -> Result<()>,
) -> Result<Region> {
    let (gpu, bytes) = (batch.gpu, bytes as u64);
    if !copies.last_on(gpu) {
        let region = gpu.scratch(what, bytes).await?;
        return write(batch, &region).await.map(|()| region);
    }
    if let Some(region) = copies.get(form) {
        return Ok(region);
    }
    let region = Region::of(&gpu.buffer(what, bytes, gpu.caps.binding_bytes).await?, 0, bytes);
    write(batch, &region).await?;
    batch.finish().await?;
    copies.put(form, region.clone());
    Ok(region)
}

async fn send_rows(batch: &mut Batch<'_>, to: &Region, staging: &Staging<'_>, rows: usize) -> Result<()> {
    let (pieces, size) = (staging.pieces(0..rows), staging.input.bytes());
    let (most, mut ring, mut rest, mut done) = (piece(batch.gpu, 1), Ring::new(batch.gpu), &pieces[..], 0);
    while !rest.is_empty() {
        let (mut count, mut bytes) = (0, 0);
        for (view, _) in rest {
            let more = view.layout.rows * view.layout.columns * size;
            if count > 0 && bytes + more > most {
                break;
            }
            (count, bytes) = (count + 1, bytes + more);
        }
        ring.send(batch, &to.part(done as u64, bytes as u64), |out| staging.fill(&rest[..count], out)).await?;
        (rest, done) = (&rest[count..], done + bytes);
    }
    Ok(())
}

impl<'g> GpuBackend<'g> {
    /// The most of a design's host rows that may stay on the device, if a value takes so many bytes.
    pub fn most_staged(&self, design: &Design, size: usize) -> usize {
        let gpu = self.gpu();
        let is_lasting = design.staged.as_ref().is_some_and(|copies| copies.last_on(gpu));
        // Other adapters take their memory from the host's, which already holds the rows.
        let own =
            if is_lasting || gpu.info.device_type == wgpu::DeviceType::DiscreteGpu { u64::MAX } else { 256 << 20 };
        let bytes = gpu.caps.binding_bytes.min(gpu.memory.budget() / 8).min(own);
        (bytes as usize / size / (design.columns() + 1)).min(self.chunk_rows)
    }

    /// [`Feed::new`], with host rows that will be read again sent once and whole, if there is room.
    pub(super) async fn feed<'a>(
        &mut self,
        design: &'a Design<'a>,
        scaling: Option<&'a Scaling>,
        number: Number,
    ) -> Result<Feed<'a>>
    where
        'g: 'a,
    {
        let mut feed = Feed::new(self.gpu(), design, scaling, number).await?;
        let (Some(staging), Some(copies)) = (&feed.staging, &design.staged) else { return Ok(feed) };
        if design.rows() > self.most_staged(design, feed.input.bytes()) {
            return Ok(feed);
        }
        let form = staging.form();
        self.staged.retain(|(of, ..)| Arc::ptr_eq(of, copies));
        if self.staged.iter().all(|(_, held, _)| *held != form) {
            self.staged.drain(..self.staged.len().saturating_sub(MOST_STAGED - 1));
            let bytes = (design.rows() * (design.columns() + 1) * feed.input.bytes()).max(32);
            let write = async |batch: &mut Batch<'_>, to: &Region| send_rows(batch, to, staging, design.rows()).await;
            match copy_of(&mut self.batch, (copies, &form), ("the rows", bytes), write).await {
                Err(Error::OutOfMemory) => return Ok(feed),
                region => self.staged.push((copies.clone(), form.clone(), region?)),
            }
        }
        feed.whole = self.staged.iter().find(|(_, held, _)| *held == form).map(|(.., region)| region.clone());
        Ok(feed)
    }

    /// One of a factor's arrays, which `form` tells apart.
    pub(super) async fn words_of(&mut self, factor: &Factor, form: u64, words: &[u32]) -> Result<Region> {
        let write = async |batch: &mut Batch<'_>, to: &Region| {
            send(batch, to, 4, |part, out| fill(part, |at| words[at], out)).await
        };
        copy_of(&mut self.batch, (&factor.copies, &[form]), ("the levels", 4 * words.len()), write).await
    }
}
