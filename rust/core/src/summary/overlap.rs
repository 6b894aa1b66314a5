//! How one partition's clusters intersect each draw's, and the summaries that follow from that.

use rayon::prelude::*;

use super::draws::{Distinct, Draws, Label, label_count};
use super::loss::{Loss, Terms};
use crate::error::require;
use crate::{Control, Result};

/// The subjects of each label of a partition.
pub(super) struct Members(pub Vec<Vec<u32>>);

/// Four counters per drawn label, zero between uses, so that increments do not wait in line.
#[derive(Default)]
pub(super) struct Tally(Vec<[u32; 4]>);

impl Members {
    pub fn new<L: Label>(labels: &[L]) -> Result<Self> {
        Ok(Self::strided(labels, label_count(labels)?, 1))
    }

    /// Every `stride`-th subject alone.
    pub fn strided<L: Label>(labels: &[L], k: usize, stride: usize) -> Self {
        let mut members = vec![Vec::new(); k];
        for (subject, label) in labels.iter().enumerate().step_by(stride) {
            members[label.index()].push(subject as u32);
        }
        Self(members)
    }

    fn checked(partition: &[u32], n: usize) -> Result<Self> {
        require(partition.len() == n, "the partition needs one label per subject")?;
        Self::new(partition)
    }

    /// Calls `visit(cluster, drawn label, size)` for each intersection that is not empty.
    pub fn intersect<L: Label>(
        &self,
        labels: &[L],
        k: usize,
        tally: &mut Tally,
        mut visit: impl FnMut(usize, usize, u32),
    ) {
        if tally.0.len() < k {
            tally.0.resize(k, [0; 4]);
        }
        let counters = &mut tally.0[..k];
        let drawn = |&subject: &u32| labels[subject as usize].index();
        for (cluster, members) in self.0.iter().enumerate() {
            let (fours, rest) = members.as_chunks::<4>();
            for four in fours {
                (0..4).for_each(|lane| counters[drawn(&four[lane])][lane] += 1);
            }
            rest.iter().for_each(|subject| counters[drawn(subject)][0] += 1);
            let collect = |label: usize| {
                let size = std::mem::take(&mut counters[label]).iter().sum();
                if size > 0 {
                    visit(cluster, label, size);
                }
            };
            if members.len() < k {
                members.iter().map(drawn).for_each(collect);
            } else {
                (0..k).for_each(collect);
            }
        }
    }

    fn own_terms(&self, terms: &Terms) -> f64 {
        self.0.iter().map(|members| terms.at(members.len() as u32)).sum()
    }

    pub fn score<L: Label>(
        &self,
        draws: &[Distinct<L>],
        terms: &Terms,
        control: &Control,
    ) -> Result<f64> {
        let mut tally = Tally::default();
        let mut score = self.own_terms(terms);
        for draw in draws {
            control.check()?;
            let mut shared = 0.0;
            self.intersect(draw.labels, draw.k, &mut tally, |_, _, size| shared += terms.at(size));
            score -= 2.0 * draw.weight * shared;
        }
        Ok(score)
    }
}

/// The distance from `partition` to each draw.
pub fn distances<L: Label>(
    draws: Draws<L>,
    partition: &[u32],
    loss: Loss,
    control: &Control,
) -> Result<Vec<f64>> {
    let members = Members::checked(partition, draws.n)?;
    let terms = Terms::new(loss, draws.n);
    let own = members.own_terms(&terms);
    let distance = |tally: &mut Tally, labels: &[L]| {
        control.check()?;
        let (mut sizes, mut shared) = (vec![0; label_count(labels)?], 0.0);
        members.intersect(labels, sizes.len(), tally, |_, label, size| {
            sizes[label] += size;
            shared += terms.at(size);
        });
        let drawn: f64 = sizes.iter().map(|&size| terms.at(size)).sum();
        Ok((own + drawn - 2.0 * shared).max(0.0))
    };
    draws.par_rows().map_init(Tally::default, distance).collect()
}

/// For each subject, the share of draws in which it falls to each cluster of `partition`.
///
/// A drawn cluster falls to the cluster that holds most of it; on a tie, to the lowest label.
pub fn membership<L: Label>(
    draws: Draws<L>,
    partition: &[u32],
    control: &Control,
) -> Result<Vec<f64>> {
    const BLOCK: usize = 2048;
    let members = Members::checked(partition, draws.n)?;
    let match_clusters = |tally: &mut Tally, labels: &[L]| {
        control.check()?;
        let mut matches = vec![(0, 0); label_count(labels)?];
        members.intersect(labels, matches.len(), tally, |cluster, label, size| {
            if size > matches[label].1 {
                matches[label] = (cluster as u32, size);
            }
        });
        Ok(matches)
    };
    let matches: Vec<_> =
        draws.par_rows().map_init(Tally::default, match_clusters).collect::<Result<_>>()?;
    let k = members.0.len();
    let mut shares = vec![0.0; draws.n * k];
    shares.par_chunks_mut(BLOCK * k).enumerate().try_for_each(|(block, shares)| {
        for (draw, matches) in matches.iter().enumerate() {
            control.check()?;
            for (row, label) in shares.chunks_exact_mut(k).zip(&draws.row(draw)[block * BLOCK..]) {
                row[matches[label.index()].0 as usize] += 1.0;
            }
        }
        shares.iter_mut().for_each(|count| *count /= draws.count() as f64);
        Ok(())
    })?;
    Ok(shares)
}
