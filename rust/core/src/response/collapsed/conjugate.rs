//! Gaussian regression with its coefficients and variance integrated out.
//! A row is its design values, then its response.

use std::sync::Arc;

use super::base::{Base, Posterior};
use crate::math::lanes::{F4, Isa, LANES, LaneSet, Quad};
use crate::math::matrix::{self, Scratch, Vector, packed_len};
use crate::math::special::{LN_SQRT_TAU, Tabulated, ln_gamma, ln_gamma_half_step};
use crate::random::Stream;
use crate::score::{Bank, Cell, CellMut, Gain, Gains, Pooled, Score, UNKNOWN, changed_lanes};
use crate::table::Members;
use crate::{unrolled, vectorised};

pub(super) const ROWS: usize = 0;
const JOIN: usize = 1;
const STAY: usize = 2;
const SCALE: usize = 3;
const PRIOR_SCALE: usize = 4;
/// ln of the determinant of the posterior precision over that of the prior.
const LN_DET: usize = 5;
/// The posterior mean, then the packed posterior covariance in units of the variance.
const MEAN: usize = 6;

/// A rank-one change by a smaller factor than this cancels too many digits.
const LEAST_RATIO: f64 = 1e-6;

pub struct Conjugate {
    base: Base,
    prior_ln_det: f64,
    empty: Vec<f64>,
    /// [`LEAST_RATIO`], or more under a vague prior, whose large entries leave larger errors.
    least_ratio: f64,
    step: Arc<Tabulated>,
}

impl Conjugate {
    pub fn new(base: Base, rows: usize) -> Self {
        let shape = base.shape.unwrap_or(1.0);
        let step =
            Tabulated::new(rows, move |rows| ln_gamma_half_step(shape + 0.5 * rows) - LN_SQRT_TAU);
        Self::with_steps(base, Arc::new(step))
    }

    /// The same likelihood under another prior of the same shape.
    pub fn under(&self, base: Base) -> Self {
        Self::with_steps(base, self.step.clone())
    }

    fn with_steps(base: Base, step: Arc<Tabulated>) -> Self {
        let factor = matrix::factor(base.precision.clone());
        let mut empty = vec![0.0, step.at(0.0), step.at(0.0), base.scale, base.scale, 0.0];
        empty.extend(base.mean.iter().copied().chain(matrix::packed_inverse(&factor)));
        let vagueness = empty[MEAN + base.mean.len()..].iter().copied().fold(0.0, f64::max);
        let least_ratio = (1e-9 * vagueness).clamp(LEAST_RATIO, 1e-3);
        Self { prior_ln_det: factor.ln_determinant(), base, empty, least_ratio, step }
    }

    pub fn base(&self) -> &Base {
        &self.base
    }

    /// The law of a new cluster's parameters.
    pub fn prior(&self) -> Posterior {
        let mut bank = Bank::new(self.empty.len(), 1);
        bank.cell_mut(0).write(0, self.empty.iter().copied());
        self.posterior(bank.cell(0))
    }

    pub fn posterior(&self, cell: Cell) -> Posterior {
        let size = self.base.mean.len();
        Posterior {
            mean: Vector::from_fn(size, |index, _| cell[MEAN + index]),
            covariance: matrix::unpack(size, |index| cell[MEAN + size + index]),
            shape: self.base.shape.map(|shape| shape + 0.5 * cell[ROWS]),
            scale: cell[SCALE],
        }
    }

    /// The location, scale and degrees of freedom of each cluster's Student predictive law.
    #[inline(always)]
    pub fn predictive<S: Isa>(&self, isa: S, block: &[Quad], x: &[f64]) -> [F4<S>; 3] {
        let leverage = matrix::quadratic_form(isa, &block[MEAN + x.len()..], x);
        let shape = isa.load(block[ROWS]).mul_add(0.5, self.base.shape.unwrap_or(1.0));
        let variance = (leverage.max(0.0) + 1.0) * block[SCALE] / shape;
        [matrix::linear_form(isa, &block[MEAN..], x), variance.sqrt(), shape + shape]
    }

    /// Adds one row's log predictive density, leaving it out of its own cluster.
    #[inline(always)]
    pub(super) fn add_row_gain(&self, isa: impl Isa, block: &[Quad], row: &[f64], gain: &mut Gain) {
        let (x, y) = (&row[..row.len() - 1], row[row.len() - 1]);
        let block = &block[..MEAN + x.len() + packed_len(x.len())];
        let signs = isa.load(gain.signs);
        let leverage = matrix::quadratic_form(isa, &block[MEAN + x.len()..], x).max(0.0);
        let growth = leverage.mul_add(signs, 1.0).max(f64::EPSILON);
        let residual = y - matrix::linear_form(isa, &block[MEAN..], x);
        let half_square = 0.5 * residual * residual;
        let mut ratio = growth;
        if let Some(prior_shape) = self.base.shape {
            // All three scales are multiplied by `growth`, which saves a division.
            let before = growth * block[SCALE];
            let after = half_square.mul_add(signs, before).max(growth * block[PRIOR_SCALE]);
            let leaves = signs.below(0.0);
            let spread = leaves.select(isa.load(block[SCALE]) / growth, before);
            let exponent = isa.load(block[ROWS]).mul_add(0.5, prior_shape).mul_add(signs, 0.5);
            let constant = spread.ln().mul_add(-0.5, leaves.select(block[STAY], block[JOIN]));
            let inflation = after / before;
            gain.add(constant - exponent * inflation.ln());
            ratio = ratio.min(inflation);
        } else {
            gain.add(-0.5 * signs * growth.ln() - half_square / growth - LN_SQRT_TAU);
        }
        let is_lost = ratio.below(self.least_ratio);
        if is_lost.any() {
            let unknown = is_lost.select(UNKNOWN, 0.0);
            gain.add_bounds(-unknown, unknown);
        }
    }

