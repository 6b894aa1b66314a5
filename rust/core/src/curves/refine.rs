//! A grid for a series too long for every cut: even at first, then finer where boundaries gather.

use std::sync::Arc;

use super::grid::Grid;
use super::model::Model;
use super::recursion::Solution;
use crate::{Control, Result};

/// The most parts that one round makes of a cell.
const MOST_PARTS: usize = 4;
const MOST_ROUNDS: usize = 40;

#[derive(Clone, Copy, Debug)]
pub struct Refinement {
    /// A node that stands for other cuts may have at most this probability of being a boundary.
    pub most_probability: f64,
    pub most_nodes: usize,
}

/// Solves the model on `grid`, and again on finer ones until the limits of `refinement` are met.
pub fn solve(
    model: &Arc<Model>,
    mut grid: Grid,
    refinement: Refinement,
    control: &Control,
) -> Result<Solution> {
    let mut rounds = 0;
    loop {
        let solution = Solution::new(model.clone(), grid, control)?;
        let cuts = finer_cuts(&solution, refinement.most_probability);
        rounds += 1;
        let is_fine = cuts.len() == solution.grid.cuts.len();
        if is_fine || cuts.len() > refinement.most_nodes || rounds == MOST_ROUNDS {
            return Ok(solution);
        }
        grid = Grid::new(model, cuts)?;
    }
}

fn finer_cuts(solution: &Solution, most_probability: f64) -> Vec<usize> {
    let size = solution.model.size();
    let probability =
        |cut: usize| if cut.is_multiple_of(size) { 0.0 } else { solution.overview.boundaries[cut] };
    let mut cuts = vec![0];
    for cell in solution.grid.cuts.windows(2) {
        let excess = probability(cell[0]).max(probability(cell[1])) / most_probability;
        // Overshooting the need spares rounds that would each add a few nodes.
        let parts = if excess > 1.0 { (1.5 * excess).ceil() as usize } else { 1 };
        let parts = parts.min(MOST_PARTS).min(cell[1] - cell[0]);
        cuts.extend((1..=parts).map(|part| cell[0] + (cell[1] - cell[0]) * part / parts));
    }
    cuts
}
