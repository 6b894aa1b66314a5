//! y = x′β + N(0, s²), seen exactly or only as far as an interval that holds it.

use serde::Deserialize;

use super::recording::Recording;
use super::{Family, Latent, LnSum, Noise, Observed};
use crate::math::lanes::{F4, Isa};
use crate::math::special::LN_SQRT_TAU;
use crate::math::{normal, truncated};
use crate::random::Stream;

#[derive(Clone, Debug, Deserialize)]
pub struct Gaussian(Recording);

/// Adds the log density of a normal value, or the log probability of its interval.
#[inline(always)]
pub fn add_ln_likelihood<S: Isa>([lower, upper]: Observed, latent: Latent<S>, sum: &mut LnSum<S>) {
    let inverse = 1.0 / latent.scale;
    let (low, high) = ((lower - latent.location) * inverse, (upper - latent.location) * inverse);
    match (lower.is_finite(), upper.is_finite()) {
        _ if lower == upper => sum.add_split((inverse, low.mul_add(-0.5 * low, -LN_SQRT_TAU))),
        (true, true) => sum.add(normal::ln_between(low, high)),
        (true, false) => sum.add_split(normal::split_cdf(-low)),
        (false, true) => sum.add_split(normal::split_cdf(high)),
        (false, false) => {}
    }
}

/// The densities of normal values, or the probabilities of their intervals.
#[inline(always)]
pub fn likelihoods<S: Isa>([lower, upper]: [F4<S>; 2], location: F4<S>, spread: f64) -> F4<S> {
    let (inverse, is_interval) = (spread.recip(), lower.below(upper));
    let (low, high) = ((lower - location) * inverse, (upper - location) * inverse);
    let mut likelihood = location.isa().splat(0.0);
    if is_interval.any() {
        likelihood = normal::between(low, high);
    }
    if is_interval.lanes().0 != 0b1111 {
        let density = low.mul_add(-0.5 * low, -LN_SQRT_TAU).exp() * inverse;
        likelihood = is_interval.select(likelihood, density);
    }
    likelihood
}

impl Family for Gaussian {
    const IS_CONJUGATE: bool = true;

    #[inline(always)]
    fn add_ln_likelihood<S: Isa>(&self, observed: Observed, latent: Latent<S>, sum: &mut LnSum<S>) {
        add_ln_likelihood(observed, latent, sum);
    }

    #[inline(always)]
    fn draw_latent(
        &self,
        _: impl Isa,
        observed: Observed,
        location: f64,
        noise: Noise,
        stream: &mut Stream,
    ) -> (f64, f64) {
        if observed[0] == observed[1] {
            return (observed[0], 0.0);
        }
        let [low, high] = observed.map(|limit| (limit - location) / noise.spread);
        (location + noise.spread * truncated::between(low, high, stream), 0.0)
    }

    #[inline(always)]
    fn mean<S: Isa>(&self, latent: Latent<S>, _: &[f64]) -> F4<S> {
        self.0.mean(latent.location, latent.scale)
    }

    fn recording(&self) -> Option<&Recording> {
        Some(&self.0)
    }
}
