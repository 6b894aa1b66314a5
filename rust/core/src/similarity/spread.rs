//! The variance and Gower similarities of continuous columns (Page and Quintana, 2018).

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{Isa, LaneSet, Quad};
use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::{Members, Table};
use crate::{Result, vectorised};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Rule {
    /// Minus the variance.
    Variance,
    /// Minus the sum over pairs of the absolute difference.
    Differences,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Spread {
    rule: Rule,
    powers: Vec<f64>,
}

/// Each column keeps its count, mean and sum of squared deviations.
const MOMENTS: usize = 3;

impl Spread {
    pub fn checked(&self, table: &Table) -> Result<Self> {
        require(self.powers.len() == table.width(), super::MISMATCH)?;
        Ok(self.clone())
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            for ((&value, &power), &[count, mean, squares]) in
                subject.iter().zip(&self.powers).zip(block.as_chunks().0)
            {
                if value.is_nan() {
                    continue;
                }
                let (count, squares, deviation) =
                    (isa.load(count), isa.load(squares), value - isa.load(mean));
                if self.rule == Rule::Variance {
                    let inverse = 1.0 / (count + signs).max(1.0);
                    let changed =
                        (deviation * deviation * count * signs).mul_add(inverse, squares) * inverse;
                    gain.add((squares / count.max(1.0) - changed) * signs * power);
                } else {
                    // Σ |value − member| lies between the bounds of Jensen and of Cauchy–Schwarz.
                    let least = count * deviation.abs();
                    let most =
                        (least.mul_add(deviation.abs(), squares) * (count + signs.min(0.0))).sqrt();
                    gain.add_bounds(most * -power, least * -power);
                }
            }
        }
    }

    #[inline(always)]
    fn shift_lanes(isa: impl Isa, block: &mut [Quad], subject: &[f64], signs: Quad) {
        let signs = isa.load(signs);
        for (&value, [count, mean, squares]) in subject.iter().zip(block.as_chunks_mut().0) {
            if !value.is_nan() {
                let (deviation, after) = (value - isa.load(*mean), signs + *count);
                let step = deviation * signs / after.max(1.0);
                *squares = (step * deviation).mul_add(*count, *squares).max(0.0).quad();
                (*count, *mean) = (after.quad(), (step + *mean).quad());
            }
        }
    }
}

impl Score for Spread {
    fn fields(&self) -> usize {
        MOMENTS * self.powers.len()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        for column in 0..self.powers.len() {
            cell.write(MOMENTS * column, <[f64; MOMENTS]>::from(members.moments(column)));
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        vectorised!(|isa| Self::shift_lanes(isa, block, subject, signs));
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let spread = |column: usize| match self.rule {
            Rule::Variance => cell[MOMENTS * column + 2] / cell[MOMENTS * column].max(1.0),
            Rule::Differences => {
                let mut values: Vec<f64> = members.observed(column).collect();
                values.sort_unstable_by(f64::total_cmp);
                let last = values.len() as f64 - 1.0;
                values
                    .iter()
                    .enumerate()
                    .map(|(rank, value)| value * (2.0 * rank as f64 - last))
                    .sum()
            }
        };
        -self.powers.iter().enumerate().map(|(column, power)| power * spread(column)).sum::<f64>()
    }

    fn exact_gain(&self, _: Cell, members: Members, subject: &[f64], _: Option<u32>) -> f64 {
        // `max` turns the NaN of a missing value into 0.
        let distance = |member: &[f64]| -> f64 {
            let pairs = member.iter().zip(subject).zip(&self.powers);
            pairs.map(|((a, b), power)| power * (a - b).abs().max(0.0)).sum()
        };
        -members.subjects().map(distance).sum::<f64>()
    }

    fn is_bounded(&self) -> bool {
        self.rule == Rule::Differences
    }
}
