//! Summaries that go through every pair of subjects.

use rayon::prelude::*;

use super::draws::{Draws, Label};
use crate::{Control, Result, vectorised};

/// Subjects whose histories stay in the cache while the others stream past.
const BLOCK: usize = 8;

/// Each subject's label in every draw, one subject after another.
fn histories<L: Label>(draws: Draws<L>, control: &Control) -> Result<Vec<L>> {
    const TILE: usize = 64;
    let count = draws.count();
    let mut histories = vec![L::default(); draws.n * count];
    histories.par_chunks_mut(TILE * count).enumerate().try_for_each(|(tile, histories)| {
        for draw in 0..count {
            let labels = &draws.row(draw)[tile * TILE..];
            for (history, &label) in histories.chunks_exact_mut(count).zip(labels) {
                history[draw] = label;
            }
        }
        control.check()
    })?;
    Ok(histories)
}

/// The number of places at which two histories agree.
#[inline(always)]
fn agreements<L: Label>(a: &[L], b: &[L]) -> u32 {
    let mut total = 0;
    // Narrow counters fill a vector best, and cannot overflow within one stretch.
    for (a, b) in a.chunks(1 << 15).zip(b.chunks(1 << 15)) {
        let mut count = 0u16;
        for (a, b) in a.iter().zip(b) {
            count += u16::from(a == b);
        }
        total += u32::from(count);
    }
    total
}

/// The n × n shares of draws in which two subjects are together.
pub fn coclustering<L: Label>(draws: Draws<L>, control: &Control) -> Result<Vec<f64>> {
    let (n, count) = (draws.n, draws.count());
    let histories = histories(draws, control)?;
    let history = |subject: usize| &histories[subject * count..][..count];
    let mut shares = vec![0.0; n * n];
    shares.par_chunks_mut(BLOCK * n).enumerate().try_for_each(|(block, rows)| {
        vectorised!(|_isa| for j in block * BLOCK..n {
            for (offset, row) in rows.chunks_exact_mut(n).enumerate() {
                let together = agreements(history(block * BLOCK + offset), history(j));
                row[j] = f64::from(together) / count as f64;
            }
        });
        control.check()
    })?;
    for start in (0..n).step_by(BLOCK) {
        control.check()?;
        for j in 0..start {
            (start..n.min(start + BLOCK)).for_each(|i| shares[i * n + j] = shares[j * n + i]);
        }
    }
    Ok(shares)
}

/// Each draw's summed Binder distance to all draws, up to a constant and a positive factor.
/// Subjects × draws must be below 2³¹.
pub(super) fn binder_totals<L: Label>(draws: Draws<L>, control: &Control) -> Result<Vec<i64>> {
    let count = draws.count();
    let histories = histories(draws, control)?;
    let zeros = || vec![0i64; count];
    let add_subject = |mut totals: Vec<i64>, subject: usize| {
        let (earlier, own) = histories[..(subject + 1) * count].split_at(subject * count);
        let mut costs = vec![0i32; count];
        vectorised!(|_isa| for other in earlier.chunks_exact(count) {
            let together = agreements(own, other) as usize;
            if together > 0 && together < count {
                let joining = (count as i64 - 2 * together as i64) as i32;
                for ((cost, a), b) in costs.iter_mut().zip(own).zip(other) {
                    *cost += joining & -i32::from(a == b);
                }
            }
        });
        totals.iter_mut().zip(costs).for_each(|(total, cost)| *total += i64::from(cost));
        control.check().map(|()| totals)
    };
    let partial = (0..draws.n).into_par_iter().try_fold(zeros, add_subject);
    partial.try_reduce(zeros, |a, b| Ok(a.iter().zip(b).map(|(a, b)| a + b).collect()))
}
