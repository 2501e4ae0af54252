//! The memory behind a matrix: borrowed, shared, or on the device.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// The f32 or f64 values of a [`Matrix`](crate::Matrix), which are never modified or copied whole.
///
/// Made with `into()` from a slice, which it borrows, or from a `Vec` or an `Arc`,
/// which it owns; or from a buffer on the engine's device.
#[derive(Clone)]
pub struct Values<'a>(pub(super) Storage<'a>);

#[derive(Clone)]
pub(super) enum Storage<'a> {
    F32(Slice<'a, f32>),
    F64(Slice<'a, f64>),
    Device { buffer: wgpu::Buffer, is_f64: bool },
}

#[derive(Clone)]
pub(super) enum Slice<'a, T> {
    Borrowed(&'a [T]),
    Shared(Arc<dyn AsRef<[T]> + Send + Sync>),
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(slice) => slice,
            Self::Shared(owner) => (**owner).as_ref(),
        }
    }
}

impl Values<'_> {
    /// f32 values in a buffer with `STORAGE` usage on the engine's device.
    ///
    /// A column-major matrix larger than one binding also needs `COPY_SRC`. The
    /// contents must not change until the work on them has finished.
    pub fn f32_buffer(buffer: &wgpu::Buffer) -> Values<'static> {
        Values(Storage::Device { buffer: buffer.clone(), is_f64: false })
    }

    /// The same for f64 values, on a device with `SHADER_F64`.
    pub fn f64_buffer(buffer: &wgpu::Buffer) -> Values<'static> {
        Values(Storage::Device { buffer: buffer.clone(), is_f64: true })
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Storage::F32(values) => values.len(),
            Storage::F64(values) => values.len(),
            Storage::Device { buffer, is_f64 } => (buffer.size() / if *is_f64 { 8 } else { 4 }) as usize,
        }
    }
}

impl fmt::Debug for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} values", self.len())
    }
}

macro_rules! conversions {
    ($float:ty, $variant:ident) => {
        impl<'a> From<&'a [$float]> for Values<'a> {
            fn from(values: &'a [$float]) -> Self {
                Self(Storage::$variant(Slice::Borrowed(values)))
            }
        }

        impl<'a, const N: usize> From<&'a [$float; N]> for Values<'a> {
            fn from(values: &'a [$float; N]) -> Self {
                values.as_slice().into()
            }
        }

        impl<'a> From<&'a Vec<$float>> for Values<'a> {
            fn from(values: &'a Vec<$float>) -> Self {
                values.as_slice().into()
            }
        }

        impl From<Arc<Vec<$float>>> for Values<'_> {
            fn from(values: Arc<Vec<$float>>) -> Self {
                Self(Storage::$variant(Slice::Shared(values)))
            }
        }

        impl From<Vec<$float>> for Values<'_> {
            fn from(values: Vec<$float>) -> Self {
                Arc::new(values).into()
            }
        }

        impl From<Arc<[$float]>> for Values<'_> {
            fn from(values: Arc<[$float]>) -> Self {
                Self(Storage::$variant(Slice::Shared(Arc::new(values))))
            }
        }
    };
}

conversions!(f32, F32);
conversions!(f64, F64);
