//! The likelihood and predictions of a binary response, whose Σ y counts the events at each value.

use rayon::prelude::*;

use super::draws::{Draw, Draws};
use super::model::{Model, joining};
use super::predict::{Spot, in_chunks};
use super::{Polynomial, dot};
use crate::math::lanes::{Isa, LANES};
use crate::math::normal;
use crate::math::special::{normal_cdf, normal_quantile};
use crate::{Control, Result, vectorised};

/// The number of points that stand for each normal law of a new run, in a band.
const PRIOR_POINTS: usize = 64;

/// The linear predictor of a draw's run at `x`.
pub(super) fn predictor(model: &Model, draw: &Draw, run: usize, x: f64) -> f64 {
    let (start, end) = draw.run(run);
    dot(&draw.coefficients[run], &model.frame(start, end).row(x))
}

/// The weight, mean and variance of each normal law of the linear predictor in a new run at `x`.
pub(super) fn alone(model: &Model, x: f64) -> Vec<(f64, f64, f64)> {
    let project = |law: &super::law::Law| {
        let (mean, variance) = law.project(&law.frame.row(x));
        (law.weight, mean, variance)
    };
    model.laws_alone(x).iter().map(project).collect()
}

/// The probability of the event, and the limits of its credible band, at each `x`.
pub fn predict(
    model: &Model,
    draws: &Draws,
    x: &[f64],
    level: f64,
    control: &Control,
) -> Result<Vec<[f64; 3]>> {
    let draws = draws.each();
    let spots: Vec<_> = x.par_iter().map(|&x| Spot::new(model, x)).collect();
    in_chunks(&spots, control, |spots| {
        spots.iter().map(|spot| predict_at(model, &draws, spot, level)).collect()
    })
}

fn predict_at(model: &Model, draws: &[Draw], spot: &Spot, level: f64) -> [f64; 3] {
    let (mut points, mut opening) = (Vec::with_capacity(draws.len() + 8), 0.0);
    for draw in draws {
        let right = draw.holding(spot.index);
        let at_boundary =
            !spot.is_seen && (right == draw.ends.len() || draw.run(right).0 == spot.index);
        let left = if at_boundary { right.saturating_sub(1) } else { right };
        for run in left..draw.ends.len().min(right + 1) {
            let (start, end) = draw.run(run);
            let weight = if spot.is_seen { 1.0 } else { joining(end - start) };
            points.push((predictor(model, draw, run, spot.x), weight));
        }
        if at_boundary {
            opening += model.opening(draw.ends.len()) + model.drift(spot.x, draw.ends.len() as f64);
        }
    }
    let joined: f64 = points.iter().map(|point| point.1).sum();
    let mut events = vectorised!(|isa| weighted_cdf(isa, &points));
    if opening > 0.0 {
        let curve = (events / joined).clamp(1e-12, 1.0 - 1e-12);
        for (weight, mean, variance) in alone(model, spot.x) {
            let spread = (1.0 + variance).sqrt();
            let mean =
                if model.prior.margin.is_some() { normal_quantile(curve) * spread } else { mean };
            events += opening * weight * normal_cdf(mean / spread);
            points.extend((0..PRIOR_POINTS).map(|i| {
                let z = normal_quantile((i as f64 + 0.5) / PRIOR_POINTS as f64);
                (mean + z * variance.sqrt(), opening * weight / PRIOR_POINTS as f64)
            }));
        }
    }
    let total = joined + opening;
    let [lower, upper] =
        [1.0 - level, 1.0 + level].map(|p| normal_cdf(select(&mut points, 0.5 * p * total)));
    [(events / total).clamp(0.0, 1.0), lower, upper]
}

#[inline(always)]
fn weighted_cdf(isa: impl Isa, points: &[(f64, f64)]) -> f64 {
    let mut sum = isa.splat(0.0);
    for chunk in points.chunks(LANES) {
        let (mut values, mut weights) = ([0.0; LANES], [0.0; LANES]);
        for (lane, point) in chunk.iter().enumerate() {
            (values[lane], weights[lane]) = *point;
        }
        sum += normal::cdf(isa.load(values)) * weights;
    }
    sum.sum()
}

/// The least of the weighted values with a weight of `target` at or below it.
pub(super) fn select(points: &mut [(f64, f64)], target: f64) -> f64 {
    let (below, middle, above) =
        points.select_nth_unstable_by(points.len() / 2, |a, b| a.0.total_cmp(&b.0));
    let weight: f64 = below.iter().map(|point| point.1).sum();
    if target <= weight && !below.is_empty() {
        select(below, target)
    } else if target <= weight + middle.1 || above.is_empty() {
        middle.0
    } else {
        select(above, target - weight - middle.1)
    }
}

/// The log probability of a run's responses.
pub(super) fn ln_likelihood(model: &Model, (start, end): (usize, usize), beta: &Polynomial) -> f64 {
    let (series, frame) = (&model.series, model.frame(start, end));
    let chunks = series.x[start..end].chunks(LANES).zip(series.totals[start..end].chunks(LANES));
    vectorised!(|isa| {
        let mut sum = isa.splat(0.0);
        for (x, totals) in chunks {
            // The rows of the commoner outcome, then any others.
            let [mut variable, mut side, mut most, mut rest] = [[0.0; LANES]; 4];
            for (lane, (&x, &[count, events, _])) in x.iter().zip(totals).enumerate() {
                variable[lane] = frame.variable(x);
                (side[lane], most[lane]) =
                    (1f64.copysign(events - 0.5 * count), events.max(count - events));
                rest[lane] = count - most[lane];
            }
            let mut mean = isa.splat(0.0);
            for &coefficient in beta[..series.terms].iter().rev() {
                mean = mean.mul_add(variable, coefficient);
            }
            sum += normal::ln_cdf(mean * side) * most;
            if isa.load(rest).above(0.0).any() {
                sum += normal::ln_cdf(-mean * side) * rest;
            }
        }
        sum.sum()
    })
}
