//! What the estimators accept as rows.

use std::borrow::Cow;

use ndarray::{ArrayBase, ArrayRef2, ArrayView2, Data, Ix2};

use super::{CsrMatrix, Rows};
use crate::error::Result;
use crate::real::Real;

/// `f32` or `f64`: the element type of results.
pub trait Element: Real + Entry<Output = Self> {}

impl Element for f32 {}
impl Element for f64 {}

/// `f32`, `f64` or `u8`: the element type of dense input.
pub trait Entry: Sized {
    /// The element type of the results.
    type Output: Element;

    #[doc(hidden)]
    fn rows(array: ArrayView2<'_, Self>) -> Rows<'_>;
}

macro_rules! entries {
    ($($entry:ty: $variant:ident => $output:ty),*) => {$(
        impl Entry for $entry {
            type Output = $output;

            fn rows(array: ArrayView2<'_, Self>) -> Rows<'_> {
                Rows::$variant(array.into())
            }
        }
    )*};
}

entries!(f32: Single => f32, f64: Double => f64, u8: Bytes => f64);

/// Rows of samples: any 2-D `ndarray` array or view of `f32`, `f64` or `u8`, or a [`CsrMatrix`].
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

impl<T: Entry<Output = O>, O: Element> Input for ArrayRef2<T> {
    type Element = O;

    fn unchecked_rows(&self) -> Rows<'_> {
        T::rows(self.view())
    }
}

impl<T: Entry<Output = O>, O: Element, S: Data<Elem = T>> Input for ArrayBase<S, Ix2> {
    type Element = O;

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
