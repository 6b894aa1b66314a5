//! The labels that Python stores, in any of their widths.

use crate::partition::Partition;
use crate::{Error, Result};

/// Stored labels, one draw after another, with the number of subjects.
#[derive(Clone, Copy)]
pub enum Labels<'l> {
    Narrow(&'l [u8], usize),
    Medium(&'l [u16], usize),
    Wide(&'l [u32], usize),
}

macro_rules! with_draw {
    ($labels:expr, $index:expr, |$draw:ident| $body:expr) => {
        match $labels {
            Labels::Narrow(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
            Labels::Medium(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
            Labels::Wide(all, count) => {
                let $draw = &all[$index * count..][..count];
                $body
            }
        }
    };
}

impl Labels<'_> {
    #[inline]
    pub fn at(self, index: usize, subject: usize) -> usize {
        with_draw!(self, index, |draw| draw[subject] as usize)
    }

    /// The subjects whose label is wanted.
    pub fn members(self, index: usize, is_wanted: impl Fn(usize) -> bool) -> Vec<u32> {
        with_draw!(self, index, |draw| (0..)
            .zip(draw)
            .filter(|(_, own)| is_wanted(**own as usize))
            .map(|(id, _)| id)
            .collect())
    }

    /// The numbers of draws and of subjects.
    pub fn shape(self) -> (usize, usize) {
        match self {
            Self::Narrow(all, count) => (all.len() / count.max(1), count),
            Self::Medium(all, count) => (all.len() / count.max(1), count),
            Self::Wide(all, count) => (all.len() / count.max(1), count),
        }
    }

    /// Fails unless the draw has this many labels.
    pub fn partition(self, index: usize, count: usize) -> Result<Partition> {
        with_draw!(self, index, |draw| {
            let is_bounded = count <= draw.len()
                && draw.iter().max().is_some_and(|&top| top as usize + 1 == count);
            let partition = is_bounded.then(|| Partition::from_labels(draw));
            let whole = partition.filter(|partition| partition.clusters() == count);
            whole.ok_or_else(|| {
                Error::Invalid("a draw's labels do not match its number of clusters".into())
            })
        })
    }
}
