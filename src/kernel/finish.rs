//! The kernel functions on vectors of dot products, for whichever instruction set is chosen.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use fearless_simd::{Level, dispatch, prelude::*};

use crate::real::Real;

/// Vectors that are worked on side by side, to hide the latency of a polynomial.
type Group<T, S> = [<T as fearless_simd::SimdFloatElement>::Native<S>; 4];

macro_rules! each {
    ($i:ident => $value:expr) => {
        [
            {
                let $i = 0;
                $value
            },
            {
                let $i = 1;
                $value
            },
            {
                let $i = 2;
                $value
            },
            {
                let $i = 3;
                $value
            },
        ]
    };
}

struct ExpConstants {
    mantissa_bits: u32,
    /// Adding it rounds to an integer, and leaves that integer plus the exponent's bias in the low bits.
    rounder: f64,
    /// ln 2 in two parts, the first short enough that its multiples are exact.
    ln2: [f64; 2],
    /// Below this, the result is 0. Smaller values would turn into slow subnormals in products.
    underflow: f64,
    /// A Chebyshev fit of (eʳ − 1 − r)/r² for |r| ≤ ½ ln 2, highest power first.
    polynomial: &'static [[f64; 2]],
}

const DOUBLE: ExpConstants = ExpConstants {
    mantissa_bits: 52,
    rounder: ((3_u64 << 51) + 1023) as f64,
    ln2: [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10],
    underflow: -600.0,
    polynomial: &[
        [2.510_038_549_551_032e-8, 2.762_008_844_540_974_6e-7],
        [2.755_726_845_999_706_4e-6, 2.480_152_129_595_437_6e-5],
        [1.984_126_986_305_361_8e-4, 1.388_888_891_721_371_7e-3],
        [8.333_333_333_330_062e-3, 4.166_666_666_662_413e-2],
        [0.166_666_666_666_666_69, 0.500_000_000_000_000_1],
    ],
};

const SINGLE: ExpConstants = ExpConstants {
    mantissa_bits: 23,
    rounder: ((3_u64 << 22) + 127) as f64,
    ln2: [0.693_359_375, -2.121_944_400_546_905_7e-4],
    underflow: -50.0,
    polynomial: &[[0.0, 1.392_618_4e-3], [8.363_179e-3, 4.166_655_5e-2], [0.166_665_77, 0.5]],
};

/// eˣ − `minus` for x ≤ 0, where `minus` is 0 or 1. With eˣ = 2ᵏ·(1 + p), it is
/// 2ᵏ·p + (2ᵏ − minus), which stays accurate near x = 0.
#[inline(always)]
fn exp_minus<T: Real, S: Simd>(simd: S, x: Group<T, S>, minus: T) -> Group<T, S> {
    let constants = if T::IS_SINGLE { SINGLE } else { DOUBLE };
    let rounder = T::narrow(constants.rounder);
    let biased = each!(i => x[i].mul_add(T::narrow(std::f64::consts::LOG2_E), rounder));
    let k = each!(i => biased[i] - rounder);
    let r = each!(i => k[i].mul_add(T::narrow(-constants.ln2[0]), x[i]));
    let r = each!(i => k[i].mul_add(T::narrow(-constants.ln2[1]), r[i]));
    let square = each!(i => r[i] * r[i]);
    // Odd and even powers make two chains. Unrolled, the compiler would run the chains one after
    // another to save registers, at half the speed; so it must not know the length.
    let (highest, rest) = constants.polynomial.split_at(1);
    let mut odd = [T::Native::<S>::splat(simd, T::narrow(highest[0][0])); 4];
    let mut even = [T::Native::<S>::splat(simd, T::narrow(highest[0][1])); 4];
    for pair in std::hint::black_box(rest) {
        odd = each!(i => odd[i].mul_add(square[i], T::narrow(pair[0])));
        even = each!(i => even[i].mul_add(square[i], T::narrow(pair[1])));
    }
    let p = each!(i => odd[i].mul_add(r[i], even[i]).mul_add(square[i], r[i]));
    let power =
        each!(i => T::Native::<S>::from_bits(biased[i].to_bits() << constants.mantissa_bits));
    let vanished = T::Native::<S>::splat(simd, T::default() - minus);
    each!(i => {
        let value = power[i].mul_add(p[i], power[i] - minus);
        x[i].simd_lt(T::narrow(constants.underflow)).select(vanished, value)
    })
}

/// Replaces `values` by `function(values, offset into values)`, a group at a time.
#[inline(always)]
fn map<T: Real, S: Simd>(
    simd: S,
    values: &mut [T],
    function: impl Fn(Group<T, S>, usize) -> Group<T, S>,
) {
    const WIDEST_GROUP: usize = 64;
    let lanes = T::Native::<S>::LEN;
    let mut padded = [T::default(); WIDEST_GROUP];
    for (index, chunk) in values.chunks_mut(4 * lanes).enumerate() {
        let is_short = chunk.len() < 4 * lanes;
        if is_short {
            padded[..chunk.len()].copy_from_slice(chunk);
        }
        let group = if is_short { &mut padded[..4 * lanes] } else { &mut chunk[..4 * lanes] };
        let results = function(load(simd, group), index * 4 * lanes);
        each!(i => results[i].store_slice(&mut group[i * lanes..][..lanes]));
        if is_short {
            let len = chunk.len();
            chunk.copy_from_slice(&padded[..len]);
        }
    }
}

