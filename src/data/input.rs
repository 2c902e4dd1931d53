//! What the estimators accept as rows.

use std::borrow::Cow;

use ndarray::{ArrayBase, ArrayRef2, ArrayView2, Data, Ix2};

use super::{CsrMatrix, Rows};
use crate::error::Result;
use crate::real::Real;

/// `f32` or `f64`: the element type of inputs and outputs.
pub trait Element: Real {
    #[doc(hidden)]
    fn rows(array: ArrayView2<'_, Self>) -> Rows<'_>;
}

impl Element for f32 {
    fn rows(array: ArrayView2<'_, Self>) -> Rows<'_> {
        Rows::Single(array.into())
    }
}

impl Element for f64 {
    fn rows(array: ArrayView2<'_, Self>) -> Rows<'_> {
        Rows::Double(array.into())
    }
}

/// Rows of samples: any 2-D `ndarray` array or view of `f32` or `f64`, or a [`CsrMatrix`].
pub trait Input {
    /// The element type of the results for this input.
    type Element: Element;

    #[doc(hidden)]
    fn unchecked_rows(&self) -> Rows<'_>;

    #[doc(hidden)]
    fn as_rows(&self) -> Result<Rows<'_>> {
        self.unchecked_rows().validated()
    }
}

impl<T: Element> Input for ArrayRef2<T> {
    type Element = T;

    fn unchecked_rows(&self) -> Rows<'_> {
        T::rows(self.view())
    }
}

impl<T: Element, S: Data<Elem = T>> Input for ArrayBase<S, Ix2> {
    type Element = T;

    fn unchecked_rows(&self) -> Rows<'_> {
        (**self).unchecked_rows()
    }
}

impl Input for CsrMatrix {
    type Element = f64;

    fn unchecked_rows(&self) -> Rows<'_> {
        Rows::Sparse(Cow::Borrowed(self))
    }
}
