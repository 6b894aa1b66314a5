//! The distinct values of x, the prior on their partitions into runs, and where a new x may go.

use std::sync::Arc;

use serde::Deserialize;

use super::data::Data;
use super::runs::Overview;
use crate::Result;
use crate::error::require;
use crate::math::special::ln_gamma;

/// The values `start..end`.
pub type Span = (usize, usize);

/// A gap counts for at most this many ordinary ones.
const MOST_GAP_WEIGHT: f64 = 1e3;
/// The log odds of an unseen change stop growing here, where the change is certain.
const MOST_LN_ODDS: f64 = 30.0;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartitionPrior {
    pub alpha: f64,
    /// The typical gap between values. With it, changes come at a rate along x, so a new x is
    /// placed by its distance from the data. Without, it is placed by its rank alone.
    pub spacing: Option<f64>,
    /// A boundary in a wider gap than this is likelier, in proportion to the gap.
    pub wide_gap: Option<f64>,
}

#[derive(Clone)]
pub struct Axis {
    pub data: Arc<Data>,
    pub prior: PartitionPrior,
}

/// Where a new x falls: on value `index` if it was seen, and otherwise in cut `index`.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub x: f64,
    pub index: usize,
    pub is_seen: bool,
}

impl Axis {
    pub fn new(data: Arc<Data>, prior: PartitionPrior) -> Result<Self> {
        let numbers = [Some(prior.alpha), prior.spacing, prior.wide_gap];
        let positive = numbers.iter().flatten().all(|&value| value > 0.0 && value.is_finite());
        require(positive, "alpha and the gaps between values must be positive")?;
        Ok(Self { data, prior })
    }

    /// The number of distinct values, m.
    pub fn size(&self) -> usize {
        self.data.x.len()
    }

    /// The prior's factor for a boundary at `cut`.
    pub fn gap_weight(&self, cut: usize) -> f64 {
        let x = &self.data.x;
        match self.prior.wide_gap {
            Some(wide) if 0 < cut && cut < x.len() => {
                ((x[cut] - x[cut - 1]) / wide).clamp(1.0, MOST_GAP_WEIGHT)
            }
            _ => 1.0,
        }
    }

    /// The prior's factor for a run, with the boundary at its end.
    pub fn cohesion(&self, (start, end): Span) -> f64 {
        self.gap_weight(end) / (end - start) as f64
    }

    /// The prior's factor for one more run when there are `k`.
    pub fn opening(&self, k: usize) -> f64 {
        self.prior.alpha / (k + 1) as f64
    }

    /// The log of m! / (α (α + 1) … (α + m − 1)), which makes the prior on partitions sum to one
    /// if no gap is wide.
    pub fn ln_normaliser(&self) -> f64 {
        let alpha = self.prior.alpha;
        if alpha > 1e4 {
            // Differences of ln Γ would cancel.
            return (0..self.size()).map(|i| ((i as f64 + 1.0) / (alpha + i as f64)).ln()).sum();
        }
        let size = self.size() as f64;
        ln_gamma(size + 1.0) + ln_gamma(alpha) - ln_gamma(alpha + size)
    }

    pub fn spot(&self, x: f64) -> Spot {
        let index = self.data.x.partition_point(|&value| value < x);
        Spot { x, index, is_seen: self.data.x.get(index) == Some(&x) }
    }

    /// The weight of an unseen x in a run that surrounds it.
    pub fn inside(&self, (start, end): Span) -> f64 {
        if self.prior.spacing.is_some() { 1.0 } else { joining(end - start) }
    }

    /// The weight of a new x in a run; 0 if that is out of its reach.
    pub fn weight_in(&self, spot: &Spot, (start, end): Span) -> f64 {
        if spot.index < start || spot.index + usize::from(spot.is_seen) > end {
            return 0.0;
        }
        if spot.is_seen {
            return 1.0;
        }
        let is_between_runs =
            [start, end].contains(&spot.index) && !spot.index.is_multiple_of(self.size());
        if self.prior.spacing.is_none() || !is_between_runs {
            return self.inside((start, end));
        }
        // The boundary is as likely to be anywhere in the gap.
        let (left, right) = (self.data.x[spot.index - 1], self.data.x[spot.index]);
        (if spot.index == start { spot.x - left } else { right - spot.x }) / (right - left)
    }

    /// How far a new x is from the data. Between two values, the first spacing does not count.
    pub fn distance(&self, spot: &Spot) -> f64 {
        let (x, spacing) = (&self.data.x, self.prior.spacing.unwrap_or(0.0));
        match spot.index {
            0 => x[0] - spot.x,
            index if index == x.len() => spot.x - x[index - 1],
            index => ((spot.x - x[index - 1]).min(x[index] - spot.x) - spacing).max(0.0),
        }
    }

    /// The number of changes to expect over that distance, if there are `k` runs.
    pub fn remoteness(&self, spot: &Spot, k: f64) -> f64 {
        let (Some(spacing), x) = (self.prior.spacing, &self.data.x) else { return 0.0 };
        // Jeffreys' posterior mean for the rate of changes, of which k − 1 were seen where there
        // are data. In a gap, the runs on both sides must last.
        let sides = if spot.index.is_multiple_of(x.len()) { 1.0 } else { 2.0 };
        sides * self.distance(spot) * (k - 0.5) / (x.len() as f64 * spacing)
    }

    /// The weight of a new x in a run of its own. `by_rank` is the partition prior's.
    pub fn weight_alone(&self, spot: &Spot, k: f64, by_rank: f64) -> f64 {
        match self.prior.spacing {
            _ if spot.is_seen => 0.0,
            Some(_) => self.remoteness(spot, k).min(MOST_LN_ODDS).exp_m1(),
            None => by_rank,
        }
    }

    /// [`Self::weight_alone`] over all partitions.
    pub fn mean_weight_alone(&self, spot: &Spot, overview: &Overview) -> f64 {
        self.weight_alone(spot, overview.expected_runs(), overview.openings[spot.index])
    }

    /// Given one partition: the two runs nearest to a new x, each with its weight, and its weight
    /// alone.
    pub fn places(&self, spot: &Spot, ends: &[u32]) -> ([(usize, f64); 2], f64) {
        let span = |run: usize| {
            (run.checked_sub(1).map_or(0, |before| ends[before] as usize), ends[run] as usize)
        };
        let right = ends.partition_point(|&end| end as usize <= spot.index).min(ends.len() - 1);
        let (start, end) = span(right);
        let left = right.checked_sub(1).map(|left| (left, self.weight_in(spot, span(left))));
        let by_rank =
            if [start, end].contains(&spot.index) { self.opening(ends.len()) } else { 0.0 };
        let runs = [left.unwrap_or((right, 0.0)), (right, self.weight_in(spot, (start, end)))];
        (runs, self.weight_alone(spot, ends.len() as f64, by_rank))
    }
}

/// The partition prior's weight for one more value in a run of `size`.
fn joining(size: usize) -> f64 {
    size as f64 / (size + 1) as f64
}
