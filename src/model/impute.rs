//! Missing values: each NaN becomes the value that the model implies from the rest of its row.
//!
//! A linear model gives the conditional mean of probabilistic PCA. The others search, with the
//! known entries held still, for the row that they reconstruct best.

use ndarray::Array2;

use super::gaussian::Gaussian;
use super::inverse::Way;
use super::neighbours::fill_from_neighbours;
use super::search::{Search, climb};
use super::state::Model;
use crate::data::Rows;
use crate::error::Result;
use crate::linalg::{self, Mat, as_column};
use crate::parallel::Context;
use crate::real::Real;

impl Model {
    pub fn impute<O: Real>(&self, context: &Context, rows: &Rows<'_>) -> Result<Array2<O>> {
        let (inverse, d) = (self.way_back(context, false)?, self.n_features());
        self.source.check_queries(rows)?;
        let gaussian = match &inverse {
            Way::Linear(axes) => Some(Gaussian::new(self, axes)),
            Way::Learned(..) | Way::PreImage(_) => None,
        };
        self.points(context, &inverse, rows.len(), &|range| {
            let mut points = vec![vec![0.0; d]; range.len()];
            range.zip(&mut points).for_each(|(row, point)| rows.read_row(row, point));
            let mut gappy: Vec<_> =
                points.iter_mut().filter(|point| point.iter().any(|x| x.is_nan())).collect();
            if let Some(gaussian) = &gaussian {
                gappy.into_iter().try_for_each(|point| gaussian.fill(context, point))?;
            } else if !gappy.is_empty() {
                let given: Vec<_> = gappy.iter_mut().map(|point| std::mem::take(*point)).collect();
                for (point, found) in gappy.into_iter().zip(self.search(context, &inverse, &given)?)
                {
                    *point = found;
                }
            }
            Ok(Mat::from_fn(points.len(), d, |i, f| points[i][f]))
        })
    }

    /// Climbs from the neighbours' values, moving only the missing entries of `given`.
    fn search(
        &self,
        context: &Context,
        inverse: &Way<'_>,
        given: &[Vec<f64>],
    ) -> Result<Vec<Vec<f64>>> {
        let (_, basis) = self.source.rows("imputing needs rows")?;
        let mut starts = given.to_vec();
        fill_from_neighbours(context, basis, &mut starts)?;
        let restore = |j: usize, mut point: Vec<f64>| {
            let known = point.iter_mut().zip(&given[j]).filter(|(_, known)| !known.is_nan());
            known.for_each(|(value, &known)| *value = known);
            point
        };
        let width = match inverse {
            // The kernel's width, or the rows' spread where that is less.
            Way::PreImage(pre_imager) => {
                pre_imager.width() * (self.trace / self.weights.total).sqrt()
            }
            _ => as_column(&basis.column_variances()).sum().sqrt(),
        };
        let searches = starts.into_iter().map(|start| Search::at(start, width)).collect();
        let searches = climb(searches, |open, trials| {
            let steps = match inverse {
                Way::PreImage(pre_imager) => pre_imager.steps_towards_span(context, trials)?,
                _ => self.denoising_steps(context, inverse, trials)?,
            };
            Ok(open
                .iter()
                .zip(steps)
                .map(|(&j, (gain, image))| (gain, restore(j, image)))
                .collect())
        })?;
        Ok(searches.into_iter().enumerate().map(|(j, search)| restore(j, search.trial)).collect())
    }

    /// Each point denoised, with an objective that rises as that moves it less.
    fn denoising_steps(
        &self,
        context: &Context,
        inverse: &Way<'_>,
        points: &Rows<'_>,
    ) -> Result<Vec<(f64, Vec<f64>)>> {
        let images = self.denoise_range(context, inverse, points, 0..points.len())?;
        let mut change = vec![0.0; points.width()];
        let step = |i| {
            let image: Vec<f64> = images.row(i).iter().copied().collect();
            points.read_row(i, &mut change);
            linalg::add_scaled(&mut change, -1.0, &image);
            (linalg::norm(&change).recip(), image)
        };
        Ok((0..points.len()).map(step).collect())
    }
}
