//! The level is the interval between cut points that holds x′β + N(0, 1). The probit has two.

use serde::Deserialize;

use super::{Family, Latent, LnSum, Noise, Observed, gaussian};
use crate::math::lanes::{F4, Isa, LANES};
use crate::math::{normal, slice, truncated};
use crate::random::Stream;
use crate::vectorised;

/// A record is the index of its level.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ordinal {
    /// What each level counts for in the mean.
    values: Vec<f64>,
}

impl Family for Ordinal {
    const HAS_NOISE: bool = false;
    const OWN: &'static str = "cuts";

    fn allows(&self, [level, _]: Observed) -> bool {
        self.values.len() >= 2 && (0.0..self.values.len() as f64).contains(&level)
    }

    fn starting_own(&self) -> Vec<f64> {
        let levels = self.values.len();
        (1..levels).map(|cut| 3.0 * (cut - 1) as f64 / levels as f64).collect()
    }

    /// The first cut point is 0.
    fn learns_own(&self) -> bool {
        self.values.len() > 2
    }

    fn update_own(&self, cuts: &mut [f64], rows: &[(Observed, f64, Noise)], stream: &mut Stream) {
        let mut locations = vec![Vec::new(); self.values.len()];
        rows.iter().for_each(|&([level, _], location, _)| locations[level as usize].push(location));
        update_cuts(cuts, &locations, stream);
    }

    #[inline(always)]
    fn observe(&self, [level, _]: Observed, cuts: &[f64]) -> Observed {
        limits(cuts, level as usize).into()
    }

    #[inline(always)]
    fn add_ln_likelihood<S: Isa>(&self, observed: Observed, latent: Latent<S>, sum: &mut LnSum<S>) {
        gaussian::add_ln_likelihood(observed, latent, sum);
    }

    #[inline(always)]
    fn draw_latent(
        &self,
        _: impl Isa,
        [lower, upper]: Observed,
        location: f64,
        _: Noise,
        stream: &mut Stream,
    ) -> (f64, f64) {
        (location + truncated::between(lower - location, upper - location, stream), 0.0)
    }

    #[inline(always)]
    fn mean<S: Isa>(&self, latent: Latent<S>, cuts: &[f64]) -> F4<S> {
        let mut mean = latent.location.isa().splat(self.values[0]);
        for (level, pair) in self.values.windows(2).enumerate() {
            mean = self.survival(level as f64, latent, cuts).mul_add(pair[1] - pair[0], mean);
        }
        mean
    }

    #[inline(always)]
    fn survival<S: Isa>(&self, level: f64, latent: Latent<S>, cuts: &[f64]) -> F4<S> {
        match cuts.get(level as usize) {
            Some(&cut) if level >= 0.0 => normal::cdf((latent.location - cut) / latent.scale),
            _ => latent.location.isa().splat(if level < 0.0 { 1.0 } else { 0.0 }),
        }
    }
}

/// Stands for an infinite limit where a finite one is needed.
const FAR: f64 = 1e4;

/// The interval of the latent value that gives this level.
#[inline]
fn limits(cuts: &[f64], level: usize) -> (f64, f64) {
    let lower = level.checked_sub(1).map_or(f64::NEG_INFINITY, |below| cuts[below]);
    (lower, cuts.get(level).copied().unwrap_or(f64::INFINITY))
}

/// Draws each cut point but the first, which is 0, with the latent values integrated out.
/// The steps between cut points are standard exponential. `locations` is by level.
fn update_cuts(cuts: &mut [f64], locations: &[Vec<f64>], stream: &mut Stream) {
    for index in 1..cuts.len() {
        let (floor, ceiling) = (cuts[index - 1], limits(cuts, index + 1).1);
        let (below, above) = (&locations[index], &locations[index + 1]);
        let ln_density = |cut: f64| {
            if cut <= floor || cut >= ceiling {
                return f64::NEG_INFINITY;
            }
            let ln_prior = if ceiling.is_infinite() { -cut } else { 0.0 };
            let sides = [(below, floor, cut), (above, cut, ceiling.min(cut + FAR))];
            let side = |(locations, lower, upper): (&Vec<f64>, f64, f64)| {
                vectorised!(|isa| ln_probability(isa, locations, lower, upper))
            };
            ln_prior + sides.map(side).iter().sum::<f64>()
        };
        let width = 4.0 / ((below.len() + above.len() + 1) as f64).sqrt();
        cuts[index] = slice::update(cuts[index], width, stream, ln_density);
    }
}

#[inline(always)]
fn ln_probability(isa: impl Isa, locations: &[f64], lower: f64, upper: f64) -> f64 {
    let mut total = isa.splat(0.0);
    for chunk in locations.chunks(LANES) {
        let mut padded = [0.0; LANES];
        padded[..chunk.len()].copy_from_slice(chunk);
        let (location, is_filled) =
            (isa.load(padded), isa.load([0.0, 1.0, 2.0, 3.0]).below(chunk.len() as f64));
        total += is_filled.select(normal::ln_between(lower - location, upper - location), 0.0);
    }
    total.sum()
}
