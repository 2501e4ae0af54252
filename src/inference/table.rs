//! The regression table for people.

use std::fmt;

use super::{AbsorbedEffect, Diagnostics, Summary, WaldTest};

/// `value` to that many significant digits, or a dash if it is undefined.
pub fn figure(value: Option<f64>, digits: usize) -> String {
    let Some(value) = value else { return "-".to_owned() };
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.rsplit_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        _ if value == 0.0 => "0".to_owned(),
        Some(exponent @ -4..=6) => format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize),
        _ => scientific,
    }
}

fn probability(value: Option<f64>) -> String {
    if value.is_some_and(|p| p < 1e-300) { "<1e-300".to_owned() } else { figure(value, 3) }
}

/// A likelihood is read by its differences, so it keeps its decimals however large it is.
fn fixed(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.2}"))
}

/// A name from a file may hold line breaks and a terminal's escapes.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl fmt::Display for WaldTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, statistic) = match self.df {
            (count, Some(df)) => (format!("F({count}, {df})"), self.f_statistic),
            (count, None) => (format!("χ²({count})"), self.f_statistic * count as f64),
        };
        let (statistic, p) = (figure(Some(statistic), 4), probability(Some(self.p_value)));
        write!(f, "{}: {name}: {statistic}, p: {p}", printable(&self.hypothesis))
    }
}

impl Diagnostics {
    fn write(&self, f: &mut impl fmt::Write) -> fmt::Result {
        for term in &self.vif {
            writeln!(f, "Variance inflation of {}: {}", printable(&term.name), figure(Some(term.vif), 4))?;
        }
        if let Some(test) = self.breusch_pagan {
            let (statistic, p) = (figure(Some(test.statistic), 4), probability(Some(test.p_value)));
            writeln!(f, "Breusch-Pagan χ²({}): {statistic}, p: {p}", test.df)?;
        }
        self.durbin_watson
            .iter()
            .try_for_each(|&statistic| writeln!(f, "Durbin-Watson: {}", figure(Some(statistic), 4)))
    }
}

impl Summary {
    /// The heading, and then each term.
    pub(super) fn cells(&self) -> Vec<[String; 7]> {
        let percent = |share: f64| format!("{}%", (1e10 * share).round() / 1e8);
        let (low, high) = (percent(0.5 - 0.5 * self.level), percent(0.5 + 0.5 * self.level));
        let statistic = if self.family.is_gaussian() { "t" } else { "z" };
        let mut rows = vec![[&self.response, "estimate", "std error", statistic, "p", &low, &high].map(printable)];
        rows.extend(self.terms.iter().map(|term| {
            let (estimate, std_error, t) =
                (figure(Some(term.estimate), 6), figure(term.std_error, 4), figure(term.t_value, 4));
            [
                printable(&term.name),
                estimate,
                std_error,
                t,
                probability(term.p_value),
                figure(term.ci_low, 5),
                figure(term.ci_high, 5),
            ]
        }));
        rows
    }

