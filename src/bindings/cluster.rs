//! An exact fit's passes on Dask's workers: the client's end of them, and the workers'.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::arrays::{Matrix, hand_over};
use super::call::Call;
use super::distributed::{decode, encode};
use super::params::SharedParams;
use crate::error::{Error, Result};
use crate::exact::{Cluster, Exact};
use crate::gram::{KernelProduct, Precomputed, Square, Tiled};
use crate::kernel::{InputTransform, PackedRows};
use crate::linalg::{self, Accum, Mat, MatRef};
use crate::parallel::Context;
use crate::plan::Workers;
use crate::real::Real;
use crate::source::Source;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

/// A Python object with `n_workers`, `n_threads`, `cache_bytes`, `begin`, `multiply` and `diagonal`.
#[derive(Debug)]
pub struct PythonCluster {
    object: Py<PyAny>,
    workers: Workers,
    has_begun: OnceLock<()>,
    /// An exception ends the job, and waits here.
    pub raised: OnceLock<PyErr>,
}

impl PythonCluster {
    pub fn new(object: Bound<'_, PyAny>) -> PyResult<Self> {
        let workers = Workers {
            count: object.getattr("n_workers")?.extract()?,
            threads: object.getattr("n_threads")?.extract()?,
            cache_bytes: object.getattr("cache_bytes")?.extract()?,
        };
        Ok(Self {
            object: object.unbind(),
            workers,
            has_begun: OnceLock::new(),
            raised: OnceLock::new(),
        })
    }

    fn ask<R>(&self, question: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<R>) -> Result<R> {
        let answer = Python::attach(|py| question(self.object.bind(py)));
        answer.map_err(|error| _ = self.raised.set(error)).map_err(|()| Error::Cancelled)
    }
}

fn to_matrix(array: &PyReadonlyArray2<'_, f64>) -> Mat<f64> {
    let array = array.as_array();
    Mat::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)])
}

impl Cluster for PythonCluster {
    fn workers(&self) -> Workers {
        self.workers
    }

    fn multiply(
        &self,
        context: &Context,
        source: &Source<'_>,
        is_single: bool,
        keeps_tiles: bool,
        vectors: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        if self.has_begun.set(()).is_ok() {
            let source = encode(&source.to_static(context, None)?)?;
            self.ask(|object| {
                object.call_method1("begin", (PyBytes::new(object.py(), &source),)).map(drop)
            })?;
        }
        let vectors = linalg::to_array(vectors)?;
        self.ask(|object| {
            let arguments = (hand_over(object.py(), vectors), is_single, keeps_tiles);
            Ok(to_matrix(&object.call_method1("multiply", arguments)?.extract()?))
        })
    }

    fn diagonal(&self) -> Result<Vec<f64>> {
        self.ask(|object| object.getattr("diagonal")?.extract())
    }
}

/// One worker's even share of the tiles. It keeps those that it has room for between passes.
#[pyclass(frozen, module = "kpca._kpca")]
pub struct Share {
    source: Source<'static>,
    /// Its place among all the shares, and their number.
    place: (usize, usize),
    method: Exact,
    /// In float32, and in float64.
    single: Mutex<Option<Arc<Tiled<'static, f32>>>>,
    double: Mutex<Option<Arc<Tiled<'static, f64>>>>,
}

impl Share {
    fn product<T: Real>(
        &self,
        context: &Context,
        kept: &Mutex<Option<Arc<Tiled<'static, T>>>>,
        keeps_tiles: bool,
        vectors: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.as_ref().is_none_or(|tiled| keeps_tiles && !tiled.keeps_any()) {
            let (kernel, rows) = self.source.rows("a share of the tiles needs rows")?;
            let packed = Arc::new(PackedRows::new(context, kernel, rows)?);
            let (working, wanted) = (
                8.0 * (rows.len() * vectors.ncols()) as f64,
                self.method.cache_bytes(f64::INFINITY),
            );
            let room = if keeps_tiles { self.method.room(working, wanted) } else { 0.0 };
            *kept = Some(Arc::new(Tiled::new(context, packed, room, self.place)?));
        }
        kept.as_ref().expect("it was just made").multiply(context, vectors)
    }
}

