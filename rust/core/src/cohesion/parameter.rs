//! A cohesion's number, fixed or under a hyperprior.

use serde::Deserialize;

use super::softplus;
use crate::math::slice;
use crate::random::Stream;

/// Keeps a mass finite and a discount below 1 in floating point.
const LARGEST_SCALE: f64 = 25.0;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged)]
pub enum Parameter {
    Fixed(f64),
    Gamma { shape: f64, rate: f64 },
    Beta { a: f64, b: f64 },
}

impl Parameter {
    pub fn start(self) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Gamma { shape, rate } => (shape / rate).min(1e9),
            Self::Beta { a, b } => (a / (a + b)).min(0.999),
        }
    }

    /// A slice update on the log or logit scale.
    pub fn update(
        self,
        current: f64,
        stream: &mut Stream,
        ln_likelihood: impl Fn(f64) -> f64,
    ) -> f64 {
        let mut on_scale = |start: f64, ln_density: &dyn Fn(f64) -> f64| {
            let bounded = |x| {
                if (-700.0..LARGEST_SCALE).contains(&x) { ln_density(x) } else { f64::NEG_INFINITY }
            };
            slice::update(start, 2.0, stream, bounded)
        };
        match self {
            Self::Fixed(value) => value,
            Self::Gamma { shape, rate } => {
                on_scale(current.ln(), &|x| shape * x - rate * x.exp() + ln_likelihood(x.exp()))
                    .exp()
            }
            Self::Beta { a, b } => {
                let value = |logit: f64| (-softplus(-logit)).exp();
                let ln_density =
                    |x: f64| ln_likelihood(value(x)) - a * softplus(-x) - b * softplus(x);
                value(on_scale((current / (1.0 - current)).ln(), &ln_density))
            }
        }
    }
}
