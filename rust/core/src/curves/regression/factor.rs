//! The regression of four runs at once. One LDLᵀ factorisation serves every degree of a family.

use super::Regression;
use super::prior::{MOST_FIXED_TERMS, PseudoData, Variance};
use super::sums::{Sums, shift};
use crate::curves::Polynomial;
use crate::math::lanes::{F4, Isa};

/// The diagonal of XᵀX grows by this share for the root of each row, which outweighs the rounding
/// in its sums. Otherwise a vague prior would fit that rounding where rows are few or bunched.
const ROUNDING: f64 = 1e-15;

/// Runs' sums in the variable (x − anchor) × unit.
pub struct Lanes<S: Isa> {
    pub sums: Sums<F4<S>>,
    pub anchor: F4<S>,
}

pub struct Factor<S: Isa, const P: usize> {
    /// L, below the diagonal.
    lower: [[F4<S>; P]; P],
    pub inverse_pivots: [F4<S>; P],
    /// D⁻¹L⁻¹ times the right-hand side.
    pub solved: [F4<S>; P],
    /// The penalised sum of squares of each degree.
    pub residuals: [F4<S>; P],
    /// Each degree's prior weight times its marginal likelihood is `parts` × e^`exponent`, times a
    /// constant that depends on the number of rows.
    pub parts: [F4<S>; P],
    pub exponent: F4<S>,
    pub total: F4<S>,
}

impl<S: Isa, const P: usize> Factor<S, P> {
    #[inline(always)]
    pub(super) fn new(model: &Regression, family: &PseudoData, runs: &Lanes<S>) -> Self {
        let isa = runs.anchor.isa();
        let blank = [isa.splat(0.0); P];
        let (mut lower, mut right) = ([blank; P], blank);
        unroll!(I < P => {
            right[I] = isa.splat(family.xy[I]);
            unroll!(J < P => lower[I][J] = isa.splat(family.gram[I][J]));
        });
        let (mut residual, mut shrinkage) = (runs.sums.yy + family.yy, isa.splat(1.0));
        let mut mean = None;
        if const { P <= MOST_FIXED_TERMS } && model.prior.margin.is_none() {
            move_origin(&mut lower, &mut right, -runs.anchor);
            if family.is_firm {
                (mean, right, residual) = about_mean(&family.mean, runs);
            }
        }
        let (mut inverse_pivots, mut solved, mut residuals, mut parts) =
            (blank, blank, blank, blank);
        let inflation = runs.sums.count.sqrt() * ROUNDING;
        unroll!(I < P => {
            // Row I of L D, then of L.
            let mut row = lower[I];
            row[I] = runs.sums.xx(I, I).mul_add(inflation, row[I]);
            right[I] += runs.sums.xy[I];
            unroll!(J < I + 1 => {
                row[J] += runs.sums.xx(I, J);
                unroll!(L < J => row[J] = (-row[L]).mul_add(lower[J][L], row[J]));
                if J != I {
                    lower[I][J] = row[J] * inverse_pivots[J];
                    right[I] = (-row[J]).mul_add(solved[J], right[I]);
                }
            });
            // Data can only raise a pivot above the prior's, whatever rounding says.
            inverse_pivots[I] = 1.0 / row[I].max(family.pivots[I]);
            solved[I] = right[I] * inverse_pivots[I];
            residual = (-right[I]).mul_add(solved[I], residual);
            shrinkage *= inverse_pivots[I] * family.pivots[I];
            (residuals[I], parts[I]) = (residual, shrinkage);
        });
        if let Some(mean) = mean {
            unroll!(I < P => {
                solved[I] += mean[I];
                unroll!(J < I => solved[J] += lower[I][J] * mean[I]);
            });
        }
        let (mut exponents, mut exponent, mut total) = (blank, isa.splat(f64::MIN), blank[0]);
        unroll!(I < P => if family.weights[I] > 0.0 {
            exponents[I] = match model.variance {
                Variance::InverseGamma(noise) => {
                    let rate = residuals[I].max(0.0).mul_add(0.5, noise.b);
                    runs.sums.count.mul_add(-0.5, -noise.a) * rate.ln()
                }
                Variance::Unit => residuals[I] * -0.5,
            };
            exponent = exponent.max(exponents[I]);
        });
        unroll!(I < P => if family.weights[I] > 0.0 {
            parts[I] = parts[I].sqrt() * family.weights[I];
            if model.components > model.families.len() {
                parts[I] *= (exponents[I] - exponent).exp();
            }
            total += parts[I];
        } else {
            parts[I] = blank[0];
        });
        Self { lower, inverse_pivots, solved, residuals, parts, exponent, total }
    }

