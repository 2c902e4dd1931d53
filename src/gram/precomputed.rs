//! A kernel matrix that the user supplies. Its tiles are centred and checked as they are read.

use super::{Centring, TileSource};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::linalg::{add_scaled, as_column};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, TILE, pieces, tile_range};

pub struct Precomputed<'a> {
    matrix: &'a Rows<'a>,
    /// Each row's mean, less the mean of all entries.
    row_offsets: Vec<f64>,
    /// Its means are those of the columns, which is what new rows are centred by.
    pub centring: Centring,
    /// The most by which mirrored entries may differ.
    asymmetry: f64,
}

impl<'a> Precomputed<'a> {
    pub fn new(context: &Context, matrix: &'a Rows<'a>) -> Result<Self> {
        let n = matrix.len();
        Self::require_dense(matrix)?;
        if matrix.width() != n {
            return Err(Error::InvalidInput(format!(
                "a precomputed kernel must be a square matrix, but its shape is {n} x {}",
                matrix.width()
            )));
        }
        let strips = context.map((n * n) as f64 * COPY_FLOPS, pieces(n, TILE), |rows| {
            let (mut values, mut column_sums) = (vec![0.0; n], vec![0.0; n]);
            let read = |row| {
                matrix.read_row(row, &mut values);
                add_scaled(&mut column_sums, 1.0, &values);
                (as_column(&values).sum() / n as f64, values[row])
            };
            Ok((rows.map(read).collect::<Vec<_>>(), column_sums))
        })?;
        let (row_means, diagonal): (Vec<f64>, Vec<f64>) =
            strips.iter().flat_map(|(rows, _)| rows).copied().unzip();
        let column_mean = |j: usize| strips.iter().map(|(_, sums)| sums[j]).sum::<f64>() / n as f64;
        let epsilon = if matrix.is_single() { <f32 as Real>::EPSILON } else { f64::EPSILON };
        let centring =
            Centring::new((0..n).map(column_mean).collect(), as_column(&diagonal).sum(), epsilon)?;
        let mean = as_column(&row_means).sum() / n as f64;
        let row_offsets: Vec<f64> = row_means.iter().map(|row_mean| row_mean - mean).collect();

        // Loose enough for a matrix that was rounded to six digits on its way here.
        let centred_diagonal =
            (0..n).map(|i| (diagonal[i] - row_offsets[i] - centring.row_means[i]).abs());
        let largest = as_column(&diagonal).norm_max().max(as_column(&row_means).norm_max());
        let asymmetry = 1e-5 * centred_diagonal.fold(0.0, f64::max) + 2e-6 * largest;
        let source = Self { matrix, row_offsets, centring, asymmetry };
        // Distances have a constant diagonal, and need no eigenvalues to be recognised.
        if diagonal.iter().all(|entry| (entry - diagonal[0]).abs() <= asymmetry) {
            source.require_positive_trace()?;
        }
        Ok(source)
    }

    pub fn require_positive_trace(&self) -> Result<()> {
        let trace = self.centring.scale.trace;
        if trace >= -self.asymmetry * (self.matrix.len() as f64).sqrt() {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "the centred kernel matrix has a negative trace ({trace:.3e}). Is it a distance matrix? \
             A kernel measures similarity: pass -0.5 * D**2 or exp(-gamma * D**2)"
        )))
    }

    pub fn require_dense(matrix: &Rows<'_>) -> Result<()> {
        if matrix.is_sparse() {
            let message =
                "a precomputed kernel must be dense; sparse input is not supported for it";
            return Err(Error::InvalidInput(message.into()));
        }
        Ok(())
    }

    fn read_centred(&self, row: usize, block: usize, out: &mut [f64; TILE]) {
        let columns = tile_range(block, self.matrix.len());
        self.matrix.read_part(row, columns.clone(), out);
        for (value, mean) in out.iter_mut().zip(&self.centring.row_means[columns]) {
            *value = *value - mean - self.row_offsets[row];
        }
    }
}

impl<T: Real> TileSource<T> for Precomputed<'_> {
    fn order(&self) -> usize {
        self.matrix.len()
    }

    fn entry_flops(&self) -> f64 {
        4.0 * COPY_FLOPS
    }

    fn trace(&self) -> f64 {
        self.centring.scale.trace
    }

    fn fill(&self, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        let (rows, columns) = (tile_range(i, self.matrix.len()), tile_range(j, self.matrix.len()));
        let mut lower = vec![[0.0; TILE]; rows.len()];
        rows.clone().zip(&mut lower).for_each(|(row, values)| self.read_centred(row, j, values));
        let mut upper = [0.0; TILE];
        for (at, (column, out)) in columns.zip(out.chunks_exact_mut(rows.len())).enumerate() {
            self.read_centred(column, i, &mut upper);
            for (row, ((out, lower), &upper)) in
                rows.clone().zip(out.iter_mut().zip(&lower).zip(&upper))
            {
                if (lower[at] - upper).abs() > self.asymmetry {
                    return Err(Error::InvalidInput(format!(
                        "the kernel matrix is not symmetric: after centring, entry ({row}, {column}) \
                         is {:.6e} but ({column}, {row}) is {upper:.6e}",
                        lower[at]
                    )));
                }
                *out = T::narrow(0.5 * (lower[at] + upper));
            }
        }
        Ok(())
    }
}
