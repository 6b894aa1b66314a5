//! Sequentially allocated split-merge moves (Dahl and Newcomb, 2022).
//!
//! Two subjects are drawn, as often from one cluster as from two. If they share a cluster, its
//! other members are dealt to one side or the other in random order; if not, the reverse of that
//! deal is the price of a merge.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::clustering::{Clustering, joining};
use crate::partition::Partition;
use crate::random::Stream;
use crate::score::{Bank, Score};
use crate::weights::Weights;
use crate::{Control, Result};

/// The lane of the workbench that holds the union. The two sides are lanes 0 and 1.
const UNION: usize = 2;

pub struct SplitMerge {
    terms: Range<usize>,
    /// One block for each term, in which proposals are built.
    bench: Vec<Bank>,
    sides: [Vec<u32>; 2],
    union: Vec<u32>,
    weights: Weights,
}

/// Two subjects, each with its slot. The second is from the first one's cluster half of the time.
fn draw_pair(partition: &Partition, stream: &mut Stream) -> Option<[(usize, usize); 2]> {
    let nth = |mut place: usize, skipped: Option<usize>| {
        partition.occupied().filter(|&(slot, _)| Some(slot) != skipped).find_map(|(slot, ids)| {
            let found = ids.get(place).map(|&id| (id as usize, slot, place));
            place = place.saturating_sub(ids.len());
            found
        })
    };
    let (first, slot, place) = nth(stream.random_range(0..partition.assigned()), None)?;
    let (fellows, is_split) = (partition.members(slot), stream.random_bool(0.5));
    let choices = if is_split { fellows.len() - 1 } else { partition.assigned() - fellows.len() };
    let choice = (choices > 0).then(|| stream.random_range(0..choices))?;
    let second = if is_split {
        (fellows[(place + 1 + choice) % fellows.len()] as usize, slot)
    } else {
        nth(choice, Some(slot)).map(|(second, slot, _)| (second, slot))?
    };
    Some([(first, slot), second])
}

/// ln of the cohesion's odds of two sides to their union, times the odds of drawing the pair
/// for their merge to drawing it for the split.
fn ln_split_odds(state: &mut Clustering, sizes: [usize; 2], others: usize) -> f64 {
    let subjects = state.partition.assigned();
    let of_pair = (sizes[0] + sizes[1] - 1) as f64 / (subjects - sizes[0]) as f64;
    state.cohesion.ln_split_odds(sizes, others, subjects) + of_pair.ln()
}

impl SplitMerge {
    pub fn new(state: &Clustering, terms: Range<usize>) -> Self {
        let bench = state.terms[terms.clone()].iter().map(|term| term.bank(1)).collect();
        Self {
            terms,
            bench,
            sides: Default::default(),
            union: Vec::new(),
            weights: Weights::default(),
        }
    }

