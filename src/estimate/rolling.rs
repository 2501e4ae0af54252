//! A fit for each window of rows, within groups.

use rayon::prelude::*;

use crate::backend::{Backend, Router, Work};
use crate::data::memory::untouched;
use crate::data::{Design, Groups, Matrix, Rows, Series, Window};
use crate::device::DeviceInfo;
use crate::device::kernel::KernelRun;
use crate::error::{ON_DEVICE, check_count, check_memory};
use crate::moments::{ONES, WindowRules, X};
use crate::options::{Covariance, Options, Precision};
use crate::solve::{enough_rows, policy};
use crate::{Error, Result, Warning};

/// Each window takes k³ work, and the results 2k values.
const MOST_COLUMNS: usize = 256;

/// From [`Engine::fit_rolling`](crate::Engine::fit_rolling). Each matrix has a row for each row of the data, and all are
/// views of the same f64 in host memory.
///
/// What is undefined is NaN: all of a row that no window ends at, and a column that is collinear within its window.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RollingFits {
    /// The intercept if there is one, then a coefficient for each column of X.
    pub coefficients: Matrix<'static>,
    /// The classical ones.
    pub std_errors: Matrix<'static>,
    /// As [`Fit::sigma`](crate::Fit::sigma).
    pub sigma: Matrix<'static>,
    /// About the window's mean if there is an intercept, and otherwise uncentred.
    pub r_squared: Matrix<'static>,
    /// A cautious estimate of the correct digits of the worst coefficient or standard error.
    pub digits: Matrix<'static>,
    /// Each counts the windows that it concerns.
    pub warnings: Vec<Warning>,
    /// Where the first attempt was made.
    pub device: DeviceInfo,
    /// The variants that ran.
    pub kernels: Vec<KernelRun>,
}

/// Counts of windows.
#[derive(Clone)]
struct Tally {
    all: u64,
    /// Those with no result, with no standard errors, and with too few digits; and the fewest that any has.
    lost: u64,
    exact: u64,
    short: u64,
    digits: f64,
    /// Those that leave some term out, and by term whether any does.
    aliased: u64,
    left_out: Vec<bool>,
}

impl Tally {
    fn new(terms: usize) -> Self {
        Self { all: 0, lost: 0, exact: 0, short: 0, digits: 15.0, aliased: 0, left_out: vec![false; terms] }
    }

    /// Turns the line's error into digits.
    fn add(&mut self, line: &mut [f64], rules: WindowRules) {
        let (terms, error) = (rules.terms, line[2 * rules.terms + 2]);
        self.all += 1;
        if !error.is_finite() || line.iter().fold(false, |any, value| any | value.is_infinite()) {
            self.lost += 1;
            return line.fill(f64::NAN);
        }
        let digits = f64::from((10.0 * (0.5 / error as f32 - 1.0).clamp(1.0, 1.01e15).log10()) as i32) / 10.0;
        if !rules.is_done(line) {
            (self.short, self.digits) = (self.short + 1, self.digits.min(digits));
        }
        if line[..terms].iter().any(|value| value.is_nan()) {
            self.aliased += 1;
            self.left_out.iter_mut().zip(&*line).for_each(|(is, value)| *is |= value.is_nan());
        }
        self.exact += u64::from(line[2 * terms].is_nan());
        line[2 * terms + 2] = digits;
    }

    fn merge(self, other: Self) -> Self {
        Self {
            all: self.all + other.all,
            lost: self.lost + other.lost,
            exact: self.exact + other.exact,
            short: self.short + other.short,
            digits: self.digits.min(other.digits),
            aliased: self.aliased + other.aliased,
            left_out: self.left_out.iter().zip(other.left_out).map(|(ours, theirs)| ours | theirs).collect(),
        }
    }

    /// Also empties the lines that no window ends at.
    fn of(mut lines: &mut [f64], series: Series, rules: WindowRules) -> Self {
        let (width, empty) = (rules.width(), || Self::new(rules.terms));
        let cut = |(start, ends): (usize, std::ops::Range<usize>)| {
            let own = lines.split_off_mut(..(ends.end - start) * width).expect("every row has a line");
            own.split_at_mut((ends.start - start) * width)
        };
        let of_series = |(before, own): (&mut [f64], &'_ mut [f64])| {
            before.fill(f64::NAN);
            let of_some = |lines: &mut [f64]| {
                let mut tally = empty();
                lines.chunks_mut(width).for_each(|line| tally.add(line, rules));
                tally
            };
            own.par_chunks_mut(4096 * width).map(of_some).reduce(empty, Self::merge)
        };
        series.each().map(cut).collect::<Vec<_>>().into_par_iter().map(of_series).reduce(empty, Self::merge)
    }

    fn warnings(&self, options: &Options, least: usize, aim: f64) -> Vec<Warning> {
        let slots = options.intercept.then_some(ONES).into_iter().chain(X..);
        let names = slots.zip(&self.left_out).filter(|(_, is)| **is).map(|(slot, _)| options.names.of(slot)).collect();
        let problems = [
            (self.lost, "the values span more than an f64 can square, so there is no result".to_owned()),
            (self.short, Warning::FewDigits { digits: self.digits, aim, precision: "extended" }.to_string()),
            (self.aliased, Warning::Aliased { names }.to_string()),
            (self.exact, "the residuals are nothing beside rounding, so there are no standard errors".to_owned()),
        ];
        let each = problems.into_iter().filter(|(windows, _)| *windows > 0);
        let each = each.map(|(windows, problem)| Warning::Windows { windows, of: self.all, problem });
        each.chain((self.all == 0).then_some(Warning::NoWindows { rows: least as u64 })).collect()
    }
}

