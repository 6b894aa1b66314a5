//! The partition of a chain, with the similarity's sums and the cohesion's weights.
//!
//! The prior scores *patches* and the response scores *clusters*. Unless the model is nested,
//! those are the same sets.

use crate::cohesion::Cohesion;
use crate::model::Model;
use crate::nest::Nesting;
use crate::partition::Partition;
use crate::score::Tracked;
use crate::weights::Joins;

pub struct Nest {
    pub clusters: Partition,
    pub nesting: Nesting,
}

pub struct Clustering {
    pub patches: Partition,
    pub nest: Option<Nest>,
    pub cohesion: Cohesion,
    pub joins: Joins,
    pub similarity: Vec<Tracked>,
    /// Clusters of at least this size have their parameters held. No move may take a cluster
    /// across it, since that would change which are held.
    pub least_held: usize,
}

impl Clustering {
    pub fn new(model: &Model) -> Self {
        let nest = |mass| Nest {
            clusters: Partition::new(model.subjects()),
            nesting: Nesting { mass, ..Nesting::default() },
        };
        Self {
            patches: Partition::new(model.subjects()),
            nest: model.nesting_mass.map(nest),
            cohesion: Cohesion::new(&model.process),
            joins: Joins::default(),
            similarity: model.similarity.iter().cloned().map(Tracked::new).collect(),
            least_held: usize::MAX,
        }
    }

    #[inline]
    pub fn clusters(&self) -> &Partition {
        self.nest.as_ref().map_or(&self.patches, |nest| &nest.clusters)
    }

    /// Follows a change in the cohesion or in the set of patches or clusters.
    pub fn refresh(&mut self, response: &mut [Tracked]) {
        self.joins.refresh(&self.patches, &mut self.cohesion, self.patches.assigned());
        match &mut self.nest {
            Some(nest) => nest.nesting.recount(&self.patches, &nest.clusters),
            None => {
                for (slot, _) in
                    self.patches.occupied().filter(|(_, ids)| ids.len() + 1 == self.least_held)
                {
                    self.joins.set(slot, 0.0);
                }
            }
        }
        self.similarity.iter_mut().for_each(|tracked| tracked.grow(&self.patches));
        response.iter_mut().for_each(|tracked| tracked.grow(self.clusters()));
    }

    /// Recomputes the similarity's sums from the members.
    pub fn rebuild(&mut self) {
        self.refresh(&mut []);
        self.similarity.iter_mut().for_each(|tracked| tracked.rebuild(&self.patches));
    }

    /// Puts a subject in a patch and a cluster, and leaves all sums to be rebuilt.
    pub fn assign(&mut self, subject: usize, patch: usize, cluster: usize) {
        if self.patches.slot_of(subject) != Some(patch) {
            self.patches.assign(subject, patch);
        }
        if let Some(nest) =
            self.nest.as_mut().filter(|nest| nest.clusters.slot_of(subject) != Some(cluster))
        {
            nest.clusters.assign(subject, cluster);
        }
    }

    /// Moves a subject to a patch and a cluster, and keeps all sums up to date.
    #[inline]
    pub fn relocate(
        &mut self,
        response: &mut [Tracked],
        subject: usize,
        patch: usize,
        cluster: usize,
    ) {
        let (from, from_cluster) =
            (self.patches.slot_of(subject), self.clusters().slot_of(subject));
        let mut is_reshaped = from == Some(patch);
        if !is_reshaped {
            is_reshaped = self.patches.assign(subject, patch);
            self.similarity
                .iter_mut()
                .for_each(|tracked| tracked.follow(&self.patches, subject, from, patch));
        }
        if from_cluster != Some(cluster) {
            if let Some(nest) = &mut self.nest {
                nest.clusters.assign(subject, cluster);
            }
            response.iter_mut().for_each(|tracked| {
                tracked.follow(self.clusters(), subject, from_cluster, cluster)
            });
        }
        if is_reshaped {
            return self.refresh(response);
        }
        for slot in from.into_iter().chain([patch]) {
            let size = self.patches.members(slot).len();
            let is_barred = self.nest.is_none() && size + 1 == self.least_held;
            self.joins.set(slot, if is_barred { 0.0 } else { self.cohesion.joining(size) });
        }
    }
}
