//! Learning the base measure, with the cluster parameters integrated out.
//!
//! The clusters' common mean and their spread about it each have a horseshoe prior over the
//! slopes (Carvalho, Polson and Scott, 2010), so a useless predictor ends with neither.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::Deserialize;

use super::base::{Base, Posterior, draw_variance};
use crate::math::matrix::{self, Matrix, Vector};
use crate::math::slice;
use crate::random::Stream;

/// Horseshoe scales stay above this, which keeps every matrix well conditioned.
const LEAST_SPREAD: f64 = 1e-3;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hierarchy {
    /// The standard deviation of a normal factor that tames the tails of the common mean.
    slab: f64,
    /// Half-Cauchy scales, in units of the noise, of the intercepts' spread and of the slopes'.
    intercept_spread: f64,
    slope_spread: f64,
    most_spread: f64,
    /// Keeps clusters apart. With none, near copies of one cluster would cost nothing.
    least_intercept_spread: f64,
    /// The inverse gamma's scale is gamma with this shape and mean, cut off at `least_scale`.
    scale_shape: f64,
    mean_scale: f64,
    least_scale: f64,
}

/// ln of the density of ln x, where x is half-Cauchy with scale e^`ln_scale`.
fn ln_half_cauchy(ln_x: f64, ln_scale: f64) -> f64 {
    -(ln_x - ln_scale).cosh().ln()
}

/// Draws the scale that half-Cauchy `spreads` share, which is half-Cauchy too.
fn update_common(
    current: f64,
    prior: f64,
    spreads: impl Iterator<Item = f64>,
    stream: &mut Stream,
) -> f64 {
    let ln_spreads: Vec<f64> = spreads.map(f64::ln).chain([prior.ln()]).collect();
    let ln_density =
        |ln_scale: f64| ln_spreads.iter().map(|&ln_x| ln_half_cauchy(ln_x, ln_scale)).sum();
    slice::update(current.ln(), 2.0, stream, ln_density).exp()
}

impl Hierarchy {
    /// The common scales of the means and of the spreads, then each slope's mean's own scale.
    pub fn starting_scales(&self, size: usize) -> Vec<f64> {
        let mut scales = vec![1.0; size + 1];
        scales[1] = self.slope_spread;
        scales
    }

    /// `clusters` are fitted under `base`, whose precision must be diagonal.
    pub fn update(
        &self,
        base: &mut Base,
        scales: &mut [f64],
        mut clusters: Vec<Posterior>,
        stream: &mut Stream,
    ) {
        let ([mean_common, spread_common], mean_scales) =
            scales.split_first_chunk_mut().expect("two common scales");
        for index in 0..base.mean.len() {
            let prior = if index == 0 { self.intercept_spread } else { *spread_common };
            self.update_spread(base, index, prior, &mut clusters, stream);
        }
        let spreads =
            (1..base.mean.len()).map(|index| base.precision[(index, index)].sqrt().recip());
        *spread_common = update_common(*spread_common, self.slope_spread, spreads, stream);
        self.update_scale(base, &mut clusters, stream);
        self.update_mean(base, mean_scales, &clusters, stream);
        for (scale, mean) in mean_scales.iter_mut().zip(base.mean.iter().skip(1)) {
            // A half-Cauchy is an inverse gamma mixed over another (Makalic and Schmidt, 2016).
            let mixing = draw_variance(1.0, scale.powi(-2) + mean_common.powi(-2), stream);
            let proposal = draw_variance(1.0, mixing.recip() + 0.5 * mean * mean, stream).sqrt();
            if proposal > LEAST_SPREAD * self.mean_scale.sqrt().min(1.0) {
                *scale = proposal;
            }
        }
        *mean_common = update_common(*mean_common, 1.0, mean_scales.iter().copied(), stream);
    }

