//! The standard skew-normal law, with density 2 φ(z) Φ(slant z) (Azzalini, 1985).

use std::f64::consts::{LN_2, TAU};

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use super::lanes::{F4, Isa};
use super::normal;
use super::special::LN_SQRT_TAU;
use crate::random::Stream;

/// Below this, [`survival`] has too few digits for its logarithm.
const REMOTE: f64 = 1e-6;

/// Gauss–Legendre nodes and weights on (0, 1).
const LEGENDRE: [(f64, f64); 14] = [
    (0.006858095651593787, 0.017559730165875875),
    (0.03578255816821324, 0.04007904357987999),
    (0.08639934246511749, 0.060759285343951655),
    (0.15635354759415726, 0.07860158357909681),
    (0.24237568182092295, 0.09276919873896894),
    (0.3404438155360551, 0.10259923186064786),
    (0.44597252564632817, 0.10763192673157897),
    (0.5540274743536718, 0.10763192673157897),
    (0.6595561844639448, 0.10259923186064786),
    (0.757624318179077, 0.09276919873896894),
    (0.8436464524058427, 0.07860158357909681),
    (0.9136006575348825, 0.060759285343951655),
    (0.9642174418317868, 0.04007904357987999),
    (0.9931419043484062, 0.017559730165875875),
];
const LEGENDRE_3: [(f64, f64); 3] = [
    (0.1127016653792583, 0.27777777777777785),
    (0.5, 0.4444444444444444),
    (0.8872983346207417, 0.27777777777777785),
];
const LEGENDRE_7: [(f64, f64); 7] = [
    (0.0254460438286207, 0.06474248308443487),
    (0.12923440720030277, 0.13985269574463843),
    (0.2970774243113014, 0.19091502525255935),
    (0.5, 0.20897959183673465),
    (0.7029225756886985, 0.19091502525255935),
    (0.8707655927996972, 0.13985269574463843),
    (0.9745539561713793, 0.06474248308443487),
];

/// Gauss–Laguerre nodes and weights.
const LAGUERRE: [(f64, f64); 8] = [
    (0.17027963230510093, 0.36918858934163495),
    (0.90370177679938, 0.4187867808143447),
    (2.251086629866131, 0.17579498663717255),
    (4.266700170287659, 0.033343492261215794),
    (7.0459054023934655, 0.0027945362352256834),
    (10.758516010180996, 9.076508773358139e-05),
    (15.740678641278004, 8.48574671627257e-07),
    (22.863131736889265, 1.0480011748715153e-09),
];

#[inline(always)]
pub fn ln_density<S: Isa>(z: F4<S>, slant: F4<S>) -> F4<S> {
    normal::ln_cdf(slant * z) - 0.5 * z * z + (LN_2 - LN_SQRT_TAU)
}

/// P(Z > z) = 1 − Φ(z) + 2 T(z, slant), with Owen's T, to an absolute 1e-12.
#[inline(always)]
pub fn survival<S: Isa>(z: F4<S>, slant: F4<S>) -> F4<S> {
    // A slant above 1 is traded for its inverse, which keeps the integrand smooth.
    let steep = slant.abs().above(1.0);
    let height = steep.select(z * slant, z);
    let reach = steep.select(1.0 / slant.abs(), slant.abs());
    let mut integral = z.isa().splat(0.0);
    let exponent = -0.5 * height * height;
    for (node, weight) in LEGENDRE {
        let spread = (reach * reach).mul_add(node * node, 1.0);
        integral += (exponent * spread).exp() * weight / spread;
    }
    let direct = integral * reach * (1.0 / TAU);
    let (tail, slanted_tail) = (normal::outer_tail(z), normal::outer_tail(z * slant));
    let owen = steep.select(0.5 * (tail + slanted_tail) - tail * slanted_tail - direct, direct);
    let normal_part = z.below(0.0).select(1.0 - tail, tail);
    slant.below(0.0).select(-2.0, 2.0).mul_add(owen, normal_part).max(0.0)
}

/// ln P(Z > z), which keeps its digits far into the tail.
#[inline(always)]
pub fn ln_survival<S: Isa>(z: F4<S>, slant: F4<S>) -> F4<S> {
    let plain = survival(z, slant);
    let remote = plain.below(REMOTE);
    if !remote.any() {
        return plain.ln();
    }
    // Out here the density is nearly exponential, which Gauss–Laguerre integrates well.
    let (at_limit, rate) = (ln_density(z, slant), decay_rate(z, slant).max(1e-3));
    let mut integral = z.isa().splat(0.0);
    for (node, weight) in LAGUERRE {
        integral +=
            (ln_density(z + node / rate, slant) - at_limit + node).min(700.0).exp() * weight;
    }
    remote.select(at_limit + (integral / rate).ln(), plain.ln())
}