#[inline(always)]
fn load<T: Real, S: Simd>(simd: S, values: &[T]) -> Group<T, S> {
    let lanes = T::Native::<S>::LEN;
    let values = &values[..4 * lanes];
    each!(i => T::Native::<S>::from_slice(simd, &values[i * lanes..][..lanes]))
}

/// exp(factor·x) − minus.
pub fn exp<T: Real>(level: Level, values: &mut [T], factor: T, minus: T) {
    dispatch!(level, simd => map(simd, values, #[inline(always)] |x, _| {
        exp_minus(simd, each!(i => x[i] * factor), minus)
    }));
}

/// exp(γ·(2x·y − ‖x‖² − ‖y‖²)) − minus, on a column-major tile of dot products.
pub fn rbf<T: Real>(level: Level, tile: &mut [T], norms: [&[T]; 2], gamma: T, minus: T) {
    let [row_norms, column_norms] = norms;
    // A whole number of groups long, whatever the number of rows.
    let mut row_terms = [T::default(); crate::tuning::TILE];
    row_terms.iter_mut().zip(row_norms).for_each(|(term, &norm)| *term = gamma * norm);
    dispatch!(level, simd => {
        for (column, &norm) in tile.chunks_exact_mut(row_norms.len()).zip(column_norms) {
            let column_term = gamma * norm;
            map(simd, column, #[inline(always)] |dots, at| {
                let terms = load(simd, &row_terms[at..]);
                exp_minus(simd, each!(i => dots[i].mul_sub(gamma + gamma, terms[i] + column_term)), minus)
            });
        }
    });
}

/// tanh(γx + coef0), as −e/(2 + e) with e = expm1(−2|·|).
pub fn sigmoid<T: Real>(level: Level, values: &mut [T], gamma: T, coef0: T) {
    dispatch!(level, simd => map(simd, values, #[inline(always)] |dots, _| {
        let x = each!(i => dots[i].mul_add(gamma, coef0));
        let e = exp_minus(simd, each!(i => x[i].abs() * T::narrow(-2.0)), T::narrow(1.0));
        each!(i => (e[i] / (e[i] + T::narrow(2.0))).copysign(x[i]))
    }));
}

/// (γx + coef0)^degree, by repeated squaring if the degree is a positive integer.
pub fn poly<T: Real>(level: Level, values: &mut [T], gamma: T, coef0: T, degree: f64) {
    let whole = degree as u32;
    if whole == 0 || f64::from(whole) != degree {
        for value in values {
            *value = T::narrow((gamma * *value + coef0).widen().powf(degree));
        }
        return;
    }
    dispatch!(level, simd => map(simd, values, #[inline(always)] |dots, _| {
        let base = each!(i => dots[i].mul_add(gamma, coef0));
        let mut power = base;
        for bit in (0..whole.ilog2()).rev() {
            power = each!(i => power[i] * power[i]);
            if whole >> bit & 1 == 1 {
                power = each!(i => power[i] * base[i]);
            }
        }
        power
    }));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tuning::simd_levels;

    /// The largest error of `ours`, in units of ε times the true value, at every SIMD level.
    fn worst_error<T: Real>(
        inputs: &[f64],
        ours: impl Fn(Level, &mut [T]),
        truth: fn(f64) -> f64,
    ) -> f64 {
        let inputs: Vec<T> = inputs.iter().map(|&x| T::narrow(x)).collect();
        let errors = simd_levels().into_iter().flat_map(|(_, level)| {
            let mut values = inputs.clone();
            ours(level, &mut values);
            values
                .into_iter()
                .zip(&inputs)
                .map(|(value, x)| (value.widen() / truth(x.widen()) - 1.0).abs() / T::EPSILON)
        });
        errors.max_by(f64::total_cmp).unwrap()
    }

    /// Negative numbers from 1e-12 to `largest`; the odd count leaves a short last group.
    fn magnitudes(largest: f64) -> Vec<f64> {
        (0..=20_002).map(|i| -1e-12 * (largest / 1e-12).powf(f64::from(i) / 20_002.0)).collect()
    }

    fn functions_are_accurate<T: Real>(largest: f64) {
        let (zero, one) = (T::default(), T::narrow(1.0));
        let x = magnitudes(largest);
        let both_signs: Vec<f64> = x.iter().flat_map(|&x| [x, -x]).collect();
        assert!(worst_error(&x, |level, v| exp(level, v, one, zero), f64::exp) <= 1.5);
        assert!(worst_error(&x, |level, v| exp(level, v, one, one), f64::exp_m1) <= 2.0);
        assert!(
            worst_error(&both_signs, |level, v| sigmoid(level, v, one, zero), f64::tanh) <= 3.0
        );
        let shifted: Vec<f64> = x.iter().map(|x| x - 1.0).collect();
        assert!(
            worst_error(&shifted, |level, v| poly(level, v, one, zero, 5.0), |x| x.powf(5.0))
                <= 3.0
        );
    }

    #[test]
    fn float64_functions_are_within_a_few_ulps_at_every_simd_level() {
        functions_are_accurate::<f64>(599.0);
    }

    #[test]
    fn float32_functions_are_within_a_few_ulps_at_every_simd_level() {
        functions_are_accurate::<f32>(49.0);
    }

    #[test]
    fn exp_vanishes_far_out_and_passes_nan_on() {
        for (_, level) in simd_levels() {
            let mut values = [-800.0, -1e300, f64::NEG_INFINITY, 0.0, f64::NAN];
            exp(level, &mut values, 1.0, 0.0);
            assert_eq!(values[..4], [0.0, 0.0, 0.0, 1.0]);
            assert!(values[4].is_nan());
        }
    }
}
