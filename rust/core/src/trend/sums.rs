//! The posterior of weighted sums of the surface at new points. One point with weight 1 is a
//! prediction, two with weights ±1 are a contrast, and many are an average.

use std::collections::BTreeMap;

use faer::Mat;
use rayon::prelude::*;

use super::dense::{View, add_product, product, squared_norms, whiten};
use super::surface::{Block, Surface};
use crate::Control;
use crate::error::{Result, require};

/// The most points, or sums, that are worked on at once.
const TILE: usize = 256;

/// What one block adds to a sum.
struct Term {
    sum: usize,
    means: Vec<f64>,
    variance: f64,
    /// Loadings on the global coefficients' errors, kept only if other blocks add to them.
    loadings: Vec<f64>,
}

struct Request<'a> {
    points: View<'a>,
    weights: &'a [f64],
}

impl Request<'_> {
    fn gather(&self, indices: &[usize]) -> Mat<f64> {
        Mat::from_fn(self.points.nrows(), indices.len(), |c, i| self.points[(c, indices[i])])
    }

    fn weight(&self, index: usize) -> f64 {
        self.weights[index % self.weights.len()]
    }

    fn sum(&self, index: usize) -> usize {
        index / self.weights.len()
    }
}

impl Surface {
    /// A row for each run of `weights.len()` points: its weighted sum's means, then its variance.
    /// `blocks` holds each point's block.
    pub fn sums(
        &self,
        points: View,
        blocks: &[u32],
        weights: &[f64],
        control: &Control,
    ) -> Result<Mat<f64>> {
        self.prior.kernel.check(points)?;
        let whole = !weights.is_empty() && points.ncols().is_multiple_of(weights.len());
        require(whole && blocks.len() == points.ncols(), "the trend's sums must be whole")?;
        let mut members = vec![Vec::new(); self.prior.edges.len() - 1];
        require(blocks.iter().all(|&b| (b as usize) < members.len()), "no such block")?;
        blocks.iter().enumerate().for_each(|(index, &block)| members[block as usize].push(index));

        let request = Request { points, weights };
        let touched = members.par_iter().enumerate().filter(|(_, members)| !members.is_empty());
        let terms = touched.map(|(index, members)| {
            control.check()?;
            let block = self.prior.block(index)?;
            let alpha = self.weights(&block);
            let runs: Vec<_> =
                members.chunk_by(|&a, &b| request.sum(a) == request.sum(b)).collect();
            let terms = |runs| self.terms(&block, &alpha, &request, runs, control);
            runs.par_chunks(TILE).map(terms).collect::<Result<Vec<_>>>()
        });

        let responses = self.targets.ncols();
        let mut table = Mat::zeros(points.ncols() / weights.len(), responses + 1);
        let mut loadings = BTreeMap::<usize, Vec<f64>>::new();
        for term in terms.collect::<Result<Vec<_>>>()?.into_iter().flatten().flatten() {
            (0..responses).for_each(|r| table[(term.sum, r)] += term.means[r]);
            table[(term.sum, responses)] += term.variance;
            if !term.loadings.is_empty() {
                let total = loadings.entry(term.sum).or_insert(vec![0.0; term.loadings.len()]);
                total.iter_mut().zip(term.loadings).for_each(|(total, more)| *total += more);
            }
        }
        for (sum, total) in loadings {
            table[(sum, responses)] += total.iter().map(|x| x * x).sum::<f64>();
        }
        Ok(table)
    }

    /// Each of `runs` holds the points of one sum that fall in the block.
    fn terms(
        &self,
        block: &Block,
        alpha: &Mat<f64>,
        request: &Request,
        runs: &[&[usize]],
        control: &Control,
    ) -> Result<Vec<Term>> {
        let own = self.prior.points.subcols(block.first, block.size);
        let mut cross = Mat::<f64>::zeros(block.size, runs.len());
        let mut features = Mat::<f64>::zeros(self.prior.n_features(), runs.len());
        let mut owners =
            runs.iter().enumerate().flat_map(|(run, all)| all.iter().map(move |_| run));
        for tile in runs.concat().chunks(TILE) {
            control.check()?;
            let points = request.gather(tile);
            let covariance = self.prior.kernel.covariance(own, points.as_ref());
            let projected = self.prior.features(points.as_ref());
            for ((i, &index), run) in tile.iter().enumerate().zip(&mut owners) {
                for (total, more) in [(&mut cross, &covariance), (&mut features, &projected)] {
                    let pairs = total.col_as_slice_mut(run).iter_mut().zip(more.col_as_slice(i));
                    pairs.for_each(|(total, more)| *total += request.weight(index) * more);
                }
            }
        }
        add_product(cross.as_mut(), -1.0, block.features.transpose(), features.as_ref());
        let mut means = product(features.transpose(), self.coefficients.as_ref());
        add_product(means.as_mut(), 1.0, cross.transpose(), alpha.as_ref());

        let through_features = squared_norms(features.as_ref());
        let mut local = whiten(&block.factor, cross);
        let explained = squared_norms(local.as_ref());
        if features.nrows() > 0 {
            block.factor.L().transpose().solve_upper_triangular_in_place(local.as_mut());
            add_product(features.as_mut(), -1.0, block.features.as_ref(), local.as_ref());
        }
        let loadings = whiten(&self.precision, features);
        let global = squared_norms(loadings.as_ref());
        let term = |(run, indices): (usize, &&[usize])| {
            let prior = self.prior_variance(request, indices, control)?;
            let local = (prior - through_features[run] - explained[run]).max(0.0);
            let whole = indices.len() == request.weights.len();
            Ok(Term {
                sum: request.sum(indices[0]),
                means: means.row(run).iter().copied().collect(),
                variance: if whole { local + global[run] } else { local },
                loadings: if whole { Vec::new() } else { loadings.col_as_slice(run).to_vec() },
            })
        };
        runs.iter().enumerate().map(term).collect()
    }

    fn prior_variance(
        &self,
        request: &Request,
        indices: &[usize],
        control: &Control,
    ) -> Result<f64> {
        let mut variance = 0.0;
        for (position, left) in indices.chunks(TILE).enumerate() {
            control.check()?;
            let points = request.gather(left);
            for (offset, right) in indices.chunks(TILE).skip(position).enumerate() {
                let tile =
                    self.prior.kernel.covariance(points.as_ref(), request.gather(right).as_ref());
                let weights: Vec<f64> = left.iter().map(|&index| request.weight(index)).collect();
                let copies = if offset == 0 { 1.0 } else { 2.0 };
                for (j, &index) in right.iter().enumerate() {
                    let terms = tile.col_as_slice(j).iter().zip(&weights).map(|(k, w)| k * w);
                    variance += copies * request.weight(index) * terms.sum::<f64>();
                }
            }
        }
        Ok(variance)
    }
}
