//! Newton's search for a point of a survival function, kept inside a bracket.

#[derive(Clone, Copy)]
pub struct Root {
    pub at: f64,
    bracket: (f64, f64),
    reach: f64,
    /// A last step must be this small beside the tail's probability, and beside the first reach.
    precision: f64,
    tolerance: f64,
    pub is_found: bool,
}

impl Root {
    pub fn new(at: f64, reach: f64, precision: f64) -> Self {
        Self {
            at,
            bracket: (f64::NEG_INFINITY, f64::INFINITY),
            reach,
            precision,
            tolerance: precision * reach,
            is_found: false,
        }
    }

    pub fn step(&mut self, target: f64, survival: f64, density: f64) {
        let excess = survival - target;
        if self.is_found || excess.is_nan() {
            self.is_found = true;
            return;
        }
        *if excess > 0.0 { &mut self.bracket.0 } else { &mut self.bracket.1 } = self.at;
        let (low, high) = self.bracket;
        let newton = self.at + excess / density;
        let is_bracketed = (high - low).is_finite();
        let is_near = is_bracketed || (newton - self.at).abs() <= self.reach;
        if is_near && (low..=high).contains(&newton) {
            // The error after a Newton step is about the square of the error before it.
            let error = excess.abs() / target.min(1.0 - target);
            self.is_found = error < 1e-7
                || (error < self.precision && (newton - self.at).abs() < self.tolerance);
            self.at = newton;
        } else if is_bracketed {
            self.at = 0.5 * (low + high);
            self.is_found = self.at <= low || self.at >= high;
        } else {
            self.at += self.reach.copysign(excess);
            self.reach *= 3.0;
        }
    }
}
