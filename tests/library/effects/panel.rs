//! Panels of workers and firms, and their fit on dummies, which shares nothing with the absorbing.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use crate::tests::engines::CPU;
use crate::tests::exact::worst;
use crate::tests::sample::normal;
use crate::{Covariance, Engine, Fit, Matrix, Options, Precision, Rows, Selection};

#[derive(Clone, Copy, Debug)]
pub enum Links {
    Random,
    /// Each worker joins a few neighbouring firms, so news travels slowly.
    Ring,
    /// The same in three parts that share no worker.
    Islands,
}

#[derive(Clone)]
pub struct Panel {
    pub x: Vec<Vec<f64>>,
    pub y: Vec<f64>,
    /// Each with the values that have a slope for every level.
    pub effects: Vec<(Vec<u64>, Vec<Vec<f64>>)>,
    pub weights: Option<Vec<f64>>,
    pub clusters: Vec<Vec<u64>>,
}

impl Panel {
    /// Worker, firm and year, with five years for each worker.
    pub fn new(links: Links, workers: u64, seed: u64) -> Self {
        let (mut random, firms, rows) = (Rng::with_seed(seed), workers / 9 * 3, 0..5 * workers);
        let firm = |row: u64| match links {
            Links::Random => random.u64(..firms),
            Links::Ring => (row / 5 + row % 5 / 3) % firms,
            Links::Islands => row / 5 % 3 + 3 * ((row / 15 + row % 5 / 3) % (firms / 3)),
        };
        let labels = [
            rows.clone().map(|row| row / 5).collect::<Vec<_>>(),
            rows.clone().map(firm).collect(),
            rows.map(|row| row % 5).collect(),
        ];
        let sum = |row: usize| labels.iter().map(|labels| (labels[row] as f64 * 1.7).sin()).sum::<f64>();
        let mut noisy = |mean: &dyn Fn(usize) -> f64| {
            (0..labels[0].len()).map(|row| mean(row) + normal(&mut random)).collect::<Vec<_>>()
        };
        let x = vec![noisy(&sum), noisy(&|row| 2.0 - sum(row)), noisy(&|_| 0.0)];
        let y = noisy(&|row| 3.0 * sum(row) + x[0][row] - 0.5 * x[1][row]);
        Self { x, y, effects: labels.map(|labels| (labels, Vec::new())).into(), weights: None, clusters: Vec::new() }
    }

    pub fn column<T>(&self, value: impl FnMut(usize) -> T) -> Vec<T> {
        (0..self.y.len()).map(value).collect()
    }

    pub fn selected(&self, engine: &Engine) -> Selection {
        let (mut data, names) = (engine.dataset(), (1..=self.x.len()).map(|column| format!("x{column}")));
        data.add_columns(names.clone(), &Matrix::column_major(self.x.concat(), self.y.len(), self.x.len()).unwrap())
            .unwrap();
        data.add_columns(["y"], &Matrix::vector(&self.y)).unwrap();
        self.weights.iter().for_each(|weights| data.add_weights("w", &Matrix::vector(weights)).unwrap());
        self.clusters
            .iter()
            .enumerate()
            .for_each(|(at, labels)| data.add_factor(format!("c{at}"), labels.clone()).unwrap());
        for (at, (labels, slopes)) in self.effects.iter().enumerate() {
            data.add_factor(format!("f{at}"), labels.clone()).unwrap();
            slopes.iter().enumerate().for_each(|(slope, values)| {
                data.add_columns([format!("t{at}{slope}")], &Matrix::vector(values)).unwrap()
            });
        }
        let rows = self.weights.iter().fold(data.select("y", names), |rows, _| rows.weights("w"));
        let rows = (0..self.clusters.len()).fold(rows, |rows, at| rows.cluster(format!("c{at}")));
        self.effects.iter().enumerate().fold(rows, |rows, (at, (_, slopes))| {
            (0..slopes.len()).fold(rows.absorb(format!("f{at}")), |rows, slope| {
                rows.absorb_slope(format!("f{at}"), format!("t{at}{slope}"))
            })
        })
    }

