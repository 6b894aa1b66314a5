//! From a recorded number to a normal score, or to an interval of scores.
//!
//! The transformation is Tukey's folded power, (x − a)^λ − (b − x)^λ, with poles a and b learnt
//! beyond the data. Distant poles leave x as it is, one near pole gives Box and Cox's family, and
//! two undo hard bounds. It goes on as a straight line outside the data, so it is onto.

use serde::Deserialize;

use crate::math::lanes::{F4, Isa, LANES};
use crate::vectorised;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// The width of the grid to which values are rounded, or 0.
    pub step: f64,
    /// A value at or beyond one of these stands for everything beyond it.
    floor: Option<f64>,
    ceiling: Option<f64>,
    ends: [f64; 2],
    /// A pole lies beyond its end by the least gap, and a learnt multiple of the unit.
    least_gaps: [f64; 2],
    gap_units: [f64; 2],
    /// Quantiles of the data, whose scores are given mean 0 and variance 1.
    nodes: Vec<f64>,
}

impl Column {
    /// The values that a recorded one stands for.
    #[inline]
    pub fn interval(&self, value: f64) -> [f64; 2] {
        let half = 0.5 * self.step;
        match (self.floor, self.ceiling) {
            _ if value.is_nan() => [f64::NEG_INFINITY, f64::INFINITY],
            (Some(floor), _) if value <= floor => [f64::NEG_INFINITY, floor + half],
            (_, Some(ceiling)) if value >= ceiling => [ceiling - half, f64::INFINITY],
            _ => [value - half, value + half],
        }
    }
}

/// The logarithm of each pole's multiple, then the power.
pub type Form = [f64; 3];

pub const LINEAR: Form = [0.0, 0.0, 1.0];

/// One recorded value's scores.
#[derive(Clone, Copy)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    /// The log slope at a point, the log width of a finite interval, and otherwise 0.
    pub ln_jacobian: f64,
}

#[derive(Clone, Copy)]
pub struct Transform<'c> {
    pub column: &'c Column,
    pub form: Form,
    poles: [f64; 2],
    power: f64,
    centre: f64,
    factor: f64,
}

impl<'c> Transform<'c> {
    pub fn new(column: &'c Column, form: Form) -> Self {
        let [low, high] =
            [0, 1].map(|end| column.least_gaps[end] + column.gap_units[end] * form[end].exp());
        let poles = [column.ends[0] - low, column.ends[1] + high];
        // A power this small is as good as a logarithm, and loses no digits that matter.
        let power = form[2].abs().max(1e-3).copysign(form[2]);
        let raw = Self { column, form, poles, power, centre: 0.0, factor: 1.0 };
        let (scores, _) = raw.scores(&column.nodes);
        let centre = scores.iter().sum::<f64>() / scores.len() as f64;
        let squares: f64 = scores.iter().map(|score| (score - centre).powi(2)).sum();
        Self { centre, factor: (scores.len() as f64 / squares).sqrt(), ..raw }
    }

    /// The score and its slope.
    #[inline(always)]
    fn at<S: Isa>(&self, x: F4<S>) -> (F4<S>, F4<S>) {
        let inside = x.max(self.column.ends[0]).min(self.column.ends[1]);
        let (above, below) = (inside - self.poles[0], self.poles[1] - inside);
        let (rising, falling) = ((above.ln() * self.power).exp(), (below.ln() * self.power).exp());
        let slope = rising / above + falling / below;
        let score = slope.mul_add(x - inside, (rising - falling) / self.power);
        ((score - self.centre) * self.factor, slope * self.factor)
    }

    /// Each value's score and log slope. An infinite value keeps its sign.
    fn scores(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let [mut scores, mut ln_slopes] =
            [(); 2].map(|()| Vec::with_capacity(values.len() + LANES));
        vectorised!(|isa| for four in values.chunks(LANES) {
            let (score, slope) =
                self.at(isa.load(std::array::from_fn(|lane| four[lane.min(four.len() - 1)])));
            scores.extend(score.quad());
            ln_slopes.extend(slope.ln().quad());
        });
        scores.truncate(values.len());
        (scores, ln_slopes)
    }

    pub fn intervals(&self, values: impl Iterator<Item = f64> + Clone) -> Vec<Interval> {
        let end = |end: usize| -> Vec<f64> {
            values.clone().map(|value| self.column.interval(value)[end]).collect()
        };
        let (lowers, ln_slopes) = self.scores(&end(0));
        if self.column.step == 0.0 {
            let interval = |((value, score), ln_jacobian): ((f64, f64), f64)| match self
                .column
                .interval(value)
            {
                [lower, upper] if lower == upper => {
                    Interval { lower: score, upper: score, ln_jacobian }
                }
                [_, upper] if upper.is_finite() => {
                    Interval { lower: score, upper: self.score(upper).0, ln_jacobian: 0.0 }
                }
                [_, upper] => Interval { lower: score, upper, ln_jacobian: 0.0 },
            };
            return values.zip(lowers).zip(ln_slopes).map(interval).collect();
        }
        let interval = |(lower, upper): (f64, f64)| {
            let upper = upper.max(lower + 1e-10 * lower.abs().clamp(1.0, 1e100));
            let ln_jacobian = if (upper - lower).is_finite() { (upper - lower).ln() } else { 0.0 };
            Interval { lower, upper, ln_jacobian }
        };
        lowers.into_iter().zip(self.scores(&end(1)).0).map(interval).collect()
    }

    fn score(&self, value: f64) -> (f64, f64) {
        vectorised!(|isa| {
            let (score, slope) = self.at(isa.splat(value));
            (score.quad()[0], slope.quad()[0])
        })
    }

    /// The value that would be recorded for this score.
    pub fn recorded(&self, score: f64) -> f64 {
        let Column { floor, ceiling, ends, .. } = *self.column;
        let (mut bracket, mut value) = ([f64::NEG_INFINITY, f64::INFINITY], score);
        value = value.max(ends[0]).min(ends[1]);
        for _ in 0..100 {
            let (at, slope) = self.score(value);
            if (at - score).abs() < 1e-7 * (1.0 + score.abs()) {
                break;
            }
            bracket[usize::from(at > score)] = value;
            value += (score - at) / slope;
            if !(bracket[0] < value && value < bracket[1]) {
                value = 0.5 * (bracket[0] + bracket[1]);
            }
        }
        value.max(floor.unwrap_or(f64::MIN)).min(ceiling.unwrap_or(f64::MAX))
    }
}
