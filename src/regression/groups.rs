//! A fit for each value of some columns.
//!
//! One pass counts the groups. Each further one takes as many as fit a fixed amount of memory, and a larger group is streamed.

use std::collections::BTreeMap;

use foldhash::HashMap;
use olsgpu_tables::design::{Counts, ModelBatch, by_value};
use olsgpu_tables::shown;

use super::fit::{GroupFit, TableFit, TableFits};
use super::loading::{Loaded, Read};
use super::setup::{Setup, Stop, rows};
use crate::{Error, Fit, Groups, KernelRun, Result};

/// The most values of X and y that are held at once, and the most entries of the groups' own k × k matrices.
const HELD_VALUES: u64 = 1 << 25;
const HELD_ENTRIES: usize = 1 << 23;

#[derive(Default)]
struct Group {
    number: u64,
    labels: Vec<String>,
    rows: u64,
    dropped: u64,
}

/// In the order of their names, with the number of rows that have none.
fn census(setup: &Setup) -> Result<(Vec<Group>, u64), Stop> {
    let (data, mut found) = (&setup.data, HashMap::<u64, Group>::default());
    for frame in data.frames("finding groups") {
        let frame = frame?;
        frame.groups.iter().for_each(|&number| found.entry(number).or_default().rows += 1);
        frame.dropped_groups.iter().for_each(|&number| found.entry(number).or_default().dropped += 1);
    }
    data.check_any_rows()?;
    let by = data.plan.by.as_ref().expect("there are groups");
    let mut groups: Vec<Group> =
        found.into_iter().map(|(number, group)| Group { number, labels: by.labels(number), ..group }).collect();
    let mut orders = Vec::new();
    for name in &by.columns {
        let column = data.table.columns().iter().position(|known| known == name).expect("the plan found it");
        orders.push((
            data.plan.kinds[name],
            data.table.order(column)?.into_iter().zip(0..).collect::<HashMap<String, usize>>(),
        ));
    }
    groups.sort_by(|a, b| {
        let each = a.labels.iter().zip(&b.labels).zip(&orders);
        let each = each.map(|((a, b), (kind, declared))| {
            declared.get(a).cmp(&declared.get(b)).then(by_value(*kind, a, b)).then(a.cmp(b))
        });
        each.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
    });
    let counts = data.counts();
    let unnamed = counts.rows - counts.used - groups.iter().map(|group| group.dropped).sum::<u64>();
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

fn all_dropped() -> Error {
    Error::Table { message: "every row of it was dropped".to_owned() }
}

struct Work<'w> {
    setup: &'w Setup<'w>,
    /// By group, and then by response.
    fits: Vec<Result<Fit>>,
    profile: Profile,
}

impl Work<'_> {
    fn held(&mut self, groups: &[Group]) -> Result<(), Stop> {
        let (setup, responses) = (self.setup, self.setup.data.plan.formula.responses.len());
        let positions: HashMap<u64, usize> = groups.iter().map(|group| group.number).zip(0..).collect();
        let only = |frame: ModelBatch| frame.of_groups(|number| positions.contains_key(&number));
        let (chunk, labels) = setup.encoding.whole(setup.data.frames("fitting").map(|frame| frame.map(only)))?;
        if labels.len() as u64 != groups.iter().map(|group| group.rows).sum::<u64>() {
            return Err(Error::SourceChanged.into());
        }
        let (division, first) = (Groups::from_labels(&labels), self.fits.len());
        self.fits.resize_with(first + groups.len() * responses, || Err(all_dropped()));
        let by_response = chunk.map(|chunk| rows(setup, chunk, 1)).transpose()?;
        for (response, rows) in by_response.iter().flatten().enumerate() {
            let fits = setup.engine.fit_groups(rows, &division, &setup.options)?;
            self.profile.add_call(fits.iter().flatten());
            for (number, fit) in division.labels().iter().zip(fits) {
                self.fits[first + positions[number] * responses + response] = fit;
            }
        }
        Ok(())
    }

    /// Effects need all of a group's rows at once.
    fn absorbed(&mut self, groups: &[Group]) -> Result<(), Stop> {
        let (setup, read) = (self.setup, Read::all(self.setup)?);
        let mut rows = HashMap::<u64, Vec<usize>>::default();
        read.groups.iter().enumerate().for_each(|(row, number)| rows.entry(*number).or_default().push(row));
        for group in groups {
            let (rows, mut loaded) = (rows.remove(&group.number).unwrap_or_default(), Loaded::new(setup.engine));
            let fits = match rows.len() as u64 {
                count if count != group.rows => Err(Error::SourceChanged),
                0 => Err(all_dropped()),
                _ => loaded.add(&setup.data, read.take(&rows)).and_then(|()| loaded.fits(setup)),
            };
            self.add(fits.map_err(Stop::Fit))?;
        }
        Ok(())
    }

    fn streamed(&mut self, group: &Group) -> Result<(), Stop> {
        self.add(self.setup.stream(Some(group.rows), |frame| frame.of_groups(|number| number == group.number)))
    }

    /// One group's fits, or why it has none.
    fn add(&mut self, fits: Result<Vec<Fit>, Stop>) -> Result<(), Stop> {
        match fits {
            Ok(fits) => {
                self.profile.add_call(fits.last().into_iter());
                self.fits.extend(fits.into_iter().map(Ok));
            }
            Err(Stop::Fit(error))
                if !error.is_of_device() && !matches!(error, Error::SourceChanged | Error::Interrupted) =>
            {
                self.fits.extend(self.setup.data.plan.formula.responses.iter().map(|_| Err(error.clone())));
            }
            Err(stop) => return Err(stop),
        }
        Ok(())
    }
}

pub fn fit(setup: Setup, notes: Vec<String>) -> Result<TableFits, Stop> {
    let ((groups, unnamed), plan) = (census(&setup)?, setup.data.plan.clone());
    let (by, responses) =
        (plan.request.by.iter().map(|name| shown(name)).collect::<Vec<_>>().join(" or "), plan.formula.responses.len());
    let most_rows = HELD_VALUES / (setup.encoding.row_values + responses + 4) as u64;
    let most_groups = (HELD_ENTRIES / setup.encoding.names.len().pow(2)).max(1);
    let (mut work, mut rest) = (Work { setup: &setup, fits: Vec::new(), profile: Profile::default() }, &groups[..]);
    if !plan.effects.is_empty() {
        work.absorbed(std::mem::take(&mut rest))?;
    }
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
    let Work { fits, profile, .. } = work;
    if let Some(Err(error)) = fits.first().filter(|_| fits.iter().all(Result::is_err)) {
        let message = format!("no value of {by} can be fitted; for {}: {error}", shown(&groups[0].labels.join(", ")));
        return Err(Error::Table { message }.into());
    }
    let design = setup.finish(notes)?;
    let each = |(index, fit): (usize, Result<Fit>)| {
        let (group, response) = (&groups[index / responses], index % responses);
        let counts = Counts { rows: group.rows + group.dropped, used: group.rows, ..Counts::default() };
        let fit = fit.map(|fit| TableFit {
            fit,
            design: design.clone(),
            response,
            group: Some(group.number),
            counts: counts.clone(),
        });
        GroupFit::new(&design, (group.labels.clone(), response), &counts, fit)
    };
    let warnings =
        (unnamed > 0).then(|| format!("{unnamed} of the rows have no {by}, and are in no group")).into_iter().collect();
    Ok(TableFits {
        fits: fits.into_iter().enumerate().map(each).collect(),
        warnings,
        kernels: profile.0.into_values().collect(),
    })
}
