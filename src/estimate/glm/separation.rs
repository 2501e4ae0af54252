//! Separation: a direction that moves some η toward the end at which its y lies, and moves no other. The likelihood then
//! rises for ever, and Newton's steps turn into that direction. docs/families.md has the method.

use super::Work;
use super::estimates::Estimates;
use super::newton::End;
use crate::Result;
use crate::backend::Backend;
use crate::moments::{LinkSums, ONES};
use crate::number::Number;
use crate::options::Options;

/// Whether a step is such a direction. The longer the iteration has gone on, the less is asked of it, as of one in f32.
pub fn is_certain(totals: &LinkSums, (iterations, stored): (u64, Number)) -> bool {
    let first: f64 = if stored == Number::F32 { 1e-5 } else { 1e-8 };
    let share = (first * 3f64.powf(iterations.saturating_sub(25) as f64)).min(1e-4);
    totals.most >= 0.01 && totals.wrong <= share * totals.most
}

/// The rows that the last step moves far toward zero, in order.
pub async fn rows(backend: &mut Backend<'_>, work: &mut impl Work, end: &End) -> Result<Vec<u64>> {
    let (mut rows, least) = (Vec::new(), 1e-3 * end.totals.most);
    let visit = |row: u64, y: f64, moved: f64| rows.extend((y == 0.0 && moved < -least).then_some(row));
    work.each_move(backend, (&end.path, &end.path.step()), visit).await?;
    Ok(rows)
}

/// Whether some value of this column has the zeros on one side and the ones on the other.
async fn parts_alone(backend: &mut Backend<'_>, work: &mut impl Work, end: &End, slot: usize) -> Result<bool> {
    let (mut line, mut highest, mut lowest) = (Estimates::zero(end.path.line.0.len()), f64::MIN, f64::MAX);
    line.0[slot] = end.path.step().0[slot];
    let visit = |_, y: f64, value: f64| {
        highest = if y < 1.0 { highest.max(value) } else { highest };
        lowest = if y > 0.0 { lowest.min(value) } else { lowest };
    };
    work.each_move(backend, (&end.path, &line), visit).await?;
    Ok(highest <= lowest)
}

/// What the last step is made of, in words.
pub async fn cause<W: Work>(backend: &mut Backend<'_>, work: &mut W, end: &End, options: &Options) -> Result<String> {
    let (system, step) = (&end.solved.0, end.path.step());
    let size = |slot: &usize| step.0[*slot].hi.abs() / end.path.scaling.scales[*slot];
    let least = f64::max(1e-6 * end.totals.most, 100.0 * end.totals.wrong).min(0.01 * end.totals.most);
    let mut slots: Vec<usize> = system.kept().filter(|slot| size(slot) > least).collect();
    let largest = slots.iter().filter(|&&slot| slot != ONES).max_by(|a, b| size(a).total_cmp(&size(b))).copied();
    if let Some(slot) = largest.filter(|_| options.family.is_binary() && options.intercept && !W::HAS_EFFECTS)
        && parts_alone(backend, work, end, slot).await?
    {
        slots = vec![slot];
    }
    let mut names: Vec<String> = slots.iter().take(12).map(|&slot| options.names.of(slot)).collect();
    names.extend((slots.len() > 12).then(|| format!("{} more terms", slots.len() - 12)));
    Ok(match (&names[..], W::HAS_EFFECTS) {
        ([], _) => "a combination of the effects".to_owned(),
        ([name], false) => name.clone(),
        ([name], true) => format!("{name}, alone or with the effects"),
        (names, _) => format!("a combination of {}", names.join(", ")),
    })
}