    #[inline(always)]
    fn shift_row(&self, isa: impl Isa, block: &mut [Quad], row: &[f64], signs: Quad) -> LaneSet {
        let (x, y) = (&row[..row.len() - 1], row[row.len() - 1]);
        let (head, tail) = block[..MEAN + x.len() + packed_len(x.len())].split_at_mut(MEAN);
        let (mean, covariance) = tail.split_at_mut(x.len());
        let mut scratch = Scratch::new(isa);
        let product = scratch.take(x.len());
        let growth =
            matrix::multiply(isa, covariance, x, product).mul_add(signs, 1.0).max(f64::EPSILON);
        let weight = isa.load(signs) / growth;
        let residual = y - matrix::linear_form(isa, mean, x);
        for (mean, product) in mean.iter_mut().zip(&*product) {
            *mean = product.mul_add(residual * weight, *mean).quad();
        }
        matrix::add_outer(covariance, product, -weight);
        let before = isa.load(head[SCALE]);
        let scale = (0.5 * residual * residual).mul_add(weight, before).max(head[PRIOR_SCALE]);
        head[SCALE] = scale.quad();
        head[LN_DET] = (growth.ln() + head[LN_DET]).quad();
        head[ROWS] = (isa.load(signs) + head[ROWS]).quad();
        for (lane, _) in changed_lanes(signs) {
            (head[JOIN][lane], head[STAY][lane]) =
                (self.step.at(head[ROWS][lane]), self.step.at(head[ROWS][lane] - 1.0));
        }
        // Rebuilding is cheap beside a wrong gain, so this limit is stricter than that of gains.
        let ratio = growth.min(1e4 / growth).min(scale / before);
        ratio.below(1e2 * self.least_ratio).lanes()
    }

    /// Scores a subject's rows one after another, on a copy of each block.
    #[inline(always)]
    fn add_grouped_gains(&self, isa: impl Isa, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let mut copy = Vec::new();
        for (block, gain) in gains.over(bank) {
            block.clone_into(&mut copy);
            for row in subject.chunks_exact(self.base.mean.len() + 1) {
                self.add_row_gain(isa, &copy, row, gain);
                self.shift_row(isa, &mut copy, row, gain.signs);
            }
        }
    }

    fn ln_marginal(&self, rows: f64, scale: f64, ln_det: f64) -> f64 {
        let fit = match self.base.shape {
            Some(prior) => {
                let shape = prior + 0.5 * rows;
                ln_gamma(shape) - ln_gamma(prior) + prior * self.base.scale.ln()
                    - shape * scale.ln()
            }
            None => self.base.scale - scale,
        };
        fit - 0.5 * ln_det - rows * LN_SQRT_TAU
    }

    /// The posterior mean of a cluster's regression at `x`.
    pub fn location(cell: Cell, x: &[f64]) -> f64 {
        x.iter().enumerate().map(|(index, value)| cell[MEAN + index] * value).sum()
    }

    /// The most that any new row's log predictive density can be.
    pub(super) fn ceiling(cell: Cell) -> f64 {
        cell[JOIN] - 0.5 * cell[SCALE].ln()
    }

    /// The packed sums of products of the design and the residual from `centre`, and the number of rows.
    pub(super) fn sums(members: Members, centre: &Vector) -> (Vec<f64>, f64) {
        let (size, rows) = (centre.len(), members.row_list());
        let sums = vectorised!(|isa| unrolled!(size => {
            Self::partial_sums(isa, members.table.members(&rows), &centre.as_slice()[..size])
        }));
        (sums.iter().map(|lanes| lanes.iter().sum()).collect(), rows.len() as f64)
    }

    /// Fills a cell from such sums.
    pub(super) fn fit(&self, cell: &mut CellMut, sums: &[f64], rows: f64, centre: &Vector) {
        if rows == 0.0 {
            return cell.write(0, self.empty.iter().copied());
        }
        let (size, shift) = (centre.len(), &self.base.mean - centre);
        let gram = matrix::unpack(size, |index| sums[index]);
        let about_centre = Vector::from_column_slice(&sums[packed_len(size)..][..size]);
        let moment = &about_centre - &gram * &shift;
        let squares = sums[sums.len() - 1] - shift.dot(&about_centre) - shift.dot(&moment);
        let factor = matrix::factor(gram + &self.base.precision);
        let offset = factor.solve(&moment);
        let scale = self.base.scale + 0.5 * (squares - offset.dot(&moment)).max(0.0);
        let ln_det = factor.ln_determinant() - self.prior_ln_det;
        cell.write(
            0,
            [rows, self.step.at(rows), self.step.at(rows - 1.0), scale, self.base.scale, ln_det],
        );
        cell.write(
            MEAN,
            (offset + &self.base.mean).iter().copied().chain(matrix::packed_inverse(&factor)),
        );
    }

