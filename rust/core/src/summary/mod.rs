//! What the draws say: point estimates of the partition and their uncertainty, convergence, and
//! leave-one-out scores. Results do not depend on the number of threads.

pub mod convergence;
mod draws;
mod loss;
mod overlap;
mod pairs;
pub mod psis;
mod sampled;
mod search;
mod subsets;
#[cfg(test)]
mod tests;

pub use draws::{Draws, Label, most_frequent};
pub use loss::Loss;
pub(crate) use loss::Terms;
pub use overlap::{distances, membership};
pub use pairs::coclustering;
pub use sampled::best_sampled;
pub use search::search;
