//! One slice-sampling update of a number, by stepping out and shrinking (Neal, 2003).

use rand::RngExt;
use rand_distr::Exp1;

use crate::random::Stream;

const MOST_STEPS: u32 = 64;

/// The next value of a chain at `current` whose target has this log density.
pub fn update(
    current: f64,
    width: f64,
    stream: &mut Stream,
    ln_density: impl Fn(f64) -> f64,
) -> f64 {
    let level = ln_density(current) - stream.sample::<f64, _>(Exp1);
    if !level.is_finite() {
        return current;
    }
    let mut left = current - width * stream.random::<f64>();
    let mut right = left + width;
    let left_steps = stream.random_range(0..MOST_STEPS);
    for _ in 0..left_steps {
        if ln_density(left) <= level {
            break;
        }
        left -= width;
    }
    for _ in left_steps + 1..MOST_STEPS {
        if ln_density(right) <= level {
            break;
        }
        right += width;
    }
    loop {
        let candidate = left + (right - left) * stream.random::<f64>();
        if ln_density(candidate) >= level {
            return candidate;
        }
        if candidate < current {
            left = candidate;
        } else {
            right = candidate;
        }
    }
}
