//! Draws of the clusters' normal laws, and of the covariance that they share.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::component::Component;
use super::normal::{Normal, Order, SHARED_KAPPA};
use super::prior::Prior;
use super::sums::{Sums, add_scaled, add_square, entry};
use crate::math::matrix::{factor_packed, packed_len, solve_packed_transposed};
use crate::math::slice;
use crate::math::special::ln_gamma;
use crate::random::Stream;

fn chi_squared(df: f64, stream: &mut Stream) -> f64 {
    ChiSquared::new(df).map_or(df, |law| stream.sample(law))
}

/// The logarithm of the product of a factor's diagonal, from `first` up to `end`.
fn ln_diagonal(factor: &[f64], first: usize, end: usize) -> f64 {
    let eight = |from: usize| (from..end.min(from + 8)).map(|at| factor[entry(at, at)]).product();
    (first..end).step_by(8).map(eight).map(f64::ln).sum()
}

/// Adds v v′ for some rows v of Bartlett's decomposition of a Wishart matrix, whose inverse scale
/// has this factor. Each row comes with its degrees of freedom. Returns ln Π v's last entries.
fn add_bartlett_rows(
    sum: &mut [f64],
    factor: &[f64],
    rows: impl Iterator<Item = (usize, f64)>,
    stream: &mut Stream,
) -> f64 {
    let (mut v, mut ln_root) = (Vec::new(), 0.0);
    for (row, df) in rows {
        v.clear();
        v.extend((0..row).map(|_| stream.sample::<f64, _>(StandardNormal)));
        v.push(chi_squared(df, stream).sqrt());
        solve_packed_transposed(factor, &mut v);
        add_square(sum, &v, 1.0);
        ln_root += v[row].ln();
    }
    ln_root
}

impl Normal {
    fn factor(&self, kappa: f64, products: Option<&[f64]>, places: &[usize]) -> Vec<f64> {
        let mut packed = self.scale(kappa, products, places);
        factor_packed(&mut packed, places.len());
        packed
    }

    /// Draws a component for each occupied slot, and a new cluster's with its μ and Σ integrated
    /// out but for the scale of their t law. Also returns what [`Self::draw_covariance`] needs.
    pub fn draw_components(
        &self,
        sums: &Sums,
        order: &Order,
        stream: &mut Stream,
    ) -> (Vec<Option<Component>>, Component, Vec<f64>) {
        let (total, leading, end) = (sums.total(), order.leading(), order.places.len());
        let df = |count: f64| move |row: usize| (row, self.nu + 1.0 + count + row as f64);
        let (mut shared, mut ln_shared) = (vec![0.0; total.len()], 0.0);
        if leading.len() < end {
            let factor = self.factor(SHARED_KAPPA, Some(&total), &order.places);
            let rows = (leading.len()..end).map(df(total[0]));
            ln_shared = add_bartlett_rows(&mut shared, &factor, rows, stream);
        }
        let completed = |own: &[f64], ln_root: f64| {
            let mut precision = shared.clone();
            add_scaled(&mut precision, own, 1.0);
            Component { precision: order.restored(&precision), ln_root: ln_root + ln_shared }
        };
        let mut all = shared.clone();
        let components = sums.clusters.iter().map(|cluster| {
            let count = Some(cluster.products[0]).filter(|&count| count > 0.0)?;
            let factor = self.factor(self.kappa, Some(&cluster.products), leading);
            let mut own = vec![0.0; factor.len()];
            let rows = (1..leading.len()).map(df(count));
            let ln_root = add_bartlett_rows(&mut own, &factor, rows, stream);
            add_scaled(&mut all, &own, 1.0);
            Some(completed(&own, ln_root))
        });
        let components = components.collect();

        let factor = self.factor(self.kappa, None, leading);
        let weight = chi_squared(self.nu + 2.0, stream) * self.kappa / (1.0 + self.kappa);
        let mut own = vec![0.0; factor.len()];
        for row in 1..leading.len() {
            let mut v = vec![0.0; row + 1];
            v[row] = 1.0;
            solve_packed_transposed(&factor, &mut v);
            add_square(&mut own, &v, weight);
        }
        let ln_root =
            0.5 * order.relevant as f64 * weight.ln() - ln_diagonal(&factor, 1, leading.len());
        (components, completed(&own, ln_root), all)
    }

    /// Draws Ψ given the sum of the drawn regressions' precisions, in this order, and then D and η.
    pub fn draw_covariance(
        &mut self,
        prior: &Prior,
        precisions: &[f64],
        order: &Order,
        clusters: usize,
        stream: &mut Stream,
    ) {
        // In reverse, the determinant of the relevant block is that of Bartlett's last rows.
        let size = self.variances.len();
        let (df, column) = (size as f64 + self.eta, |at: usize| order.places[size - at] - 1);
        let mut factor = Vec::with_capacity(packed_len(size));
        for a in 0..size {
            factor.extend((0..=a).map(|b| self.nu * precisions[entry(size - a, size - b)]));
            factor[entry(a, a)] += df / self.variances[column(a)];
        }
        factor_packed(&mut factor, size);
        let others = (clusters - 1) as f64 * (self.nu + order.relevant as f64 + 1.0);
        let rows = (0..size).map(|row| {
            let added = if row + order.relevant >= size { others } else { 0.0 };
            (row, df + self.nu + 2.0 + row as f64 + added)
        });
        let mut drawn = vec![0.0; factor.len()];
        let ln_root = add_bartlett_rows(&mut drawn, &factor, rows, stream);
        // Below this, sums of squares have no digits left. The prior is cut off there.
        if !(ln_root > -12.0 * size as f64 && drawn.iter().all(|value| value.is_finite())) {
            return;
        }
        for a in 0..size {
            (0..=a).for_each(|b| self.covariance[entry(column(a), column(b))] = drawn[entry(a, b)]);
        }

        let [shape, scale] = prior.variance;
        let diagonal: Vec<f64> = (0..size).map(|at| self.covariance[entry(at, at)]).collect();
        if prior.eta.spread > 0.0 {
            // With D integrated out.
            let ln_density = |ln_eta: f64| {
                let half = 0.5 * (size as f64 + ln_eta.exp());
                let each = diagonal.iter().enumerate().map(|(at, value)| {
                    (shape + half) * (scale + half * value).ln() + ln_gamma(half - 0.5 * at as f64)
                });
                prior.eta.ln_density(ln_eta.exp()) + 2.0 * half * ln_root - each.sum::<f64>()
                    + size as f64 * (half * half.ln() + ln_gamma(shape + half))
            };
            self.eta = slice::update(self.eta.ln(), 2.0, stream, ln_density).exp();
        }
        let df = size as f64 + self.eta;
        for (variance, value) in self.variances.iter_mut().zip(diagonal) {
            *variance = (2.0 * scale + df * value) / chi_squared(2.0 * shape + df, stream);
        }
    }
}
