//! Cuts standardised sparse rows into chunks, and uploads each as the entries of templates/lib/entries.wgsl.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::backend::gpu::feed::UPLOAD_BYTES;
use crate::backend::gpu::submit_budget::ATOMIC;
use crate::backend::gpu::{GpuBackend, packed};
use crate::device::{Region, Ring};
use crate::moments::{FixedPointScales, SparseRows};
use crate::number::Number;

/// Entries that one task standardises: few enough to stay in a core's cache.
const PIECE: usize = 1 << 14;

pub struct Entries {
    pub words: Region,
    pub values: Region,
    pub count: usize,
    /// The most in one row.
    pub longest: usize,
    /// Where each row starts, and then `count`.
    pub starts: Vec<u32>,
}

pub struct SparseFeed<'a> {
    z: &'a SparseRows<'a>,
    number: Number,
    ring: Ring<'a>,
    /// By position: what a value is multiplied by, and the number that its column has on the device.
    gains: Vec<f64>,
    pub ranks: Vec<u32>,
    /// Whether a word also says how many entries follow it in its row.
    pub counts_rest: bool,
}

#[derive(Default)]
struct Piece {
    words: Vec<u32>,
    values: Vec<u8>,
    lengths: Vec<u32>,
}

impl<'a> SparseFeed<'a> {
    /// With a gauge, the values are gained and the fullest columns come first.
    pub fn new(
        stages: &GpuBackend<'a>,
        z: &'a SparseRows<'a>,
        number: Number,
        gauge: Option<&FixedPointScales>,
    ) -> Self {
        let mut order: Vec<usize> = (0..z.slots()).collect();
        order.sort_by_key(|&position| gauge.map(|gauge| std::cmp::Reverse(gauge.counts[position])));
        let mut ranks = vec![0; z.slots()];
        (0..).zip(order).for_each(|(rank, position)| ranks[position] = rank);
        let gains = gauge.map_or_else(|| vec![1.0; z.slots()], |gauge| gauge.gains.clone());
        Self { z, number, ring: Ring::new(stages.gpu()), gains, ranks, counts_rest: true }
    }

    /// The rows in chunks of at most `most_rows`, for kernels whose workgroups take at least `per_group` entries.
    pub fn chunks(&self, stages: &GpuBackend, most_rows: usize, per_group: u32) -> Vec<Range<usize>> {
        let caps = &stages.gpu().caps;
        let most = (UPLOAD_BYTES.min(caps.binding_bytes) as usize / self.number.bytes())
            .min(caps.workgroups as usize * per_group as usize);
        let (rows, size) = (self.z.x.count, most_rows.min(stages.chunk_rows).max(1));
        let cut = |start: usize| self.z.x.cut(start..rows.min(start.saturating_add(size)), most, self.z.added());
        // An entry may meet every other of its row.
        let paced = |rows: Range<usize>| {
            let longest = rows.clone().map(|row| self.z.x.span(row..row + 1).len()).max().unwrap_or(0) + self.z.added();
            let per_entry =
                stages.share(longest as f64, self.number) + stages.share(ATOMIC * longest as f64, Number::F32);
            self.z.x.cut(rows, most.min((1.0 / per_entry) as usize).max(1), self.z.added())
        };
        (0..rows).step_by(size).flat_map(cut).flat_map(paced).collect()
    }

    fn standardise(&self, rows: Range<usize>) -> Piece {
        let most = self.z.x.span(rows.clone()).len() + rows.len() * self.z.added();
        let (mut words, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most * self.number.bytes()));
        let of_row = |row: usize| {
            let start = words.len();
            self.z.visit(row, |position, value| {
                words.push(self.ranks[position]);
                packed::push_alone(&mut values, self.number, value.scaled(self.gains[position]));
            });
            if self.counts_rest {
                (0..).zip(words[start..].iter_mut().rev()).for_each(|(rest, word)| *word |= rest << 16);
            }
            (words.len() - start) as u32
        };
        let lengths = rows.map(of_row).collect();
        Piece { words, values, lengths }
    }

    pub async fn load(&mut self, stages: &mut GpuBackend<'_>, rows: Range<usize>) -> Result<Entries> {
        // The device works on the last chunk while the host standardises this one, which can then have its buffers.
        stages.batch.submit().await?;
        let runs = self.z.x.cut(rows, PIECE, self.z.added());
        let pieces: Vec<Piece> = runs.into_par_iter().map(|rows| self.standardise(rows)).collect();
        let (mut starts, mut longest) = (vec![0], 0);
        for &length in pieces.iter().flat_map(|piece| &piece.lengths) {
            starts.push(starts[starts.len() - 1] + length);
            longest = longest.max(length as usize);
        }
        let words = self.send(stages, pieces.iter().map(|piece| bytemuck::cast_slice(&piece.words)).collect()).await?;
        let values = self.send(stages, pieces.iter().map(|piece| &piece.values[..]).collect()).await?;
        Ok(Entries { count: words.size as usize / 4, words, values, longest, starts })
    }

    /// The parts, one after another.
    pub async fn send(&mut self, stages: &mut GpuBackend<'_>, parts: Vec<&[u8]>) -> Result<Region> {
        let bytes = parts.iter().map(|part| part.len() as u64).sum();
        let region = stages.gpu().scratch("a chunk of sparse rows", bytes).await?;
        let fill = |mut out: wgpu::WriteOnly<'_, [u8]>| {
            let tasks: Vec<_> =
                parts.iter().map(|part| (out.split_off(..part.len()).expect("it holds every part"), part)).collect();
            tasks.into_par_iter().for_each(|(mut out, part)| out.copy_from_slice(part));
        };
        self.ring.send(&mut stages.batch, &region, fill).await?;
        Ok(region)
    }
}
