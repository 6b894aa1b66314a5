//! y ~ Poisson(exp(centre + x′β + N(0, s²))). A row's known offset is its log exposure.

use serde::Deserialize;

use super::{Family, Latent, LnSum, Noise, Observed};
use crate::math::lanes::{F4, Isa};
use crate::math::mixture::Mixture;
use crate::math::special::{ln_gamma, normal_quantile};
use crate::math::{normal, poisson_lognormal};
use crate::random::Stream;
use crate::response::Law;
use crate::{Control, vectorised};

/// Doubles hold every whole number up to here.
const LARGEST: f64 = 9e15;

/// A quantile is found to this share of its distance from the median, where that is over 1.
const QUANTILE_PRECISION: f64 = 1e-3;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    centre: f64,
    /// A mean counts greater rates as this one, or the prior's tail would make it infinite.
    most_rate: f64,
}

impl Counts {
    fn beyond(&self, mixture: &Mixture, count: f64) -> f64 {
        vectorised!(|isa| mixture.average(
            isa,
            #[inline(always)]
            |location, scale| poisson_lognormal::survival(count, location + self.centre, scale)
        ))
    }

    /// The least count that has this probability of not being exceeded.
    fn quantile(&self, mixture: &Mixture, probability: f64) -> f64 {
        let [median, rate] =
            mixture.quantiles([0.5, probability]).map(|at| (self.centre + at).exp().min(LARGEST));
        let z = normal_quantile(probability);
        let distance = (rate - median).hypot(z * median.sqrt());
        let (mut low, mut high) = (-1.0, LARGEST);
        let (mut at, mut step) = (median + distance.copysign(z), (0.03 * distance).max(1.0));
        while high - low > (QUANTILE_PRECISION * distance).max(1.0) {
            at = if low < at.floor() && at < high { at } else { 0.5 * (low + high) }.floor();
            if self.beyond(mixture, at) > 1.0 - probability {
                (low, at) = (at, at + step);
            } else {
                (high, at) = (at, at - step);
            }
            step *= 2.0;
        }
        high
    }
}

impl Family for Counts {
    const IS_NOISY: bool = true;

    fn allows(&self, [count, _]: Observed) -> bool {
        (0.0..LARGEST).contains(&count) && count.fract() == 0.0
    }

    /// The count and its log factorial.
    #[inline(always)]
    fn observe(&self, [count, _]: Observed, _: &[f64]) -> Observed {
        [count, ln_gamma(count + 1.0)]
    }

    #[inline(always)]
    fn add_ln_likelihood<S: Isa>(&self, observed: Observed, latent: Latent<S>, sum: &mut LnSum<S>) {
        let (factor, exponent) =
            poisson_lognormal::split_mass(observed[0], latent.location + self.centre, latent.scale);
        sum.add_split((factor, exponent - observed[1]));
    }

    #[inline(always)]
    fn likelihoods<S: Isa>(&self, observed: [F4<S>; 2], location: F4<S>, spread: f64) -> F4<S> {
        let (centre, spread) = (location + self.centre, location.isa().splat(spread));
        let (factor, exponent) = poisson_lognormal::split_mass(observed[0], centre, spread);
        factor * (exponent - observed[1]).exp()
    }

    #[inline(always)]
    fn draw_latent(
        &self,
        isa: impl Isa,
        [count, _]: Observed,
        location: f64,
        noise: Noise,
        stream: &mut Stream,
    ) -> (f64, f64) {
        let centre = location + self.centre;
        (
            poisson_lognormal::draw_ln_rate(isa, count, centre, noise.spread, stream) - self.centre,
            0.0,
        )
    }

    #[inline(always)]
    fn given_latent(&self, [count, _]: Observed, latent: f64) -> [f64; 3] {
        let rate = (self.centre + latent).exp();
        [count * latent - rate, count - rate, count]
    }

    #[inline(always)]
    fn shape<S: Isa>(&self, slant: F4<S>, ln_exposure: f64) -> F4<S> {
        slant.isa().splat(ln_exposure)
    }

    #[inline(always)]
    fn mean<S: Isa>(&self, latent: Latent<S>, _: &[f64]) -> F4<S> {
        let ln_most = latent.slant + self.most_rate.ln();
        normal::capped_exp_mean(latent.location + self.centre, latent.scale, ln_most)
    }

    #[inline(always)]
    fn survival<S: Isa>(&self, count: f64, latent: Latent<S>, _: &[f64]) -> F4<S> {
        if count < 0.0 {
            return latent.scale.isa().splat(1.0);
        }
        poisson_lognormal::survival(count.min(LARGEST), latent.location + self.centre, latent.scale)
    }

    fn quantiles(&self, law: &mut Law, probabilities: &[f64], out: &mut [f64]) {
        let tail = probabilities.iter().fold(0.5, |tail, &p| p.min(1.0 - p).min(tail));
        let mixture = law.mix_for(tail);
        let highest = (self.centre + mixture.quantile(1.0 - 0.1 * tail)).exp().min(LARGEST);
        let mixture = &mixture.merged((highest + 3.0).sqrt().recip());
        out.iter_mut().zip(probabilities).for_each(|(out, &p)| *out = self.quantile(mixture, p));
    }

    fn densities(&self, law: &mut Law, grid: &[f64], out: &mut [f64], control: &Control) {
        let mixture = law.mix_all();
        for (mass, &count) in out.iter_mut().zip(grid).take_while(|_| control.check().is_ok()) {
            if !self.allows([count; 2]) {
                *mass = 0.0;
                continue;
            }
            let ln_factorial = ln_gamma(count + 1.0);
            *mass = vectorised!(|isa| mixture.average(
                isa,
                #[inline(always)]
                |location, scale| {
                    let (factor, exponent) =
                        poisson_lognormal::split_mass(count, location + self.centre, scale);
                    factor * (exponent - ln_factorial).exp()
                }
            ));
        }
    }
}