    /// The rows of some weight that are not singletons.
    pub fn used(&self) -> Vec<usize> {
        let mut rows: Vec<usize> =
            (0..self.y.len()).filter(|&row| self.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)).collect();
        loop {
            let before = rows.clone();
            rows.retain(|&row| {
                self.effects
                    .iter()
                    .all(|(labels, _)| before.iter().filter(|&&other| labels[other] == labels[row]).count() > 1)
            });
            if rows == before {
                return rows;
            }
        }
    }

    /// The terms come last.
    pub fn on_dummies(&self, kind: Covariance) -> Fit {
        self.on_dummies_with(&Options::default().covariance(kind))
    }

    pub fn on_dummies_with(&self, options: &Options) -> Fit {
        let (used, mut cells) = (self.used(), Vec::new());
        for (labels, slopes) in &self.effects {
            for values in [&self.column(|_| 1.0)].into_iter().chain(slopes) {
                for level in used.iter().map(|&row| labels[row]).collect::<BTreeSet<_>>() {
                    cells.extend(used.iter().map(|&row| if labels[row] == level { values[row] } else { 0.0 }));
                }
            }
        }
        let picked = |values: &[f64]| used.iter().map(|&row| values[row]).collect::<Vec<_>>();
        self.x.iter().for_each(|values| cells.extend(picked(values)));
        let columns = cells.len() / used.len();
        let rows =
            Rows::new(&Matrix::column_major(cells, used.len(), columns).unwrap(), &Matrix::vector(picked(&self.y)));
        let rows = self.weights.iter().fold(rows, |rows, weights| rows.weights(&Matrix::vector(picked(weights))));
        let rows = self
            .clusters
            .iter()
            .fold(rows, |rows, labels| rows.cluster(used.iter().map(|&row| labels[row]).collect::<Vec<_>>()));
        CPU.fit_rows(rows, &options.clone().precision(Precision::Extended)).unwrap()
    }

    /// Σwe², from the fit's coefficients and its estimated effects.
    fn rss(&self, fit: &Fit) -> f64 {
        let effects = fit.effects();
        let places: Vec<HashMap<u64, usize>> =
            effects.iter().map(|effect| effect.levels.iter().copied().zip(0..).collect()).collect();
        let square = |row: usize| {
            let mut left =
                self.y[row] - self.x.iter().zip(fit.coefficients()).map(|(values, by)| values[row] * by).sum::<f64>();
            for (((labels, slopes), effect), places) in self.effects.iter().zip(&effects).zip(&places) {
                let place = places[&labels[row]];
                left -= effect.estimates[place]
                    + slopes.iter().zip(&effect.slopes).map(|(values, by)| values[row] * by.1[place]).sum::<f64>();
            }
            self.weights.as_ref().map_or(1.0, |weights| weights[row]) * left * left
        };
        self.used().into_iter().map(square).sum()
    }

    /// Asserts so many digits throughout, and claims that are not too high.
    pub fn check(&self, fit: &Fit, want: &Fit, least: f64, label: &str) {
        let first = want.coefficients().len() - self.x.len();
        let kept = |fit: &Fit, first: usize| -> Vec<(f64, f64)> {
            fit.coefficients()[first..]
                .iter()
                .zip(&fit.std_errors()[first..])
                .filter_map(|(&value, &error)| Some((value, error?)))
                .collect()
        };
        let (ours, theirs) = (kept(fit, 0), kept(want, first));
        assert_eq!((ours.len(), fit.n_obs(), fit.df_resid()), (theirs.len(), want.n_obs(), want.df_resid()), "{label}");
        let digits = worst(ours.iter().zip(&theirs).map(|(a, b)| (a.0 - b.0).abs() / b.0.abs().max(b.1)));
        let of_errors = worst(ours.iter().zip(&theirs).map(|(a, b)| (a.1 / b.1 - 1.0).abs()));
        let figures = |fit: &Fit| [fit.r_squared(), fit.adj_r_squared(), fit.sigma(), fit.aic()].map(Option::unwrap);
        let of_figures = worst(figures(fit).into_iter().zip(figures(want)).map(|(a, b)| (a / b - 1.0).abs()));
        let (claim, of_claim) = (fit.digits(), fit.std_error_digits().unwrap());
        let found = format!(
            "{label}: {digits:.1} digits for {claim}, {of_errors:.1} for {of_claim} in the errors, {of_figures:.1} in the rest"
        );
        assert!(
            claim.min(of_claim).min(of_figures) >= least
                && claim.min(want.digits()) <= digits
                && of_claim.min(want.std_error_digits().unwrap()) <= of_errors,
            "{found}"
        );
        let sigma = (self.rss(fit) / fit.df_resid() as f64).sqrt();
        assert!((sigma / want.sigma().unwrap() - 1.0).abs() < 1e-6, "{label}: the effects leave a σ of {sigma}");
    }
}
