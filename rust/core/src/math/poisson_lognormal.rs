//! The law of a Poisson count whose log rate is normal.
//!
//! Its integrals use the trapezoid rule, whose error falls exponentially for such smooth
//! integrands (Trefethen and Weideman, 2014). Masses are right to a relative 1e-5, and
//! probabilities of exceeding a count to an absolute 1e-5.

use rand::RngExt;
use rand_distr::Exp1;

use super::lanes::{F4, Isa, Operand};
use super::normal;
use super::special::LN_SQRT_TAU;
use crate::random::Stream;

/// A sum stops where its terms fall below this share of the largest.
const NEGLIGIBLE: f64 = 1e-7;
const MOST_NODES: usize = 400;

/// From this count, a Poisson's tail comes from an expansion in place of a sum.
const LARGE: f64 = 32.0;

/// The peak of the log rate's density given a count.
#[derive(Clone, Copy)]
struct Mode<S: Isa> {
    ln_rate: F4<S>,
    rate: F4<S>,
    /// That of the log rate's prior.
    precision: F4<S>,
}

impl<S: Isa> Mode<S> {
    #[inline(always)]
    fn new(count: impl Operand<S>, centre: F4<S>, spread: F4<S>) -> Self {
        // The rate times the variance solves ω + ln ω = level, which is Wright's omega function.
        let variance = (spread * spread).max(1e-12).min(1e12);
        let level = (variance.mul_add(count, centre) + variance.ln()).max(-600.0);
        let small = (-level.abs()).exp();
        let mut omega = level.below(-2.0).select(small, level.max(0.0) + (1.0 + small).ln());
        for _ in 0..4 {
            omega = omega / (1.0 + omega) * (1.0 + level - omega.ln());
        }
        let rate = omega / variance;
        Self { ln_rate: rate.ln(), rate, precision: 1.0 / variance }
    }

    /// The log density at an `offset` from the peak, whose exponential is `growth`, less that there.
    #[inline(always)]
    fn fall(self, offset: F4<S>, growth: F4<S>) -> F4<S> {
        -self.rate.mul_add(growth - 1.0 - offset, 0.5 * self.precision * offset * offset)
    }
}

/// A step that resolves both a peak of this curvature and the edge of e^(−e^t).
#[inline(always)]
fn step_for<S: Isa>(curvature: F4<S>) -> F4<S> {
    1.0 / curvature.mul_add(0.85, 2.8).sqrt()
}

/// The probability of `count`, times its factorial, as `(factor, exponent)`.
#[inline(always)]
pub fn split_mass<S: Isa>(count: impl Operand<S>, centre: F4<S>, spread: F4<S>) -> (F4<S>, F4<S>) {
    let (isa, centre) = (centre.isa(), centre.max(-500.0).min(500.0));
    let mode = Mode::new(count, centre, spread);
    let curvature = mode.rate + mode.precision;
    let step = step_for(curvature).max(0.02 / curvature.sqrt()).min(100.0);
    let (ratio, mut sum) = (step.exp(), isa.splat(1.0));
    let (inverse, mut offset, mut up, mut down) = (1.0 / ratio, isa.splat(0.0), sum, sum);
    for _ in 0..MOST_NODES {
        (offset, up, down) = (offset + step, (up * ratio).min(1e280), (down * inverse).max(1e-200));
        let terms = mode.fall(offset, up).exp() + mode.fall(-offset, down).exp();
        sum += terms;
        if !terms.above(100.0 * NEGLIGIBLE).any() {
            break;
        }
    }
    let away = mode.ln_rate - centre;
    let peak = mode.ln_rate * count - mode.rate - 0.5 * mode.precision * away * away;
    (sum * step * mode.precision.sqrt(), peak - LN_SQRT_TAU)
}

