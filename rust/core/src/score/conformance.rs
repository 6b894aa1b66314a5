//! What every [`Score`] must do: its increments agree with scores computed from scratch.
//!
//! A new score joins the suite by one line in [`similarities`] or [`likelihoods`].

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use super::{Gains, Term};
use crate::math::lanes::LANES;
use crate::math::matrix::{Matrix, Vector};
use crate::partition::Partition;
use crate::random::{Stream, stream};
use crate::response::collapsed::base::Base;
use crate::response::collapsed::{Conjugate, Held};
use crate::similarity::Similarity;
use crate::table::Table;

const SUBJECTS: usize = 60;
const SLOTS: usize = 7;

#[derive(Clone, Copy)]
enum Kind {
    Number,
    /// Few distinct values, so that rows repeat.
    Rounded,
    Flag,
    Level,
}
use Kind::*;

/// Only the first [`SUBJECTS`] are used. More rows switch on what scores keep for large data.
fn table(kinds: &[Kind], missing: f64, rows: usize, stream: &mut Stream) -> Table {
    let value = |&kind: &Kind| match kind {
        _ if stream.random_bool(missing) => f64::NAN,
        Number => stream.sample(StandardNormal),
        Rounded => stream.sample::<f64, _>(StandardNormal).round(),
        Flag => f64::from(2 * stream.random_range(0..2) - 1),
        Level => f64::from(stream.random_range(0..3)),
    };
    let values: Vec<f64> = kinds.iter().cycle().take(rows * kinds.len()).map(value).collect();
    Table::new(values, kinds.len(), None).unwrap()
}

fn similarities(is_complete: bool) -> Vec<(Value, Vec<Kind>)> {
    let mut cases = Vec::new();
    let columns_of_levels = json!([{"levels": 3, "power": 0.5}, {"levels": 3, "power": 2.0}]);
    for copies in [1, 2] {
        let column = |power| json!({"mean": 0.3, "kappa": 0.4, "scale": 0.7, "power": power, "complete": is_complete});
        let columns: Vec<_> = (0..11).map(|at| column(if at < 10 { 1.0 } else { -0.5 })).collect();
        cases.push((
            json!({"normal_columns": {"columns": columns, "shape": 2.5, "copies": copies}}),
            vec![Number; 11],
        ));
        let wishart = json!({"mean": [0.1, -0.2], "kappa": 0.3, "df": 3.5, "scale": [1.0, 0.3, 0.3, 2.0], "power": 0.7, "copies": copies});
        cases.push((json!({"wishart": wishart}), vec![Number; 2]));
        cases.push((
            json!({"dirichlet": {"concentration": 0.6, "copies": copies, "columns": columns_of_levels}}),
            vec![Level; 2],
        ));
    }
    for rule in ["entropy", "mismatches", "mean_mismatch"] {
        cases.push((
            json!({"categories": {"rule": rule, "columns": columns_of_levels}}),
            vec![Level; 2],
        ));
    }
    for rule in ["variance", "differences", "mean_difference"] {
        cases
            .push((json!({"spread": {"rule": rule, "powers": [0.4, 1.5]}}), vec![Number, Rounded]));
    }
    for (decay, alpha) in [
        ("exp", 1.0),
        ("exp", 0.5),
        ("exp", 1.7),
        ("exp", 2.0),
        ("tlogt", 1.0),
        ("tlog1p", 1.0),
        ("poly", 1.5),
    ] {
        for (kinds, binary) in [
            (vec![Number, Number, Flag, Flag], 2),
            (vec![Number], 0),
            (vec![Number; 5], 0),
            (vec![Rounded, Flag], 1),
        ] {
            // These two are infinite, or infinitely steep, at a cluster with no spread.
            if (decay == "tlogt" || alpha < 1.0) && (!is_complete || matches!(kinds[0], Rounded)) {
                continue;
            }
            for squared in [false, true] {
                let settings = json!({"decay": decay, "lam": 0.15, "alpha": alpha, "power": 0.8, "continuous": kinds.len() - binary, "binary": binary, "binary_weight": 0.7, "squared": squared});
                cases.push((json!({"compactness": settings}), kinds.clone()));
            }
        }
    }
    cases
}

fn likelihoods(starts: &[u32], stream: &mut Stream) -> Vec<Term> {
    let mut terms = Vec::new();
    for (size, spread, shape) in
        [(1, 2.0, Some(2.0)), (3, 1e7, Some(1.0)), (3, 1.0, None), (9, 0.5, Some(3.0))]
    {
        for starts in [None, Some(starts)] {
            let rows = starts.map_or(SUBJECTS, |starts| starts[SUBJECTS] as usize);
            let values: Vec<f64> =
                (0..rows * (size + 1)).map(|_| stream.sample(StandardNormal)).collect();
            let precision =
                (Matrix::identity(size, size) + Matrix::repeat(size, size, 0.2)) / spread;
            let base = Base { mean: Vector::repeat(size, 0.3), precision, shape, scale: 0.6 };
            let score = Arc::new(Conjugate::new(base, 10));
            let table = Table::new(values, size + 1, starts.map(Arc::from)).unwrap();
            if starts.is_none() && shape.is_some() {
                let held = Held::new(score.clone(), Vector::repeat(size, -0.4));
                terms.push(Term { score: Arc::new(held), table: table.clone() });
            }
            terms.push(Term { score, table });
        }
    }
    terms
}

