//! Matrices from other crates' types. Contiguous values are borrowed, and any others copied.

#[cfg(feature = "ndarray")]
mod ndarray {
    use ndarray::{ArrayBase, Data, Ix1, Ix2};

    use crate::{Matrix, Values};

    impl<'a, T: Copy + 'a, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix2>> for Matrix<'a>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        fn from(array: &'a ArrayBase<S, Ix2>) -> Self {
            match (array.as_slice(), array.t().to_slice()) {
                (Some(values), _) => Self::packed(values.into(), array.dim(), false),
                (_, Some(values)) => Self::packed(values.into(), array.dim(), true),
                _ => Self::packed(array.iter().copied().collect::<Vec<T>>().into(), array.dim(), false),
            }
        }
    }

    impl<'a, T: Copy + 'a, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix1>> for Matrix<'a>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        fn from(array: &'a ArrayBase<S, Ix1>) -> Self {
            array.as_slice().map_or_else(|| Self::vector(array.to_vec()), Self::vector)
        }
    }
}

#[cfg(feature = "nalgebra")]
mod nalgebra {
    use nalgebra::{Dim, RawStorage, Scalar};

    use crate::{Matrix, Values};

    impl<'a, T: Scalar + Copy, R: Dim, C: Dim, S: RawStorage<T, R, C>> From<&'a nalgebra::Matrix<T, R, C, S>> for Matrix<'a>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        fn from(matrix: &'a nalgebra::Matrix<T, R, C, S>) -> Self {
            let ((rows, columns), (down, across)) = (matrix.shape(), matrix.strides());
            let values = if !matrix.is_empty() && down == 1 && (columns == 1 || across == rows) {
                // SAFETY: with these strides the elements, which the matrix lends for 'a, follow one another without gaps.
                unsafe { std::slice::from_raw_parts(matrix.as_ptr(), rows * columns) }.into()
            } else {
                matrix.iter().copied().collect::<Vec<T>>().into()
            };
            Self::packed(values, (rows, columns), true)
        }
    }
}

#[cfg(feature = "faer")]
mod faer {
    use faer::{ColRef, MatRef};

    use crate::{Matrix, Values};

    impl<'a, T: Copy> From<MatRef<'a, T>> for Matrix<'a>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        fn from(matrix: MatRef<'a, T>) -> Self {
            let (rows, columns) = matrix.shape();
            let is_packed = |view: MatRef<T>| {
                view.row_stride() == 1 && (view.ncols() == 1 || view.col_stride() == view.nrows() as isize)
            };
            if rows * columns == 0 || !(is_packed(matrix) || is_packed(matrix.transpose())) {
                let values: Vec<T> = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
                return Self::packed(values.into(), (rows, columns), true);
            }
            // SAFETY: with these strides the elements, which the view lends for 'a, follow one another without gaps.
            let values = unsafe { std::slice::from_raw_parts(matrix.as_ptr(), rows * columns) };
            Self::packed(values.into(), (rows, columns), is_packed(matrix))
        }
    }

    impl<'a, T: Copy> From<ColRef<'a, T>> for Matrix<'a>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        fn from(column: ColRef<'a, T>) -> Self {
            column.as_mat().into()
        }
    }
}
