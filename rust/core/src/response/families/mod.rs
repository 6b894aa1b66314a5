//! How a recorded response arises from a latent Gaussian regression. Each family is one file.

mod counts;
mod gaussian;
mod ordinal;
mod recording;
mod skew_normal;

use serde::Deserialize;

pub use counts::Counts;
pub use gaussian::Gaussian;
pub use ordinal::Ordinal;
pub use skew_normal::SkewNormal;

use super::regression::{self, Regression};
use super::{Law, Response};
use crate::math::LnSum;
use crate::math::lanes::{F4, Isa};
use crate::math::mixture::Kernel;
use crate::random::Stream;
use crate::table::Inputs;
use crate::{Control, Result};
use recording::Recording;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settings {
    Gaussian(Gaussian),
    SkewNormal(SkewNormal),
    Ordinal(Ordinal),
    Counts(Counts),
}

impl Settings {
    pub fn regression(
        self,
        settings: regression::Settings,
        inputs: &Inputs,
    ) -> Result<Box<dyn Response>> {
        Ok(match self {
            Self::Gaussian(family) => Box::new(Regression::new(family, settings, inputs)?),
            Self::SkewNormal(family) => Box::new(Regression::new(family, settings, inputs)?),
            Self::Ordinal(family) => Box::new(Regression::new(family, settings, inputs)?),
            Self::Counts(family) => Box::new(Regression::new(family, settings, inputs)?),
        })
    }
}

/// What is known of one row's response. Usually it is a lower and an upper limit, which are equal
/// for an exact value.
pub type Observed = [f64; 2];

/// The law of a row's latent value in four clusters.
#[derive(Clone, Copy)]
pub struct Latent<S: Isa> {
    pub location: F4<S>,
    pub scale: F4<S>,
    /// ψ over the noise's standard deviation, or 0. In a prediction it is [`Family::shape`].
    pub slant: F4<S>,
}

/// One cluster's noise: `skew` |N(0, 1)| + `spread` N(0, 1).
#[derive(Clone, Copy)]
pub struct Noise {
    pub skew: f64,
    pub spread: f64,
}

pub trait Family: Clone + Send + Sync + 'static {
    /// Whether the noise's variance is unknown. Otherwise it is 1.
    const HAS_NOISE: bool = true;
    /// Whether each cluster has a ψ after its coefficients.
    const HAS_SKEW: bool = false;
    /// Whether an exact value is the latent value itself, so that the sweep can be collapsed.
    const IS_CONJUGATE: bool = false;
    /// Whether a record is random given its latent value, as [`Self::given_latent`] describes.
    const IS_NOISY: bool = false;
    const KERNEL: Kernel = Kernel::Normal;
    /// The name of the unknowns that the family has of its own.
    const OWN: &'static str = "";

    /// Whether a row of the data is one that this family could give.
    fn allows(&self, [lower, upper]: Observed) -> bool {
        lower <= upper
    }

    fn starting_own(&self) -> Vec<f64> {
        Vec::new()
    }

    fn learns_own(&self) -> bool {
        false
    }

    /// Draws the family's own unknowns, given each row's record, location and cluster's noise.
    fn update_own(&self, _own: &mut [f64], _rows: &[(Observed, f64, Noise)], _: &mut Stream) {}

    /// What a record says of the latent value.
    #[inline(always)]
    fn observe(&self, recorded: Observed, _own: &[f64]) -> Observed {
        recorded
    }

    /// Adds a row's log likelihood, with its latent value integrated out.
    fn add_ln_likelihood<S: Isa>(&self, observed: Observed, latent: Latent<S>, sum: &mut LnSum<S>);

    /// The same for four rows in one cluster, and not as logarithms. It ignores any ψ.
    #[inline(always)]
    fn likelihoods<S: Isa>(&self, observed: [F4<S>; 2], location: F4<S>, spread: f64) -> F4<S> {
        gaussian::likelihoods(observed, location, spread)
    }

    /// An exact draw of the latent value, and of the half-normal that ψ multiplies.
    fn draw_latent(
        &self,
        isa: impl Isa,
        observed: Observed,
        location: f64,
        noise: Noise,
        stream: &mut Stream,
    ) -> (f64, f64);

    /// A record's log likelihood given its latent value, up to a constant; the slope of that; and
    /// an estimate of its curvature from the record alone.
    fn given_latent(&self, _: Observed, _latent: f64) -> [f64; 3] {
        [0.0; 3]
    }

    /// What a new row's law keeps beside its location and scale.
    #[inline(always)]
    fn shape<S: Isa>(&self, slant: F4<S>, _known_offset: f64) -> F4<S> {
        slant
    }

    /// The mean of the recorded response, in the data's units.
    fn mean<S: Isa>(&self, latent: Latent<S>, own: &[f64]) -> F4<S>;

    /// P(response > `value`).
    #[inline(always)]
    fn survival<S: Isa>(&self, value: f64, latent: Latent<S>, _own: &[f64]) -> F4<S> {
        Self::KERNEL.survival((value - latent.location) / latent.scale, latent.slant)
    }

    fn quantiles(&self, law: &mut Law, probabilities: &[f64], out: &mut [f64]) {
        law.quantiles(probabilities, out);
    }

    fn densities(&self, law: &mut Law, grid: &[f64], out: &mut [f64], control: &Control) {
        // The caller reports an interruption.
        _ = law.mix_all().densities(grid, out, control);
    }

    /// How a latent value is recorded, if it is a measurement.
    fn recording(&self) -> Option<&Recording> {
        None
    }
}

#[cfg(test)]
mod tests {
    use pulp::Scalar256b as Plain;
    use serde_json::{from_value, json};

    use super::*;

    /// Densities below a point, an interval's mass, and the two open ends come to 1.
    fn assert_normalised(family: impl Family, slant: f64) {
        let likelihood = |observed: Observed| {
            let (location, scale, mut sum) =
                (Plain.splat(0.4), Plain.splat(0.7), LnSum::new(Plain));
            family.add_ln_likelihood(
                observed,
                Latent { location, scale, slant: Plain.splat(slant) },
                &mut sum,
            );
            sum.total().quad()[0].exp()
        };
        let exact =
            (0..1000).map(|step| 1e-3 * likelihood([1e-3 * (f64::from(step) + 0.5) - 0.8; 2]));
        let intervals = [[f64::NEG_INFINITY, -0.8], [0.2, 0.25], [0.25, 1.5], [1.5, f64::INFINITY]];
        let total = exact.chain(intervals.map(likelihood)).sum::<f64>();
        assert!((total - 1.0).abs() < 1e-6, "{total}");
    }

    #[test]
    fn likelihoods_are_normalised() {
        let recording = json!({"centre": 0.0, "scale": 1.0, "is_log": false, "steps": []});
        assert_normalised(from_value::<Gaussian>(recording.clone()).unwrap(), 0.0);
        assert_normalised(from_value::<SkewNormal>(recording).unwrap(), -2.1);
    }
}