/// What can be refused without any rows.
pub fn check(options: &Options, columns: usize, window: Window) -> Result<()> {
    let others = [
        (options.covariance != Covariance::Classical, "robust or clustered errors"),
        (options.ridge != 0.0, "a ridge"),
        (options.has_instruments(), "instruments"),
        (!options.family.is_gaussian(), "a family other than gaussian"),
    ];
    match (others.into_iter().find(|(is_asked, _)| *is_asked), window) {
        (Some((_, with)), _) => Err(Error::Unavailable { what: "a window", with }),
        _ if columns > MOST_COLUMNS => Err(Error::TooManyColumns { columns, limit: MOST_COLUMNS }),
        (_, Window::Rolling(rows)) => enough_rows(rows as u64, (columns + usize::from(options.intercept)).max(1)),
        _ => Ok(()),
    }
}

/// The lines of `order`'s rows at their own places among so many, with NaN for the others.
pub fn spread(lines: &[f64], width: usize, order: &[usize], rows: usize) -> Result<Vec<f64>> {
    check_memory("the windows' fits", 8 * rows as u128 * width as u128)?;
    let (mut places, mut all) = (vec![usize::MAX; rows], untouched(rows * width));
    order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
    all.par_chunks_mut(width).zip(places).with_min_len(4096).for_each(|(line, place)| match place {
        usize::MAX => line.fill(f64::NAN),
        _ => line.copy_from_slice(&lines[place * width..][..width]),
    });
    Ok(all)
}

/// The lines, and all else that makes a [`RollingFits`].
pub struct Lines {
    pub values: Vec<f64>,
    pub width: usize,
    pub warnings: Vec<Warning>,
    pub device: DeviceInfo,
    pub kernels: Vec<KernelRun>,
}

impl Lines {
    pub fn finish(self) -> Result<RollingFits> {
        let Self { values, width, warnings, device, kernels } = self;
        let (rows, terms) = (values.len() / width, (width - 3) / 2);
        let whole = Matrix::row_major(values, rows, width)?;
        let [sigma, r_squared, digits] = [0, 1, 2].map(|at| whole.some_columns(2 * terms + at..2 * terms + at + 1));
        let (coefficients, std_errors) = (whole.some_columns(0..terms), whole.some_columns(terms..2 * terms));
        Ok(RollingFits { coefficients, std_errors, sigma, r_squared, digits, warnings, device, kernels })
    }
}

pub async fn fit(
    router: &Router,
    rows: &Rows<'_>,
    (groups, window): (Option<&Groups>, Window),
    options: &Options,
) -> Result<Lines> {
    let (mut design, mut rows) = (Design::of(rows, options.intercept, 0)?, rows.clone());
    let (shape, whole) = (design.shape(), Groups::from_sizes([design.rows()]));
    shape.check_one_response()?;
    check(options, shape.columns, window)?;
    options.check(shape)?;
    let (groups, count) = (groups.unwrap_or(&whole), design.rows());
    check_count("the number of rows in the groups", count, groups.total())?;
    if design.row_counts().rows == 0 {
        return Err(Error::NoRows { zero_weights: count as u64 });
    }
    let (terms, aim) = (shape.columns + usize::from(options.intercept), policy::aim_of(options.precision, shape));
    let most_error = 0.5 / (10f64.powf(aim) + 1.0);
    let rules = WindowRules { terms, intercept: options.intercept, stored: shape.stored, most_error };
    let bytes = (count * (shape.number().bytes() * terms + 8 * rules.width())) as f64;
    let core_seconds = 1e-10 * count as f64 * (terms as f64 + 2.0).powi(3);
    let place = router.place_work(Work { bytes, core_seconds, resident: shape.resident }, options);
    if shape.resident && place.gpu.is_none() {
        return Err(ON_DEVICE);
    }
    let mut backend = Backend::new(&place, options);

    let used = (design.row_counts().zero_weights > 0).then(|| groups.only(|row| design.is_used(row)));
    let groups = used.as_ref().unwrap_or(groups);
    if design.x.is_sparse() {
        rows = rows.with(&Matrix::row_major(design.x.to_vec()?, count, shape.columns)?, &design.y);
        design = Design::of(&rows, options.intercept, 0)?;
    }
    if let Some(order) = groups.order() {
        if shape.resident {
            let stages = backend.stages();
            rows = rows.with(&stages.download(&rows.x).await?, &stages.download(&rows.y).await?);
        }
        let ordered = rows.ordered(order, &rows.x.take_many(order), &rows.y.take_many(order));
        design = Design::of(&ordered, options.intercept, 0)?;
    }
    let (series, is_extended) = (Series::new(groups, window, terms), options.precision == Precision::Extended);
    let attempt = async |backend: &mut Backend<'_>| backend.windows(&design, (series, rules), is_extended).await;
    let mut values = backend.or_on_cpu(attempt).await?;
    let tally = Tally::of(&mut values, series, rules);
    if tally.lost > 0 {
        // It fails for a value that is not finite.
        let found = Backend::new(&place, options).exact_ranges(&design, &options.names).await;
        found.map_err(|error| groups.located(0, error))?;
    }
    if let Some(order) = groups.order() {
        values = spread(&values, rules.width(), order, count)?;
    }
    let warnings = tally.warnings(options, series.least, aim);
    Ok(Lines { values, width: rules.width(), warnings, device: backend.device(), kernels: backend.kernels() })
}
