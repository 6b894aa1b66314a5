//! Borrowed draws of a partition, and the distinct ones among them.

use std::collections::HashMap;

use rand::Rng;
use rayon::prelude::*;

use crate::error::require;
use crate::{Control, Result, random};

/// An unsigned integer that labels a cluster.
pub trait Label: Copy + Ord + Default + Send + Sync + Into<u32> {
    #[inline(always)]
    fn index(self) -> usize {
        self.into() as usize
    }
}

impl Label for u8 {}
impl Label for u16 {}
impl Label for u32 {}

/// Labels, one draw after another.
#[derive(Clone, Copy)]
pub struct Draws<'a, L> {
    labels: &'a [L],
    pub(super) n: usize,
}

impl<'a, L: Label> Draws<'a, L> {
    pub fn new(labels: &'a [L], n_subjects: usize) -> Result<Self> {
        let whole = !labels.is_empty() && labels.len().is_multiple_of(n_subjects);
        require(whole, "labels need at least one draw of one subject")?;
        let countable = u32::try_from(n_subjects.max(labels.len() / n_subjects)).is_ok();
        require(countable, "there are too many subjects or draws")?;
        Ok(Self { labels, n: n_subjects })
    }

    pub(super) fn count(self) -> usize {
        self.labels.len() / self.n
    }

    pub(super) fn row(self, draw: usize) -> &'a [L] {
        &self.labels[draw * self.n..][..self.n]
    }

    pub(super) fn par_rows(self) -> rayon::slice::ChunksExact<'a, L> {
        self.labels.par_chunks_exact(self.n)
    }
}

/// One more than the largest label.
pub(super) fn label_count<L: Label>(labels: &[L]) -> Result<usize> {
    let k = labels.iter().fold(L::default(), |most, &label| most.max(label)).index() + 1;
    require(k <= labels.len(), "labels must be below the number of subjects")?;
    Ok(k)
}

/// One of the distinct partitions among the draws.
#[derive(Clone, Copy)]
pub(super) struct Distinct<'a, L> {
    pub labels: &'a [L],
    /// No label reaches this.
    pub k: usize,
    /// The first draw that it was.
    pub first: usize,
    /// Its share of the draws.
    pub weight: f64,
}

/// The distinct partitions in order of first appearance, however each draw labels its clusters.
pub(super) fn distinct<'a, L: Label>(
    draws: Draws<'a, L>,
    control: &Control,
) -> Result<Vec<Distinct<'a, L>>> {
    let mut stream = random::stream(0, 0);
    let keys: Vec<u64> = (0..draws.n).map(|_| stream.next_u64()).collect();
    let prints: Vec<(u64, usize)> = draws
        .par_rows()
        .map_init(Vec::new, |sums, labels| {
            control.check()?;
            let k = label_count(labels)?;
            Ok((fingerprint(labels, k, &keys, sums), k))
        })
        .collect::<Result<_>>()?;
    let mut places = HashMap::new();
    let mut found = Vec::new();
    for (first, (print, k)) in prints.into_iter().enumerate() {
        let place = *places.entry(print).or_insert(found.len());
        if place == found.len() {
            found.push(Distinct { labels: draws.row(first), k, first, weight: 0.0 });
        }
        found[place].weight += 1.0;
    }
    found.iter_mut().for_each(|draw| draw.weight /= draws.count() as f64);
    Ok(found)
}

/// Two different partitions share this with a probability of about 2⁻⁶⁴.
fn fingerprint<L: Label>(labels: &[L], k: usize, keys: &[u64], sums: &mut Vec<[u64; 4]>) -> u64 {
    sums.clear();
    sums.resize(k, [0; 4]);
    // Four sums per cluster, so that neighbours in one cluster do not wait for each other.
    let mut add = |labels: &[L], keys: &[u64]| {
        for (lane, (label, &key)) in labels.iter().zip(keys).enumerate() {
            let sum = &mut sums[label.index()][lane];
            *sum = sum.wrapping_add(key);
        }
    };
    let (fours, rest) = labels.as_chunks::<4>();
    let (key_fours, key_rest) = keys.as_chunks::<4>();
    fours.iter().zip(key_fours).for_each(|(labels, keys)| add(labels, keys));
    add(rest, key_rest);
    let scrambled = sums.iter().map(|lanes| {
        let sum = lanes.iter().copied().fold(0, u64::wrapping_add);
        let mixed = (sum ^ (sum >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ (mixed >> 29)
    });
    scrambled.fold(0, u64::wrapping_add)
}

/// At most `most` of the partitions, evenly spaced by weight, with weights that sum to one.
pub(super) fn thinned<'a, L: Label>(all: &[Distinct<'a, L>], most: usize) -> Vec<Distinct<'a, L>> {
    if all.len() <= most {
        return all.to_vec();
    }
    let (mut passed, mut taken) = (0.0, 0.0);
    let kept = all.iter().filter_map(|&draw| {
        passed += draw.weight;
        let copies = (passed * most as f64).round() - taken;
        taken += copies;
        (copies > 0.0).then_some(Distinct { weight: copies / most as f64, ..draw })
    });
    kept.collect()
}

/// The first draw and the share of each of the `most` commonest partitions, commonest first.
pub fn most_frequent<L: Label>(
    draws: Draws<L>,
    most: usize,
    control: &Control,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let mut found = distinct(draws, control)?;
    found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    Ok(found.iter().take(most).map(|draw| (draw.first, draw.weight)).unzip())
}

pub(super) fn widened<L: Label>(labels: &[L]) -> Vec<u32> {
    labels.iter().map(|&label| label.into()).collect()
}
