//! The likelihood given each cluster's parameters, with every latent value integrated out.

use super::stopping::{self, ByOutcome, OUTCOMES, Stopping};
use crate::math::LnSum;
use crate::math::lanes::{F4, Isa, LaneSet, Quad};
use crate::math::matrix;
use crate::random::Stream;
use crate::response::collapsed::base::Sampler;
use crate::response::families::{Family, Latent, Noise, Observed};
use crate::score::{Bank, Cell, CellMut, Gains, Score};
use crate::table::Members;
use crate::vectorised;

const SCALE: usize = 0;
const SLANT: usize = 1;
const SKEW: usize = 2;
const SPREAD: usize = 3;
/// The chance of each outcome of an event, where subjects may stop.
const CHANCES: usize = 4;
/// The coefficients, ψ if there is one, and the noise's standard deviation.
const PARAMETERS: usize = CHANCES + OUTCOMES;

// A row is its design values and then these.
/// The two values of its [`Observed`].
pub const OBSERVED: usize = 0;
pub const OFFSET: usize = 2;
/// Its subject's random effect, in units of the noise.
pub const EFFECT: usize = 3;
pub const TAIL: usize = 4;

pub struct Instantiated<F> {
    pub family: F,
    pub prior: Sampler,
    pub stopping: Option<Stopping>,
}

/// A bank for clusters of `size` parameters.
pub fn bank(size: usize, blocks: usize) -> Bank {
    Bank::new(PARAMETERS + size, blocks)
}

pub fn set<F: Family>(mut cell: CellMut, parameters: &[f64]) {
    let spread = parameters[parameters.len() - 1].max(1e-100);
    let skew = if F::HAS_SKEW { parameters[parameters.len() - 2] } else { 0.0 };
    cell.write(SCALE, [(skew * skew + spread * spread).sqrt(), skew / spread, skew, spread]);
    cell.write(PARAMETERS, parameters.iter().copied());
}

pub fn parameters(cell: Cell, size: usize) -> impl Iterator<Item = f64> {
    (0..size).map(move |index| cell[PARAMETERS + index])
}

pub fn set_chances(mut cell: CellMut, chances: &[f64]) {
    cell.write(CHANCES, chances.iter().copied());
}

pub fn chances(cell: Cell) -> ByOutcome {
    std::array::from_fn(|outcome| cell[CHANCES + outcome])
}

/// Four clusters' chances of one outcome.
#[inline(always)]
pub fn chance<S: Isa>(isa: S, block: &[Quad], outcome: usize) -> F4<S> {
    isa.load(block[CHANCES + outcome]).max(1e-50)
}

pub fn noise(cell: Cell) -> Noise {
    Noise { skew: cell[SKEW], spread: cell[SPREAD] }
}

/// x′β in one cluster.
#[inline(always)]
pub fn regression(cell: Cell, x: &[f64]) -> f64 {
    x.iter().enumerate().map(|(index, value)| cell[PARAMETERS + index] * value).sum()
}

/// A row's record, and the location of its latent value in one cluster.
#[inline(always)]
pub fn locate(cell: Cell, row: &[f64]) -> (Observed, f64) {
    let (x, tail) = row.split_at(row.len() - TAIL);
    (
        [tail[OBSERVED], tail[OBSERVED + 1]],
        regression(cell, x) + tail[OFFSET] + cell[SPREAD] * tail[EFFECT],
    )
}

/// A row's law in four clusters, given an effect in units of the noise.
#[inline(always)]
pub fn latent<S: Isa>(isa: S, block: &[Quad], x: &[f64], offset: f64, effect: f64) -> Latent<S> {
    let shift = isa.load(block[SPREAD]).mul_add(effect, offset);
    let location = matrix::linear_form(isa, &block[PARAMETERS..], x) + shift;
    Latent { location, scale: isa.load(block[SCALE]).max(1e-100), slant: isa.load(block[SLANT]) }
}

