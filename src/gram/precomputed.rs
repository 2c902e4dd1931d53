//! A kernel or distance matrix that the user supplies. Its tiles are checked and symmetrised as they are read.
//!
//! They are also centred on a sample of the rows. That needs no pass of its own, changes nothing in
//! Kc, and takes out any offset before float32 would lose digits to it.

use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::dispatch;

use super::centring::Centring;
use super::product::TileSource;
use super::square::Square;
use crate::data::{Weights, spread_out};
use crate::error::{Error, Result};
use crate::kernel::{KernelType, Scaling};
use crate::linalg::{self, Mat, MatRef, as_column, symmetric_eigen};
use crate::parallel::Context;
use crate::prices;
use crate::real::Real;
use crate::simd::SIMD;
use crate::tuning::{tile_count, tile_range};

/// The rows whose block of the matrix shows what kind of matrix it is.
const SAMPLE_ROWS: usize = 96;
/// The rows whose mean is the centre. Each costs a read of one column.
const CENTRE_ROWS: usize = 8;
/// Noise leaves mirrored entries within this share of the largest centred entry, and the skew part
/// of the whole within this share of the symmetric part. A single triangle exceeds both.
const NOISE_SHARE: f64 = 0.35;
/// What rounding to six digits can do to mirrored entries, as a share of their size.
const ROUNDING_SHARE: f64 = 2e-6;

/// The square root of rounding can leave a distance this far from 0, as a share of the largest.
const ZERO_DISTANCE_SHARE: f64 = 1e-2;

pub struct Precomputed<'a> {
    matrix: Square<'a>,
    kind: KernelType,
    diagonal: Vec<f64>,
    /// Subtracted from each row, and from each column.
    offsets: [Vec<f64>; 2],
    /// The most by which mirrored entries may differ.
    asymmetry: f64,
    /// Whether the rows' means are the columns' too.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    pub has_equal_means: bool,
    /// The tiles whose mirror image has been found to be exactly the same, and need not be read again.
    is_mirrored: Vec<AtomicBool>,
}

impl<'a> Precomputed<'a> {
    /// `matrix` need not have been checked for values that are not finite.
    pub fn new(context: &Context, kind: KernelType, matrix: Square<'a>) -> Result<Self> {
        let (n, is_squared) = (matrix.order, kind.scaling() == Scaling::HalfSquare);
        let entry = |i, j| kernel_value(is_squared, matrix.entry(i, j));
        let (sample, centre): (Vec<usize>, _) =
            (spread_out(n, SAMPLE_ROWS).collect(), spread_out(n, CENTRE_ROWS));
        let given = Mat::from_fn(sample.len(), sample.len(), |i, j| entry(sample[i], sample[j]));
        let mean = |entry: &dyn Fn(usize) -> f64| {
            centre.clone().map(entry).sum::<f64>() / centre.len() as f64
        };
        let mut rows: Vec<f64> = (0..n).map(|i| mean(&|j| entry(i, j))).collect();
        let mut columns: Vec<f64> = (0..n).map(|j| mean(&|i| entry(i, j))).collect();
        let (overall, centred) = (mean(&|i| rows[i]), double_centred(&given));
        if !(given.sum() + as_column(&rows).sum() + as_column(&columns).sum()).is_finite() {
            return Err(matrix.values.require_finite().err().unwrap_or_else(Error::overflow));
        }
        // A kernel's rows and columns keep their own means where those, not noise, are the asymmetry.
        let has_equal_means =
            is_squared || skew(given.as_ref()).norm_l2() <= 2.0 * skew(centred.as_ref()).norm_l2();
        if has_equal_means {
            columns.iter_mut().zip(&rows).for_each(|(column, &row)| *column = column.midpoint(row));
            rows.clone_from(&columns);
        }
        linalg::add_constant(&mut rows, -overall);
        let diagonal: Vec<f64> = (0..n).map(|i| entry(i, i)).collect();
        let largest = (0..n)
            .map(|i| (diagonal[i] - rows[i] - columns[i]).abs())
            .fold(centred.norm_max(), f64::max);
        let rounding = ROUNDING_SHARE * given.norm_max().max(as_column(&diagonal).norm_max());
        require_symmetry(
            if is_squared { given.as_ref() } else { centred.as_ref() },
            centred.norm_l2(),
            rounding,
        )?;
        if is_squared {
            refuse_similarities(matrix, &diagonal, given.norm_max())?;
        } else if diagonal
            .iter()
            .all(|entry| (entry - diagonal[0]).abs() <= rounding + 1e-5 * largest)
        {
            refuse_distances(context, centred)?;
        }
        Ok(Self {
            matrix,
            kind,
            diagonal,
            offsets: [rows, columns],
            asymmetry: NOISE_SHARE * largest + rounding,
            has_equal_means,
            is_mirrored: (0..tile_count(n)).map(|_| AtomicBool::new(false)).collect(),
        })
    }

