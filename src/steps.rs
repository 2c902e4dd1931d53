//! Single steps of a fit, laid open for `cargo bench`. They are not part of the public interface.
#![allow(missing_docs, clippy::missing_errors_doc)]

use crate::data::Weights;
use crate::error::Result;
use crate::kernel::PackedRows;
use crate::linalg::{self, Accum, Mat, MatMut, MatRef, par_multiply};
use crate::parallel::Context;
use crate::source::Source;
use crate::{Input, KernelType, gram};

pub mod prices {
    pub use crate::prices::{DENSE, dense_terms, read};
}

fn packed<X: Input, T: crate::Element>(
    context: &Context,
    kind: KernelType,
    x: &X,
) -> Result<PackedRows<T>> {
    let rows = x.as_rows()?;
    let source = Source::new(context, kind, &rows, &Weights::equal(rows.len()))?;
    PackedRows::new(context, source.rows("a tile needs rows")?.0, &rows)
}

/// Makes the first tile of the kernel matrix of `x`, in the precision of `x`.
pub fn tile<X: Input>(kernel: KernelType, x: &X) -> Result<impl FnMut()> {
    let context = Context::new(None, None);
    let packed: PackedRows<X::Element> = packed(&context, kernel, x)?;
    // A block of its own, since a diagonal tile takes half the work.
    let rows = packed.kernel.pack(&x.as_rows()?, 0..packed.blocks[0].len())?;
    let mut out = packed.scratch(packed.blocks[0].len())?;
    Ok(move || _ = std::hint::black_box(packed.tile(&context, &rows, 0, &mut out).is_ok()))
}

/// What the planner takes one entry of that tile to cost.
pub fn entry_price<X: Input>(kernel: KernelType, x: &X) -> Result<f64> {
    Ok(packed::<X, f64>(&Context::new(None, None), kernel, x)?.cost.entry)
}

/// Double-centres a kernel matrix of `x`, with the threads' size gate at `parallel_flops`.
pub fn centring<X: Input>(x: &X, parallel_flops: f64) -> Result<impl FnMut() -> Result<()>> {
    let mut context = Context::new(None, None);
    context.parallel_flops = parallel_flops;
    let packed: PackedRows<f64> = packed(&context, KernelType::Linear, x)?;
    let mut matrix = gram::lower_triangle(&context, &packed)?;
    Ok(move || {
        gram::Centring::apply(&context, &mut matrix, packed.len(), &Weights::equal(packed.len()))
            .map(drop)
    })
}

/// Multiplies two square matrices on every thread: the rate that all prices are relative to.
pub fn matrix_product(order: usize) -> impl FnMut() -> Result<()> {
    let (context, ones, mut out) =
        (Context::new(None, None), Mat::ones(order, order), Mat::zeros(order, order));
    move || par_multiply(&context, out.as_mut(), Accum::Replace, 1.0, ones.as_ref(), ones.as_ref())
}

/// `out = lhs·rhs` by the crate's own product of tiles, which fetches `ahead` meanwhile.
pub fn multiply_tile<T: crate::Element>(
    out: MatMut<'_, T>,
    lhs: MatRef<'_, T>,
    rhs: MatRef<'_, T>,
    ahead: &[T],
) {
    linalg::multiply_tile(out, Accum::Replace, lhs, rhs, ahead);
}

/// The crate's own dense eigensolver, for `count` vectors, on one thread.
pub fn symmetric_eigen(matrix: MatMut<'_, f64>, count: usize) -> Result<Vec<f64>> {
    Ok(linalg::symmetric_eigen(&Context::new(Some(1), None), matrix, |_| count)?.0)
}

/// The crate's own Cholesky factorisation, on every thread.
pub fn cholesky(matrix: MatMut<'_, f64>) -> Result<bool> {
    linalg::cholesky_in_place(&Context::new(None, None), matrix)
}
