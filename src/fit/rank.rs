//! Decides which columns are aliased.
//!
//! The sweep skips a pivot that is within its own column's rounding. That misses
//! a small column that is the difference of large ones, whose rounding it inherits.
//! B shows those afterwards: 1/Bᵢᵢ is what all the other columns leave of column i.

use super::backend::Backend;
use crate::Result;
use crate::moments::{Moments, Pivots, X};
use crate::stage::{Held, Sweep};

/// Whether some kept column is explained by the others to within its rounding.
pub fn hides_dependence(moments: &Moments, swept: &Sweep) -> bool {
    let pivots = moments.pivots();
    let sound = |slot: usize| {
        (0.0..1.0).contains(&(-swept.outline.diagonal[slot].hi * pivots.floor(slot, moments.diagonal(slot))))
    };
    (0..moments.slots()).any(|slot| swept.kept[slot] && !sound(slot))
}

pub fn too_coarse_to_judge(moments: &Moments) -> bool {
    moments.rounding.is_too_coarse(moments.tally.stored)
}

/// The columns left out, other than constant ones, about which there is no doubt.
pub fn judged<'a>(moments: &'a Moments, swept: &'a Sweep) -> impl Iterator<Item = usize> + 'a {
    (X..moments.slots()).filter(|&slot| !swept.kept[slot] && moments.diagonal(slot) > 0.0)
}

/// Leaves out the last column of each hidden dependence, found by bisection.
pub async fn resolve(backend: &mut Backend<'_>, moments: &Moments, sums: &Held, mut swept: Sweep) -> Result<Sweep> {
    let mut pivots = moments.pivots();
    // The slots before `sound` hide no dependence, and those before `unsound` do.
    let mut sound = X;
    while sound < moments.slots() && hides_dependence(moments, &swept) {
        let mut unsound = moments.slots();
        while unsound - sound > 1 {
            let middle = sound.midpoint(unsound);
            let mut first = pivots.clone();
            first.noise[middle..].fill(Pivots::BARRED);
            if hides_dependence(moments, &backend.sweep(sums, &first).await?) {
                unsound = middle
            } else {
                sound = middle
            }
        }
        pivots.noise[sound] = Pivots::BARRED;
        sound = unsound;
        swept = backend.sweep(sums, &pivots).await?;
    }
    Ok(swept)
}
