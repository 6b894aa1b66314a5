//! For a few subjects, the score of every possible cluster, and so the provably best partition.

use super::draws::{Distinct, Label};
use super::loss::{Terms, least};

pub(super) const MOST_SUBJECTS: usize = 12;

/// A partition's score is the sum of its clusters' scores. A set of subjects is a bit mask.
pub(super) struct SubsetScores(Vec<f64>);

fn masks<L: Label>(labels: &[L]) -> impl Iterator<Item = usize> {
    let mut masks = [0; MOST_SUBJECTS];
    for (subject, label) in labels.iter().enumerate() {
        masks[label.index()] |= 1 << subject;
    }
    masks.into_iter().filter(|&mask| mask != 0)
}

impl SubsetScores {
    pub fn new<L: Label>(draws: &[Distinct<L>], terms: &Terms) -> Self {
        let sets = 1usize << draws[0].labels.len();
        let mut weights = vec![0.0; sets];
        for draw in draws {
            masks(draw.labels).for_each(|mask| weights[mask] += draw.weight);
        }
        let set_terms: Vec<f64> = (0..sets).map(|set| terms.at(set.count_ones())).collect();
        let mut scores = set_terms.clone();
        for (drawn, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            for (set, score) in scores.iter_mut().enumerate() {
                *score -= 2.0 * weight * set_terms[set & drawn];
            }
        }
        Self(scores)
    }

    pub fn score<L: Label>(&self, labels: &[L]) -> f64 {
        masks(labels).map(|mask| self.0[mask]).sum()
    }

    /// The best partition of a set is a cluster that holds its first subject, plus the best
    /// partition of the rest.
    pub fn optimum(&self) -> Vec<u32> {
        let sets = self.0.len();
        let mut best = vec![(0, 0.0); sets];
        let mut clusters = Vec::new();
        for set in 1..sets {
            let rest = set & (set - 1);
            let subsets = std::iter::successors(Some(rest), |&s| Some(s.checked_sub(1)? & rest));
            clusters.clear();
            clusters.extend(subsets.map(|subset| subset | (set ^ rest)));
            let score = |&cluster: &usize| self.0[cluster] + best[set ^ cluster].1;
            let cluster = clusters[least(clusters.iter().map(score))];
            best[set] = (cluster, score(&cluster));
        }
        let mut labels = vec![0; sets.ilog2() as usize];
        let (mut left, mut next) = (sets - 1, 0);
        while left != 0 {
            let cluster = best[left].0;
            (0..labels.len()).filter(|i| cluster >> i & 1 == 1).for_each(|i| labels[i] = next);
            (left, next) = (left ^ cluster, next + 1);
        }
        labels
    }
}
