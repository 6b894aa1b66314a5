//! Second-order bounds, which spare large clusters nearly every pass over their members.
//!
//! In the terms of [`super::anchor`], with u = (a − z) / r, the far members' part of f has the
//! Hessian H = S I − Σ u u′ / r at the anchor. With Q = Σ 1 / r², at any v,
//!
//! ```text
//! ‖∇f(a + v) − G − H v‖  ≤  5 Q ‖v‖² / 2
//! ```
//!
//! For one member with r = 1, ρ = ‖u + v‖ and w = (u + v) / ρ, the difference is
//! (1 + u·v − ρ) w + (u·v) (u − w), whose two terms are at most ‖v‖² / 2 and 2 ‖v‖².
//!
//! The sums are Q and then the packed Σ u u′ / r. No member may have a missing value.

use super::decay::Interval;
use super::fields::*;
use crate::math::lanes::{F4, Isa, Quad};
use crate::math::matrix::{self, packed_len};

const MOST_COLUMNS: usize = 10;
const LEAST_SUBJECTS: usize = 5000;

/// How many sums to keep: none where they would cost more than they save. In one column H is 0.
pub fn fields(columns: usize, subjects: usize) -> usize {
    let pays = (2..=MOST_COLUMNS).contains(&columns) && subjects >= LEAST_SUBJECTS;
    usize::from(pays) * (1 + packed_len(columns))
}

/// Adds a member whose a − z is `offset` and whose signed 1 / r is `weight`, or removes it.
#[inline(always)]
pub fn tally<S: Isa>(
    sums: &mut [Quad],
    columns: usize,
    offset: impl Fn(usize) -> F4<S>,
    weight: F4<S>,
) {
    let Some((inverse_squares, products)) = sums.split_first_mut() else { return };
    *inverse_squares = weight.mul_add(weight.abs(), *inverse_squares).quad();
    let mut offsets = [weight; MOST_COLUMNS];
    for (column, entry) in offsets[..columns].iter_mut().enumerate() {
        *entry = offset(column);
    }
    matrix::add_outer(products, &offsets[..columns], weight * weight * weight);
}

/// Bounds on what the far members add to f when the subject moves the centroid by δ, beyond G·δ.
#[inline(always)]
pub fn beyond_slope<S: Isa>(
    block: &[Quad],
    sums: &[Quad],
    row: &[f64],
    signs: F4<S>,
) -> Interval<S> {
    let (isa, zero) = (signs.isa(), signs.isa().splat(0.0));
    let [mut steps, mut middles, mut product] = [[zero; MOST_COLUMNS]; 3];
    let share = 1.0 / (signs + block[SIZE]).max(1.0);
    for (column, &value) in row.iter().enumerate() {
        let centroid = isa.load(block[field(column, CENTROID)]);
        steps[column] = ((value - centroid) * share).or_zero();
        middles[column] =
            steps[column].mul_add(0.5 * signs, centroid - block[field(column, ANCHOR)]);
    }
    matrix::multiply(isa, &sums[1..], &middles[..row.len()], &mut product);
    let (mut estimate, mut squared) = (zero, zero);
    for column in 0..row.len() {
        estimate += steps[column] * middles[column].mul_add(block[CURVATURE], -product[column]);
        squared += steps[column] * steps[column];
    }
    let (step, reach) = (squared.sqrt(), squared.sqrt() + block[DRIFT]);
    let error = 2.5 * step * reach * reach * isa.load(sums[0]).abs();
    Interval { low: estimate - error, high: estimate + error }
}
