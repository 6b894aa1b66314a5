//! The mixture of finite mixtures (Miller and Harrison, 2018).

use std::collections::HashMap;

use serde::Deserialize;

use crate::math::special::{ln_gamma, ln_sum_exp};

/// 1 + Poisson(`rate`) components, or exactly `components`, with Dirichlet(`gamma`) weights.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FiniteMixture {
    pub rate: f64,
    pub gamma: f64,
    pub components: Option<usize>,
    #[serde(skip)]
    known: HashMap<(usize, usize), f64>,
}

impl FiniteMixture {
    /// ln V_n(k), the factor of the partition's probability that depends on k alone.
    pub fn ln_v(&mut self, clusters: usize, subjects: usize) -> f64 {
        let Self { rate, gamma, components, .. } = *self;
        let given = |components: usize| {
            let (total, k) = (components as f64, clusters as f64);
            ln_gamma(total + 1.0) - ln_gamma(total - k + 1.0) + ln_gamma(gamma * total)
                - ln_gamma(gamma * total + subjects as f64)
        };
        *self.known.entry((clusters, subjects)).or_insert_with(|| match components {
            Some(components) if components < clusters => f64::NEG_INFINITY,
            Some(components) => given(components),
            None => {
                // Beyond k, the terms fall at least as fast as the Poisson's own.
                let last = clusters + (rate + 12.0 * rate.sqrt()) as usize + 40;
                let ln_prior =
                    |total: usize| (total - 1) as f64 * rate.ln() - rate - ln_gamma(total as f64);
                ln_sum_exp((clusters..=last).map(|total| given(total) + ln_prior(total)))
            }
        })
    }
}
