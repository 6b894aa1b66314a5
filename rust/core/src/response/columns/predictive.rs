//! Stored draws as mixtures, for any rows: densities, clusters, missing values and simulation.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Settings;
use super::component::{Component, Conditional};
use super::transform::Transform;
use super::weigh::Weighed;
use crate::cohesion::{Cohesion, Process};
use crate::error::require;
use crate::random::{Stream, choose};
use crate::table::Table;
use crate::unknowns::{Per, Shape, Unknowns};
use crate::{Control, Result};

/// Rows are transformed, and given to a thread, this many at a time.
const CHUNK: usize = 64;

/// A cluster with less of a row than this does not count towards its missing values.
const NEGLIGIBLE: f64 = 1e-4;

/// Some draws of the posterior. In each, the last cluster is a new one.
pub struct Mixtures {
    pub(super) settings: Settings,
    draws: Vec<Draw>,
}

pub(super) struct Draw {
    /// Its first cluster's place among those of all draws, not counting new ones.
    first: usize,
    pub clusters: Vec<Cluster>,
    forms: Vec<[f64; 3]>,
    pub is_relevant: Vec<bool>,
    /// The weight of a new cluster for a training row that is alone in its own.
    pub reopening: f64,
}

pub(super) struct Cluster {
    /// For a new row, and for one of its own.
    pub weights: [f64; 2],
    pub component: Component,
    pub counts: Vec<f64>,
}

/// Rows to predict. Training rows come with their labels, draw after draw, and are left out.
pub struct Rows<'r> {
    pub table: &'r Table,
    pub labels: Option<&'r [u32]>,
}

impl Mixtures {
    /// `clusters` has each draw's number of them, and `arrays` the draws' unknowns.
    pub fn new(
        settings: Settings,
        process: &Process,
        clusters: &[usize],
        arrays: BTreeMap<String, Vec<f64>>,
    ) -> Result<Self> {
        require(!clusters.is_empty() && !clusters.contains(&0), "a draw has no clusters")?;
        let mut shapes = settings.drawn_shapes();
        shapes.push(Shape { name: "cohesion", per: Per::Draw, width: 3 });
        let rows = |per| if per == Per::Draw { clusters.len() } else { clusters.iter().sum() };
        let all = Unknowns::checked(arrays, &shapes, rows)?;
        let row = |name: &str, at: usize| {
            let width = shapes.iter().find(|shape| shape.name == name).map_or(0, |s| s.width);
            &all.get(name)[at * width..][..width]
        };
        let (mut cohesion, mut draws, mut first) = (Cohesion::new(process), Vec::new(), 0);
        for (index, &count) in clusters.iter().enumerate() {
            cohesion.set(row("cohesion", index));
            let sizes = &all.get("size")[first..first + count];
            require(sizes.iter().all(|size| (1.0..4e9).contains(size)), "a cluster is empty")?;
            let subjects = sizes.iter().sum::<f64>() as usize;
            let cluster = |(at, &size): (usize, &f64)| Cluster {
                weights: [0, 1].map(|less| match size as usize - less {
                    0 => 0.0,
                    size => cohesion.joining(size),
                }),
                component: Component::from_values(row("component", first + at)),
                counts: row("counts", first + at).to_vec(),
            };
            let mut clusters: Vec<_> = sizes.iter().enumerate().map(cluster).collect();
            clusters.push(Cluster {
                weights: [subjects + 1, subjects].map(|all| cohesion.opening(count, all)),
                component: Component::from_values(row("new_component", index)),
                counts: vec![0.0; settings.levels()],
            });
            draws.push(Draw {
                first,
                clusters,
                forms: row("transform", index).as_chunks().0.to_vec(),
                is_relevant: row("relevant", index).iter().map(|&is| is > 0.0).collect(),
                reopening: cohesion.opening(count - 1, subjects),
            });
            first += count;
        }
        Ok(Self { settings, draws })
    }