    /// The centring of the matrix as it was given, from that of its tiles.
    pub fn centring(&self, of_tiles: Centring, weights: &Weights) -> Result<Centring> {
        let ([rows, columns], Centring { mut row_means, scale }) = (&self.offsets, of_tiles);
        let mean_offset = weights.sum(rows) / weights.total;
        row_means.iter_mut().zip(columns).for_each(|(mean, column)| *mean += column + mean_offset);
        let epsilon =
            if self.matrix.values.is_single() { <f32 as Real>::EPSILON } else { f64::EPSILON };
        let mut centring = Centring::new(row_means, &self.diagonal, weights, epsilon)?;
        centring.scale.trace = scale.trace;
        Ok(centring)
    }

    /// The error for a pair of mirrored entries that are wrong, or do not agree.
    fn mismatch(&self, row: usize, column: usize) -> Error {
        let values = self.matrix.values;
        values.require_finite().and(self.kind.check(values)).err().unwrap_or_else(|| {
            Error::InvalidInput(format!(
                "Array must be symmetric. This one is not symmetric: entry ({row}, {column}) is {:.6e} but ({column}, {row}) is {:.6e}",
                self.matrix.entry(row, column),
                self.matrix.entry(column, row)
            ))
        })
    }
}

impl<T: Real> TileSource<T> for Precomputed<'_> {
    fn order(&self) -> usize {
        self.matrix.order
    }

    fn entry_flops(&self) -> f64 {
        prices::GIVEN_ENTRY
    }

    fn diagonal(&self, _: &Context) -> Result<Vec<f64>> {
        let [rows, columns] = &self.offsets;
        Ok(self.diagonal.iter().zip(rows).zip(columns).map(|((k, a), b)| k - b - a).collect())
    }

    fn fill(&self, _: &Context, i: usize, j: usize, out: &mut [T]) -> Result<()> {
        let [rows, columns] = [i, j].map(|block| tile_range(block, self.matrix.order));
        let is_mirrored = &self.is_mirrored[i * (i + 1) / 2 + j];
        let (lower, upper) =
            self.matrix.tiles(rows.clone(), columns.clone(), is_mirrored.load(Ordering::Relaxed));
        if upper.as_ref().is_some_and(|upper| {
            (0..upper.ncols()).all(|at| {
                bytemuck::cast_slice::<_, u8>(upper.col_as_slice(at))
                    == bytemuck::cast_slice::<_, u8>(lower.col_as_slice(at))
            })
        }) {
            is_mirrored.store(true, Ordering::Relaxed);
        }
        let (is_squared, least) =
            (self.kind.scaling() == Scaling::HalfSquare, self.kind.domain().least());
        let [row_offsets, column_offsets] = &self.offsets;
        let (down, across) = (&row_offsets[rows.clone()], &column_offsets[rows.clone()]);
        dispatch!(*SIMD, _simd => {
            for (at, (column, out)) in columns.zip(out.chunks_exact_mut(rows.len())).enumerate() {
                let (first, second) = (column_offsets[column], row_offsets[column]);
                let given = lower.col_as_slice(at).iter().zip(upper.as_ref().unwrap_or(&lower).col_as_slice(at));
                let mut entries = given.zip(down.iter().zip(across)).map(|((&a, &b), (down, across))| {
                    let is_valid = (a >= least) & (b >= least);
                    let (a, b) = (kernel_value(is_squared, a) - first - down, kernel_value(is_squared, b) - across - second);
                    (0.5 * (a + b), is_valid & ((a - b).abs() <= self.asymmetry))
                });
                let mut are_sound = true;
                for (out, (entry, is_sound)) in out.iter_mut().zip(entries.clone()) {
                    (*out, are_sound) = (T::narrow(entry), are_sound & is_sound);
                }
                if !are_sound {
                    return Err(self.mismatch(rows.start + entries.position(|entry| !entry.1).unwrap_or(0), column));
                }
            }
            Ok(())
        })
    }
}

