//! The rules that choose γ from the training rows.

use serde::{Deserialize, Serialize};

use super::{Basis, Kernel, Origin, Space};
use crate::data::{Rows, spread_out};
use crate::error::{Error, Result};
use crate::parallel::Context;
use crate::tuning::TILE;

/// γ as a number, or as a rule that is applied anew at every fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gamma {
    /// This number.
    Value(f64),
    /// 1 / (d · the population variance of all entries).
    Scale,
    /// 1 / d.
    Auto,
    /// 1 / the median of the non-zero squared distances between rows.
    /// Beyond 2,000 rows, it looks at 2,000 evenly spread ones.
    Median,
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

impl Gamma {
    pub(crate) fn resolve(self, context: &Context, rows: &Rows<'_>) -> Result<f64> {
        let (name, spread) = match self {
            Self::Value(value) => return Ok(value),
            Self::Auto => return Ok(1.0 / rows.width() as f64),
            Self::Scale => ("scale", rows.width() as f64 * variance(context, rows)?),
            Self::Median => ("median", median_squared_distance(context, rows)?),
        };
        if spread == 0.0 {
            return Err(Error::InvalidInput(format!(
                "gamma=\"{name}\" is undefined on constant data; give gamma as a number"
            )));
        }
        Some(spread.recip()).filter(|gamma| gamma.is_normal()).ok_or_else(Error::overflow)
    }
}

/// The rows that [`Gamma::Median`] looks at.
pub fn median_rows(n_rows: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    spread_out(n_rows, 2000)
}

fn variance(context: &Context, rows: &Rows<'_>) -> Result<f64> {
    let count = rows.len() as f64 * rows.width() as f64;
    let mean_of = |term: &dyn Fn(f64) -> f64| -> Result<f64> {
        let (mut total, mut non_zeros) = (0.0, 0.0);
        for row in 0..rows.len() {
            let mut sum = 0.0;
            rows.for_each_entry(row, |_, value| {
                (sum, non_zeros) = (sum + term(value), non_zeros + 1.0);
            });
            total += sum;
            if row % TILE == 0 {
                context.check()?;
            }
        }
        Ok((total + (count - non_zeros) * term(0.0)) / count)
    };
    // Summing offsets from one entry makes the mean of constant data exact.
    let mut anchor = 0.0;
    rows.for_each_entry(0, |_, value| anchor = value);
    let mean = anchor + mean_of(&|value| value - anchor)?;
    mean_of(&|value| (value - mean) * (value - mean))
}

fn median_squared_distance(context: &Context, rows: &Rows<'_>) -> Result<f64> {
    let sample = rows.select(median_rows(rows.len()))?;
    // At so large a γ every block keeps its raw rows, and duplicates come out at exactly 0.
    let space = Space::new(Kernel::Rbf { gamma: f64::MAX }, &sample, Origin::Fixed);
    let basis = Basis::<f64>::new(context, &space, &sample)?;
    let flops = (sample.len() * sample.len()) as f64 * basis.entry_flops() / 2.0;
    let strips = context.map(flops, (0..basis.blocks.len()).rev(), |j| {
        let (mut found, mut tile) = (Vec::new(), vec![0.0; TILE * TILE]);
        for (i, block) in basis.blocks[..=j].iter().enumerate() {
            let distances = block.squared_distances(&basis.blocks[j], &mut tile);
            for (column, values) in distances.chunks_exact(block.len()).enumerate() {
                let above_diagonal = if i == j { &values[..column] } else { values };
                found.extend(above_diagonal.iter().filter(|&&distance| distance > 0.0));
            }
        }
        Ok::<Vec<f64>, _>(found)
    })?;
    let mut distances = strips.concat();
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
