//! Sequentially allocated split-merge moves on patches (Dahl and Newcomb, 2022).
//!
//! Two subjects are drawn, as often from one patch as from two. If they share a patch, its other
//! members are allocated to one side or the other in random order; if not, the reverse of that
//! allocation is the price of a merge. In a nested model, the second side of a split stays in its
//! cluster half of the time, and otherwise goes to any other or to a new one.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::clustering::Clustering;
use crate::partition::Partition;
use crate::random::Stream;
use crate::score::{Bank, Gains, Term, Tracked, joining};
use crate::{Control, Result};

/// The lanes of a workbench, after the two sides' 0 and 1, that hold the two once merged.
const MERGED: [usize; 2] = [2, 3];

/// The sums of a proposal under one term.
struct Bench {
    term: Term,
    bank: Bank,
    /// Whether it scores whole clusters, which hold more than the sides.
    has_rest: bool,
}

#[derive(Default)]
pub struct SplitMerge {
    benches: Vec<Bench>,
    sides: [Vec<u32>; 2],
    /// The members of each side's cluster that are in neither side.
    rest: [Vec<u32>; 2],
    union: Vec<u32>,
    gains: Gains,
}

/// Two subjects, with the patch and the cluster that each has once they are apart.
#[derive(Clone, Copy)]
struct Proposal {
    pair: [usize; 2],
    patches: [usize; 2],
    clusters: [usize; 2],
    is_split: bool,
}

/// Two subjects, each with its slot. The second is from the first one's patch half of the time.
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

impl Proposal {
    fn draw(
        state: &Clustering,
        [(first, a), (second, b)]: [(usize, usize); 2],
        stream: &mut Stream,
    ) -> Self {
        let (pair, is_split) = ([first, second], a == b);
        let patches = [a, if is_split { state.patches.open() } else { b }];
        let Some(nest) = &state.nest else {
            return Self { pair, patches, clusters: patches, is_split };
        };
        let mut clusters = [a, b].map(|patch| nest.nesting.cluster_of[patch] as usize);
        if is_split && stream.random_bool(0.5) {
            let mut others =
                nest.clusters.occupied().map(|(slot, _)| slot).filter(|&slot| slot != clusters[0]);
            clusters[1] = others
                .nth(stream.random_range(0..nest.clusters.clusters()))
                .unwrap_or(nest.clusters.open());
        }
        Self { pair, patches, clusters, is_split }
    }

    /// ln of the prior odds of the two sides to their union, times the odds of proposing their
    /// merge to proposing the split, less the allocation's part in those.
    fn ln_split_odds(self, state: &mut Clustering, sizes: [usize; 2]) -> f64 {
        let apart = usize::from(!self.is_split);
        let (subjects, merged) = (state.patches.assigned(), state.patches.clusters() - apart);
        let mut odds = (sizes[0] + sizes[1] - 1) as f64 / (subjects - sizes[0]) as f64;
        if let Some(nest) = &state.nest {
            let (mass, fellows) =
                (nest.nesting.mass, nest.nesting.counts[self.clusters[1]] as usize - apart);
            odds *= 2.0 * if fellows > 0 { fellows as f64 } else { mass } / (mass + merged as f64);
            if self.clusters[0] != self.clusters[1] {
                odds *= (nest.clusters.clusters() - usize::from(fellows == 0) * apart) as f64;
            }
        }
        state.cohesion.ln_split_odds(sizes, merged - 1, subjects) + odds.ln()
    }
}

impl Bench {
    fn rebuild(&mut self, lane: usize, rest: &[u32], ids: &[u32]) {
        match self.has_rest && !rest.is_empty() {
            true => self.term.rebuild(&mut self.bank, lane, &[rest, ids].concat()),
            false => self.term.rebuild(&mut self.bank, lane, ids),
        }
    }

    fn ln_score(&self, lane: usize, rest: &[u32], ids: &[u32]) -> f64 {
        match self.has_rest && !rest.is_empty() {
            true => self.term.ln_score(&self.bank, lane, &[rest, ids].concat()),
            false => self.term.ln_score(&self.bank, lane, ids),
        }
    }
}

