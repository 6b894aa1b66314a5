//! Sums of logarithms that take few of them.

use super::lanes::{F4, Isa};

/// A sum of logarithms, some of which wait as a product so that they share one logarithm.
#[derive(Clone, Copy)]
pub struct LnSum<S: Isa> {
    sum: F4<S>,
    product: F4<S>,
}

impl<S: Isa> LnSum<S> {
    #[inline(always)]
    pub fn new(isa: S) -> Self {
        Self { sum: isa.splat(0.0), product: isa.splat(1.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, term: F4<S>) {
        self.sum += term;
    }

    /// Adds ln(factor) + exponent.
    #[inline(always)]
    pub fn add_split(&mut self, (factor, exponent): (F4<S>, F4<S>)) {
        (self.sum, self.product) = (self.sum + exponent, self.product * factor);
        if self.product.below(1e-100).any() || self.product.above(1e100).any() {
            *self = Self { sum: self.total(), product: factor.isa().splat(1.0) };
        }
    }

    /// The sum as [`Self::add_split`] takes it.
    #[inline(always)]
    pub fn split(self) -> (F4<S>, F4<S>) {
        (self.product, self.sum)
    }

    #[inline(always)]
    pub fn total(self) -> F4<S> {
        self.sum + self.product.ln()
    }
}
