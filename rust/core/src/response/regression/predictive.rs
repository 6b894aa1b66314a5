//! A regression's law for new rows, under each stored draw.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::stopping::{GOING, OUTCOMES};
use super::subject::History;
use super::{Regression, Rows, instantiated};
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::dot;
use crate::math::mixture::Kernel;
use crate::partition::Partition;
use crate::random::Stream;
use crate::response::families::{Family, Latent};
use crate::response::{Drawn, Law, Predictive, Quantity};
use crate::score::{Bank, Score};
use crate::unknowns::Unknowns;
use crate::{Control, vectorised};

impl<F: Family> Regression<F> {
    pub(super) fn drawn(
        &self,
        unknowns: Unknowns,
        clusters: &Partition,
        mut stream: Stream,
    ) -> Drawn {
        let (conjugate, size, blocks) =
            (self.conjugate_under(&unknowns), self.size(), clusters.blocks());
        let collapsed = (!self.keeps_parameters()).then(|| {
            let (table, mut bank) =
                (self.net_rows(unknowns.get("shared")), Bank::new(conjugate.fields(), blocks));
            (0..blocks * LANES).for_each(|slot| {
                conjugate.rebuild(bank.cell_mut(slot), table.members(clusters.members(slot)))
            });
            bank
        });
        let (mut parameters, mut reported) =
            (instantiated::bank(size, blocks), unknowns.get("parameters").to_vec());
        for slot in reported.len() / size..=clusters.clusters() {
            let law = collapsed
                .as_ref()
                .map_or_else(|| conjugate.prior(), |bank| conjugate.posterior(bank.cell(slot)));
            reported.resize((slot + 1) * size, 0.0);
            law.sampler().draw(&mut reported[slot * size..], &mut stream);
        }
        // Spare lanes repeat the new cluster, so that no weight of 0 meets a value that is not finite.
        for slot in 0..blocks * LANES {
            instantiated::set::<F>(
                parameters.cell_mut(slot),
                &reported[slot.min(clusters.clusters()) * size..][..size],
            );
        }
        reported.truncate(clusters.clusters() * size);
        if let Some(prior) = self.stopping {
            let (of_new, stored) =
                (prior.draw([0.0; OUTCOMES], &mut stream), unknowns.get("stopping"));
            let chances = |slot| stored.as_chunks::<OUTCOMES>().0.get(slot).unwrap_or(&of_new);
            for slot in 0..blocks * LANES {
                instantiated::set_chances(parameters.cell_mut(slot), chances(slot));
            }
            let each = reported.chunks_exact(size).enumerate();
            reported = each.flat_map(|(slot, own)| [own, chances(slot)].concat()).collect();
        }
        Drawn {
            unknowns,
            parameters,
            collapsed,
            reported,
            shock: stream.sample(StandardNormal),
            seed: stream.random(),
        }
    }
}

/// Rescales the places of the shares from `first` on, whose weights were multiplied by the chance
/// of there being another event. The law is then conditional on one.
fn restore_total(law: &mut Law, first: usize) {
    let Law { places, shares, .. } = law;
    let before: f64 = shares[first..].iter().map(|share| share.weight).sum();
    let start = shares.get(first).map_or(0, |share| share.places.start);
    let unit = before / places[start..].iter().flat_map(|places| places.weight).sum::<f64>();
    for share in &mut shares[first..] {
        let places = &mut places[share.places.clone()];
        share.weight = unit * places.iter().flat_map(|places| places.weight).sum::<f64>();
        let sampled: f64 = places.iter().flat_map(|places| places.sampled_weight).sum();
        let sampled_unit = share.weight / sampled.max(f64::MIN_POSITIVE);
        for places in places {
            places.weight = places.weight.map(|weight| weight * unit);
            places.sampled_weight = places.sampled_weight.map(|weight| weight * sampled_unit);
        }
    }
}

pub struct NewRows<'m, F> {
    pub(super) model: &'m Regression<F>,
    pub(super) draws: &'m [Drawn],
    pub(super) rows: Rows,
}

