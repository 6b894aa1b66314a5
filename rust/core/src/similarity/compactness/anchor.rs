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

use std::ops::Range;

use super::decay::Interval;
use super::fields::*;
use super::hessian;
use crate::math::lanes::{F4, Isa, LANES, Quad};
use crate::score::CellMut;
use crate::table::Members;

/// The sums over members, besides G.
const TALLIED: [usize; 5] = [DISTANCE, CURVATURE, NEAR, NEAR_DISTANCE, LOOSE];

/// Adds a member to each lane's sums, or removes it. `value` gives the members' values in a column.
#[inline(always)]
pub fn tally<S: Isa>(
    (block, second_order): (&mut [Quad], &mut [Quad]),
    columns: usize,
    value: impl Fn(usize) -> Quad,
    signs: F4<S>,
) {
    let isa = signs.isa();
    let (head, tail) = block.split_at_mut(COLUMNS);
    let parts = &mut tail.as_chunks_mut::<4>().0[..columns];
    let (mut squared, mut complete) = (isa.splat(0.0), signs);
    for (column, parts) in parts.iter().enumerate() {
        let offset = isa.load(parts[ANCHOR]) - value(column);
        squared += (offset * offset).or_zero();
        complete = offset.is_number().select(complete, 0.0);
    }
    let radius = squared.sqrt();
    let is_near = radius.below(head[REACH]);
    let (near, loose) = (is_near.select(complete, 0.0), is_near.select(signs - complete, 0.0));
    let weight = is_near.select(0.0, signs / radius);
    let changes = [(signs - near) * radius, weight, near, near * radius, loose];
    for (field, change) in TALLIED.into_iter().zip(changes) {
        head[field] = (change + head[field]).quad();
    }
    for (column, parts) in parts.iter_mut().enumerate() {
        let offset = (isa.load(parts[ANCHOR]) - value(column)).or_zero();
        parts[GRADIENT] = offset.mul_add(weight, parts[GRADIENT]).quad();
    }
    hessian::tally(
        second_order,
        columns,
        #[inline(always)]
        |column| isa.load(parts[column][ANCHOR]) - value(column),
        weight,
    );
}

/// Anchors a cell at its centroid. `second_order` are the fields of [`hessian`].
#[inline(always)]
pub fn place(
    isa: impl Isa,
    cell: &mut CellMut,
    members: Members,
    columns: usize,
    second_order: Range<usize>,
) {
    let mut more = vec![[0.0; LANES]; second_order.len()];
    let mut anchor: Vec<f64> = (0..columns).map(|column| cell[field(column, CENTROID)]).collect();
    // On the stack, the sums of a few columns stay in registers.
    let (mut stack, mut heap) = ([[0.0; LANES]; field(3, 0)], Vec::new());
    let block = stack.get_mut(..field(columns, 0)).unwrap_or_else(|| {
        heap.resize(field(columns, 0), [0.0; LANES]);
        &mut heap
    });
    for attempt in 0..2 {
        block.fill([0.0; LANES]);
        more.fill([0.0; LANES]);
        block[REACH] = [cell[REACH]; LANES];
        for column in 0..columns {
            block[field(column, CENTROID)] = [cell[field(column, CENTROID)]; LANES];
            block[field(column, ANCHOR)] = [anchor[column]; LANES];
        }
        for (rows, present) in members.fours(columns) {
            let value = |column: usize| rows.map(|row| row[column]);
            tally((block, &mut more), columns, value, isa.load(present));
        }
        // Where near members matter, one of them is the better anchor: its repeats cost no slack.
        let matter = 100.0 * isa.load(block[NEAR]).sum() >= cell[SIZE];
        if attempt > 0 || !matter || isa.load(block[NEAR_DISTANCE]).sum() == 0.0 {
            break;
        }
        anchor = nearest(members, &anchor);
    }
    for summed in TALLIED.into_iter().chain((0..columns).map(|column| field(column, GRADIENT))) {
        cell[summed] = isa.load(block[summed]).sum();
        block[summed] = [cell[summed]; LANES];
    }
    cell.write(second_order.start, more.iter().map(|lanes| lanes.iter().sum()));
    measure_drift(isa, block, columns);
    (cell[DRIFT], cell[TILT], cell[MOVES]) = (block[DRIFT][0], block[TILT][0], 0.0);
    (0..columns).for_each(|column| cell[field(column, ANCHOR)] = anchor[column]);
}

