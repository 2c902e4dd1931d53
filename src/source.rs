//! Where a model's kernel values come from.

use std::sync::Arc;

use crate::data::{Rows, Weights};
use crate::error::{Error, Result};
use crate::gram::Square;
use crate::kernel::{KernelType, Origin, PreparedKernel};
use crate::parallel::Context;

#[derive(Clone)]
pub enum Source<'a> {
    /// A kernel function of the training rows or of the landmarks.
    Rows(PreparedKernel, Arc<Rows<'a>>),
    /// The input holds the values, with a column for each of so many training rows.
    Matrix(KernelType, usize),
}

impl<'a> Source<'a> {
    /// The source of an exact fit.
    pub fn new(
        context: &Context,
        kind: KernelType,
        input: &'a Rows<'a>,
        weights: &Weights,
    ) -> Result<Self> {
        Ok(match kind.resolve(context, input, weights)?.function() {
            Some(function) => Self::Rows(
                PreparedKernel::new(function, input, Origin::Free)?,
                Arc::new(input.view()),
            ),
            None => Self::Matrix(kind, Square::new(kind, input)?.order),
        })
    }

    /// With rows of its own: a `copy` of them that is at hand, or else a new one.
    pub fn to_static(
        &self,
        context: &Context,
        copy: Option<Arc<Rows<'static>>>,
    ) -> Result<Source<'static>> {
        Ok(match self {
            Self::Rows(kernel, rows) => Source::Rows(
                kernel.clone(),
                copy.map_or_else(|| rows.copy(context).map(Arc::new), Ok)?,
            ),
            &Self::Matrix(kind, order) => Source::Matrix(kind, order),
        })
    }

    /// With γ as a number.
    pub fn kind(&self) -> KernelType {
        match self {
            Self::Rows(kernel, _) => kernel.function.kind,
            Self::Matrix(kind, _) => *kind,
        }
    }

    /// The number of training rows or landmarks, and of the input's columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Rows(_, rows) => (rows.len(), rows.width()),
            &Self::Matrix(_, order) => (order, order),
        }
    }

    /// The kernel and its rows, or an error that says what `needs` them.
    pub fn rows(&self, needs: &str) -> Result<(&PreparedKernel, &Arc<Rows<'a>>)> {
        match self {
            Self::Rows(kernel, rows) => Ok((kernel, rows)),
            Self::Matrix(..) => Err(Error::InvalidInput(format!(
                "{needs}, which a precomputed matrix does not give; use a built-in or callable kernel"
            ))),
        }
    }

    pub fn check_queries(&self, queries: &Rows<'_>) -> Result<()> {
        if let Self::Matrix(..) = self {
            queries.require_dense()?;
        }
        queries.require_width(self.shape().1).and_then(|()| self.kind().check(queries))
    }
}
