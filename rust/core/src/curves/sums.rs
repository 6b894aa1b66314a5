//! The power sums that polynomial regression needs, about a nearby anchor.
//!
//! Sums are only ever added and moved to an anchor beside their own rows. Differences of running
//! totals would lose every digit for a short run of a long series.

use super::TERMS;
use crate::math::lanes::{F4, Isa, LANES};

/// One number or a vector of them.
pub trait Real: Copy + std::ops::Add<Output = Self> + std::ops::Mul<Output = Self> {
    fn times_plus(self, factor: Self, addend: Self) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn times_plus(self, factor: f64, addend: f64) -> f64 {
        self * factor + addend
    }
}

impl<S: Isa> Real for F4<S> {
    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

/// With d = x − anchor: Σ dʲ, Σ y dʲ and Σ y². Methods keep up the sums that `P` terms need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums<T = f64> {
    pub x: [T; 2 * TERMS - 1],
    pub xy: [T; TERMS],
    pub yy: T,
}

impl<T: Real> Sums<T> {
    #[inline(always)]
    pub fn filled(value: T) -> Self {
        Self { x: [value; 2 * TERMS - 1], xy: [value; TERMS], yy: value }
    }

    /// Adds rows that share one x, given their count, Σ y and Σ y².
    #[inline(always)]
    pub fn add_value<const P: usize>(&mut self, offset: T, [count, sum, squares]: [T; 3]) {
        self.x[0] = self.x[0] + count;
        self.xy[0] = self.xy[0] + sum;
        self.yy = self.yy + squares;
        let mut power = offset;
        for j in 1..2 * P - 1 {
            self.x[j] = power.times_plus(count, self.x[j]);
            if j < P {
                self.xy[j] = power.times_plus(sum, self.xy[j]);
            }
            power = power * offset;
        }
    }

    /// Adds sums about the same anchor.
    #[inline(always)]
    pub fn add<const P: usize>(&mut self, other: &Self) {
        for j in 0..2 * P - 1 {
            self.x[j] = self.x[j] + other.x[j];
        }
        for j in 0..P {
            self.xy[j] = self.xy[j] + other.xy[j];
        }
        self.yy = self.yy + other.yy;
    }

    /// Adds `weight` times the sums of `other`, whose anchor lies `offset` beyond this one's.
    #[inline(always)]
    pub fn add_moved<const P: usize>(&mut self, mut other: Self, offset: T, weight: T) {
        shift(&mut other.x, 2 * P - 1, offset);
        shift(&mut other.xy, P, offset);
        for j in 0..2 * P - 1 {
            self.x[j] = other.x[j].times_plus(weight, self.x[j]);
        }
        for j in 0..P {
            self.xy[j] = other.xy[j].times_plus(weight, self.xy[j]);
        }
        self.yy = other.yy.times_plus(weight, self.yy);
    }

    /// The sums with d multiplied by `unit`.
    #[inline(always)]
    pub fn scaled<const P: usize>(mut self, unit: T) -> Self {
        let mut power = unit;
        for j in 1..2 * P - 1 {
            self.x[j] = self.x[j] * power;
            if j < P {
                self.xy[j] = self.xy[j] * power;
            }
            power = power * unit;
        }
        self
    }
}

impl<S: Isa> Sums<F4<S>> {
    #[inline(always)]
    pub fn gather<const P: usize>(isa: S, [a, b, c, d]: [&Sums; LANES]) -> Self {
        let mut lanes = Self::filled(isa.load([a.yy, b.yy, c.yy, d.yy]));
        for j in 0..2 * P - 1 {
            lanes.x[j] = isa.load([a.x[j], b.x[j], c.x[j], d.x[j]]);
        }
        for j in 0..P {
            lanes.xy[j] = isa.load([a.xy[j], b.xy[j], c.xy[j], d.xy[j]]);
        }
        lanes
    }
}

/// Turns the first `count` sums of dʲ into sums of (d + `offset`)ʲ, by Pascal's rule.
#[inline(always)]
pub fn shift<T: Real, const N: usize>(sums: &mut [T; N], count: usize, offset: T) {
    for round in 1..count {
        for j in (round..count).rev() {
            sums[j] = sums[j - 1].times_plus(offset, sums[j]);
        }
    }
}
