//! The posterior of one run's coefficients and noise.

use rand::RngExt;
use rand_distr::{Gamma, StandardNormal};

use super::factor::{Evidence, Factor};
use super::prior::Variance;
use super::{Frame, Regression, Run, gather};
use crate::curves::sample::{pick, running_totals};
use crate::curves::{Polynomial, TERMS, dot};
use crate::math::lanes::{Isa, LANES};
use crate::math::mixture::Component;
use crate::random::Stream;
use crate::vectorised;

/// The normal–inverse-gamma posterior under one family and degree, in the run's own variable.
#[derive(Clone, Debug, Default)]
pub(in crate::curves) struct Law {
    pub weight: f64,
    pub frame: Frame,
    pub terms: usize,
    pub mean: Polynomial,
    /// The covariance, over the noise variance, is RᵀR for this lower triangle R.
    pub root: [Polynomial; TERMS],
    /// The inverse gamma law of the noise variance. A probit's variance is 1.
    pub shape: f64,
    pub rate: f64,
}

impl Law {
    /// The mean of `row`·β, and its variance over the noise variance.
    #[inline]
    pub fn project(&self, row: &Polynomial) -> (f64, f64) {
        let leverage = (0..TERMS).map(|i| dot(&self.root[i][..=i], row).powi(2)).sum();
        (dot(&self.mean, row), leverage)
    }

    /// The Student law of a quantity with this location and variance over the noise variance.
    #[inline]
    pub fn student(&self, weight: f64, location: f64, leverage: f64) -> Component {
        let scale = (leverage * self.rate / self.shape).sqrt();
        Component { weight, location, scale, shape: 2.0 * self.shape }
    }

    /// The noise's standard deviation.
    pub fn draw_deviation(&self, stream: &mut Stream) -> f64 {
        let gamma = Gamma::new(self.shape, 1.0).map_or(self.shape, |law| stream.sample(law));
        (self.rate / gamma).sqrt()
    }

    /// Coefficients, given the noise's standard deviation.
    pub fn draw(&self, deviation: f64, stream: &mut Stream) -> Polynomial {
        let mut beta = self.mean;
        for row in &self.root[..self.terms] {
            let normal = deviation * stream.sample::<f64, _>(StandardNormal);
            beta.iter_mut().zip(row).for_each(|(beta, root)| *beta += root * normal);
        }
        beta
    }
}

impl Regression {
    /// The run's posterior. The weights sum to one.
    pub(super) fn laws(&self, run: &Run) -> Vec<Law> {
        with_terms!(self.series.terms, |P| vectorised!(|isa| self.laws_in::<_, P>(isa, run)))
    }

    /// Draws of the run's coefficients.
    pub fn sample(&self, run: &Run, count: usize, stream: &mut Stream) -> Vec<Polynomial> {
        let laws = self.laws(run);
        let weights = running_totals(laws.iter().map(|law| law.weight));
        let draw = |_| {
            let law = &laws[pick(&weights, stream)];
            let deviation = match self.variance {
                Variance::InverseGamma(_) => law.draw_deviation(stream),
                Variance::Unit => 1.0,
            };
            law.draw(deviation, stream)
        };
        (0..count).map(draw).collect()
    }

    /// The prior of a run that holds the new value `x` alone.
    pub(super) fn laws_alone(&self, x: f64) -> Vec<Law> {
        self.laws(&Run { frame: self.frame_over(x, x), ..Run::default() })
    }

    #[inline(always)]
    fn laws_in<S: Isa, const P: usize>(&self, isa: S, run: &Run) -> Vec<Law> {
        let lanes = gather::<S, P>(isa, std::slice::from_ref(run));
        let (mut evidence, mut laws) = (Evidence::empty(isa), Vec::<Law>::new());
        for family in &self.families {
            let factor = Factor::<S, P>::new(self, family, &lanes);
            let (old, new) = evidence.add(&factor);
            laws.iter_mut().for_each(|law| law.weight *= old.quad()[0]);
            let mut law = Law { frame: run.frame, shape: 1.0, rate: 1.0, ..Law::default() };
            for (degree, part) in factor.parts.into_iter().enumerate() {
                let mut unit = [isa.splat(0.0); P];
                unit[degree] = isa.splat(1.0);
                let deviation = factor.inverse_pivots[degree].sqrt();
                for (j, entry) in factor.back_substitute(unit).into_iter().enumerate() {
                    law.mean[j] += (entry * factor.solved[degree]).quad()[0];
                    law.root[degree][j] = (entry * deviation).quad()[0];
                }
                if let Variance::InverseGamma(noise) = self.variance {
                    law.shape = noise.a + 0.5 * run.sums.count;
                    law.rate = noise.b + 0.5 * factor.residuals[degree].quad()[0].max(0.0);
                }
                (law.terms, law.weight) = (degree + 1, (part * new).quad()[0]);
                if law.weight > 0.0 {
                    laws.push(law.clone());
                }
            }
        }
        let total = evidence.total.quad()[0];
        laws.iter_mut().for_each(|law| law.weight /= total);
        laws
    }

    /// The posterior mean polynomial of each run from one of `starts`, ascending, to `end`.
    pub(super) fn means(&self, starts: &[usize], end: usize) -> Vec<Polynomial> {
        with_terms!(self.series.terms, |P| vectorised!(
            |isa| self.means_in::<_, P>(isa, starts, end)
        ))
    }

    #[inline(always)]
    fn means_in<S: Isa, const P: usize>(
        &self,
        isa: S,
        starts: &[usize],
        end: usize,
    ) -> Vec<Polynomial> {
        let mut means = vec![[0.0; TERMS]; starts.len()];
        let (mut growing, mut reached) = (self.run((end - 1, end)), end - 1);
        let mut runs = [growing; LANES];
        for (starts, means) in starts.rchunks(LANES).zip(means.rchunks_mut(LANES)) {
            for (lane, &start) in starts.iter().enumerate().rev() {
                growing.frame = self.frame((start, end));
                self.series.add::<P>(&mut growing.sums, (start, reached), growing.frame.anchor);
                (runs[lane], reached) = (growing, start);
            }
            let lanes = gather::<S, P>(isa, &runs[..starts.len()]);
            let (mut evidence, mut sums) = (Evidence::empty(isa), [isa.splat(0.0); P]);
            for family in &self.families {
                let factor = Factor::<S, P>::new(self, family, &lanes);
                let (old, new) = evidence.add(&factor);
                // A term of the orthogonal expansion counts for every degree that includes it.
                let (mut terms, mut share) = (factor.solved, isa.splat(0.0));
                for degree in (0..P).rev() {
                    share = factor.parts[degree].mul_add(new, share);
                    terms[degree] *= share;
                }
                for (sum, value) in sums.iter_mut().zip(factor.back_substitute(terms)) {
                    *sum = sum.mul_add(old, value);
                }
            }
            let scale = 1.0 / evidence.total;
            for (j, sum) in sums.into_iter().enumerate() {
                for (mean, value) in means.iter_mut().zip((sum * scale).quad()) {
                    mean[j] = value;
                }
            }
        }
        means
    }
}