    fn transforms(&self, draw: &Draw) -> Vec<Transform<'_>> {
        let columns = self.settings.numeric.iter().zip(&draw.forms);
        columns.map(|(column, &form)| Transform::new(column, form)).collect()
    }

    /// Gives each row `width` numbers that begin at `initial`, and that `add` updates from each draw.
    fn gather(
        &self,
        rows: Rows,
        (width, initial): (usize, f64),
        control: &Control,
        add: impl Fn(usize, &[Transform], &[f64], &Weighed, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (table, count) = (rows.table, rows.table.rows());
        self.settings.check(table)?;
        if let Some(labels) = rows.labels.filter(|_| count > 0) {
            let is_within = |(labels, draw): (&[u32], &Draw)| {
                labels.iter().all(|&label| (label as usize) < draw.clusters.len() - 1)
            };
            let is_matched = labels.len() == count * self.draws.len()
                && labels.chunks(count).zip(&self.draws).all(is_within);
            require(is_matched, "the labels do not match their draws")?;
        }
        let prepare = |(index, draw): (usize, &Draw)| {
            let mut stream = Stream::seed_from_u64(index as u64);
            let uniforms = (0..=draw.forms.len()).map(|_| stream.random_range(1e-9..1.0 - 1e-9));
            (self.transforms(draw), uniforms.collect::<Vec<f64>>())
        };
        let prepared: Vec<_> = self.draws.iter().enumerate().map(prepare).collect();
        let mut results = vec![initial; count * width];
        results.par_chunks_mut(CHUNK * width).enumerate().try_for_each(|(chunk, results)| {
            let ids = chunk * CHUNK..chunk * CHUNK + results.len() / width;
            let mut room = Default::default();
            for (index, (draw, (transforms, uniforms))) in
                self.draws.iter().zip(&prepared).enumerate()
            {
                control.check()?;
                let column = |(at, transform): (usize, &Transform)| {
                    transform.intervals(ids.clone().map(|id| table.row(id)[at]))
                };
                let intervals: Vec<_> = transforms.iter().enumerate().map(column).collect();
                for (id, out) in ids.clone().zip(results.chunks_mut(width)) {
                    let own = rows.labels.map(|labels| labels[index * count + id] as usize);
                    let interval = |column: usize| intervals[column][id - ids.start];
                    self.weigh(draw, (table.row(id), own), interval, uniforms, &mut room);
                    add(index, transforms, table.row(id), &room.1, out);
                }
            }
            Ok(())
        })?;
        Ok(results)
    }

    pub fn draws(&self) -> usize {
        self.draws.len()
    }

    /// Each row's log density under each draw.
    pub fn ln_densities(&self, rows: Rows, control: &Control) -> Result<Vec<f64>> {
        self.gather(rows, (self.draws(), 0.0), control, |draw, _, _, weighed, out| {
            out[draw] = weighed.ln_density;
        })
    }

    /// Each row's probability of each of `groups`, and then of a new cluster. `matches` has the
    /// group of each draw's clusters.
    pub fn assignments(
        &self,
        rows: Rows,
        matches: &[usize],
        groups: usize,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let clusters: usize = self.draws.iter().map(|draw| draw.clusters.len() - 1).sum();
        let is_matched = matches.len() == clusters && matches.iter().all(|&group| group < groups);
        require(is_matched, "the groups do not match the draws")?;
        self.gather(rows, (groups + 1, 0.0), control, |draw, _, _, weighed, out| {
            let own = &matches[self.draws[draw].first..][..weighed.shares.len() - 1];
            for (&group, share) in own.iter().chain([&groups]).zip(&weighed.shares) {
                out[group] += share / self.draws() as f64;
            }
        })
    }

    /// For each row, the mean of each missing number, and then the probability of each level of
    /// each missing category. The rest is 0.
    pub fn imputations(&self, rows: Rows, control: &Control) -> Result<Vec<f64>> {
        let size = self.settings.numeric.len();
        let width = size + self.settings.levels();
        self.gather(rows, (width, 0.0), control, |draw, transforms, row, weighed, out| {
            let (draw, shares) = (&self.draws[draw], weighed.shares.iter().enumerate());
            let shares = shares.filter(|(_, share)| **share > NEGLIGIBLE);
            let total = shares.clone().map(|(_, share)| share).sum::<f64>() * self.draws() as f64;
            for (slot, share) in shares.map(|(slot, share)| (slot, share / total)) {
                for x in weighed.completed.chunks(size + 1).skip(2 * slot).take(2) {
                    for at in (0..size).filter(|&at| row[at].is_nan()) {
                        out[at] += 0.5 * share * transforms[at].recorded(x[at + 1]);
                    }
                }
                for (place, levels) in self.categorical().filter(|(place, _)| row[*place].is_nan())
                {
                    let counts = &draw.clusters[slot].counts[levels.clone()];
                    for (level, out) in out[size..][levels].iter_mut().enumerate() {
                        *out += share * self.probability(draw, place, counts, level, 0.0);
                    }
                }
            }
        })
    }

    /// New rows, each from a draw of its own.
    pub fn simulate(
        &self,
        rows: usize,
        stream: &mut Stream,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let size = self.settings.numeric.len();
        let transforms: Vec<_> = self.draws.iter().map(|draw| self.transforms(draw)).collect();
        let (unknown, mut law): (Vec<_>, _) = ((1..=size).collect(), Conditional::default());
        let mut values = Vec::new();
        for _ in 0..rows {
            control.check()?;
            let index = stream.random_range(0..self.draws());
            let (draw, mut x) = (&self.draws[index], vec![0.0; size + 1]);
            let cluster =
                &draw.clusters[choose(draw.clusters.iter().map(|c| c.weights[0].ln()), stream)];
            x[0] = 1.0;
            cluster.component.condition(&x, &unknown, &mut law);
            law.fill(&unknown, &mut x, |_, mean, deviation| {
                mean + deviation * stream.sample::<f64, _>(StandardNormal)
            });
            values.extend(transforms[index].iter().zip(&x[1..]).map(|(t, &z)| t.recorded(z)));
            for (place, levels) in self.categorical() {
                let counts = &cluster.counts[levels];
                let of = |level| self.probability(draw, place, counts, level, 0.0).ln();
                values.push(choose((0..counts.len()).map(of), stream) as f64);
            }
        }
        Ok(values)
    }
}