impl<F: Family> NewRows<'_, F> {
    #[inline(always)]
    fn offset(&self, drawn: &Drawn, row: usize) -> f64 {
        let known = self.rows.known_offset(row);
        let Some(shared) = self.model.shared_of(&self.rows) else { return known };
        let coefficients = drawn.unknowns.get("shared");
        let mut unseen = shared.unseen_variance(row, coefficients);
        if unseen > 0.0 {
            unseen = (unseen * drawn.unknowns.get("occasion_variance")[0]).sqrt() * drawn.shock;
        }
        known + shared.offset(row, coefficients) + unseen
    }

    #[inline(always)]
    fn locate_with(
        &self,
        isa: impl Isa,
        law: &mut Law,
        first: usize,
        row: usize,
        x: &[f64],
        subject: Option<usize>,
    ) {
        let [error, stretch] = self
            .rows
            .offset
            .as_ref()
            .map_or([0.0, 1.0], |table| [table.row(row)[1], table.row(row)[2]]);
        let (mut history, may_stop) = (History::new(self.model), self.model.stopping.is_some());
        let known = self.rows.known_offset(row);
        for share in &law.shares[first..] {
            let drawn = &self.draws[share.draw];
            let (offset, mut effect, mut variance) = (self.offset(drawn, row), 0.0, 0.0);
            let loadings = (self.model.loaded(drawn).zip(self.rows.effects.as_ref()))
                .map(|(loaded, table)| loaded.loadings_of(table.row(row)));
            let mut active = None;
            match (subject, loadings) {
                (None, Some(loadings)) => variance = dot(&loadings, &loadings),
                (Some(subject), _) if loadings.is_some() || may_stop => {
                    let weights = law.places[share.places.start].weight;
                    let lane = weights.iter().position(|&weight| weight > 0.0).unwrap_or(0);
                    let cell = drawn.parameters.cell(share.first_block * LANES + lane);
                    history.read(subject, drawn, None);
                    let standing = history.standing(drawn, cell, &mut drawn.stream_for(subject));
                    effect = dot(&loadings.unwrap_or_default(), &standing.effects);
                    active = Some(isa.splat(standing.active.max(1e-100)));
                }
                _ => {}
            }
            for (block, places) in (share.first_block..).zip(&mut law.places[share.places.clone()])
            {
                let parameters = drawn.parameters.block(block);
                let mut sampled = instantiated::latent(isa, parameters, x, offset, effect);
                if variance > 0.0 {
                    sampled = instantiated::widened(isa, parameters, sampled, variance);
                }
                let [location, scale, shape] = match &drawn.collapsed {
                    Some(bank) => {
                        let [location, scale, df] =
                            self.model.conjugate.predictive(isa, bank.block(block), x);
                        [location + offset, scale, df]
                    }
                    None => [
                        sampled.location,
                        sampled.scale,
                        self.model.family.shape(sampled.slant, known),
                    ],
                };
                (places.location, places.scale, places.shape) =
                    ((location * stretch).quad(), (scale * stretch).quad(), shape.quad());
                places.sampled_location =
                    sampled.location.mul_add(stretch, error * drawn.shock).quad();
                places.sampled_scale = (sampled.scale * stretch).quad();
                if may_stop {
                    let chance = active.unwrap_or(instantiated::chance(isa, parameters, GOING));
                    places.weight = (chance * places.weight).quad();
                    places.sampled_weight = (chance * places.sampled_weight).quad();
                }
            }
        }
        if may_stop {
            restore_total(law, first);
        }
    }

    #[inline(always)]
    fn evaluate_with<S: Isa>(&self, isa: S, law: &mut Law, quantity: Quantity) {
        let (family, is_collapsed) = (&self.model.family, !self.model.keeps_parameters());
        let has_own = !F::OWN.is_empty();
        for share in &law.shares {
            let own = if has_own { self.draws[share.draw].unknowns.get(F::OWN) } else { &[] };
            for places in &mut law.places[share.places.clone()] {
                let slant = if is_collapsed { isa.splat(0.0) } else { isa.load(places.shape) };
                let latent = |location: Quad, scale: Quad| Latent {
                    location: isa.load(location),
                    scale: isa.load(scale),
                    slant,
                };
                let (integrated, sampled) = (
                    latent(places.location, places.scale),
                    latent(places.sampled_location, places.sampled_scale),
                );
                let sampled_value = match quantity {
                    Quantity::Mean => family.mean(sampled, own),
                    Quantity::Survival(value) => family.survival(value, sampled, own),
                    Quantity::MeanBeyond(value) => match family.recording() {
                        Some(recording) => recording.mean_beyond(value, sampled),
                        None => isa.splat(f64::NAN),
                    },
                };
                let value = match quantity {
                    Quantity::Survival(value) if is_collapsed => Kernel::Student.survival(
                        (value - integrated.location) / integrated.scale,
                        isa.load(places.shape),
                    ),
                    _ if places.location == places.sampled_location => sampled_value,
                    Quantity::Survival(value) => family.survival(value, integrated, own),
                    Quantity::Mean => family.mean(integrated, own),
                    Quantity::MeanBeyond(_) => sampled_value,
                };
                (places.value, places.sampled_value) = (value.quad(), sampled_value.quad());
            }
        }
    }
}

impl<F: Family> Predictive for NewRows<'_, F> {
    fn rows(&self) -> usize {
        self.rows.design.rows()
    }

    fn law(&self) -> Law {
        Law::new(if self.model.keeps_parameters() { F::KERNEL } else { Kernel::Student })
    }

    fn locate(&self, law: &mut Law, first: usize, row: usize, subject: Option<usize>) {
        vectorised!(|isa| self.locate_with(isa, law, first, row, self.rows.x(row), subject));
    }

    fn evaluate(&self, law: &mut Law, quantity: Quantity) {
        vectorised!(|isa| self.evaluate_with(isa, law, quantity));
    }

    fn quantiles(&self, law: &mut Law, probabilities: &[f64], out: &mut [f64]) {
        self.model.family.quantiles(law, probabilities, out);
    }

    fn densities(&self, law: &mut Law, grid: &[f64], out: &mut [f64], control: &Control) {
        self.model.family.densities(law, grid, out, control);
    }

    fn events(
        &self,
        draw: usize,
        subjects: &[(usize, usize)],
        waited: &[f64],
        window: f64,
        control: &Control,
        out: &mut [f64],
    ) {
        self.simulate(&self.draws[draw], subjects, waited, window, control, out);
    }
}
