//! The number of events in a coming window, simulated forward from one draw.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::instantiated;
use super::predictive::NewRows;
use super::stopping::GOING;
use super::subject::History;
use crate::math::matrix::dot;
use crate::response::Drawn;
use crate::response::families::Family;
use crate::{Control, vectorised};

/// One subject's count stops here, so that a cluster of absurdly short gaps cannot run for ever.
const MOST_EVENTS: f64 = 1e5;

impl<F: Family> NewRows<'_, F> {
    /// `subjects` has each row's training subject and its cluster.
    pub(super) fn simulate(
        &self,
        drawn: &Drawn,
        subjects: &[(usize, usize)],
        waited: &[f64],
        window: f64,
        control: &Control,
        out: &mut [f64],
    ) {
        let (family, shared) = (&self.model.family, self.model.shared_of(&self.rows));
        let Some(recording) = family.recording() else { return };
        let occasion_spread =
            drawn.unknowns.get("occasion_variance").first().unwrap_or(&0.0).sqrt();
        let (mut occasions, mut coefficients) =
            (drawn.stream_for(usize::MAX), drawn.unknowns.get("shared").to_vec());
        let mut history = History::new(self.model);
        vectorised!(|isa| for (row, ((&(subject, slot), &waited), [events, active])) in
            subjects.iter().zip(waited).zip(out.as_chunks_mut::<2>().0).enumerate()
        {
            let (cell, mut stream) = (drawn.parameters.cell(slot), drawn.stream_for(subject));
            let noise = instantiated::noise(cell);
            let (fixed, varying, mut next) =
                shared.as_ref().map_or((&[][..], &[][..], 0), |shared| shared.split(row));
            history.read(subject, drawn, None);
            let standing = history.standing(drawn, cell, &mut stream);
            let mut steady =
                instantiated::regression(cell, self.rows.x(row)) + dot(fixed, &coefficients);
            if let (Some(loaded), Some(table)) = (self.model.loaded(drawn), &self.rows.effects) {
                steady +=
                    noise.spread * dot(&loaded.loadings_of(table.row(row)), &standing.effects);
            }
            *active = standing.active;
            let going = self.model.stopping.map_or(1.0, |_| instantiated::chances(cell)[GOING]);
            let (mut left, mut least) = (window + recording.restore(waited), waited);
            let mut chance = standing.active;
            while stream.random::<f64>() < chance
                && *events < MOST_EVENTS
                && control.check().is_ok()
            {
                // Coefficients of occasions not yet seen are drawn once, for all subjects.
                while coefficients.len() < next + varying.len() {
                    coefficients.push(occasion_spread * occasions.sample::<f64, _>(StandardNormal));
                }
                let location = steady + dot(varying, &coefficients[next..]);
                let (gap, _) =
                    family.draw_latent(isa, [least, f64::INFINITY], location, noise, &mut stream);
                left -= recording.restore(gap);
                if left < 0.0 {
                    break;
                }
                (*events, next) = (*events + 1.0, next + varying.len());
                (least, chance) = (f64::NEG_INFINITY, going);
            }
        });
    }
}
