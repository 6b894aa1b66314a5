//! Each stored draw's patches and clusters, rebuilt once so that any number of rows can be predicted.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Labels;
use crate::cohesion::Cohesion;
use crate::error::require;
use crate::math::lanes::LANES;
use crate::model::Model;
use crate::nest::Nesting;
use crate::partition::{Partition, count_labels};
use crate::random::Stream;
use crate::response::Drawn;
use crate::score::Bank;
use crate::unknowns::{Per, Unknowns};
use crate::weights::Joins;
use crate::{Control, Result};

/// Larger patches have bounds so narrow that their members are seldom needed.
const LARGEST_LISTED: usize = 4096;

/// What the sampler recorded, over all chains.
pub struct Stored<'s> {
    pub labels: Labels<'s>,
    pub clusters: &'s [u32],
    pub patches: &'s [u32],
    pub cluster_of: &'s [u32],
    pub unknowns: BTreeMap<String, Vec<f64>>,
    pub seed: u64,
}

/// A patch's slot is its label, and the slot after the last is a new patch's. So too for clusters.
pub struct Draw {
    /// Its place among the stored draws.
    pub index: usize,
    pub patches: usize,
    pub clusters: usize,
    pub nesting: Option<Nesting>,
    /// For a new subject, and the log of the factor that all its weights share.
    pub joins: Joins,
    ln_extension: f64,
    /// For a training subject: the weight of a new patch, and of each patch for its own members.
    pub opening: f64,
    pub staying: Vec<f64>,
    pub patch_sizes: Vec<u32>,
    members: Vec<Option<Box<[u32]>>>,
}

/// All draws' patches end to end, so that one pass weighs a new row against every one.
#[derive(Default)]
pub struct Joined {
    pub banks: Vec<Bank>,
    /// On one scale for all draws, as the model of n + 1 subjects has them.
    pub joins: Joins,
}

pub struct Draws {
    pub each: Vec<Draw>,
    pub responses: Vec<Drawn>,
    /// Each draw's blocks among the joined patches.
    pub blocks: Vec<Range<usize>>,
    pub joined: Joined,
    /// The same for a bootstrap sample of each draw's subjects. It stands for a draw of what the
    /// sampler integrates out of the weights: the patches' masses, and where their covariates lie.
    pub resampled: Joined,
}

/// One draw's sums and weights, as they are and resampled.
type Parts = [(Vec<Bank>, Joins); 2];

impl Draws {
    /// Rebuilds the `chosen` draws.
    pub fn new(model: &Model, stored: Stored, chosen: &[u32], control: &Control) -> Result<Self> {
        let starts = |counts: &[u32]| {
            let ends = counts.iter().scan(0, |end, &count| {
                *end += count as usize;
                Some(*end)
            });
            std::iter::once(0).chain(ends).collect::<Vec<_>>()
        };
        let (count, by_cluster, by_patch) =
            (stored.clusters.len(), starts(stored.clusters), starts(stored.patches));
        let is_matched = !chosen.is_empty()
            && chosen.iter().all(|&index| (index as usize) < count)
            && stored.labels.shape() == (count, model.subjects())
            && stored.patches.len() == count
            && stored.cluster_of.len() == model.nesting_mass.map_or(0, |_| by_patch[count]);
        require(is_matched, "the draws do not match their model")?;
        let shapes: Vec<_> =
            model.shapes().into_iter().filter(|shape| shape.per != Per::Chain).collect();
        let all = Unknowns::checked(stored.unknowns, &shapes, |per| {
            if per == Per::Cluster { by_cluster[count] } else { count }
        })?;
        let rebuild = |&index: &u32| {
            control.check()?;
            let (index, mut unknowns) = (index as usize, Unknowns::default());
            for shape in &shapes {
                let rows = if shape.per == Per::Cluster {
                    by_cluster[index]..by_cluster[index + 1]
                } else {
                    index..index + 1
                };
                unknowns.push(
                    shape.name,
                    all.get(shape.name)[rows.start * shape.width..rows.end * shape.width]
                        .iter()
                        .copied(),
                );
            }
            let patches = stored.labels.partition(index, stored.patches[index] as usize)?;
            let cluster_of = stored.cluster_of.get(by_patch[index]..by_patch[index + 1]);
            let clusters = cluster_of.map_or(Ok(patches.clusters()), count_labels)?;
            require(
                clusters == stored.clusters[index] as usize,
                "a draw's labels do not match its number of clusters",
            )?;
            let clusters = cluster_of.map(|cluster_of| Partition::gathered(&patches, cluster_of));
            let stream = Stream::seed_from_u64(
                !stored.seed ^ (index as u64).wrapping_mul(0xD1B5_4A32_D192_ED03),
            );
            let (draw, parts) = Draw::new(
                model,
                index,
                &patches,
                clusters.as_ref(),
                unknowns.get("cohesion"),
                &stream,
            );
            Ok((
                draw,
                parts,
                model.response.rebuild(unknowns, clusters.as_ref().unwrap_or(&patches), stream),
            ))
        };
        let [joined, resampled] = [(); 2].map(|()| Joined::default());
        let mut draws =
            Self { each: Vec::new(), responses: Vec::new(), blocks: Vec::new(), joined, resampled };
        let mut resampled_joins = Vec::new();
        // In batches, so that the cells are never held twice.
        for batch in chosen.chunks(256) {
            for (draw, [own, resampled], response) in
                batch.par_iter().map(rebuild).collect::<Result<Vec<_>>>()?
            {
                let first = draws.blocks.last().map_or(0, |blocks| blocks.end);
                draws.blocks.push(first..first + draw.joins.blocks());
                for (joined, banks) in
                    [(&mut draws.joined, &own.0), (&mut draws.resampled, &resampled.0)]
                {
                    joined.banks.resize_with(banks.len(), Bank::default);
                    joined.banks.iter_mut().zip(banks).for_each(|(all, bank)| all.append(bank));
                }
                resampled_joins.push(resampled.1);
                draws.each.push(draw);
                draws.responses.push(response);
            }
        }
        let top = draws.each.iter().map(|draw| draw.ln_extension).fold(f64::MIN, f64::max);
        for (draw, resampled) in draws.each.iter().zip(&resampled_joins) {
            draws.joined.joins.append(&draw.joins, (draw.ln_extension - top).exp());
            draws.resampled.joins.append(resampled, (draw.ln_extension - top).exp());
        }
        Ok(draws)
    }