#[inline]
fn kernel_value(is_squared: bool, entry: f64) -> f64 {
    if is_squared { -0.5 * entry * entry } else { entry }
}

/// `diagonal` and `largest` are of −½·D².
fn refuse_similarities(matrix: Square<'_>, diagonal: &[f64], largest: f64) -> Result<()> {
    let found =
        diagonal.iter().position(|entry| entry.abs() > ZERO_DISTANCE_SHARE.powi(2) * largest);
    found.map_or(Ok(()), |i| {
        Err(Error::InvalidInput(format!(
            "a sample's distance from itself must be 0, but entry ({i}, {i}) is {}. Is it a similarity \
             matrix? Pass 1 - S, or use KernelPCA(kernel=\"precomputed\")",
            matrix.entry(i, i)
        )))
    })
}

fn double_centred(matrix: &Mat<f64>) -> Mat<f64> {
    let (weights, mut half) = (Weights::equal(matrix.nrows()), matrix.transpose().to_owned());
    weights.centre(half.as_mut());
    let mut whole = half.transpose().to_owned();
    weights.centre(whole.as_mut());
    whole
}

/// The lower triangle less the upper one.
fn skew(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let order = matrix.nrows();
    Mat::from_fn(order, order, |i, j| if i > j { matrix[(i, j)] - matrix[(j, i)] } else { 0.0 })
}

/// Refuses an asymmetry that is too large to be noise, or that favours one triangle.
fn require_symmetry(sample: MatRef<'_, f64>, centred_norm: f64, rounding: f64) -> Result<()> {
    /// Unbiased noise adds up to more than so many times its norm once in 10⁸ matrices.
    const SIGMAS: f64 = 6.0;
    let skew = skew(sample);
    let share = skew.norm_l2() / (2.0_f64.sqrt() * centred_norm);
    let is_biased = share > 1e-3 && skew.sum().abs() > SIGMAS * skew.norm_l2();
    if skew.norm_max() <= rounding || share <= NOISE_SHARE && !is_biased {
        return Ok(());
    }
    Err(Error::InvalidInput(
        "Array must be symmetric. This one is not symmetric: its triangles differ by more than \
         noise. If only one is filled in, mirror it"
            .into(),
    ))
}

/// Centred distances have their large eigenvalues below the rest, and similarities above.
fn refuse_distances(context: &Context, mut centred: Mat<f64>) -> Result<()> {
    let mean = centred.diagonal().column_vector().sum() / (centred.nrows() - 1) as f64;
    if mean >= 0.0 {
        return Ok(());
    }
    let (values, _) = symmetric_eigen(context, centred.as_mut(), |_| 0)?;
    // Centring's own eigenvalue of 0 adds 1 to this sum.
    let skewness = values.iter().map(|value| (1.0 - value / mean).powi(3)).sum::<f64>();
    if values[0] < -values[values.len() - 1] / 2.0 && skewness <= 1.0 + 1e-6 {
        return Err(Error::distance_matrix());
    }
    Ok(())
}
