//! Writes the Rust that embeds the variants and mirrors their interfaces.

use std::collections::{BTreeMap, BTreeSet};

use super::axes::fingerprint;
use super::reflect::{Binding, Kind, Struct};
use super::{Built, Failure};

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// A shader as it is embedded.
pub fn deflated(wgsl: &str) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec(wgsl.as_bytes(), 6)
}

/// The array expression behind `kernel::VARIANTS`.
pub fn table(built: &[Built]) -> String {
    let entries: String = built.iter().map(entry).collect();
    format!("[\n{entries}]\n")
}

fn entry(Built { spec, name, reflection, .. }: &Built) -> String {
    let bindings: Vec<String> = reflection
        .bindings
        .iter()
        .map(|binding| {
            let access = match binding.kind {
                Kind::Uniform(_) => "Uniform",
                Kind::Zeros => "Zeros",
                Kind::Read => "Read",
                Kind::Write => "Write",
            };
            format!("({}, Access::{access})", binding.index)
        })
        .collect();
    format!(
        "Variant {{ name: {name:?}, kernel: Kernel::{}, input: Number::{:?}, number: Number::{:?}, k_bucket: {}, \
         link: {:?}, workgroup_size: {}, workgroup_bytes: {}, cooperative: {}, tiling: {:?}, bindings: &[{}], \
         deflated: include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{name}.deflated\")), wgsl: OnceLock::new() }},\n",
        camel_case(spec.kernel),
        spec.input,
        spec.number,
        spec.k_bucket,
        spec.link,
        reflection.workgroup_size,
        reflection.workgroup_bytes,
        spec.is_cooperative(),
        spec.shape.tiling,
        bindings.join(", "),
    )
}

/// The `Kernel` enum, a hash of all the shaders, and for each kernel a module with its uniforms and bindings.
pub fn interfaces(built: &[Built]) -> Result<String, Failure> {
    let mut kernels: BTreeMap<&str, BTreeMap<u32, &Binding>> = BTreeMap::new();
    let mut shared: BTreeMap<&str, &Struct> = BTreeMap::new();
    let mut switches: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    for variant in built {
        switches.entry(variant.spec.kernel).or_default().extend(&variant.reflection.switches);
        let known = kernels.entry(variant.spec.kernel).or_default();
        for binding in variant.reflection.bindings.iter().filter(|binding| binding.kind != Kind::Zeros) {
            if *known.entry(binding.index).or_insert(binding) != binding {
                return Err(Failure(format!(
                    "binding {} of {} differs from that of the other `{}` variants",
                    binding.index, variant.name, variant.spec.kernel
                )));
            }
            if let Some(uniform) = uniform(binding).filter(|uniform| uniform.name != "Params")
                && *shared.entry(&uniform.name).or_insert(uniform) != uniform
            {
                return Err(Failure(format!("{} has its own, different `{}`", variant.name, uniform.name)));
            }
        }
    }
    let names: Vec<String> = kernels.keys().map(|kernel| camel_case(kernel)).collect();
    let mut code =
        format!("#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub enum Kernel {{ {} }}\n", names.join(", "));
    let hashes: Vec<u8> = built.iter().flat_map(|variant| fingerprint(variant.wgsl.as_bytes()).to_le_bytes()).collect();
    code += &format!("pub const SHADER_HASH: u64 = {};\n", fingerprint(&hashes));
    code += &format!("const VARIANT_COUNT: usize = {};\n", built.len());
    code.extend(shared.values().map(|uniform| pod(uniform)));
    code.extend(kernels.iter().map(|(kernel, bindings)| module(kernel, bindings, &switches[kernel])));
    Ok(code)
}

fn uniform(binding: &Binding) -> Option<&Struct> {
    match &binding.kind {
        Kind::Uniform(uniform) => Some(uniform),
        _ => None,
    }
}

fn pod(Struct { name, fields }: &Struct) -> String {
    let fields: String = fields.iter().map(|(field, rust)| format!("    pub {field}: {rust},\n")).collect();
    format!(
        "#[repr(C)]\n#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]\npub struct {name} {{\n{fields}}}\n"
    )
}

fn module(kernel: &str, bindings: &BTreeMap<u32, &Binding>, switches: &BTreeSet<&String>) -> String {
    let (mut params, mut fields, mut arms) = (String::new(), String::new(), String::new());
    for Binding { name, index, kind } in bindings.values().copied() {
        let (rust, value) = match kind {
            Kind::Uniform(uniform) => {
                let own = uniform.name == "Params";
                if own {
                    params = pod(uniform);
                }
                let path = if own { "" } else { "super::" };
                (format!("{path}{}", uniform.name), format!("Uniform(bytemuck::bytes_of(&self.{name}))"))
            }
            _ => ("B".to_owned(), format!("Storage(&self.{name})")),
        };
        fields += &format!("    pub {name}: {rust},\n");
        arms += &format!("            {index} => super::Resource::{value},\n");
    }
    fields.extend(switches.iter().map(|name| format!("    pub {name}: bool,\n")));
    let switches: Vec<String> = switches.iter().map(|name| format!("({name:?}, self.{name})")).collect();
    format!(
        "pub mod {kernel} {{\n{params}pub struct Bindings<B> {{\n{fields}}}\n\
         impl<B> super::Interface<B> for Bindings<B> {{\n    \
         const KERNEL: super::Kernel = super::Kernel::{};\n    \
         fn switches(&self) -> super::Switches {{\n        vec![{}]\n    }}\n    \
         fn resource(&self, index: u32) -> super::Resource<'_, B> {{\n        match index {{\n{arms}            \
         _ => unreachable!(\"every binding of every variant is listed\"),\n        }}\n    }}\n}}\n}}\n",
        camel_case(kernel),
        switches.join(", ")
    )
}
