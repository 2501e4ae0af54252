//! A fit for each window of rows. No row is ever subtracted: a window is a suffix of the rows before its run, and a
//! prefix of the run. docs/many.md has the method.

mod sweep;

use std::array::from_fn;
use std::ops::Range;

use super::real::{Real, vectorised};
use crate::data::{HostView, Series, WeightView};
use crate::moments::{ONES, WindowRules, X, Y};
use crate::number::{Arithmetic, DoubleDouble, Number, Rounding, unit_scale};
use sweep::Sweeper;

/// A tile is so many lanes, of so many consecutive rows each.
const LANES: usize = 8;
const TILE: usize = LANES * LANES;

type Lanes<R> = [R; LANES];
/// By a row's place within its lane.
type Tile<R> = [Lanes<R>; LANES];

#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub x: HostView<'a>,
    pub y: HostView<'a>,
    /// None of them is zero.
    pub weights: Option<WeightView<'a>>,
    pub series: Series<'a>,
    pub rules: WindowRules,
}

/// By slot: a value x is loaded as x · scale − centre. The scale of the ones is that of the weights' roots.
struct Axes {
    scales: Vec<f64>,
    centres: Vec<f64>,
}

#[inline(always)]
fn sum<R: Real>(a: Lanes<R>, b: Lanes<R>) -> Lanes<R> {
    from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
fn add_products<R: Real>(sums: Lanes<R>, a: Lanes<R>, b: Lanes<R>) -> Lanes<R> {
    from_fn(|lane| sums[lane].add_product(a[lane], b[lane]))
}

/// For each row, `base` and the products up to it, or if `BACK` from it on. Then all of them, without the base.
#[inline(always)]
fn running<R: Real, const BACK: bool>(a: &Tile<R>, b: &Tile<R>, base: R) -> (Tile<R>, R) {
    let turned = |step: usize| if BACK { LANES - 1 - step } else { step };
    let (mut tile, mut sums) = (Tile::<R>::default(), Lanes::<R>::default());
    for step in (0..LANES).map(turned) {
        sums = add_products(sums, a[step], b[step]);
        tile[step] = sums;
    }
    let (mut before, mut total) = (Lanes::<R>::default(), R::default());
    for lane in (0..LANES).map(turned) {
        (before[lane], total) = (base + total, total + sums[lane]);
    }
    (from_fn(|step| sum(tile[step], before)), total)
}

/// The slots of each entry, down each column of the upper triangle.
fn entries(slots: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..slots).flat_map(|j| (0..=j).map(move |i| (i, j)))
}

