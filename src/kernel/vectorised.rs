//! The scalar maps on vectors of primitives, for whichever instruction set is chosen.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{Level, dispatch, prelude::*};

use crate::real::Real;

/// Vectors that are worked on side by side, to hide the latency of a polynomial.
const GROUP: usize = 6;
type Group<T, S> = [<T as fearless_simd::SimdFloatElement>::Native<S>; GROUP];

/// `array::from_fn` with no closure, which would lose the caller's instruction set.
macro_rules! each {
    ($i:ident => $value:expr) => {{
        let $i = 0;
        let mut group = [$value; GROUP];
        for $i in 1..GROUP {
            group[$i] = $value;
        }
        group
    }};
}

/// Chebyshev fits of (2ʳ − 1)/r for |r| ≤ ½, highest power first.
const DOUBLE_POLYNOMIAL: [f64; 11] = [
    4.454_960_598_186_518_6e-10,
    7.072_585_949_269_223e-9,
    1.017_806_244_584_577_4e-7,
    1.321_544_258_792_169e-6,
    1.525_273_382_983_612e-5,
    1.540_353_044_173_605e-4,
    1.333_355_814_641_693_6e-3,
    9.618_129_107_606_888e-3,
    5.550_410_866_482_16e-2,
    0.240_226_506_959_100_97,
    LN_2,
];
const SINGLE_POLYNOMIAL: [f64; 6] =
    [1.545_316_3e-4, 1.339_086_3e-3, 9.618_082_6e-3, 5.550_357_1e-2, 0.240_226_51, LN_2];

/// 2ˣ − `minus` for x ≤ 0, where `minus` is 0 or 1. With 2ˣ = 2ᵏ·(1 + p), it is
/// 2ᵏ·p + (2ᵏ − minus), which stays accurate near x = 0.
struct Exp2<T: Real, S: Simd> {
    /// Here 2ˣ becomes 0. Smaller values would turn into slow subnormals in products.
    floor: T::Native<S>,
    /// Adding it rounds x to k, and leaves k − floor in the low bits. As an exponent field,
    /// that is 2ᵏ/`scale`, or 0 at the floor.
    rounder: T::Native<S>,
    scale: T::Native<S>,
    /// Times `scale`.
    polynomial: [T::Native<S>; DOUBLE_POLYNOMIAL.len()],
    minus: T::Native<S>,
}

impl<T: Real, S: Simd> Exp2<T, S> {
    const MANTISSA_BITS: u32 = if T::IS_SINGLE { 23 } else { 52 };
    const POLYNOMIAL: &[f64] = if T::IS_SINGLE { &SINGLE_POLYNOMIAL } else { &DOUBLE_POLYNOMIAL };

    #[inline(always)]
    fn new(simd: S, minus: T) -> Self {
        let splat = |value: f64| T::Native::<S>::splat(simd, T::narrow(value));
        let (floor, bias) = if T::IS_SINGLE { (-73, 127) } else { (-866, 1023) };
        let (scale, mut polynomial) = (2.0_f64.powi(bias + floor), [splat(0.0); _]);
        for (scaled, coefficient) in polynomial.iter_mut().zip(Self::POLYNOMIAL) {
            *scaled = splat(scale * coefficient);
        }
        let rounder = splat((3_u64 << (Self::MANTISSA_BITS - 1)) as f64 - f64::from(floor));
        Self {
            floor: splat(floor.into()),
            rounder,
            scale: splat(scale),
            polynomial,
            minus: splat(minus.widen()),
        }
    }

    #[inline(always)]
    fn of(&self, x: Group<T, S>) -> Group<T, S> {
        // In this order a NaN is passed on.
        let x = each!(i => self.floor.max(x[i]));
        let biased = each!(i => x[i] + self.rounder);
        let r = each!(i => x[i] - (biased[i] - self.rounder));
        let mut q = [self.polynomial[0]; GROUP];
        // Unrolled, the compiler would run the chains one after another to save registers,
        // at a fraction of the speed; so it must not know the length.
        for &coefficient in std::hint::black_box(&self.polynomial[1..Self::POLYNOMIAL.len()]) {
            q = each!(i => q[i].mul_add(r[i], coefficient));
        }
        each!(i => {
            let power = T::Native::<S>::from_bits(biased[i].to_bits() << Self::MANTISSA_BITS);
            power.mul_add(q[i] * r[i], power.mul_sub(self.scale, self.minus))
        })
    }
}

