//! Means, bands, densities and level probabilities of new responses.

use std::f64::consts::FRAC_2_PI;

use super::Predictor;
use super::law::{Law, weighted_band};
use crate::likelihood::Family;
use crate::math::lanes::Isa;
use crate::math::normal;
use crate::model::Subjects;
use crate::{Result, vectorised};

impl Predictor<'_> {
    /// For each row: the mean, the band of the regression function, and that of a new response.
    pub fn responses(&self, new: &Subjects, level: f64) -> Result<Vec<f64>> {
        self.model.check(new)?;
        let tail = 0.5 * (1.0 - level);
        self.for_each(
            new.observations.rows.rows(),
            5,
            || (self.law(), Vec::new()),
            |(law, means), row, out| {
                self.of_new_subject(law, new, row);
                out[0] = vectorised!(|isa| self.means(isa, law, means));
                out[1..3].copy_from_slice(&weighted_band(means, tail));
                out[3..].copy_from_slice(&law.mix_for(tail).quantiles([tail, 1.0 - tail]));
            },
        )
    }

    /// Returns the mean, and writes each draw's regression function with the draw's weight.
    #[inline(always)]
    fn means(&self, isa: impl Isa, law: &Law, means: &mut Vec<(f64, f64)>) -> f64 {
        means.clear();
        let mut mean = isa.splat(0.0);
        for (range, weight) in law.draws.iter().filter(|(_, weight)| *weight > 0.0) {
            let mut sampled = isa.splat(0.0);
            for places in &law.places[range.clone()] {
                let mut lean = isa.splat(0.0);
                if self.model.likelihood.family == Family::SkewNormal {
                    let slant = isa.load(places.shape);
                    lean = slant * places.scale * (FRAC_2_PI / slant.mul_add(slant, 1.0)).sqrt();
                }
                mean = (lean + places.location).mul_add(places.weight, mean);
                sampled = (lean + places.sampled).mul_add(places.weight, sampled);
            }
            means.push((sampled.sum() / weight, *weight));
        }
        mean.sum()
    }

    /// For each row of an ordinal response whose levels are worth `values`: the mean, its band,
    /// and the probability of each level.
    pub fn levels(&self, new: &Subjects, values: &[f64], level: f64) -> Result<Vec<f64>> {
        self.model.check(new)?;
        self.for_each(
            new.observations.rows.rows(),
            3 + values.len(),
            || (self.law(), Vec::new()),
            |(law, means), row, out| {
                self.of_new_subject(law, new, row);
                means.clear();
                let (summary, probabilities) = out.split_at_mut(3);
                vectorised!(|isa| for ((range, weight), draw) in
                    law.draws.iter().zip(&self.draws.each)
                {
                    let (mut mean, mut above) = (0.0, *weight);
                    for (index, (probability, value)) in
                        probabilities.iter_mut().zip(values).enumerate()
                    {
                        let mut beyond = isa.splat(0.0);
                        if let Some(&cut) = draw.globals.cuts.get(index) {
                            for places in &law.places[range.clone()] {
                                beyond = normal::cdf(isa.load(places.location) - cut)
                                    .mul_add(places.weight, beyond);
                            }
                        }
                        let mass = f64::max(above - beyond.sum(), 0.0);
                        (*probability, mean, above) =
                            (*probability + mass, mean + mass * value, beyond.sum());
                    }
                    summary[0] += mean;
                    means.extend((*weight > 0.0).then(|| (mean / weight, *weight)));
                });
                summary[1..].copy_from_slice(&weighted_band(means, 0.5 * (1.0 - level)));
            },
        )
    }

    /// Each row's density at each point of `grid`.
    pub fn densities(&self, new: &Subjects, grid: &[f64]) -> Result<Vec<f64>> {
        self.model.check(new)?;
        self.for_each(
            new.observations.rows.rows(),
            grid.len(),
            || self.law(),
            |law, row, out| {
                self.of_new_subject(law, new, row);
                // `for_each` reports an interruption.
                _ = law.mix_all().densities(grid, out, self.control);
            },
        )
    }
}
