//! Lines in SVG, and bars in plain HTML, where long names can wrap.

use maud::{Markup, html};

use crate::units::Seconds;

const WIDTH: f64 = 720.0;
/// Left, right, top and bottom.
const MARGINS: [f64; 4] = [96.0, 36.0, 12.0, 44.0];
/// More points than this are drawn as a line alone.
const MOST_DOTS: usize = 60;

pub struct Axis<'a> {
    label: &'a str,
    spell: fn(f64) -> String,
    low: f64,
    high: f64,
    /// The base, if the axis is logarithmic.
    base: Option<f64>,
    /// Whether ticks lie only at whole numbers, or at whole powers of the base.
    is_whole: bool,
}

impl<'a> Axis<'a> {
    pub fn linear(label: &'a str, spell: fn(f64) -> String, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|x| x.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        let (low, high) = match high - low {
            span if span > 1e-12 * high.abs() => (low, high),
            0.0.. => (low - low.abs().max(1.0) / 2.0, high + high.abs().max(1.0) / 2.0),
            _ => (0.0, 1.0),
        };
        Self { label, spell, low, high, base: None, is_whole: false }
    }

    pub fn logarithmic(
        label: &'a str,
        spell: fn(f64) -> String,
        base: f64,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let axis = Self::linear(label, spell, values.into_iter().map(|x| x.ln() / base.ln()));
        Self { low: (axis.low + 1e-9).floor(), high: (axis.high - 1e-9).ceil(), base: Some(base), ..axis.whole() }
    }

    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// From 0 at one end to 1 at the other.
    fn share(&self, value: f64) -> f64 {
        (self.base.map_or(value, |base| value.ln() / base.ln()) - self.low) / (self.high - self.low)
    }

    /// About five round values.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let rough = (self.high - self.low) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= rough);
        let step = step.unwrap_or(10.0 * power).max(if self.is_whole { 1.0 } else { 0.0 });
        let steps = (self.low / step - 1e-9).ceil() as i64..=(self.high / step + 1e-9).floor() as i64;
        steps.take(12).map(move |index| self.base.map_or(index as f64 * step, |base| base.powf(index as f64 * step)))
    }
}

/// A number with no unit, in few characters.
pub fn plain(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

pub fn seconds(value: f64) -> String {
    Seconds(value).to_string()
}

pub struct Plot<'a> {
    pub x: Axis<'a>,
    pub y: Axis<'a>,
    pub height: f64,
}

impl Plot<'_> {
    pub fn place(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [left, right, top, bottom] = MARGINS;
        let place = [
            left + self.x.share(x) * (WIDTH - left - right),
            top + (1.0 - self.y.share(y)) * (self.height - top - bottom),
        ];
        place.map(|pixels| (pixels * 10.0).round() / 10.0)
    }

    /// The axes around `marks`.
    pub fn frame(&self, marks: Markup) -> Markup {
        let ([left, right, top, bottom], height) = (MARGINS, self.height);
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (height) } width=(WIDTH) role="img" aria-label={ (self.y.label) " by " (self.x.label) } {
                @for tick in self.x.ticks() {
                    @let [x, _] = self.place([tick, 1.0]);
                    line x1=(x) x2=(x) y1=(top) y2=(height - bottom) {}
                    text x=(x) y=(height - bottom + 18.0) text-anchor="middle" { ((self.x.spell)(tick)) }
                }
                @for tick in self.y.ticks() {
                    @let [_, y] = self.place([1.0, tick]);
                    line x1=(left) x2=(WIDTH - right) y1=(y) y2=(y) {}
                    text x=(left - 8.0) y=(y + 4.0) text-anchor="end" { ((self.y.spell)(tick)) }
                }
                text x=((left + WIDTH - right) / 2.0) y=(height - 6.0) text-anchor="middle" { (self.x.label) }
                text transform="rotate(-90)" x=((bottom - height) / 2.0) y="11" text-anchor="middle" { (self.y.label) }
                (marks)
            }
        }
    }

    pub fn lines(&self, curves: &[(String, Vec<[f64; 2]>)]) -> Markup {
        let marks = html! {
            @for (ink, (_, points)) in curves.iter().enumerate() {
                @let placed = points.iter().map(|point| (point, self.place(*point))).filter(|(_, [x, y])| (x + y).is_finite());
                g class={ "ink" (ink) } {
                    polyline points={ @for (_, [x, y]) in placed.clone() { (x) "," (y) " " } } {}
                    @for (point, [x, y]) in placed.filter(|_| points.len() <= MOST_DOTS) {
                        circle cx=(x) cy=(y) r="3" { title { ((self.x.spell)(point[0])) ": " ((self.y.spell)(point[1])) } }
                    }
                }
            }
        };
        html! {
            @if curves.len() > 1 { (legend(curves.iter().map(|(name, _)| name.as_str()))) }
            (self.frame(marks))
        }
    }
}

/// The names in the order of their inks.
pub fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Markup {
    html! { .legend { @for (ink, name) in names.into_iter().enumerate() { span { i class={ "ink" (ink) } {} (name) } } } }
}

pub struct Lane {
    pub name: String,
    pub bars: Vec<Bar>,
    /// What stands after it.
    pub figure: String,
}

pub struct Bar {
    pub start: f64,
    pub end: f64,
    pub ink: usize,
}

impl Lane {
    pub fn filled(name: impl ToString, end: f64, ink: usize, figure: impl ToString) -> Self {
        Self { name: name.to_string(), bars: vec![Bar { start: 0.0, end, ink }], figure: figure.to_string() }
    }
}

/// Lanes on one scale, from 0 to `end`.
pub fn lanes(lanes: impl IntoIterator<Item = Lane>, end: f64, spell: fn(f64) -> String) -> Markup {
    let axis = Axis::linear("", spell, [0.0, end]);
    let percent = |value: f64| format!("{:.2}%", 100.0 * (value / end).clamp(0.0, 1.0));
    html! {
        .lanes {
            @for Lane { name, bars, figure } in lanes {
                .name { (name) }
                .track {
                    @for Bar { start, end, ink } in bars {
                        i class={ "ink" (ink) } style={ "left:" (percent(start)) ";width:" (percent(end - start)) }
                            title={ (spell(start)) " to " (spell(end)) } {}
                    }
                }
                .figure { (figure) }
            }
            div {}
            .scale { @for tick in axis.ticks() { span style={ "left:" (percent(tick)) } { (spell(tick)) } } }
        }
    }
}