fn from_scratch(term: &Term, ids: &[u32]) -> f64 {
    let mut bank = term.bank(1);
    term.rebuild(&mut bank, 0, ids);
    term.ln_score(&bank, 0, ids)
}

/// Moves subjects at random, checking every cluster's gain and score before each move.
fn conforms(name: &str, term: &Term, stream: &mut Stream) {
    let mut partition = Partition::new(SUBJECTS);
    let (mut bank, mut gains, mut rough) = (term.bank(2), Gains::default(), Gains::default());
    for _ in 0..600 {
        let subject = stream.random_range(0..SUBJECTS);
        let (own, rows) = (partition.slot_of(subject), term.table.subject(subject));
        gains.reset(2, own);
        term.score.gains(&bank, rows, &mut gains);
        rough.reset(2, own);
        term.score.rough_gains(&bank, rows, &mut rough);
        for slot in 0..SLOTS {
            let (ids, id) = (partition.members(slot), subject as u32);
            let without: Vec<u32> = ids.iter().copied().filter(|&other| other != id).collect();
            let expected = from_scratch(term, &[without.as_slice(), &[id]].concat())
                - from_scratch(term, &without);
            let tolerance = 1e-6 * (1.0 + expected.abs());
            for (upper, slack) in [&gains, &rough].map(|of| (of.upper(slot), of.slack(slot))) {
                assert!(
                    (upper - slack - tolerance..=upper + tolerance).contains(&expected),
                    "{name}: {expected} beyond {upper} - {slack}"
                );
            }
            if gains.slack(slot) > 0.0 {
                let exact = term.score.exact_gain(
                    bank.cell(slot),
                    term.table.members(ids),
                    rows,
                    (own == Some(slot)).then_some(id),
                );
                assert!((exact - expected).abs() < tolerance, "{name}: {exact} is not {expected}");
            }
            if let Some(pooled) = term.score.pooled() {
                let of_sums = pooled.ln_score_of(&mut pooled.sums(term.table.members(ids)));
                let error = of_sums - from_scratch(term, ids);
                assert!(
                    error.abs() < 1e-6 * (1.0 + of_sums.abs()),
                    "{name}: pooled is off by {error}"
                );
            }
            let (kept, fresh) = (term.ln_score(&bank, slot, ids), from_scratch(term, ids));
            assert!(
                (kept - fresh).abs() < 1e-6 * (1.0 + fresh.abs()),
                "{name}: {kept} is not {fresh}"
            );
        }
        if stream.random_bool(0.05) {
            term.score.tighten(bank.cell_mut(0), term.table.members(partition.members(0)));
        }
        // Low slots are large clusters, and high ones come and go.
        let to =
            ((stream.random::<f64>().powi(6) * SLOTS as f64) as usize).min(partition.span() - 1);
        if own != Some(to) {
            partition.assign(subject, to);
            for (slot, sign) in own.map(|own| (own, -1.0)).into_iter().chain([(to, 1.0)]) {
                let signs =
                    std::array::from_fn(|lane| if lane == slot % LANES { sign } else { 0.0 });
                let is_worn = term
                    .score
                    .shift(bank.block_mut(slot / LANES), rows, signs)
                    .any(|lane| lane == slot % LANES);
                if is_worn || partition.members(slot).is_empty() {
                    term.rebuild(&mut bank, slot, partition.members(slot));
                }
            }
        }
    }
}

#[test]
fn every_similarity_conforms_with_and_without_missing_values() {
    let mut stream = stream(1, 0);
    for (missing, rows) in [(0.0, SUBJECTS), (0.25, SUBJECTS), (0.0, 5000)] {
        for (settings, kinds) in similarities(missing == 0.0) {
            let similarity: Similarity = serde_json::from_value(settings.clone()).unwrap();
            let term = similarity.term(table(&kinds, missing, rows, &mut stream)).unwrap();
            conforms(&format!("{settings}, {missing} missing"), &term, &mut stream);
        }
    }
}

#[test]
fn the_conjugate_likelihood_conforms_for_single_and_grouped_rows() {
    let mut stream = stream(2, 0);
    let starts: Vec<u32> =
        (0..=SUBJECTS as u32).map(|subject| (0..subject).map(|before| before % 4).sum()).collect();
    for (index, term) in likelihoods(&starts, &mut stream).iter().enumerate() {
        conforms(&format!("likelihood {index}"), term, &mut stream);
    }
}
