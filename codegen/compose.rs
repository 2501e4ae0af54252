//! Resolves a rendered kernel's imports with naga_oil and writes one WGSL text.
//!
//! naga_oil is built on naga 30 and wgpu on naga 31, so they meet as text.

use naga_30::back::wgsl::{WriterFlags, write_string};
use naga_30::valid::{Capabilities, ValidationFlags, Validator};
use naga_oil::compose::{ComposableModuleDescriptor, Composer, NagaModuleDescriptor, ShaderDefValue};

use super::catalog::Spec;
use super::number::Number;
use super::{Failure, Sources};

/// The modules besides `number`, each after those that it imports.
const MODULES: [&str; 12] = [
    "blocks",
    "rows",
    "weights",
    "sweep",
    "entries",
    "prefix",
    "spans",
    "scores",
    "levels",
    "functions",
    "single",
    "products",
];

/// A composer for each file that can stand as the `number` module.
pub struct Composers {
    plain: Composer,
    paired: Composer,
}

impl Composers {
    pub fn new(sources: &Sources) -> Result<Self, Failure> {
        Ok(Self { plain: composer(sources, "plain")?, paired: composer(sources, "paired")? })
    }

    pub fn compose(&mut self, spec: &Spec, rendered: &str) -> Result<String, String> {
        let composer = if spec.number.is_paired() { &mut self.paired } else { &mut self.plain };
        let bits = |number: Number| ShaderDefValue::Int(if number.uses_f64() { 64 } else { 32 });
        let paired = ShaderDefValue::Bool(spec.input == Number::F32x2);
        let defs = [("REAL", bits(spec.number)), ("INPUT", bits(spec.input)), ("INPUT_PAIRED", paired)];
        let shader_defs = defs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let descriptor =
            NagaModuleDescriptor { source: rendered, file_path: &spec.path(), shader_defs, ..Default::default() };
        let module = composer.make_naga_module(descriptor).map_err(|error| error.emit_to_string(composer))?;
        // The composer has validated the module; the writer only needs its types.
        let info = Validator::new(ValidationFlags::empty(), Capabilities::all())
            .validate(&module)
            .map_err(|error| format!("{error:?}"))?;
        let text = write_string(&module, &info, WriterFlags::empty()).map_err(|error| error.to_string())?;
        // See the loads in templates/gram/cooperative.wgsl.tera.
        let moves_matrix = |line: &&str| line.contains("coopLoad") || line.contains("coopStore");
        if let Some(line) =
            text.lines().filter(moves_matrix).find(|line| !(line.contains("[at") && line.contains("]), stride")))
        {
            return Err(format!("naga_oil has mixed up the operands of `{}`", line.trim()));
        }
        // naga 31 wants a directive that naga 30 does not write.
        let directive = if spec.number.uses_f64() { "enable wgpu_f64;\n\n" } else { "" };
        // Indentation is a fifth of the text, and all of it is embedded.
        Ok(format!("{directive}{}", undecorated(&text).replace("    ", "\t")))
    }
}

fn composer(sources: &Sources, number: &str) -> Result<Composer, Failure> {
    let mut composer = Composer::default().with_capabilities(Capabilities::all());
    for (file, name) in [(number, "number")].into_iter().chain(MODULES.map(|name| (name, name))) {
        let path = format!("lib/{file}.wgsl");
        let source = sources.0.get(&path).ok_or_else(|| Failure(format!("templates/{path} is missing")))?;
        let descriptor = ComposableModuleDescriptor {
            source,
            file_path: &path,
            as_name: Some(name.to_owned()),
            ..Default::default()
        };
        if let Err(error) = composer.add_composable_module(descriptor) {
            return Err(Failure(error.emit_to_string(&composer)));
        }
    }
    Ok(composer)
}

/// Gives imported items their own names back. Two of one name then fail validation.
fn undecorated(text: &str) -> String {
    ["number"]
        .iter()
        .chain(&MODULES)
        .fold(text.to_owned(), |text, module| text.replace(&Composer::decorated_name(Some(module), ""), ""))
}
