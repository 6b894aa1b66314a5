//! The restricted Dirichlet process mixture: partitions of ordered values into runs.
//!
//! Positions count the m distinct values of x. A run is `start..end`, and *cut* `c` is the gap
//! before value `c`, so cuts 0 and m are the two ends.
//!
//! | Layer | Modules |
//! |---|---|
//! | The model | [`data`], [`axis`], [`segment`], [`model`] |
//! | One run | `families`, on `regression` and `rates` |
//! | The recursion | [`grid`], `forward`, [`recursion`], `best`, `sample`, [`refine`] |
//! | Reversible jump | [`jump`] |
//! | Summaries | [`runs`], [`draws`], [`estimate`], [`effects`], [`pointwise`] |

/// Evaluates the body with `$p` a constant: the least compiled size that holds `$terms`.
macro_rules! with_terms {
    ($terms:expr, |$p:ident| $body:expr) => {
        match $terms {
            0..=2 => {
                const $p: usize = 2;
                $body
            }
            3..=4 => {
                const $p: usize = 4;
                $body
            }
            _ => {
                const $p: usize = $crate::curves::TERMS;
                $body
            }
        }
    };
}

/// `for $i in 0..$limit`, up to [`TERMS`], written out so that small matrices stay in registers.
macro_rules! unroll {
    ($i:ident < $limit:expr => $body:expr) => {
        unroll!(@ $i, $limit, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $i:ident, $limit:expr, $body:expr, $($value:literal)*) => {{
        $({
            const $i: usize = $value;
            if const { matches!($limit, limit if $i < limit) } {
                $body
            }
        })*
    }};
}

pub mod axis;
mod best;
pub mod data;
pub mod draws;
pub mod effects;
pub mod estimate;
mod families;
mod forward;
pub mod grid;
pub mod jump;
pub mod model;
pub mod pointwise;
mod rates;
pub mod recursion;
pub mod refine;
mod regression;
pub mod runs;
mod sample;
pub mod segment;
mod threads;

/// The most coefficients that a run's polynomial can have.
pub const TERMS: usize = 8;

/// A polynomial's coefficients, constant first.
pub type Polynomial = [f64; TERMS];

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

#[inline(always)]
fn evaluate(polynomial: &Polynomial, at: f64) -> f64 {
    polynomial.iter().rev().fold(0.0, |value, coefficient| value * at + coefficient)
}
