//! Every kernel's tiles against its plain scalar formula.

use ndarray::Array2;

use super::primitive::Primitive;
use super::*;
use crate::data::Rows;
use crate::linalg::{dot, norm};
use crate::parallel::Context;

fn plain(kernel: Kernel, x: &[f64], y: &[f64]) -> f64 {
    let scaled = |row: &[f64]| -> Vec<f64> {
        match kernel.scaling {
            Scaling::AsGiven => row.to_vec(),
            Scaling::UnitLength => row.iter().map(|value| value / norm(row)).collect(),
            Scaling::Presence => row.iter().map(|&value| f64::from(value != 0.0)).collect(),
            Scaling::HalfSquare => unreachable!("only a matrix is scaled so"),
        }
    };
    let (x, y) = (scaled(x), scaled(y));
    let sum = |term: fn(f64, f64) -> f64| x.iter().zip(&y).map(|(&a, &b)| term(a, b)).sum::<f64>();
    kernel.map.of(match kernel.primitive {
        Primitive::Dot | Primitive::Cosine => dot(&x, &y),
        Primitive::Tanimoto => dot(&x, &y) / sum(|a, b| a * a + b * b - a * b),
        Primitive::SquaredDistance => sum(|a, b| (a - b).powi(2)),
        Primitive::Manhattan => sum(|a, b| (a - b).abs()),
        Primitive::ChiSquared => {
            sum(|a, b| if a + b > 0.0 { (a - b).powi(2) / (a + b) } else { 0.0 })
        }
        Primitive::MinMax => sum(f64::min) / sum(f64::max),
        Primitive::BrayCurtis => sum(|a, b| (a - b).abs()) / sum(|a, b| a + b),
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
    // Floats, then bits, bytes and shorts, each with some zeros.
    for (levels, gamma, origin) in [
        (1e9, 0.01, Origin::Free),
        (1.0, 0.2, Origin::Fixed),
        (255.0, 0.01, Origin::Free),
        (999.0, 2.0, Origin::Fixed),
    ] {
        let x = Array2::from_shape_fn((101, 37), |_| {
            (rng.f64() * 1.2 - 0.2).max(0.0).mul_add(levels, 0.5).floor() / levels
        });
        let (rows, row) = (Rows::Double(x.view().into()), |i: usize| x.row(i).to_vec());
        let parameters = Parameters { gamma: gamma.into(), ..Parameters::default() };
        for function in KernelType::all(parameters).filter_map(KernelType::function) {
            let kernel = PreparedKernel::new(function, &rows, origin).unwrap();
            if function.is_linear() && origin == Origin::Free {
                continue;
            }
            let (block, mut out) =
                (kernel.pack::<f64>(&rows, 0..101).unwrap(), vec![0.0; 101 * 101]);
            let tile = kernel.tile(&context, &block, &block, &mut out).unwrap();
            for (i, j) in (0..101).flat_map(|i| (0..101).map(move |j| (i, j))) {
                let expected = plain(function, &row(i), &row(j));
                let error = (tile[(i, j)] + kernel.offset() - expected).abs();
                assert!(error <= 1e-13 * expected.abs().max(1.0), "{:?}", function.kind);
            }
        }
    }
}
