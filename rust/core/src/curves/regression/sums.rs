//! The sums that polynomial regression needs, about a nearby anchor.
//!
//! Sums are only ever added and moved to an anchor beside their own rows. Differences of running
//! totals would lose every digit for a short run of a long series.

use crate::curves::TERMS;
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

/// One value's rows as a single regression row with independent noise. With d = x − anchor, its
/// design is `own` × dʲ + `next` × (d + `gap`)ʲ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Innovation<T = f64> {
    pub own: T,
    pub next: T,
    pub gap: T,
    pub response: T,
    /// What the value adds to yᵀy.
    pub squares: T,
    pub count: T,
    /// The log of the Jacobian of the change from responses to innovations.
    pub ln_jacobian: T,
}

/// XᵀX, Xᵀy and yᵀy of innovations. Methods keep up the sums that `P` terms need.
#[derive(Clone, Copy, Debug)]
pub struct Sums<T = f64> {
    pub count: T,
    pub ln_jacobian: T,
    pub yy: T,
    pub xy: [T; TERMS],
    /// The lower triangle, by rows.
    xx: [T; TERMS * (TERMS + 1) / 2],
}

impl Default for Sums {
    fn default() -> Self {
        Self::filled(0.0)
    }
}

#[inline(always)]
const fn entry(i: usize, j: usize) -> usize {
    if j <= i { i * (i + 1) / 2 + j } else { j * (j + 1) / 2 + i }
}

impl<T: Real> Sums<T> {
    #[inline(always)]
    pub fn filled(value: T) -> Self {
        Self { count: value, ln_jacobian: value, yy: value, xy: [value; TERMS], xx: [value; _] }
    }

    #[inline(always)]
    pub fn xx(&self, i: usize, j: usize) -> T {
        self.xx[entry(i, j)]
    }

    /// Adds `weight` times an innovation whose x lies `offset` beyond the anchor.
    #[inline(always)]
    pub fn add_innovation<const P: usize>(&mut self, offset: T, value: &Innovation<T>, weight: T) {
        self.count = value.count.times_plus(weight, self.count);
        self.ln_jacobian = value.ln_jacobian.times_plus(weight, self.ln_jacobian);
        self.yy = value.squares.times_plus(weight, self.yy);
        let (mut own, mut next, further) = (value.own, value.next, offset + value.gap);
        let mut row = [own; P];
        unroll!(I < P => {
            if I != 0 {
                (own, next) = (own * offset, next * further);
            }
            row[I] = own + next;
            let weighted = row[I] * weight;
            self.xy[I] = weighted.times_plus(value.response, self.xy[I]);
            unroll!(J < I + 1 => self.xx[entry(I, J)] = weighted.times_plus(row[J], self.xx(I, J)));
        });
    }

    /// Adds `weight` times sums about the same anchor.
    #[inline(always)]
    pub fn add<const P: usize>(&mut self, other: &Self, weight: T) {
        self.count = other.count.times_plus(weight, self.count);
        self.ln_jacobian = other.ln_jacobian.times_plus(weight, self.ln_jacobian);
        self.yy = other.yy.times_plus(weight, self.yy);
        unroll!(I < P => {
            self.xy[I] = other.xy[I].times_plus(weight, self.xy[I]);
            unroll!(J < I + 1 => self.xx[entry(I, J)] = other.xx(I, J).times_plus(weight, self.xx(I, J)));
        });
    }

    /// The same sums about an anchor that lies `offset` before this one.
    #[inline(always)]
    pub fn moved<const P: usize>(mut self, offset: T) -> Self {
        shift(&mut self.xy, P, offset);
        let mut columns = [[offset; P]; P];
        for (j, column) in columns.iter_mut().enumerate() {
            for (i, value) in column.iter_mut().enumerate() {
                *value = self.xx(i, j);
            }
            shift(column, P, offset);
        }
        unroll!(I < P => {
            let mut row = [offset; P];
            unroll!(J < I + 1 => row[J] = columns[J][I]);
            shift(&mut row, I + 1, offset);
            unroll!(J < I + 1 => self.xx[entry(I, J)] = row[J]);
        });
        self
    }

    /// The sums with d multiplied by `unit`.
    #[inline(always)]
    pub fn scaled<const P: usize>(mut self, unit: T) -> Self {
        let mut powers = [unit; 2 * TERMS];
        for j in 2..2 * P - 1 {
            powers[j] = powers[j / 2] * powers[j - j / 2];
        }
        unroll!(I < P => if I != 0 {
            self.xy[I] = self.xy[I] * powers[I];
            unroll!(J < I + 1 => self.xx[entry(I, J)] = self.xx(I, J) * powers[I + J]);
        });
        self
    }
}

impl<S: Isa> Sums<F4<S>> {
    #[inline(always)]
    pub fn gather<const P: usize>(isa: S, [a, b, c, d]: [&Sums; LANES]) -> Self {
        let mut lanes = Self::filled(isa.load([a.yy, b.yy, c.yy, d.yy]));
        lanes.count = isa.load([a.count, b.count, c.count, d.count]);
        lanes.ln_jacobian = isa.load([a.ln_jacobian, b.ln_jacobian, c.ln_jacobian, d.ln_jacobian]);
        for j in 0..P * (P + 1) / 2 {
            lanes.xx[j] = isa.load([a.xx[j], b.xx[j], c.xx[j], d.xx[j]]);
        }
        for j in 0..P {
            lanes.xy[j] = isa.load([a.xy[j], b.xy[j], c.xy[j], d.xy[j]]);
        }
        lanes
    }
}

impl Innovation {
    #[inline(always)]
    pub fn splat<S: Isa>(&self, isa: S) -> Innovation<F4<S>> {
        Innovation {
            own: isa.splat(self.own),
            next: isa.splat(self.next),
            gap: isa.splat(self.gap),
            response: isa.splat(self.response),
            squares: isa.splat(self.squares),
            count: isa.splat(self.count),
            ln_jacobian: isa.splat(self.ln_jacobian),
        }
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
