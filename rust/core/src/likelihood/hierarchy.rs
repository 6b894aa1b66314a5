//! Learning the base measure, with the cluster parameters integrated out.
//!
//! The clusters' common mean and their spread about it each have a horseshoe prior over the
//! slopes (Carvalho, Polson and Scott, 2010), so a useless predictor ends with neither.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::Deserialize;

use super::base::{Base, Fitted, draw_variance};
use crate::math::matrix::{self, Matrix, Vector};
use crate::math::slice;
use crate::random::Stream;

/// Horseshoe scales stay above this, which keeps every matrix well conditioned.
const LEAST_SPREAD: f64 = 1e-3;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Hierarchy {
    /// The standard deviation of a normal factor that tames the tails of the common mean.
    slab: f64,
    /// Half-Cauchy scales, in units of the noise, of the intercepts' spread and of the slopes'.
    intercept_spread: f64,
    slope_spread: f64,
    most_spread: f64,
    /// The inverse gamma's scale is exponential with this mean, cut off at `least_scale`.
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
        mut clusters: Vec<Fitted>,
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
        clusters: &mut [Fitted],
        stream: &mut Stream,
    ) {
        let precision = base.precision[(index, index)];
        let ln_spread = -0.5 * precision.ln();
        let ln_proposal = ln_spread + stream.sample::<f64, _>(StandardNormal);
        if !(LEAST_SPREAD..self.most_spread).contains(&ln_proposal.exp()) {
            return;
        }
        let change = (-2.0 * ln_proposal).exp() - precision;
        let effect = |cluster: &Fitted| {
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

    fn update_scale(&self, base: &mut Base, clusters: &mut [Fitted], stream: &mut Stream) {
        let Some(prior_shape) = base.shape else { return };
        let misfit = |cluster: &Fitted| (cluster.scale - base.scale).max(0.0);
        let ln_density = |ln_scale: f64| {
            let scale = ln_scale.exp();
            if scale < self.least_scale {
                return f64::NEG_INFINITY;
            }
            let fit = |cluster: &Fitted| {
                prior_shape * ln_scale
                    - cluster.shape.unwrap_or(0.0) * (misfit(cluster) + scale).ln()
            };
            ln_scale - scale / self.mean_scale + clusters.iter().map(fit).sum::<f64>()
        };
        let scale = slice::update(base.scale.ln(), 1.0, stream, ln_density).exp();
        clusters.iter_mut().for_each(|cluster| cluster.scale = misfit(cluster) + scale);
        base.scale = scale;
    }

    fn update_mean(
        &self,
        base: &mut Base,
        scales: &[f64],
        clusters: &[Fitted],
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
