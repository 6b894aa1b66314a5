//! The likelihood given each cluster's parameters, with every latent value integrated out.
//!
//! A row is its design values and then two more: a response and whether it is censored, or the
//! limits of an ordinal response's latent value.

use std::f64::consts::LN_2;

use super::Family;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::skew_normal::REMOTE;
use crate::math::special::LN_SQRT_TAU;
use crate::math::{matrix, normal, skew_normal};
use crate::score::{Bank, Cell, CellMut, Gains, Score, UNKNOWN};
use crate::table::Members;
use crate::vectorised;

const SCALE: usize = 0;
const SLANT: usize = 1;
/// The coefficients, ψ if there is one, and the noise's standard deviation.
const PARAMETERS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Instantiated {
    pub family: Family,
    /// The number of design values in a row.
    pub design: usize,
}

impl Instantiated {
    /// How many parameters one cluster has.
    pub fn size(&self) -> usize {
        self.design + usize::from(self.family == Family::SkewNormal) + 1
    }

    /// ψ and the noise's standard deviation.
    #[inline(always)]
    pub fn skew_and_noise(&self, parameters: &[f64]) -> (f64, f64) {
        let skew = if self.family == Family::SkewNormal { parameters[self.design] } else { 0.0 };
        (skew, parameters[self.size() - 1])
    }

    pub fn set(&self, mut cell: CellMut, parameters: &[f64]) {
        let (skew, noise) = self.skew_and_noise(parameters);
        cell.write(SCALE, [(skew * skew + noise * noise).sqrt(), skew / noise]);
        cell.write(PARAMETERS, parameters.iter().copied());
    }

    pub fn parameters(&self, cell: Cell) -> impl Iterator<Item = f64> {
        (0..self.size()).map(move |index| cell[PARAMETERS + index])
    }

    /// The location, scale and slant of each cluster's law for a row.
    #[inline(always)]
    pub fn predictive<S: Isa>(isa: S, block: &[Quad], x: &[f64]) -> [F4<S>; 3] {
        let scale = isa.load(block[SCALE]).max(1e-100);
        [matrix::linear_form(isa, &block[PARAMETERS..], x), scale, isa.load(block[SLANT])]
    }

    /// The subject's log likelihood in each of a block's clusters. Given `slack`, it only bounds a
    /// remote survival probability from above, and records that there.
    #[inline(always)]
    fn ln_likelihood<S: Isa>(
        &self,
        isa: S,
        block: &[Quad],
        subject: &[f64],
        mut slack: Option<&mut Quad>,
    ) -> F4<S> {
        let (inverse_scale, slant) =
            (1.0 / isa.load(block[SCALE]).max(1e-100), isa.load(block[SLANT]));
        // Factors are multiplied for as long as they cannot underflow, to share a logarithm.
        let (mut sum, mut product) = (isa.splat(0.0), isa.splat(1.0));
        let mut rest = subject;
        while let Some((row, later)) = rest.split_at_checked(self.design + 2) {
            rest = later;
            let location = matrix::linear_form(isa, &block[PARAMETERS..], &row[..self.design]);
            let (first, second) = (row[self.design], row[self.design + 1]);
            let z = (first - location) * inverse_scale;
            let argument = match self.family {
                Family::Ordinal { .. } if first == f64::NEG_INFINITY => second - location,
                Family::Ordinal { .. } if second == f64::INFINITY => -z,
                Family::Ordinal { .. } => {
                    sum += normal::ln_between(z, second - location);
                    continue;
                }
                Family::Gaussian if second != 0.0 => -z,
                Family::SkewNormal if second != 0.0 => {
                    let Some(slack) = &mut slack else {
                        sum += skew_normal::ln_survival(z, slant);
                        continue;
                    };
                    let survival = skew_normal::survival(z, slant);
                    **slack = (survival.below(REMOTE).select(UNKNOWN, 0.0) + **slack).quad();
                    sum += survival.max(REMOTE).ln();
                    continue;
                }
                Family::Gaussian | Family::SkewNormal => {
                    sum += z.mul_add(-0.5 * z, LN_2 - LN_SQRT_TAU);
                    product *= inverse_scale;
                    z * slant
                }
            };
            let (factor, exponent) = normal::split_cdf(argument);
            (sum, product) = (sum + exponent, product * factor);
            if product.min(1.0 / product).below(1e-100).any() {
                (sum, product) = (sum + product.ln(), isa.splat(1.0));
            }
        }
        sum + product.ln()
    }
}

impl Score for Instantiated {
    fn fields(&self) -> usize {
        PARAMETERS + self.size()
    }

    /// The parameters do not follow from the members.
    fn rebuild(&self, _: CellMut, _: Members) {}

    fn shift(&self, _: &mut [Quad], _: &[f64], _: Quad) -> LaneSet {
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            gain.add(self.ln_likelihood(isa, block, subject, None));
        });
    }

    fn rough_gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            let upper = self.ln_likelihood(isa, block, subject, Some(&mut gain.slack));
            gain.add(upper);
        });
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let block: Vec<Quad> = (0..self.fields()).map(|field| [cell[field]; 4]).collect();
        let mut total = 0.0;
        vectorised!(|isa| for subject in members.subjects() {
            total += self.ln_likelihood(isa, &block, subject, None).quad()[0];
        });
        total
    }
}
