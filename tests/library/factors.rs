//! Ordering rows by level, against a sorted map.

use std::collections::BTreeMap;

use crate::data::{Factor, NO_LEVEL};
use crate::device::Copies;

/// Each level's rows, in the order of their first.
fn levels(factor: &Factor) -> Vec<Vec<usize>> {
    let rows = |level: usize| factor.span(level).map(|at| factor.row(at)).collect();
    let mut levels: Vec<Vec<usize>> = (0..factor.levels()).map(rows).collect();
    for (level, rows) in levels.iter().enumerate() {
        assert!(rows.iter().all(|&row| factor.codes()[row] == level as u32));
    }
    let placed = factor.codes().iter().filter(|&&code| code != NO_LEVEL).count();
    assert_eq!(placed, levels.iter().map(Vec::len).sum::<usize>());
    levels.sort();
    levels
}

fn expected<K: Ord>(labels: impl Iterator<Item = Option<K>>) -> Vec<Vec<usize>> {
    let mut found: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    labels
        .enumerate()
        .for_each(|(row, label)| label.into_iter().for_each(|key| found.entry(key).or_default().push(row)));
    let mut levels: Vec<_> = found.into_values().collect();
    levels.sort();
    levels
}

/// Sorted or not, dense or spread over all of u64, and with or without rows that are left out.
fn labels(rows: usize, random: &mut fastrand::Rng) -> Vec<Option<u64>> {
    let (levels, spread) = (1 << random.u32(0..18), [1, 1, 0x9e37_79b9_7f4a_7c15][random.usize(..3)]);
    let (offset, gaps) = ([0, u64::MAX - levels][random.usize(..2)], random.bool());
    let mut labels: Vec<u64> = (0..rows).map(|_| (offset + random.u64(..=levels)).wrapping_mul(spread)).collect();
    if random.u8(..4) == 0 {
        labels.sort_unstable();
    }
    labels.into_iter().map(|label| (!gaps || random.u8(..9) > 0).then_some(label)).collect()
}

#[test]
fn levels_their_crossing_and_their_segments() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rows = [1, 300, 5000, 100_000][seed as usize % 4];
        let (a, b) = (labels(rows, &mut random), labels(rows, &mut random));
        let [first, second] =
            [&a, &b].map(|labels| pool.install(|| Factor::new(rows, |row| labels[row], Copies::default())));
        assert_eq!(levels(&first), expected(a.iter().copied()), "seed {seed}");
        assert_eq!(levels(&first.crossed(&second)), expected(a.iter().zip(&b).map(|(a, b)| a.zip(*b))), "seed {seed}");

        let mut counts = vec![1; first.rounds()[0].last().map_or(0, |&end| end as usize)];
        for starts in first.rounds() {
            assert!(starts.windows(2).all(|segment| (1..=256).contains(&(segment[1] - segment[0]))), "seed {seed}");
            counts = starts.windows(2).map(|ends| counts[ends[0] as usize..ends[1] as usize].iter().sum()).collect();
        }
        assert_eq!(counts, (0..first.levels()).map(|level| first.span(level).len()).collect::<Vec<_>>(), "seed {seed}");
    }
}
