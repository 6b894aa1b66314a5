//! A posterior seen as weighted runs, which is all that most summaries need of it.

use crate::math::thinner::Thinner;
use crate::{Control, Result};

/// The runs that share an end, by ascending start.
#[derive(Clone, Debug, Default)]
pub struct Ending {
    pub end: usize,
    pub starts: Vec<usize>,
    pub probabilities: Vec<f64>,
}

impl Ending {
    /// The runs with `floor` or more, and a systematic sample of the others in their place.
    pub(super) fn thinned(&self, floor: f64) -> Self {
        let mut thinner = Thinner::new(floor);
        let runs = self.starts.iter().zip(&self.probabilities);
        let (starts, probabilities) =
            runs.filter_map(|(&start, &p)| Some((start, thinner.keep(p)?))).unzip();
        Self { end: self.end, starts, probabilities }
    }
}

/// Weighted runs, grouped by end.
#[derive(Clone, Debug, Default)]
pub struct RunList(pub Vec<Ending>);

impl RunList {
    /// Runs must come grouped by end, and by ascending start within a group.
    pub(super) fn push(&mut self, start: usize, end: usize, probability: f64) {
        if self.0.last().is_none_or(|ending| ending.end != end) {
            self.0.push(Ending { end, ..Ending::default() });
        }
        if let Some(ending) = self.0.last_mut() {
            ending.starts.push(start);
            ending.probabilities.push(probability);
        }
    }

    /// Each run's start, end and probability.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0.iter().flat_map(|ending| {
            let runs = ending.starts.iter().zip(&ending.probabilities);
            runs.map(|(&start, &probability)| (start, ending.end, probability))
        })
    }
}

pub struct Overview {
    /// Each k with its probability.
    pub n_runs: Vec<(usize, f64)>,
    /// For each cut, the probability that it is a boundary; 1 at both ends.
    pub boundaries: Vec<f64>,
    /// For each cut, the weight of a new value that lands there and opens a run.
    pub openings: Vec<f64>,
    /// Every run, or a systematic sample of them where they are too many to hold.
    pub runs: RunList,
}

impl Overview {
    pub fn expected_runs(&self) -> f64 {
        self.n_runs.iter().map(|&(k, probability)| k as f64 * probability).sum()
    }

    pub(super) fn empty(size: usize) -> Self {
        let zeros = vec![0.0; size + 1];
        Self {
            n_runs: Vec::new(),
            boundaries: zeros.clone(),
            openings: zeros,
            runs: RunList::default(),
        }
    }
}

pub trait Runs: Sync {
    fn overview(&self) -> &Overview;

    /// Shows, in batches, at least every run that reaches the cuts from `span.0` to `span.1`.
    fn visit(
        &self,
        span: (usize, usize),
        control: &Control,
        visitor: &mut dyn FnMut(&[Ending]),
    ) -> Result<()>;
}

/// An overview of draws lists all their runs.
impl Runs for Overview {
    fn overview(&self) -> &Overview {
        self
    }

    fn visit(
        &self,
        _: (usize, usize),
        control: &Control,
        visitor: &mut dyn FnMut(&[Ending]),
    ) -> Result<()> {
        self.runs.0.chunks(32).try_for_each(|batch| control.check().map(|()| visitor(batch)))
    }
}

/// The probability that two of `values`, which ascend, share a run: a square matrix, by rows.
pub fn coclustering(runs: &dyn Runs, values: &[usize], control: &Control) -> Result<Vec<f64>> {
    let (Some(&low), Some(&high)) = (values.first(), values.last()) else { return Ok(Vec::new()) };
    let size = values.len();
    let mut matrix = vec![0.0; size * size];
    runs.visit((low, high), control, &mut |endings| {
        for ending in endings {
            let past = values.partition_point(|&value| value < ending.end);
            for (&start, probability) in ending.starts.iter().zip(&ending.probabilities) {
                let first = values.partition_point(|&value| value < start);
                if first < past {
                    matrix[first * size + past - 1] += probability;
                }
            }
        }
    })?;
    // A pair shares every run that starts no later and ends no sooner.
    let mut covering = vec![0.0; size];
    for i in 0..size {
        control.check()?;
        let mut from_here = 0.0;
        for j in (i..size).rev() {
            from_here += matrix[i * size + j];
            covering[j] += from_here;
            let probability = if i == j { 1.0 } else { covering[j].min(1.0) };
            (matrix[i * size + j], matrix[j * size + i]) = (probability, probability);
        }
    }
    Ok(matrix)
}
