//! Scalar special functions.

use std::f64::consts::FRAC_1_SQRT_2;

pub use libm::lgamma as ln_gamma;

/// ln √(2π).
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub fn normal_quantile(probability: f64) -> f64 {
    -statrs::function::erf::erfc_inv(2.0 * probability) / FRAC_1_SQRT_2
}

/// ln Γ(a + ½) − ln Γ(a), without the cancellation of the plain difference at large `a`.
pub fn ln_gamma_half_step(a: f64) -> f64 {
    if a < 24.0 {
        return ln_gamma(a + 0.5) - ln_gamma(a);
    }
    let (r, r2) = (a.recip(), (a * a).recip());
    0.5 * a.ln() - r * (1.0 / 8.0 - r2 * (1.0 / 192.0 - r2 * (1.0 / 640.0 - r2 * 17.0 / 14336.0)))
}

pub fn ln_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = values.clone().fold(f64::NEG_INFINITY, f64::max);
    if top.is_infinite() {
        return top;
    }
    top + values.map(|value| (value - top).exp()).sum::<f64>().ln()
}

const MOST_TABULATED: usize = 4096;

/// A function of a count, looked up for the small counts that make up most calls.
pub struct Tabulated {
    table: Vec<f64>,
    function: Box<dyn Fn(f64) -> f64 + Send + Sync>,
}

impl Tabulated {
    pub fn new(largest: usize, function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        let table = (0..=largest.min(MOST_TABULATED)).map(|n| function(n as f64)).collect();
        Self { table, function: Box::new(function) }
    }

    /// Quicker to make, where a value follows from that of the count two less.
    pub fn in_steps_of_two(
        largest: usize,
        function: impl Fn(f64) -> f64 + Send + Sync + 'static,
        growth: impl Fn(f64) -> f64,
    ) -> Self {
        let mut table = vec![function(0.0), function(1.0)];
        for count in 2..=largest.min(MOST_TABULATED) {
            table.push(table[count - 2] + growth(count as f64));
        }
        Self { table, function: Box::new(function) }
    }

    /// A negative count is read as 0.
    #[inline]
    pub fn at(&self, count: f64) -> f64 {
        match self.table.get(count as u32 as usize) {
            Some(&value) => value,
            None => (self.function)(count),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_step_series_matches_the_difference() {
        for a in [24.0, 50.5, 300.0] {
            assert!((ln_gamma_half_step(a) - ln_gamma(a + 0.5) + ln_gamma(a)).abs() < 1e-12);
        }
    }
}