impl Windows<'_> {
    #[inline(always)]
    fn value(&self, row: usize, slot: usize) -> f64 {
        match slot {
            ONES => self.weights.map_or(1.0, |weights| weights.unscaled(row).sqrt()),
            Y => self.y.get(row, 0),
            _ => self.x.get(row, slot - X),
        }
    }

    /// Every window of the run holds its first row, which is the shift. A scale is a power of two, and changes no digit.
    fn axes(&self, rows: Range<usize>, first: usize, is_scaled: bool) -> Axes {
        let scale = |slot: usize| {
            let sample = rows.clone().step_by(rows.len().div_ceil(TILE)).map(|row| self.value(row, slot).abs());
            let mut sizes: Vec<f64> = sample.filter(|&size| size > 0.0).collect();
            sizes.sort_unstable_by(f64::total_cmp);
            sizes.get(sizes.len().saturating_sub(1) / 2).map_or(1.0, |&median| unit_scale(median, Number::F64))
        };
        let slots = 0..X + self.x.layout.columns;
        let scales: Vec<f64> = slots.clone().map(|slot| if is_scaled { scale(slot) } else { 1.0 }).collect();
        let centre = |slot: usize| {
            if slot != ONES && self.rules.intercept { self.value(first, slot) * scales[slot] } else { 0.0 }
        };
        Axes { centres: slots.map(centre).collect(), scales }
    }

    /// By slot: the first of these rows, standardised and weighed, and then zeros.
    #[inline(always)]
    fn load<R: Real>(&self, rows: Range<usize>, axes: &Axes, z: &mut [Tile<R>]) {
        let count = rows.len().min(TILE);
        z.fill(Tile::default());
        let (roots, others) = z.split_first_mut().expect("there are slots");
        for at in 0..count {
            let root = self.weights.map_or(1.0.into(), |weights| DoubleDouble::root(weights.unscaled(rows.start + at)));
            roots[at % LANES][at / LANES] = R::narrowed(root.scaled(axes.scales[ONES]));
        }
        for (slot, tile) in (Y..).zip(others) {
            let (view, column) = if slot == Y { (self.y, 0) } else { (self.x, slot - X) };
            let (scale, centre) = (axes.scales[slot], axes.centres[slot]);
            for at in 0..count {
                tile[at % LANES][at / LANES] = R::difference(view.get(rows.start + at, column) * scale, centre);
            }
            if self.weights.is_some() {
                *tile = from_fn(|step| add_products(Lanes::default(), tile[step], roots[step]));
            }
        }
    }

    /// Writes the line of each window of a run unless an earlier attempt has done it. `start` is its series' first row.
    pub fn fit(&self, number: Number, (start, ends): (usize, Range<usize>), lines: &mut [f64], is_first: bool) {
        let head = self.series.first_row(start, ends.start)..ends.start;
        let axes = self.axes(head.start..ends.end, ends.start, number == Number::F64x2);
        let chain = 2 * LANES + 3 + (head.len() + ends.len()).div_ceil(TILE);
        let rounding = Rounding::new(Arithmetic::uniform(number), chain, 1, axes.scales.len());
        let run = Run { start, head, ends, axes, rounding, is_first };
        vectorised(
            #[inline(always)]
            || match number {
                Number::F64x2 => self.fit_in::<DoubleDouble>(&run, lines, true),
                _ => self.fit_in::<f64>(&run, lines, false),
            },
        );
    }

    #[inline(always)]
    fn fit_in<R: Real>(&self, run: &Run, lines: &mut [f64], is_finest: bool) {
        let (Run { head, ends, axes, .. }, width) = (run, self.rules.width());
        let (slots, pairs) = (axes.scales.len(), entries(axes.scales.len()).collect::<Vec<_>>());
        let (count, mut z, mut leaving) =
            (pairs.len(), vec![Tile::<R>::default(); slots], vec![Tile::default(); slots]);
        // By tile: the sums of the rows before the run from that tile on.
        let (tiles, leaves) = (head.len().div_ceil(TILE), head.len() + 1 == self.series.length);
        let mut later = vec![R::default(); (tiles + 2) * count];
        for tile in (usize::from(leaves)..tiles).rev() {
            self.load(head.start + tile * TILE..head.end, axes, &mut z);
            for (entry, &(i, j)) in pairs.iter().enumerate() {
                let total = running::<R, true>(&z[i], &z[j], R::default()).1;
                later[tile * count + entry] = later[(tile + 1) * count + entry] + total;
            }
        }
        let (mut earlier, mut sums) = (vec![R::default(); count], vec![Lanes::<R>::default(); LANES * count]);
        let mut sweeper = Sweeper::new(self.rules, axes, run.rounding, is_finest);
        for (tile, lines) in lines.chunks_mut(TILE * width).enumerate() {
            let first = ends.start + tile * TILE;
            self.load(first..ends.end, axes, &mut z);
            if leaves {
                self.load((head.start + tile * TILE).min(head.end)..head.end, axes, &mut leaving);
            }
            let later = &later[if leaves { (tile + 1) * count } else { 0 }..];
            for (entry, &(i, j)) in pairs.iter().enumerate() {
                let (prefixes, total) = running::<R, false>(&z[i], &z[j], earlier[entry]);
                let suffixes = running::<R, true>(&leaving[i], &leaving[j], later[entry]).0;
                earlier[entry] = earlier[entry] + total;
                for step in 0..LANES {
                    sums[step * count + entry] = sum(prefixes[step], suffixes[step]);
                }
            }
            for (step, sums) in sums.chunks_mut(count).enumerate() {
                let place = |lane: usize| (lane * LANES + step) * width..(lane * LANES + step + 1) * width;
                let is_wanted = |line: &[f64]| run.is_first || !self.rules.is_done(line);
                let wanted: Lanes<bool> = from_fn(|lane| lines.get(place(lane)).is_some_and(is_wanted));
                if wanted.contains(&true) {
                    let rows = |row: usize| (row + 1 - self.series.first_row(run.start, row)) as f64;
                    let found = sweeper.solve(sums, from_fn(|lane| rows(first + lane * LANES + step)));
                    for lane in (0..LANES).filter(|&lane| wanted[lane]) {
                        lines[place(lane)].iter_mut().zip(found).for_each(|(value, found)| *value = found[lane]);
                    }
                }
            }
        }
    }
}

/// Consecutive windows that all hold the row that the first ends at.
struct Run {
    /// The first row of their series, the first window's other rows, and the rows that they end at.
    start: usize,
    head: Range<usize>,
    ends: Range<usize>,
    axes: Axes,
    rounding: Rounding,
    /// Whether nothing has been written to their lines.
    is_first: bool,
}