/// An exact draw of the log rate given its count. The density is log-concave, so its peak and a
/// tangent on each side make an envelope.
#[inline(always)]
pub fn draw_ln_rate(
    isa: impl Isa,
    count: f64,
    centre: f64,
    spread: f64,
    stream: &mut Stream,
) -> f64 {
    let mode = Mode::new(count, isa.splat(centre.clamp(-500.0, 500.0)), isa.splat(spread));
    let reach = (2.0 / (mode.rate + mode.precision)).sqrt();
    let touches = (reach * [-1.0, 1.0, 1.0, 1.0]).min((2.0 + 2.0 / mode.rate).ln());
    let growth = touches.exp();
    let slopes = -mode.rate.mul_add(growth - 1.0, mode.precision * touches);
    let [left, right, ..] = (touches - mode.fall(touches, growth) / slopes).quad();
    let [left_tail, right_tail, ..] = (1.0 / slopes.abs()).quad();
    let total = left_tail + (right - left) + right_tail;
    if !total.is_finite() {
        return centre;
    }
    loop {
        let mut offset = left - left_tail + total * stream.random::<f64>();
        let mut depth = 0.0;
        if !(left..right).contains(&offset) {
            depth = stream.sample(Exp1);
            offset =
                if offset < left { left - depth * left_tail } else { right + depth * right_tail };
        }
        let fall = mode.fall(isa.splat(offset), isa.splat(offset.min(600.0)).exp()).quad()[0];
        if -fall - depth <= stream.sample(Exp1) {
            return mode.ln_rate.quad()[0] + offset;
        }
    }
}

/// P(Y > `count`) for a Poisson Y. For large counts it is Temme's (1979) uniform expansion.
#[inline(always)]
fn poisson_survival<S: Isa>(count: f64, ln_rate: F4<S>) -> F4<S> {
    if count < LARGE {
        let (rate, mut sum) = (ln_rate.min(6.0).exp(), ln_rate.isa().splat(1.0));
        for term in (1..=count as u32).rev() {
            sum = (rate * f64::from(term).recip()).mul_add(sum, 1.0);
        }
        return (1.0 - sum * (-rate).exp()).max(0.0);
    }
    let shape = count + 1.0;
    let u = (ln_rate - shape.ln()).min(2.0);
    let size = (2.0 * (u.exp() - 1.0 - u)).max(0.0).sqrt();
    let near = u * u.mul_add(u.mul_add(1.0 / 36.0, 1.0 / 6.0), 1.0);
    let eta = u.abs().below(0.005).select(near, u.below(0.0).select(-size, size)).max(-3.0);
    let series = [
        [-1.0 / 3.0 - 1.0 / (540.0 * shape), 1.0 / 12.0 - 1.0 / (288.0 * shape)],
        [-2.0 / 135.0 + 1.0 / (378.0 * shape), 1.0 / 864.0],
    ];
    let z = eta * shape.sqrt();
    let height = z.mul_add(-0.5 * z, -LN_SQRT_TAU).exp() / shape.sqrt();
    (normal::cdf(z) - height * eta.polynomial(&series)).max(0.0)
}

/// P(Y > `count`), which is the chance that the rate exceeds a gamma variate of shape `count` + 1.
/// The sum runs over whichever of the two has the narrower logarithm.
#[inline(always)]
pub fn survival<S: Isa>(count: f64, centre: F4<S>, spread: F4<S>) -> F4<S> {
    let (isa, shape) = (centre.isa(), count + 1.0);
    let width = (shape + 3.0).sqrt().recip();
    let [mut over_rate, mut over_gamma] = [isa.splat(0.0); 2];
    if spread.below(1.001 * width).any() {
        // The weights are those of the normal density, 0.8 apart.
        let (mut weight, mut ratio) = (0.8 * (-LN_SQRT_TAU).exp(), (-0.32f64).exp());
        for node in 0..13 {
            let z = 0.8 * f64::from((node + 1) / 2) * f64::from(1 - 2 * (node % 2));
            if node % 2 == 1 {
                (weight, ratio) = (weight * ratio, ratio * (-0.64f64).exp());
            }
            over_rate += poisson_survival(count, spread.mul_add(z, centre)) * weight;
        }
    }
    if spread.above(width).any() {
        let (inverse, excess, mut total) = (1.0 / spread, centre - shape.ln(), isa.splat(0.0));
        for (first, step) in [(0, 0.8 * width), (1, -0.8 * width)] {
            let rise = step.exp_m1();
            let mut grown = if first == 0 { 0.0 } else { rise };
            for node in first..MOST_NODES {
                let offset = step * node as f64;
                let weight = isa.splat(shape * (offset - grown)).exp();
                if weight.below(10.0 * NEGLIGIBLE).any() {
                    break;
                }
                (total, grown) = (total + weight, grown + rise + grown * rise);
                over_gamma += normal::cdf((excess - offset) * inverse) * weight;
            }
        }
        over_gamma = over_gamma / total;
    }
    spread.above(width).select(over_gamma, over_rate).min(1.0)
}

