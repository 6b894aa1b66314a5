//! Stretches of x so short that the distance from the mean to a band's limit is linear over them.

use crate::curves::runs::Overview;

/// A series with no more values than this has its bands solved at every x.
const MOST_DIRECT: usize = 500;
/// A stretch holds at most this share of a run, of one boundary, and of the range of x, in sum.
const OF_RUN: f64 = 1.0 / 64.0;
const OF_BOUNDARY: f64 = 1.0 / 25.0;
const OF_RANGE: f64 = 1.0 / 64.0;

/// The first and last x of each, ascending.
pub struct Stretches(Vec<[f64; 2]>);

impl Stretches {
    pub fn new(x: &[f64], overview: &Overview) -> Self {
        let size = x.len();
        if size <= MOST_DIRECT {
            return Self(Vec::new());
        }
        let mut changes = vec![0.0; size + 1];
        for (start, end, probability) in overview.runs.iter() {
            changes[start] += probability / (end - start) as f64;
            changes[end] -= probability / (end - start) as f64;
        }
        let (mut stretches, mut first, mut filled, mut runs_per_value) = (Vec::new(), 0, 0.0, 0.0);
        for cut in 1..size {
            runs_per_value += changes[cut - 1];
            let step = runs_per_value / OF_RUN
                + overview.boundaries[cut] / OF_BOUNDARY
                + (x[cut] - x[cut - 1]) / (x[size - 1] - x[0]) / OF_RANGE;
            if filled + step > 1.0 {
                stretches.push([x[first], x[cut - 1]]);
                (first, filled) = (cut - 1, 0.0);
            }
            (first, filled) = if step > 1.0 { (cut, 0.0) } else { (first, filled + step) };
        }
        stretches.push([x[first], x[size - 1]]);
        Self(stretches)
    }

    /// The ends of the stretch that holds `x`, or `x` twice if it is inside none.
    pub fn around(&self, x: f64) -> [f64; 2] {
        let next = self.0.get(self.0.partition_point(|stretch| stretch[1] <= x));
        next.copied().filter(|stretch| stretch[0] < x).unwrap_or([x; 2])
    }
}
