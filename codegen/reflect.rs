//! Validates the final text with wgpu's own naga, and reads its interface.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Handle, Module, Scalar, StorageAccess, Type, TypeInner};

use super::catalog::Spec;
use super::number::Number;

pub struct Reflection {
    pub workgroup_size: u32,
    pub workgroup_bytes: u32,
    pub bindings: Vec<Binding>,
    /// The `override` booleans, which are set when a pipeline is made.
    pub switches: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: String,
    pub index: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Uniform(Struct),
    /// The paired types' uniform of zeros, which the runtime binds by itself.
    Zeros,
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    pub name: String,
    /// Names and Rust types, with no padding between them.
    pub fields: Vec<(String, &'static str)>,
}

pub fn reflect(spec: &Spec, wgsl: &str) -> Result<Reflection, String> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::FLOAT64, spec.number.uses_f64());
    capabilities.set(Capabilities::SHADER_INT64, spec.number == Number::F64x2);
    capabilities.set(Capabilities::SHADER_FLOAT16 | Capabilities::COOPERATIVE_MATRIX, spec.is_cooperative());
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .map_err(|error| error.emit_to_string(wgsl))?;
    let [entry] = module.entry_points.as_slice() else {
        return Err("a kernel needs exactly one entry point".to_owned());
    };
    if entry.workgroup_size != [spec.shape.size, 1, 1] {
        return Err(format!("the workgroup is {:?} but the catalog says {}", entry.workgroup_size, spec.shape.size));
    }

    let switch = |(_, constant): (_, &naga::Override)| {
        let name = constant.name.clone().unwrap_or_default();
        match module.types[constant.ty].inner {
            TypeInner::Scalar(Scalar::BOOL) => Ok(name),
            _ => Err(format!("the override `{name}` must be a bool")),
        }
    };
    let switches = module.overrides.iter().map(switch).collect::<Result<_, _>>()?;
    let mut reflection =
        Reflection { workgroup_size: entry.workgroup_size[0], workgroup_bytes: 0, bindings: Vec::new(), switches };
    let used = module.global_variables.iter().filter(|(handle, _)| !info.get_entry_point(0)[*handle].is_empty());
    for (_, global) in used {
        let name = global.name.clone().unwrap_or_default();
        let kind = match global.space {
            AddressSpace::WorkGroup => {
                // WebGPU counts each variable in whole 16 bytes.
                reflection.workgroup_bytes += module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16);
                continue;
            }
            AddressSpace::Uniform if name == "opaque" => Kind::Zeros,
            AddressSpace::Uniform => Kind::Uniform(uniform(&module, global.ty)?),
            AddressSpace::Storage { access } if access.contains(StorageAccess::STORE) => Kind::Write,
            AddressSpace::Storage { .. } => Kind::Read,
            _ => continue,
        };
        match &global.binding {
            Some(place) if place.group == 0 => reflection.bindings.push(Binding { name, index: place.binding, kind }),
            _ => return Err(format!("`{name}` must be in group 0")),
        }
    }
    reflection.bindings.sort_by_key(|binding| binding.index);
    Ok(reflection)
}

fn uniform(module: &Module, ty: Handle<Type>) -> Result<Struct, String> {
    let Type { name: Some(name), inner: TypeInner::Struct { members, .. } } = &module.types[ty] else {
        return Err("a uniform must be a struct".to_owned());
    };
    let mut fields = Vec::new();
    for (member, offset) in members.iter().zip((0..).step_by(4)) {
        let field = member.name.clone().unwrap_or_default();
        let rust = match module.types[member.ty].inner {
            TypeInner::Scalar(Scalar::U32) if member.offset == offset => "u32",
            TypeInner::Scalar(Scalar::F32) if member.offset == offset => "f32",
            _ => return Err(format!("`{name}.{field}` must be a u32 or an f32 with no padding before it")),
        };
        fields.push((field, rust));
    }
    Ok(Struct { name: name.clone(), fields })
}
