//! Leave-one-out scores by Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and
//! Gabry, 2024), beside the unsmoothed estimate and WAIC.

use rayon::prelude::*;

use crate::error::require;
use crate::math::lanes::{Isa, LANES};
use crate::{Control, Result, vectorised};

/// Subjects gathered together: one cache line of each draw.
const BLOCK: usize = 8;
const SHORTEST_TAIL: usize = 5;
/// Log likelihoods this close are ties.
const ROUNDING: f64 = 1e-9;

/// One subject's estimates of its log predictive density when left out.
#[derive(Clone, Copy, Debug)]
pub struct Pointwise {
    pub smoothed: f64,
    /// The log conditional predictive ordinate.
    pub unsmoothed: f64,
    pub waic: f64,
    /// NaN if fewer than five ratios stand above the rest.
    pub pareto_k: f64,
    /// The effective number of draws behind the unsmoothed weights.
    pub effective_draws: f64,
}

/// `log_likelihood` is (draws, subjects). The tail's length takes the draws as independent.
pub fn leave_one_out(
    log_likelihood: &[f64],
    n: usize,
    control: &Control,
) -> Result<Vec<Pointwise>> {
    let whole = !log_likelihood.is_empty() && log_likelihood.len().is_multiple_of(n);
    require(whole, "the log likelihood needs at least one draw of one subject")?;
    let block = |start: usize| {
        control.check()?;
        let mut columns = vec![Vec::with_capacity(log_likelihood.len() / n); BLOCK.min(n - start)];
        for draw in log_likelihood.chunks_exact(n) {
            columns.iter_mut().zip(&draw[start..]).for_each(|(column, &value)| column.push(value));
        }
        let estimates = columns.iter_mut().map(|column| vectorised!(|isa| pointwise(isa, column)));
        Ok(estimates.collect())
    };
    let blocks: Vec<Vec<_>> =
        (0..n).into_par_iter().step_by(BLOCK).map(block).collect::<Result<_>>()?;
    Ok(blocks.concat())
}

/// Σ of `$term` over a slice, four values at a time.
macro_rules! lane_sum {
    ($isa:ident, $values:expr, |$x:ident| $term:expr) => {{
        let (quads, rest) = $values.as_chunks::<LANES>();
        let mut sums = $isa.splat(0.0);
        for &quad in quads {
            let $x = $isa.load(quad);
            sums += $term;
        }
        let mut sum = sums.sum();
        for &value in rest {
            let $x = $isa.splat(value);
            sum += $term.quad()[0];
        }
        sum
    }};
}

#[inline(always)]
fn pointwise(isa: impl Isa, values: &mut [f64]) -> Pointwise {
    let draws = values.len() as f64;
    let (low, high) = values.iter().fold((values[0], values[0]), |(low, high), &value| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    });
    let mean = lane_sum!(isa, values, |x| x) / draws;
    if !mean.is_finite() {
        let (smoothed, unsmoothed, waic) = (mean, mean, mean);
        return Pointwise { smoothed, unsmoothed, waic, pareto_k: f64::NAN, effective_draws: 0.0 };
    }
    let variance = lane_sum!(isa, values, |x| (x - mean) * (x - mean)) / draws;
    let fitted = high + (lane_sum!(isa, values, |x| (x - high).exp()) / draws).ln();

    // The importance ratios are e^(low − value), so the least values make the tail.
    let length = if draws > 225.0 { 3.0 * draws.sqrt() } else { draws / 5.0 } as usize;
    let cutoff = *values.select_nth_unstable_by(length, f64::total_cmp).1;
    values[..length].sort_unstable_by(|a, b| b.total_cmp(a));
    // A posterior on few partitions repeats its values, and those at the cutoff are no tail.
    let tied = values[..length].partition_point(|value| cutoff - value < ROUNDING);
    let tail = &values[tied..length];
    let total = lane_sum!(isa, values, |x| (low - x).exp());
    let squares = lane_sum!(isa, values, |x| ((low - x) * 2.0).exp());
    let unsmoothed = low + (draws / total).ln();
    let mut result = Pointwise {
        smoothed: unsmoothed,
        unsmoothed,
        waic: fitted - variance,
        pareto_k: f64::NAN,
        effective_draws: total * total / squares,
    };
    if tail.len() < SHORTEST_TAIL {
        return result;
    }
    let floor = (low - cutoff).exp();
    let excesses: Vec<f64> = tail.iter().map(|value| (low - value).exp() - floor).collect();
    let (shape, scale) = fit_pareto(isa, &excesses);
    if !(shape.is_finite() && scale > 0.0) {
        return Pointwise { pareto_k: f64::INFINITY, ..result };
    }
    // Smoothing a tail of a few repeated values would only bias it.
    if 2 * tail.chunk_by(|a, b| a - b < ROUNDING).count() < tail.len() {
        return Pointwise { pareto_k: shape, ..result };
    }
    let (mut weights, mut weighted) = (total, draws - tail.len() as f64);
    for (place, excess) in excesses.iter().enumerate() {
        let ln_survival = (-(place as f64 + 0.5) / tail.len() as f64).ln_1p();
        let smoothed = (floor + scale * (-shape * ln_survival).exp_m1() / shape).min(1.0);
        weights += smoothed - (floor + excess);
        weighted += smoothed / (floor + excess);
    }
    if weighted.is_finite() {
        result.smoothed = low + (weighted / weights).ln();
    }
    Pointwise { pareto_k: shape, ..result }
}

/// The shape and scale of a generalised Pareto law for ascending `excesses` (Zhang and Stephens,
/// 2009), with the shape drawn towards ½ by ten prior observations.
#[inline(always)]
fn fit_pareto(isa: impl Isa, excesses: &[f64]) -> (f64, f64) {
    let n = excesses.len() as f64;
    let points = 30 + n.sqrt() as usize;
    let quartile = excesses[(n / 4.0 + 0.5) as usize - 1];
    let largest = excesses[excesses.len() - 1];
    let mut profile = Vec::with_capacity(points);
    for point in 0..points {
        let spread = 1.0 - (points as f64 / (point as f64 + 0.5)).sqrt();
        let rate = 1.0 / largest + spread / (3.0 * quartile);
        let shape = mean_log(isa, excesses, rate);
        profile.push((rate, n * ((-rate / shape).ln() - shape - 1.0)));
    }
    profile.retain(|point| point.1.is_finite());
    let top = profile.iter().fold(f64::NEG_INFINITY, |top, point| top.max(point.1));
    let (weighted, total) = profile.iter().fold((0.0, 0.0), |(weighted, total), (rate, height)| {
        let weight = (height - top).exp();
        (weighted + weight * rate, total + weight)
    });
    let rate = weighted / total;
    let shape = mean_log(isa, excesses, rate);
    ((n * shape + 5.0) / (n + 10.0), -shape / rate)
}

#[inline(always)]
fn mean_log(isa: impl Isa, excesses: &[f64], rate: f64) -> f64 {
    lane_sum!(isa, excesses, |x| x.mul_add(-rate, 1.0).ln()) / excesses.len() as f64
}
