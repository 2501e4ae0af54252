//! Plots of values at both ends of f64.

use crate::{printed, run};

/// Of y on x, where x is the row's number.
fn plot(rows: usize, flags: &[&str], y_and_weight: impl Fn(f64) -> (f64, f64)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plot.svg").to_str().unwrap().to_owned();
    let line = |row: usize| {
        let (y, weight) = y_and_weight(row as f64 / (rows - 1) as f64);
        format!("{y:e},{row},{weight:e}\n")
    };
    let data = "y,x,w\n".to_owned() + &(0..rows).map(line).collect::<String>();
    printed(run(&[&["fit", "-", "y ~ x", "--device", "cpu", "--plot", &path], flags].concat(), data.as_bytes()));
    std::fs::read_to_string(path).unwrap()
}

fn noise(share: f64) -> f64 {
    (1e5 * share * share).sin()
}

/// How many different values an attribute has among the elements of one kind.
fn distinct(svg: &str, element: &str, attribute: &str) -> usize {
    let value = |rest: &str| rest.split(&format!(" {attribute}=\"")).nth(1)?.split('"').next()?.parse::<i32>().ok();
    svg.split(element).skip(1).filter_map(value).collect::<std::collections::BTreeSet<_>>().len()
}

#[test]
fn a_plot_has_the_same_points_at_every_scale() {
    let scaled = |unit: f64| plot(25, &[], |share| (unit * (1.5 * share - 0.75 + 0.2 * noise(share)), 1.0));
    let circles =
        |svg: &str| svg.lines().filter(|line| line.starts_with("<circle")).map(str::to_owned).collect::<Vec<_>>();
    let ordinary = scaled(1.0);
    assert!(circles(&ordinary).len() == 3 * 25 && !ordinary.contains("in units of"));
    for (power, label) in [(-1000, "in units of 1e-300"), (1023, "in units of 1e300")] {
        let svg = scaled(2f64.powi(power));
        assert!(svg.contains(label) && circles(&svg) == circles(&ordinary), "{power}");
    }
}

#[test]
fn a_range_wider_than_f64_is_drawn() {
    let y = |share: f64| (f64::MAX * (1.7 * share - 0.85 + 0.1 * noise(share)), 1.0);
    assert!(distinct(&plot(40, &[], y), "<circle", "cx") > 80);
    assert!(distinct(&plot(6000, &[], y), "<rect", "x") > 100);
}

#[test]
fn rows_that_overflow_are_counted() {
    let svg = plot(30, &["--weights", "w"], |share| (1e300 * noise(share), if share < 0.5 { 1e20 } else { 1.0 }));
    assert!(svg.contains("30 rows, of which") && svg.contains("<circle"));
}
