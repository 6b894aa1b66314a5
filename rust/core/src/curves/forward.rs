//! The forward pass: G_k(t), the weight of all partitions of the values before t into k runs,
//! with the prior's α^k / k! included.
//!
//! No run is ever dropped for looking unlikely so far. What is dropped is a *state* (t, k), and
//! only when no continuation can revive it. All states at t share their continuations, and j more
//! runs multiply a state by α^j k! / (k + j)!. So one with more runs than the leading state never
//! gains on it, and one with fewer gains a factor of at most 1 + j / (k + 1) for each run fewer.

use super::grid::{Column, Grid};
use super::model::Model;
use super::threads::map_chunks;
use crate::error::require;
use crate::math::lanes::{Isa, LANES};
use crate::{Control, Result, vectorised};

/// The log of the largest share of the posterior that one dropped term can hold.
pub const LN_NEGLIGIBLE: f64 = -50.0;
/// The least share of a state that is kept, just clear of underflow.
pub const TINY: f64 = 1e-280;
/// On a partial grid, starts this far below the leading one are not looked at again.
const LN_HORIZON: f64 = -300.0;

/// The number of run weights that are kept. Beyond it memory grows only with the number of nodes.
const MOST_KEPT: usize = 1 << 22;

/// G_k(t) = `shares[k − fewest]` × e^`ln_scale`. Shares sum to one.
#[derive(Clone, Debug)]
pub struct State {
    pub ln_scale: f64,
    pub fewest: usize,
    /// The k of the largest share.
    pub leading: usize,
    pub shares: Vec<f64>,
}

impl State {
    const EMPTY: Self = Self { ln_scale: f64::MIN, fewest: 0, leading: 0, shares: Vec::new() };

    pub fn share(&self, k: usize) -> f64 {
        self.shares.get(k.wrapping_sub(self.fewest)).copied().unwrap_or(0.0)
    }

    /// Adds the states at `starts`, each times the weight of its run in the column.
    #[inline(always)]
    fn absorb(&mut self, isa: impl Isa, states: &[State], ln_weights: &[f64], ln_gain: f64) {
        let mut logs: Vec<f64> =
            states.iter().zip(ln_weights).map(|(s, w)| s.ln_scale + w).collect();
        let before = self.ln_scale;
        for (state, &log) in states.iter().zip(&logs) {
            if log > self.ln_scale {
                (self.ln_scale, self.leading) = (log, state.leading);
            }
        }
        let (mut fewest, mut past) = match self.shares.len() {
            0 => (usize::MAX, 0),
            len => (self.fewest, self.fewest + len),
        };
        for (state, log) in states.iter().zip(&mut logs) {
            *log -= self.ln_scale;
            let gain = self.leading.saturating_sub(state.fewest) as f64 * ln_gain;
            if *log + gain > LN_NEGLIGIBLE && *log > TINY.ln() {
                (fewest, past) =
                    (fewest.min(state.fewest), past.max(state.fewest + state.shares.len()));
            } else {
                *log = f64::MIN;
            }
        }
        exponentiate(isa, &mut logs);
        let mut shares = vec![0.0; past.saturating_sub(fewest)];
        if !self.shares.is_empty() {
            add_scaled(
                &mut shares[self.fewest - fewest..],
                &self.shares,
                (before - self.ln_scale).exp(),
            );
        }
        for (state, &weight) in states.iter().zip(&logs) {
            if weight > 0.0 {
                add_scaled(&mut shares[state.fewest - fewest..], &state.shares, weight);
            }
        }
        (self.fewest, self.shares) = (fewest, shares);
    }

