//! The accuracy that the manual promises, and the rules that follow from it.

/// A float64 eigenvalue is within this share of itself, plus [`NULL_SHARE`] of the largest.
/// As a residual it leaves a vector within 1e-7, where neighbours are [`SEPARATED_SHARE`] apart.
pub const DOUBLE_SHARE: f64 = 1e-9;
/// An eigenvalue below this share of the largest is null.
pub const NULL_SHARE: f64 = 1e-12;
/// Below this share of the largest eigenvalue, a vector cannot be resolved in float64.
pub const RESOLVED_SHARE: f64 = 1e-6;
/// A vector is determined only if its neighbours' eigenvalues differ by this share.
pub const SEPARATED_SHARE: f64 = 1e-2;
/// `fit_transform` and `transform` agree to this share of the largest score.
pub const AGREEMENT_SHARE: f64 = 1e-10;
/// For float32 input, eigenvalues are within this share of the largest.
pub const SINGLE_SHARE: f64 = 1e-4;
/// The least relative residual that float32 products reach without fail.
pub const SINGLE_RESIDUAL: f64 = 2e-6;
/// Power iteration's relative residual, which gives its promised 1e-6 and 1e-3.
pub const POWER_RESIDUAL: f64 = 1e-8;
/// Entries this close to the largest magnitude tie, so that rounding cannot flip a sign.
pub const TIE_SHARE: f64 = 1e-6;

/// The arithmetic of the passes over the kernel matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// float64.
    Double,
    /// float32, for float32 input that it resolves.
    Single,
    /// Mixed-precision refinement: float32 passes, corrected by one in float64.
    Mixed,
}

impl Precision {
    /// Its name in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Double => "float64",
            Self::Single => "float32",
            Self::Mixed => "mixed",
        }
    }
}

/// What an operator knows of its size and of its rounding, by which its eigenvalues are judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub trace: f64,
    /// The precision of the entries.
    pub epsilon: f64,
    /// The Frobenius norm of what centring took out, whose rounding errors stay behind.
    pub removed: f64,
}

impl Scale {
    /// The operator's error bound, 10·ε·‖K‖_F. The centred part of that norm is taken as its
    /// largest eigenvalue, which the rest can only outweigh where [`NULL_SHARE`] is larger anyway.
    pub fn noise(self, radius: f64) -> f64 {
        10.0 * self.epsilon * self.removed.hypot(radius)
    }

    /// Eigenvalues of at most this magnitude are zero.
    pub fn null_bound(self, spectrum: &[f64]) -> f64 {
        let largest = spectrum.first().copied().unwrap_or(0.0);
        self.noise(radius(spectrum)).max(NULL_SHARE * largest)
    }

    pub fn is_single(self) -> bool {
        self.epsilon > f64::EPSILON
    }

    /// The relative residual that gives full accuracy.
    pub fn full_accuracy(self) -> f64 {
        if self.is_single() { SINGLE_RESIDUAL } else { DOUBLE_SHARE }
    }

    /// Whether float32 eigenvalues keep the promise with half to spare, leave no doubt that each
    /// component is real, and do not drown the variance that is left for the reconstruction error.
    pub fn resolves(self, values: &[f64], radius: f64) -> bool {
        let (noise, leftover) = (self.noise(radius), self.trace - values.iter().sum::<f64>());
        noise <= SINGLE_SHARE / 2.0 * values[0]
            && values[values.len() - 1] > 10.0 * noise
            && leftover.abs() > 1e3 * noise
    }
}

/// The largest magnitude.
pub fn radius(spectrum: &[f64]) -> f64 {
    crate::linalg::as_column(spectrum).norm_max()
}

/// The factor, 1 or −1, that makes the first of the largest-magnitude entries positive.
pub fn sign(entries: &[f64]) -> f64 {
    let threshold = (1.0 - TIE_SHARE) * radius(entries);
    let leader = entries.iter().find(|entry| entry.abs() >= threshold);
    if leader.is_some_and(|&entry| entry < 0.0) { -1.0 } else { 1.0 }
}

/// Whether the largest entries of either sign in the `j`th vector differ by more than its float32
/// error, which is about its residual over its gap. Symmetric data makes them equal.
pub fn has_clear_sign(values: &[f64], j: usize, entries: &[f64]) -> bool {
    /// A vector that is less certain than this is not promised at all.
    const LARGEST_ERROR: f64 = 2e-3;
    let above = j.checked_sub(1).map_or(f64::INFINITY, |i| values[i] - values[j]);
    let below = values.get(j + 1).map_or(SEPARATED_SHARE * values[j], |next| values[j] - next);
    let residual = SINGLE_RESIDUAL * values[j] + f64::from(f32::EPSILON) * values[0];
    let (high, low) =
        entries.iter().fold((0.0, 0.0), |(high, low), &x| (x.max(high), (-x).max(low)));
    (high - low).abs() > (4.0 * residual / above.min(below)).min(LARGEST_ERROR) * high.max(low)
}

pub fn zero_null_values(eigenvalues: &mut [f64], null_bound: f64) {
    for value in eigenvalues.iter_mut().filter(|value| value.abs() <= null_bound) {
        *value = 0.0;
    }
}

/// 1/√λ, or 0 for a null or negative component, whose scores are all zero.
pub fn inverse_root(eigenvalue: f64) -> f64 {
    if eigenvalue > 0.0 { eigenvalue.sqrt().recip() } else { 0.0 }
}