    /// The draw that a joined slot belongs to, and the slot's number there.
    pub fn locate(&self, slot: usize) -> (usize, usize) {
        let draw = self.blocks.partition_point(|blocks| blocks.end * LANES <= slot);
        (draw, slot - self.blocks[draw].start * LANES)
    }
}

impl Draw {
    fn new(
        model: &Model,
        index: usize,
        patches: &Partition,
        clusters: Option<&Partition>,
        values: &[f64],
        stream: &Stream,
    ) -> (Self, Parts) {
        let (count, subjects, mut cohesion) =
            (patches.clusters(), model.subjects(), Cohesion::new(&model.process));
        cohesion.set(values);
        let mut joins = Joins::default();
        joins.refresh(patches, &mut cohesion, subjects + 1);
        let is_bounded = model.similarity.iter().any(|term| term.score.is_bounded());
        let empty: Vec<Bank> =
            model.similarity.iter().map(|term| term.bank(patches.blocks())).collect();
        let mut parts = [
            (empty.clone(), joins.clone()),
            (if is_bounded { Vec::new() } else { empty }, joins.clone()),
        ];

        let (mut stream, mut samples) = (stream.clone(), vec![Vec::new(); count]);
        stream.long_jump();
        for id in (0..subjects).map(|_| stream.random_range(0..subjects as u32)) {
            samples[patches.slots()[id as usize] as usize].push(id);
        }
        for ((slot, ids), sample) in patches.occupied().zip(&samples) {
            for ((banks, _), ids) in parts.iter_mut().zip([ids, sample]) {
                model
                    .similarity
                    .iter()
                    .zip(banks)
                    .for_each(|(term, bank)| term.rebuild(bank, slot, ids));
            }
            parts[1].1.set(slot, joins.at(slot) * sample.len() as f64 / ids.len() as f64);
        }

        let nest = |(mass, clusters)| {
            let mut nesting = Nesting { mass, ..Nesting::default() };
            nesting.recount(patches, clusters);
            nesting
        };
        let staying = |(_, ids): (usize, &[u32])| match ids.len() {
            1 => cohesion.opening(count - 1, subjects),
            size => cohesion.joining(size - 1),
        };
        let listed = |(_, ids): (usize, &[u32])| (ids.len() <= LARGEST_LISTED).then(|| ids.into());
        let draw = Self {
            index,
            patches: count,
            clusters: clusters.map_or(count, Partition::clusters),
            nesting: model.nesting_mass.zip(clusters).map(nest),
            joins,
            staying: patches.occupied().map(staying).collect(),
            ln_extension: cohesion.ln_extension(count, subjects),
            opening: cohesion.opening(count, subjects),
            patch_sizes: patches.occupied().map(|(_, ids)| ids.len() as u32).collect(),
            members: patches.occupied().filter(|_| is_bounded).map(listed).collect(),
        };
        (draw, parts)
    }

    #[inline]
    pub fn cluster_of(&self, patch: usize) -> usize {
        self.nesting.as_ref().map_or(patch, |nesting| nesting.cluster_of[patch] as usize)
    }

    /// The blocks that hold its clusters and a new one.
    #[inline]
    pub fn cluster_blocks(&self) -> usize {
        self.clusters / LANES + 1
    }

    pub fn members(&self, patch: usize) -> Option<&[u32]> {
        if patch >= self.patches { Some(&[]) } else { self.members.get(patch)?.as_deref() }
    }
}
