//! The standard Student law, four values at a time.

use std::f64::consts::PI;

use statrs::function::beta::beta_reg;

use super::lanes::{F4, Isa, LANES, Quad};
use super::normal;
use super::special::ln_gamma_half_step;

/// The density at 0.
#[inline(always)]
pub fn peak<S: Isa>(df: F4<S>) -> F4<S> {
    if df.below(4.0).any() {
        let peak = |df: f64| ln_gamma_half_step(0.5 * df).exp() / (df * PI).sqrt();
        return df.isa().load(df.quad().map(peak));
    }
    // Γ(a + ½) / Γ(a) by its series at a + 6, carried back by the recurrence.
    let a = 0.5 * df;
    let (mut numerator, mut denominator) = (a, a + 0.5);
    for shift in [1.0, 2.0, 3.0, 4.0, 5.0] {
        numerator *= a + shift;
        denominator *= a + (shift + 0.5);
    }
    let r = 1.0 / (a + 6.0);
    let series = (r * r).polynomial(&[[-1.0 / 8.0, 1.0 / 192.0], [-1.0 / 640.0, 17.0 / 14336.0]]);
    (series * r).exp() * numerator / (denominator * (r * df * PI).sqrt())
}

/// P(T > z), given `ln_spread` = ln(1 + z² / df). From four degrees of freedom it takes Hill's
/// (1970) normalising series.
#[inline(always)]
pub fn survival<S: Isa>(z: F4<S>, df: F4<S>, ln_spread: F4<S>) -> F4<S> {
    let a = df - 0.5;
    let (b, y) = (48.0 * a * a, a * ln_spread);
    let denominator = (0.8 * y).mul_add(y, b + 100.0);
    let numerator = y.polynomial(&[[-85.5, -24.0], [-3.3, -0.4]]);
    let stretch = denominator.mul_add(y + 3.0, numerator) / (denominator * b) + 1.0;
    let mut tail = normal::outer_tail(stretch * y.sqrt());
    if df.below(4.0).any() {
        tail = z.isa().load(mend_heavy_tails(tail.quad(), z.quad(), df.quad()));
    }
    z.below(0.0).select(1.0 - tail, tail)
}

#[cold]
fn mend_heavy_tails(mut tail: Quad, z: Quad, df: Quad) -> Quad {
    for lane in (0..LANES).filter(|&lane| df[lane] < 4.0 && !z[lane].is_nan()) {
        tail[lane] = 0.5 * beta_reg(0.5 * df[lane], 0.5, df[lane] / (df[lane] + z[lane].powi(2)));
    }
    tail
}