/// ln P(lower < Z < upper), for finite limits, to a relative 1e-5.
#[inline(always)]
pub fn ln_between<S: Isa>(lower: F4<S>, upper: F4<S>, slant: F4<S>) -> F4<S> {
    let (middle, half) = (0.5 * (lower + upper), 0.5 * (upper - lower));
    let curvature = slant.mul_add(slant, 1.0);
    let steepness =
        (middle * slant).below(0.0).select(curvature, 1.0) * middle.abs() + curvature.sqrt();
    let (roughness, isa) = (half * steepness, slant.isa());
    let is_wide = roughness.above(4.0);
    // Across a narrow interval the density is nearly a polynomial.
    let rule: &[_] = if roughness.above(0.5).any() { &LEGENDRE_7 } else { &LEGENDRE_3 };
    let at_middle = -0.5 * (middle * slant).min(0.0).mul_add(middle * slant, middle * middle);
    let mut integral = isa.splat(0.0);
    for &(node, weight) in rule {
        let z = half.mul_add(2.0 * node, lower);
        let (factor, exponent) = normal::split_cdf(slant * z);
        integral += (z.mul_add(-0.5 * z, exponent) - at_middle).min(50.0).exp() * factor * weight;
    }
    let narrow = (integral * half).ln() + at_middle + (2.0 * LN_2 - LN_SQRT_TAU);
    if !is_wide.any() {
        return narrow;
    }
    // Mirrored into the right tail, where the two probabilities are small and keep their digits.
    let is_left = (middle - 0.8 * slant / curvature.sqrt()).below(0.0);
    let slant = is_left.select(-slant, slant);
    let near = ln_survival(is_left.select(-upper, lower), slant);
    let far = ln_survival(is_left.select(-lower, upper), slant);
    is_wide.select(near + (1.0 - (far - near).min(0.0).exp()).max(1e-300).ln(), narrow)
}

/// The integral of e^(`centre` + `spread` z) times the density between two limits, to about 1e-3.
#[inline(always)]
pub fn exp_integral<S: Isa>(
    limits: [F4<S>; 2],
    centre: F4<S>,
    spread: F4<S>,
    slant: F4<S>,
) -> F4<S> {
    let mut integral = slant.isa().splat(0.0);
    // Each half is mirrored to the right, with its nodes crowded towards the density's bend at 0.
    for (sign, lower, upper) in [(1.0, limits[0], limits[1]), (-1.0, -limits[1], -limits[0])] {
        let (spread, slant, start) = (spread * sign, slant * sign, lower.max(0.0).min(40.0));
        let width = 1.0 / slant.min(0.0).mul_add(slant, 1.0).sqrt();
        let length = upper.min(width.mul_add(5.0, start.max(spread * width * width))) - start;
        if !length.above(0.0).any() {
            continue;
        }
        for (node, weight) in LEGENDRE {
            let z = length.max(0.0).mul_add(node * node, start);
            let (factor, exponent) = normal::split_cdf(slant * z);
            let height = (z.mul_add(spread - 0.5 * z, centre) + exponent).min(700.0).exp() * factor;
            integral += height * length.max(0.0) * (2.0 * node * weight);
        }
    }
    integral * (LN_2 - LN_SQRT_TAU).exp()
}

/// An exact draw of Z given `lower` < Z < `upper`. Either limit may be infinite.
#[inline(always)]
pub fn draw_between(isa: impl Isa, lower: f64, upper: f64, slant: f64, stream: &mut Stream) -> f64 {
    let (middle, half) = (0.5 * (lower + upper), 0.5 * (upper - lower));
    if half < 1.0 {
        // The density is log-concave, so its tangent at the middle gives a flat envelope.
        let slack = decay_rate(isa.splat(middle), isa.splat(slant)).quad()[0].abs() * half;
        for _ in (0..).take_while(|_| slack < 2.0) {
            let z = lower + 2.0 * half * stream.random::<f64>();
            let [at_middle, at_draw, ..] =
                ln_density(isa.load([middle, z, z, z]), isa.splat(slant)).quad();
            if at_middle + slack - at_draw <= stream.sample(Exp1) {
                return z;
            }
        }
    }
    // Drawn outwards from the limit that is nearer the bulk of the law.
    let sign = if middle < 0.8 * slant / slant.hypot(1.0) { -1.0 } else { 1.0 };
    let (near, far) = if sign < 0.0 { (-upper, -lower) } else { (lower, upper) };
    loop {
        let z = draw_above(isa, near.max(-40.0), sign * slant, stream);
        if z <= far || z.is_nan() {
            return sign * z;
        }
    }
}

/// Minus the slope of the log density.
#[inline(always)]
fn decay_rate<S: Isa>(z: F4<S>, slant: F4<S>) -> F4<S> {
    let slanted = slant * z;
    let (factor, exponent) = normal::split_cdf(slanted);
    z - slant * (-0.5 * slanted * slanted - exponent - LN_SQRT_TAU).exp() / factor
}

