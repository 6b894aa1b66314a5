//! A new row's predictive law: a weight and a component for each cluster of each draw.
//!
//! The weights are normalised once, over all draws, as the model of n + 1 subjects requires.

use std::ops::Range;

use super::Predictor;
use super::draws::Draw;
use crate::likelihood::{Family, Instantiated};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::mixture::{Component, Kernel, Mixture};
use crate::math::special::ln_sum_exp;
use crate::math::thinner::Thinner;
use crate::model::Subjects;
use crate::score::Score;
use crate::weights::Weights;
use crate::{unrolled, vectorised};

/// The weight of the components that a quantile may leave out, as a share of its tail.
const NEGLIGIBLE: f64 = 2e-3;

/// Four clusters of one draw.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Places {
    pub weight: Quad,
    pub location: Quad,
    pub scale: Quad,
    pub shape: Quad,
    /// The location under the draw's cluster parameters, where `location` integrates them out.
    pub sampled: Quad,
}

pub struct Law {
    pub places: Vec<Places>,
    /// Each draw's range of `places`, and its share of the weight.
    pub draws: Vec<(Range<usize>, f64)>,
    pub mixture: Mixture,
    pub weights: Weights,
}

impl Law {
    /// Fills the mixture with those components of some places whose weight is above `least`.
    pub fn mix(&mut self, places: Range<usize>, least: f64) -> &Mixture {
        self.mix_thinned(places, least, 0.0)
    }

    pub fn mix_all(&mut self) -> &Mixture {
        self.mix(0..self.places.len(), 0.0)
    }

    /// The law to the accuracy that a quantile with this tail needs, given the draws' own error.
    pub fn mix_for(&mut self, tail: f64) -> &Mixture {
        let least = NEGLIGIBLE * tail / (self.places.len() * LANES) as f64;
        self.mix_thinned(0..self.places.len(), least, tail / self.draws.len().max(1000) as f64)
    }

    fn mix_thinned(&mut self, places: Range<usize>, least: f64, floor: f64) -> &Mixture {
        self.mixture.clear();
        self.mixture.is_sampled = floor > 0.0;
        let mut thinner = Thinner::new(floor);
        vectorised!(|isa| for places in &self.places[places] {
            for lane in isa.load(places.weight).above(least).lanes() {
                let Some(weight) = thinner.keep(places.weight[lane]) else { continue };
                let (location, scale) = (places.location[lane], places.scale[lane]);
                self.mixture.push(Component { weight, location, scale, shape: places.shape[lane] });
            }
        });
        &self.mixture
    }

    fn clear(&mut self) {
        self.places.clear();
        self.draws.clear();
    }
}