    /// A Metropolis step on one coefficient's spread, which is a rank-one change to each cluster.
    fn update_spread(
        &self,
        base: &mut Base,
        index: usize,
        prior: f64,
        clusters: &mut [Posterior],
        stream: &mut Stream,
    ) {
        let precision = base.precision[(index, index)];
        let ln_spread = -0.5 * precision.ln();
        let ln_proposal = ln_spread + stream.sample::<f64, _>(StandardNormal);
        let least = if index == 0 { self.least_intercept_spread } else { 0.0 };
        if !(least.max(LEAST_SPREAD)..self.most_spread).contains(&ln_proposal.exp()) {
            return;
        }
        let change = (-2.0 * ln_proposal).exp() - precision;
        let effect = |cluster: &Posterior| {
            let growth = 1.0 + change * cluster.covariance[(index, index)];
            (growth, cluster.mean[index] - base.mean[index], change / growth)
        };
        let mut ln_odds =
            ln_half_cauchy(ln_proposal, prior.ln()) - ln_half_cauchy(ln_spread, prior.ln());
        for cluster in &*clusters {
            let (growth, offset, weight) = effect(cluster);
            let misfit = 0.5 * weight * offset * offset;
            ln_odds += ln_spread - ln_proposal - 0.5 * growth.ln();
            ln_odds -=
                cluster.shape.map_or(misfit, |shape| shape * (misfit / cluster.scale).ln_1p());
        }
        if ln_odds > -stream.sample::<f64, _>(Exp1) {
            for cluster in clusters {
                let (_, offset, weight) = effect(cluster);
                let column = cluster.covariance.column(index).into_owned();
                cluster.scale += 0.5 * weight * offset * offset;
                cluster.mean.axpy(-weight * offset, &column, 1.0);
                cluster.covariance.ger(-weight, &column, &column, 1.0);
            }
            base.precision[(index, index)] += change;
        }
    }

    fn update_scale(&self, base: &mut Base, clusters: &mut [Posterior], stream: &mut Stream) {
        let Some(prior_shape) = base.shape else { return };
        let misfit = |cluster: &Posterior| (cluster.scale - base.scale).max(0.0);
        let ln_density = |ln_scale: f64| {
            let scale = ln_scale.exp();
            if scale < self.least_scale {
                return f64::NEG_INFINITY;
            }
            let fit = |cluster: &Posterior| {
                prior_shape * ln_scale
                    - cluster.shape.unwrap_or(0.0) * (misfit(cluster) + scale).ln()
            };
            self.scale_shape * (ln_scale - scale / self.mean_scale)
                + clusters.iter().map(fit).sum::<f64>()
        };
        let scale = slice::update(base.scale.ln(), 1.0, stream, ln_density).exp();
        clusters.iter_mut().for_each(|cluster| cluster.scale = misfit(cluster) + scale);
        base.scale = scale;
    }

    fn update_mean(
        &self,
        base: &mut Base,
        scales: &[f64],
        clusters: &[Posterior],
        stream: &mut Stream,
    ) {
        let (size, spread) = (base.mean.len(), base.precision.diagonal());
        let shrinkage = Vector::from_fn(size, |index, _| {
            self.slab.powi(-2) + index.checked_sub(1).map_or(0.0, |slope| scales[slope].powi(-2))
        });
        let (mut precision, mut gradient) =
            (Matrix::from_diagonal(&shrinkage), -shrinkage.component_mul(&base.mean));
        for cluster in clusters {
            let weight = cluster.draw_variance(stream).recip();
            for a in 0..size {
                gradient[a] += weight * spread[a] * (cluster.mean[a] - base.mean[a]);
                precision[(a, a)] += weight * spread[a];
                (a..size).for_each(|b| {
                    precision[(b, a)] -= weight * spread[a] * spread[b] * cluster.covariance[(b, a)]
                });
            }
        }
        base.mean += matrix::draw_normal(precision, &gradient, stream);
    }
}

#[cfg(test)]
mod tests {
    use rand_distr::{Cauchy, Gamma};

    use super::*;
    use crate::response::collapsed::Conjugate;
    use crate::score::{Bank, Score};
    use crate::table::Table;

    const PRIOR: Hierarchy = Hierarchy {
        slab: 2.0,
        intercept_spread: 1.5,
        slope_spread: 0.7,
        most_spread: 6.0,
        least_intercept_spread: 0.5,
        scale_shape: 0.5,
        mean_scale: 1.3,
        least_scale: 0.2,
    };

