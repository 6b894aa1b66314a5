//! The standard normal law, four values at a time.

use super::lanes::{F4, Isa};

/// P(Z > x) e^(x²/2) for x ≥ 0, to a relative 1e-13.
#[inline(always)]
pub fn scaled_tail<S: Isa>(x: F4<S>) -> F4<S> {
    // A Chebyshev fit of (x + 4) times the function, in (x − 4) / (x + 4).
    const SERIES: [[f64; 2]; 10] = [
        [0.7552851304157369, -0.60789664197189],
        [0.3871374007451435, -0.18652185796009343],
        [0.060396574793629636, -0.007540188952442167],
        [-0.00347969110601643, 0.0016308182774070626],
        [0.00013333594839788298, -0.00023109379270772794],
        [-1.8760886118305397e-06, 3.5140594569380776e-05],
        [6.402373392165212e-07, -5.9115289723407805e-06],
        [-5.14641922166808e-07, 1.0110105487819955e-06],
        [1.6261813128506243e-07, -1.4865913403439675e-07],
        [-2.27211230300453e-08, 1.3183433223495189e-08],
    ];
    let inverse = 1.0 / (x + 4.0);
    inverse.mul_add(-8.0, 1.0).polynomial(&SERIES) * inverse
}

/// P(Z > |x|).
#[inline(always)]
pub fn outer_tail<S: Isa>(x: F4<S>) -> F4<S> {
    scaled_tail(x.abs()) * (-0.5 * x * x).exp()
}

#[inline(always)]
pub fn cdf<S: Isa>(x: F4<S>) -> F4<S> {
    let tail = outer_tail(x);
    x.below(0.0).select(tail, 1.0 - tail)
}

/// Φ(x) as `(factor, exponent)`, with Φ = factor × e^exponent, which never underflows.
#[inline(always)]
pub fn split_cdf<S: Isa>(x: F4<S>) -> (F4<S>, F4<S>) {
    let (scaled, exponent) = (scaled_tail(x.abs()), -0.5 * x * x);
    let left = x.below(0.0);
    (left.select(scaled, 1.0 - scaled * exponent.exp()), left.select(exponent, 0.0))
}

#[inline(always)]
pub fn ln_cdf<S: Isa>(x: F4<S>) -> F4<S> {
    let (factor, exponent) = split_cdf(x);
    factor.ln() + exponent
}

/// P(lower < Z < upper).
#[inline(always)]
pub fn between<S: Isa>(lower: F4<S>, upper: F4<S>) -> F4<S> {
    const FAR: f64 = 37.0;
    let (lower, upper) = (lower.max(-FAR), upper.min(FAR));
    let right = (lower + upper).above(0.0);
    let (near, far) = (cdf(right.select(-lower, upper)), right.select(-upper, lower));
    if far.above(-FAR).any() { near - outer_tail(far) } else { near }
}

/// ln P(lower < Z < upper), for finite limits.
#[inline(always)]
pub fn ln_between<S: Isa>(lower: F4<S>, upper: F4<S>) -> F4<S> {
    // Mirrored into the left half, where the two probabilities are small and keep their digits.
    let right = (lower + upper).above(0.0);
    let (near, near_exponent) = split_cdf(right.select(-lower, upper));
    let (far, far_exponent) = split_cdf(right.select(-upper, lower));
    (near - far * (far_exponent - near_exponent).exp()).max(1e-300).ln() + near_exponent
}

/// The mean of the lesser of e^X and e^`ln_cap`, for a normal X.
#[inline(always)]
pub fn capped_exp_mean<S: Isa>(centre: F4<S>, spread: F4<S>, ln_cap: F4<S>) -> F4<S> {
    let (z, cap) = ((ln_cap - centre) / spread, ln_cap.min(700.0).exp());
    let (factor, exponent) = split_cdf(z - spread);
    let below = (spread.mul_add(0.5 * spread, centre) + exponent).min(700.0).exp() * factor;
    cdf(-z).mul_add(cap, below).min(cap)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::special::normal_cdf;

    #[test]
    fn probabilities_match_erfc_far_into_the_tail() {
        for step in -350..80 {
            let x = pulp::Scalar256b.splat(f64::from(step) * 0.1);
            let exact = normal_cdf(x.quad()[0]);
            assert!((cdf(x).quad()[0] / exact - 1.0).abs() < 1e-12);
            assert!((ln_cdf(x).quad()[0] - exact.ln()).abs() < 1e-12);
            let between = (exact - normal_cdf(x.quad()[0] - 9.0)).ln();
            assert!((ln_between(x - 9.0, x).quad()[0] - between).abs() < 1e-11);
            assert!((super::between(x - 9.0, x).quad()[0].ln() - between).abs() < 1e-11);
            assert!((ln_between(-x, 9.0 - x).quad()[0] - between).abs() < 1e-11);
        }
    }
}