impl Predictor<'_> {
    pub(super) fn law(&self) -> Law {
        let kernel = match self.model.likelihood.family {
            Family::SkewNormal => Kernel::SkewNormal,
            _ if self.model.likelihood.has_latent_values() => Kernel::Normal,
            _ => Kernel::Student,
        };
        Law {
            places: Vec::new(),
            draws: Vec::new(),
            mixture: Mixture::new(kernel),
            weights: Weights::default(),
        }
    }

    /// The law of a row of a subject that is not in the data.
    pub(super) fn of_new_subject(&self, law: &mut Law, new: &Subjects, row: usize) {
        law.clear();
        let (joined, terms) = (&self.draws.joined, &self.model.similarity);
        let rows_in = |term: usize| new.covariates[term].row(row);
        law.weights.gather(
            Score::gains,
            (terms, &joined.cells.banks),
            joined.pulls.blocks(),
            None,
            rows_in,
        );
        let parts = (&terms[..], &joined.cells.banks[..], &joined.pulls);
        self.weigh(&mut law.weights, |slot| joined.locate(slot), parts, None, rows_in);
        let (values, share) = (new.observations.rows.row(row), law.weights.total.recip());
        let size = values.len() - 1;
        vectorised!(
            |isa| unrolled!(size => for (draw, blocks) in self.draws.each.iter().zip(&joined.blocks) {
                let (offset, mut total) = (self.offset(draw, new, row), isa.splat(0.0));
                for (block, &weight) in blocks.clone().zip(&law.weights.upper[blocks.clone()]) {
                    let weight = isa.load(weight) * share;
                    total += weight;
                    law.places.push(self.places(isa, block, &values[..=size], offset, weight.quad()));
                }
                law.draws.push((blocks.clone(), total.sum()));
            })
        );
    }

    /// The law of one more row of a training subject. `ln_weight` reweights each draw.
    pub(super) fn of_known_subject(
        &self,
        law: &mut Law,
        new: &Subjects,
        row: usize,
        subject: usize,
        ln_weight: impl Fn(&Places, usize) -> f64,
    ) {
        law.clear();
        for (draw, blocks) in self.draws.each.iter().zip(&self.draws.joined.blocks) {
            let (slot, offset) = (self.labels.at(draw.index, subject), self.offset(draw, new, row));
            let weight = std::array::from_fn(|lane| f64::from(u8::from(lane == slot % LANES)));
            let places = vectorised!(|isa| self.places(
                isa,
                blocks.start + slot / LANES,
                new.observations.rows.row(row),
                offset,
                weight
            ));
            let at = law.places.len();
            law.draws.push((at..at + 1, ln_weight(&places, slot % LANES)));
            law.places.push(places);
        }
        let ln_total = ln_sum_exp(law.draws.iter().map(|(_, ln_weight)| *ln_weight));
        for ((_, weight), places) in law.draws.iter_mut().zip(&mut law.places) {
            *weight = (*weight - ln_total).exp();
            places.weight = places.weight.map(|unit| unit * *weight);
        }
    }

    #[inline(always)]
    fn offset(&self, draw: &Draw, new: &Subjects, row: usize) -> f64 {
        let Some(shared) = self.model.likelihood.shared_of(&new.observations) else { return 0.0 };
        let variance = shared.unseen_variance(row, &draw.globals.shared)
            * draw.globals.occasion_variance.first().unwrap_or(&0.0);
        shared.offset(row, &draw.globals.shared) + variance.sqrt() * draw.shock
    }

    #[inline(always)]
    fn places(
        &self,
        isa: impl Isa,
        block: usize,
        row: &[f64],
        offset: f64,
        weight: Quad,
    ) -> Places {
        let (x, cells) = (&row[..row.len() - 1], &self.draws.joined.cells);
        let sampled = Instantiated::predictive(isa, cells.sampled.block(block), x);
        let [location, scale, shape] = match cells.banks.get(self.model.similarity.len()) {
            Some(regressions) => {
                self.model.likelihood.conjugate.predictive(isa, regressions.block(block), x)
            }
            None => sampled,
        };
        Places {
            weight,
            location: (location + offset).quad(),
            scale: scale.quad(),
            shape: shape.quad(),
            sampled: (sampled[0] + offset).quad(),
        }
    }
}

/// The quantiles `tail` and 1 − `tail` of values that come with weights, as (value, weight).
pub fn weighted_band(values: &mut [(f64, f64)], tail: f64) -> [f64; 2] {
    let total: f64 = values.iter().map(|(_, weight)| weight).sum();
    [tail, 1.0 - tail].map(|probability| {
        let (mut rest, mut wanted, mut mass) = (&mut *values, probability * total, total);
        while rest.len() > 1 {
            // With weights nearly equal, the first guess leaves only a short stretch to search.
            let guess = (wanted / mass).clamp(0.06, 0.94) * rest.len() as f64;
            let middle = (guess as usize).clamp(1, rest.len() - 1);
            rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
            let (low, high) = rest.split_at_mut(middle);
            let below: f64 = low.iter().map(|(_, weight)| weight).sum();
            (rest, wanted, mass) = if wanted <= below {
                (low, wanted, below)
            } else {
                (high, wanted - below, mass - below)
            };
        }
        rest[0].0
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_band_leaves_the_asked_weight_in_each_tail() {
        let mut stream = crate::random::stream(1, 0);
        for count in [1, 2, 7, 500] {
            let mut values: Vec<_> =
                (0..count).map(|_| (stream.random(), stream.random::<f64>().powi(5))).collect();
            let band = weighted_band(&mut values, 0.1);
            let mass = |keep: &dyn Fn(f64) -> bool| {
                values.iter().filter(|pair| keep(pair.0)).map(|pair| pair.1).sum::<f64>()
            };
            for (limit, probability) in band.into_iter().zip([0.1, 0.9]) {
                let wanted = probability * mass(&|_| true);
                assert!(
                    mass(&|value| value < limit) <= wanted
                        && wanted <= mass(&|value| value <= limit)
                );
            }
        }
    }
}
