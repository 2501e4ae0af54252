//! How two factors are linked by their rows: their connected components, the zeros that they separate, and whether one
//! is nested in the other.

use rayon::prelude::*;

use crate::data::{Factor, NO_LEVEL};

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

/// For each node of a directed graph, a node that stands for its strong component, by Kosaraju's two searches.
fn strong_components(nodes: usize, edges: &[[u32; 2]]) -> Vec<u32> {
    // Gives each node that a root reaches that root, and lists the nodes as their searches end.
    let search = |side: usize, roots: &mut dyn Iterator<Item = u32>| {
        let mut edges: Vec<(u32, u32)> = edges.iter().map(|edge| (edge[side], edge[1 - side])).collect();
        edges.sort_unstable();
        let (mut marks, mut ended, mut path) = (vec![NO_LEVEL; nodes], Vec::new(), Vec::new());
        for root in roots {
            let mut next = Some(root);
            loop {
                if let Some(node) = next.take().filter(|&node| marks[node as usize] == NO_LEVEL) {
                    marks[node as usize] = root;
                    path.push((node, edges.partition_point(|edge| edge.0 < node)));
                }
                let Some((node, at)) = path.last_mut() else { break };
                next = edges.get(*at).filter(|edge| edge.0 == *node).map(|edge| edge.1);
                *at += 1;
                if next.is_none() {
                    ended.extend(path.pop().map(|(node, _)| node));
                }
            }
        }
        (marks, ended)
    };
    let (_, ended) = search(0, &mut edges.iter().map(|edge| edge[0]));
    search(1, &mut ended.into_iter().rev()).0
}

/// The rows of zero counts whose means the two effects together can take to zero, and leave all others as they are.
///
/// Levels that positive rows join can only rise in one effect as they fall in the other. A zero between two such blocks
/// holds the first below the second, so it is free unless other zeros close a cycle. `is_positive` is None for a dropped row.
pub fn separated([a, b]: [&Factor; 2], is_positive: impl Fn(usize) -> Option<bool>) -> Vec<usize> {
    let (codes, first, mut sets) = ([a.codes(), b.codes()], a.levels() as u32, Sets::new(a.levels() + b.levels()));
    let nodes = |row: usize| [codes[0][row], first + codes[1][row]];
    let with = |sign: bool| {
        let is_positive = &is_positive;
        (0..codes[0].len()).filter(move |&row| codes[0][row] != NO_LEVEL && is_positive(row) == Some(sign))
    };
    with(true).map(nodes).for_each(|[a, b]| sets.join(a, b));
    let blocks = with(false).map(|row| (row, nodes(row).map(|node| sets.find(node))));
    let (rows, edges): (Vec<usize>, Vec<[u32; 2]>) = blocks.filter(|(_, [a, b])| a != b).unzip();
    let marks = strong_components(sets.parents.len(), &edges);
    rows.into_iter()
        .zip(edges)
        .filter(|(_, [a, b])| marks[*a as usize] != marks[*b as usize])
        .map(|found| found.0)
        .collect()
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
