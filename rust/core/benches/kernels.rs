//! The kernels of one update, for four clusters and four covariates: `cargo bench -p partita-core`.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use partita_core::cohesion::{Cohesion, Process};
use partita_core::math::lanes::{Isa, LANES};
use partita_core::math::matrix::{Matrix, Vector, standard_normal};
use partita_core::partition::Partition;
use partita_core::random::stream;
use partita_core::response::collapsed::base::Base;
use partita_core::response::collapsed::{Conjugate, Held};
use partita_core::score::{Gains, Term};
use partita_core::similarity::Similarity;
use partita_core::table::Table;
use partita_core::vectorised;
use partita_core::weights::{Joins, Weights};
use serde_json::json;

const SUBJECTS: usize = 2000;

fn table(width: usize, value: impl Fn(f64) -> f64) -> Table {
    let normals = standard_normal(SUBJECTS * width, &mut stream(1, 0));
    Table::new(normals.iter().copied().map(value).collect::<Vec<_>>(), width, None).unwrap()
}

fn partition(clusters: usize) -> Partition {
    Partition::from_labels(&(0..SUBJECTS).map(|id| (id % clusters) as u32).collect::<Vec<_>>())
}

fn terms() -> Vec<(&'static str, Term)> {
    let similarity = |settings, table| {
        serde_json::from_value::<Similarity>(settings).unwrap().term(table).unwrap()
    };
    let column = json!({"mean": 0.0, "kappa": 0.25, "scale": 0.25, "power": 1.0, "complete": true});
    let normal = json!({"columns": vec![column; 4], "shape": 2.0, "copies": 1});
    let levels = vec![json!({"levels": 2, "power": 1.0}); 4];
    let dirichlet = json!({"columns": levels, "concentration": 0.5, "copies": 1});
    let compactness = json!({
        "decay": "exp", "lam": 0.5, "alpha": 1.0, "power": 1.0,
        "continuous": 4, "binary": 0, "binary_weight": 1.0, "squared": false,
    });
    let (mean, precision) = (Vector::zeros(5), Matrix::identity(5, 5));
    let base = Base { mean: mean.clone(), precision, shape: Some(2.0), scale: 1.0 };
    let conjugate = Arc::new(Conjugate::new(base, SUBJECTS));
    vec![
        ("normal", similarity(json!({"normal_columns": normal}), table(4, |z| z))),
        ("dirichlet", similarity(json!({"dirichlet": dirichlet}), table(4, |z| (z > 0.0).into()))),
        ("compactness", similarity(json!({"compactness": compactness}), table(4, |z| z))),
        ("conjugate", Term { score: conjugate.clone(), table: table(6, |z| z) }),
        ("held", Term { score: Arc::new(Held::new(conjugate, mean)), table: table(6, |z| z) }),
    ]
}

fn scores(criterion: &mut Criterion) {
    let partition = partition(LANES);
    for (name, term) in terms() {
        let (mut bank, mut gains) = (term.bank(1), Gains::default());
        partition.occupied().for_each(|(slot, ids)| term.rebuild(&mut bank, slot, ids));
        let subject = term.table.subject(0);
        gains.reset(1, Some(0));
        let mut group = criterion.benchmark_group(name);
        group.bench_function("gains", |bencher| {
            bencher.iter(|| term.score.gains(&bank, black_box(subject), &mut gains));
        });
        group.bench_function("rough gains", |bencher| {
            bencher.iter(|| term.score.rough_gains(&bank, black_box(subject), &mut gains));
        });
        group.bench_function("move there and back", |bencher| {
            let there_and_back = [[-1.0, 1.0, 0.0, 0.0], [1.0, -1.0, 0.0, 0.0]];
            bencher.iter(|| {
                there_and_back.map(|signs| term.score.shift(bank.block_mut(0), subject, signs))
            });
        });
        group.bench_function("rebuild from 500 members", |bencher| {
            bencher.iter(|| term.rebuild(&mut bank, 0, partition.members(0)));
        });
    }
}

fn weights(criterion: &mut Criterion) {
    let (mut joins, mut weights) = (Joins::default(), Weights::default());
    joins.refresh(&partition(LANES - 1), &mut Cohesion::new(&Process::Uniform), SUBJECTS);
    weights.gains.reset(1, Some(0));
    criterion.bench_function("estimate and choose", |bencher| {
        bencher.iter(|| {
            vectorised!(|isa| weights.estimate(isa, black_box(&joins), 0, 1.0));
            weights.choose(black_box(0.1), 0)
        });
    });
    criterion.bench_function("exp of ln", |bencher| {
        bencher.iter(|| vectorised!(|isa| isa.splat(black_box(0.3)).ln().exp().quad()));
    });
}

criterion_group!(kernels, scores, weights);
criterion_main!(kernels);
