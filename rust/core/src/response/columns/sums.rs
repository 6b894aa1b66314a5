//! Each cluster's sums over all columns, relevant or not, which follow the partition.

use super::Columns;
use crate::math::matrix::packed_len;
use crate::partition::Partition;
use crate::table::Table;
use crate::vectorised;

const NOWHERE: u32 = u32::MAX;

#[derive(Clone)]
pub struct Cluster {
    /// Σ x x′, packed, where x is 1 and then the scores. Its first entry is the count.
    pub products: Vec<f64>,
    /// Of each level of each categorical column.
    pub counts: Vec<f64>,
}

pub struct Sums {
    /// By slot.
    pub clusters: Vec<Cluster>,
    pub empty: Cluster,
    /// The slot in which each row is counted.
    slots: Vec<u32>,
}

#[inline(always)]
pub fn add_scaled(sums: &mut [f64], values: &[f64], factor: f64) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Adds weight × v v′ to the leading rows of a packed matrix.
#[inline(always)]
pub fn add_square(packed: &mut [f64], v: &[f64], weight: f64) {
    for row in 0..v.len() {
        add_scaled(&mut packed[packed_len(row)..][..=row], &v[..=row], weight * v[row]);
    }
}

/// Where an entry of a symmetric matrix is packed.
#[inline(always)]
pub fn entry(a: usize, b: usize) -> usize {
    packed_len(a.max(b)) + a.min(b)
}

impl Sums {
    pub fn new(data: &Columns) -> Self {
        let empty = Cluster {
            products: vec![0.0; packed_len(data.size() + 1)],
            counts: vec![0.0; data.settings.levels()],
        };
        Self { clusters: Vec::new(), empty, slots: vec![NOWHERE; data.table.rows()] }
    }

    pub fn clear(&mut self) {
        self.clusters.clear();
        self.slots.fill(NOWHERE);
    }

    /// Whether the row was counted in this slot at the last [`Self::follow`].
    pub fn has(&self, row: usize, slot: usize) -> bool {
        self.slots[row] as usize == slot
    }

    /// Counts every row that has a cluster where it now is.
    pub fn follow(&mut self, data: &Columns, scores: &Table, partition: &Partition) {
        self.clusters.resize(partition.span().max(self.clusters.len()), self.empty.clone());
        vectorised!(|_isa| for (slot, ids) in partition.occupied() {
            for &row in ids {
                let from = std::mem::replace(&mut self.slots[row as usize], slot as u32);
                if from == slot as u32 {
                    continue;
                }
                for (slot, sign) in [(from, -1.0), (slot as u32, 1.0)] {
                    let Some(cluster) = self.clusters.get_mut(slot as usize) else { continue };
                    add_square(&mut cluster.products, scores.row(row as usize), sign);
                    for column in &data.levels.0 {
                        let level = data.table.row(row as usize)[column.place];
                        if !level.is_nan() {
                            cluster.counts[column.levels.start + level as u32 as usize] += sign;
                        }
                    }
                }
            }
        });
        for cluster in self.clusters.iter_mut().filter(|cluster| cluster.products[0] == 0.0) {
            cluster.products.fill(0.0);
        }
    }

    /// Changes one score of a row, and the sums in which it is counted.
    #[inline]
    pub fn set_score(&mut self, row: usize, scores: &mut [f64], at: usize, score: f64) {
        if let Some(Cluster { products, .. }) = self.clusters.get_mut(self.slots[row] as usize) {
            let change = score - scores[at];
            add_scaled(&mut products[packed_len(at)..][..at], scores, change);
            products[entry(at, at)] += change * (score + scores[at]);
            for (other, value) in scores.iter().enumerate().skip(at + 1) {
                products[packed_len(other) + at] += change * value;
            }
        }
        scores[at] = score;
    }

    pub fn occupied(&self) -> impl Iterator<Item = &Cluster> + Clone {
        self.clusters.iter().filter(|cluster| cluster.products[0] > 0.0)
    }

    /// The products of all rows.
    pub fn total(&self) -> Vec<f64> {
        let mut total = self.empty.products.clone();
        self.occupied().for_each(|cluster| add_scaled(&mut total, &cluster.products, 1.0));
        total
    }
}