    #[inline(always)]
    fn partial_sums(isa: impl Isa, rows: Members, centre: &[f64]) -> Vec<Quad> {
        let size = centre.len();
        let (mut sums, mut scratch) = (vec![[0.0; LANES]; packed_len(size + 1)], Scratch::new(isa));
        let columns = scratch.take(size + 1);
        for (four, present) in rows.fours(size + 1) {
            for (index, column) in columns.iter_mut().enumerate() {
                *column = isa.load(four.map(|row| row[index]));
            }
            for (index, &mean) in centre.iter().enumerate() {
                columns[size] = columns[index].mul_add(-mean, columns[size]);
            }
            matrix::add_outer(&mut sums, columns, isa.load(present));
        }
        sums
    }
}

impl Pooled for Conjugate {
    /// The packed sums of products, then the number of rows.
    fn sums(&self, members: Members) -> Vec<f64> {
        let (mut sums, rows) = Self::sums(members, &self.base.mean);
        sums.push(rows);
        sums
    }

    fn ln_score_of(&self, sums: &mut [f64]) -> f64 {
        let (size, rows) = (self.base.mean.len(), sums[sums.len() - 1]);
        for row in 0..size {
            let prior = self.base.precision.column(row);
            sums[packed_len(row)..][..=row]
                .iter_mut()
                .zip(&prior)
                .for_each(|(sum, prior)| *sum += prior);
        }
        // The factor's last pivot is what the regression leaves of the response's squares.
        matrix::factor_packed(sums, size + 1);
        let pivots = (0..size).map(|row| sums[packed_len(row + 1) - 1].ln());
        let misfit = 0.5 * sums[packed_len(size + 1) - 1].powi(2);
        let ln_det = 2.0 * pivots.sum::<f64>() - self.prior_ln_det;
        self.ln_marginal(rows, self.base.scale + misfit, ln_det)
    }
}

impl Score for Conjugate {
    fn fields(&self) -> usize {
        self.empty.len()
    }

    fn rebuild(&self, mut cell: CellMut, members: Members) {
        if members.ids.is_empty() {
            return cell.write(0, self.empty.iter().copied());
        }
        let (sums, rows) = Self::sums(members, &self.base.mean);
        self.fit(&mut cell, &sums, rows, &self.base.mean);
    }

    fn shift(&self, block: &mut [Quad], subject: &[f64], signs: Quad) -> LaneSet {
        let size = self.base.mean.len();
        vectorised!(|isa| unrolled!(size => {
            let mut worn = LaneSet::default();
            for row in subject.chunks_exact(size + 1) {
                worn.0 |= self.shift_row(isa, block, row, signs).0;
            }
            worn
        }))
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        let size = self.base.mean.len();
        if subject.len() != size + 1 {
            return vectorised!(|isa| self.add_grouped_gains(isa, bank, subject, gains));
        }
        vectorised!(|isa| unrolled!(size => for (block, gain) in gains.over(bank) {
            self.add_row_gain(isa, block, &subject[..=size], gain);
        }));
    }

    fn ln_score(&self, cell: Cell, _: Members) -> f64 {
        self.ln_marginal(cell[ROWS], cell[SCALE], cell[LN_DET])
    }

    fn ln_occam_factor(&self, cell: Cell, members: Members, stream: &mut Stream) -> f64 {
        let (posterior, size) = (self.posterior(cell), self.base.mean.len());
        let (variance, shock) =
            (posterior.draw_variance(stream), matrix::standard_normal(size, stream));
        let root = matrix::factor(posterior.covariance).unpack();
        let offset = posterior.mean + root * &shock * variance.sqrt() - &self.base.mean;
        let penalised = 2.0 * (cell[SCALE] - self.base.scale) + variance * shock.norm_squared();
        let squares = penalised - offset.dot(&(&self.base.precision * &offset));
        -0.5 * squares / variance
            - cell[ROWS] * (0.5 * variance.ln() + LN_SQRT_TAU)
            - self.ln_score(cell, members)
    }

    fn standard_error(&self, cell: Cell, subject: &[f64]) -> f64 {
        let Some(x) = subject.get(..self.base.mean.len()).map(Vector::from_column_slice) else {
            return 0.0;
        };
        let Posterior { covariance, shape, scale, .. } = self.posterior(cell);
        (x.dot(&(covariance * &x)).max(0.0) * shape.map_or(1.0, |shape| scale / shape)).sqrt()
    }

    fn pooled(&self) -> Option<&dyn Pooled> {
        Some(self)
    }
}
