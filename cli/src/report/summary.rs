//! A fit's figures, in the shape of the JSON output.

use olsgpu::Fit;
use serde::Serialize;

#[derive(Serialize)]
pub struct Summary {
    pub terms: Vec<Term>,
    pub aliased: Vec<String>,
    pub n_obs: u64,
    pub n_dropped: u64,
    pub df_model: usize,
    pub df_resid: u64,
    pub r_squared: Option<f64>,
    pub adj_r_squared: Option<f64>,
    pub r_squared_centred: bool,
    pub sigma: Option<f64>,
    pub f_statistic: Option<f64>,
    pub f_p_value: Option<f64>,
    pub covariance: &'static str,
    pub precision: &'static str,
    pub digits: f64,
    pub warnings: Vec<String>,
    pub device: Device,
    pub kernels: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Term {
    pub name: String,
    pub estimate: f64,
    pub std_error: Option<f64>,
    pub t_value: Option<f64>,
    pub p_value: Option<f64>,
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
}

#[derive(Serialize)]
pub struct Device {
    pub kind: &'static str,
    pub name: String,
    pub backend: &'static str,
}

impl Summary {
    pub fn new(fit: &Fit, names: &[&str], n_dropped: u64) -> Self {
        let term = |olsgpu::Term { name, estimate, std_error, t_value, p_value, interval, .. }| {
            let (ci_low, ci_high) = interval.unzip();
            Term { name, estimate, std_error, t_value, p_value, ci_low, ci_high }
        };
        let device = fit.device();
        Self {
            terms: fit.terms().into_iter().map(term).collect(),
            aliased: fit.aliased().into_iter().map(|column| names[column].to_owned()).collect(),
            n_obs: fit.n_obs(),
            n_dropped,
            df_model: fit.df_model(),
            df_resid: fit.df_resid(),
            r_squared: fit.r_squared(),
            adj_r_squared: fit.adj_r_squared(),
            r_squared_centred: fit.has_constant(),
            sigma: fit.sigma(),
            f_statistic: fit.f_statistic(),
            f_p_value: fit.f_p_value(),
            covariance: "classical",
            precision: fit.precision().name(),
            digits: fit.digits(),
            warnings: fit.warnings().iter().map(ToString::to_string).collect(),
            device: Device {
                kind: if device.is_gpu { "gpu" } else { "cpu" },
                name: device.name.clone(),
                backend: device.backend,
            },
            kernels: fit.kernels().iter().map(|run| run.name).collect(),
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has only strings for keys") + "\n"
    }
}