impl SplitMerge {
    /// Makes a few attempts, which between them visit about `effort` times the subjects at most.
    /// Returns the size of the smaller part of the most even split that was accepted, or 0.
    pub fn update(
        &mut self,
        state: &mut Clustering,
        response: &mut [Tracked],
        effort: f64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<usize> {
        let subjects = state.patches.assigned();
        let attempts = (effort * subjects as f64 / 40.0).clamp(1.0, 100.0 * effort) as usize;
        let mut split_off = 0;
        state.refresh(response);
        for _ in 0..attempts {
            let Some(pair @ [(_, a), (_, b)]) = draw_pair(&state.patches, stream) else { continue };
            let second = if a == b { &[] } else { state.patches.members(b) };
            // A split and its merge have the same union, so this chance cancels between them.
            let size = state.patches.members(a).len() + second.len();
            if stream.random::<f64>() * (attempts * size) as f64 >= effort * subjects as f64 {
                continue;
            }
            self.union.clear();
            self.union.extend(state.patches.members(a).iter().chain(second));
            let proposal = Proposal::draw(state, pair, stream);
            if self.attempt(state, response, proposal, stream, control)? && proposal.is_split {
                split_off = split_off.max(self.sides[0].len().min(self.sides[1].len()));
            }
        }
        Ok(split_off)
    }

    /// Allocates two patches' members afresh between them, at about this effort. Overlapping
    /// patches trade members slowly in a sweep, and may be too unlike to pass through a merge.
    pub fn reallocate(
        &mut self,
        state: &mut Clustering,
        response: &mut [Tracked],
        effort: f64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<()> {
        let Some(pair @ [(_, a), (_, b)]) = draw_pair(&state.patches, stream) else {
            return Ok(());
        };
        let sizes = [a, b].map(|slot| state.patches.members(slot).len());
        if a == b
            || stream.random::<f64>() * (sizes[0] + sizes[1]) as f64
                >= effort * state.patches.assigned() as f64
        {
            return Ok(());
        }
        state.refresh(response);
        self.union.clear();
        self.union.extend(state.patches.members(a).iter().chain(state.patches.members(b)));
        let proposal = Proposal::draw(state, pair, stream);
        let ln_current =
            self.lay_out(state, response, proposal) + proposal.ln_split_odds(state, sizes);
        // Both allocations take the members in one order.
        self.shuffle(proposal, stream);
        let Some(ln_back) = self.allocate(state, proposal, f64::NEG_INFINITY, stream, control)?
        else {
            return Ok(());
        };
        let afresh = Proposal { is_split: true, ..proposal };
        let Some(ln_forth) = self.allocate(state, afresh, f64::NEG_INFINITY, stream, control)?
        else {
            return Ok(());
        };
        let ln_proposed = self.ln_score([0, 1], [&self.sides[0], &self.sides[1]])
            + proposal.ln_split_odds(state, [0, 1].map(|side| self.sides[side].len()));
        if -stream.sample::<f64, _>(Exp1) < ln_proposed - ln_current + ln_back - ln_forth {
            self.accept(state, response, proposal, [0, 1]);
        }
        Ok(())
    }

    /// Returns whether the proposal was accepted.
    fn attempt(
        &mut self,
        state: &mut Clustering,
        response: &mut [Tracked],
        proposal: Proposal,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<bool> {
        let Proposal { patches, is_split, .. } = proposal;
        let ln_current = self.lay_out(state, response, proposal);
        let ln_uniform = -stream.sample::<f64, _>(Exp1);
        let is_accepted = if is_split {
            self.shuffle(proposal, stream);
            let ln_allocation =
                self.allocate(state, proposal, f64::NEG_INFINITY, stream, control)?;
            let ln_odds = proposal.ln_split_odds(state, [0, 1].map(|side| self.sides[side].len()))
                + self.ln_score([0, 1], [&self.sides[0], &self.sides[1]])
                - ln_current;
            ln_allocation.is_some_and(|ln_allocation| ln_uniform < ln_odds - ln_allocation)
        } else {
            for bench in &mut self.benches {
                bench.rebuild(MERGED[0], &self.rest[0], &self.union);
                bench.rebuild(MERGED[1], &self.rest[1], &[]);
            }
            let sizes = patches.map(|slot| state.patches.members(slot).len());
            let ln_odds = self.ln_score(MERGED, [&self.union, &[]])
                - proposal.ln_split_odds(state, sizes)
                - ln_current;
            // The allocation's probability only falls as it goes on, so most merges fail before it starts.
            let floor = ln_uniform - ln_odds;
            floor < 0.0 && {
                self.shuffle(proposal, stream);
                self.allocate(state, proposal, floor, stream, control)?.is_some()
            }
        };
        if is_accepted {
            self.accept(state, response, proposal, [0, usize::from(is_split)]);
        }
        Ok(is_accepted)
    }

    /// Puts each side in the patch and cluster of the proposal that `places` names.
    fn accept(
        &self,
        state: &mut Clustering,
        response: &mut [Tracked],
        proposal: Proposal,
        places: [usize; 2],
    ) {
        let Proposal { patches, clusters, .. } = proposal;
        for (side, to) in self.sides.iter().zip(places) {
            side.iter().for_each(|&id| state.assign(id as usize, patches[to], clusters[to]));
        }
        state.refresh(response);
        for side in 0..2 {
            state
                .similarity
                .iter_mut()
                .for_each(|tracked| tracked.rebuild_slot(&state.patches, patches[side]));
            if clusters[0] != clusters[1] {
                response
                    .iter_mut()
                    .for_each(|tracked| tracked.rebuild_slot(state.clusters(), clusters[side]));
            }
        }
    }

    /// Takes the pair out of the union, and puts the rest in random order.
    fn shuffle(&mut self, proposal: Proposal, stream: &mut Stream) {
        self.union.retain(|&id| !proposal.pair.contains(&(id as usize)));
        self.union.shuffle(stream);
    }

    /// Sets up the benches, and returns the present log score of what the proposal would change.
    fn lay_out(&mut self, state: &Clustering, response: &[Tracked], proposal: Proposal) -> f64 {
        let Proposal { patches, clusters, .. } = proposal;
        // Within one cluster, the response has no say.
        let response = if clusters[0] == clusters[1] { &[] } else { response };
        let bench = |Tracked { term, .. }: &Tracked, has_rest| Bench {
            term: term.clone(),
            bank: Bank::new(term.score.fields(), 1),
            has_rest,
        };
        self.benches.clear();
        self.benches.extend(state.similarity.iter().map(|tracked| bench(tracked, false)));
        self.benches.extend(response.iter().map(|tracked| bench(tracked, true)));
        for bench in &mut self.benches {
            MERGED.iter().for_each(|&lane| bench.rebuild(lane, &[], &[]));
        }
        for (rest, cluster) in self.rest.iter_mut().zip(proposal.clusters) {
            rest.clear();
            if let Some(nest) = state.nest.as_ref().filter(|_| !response.is_empty()) {
                let is_rest = |slot: usize| {
                    nest.nesting.cluster_of[slot] as usize == cluster
                        && !proposal.patches.contains(&slot)
                };
                state
                    .patches
                    .occupied()
                    .filter(|&(slot, _)| is_rest(slot))
                    .for_each(|(_, ids)| rest.extend(ids));
            }
        }
        let of_patches = state
            .similarity
            .iter()
            .flat_map(|tracked| patches.map(|slot| tracked.ln_score(&state.patches, slot)));
        let of_clusters = response
            .iter()
            .flat_map(|tracked| clusters.map(|slot| tracked.ln_score(state.clusters(), slot)));
        of_patches.chain(of_clusters).sum()
    }

    /// Allocates the union to the two sides: at random for a split, and as it stands for a merge.
    /// Returns the log probability of that allocation, unless it falls to `floor`.
    fn allocate(
        &mut self,
        state: &Clustering,
        proposal: Proposal,
        floor: f64,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<Option<f64>> {
        for (side, ids) in self.sides.iter_mut().enumerate() {
            ids.clear();
            ids.push(proposal.pair[side] as u32);
            self.benches.iter_mut().for_each(|bench| bench.rebuild(side, &self.rest[side], ids));
        }
        let (mut ln_allocation, mut recent) = (0.0, 1.0);
        for &id in &self.union {
            let subject = id as usize;
            // Upper bounds serve as well as exact gains here: any rule makes a valid proposal.
            self.gains.reset(1, None);
            for Bench { term, bank, .. } in &self.benches {
                term.score.gains(bank, term.table.subject(subject), &mut self.gains);
            }
            let [first, second] = [0, 1].map(|side| state.cohesion.joining(self.sides[side].len()));
            let ln_ratio = (self.gains.upper(1) - self.gains.upper(0)).clamp(-200.0, 200.0);
            let shares = [first, second * ln_ratio.exp()];
            let total = shares[0] + shares[1];
            let side = usize::from(match proposal.is_split {
                true => stream.random::<f64>() * total < shares[1],
                false => state.patches.slot_of(subject) == Some(proposal.patches[1]),
            });
            self.sides[side].push(id);
            for bench in &mut self.benches {
                let (term, block) = (&bench.term, bench.bank.block_mut(0));
                if term
                    .score
                    .shift(block, term.table.subject(subject), joining(side))
                    .any(|lane| lane == side)
                {
                    bench.rebuild(side, &self.rest[side], &self.sides[side]);
                }
            }
            recent *= shares[side] / total;
            if recent < 1e-20 {
                (ln_allocation, recent) = (ln_allocation + f64::ln(recent), 1.0);
                if ln_allocation <= floor {
                    return Ok(None);
                }
            }
            control.check()?;
        }
        Ok(Some(ln_allocation + f64::ln(recent)).filter(|&ln_allocation| ln_allocation > floor))
    }

    fn ln_score(&self, lanes: [usize; 2], ids: [&[u32]; 2]) -> f64 {
        let of = |bench: &Bench| {
            (0..2).map(|side| bench.ln_score(lanes[side], &self.rest[side], ids[side])).sum::<f64>()
        };
        self.benches.iter().map(of).sum()
    }
}
