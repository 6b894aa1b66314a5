//! The hyperpriors, all on the scale of standardised scores.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::Deserialize;

use super::transform::Form;
use crate::random::Stream;

/// A truncated lognormal law. With no spread, the value is fixed at the median.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogNormal {
    median: f64,
    pub spread: f64,
    least: f64,
    most: f64,
}

impl LogNormal {
    /// The density of the value's logarithm, up to a constant.
    pub fn ln_density(&self, value: f64) -> f64 {
        match (self.least..=self.most).contains(&value) {
            true => -0.5 * ((value / self.median).ln() / self.spread).powi(2),
            false => f64::NEG_INFINITY,
        }
    }

    /// The nearest value that it allows.
    pub fn nearest(&self, value: f64) -> f64 {
        if self.spread > 0.0 { value.max(self.least).min(self.most) } else { self.median }
    }

    /// A random-walk proposal with its log prior odds, unless it is out of range.
    pub fn propose(&self, value: f64, stream: &mut Stream) -> Option<(f64, f64)> {
        let proposed = value * (random_step(1.5, 12.0, stream)).exp();
        let ln_odds = self.ln_density(proposed) - self.ln_density(value);
        (self.spread > 0.0 && ln_odds.is_finite()).then_some((proposed, ln_odds))
    }
}

/// A normal step whose scale is log-uniform from `most` down to `most / range`, so that some
/// steps suit the posterior however narrow it is, and nothing need adapt.
fn random_step(most: f64, range: f64, stream: &mut Stream) -> f64 {
    most * range.powf(-stream.random::<f64>()) * stream.sample::<f64, _>(StandardNormal)
}

pub fn accepts(ln_odds: f64, stream: &mut Stream) -> bool {
    -stream.sample::<f64, _>(Exp1) < ln_odds
}

/// Each log gap is normal, and the power is uniform.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FormPrior {
    gap_mean: f64,
    gap_spread: f64,
    powers: [f64; 2],
}

/// A more distant pole changes nothing, but costs digits.
const MOST_LN_GAP: f64 = 8.0;

impl FormPrior {
    /// A proposal with its log prior odds, less those of proposing it, unless it is out of range.
    pub fn propose(&self, form: Form, rows: usize, stream: &mut Stream) -> Option<(Form, f64)> {
        let ([least, most], mut proposed) = (self.powers, form);
        let ln_density = |form: Form| -> f64 {
            form[..2]
                .iter()
                .map(|gap| -0.5 * ((gap - self.gap_mean) / self.gap_spread).powi(2))
                .sum()
        };
        let is_from_prior = stream.random_ratio(1, 4);
        let scale = random_step(2.0, (rows as f64).sqrt(), stream);
        for gap in &mut proposed[..2] {
            let shock: f64 = stream.sample(StandardNormal);
            *gap = match is_from_prior {
                true => self.gap_mean + self.gap_spread * shock,
                false => *gap + 2.0 * scale * shock,
            };
        }
        proposed[2] = match is_from_prior {
            true => least + (most - least) * stream.random::<f64>(),
            false => form[2] + 0.3 * scale * stream.sample::<f64, _>(StandardNormal),
        };
        let ln_odds = if is_from_prior { 0.0 } else { ln_density(proposed) - ln_density(form) };
        ((least..=most).contains(&proposed[2]) && proposed[0].max(proposed[1]) < MOST_LN_GAP)
            .then_some((proposed, ln_odds))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prior {
    pub nu: LogNormal,
    pub kappa: LogNormal,
    pub eta: LogNormal,
    /// The shape and scale of each entry of D, which is inverse gamma.
    pub variance: [f64; 2],
    /// The Dirichlet mass of a categorical column in a cluster, for each of its levels.
    pub concentration: f64,
    /// The share of relevant columns is beta, given that there is one. With none, all are.
    pub relevance: Option<[f64; 2]>,
    /// With none, columns are only standardised.
    pub form: Option<FormPrior>,
}

impl Prior {
    /// The log prior odds that a column is relevant, given how many of the others are.
    pub fn ln_odds_of_relevance(&self, others: usize, columns: usize) -> f64 {
        match self.relevance {
            Some([a, b]) if others > 0 => {
                ((a + others as f64) / (b + (columns - 1 - others) as f64)).ln()
            }
            _ => f64::INFINITY,
        }
    }
}
