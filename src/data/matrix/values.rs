//! The memory behind a matrix: borrowed, shared, or on the device.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::host::Cells;
use crate::number::Number;

/// The f32 or f64 values of a [`Matrix`](crate::Matrix), which are never modified.
///
/// Made with `into()` from a slice, which it borrows, or from a `Vec` or an `Arc`,
/// which it owns; or from a buffer on the engine's device.
#[derive(Clone)]
pub struct Values<'a>(pub(crate) Storage<'a>);

#[derive(Clone)]
pub(crate) enum Storage<'a> {
    F32(Slice<'a, f32>),
    F64(Slice<'a, f64>),
    Device { buffer: wgpu::Buffer, is_f64: bool },
}

#[derive(Clone)]
pub(crate) enum Slice<'a, T> {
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

    /// The values, if they are f32 in host memory.
    pub fn as_f32(&self) -> Option<&[f32]> {
        if let Storage::F32(values) = &self.0 { Some(values) } else { None }
    }

    /// The values, if they are f64 in host memory.
    pub fn as_f64(&self) -> Option<&[f64]> {
        if let Storage::F64(values) = &self.0 { Some(values) } else { None }
    }

    /// The buffer, if they are on the device. It may be longer than they are.
    pub fn buffer(&self) -> Option<&wgpu::Buffer> {
        if let Storage::Device { buffer, .. } = &self.0 { Some(buffer) } else { None }
    }

    /// Their type: `F32` or `F64`.
    pub fn number(&self) -> Number {
        match self.0 {
            Storage::F32(_) | Storage::Device { is_f64: false, .. } => Number::F32,
            Storage::F64(_) | Storage::Device { is_f64: true, .. } => Number::F64,
        }
    }

    pub(crate) fn of_buffer(buffer: &wgpu::Buffer, number: Number) -> Values<'static> {
        Values(Storage::Device { buffer: buffer.clone(), is_f64: number != Number::F32 })
    }

    #[cfg(feature = "tables")]
    pub(crate) fn of_owner(owner: Arc<dyn AsRef<[f64]> + Send + Sync>) -> Values<'static> {
        Values(Storage::F64(Slice::Shared(owner)))
    }

    pub(crate) fn rounded(values: Vec<f64>, number: Number) -> Values<'static> {
        if number == Number::F32 {
            values.iter().map(|&value| value as f32).collect::<Vec<_>>().into()
        } else {
            values.into()
        }
    }

    /// The same values, unless they are borrowed.
    pub(crate) fn shared(&self) -> Option<Values<'static>> {
        Some(Values(match &self.0 {
            Storage::F32(Slice::Shared(owner)) => Storage::F32(Slice::Shared(owner.clone())),
            Storage::F64(Slice::Shared(owner)) => Storage::F64(Slice::Shared(owner.clone())),
            Storage::Device { buffer, is_f64 } => Storage::Device { buffer: buffer.clone(), is_f64: *is_f64 },
            _ => return None,
        }))
    }

    pub(crate) fn host(&self) -> Option<Cells<'_>> {
        self.as_f32().map(Cells::F32).or(self.as_f64().map(Cells::F64))
    }

    pub(crate) fn len(&self) -> usize {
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

/// Implements `From` for slices and their owners. `Storage` is the one where it is used.
macro_rules! conversions {
    ($target:ident, $element:ty, $variant:ident) => {
        impl<'a> From<&'a [$element]> for $target<'a> {
            fn from(values: &'a [$element]) -> Self {
                Self(Storage::$variant(Slice::Borrowed(values)))
            }
        }

        impl<'a, const N: usize> From<&'a [$element; N]> for $target<'a> {
            fn from(values: &'a [$element; N]) -> Self {
                values.as_slice().into()
            }
        }

        impl<'a> From<&'a Vec<$element>> for $target<'a> {
            fn from(values: &'a Vec<$element>) -> Self {
                values.as_slice().into()
            }
        }

        impl From<Arc<Vec<$element>>> for $target<'_> {
            fn from(values: Arc<Vec<$element>>) -> Self {
                Self(Storage::$variant(Slice::Shared(values)))
            }
        }

        impl From<Vec<$element>> for $target<'_> {
            fn from(values: Vec<$element>) -> Self {
                Arc::new(values).into()
            }
        }

        impl From<Arc<[$element]>> for $target<'_> {
            fn from(values: Arc<[$element]>) -> Self {
                Self(Storage::$variant(Slice::Shared(Arc::new(values))))
            }
        }
    };
}
pub(crate) use conversions;

conversions!(Values, f32, F32);
conversions!(Values, f64, F64);
