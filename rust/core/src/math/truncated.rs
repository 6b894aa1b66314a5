//! Exact draws from a truncated standard normal, at any distance into the tail (Robert, 1995).

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::random::Stream;

/// Z given Z > `lower`. A limit that is not a number is returned as it is.
#[inline]
pub fn above(lower: f64, stream: &mut Stream) -> f64 {
    if lower < 0.5 {
        loop {
            let z: f64 = stream.sample(StandardNormal);
            let z = if lower >= 0.0 { z.abs() } else { z };
            if z > lower {
                return z;
            }
        }
    }
    if lower.is_nan() || lower > 1e7 {
        return lower;
    }
    let rate = 0.5 * (lower + (lower * lower + 4.0).sqrt());
    loop {
        let z = lower + stream.sample::<f64, _>(Exp1) / rate;
        if 0.5 * (z - rate).powi(2) <= stream.sample(Exp1) {
            return z;
        }
    }
}

/// Z given `lower` < Z < `upper`. Either limit may be infinite.
pub fn between(lower: f64, upper: f64, stream: &mut Stream) -> f64 {
    if lower + upper < 0.0 {
        return -between(-upper, -lower, stream);
    }
    if lower.is_nan() || upper.is_nan() || upper <= lower {
        return lower;
    }
    let peak = lower.max(0.0);
    // Where the density falls little across the interval, a flat envelope wastes few draws.
    let is_flat = (upper - peak) * (upper + peak) < 2.0;
    loop {
        if is_flat {
            let z = lower + (upper - lower) * stream.random::<f64>();
            if 0.5 * (z - peak) * (z + peak) <= stream.sample(Exp1) {
                return z;
            }
        } else {
            let z = above(lower, stream);
            if z <= upper {
                return z;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::special::normal_cdf;
    use crate::random::stream;
    use crate::testing::assert_follows;

    #[test]
    fn draws_follow_the_truncated_law_up_to_thirty_deviations_out() {
        let mut stream = stream(1, 0);
        let open = f64::INFINITY;
        let cases = [(-1.0, open), (0.3, open), (2.0, open), (30.0, open), (30.0, 30.01)];
        for (lower, upper) in cases.into_iter().chain([(-0.5, 1.0), (-1.0, 3.0), (29.0, 30.0)]) {
            let mass = normal_cdf(-lower) - normal_cdf(-upper);
            let cdf = |z: f64| (normal_cdf(-lower) - normal_cdf(-z)) / mass;
            assert_follows(|| between(lower, upper, &mut stream), cdf);
            assert_follows(|| -between(-upper, -lower, &mut stream), cdf);
        }
    }
}
