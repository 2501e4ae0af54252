//! How two factors are linked by their rows: their connected components, and whether one is nested in the other.

use rayon::prelude::*;

use crate::data::Factor;

/// Disjoint sets, each known by its least member.
struct Sets {
    parents: Vec<u32>,
    count: usize,
}

impl Sets {
    fn new(count: usize) -> Self {
        Self { parents: (0..count as u32).collect(), count }
    }

    fn find(&mut self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            let above = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = above;
            member = above;
        }
        member
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b) as usize] = a.min(b);
        self.count -= usize::from(a != b);
    }
}

/// Levels are connected if a row has both.
pub struct Components {
    pub count: usize,
    /// For each of the two factors, each level's component. Empty if there is only one.
    of_levels: [Vec<u32>; 2],
}

impl Components {
    pub fn new(a: &Factor, b: &Factor) -> Self {
        if a.levels() < b.levels() {
            let Self { count, of_levels: [of_b, of_a] } = Self::new(b, a);
            return Self { count, of_levels: [of_a, of_b] };
        }
        let codes = b.codes();
        let first = |level: usize| codes[a.row(a.span(level).start)];
        // Each task has a set for every level of the smaller factor.
        let tasks = (codes.len() / (16 * b.levels()).max(1 << 16)).clamp(1, rayon::current_num_threads());
        let size = a.levels().div_ceil(tasks);
        let of_share = |start: usize| {
            let mut sets = Sets::new(b.levels());
            for level in start..a.levels().min(start + size) {
                let mut last = first(level);
                for code in a.span(level).map(|at| codes[a.row(at)]) {
                    if code != last {
                        sets.join(std::mem::replace(&mut last, code), code);
                    }
                }
                if sets.count == 1 {
                    break;
                }
            }
            sets
        };
        let merged = |mut all: Sets, more: Sets| {
            (0..).zip(more.parents).for_each(|(member, parent)| all.join(member, parent));
            all
        };
        let mut sets =
            (0..a.levels()).into_par_iter().step_by(size).map(of_share).reduce_with(merged).expect("there is a level");
        if sets.count == 1 {
            return Self { count: 1, of_levels: Default::default() };
        }
        let (mut of_b, mut count) = (Vec::<u32>::with_capacity(b.levels()), 0);
        for level in 0..b.levels() as u32 {
            let known = of_b.get(sets.find(level) as usize).copied();
            of_b.push(known.unwrap_or(count));
            count += u32::from(known.is_none());
        }
        let of_a = (0..a.levels()).into_par_iter().map(|level| of_b[first(level) as usize]).collect();
        Self { count: count as usize, of_levels: [of_a, of_b] }
    }

    /// Of a level of the first factor, or of the second.
    pub fn of(&self, side: usize, level: usize) -> usize {
        self.of_levels[side].get(level).map_or(0, |&component| component as usize)
    }
}

/// Whether all the rows of each level have one value.
pub fn is_constant_within<T: PartialEq + Sync>(factor: &Factor, values: &[T]) -> bool {
    (0..factor.levels()).into_par_iter().all(|level| {
        let first = &values[factor.row(factor.span(level).start)];
        factor.span(level).all(|at| values[factor.row(at)] == *first)
    })
}

pub fn is_nested(inner: &Factor, outer: &Factor) -> bool {
    std::ptr::eq(inner, outer) || (inner.levels() >= outer.levels() && is_constant_within(inner, outer.codes()))
}
