//! The band of a quantity that has a value in each draw.

/// The quantiles `tail` and 1 − `tail` of values that come with weights, as (value, weight).
pub fn weighted_band(values: &mut [(f64, f64)], tail: f64) -> [f64; 2] {
    let total: f64 = values.iter().map(|(_, weight)| weight).sum();
    [tail, 1.0 - tail].map(|probability| {
        let (mut rest, mut wanted, mut mass) = (&mut *values, probability * total, total);
        while rest.len() > 1 {
            // With weights nearly equal, the first guess leaves only a short stretch to search.
            let guess = (wanted / mass).clamp(0.06, 0.94) * rest.len() as f64;
            let middle = (guess as usize).clamp(1, rest.len() - 1);
            rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
            let (low, high) = rest.split_at_mut(middle);
            let below: f64 = low.iter().map(|(_, weight)| weight).sum();
            (rest, wanted, mass) = if wanted <= below {
                (low, wanted, below)
            } else {
                (high, wanted - below, mass - below)
            };
        }
        rest[0].0
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_band_leaves_the_asked_weight_in_each_tail() {
        let mut stream = crate::random::stream(1, 0);
        for count in [1, 2, 7, 500] {
            let mut values: Vec<_> =
                (0..count).map(|_| (stream.random(), stream.random::<f64>().powi(5))).collect();
            let band = weighted_band(&mut values, 0.1);
            let mass = |keep: &dyn Fn(f64) -> bool| {
                values.iter().filter(|pair| keep(pair.0)).map(|pair| pair.1).sum::<f64>()
            };
            for (limit, probability) in band.into_iter().zip([0.1, 0.9]) {
                let wanted = probability * mass(&|_| true);
                assert!(
                    mass(&|value| value < limit) <= wanted
                        && wanted <= mass(&|value| value <= limit)
                );
            }
        }
    }
}
