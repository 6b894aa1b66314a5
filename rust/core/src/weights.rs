//! One subject's weight for each cluster, known within bounds that can be narrowed on demand.

use std::borrow::Cow;

use crate::cohesion::Cohesion;
use crate::math::lanes::{EXP_EXCESS, Isa, LANES};
use crate::math::quads::Quads;
use crate::partition::Partition;
use crate::score::{Bank, Gains, Score, Term};

/// [`Score::gains`] or [`Score::rough_gains`].
pub trait Rule: Fn(&(dyn Score + 'static), &Bank, &[f64], &mut Gains) {}
impl<F: Fn(&(dyn Score + 'static), &Bank, &[f64], &mut Gains)> Rule for F {}

/// The cohesion's weight for joining each slot: 0 for an empty slot other than the open one.
#[derive(Clone, Debug, Default)]
pub struct Joins(Quads);

impl Joins {
    /// For a partition that will have `subjects` subjects once this one has joined.
    pub fn refresh(&mut self, partition: &Partition, cohesion: &mut Cohesion, subjects: usize) {
        self.0.resize(partition.blocks());
        self.0.fill([0.0; LANES]);
        for (slot, ids) in partition.occupied() {
            self.set(slot, cohesion.joining(ids.len()));
        }
        self.set(partition.open(), cohesion.opening(partition.clusters(), subjects));
    }

    pub fn append(&mut self, other: &Self, factor: f64) {
        self.0.extend(other.0.iter().map(|joins| joins.map(|join| join * factor)));
    }

    #[inline]
    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn at(&self, slot: usize) -> f64 {
        self.0.as_flattened()[slot]
    }

    #[inline]
    pub fn set(&mut self, slot: usize, join: f64) {
        self.0.as_flattened_mut()[slot] = join;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Weights {
    pub gains: Gains,
    /// Upper bounds on the weights, over e^`ln_scale`.
    pub upper: Quads,
    pub ln_scale: f64,
    /// The sum of the upper bounds, and how much of it may not be there.
    pub total: f64,
    pub error: f64,
    /// How far below its upper bound each weight may be.
    doubt: Quads,
    /// Running sums of the upper bounds and of the doubts.
    sums: Vec<[f64; 2]>,
    part: Gains,
    settling: Vec<(usize, f64)>,
}

impl Weights {
    /// Makes the loosest gain exact, and the cheap ones that are nearly as loose.
    /// `own` is the subject's slot and id, if it is a member.
    /// `parts` are each term with its bank and the subject's rows; `rest` is any other, exact gain.
    pub fn settle<'r>(
        &mut self,
        parts: impl Iterator<Item = (&'r Term, &'r Bank, &'r [f64])>,
        is_cheap: impl Fn(usize) -> bool,
        members: impl Fn(usize) -> Cow<'r, [u32]>,
        own: Option<(usize, u32)>,
        rest: impl Fn(usize) -> f64,
    ) {
        let (loosest, mut settling) = (self.loosest(), std::mem::take(&mut self.settling));
        let doubt = self.doubt.as_flattened();
        let is_due = |&slot: &usize| {
            slot == loosest || (16.0 * doubt[slot] > doubt[loosest] && is_cheap(slot))
        };
        settling
            .extend((0..self.upper.len() * LANES).filter(is_due).map(|slot| (slot, rest(slot))));
        for (term, bank, rows) in parts {
            self.part.reset(self.upper.len(), own.map(|(slot, _)| slot));
            term.score.gains(bank, rows, &mut self.part);
            for &mut (slot, ref mut gain) in &mut settling {
                *gain += if self.part.slack(slot) == 0.0 {
                    self.part.upper(slot)
                } else {
                    let (ids, id) =
                        (members(slot), own.filter(|own| own.0 == slot).map(|own| own.1));
                    term.score.exact_gain(bank.cell(slot), term.table.members(&ids), rows, id)
                };
            }
        }
        settling.drain(..).for_each(|(slot, gain)| self.gains.settle(slot, gain));
        self.settling = settling;
    }

    /// Turns gains into weights. The subject's own cluster has the weight `staying`.
    #[inline(always)]
    pub fn exponentiate(&mut self, isa: impl Isa, joins: &Joins, staying: f64) {
        let mut top = isa.splat(f64::MIN);
        for (gain, &join) in self.gains.blocks.iter().zip(joins.0.iter()) {
            let join = isa.load(gain.signs).below(0.0).select(staying, join);
            top = join.above(0.0).select(gain.upper, f64::MIN).max(top);
        }
        self.fill::<false>(isa, joins, staying, top.largest());
    }

    /// The same with wider bounds, in a fraction of the time. Returns false if they overflow.
    #[inline(always)]
    pub fn estimate(&mut self, isa: impl Isa, joins: &Joins, own: usize, staying: f64) -> bool {
        self.fill::<true>(isa, joins, staying, self.gains.upper(own));
        self.total < 1e200 && staying > 1e-100
    }

    #[inline(always)]
    fn fill<const ROUGH: bool>(
        &mut self,
        isa: impl Isa,
        joins: &Joins,
        staying: f64,
        ln_scale: f64,
    ) {
        if self.upper.len() != joins.blocks() {
            self.upper.resize(joins.blocks());
            self.doubt.resize(joins.blocks());
        }
        let (mut total, mut error) = (isa.splat(0.0), isa.splat(0.0));
        let bounds = self.upper.iter_mut().zip(self.doubt.iter_mut());
        for ((gain, &join), (upper, doubt)) in
            self.gains.blocks.iter().zip(joins.0.iter()).zip(bounds)
        {
            let join = isa.load(gain.signs).below(0.0).select(staying, join);
            let (relative, slack) = (isa.load(gain.upper) - ln_scale, isa.load(gain.slack));
            let (weight, slack) = match ROUGH {
                true => (relative.exp_above() * join, slack + EXP_EXCESS),
                false => (relative.min(0.0).exp() * join, slack),
            };
            // e^(−slack) is at least 1 − slack.
            (*upper, *doubt) = (weight.quad(), (slack.min(1.0) * weight).quad());
            (total, error) = (total + weight, error + *doubt);
        }
        (self.ln_scale, self.total, self.error) = (ln_scale, total.sum(), error.sum());
    }

    /// The slot whose weight is least well known.
    pub fn loosest(&self) -> usize {
        let doubts = self.doubt.as_flattened().iter().copied().enumerate();
        doubts.fold((0, 0.0), |most, next| if next.1 > most.1 { next } else { most }).0
    }

    /// The slot that `uniform` selects, taking `first` first and then the rest in order, if it is
    /// the same for all weights within the bounds.
    #[inline(always)]
    pub fn choose(&mut self, uniform: f64, first: usize) -> Option<usize> {
        let (upper, doubt) = (self.upper.as_flattened(), self.doubt.as_flattened());
        let mut sums = [upper[first], doubt[first]];
        // Subtracting a large doubt leaves rounding errors in what is certain.
        let margin = 1e-12 * self.error;
        let is_passed =
            |[mass, error]: [f64; 2]| uniform * (self.total - error) + margin < mass - error;
        if is_passed(sums) {
            return Some(first);
        }
        // Counting the slots that fall short takes no branch, where a search would mispredict one.
        self.sums.resize(upper.len() + 1, [0.0; 2]);
        self.sums[0] = sums;
        let (target, mut short) = (uniform * self.total, 0);
        for (slot, ((upper, doubt), kept)) in
            upper.iter().zip(doubt).zip(&mut self.sums[1..]).enumerate()
        {
            let counted = f64::from(u8::from(slot != first));
            sums = [sums[0] + counted * upper, sums[1] + counted * doubt];
            (*kept, short) = (sums, short + usize::from(sums[0] <= target));
        }
        if self.error > 0.0 {
            let ([mass, error], &through) = (self.sums[short], self.sums.get(short + 1)?);
            let is_reached = mass + margin <= uniform * (self.total - (self.error - error));
            return (is_reached && is_passed(through)).then_some(short);
        }
        // Rounding can leave the target past the last slot, or on one with no weight.
        Some((0..upper.len()).take(short + 1).rfind(|&slot| upper[slot] > 0.0).unwrap_or(first))
    }
}
