//! The points of a normal Q-Q plot, from narrow bins that each keep their count and their two ends.

use statrs::distribution::{ContinuousCDF, Normal};

/// Bins to a unit of asinh(value), which is linear about zero and logarithmic in the tails.
const FINENESS: f64 = 1024.0;
/// A standardised residual is at most √n.
const REACH: f64 = 24.0;

#[derive(Clone, Copy)]
struct Bin {
    count: u64,
    low: f64,
    high: f64,
}

pub struct Quantiles(Vec<Bin>);

impl Default for Quantiles {
    fn default() -> Self {
        Self(vec![Bin { count: 0, low: f64::MAX, high: f64::MIN }; 2 * (REACH * FINENESS) as usize + 1])
    }
}

impl Quantiles {
    pub fn add(&mut self, value: f64) {
        let bin = &mut self.0[((value.asinh().clamp(-REACH, REACH) + REACH) * FINENESS) as usize];
        *bin = Bin { count: bin.count + 1, low: bin.low.min(value), high: bin.high.max(value) };
    }

    /// Each is exact: a value of known rank, against that rank's normal quantile. They are thinned where they would overlap.
    pub fn points(&self) -> Vec<[f64; 2]> {
        let all = self.0.iter().map(|bin| bin.count).sum::<u64>() as f64;
        let (mut points, mut below) = (Vec::<[f64; 2]>::new(), 0);
        for bin in self.0.iter().filter(|bin| bin.count > 0) {
            for (rank, value) in [(below, bin.low), (below + bin.count - 1, bin.high)] {
                let point = [Normal::standard().inverse_cdf((rank as f64 + 0.5) / all), value];
                if points
                    .last()
                    .is_none_or(|last| point[0] - last[0] > 0.01 || point[1] - last[1] > 0.02 * (1.0 + value.abs()))
                {
                    points.push(point);
                }
            }
            below += bin.count;
        }
        points
    }
}
