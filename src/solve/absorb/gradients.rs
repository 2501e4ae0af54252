//! Conjugate gradients among the other effects' unknowns, for every column at once, and the choice of method.

use crate::Result;
use crate::backend::effects::{Passes, Table};
use crate::data::effects::{Method, Part, Reduced, Terms};
use crate::number::unit_roundoff;

/// The steps that a probe has, and by how much the later half of them must shrink its squared residual.
const PROBES: [(Method, usize); 2] = [(Method::Implicit, 8), (Method::Formed, 128)];
const BRISK: f64 = 1e-4;

/// One column's course.
#[derive(Clone, Default)]
struct Course {
    /// The squared residual, the least that it has been, and the last step's length.
    squares: f64,
    least: f64,
    reach: f64,
    first: f64,
    /// What the steps have taken from the squared error, and at every power of two of them that and the squared residual.
    gained: f64,
    marks: Vec<(f64, f64)>,
    is_over: bool,
}

pub struct Gradients<'e> {
    reduced: Option<&'e Reduced>,
    /// In the order of [`Passes::step`].
    state: [Table; 5],
    courses: Vec<Course>,
    pub steps: usize,
    /// The most that a squared error has been seen to exceed its squared residual.
    pub spread: f64,
    /// A column is also over once its residual is this share of its first.
    pub forcing: f64,
}

/// Writes the reduced matrix times `from`, over the preconditioner. `room` is a table for the main unknowns.
async fn product(
    passes: &mut Passes<'_, '_>,
    reduced: Option<&Reduced>,
    from: &Table,
    (to, room): (&mut Table, &mut Table),
) -> Result<()> {
    match reduced {
        Some(reduced) => passes.sum(reduced.product(), false, Terms::Rows(from), to).await,
        None => passes.reduced_product(from, to, room).await,
    }
}

impl<'e> Gradients<'e> {
    /// `side` is the right side over the preconditioner.
    pub async fn new(passes: &mut Passes<'_, '_>, reduced: Option<&'e Reduced>, side: Table) -> Result<Self> {
        let rows = passes.effects().unknowns(Part::Others);
        let state = [
            passes.zeros(rows).await?,
            side,
            passes.zeros(rows).await?,
            passes.zeros(rows).await?,
            passes.zeros(rows).await?,
        ];
        let courses = vec![Course { least: f64::INFINITY, ..Course::default() }; passes.pitch()];
        Ok(Self { reduced, state, courses, steps: 0, spread: 1.0, forcing: 0.0 })
    }

    /// Takes a step in each column whose residual is over its goal. False if there is none.
    pub async fn advance(&mut self, passes: &mut Passes<'_, '_>, goals: &[f64], room: &mut Table) -> Result<bool> {
        let [_, residual, _, of_residual, _] = &mut self.state;
        product(passes, self.reduced, residual, (of_residual, room)).await?;
        let weighting = self.reduced.map_or(passes.effects().of_unknowns(Part::Others), Reduced::of_unknowns);
        let dots = passes.dots(weighting, Terms::Rows(residual), Some(of_residual)).await?;
        let mut scalars = vec![0.0; 2 * dots.len()];
        for (column, (course, [squares, product])) in
            self.courses.iter_mut().zip(dots).enumerate().filter(|each| !each.1.0.is_over)
        {
            let (goal, stays) = (goals[column].powi(2), if self.steps == 0 { 0.0 } else { squares / course.squares });
            let curvature = product - if self.steps == 0 { 0.0 } else { stays * squares / course.reach };
            if squares < course.least {
                let seen = course.marks.iter().map(|(gained, squares)| (course.gained - gained) / squares);
                (course.least, self.spread) = (squares, seen.fold(self.spread, f64::max));
            }
            // The matrix is singular, so once only rounding is left of the right side, further steps make things worse.
            let has_turned = course.least <= 1e6 * goal && squares > 100.0 * course.least;
            course.squares = squares;
            course.first = if self.steps == 0 { squares } else { course.first };
            let goal = goal.max(course.first * self.forcing.powi(2));
            course.is_over = !(squares > goal && curvature > 0.0) || has_turned;
            if !course.is_over {
                course.marks.extend((self.steps + 1).is_power_of_two().then_some((course.gained, squares)));
                course.reach = squares / curvature;
                course.gained += course.reach * squares;
                (scalars[column], scalars[goals.len() + column]) = (course.reach, stays);
            }
        }
        if self.courses.iter().all(|course| course.is_over) {
            return Ok(false);
        }
        self.steps += 1;
        passes.step(&scalars, &mut self.state).await.map(|()| true)
    }

    /// The length of each column's residual, when it was last measured.
    pub fn residuals(&self) -> Vec<f64> {
        self.courses.iter().map(|course| course.squares.sqrt()).collect()
    }

    pub fn solution(self) -> Table {
        let [solution, ..] = self.state;
        solution
    }
}

/// Whether a few steps go far towards unknowns that are drawn at random.
async fn is_brisk(passes: &mut Passes<'_, '_>, reduced: Option<&Reduced>, most: usize) -> Result<bool> {
    let (effects, pitch) = (passes.effects(), passes.pitch());
    let mixed = |at: u64| at.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 31;
    let drawn =
        (1..=effects.unknowns(Part::Others) * pitch).map(|at| (mixed(mixed(at as u64)) >> 48) as f64 / 32768.0 - 1.0);
    let drawn = passes.table(drawn.collect()).await?;
    let (mut side, mut room) =
        (passes.zeros(effects.unknowns(Part::Others)).await?, passes.zeros(effects.unknowns(Part::Main)).await?);
    product(passes, reduced, &drawn, (&mut side, &mut room)).await?;
    let mut goals = passes.lengths(effects.of_unknowns(Part::Others), Terms::Rows(&drawn)).await?;
    goals.iter_mut().for_each(|goal| *goal *= 100.0 * unit_roundoff(passes.number()));
    let (mut gradients, mut before) = (Gradients::new(passes, reduced, side).await?, 0.0);
    while gradients.advance(passes, &goals, &mut room).await? {
        let done = gradients.steps - 1;
        if done >= 4 && done.is_power_of_two() {
            let squares: f64 = gradients.residuals().iter().map(|length| length * length).sum();
            if squares <= BRISK * before || done >= most {
                return Ok(squares <= BRISK * before);
            }
            before = squares;
        }
    }
    Ok(true)
}

/// It depends on the effects alone, so a column comes out the same whichever fit was the first.
pub async fn method(passes: &mut Passes<'_, '_>) -> Result<Method> {
    let effects = passes.effects();
    for (method, most) in PROBES {
        let reduced = if method == Method::Formed { effects.reduced() } else { None };
        if method == Method::Formed && reduced.is_none() {
            return Ok(Method::Implicit);
        }
        if is_brisk(passes, reduced, most).await? {
            return Ok(method);
        }
    }
    Ok(if effects.cholesky().is_some() { Method::Factored } else { Method::Formed })
}
