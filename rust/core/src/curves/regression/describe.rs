//! The coefficients and noise of one run, at the degree that it needs.

use statrs::function::gamma::gamma_ur;

use super::law::Law;
use super::sums::shift;
use super::{Frame, Regression};
use crate::curves::axis::Span;
use crate::curves::segment::{Description, Interval};
use crate::curves::{Polynomial, TERMS};
use crate::math::mixture::{Kernel, Mixture};
use crate::math::special::ln_gamma_half_step;

/// A run needs a degree if the lower ones have less than this probability between them. Where
/// higher terms are too small to matter, the data cannot tell the degrees apart.
const ENOUGH: f64 = 0.1;

impl Regression {
    pub fn describe(&self, run: Span, origin: f64, tails: [f64; 2]) -> Description {
        let mut laws = self.laws(&self.run(run));
        let terms = needed_terms(laws.iter().map(|law| (law.terms, law.weight)));
        laws.retain(|law| law.terms == terms);
        let total: f64 = laws.iter().map(|law| law.weight).sum();
        laws.iter_mut().for_each(|law| law.weight /= total);
        let rows = coefficient_rows(self.frame(run), origin);
        let coefficients = rows[..terms].iter().map(|row| coefficient(&laws, row, tails)).collect();
        Description { coefficients, noise: Some(noise(&laws, tails)) }
    }
}

/// The fewest terms that a run needs, from numbers of terms with their weights.
pub(in crate::curves) fn needed_terms(weighted: impl Iterator<Item = (usize, f64)>) -> usize {
    let mut up_to = [0.0; TERMS + 1];
    weighted.for_each(|(terms, weight)| up_to[terms..].iter_mut().for_each(|sum| *sum += weight));
    up_to.partition_point(|&weight| weight < ENOUGH * up_to[TERMS])
}

/// Row j takes coefficients in the run's variable to that of (x − origin)ʲ.
pub(in crate::curves) fn coefficient_rows(frame: Frame, origin: f64) -> [Polynomial; TERMS] {
    std::array::from_fn(|power| {
        let mut row = [0.0; TERMS];
        row[power] = frame.unit.powi(power as i32);
        shift(&mut row, TERMS, frame.variable(origin));
        row
    })
}

fn coefficient(laws: &[Law], row: &Polynomial, tails: [f64; 2]) -> Interval {
    let (mut mixture, mut mean) = (Mixture::new(Kernel::Student), 0.0);
    for law in laws {
        let (location, leverage) = law.project(row);
        mixture.push(law.student(law.weight, location, leverage));
        mean += law.weight * location;
    }
    let [lower, upper] = tails.map(|p| mixture.quantile(p));
    [mean, lower, upper]
}

fn noise(laws: &[Law], tails: [f64; 2]) -> Interval {
    let mean = |law: &Law| law.weight * law.rate.sqrt() / ln_gamma_half_step(law.shape - 0.5).exp();
    let mean: f64 = laws.iter().map(mean).sum();
    let below = |deviation: f64| -> f64 {
        laws.iter().map(|law| law.weight * gamma_ur(law.shape, law.rate / deviation.powi(2))).sum()
    };
    let [lower, upper] = tails.map(|p| {
        let (mut low, mut high) = (mean * 1e-12, mean * 1e12);
        for _ in 0..36 {
            let middle = (low * high).sqrt();
            *if below(middle) < p { &mut low } else { &mut high } = middle;
        }
        high
    });
    [mean, lower, upper]
}
