//! A prior on partitions with a family for their runs.

use std::sync::Arc;

use serde::Deserialize;

use super::axis::{Axis, PartitionPrior};
use super::data::Data;
use super::families;
use super::segment::Segment;
use crate::Result;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub partition: PartitionPrior,
    pub segment: families::Settings,
}

pub struct Model {
    pub axis: Axis,
    pub segment: Box<dyn Segment>,
}

impl Model {
    pub fn new(data: Arc<Data>, settings: Settings) -> Result<Self> {
        let segment = settings.segment.build(&data)?;
        Ok(Self { axis: Axis::new(data, settings.partition)?, segment })
    }

    /// The number of distinct values, m.
    pub fn size(&self) -> usize {
        self.axis.size()
    }
}
