//! Each stored draw's clusters, rebuilt once so that any number of rows can be predicted.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::joined::{Cells, Joined};
use crate::cohesion::Cohesion;
use crate::error::require;
use crate::likelihood::Conjugate;
use crate::math::lanes::LANES;
use crate::model::{Globals, Model};
use crate::partition::Partition;
use crate::random::Stream;
use crate::score::{Bank, Score};
use crate::weights::Pulls;
use crate::{Control, Result};

/// Larger clusters have bounds so narrow that their members are seldom needed.
const LARGEST_LISTED: usize = 4096;

/// Stored labels, one draw after another, with the number of subjects.
#[derive(Clone, Copy)]
pub enum Labels<'l> {
    Narrow(&'l [u8], usize),
    Medium(&'l [u16], usize),
    Wide(&'l [u32], usize),
}

macro_rules! with_draw {
    ($labels:expr, $index:expr, |$draw:ident| $body:expr) => {
        match $labels {
            Labels::Narrow(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
            Labels::Medium(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
            Labels::Wide(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
        }
    };
}

impl Labels<'_> {
    #[inline]
    pub fn at(self, index: usize, subject: usize) -> usize {
        with_draw!(self, index, |draw| draw[subject] as usize)
    }

    pub fn members(self, index: usize, label: usize) -> Vec<u32> {
        with_draw!(self, index, |draw| (0..)
            .zip(draw)
            .filter(|(_, own)| **own as usize == label)
            .map(|(id, _)| id)
            .collect())
    }

    fn partition(self, index: usize) -> Partition {
        with_draw!(self, index, |draw| Partition::from_labels(draw))
    }
}

/// What the sampler recorded, over all chains.
pub struct Stored<'s> {
    pub labels: Labels<'s>,
    pub clusters: &'s [u32],
    pub globals: &'s [f64],
    pub parameters: &'s [f64],
    pub seed: u64,
}

/// A cluster's slot is its label, and the slot after the last is a new cluster's.
pub struct Draw {
    /// Its place among the stored draws.
    pub index: usize,
    pub clusters: usize,
    pub globals: Globals,
    /// For a new subject, and the log of the factor that all its weights share.
    pub pulls: Pulls,
    pub ln_extension: f64,
    /// For a training subject: the pull of a new cluster, and of each cluster on its own members.
    pub opening: f64,
    pub own_pulls: Vec<f64>,
    /// A standard normal, for the coefficients of an occasion that no subject has reached.
    pub shock: f64,
    /// Continues the stream from which the parameters came.
    pub stream: Stream,
    sizes: Vec<u32>,
    members: Vec<Option<Box<[u32]>>>,
}

pub struct Draws {
    pub each: Vec<Draw>,
    pub joined: Joined,
}

impl Draws {
    /// Rebuilds the `chosen` draws.
    pub fn new(model: &Model, stored: &Stored, chosen: &[u32], control: &Control) -> Result<Self> {
        let (width, size) =
            (model.starting_globals().width(), model.likelihood.instantiated().size());
        let size = if model.likelihood.has_latent_values() { size } else { 0 };
        let mut starts = vec![0];
        for &clusters in stored.clusters {
            starts.push(starts[starts.len() - 1] + clusters as usize * size);
        }
        let is_matched = !chosen.is_empty()
            && stored.globals.len() == stored.clusters.len() * width
            && starts.last() == Some(&stored.parameters.len());
        require(is_matched, "the draws do not match their model")?;
        let rebuild = |&index: &u32| {
            control.check()?;
            let index = index as usize;
            let mut globals = model.starting_globals();
            globals.read(&stored.globals[index * width..]);
            Ok(Draw::new(
                model,
                stored,
                index,
                globals,
                &stored.parameters[starts[index]..starts[index + 1]],
            ))
        };
        let (mut each, mut joined) = (Vec::new(), Joined::default());
        // In batches, so that the cells are never held twice.
        for batch in chosen.chunks(256) {
            for (draw, cells) in batch.par_iter().map(rebuild).collect::<Result<Vec<_>>>()? {
                joined.push(&draw, &cells);
                each.push(draw);
            }
        }
        joined.join_pulls(&each);
        Ok(Self { each, joined })
    }
}

impl Draw {
    fn new(
        model: &Model,
        stored: &Stored,
        index: usize,
        globals: Globals,
        parameters: &[f64],
    ) -> (Self, Cells) {
        let (partition, subjects) = (stored.labels.partition(index), model.subjects());
        let (clusters, blocks) = (partition.clusters(), partition.blocks());
        let mut cohesion = Cohesion::new(&model.process);
        cohesion.set(&globals.cohesion);
        let mut pulls = Pulls::default();
        pulls.refresh(&partition, &mut cohesion, subjects + 1);

        let mut banks: Vec<Bank> = model.similarity.iter().map(|term| term.bank(blocks)).collect();
        for (term, bank) in model.similarity.iter().zip(&mut banks) {
            partition.occupied().for_each(|(slot, ids)| term.rebuild(bank, slot, ids));
        }
        let conjugate = model.likelihood.conjugate.under(model.base(&globals));
        let regressions = regressions(model, &conjugate, &partition, &globals);

        // Seeded by the draw alone, so that a prediction is a function of the fit and the row.
        let mut stream = Stream::seed_from_u64(
            !stored.seed ^ (index as u64).wrapping_mul(0xD1B5_4A32_D192_ED03),
        );
        let score = model.likelihood.instantiated();
        let (mut sampled, mut drawn) = (Bank::new(score.fields(), blocks), vec![0.0; score.size()]);
        for slot in 0..=clusters {
            let held = parameters.chunks_exact(score.size()).nth(slot);
            if held.is_none() {
                conjugate.fitted(regressions.cell(slot)).sampler().draw(&mut drawn, &mut stream);
            }
            score.set(sampled.cell_mut(slot), held.unwrap_or(&drawn));
        }
        banks.extend((!model.likelihood.has_latent_values()).then_some(regressions));

        let is_bounded = model.similarity.iter().any(|term| term.score.is_bounded());
        let listed = |(_, ids): (usize, &[u32])| (ids.len() <= LARGEST_LISTED).then(|| ids.into());
        let draw = Self {
            index,
            clusters,
            pulls,
            ln_extension: cohesion.ln_extension(clusters, subjects),
            opening: cohesion.opening(clusters, subjects),
            own_pulls: partition
                .occupied()
                .map(|(_, ids)| {
                    if ids.len() == 1 {
                        cohesion.opening(clusters - 1, subjects)
                    } else {
                        cohesion.pull(ids.len() - 1)
                    }
                })
                .collect(),
            shock: stream.sample(StandardNormal),
            sizes: partition.occupied().map(|(_, ids)| ids.len() as u32).collect(),
            members: partition.occupied().filter(|_| is_bounded).map(listed).collect(),
            stream,
            globals,
        };
        (draw, Cells { banks, sampled })
    }

    pub fn size(&self, slot: usize) -> f64 {
        f64::from(self.sizes[slot])
    }

    pub fn members(&self, slot: usize) -> Option<&[u32]> {
        if slot >= self.clusters { Some(&[]) } else { self.members.get(slot)?.as_deref() }
    }
}

/// The conjugate cells of the clusters, or only the prior's if the data has latent values.
fn regressions(
    model: &Model,
    conjugate: &Conjugate,
    partition: &Partition,
    globals: &Globals,
) -> Bank {
    let likelihood = &model.likelihood;
    let rows = if likelihood.has_latent_values() {
        likelihood.data.rows.clone()
    } else {
        likelihood.net_rows(&globals.shared)
    };
    let mut bank = Bank::new(conjugate.fields(), partition.blocks());
    for slot in 0..partition.blocks() * LANES {
        let ids = if likelihood.has_latent_values() { &[] } else { partition.members(slot) };
        conjugate.rebuild(bank.cell_mut(slot), rows.members(ids));
    }
    bank
}
