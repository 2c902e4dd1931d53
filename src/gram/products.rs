//! V ↦ Kc·V for the linear and cosine kernels as X·(Xᵀ·V), with no kernel values at all.

use super::{Centring, Gram, TileSource, centred_product};
use crate::eigen::{Operator, Scale};
use crate::error::Result;
use crate::kernel::Basis;
use crate::linalg::{Mat, MatRef, convert};
use crate::parallel::Context;
use crate::real::Real;
use crate::tuning::{COPY_FLOPS, PassCost};

pub struct Products<'a, T> {
    basis: &'a Basis<T>,
    centring: Centring,
}

impl<'a, T: Real> Products<'a, T> {
    pub fn price(basis: &Basis<T>) -> PassCost {
        // The rows are read twice, and Xᵀ·V is cleared and summed.
        let per_vector =
            2.0 * basis.axis_flops() + 2.0 * COPY_FLOPS * basis.space.frame.width() as f64;
        // Fewer than 4 vectors do not fill the registers.
        let fixed = 10.0 * basis.axis_flops();
        PassCost { fixed, per_vector, floor: fixed + 4.0 * per_vector }
    }

    pub fn new(context: &Context, basis: &'a Basis<T>) -> Result<Self> {
        let weights = Mat::from_fn(basis.len(), 1, |_, _| T::narrow(1.0 / basis.len() as f64));
        let means = times_kernel(context, basis, weights.as_ref())?;
        let means = means.col_as_slice(0).to_vec();
        Ok(Self { basis, centring: Centring::new(means, basis.trace(), T::EPSILON)? })
    }
}

fn times_kernel<T: Real>(
    context: &Context,
    basis: &Basis<T>,
    vectors: MatRef<'_, T>,
) -> Result<Mat<f64>> {
    basis.project(context, convert(basis.weighted_sums(context, vectors)?.as_ref()).as_ref())
}

impl<T: Real> Operator for Products<'_, T> {
    fn order(&self) -> usize {
        self.basis.len()
    }

    fn pass_cost(&self) -> PassCost {
        Self::price(self.basis)
    }

    fn apply(&mut self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        context.begin("pass over the rows", 1);
        centred_product(vectors, |centred| times_kernel(context, self.basis, centred))
    }

    fn scale(&self) -> Scale {
        self.centring.scale
    }
}

impl<T: Real> Gram for Products<'_, T> {
    fn centring(&self) -> &Centring {
        &self.centring
    }
}
