//! The rules that choose γ from the training rows.

use super::map::Map;
use super::packed::PackedRows;
use super::parameters::Gamma;
use super::prepared::{Origin, PreparedKernel};
use super::table::{Kernel, KernelType};
use crate::data::{Rows, Weights, spread_out};
use crate::error::{Error, Result};
use crate::memory;
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

/// Their two million distances take a few milliseconds, and fix the median to three digits.
const MEDIAN_ROWS: usize = 2000;

impl KernelType {
    /// The same kernel with γ as a number.
    pub(crate) fn resolve(
        self,
        context: &Context,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Self> {
        self.resolve_with(context, rows, weights, || EntryMoments::of(context, rows, weights))
    }

    /// [`Self::resolve`] for rows that lie elsewhere, from their [`median_rows`] and their moments.
    pub(crate) fn resolve_with(
        self,
        context: &Context,
        rows: &Rows<'_>,
        weights: &Weights,
        moments: impl FnOnce() -> Result<EntryMoments>,
    ) -> Result<Self> {
        let (name, spread) = match self.gamma().unwrap_or(Gamma::Value(0.0)) {
            Gamma::Value(_) => return Ok(self.with_gamma(self.described().1.gamma)),
            Gamma::Auto => ("auto", rows.width() as f64),
            Gamma::Scale => ("scale", rows.width() as f64 * moments()?.variance()),
            Gamma::Median => ("median", median_distance(context, self, rows, weights)?),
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

/// The rows that [`Gamma::Median`] looks at, and their weights. Whole weights are sampled as
/// copies. Others weigh the pairs, if there are few enough rows.
pub fn median_rows(n_rows: usize, weights: &Weights) -> (Vec<usize>, Weights) {
    if !weights.are_whole() && n_rows <= MEDIAN_ROWS {
        return ((0..n_rows).collect(), weights.clone());
    }
    let rows = weights.sample(|copies| spread_out(copies, MEDIAN_ROWS));
    let weights = Weights::equal(rows.len());
    (rows, weights)
}

/// The count, the mean and the summed squared deviations of all entries, zeros included.
#[derive(Clone, Copy, Default)]
pub struct EntryMoments(pub [f64; 3]);

impl EntryMoments {
    pub fn of(context: &Context, rows: &Rows<'_>, weights: &Weights) -> Result<Self> {
        let flops = 2.0 * COPY_FLOPS * rows.stored_values() as f64;
        let parts = context.map(flops, pieces(rows.len(), TILE), |range| {
            let (mut total, mut values) = (Self::default(), Vec::new());
            for row in range {
                values.clear();
                rows.for_each_entry(row, |_, value| values.push(value));
                // Offsets from one entry make the mean of constant data exact.
                let (anchor, count) = (values.first().copied().unwrap_or(0.0), values.len() as f64);
                let mean = anchor + values.iter().map(|x| x - anchor).sum::<f64>() / count.max(1.0);
                let (squares, weight) =
                    (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>(), weights.of(row));
                total = total.merged(Self([weight * count, mean, weight * squares]));
                total = total.merged(Self([weight * (rows.width() as f64 - count), 0.0, 0.0]));
            }
            Ok(total)
        })?;
        Ok(parts.into_iter().fold(Self::default(), Self::merged))
    }

    /// Chan's update.
    pub fn merged(self, Self([other_count, other_mean, other_squares]): Self) -> Self {
        let Self([count, mean, squares]) = self;
        let (gap, share) =
            (other_mean - mean, other_count / (count + other_count).max(f64::MIN_POSITIVE));
        let between = count * share * gap * gap;
        Self([count + other_count, mean + share * gap, squares + other_squares + between])
    }

    fn variance(self) -> f64 {
        self.0[2] / self.0[0]
    }
}

/// The median of the non-zero distances that `kind` decays with, or else of the squared ones.
fn median_distance(
    context: &Context,
    kind: KernelType,
    rows: &Rows<'_>,
    weights: &Weights,
) -> Result<f64> {
    let (sample, weights) = median_rows(rows.len(), weights);
    let sample = rows.select(sample.into_iter())?;
    let own = kind.function().filter(|function| function.primitive.is_distance());
    let function =
        own.or(KernelType::RBF { gamma: Gamma::Auto }.function()).expect("rbf is a function");
    // A map that is steep at 0 makes duplicates come out at exactly 0.
    let function = Kernel { map: Map::Matern { gamma: f64::MIN_POSITIVE, nu: 0.5 }, ..function };
    let kernel = PreparedKernel::new(function, &sample, Origin::Fixed)?;
    let packed = PackedRows::<f64>::new(context, &kernel, &sample)?;
    let flops = (sample.len() * sample.len()) as f64 * packed.cost.entry / 2.0;
    // Column j's pairs (i, j) with i < j begin at j·(j − 1)/2.
    let mut distances = memory::zeros(sample.len() * (sample.len() - 1) / 2)?;
    let (mut rest, mut strips) = (&mut distances[..], Vec::new());
    for columns in pieces(sample.len(), TILE) {
        strips.push(rest.split_off_mut(..columns.sum()).expect("each column has its room"));
    }
    context.for_each(flops, strips.into_iter().enumerate().rev(), |(j, strip)| {
        let mut tile = packed.scratch(packed.blocks[j].len())?;
        for (i, block) in packed.blocks[..=j].iter().enumerate() {
            let (values, mut start) =
                (kernel.primitives(context, block, &packed.blocks[j], &mut tile)?, i * TILE);
            for (column, values) in values.chunks_exact(block.len()).enumerate() {
                let above_diagonal = if i == j { &values[..column] } else { values };
                strip[start..][..above_diagonal.len()].copy_from_slice(above_diagonal);
                start += j * TILE + column;
            }
        }
        Ok(())
    })?;
    if weights.each.is_none() {
        distances.retain(|&distance| distance > 0.0);
        return Ok(median(&mut distances));
    }
    let share = |row| weights.of(row) / weights.total;
    let pairs = (0..sample.len()).flat_map(|j| (0..j).map(move |i| share(i) * share(j)));
    let mut weighted = memory::reserve(distances.len())?;
    weighted.extend(
        distances.into_iter().zip(pairs).filter(|&(distance, weight)| distance * weight > 0.0),
    );
    Ok(weighted_median(&mut weighted))
}

fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count.is_multiple_of(2) {
        upper.midpoint(below.iter().copied().fold(0.0, f64::max))
    } else {
        upper
    }
}

fn weighted_median(pairs: &mut [(f64, f64)]) -> f64 {
    /// Running sums this close to the half are on it.
    const ROUNDING: f64 = 1e-10;
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let half = pairs.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    let reaching = |mut rest: f64| {
        let found = pairs.iter().find(|(_, weight)| {
            rest -= weight;
            rest <= 0.0
        });
        found.map_or(0.0, |pair| pair.0)
    };
    reaching(half * (1.0 - ROUNDING)).midpoint(reaching(half * (1.0 + ROUNDING)))
}
