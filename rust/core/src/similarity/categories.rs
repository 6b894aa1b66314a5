//! Similarities of categorical columns, all functions of the counts of their levels.

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::special::ln_gamma;
use crate::score::{Bank, Cell, CellMut, Gain, Gains, Score};
use crate::table::{Members, Table};
use crate::{Result, vectorised};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    /// The Dirichlet–multinomial marginal likelihood, with each row counted `copies` times.
    Dirichlet { concentration: f64, copies: u8 },
    /// Minus the entropy.
    Entropy,
    /// Minus the number of pairs that differ.
    Mismatches,
    /// Minus the share of pairs that differ.
    MeanMismatch,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Column {
    levels: usize,
    power: f64,
    /// Its first field.
    #[serde(skip)]
    first: usize,
    /// Whether the next column's probability takes a logarithm of its own.
    #[serde(skip)]
    ends_product: bool,
}

/// A value is the index of its level.
#[derive(Clone, Debug, Deserialize)]
pub struct Categories {
    rule: Rule,
    columns: Vec<Column>,
}

/// More factors than this could overflow.
const LONGEST_PRODUCT: usize = 8;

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
        let (mut score, mut first) = (self.clone(), 0);
        let runs = score.columns.chunk_by_mut(|a, b| a.power == b.power);
        for product in runs.flat_map(|run| run.chunks_mut(LONGEST_PRODUCT)) {
            let last = product.len() - 1;
            for (index, column) in product.iter_mut().enumerate() {
                (column.first, column.ends_product) = (first, index == last);
                first += COUNTS + column.levels;
            }
        }
        Ok(score)
    }

    /// Each column with its first field.
    #[inline(always)]
    fn layout(&self) -> impl Iterator<Item = (Column, usize)> {
        self.columns.iter().map(|&column| (column, column.first))
    }

    /// Probabilities under one power are multiplied, to share a logarithm.
    #[inline(always)]
    fn add_dirichlet_gain(
        &self,
        isa: impl Isa,
        (concentration, copies): (f64, u8),
        block: &[Quad],
        subject: &[f64],
        gain: &mut Gain,
    ) {
        let (own, weight) = (isa.load(gain.signs).min(0.0), f64::from(copies));
        let (mut above, mut below) = (isa.splat(1.0), isa.splat(1.0));
        for (column, &level) in self.columns.iter().zip(subject) {
            if !level.is_nan() {
                let count = block[column.first + COUNTS + level as u32 as usize];
                let alike = (own + count).mul_add(weight, concentration);
                let mass = concentration * f64::from(column.levels as u32);
                let all = (own + block[column.first + OBSERVED]).mul_add(weight, mass);
                (above, below) = (above * alike, below * all);
                if copies == 2 {
                    (above, below) = (above * (alike + 1.0), below * (all + 1.0));
                }
            }
            if column.ends_product {
                gain.add((above / below).ln() * column.power);
                (above, below) = (isa.splat(1.0), isa.splat(1.0));
            }
        }
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        for (block, gain) in gains.over(bank) {
            if let Rule::Dirichlet { concentration, copies } = self.rule {
                self.add_dirichlet_gain(isa, (concentration, copies), block, subject, gain);
                continue;
            }
            let signs = isa.load(gain.signs);
            for ((column, first), &level) in self.layout().zip(subject) {
                if level.is_nan() {
                    continue;
                }
                let observed = isa.load(block[first + OBSERVED]);
                let count = isa.load(block[first + COUNTS + level as u32 as usize]);
                match self.rule {
                    Rule::Dirichlet { .. } => {}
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
                Rule::Dirichlet { .. } | Rule::Mismatches => continue,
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
                    Rule::Dirichlet { concentration, copies } => {
                        let rising = |start: f64, count: f64| {
                            ln_gamma(start + f64::from(copies) * count) - ln_gamma(start)
                        };
                        counts.map(|count| rising(concentration, count)).sum::<f64>()
                            - rising(concentration * column.levels as f64, observed)
                    }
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
