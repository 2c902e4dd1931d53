//! Single steps of a fit, laid open for `cargo bench`. They are not part of the public interface.
#![allow(missing_docs, clippy::missing_errors_doc)]

use crate::error::Result;
use crate::kernel::{Basis, Origin, Space};
use crate::linalg::{Accum, Mat, par_multiply};
use crate::parallel::Context;
use crate::{Input, KernelType, gram};

fn basis<X: Input, T: crate::Element>(
    context: &Context,
    kernel: KernelType,
    x: &X,
) -> Result<Basis<T>> {
    let rows = x.as_rows()?;
    Basis::new(context, &Space::new(kernel.resolve(context, &rows)?, &rows, Origin::Free), &rows)
}

/// Makes the first tile of the kernel matrix of `x`, in the precision of `x`.
pub fn tile<X: Input>(kernel: KernelType, x: &X) -> Result<impl FnMut()> {
    let basis: Basis<X::Element> = basis(&Context::new(None, None), kernel, x)?;
    let mut out = basis.scratch(basis.blocks[0].len())?;
    Ok(move || _ = std::hint::black_box(basis.tile(&basis.blocks[0], 0, &mut out)))
}

/// Double-centres a kernel matrix of `x`, with the threads' size gate at `parallel_flops`.
pub fn centring<X: Input>(x: &X, parallel_flops: f64) -> Result<impl FnMut() -> Result<()>> {
    let mut context = Context::new(None, None);
    context.parallel_flops = parallel_flops;
    let basis: Basis<f64> = basis(&context, KernelType::Linear, x)?;
    let mut matrix = gram::lower_triangle(&context, &basis)?;
    Ok(move || gram::centre(&context, &mut matrix, basis.len()).map(drop))
}

/// Multiplies two square matrices on every thread: the rate that all prices are relative to.
pub fn matrix_product(order: usize) -> impl FnMut() -> Result<()> {
    let (context, ones, mut out) =
        (Context::new(None, None), Mat::ones(order, order), Mat::zeros(order, order));
    move || par_multiply(&context, out.as_mut(), Accum::Replace, 1.0, ones.as_ref(), ones.as_ref())
}