    /// By rejection, since the limits and the slab tilt the horseshoe.
    fn draw_prior(shape: Option<f64>, stream: &mut Stream) -> (Base, Vec<f64>) {
        loop {
            let mut half_cauchy =
                |scale| stream.sample(Cauchy::<f64>::new(0.0, scale).unwrap()).abs();
            let common = [half_cauchy(1.0), half_cauchy(PRIOR.slope_spread)];
            let own = [common[0]; 2].map(&mut half_cauchy);
            let spreads = [PRIOR.intercept_spread, common[1], common[1]].map(half_cauchy);
            let deviations = Vector::from_column_slice(&[PRIOR.slab, own[0], own[1]]);
            let mean = matrix::standard_normal(3, stream).component_mul(&deviations);
            let law = Gamma::new(PRIOR.scale_shape, PRIOR.mean_scale / PRIOR.scale_shape).unwrap();
            let scale = stream.sample(law);
            if scale >= PRIOR.least_scale
                && spreads.iter().all(|spread| (LEAST_SPREAD..PRIOR.most_spread).contains(spread))
                && spreads[0] >= PRIOR.least_intercept_spread
                && own.iter().all(|&scale| scale > LEAST_SPREAD)
                && 0.5 * (mean.rows(1, 2).norm() / PRIOR.slab).powi(2) < stream.sample(Exp1)
            {
                let precision =
                    Matrix::from_diagonal(&Vector::from_fn(3, |at, _| spreads[at].powi(-2)));
                return (Base { mean, precision, shape, scale }, [common, own].concat());
            }
        }
    }

    /// A cluster of four rows, simulated under `base` and then fitted.
    fn draw_cluster(base: &Base, stream: &mut Stream) -> Posterior {
        let (conjugate, mut parameters) = (Conjugate::new(base.clone(), 4), [0.0; 4]);
        let (mut bank, mut rows) =
            (Bank::new(conjugate.fields(), 1), Table::new(vec![0.0; 16], 4, None).unwrap());
        conjugate.rebuild(bank.cell_mut(0), rows.members(&[]));
        conjugate.posterior(bank.cell(0)).sampler().draw(&mut parameters, stream);
        for row in 0..4 {
            let mut values = matrix::standard_normal(4, stream);
            values[0] = 1.0;
            values[3] = matrix::dot(values.as_slice(), &parameters);
            rows.edit().row(row).copy_from_slice(values.as_slice());
        }
        conjugate.rebuild(bank.cell_mut(0), rows.members(&[0, 1, 2, 3]));
        conjugate.posterior(bank.cell(0))
    }

    /// Geweke's (2004) test: simulating data and then updating must leave the prior as it is.
    #[test]
    fn updates_keep_the_joint_law() {
        const REPEATS: usize = 4000;
        let mut stream = crate::random::stream(4, 0);
        let summary = |base: &Base, scales: &[f64]| {
            let spreads = base.precision.diagonal().map(f64::ln);
            let others = scales.iter().chain([&base.scale]).map(|scale| scale.ln());
            let values = base.mean.iter().map(|mean| mean.abs()).chain(spreads.iter().copied());
            Vector::from_vec(values.chain(others).collect())
        };
        for shape in [Some(3.0), None] {
            let mut change = || {
                let (mut base, mut scales) = draw_prior(shape, &mut stream);
                let before = summary(&base, &scales);
                for _ in 0..6 {
                    let clusters = (0..3).map(|_| draw_cluster(&base, &mut stream)).collect();
                    PRIOR.update(&mut base, &mut scales, clusters, &mut stream);
                }
                summary(&base, &scales) - before
            };
            let changes = Matrix::from_columns(&(0..REPEATS).map(|_| change()).collect::<Vec<_>>());
            // With no shape, the last of them, the scale, is not part of the model.
            for (index, row) in
                changes.row_iter().enumerate().take(10 + usize::from(shape.is_some()))
            {
                let error = (row.variance() / REPEATS as f64).sqrt();
                assert!(
                    row.mean().abs() < 4.0 * error,
                    "{shape:?} {index}: {} ± {error}",
                    row.mean()
                );
            }
        }
    }
}
