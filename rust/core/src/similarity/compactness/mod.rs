//! The compactness similarity: a decreasing function of D, the sum of the members' distances to
//! their centroid (Argiento, Bianchini, Guglielmi and Lanzarone, 2018).

mod anchor;
mod decay;
mod hessian;

use std::ops::Range;

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LANES, LaneSet, Mask, Quad};
use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::{Members, Moments, Table};
use crate::{Result, unrolled, vectorised};
use decay::{Interval, Penalty};
use fields::*;

mod fields {
    pub const SIZE: usize = 0;
    pub const HAMMING: usize = 1;
    /// The whole sum of squared distances, or else the anchor's F.
    pub const DISTANCE: usize = 2;
    pub const CURVATURE: usize = 3;
    pub const REACH: usize = 4;
    pub const NEAR: usize = 5;
    pub const NEAR_DISTANCE: usize = 6;
    pub const LOOSE: usize = 7;
    pub const DRIFT: usize = 8;
    pub const TILT: usize = 9;
    pub const MOVES: usize = 10;
    /// The size for which the reach was chosen.
    pub const BUILT: usize = 11;
    /// Four fields for each continuous column, then ones less zeros for each binary one.
    pub const COLUMNS: usize = 12;

    pub const COUNT: usize = 0;
    pub const CENTROID: usize = 1;
    pub const ANCHOR: usize = 2;
    pub const GRADIENT: usize = 3;

    pub const fn field(column: usize, part: usize) -> usize {
        COLUMNS + 4 * column + part
    }
}

/// A member closer to the anchor than this is always near it.
const LEAST_REACH: f64 = 1e-12;

/// A row is its continuous values, then its binary ones as 1 or −1.
#[derive(Clone, Debug, Deserialize)]
pub struct Compactness {
    #[serde(flatten)]
    penalty: Penalty,
    continuous: usize,
    binary: usize,
    binary_weight: f64,
    squared: bool,
    /// Whether no continuous value is missing.
    #[serde(skip)]
    is_complete: bool,
    /// The last fields, which are those of [`hessian`].
    #[serde(skip)]
    second_order: Range<usize>,
}

/// Whether a subject with this binary value adds to min(ones, zeros) of the others.
#[inline(always)]
fn is_minority<S: Isa>(balance: Quad, value: f64, signs: F4<S>) -> Mask<S> {
    // The NaN of a missing value is below nothing.
    signs.isa().load(balance).mul_add(value, signs.min(0.0)).below(0.0)
}

impl Compactness {
    pub fn checked(&self, table: &Table) -> Result<Self> {
        require(self.continuous + self.binary == table.width(), super::MISMATCH)?;
        let mut values = (0..table.rows()).flat_map(|row| &table.row(row)[..self.continuous]);
        let is_complete = !values.any(|value| value.is_nan());
        let (squared, first) =
            (self.squared || self.continuous == 0, field(self.continuous, 0) + self.binary);
        let more = usize::from(is_complete && !squared)
            * hessian::fields(self.continuous, table.subjects());
        Ok(Self { squared, is_complete, second_order: first..first + more, ..self.clone() })
    }

    #[inline(always)]
    fn add_gains<const ROUGH: bool>(
        &self,
        isa: impl Isa,
        bank: &Bank,
        (point, flags): (&[f64], &[f64]),
        gains: &mut Gains,
    ) {
        for (block, gain) in gains.over(bank) {
            let (block, second_order) = block.split_at(field(point.len(), 0) + flags.len());
            let signs = isa.load(gain.signs);
            let mut hamming = isa.splat(0.0);
            for (&value, &balance) in flags.iter().zip(&block[field(point.len(), 0)..]) {
                hamming += is_minority(balance, value, signs).select(self.binary_weight, 0.0);
            }
            let added = if self.squared {
                squares_added(block, point, signs)
            } else if ROUGH {
                anchor::roughly_added(block, point, signs)
            } else {
                anchor::added(block, second_order, point, signs)
            };
            let added = Interval { low: added.low + hamming, high: added.high + hamming };
            let penalty = if let Some(slope) = self.penalty.slope() {
                Interval { low: added.low * slope, high: added.high * slope }
            } else {
                // With no anchor, all that `total` adds to DISTANCE is zero.
                let (total, hamming) =
                    (anchor::total(isa, block), isa.load(block[HAMMING]) * self.binary_weight);
                let total = Interval { low: total.low + hamming, high: total.high + hamming };
                self.penalty.increment(total, added, isa.load(block[SIZE]), signs)
            };
            gain.add_bounds(-penalty.high, -penalty.low);
        }
    }

    #[inline(always)]
    fn shift_lanes<S: Isa>(
        &self,
        block: &mut [Quad],
        (point, flags): (&[f64], &[f64]),
        signs: F4<S>,
    ) -> LaneSet {
        let isa = signs.isa();
        let (size, mut hamming) = (signs + block[SIZE], isa.load(block[HAMMING]));
        for (&value, balance) in flags.iter().zip(&mut block[field(point.len(), 0)..]) {
            hamming += is_minority(*balance, value, signs).select(signs, 0.0);
            *balance = ((signs * value).or_zero() + *balance).quad();
        }
        let mut squares = isa.splat(0.0);
        for (&value, [count, centroid, _, _]) in
            point.iter().zip(block[COLUMNS..].as_chunks_mut().0)
        {
            if !value.is_nan() {
                let deviation = value - isa.load(*centroid);
                let step = signs / (signs + *count).max(1.0) * deviation;
                squares += step * deviation * *count;
                (*count, *centroid) = ((signs + *count).quad(), (step + *centroid).quad());
            }
        }
        (block[SIZE], block[HAMMING]) = (size.quad(), hamming.quad());
        // Rounding must not leave a cluster of one with a distance, nor move its centroid.
        let mut is_worn = size.below(1.5).lanes();
        if self.squared {
            block[DISTANCE] = (squares + block[DISTANCE]).quad();
        } else {
            anchor::tally(
                block.split_at_mut(self.second_order.start),
                point.len(),
                |column| [point[column]; LANES],
                signs,
            );
            anchor::measure_drift(isa, block, point.len());
            block[MOVES] = (signs.abs() + block[MOVES]).quad();
            // Rebuilding after so much change or growth costs O(1) a move.
            is_worn.0 |= size.mul_add(2.0, -4.0).below(block[MOVES]).lanes().0;
            is_worn.0 |= (size * 0.25).above(block[BUILT]).lanes().0;
        }
        LaneSet(is_worn.0 & signs.abs().above(0.0).lanes().0)
    }