/// Replaces `values` by `function(values, offset into values)`, a group at a time.
#[inline(always)]
fn map<T: Real, S: Simd>(
    simd: S,
    values: &mut [T],
    function: impl Fn(Group<T, S>, usize) -> Group<T, S>,
) {
    const WIDEST_GROUP: usize = GROUP * 16;
    let lanes = T::Native::<S>::LEN;
    let (whole, rest) = values.split_at_mut(values.len() - values.len() % (GROUP * lanes));
    for (index, group) in whole.chunks_exact_mut(GROUP * lanes).enumerate() {
        store(function(load(simd, group), index * GROUP * lanes), group);
    }
    if !rest.is_empty() {
        let padded = &mut [T::default(); WIDEST_GROUP][..GROUP * lanes];
        padded[..rest.len()].copy_from_slice(rest);
        store(function(load(simd, padded), whole.len()), padded);
        rest.copy_from_slice(&padded[..rest.len()]);
    }
}

#[inline(always)]
fn store<S: Simd, V: SimdBase<S>>(group: [V; GROUP], values: &mut [V::Element]) {
    for (vector, values) in group.iter().zip(values.chunks_exact_mut(V::LEN)) {
        vector.store_slice(values);
    }
}

#[inline(always)]
fn load<T: Real, S: Simd>(simd: S, values: &[T]) -> Group<T, S> {
    let lanes = T::Native::<S>::LEN;
    let values = &values[..GROUP * lanes];
    each!(i => T::Native::<S>::from_slice(simd, &values[i * lanes..][..lanes]))
}

/// 2^(factor·x) − minus.
pub fn exp2<T: Real>(level: Level, values: &mut [T], factor: T, minus: T) {
    dispatch!(level, simd => {
        let exp2 = Exp2::new(simd, minus);
        map(simd, values, #[inline(always)] |x, _| exp2.of(each!(i => x[i] * factor)));
    });
}

/// 2^(rate·(2x·y − ‖x‖² − ‖y‖²)) − minus, on a column-major tile of dot products.
pub fn rbf<T: Real>(level: Level, tile: &mut [T], norms: [&[T]; 2], rate: T, minus: T) {
    let [row_norms, column_norms] = norms;
    // A whole number of groups long, whatever the number of rows.
    let mut row_terms = [T::default(); crate::tuning::TILE];
    row_terms.iter_mut().zip(row_norms).for_each(|(term, &norm)| *term = rate * norm);
    dispatch!(level, simd => {
        let (exp2, twice) = (Exp2::new(simd, minus), T::Native::splat(simd, rate + rate));
        for (column, &norm) in tile.chunks_exact_mut(row_norms.len()).zip(column_norms) {
            let column_term = T::Native::splat(simd, rate * norm);
            map(simd, column, #[inline(always)] |dots, at| {
                let terms = load(simd, &row_terms[at..]);
                exp2.of(each!(i => dots[i].mul_sub(twice, terms[i] + column_term)))
            });
        }
    });
}

/// polynomial(t)·e^−t with t = √(factor·x). Rounding can leave x a little below 0.
pub fn matern<T: Real>(level: Level, values: &mut [T], factor: f64, polynomial: [f64; 3]) {
    /// e^−t is 0 long before, and a larger t could overflow the polynomial.
    const FARTHEST: f64 = 1e6;
    let [constant, linear, square] = polynomial.map(T::narrow);
    dispatch!(level, simd => {
        let [zero, farthest] = [0.0, FARTHEST].map(|value| T::Native::splat(simd, T::narrow(value)));
        let exp2 = Exp2::new(simd, T::default());
        map(simd, values, #[inline(always)] |x, _| {
            let t = each!(i => (x[i] * T::narrow(factor)).max(zero).min(farthest).sqrt());
            let e = exp2.of(each!(i => t[i] * T::narrow(-LOG2_E)));
            each!(i => t[i].mul_add(square, linear).mul_add(t[i], constant) * e[i])
        });
    });
}

/// −½·(x − from)².
pub fn half_square<T: Real>(level: Level, values: &mut [T], from: f64) {
    let [from, half] = [from, -0.5].map(T::narrow);
    dispatch!(level, _simd => for x in values {
        *x = half * (*x - from) * (*x - from);
    });
}

/// Stands for f(base + u) − f(base), where u = gamma·x + offset.
#[derive(Clone, Copy)]
pub struct Argument {
    pub gamma: f64,
    pub offset: f64,
    pub base: f64,
}

