//! Moves of the clusters' weights and parameters, with the subjects' labels summed out.
//!
//! Labels pin overlapping clusters in place, so that a sweep changes them by steps of 1/√n. With no
//! similarity, a cluster's weight is Gamma(size − discount), and given the weights and parameters
//! the labels are independent. So clusters can split, merge and trade members at the price of the
//! mixture's likelihood alone, by moves that keep a pair's moments (Richardson and Green, 1997).
//!
//! Only clusters whose weight is above a floor take part, with their members. The moves treat them
//! as free to be empty, and all are undone if the labels that are then drawn leave one so.

use rand::RngExt;
use rand_distr::{Exp1, Gamma, StandardNormal};

use super::clustering::Clustering;
use crate::cohesion::Cohesion;
use crate::math::LnSum;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::dot;
use crate::math::special::{LN_SQRT_TAU, ln_gamma, ln_sum_exp};
use crate::random::Stream;
use crate::response::{Components, State};
use crate::{Control, Result, vectorised};

/// Each holds a number for each subject.
const MOST_COMPONENTS: usize = 32;

/// A split's contrast is normal, with a length of about one of these.
const CONTRAST_LENGTHS: [f64; 3] = [0.9, 2.0, 5.0];

/// A pair is seldom tried once its contrast is longer than this.
const OVERLAP: f64 = 5.0;

#[derive(Default)]
struct Component {
    weight: f64,
    parameters: Vec<f64>,
    ln_prior: f64,
    likelihoods: Vec<Quad>,
}

/// Two components as their union and their difference.
#[derive(Clone)]
struct Pair {
    weight: f64,
    whole: Vec<f64>,
    /// The second's share of the weight.
    logit: f64,
    contrast: Vec<f64>,
}

impl Pair {
    fn share(&self) -> f64 {
        (1.0 + (-self.logit).exp()).recip()
    }

    fn balance(&self) -> f64 {
        self.share() * (1.0 - self.share())
    }

    /// The chance that a move of this pair is tried.
    fn closeness(&self) -> f64 {
        (1.0 + (dot(&self.contrast, &self.contrast) / OVERLAP.powi(2)).powi(2)).recip()
    }
}

struct Mixture<'c> {
    law: Box<dyn Components + 'c>,
    cohesion: &'c mut Cohesion,
    components: Vec<Component>,
    /// Room for a proposal.
    spare: Vec<Component>,
    ln_likelihood: f64,
    floor: f64,
    discount: f64,
    /// The number of clusters that take no part, and of all subjects.
    bystanders: usize,
    subjects: usize,
}

/// Makes about this many attempts for each cluster whose weight is at least `floor`.
pub fn update(
    state: &mut Clustering,
    response: &mut dyn State,
    (attempts, floor): (usize, f64),
    stream: &mut Stream,
    control: &Control,
) -> Result<()> {
    let (Some(discount), Some(mut law)) = (state.cohesion.discount(), response.components()) else {
        return Ok(());
    };
    let (mut parameters, mut weights) = (Vec::new(), Vec::new());
    let mut labels_of = vec![None; state.patches.span()];
    for (slot, ids) in state.patches.occupied() {
        let gamma = Gamma::new(ids.len() as f64 - discount, 1.0);
        let (weight, own) = (gamma.map_or(0.0, |g| stream.sample(g)), law.of_cluster(slot, stream));
        if weight >= floor {
            weights.push((weight, own));
        } else {
            labels_of[slot] = Some(parameters.len() as u32);
            parameters.push(own);
        }
    }
    if !(1..=MOST_COMPONENTS).contains(&weights.len()) {
        return Ok(());
    }
    let slots = state.patches.slots();
    let members: Vec<u32> = (0..slots.len() as u32)
        .filter(|&id| labels_of[slots[id as usize] as usize].is_none())
        .collect();
    law.select(&members);
    let mut mixture = Mixture {
        law,
        cohesion: &mut state.cohesion,
        components: Vec::new(),
        spare: Vec::new(),
        ln_likelihood: 0.0,
        floor,
        discount,
        bystanders: parameters.len(),
        subjects: slots.len(),
    };
    mixture.components = weights.into_iter().map(|(w, own)| mixture.component(w, own)).collect();
    mixture.components.iter_mut().for_each(|each| each.evaluate(&*mixture.law));
    mixture.ln_likelihood = ln_likelihood(mixture.components.iter());
    let mut has_changed = false;
    for _ in 0..attempts * MOST_COMPONENTS {
        let place = stream.random_range(0..MOST_COMPONENTS);
        if place < mixture.components.len() {
            control.check()?;
            has_changed |= match stream.random_range(0..4) {
                0 => mixture.split(place, stream),
                1 => mixture.merge(place, stream),
                _ => mixture.trade(place, stream),
            };
        }
    }
    let Some(drawn) = has_changed.then(|| mixture.labels(members.len(), stream)).flatten() else {
        return Ok(());
    };
    let (first, mut drawn) = (parameters.len() as u32, drawn.into_iter());
    let label = |&slot: &u32| {
        labels_of[slot as usize].unwrap_or_else(|| first + drawn.next().unwrap_or_default())
    };
    let labels: Vec<u32> = slots.iter().map(label).collect();
    parameters.extend(mixture.into_parameters());
    state.patches.relabel(&labels);
    state.refresh(&mut []);
    response.adopt(&state.patches, &parameters);
    Ok(())
}