/// The complete member that is nearest to a point.
fn nearest(members: Members, point: &[f64]) -> Vec<f64> {
    let (mut nearest, mut least) = (point, f64::INFINITY);
    for row in members.subjects().map(|row| &row[..point.len()]) {
        let squared: f64 = row.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum();
        if squared < least {
            (nearest, least) = (row, squared);
        }
    }
    nearest.to_vec()
}

/// Records ‖Δ‖ and G·Δ, which change only when a member comes or goes.
#[inline(always)]
pub fn measure_drift(isa: impl Isa, block: &mut [Quad], columns: usize) {
    let (mut squared, mut tilt) = (isa.splat(0.0), isa.splat(0.0));
    for &[_, centroid, anchor, gradient] in &block[COLUMNS..].as_chunks().0[..columns] {
        let drift = isa.load(centroid) - anchor;
        (squared, tilt) = (drift.mul_add(drift, squared), drift.mul_add(gradient, tilt));
    }
    (block[DRIFT], block[TILT]) = (squared.sqrt().quad(), tilt.quad());
}

/// f itself at two points. Each entry of `points` is one column of both.
#[inline(always)]
pub fn distances(isa: impl Isa, members: Members, points: &[[f64; 2]]) -> [f64; 2] {
    let mut sums = [isa.splat(0.0); 2];
    for (rows, present) in members.fours(points.len()) {
        let mut squared = [isa.splat(0.0); 2];
        for (column, pair) in points.iter().enumerate() {
            let values = isa.load(rows.map(|row| row[column]));
            for (sum, &point) in squared.iter_mut().zip(pair) {
                *sum += ((values - point) * (values - point)).or_zero();
            }
        }
        for (sum, squared) in sums.iter_mut().zip(squared) {
            *sum = squared.sqrt().mul_add(present, *sum);
        }
    }
    [sums[0].sum(), sums[1].sum()]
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
pub fn added<S: Isa>(
    block: &[Quad],
    second_order: &[Quad],
    row: &[f64],
    signs: F4<S>,
) -> Interval<S> {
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
    let (mut low, mut high) = (
        -leaves.select(rise, fall) * block[CURVATURE],
        leaves.select(fall, rise) * block[CURVATURE],
    );
    if !second_order.is_empty() {
        let closer = hessian::beyond_slope(block, second_order, row, signs);
        (low, high) = (low.max(closer.low), high.min(closer.high));
    }
    Interval { low: estimate + low - near_error, high: estimate + high + near_error }
}

/// Wider bounds than [`added`], for one square root. No value may be missing.
#[inline(always)]
pub fn roughly_added<S: Isa>(block: &[Quad], row: &[f64], signs: F4<S>) -> Interval<S> {
    let isa = signs.isa();
    let (mut squared, mut slope) = (isa.splat(0.0), isa.splat(0.0));
    for (&value, &[_, centroid, _, gradient]) in row.iter().zip(block[COLUMNS..].as_chunks().0) {
        let deviation = value - isa.load(centroid);
        squared = deviation.mul_add(deviation, squared);
        slope = deviation.mul_add(gradient, slope);
    }
    let share = 1.0 / (signs + block[SIZE]).max(1.0);
    let step = squared.sqrt() * share;
    let estimate = step.mul_add(block[SIZE], slope * share);
    let turn = isa.load(block[DRIFT]).mul_add(2.0, step);
    let error = step * turn.mul_add(block[CURVATURE], block[NEAR]);
    Interval { low: estimate - error, high: estimate + error }
}
