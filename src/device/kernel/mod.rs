//! The embedded kernel variants, and the choice among them.

mod axes;
mod select;
mod tuning;

pub use axes::MAX_COLUMNS;
pub(crate) use axes::{Tiling, fingerprint};
pub(crate) use select::{COOPERATIVE, DeviceCaps, KernelQuery, select, suits_matrix_units};
pub(crate) use tuning::Tuning;

use std::sync::OnceLock;
use std::time::Duration;

use crate::number::Number;

include!(concat!(env!("OUT_DIR"), "/interfaces.rs"));

static VARIANTS: [Variant; VARIANT_COUNT] = include!(concat!(env!("OUT_DIR"), "/variants.rs"));

/// One kernel, specialised for a number type, a k bucket and a workgroup size.
///
/// Which variants there are, and their names, may change in any release.
pub struct Variant {
    name: &'static str,
    pub(crate) kernel: Kernel,
    input: Number,
    number: Number,
    k_bucket: usize,
    /// The family that it is for, or nothing.
    pub(crate) link: &'static str,
    workgroup_size: u32,
    workgroup_bytes: u32,
    /// Whether it runs on the matrix units, and so takes no weights.
    pub(crate) cooperative: bool,
    pub(crate) tiling: Tiling,
    pub(crate) bindings: &'static [(u32, Access)],
    /// The text deflated, and the text itself once it has been wanted.
    deflated: &'static [u8],
    wgsl: OnceLock<String>,
}

impl std::fmt::Debug for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl Variant {
    /// Every variant that was built into the library.
    pub fn all() -> &'static [Self] {
        &VARIANTS
    }

    /// The variant of that name.
    pub fn named(name: &str) -> crate::Result<&'static Self> {
        VARIANTS
            .iter()
            .find(|variant| variant.name == name)
            .ok_or_else(|| crate::Error::UnknownVariant { name: name.to_owned() })
    }

    /// Template, number types, k bucket and workgroup size, as in `gram_tiles_f32_k64_w128`.
    /// The set of variants changes between releases.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The type of the values that it reads.
    pub fn input(&self) -> Number {
        self.input
    }

    /// The type that it computes in.
    pub fn number(&self) -> Number {
        self.number
    }

    /// The largest k that it takes: [`MAX_COLUMNS`] for a blocked variant.
    pub fn k_bucket(&self) -> usize {
        self.k_bucket
    }

    /// Invocations in a workgroup.
    pub fn workgroup_size(&self) -> u32 {
        self.workgroup_size
    }

    /// Bytes of workgroup memory.
    pub fn workgroup_bytes(&self) -> u32 {
        self.workgroup_bytes
    }

    /// The shader as the driver's compiler gets it.
    pub fn wgsl(&self) -> &'static str {
        let lasting = Self::named(self.name).expect("every variant is in the table");
        lasting.wgsl.get_or_init(|| {
            let bytes = miniz_oxide::inflate::decompress_to_vec(self.deflated).expect("the build deflated it");
            String::from_utf8(bytes).expect("WGSL is text")
        })
    }
}

/// A variant that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelRun {
    /// The variant's [name](Variant::name).
    pub name: &'static str,
    /// How many times it was dispatched.
    pub dispatches: u64,
    /// Their total time, with [`Options::profile`](crate::Options::profile). On a device without
    /// timestamp queries it is by the host's clock, and includes a round trip for each.
    pub time: Option<Duration>,
}

impl KernelRun {
    /// Adds the runs in `more` to those in `log`.
    pub(crate) fn combine(log: &mut Vec<Self>, more: &[Self]) {
        for run in more {
            match log.iter_mut().find(|known| known.name == run.name) {
                Some(known) => {
                    known.dispatches += run.dispatches;
                    known.time = known.time.zip(run.time).map(|(a, b)| a + b);
                }
                None => log.push(run.clone()),
            }
        }
    }
}

/// How a shader uses a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Uniform,
    /// A uniform of zeros, behind which the paired types hide their rounding errors.
    Zeros,
    Read,
    Write,
}

pub enum Resource<'a, B> {
    Uniform(&'a [u8]),
    Storage(&'a B),
}

/// The value of each `override` boolean in a shader.
pub type Switches = Vec<(&'static str, bool)>;

/// The generated `Bindings` of a kernel.
pub trait Interface<B> {
    const KERNEL: Kernel;

    fn switches(&self) -> Switches;

    fn resource(&self, index: u32) -> Resource<'_, B>;
}
