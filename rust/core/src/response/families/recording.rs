//! From a continuous latent value to the number that is recorded, as far as means need it.

use serde::Deserialize;

use super::Latent;
use crate::math::lanes::{F4, Isa};
use crate::math::special::LN_SQRT_TAU;
use crate::math::{normal, skew_normal};

/// The mean of what follows a wait counts values up to at least this many times the wait.
const REACH: f64 = 10.0;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    /// The response, or its logarithm, is `centre` + `scale` × the latent value.
    centre: f64,
    scale: f64,
    is_log: bool,
    /// In the data's units. Values beyond these count as these.
    floor: Option<f64>,
    ceiling: Option<f64>,
    /// For a response with few values, whose least is the floor: each latent value at which the
    /// record rises, and by how much.
    steps: Vec<[f64; 2]>,
}

impl Recording {
    pub fn restore(&self, latent: f64) -> f64 {
        let value = self.centre + self.scale * latent;
        if self.is_log { value.exp() } else { value }
    }

    /// The mean record, if the latent value is normal.
    #[inline(always)]
    pub fn mean<S: Isa>(&self, location: F4<S>, spread: F4<S>) -> F4<S> {
        if !self.steps.is_empty() {
            let (mut mean, inverse) =
                (location.isa().splat(self.floor.unwrap_or(0.0)), 1.0 / spread);
            for &[edge, rise] in &self.steps {
                mean = normal::cdf((location - edge) * inverse).mul_add(rise, mean);
            }
            return mean;
        }
        let (centre, spread) = (location.mul_add(self.scale, self.centre), spread * self.scale);
        let mut mean = match self.ceiling {
            Some(ceiling) => self.mean_up_to(ceiling, centre, spread),
            None if self.is_log => spread.mul_add(0.5 * spread, centre).min(700.0).exp(),
            None => centre,
        };
        if let Some(floor) = self.floor {
            mean = (mean + floor - self.mean_up_to(floor, centre, spread)).max(floor);
        }
        mean
    }

    /// The mean record of a skew-normal latent value, if the scale is logarithmic and has no steps.
    #[inline(always)]
    pub fn mean_on_log_scale<S: Isa>(&self, latent: Latent<S>) -> Option<F4<S>> {
        let ceiling = self.ceiling.filter(|_| self.is_log && self.steps.is_empty())?;
        let Some(floor) = self.floor.filter(|&floor| floor > 0.0) else {
            return Some(self.partial_mean(f64::NEG_INFINITY, ceiling, latent));
        };
        let lower = (floor.ln() - self.centre) / self.scale;
        let above = skew_normal::survival((lower - latent.location) / latent.scale, latent.slant);
        Some((1.0 - above).mul_add(floor, self.partial_mean(lower, ceiling, latent)))
    }

    /// The mean of an unrounded time, which counts as 0 unless its latent value exceeds `lower`.
    #[inline(always)]
    pub fn mean_beyond<S: Isa>(&self, lower: f64, latent: Latent<S>) -> F4<S> {
        let ceiling = self.ceiling.unwrap_or(1e300).max(REACH * self.restore(lower));
        self.partial_mean(lower, ceiling, latent)
    }

    #[inline(always)]
    fn partial_mean<S: Isa>(&self, lower: f64, ceiling: f64, latent: Latent<S>) -> F4<S> {
        let Latent { location, scale, slant } = latent;
        let (centre, spread) = (location.mul_add(self.scale, self.centre), scale * self.scale);
        let limits = [(lower - location) / scale, (ceiling.ln() - centre) / spread];
        let below = skew_normal::exp_integral(limits, centre, spread, slant);
        if !limits[1].below(7.5).any() {
            return below;
        }
        skew_normal::survival(limits[1], slant).mul_add(ceiling, below)
    }

    /// The mean of the lesser of the unrounded response and `limit`.
    #[inline(always)]
    fn mean_up_to<S: Isa>(&self, limit: f64, centre: F4<S>, spread: F4<S>) -> F4<S> {
        if self.is_log {
            return normal::capped_exp_mean(centre, spread, centre.isa().splat(limit.ln()));
        }
        let z = (limit - centre) / spread;
        limit - spread * z.mul_add(normal::cdf(z), z.mul_add(-0.5 * z, -LN_SQRT_TAU).exp())
    }
}
