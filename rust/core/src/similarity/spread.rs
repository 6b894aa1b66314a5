//! The variance and Gower similarities of continuous columns (Page and Quintana, 2018).

use serde::Deserialize;

use crate::error::require;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::{Members, Moments, Table};
use crate::{Result, vectorised};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Rule {
    /// Minus the variance.
    Variance,
    /// Minus the sum over pairs of the absolute difference.
    Differences,
    /// Minus its mean over pairs.
    MeanDifference,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spread {
    rule: Rule,
    powers: Vec<f64>,
}

/// Each column keeps its count, mean, sum of squared deviations and, where the rule needs it,
/// sum of differences.
const MOMENTS: usize = 4;

fn sum_of_differences(members: Members, column: usize) -> f64 {
    let mut values: Vec<f64> = members.observed(column).collect();
    values.sort_unstable_by(f64::total_cmp);
    let last = values.len() as f64 - 1.0;
    values.iter().enumerate().map(|(rank, value)| value * (2.0 * rank as f64 - last)).sum()
}

impl Spread {
    pub fn checked(&self, table: &Table) -> Result<Self> {
        require(self.powers.len() == table.width(), super::MISMATCH)?;
        Ok(self.clone())
    }

    /// What a subject whose differences sum to `added` adds to a cluster's spread.
    #[inline(always)]
    fn of_differences<S: Isa>(
        &self,
        total: F4<S>,
        added: F4<S>,
        count: F4<S>,
        signs: F4<S>,
    ) -> F4<S> {
        if self.rule == Rule::MeanDifference {
            super::change_in_pair_mean(total, added, count, signs)
        } else {
            added
        }
    }

    #[inline(always)]
    fn add_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        for (block, gain) in gains.over(bank) {
            let signs = isa.load(gain.signs);
            for ((&value, &power), &[count, mean, squares, total]) in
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
                    let (a, b) = (
                        self.of_differences(isa.load(total), least, count, signs),
                        self.of_differences(isa.load(total), most, count, signs),
                    );
                    gain.add_bounds(a.max(b) * -power, a.min(b) * -power);
                }
            }
        }
    }

    #[inline(always)]
    fn shift_lanes(isa: impl Isa, block: &mut [Quad], subject: &[f64], signs: Quad) {
        let signs = isa.load(signs);
        for (&value, [count, mean, squares, _]) in subject.iter().zip(block.as_chunks_mut().0) {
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
        for (column, Moments { count, mean, squares }) in members.moments().enumerate() {
            let total = if self.rule == Rule::MeanDifference {
                sum_of_differences(members, column)
            } else {
                0.0
            };
            cell.write(MOMENTS * column, [count, mean, squares, total]);
        }
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        if self.rule == Rule::MeanDifference {
            // The sum of differences has no update but from the members.
            return pulp::Scalar256b.load(signs).abs().above(0.0).lanes();
        }
        vectorised!(|isa| Self::shift_lanes(isa, block, subject, signs));
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let spread = |column: usize| {
            let [count, _, squares, total] =
                std::array::from_fn(|part| cell[MOMENTS * column + part]);
            match self.rule {
                Rule::Variance => squares / count.max(1.0),
                Rule::Differences => sum_of_differences(members, column),
                Rule::MeanDifference => total / super::pairs(count),
            }
        };
        -self.powers.iter().enumerate().map(|(column, power)| power * spread(column)).sum::<f64>()
    }

    fn exact_gain(&self, cell: Cell, members: Members, subject: &[f64], own: Option<u32>) -> f64 {
        let isa = pulp::Scalar256b;
        let signs = isa.splat(if own.is_some() { -1.0 } else { 1.0 });
        let mut gain = 0.0;
        for (column, value) in subject.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let added = members.observed(column).map(|member| (member - value).abs()).sum();
            let [count, _, _, total] =
                std::array::from_fn(|part| isa.splat(cell[MOMENTS * column + part]));
            gain -= self.powers[column]
                * self.of_differences(total, isa.splat(added), count, signs).quad()[0];
        }
        gain
    }

    fn is_bounded(&self) -> bool {
        self.rule != Rule::Variance
    }
}
