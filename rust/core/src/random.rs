//! One random stream per chain, so that draws do not depend on how chains are scheduled.

use rand::SeedableRng;

pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The `index`-th of the non-overlapping streams that `seed` gives.
pub fn stream(seed: u64, index: usize) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    for _ in 0..index {
        stream.jump();
    }
    stream
}
