//! A training subject under a stored draw: its likelihood in each cluster, and its own effects.
//!
//! The effects are not stored. Their law is found by Laplace's method, which is exact for exact
//! Gaussian responses, and is corrected by importance sampling.

use super::Regression;
use super::effects::{Loaded, Normal, Packed, Small, add_outer};
use super::instantiated::{self, EFFECT, OBSERVED, OFFSET, TAIL, shifted};
use super::stopping::{self, DEPARTURE, GOING, LAPSE};
use crate::math::LnSum;
use crate::math::lanes::{Isa, LANES, Quad};
use crate::math::matrix::dot;
use crate::math::special::ln_sum_exp;
use crate::random::{Stream, choose};
use crate::response::families::{Family, Observed};
use crate::response::{Drawn, LeftOut};
use crate::score::{Cell, Score};
use crate::vectorised;

/// The step of the differences that give a row's slope and curvature, in units of the noise.
const STEP: f64 = 0.05;
const MOST_NEWTON_STEPS: usize = 30;

/// A subject in one cluster.
pub struct Standing {
    pub ln_likelihood: f64,
    /// The chance that it has not stopped.
    pub active: f64,
    /// A draw, given that it has not.
    pub effects: Small,
}

/// A subject's rows, as the instantiated likelihood reads them, with no effects.
pub struct History<'m, F> {
    model: &'m Regression<F>,
    subject: usize,
    values: Vec<f64>,
    /// Each row's record, location and loadings, in the cluster that was last looked at.
    located: Vec<(Observed, f64, Small)>,
}

impl<'m, F: Family> History<'m, F> {
    pub fn new(model: &'m Regression<F>) -> Self {
        Self { model, subject: 0, values: Vec::new(), located: Vec::new() }
    }

    fn width(&self) -> usize {
        self.model.rows.design.width() - 1 + TAIL
    }

    /// Reads a subject, with one `candidate` for its missing predictors, or else their means.
    pub fn read(&mut self, subject: usize, drawn: &Drawn, candidate: Option<usize>) {
        let (model, width) = (self.model, self.width());
        let (rows, own, shared) = (
            model.rows.design.rows_of(subject),
            drawn.unknowns.get(F::OWN),
            drawn.unknowns.get("shared"),
        );
        self.subject = subject;
        self.values.resize(rows.len() * width, 0.0);
        for (row, out) in rows.clone().zip(self.values.chunks_exact_mut(width)) {
            let (x, tail) = out.split_at_mut(width - TAIL);
            x.copy_from_slice(model.rows.x(row));
            [tail[OBSERVED], tail[OBSERVED + 1]] = model.family.observe(model.recorded(row), own);
            (tail[OFFSET], tail[EFFECT]) = (model.offset(&model.rows, row, shared), 0.0);
        }
        let (Some(missing), Some(candidate)) = (&model.missing, candidate) else { return };
        for line in missing.lines_of(rows.clone()) {
            let ((row, column), value) = (missing.place(line), missing.candidate(line, candidate));
            let out = &mut self.values[(row - rows.start) * width..];
            match (column.checked_sub(width - TAIL), model.shared_of(&model.rows)) {
                (Some(column), Some(table)) => {
                    out[width - TAIL + OFFSET] +=
                        table.slope(row, column, shared) * (value - table.table.row(row)[column]);
                }
                _ => out[column] = value,
            }
        }
    }

    /// What the rows of the subject that was read say of it, if it is in this cluster.
    pub fn standing(&mut self, drawn: &Drawn, cell: Cell, stream: &mut Stream) -> Standing {
        let (loaded, width) = (self.model.loaded(drawn), self.width());
        self.located.clear();
        for (row, values) in
            self.model.rows.design.rows_of(self.subject).zip(self.values.chunks_exact(width))
        {
            let (observed, location) = instantiated::locate(cell, values);
            let loadings = loaded.map_or(Small::default(), |loaded| loaded.loadings(row));
            self.located.push((observed, location, loadings));
        }
        let (ln_gaps, effects) = self.integrate(loaded, cell, stream);
        if self.model.stopping.is_none() {
            return Standing { ln_likelihood: ln_gaps, active: 1.0, effects };
        }
        let chances = instantiated::chances(cell);
        let last = self.located.last().map_or(GOING, |row| stopping::outcome(row.0));
        let ln_going =
            (self.located.len() - usize::from(last != GOING)) as f64 * chances[GOING].ln();
        let (ln_rest, active) = match last {
            GOING => (ln_gaps, chances[GOING] / (chances[GOING] + chances[LAPSE])),
            LAPSE => {
                self.located.pop();
                let ln_lapsed = chances[LAPSE].ln() + self.integrate(loaded, cell, stream).0;
                let ln_waiting = chances[GOING].ln() + ln_gaps;
                let ln_either = ln_sum_exp([ln_lapsed, ln_waiting].into_iter());
                (ln_either, (ln_waiting - ln_either).exp())
            }
            _ => (chances[DEPARTURE].ln() + ln_gaps, 0.0),
        };
        Standing { ln_likelihood: ln_going + ln_rest, active, effects }
    }

    /// The log likelihood of the located rows, and a draw of the effects given them.
    fn integrate(&self, loaded: Option<Loaded>, cell: Cell, stream: &mut Stream) -> (f64, Small) {
        let size = loaded.map_or(0, |loaded| loaded.effects.size());
        let (points, ln_weights) = vectorised!(|isa| self.sample_effects(isa, size, cell, stream));
        let ln_mean = ln_sum_exp(ln_weights.into_iter()) - (LANES as f64).ln();
        (ln_mean, points[choose(ln_weights.into_iter(), stream)])
    }

