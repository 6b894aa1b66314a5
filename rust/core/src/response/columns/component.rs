//! One cluster's normal law of all the scores, and what it says of a row that is partly known.

use super::sums::entry;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::matrix::{self, dot, factor_packed, packed_len, solve_packed};
use crate::math::special::LN_SQRT_TAU;
use crate::score::{Bank, Cell, CellMut, Gains, Score, UNKNOWN};
use crate::table::Members;
use crate::vectorised;

/// Its log density is `ln_root` − x′ `precision` x / 2 less a constant, for x = (1, scores).
#[derive(Clone, Default)]
pub struct Component {
    pub precision: Vec<f64>,
    pub ln_root: f64,
}

/// The law of some scores given the rest: they are L′⁻¹ (ε − `shift`), for standard normal ε.
#[derive(Default)]
pub struct Conditional {
    pub factor: Vec<f64>,
    pub shift: Vec<f64>,
}

impl Component {
    pub fn from_values(values: &[f64]) -> Self {
        let (precision, ln_root) = values.split_at(values.len() - 1);
        Self { precision: precision.to_vec(), ln_root: ln_root[0] }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.precision.iter().copied().chain([self.ln_root])
    }

    /// One row of the precision, for vectors of this length.
    pub fn row(&self, at: usize, length: usize) -> impl Iterator<Item = f64> {
        (0..length).map(move |other| self.precision[entry(at, other)])
    }

    /// The log likelihood of rows with these sums of products.
    pub fn ln_likelihood(&self, products: &[f64], size: usize) -> f64 {
        let diagonal = (0..=size).map(|at| self.precision[entry(at, at)] * products[entry(at, at)]);
        products[0] * (self.ln_root - size as f64 * LN_SQRT_TAU) + 0.5 * diagonal.sum::<f64>()
            - dot(&self.precision, products)
    }

    /// Finds the law of the scores at the `unknown` places, where `x` holds 0, and returns the log
    /// density of the others.
    pub fn condition(&self, x: &[f64], unknown: &[usize], law: &mut Conditional) -> f64 {
        let half_form = (0..x.len()).map(|row| {
            let entries = &self.precision[packed_len(row)..][..=row];
            x[row] * (dot(&entries[..row], x) + 0.5 * entries[row] * x[row])
        });
        let (Conditional { factor, shift }, mut root) = (law, 1.0);
        factor.clear();
        shift.clear();
        for (row, &a) in unknown.iter().enumerate() {
            factor.extend(unknown[..=row].iter().map(|&b| self.precision[entry(a, b)]));
            shift.push(self.row(a, x.len()).zip(x).map(|(entry, value)| entry * value).sum());
        }
        factor_packed(factor, unknown.len());
        solve_packed(factor, shift);
        let mut ln_density = self.ln_root - half_form.sum::<f64>() + 0.5 * dot(shift, shift);
        for at in 0..unknown.len() {
            root *= factor[entry(at, at)];
            if at % 8 == 7 || at + 1 == unknown.len() {
                ln_density -= f64::ln(std::mem::replace(&mut root, 1.0));
            }
        }
        ln_density - (x.len() - 1 - unknown.len()) as f64 * LN_SQRT_TAU
    }
}

impl Conditional {
    /// Fills `x` from the last unknown place to the first. `draw` takes a place, and the mean and
    /// standard deviation of its score given all that is filled so far.
    #[inline]
    pub fn fill(
        &self,
        unknown: &[usize],
        x: &mut [f64],
        mut draw: impl FnMut(usize, f64, f64) -> f64,
    ) {
        for (at, &place) in unknown.iter().enumerate().rev() {
            let later =
                (at + 1..unknown.len()).map(|row| self.factor[entry(row, at)] * x[unknown[row]]);
            let deviation = self.factor[entry(at, at)].recip();
            x[place] = draw(place, -(self.shift[at] + later.sum::<f64>()) * deviation, deviation);
        }
    }
}

/// The density of a row's scores under held components, with the missing ones integrated out.
/// A cell holds [`Component::values`]. No row can join an empty one.
pub struct Held {
    pub size: usize,
}

impl Held {
    #[inline(always)]
    fn add_gains<S: Isa>(&self, isa: S, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let missing: Vec<usize> = (0..subject.len()).filter(|&at| subject[at].is_nan()).collect();
        if missing.is_empty() {
            for (block, gain) in gains.over(bank) {
                let form = matrix::quadratic_form(isa, block, subject);
                gain.add(form.mul_add(-0.5, block[block.len() - 1]));
            }
            return;
        }
        let x: Vec<f64> = subject.iter().map(|&x| if x.is_nan() { 0.0 } else { x }).collect();
        let mut room: Vec<F4<S>> = vec![isa.splat(0.0); x.len() + packed_len(missing.len())];
        let (product, rest) = room.split_at_mut(x.len());
        for (block, gain) in gains.over(bank) {
            let mut form = matrix::multiply(isa, block, &x, product);
            for (row, &a) in missing.iter().enumerate() {
                (0..=row)
                    .for_each(|at| rest[entry(row, at)] = isa.load(block[entry(a, missing[at])]));
            }
            // Gaussian elimination of the missing scores, from the last.
            for last in (0..missing.len()).rev() {
                let (pivot, slope) = (rest[entry(last, last)].max(1e-100), product[missing[last]]);
                form += pivot.ln() - slope * slope / pivot;
                for row in 0..last {
                    let ratio = rest[entry(last, row)] / pivot;
                    product[missing[row]] -= ratio * slope;
                    for at in 0..=row {
                        rest[entry(row, at)] = rest[entry(row, at)] - ratio * rest[entry(last, at)];
                    }
                }
            }
            gain.add(form.mul_add(-0.5, block[block.len() - 1]));
        }
    }
}

impl Score for Held {
    fn fields(&self) -> usize {
        packed_len(self.size + 1) + 1
    }

    fn rebuild(&self, mut cell: CellMut, _: Members) {
        cell.clear();
        cell[self.fields() - 1] = -UNKNOWN * UNKNOWN;
    }

    fn shift(&self, _: &mut [Quad], _: &[f64], _: Quad) -> LaneSet {
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| self.add_gains(isa, bank, subject, gains));
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let values: Vec<f64> = (0..self.fields()).map(|field| cell[field]).collect();
        let (component, mut law) = (Component::from_values(&values), Conditional::default());
        let of_row = |row: &[f64]| {
            let missing: Vec<usize> = (0..row.len()).filter(|&at| row[at].is_nan()).collect();
            let x: Vec<f64> = row.iter().map(|&x| if x.is_nan() { 0.0 } else { x }).collect();
            component.condition(&x, &missing, &mut law)
                + (self.size - missing.len()) as f64 * LN_SQRT_TAU
        };
        members.subjects().map(of_row).sum()
    }
}
