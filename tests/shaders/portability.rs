//! What compilers that do not run here require of the shaders: DirectX 12's, Metal's and Chrome's.

use naga::{BinaryOperator, Binding, BuiltIn, Expression, Function, Literal, Module, Statement};
use olsgpu::{Number, Variant};

fn modules(prefix: &str) -> Vec<(&'static str, Module)> {
    let parsed = |variant: &Variant| (variant.name(), naga::front::wgsl::parse_str(variant.wgsl()).unwrap());
    let found: Vec<_> =
        Variant::all().iter().filter(|variant| variant.name().starts_with(prefix)).map(parsed).collect();
    assert!(!found.is_empty(), "no variant starts with {prefix}");
    found
}

/// `Batch::dispatch` asserts the same of every indirect dispatch in a debug build.
#[test]
fn the_indirect_kernel_does_not_ask_for_its_grid() {
    for (name, module) in modules("sparse_sort") {
        let mut bindings = module.entry_points[0].function.arguments.iter().map(|argument| &argument.binding);
        assert!(bindings.all(|binding| *binding != Some(Binding::BuiltIn(BuiltIn::NumWorkGroups))), "{name}");
    }
}

/// Whether the function masks or compares the bits of a float, or calls one that does outside any condition of its own.
fn tests_bits(module: &Module, function: &Function) -> bool {
    let is_bits = |operand| matches!(function.expressions[operand], Expression::Bitcast { .. });
    let uses_bits = |expression: &Expression| matches!(*expression, Expression::Binary { op: BinaryOperator::And | BinaryOperator::Less, left, .. } if is_bits(left));
    let calls_one = |statement: &Statement| matches!(*statement, Statement::Call { function, .. } if module.functions[function].name.as_deref() == Some("is_finite"));
    function.expressions.iter().any(|(_, expression)| uses_bits(expression)) || function.body.iter().any(calls_one)
}

/// Under fast math a comparison with NaN can go either way, so each verdict on a value that may be NaN starts from its bits.
#[test]
fn verdicts_on_floats_test_their_bits() {
    for (prefix, verdicts) in [
        ("probe", &["is_finite"][..]),
        ("group_table", &["is_finite", "is_within", "put"]),
        ("group_sweep", &["is_pivot"]),
        ("invert_whole", &["is_pivot"]),
        ("invert_panel", &["is_pivot"]),
    ] {
        for (name, module) in modules(prefix) {
            for verdict in verdicts {
                let found = module.functions.iter().find(|(_, function)| function.name.as_deref() == Some(verdict));
                assert!(found.is_some_and(|(_, function)| tests_bits(&module, function)), "{verdict} in {name}");
            }
        }
    }
}

/// With `OLSGPU_WEBGPU_WGSL`, it also writes them to that folder, for scripts/check-backends to give to Chrome's compiler.
#[test]
fn webgpu_variants_have_no_literal_beyond_f32() {
    let folder = std::env::var_os("OLSGPU_WEBGPU_WGSL").map(std::path::PathBuf::from);
    let is_standard = |variant: &&Variant| {
        matches!(variant.number(), Number::F32 | Number::F32x2) && !variant.name().contains("cooperative")
    };
    for variant in Variant::all().iter().filter(is_standard) {
        let (name, module) = (variant.name(), naga::front::wgsl::parse_str(variant.wgsl()).unwrap());
        let functions = module.functions.iter().map(|(_, function)| function).chain([&module.entry_points[0].function]);
        let arenas = functions.map(|function| &function.expressions).chain([&module.global_expressions]);
        // naga's decimal form of the largest f32 is above it, and only naga rounds that back down.
        for (_, expression) in arenas.flat_map(|arena| arena.iter()) {
            assert!(
                !matches!(expression, Expression::Literal(Literal::F32(value)) if value.abs() == f32::MAX),
                "{name}"
            );
        }
        if let Some(folder) = &folder {
            let size =
                if variant.workgroup_size() > 256 || variant.workgroup_bytes() > 16 << 10 { ".large" } else { "" };
            std::fs::write(folder.join(format!("{name}{size}.wgsl")), variant.wgsl()).unwrap();
        }
    }
}