    /// Two opposite pairs of draws from the Laplace approximation, with their log weights.
    #[inline(always)]
    fn sample_effects<S: Isa>(
        &self,
        isa: S,
        size: usize,
        cell: Cell,
        stream: &mut Stream,
    ) -> ([Small; LANES], Quad) {
        let model = self.model;
        let (mut mode, mut law) =
            (Small::default(), Normal::new(size, Default::default(), Small::default()));
        for _ in 0..MOST_NEWTON_STEPS * size.min(1) {
            let (mut gram, mut moment) = (Packed::default(), Small::default());
            for &(observed, location, loadings) in &self.located {
                let (effect, mut sum) = (dot(&loadings, &mode), LnSum::new(isa));
                let around = isa.load([-STEP, 0.0, STEP, 0.0]) + effect;
                model.family.add_ln_likelihood(observed, shifted(cell, location, around), &mut sum);
                let [left, middle, right, _] = sum.total().quad();
                let curvature = ((2.0 * middle - left - right) / (STEP * STEP)).max(0.0);
                let target = (right - left) / (2.0 * STEP) + curvature * effect;
                add_outer(&mut gram, &loadings[..size], curvature);
                moment.iter_mut().zip(loadings).for_each(|(sum, loading)| *sum += target * loading);
            }
            law = Normal::new(size, gram, moment);
            let previous = std::mem::replace(&mut mode, law.at(Small::default()));
            let moved = |(_, _, loadings): &(_, _, Small)| {
                (dot(loadings, &mode) - dot(loadings, &previous)).abs()
            };
            if !model.has_latent_values() || self.located.iter().all(|row| moved(row) < 0.2) {
                break;
            }
        }
        let (first, second) = (law.shock(stream), law.shock(stream));
        let shocks = [first, first.map(|z| -z), second, second.map(|z| -z)];
        let (points, mut sum) = (shocks.map(|shock| law.at(shock)), LnSum::new(isa));
        for &(observed, location, loadings) in &self.located {
            let effects = isa.load(points.map(|point| dot(&loadings, &point)));
            model.family.add_ln_likelihood(observed, shifted(cell, location, effects), &mut sum);
        }
        let ln_ratio = |lane: usize| {
            0.5 * (dot(&shocks[lane], &shocks[lane]) - dot(&points[lane], &points[lane]))
        };
        (points, (sum.total() + std::array::from_fn(ln_ratio) - law.ln_root_determinant()).quad())
    }
}

impl<F: Family> Regression<F> {
    pub(super) fn loaded<'s>(&'s self, drawn: &'s Drawn) -> Option<Loaded<'s>> {
        self.effects
            .as_ref()
            .map(|effects| Loaded { effects, root: drawn.unknowns.get("effect_root") })
    }

    pub(super) fn scorer<'s>(&'s self, drawn: &'s Drawn) -> LeftOut<'s> {
        if let Some(bank) = &drawn.collapsed {
            let (conjugate, table) = (
                self.conjugate_under(&drawn.unknowns),
                self.net_rows(drawn.unknowns.get("shared")),
            );
            return Box::new(move |subject, own, members, gains| {
                conjugate.gains(bank, table.subject(subject), gains);
                if gains.slack(own) > 0.0 {
                    let (ids, id) = (members(), Some(subject as u32));
                    gains.settle(
                        own,
                        conjugate.exact_gain(
                            bank.cell(own),
                            table.members(&ids),
                            table.subject(subject),
                            id,
                        ),
                    );
                }
            });
        }
        let (mut history, mut totals) = (History::new(self), Vec::<Quad>::new());
        let given = self.instantiated(&self.conjugate);
        let clusters = drawn.unknowns.get("parameters").len() / self.size();
        Box::new(move |subject, _, _, gains| {
            let rows = self.rows.design.rows_of(subject);
            let missing =
                self.missing.as_ref().filter(|missing| !missing.lines_of(rows.clone()).is_empty());
            let (candidates, blocks) =
                (missing.map_or(1, |missing| missing.candidates()), gains.blocks.len());
            let mut stream = drawn.stream_for(subject);
            totals.clear();
            for candidate in 0..candidates {
                history.read(subject, drawn, Some(candidate));
                vectorised!(|isa| for block in 0..blocks {
                    if self.effects.is_none() {
                        let block = drawn.parameters.block(block);
                        totals.push(given.ln_likelihood(isa, block, &history.values).quad());
                        continue;
                    }
                    let mut values = [0.0; LANES];
                    for (slot, value) in (block * LANES..=clusters).zip(&mut values) {
                        let cell = drawn.parameters.cell(slot);
                        *value = history.standing(drawn, cell, &mut stream).ln_likelihood;
                    }
                    totals.push(values);
                });
            }
            for slot in 0..blocks * LANES {
                let each =
                    totals[slot / LANES..].iter().step_by(blocks).map(|total| total[slot % LANES]);
                let mean = if candidates == 1 {
                    totals[slot / LANES][slot % LANES]
                } else {
                    ln_sum_exp(each) - (candidates as f64).ln()
                };
                gains.settle(slot, mean);
            }
        })
    }
}
