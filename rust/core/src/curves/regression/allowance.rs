//! What widens predictions beyond the laws of the runs.

use serde::Deserialize;

use super::law::Law;
use crate::curves::evaluate;

/// What predictions owe to the parts of the model that were fitted first.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// The variance of the fitted season, over that of the noise.
    pub leverage: f64,
    pub outliers: Option<Outliers>,
    pub growth: Option<Growth>,
    pub drift: Option<Drift>,
}

impl Allowance {
    pub fn is_valid(&self) -> bool {
        let is_law =
            |law: Outliers| (0.0..1.0).contains(&law.share) && law.scale > 0.0 && law.df > 0.0;
        self.leverage >= 0.0
            && self.outliers.is_none_or(is_law)
            && self.growth.is_none_or(|growth| (0.0..=1.0).contains(&growth.power))
            && self.drift.is_none_or(|drift| drift.variance >= 0.0 && drift.length > 0.0)
    }
}

/// At t times `length` from the data, the level and the slope may have drifted by `variance` times
/// t and t².
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    pub variance: f64,
    pub length: f64,
}

/// Along a run, the noise's deviation follows the curve's distance from `zero`, to this `power`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Growth {
    pub zero: f64,
    pub power: f64,
}

impl Growth {
    /// The noise's variance where the curve is at `level`, over that in the middle of the run.
    pub(super) fn at(&self, law: &Law, level: f64) -> f64 {
        let ratio = (level - self.zero) / (evaluate(&law.mean, -0.5) - self.zero);
        if ratio.is_nan() { 1.0 } else { ratio.clamp(0.25, 10.0).powf(2.0 * self.power) }
    }
}

/// A `share` of responses depart from the curve by a Student law.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outliers {
    pub share: f64,
    pub location: f64,
    pub scale: f64,
    pub df: f64,
}
