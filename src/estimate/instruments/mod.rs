//! Two-stage least squares, from one gram of y, the endogenous columns, the exogenous ones and the instruments.
//!
//! With X̂ the first stages' fits, regressing y − (X − X̂)β on X̂ gives β again, and the structural residuals y − Xβ.
//! So the second stage is an ordinary fit, with all of that one's inference.

mod combined;

use crate::backend::{Backend, Place};
use crate::inference::robust::{self, Equation, Sandwich};
use crate::inference::{ChiSquaredTest, FirstStage, Fit, Instrumented, Inverse, Record};
use crate::moments::{Absorbed, MergedMoments, Moments, X, Y};
use crate::number::{Arithmetic, DoubleDouble};
use crate::options::Options;
use crate::solve::input::Input;
use crate::solve::policy::Ladder;
use crate::solve::system::System;
use crate::solve::{enough_rows, rank};
use crate::{Error, Result, Warning};
use combined::{Columns, Combined};

/// Staiger and Stock's rule of thumb.
const WEAK: f64 = 10.0;

/// The equations that one pass for a robust covariance serves: a fit's own, and after it any first stages.
#[derive(Clone)]
pub struct Equations {
    pub all: Vec<Equation>,
    tests: Option<Tests>,
}

#[derive(Clone)]
struct Tests {
    /// For each first stage: its slot, and Sanderson and Windmeijer's F given the other endogenous columns.
    endogenous: Vec<(usize, f64)>,
    /// The instruments' first slot in a first stage, and the names of those that add nothing.
    first_instrument: usize,
    idle: Vec<String>,
    /// The control function's regression, and the slot of its first residual.
    control: (Equation, usize),
    sargan: Option<ChiSquaredTest>,
    /// Whether wider sums might keep a column that these leave out.
    is_unsure: bool,
    /// y's own sum of squares.
    total: DoubleDouble,
}

fn fit_of(equation: &Equation, record: &Record, sandwich: Option<Sandwich>) -> Result<Fit> {
    Fit::new(Inverse::new(equation.system.clone(), record.clone())?, equation.solution.clone(), sandwich)
}

impl Equations {
    pub fn plain(equation: Equation) -> Self {
        Self { all: vec![equation], tests: None }
    }

    pub async fn new(
        pooled: &MergedMoments,
        absorbed: Option<Absorbed>,
        arithmetic: Arithmetic,
        options: &Options,
    ) -> Result<Self> {
        let of = Columns { pooled, moments: Moments { absorbed, ..pooled.moments(arithmetic) }, options };
        let (count, end) = (options.endogenous, of.moments.slots() - options.instruments);
        enough_rows(pooled.row_counts.rows, options.least_rows(pooled.scaling.columns()))?;
        let x: Vec<Combined> = (X..end).map(Combined::plain).collect();
        let z: Vec<Combined> = (X + count..of.moments.slots()).map(Combined::plain).collect();
        let y = Combined::plain(Y);
        let ordinary = of.regress(&y, &x).await?;
        let endogenous: Vec<usize> = (X..X + count).filter(|&slot| ordinary.system.swept.kept[slot]).collect();

        let (mut projected, mut firsts) = (x.clone(), Vec::new());
        for &slot in &endogenous {
            let first = of.regress(&x[slot - X], &z).await?;
            let fitted = Combined::fitted(slot, &z, &first.solution.beta);
            firsts.push(Equation { widening: Some(of.widening(slot, &fitted, &z)), ..first });
            projected[slot - X] = Combined { reach: of.reach(&x[slot - X]), ..fitted };
        }
        // A column that is left out must be so in the second stage too, where it may no longer be collinear.
        for slot in (X..end).filter(|&slot| !ordinary.system.swept.kept[slot]) {
            projected[slot - X].terms.clear();
        }
        let second = of.regress(&y, &projected).await?;
        if second.system.swept.kept != ordinary.system.swept.kept || second.system.inverse_error() >= 0.5 {
            let names: Vec<String> = endogenous.iter().map(|&slot| options.names.of(slot)).collect();
            let reason = format!(
                "they do not identify {}: there must be as many that the exogenous terms and any effects do not explain, \
                 and each endogenous term must move with them in a way of its own",
                names.join(", ")
            );
            return Err(Error::Instruments { reason });
        }

        let fitted = Combined::fitted(Y, &x, &second.solution.beta);
        let residual = y.clone().minus(&fitted);
        let on_instruments = of.regress(&residual, &z).await?;
        let explained = Combined::fitted(Y, &z, &on_instruments.solution.beta);
        let left: Vec<Combined> =
            endogenous.iter().map(|slot| x[slot - X].clone().minus(&projected[slot - X])).collect();
        let start = Combined { reach: of.reach(&explained), ..y.clone() };
        let response =
            endogenous.iter().zip(&left).fold(start, |sum, (&slot, left)| sum.plus(-second.solution.beta[slot], left));
        let widening = Some(of.widening(Y, &fitted, &projected));
        let structural = Equation { widening, ..of.regress(&response, &projected).await? };

        let (instrumented, first_instrument) = (&on_instruments.system, end - count);
        let extra = instrumented.rank().saturating_sub(structural.system.rank());
        let share = (of.product(&explained, &explained) / of.product(&residual, &residual)).hi;
        let sargan = ChiSquaredTest::new(pooled.row_counts.rows as f64 * share, extra as u64);
        let idle = (first_instrument..instrumented.moments.slots()).filter(|&slot| !instrumented.swept.kept[slot]);
        let place = Place::default();
        let b = structural.system.entries(&mut Backend::new(&place, options)).await?;
        let conditional = |&slot: &usize| {
            let nothing = Combined { terms: Vec::new(), ..y.clone() };
            let own = endogenous
                .iter()
                .zip(&left)
                .fold(nothing, |sum, (&other, left)| sum.plus(b.inverse(slot, other), left));
            let variance = of.product(&own, &own).hi.abs() / instrumented.df_resid() as f64;
            (slot, b.inverse(slot, slot).hi / (extra + 1) as f64 / variance)
        };
        let is_centred = pooled.row_counts.intercept || ordinary.system.spans_constant();
        let is_unsure = |system: &System| {
            rank::judged(&system.moments, &system.swept).next().is_some() && rank::too_coarse_to_judge(&system.moments)
        };
        let tests = Tests {
            is_unsure: is_unsure(&ordinary.system) || is_unsure(instrumented),
            endogenous: endogenous.iter().map(conditional).collect(),
            first_instrument,
            idle: idle.map(|slot| options.names.of(slot + count)).collect(),
            control: (of.regress(&y, &[&x[..], &left].concat()).await?, end),
            sargan: sargan.filter(|_| !structural.solution.within_input_rounding),
            total: if is_centred { of.moments.centred(Y) } else { of.moments.squares[Y] },
        };
        let all = [structural].into_iter().chain(firsts).collect();
        Ok(Self { all, tests: Some(tests) })
    }