#[pymethods]
impl Share {
    #[new]
    fn new(source: &[u8], place: (usize, usize), cache_size: Option<f64>) -> PyResult<Self> {
        let method = Exact { cache_megabytes: cache_size, ..Exact::default() };
        Ok(Self {
            source: decode(source)?,
            place,
            method,
            single: Mutex::default(),
            double: Mutex::default(),
        })
    }

    /// What these tiles, and their mirror images, make of the vectors.
    fn multiply(
        &self,
        py: Python<'_>,
        vectors: PyReadonlyArray2<'_, f64>,
        is_single: bool,
        keeps_tiles: bool,
        call: Call,
    ) -> PyResult<Py<PyAny>> {
        let vectors = to_matrix(&vectors);
        let product = call.run_granted(py, |context| {
            if is_single {
                return self.product(context, &self.single, keeps_tiles, vectors.as_ref());
            }
            // float64 tiles take over the cache.
            if keeps_tiles {
                *self.single.lock().unwrap_or_else(PoisonError::into_inner) = None;
            }
            self.product(context, &self.double, keeps_tiles, vectors.as_ref())
        })?;
        Ok(hand_over(py, linalg::to_array(product.as_ref())?))
    }
}

/// For one chunk C of a precomputed matrix: C·`right`, Cᵀ·`left`, with C as kernel values.
#[pyfunction]
pub fn chunk_products(
    py: Python<'_>,
    shared: SharedParams,
    chunk: Matrix<'_>,
    right: PyReadonlyArray2<'_, f64>,
    left: PyReadonlyArray2<'_, f64>,
    call: Call,
) -> PyResult<[Py<PyAny>; 2]> {
    let (kind, chunk, right, left) =
        (shared.settings()?.kernel, chunk.rows(), to_matrix(&right), to_matrix(&left));
    let products = call.run(py, |context| {
        chunk
            .require_dense()
            .and_then(|()| chunk.require_finite())
            .and_then(|()| kind.check(&chunk))?;
        let input = InputTransform::shifted_by(vec![0.0; chunk.width()], kind.scaling());
        let strips: Vec<_> = pieces(chunk.len(), TILE / 4).collect();
        let flops = chunk.stored_values() as f64 * (COPY_FLOPS + 4.0 * right.ncols() as f64);
        let start = || {
            Ok([
                linalg::zeros(chunk.len(), right.ncols())?,
                linalg::zeros(chunk.width(), right.ncols())?,
            ])
        };
        let parts = context.fold(flops, strips.len(), start, |[direct, mirrored], index| {
            let (rows, values) =
                (strips[index].clone(), input.read(&chunk, strips[index].clone())?.dense);
            linalg::multiply(
                direct.get_mut(rows.clone(), ..),
                Accum::Add,
                values.transpose(),
                right.as_ref(),
            );
            linalg::multiply(mirrored.as_mut(), Accum::Add, values.as_ref(), left.get(rows, ..));
            Ok(())
        })?;
        let (direct, mirrored): (Vec<_>, Vec<_>) = parts.into_iter().map(<(_, _)>::from).unzip();
        Ok([
            linalg::to_array(linalg::sum_in_order(direct).as_ref())?,
            linalg::to_array(linalg::sum_in_order(mirrored).as_ref())?,
        ])
    })?;
    Ok(products.map(|product| hand_over(py, product)))
}

/// Refuses a precomputed matrix of the wrong kind, from its block between some of the rows.
/// Returns whether its rows' means are also its columns'.
#[pyfunction]
pub fn check_sample(
    py: Python<'_>,
    shared: SharedParams,
    sample: Matrix<'_>,
    call: Call,
) -> PyResult<bool> {
    let (kind, sample) = (shared.settings()?.kernel, sample.rows());
    call.run(py, |context| {
        Ok(Precomputed::new(context, kind, Square::new(kind, &sample)?)?.has_equal_means)
    })
}
