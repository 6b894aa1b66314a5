//! Certified bounds on f(c) = Σ ‖z − c‖, which has no sufficient statistic.
//!
//! A cluster keeps an anchor a, a past centroid. With r = ‖z − a‖, its far members (r ≥ ε) give
//! F = Σ r, G = Σ (a − z) / r and S = Σ 1 / r. With Δ = c − a, their part of f obeys
//!
//! ```text
//! F + G·Δ  ≤  f(c)  ≤  F + G·Δ + S ‖Δ‖² / 2
//! |f(c + δ) − f(c) − G·δ|  ≤  ‖δ‖ S (2 ‖Δ‖ + ‖δ‖)
//! ```
//!
//! A near member counts as sitting on the anchor, which is wrong by its r at most. One with a
//! missing value is bounded by the triangle inequality alone.

use super::decay::Interval;
use super::fields::*;
use crate::math::lanes::{F4, Isa, Quad};
use crate::score::{Cell, CellMut};
use crate::table::Members;

/// The squared distance from a row to a point of the cell, over the row's observed columns.
#[inline(always)]
pub fn squared_distance(cell: Cell, point: usize, row: &[f64]) -> f64 {
    let mut sum = 0.0;
    for (column, value) in row.iter().enumerate() {
        // `max` turns the NaN of a missing value into 0.
        sum += (value - cell[field(column, point)]).powi(2).max(0.0);
    }
    sum
}

/// Adds a member to the sums, or removes it.
#[inline(always)]
pub fn tally(cell: &mut CellMut, row: &[f64], sign: f64) {
    let radius = squared_distance(cell.view(), ANCHOR, row).sqrt();
    if radius >= cell[REACH] {
        let weight = sign / radius;
        cell[DISTANCE] += sign * radius;
        cell[CURVATURE] += weight;
        for (column, value) in row.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            cell[field(column, GRADIENT)] += weight * (cell[field(column, ANCHOR)] - value);
        }
    } else if row.iter().any(|value| value.is_nan()) {
        cell[LOOSE] += sign;
        cell[DISTANCE] += sign * radius;
    } else {
        cell[NEAR] += sign;
        cell[NEAR_DISTANCE] += sign * radius;
    }
}

/// Anchors a cleared cell at its centroid. `squares` is the members' sum of squared distances.
#[inline(always)]
pub fn place(cell: &mut CellMut, members: Members, columns: usize, squares: f64) {
    let size = cell[SIZE].max(1.0);
    cell[REACH] = ((squares / size).sqrt() / size).max(1e-12);
    // A member close to the centroid is the better anchor: its repeats then cost no slack.
    let (mut nearest, mut least) = (None, cell[REACH].powi(2));
    for row in members.subjects().map(|row| &row[..columns]) {
        let distance = squared_distance(cell.view(), CENTROID, row);
        if distance < least && !row.iter().any(|value| value.is_nan()) {
            (nearest, least) = (Some(row), distance);
        }
    }
    for column in 0..columns {
        cell[field(column, ANCHOR)] =
            nearest.map_or(cell[field(column, CENTROID)], |row| row[column]);
    }
    members.subjects().for_each(|row| tally(cell, &row[..columns], 1.0));
    measure_drift(cell, columns);
}

/// Records ‖Δ‖ and G·Δ, which change only when a member comes or goes.
#[inline(always)]
pub fn measure_drift(cell: &mut CellMut, columns: usize) {
    let (mut squared, mut tilt) = (0.0, 0.0);
    for column in 0..columns {
        let drift = cell[field(column, CENTROID)] - cell[field(column, ANCHOR)];
        squared += drift * drift;
        tilt += drift * cell[field(column, GRADIENT)];
    }
    (cell[DRIFT], cell[TILT]) = (squared.sqrt(), tilt);
}

/// Bounds on f at the centroid.
#[inline(always)]
pub fn total<S: Isa>(isa: S, block: &[Quad]) -> Interval<S> {
    let drift = isa.load(block[DRIFT]);
    let estimate = drift.mul_add(block[NEAR], block[DISTANCE]) + block[TILT];
    let error = drift.mul_add(block[LOOSE], block[NEAR_DISTANCE]);
    Interval {
        low: estimate - error,
        high: (0.5 * drift * drift).mul_add(block[CURVATURE], estimate + error),
    }
}

/// Bounds on f with the subject less f without it, each at its own centroid.
#[inline(always)]
pub fn added<S: Isa>(block: &[Quad], row: &[f64], signs: F4<S>) -> Interval<S> {
    let isa = signs.isa();
    let zero = isa.splat(0.0);
    let (mut own, mut step, mut moved, mut slope) = (zero, zero, zero, zero);
    for (&value, &[count, centroid, anchor, gradient]) in
        row.iter().zip(block[COLUMNS..].as_chunks().0)
    {
        let mut drift = isa.load(centroid) - anchor;
        if !value.is_nan() {
            let shift = (value - isa.load(centroid)) / (signs + count).max(1.0);
            own = (shift * count).mul_add(shift * count, own);
            step = shift.mul_add(shift, step);
            slope = shift.mul_add(gradient, slope);
            drift = shift.mul_add(signs, drift);
        }
        moved = drift.mul_add(drift, moved);
    }
    let (step, drift) = (step.sqrt(), isa.load(block[DRIFT]));
    let estimate = ((moved.sqrt() - drift) * signs).mul_add(block[NEAR], own.sqrt() + slope);
    let near_error =
        step.mul_add(block[LOOSE], 2.0 * (step * block[NEAR]).min(block[NEAR_DISTANCE]));
    let turn = step * drift.mul_add(2.0, step);
    let (fall, rise) = (turn.min(0.5 * drift * drift), turn.min(0.5 * moved));
    let leaves = signs.below(0.0);
    Interval {
        low: estimate - leaves.select(rise, fall).mul_add(block[CURVATURE], near_error),
        high: estimate + leaves.select(fall, rise).mul_add(block[CURVATURE], near_error),
    }
}
