//! Log likelihoods of draws: of all the data, and of each row given the others.

use super::draws::{Draw, Draws};
use super::model::Model;
use super::segment::Row;
use super::threads::in_chunks;
use crate::error::require;
use crate::math::special::ln_sum_exp;
use crate::{Control, Result};

/// For each draw, the log density of all responses.
pub fn totals(model: &Model, draws: &Draws, control: &Control) -> Result<Vec<f64>> {
    in_chunks(&draws.each(), control, |draws| {
        draws.iter().map(|draw| model.segment.ln_likelihood(draw)).collect()
    })
}

/// For each draw and each of `rows`, which ascend, the log density of its response given the
/// other responses and the partition of the other values.
pub fn by_row(model: &Model, draws: &Draws, rows: &[Row], control: &Control) -> Result<Vec<f64>> {
    let known = rows.last().is_none_or(|row| row.value < model.size());
    require(known && rows.is_sorted_by_key(|row| row.value), "rows must ascend in x")?;
    let of_draw = |draw: &Draw| {
        let mut values = Vec::with_capacity(rows.len());
        while let (Some(first), Ok(())) = (rows.get(values.len()), control.check()) {
            let (run, done) = (draw.holding(first.value), values.len());
            let (start, end) = draw.run(run);
            let inside = &rows[done..rows.partition_point(|row| row.value < end)];
            values.extend(model.segment.left_out(draw, run, inside));
            for (&row, value) in inside.iter().zip(&mut values[done..]) {
                let is_at_edge = row.value == start || row.value + 1 == end;
                if is_at_edge && model.axis.data.totals[row.value].count == 1.0 {
                    *value = over_places(model, draw, row);
                }
            }
        }
        values
    };
    in_chunks(&draws.each(), control, |draws| draws.iter().flat_map(of_draw).collect())
}

/// An untied row at the edge of a run could as well be in the run to its left, in the run to its
/// right, or alone.
fn over_places(model: &Model, draw: &Draw, row: Row) -> f64 {
    let (axis, value) = (&model.axis, row.value);
    let is_alone = draw.run(draw.holding(value)) == (value, value + 1);
    let left = value.checked_sub(1).map(|before| draw.holding(before));
    let right = (value + 1 < model.size()).then(|| draw.holding(value + 1));
    // Each place's run, its span without the row, and the boundary that the row then lies beside.
    let left = left.map(|run| (run, (draw.run(run).0, value), value + 1));
    let right = right.map(|run| (run, (value + 1, draw.run(run).1), value));
    let opening = axis.opening(draw.ends.len() - usize::from(is_alone));
    let opening = opening * axis.gap_weight(value) * axis.gap_weight(value + 1);
    // The log weight of each place before the response is seen, and its log density there.
    let mut places = vec![(opening.ln(), model.segment.alone(row))];
    for (run, without, cut) in left.into_iter().chain(right) {
        let (factor, density) = model.segment.joined(draw, run, without, row);
        let size = (without.1 - without.0) as f64;
        places.push(((axis.gap_weight(cut) * size / (size + 1.0)).ln() + factor, density));
    }
    ln_sum_exp(places.iter().map(|place| place.0 + place.1))
        - ln_sum_exp(places.iter().map(|place| place.0))
}
