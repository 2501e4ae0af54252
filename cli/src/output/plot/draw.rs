//! Draws the three panels as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::Plot;
use super::cloud::Cloud;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(31, 94, 158);
const ACCENT: RGBColor = RGBColor(213, 94, 0);
const GUIDE: RGBColor = RGBColor(110, 110, 110);

pub fn svg(plot: &Plot, title: &str) -> String {
    let mut text = String::new();
    let page = SVGBackend::with_string(&mut text, (1380, 520)).into_drawing_area();
    draw(&page, plot, title).and_then(|()| page.present()).expect("writing to a string cannot fail");
    drop(page);
    text
}

fn draw(page: &Area, plot: &Plot, title: &str) -> Drawn {
    page.fill(&WHITE)?;
    // XML cannot hold control characters. plotters escapes the rest.
    let is_allowed = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    let shown: String = title.chars().filter(is_allowed).take(110).collect();
    page.draw_text(
        &format!("{shown}{}", if title.chars().count() > 110 { "…" } else { "" }),
        &(FONT, 24).into(),
        (16, 12),
    )?;
    let shading =
        if plot.by_fitted.points.is_empty() { " Darker cells hold more rows, on a logarithmic scale." } else { "" };
    let left_out = match plot.overflowed {
        0 => String::new(),
        rows => format!(", of which {rows} overflow and are not shown"),
    };
    let legend = format!("{} rows{left_out}. The orange line is the mean residual.{shading}", plot.rows);
    page.draw_text(&legend, &(FONT, 17).into_font().color(&GUIDE), (16, 40))?;
    let panels = page.margin(62, 4, 4, 12).split_evenly((1, 3));

    if let Some(mut chart) =
        scatter(&panels[0], ["Residuals against fitted values", "fitted value", "residual"], &plot.by_fitted)?
    {
        chart.draw_series(LineSeries::new(
            plot.by_fitted.trend().into_iter().map(<(f64, f64)>::from),
            ACCENT.stroke_width(2),
        ))?;
    }
    let points = plot.standardised.points();
    let bounds = points
        .first()
        .zip(points.last())
        .map(|(first, last)| [[first[0], last[0]], [first[1].min(first[0]), last[1].max(last[0])]]);
    if let Some(mut chart) = axes(&panels[1], ["Normal Q-Q", "normal quantile", "standardised residual"], bounds)? {
        chart.draw_series(LineSeries::new(bounds.iter().flat_map(|bounds| bounds[0]).map(|end| (end, end)), GUIDE))?;
        dots(&mut chart, &points)?;
    }
    scatter(&panels[2], ["Residuals against leverage", "leverage", "standardised residual"], &plot.by_leverage)
        .map(drop)
}

/// With a margin, and never so narrow that its ticks could not be told apart.
fn padded([low, high]: [f64; 2]) -> Range<f64> {
    let margin =
        if low == 0.0 && high == 0.0 { 1.0 } else { (0.04 * high - 0.04 * low).max(1e-7 * high.abs()).max(1e-290) };
    low - margin..high + margin
}

/// With just the digits that tell an axis's ticks apart.
fn tick(value: f64, range: &Range<f64>) -> String {
    let (step, size) = ((range.end - range.start) / 10.0, range.start.abs().max(range.end.abs()));
    let rounded = if value.abs() < 1e-3 * step { 0.0 } else { format!("{value:.9e}").parse().unwrap_or(value) };
    if rounded == 0.0 || (1e-3..1e7).contains(&size) { format!("{rounded}") } else { format!("{rounded:e}") }
}

fn axes<'a, 'b>(
    area: &'a Area<'b>,
    [title, across, up]: [&str; 3],
    bounds: Option<[[f64; 2]; 2]>,
) -> Drawn<Option<Chart<'a, 'b>>> {
    let Some([x, y]) = bounds.map(|bounds| bounds.map(padded)) else {
        area.draw_text(&format!("{title}: undefined for an exact fit"), &(FONT, 18).into(), (60, 200))?;
        return Ok(None);
    };
    let mut builder = ChartBuilder::on(area);
    let mut chart = builder
        .caption(title, (FONT, 20))
        .margin(8)
        .x_label_area_size(46)
        .y_label_area_size(72)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .x_desc(across)
        .y_desc(up)
        .x_labels(6)
        .y_labels(8)
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.07))
        .label_style((FONT, 16))
        .x_label_formatter(&|&value| tick(value, &x))
        .y_label_formatter(&|&value| tick(value, &y))
        .draw()?;
    Ok(Some(chart))
}

fn dots(chart: &mut Chart, points: &[[f64; 2]]) -> Drawn {
    let (radius, opacity) = if points.len() < 400 { (3, 0.7) } else { (2, 0.4) };
    chart.draw_series(points.iter().map(|&[x, y]| Circle::new((x, y), radius, INK.mix(opacity).filled()))).map(drop)
}

fn scatter<'a, 'b>(area: &'a Area<'b>, [title, across, up]: [&str; 3], cloud: &Cloud) -> Drawn<Option<Chart<'a, 'b>>> {
    let (across, up) = (cloud.label(0, across), cloud.label(1, up));
    let Some(mut chart) = axes(area, [title, &across, &up], cloud.bounds)? else { return Ok(None) };
    dots(&mut chart, &cloud.points)?;
    let cells = cloud.cells();
    let most = cells.iter().map(|cell| cell.count).fold(2, u64::max) as f64;
    for cell in cells {
        // Even a single row is dark and large enough to see.
        let depth = (cell.count as f64).ln() / most.ln();
        let shade = |light: f64, dark: f64| (light + (dark - light) * depth) as u8;
        let style = RGBColor(shade(150.0, 5.0), shade(190.0, 30.0), shade(228.0, 85.0)).filled();
        let [(left, top), (right, bottom)] =
            [(cell.low[0], cell.high[1]), (cell.high[0], cell.low[1])].map(|corner| chart.backend_coord(&corner));
        let (x, y) = area.get_base_pixel();
        area.draw(&Rectangle::new([(left - x, top - y), (right.max(left + 3) - x, bottom.max(top + 3) - y)], style))?;
    }
    let (x, y) = (chart.x_range(), chart.y_range());
    chart
        .draw_series(LineSeries::new([(x.start, 0.0), (x.end, 0.0)].into_iter().filter(|_| y.contains(&0.0)), GUIDE))?;
    Ok(Some(chart))
}
