//! Which groups go into one set of dispatches, and how their rows are cut into runs.

use crate::backend::gpu::GpuBackend;
use crate::backend::gpu::feed::UPLOAD_BYTES;
use crate::backend::gpu::packed::moment_quads;
use crate::data::{Member, Share, Shares};
use crate::device::Copies;
use crate::moments::Pivots;
use crate::number::{Arithmetic, Number, Rounding};

/// As in templates/lib/spans.wgsl.
pub const RUN: usize = 1024;
pub const TURNS: usize = 4;
/// One invocation adds up a group's runs. A longer group fills the device by itself, and gets an ordinary fit.
const MOST_RUNS: usize = 1024;
/// The most columns whose moments one workgroup can sweep.
pub const MOST_GROUP_COLUMNS: usize = 64;

/// The most rows of a batch whose scores are wanted. Its scratch then stays in the pool for the next.
const MOST_SCORED: usize = 1 << 23;

pub fn share_of(members: Vec<Member>, copies: Copies) -> Share {
    let sizes = || members.iter().map(|member| member.rows.len());
    let (longest, runs) = (sizes().max().unwrap_or(0), sizes().map(|rows| rows.div_ceil(RUN)).sum());
    Share { members, longest, runs, copies }
}

/// What one batch can take.
#[derive(Clone, Copy)]
pub struct BatchLimits {
    pub rows: usize,
    /// The rows that one submission has time for.
    pub paced: usize,
    pub runs: usize,
}

impl GpuBackend<'_> {
    /// For rows that are uploaded, or whose weights are.
    pub fn room(&self, columns: usize, Arithmetic { product, wide }: Arithmetic, is_robust: bool) -> BatchLimits {
        let binding = self.gpu().caps.binding_bytes;
        let rows = (binding / 2).min(UPLOAD_BYTES) as usize / (8 * (columns + 1));
        let runs = (binding / 4).min(96 << 20) as usize / (moment_quads(columns) * wide.quad_bytes());
        let paced = self.most_rows(self.share(2.0 * (4 * moment_quads(columns)) as f64, product));
        // A score takes up to 16 bytes, and with the leverage about three times the work.
        let scored = MOST_SCORED.min(binding as usize / 16).min(paced.div_ceil(4));
        let (paced, runs) = if is_robust { (scored, runs / 2) } else { (paced, runs) };
        BatchLimits { rows: rows.min(paced), paced, runs }
    }
}

impl BatchLimits {
    /// Groups with under `least` rows, or too many for any batch, are left. If `in_place`, a batch also takes the rows
    /// between its members.
    pub fn share_out(
        self,
        members: impl Iterator<Item = Member>,
        (least, in_place): (usize, bool),
        owner: &Copies,
    ) -> Shares {
        let (mut batches, mut left) = (Vec::<Vec<Member>>::new(), Vec::new());
        let (mut rows, mut runs) = (0, 0);
        for member in members {
            let (own_rows, own_runs) = (member.rows.len(), member.rows.len().div_ceil(RUN));
            if !(least..=self.rows).contains(&own_rows) || own_runs > self.runs.min(MOST_RUNS) {
                left.push(member.group);
                continue;
            }
            let reach =
                |batch: &[Member]| if in_place { member.rows.end - batch[0].rows.start } else { rows + own_rows };
            match batches.last_mut().filter(|batch| reach(batch) <= self.rows && runs + own_runs <= self.runs) {
                Some(batch) => {
                    batch.push(member);
                    (rows, runs) = (rows + own_rows, runs + own_runs);
                }
                None => {
                    batches.push(vec![member]);
                    (rows, runs) = (own_rows, own_runs);
                }
            }
        }
        Shares { batches: batches.into_iter().map(|members| share_of(members, owner.sibling())).collect(), left }
    }
}

/// The rounding of a batch's sums, which grows in step with a group's chain of additions.
#[derive(Clone, Copy)]
pub struct Chains {
    pub arithmetic: Arithmetic,
    pub columns: usize,
    /// Of the longest group.
    pub runs: usize,
}

impl Chains {
    fn at(self, chain: usize) -> Rounding {
        Rounding::new(self.arithmetic, chain, self.runs, self.columns)
    }

    pub fn of_group(self, rows: usize) -> Rounding {
        Rounding::of_rows(self.arithmetic, (rows, rows.min(RUN).div_ceil(TURNS) + 2), self.runs, self.columns)
    }

    /// One of an entry's errors with no chain, and what each addition adds.
    pub fn errors(self, which: fn(Rounding) -> f64) -> [f32; 2] {
        [which(self.at(0)), which(self.at(1)) - which(self.at(0))].map(|value| value as f32)
    }

    /// The same for a pivot's relative floor.
    pub fn floors(self, stored: Number) -> [f32; 2] {
        [Pivots::relative(self.at(0), stored), self.at(1).pivot() - self.at(0).pivot()].map(|value| value as f32)
    }
}