    fn place_anchor(&self, cell: &mut CellMut, members: Members) {
        let columns = self.continuous;
        vectorised!(
            |isa| unrolled!(columns => anchor::place(isa, cell, members, columns, self.second_order.clone()); 1 2 3)
        );
    }

    /// The continuous part of D at two points.
    fn distances(&self, members: Members, points: &[[f64; 2]]) -> [f64; 2] {
        let columns = self.continuous;
        vectorised!(
            |isa| unrolled!(columns => anchor::distances(isa, members, &points[..columns]); 1 2 3)
        )
    }

    /// Each column of the centroid, twice.
    fn centroids(&self, cell: Cell) -> Vec<[f64; 2]> {
        (0..self.continuous).map(|column| [cell[field(column, CENTROID)]; 2]).collect()
    }
}

#[inline(always)]
fn squares_added<S: Isa>(block: &[Quad], row: &[f64], signs: F4<S>) -> Interval<S> {
    let mut added = signs.isa().splat(0.0);
    for (&value, &[count, centroid, _, _]) in row.iter().zip(block[COLUMNS..].as_chunks().0) {
        if !value.is_nan() {
            let deviation = value - signs.isa().load(centroid);
            added += deviation * deviation * count / (signs + count).max(1.0);
        }
    }
    Interval { low: added, high: added }
}

impl Score for Compactness {
    fn fields(&self) -> usize {
        self.second_order.end
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        let size = members.ids.len() as f64;
        cell.clear();
        (cell[SIZE], cell[BUILT], cell[REACH]) = (size, size, LEAST_REACH);
        if members.ids.is_empty() {
            return;
        }
        for (column, Moments { count, mean, squares }) in members.moments().enumerate() {
            if let Some(flag) = column.checked_sub(self.continuous) {
                let balance = (count * mean).round();
                cell[field(self.continuous, flag)] = balance;
                cell[HAMMING] += 0.5 * (count - balance.abs());
            } else {
                cell.write(field(column, COUNT), [count, mean]);
                cell[DISTANCE] += squares;
            }
        }
        if !self.squared {
            cell[REACH] = ((cell[DISTANCE] / size).sqrt() / size).max(LEAST_REACH);
            self.place_anchor(&mut cell, members);
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let columns = self.continuous;
        vectorised!(|isa| unrolled!(columns => {
            self.shift_lanes(block, subject.split_at(columns), isa.load(signs))
        }; 1 2 3))
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let parts = subject.split_at(self.continuous);
        vectorised!(|isa| self.add_gains::<false>(isa, bank, parts, gains));
    }

    fn rough_gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        if !self.is_complete {
            return self.gains(bank, subject, gains);
        }
        let columns = self.continuous;
        vectorised!(|isa| unrolled!(columns => {
            self.add_gains::<true>(isa, bank, subject.split_at(columns), gains)
        }; 1 2 3));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let continuous = if self.squared {
            cell[DISTANCE]
        } else if cell[DRIFT] == 0.0 {
            cell[DISTANCE] + cell[NEAR_DISTANCE]
        } else {
            self.distances(members, &self.centroids(cell))[0]
        };
        -self.penalty.of([(continuous + self.binary_weight * cell[HAMMING], cell[SIZE]); 2])[0]
    }

    fn exact_gain(&self, cell: Cell, members: Members, subject: &[f64], own: Option<u32>) -> f64 {
        let sign = if own.is_some() { -1.0 } else { 1.0 };
        let (point, flags) = subject.split_at(self.continuous);
        let (mut centroids, mut own_square) = (self.centroids(cell), 0.0);
        for (column, value) in point.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let moved = &mut centroids[column][1];
            *moved += sign * (value - *moved) / (cell[field(column, COUNT)] + sign).max(1.0);
            own_square += (value - *moved).powi(2);
        }
        let [before, after] = self.distances(members, &centroids);
        let is_added = |&(flag, &value): &(usize, &f64)| {
            let balance = [cell[field(point.len(), flag)]; LANES];
            is_minority(balance, value, pulp::Scalar256b.splat(sign)).any()
        };
        let own_part = own_square.sqrt()
            + self.binary_weight * flags.iter().enumerate().filter(is_added).count() as f64;
        let hamming = self.binary_weight * cell[HAMMING];
        let [before, after] = self.penalty.of([
            (before + hamming, cell[SIZE]),
            (after + hamming + sign * own_part, cell[SIZE] + sign),
        ]);
        sign * (before - after)
    }

    fn tighten(&self, mut cell: CellMut, members: Members) -> bool {
        let is_stale = cell[MOVES] > 0.0;
        if is_stale {
            self.place_anchor(&mut cell, members);
        }
        is_stale
    }

    fn is_bounded(&self) -> bool {
        !self.squared
    }
}
