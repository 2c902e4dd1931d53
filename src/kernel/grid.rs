//! Finding that rows lie on an integer grid, as bits, counts and pixels do. Their distances are
//! then exact sums of narrow integers, several times faster than sums of floats.

use super::primitive::Term;
use crate::data::{Rows, spread_out};
use crate::real::Real;
use crate::simd::has_byte_products;

/// Narrower rows spend more on turning the sums into floats than they save.
const LEAST_WIDTH: usize = 32;
/// With fewer rows, coding them costs more than it saves.
const LEAST_ROWS: usize = 96;
/// Enough values to see two neighbouring levels, and the extremes of an image.
const SAMPLE_VALUES: usize = 4096;
/// Unless the first so many values fit a grid, the rest are not looked at.
const FIRST_VALUES: usize = 64;

/// Each value is origin + step·code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub origin: f64,
    pub step: f64,
    pub width: Width,
    /// How far from a whole number a value's code may be through rounding.
    pub tolerance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Bit,
    Byte,
    Short,
}

impl Width {
    /// The codes in one 32-bit word.
    pub fn per_word(self) -> usize {
        match self {
            Self::Bit => 32,
            Self::Byte => 4,
            Self::Short => 2,
        }
    }

    /// The lowest and the highest code.
    pub fn range(self) -> (f64, f64) {
        match self {
            Self::Bit => (0.0, 1.0),
            Self::Byte => (i8::MIN.into(), i8::MAX.into()),
            Self::Short => (i16::MIN.into(), i16::MAX.into()),
        }
    }
}

impl Grid {
    pub const BITS: Self = Self { origin: 0.0, step: 1.0, width: Width::Bit, tolerance: 0.0 };

    /// The grid of a sample of the rows. Each block checks it against all its own values.
    pub fn find(rows: &Rows<'_>, term: Term) -> Option<Self> {
        if rows.width() < LEAST_WIDTH || rows.len() < LEAST_ROWS || term == Term::ChiSquared {
            return None;
        }
        let epsilon = if rows.is_single() { <f32 as Real>::EPSILON } else { f64::EPSILON };
        let (mut values, mut has_zero) = (Vec::new(), false);
        for row in spread_out(rows.len(), 64) {
            let (before, mut seen) = (values.len(), 0);
            rows.for_each_entry(row, |_, value| {
                seen += 1;
                if values.len() < before + SAMPLE_VALUES / 32 {
                    values.push(value);
                }
            });
            has_zero |= seen < rows.width();
            if before < FIRST_VALUES
                && values.len() >= FIRST_VALUES
                && levels(&mut values).is_none()
            {
                return None;
            }
        }
        values.extend(has_zero.then_some(0.0));
        let (low, step, count) = levels(&mut values)?;
        let tolerance = 8.0 * epsilon * count;
        let is_whole = |value: &f64| {
            ((value - low) / step - ((value - low) / step).round()).abs() <= tolerance
        };
        // A narrow grid far from zero has lost digits that are not rounding of its own steps.
        if !values.iter().all(is_whole) || epsilon * count > 1e-3 {
            return None;
        }
        // Counts start at zero, even if the sample has none, and may go on beyond the sample.
        let floor = if low > 0.0 && low < count * step && is_whole(&0.0) { 0.0 } else { low };
        let count = count + ((low - floor) / step).round();
        let (width, origin) = match term {
            _ if count == 1.0 => (Width::Bit, floor),
            Term::Square if count <= 255.0 && has_byte_products() => {
                (Width::Byte, floor + 128.0 * step)
            }
            // Squares of small codes are the ones that fit 32 bits.
            Term::Square => {
                (Width::Short, low + step * ((values[values.len() / 2] - low) / step).round())
            }
            Term::Absolute | Term::ChiSquared => (Width::Short, floor + 32768.0 * step),
        };
        let reach = ((origin - floor) / step).max(count);
        Some(Self { origin, step, width, tolerance: tolerance + 8.0 * f64::EPSILON * reach })
    }
}

/// Sorts the values. Returns the lowest, the least gap, and the gaps that span them, if 16 bits do.
fn levels(values: &mut [f64]) -> Option<(f64, f64, f64)> {
    values.sort_unstable_by(f64::total_cmp);
    let (low, high) = (*values.first()?, *values.last()?);
    let gaps = values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let count = ((high - low) / gaps.fold(f64::INFINITY, f64::min)).round();
    (count <= u16::MAX.into()).then_some((low, (high - low) / count, count))
}