    /// Solves Lᵀβ = `values`.
    #[inline(always)]
    pub fn back_substitute(&self, mut values: [F4<S>; P]) -> [F4<S>; P] {
        unroll!(STEP < P => {
            let i = P - 1 - STEP;
            unroll!(J < P.saturating_sub(1 + STEP) => values[J] = (-self.lower[i][J]).mul_add(values[i], values[J]));
        });
        values
    }
}

#[inline(always)]
fn move_origin<S: Isa, const P: usize>(
    gram: &mut [[F4<S>; P]; P],
    right: &mut [F4<S>; P],
    by: F4<S>,
) {
    shift(right, P, by);
    for _ in 0..2 {
        let mut rows = *gram;
        unroll!(I < P => {
            shift(&mut rows[I], P, by);
            unroll!(J < P => gram[J][I] = rows[I][J]);
        });
    }
}

type Terms<S, const P: usize> = [F4<S>; P];

/// For a regression on what the prior's mean leaves of y: that mean about the anchor, the prior's
/// part of the right-hand side, and the sum of squares.
#[inline(always)]
fn about_mean<S: Isa, const P: usize>(
    prior: &Polynomial,
    runs: &Lanes<S>,
) -> (Option<Terms<S, P>>, Terms<S, P>, F4<S>) {
    let isa = runs.anchor.isa();
    let (mut mean, mut right, mut squares) =
        ([isa.splat(0.0); P], [isa.splat(0.0); P], runs.sums.yy);
    unroll!(I < P => mean[I] = isa.splat(prior[I]));
    for first in 0..P {
        for j in (first + 1..P).rev() {
            mean[j - 1] = mean[j].mul_add(runs.anchor, mean[j - 1]);
        }
    }
    unroll!(I < P => {
        unroll!(J < P => right[I] -= runs.sums.xx(I, J) * mean[J]);
        squares -= mean[I] * runs.sums.xy[I].mul_add(2.0, right[I]);
    });
    (Some(mean), right, squares)
}

/// The sum of the families' marginal likelihoods so far, as `total` × e^`exponent`.
pub struct Evidence<S: Isa> {
    exponent: F4<S>,
    pub total: F4<S>,
    is_empty: bool,
}

impl<S: Isa> Evidence<S> {
    #[inline(always)]
    pub fn empty(isa: S) -> Self {
        Self { exponent: isa.splat(0.0), total: isa.splat(0.0), is_empty: true }
    }

    /// Adds a family. Returns the factors that bring the earlier sum and its parts to one scale.
    #[inline(always)]
    pub fn add<const P: usize>(&mut self, factor: &Factor<S, P>) -> (F4<S>, F4<S>) {
        let one = self.total.isa().splat(1.0);
        if std::mem::take(&mut self.is_empty) {
            (self.exponent, self.total) = (factor.exponent, factor.total);
            return (one, one);
        }
        let gap = factor.exponent - self.exponent;
        let (is_larger, lesser) = (gap.above(0.0), (-gap.abs()).exp());
        let (old, new) = (is_larger.select(lesser, one), is_larger.select(one, lesser));
        self.exponent = self.exponent.max(factor.exponent);
        self.total = self.total.mul_add(old, factor.total * new);
        (old, new)
    }
}

/// The log of the runs' marginal likelihoods over `divisor`.
#[inline(always)]
pub(super) fn ln_likelihood<S: Isa, const P: usize>(
    model: &Regression,
    runs: &Lanes<S>,
    divisor: F4<S>,
) -> F4<S> {
    let mut evidence = Evidence::empty(divisor.isa());
    for family in &model.families {
        evidence.add(&Factor::<S, P>::new(model, family, runs));
    }
    let mut constants = runs.sums.count.quad();
    for value in &mut constants {
        *value = model.ln_constant.at(*value);
    }
    (evidence.total / divisor).ln() + evidence.exponent + runs.sums.ln_jacobian + constants
}
