//! The regression of four runs at once. One LDLᵀ factorisation serves every degree of a family.
#![expect(clippy::needless_range_loop, reason = "fixed triangular loops, which unroll")]

use super::model::Model;
use super::prior::{MOST_FAMILIES, PseudoData};
use super::sums::{Sums, shift};
use crate::math::lanes::{F4, Isa};

/// Runs' sums in the variable (x − anchor) × unit.
pub struct Lanes<S: Isa> {
    pub sums: Sums<F4<S>>,
    pub anchor: F4<S>,
}

pub struct Factor<S: Isa, const P: usize> {
    pub lower: [[F4<S>; P]; P],
    pub inverse_pivots: [F4<S>; P],
    /// D⁻¹L⁻¹ times the right-hand side.
    pub solved: [F4<S>; P],
    /// By degree: the penalised sum of squares, and the ratio of prior to posterior determinants.
    pub residuals: [F4<S>; P],
    pub shrinkage: [F4<S>; P],
}

impl<S: Isa, const P: usize> Factor<S, P> {
    #[inline(always)]
    pub fn new(model: &Model, family: &PseudoData, runs: &Lanes<S>) -> Self {
        let isa = runs.anchor.isa();
        let blank = [isa.splat(0.0); P];
        let (mut gram, mut right) = ([blank; P], blank);
        for i in 0..P {
            right[i] = isa.splat(family.xy[i]);
            for j in 0..P {
                gram[i][j] = isa.splat(family.gram[i][j]);
            }
        }
        if model.prior.margin.is_none() {
            move_origin(&mut gram, &mut right, -runs.anchor);
        }
        let mut factor = Self {
            lower: [blank; P],
            inverse_pivots: blank,
            solved: blank,
            residuals: blank,
            shrinkage: blank,
        };
        for i in 0..P {
            right[i] += runs.sums.xy[i];
            for j in 0..P {
                gram[i][j] += runs.sums.x[i + j];
            }
        }
        let (mut residual, mut shrinkage) = (runs.sums.yy + family.yy, isa.splat(1.0));
        for j in 0..P {
            // Data can only raise a pivot above the prior's, whatever rounding says.
            let inverse = 1.0 / gram[j][j].max(family.pivots[j]);
            for i in 0..P {
                if i > j {
                    factor.lower[i][j] = gram[i][j] * inverse;
                    let negated = -factor.lower[i][j];
                    right[i] = negated.mul_add(right[j], right[i]);
                    for l in 0..P {
                        if j < l && l <= i {
                            gram[i][l] = negated.mul_add(gram[l][j], gram[i][l]);
                        }
                    }
                }
            }
            factor.inverse_pivots[j] = inverse;
            factor.solved[j] = right[j] * inverse;
            residual -= right[j] * factor.solved[j];
            shrinkage *= inverse * family.pivots[j];
            (factor.residuals[j], factor.shrinkage[j]) = (residual, shrinkage);
        }
        factor
    }

    /// Solves Lᵀβ = `values`.
    #[inline(always)]
    pub fn back_substitute(&self, mut values: [F4<S>; P]) -> [F4<S>; P] {
        for i in (0..P).rev() {
            for j in 0..P {
                if j < i {
                    values[j] -= self.lower[i][j] * values[i];
                }
            }
        }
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
        let rows = *gram;
        for i in 0..P {
            let mut row = rows[i];
            shift(&mut row, P, by);
            for j in 0..P {
                gram[j][i] = row[j];
            }
        }
    }
}

/// The runs' marginal likelihoods, and how they divide among families and degrees.
pub struct Evidence<S: Isa, const P: usize> {
    /// The likelihood is `total` × e^`exponent`, times a constant that depends on the row count.
    pub exponent: F4<S>,
    pub total: F4<S>,
    pub parts: [[F4<S>; P]; MOST_FAMILIES],
}

impl<S: Isa, const P: usize> Evidence<S, P> {
    #[inline(always)]
    pub fn new(model: &Model, runs: &Lanes<S>) -> Self {
        let isa = runs.anchor.isa();
        let mut parts = [[isa.splat(0.0); P]; MOST_FAMILIES];
        let mut exponents = parts;
        let (mut exponent, mut total) = (isa.splat(f64::MIN), isa.splat(0.0));
        for (index, family) in model.families.iter().enumerate() {
            let factor = Factor::<S, P>::new(model, family, runs);
            for degree in 0..P {
                if family.weights[degree] > 0.0 {
                    let residual = factor.residuals[degree];
                    exponents[index][degree] = match model.prior.noise {
                        Some(noise) => {
                            let rate = residual.max(0.0).mul_add(0.5, noise.b);
                            runs.sums.x[0].mul_add(-0.5, -noise.a) * rate.ln()
                        }
                        None => residual * -0.5,
                    };
                    exponent = exponent.max(exponents[index][degree]);
                    parts[index][degree] = factor.shrinkage[degree].sqrt() * family.weights[degree];
                }
            }
        }
        for (index, family) in model.families.iter().enumerate() {
            for degree in 0..P {
                if family.weights[degree] > 0.0 {
                    if model.components > 1 {
                        parts[index][degree] *= (exponents[index][degree] - exponent).exp();
                    }
                    total += parts[index][degree];
                }
            }
        }
        Self { exponent, total, parts }
    }

    /// The log of the marginal likelihood over `divisor`.
    #[inline(always)]
    pub fn ln(&self, model: &Model, runs: &Lanes<S>, divisor: F4<S>) -> F4<S> {
        let mut constants = runs.sums.x[0].quad();
        for value in &mut constants {
            *value = model.ln_constant.at(*value);
        }
        (self.total / divisor).ln() + self.exponent + constants
    }
}
