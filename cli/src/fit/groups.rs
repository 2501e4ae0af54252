//! `--by`: a fit for each value of a column.
//!
//! One pass counts the groups. Each further one takes as many as fit a fixed amount of memory, and a larger group is streamed.

use std::collections::BTreeMap;
use std::fmt::Display;

use foldhash::HashMap;
use olsgpu::{Fit, Groups, KernelRun};

use super::Setup;
use crate::design::{ModelBatch, by_value};
use crate::error::{Error, Result, shown};
use crate::output::{Outcome, Report, listings, note};

/// The most values of X and y that are held at once, and the most entries of the groups' own k × k matrices.
const HELD_VALUES: u64 = 1 << 25;
const HELD_ENTRIES: usize = 1 << 23;

#[derive(Default)]
struct Group {
    number: u64,
    name: String,
    rows: u64,
    dropped: u64,
}

/// In the order of their names, with the number of rows that have none.
fn census(setup: &Setup) -> Result<(Vec<Group>, u64)> {
    let (data, mut found) = (setup.data, HashMap::<u64, Group>::default());
    for frame in data.frames("finding groups") {
        let frame = frame?;
        frame.groups.iter().for_each(|&number| found.entry(number).or_default().rows += 1);
        frame.dropped_groups.iter().for_each(|&number| found.entry(number).or_default().dropped += 1);
    }
    data.check_any_rows()?;
    let by = data.plan.by.as_ref().expect("--by was given");
    let name = by.names();
    let mut groups: Vec<Group> =
        found.into_iter().map(|(number, group)| Group { number, name: name(number), ..group }).collect();
    let kind = data.plan.kinds[&by.column];
    groups.sort_by(|a, b| by_value(kind, &a.name, &b.name).then_with(|| a.name.cmp(&b.name)));
    let unnamed = data.dropped() - groups.iter().map(|group| group.dropped).sum::<u64>();
    Ok((groups, unnamed))
}

/// The variants that ran, over all the groups.
#[derive(Default)]
struct Profile(BTreeMap<&'static str, KernelRun>);

impl Profile {
    fn add(&mut self, run: &KernelRun) {
        let more = |known: &mut KernelRun| {
            known.dispatches += run.dispatches;
            known.time = known.time.zip(run.time).map(|(known, more)| known + more);
        };
        self.0.entry(run.name).and_modify(more).or_insert_with(|| run.clone());
    }

    /// Groups that were fitted together each list all the dispatches up to their own.
    fn add_call<'f>(&mut self, fits: impl Iterator<Item = &'f Fit>) {
        let is_shared = |fit: &&Fit| fit.kernels().iter().any(|run| run.name.starts_with("group"));
        let (shared, alone): (Vec<&Fit>, Vec<&Fit>) = fits.partition(is_shared);
        let last = shared.into_iter().max_by_key(|fit| fit.kernels().iter().map(|run| run.dispatches).sum::<u64>());
        last.into_iter().chain(alone).flat_map(Fit::kernels).for_each(|run| self.add(run));
    }
}

struct Work<'w> {
    setup: &'w Setup<'w>,
    reports: Vec<Report>,
    profile: Profile,
}

impl Work<'_> {
    fn report(&self, group: &Group, response: usize, fit: Result<&Fit, impl Display>) -> Result<Report> {
        let outcome = match fit {
            Ok(fit) => Outcome::Fitted(self.setup.summary(fit, response, group.dropped)?.into()),
            Err(error) => Outcome::failed(self.setup.response(response), error, group.rows, group.dropped),
        };
        Ok(Report { group: Some(group.name.clone()), outcome })
    }

    fn held(&mut self, groups: &[Group]) -> Result<()> {
        let (setup, responses) = (self.setup, self.setup.data.plan.formula.responses.len());
        let positions: HashMap<u64, usize> = groups.iter().map(|group| group.number).zip(0..).collect();
        let only = |frame: Result<ModelBatch>| Ok(frame?.of_groups(|number| positions.contains_key(&number)));
        let (by_response, labels) = setup.encoding.whole(setup.data.frames("fitting").map(only))?;
        if labels.len() as u64 != groups.iter().map(|group| group.rows).sum::<u64>() {
            return Err(olsgpu::Error::SourceChanged.into());
        }
        let (division, mut reports) = (Groups::from_labels(&labels), BTreeMap::new());
        for (response, rows) in by_response.iter().enumerate() {
            let fits = setup.engine.fit_groups(rows, &division, &setup.options)?;
            self.profile.add_call(fits.iter().flatten());
            for (position, fit) in division.labels().iter().map(|number| positions[number]).zip(&fits) {
                reports.insert((position, response), self.report(&groups[position], response, fit.as_ref())?);
            }
        }
        for (position, group) in groups.iter().enumerate() {
            for response in 0..responses {
                let empty = || self.report(group, response, Err("every row of it was dropped"));
                let report = reports.remove(&(position, response)).map_or_else(empty, Ok)?;
                self.reports.push(report);
            }
        }
        Ok(())
    }

    fn streamed(&mut self, group: &Group) -> Result<()> {
        let fits = match self.setup.stream(Some(group.rows), |frame| frame.of_groups(|number| number == group.number)) {
            Err(error)
                if error.is_of_device()
                    || matches!(error, olsgpu::Error::Source { .. } | olsgpu::Error::SourceChanged) =>
            {
                return Err(error.into());
            }
            fits => fits,
        };
        self.profile.add_call(fits.iter().flat_map(|fits| fits.last()));
        for response in 0..self.setup.data.plan.formula.responses.len() {
            self.reports.push(self.report(group, response, fits.as_ref().map(|fits| &fits[response]))?);
        }
        Ok(())
    }
}

pub(super) fn fit(setup: &Setup) -> Result<Vec<Report>> {
    let (groups, unnamed) = census(setup)?;
    let plan = &setup.data.plan;
    let by = shown(&plan.by.as_ref().expect("--by was given").column);
    if unnamed > 0 {
        note(format_args!("warning: {unnamed} of the rows have no {by}, and are in no group"));
    }
    let most_rows = HELD_VALUES / (setup.encoding.row_values + plan.formula.responses.len() + 4) as u64;
    let most_groups = (HELD_ENTRIES / setup.encoding.names.len().pow(2)).max(1);
    let (mut work, mut rest) = (Work { setup, reports: Vec::new(), profile: Profile::default() }, &groups[..]);
    while let [first, ..] = rest {
        let mut rows = 0;
        let has_room = |group: &&Group| {
            rows += group.rows;
            rows <= most_rows
        };
        let count = rest.iter().take(most_groups).take_while(has_room).count();
        if count == 0 {
            work.streamed(first)?
        } else {
            work.held(&rest[..count])?
        }
        rest = &rest[count.max(1)..];
    }
    if setup.args.profile {
        note(listings::profile(&work.profile.0.into_values().collect::<Vec<_>>()));
    }
    match &work.reports[0].outcome {
        Outcome::Failed { error, .. }
            if work.reports.iter().all(|report| matches!(report.outcome, Outcome::Failed { .. })) =>
        {
            Err(Error::Reading(format!("no value of {by} can be fitted; for {}: {error}", shown(&groups[0].name))))
        }
        _ => Ok(work.reports),
    }
}
