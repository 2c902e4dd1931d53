//! Every kernel's tiles against its plain scalar formula.

use ndarray::Array2;

use super::*;
use crate::data::Rows;
use crate::linalg::{dot, norm};
use crate::parallel::Context;

fn plain(kernel: Kernel, x: &[f64], y: &[f64]) -> f64 {
    let scaled = |row: &[f64]| -> Vec<f64> {
        match kernel.scaling {
            Scaling::AsGiven => row.to_vec(),
            Scaling::UnitLength => row.iter().map(|value| value / norm(row)).collect(),
        }
    };
    let (x, y) = (scaled(x), scaled(y));
    kernel.map.of(match kernel.primitive {
        Primitive::Dot => dot(&x, &y),
        Primitive::SquaredDistance => x.iter().zip(&y).map(|(a, b)| (a - b).powi(2)).sum(),
        Primitive::Callback => x[0] * y[0],
    })
}

#[test]
fn each_kernels_tile_equals_its_formula() {
    let mut context = Context::eager();
    context.callback = Some(Box::new(|rows, columns| {
        let (n, columns) = (rows.len(), columns.unwrap());
        Ok((0..n * columns.len())
            .map(|at| rows.entry(at % n, 0) * columns.entry(at / n, 0))
            .collect())
    }));
    let mut rng = fastrand::Rng::with_seed(0);
    let x = Array2::from_shape_fn((53, 7), |_| rng.f64());
    let (rows, row) = (Rows::Double(x.view().into()), |i: usize| x.row(i).to_vec());
    for (gamma, origin) in [(0.01, Origin::Free), (2.0, Origin::Fixed)] {
        let parameters = Parameters { gamma: gamma.into(), ..Parameters::default() };
        for function in KernelType::all(parameters).filter_map(KernelType::function) {
            let kernel = PreparedKernel::new(function, &rows, origin).unwrap();
            if function.is_linear() && origin == Origin::Free {
                continue;
            }
            let (block, mut out) = (kernel.pack::<f64>(&rows, 0..53).unwrap(), vec![0.0; 53 * 53]);
            let tile = kernel.tile(&context, &block, &block, &mut out).unwrap();
            for (i, j) in (0..53).flat_map(|i| (0..53).map(move |j| (i, j))) {
                let expected = plain(function, &row(i), &row(j));
                let error = (tile[(i, j)] + kernel.offset() - expected).abs();
                assert!(error <= 1e-13 * expected.abs().max(1.0), "{:?}", function.kind);
            }
        }
    }
}
