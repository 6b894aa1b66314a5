//! Progress and cancellation, shared between a computation and the thread that watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Control {
    stopped: AtomicBool,
    steps: AtomicU64,
}

impl Control {
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Long loops call this at least every few milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn advance(&self, steps: u64) {
        self.steps.fetch_add(steps, Relaxed);
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }
}
