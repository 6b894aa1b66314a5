//! Which subjects are in which cluster.

use crate::Result;
use crate::error::require;
use crate::math::lanes::LANES;

const UNASSIGNED: u32 = u32::MAX;

/// Clusters live in numbered slots. A slot that empties stays where it is, to be used again.
#[derive(Clone, Debug)]
pub struct Partition {
    slots: Vec<u32>,
    /// Each subject's place in its cluster's list.
    places: Vec<u32>,
    /// Always reaches past the first empty slot.
    members: Vec<Vec<u32>>,
    open: usize,
    clusters: usize,
    assigned: usize,
}

impl Partition {
    /// No subject has a cluster yet.
    pub fn new(subjects: usize) -> Self {
        let (slots, places) = (vec![UNASSIGNED; subjects], vec![0; subjects]);
        Self { slots, places, members: vec![Vec::new()], open: 0, clusters: 0, assigned: 0 }
    }

    pub fn from_labels<L: Copy + Into<u32>>(labels: &[L]) -> Self {
        let mut partition = Self::new(0);
        partition.relabel(labels);
        partition
    }

    /// The partition that puts each slot of `parts` in the slot that `slot_of` gives.
    pub fn gathered(parts: &Self, slot_of: &[u32]) -> Self {
        Self::from_labels(
            &parts.slots.iter().map(|&part| slot_of[part as usize]).collect::<Vec<_>>(),
        )
    }

    /// Puts each subject in the slot of its label, with every list in the subjects' order.
    pub fn relabel<L: Copy + Into<u32>>(&mut self, labels: &[L]) {
        self.slots.clear();
        self.slots.extend(labels.iter().map(|&label| label.into()));
        self.places.resize(labels.len(), 0);
        self.members.clear();
        self.members.resize(self.slots.iter().max().map_or(0, |&top| top as usize + 1), Vec::new());
        self.sort_members();
        self.assigned = labels.len();
        self.survey();
    }

    /// Puts every list in the subjects' order. All must have a slot.
    pub fn sort_members(&mut self) {
        self.members.iter_mut().for_each(Vec::clear);
        for (subject, (&slot, place)) in self.slots.iter().zip(&mut self.places).enumerate() {
            let members = &mut self.members[slot as usize];
            *place = members.len() as u32;
            members.push(subject as u32);
        }
    }

    #[inline]
    pub fn slot_of(&self, subject: usize) -> Option<usize> {
        let slot = self.slots[subject];
        (slot != UNASSIGNED).then_some(slot as usize)
    }

    /// Each subject's slot. All must have one.
    pub fn slots(&self) -> &[u32] {
        &self.slots
    }

    #[inline]
    pub fn members(&self, slot: usize) -> &[u32] {
        self.members.get(slot).map_or(&[], Vec::as_slice)
    }

    /// The slots that hold a cluster, each with its members.
    pub fn occupied(&self) -> impl Iterator<Item = (usize, &[u32])> {
        self.members.iter().map(Vec::as_slice).enumerate().filter(|(_, ids)| !ids.is_empty())
    }

    /// The slot that the next new cluster takes.
    #[inline]
    pub fn open(&self) -> usize {
        self.open
    }

    pub fn clusters(&self) -> usize {
        self.clusters
    }

    pub fn assigned(&self) -> usize {
        self.assigned
    }

    /// The number of slots up to the last cluster or the open slot.
    pub fn span(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn blocks(&self) -> usize {
        self.span().div_ceil(LANES)
    }

    /// Moves a subject to an occupied slot or the open one. Returns whether a slot filled or emptied.
    #[inline]
    pub fn assign(&mut self, subject: usize, to: usize) -> bool {
        let mut is_reshaped = self.members[to].is_empty();
        match self.slot_of(subject) {
            None => self.assigned += 1,
            Some(from) => {
                let (members, place) = (&mut self.members[from], self.places[subject]);
                members.swap_remove(place as usize);
                if let Some(&moved) = members.get(place as usize) {
                    self.places[moved as usize] = place;
                }
                is_reshaped |= members.is_empty();
            }
        }
        self.slots[subject] = to as u32;
        self.places[subject] = self.members[to].len() as u32;
        self.members[to].push(subject as u32);
        if is_reshaped {
            self.survey();
        }
        is_reshaped
    }

    fn survey(&mut self) {
        let end = self.members.iter().rposition(|ids| !ids.is_empty()).map_or(0, |last| last + 1);
        self.open = self.members.iter().position(Vec::is_empty).unwrap_or(end);
        self.members.resize(end.max(self.open + 1), Vec::new());
        self.clusters = self.occupied().count();
    }

    /// The occupied slots in the order in which the subjects first show them.
    pub fn slots_by_appearance(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.span()];
        let unseen = |&slot: &usize| !std::mem::replace(&mut is_seen[slot], true);
        self.slots.iter().map(|&slot| slot as usize).filter(unseen).take(self.clusters).collect()
    }

    /// Appends each subject's label: the `name` of the place of its slot in `order`.
    pub fn write_labels<L: Copy + Default>(
        &self,
        order: &[usize],
        name: impl Fn(usize) -> L,
        labels: &mut Vec<L>,
    ) {
        let mut names = vec![L::default(); self.span()];
        order.iter().enumerate().for_each(|(label, &slot)| names[slot] = name(label));
        labels.extend(self.slots.iter().map(|&slot| names[slot as usize]));
    }
}

/// The number of distinct labels, which must count from 0 and skip none.
pub fn count_labels<L: Copy + Into<u32>>(labels: &[L]) -> Result<usize> {
    let count = labels.iter().map(|&label| label.into()).max().map_or(0, |top| top as usize + 1);
    require(count <= labels.len(), "labels must count from 0")?;
    let mut is_seen = vec![false; count];
    labels.iter().for_each(|&label| is_seen[label.into() as usize] = true);
    require(!is_seen.contains(&false), "labels must skip no number").map(|()| count)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn lists_and_labels_agree_after_any_moves() {
        let mut stream = crate::random::stream(1, 0);
        let mut partition = Partition::from_labels(&[0u8; 12]);
        for _ in 0..5000 {
            let beside = partition.slot_of(stream.random_range(0..12)).unwrap();
            let to = if stream.random_bool(0.3) { partition.open() } else { beside };
            partition.assign(stream.random_range(0..12), to);
            assert!(partition.members(partition.open()).is_empty());
            assert_eq!(partition.slots_by_appearance().len(), partition.occupied().count());
            let mut listed = [usize::MAX; 12];
            for (slot, ids) in partition.occupied() {
                ids.iter().for_each(|&id| listed[id as usize] = slot);
            }
            assert!((0..12).all(|subject| partition.slot_of(subject) == Some(listed[subject])));
        }
    }
}
