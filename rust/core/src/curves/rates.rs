//! Mixtures of gamma laws for a rate, and the negative binomial counts that they give.

use statrs::function::beta::beta_reg;
use statrs::function::gamma::gamma_ur;

use crate::math::root::Root;
use crate::math::special::{ln_gamma, normal_cdf, normal_quantile};

/// Past this shape the special functions' series are slow, and the cube root of a gamma variable
/// is normal to 1e-7 (Wilson and Hilferty, 1931).
const NORMAL_SHAPE: f64 = 5e4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gamma {
    pub shape: f64,
    pub rate: f64,
}

impl Gamma {
    pub fn with_moments(mean: f64, variance: f64) -> Self {
        Self { shape: mean * mean / variance, rate: mean / variance }
    }

    pub fn mean(&self) -> f64 {
        self.shape / self.rate
    }

    pub fn variance(&self) -> f64 {
        self.mean() / self.rate
    }

    fn survival(&self, at: f64) -> f64 {
        if self.shape > NORMAL_SHAPE {
            let variance = 1.0 / (9.0 * self.shape);
            return normal_cdf((1.0 - variance - (at / self.mean()).cbrt()) / variance.sqrt());
        }
        gamma_ur(self.shape, (at * self.rate).clamp(1e-300, 1e300))
    }

    /// The density of the rate's logarithm.
    fn density_of_log(&self, at: f64) -> f64 {
        (self.shape * (at * self.rate).ln() - at * self.rate - ln_gamma(self.shape)).exp()
    }

    /// The law of the Poisson mean of a count whose variance, given the rate, is `dispersion`
    /// times its mean.
    pub fn of_count(&self, exposure: f64, dispersion: f64) -> Self {
        let mean = exposure * self.mean();
        Self::with_moments(mean, (dispersion - 1.0) * mean + exposure * exposure * self.variance())
    }

    /// The log probability of a count with this law for its Poisson mean.
    pub fn ln_mass(&self, count: f64) -> f64 {
        ln_gamma(self.shape + count)
            - ln_gamma(self.shape)
            - ln_gamma(count + 1.0)
            - self.shape * self.rate.recip().ln_1p()
            - count * self.rate.ln_1p()
    }

    /// The probability that such a count exceeds `count`, a whole number from 0.
    fn exceeds(&self, count: f64) -> f64 {
        let (mean, variance) = (self.mean(), self.mean() + self.variance());
        if self.shape.min(count) > NORMAL_SHAPE / 10.0 {
            // The continued fraction would not converge; a gamma law with three moments does well.
            let rate = self.rate / (1.0 + 0.5 * self.rate);
            let like = Self { shape: variance * rate * rate, rate };
            return like.survival(count + 0.5 - mean + like.mean());
        }
        beta_reg(count + 1.0, self.shape, 1.0 / (1.0 + self.rate))
    }
}

/// Weights sum to one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gammas(pub Vec<(f64, Gamma)>);

impl Gammas {
    pub fn average(&self, value: impl Fn(&Gamma) -> f64) -> f64 {
        self.0.iter().map(|(weight, law)| weight * value(law)).sum()
    }

    fn moments(&self) -> (f64, f64) {
        let mean = self.average(Gamma::mean);
        (mean, self.average(|law| law.variance() + (law.mean() - mean).powi(2)))
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        let (mean, variance) = self.moments();
        let spread = (variance / (mean * mean)).ln_1p().sqrt();
        let mut root = Root::new(mean.ln() + spread * normal_quantile(probability), spread, 1e-3);
        for _ in 0..200 {
            let at = root.at.exp();
            let survival = self.average(|law| law.survival(at));
            root.step(1.0 - probability, survival, self.average(|law| law.density_of_log(at)));
            if root.is_found {
                break;
            }
        }
        root.at.exp()
    }

    pub fn mass(&self, count: f64) -> f64 {
        let is_count = count >= 0.0 && count.fract() == 0.0;
        if is_count { self.average(|law| law.ln_mass(count).exp()) } else { 0.0 }
    }

    /// P(count > `at`).
    pub fn survival(&self, at: f64) -> f64 {
        if at < 0.0 { 1.0 } else { self.average(|law| law.exceeds(at.floor())).min(1.0) }
    }

    /// The least count with `probability` at or below it.
    pub fn count_quantile(&self, probability: f64) -> f64 {
        let (mean, variance) = self.moments();
        let is_enough = |count: f64| self.survival(count) <= 1.0 - probability;
        let guess =
            (mean + (mean + variance).sqrt() * normal_quantile(probability)).round().max(0.0);
        let (mut low, mut high, mut step) = (guess - 1.0, guess, 1.0);
        while low >= 0.0 && is_enough(low) {
            (low, high, step) = ((low - step).max(-1.0), low, 2.0 * step);
        }
        while high < 1e300 && !is_enough(high) {
            (low, high, step) = (high, high + step, 2.0 * step);
        }
        loop {
            let middle = (0.5 * (low + high)).floor();
            if !(low < middle && middle < high) {
                return high;
            }
            *if is_enough(middle) { &mut high } else { &mut low } = middle;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_a_count_is_the_sum_of_its_masses() {
        for (mean, shape) in
            [(0.1, 0.5), (3.0, 40.0), (30.0, 1e7), (4e3, 4e6), (2e4, 1e4), (2e4, 1e7)]
        {
            let law = Gammas(vec![(1.0, Gamma { shape, rate: shape / mean })]);
            for probability in [0.05, 0.5, 0.95] {
                let count = law.count_quantile(probability);
                let below: f64 = (0..=count as u64).map(|count| law.mass(count as f64)).sum();
                assert!((below + law.survival(count) - 1.0).abs() < 1e-4, "{mean} {shape}");
                assert!(below > probability - 1e-4 && below - law.mass(count) < probability + 1e-4);
            }
        }
    }
}
