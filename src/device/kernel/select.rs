//! Picks a variant: a pure function of the device's caps, the shape and the number types.

use super::{Kernel, Tuning, Variant};
use crate::number::Number;
use crate::{Error, Result};

pub const COOPERATIVE: wgpu::Features =
    wgpu::Features::SHADER_F16.union(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
/// No specification says how matrix units round. Only this vendor's have been measured.
const NVIDIA: u32 = 0x10de;

/// Whether an adapter that offers these shapes has what templates/gram/cooperative.wgsl.tera is written for.
pub fn suits_matrix_units(info: &wgpu::AdapterInfo, shapes: &[wgpu::CooperativeMatrixProperties]) -> bool {
    use wgpu::CooperativeScalarType::{F16, F32};
    let is_ours = |shape: &wgpu::CooperativeMatrixProperties| {
        [shape.m_size, shape.n_size, shape.k_size] == [16; 3]
            && (shape.ab_type, shape.cr_type, shape.saturating_accumulation) == (F16, F32, false)
    };
    info.vendor == NVIDIA && [info.subgroup_min_size, info.subgroup_max_size] == [32; 2] && shapes.iter().any(is_ours)
}

/// What a device allows, as far as kernels and plans care.
#[derive(Clone, Debug)]
pub struct DeviceCaps {
    pub f64: bool,
    pub int64: bool,
    /// 16 × 16 matrices of f16 into f32, in subgroups of 32 consecutive invocations.
    pub cooperative: bool,
    pub workgroup_size: u32,
    pub workgroup_bytes: u32,
    pub workgroups: u32,
    /// The largest storage binding that the kernels' 32-bit indices can also reach.
    pub binding_bytes: u64,
    pub binding_alignment: u64,
    pub software: bool,
}

impl DeviceCaps {
    pub fn of(device: &wgpu::Device) -> Self {
        // Only wgpu-core leads from a caller's device back to its adapter.
        let shapes = device.as_core().map(|core| core.adapter().cooperative_matrix_properties()).unwrap_or_default();
        let info = device.adapter_info();
        let software = info.device_type == wgpu::DeviceType::Cpu;
        Self::new(device.features(), &device.limits(), software, suits_matrix_units(&info, &shapes))
    }

    pub fn new(features: wgpu::Features, limits: &wgpu::Limits, software: bool, matrix_units: bool) -> Self {
        Self {
            f64: features.contains(wgpu::Features::SHADER_F64),
            int64: features.contains(wgpu::Features::SHADER_INT64),
            cooperative: features.contains(COOPERATIVE) && matrix_units,
            workgroup_size: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            workgroups: limits.max_compute_workgroups_per_dimension,
            binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31),
            binding_alignment: limits
                .min_storage_buffer_offset_alignment
                .max(limits.min_uniform_buffer_offset_alignment)
                .into(),
            software,
        }
    }

    pub fn has(&self, number: Number) -> bool {
        // Two f64 hide their rounding errors through a bitcast to u64.
        (self.f64 || !number.uses_f64()) && (self.int64 || number != Number::F64x2)
    }

    /// Why the variant cannot run here, if it cannot.
    pub fn obstacle(&self, variant: &Variant) -> Option<String> {
        if !self.has(variant.number) {
            Some(format!("the device has no {}", variant.number.name()))
        } else if variant.cooperative && !self.cooperative {
            Some("it needs an NVIDIA card opened with f16 and 16 × 16 cooperative matrices".to_owned())
        } else if variant.workgroup_size > self.workgroup_size {
            Some(format!("the device allows {} invocations in a workgroup", self.workgroup_size))
        } else if variant.workgroup_bytes > self.workgroup_bytes {
            Some(format!(
                "it needs {} bytes of workgroup memory and the device allows {}",
                variant.workgroup_bytes, self.workgroup_bytes
            ))
        } else {
            None
        }
    }
}

/// What a stage asks for.
#[derive(Clone, Copy, Debug)]
pub struct KernelQuery {
    pub kernel: Kernel,
    pub input: Number,
    pub number: Number,
    pub columns: usize,
    /// Whether a cooperative variant will do.
    pub matrix_units: bool,
    pub link: &'static str,
}

impl KernelQuery {
    pub fn new(kernel: Kernel, input: Number, number: Number, columns: usize) -> Self {
        Self { kernel, input, number, columns, matrix_units: true, link: "" }
    }

    /// Whether the variant is for this kernel and these types, whatever its bucket.
    pub fn matches(&self, variant: &Variant) -> bool {
        (variant.kernel, variant.input, variant.number, variant.link)
            == (self.kernel, self.input, self.number, self.link)
            && (self.matrix_units || !variant.cooperative)
    }
}

/// A pinned variant that matches, else the tightest bucket that the device can
/// run, at the workgroup size that tuning chose or else the catalog lists first.
pub fn select(
    caps: &DeviceCaps,
    need: KernelQuery,
    pins: &[&'static Variant],
    tuning: &Tuning,
) -> Result<&'static Variant> {
    if let Some(pin) = pins.iter().rfind(|pin| need.matches(pin)) {
        let too_narrow = || {
            (pin.k_bucket < need.columns).then(|| format!("it takes k ≤ {} and k is {}", pin.k_bucket, need.columns))
        };
        return match caps.obstacle(pin).or_else(too_narrow) {
            Some(reason) => Err(Error::Pinned { name: pin.name, reason }),
            None => Ok(pin),
        };
    }
    Variant::all()
        .iter()
        .filter(|variant| need.matches(variant) && variant.k_bucket >= need.columns && caps.obstacle(variant).is_none())
        .min_by_key(|variant| (variant.k_bucket, !tuning.prefers(variant)))
        .ok_or_else(|| Error::NoVariant {
            kernel: format!("{:?} in {}", need.kernel, need.number.name()),
            columns: need.columns,
        })
}
