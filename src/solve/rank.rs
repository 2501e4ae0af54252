//! Decides which columns are aliased.
//!
//! A GPU's sweep skips a pivot that is within its own column's rounding. That misses
//! a small column that is the difference of large ones, whose rounding it inherits.
//! B shows those afterwards: 1/Bᵢᵢ is what all the other columns leave of column i.

use crate::Result;
use crate::backend::{Backend, PlacedSymmetric, Sweep, cpu};
use crate::moments::{Moments, Pivots, X};

/// Whether some kept column is explained by the others to within its rounding.
pub fn hides_dependence(moments: &Moments, swept: &Sweep) -> bool {
    let pivots = moments.pivots();
    let sound = |slot: usize| {
        (0.0..1.0).contains(&(-swept.margins.diagonal[slot].hi * pivots.floor(slot, moments.diagonal(slot))))
    };
    (0..moments.slots()).any(|slot| swept.kept[slot] && !sound(slot))
}

pub fn too_coarse_to_judge(moments: &Moments) -> bool {
    moments.rounding.is_too_coarse(moments.row_counts.stored)
}

/// The columns left out, other than constant ones and those inside absorbed effects, about which there is no doubt.
pub fn judged<'a>(moments: &'a Moments, swept: &'a Sweep) -> impl Iterator<Item = usize> + 'a {
    (X..moments.slots()).filter(|&slot| !swept.kept[slot] && moments.diagonal(slot) > 0.0 && !moments.is_inside(slot))
}

/// Leaves out the last column of each hidden dependence. One sweep on the host finds them all.
pub async fn resolve(
    backend: &mut Backend<'_>,
    moments: &Moments,
    sums: &PlacedSymmetric,
    mut swept: Sweep,
) -> Result<Sweep> {
    if !hides_dependence(moments, &swept) {
        return Ok(swept);
    }
    let (on_host, mut stricter) = (backend.read_sums(sums.clone()).await?, moments.pivots());
    // The device rounds otherwise, so the floors rise until it agrees. In the end no column of X is left to disagree on.
    while hides_dependence(moments, &swept) && swept.kept[X..].contains(&true) {
        (stricter.relative, stricter.count) = (2.0 * stricter.relative, 2.0 * stricter.count);
        let (mut pivots, kept) = (moments.pivots(), cpu::sweep(&on_host, &stricter).kept);
        (X..moments.slots()).filter(|&slot| !kept[slot]).for_each(|slot| pivots.noise[slot] = Pivots::BARRED);
        swept = backend.sweep(sums, &pivots).await?;
    }
    Ok(swept)
}
