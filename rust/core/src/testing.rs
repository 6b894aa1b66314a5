//! Assertions that the unit tests share.

/// A Kolmogorov–Smirnov test of independent draws against `cdf`, at the level 1e-5.
pub fn assert_follows(mut draw: impl FnMut() -> f64, cdf: impl Fn(f64) -> f64) {
    const DRAWS: usize = 20_000;
    let mut ranks: Vec<f64> = (0..DRAWS).map(|_| cdf(draw())).collect();
    ranks.sort_by(f64::total_cmp);
    let limit = 2.47 / (DRAWS as f64).sqrt();
    for (index, rank) in ranks.iter().enumerate() {
        assert!((rank - index as f64 / DRAWS as f64).abs() < limit);
    }
}