/// A row's law in one cluster under four effects.
#[inline(always)]
pub fn shifted<S: Isa>(cell: Cell, location: f64, effects: F4<S>) -> Latent<S> {
    let (isa, noise) = (effects.isa(), noise(cell));
    let scale = (noise.skew * noise.skew + noise.spread * noise.spread).sqrt();
    Latent {
        location: effects.mul_add(noise.spread, location),
        scale: isa.splat(scale),
        slant: isa.splat(noise.skew / noise.spread),
    }
}

/// A row's law with an effect of this variance integrated out.
#[inline(always)]
pub fn widened<S: Isa>(isa: S, block: &[Quad], latent: Latent<S>, variance: f64) -> Latent<S> {
    let (skew, spread) =
        (isa.load(block[SKEW]), isa.load(block[SPREAD]).max(1e-100) * (1.0 + variance).sqrt());
    Latent { scale: skew.mul_add(skew, spread * spread).sqrt(), slant: skew / spread, ..latent }
}

impl<F: Family> Instantiated<F> {
    fn width(&self) -> usize {
        self.prior.size() - 1 - usize::from(F::HAS_SKEW) + TAIL
    }

    #[inline(always)]
    fn add_row<S: Isa>(&self, isa: S, block: &[Quad], row: &[f64], sum: &mut LnSum<S>) {
        let (x, tail) = row.split_at(row.len() - TAIL);
        let law = latent(isa, block, x, tail[OFFSET], tail[EFFECT]);
        let observed = [tail[OBSERVED], tail[OBSERVED + 1]];
        let earlier = self.stopping.map(|_| *sum);
        if earlier.is_some() {
            *sum = LnSum::new(isa);
        }
        self.family.add_ln_likelihood(observed, law, sum);
        if let Some(earlier) = earlier {
            let gap = std::mem::replace(sum, earlier);
            let chances = [chance(isa, block, 0), chance(isa, block, 1), chance(isa, block, 2)];
            stopping::add_ln_likelihood(observed, gap, chances, sum);
        }
    }

    /// The log likelihood of a subject's rows in four clusters.
    #[inline(always)]
    pub fn ln_likelihood<S: Isa>(&self, isa: S, block: &[Quad], subject: &[f64]) -> F4<S> {
        let (mut sum, mut rest) = (LnSum::new(isa), subject);
        while let Some((row, later)) = rest.split_at_checked(self.width()) {
            self.add_row(isa, block, row, &mut sum);
            rest = later;
        }
        sum.total()
    }
}

impl<F: Family> Score for Instantiated<F> {
    fn fields(&self) -> usize {
        PARAMETERS + self.prior.size()
    }

    /// The parameters do not follow from the members. A lane never used gets a scale, or every row
    /// would lie far in its tail, where likelihoods take their slow path.
    fn rebuild(&self, mut cell: CellMut, _: Members) {
        if cell[SCALE] == 0.0 {
            cell[SCALE] = 1.0;
        }
    }

    fn shift(&self, _: &mut [Quad], _: &[f64], _: Quad) -> LaneSet {
        LaneSet::default()
    }

    fn gains(&self, bank: &Bank, subject: &[f64], gains: &mut Gains) {
        vectorised!(|isa| for (block, gain) in gains.over(bank) {
            gain.add(self.ln_likelihood(isa, block, subject));
        });
    }

    fn ln_score(&self, cell: Cell, members: Members) -> f64 {
        let block: Vec<Quad> = (0..self.fields()).map(|field| [cell[field]; 4]).collect();
        vectorised!(|isa| {
            let mut sum = LnSum::new(isa);
            for row in members.rows() {
                self.add_row(isa, &block, members.table.row(row), &mut sum);
            }
            sum.total().quad()[0]
        })
    }

    fn is_instantiated(&self) -> bool {
        true
    }

    fn draw_from_prior(&self, mut cell: CellMut, stream: &mut Stream) {
        if let Some(stopping) = self.stopping {
            cell.write(CHANCES, stopping.draw([0.0; OUTCOMES], stream));
        }
        let (mut stack, mut heap) = ([0.0; 32], Vec::new());
        let parameters = stack.get_mut(..self.prior.size()).unwrap_or_else(|| {
            heap.resize(self.prior.size(), 0.0);
            &mut heap
        });
        self.prior.draw(parameters, stream);
        set::<F>(cell, parameters);
    }
}
