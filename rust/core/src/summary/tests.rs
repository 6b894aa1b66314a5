//! The routes that the limits of size keep small problems from taking, against exact answers.

use proptest::prelude::*;
use rand::RngExt;

use super::draws::{Draws, distinct, thinned};
use super::loss::Terms;
use super::sampled::race;
use super::search::local_search;
use super::subsets::SubsetScores;
use super::{Loss, distances, search};
use crate::{Control, Error, random};

const LOSSES: [Loss; 2] = [Loss::Binder, Loss::VariationOfInformation];

/// Draws around three centres, in which each subject strays with probability `noise`.
fn noisy_draws(seed: u64, n: usize, count: usize, noise: f64) -> Vec<u8> {
    let stream = &mut random::stream(seed, 0);
    let centres: Vec<u8> = (0..3 * n).map(|_| stream.random_range(0..3)).collect();
    let mut labels = Vec::new();
    for _ in 0..count {
        let centre = [0, 0, 0, 1, 1, 2][stream.random_range(0..6)];
        for &label in &centres[centre * n..][..n] {
            labels.push(if stream.random_bool(noise) { stream.random_range(0..5) } else { label });
        }
    }
    labels
}

fn expected_loss(draws: Draws<u8>, labels: &[u32], loss: Loss) -> f64 {
    let distances = distances(draws, labels, loss, &Control::default()).unwrap();
    distances.iter().sum::<f64>() / distances.len() as f64
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_local_search_reaches_the_exact_optimum(seed: u64, n in 6..=12usize, noise in 0.0..0.7) {
        let labels = noisy_draws(seed, n, 40, noise);
        let control = &Control::default();
        let all = distinct(Draws::new(&labels, n).unwrap(), control).unwrap();
        for loss in LOSSES {
            let scores = SubsetScores::new(&all, &Terms::new(loss, n));
            let found = local_search(&all, loss, usize::MAX, control).unwrap();
            prop_assert!(scores.score(&found) < scores.score(&scores.optimum()) + 1e-12);
        }
    }

    #[test]
    fn thinned_weights_sum_to_one(seed: u64, most in 1..50usize) {
        let labels = noisy_draws(seed, 6, 200, 0.1);
        let all = distinct(Draws::new(&labels, 6).unwrap(), &Control::default()).unwrap();
        let kept = thinned(&all, most);
        prop_assert!(kept.len() <= most);
        prop_assert!((kept.iter().map(|draw| draw.weight).sum::<f64>() - 1.0).abs() < 1e-12);
    }
}

#[test]
fn a_race_on_few_draws_and_subjects_ends_close_to_the_best_draw() {
    let labels = noisy_draws(1, 3000, 300, 0.1);
    let (draws, control) = (Draws::new(&labels, 3000).unwrap(), &Control::default());
    let all = distinct(draws, control).unwrap();
    for loss in LOSSES {
        let [rough, exact] = [1 << 22, usize::MAX].map(|work| {
            let winner = race(&all, loss, work, control).unwrap()[0];
            expected_loss(draws, &super::draws::widened(winner.labels), loss)
        });
        assert!(exact <= rough && rough < 1.01 * exact, "{rough} against {exact}");
    }
}

#[test]
fn a_search_with_little_memory_still_ends_close_to_the_full_one() {
    let labels = noisy_draws(2, 300, 400, 0.2);
    let (draws, control) = (Draws::new(&labels, 300).unwrap(), &Control::default());
    let all = distinct(draws, control).unwrap();
    for loss in LOSSES {
        let [none, little, full] = [1, 40_000, usize::MAX].map(|counts| {
            expected_loss(draws, &local_search(&all, loss, counts, control).unwrap(), loss)
        });
        assert!(full <= little && little < 1.01 * full && little < none);
    }
}

#[test]
fn a_stopped_search_says_so() {
    let labels = noisy_draws(3, 50, 10, 0.2);
    let control = Control::default();
    control.stop();
    let result = search(Draws::new(&labels, 50).unwrap(), Loss::Binder, &control);
    assert!(matches!(result, Err(Error::Interrupted)));
}
