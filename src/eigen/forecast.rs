//! Foretelling when Lanczos's residuals will meet their bounds. It changes only the time taken.

#[derive(Default)]
pub struct Forecast {
    /// The last test's pass, and the passes that a typical spectrum would have needed from there.
    last: Option<(usize, f64)>,
}

impl Forecast {
    /// From the wanted Ritz values, their residuals and their bounds after this pass.
    pub fn passes_to_go(
        &mut self,
        pass: usize,
        block: usize,
        values: &[f64],
        residuals: &[f64],
        bounds: &[f64],
    ) -> f64 {
        let typical = typical_passes(residuals, bounds, block);
        let slowness = match self.last.replace((pass, typical)) {
            None => flatness(values),
            // Convergence quickens as the iteration goes on.
            Some((then, before)) => {
                ((pass - then) as f64 / (before - typical).max(0.0)).clamp(1.0, 16.0).powf(0.6)
            }
        };
        slowness * typical
    }
}

/// On spectra of images and clusters, a vector of a block gains all residuals together about 3.6
/// digits, and the slowest one converges at 1.15 digits a pass.
fn typical_passes(residuals: &[f64], bounds: &[f64], block: usize) -> f64 {
    let lacking = residuals
        .iter()
        .zip(bounds)
        .map(|(residual, bound)| (residual / bound).log10().clamp(0.0, 16.0));
    let (all, worst) = lacking
        .filter(|digits| !digits.is_nan())
        .fold((0.0, 0.0), |(all, worst), digits| (all + digits, digits.max(worst)));
    (all - worst) / (3.6 * block as f64) + worst / 1.15
}

/// How many times longer than typical a spectrum takes. Typical eigenvalues halve as their index
/// doubles; those of noise and of text fall by a tenth, and take 2.4 times as long.
fn flatness(values: &[f64]) -> f64 {
    let (earlier, later) = (values[values.len() / 4], values[values.len() / 2]);
    if values.len() < 8 || later <= 0.0 {
        return 1.0;
    }
    1.0 + 4.0 * (later / earlier - 0.55).max(0.0)
}