/// An exact draw of Z given Z > `lower`.
#[inline(always)]
pub fn draw_above(isa: impl Isa, lower: f64, slant: f64, stream: &mut Stream) -> f64 {
    let (limit, slants) = (isa.splat(lower), isa.splat(slant));
    let rate = decay_rate(limit, slants).quad()[0];
    if !rate.is_finite() || rate > 1e6 {
        return lower;
    }
    if rate < 0.8 {
        let noise = (1.0 + slant * slant).sqrt().recip();
        loop {
            let half = stream.sample::<f64, _>(StandardNormal).abs();
            let z = noise * (slant * half + stream.sample::<f64, _>(StandardNormal));
            if z > lower {
                return z;
            }
        }
    }
    // The density is log-concave, so its tangent at the limit is an envelope.
    loop {
        let excess: f64 = stream.sample(Exp1);
        let z = lower + excess / rate;
        let [at_limit, at_draw, ..] = ln_density(isa.load([lower, z, z, z]), slants).quad();
        if at_limit - excess - at_draw <= stream.sample(Exp1) {
            return z;
        }
    }
}

#[cfg(test)]
mod tests {
    use pulp::Scalar256b as Plain;

    use super::*;
    use crate::math::special::ln_sum_exp;
    use crate::random::stream;
    use crate::testing::assert_follows;

    fn ln_tail(z: f64, slant: f64) -> f64 {
        ln_survival(Plain.splat(z), Plain.splat(slant)).quad()[0]
    }

    #[test]
    fn survival_matches_the_integral_of_the_density() {
        for slant in [-12.0, -2.0, -1.0, -0.3, 0.0, 0.7, 1.0, 5.0] {
            for z in [-4.0, -0.6, 0.0, 0.3, 1.0, 2.0, 3.5, 4.7, 5.2, 12.0, 30.0] {
                // Substituting t = z + e^v makes the trapezoid rule converge quickly.
                let step = 2e-3;
                let terms = (-17_000..1_500).map(|node| {
                    let v = f64::from(node) * step;
                    v + ln_density(Plain.splat(z + v.exp()), Plain.splat(slant)).quad()[0]
                });
                let expected = ln_sum_exp(terms) + step.ln();
                assert!((ln_tail(z, slant) - expected).abs() < 1e-6, "{z} {slant}");
            }
        }
    }

    #[test]
    fn intervals_have_their_probability_and_their_draws_follow_it() {
        let mut stream = stream(3, 0);
        for slant in [-9.0, -1.0, 0.0, 0.6, 4.0] {
            for (lower, width) in [
                (-3.0, 0.02),
                (-0.4, 0.3),
                (-0.1, 0.15),
                (-0.3, 0.6),
                (-0.2, 3.0),
                (0.1, 0.7),
                (2.5, 1.0),
            ] {
                let mass = |upper: f64| {
                    ln_between(Plain.splat(lower), Plain.splat(upper), Plain.splat(slant)).quad()[0]
                };
                let step = width / 20_000.0;
                let nodes =
                    (0..20_000).map(|node| Plain.splat(lower + step * (f64::from(node) + 0.5)));
                let expected =
                    ln_sum_exp(nodes.map(|z| ln_density(z, Plain.splat(slant)).quad()[0]))
                        + step.ln();
                assert!((mass(lower + width) - expected).abs() < 2e-5, "{slant} {lower}");
                let draw = || draw_between(Plain, lower, lower + width, slant, &mut stream);
                assert_follows(draw, |z| (mass(z) - expected).exp());
            }
        }
    }

    #[test]
    fn partial_means_match_a_fine_sum() {
        for slant in [-9.0, -1.0, 0.0, 0.6, 4.0, 25.0] {
            for (lower, upper, spread) in [(-9.0, 9.0, 0.1), (-9.0, 3.0, 2.0), (0.3, 12.0, 1.0)] {
                let step = (upper - lower) / 40_000.0;
                let nodes = (0..40_000).map(|node| lower + step * (f64::from(node) + 0.5));
                let [limits @ .., centre, tilt, slant] =
                    [lower, upper, 0.5, spread, slant].map(|value| Plain.splat(value));
                let terms = nodes.map(|z| spread * z + ln_density(Plain.splat(z), slant).quad()[0]);
                let expected = (0.5 + ln_sum_exp(terms)).exp() * step;
                let ratio = exp_integral(limits, centre, tilt, slant).quad()[0] / expected;
                assert!((ratio - 1.0).abs() < 1e-3, "{lower} {spread}: {ratio}");
            }
        }
    }

    #[test]
    fn truncated_draws_follow_the_law() {
        let mut stream = stream(2, 0);
        for (lower, slant) in [(-1.0, 3.0), (0.9, 3.0), (30.0, 2.0), (-0.1, -8.0), (4.0, -2.0)] {
            let cdf = |z| 1.0 - (ln_tail(z, slant) - ln_tail(lower, slant)).exp();
            assert_follows(|| draw_above(Plain, lower, slant, &mut stream), cdf);
        }
    }
}