    fn write_terms(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.cells();
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max).min(200)
        });
        for row in &rows {
            write!(f, "{:1$}", row[0], widths[0])?;
            row.iter().zip(widths).skip(1).try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn std_errors(&self) -> String {
        let clusters: Vec<String> = self.n_clusters.iter().map(u64::to_string).collect();
        match (self.covariance.as_str(), self.lags) {
            _ if self.ridge > 0.0 => "none, since a ridge's estimates are biased".to_owned(),
            (_, Some(lags)) => format!("Newey-West with {lags} lag{}", if lags == 1 { "" } else { "s" }),
            ("cluster", _) => format!("clustered, in {} clusters", clusters.join(" and ")),
            ("classical", _) => "classical".to_owned(),
            (name, _) => format!("robust ({})", name.to_uppercase()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_terms(f)?;
        writeln!(f)?;
        self.write_figures(f)
    }
}

impl Summary {
    fn write_effects(&self, f: &mut impl fmt::Write) -> fmt::Result {
        if self.n_singletons > 0 {
            write!(f, "\nSingletons: {} more rows dropped", self.n_singletons)?;
        }
        if self.n_separated > 0 {
            write!(f, "\nSeparated: {} more rows dropped", self.n_separated)?;
        }
        let listed = |effect: &AbsorbedEffect| {
            let slopes =
                if effect.slopes.is_empty() { String::new() } else { format!("[{}]", effect.slopes.join(", ")) };
            printable(&format!("{}{slopes} ({})", effect.name, effect.levels))
        };
        let effects: Vec<String> = self.absorbed.iter().map(listed).collect();
        if effects.is_empty() {
            Ok(())
        } else {
            write!(f, "\nAbsorbed: {}, of rank {}", effects.join(", "), self.df_absorbed)
        }
    }

    fn write_instruments(&self, f: &mut impl fmt::Write) -> fmt::Result {
        for stage in &self.first_stage {
            let [classical, wald] = [stage.f_statistic, stage.wald_statistic].map(|statistic| figure(statistic, 4));
            writeln!(f, "First stage of {}: F: {classical}, Wald: {wald}", printable(&stage.name))?;
        }
        let tests = [
            self.wu_hausman.map(|test| (format!("Wu-Hausman F{:?}", test.df), test.statistic, test.p_value)),
            self.sargan.map(|test| (format!("Sargan χ²({})", test.df), test.statistic, test.p_value)),
        ];
        let mut tests = tests.into_iter().flatten();
        tests.try_for_each(|(name, statistic, p)| {
            writeln!(f, "{name}: {}, p: {}", figure(Some(statistic), 4), probability(Some(p)))
        })
    }

    fn write_squares(&self, f: &mut impl fmt::Write) -> fmt::Result {
        let Self { n_obs, df_model, df_inference, .. } = self;
        let mut df_resid = self.df_resid.to_string();
        if self.ridge > 0.0 {
            write!(f, "\nRidge: λ = {}, with {:.2} effective parameters", self.ridge, self.df_effective)?;
            df_resid = format!("{:.2}", *n_obs as f64 - self.df_effective);
        }
        writeln!(f, "\nStandard errors: {}", self.std_errors())?;
        writeln!(f, "Residual standard error: {} on {df_resid} degrees of freedom", figure(self.sigma, 4))?;
        let label = if self.r_squared_centred { "R²" } else { "Uncentred R²" };
        let within = if self.absorbed.is_empty() {
            String::new()
        } else {
            format!(", within: {}", figure(self.within_r_squared, 4))
        };
        writeln!(f, "{label}: {}, adjusted: {}{within}", figure(self.r_squared, 4), figure(self.adj_r_squared, 4))?;
        if self.ridge == 0.0 {
            let (statistic, p) = (figure(self.f_statistic, 4), probability(self.f_p_value));
            writeln!(f, "F({df_model}, {df_inference}): {statistic}, p: {p}")?;
        }
        Ok(())
    }

    fn write_deviance(&self, f: &mut impl fmt::Write) -> fmt::Result {
        writeln!(f, "\nFamily: {}, in {} iterations", self.family.name(), self.iterations.unwrap_or(0))?;
        writeln!(f, "Standard errors: {}", self.std_errors())?;
        writeln!(f, "Deviance: {} on {} degrees of freedom", figure(self.deviance, 6), self.df_resid)?;
        let statistic = figure(self.f_statistic.map(|statistic| statistic * self.df_model as f64), 4);
        writeln!(f, "Wald χ²({}): {statistic}, p: {}", self.df_model, probability(self.f_p_value))
    }

    /// The lines under the terms.
    pub(super) fn write_figures(&self, f: &mut impl fmt::Write) -> fmt::Result {
        let Self { n_obs, n_dropped, digits, precision, .. } = self;
        if !self.aliased.is_empty() {
            writeln!(f, "Left out as collinear: {}", printable(&self.aliased.join(", ")))?;
        }
        write!(f, "Observations: {n_obs}{}", if self.weighted { ", weighted" } else { "" })?;
        if *n_dropped > 0 {
            write!(
                f,
                " ({n_dropped} more dropped for missing values{})",
                if self.weighted { " or zero weights" } else { "" }
            )?;
        }
        if !self.missing.is_empty() {
            let counts = self.missing.iter().map(|(name, count)| format!("{} in {count}", printable(name)));
            let listed: Vec<String> =
                counts.take(12).chain((self.missing.len() > 12).then(|| "and more".to_owned())).collect();
            write!(f, "\nMissing: {}", listed.join(", "))?;
        }
        self.write_effects(f)?;
        if self.family.is_gaussian() { self.write_squares(f) } else { self.write_deviance(f) }?;
        self.write_instruments(f)?;
        if self.first_stage.is_empty() {
            let [likelihood, aic, bic] = [self.log_likelihood, self.aic, self.bic].map(fixed);
            writeln!(f, "Log-likelihood: {likelihood}, AIC: {aic}, BIC: {bic}")?;
        }
        self.term_tests.iter().try_for_each(|test| writeln!(f, "Term {test}"))?;
        self.tests.iter().try_for_each(|test| writeln!(f, "Test of {test}"))?;
        self.diagnostics.iter().try_for_each(|found| found.write(f))?;
        writeln!(f, "Correct digits: {digits:.1}, in {precision} precision on {}", self.device.name)?;
        self.std_error_digits
            .iter()
            .try_for_each(|digits| writeln!(f, "Correct digits of the standard errors: {digits:.1}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", printable(note)))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {}", printable(warning)))
    }
}
