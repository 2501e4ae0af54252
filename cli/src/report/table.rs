//! The regression table for people.

use super::{Summary, aligned, heading};

/// `value` to that many significant digits, or a dash if it is undefined.
fn figure(value: Option<f64>, digits: usize) -> String {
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

pub fn table(summary: &Summary, response: &str) -> String {
    let mut rows = heading([response, "estimate", "std error", "t", "p", "2.5%", "97.5%"]);
    rows.extend(summary.terms.iter().map(|term| {
        let (low, high) = (figure(term.ci_low, 5), figure(term.ci_high, 5));
        vec![
            term.name.clone(),
            figure(Some(term.estimate), 6),
            figure(term.std_error, 4),
            figure(term.t_value, 4),
            probability(term.p_value),
            low,
            high,
        ]
    }));
    let mut lines = vec![aligned(&rows)];
    if !summary.aliased.is_empty() {
        lines.push(format!("Left out as collinear: {}", summary.aliased.join(", ")));
    }
    let dropped = if summary.n_dropped > 0 {
        format!(" ({} more dropped for missing values)", summary.n_dropped)
    } else {
        String::new()
    };
    let label = if summary.r_squared_centred { "R²" } else { "Uncentred R²" };
    let Summary { n_obs, df_model, df_resid, digits, precision, .. } = summary;
    lines.extend([
        format!("Observations: {n_obs}{dropped}"),
        format!("Residual standard error: {} on {df_resid} degrees of freedom", figure(summary.sigma, 4)),
        format!("{label}: {}, adjusted: {}", figure(summary.r_squared, 4), figure(summary.adj_r_squared, 4)),
        format!("F({df_model}, {df_resid}): {}, p: {}", figure(summary.f_statistic, 4), probability(summary.f_p_value)),
        format!("Correct digits: {digits:.1}, in {precision} precision on {}\n", summary.device.name),
    ]);
    lines.join("\n")
}
