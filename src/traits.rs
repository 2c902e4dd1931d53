//! Traits for code that takes any of the crate's estimators.
#![allow(clippy::missing_errors_doc, reason = "those of the methods that these name")]

use ndarray::Array2;

use crate::data::Input;
use crate::error::Result;
use crate::estimator::{Estimator, Method};

/// Learns from rows of samples.
pub trait Fit {
    /// See [`Estimator::fit`].
    fn fit<X: Input + ?Sized>(&mut self, x: &X) -> Result<&mut Self>;
}

/// Projects rows with what it has learned.
pub trait Transform {
    /// See [`Estimator::transform`].
    fn transform<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>>;
}

/// Learns from rows and projects them in one step.
pub trait FitTransform {
    /// See [`Estimator::fit_transform`].
    fn fit_transform<X: Input + ?Sized>(&mut self, x: &X) -> Result<Array2<X::Element>>;
}

impl<M: Method> Fit for Estimator<M> {
    fn fit<X: Input + ?Sized>(&mut self, x: &X) -> Result<&mut Self> {
        Estimator::fit(self, x)
    }
}

impl<M: Method> Transform for Estimator<M> {
    fn transform<X: Input + ?Sized>(&self, x: &X) -> Result<Array2<X::Element>> {
        Estimator::transform(self, x)
    }
}

impl<M: Method> FitTransform for Estimator<M> {
    fn fit_transform<X: Input + ?Sized>(&mut self, x: &X) -> Result<Array2<X::Element>> {
        Estimator::fit_transform(self, x)
    }
}