#[cfg(test)]
mod tests {
    use pulp::Scalar256b as Plain;
    use statrs::function::gamma::gamma_lr;

    use super::*;
    use crate::math::special::{ln_gamma, ln_sum_exp};
    use crate::testing::assert_follows;

    /// Counts, centres and spreads from tiny to huge, some of them far from one another.
    fn cases() -> impl Iterator<Item = (f64, f64, f64)> {
        [0.0, 1.0, 4.0, 31.0, 32.0, 900.0].into_iter().flat_map(|count: f64| {
            let around = move |spread: f64| {
                let unit = spread.hypot((count + 1.0).sqrt().recip());
                [-4.0, -0.5, 2.0].map(|away| (count, (count + 1.0).ln() + away * unit, spread))
            };
            [0.003, 0.03, 0.17, 0.45, 1.0, 6.0].into_iter().flat_map(around)
        })
    }

    /// A fine grid of log rates, each with the logarithm of its prior probability.
    fn grid(centre: f64, spread: f64) -> impl Iterator<Item = (f64, f64)> + Clone {
        const STEP: f64 = 1e-3;
        (-10_000..10_000)
            .map(|node| STEP * f64::from(node))
            .map(move |z| (centre + spread * z, STEP.ln() - 0.5 * z * z - LN_SQRT_TAU))
    }

    #[test]
    fn masses_and_tails_match_fine_integrals() {
        for (count, centre, spread) in cases() {
            let (lanes, grid) = ([centre, spread].map(|x| Plain.splat(x)), grid(centre, spread));
            let (factor, exponent) = split_mass(count, lanes[0], lanes[1]);
            let exact = ln_sum_exp(grid.clone().map(|(t, prior)| prior + count * t - t.exp()));
            let error = (factor.ln() + exponent).quad()[0] - exact;
            assert!(error.abs() < 1e-5, "{count} {centre} {spread}: mass is off by {error}");
            let tail = |(t, prior): (f64, f64)| prior.exp() * gamma_lr(count + 1.0, t.exp());
            let error = survival(count, lanes[0], lanes[1]).quad()[0] - grid.map(tail).sum::<f64>();
            assert!(error.abs() < 1e-5, "{count} {centre} {spread}: tail is off by {error}");
        }
    }

    #[test]
    fn draws_follow_the_law_of_the_log_rate() {
        let mut stream = crate::random::stream(5, 0);
        for (count, centre, spread) in cases().step_by(5).filter(|case| case.0 < 100.0) {
            let mut total = 0.0;
            let (points, below): (Vec<f64>, Vec<f64>) = grid(centre, spread)
                .map(|(t, prior)| {
                    let mass = (prior + count * t - t.exp() - ln_gamma(count + 1.0)).exp();
                    total += mass;
                    (t, total)
                })
                .unzip();
            let cdf = |t: f64| below[points.partition_point(|&point| point < t) - 1] / total;
            assert_follows(|| draw_ln_rate(Plain, count, centre, spread, &mut stream), cdf);
        }
    }
}