impl Component {
    fn evaluate(&mut self, law: &dyn Components) {
        law.likelihoods(&self.parameters, &mut self.likelihoods);
    }
}

fn ln_likelihood<'c>(components: impl Iterator<Item = &'c Component>) -> f64 {
    let parts: Vec<_> = components.map(|each| (each.weight, &each.likelihoods[..])).collect();
    let unit = parts.iter().map(|part| part.0).sum::<f64>().recip();
    vectorised!(|isa| {
        let mut sum = LnSum::new(isa);
        for block in 0..parts[0].1.len() {
            let mut total = isa.splat(0.0);
            for (weight, likelihoods) in &parts {
                total = isa.load(likelihoods[block]).mul_add(*weight, total);
            }
            sum.add_split((total * unit, isa.splat(0.0)));
        }
        sum.total().sum()
    })
}

impl Mixture<'_> {
    fn into_parameters(self) -> Vec<Vec<f64>> {
        self.components.into_iter().map(|each| each.parameters).collect()
    }

    /// Its prior is a density of the weight's logarithm. The weights' total never changes.
    fn component(&mut self, weight: f64, parameters: Vec<f64>) -> Component {
        let ln_prior = match weight >= self.floor {
            true => self.law.ln_prior(&parameters) - self.discount * weight.ln(),
            false => f64::NEG_INFINITY,
        };
        Component { weight, parameters, ln_prior, ..self.spare.pop().unwrap_or_default() }
    }

    /// The two components, and the log Jacobian of making them.
    fn parts(&mut self, pair: &Pair) -> (Vec<Component>, f64) {
        let share = pair.share();
        let ([first, second], ln_jacobian) = self.law.split(&pair.whole, share, &pair.contrast);
        let parts = [(1.0 - share, first), (share, second)];
        (parts.map(|(share, own)| self.component(share * pair.weight, own)).into(), ln_jacobian)
    }

    /// One component and another at random, with their pair and its log Jacobian, if they are to be tried.
    fn choose_pair(&self, first: usize, stream: &mut Stream) -> Option<([usize; 2], Pair, f64)> {
        let count = Some(self.components.len()).filter(|&count| count > 1)?;
        let places = [first, (first + stream.random_range(1..count)) % count];
        let [a, b] = places.map(|at| &self.components[at]);
        let weight = a.weight + b.weight;
        let (whole, contrast) = self.law.merge([&a.parameters, &b.parameters], b.weight / weight);
        let pair = Pair { weight, whole, logit: (b.weight / a.weight).ln(), contrast };
        let (_, ln_jacobian) = self.law.split(&pair.whole, pair.share(), &pair.contrast);
        (stream.random::<f64>() < pair.closeness()).then_some((places, pair, ln_jacobian))
    }

    /// The largest logit with which both parts of this weight stay above the floor.
    fn reach(&self, weight: f64) -> f64 {
        (weight / self.floor - 1.0).max(1.0).ln()
    }

    /// What a split adds to its log odds, beside the components' own priors and the likelihood.
    /// `merged` is the number of components before it.
    fn ln_split_odds(&mut self, pair: &Pair, merged: usize) -> f64 {
        let (size, squares) = (pair.contrast.len() as f64, dot(&pair.contrast, &pair.contrast));
        let ln_densities = CONTRAST_LENGTHS.iter().map(|length| {
            let variance = length * length / size;
            -0.5 * squares / variance - size * (0.5 * variance.ln() + LN_SQRT_TAU)
        });
        let ln_proposal = ln_sum_exp(ln_densities)
            - (CONTRAST_LENGTHS.len() as f64 * 2.0 * self.reach(pair.weight)).ln();
        let opening = self.cohesion.opening(self.bystanders + merged, self.subjects);
        (opening * pair.closeness() / merged as f64).ln()
            - ln_gamma(1.0 - self.discount)
            - ln_proposal
    }

    fn split(&mut self, place: usize, stream: &mut Stream) -> bool {
        let (count, size) = (self.components.len(), self.law.size());
        let Component { weight, ref parameters, .. } = self.components[place];
        if count == MOST_COMPONENTS || self.reach(weight) <= 0.0 {
            return false;
        }
        let length = CONTRAST_LENGTHS[stream.random_range(0..CONTRAST_LENGTHS.len())];
        let deviation = length / (size as f64).sqrt();
        let pair = Pair {
            weight,
            whole: parameters.clone(),
            logit: self.reach(weight) * stream.random_range(-1.0..1.0),
            contrast: (0..size).map(|_| deviation * normal(stream)).collect(),
        };
        let (parts, ln_jacobian) = self.parts(&pair);
        let ln_odds = ln_jacobian + self.ln_split_odds(&pair, count);
        self.replace(&[place], parts, ln_odds, stream)
    }

    fn merge(&mut self, place: usize, stream: &mut Stream) -> bool {
        let Some((places, pair, ln_jacobian)) = self.choose_pair(place, stream) else {
            return false;
        };
        let ln_odds = -ln_jacobian - self.ln_split_odds(&pair, self.components.len() - 1);
        let whole = self.component(pair.weight, pair.whole);
        self.replace(&places, vec![whole], ln_odds, stream)
    }

    /// A random step of a pair's share and contrast. The data fix its higher moments best, so the
    /// contrast grows as the shares become uneven.
    fn trade(&mut self, place: usize, stream: &mut Stream) -> bool {
        let Some((places, from, ln_before)) = self.choose_pair(place, stream) else { return false };
        let (mut to, size) = (from.clone(), from.contrast.len() as f64);
        let step = 2.5 * from.weight.powf(-0.2 * stream.random::<f64>());
        to.logit += step * normal(stream);
        let growth = (from.balance() / to.balance()).powf(0.35 * stream.random::<f64>());
        let members = from.weight * (from.balance() * to.balance()).sqrt();
        let deviation = 9.0 * stream.random::<f64>() / (size * (1.0 + members)).sqrt();
        for value in &mut to.contrast {
            *value = growth * (growth * *value + deviation * normal(stream));
        }
        let (parts, ln_after) = self.parts(&to);
        let ln_odds = ln_after - ln_before
            + 2.0 * size * growth.ln()
            + (to.closeness() / from.closeness()).ln();
        self.replace(&places, parts, ln_odds, stream)
    }

    /// Accepts or rejects new components in place of some.
    fn replace(
        &mut self,
        places: &[usize],
        mut new: Vec<Component>,
        mut ln_odds: f64,
        stream: &mut Stream,
    ) -> bool {
        ln_odds += new.iter().map(|each| each.ln_prior).sum::<f64>();
        ln_odds -= places.iter().map(|&at| self.components[at].ln_prior).sum::<f64>();
        let mut is_accepted = ln_odds.is_finite();
        if is_accepted {
            new.iter_mut().for_each(|each| each.evaluate(&*self.law));
            let kept = self.components.iter().enumerate().filter(|(at, _)| !places.contains(at));
            let proposed = ln_likelihood(kept.map(|(_, each)| each).chain(&new));
            is_accepted = -stream.sample::<f64, _>(Exp1) < ln_odds + proposed - self.ln_likelihood;
            if is_accepted {
                self.ln_likelihood = proposed;
                let mut place = 0..;
                let is_replaced = |_: &mut _| place.next().is_some_and(|at| places.contains(&at));
                self.spare.extend(self.components.extract_if(.., is_replaced));
                self.components.append(&mut new);
            }
        }
        self.spare.append(&mut new);
        is_accepted
    }

    /// Each member's component, unless one is left empty.
    fn labels(&self, members: usize, stream: &mut Stream) -> Option<Vec<u32>> {
        let mut labels = Vec::with_capacity(members + LANES);
        let mut sums = vec![[0.0; LANES]; self.components.len()];
        vectorised!(|isa| for block in 0..members.div_ceil(LANES) {
            let (mut total, mut label) = (isa.splat(0.0), isa.splat(0.0));
            for (each, sum) in self.components.iter().zip(&mut sums) {
                total = isa.load(each.likelihoods[block]).mul_add(each.weight, total);
                *sum = total.quad();
            }
            let target = total * std::array::from_fn::<f64, LANES, _>(|_| stream.random());
            for sum in &sums[..sums.len() - 1] {
                label += target.below(*sum).select(0.0, 1.0);
            }
            labels.extend(label.quad().map(|label| label as u32));
        });
        labels.truncate(members);
        let seen = labels.iter().fold(0u32, |seen, label| seen | 1 << label);
        (seen.count_ones() as usize == self.components.len()).then_some(labels)
    }
}

fn normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}
