//! Passes that other processes make. The solvers need only V ↦ K·V, so that is all that travels.

use std::fmt;

use crate::error::Result;
use crate::gram::KernelProduct;
use crate::linalg::{Mat, MatRef};
use crate::parallel::Context;
use crate::plan::Workers;
use crate::source::Source;

pub trait Cluster: Send + Sync + fmt::Debug {
    fn workers(&self) -> Workers;

    /// K·vectors. Each worker may keep tiles if `keeps_tiles`.
    fn multiply(
        &self,
        context: &Context,
        source: &Source<'_>,
        is_single: bool,
        keeps_tiles: bool,
        vectors: MatRef<'_, f64>,
    ) -> Result<Mat<f64>>;

    /// The diagonal of a precomputed matrix, which the first pass has found.
    fn diagonal(&self) -> Result<Vec<f64>>;
}

pub struct Remote<'a> {
    pub cluster: &'a dyn Cluster,
    pub source: &'a Source<'a>,
    pub epsilon: f64,
    pub keeps_tiles: bool,
    /// Known here if the rows are.
    pub diagonal: Option<Vec<f64>>,
}

impl KernelProduct for Remote<'_> {
    fn epsilon(&self) -> f64 {
        self.epsilon
    }

    fn diagonal(&self, _: &Context) -> Result<Vec<f64>> {
        self.diagonal.clone().map_or_else(|| self.cluster.diagonal(), Ok)
    }

    fn multiply(&self, context: &Context, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        context.begin("pass on the cluster", 1);
        context.check()?;
        self.cluster.multiply(
            context,
            self.source,
            self.epsilon > f64::EPSILON,
            self.keeps_tiles,
            vectors,
        )
    }
}
