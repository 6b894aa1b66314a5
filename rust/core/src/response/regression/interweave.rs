//! Updates that hold each latent value's standardised residual, and so carry it along with the
//! parameters (Yu and Meng, 2011).
//!
//! Where a record says little of its latent value, as a small count does, that value sits close to
//! the regression under which it was drawn, and a regression drawn given it can hardly move.

use rand::RngExt;
use rand_distr::Exp1;

use super::instantiated::{self, EFFECT, TAIL};
use super::state::RegressionState;
use crate::math::matrix::{self, Matrix, Vector};
use crate::math::slice;
use crate::partition::Partition;
use crate::random::Stream;
use crate::response::families::{Family, Observed};
use crate::vectorised;

/// Coefficients with a normal prior, and the rows of the design that they multiply.
struct Block {
    design: Matrix,
    prior_mean: Vector,
    prior_precision: Matrix,
}

impl Block {
    /// A Metropolis-adjusted Langevin step, after which the rows' latent values have followed.
    fn update(
        &self,
        family: &impl Family,
        coefficients: &mut [f64],
        observed: &[Observed],
        latent: &mut [f64],
        stream: &mut Stream,
    ) {
        let evaluate = |latent: &[f64], coefficients: &Vector| {
            let away = coefficients - &self.prior_mean;
            let shrinkage = &self.prior_precision * &away;
            let mut ln_density = -0.5 * away.dot(&shrinkage);
            let slopes = Vector::from_fn(latent.len(), |row, _| {
                let [value, slope, _] = family.given_latent(observed[row], latent[row]);
                ln_density += value;
                slope
            });
            (ln_density, self.design.tr_mul(&slopes) - shrinkage)
        };
        // The proposal's metric must not depend on the coefficients.
        let information =
            Vector::from_fn(latent.len(), |row, _| family.given_latent(observed[row], 0.0)[2]);
        let weights = information.add_scalar(0.1 * information.mean()) / 1.1;
        let mut weighted = self.design.clone();
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&weights));
        let factor = matrix::factor(self.design.tr_mul(&weighted) + &self.prior_precision);
        let whiten =
            |gradient: Vector| factor.l_dirty().solve_lower_triangular_unchecked(&gradient);

        let drift = (-3.0 * stream.random::<f64>().powi(2)).exp();
        let spread = (drift * (2.0 - drift)).sqrt();
        let current = Vector::from_column_slice(coefficients);
        let (before, gradient) = evaluate(latent, &current);
        let shock = matrix::standard_normal(current.len(), stream);
        let step = whiten(gradient) * drift + &shock * spread;
        let change = factor.l_dirty().tr_solve_lower_triangular_unchecked(&step);
        let moved = Vector::from_column_slice(latent) + &self.design * &change;
        let proposal = current + change;
        let (after, gradient) = evaluate(moved.as_slice(), &proposal);
        let back = (step + whiten(gradient) * drift) / spread;
        let ln_odds = after - before + 0.5 * (shock.norm_squared() - back.norm_squared());
        if ln_odds > -stream.sample::<f64, _>(Exp1) {
            coefficients.copy_from_slice(proposal.as_slice());
            latent.copy_from_slice(moved.as_slice());
        }
    }
}

impl<F: Family> RegressionState<'_, F> {
    /// Redraws each cluster's coefficients and noise, and then the shared coefficients.
    pub(super) fn interweave(&mut self, clusters: &Partition, stream: &mut Stream) {
        let Some(given) = &mut self.given else { return };
        let (family, base, table) = (&self.model.family, self.conjugate.base(), &given.term.table);
        let size = table.width() - TAIL;
        let (mut rows, mut observed, mut latent) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, ids) in clusters.occupied() {
            let (first, cell) = (rows.len(), given.bank.cell(slot));
            let noise = instantiated::noise(cell);
            let mut residuals = Vec::new();
            vectorised!(|isa| for row in table.members(ids).rows() {
                let (record, location) = instantiated::locate(cell, table.row(row));
                let (value, _) = family.draw_latent(isa, record, location, noise, stream);
                residuals.push(value - location + noise.spread * table.row(row)[size + EFFECT]);
                rows.push(row);
                observed.push(record);
                latent.push(value);
            });
            let (rows, observed, latent) =
                (&rows[first..], &observed[first..], &mut latent[first..]);
            let mut parameters: Vec<f64> = instantiated::parameters(cell, size + 1).collect();
            let block = Block {
                design: Matrix::from_fn(rows.len(), size, |at, column| table.row(rows[at])[column]),
                prior_mean: base.mean.clone(),
                prior_precision: &base.precision / noise.spread.powi(2),
            };
            block.update(family, &mut parameters[..size], observed, latent, stream);

            let away = Vector::from_column_slice(&parameters[..size]) - &base.mean;
            let scale = base.scale + 0.5 * away.dot(&(&base.precision * &away));
            let power = 2.0 * base.shape.unwrap_or(0.0) + size as f64;
            let ln_density = |ln_ratio: f64| {
                let ratio = ln_ratio.exp();
                let moved =
                    latent.iter().zip(&residuals).map(|(at, left)| at + (ratio - 1.0) * left);
                let fit = observed.iter().zip(moved).map(|(&y, at)| family.given_latent(y, at)[0]);
                fit.sum::<f64>() - power * ln_ratio - scale / (ratio * noise.spread).powi(2)
            };
            let width = (16.0 / (rows.len() as f64).sqrt()).min(1.0);
            let ratio = slice::update(0.0, width, stream, ln_density).exp();
            latent.iter_mut().zip(&residuals).for_each(|(at, left)| *at += (ratio - 1.0) * left);
            parameters[size] *= ratio;
            instantiated::set::<F>(given.bank.cell_mut(slot), &parameters);
        }
        let Some(shared) = self.model.shared_of(&self.rows) else { return };
        let (prior_mean, prior_precision) = shared.prior.of_fixed();
        let size = prior_mean.len();
        let design =
            Matrix::from_fn(rows.len(), size, |at, column| shared.table.row(rows[at])[column]);
        let block = Block { design, prior_mean, prior_precision };
        block.update(family, &mut self.shared[..size], &observed, &mut latent, stream);
        self.write_given_rows();
    }
}
