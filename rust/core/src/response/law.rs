//! A new row's predictive law: a weight and a component for each cluster of each draw.

use std::ops::Range;

use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::mixture::{Component, Kernel, Mixture};
use crate::math::thinner::Thinner;
use crate::vectorised;

/// The weight of the components that a quantile may leave out, as a share of its tail.
const NEGLIGIBLE: f64 = 2e-3;

/// Four clusters of one draw. The `sampled` fields are those under one draw of everything that
/// the others integrate out, and so give the bands.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Places {
    pub weight: Quad,
    pub location: Quad,
    pub scale: Quad,
    pub shape: Quad,
    pub value: Quad,
    pub sampled_weight: Quad,
    pub sampled_location: Quad,
    pub sampled_scale: Quad,
    pub sampled_value: Quad,
}

/// One draw's part of a law.
#[derive(Clone)]
pub struct Share {
    pub draw: usize,
    pub places: Range<usize>,
    /// The draw's block of clusters that the first of the places stands for.
    pub first_block: usize,
    /// The sum of the places' weights, and also of their sampled weights.
    pub weight: f64,
}

/// The weights sum to one over all the places.
pub struct Law {
    pub places: Vec<Places>,
    pub shares: Vec<Share>,
    mixture: Mixture,
}

impl Law {
    pub fn new(kernel: Kernel) -> Self {
        Self { places: Vec::new(), shares: Vec::new(), mixture: Mixture::new(kernel) }
    }

    pub fn clear(&mut self) {
        self.places.clear();
        self.shares.clear();
    }

    /// The mixture of those components of some places whose weight is above `least`.
    pub fn mix(&mut self, places: Range<usize>, least: f64) -> &Mixture {
        self.mix_thinned(places, least, 0.0)
    }

    pub fn mix_all(&mut self) -> &Mixture {
        self.mix(0..self.places.len(), 0.0)
    }

    /// The law to the accuracy that a quantile with this tail needs, given the draws' own error.
    pub fn mix_for(&mut self, tail: f64) -> &Mixture {
        let least = NEGLIGIBLE * tail / (self.places.len() * LANES) as f64;
        self.mix_thinned(0..self.places.len(), least, tail / self.shares.len().max(1000) as f64)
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

    /// The quantiles of the mixture of the components.
    pub fn quantiles(&mut self, probabilities: &[f64], out: &mut [f64]) {
        let tail = probabilities.iter().fold(0.5, |tail, &p| p.min(1.0 - p).min(tail));
        let mixture = self.mix_for(tail);
        for (probabilities, out) in probabilities.chunks(2).zip(out.chunks_mut(2)) {
            match *probabilities {
                [first, second] => out.copy_from_slice(&mixture.quantiles([first, second])),
                _ => out[0] = mixture.quantile(probabilities[0]),
            }
        }
    }

    /// Returns the mean of the values, and writes each of `draws` draws' (sampled value, weight).
    pub fn average(&self, draws: usize, by_draw: &mut Vec<(f64, f64)>) -> f64 {
        by_draw.clear();
        by_draw.resize(draws, (0.0, 0.0));
        let mean = vectorised!(|isa| {
            let mut mean = isa.splat(0.0);
            for share in &self.shares {
                let mut sampled = isa.splat(0.0);
                for places in &self.places[share.places.clone()] {
                    mean = isa.load(places.value).mul_add(places.weight, mean);
                    sampled =
                        isa.load(places.sampled_value).mul_add(places.sampled_weight, sampled);
                }
                let (sum, weight) = by_draw[share.draw];
                by_draw[share.draw] = (sum + sampled.sum(), weight + share.weight);
            }
            mean.sum()
        });
        for (value, weight) in by_draw {
            *value = if *weight > 1e-200 { *value / *weight } else { mean };
        }
        mean
    }
}
