//! The running sums of all clusters under one score, laid out across vector lanes.

use std::ops::{Index, IndexMut, Range};

use crate::math::lanes::{LANES, LaneSet, Quad};
use crate::math::quads::Quads;

/// The cluster in slot `s` keeps its fields in lane `s % 4` of block `s / 4`.
#[derive(Clone, Debug, Default)]
pub struct Bank {
    fields: usize,
    quads: Quads,
}

impl Bank {
    pub fn new(fields: usize, blocks: usize) -> Self {
        let mut quads = Quads::default();
        quads.resize(fields * blocks);
        Self { fields, quads }
    }

    pub fn append(&mut self, other: &Self) {
        self.fields = other.fields;
        self.quads.extend(other.quads.iter().copied());
    }

    pub fn part(&self, blocks: Range<usize>) -> Self {
        let mut part = Self::new(self.fields, blocks.len());
        part.quads
            .copy_from_slice(&self.quads[blocks.start * self.fields..blocks.end * self.fields]);
        part
    }

    pub fn copy_cell(&mut self, from: usize, to: usize) {
        for field in 0..self.fields {
            let value = self.cell(from)[field];
            self.cell_mut(to)[field] = value;
        }
    }

    pub fn slots(&self) -> usize {
        self.quads.len() / self.fields * LANES
    }

    /// Makes room for at least `blocks` blocks, and returns the slots that are new.
    pub fn grow(&mut self, blocks: usize) -> Range<usize> {
        let before = self.quads.len() / self.fields;
        self.quads.resize(self.fields * blocks.max(before));
        before * LANES..blocks * LANES
    }

    #[inline(always)]
    pub(super) fn quads_and_fields(&self) -> (&[Quad], usize) {
        (&self.quads, self.fields)
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> &[Quad] {
        &self.quads[block * self.fields..][..self.fields]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, block: usize) -> &mut [Quad] {
        &mut self.quads[block * self.fields..][..self.fields]
    }

    #[inline]
    pub fn cell(&self, slot: usize) -> Cell<'_> {
        Cell { block: self.block(slot / LANES), lane: slot % LANES }
    }

    #[inline]
    pub fn cell_mut(&mut self, slot: usize) -> CellMut<'_> {
        CellMut::new(self.block_mut(slot / LANES), slot % LANES)
    }
}

/// One cluster's fields.
#[derive(Clone, Copy)]
pub struct Cell<'b> {
    block: &'b [Quad],
    lane: usize,
}

pub struct CellMut<'b> {
    block: &'b mut [Quad],
    lane: usize,
}

impl<'b> CellMut<'b> {
    #[inline]
    pub fn new(block: &'b mut [Quad], lane: usize) -> Self {
        Self { block, lane }
    }

    #[inline]
    pub fn view(&self) -> Cell<'_> {
        Cell { block: self.block, lane: self.lane }
    }

    pub fn clear(&mut self) {
        self.block.iter_mut().for_each(|quad| quad[self.lane] = 0.0);
    }

    /// Writes `values` to consecutive fields.
    pub fn write(&mut self, first: usize, values: impl IntoIterator<Item = f64>) {
        for (quad, value) in self.block[first..].iter_mut().zip(values) {
            quad[self.lane] = value;
        }
    }
}

impl Index<usize> for Cell<'_> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, field: usize) -> &f64 {
        &self.block[field][self.lane % LANES]
    }
}

impl Index<usize> for CellMut<'_> {
    type Output = f64;
    #[inline(always)]
    fn index(&self, field: usize) -> &f64 {
        &self.block[field][self.lane % LANES]
    }
}

impl IndexMut<usize> for CellMut<'_> {
    #[inline(always)]
    fn index_mut(&mut self, field: usize) -> &mut f64 {
        &mut self.block[field][self.lane % LANES]
    }
}

/// The lanes whose sign is not zero, each with its sign.
#[inline(always)]
pub fn changed_lanes(signs: Quad) -> impl Iterator<Item = (usize, f64)> {
    let changed = (0..LANES).fold(0, |set, lane| set | u8::from(signs[lane] != 0.0) << lane);
    LaneSet(changed).map(move |lane| (lane, signs[lane]))
}
