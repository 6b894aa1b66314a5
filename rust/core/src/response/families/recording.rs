//! From a continuous latent value to the number that is recorded, as far as means need it.

use serde::Deserialize;

use crate::math::lanes::{F4, Isa};
use crate::math::normal;
use crate::math::special::LN_SQRT_TAU;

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

    /// The mean of the lesser of the unrounded response and `limit`.
    #[inline(always)]
    fn mean_up_to<S: Isa>(&self, limit: f64, centre: F4<S>, spread: F4<S>) -> F4<S> {
        if self.is_log {
            let z = (limit.ln() - centre) / spread;
            let (factor, exponent) = normal::split_cdf(z - spread);
            let below = (spread.mul_add(0.5 * spread, centre) + exponent).min(700.0).exp() * factor;
            return normal::cdf(-z).mul_add(limit, below).min(limit);
        }
        let z = (limit - centre) / spread;
        limit - spread * z.mul_add(normal::cdf(z), z.mul_add(-0.5 * z, -LN_SQRT_TAU).exp())
    }
}