/// f is tanh. With t = tanh(base), that is (1 − t²)·tanh u/(1 + t·tanh u),
/// and tanh u is ∓e/(2 + e) with e = expm1(−2|u|).
pub fn sigmoid<T: Real>(
    level: Level,
    values: &mut [T],
    Argument { gamma, offset, base }: Argument,
) {
    let [gamma, offset, t, slope] =
        [gamma, offset, base.tanh(), base.cosh().powi(-2)].map(T::narrow);
    dispatch!(level, simd => {
        let exp2_minus_one = Exp2::new(simd, T::narrow(1.0));
        map(simd, values, #[inline(always)] |dots, _| {
            let u = each!(i => dots[i].mul_add(gamma, offset));
            let e = exp2_minus_one.of(each!(i => u[i].abs() * T::narrow(-2.0 * LOG2_E)));
            each!(i => {
                let signed = e[i].copysign(u[i]);
                signed * slope / signed.mul_add(t, e[i] + T::narrow(2.0))
            })
        });
    });
}

/// f is the power `degree`, taken by repeated squaring if that is a positive `u32`.
/// Other degrees need a `base` of 0.
pub fn poly<T: Real>(
    level: Level,
    values: &mut [T],
    Argument { gamma, offset, base }: Argument,
    degree: f64,
) {
    let whole = degree as u32;
    if whole == 0 || f64::from(whole) != degree {
        for value in values {
            *value = T::narrow((gamma * value.widen() + offset).powf(degree));
        }
        return;
    }
    let [gamma, offset, base] = [gamma, offset, base].map(T::narrow);
    dispatch!(level, simd => map(simd, values, #[inline(always)] |dots, _| {
        let u = each!(i => dots[i].mul_add(gamma, offset));
        // The power so far is `constant` + `excess`.
        let (mut constant, mut excess) = (base, u);
        for bit in (0..whole.ilog2()).rev() {
            excess = each!(i => excess[i] * (excess[i] + (constant + constant)));
            constant *= constant;
            if whole >> bit & 1 == 1 {
                excess = each!(i => excess[i].mul_add(u[i] + base, u[i] * constant));
                constant *= base;
            }
        }
        excess
    }));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::simd_levels;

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
        assert!(worst_error(&x, |level, v| exp2(level, v, one, zero), f64::exp2) <= 1.5);
        assert!(
            worst_error(&x, |level, v| exp2(level, v, one, one), |x| (x * LN_2).exp_m1()) <= 2.0
        );
        let plain = Argument { gamma: 1.0, offset: 0.0, base: 0.0 };
        assert!(
            worst_error::<T>(&both_signs, |level, v| sigmoid(level, v, plain), f64::tanh) <= 3.0
        );
        let shifted: Vec<f64> = x.iter().map(|x| x - 1.0).collect();
        assert!(
            worst_error::<T>(&shifted, |level, v| poly(level, v, plain, 5.0), |x| x.powf(5.0))
                <= 3.0
        );

        let lowered = Argument { base: 1.0, ..plain };
        let tanh_excess =
            |x: f64| x.tanh() / (1.0 + x.tanh() * 1.0_f64.tanh()) / 1.0_f64.cosh().powi(2);
        assert!(
            worst_error::<T>(&both_signs, |level, v| sigmoid(level, v, lowered), tanh_excess)
                <= 10.0
        );
        let cube_excess = |x: f64| x * (3.0 + x * (3.0 + x));
        assert!(
            worst_error::<T>(&both_signs, |level, v| poly(level, v, lowered, 3.0), cube_excess)
                <= 6.0
        );
    }

    #[test]
    fn float64_functions_are_within_a_few_ulps_at_every_simd_level() {
        functions_are_accurate::<f64>(865.0);
    }

    #[test]
    fn float32_functions_are_within_a_few_ulps_at_every_simd_level() {
        functions_are_accurate::<f32>(72.0);
    }

    #[test]
    fn exp_vanishes_far_out_and_passes_nan_on() {
        for (_, level) in simd_levels() {
            let mut values = [-900.0, -1e300, f64::NEG_INFINITY, 0.0, f64::NAN];
            exp2(level, &mut values, 1.0, 0.0);
            assert_eq!(values[..4], [0.0, 0.0, 0.0, 1.0]);
            assert!(values[4].is_nan());
        }
    }
}
