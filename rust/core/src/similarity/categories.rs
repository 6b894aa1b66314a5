//! Similarities that penalise the spread of categorical columns over their levels.

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};

use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::{Members, Table};
use crate::{Result, vectorised};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    /// Minus the entropy.
    Entropy,
    /// Minus the number of pairs that differ.
    Mismatches,
    /// Minus the share of pairs that differ.
    MeanMismatch,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub levels: usize,
    pub power: f64,
}

/// A value is the index of its level.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Categories {
    rule: Rule,
    columns: Vec<Column>,
}

// A column's fields.
const OBSERVED: usize = 0;
/// Σ count × ln count for the entropy, or the number of pairs that differ for their share.
const ORDER: usize = 1;
const COUNTS: usize = 2;

#[inline(always)]
fn x_ln_x<S: Isa>(x: F4<S>) -> F4<S> {
    x * x.max(1.0).ln()
}

#[inline(always)]
fn entropy<S: Isa>(observed: F4<S>, order: F4<S>) -> F4<S> {
    (x_ln_x(observed) - order) / observed.max(1.0)
}

impl Categories {
    pub fn checked(&self, table: &Table) -> Result<Self> {
        require(self.columns.len() == table.width(), super::MISMATCH)?;
        Ok(self.clone())
    }

    /// Each column with its first field.
    #[inline(always)]
    fn layout(&self) -> impl Iterator<Item = (Column, usize)> {
        self.columns.iter().scan(0, |next, &column| {
            Some((column, std::mem::replace(next, *next + COUNTS + column.levels)))
        })
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            for ((column, first), &level) in self.layout().zip(subject) {
                if level.is_nan() {
                    continue;
                }
                let (observed, count) = (
                    isa.load(block[first + OBSERVED]),
                    isa.load(block[first + COUNTS + level as u32 as usize]),
                );
                match self.rule {
                    Rule::Entropy => {
                        let order = isa.load(block[first + ORDER]);
                        let changed = entropy(
                            observed + signs,
                            order + x_ln_x(count + signs) - x_ln_x(count),
                        );
                        gain.add((entropy(observed, order) - changed) * signs * column.power);
                    }
                    Rule::Mismatches => gain.add((count - observed) * column.power),
                    Rule::MeanMismatch => {
                        let change = super::change_in_pair_mean(
                            isa.load(block[first + ORDER]),
                            observed - count,
                            observed,
                            signs,
                        );
                        gain.add(change * -column.power);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn shift_lanes(&self, isa: impl Isa, block: &mut [Quad], subject: &[f64], signs: Quad) {
        let signs = isa.load(signs);
        for ((_, first), &level) in self.layout().zip(subject) {
            if level.is_nan() {
                continue;
            }
            let field = first + COUNTS + level as u32 as usize;
            let count = isa.load(block[field]);
            block[field] = (count + signs).quad();
            let observed = isa.load(block[first + OBSERVED]);
            block[first + OBSERVED] = (observed + signs).quad();
            let change = match self.rule {
                Rule::Entropy => x_ln_x(count + signs) - x_ln_x(count),
                Rule::MeanMismatch => (observed - count) * signs,
                Rule::Mismatches => continue,
            };
            block[first + ORDER] = (change + block[first + ORDER]).quad();
        }
    }
}

impl Score for Categories {
    fn fields(&self) -> usize {
        self.columns.iter().map(|column| COUNTS + column.levels).sum()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        cell.clear();
        for (index, (column, first)) in self.layout().enumerate() {
            members
                .observed(index)
                .for_each(|level| cell[first + COUNTS + level as u32 as usize] += 1.0);
            for level in 0..column.levels {
                let count = cell[first + COUNTS + level];
                cell[first + ORDER] += count
                    * match self.rule {
                        Rule::Entropy => count.max(1.0).ln(),
                        _ => cell[first + OBSERVED],
                    };
                cell[first + OBSERVED] += count;
            }
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        vectorised!(|isa| self.shift_lanes(isa, block, subject, signs));
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        let of_column = |(column, first): (Column, usize)| {
            let observed = cell[first + OBSERVED];
            let counts = (0..column.levels)
                .map(|level| cell[first + COUNTS + level])
                .filter(|&count| count > 0.0);
            column.power
                * match self.rule {
                    Rule::Entropy => {
                        counts.map(|count| count / observed * (count / observed).ln()).sum()
                    }
                    Rule::MeanMismatch => -cell[first + ORDER] / super::pairs(observed),
                    Rule::Mismatches => {
                        -0.5 * counts.map(|count| count * (observed - count)).sum::<f64>()
                    }
                }
        };
        self.layout().map(of_column).sum()
    }
}
