//! Fewer weights that stand for many.

/// Keeps weights of `floor` or more, and a systematic sample of the rest, each at the floor
/// (Fearnhead and Clifford, 2003). Nothing in it is random.
pub struct Thinner {
    floor: f64,
    owed: f64,
}

impl Thinner {
    pub fn new(floor: f64) -> Self {
        Self { floor, owed: 0.5 * floor }
    }

    #[inline]
    pub fn keep(&mut self, weight: f64) -> Option<f64> {
        if weight >= self.floor {
            return (weight > 0.0).then_some(weight);
        }
        self.owed += weight;
        (self.owed >= self.floor).then(|| {
            self.owed -= self.floor;
            self.floor
        })
    }
}