    /// Makes a few attempts, which between them visit about `effort` times the subjects at most.
    /// Returns the size of the smaller part of the most even split that was accepted, or 0.
    pub fn update(
        &mut self,
        state: &mut Clustering,
        effort: f64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<usize> {
        let subjects = state.partition.assigned();
        let attempts = (effort * subjects as f64 / 40.0).clamp(1.0, 100.0 * effort) as usize;
        let mut split_off = 0;
        for _ in 0..attempts {
            let Some([(first, a), (second, b)]) = draw_pair(&state.partition, stream) else {
                continue;
            };
            let size = state.partition.members(a).len()
                + if a == b { 0 } else { state.partition.members(b).len() };
            // A split and its merge have the same union, so this chance cancels between them.
            if stream.random::<f64>() * (attempts * size) as f64 >= effort * subjects as f64 {
                continue;
            }
            self.union.clear();
            self.union.extend(state.partition.members(a));
            if a != b {
                self.union.extend(state.partition.members(b));
                self.merge(state, [first, second], [a, b], stream, control)?;
            } else if self.split(state, [first, second], a, stream, control)? {
                split_off = split_off.max(self.sides[0].len().min(self.sides[1].len()));
            }
        }
        Ok(split_off)
    }

    /// Returns whether the split was accepted.
    fn split(
        &mut self,
        state: &mut Clustering,
        pair: [usize; 2],
        slot: usize,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<bool> {
        let ln_uniform = -stream.sample::<f64, _>(Exp1);
        let Some(ln_deal) = self.deal(state, pair, None, f64::NEG_INFINITY, stream, control)?
        else {
            return Ok(false);
        };
        let (sizes, others) =
            ([self.sides[0].len(), self.sides[1].len()], state.partition.clusters() - 1);
        let ln_odds = ln_split_odds(state, sizes, others)
            + self.ln_score(state, &self.bench, 0, &self.sides[0])
            + self.ln_score(state, &self.bench, 1, &self.sides[1])
            - self.ln_current(state, slot);
        let is_accepted = ln_uniform < ln_odds - ln_deal;
        if is_accepted {
            let open = state.partition.open();
            self.accept(state, &self.sides[1], slot, open);
        }
        Ok(is_accepted)
    }

    fn merge(
        &mut self,
        state: &mut Clustering,
        pair: [usize; 2],
        [a, b]: [usize; 2],
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let ln_uniform = -stream.sample::<f64, _>(Exp1);
        for (term, bank) in state.terms[self.terms.clone()].iter().zip(&mut self.bench) {
            term.rebuild(bank, UNION, &self.union);
        }
        let sizes = [a, b].map(|slot| state.partition.members(slot).len());
        let others = state.partition.clusters() - 2;
        let ln_odds = self.ln_score(state, &self.bench, UNION, &self.union)
            - ln_split_odds(state, sizes, others)
            - self.ln_current(state, a)
            - self.ln_current(state, b);
        // The deal's probability only falls as it goes on, so most merges fail before it starts.
        let floor = ln_uniform - ln_odds;
        if floor < 0.0 && self.deal(state, pair, Some(b), floor, stream, control)?.is_some() {
            self.accept(state, &self.sides[1], b, a);
        }
        Ok(())
    }

    /// Deals the union to the two sides: at random, or as it stands if `second` is the slot of
    /// side 1. Returns the log probability of that deal, unless it falls to `floor`.
    fn deal(
        &mut self,
        state: &Clustering,
        pair: [usize; 2],
        second: Option<usize>,
        floor: f64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<Option<f64>> {
        let terms = &state.terms[self.terms.clone()];
        for (side, ids) in self.sides.iter_mut().enumerate() {
            ids.clear();
            ids.push(pair[side] as u32);
            terms
                .iter()
                .zip(&mut self.bench)
                .for_each(|(term, bank)| term.rebuild(bank, side, ids));
        }
        self.union.retain(|&id| !pair.contains(&(id as usize)));
        self.union.shuffle(stream);
        let (mut ln_deal, mut recent) = (0.0, 1.0);
        for &id in &self.union {
            let subject = id as usize;
            // Upper bounds serve as well as exact gains here: any rule makes a valid proposal.
            let rows_in = |term: usize| terms[term].table.subject(subject);
            self.weights.gather(Score::gains, (terms, &self.bench), 1, None, rows_in);
            let pulls = [0, 1].map(|side| state.cohesion.pull(self.sides[side].len()));
            let lean =
                (self.weights.gains.upper(1) - self.weights.gains.upper(0)).clamp(-200.0, 200.0);
            let shares = [pulls[0], pulls[1] * lean.exp()];
            let total = shares[0] + shares[1];
            let side = usize::from(match second {
                Some(slot) => state.partition.slot_of(subject) == Some(slot),
                None => stream.random::<f64>() * total < shares[1],
            });
            self.sides[side].push(id);
            for (term, bank) in terms.iter().zip(&mut self.bench) {
                if term
                    .score
                    .shift(bank.block_mut(0), term.table.subject(subject), joining(side))
                    .any(|lane| lane == side)
                {
                    term.rebuild(bank, side, &self.sides[side]);
                }
            }
            recent *= shares[side] / total;
            if recent < 1e-20 {
                (ln_deal, recent) = (ln_deal + f64::ln(recent), 1.0);
                if ln_deal <= floor {
                    return Ok(None);
                }
            }
            control.check()?;
        }
        Ok(Some(ln_deal + f64::ln(recent)).filter(|&ln_deal| ln_deal > floor))
    }

    fn ln_score(&self, state: &Clustering, banks: &[Bank], slot: usize, ids: &[u32]) -> f64 {
        state.terms[self.terms.clone()]
            .iter()
            .zip(banks)
            .map(|(term, bank)| term.ln_score(bank, slot, ids))
            .sum()
    }

    fn ln_current(&self, state: &Clustering, slot: usize) -> f64 {
        self.ln_score(state, &state.banks[self.terms.clone()], slot, state.partition.members(slot))
    }

    fn accept(&self, state: &mut Clustering, movers: &[u32], from: usize, to: usize) {
        for &id in movers {
            state.partition.assign(id as usize, to);
        }
        state.refresh();
        state.rebuild_slot(self.terms.clone(), from);
        state.rebuild_slot(self.terms.clone(), to);
    }
}