    pub fn classical(&self, record: &Record) -> Result<Fit> {
        self.fit(record, Vec::new())
    }

    /// With a robust covariance for each equation, or for none.
    pub fn fit(&self, record: &Record, sandwiches: Vec<Sandwich>) -> Result<Fit> {
        let mut sandwiches = sandwiches.into_iter();
        let fit = fit_of(&self.all[0], record, sandwiches.next())?;
        let Some(tests) = &self.tests else { return Ok(fit) };
        let (mut first_stage, mut warnings) = (Vec::new(), Vec::new());
        for (equation, &(slot, conditional)) in self.all[1..].iter().zip(&tests.endogenous) {
            let statistic = |sandwich| -> Result<_> {
                Ok(fit_of(equation, record, sandwich)?.test_from(tests.first_instrument)?.map(|test| test.statistic))
            };
            let (name, f_statistic, wald_statistic) =
                (record.options.names.of(slot), statistic(None)?, statistic(sandwiches.next())?);
            let least = wald_statistic.map_or(conditional, |wald| wald.min(conditional));
            warnings.extend((least < WEAK).then(|| Warning::WeakInstruments { name: name.clone(), statistic: least }));
            first_stage.push(FirstStage { name, f_statistic, wald_statistic });
        }
        warnings.extend((!tests.idle.is_empty()).then(|| Warning::IdleInstruments { names: tests.idle.clone() }));
        let (control, first) = &tests.control;
        let wu_hausman = match control.system.digits() >= 2.0 {
            true => fit_of(control, record, None)?.test_from(*first)?,
            false => None,
        };
        Ok(fit.instrumenting(Instrumented { first_stage, wu_hausman, sargan: tests.sargan }, tests.total, warnings))
    }
}

/// One attempt at a fit, wherever the backend now is. It has no refinement, so what falls short is summed again more widely.
pub async fn solve(backend: &mut Backend<'_>, input: &mut Input<'_>, options: &Options) -> Result<Fit> {
    let mut ladder = Ladder::new(backend, input.shape, options.precision, input.can_replay()).await?;
    loop {
        let pooled = input.pooled(backend, options, ladder.arithmetic).await?;
        let equations = match Equations::new(&pooled, input.absorbed.clone(), ladder.arithmetic, options).await {
            Err(Error::Instruments { .. }) if ladder.climb(backend).await? => continue,
            equations => equations?,
        };
        let is_doubtful = |fit: &Fit| fit.warnings().iter().any(Warning::is_doubt);
        let is_unsure = equations.tests.as_ref().is_some_and(|tests| tests.is_unsure);
        if (is_unsure || is_doubtful(&equations.classical(&Record::new(backend, options))?))
            && ladder.climb(backend).await?
        {
            continue;
        }
        let sandwiches = robust::estimate(backend, input, &equations.all, options.covariance).await?;
        let fit = equations.fit(&Record::new(backend, options), sandwiches)?;
        if !(is_doubtful(&fit) && ladder.climb(backend).await?) {
            return Ok(fit);
        }
    }
}
