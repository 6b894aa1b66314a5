//! A list of [`Quad`]s, none of which straddles two cache lines.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::lanes::Quad;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(32))]
struct Aligned(Quad);

#[derive(Clone, Debug, Default)]
pub struct Quads(Vec<Aligned>);

impl Quads {
    /// New entries are zero.
    pub fn resize(&mut self, length: usize) {
        self.0.resize(length, Aligned::zeroed());
    }

    pub fn extend(&mut self, quads: impl IntoIterator<Item = Quad>) {
        self.0.extend(quads.into_iter().map(Aligned));
    }
}

impl Deref for Quads {
    type Target = [Quad];

    #[inline(always)]
    fn deref(&self) -> &[Quad] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Quads {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Quad] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
