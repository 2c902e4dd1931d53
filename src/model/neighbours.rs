//! A first guess at missing values: the mean of the nearest basis rows, by the known columns.

use crate::data::Rows;
use crate::error::Result;
use crate::linalg::{self, Mat, product};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces};

/// A single neighbour hands on its noise, which a model with many components cannot take out.
const NEIGHBOURS: usize = 8;

/// Replaces the NaNs of each of `points`.
pub fn fill_from_neighbours(
    context: &Context,
    basis: &Rows<'_>,
    points: &mut [Vec<f64>],
) -> Result<()> {
    // Over the known columns, ‖x − b‖² is ‖x‖² + (−2x, 1)·(b, b²). Both are measured from a basis
    // row, so that an offset does not cancel.
    let (d, mut origin) = (basis.width(), vec![0.0; basis.width()]);
    basis.read_row(0, &mut origin);
    let queries = Mat::from_fn(2 * d, points.len(), |f, j| match points[j][f % d] {
        value if value.is_nan() => 0.0,
        value if f < d => -2.0 * (value - origin[f]),
        _ => 1.0,
    });
    let mut nearest = vec![Vec::<(f64, usize)>::new(); points.len()];
    let mut terms = Mat::zeros(2 * d, TILE.min(basis.len()));
    for rows in pieces(basis.len(), TILE) {
        for (slot, row) in rows.clone().enumerate() {
            let (values, squares) = terms.col_as_slice_mut(slot).split_at_mut(d);
            basis.read_row(row, values);
            linalg::add_scaled(values, -1.0, &origin);
            squares.iter_mut().zip(values).for_each(|(square, value)| *square = value.powi(2));
        }
        let distances =
            product(context, terms.subcols(0, rows.len()).transpose(), queries.as_ref())?;
        for (j, nearest) in nearest.iter_mut().enumerate() {
            for (row, &distance) in rows.clone().zip(distances.col_as_slice(j)) {
                if nearest.get(NEIGHBOURS - 1).is_none_or(|last| distance < last.0) {
                    let place = nearest.partition_point(|nearer| nearer.0 <= distance);
                    nearest.insert(place, (distance, row));
                    nearest.truncate(NEIGHBOURS);
                }
            }
        }
    }
    let (mut neighbour, mut mean) = (origin.clone(), origin);
    for (point, nearest) in points.iter_mut().zip(nearest) {
        mean.fill(0.0);
        for &(_, row) in &nearest {
            basis.read_row(row, &mut neighbour);
            linalg::add_scaled(&mut mean, 1.0 / nearest.len() as f64, &neighbour);
        }
        point.iter_mut().zip(&mean).filter(|(x, _)| x.is_nan()).for_each(|(x, &mean)| *x = mean);
    }
    Ok(())
}
