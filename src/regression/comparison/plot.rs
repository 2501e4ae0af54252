//! Draws the panels, one under another, as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::Column;
use super::panels::Panel;
use crate::inference::table::printable;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const FONT: &str = "sans-serif";
const WIDTH: u32 = 860;
const GUIDE: RGBColor = RGBColor(110, 110, 110);
/// Okabe and Ito's, which readers who are colour-blind can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
/// The height of a line of the legend, and the models in one.
const LINE: u32 = 24;
const IN_LINE: usize = 3;

/// XML cannot hold control characters. plotters escapes the rest.
fn shown(text: &str, most: usize) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "");
    text.chars().take(most).chain(text.chars().nth(most).map(|_| '…')).collect()
}

/// An axis with its own ticks.
struct Axis {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    fn of_values(range: Range<f64>, is_wanted: impl Fn(f64) -> bool) -> Self {
        let step = (range.end - range.start) / 10.0;
        let tick = |value: f64| {
            let value = if value.abs() < 1e-3 * step { 0.0 } else { format!("{value:.12e}").parse().unwrap_or(value) };
            (value, if value == 0.0 || (1e-4..1e7).contains(&step) { format!("{value}") } else { format!("{value:e}") })
        };
        let ticks = RangedCoordf64::from(range.clone()).key_points(12).into_iter().map(tick);
        Self { ticks: ticks.filter(|tick| is_wanted(tick.0)).collect(), range }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range.clone()).map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

fn height(panel: &Panel, models: usize) -> u32 {
    if panel.event.is_some() { 400 } else { 70 + (panel.labels.len() * (20 + 9 * models)) as u32 }
}

pub fn svg(panels: &[Panel], columns: &[Column], level: f64) -> String {
    let legend = if columns.len() > 1 { 12 + LINE * columns.len().div_ceil(IN_LINE) as u32 } else { 0 };
    let total = legend + panels.iter().map(|panel| height(panel, columns.len())).sum::<u32>();
    let mut text = String::new();
    let page = SVGBackend::with_string(&mut text, (WIDTH, total)).into_drawing_area();
    let draw_all = || -> Drawn {
        page.fill(&WHITE)?;
        for (at, Column { title, model, .. }) in columns.iter().enumerate().filter(|_| legend > 0) {
            let (x, y) = (30 + (at % IN_LINE) as i32 * 275, 18 + (at / IN_LINE) as i32 * LINE as i32);
            let label = format!("{title} {}", model.summary().map_or("", |summary| &summary.response));
            page.draw(&Circle::new((x, y), 5, COLOURS[at % COLOURS.len()].filled()))?;
            page.draw_text(&shown(&label, 32), &(FONT, 17).into(), (x + 12, y - 6))?;
        }
        let mut rest = page.split_vertically(legend).1;
        for panel in panels {
            let own;
            (own, rest) = rest.split_vertically(height(panel, columns.len()));
            draw(&own, panel, columns.len(), level)?;
        }
        page.present()
    };
    draw_all().expect("writing to a string cannot fail");
    drop(page);
    text
}

/// The axis of the terms or the levels, where each stands on it, and the least distance between two.
fn along(panel: &Panel) -> (Axis, Vec<f64>, f64) {
    let (mut positions, are_numbers) = panel.positions();
    // A list runs downwards.
    positions.iter_mut().filter(|_| panel.event.is_none()).for_each(|position| *position = -*position);
    let mut sorted = positions.clone();
    sorted.sort_by(f64::total_cmp);
    let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 1e-9);
    let gap = gaps.reduce(f64::min).unwrap_or(1.0);
    let margin = (0.5 * gap).max(0.01 * (sorted[sorted.len() - 1] - sorted[0]));
    let range = sorted[0] - margin..sorted[sorted.len() - 1] + margin;
    let labels: Vec<String> = panel.labels.iter().map(|label| shown(label, 44)).collect();
    let room = 80 / (2 + labels.iter().map(|label| label.chars().count()).max().unwrap_or(0));
    let axis = if are_numbers && (range.end - range.start) / gap > room as f64 {
        Axis::of_values(range, |tick| tick.fract() == 0.0 || gap < 1.0)
    } else {
        let every = if panel.event.is_some() && !are_numbers { labels.len().div_ceil(room) } else { 1 };
        let ticks = positions.iter().copied().zip(labels).filter(|tick| (tick.0 as usize).is_multiple_of(every));
        Axis { range, ticks: ticks.collect() }
    };
    (axis, positions, gap)
}

fn draw(area: &Area, panel: &Panel, models: usize, level: f64) -> Drawn {
    let (terms, positions, gap) = along(panel);
    let ends = |point: &super::panels::Point| point.interval.flatten().unwrap_or((point.value, point.value));
    let (low, high) = panel.points.iter().map(ends).fold((0.0, 0.0), |all, own| (own.0.min(all.0), own.1.max(all.1)));
    // Beyond these, the width of an axis cannot be worked with.
    let (low, high) = (low.max(-1e300), high.min(1e300));
    let margin = if low == high { 1.0 } else { (0.05 * (high - low)).max(1e-290) };
    let (values, span) = (Axis::of_values(low - margin..high + margin, |_| true), terms.range.clone());
    let estimate = format!("estimate and {}% interval", (1e10 * level).round() / 1e8);
    let (is_event, mut builder) = (panel.event.is_some(), ChartBuilder::on(area));
    let (x, y, across, up) = match &panel.event {
        Some((title, factor)) => {
            builder.caption(shown(title, 80), (FONT, 20));
            (terms, values, shown(factor, 80), estimate)
        }
        None => (values, terms, estimate, String::new()),
    };
    let longest = y.ticks.iter().map(|tick| tick.1.chars().count() as u32).max().unwrap_or(0);
    builder
        .margin(10)
        .margin_right(24)
        .x_label_area_size(46)
        .y_label_area_size(8 * longest + if is_event { 40 } else { 16 });
    let mut chart = builder.build_cartesian_2d(x, y)?;
    chart.configure_mesh().x_desc(across).y_desc(up).bold_line_style(BLACK.mix(0.07)).label_style((FONT, 16)).draw()?;

    let at = |position: f64, value: f64| if is_event { (position, value) } else { (value, position) };
    chart.draw_series(LineSeries::new([at(span.start, 0.0), at(span.end, 0.0)], GUIDE))?;
    let present: Vec<usize> = (0..models).filter(|&model| panel.points.iter().any(|own| own.model == model)).collect();
    for point in &panel.points {
        let (rank, count) = (present.partition_point(|&model| model < point.model) as f64, present.len() as f64);
        let aside = (rank - 0.5 * (count - 1.0)) * gap * (0.6 / count).min(0.22);
        let (position, colour) = (positions[point.place], COLOURS[point.model % COLOURS.len()]);
        let own = if is_event { position + aside } else { position - aside };
        if let Some(Some((from, to))) = point.interval {
            chart.draw_series(LineSeries::new([at(own, from), at(own, to)], colour.stroke_width(2)))?;
        } else if point.interval.is_none() {
            let line = [at(position, low - margin), at(position, high + margin)];
            chart.draw_series(DashedLineSeries::new(line, 5, 5, GUIDE.into()))?;
        }
        let fill = if point.interval.is_some() { colour } else { WHITE };
        chart.draw_series(
            [fill.filled(), colour.stroke_width(2)].map(|style| Circle::new(at(own, point.value), 3, style)),
        )?;
    }
    Ok(())
}
