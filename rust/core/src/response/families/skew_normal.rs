//! y = x′β + ψ |N(0, 1)| + N(0, s²), seen exactly or only as far as an interval that holds it.

use std::f64::consts::{FRAC_2_PI, LN_2};

use serde::Deserialize;

use super::recording::Recording;
use super::{Family, Latent, LnSum, Noise, Observed};
use crate::math::lanes::{F4, Isa};
use crate::math::mixture::Kernel;
use crate::math::special::LN_SQRT_TAU;
use crate::math::{normal, skew_normal, truncated};
use crate::random::Stream;

#[derive(Clone, Debug, Deserialize)]
pub struct SkewNormal(Recording);

impl Family for SkewNormal {
    const HAS_SKEW: bool = true;
    const KERNEL: Kernel = Kernel::SkewNormal;

    #[inline(always)]
    fn add_ln_likelihood<S: Isa>(
        &self,
        [lower, upper]: Observed,
        latent: Latent<S>,
        sum: &mut LnSum<S>,
    ) {
        let (inverse, slant) = (1.0 / latent.scale, latent.slant);
        let (low, high) =
            ((lower - latent.location) * inverse, (upper - latent.location) * inverse);
        match (lower.is_finite(), upper.is_finite()) {
            _ if lower == upper => {
                let (factor, exponent) = normal::split_cdf(low * slant);
                sum.add_split((
                    factor * inverse,
                    exponent + low.mul_add(-0.5 * low, LN_2 - LN_SQRT_TAU),
                ));
            }
            (true, true) => sum.add(skew_normal::ln_between(low, high, slant)),
            (true, false) => sum.add(skew_normal::ln_survival(low, slant)),
            (false, true) => sum.add(skew_normal::ln_survival(-high, -slant)),
            (false, false) => {}
        }
    }

    #[inline(always)]
    fn draw_latent(
        &self,
        isa: impl Isa,
        observed: Observed,
        location: f64,
        noise: Noise,
        stream: &mut Stream,
    ) -> (f64, f64) {
        let Noise { skew, spread } = noise;
        let (scale, mut residual) =
            ((skew * skew + spread * spread).sqrt(), observed[0] - location);
        if observed[0] != observed[1] {
            let [low, high] = observed.map(|limit| (limit - location) / scale);
            residual = scale * skew_normal::draw_between(isa, low, high, skew / spread, stream);
        }
        let centre = residual * (skew / (scale * spread));
        (location + residual, spread / scale * (centre + truncated::above(-centre, stream)))
    }

    /// For a record with steps, or with ends on its own scale, it is that of the normal with the
    /// same two moments.
    #[inline(always)]
    fn mean<S: Isa>(&self, latent: Latent<S>, _: &[f64]) -> F4<S> {
        if let Some(mean) = self.0.mean_on_log_scale(latent) {
            return mean;
        }
        let shift = latent.slant * (FRAC_2_PI / latent.slant.mul_add(latent.slant, 1.0)).sqrt();
        let spread = latent.scale * shift.mul_add(-shift, 1.0).sqrt();
        self.0.mean(shift.mul_add(latent.scale, latent.location), spread)
    }

    fn recording(&self) -> Option<&Recording> {
        Some(&self.0)
    }
}
