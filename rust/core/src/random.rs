//! One random stream per chain, so that draws do not depend on how chains are scheduled.

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The `index`-th of the non-overlapping streams that `seed` gives.
pub fn stream(seed: u64, index: usize) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    for _ in 0..index {
        stream.jump();
    }
    stream
}

/// An index, drawn with probabilities whose logarithms are these up to a constant.
pub fn choose(ln_weights: impl Iterator<Item = f64> + Clone, stream: &mut Stream) -> usize {
    // The largest of the weights over independent exponentials.
    let top = ln_weights.clone().fold(f64::MIN, f64::max);
    let mut best = (0, 0.0);
    for (index, ln_weight) in
        ln_weights.enumerate().filter(|(_, ln_weight)| *ln_weight > top - 40.0)
    {
        let score = (ln_weight - top).exp() / stream.sample::<f64, _>(Exp1);
        if score > best.1 {
            best = (index, score);
        }
    }
    best.0
}
