//! Work in pieces of a fixed size, so that results do not depend on the threads.

use rayon::prelude::*;

use crate::{Control, Result};

const CHUNK: usize = 32;

/// Maps stretches of `items` on the current pool's threads or, outside a pool, on this one.
pub(super) fn map_chunks<T: Sync, U: Send>(
    items: &[T],
    size: usize,
    map: impl Fn(&[T]) -> Vec<U> + Sync + Send,
) -> Vec<U> {
    match rayon::current_thread_index() {
        Some(_) => items.par_chunks(size).flat_map_iter(map).collect(),
        None => items.chunks(size).flat_map(map).collect(),
    }
}

/// Maps short stretches of `items` on all threads, until asked to stop.
pub(super) fn in_chunks<T: Sync, U: Send>(
    items: &[T],
    control: &Control,
    map: impl Fn(&[T]) -> Vec<U> + Sync,
) -> Result<Vec<U>> {
    let mapped =
        map_chunks(items, CHUNK, |chunk| control.check().map_or(Vec::new(), |()| map(chunk)));
    control.check().map(|()| mapped)
}
