//! A scatter of points: kept one by one while they are few, and then counted on a grid that doubles to hold them.

use std::collections::BTreeMap;

const MOST_POINTS: usize = 4000;
/// Cells along a side of the grid. The points always span at least a quarter of it.
const SIDE: usize = 1024;
/// About how many cells are drawn along a side.
const SHOWN: usize = 90;
/// The units that an axis can have, and the largest value that each serves. In its axis's unit a value is far from
/// both ends of f64, so that differences and sums stay finite and the ticks of tiny values can be told apart.
const UNITS: [f64; 3] = [1e-300, 1.0, 1e300];
const MOST: [f64; 3] = [1e-250, 1e250, f64::MAX];
const LEAST_STEP: f64 = 1e-300;

/// Everything in it is in the units of its axes.
#[derive(Default)]
pub struct Cloud {
    /// For each axis, its place in `UNITS`.
    units: [usize; 2],
    pub points: Vec<[f64; 2]>,
    grid: Option<Grid>,
    /// For each axis, the least and the greatest value.
    pub bounds: Option<[[f64; 2]; 2]>,
}

struct Grid {
    origin: [f64; 2],
    step: [f64; 2],
    counts: Vec<u64>,
}

pub struct Cell {
    pub low: [f64; 2],
    pub high: [f64; 2],
    pub count: u64,
}

impl Grid {
    fn around(bounds: [[f64; 2]; 2]) -> Self {
        let step = bounds.map(|[low, high]| ((high - low) / (SIDE - 1) as f64).max(1e-14 * low.abs()).max(LEAST_STEP));
        Self { origin: bounds.map(|[low, _]| low), step, counts: vec![0; SIDE * SIDE] }
    }

    fn add(&mut self, point: [f64; 2]) {
        let [x, y] = [0, 1].map(|axis| {
            loop {
                match (point[axis] - self.origin[axis]) / self.step[axis] {
                    cell if cell < 0.0 || cell >= SIDE as f64 => self.double(axis, cell < 0.0),
                    cell => return cell as usize,
                }
            }
        });
        self.counts[x * SIDE + y] += 1;
    }

    fn double(&mut self, axis: usize, downwards: bool) {
        let (before, shift) =
            (std::mem::replace(&mut self.counts, vec![0; SIDE * SIDE]), if downwards { SIDE } else { 0 });
        for (index, count) in before.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            let mut cell = [index / SIDE, index % SIDE];
            cell[axis] = cell[axis].midpoint(shift);
            self.counts[cell[0] * SIDE + cell[1]] += count;
        }
        self.origin[axis] -= shift as f64 * self.step[axis];
        self.step[axis] *= 2.0;
    }

    fn filled(&self) -> impl Iterator<Item = ([usize; 2], u64)> {
        self.counts
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0)
            .map(|(index, &count)| ([index / SIDE, index % SIDE], count))
    }

    fn at(&self, cell: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + cell[axis] * self.step[axis])
    }
}

impl Cloud {
    /// The point must be finite.
    pub fn add(&mut self, point: [f64; 2]) {
        let point = [0, 1].map(|axis| {
            while point[axis].abs() > MOST[self.units[axis]] {
                self.raise_unit(axis);
            }
            point[axis] / UNITS[self.units[axis]]
        });
        let bounds = self.bounds.get_or_insert(point.map(|value| [value; 2]));
        bounds.iter_mut().zip(point).for_each(|(bound, value)| *bound = [bound[0].min(value), bound[1].max(value)]);
        self.points.push(point);
        if self.grid.is_some() || self.points.len() > MOST_POINTS {
            let grid = self.grid.get_or_insert_with(|| Grid::around(*bounds));
            self.points.drain(..).for_each(|point| grid.add(point));
        }
    }

    fn raise_unit(&mut self, axis: usize) {
        let ratio = UNITS[self.units[axis]] / UNITS[self.units[axis] + 1];
        self.units[axis] += 1;
        self.points.iter_mut().for_each(|point| point[axis] *= ratio);
        self.bounds.iter_mut().for_each(|bounds| bounds[axis] = bounds[axis].map(|bound| bound * ratio));
        if let Some(grid) = &mut self.grid {
            (grid.origin[axis], grid.step[axis]) = (grid.origin[axis] * ratio, LEAST_STEP.max(grid.step[axis] * ratio));
        }
    }

    /// An axis's name, and its unit if that matters.
    pub fn label(&self, axis: usize, name: &str) -> String {
        let is_zero = self.bounds.is_none_or(|bounds| bounds[axis] == [0.0; 2]);
        match UNITS[self.units[axis]] {
            unit if unit == 1.0 || is_zero => name.to_owned(),
            unit => format!("{name}, in units of {unit:e}"),
        }
    }

    /// The grid's cells, merged to a size that can be seen. Empty while there are points.
    pub fn cells(&self) -> Vec<Cell> {
        let (Some(grid), Some(bounds)) = (&self.grid, self.bounds) else { return Vec::new() };
        let merged = [0, 1]
            .map(|axis| (((bounds[axis][1] - bounds[axis][0]) / grid.step[axis]) as usize).div_ceil(SHOWN).max(1));
        let mut counts = BTreeMap::new();
        grid.filled().for_each(|(cell, count)| {
            *counts.entry([0, 1].map(|axis| cell[axis] / merged[axis])).or_default() += count
        });
        let corner =
            |cell: [usize; 2], past: usize| grid.at([0, 1].map(|axis| ((cell[axis] + past) * merged[axis]) as f64));
        counts.into_iter().map(|(cell, count)| Cell { low: corner(cell, 0), high: corner(cell, 1), count }).collect()
    }

    /// The mean point of each of some strips along x that hold enough points for a mean to be steady.
    pub fn trend(&self) -> Vec<[f64; 2]> {
        let Some([[low, high], _]) = self.bounds else { return Vec::new() };
        let of_cells = self
            .grid
            .iter()
            .flat_map(|grid| grid.filled().map(|(cell, count)| (grid.at(cell.map(|index| index as f64 + 0.5)), count)));
        let (strips, least) =
            if self.grid.is_some() { (40, 100.0) } else { (20, (self.points.len() as f64 / 12.0).max(8.0)) };
        let mut sums = vec![[0.0; 3]; strips];
        for ([x, y], count) in self.points.iter().map(|&point| (point, 1)).chain(of_cells) {
            let sum = &mut sums[(((x - low) / (high - low) * strips as f64) as usize).min(strips - 1)];
            *sum = [sum[0] + x * count as f64, sum[1] + y * count as f64, sum[2] + count as f64];
        }
        // A thin strip joins the next, and the last joins the one before.
        let mut joined: Vec<[f64; 3]> = Vec::new();
        let mut left: f64 = sums.iter().map(|sum| sum[2]).sum();
        for sum in sums {
            match joined.last_mut().filter(|last| last[2] < least || left < least) {
                Some(last) => *last = [0, 1, 2].map(|index| last[index] + sum[index]),
                None => joined.push(sum),
            }
            left -= sum[2];
        }
        joined.into_iter().map(|[x, y, count]| [x / count, y / count]).collect()
    }
}
