//! Cohesions. Each has the two-weight form: a subject joins a cluster with a weight that depends
//! on its size, and opens a new one with a weight that depends on the number of clusters.

mod finite;
mod law;
mod parameter;

use rand::RngExt;
use serde::Deserialize;

pub use finite::FiniteMixture;
pub use parameter::Parameter;

use crate::math::slice;
use crate::math::special::ln_gamma;
use crate::partition::Partition;
use crate::random::Stream;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Process {
    /// The normalised generalised gamma process, given its auxiliary u (Favaro and Teh, 2013).
    Ngg {
        mass: Parameter,
        discount: Parameter,
    },
    /// The Dirichlet process is the case of no discount.
    PitmanYor {
        mass: Parameter,
        discount: Parameter,
    },
    Finite(FiniteMixture),
    /// Every partition is equally likely, so every weight is 1.
    Uniform,
}

/// A process with the current values of its parameters.
#[derive(Clone, Debug)]
pub struct Cohesion {
    process: Process,
    ln_u: f64,
    mass: f64,
    discount: f64,
}

/// ln(1 + e^x).
fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// ((1 + u)^σ − 1) / σ, from ln(1 + u).
fn ngg_exponent(ln_1p_u: f64, discount: f64) -> f64 {
    if discount == 0.0 { ln_1p_u } else { (discount * ln_1p_u).exp_m1() / discount }
}

fn ln_size_term(size: usize, discount: f64) -> f64 {
    ln_gamma(size as f64 - discount) - ln_gamma(1.0 - discount)
}

impl Cohesion {
    pub fn new(process: &Process) -> Self {
        let (mass, discount) = match process {
            Process::Ngg { mass, discount } | Process::PitmanYor { mass, discount } => {
                (mass.start(), discount.start())
            }
            Process::Finite(mixture) => (0.0, -mixture.gamma),
            Process::Uniform => (0.0, 0.0),
        };
        Self { process: process.clone(), ln_u: 0.0, mass, discount }
    }

    /// ln u, the mass and the discount.
    pub fn values(&self) -> [f64; 3] {
        [self.ln_u, self.mass, self.discount]
    }

    pub fn set(&mut self, values: &[f64]) {
        (self.ln_u, self.mass, self.discount) = (values[0], values[1], values[2]);
    }

    /// The weight of joining a cluster of this size.
    #[inline]
    pub fn joining(&self, size: usize) -> f64 {
        if matches!(self.process, Process::Uniform) {
            1.0
        } else {
            f64::from(size as u32) - self.discount
        }
    }

    /// What a cluster's size is less by in that weight, if the weight has this form.
    pub fn discount(&self) -> Option<f64> {
        (!matches!(self.process, Process::Uniform)).then_some(self.discount)
    }

    pub fn most_clusters(&self) -> usize {
        match &self.process {
            Process::Finite(FiniteMixture { components: Some(components), .. }) => *components,
            _ => usize::MAX,
        }
    }

    /// The weight of a new cluster beside `others` clusters, in a partition of `subjects`.
    pub fn opening(&mut self, others: usize, subjects: usize) -> f64 {
        match &mut self.process {
            _ if others == 0 => 1.0,
            Process::Uniform => 1.0,
            Process::Ngg { .. } => self.mass * (self.discount * softplus(self.ln_u)).exp(),
            Process::PitmanYor { .. } => self.mass + others as f64 * self.discount,
            Process::Finite(mixture) => {
                mixture.gamma
                    * (mixture.ln_v(others + 1, subjects) - mixture.ln_v(others, subjects)).exp()
            }
        }
    }

    /// ln of the prior odds of two clusters of these sizes to their union, beside `others` clusters.
    pub fn ln_split_odds(&mut self, sizes: [usize; 2], others: usize, subjects: usize) -> f64 {
        if matches!(self.process, Process::Uniform) {
            return 0.0;
        }
        let term = |size| ln_size_term(size, self.discount);
        let sizes = term(sizes[0]) + term(sizes[1]) - term(sizes[0] + sizes[1]);
        sizes + self.opening(others + 1, subjects).ln()
    }

    /// ln of the factor that all of a new subject's weights share, in the model with one more.
    pub fn ln_extension(&mut self, clusters: usize, subjects: usize) -> f64 {
        match &mut self.process {
            Process::Uniform => 0.0,
            Process::Ngg { .. } => -softplus(-self.ln_u),
            Process::PitmanYor { .. } => -(self.mass + subjects as f64).ln(),
            Process::Finite(mixture) => {
                mixture.ln_v(clusters, subjects + 1) - mixture.ln_v(clusters, subjects)
            }
        }
    }

    /// Draws u and any parameter that has a hyperprior.
    pub fn update(&mut self, partition: &Partition, stream: &mut Stream) {
        let (n, k) = (partition.assigned() as f64, partition.clusters());
        let sizes = |discount| {
            partition.occupied().map(|(_, ids)| ln_size_term(ids.len(), discount)).sum::<f64>()
        };
        match self.process {
            Process::Ngg { mass, discount } => {
                let ln_joint = |ln_1p_u: f64, mass: f64, discount: f64| {
                    k as f64 * discount * ln_1p_u - mass * ngg_exponent(ln_1p_u, discount)
                };
                // A random width serves both the narrow laws of large n and the wide ones of small κ.
                let width = if stream.random_ratio(1, 8) { 30.0 } else { 3.0 };
                self.ln_u = slice::update(self.ln_u, width, stream, |ln_u| {
                    let below_one = softplus(-ln_u);
                    ln_joint(ln_u + below_one, self.mass, self.discount) - n * below_one
                });
                let ln_1p_u = softplus(self.ln_u);
                self.mass = mass.update(self.mass, stream, |mass| {
                    k as f64 * mass.ln() + ln_joint(ln_1p_u, mass, self.discount)
                });
                self.discount = discount.update(self.discount, stream, |discount| {
                    sizes(discount) + ln_joint(ln_1p_u, self.mass, discount)
                });
            }
            Process::PitmanYor { mass, discount } => {
                let openings = |mass: f64, discount: f64| {
                    (1..k).map(|j| (mass + j as f64 * discount).ln()).sum::<f64>()
                };
                self.mass = mass.update(self.mass, stream, |mass| {
                    openings(mass, self.discount) + ln_gamma(mass + 1.0) - ln_gamma(mass + n)
                });
                self.discount = discount.update(self.discount, stream, |discount| {
                    openings(self.mass, discount) + sizes(discount)
                });
            }
            Process::Finite(_) | Process::Uniform => {}
        }
    }
}
