//! The hierarchical normal–inverse-Wishart law of the scores, and its marginal likelihood.
//!
//! A vector x is 1 and then the scores, so one Cholesky factor of diag(κ, ν Ψ) + Σ x x′ holds the
//! regression of each score on those before it. With the relevant scores first, a cluster has its
//! own leading regressions and shares the rest.

use std::f64::consts::{LN_2, PI};

use super::sums::{Sums, entry};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::packed_len;
use crate::math::special::ln_gamma;
use crate::vectorised;

/// κ for the shared regression, whose intercepts are near 0 since the scores are centred.
pub const SHARED_KAPPA: f64 = 1.0;

#[derive(Clone)]
pub struct Normal {
    pub nu: f64,
    pub kappa: f64,
    pub eta: f64,
    /// Ψ, packed, and the diagonal of D.
    pub covariance: Vec<f64>,
    pub variances: Vec<f64>,
}

/// Places in x: 0, those of the `relevant` scores, and then the others'.
pub struct Order {
    pub places: Vec<usize>,
    pub relevant: usize,
}

impl Order {
    pub fn new(is_relevant: &[bool]) -> Self {
        let of = |wanted| (1..=is_relevant.len()).filter(move |at| is_relevant[at - 1] == wanted);
        let places = [0].into_iter().chain(of(true)).chain(of(false)).collect();
        Self { places, relevant: of(true).count() }
    }

    pub fn leading(&self) -> &[usize] {
        &self.places[..=self.relevant]
    }

    /// Puts a packed matrix that is in this order in the columns' own.
    pub fn restored(&self, packed: &[f64]) -> Vec<f64> {
        let (mut restored, mut values) = (vec![0.0; packed.len()], packed.iter());
        for (row, &a) in self.places.iter().enumerate() {
            self.places[..=row]
                .iter()
                .zip(&mut values)
                .for_each(|(&b, &v)| restored[entry(a, b)] = v);
        }
        restored
    }
}

impl Normal {
    /// diag(κ, ν Ψ) + `products`, at these places.
    pub fn scale(&self, kappa: f64, products: Option<&[f64]>, places: &[usize]) -> Vec<f64> {
        let mut packed = Vec::with_capacity(packed_len(places.len()));
        for (row, &a) in places.iter().enumerate() {
            packed.extend(places[..=row].iter().map(|&b| {
                let prior = match (a, b) {
                    (0, 0) => kappa,
                    (_, 0) => 0.0,
                    _ => self.nu * self.covariance[entry(a - 1, b - 1)],
                };
                prior + products.map_or(0.0, |products| products[entry(a, b)])
            }));
        }
        packed
    }

    /// ln |diag(κ, ν Ψ) + products| at these places, for four groups' products at once.
    #[inline(always)]
    fn ln_determinants(
        &self,
        isa: impl Isa,
        prior: &[f64],
        groups: [&[f64]; LANES],
        places: &[usize],
    ) -> Quad {
        let mut packed = Vec::with_capacity(prior.len());
        for (row, &a) in places.iter().enumerate() {
            for (&b, &prior) in places[..=row].iter().zip(&prior[packed_len(row)..]) {
                packed.push(isa.load(groups.map(|products| products[entry(a, b)])) + prior);
            }
        }
        let mut ln_determinants = isa.splat(0.0);
        for last in (0..places.len()).rev() {
            let (above, pivots) = packed.split_at_mut(packed_len(last));
            let pivot = pivots[last].max(f64::MIN_POSITIVE);
            let inverse = -1.0 / pivot;
            ln_determinants += pivot.ln();
            for row in 0..last {
                let ratio = pivots[row] * inverse;
                for (value, &other) in above[packed_len(row)..][..=row].iter_mut().zip(&*pivots) {
                    *value = ratio.mul_add(other, *value);
                }
            }
        }
        ln_determinants.quad()
    }

    /// The log normalising constant of `size` scores' law after `count` rows. Its change from
    /// prior to posterior is the log marginal likelihood.
    fn ln_integral(&self, kappa: f64, ln_determinant: f64, count: f64, size: usize) -> f64 {
        let (df, ln_kappa) = (self.nu + 1.0 + count, (kappa + count).ln());
        // Legendre's duplication formula takes the gamma functions two at a time.
        let pairs = (1..size)
            .step_by(2)
            .map(|at| ln_gamma(df + at as f64) + (1.0 - df - at as f64) * LN_2 + 0.5 * PI.ln());
        let last = if size % 2 == 1 { ln_gamma(0.5 * (df + size as f64)) } else { 0.0 };
        pairs.sum::<f64>() + last
            - 0.5 * size as f64 * (ln_kappa + count * PI.ln())
            - 0.5 * (df + size as f64) * (ln_determinant - ln_kappa)
    }

    /// The log marginal likelihood of the scores at these places, in each of these groups of rows.
    fn ln_marginal<'p>(
        &self,
        kappa: f64,
        groups: impl Iterator<Item = &'p [f64]>,
        places: &[usize],
    ) -> f64 {
        let (prior, mut groups) = (self.scale(kappa, None, places), groups.collect::<Vec<_>>());
        let (count, no_rows) = (groups.len(), vec![0.0; groups[0].len()]);
        groups.resize((count / LANES + 1) * LANES, &no_rows);
        let mut ln_determinants = Vec::with_capacity(groups.len());
        vectorised!(|isa| for &four in groups.as_chunks().0 {
            ln_determinants.extend(self.ln_determinants(isa, &prior, four, places));
        });
        let of = |at: usize| {
            self.ln_integral(kappa, ln_determinants[at], groups[at][0], places.len() - 1)
        };
        (0..count).map(of).sum::<f64>() - count as f64 * of(count)
    }

    /// Of the relevant scores, in their clusters.
    pub fn ln_clustered(&self, sums: &Sums, order: &Order) -> f64 {
        let groups = sums.occupied().map(|cluster| cluster.products.as_slice());
        self.ln_marginal(self.kappa, groups, order.leading())
    }

    /// Of some scores, as one group under the shared regression's prior.
    pub fn ln_pooled(&self, total: &[f64], places: &[usize]) -> f64 {
        self.ln_marginal(SHARED_KAPPA, [total].into_iter(), places)
    }

    /// Of all the scores.
    pub fn ln_evidence(&self, sums: &Sums, order: &Order) -> f64 {
        let mut ln_evidence = self.ln_clustered(sums, order);
        if order.leading().len() < order.places.len() {
            let total = sums.total();
            ln_evidence +=
                self.ln_pooled(&total, &order.places) - self.ln_pooled(&total, order.leading());
        }
        ln_evidence
    }
}
