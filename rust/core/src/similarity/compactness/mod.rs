//! The compactness similarity: a decreasing function of D, the sum of the members' distances to
//! their centroid (Argiento, Bianchini, Guglielmi and Lanzarone, 2018).

mod anchor;
mod decay;

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::score::{Bank, Cell, CellMut, Gains, Score, changed_lanes};
use crate::table::{Members, Table};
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
    /// Four fields for each continuous column, then ones less zeros for each binary column.
    pub const COLUMNS: usize = 11;

    pub const COUNT: usize = 0;
    pub const CENTROID: usize = 1;
    pub const ANCHOR: usize = 2;
    pub const GRADIENT: usize = 3;

    pub const fn field(column: usize, part: usize) -> usize {
        COLUMNS + 4 * column + part
    }
}

/// A row is its continuous values, then its binary ones as 1 or −1.
#[derive(Clone, Debug, Deserialize)]
pub struct Compactness {
    #[serde(flatten)]
    penalty: Penalty,
    continuous: usize,
    binary: usize,
    binary_weight: f64,
    squared: bool,
}

/// Whether a subject with this binary value adds to min(ones, zeros) of the others.
#[inline(always)]
fn is_minority(balance: f64, value: f64, sign: f64) -> bool {
    balance * value + sign.min(0.0) < 0.0
}

impl Compactness {
    pub fn checked(&self, table: &Table) -> Result<Self> {
        require(self.continuous + self.binary == table.width(), super::MISMATCH)?;
        Ok(Self { squared: self.squared || self.continuous == 0, ..self.clone() })
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let (point, flags) = subject.split_at(self.continuous);
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            let mut hamming = isa.splat(0.0);
            for (&value, &balance) in flags.iter().zip(&block[field(point.len(), 0)..]) {
                // The NaN of a missing value is below nothing.
                hamming += isa
                    .load(balance)
                    .mul_add(value, signs.min(0.0))
                    .below(0.0)
                    .select(self.binary_weight, 0.0);
            }
            let added = if self.squared {
                squares_added(block, point, signs)
            } else {
                anchor::added(block, point, signs)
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

    /// Returns whether the cell can do without a rebuild.
    #[inline(always)]
    fn shift_cell(&self, mut cell: CellMut, point: &[f64], flags: &[f64], sign: f64) -> bool {
        cell[SIZE] += sign;
        for (&value, field) in
            flags.iter().zip(field(point.len(), 0)..).filter(|(value, _)| !value.is_nan())
        {
            cell[HAMMING] += sign * f64::from(u8::from(is_minority(cell[field], value, sign)));
            cell[field] += sign * value;
        }
        for (column, &value) in point.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let (count, deviation) =
                (cell[field(column, COUNT)], value - cell[field(column, CENTROID)]);
            let step = sign * deviation / (count + sign).max(1.0);
            cell[field(column, COUNT)] += sign;
            cell[field(column, CENTROID)] += step;
            if self.squared {
                cell[DISTANCE] += step * deviation * count;
            }
        }
        if self.squared {
            // Rounding must not leave a cluster of one with a distance, nor move its centroid.
            return cell[SIZE] > 1.0;
        }
        anchor::tally(&mut cell, point, sign);
        anchor::measure_drift(&mut cell, point.len());
        cell[MOVES] += 1.0;
        // Re-anchoring after a fixed share of moves costs O(1) for each.
        2.0 * cell[MOVES] < cell[SIZE]
    }

    /// The continuous part of D at the cell's centroid, and at `other`.
    fn distances(&self, cell: Cell, members: Members, other: &[f64]) -> (f64, f64) {
        let (mut at_centroid, mut at_other) = (0.0, 0.0);
        let columns = self.continuous;
        unrolled!(columns => for row in members.subjects() {
            at_centroid += anchor::squared_distance(cell, CENTROID, &row[..columns]).sqrt();
            at_other += distance(&row[..columns], &other[..columns]);
        }; 1 2 3);
        (at_centroid, at_other)
    }

    fn centroid(&self, cell: Cell) -> Vec<f64> {
        (0..self.continuous).map(|column| cell[field(column, CENTROID)]).collect()
    }
}

#[inline(always)]
fn distance(row: &[f64], point: &[f64]) -> f64 {
    row.iter().zip(point).map(|(a, b)| (a - b).powi(2).max(0.0)).sum::<f64>().sqrt()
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
        field(self.continuous, 0) + self.binary
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        cell.clear();
        cell[SIZE] = members.ids.len() as f64;
        let (columns, mut all_squares) = (self.continuous, 0.0);
        for column in 0..columns {
            let (count, mean, squares) = members.moments(column);
            cell.write(field(column, COUNT), [count, mean]);
            all_squares += squares;
        }
        for flag in 0..self.binary {
            let sums = |(count, sum), value| (count + 1.0, sum + value);
            let (count, balance): (f64, f64) =
                members.observed(columns + flag).fold((0.0, 0.0), sums);
            cell[field(columns, flag)] = balance;
            cell[HAMMING] += 0.5 * (count - balance.abs());
        }
        if self.squared {
            cell[DISTANCE] = all_squares;
        } else {
            unrolled!(columns => anchor::place(&mut cell, members, columns, all_squares); 1 2 3);
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let (point, flags) = subject.split_at(self.continuous);
        let mut worn = LaneSet::default();
        for (lane, sign) in changed_lanes(signs) {
            worn.0 |=
                u8::from(!self.shift_cell(CellMut::new(block, lane), point, flags, sign)) << lane;
        }
        worn
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let continuous = if self.squared {
            cell[DISTANCE]
        } else if cell[DRIFT] == 0.0 {
            cell[DISTANCE] + cell[NEAR_DISTANCE]
        } else {
            self.distances(cell, members, &self.centroid(cell)).0
        };
        -self.penalty.of([(continuous + self.binary_weight * cell[HAMMING], cell[SIZE]); 2])[0]
    }

    fn exact_gain(&self, cell: Cell, members: Members, subject: &[f64], own: Option<u32>) -> f64 {
        let sign = if own.is_some() { -1.0 } else { 1.0 };
        let (point, flags) = subject.split_at(self.continuous);
        let mut moved = self.centroid(cell);
        for (column, value) in point.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            moved[column] +=
                sign * (value - moved[column]) / (cell[field(column, COUNT)] + sign).max(1.0);
        }
        let (before, after) = self.distances(cell, members, &moved);
        let is_added = |&(flag, &value): &(usize, &f64)| {
            is_minority(cell[field(point.len(), flag)], value, sign)
        };
        let own_part = distance(point, &moved)
            + self.binary_weight * flags.iter().enumerate().filter(is_added).count() as f64;
        let hamming = self.binary_weight * cell[HAMMING];
        let [before, after] = self.penalty.of([
            (before + hamming, cell[SIZE]),
            (after + hamming + sign * own_part, cell[SIZE] + sign),
        ]);
        sign * (before - after)
    }

    fn is_stale(&self, cell: Cell) -> bool {
        cell[MOVES] > 0.0
    }

    fn is_bounded(&self) -> bool {
        !self.squared
    }
}
