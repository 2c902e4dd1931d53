//! The rules that choose γ from the training rows.

use super::packed::PackedRows;
use super::parameters::Gamma;
use super::prepared::{Origin, PreparedKernel};
use super::table::KernelType;
use crate::data::{Rows, spread_out};
use crate::error::{Error, Result};
use crate::memory;
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

impl KernelType {
    /// The same kernel with γ as a number.
    pub(crate) fn resolve(self, context: &Context, rows: &Rows<'_>) -> Result<Self> {
        self.resolve_with(context, rows, || EntryMoments::of(context, rows))
    }

    /// [`Self::resolve`] for rows that lie elsewhere, from their [`median_rows`] and their moments.
    pub(crate) fn resolve_with(
        self,
        context: &Context,
        rows: &Rows<'_>,
        moments: impl FnOnce() -> Result<EntryMoments>,
    ) -> Result<Self> {
        let (name, spread) = match self.gamma().unwrap_or(Gamma::Value(0.0)) {
            Gamma::Value(_) => return Ok(self.with_gamma(self.described().1.gamma)),
            Gamma::Auto => ("auto", rows.width() as f64),
            Gamma::Scale => ("scale", rows.width() as f64 * moments()?.variance()),
            Gamma::Median => ("median", median_squared_distance(context, rows)?),
        };
        if spread == 0.0 {
            return Err(Error::InvalidInput(format!(
                "gamma=\"{name}\" is undefined on constant data (n_samples={}); give gamma as a number",
                rows.len()
            )));
        }
        let gamma = Some(spread.recip()).filter(|gamma| gamma.is_normal());
        Ok(self.with_gamma(gamma.ok_or_else(Error::overflow)?.into()))
    }
}

/// The rows that [`Gamma::Median`] looks at.
pub fn median_rows(n_rows: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    spread_out(n_rows, 2000)
}

/// The count, the mean and the summed squared deviations of all entries, zeros included.
#[derive(Clone, Copy, Default)]
pub struct EntryMoments(pub [f64; 3]);

impl EntryMoments {
    pub fn of(context: &Context, rows: &Rows<'_>) -> Result<Self> {
        let flops = 2.0 * COPY_FLOPS * rows.stored_values() as f64;
        let parts = context.map(flops, pieces(rows.len(), TILE), |range| {
            let mut values = memory::reserve(rows.entries_in(range.clone()))?;
            range.clone().for_each(|row| rows.for_each_entry(row, |_, value| values.push(value)));
            // Offsets from one entry make the mean of constant data exact.
            let (anchor, count) = (values.first().copied().unwrap_or(0.0), values.len() as f64);
            let mean = anchor + values.iter().map(|x| x - anchor).sum::<f64>() / count.max(1.0);
            let squares = values.iter().map(|x| (x - mean).powi(2)).sum();
            let zeros = range.len() as f64 * rows.width() as f64 - count;
            Ok(Self([count, mean, squares]).merged(Self([zeros, 0.0, 0.0])))
        })?;
        Ok(parts.into_iter().fold(Self::default(), Self::merged))
    }

    /// Chan's update.
    pub fn merged(self, Self([other_count, other_mean, other_squares]): Self) -> Self {
        let Self([count, mean, squares]) = self;
        let (gap, share) = (other_mean - mean, other_count / (count + other_count).max(1.0));
        let between = count * share * gap * gap;
        Self([count + other_count, mean + share * gap, squares + other_squares + between])
    }

    fn variance(self) -> f64 {
        self.0[2] / self.0[0]
    }
}

fn median_squared_distance(context: &Context, rows: &Rows<'_>) -> Result<f64> {
    let sample = rows.select(median_rows(rows.len()))?;
    // At so large a γ every block keeps its raw rows, and duplicates come out at exactly 0.
    let exact = KernelType::RBF { gamma: f64::MAX.into() }.function().expect("rbf is a function");
    let kernel = PreparedKernel::new(exact, &sample, Origin::Fixed)?;
    let packed = PackedRows::<f64>::new(context, &kernel, &sample)?;
    let flops = (sample.len() * sample.len()) as f64 * packed.cost.entry / 2.0;
    let strips = context.map(flops, (0..packed.blocks.len()).rev(), |j| {
        let (mut found, mut tile) =
            (memory::reserve((j + 1) * packed.blocks[0].len().pow(2))?, vec![0.0; TILE * TILE]);
        for (i, block) in packed.blocks[..=j].iter().enumerate() {
            let distances = kernel.primitives(context, block, &packed.blocks[j], &mut tile)?;
            for (column, values) in distances.chunks_exact(block.len()).enumerate() {
                let above_diagonal = if i == j { &values[..column] } else { values };
                found.extend(above_diagonal.iter().filter(|&&distance| distance > 0.0));
            }
        }
        Ok::<Vec<f64>, _>(found)
    })?;
    let mut distances: Vec<f64> = memory::reserve(strips.iter().map(Vec::len).sum())?;
    distances.extend(strips.into_iter().flatten());
    let count = distances.len();
    if count == 0 {
        return Ok(0.0);
    }
    let (below, &mut upper, _) = distances.select_nth_unstable_by(count / 2, f64::total_cmp);
    Ok(match count % 2 {
        0 => upper.midpoint(below.iter().copied().fold(0.0, f64::max)),
        _ => upper,
    })
}