    /// Counts the new run, and drops the k that cannot matter with `left` more nodes to come.
    fn close(&mut self, model: &Model, width: f64, left: usize) -> Result<()> {
        for (share, k) in self.shares.iter_mut().zip(self.fewest..) {
            *share /= (k + 1) as f64;
        }
        let total: f64 = self.shares.iter().sum();
        require(total.is_normal(), "the prior is too far from the data's scale to compute with")?;
        self.shares.iter_mut().for_each(|share| *share /= total);
        self.ln_scale += (total * width).ln() + model.axis.prior.alpha.ln();
        self.fewest += 1;
        let shares = &self.shares;
        let top = (0..shares.len()).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap_or(0);
        let floor = shares[top] * LN_NEGLIGIBLE.exp();
        let (mut first, mut gain) = (top, 1.0);
        for index in (0..top).rev() {
            gain *= 1.0 + left as f64 / (self.fewest + index + 1) as f64;
            if shares[index] > TINY && shares[index] * gain > floor {
                first = index;
            }
        }
        let last = shares.iter().rposition(|&share| share > floor).unwrap_or(top);
        (self.leading, self.fewest) = (self.fewest + top, self.fewest + first);
        self.shares = shares[first..=last].to_vec();
        Ok(())
    }
}

pub struct Forward {
    pub states: Vec<State>,
    /// The first start that was looked at, for each end.
    pub firsts: Vec<usize>,
    /// The first columns, kept to spare later passes as far as a fixed allowance goes.
    columns: Vec<Column>,
}

/// The number of columns held at once. It is fixed, so that sums do not depend on the threads.
pub const BATCH: usize = 32;

impl Forward {
    pub fn new(model: &Model, grid: &Grid, control: &Control) -> Result<Self> {
        let mut states = vec![State { ln_scale: 0.0, shares: vec![1.0], ..State::EMPTY }];
        let (mut firsts, mut first) = (vec![0], 0);
        let (mut kept, mut weights) = (Vec::new(), 0);
        let ln_gain = (grid.cuts.len() as f64).ln();
        while states.len() <= grid.last() {
            control.check()?;
            let known = states.len();
            let spans: Vec<_> =
                (known..grid.cuts.len()).take(BATCH).map(|end| (first, end)).collect();
            let columns = grid.columns(&spans);
            let absorb = |state: &mut State, states: &[State], ln_weights: &[f64]| {
                vectorised!(|isa| state.absorb(isa, states, ln_weights, ln_gain));
            };
            let from_known = |column: &Column| {
                let mut state = State::EMPTY;
                absorb(&mut state, &states[first..], &column.values);
                state
            };
            let batch = map_chunks(&columns, LANES, |some| some.iter().map(from_known).collect());
            for (mut state, column) in batch.into_iter().zip(&columns) {
                absorb(&mut state, &states[known..], &column.values[known - first..]);
                state.close(model, grid.width(column.end), grid.last() - column.end)?;
                states.push(state);
                firsts.push(first);
            }
            if let (false, Some(column)) = (grid.is_full(), columns.last()) {
                first = horizon(&states, column);
            }
            weights += columns.iter().map(|column| column.values.len()).sum::<usize>();
            if weights <= MOST_KEPT {
                kept.extend(columns);
            }
        }
        Ok(Self { states, firsts, columns: kept })
    }

    /// [`Grid::columns`], from memory where it can be.
    pub fn columns(&self, grid: &Grid, spans: &[(usize, usize)]) -> Vec<Column> {
        let recall = |&(first, end): &(usize, usize)| {
            let column = self.columns.get(end - 1)?;
            Some(Column { first, end, values: column.values[first - column.first..].to_vec() })
        };
        spans.iter().map(recall).collect::<Option<_>>().unwrap_or_else(|| grid.columns(spans))
    }

    pub fn ln_evidence(&self, model: &Model) -> f64 {
        self.states[self.states.len() - 1].ln_scale + model.axis.ln_normaliser()
    }
}

fn horizon(states: &[State], column: &Column) -> usize {
    let floor = states[column.end].ln_scale + LN_HORIZON;
    let alive = column.entries().find(|&(start, weight)| states[start].ln_scale + weight > floor);
    alive.map_or(column.first, |(start, _)| start)
}

#[inline(always)]
pub fn exponentiate(isa: impl Isa, values: &mut [f64]) {
    let (quads, rest) = values.as_chunks_mut::<LANES>();
    for quad in quads {
        *quad = isa.load(*quad).exp().quad();
    }
    for value in rest {
        *value = isa.splat(*value).exp().quad()[0];
    }
}

#[inline(always)]
pub fn add_scaled(sums: &mut [f64], values: &[f64], factor: f64) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value * factor;
    }
}
