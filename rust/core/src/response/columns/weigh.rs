//! One row under one stored draw: its density, and its share in each cluster.

use std::ops::Range;

use super::component::Conditional;
use super::predictive::{Draw, Mixtures};
use super::transform::Interval;
use crate::math::special::{LN_SQRT_TAU, ln_sum_exp, normal_cdf, normal_quantile};

/// One row under one draw.
#[derive(Default)]
pub struct Weighed {
    pub ln_density: f64,
    pub shares: Vec<f64>,
    /// For each cluster, two antithetic draws of x.
    pub completed: Vec<f64>,
}

/// The probability of a standard normal interval, as its logarithm, and a quantile within it.
fn within(lower: f64, upper: f64, uniform: f64) -> (f64, f64) {
    if lower + upper > 0.0 {
        let (ln_mass, quantile) = within(-upper, -lower, 1.0 - uniform);
        return (ln_mass, -quantile);
    }
    let below = normal_cdf(lower);
    match normal_cdf(upper) - below {
        mass if mass > 1e-300 => (mass.ln(), normal_quantile(below + uniform * mass)),
        _ => (
            -0.5 * upper * upper - LN_SQRT_TAU + (upper - lower).min(-1.0 / upper).abs().ln(),
            upper,
        ),
    }
}

impl Mixtures {
    /// Each categorical column's place in a row, and its levels' among a cluster's counts.
    pub(super) fn categorical(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let places = (self.settings.numeric.len()..).zip(&self.settings.frequencies);
        places.scan(0, |end, (place, frequencies)| {
            *end += frequencies.len();
            Some((place, *end - frequencies.len()..*end))
        })
    }

    /// A level's probability in a cluster with these counts, less `own` rows that have it.
    pub(super) fn probability(
        &self,
        draw: &Draw,
        place: usize,
        counts: &[f64],
        level: usize,
        own: f64,
    ) -> f64 {
        let frequency = self.settings.frequencies[place - self.settings.numeric.len()][level];
        if !draw.is_relevant[place] {
            return frequency;
        }
        let mass = self.settings.prior.concentration * counts.len() as f64;
        (mass * frequency + counts[level] - own) / (mass + counts.iter().sum::<f64>() - own)
    }

    /// The mass of a row's intervals is that of Geweke, Hajivassiliou and Keane's sampler, from
    /// one antithetic pair. The draws of the posterior average its error away.
    pub(super) fn weigh(
        &self,
        draw: &Draw,
        (row, own): (&[f64], Option<usize>),
        interval: impl Fn(usize) -> Interval,
        uniforms: &[f64],
        (law, weighed): &mut (Conditional, Weighed),
    ) {
        let size = self.settings.numeric.len();
        let (mut known, mut ln_jacobian) = (vec![1.0; size + 1], 0.0);
        let mut unknown: Vec<usize> = (1..=size).filter(|at| row[at - 1].is_nan()).collect();
        for (at, column) in
            (1..).zip(&self.settings.numeric).filter(|(at, _)| !row[at - 1].is_nan())
        {
            match interval(at - 1) {
                point if point.lower == point.upper => {
                    (known[at], ln_jacobian) = (point.lower, ln_jacobian + point.ln_jacobian);
                }
                _ => {
                    unknown.push(at);
                    ln_jacobian -= if column.step > 0.0 { column.step.ln() } else { 0.0 };
                }
            }
        }
        unknown.iter().for_each(|&at| known[at] = 0.0);
        let (new, mut total) = (draw.clusters.len() - 1, 0.0);
        weighed.shares.clear();
        weighed.completed.clear();
        for (slot, cluster) in draw.clusters.iter().enumerate() {
            let weight = match own {
                Some(own) if slot == new && draw.clusters[own].weights[1] == 0.0 => draw.reopening,
                Some(own) => cluster.weights[usize::from(slot == own || slot == new)],
                None => cluster.weights[0],
            };
            total += weight;
            let mut ln_share = weight.ln() + cluster.component.condition(&known, &unknown, law);
            for (place, levels) in self.categorical().filter(|(place, _)| !row[*place].is_nan()) {
                let (level, own) = (row[place] as usize, f64::from(own == Some(slot)));
                ln_share += self.probability(draw, place, &cluster.counts[levels], level, own).ln();
            }
            let ln_masses = [false, true].map(|is_mirrored| {
                let (start, mut ln_mass) = (weighed.completed.len(), 0.0);
                weighed.completed.extend(&known);
                law.fill(&unknown, &mut weighed.completed[start..], |at, mean, deviation| {
                    let Interval { lower, upper, .. } = interval(at - 1);
                    let uniform = if is_mirrored { 1.0 - uniforms[at] } else { uniforms[at] };
                    let (ln_part, shock) =
                        within((lower - mean) / deviation, (upper - mean) / deviation, uniform);
                    ln_mass += ln_part;
                    mean + deviation * shock
                });
                ln_mass
            });
            weighed.shares.push(ln_share + ln_sum_exp(ln_masses.into_iter()) - 2f64.ln());
        }
        let ln_sum = ln_sum_exp(weighed.shares.iter().copied());
        weighed.shares.iter_mut().for_each(|share| *share = (*share - ln_sum).exp());
        weighed.ln_density = ln_sum - total.ln() + ln_jacobian;
    }
}
