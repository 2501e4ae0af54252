//! The shader build, which needs no GPU: snapshots, translation to each back end, and its errors.

#[path = "../../codegen/mod.rs"]
mod codegen;
mod portability;

use std::fmt::Write;
use std::path::Path;

use codegen::catalog::{Spec, catalog};
use codegen::render::Renderer;
use codegen::{Sources, build_all, emit};
use naga::back::{hlsl, msl, pipeline_constants, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use olsgpu::{Number, Variant};
use rayon::prelude::*;

fn sources() -> Sources {
    Sources::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("templates")).unwrap()
}

fn spec(name: &str) -> Spec {
    catalog(false).into_iter().find(|spec| spec.name() == name).unwrap_or_else(|| panic!("the catalog has no {name}"))
}

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({ snapshot_path => "../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn manifest_of_every_variant() {
    let (mut manifest, mut bytes) = (String::new(), 0);
    for spec in catalog(false) {
        let variant = Variant::named(&spec.name()).unwrap();
        let hash = codegen::axes::fingerprint(variant.wgsl().as_bytes());
        writeln!(manifest, "{:44} {:5} workgroup bytes  {hash:016x}", variant.name(), variant.workgroup_bytes())
            .unwrap();
        bytes += emit::deflated(variant.wgsl()).len();
    }
    assert!(bytes < 1_500_000, "{bytes} bytes of deflated WGSL are over the budget");
    snapshot("manifest", &manifest);
}

/// Tera's output, which keeps the comments, for one variant on each side of every branch in the templates.
#[test]
fn rendered_text_of_each_structure() {
    let renderer = Renderer::new(&sources()).unwrap();
    for name in [
        "probe_f64_any_w256",
        "gram_registers_f32_k8_w64",
        "gram_tiles_f32_k32_w128",
        "gram_tiles_f32_k256_w192",
        "gram_tiles_f32_any_w256",
        "gram_tiles_f64_k32_w128",
        "gram_ring_f64_k32_w64",
        "gram_tiles_f32x2_k8_w64",
        "gram_cross_f32_to_f64_any_w256",
        "gram_cooperative_f32_k64_w128",
        "gram_cooperative_f32_any_w512",
        "reduce_f32_to_f64_k16_w256",
        "reduce_f64x2_any_w128",
        "invert_whole_f64_k32_w32",
        "invert_panel_f32x2_any_w128",
        "invert_update_f64_any_w64",
        "margins_f64_any_w128",
        "project_fused_f64_k8_w128",
        "project_fused_f32_to_f64_any_w128",
        "project_explicit_f32_k16_w64",
        "project_apply_f32_k4_w128",
        "scores_factors_f32_to_f64_any_w128",
        "scores_factors_f32x2_any_w128",
        "scores_segments_f32_to_f64_any_w128",
        "scores_segments_f32x2_any_w64",
        "scores_windows_f64_any_w128",
        "scores_gather_f64_any_w256",
        "columns_f32_to_f64_any_w256",
        "effects_sums_f64_any_w128",
        "effects_subtract_f32x2_any_w256",
        "effects_dots_f64_any_w128",
        "effects_step_f32x2_any_w256",
        "effects_masses_f64_any_w128",
        "glm_link_poisson_f64_any_w128",
        "glm_link_logit_f32_to_f32x2_any_w128",
        "glm_link_probit_f32_to_f64_any_w128",
        "glm_predictor_f32x2_any_w256",
        "glm_weights_f32_to_f64_any_w256",
        "sparse_gram_f64_any_w256",
        "sparse_residuals_f32x2_any_w128",
        "sparse_leverage_f64_any_w128",
        "sparse_transpose_f32_any_w256",
        "sparse_dsmm_f32_any_w256",
        "sparse_dsmm_f64x2_any_w64",
        "sparse_measure_f32_any_w256",
        "sparse_scan_f32_any_w256",
        "sparse_bin_f32_any_w256",
        "sparse_count_f32_k64_w32",
        "sparse_sort_f32_k256_w64",
        "sparse_merge_f32_any_w256",
        "sparse_scatter_f64_any_w256",
        "group_scaling_f32_k64_w128",
        "group_gather_f32_any_w256",
        "group_registers_f32_to_f64_k8_w64",
        "group_scores_f64_k64_w128",
        "rolling_f64_k8_w32",
        "group_sums_f32_k64_w128",
        "group_sweep_f32_to_f64_k64_w160",
        "group_table_f32_to_f64_k64_w64",
    ] {
        snapshot(name, &renderer.render(&spec(name)).unwrap());
    }
}

#[test]
fn composed_text_and_generated_rust() {
    let specs = ["self_test_f64x2_any_w32", "project_apply_f32_k4_w128"].map(spec);
    let built = build_all(&sources(), &specs).unwrap();
    assert_eq!(built[0].wgsl, Variant::named(&built[0].name).unwrap().wgsl());
    snapshot("composed_self_test_f64x2", &built[0].wgsl);
    snapshot("generated_rust", &(emit::interfaces(&built).unwrap() + &emit::table(&built)));
}

#[test]
fn every_variant_translates() {
    Variant::all().par_iter().for_each(|variant| {
        let name = variant.name();
        let module = naga::front::wgsl::parse_str(variant.wgsl()).unwrap();
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).unwrap();
        let constants = module.overrides.iter().map(|(_, switch)| (switch.name.clone().unwrap(), 1.0)).collect();
        let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &constants).unwrap();
        let words =
            spv::write_vec(&module, &info, &Default::default(), None).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(words[0], 0x0723_0203);
        if matches!(variant.number(), Number::F32 | Number::F32x2) && !name.contains("cooperative") {
            let options = msl::Options { lang_version: (2, 1), ..Default::default() };
            let (metal, translated) = msl::write_string(&module, &info, &options, &Default::default())
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(translated.entry_point_names[0].is_ok() && metal.contains("kernel void"), "{name}");
            let (mut text, options, pipeline) = (String::new(), Default::default(), Default::default());
            let translated = hlsl::Writer::new(&mut text, &options, &pipeline)
                .write(&module, &info, None)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(translated.entry_point_names[0].is_ok() && text.contains("numthreads"), "{name}");
        }
    });
}

/// What the build says after one replacement in one file.
fn failure(file: &str, from: &str, to: &str, variants: &[&str]) -> String {
    let mut sources = sources();
    let text = sources.0.get_mut(file).unwrap();
    assert!(text.contains(from));
    *text = text.replacen(from, to, 1);
    let specs: Vec<Spec> = variants.iter().map(|name| spec(name)).collect();
    build_all(&sources, &specs).and_then(|built| emit::interfaces(&built)).unwrap_err().to_string()
}

fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in:\n{message}");
}

#[test]
fn a_broken_template_is_reported_with_its_name_variant_line_and_source() {
    let (file, name) = ("reduce.wgsl.tera", "reduce_f64_k16_w256");
    let rendered = Renderer::new(&sources()).unwrap().render(&spec(name)).unwrap();
    let line = 1 + rendered.lines().position(|line| line.contains("var total = value_0;")).unwrap();
    let message = failure(file, "var total = value_0;", "var total = value_zero;", &[name]);
    assert_says(
        &message,
        &[
            name,
            &format!("{file}:{line}:"),
            "value_zero",
            &format!("{line:4} |     var total = value_zero;"),
            "const COLUMNS = 4u;",
        ],
    );

    assert_says(&failure(file, "{{ columns }}u", "{{ colums }}u", &[name]), &[file, name, "colums"]);
    assert_says(&failure(file, "{%- endfor %}", "", &[name]), &[file, "failed to parse"]);
    assert_says(&failure("lib/plain.wgsl", "a.v + b.v", "a.v + b", &[name]), &["lib/plain.wgsl", name]);
    assert_says(
        &failure(file, "accumulate: u32,", "accumulate: u32, more: vec2<u32>,", &[name]),
        &[name, "`Params.more` must be a u32 or an f32"],
    );
}

#[test]
fn a_variant_may_use_only_what_it_declares() {
    let name = "project_apply_f32_k4_w128";
    let message = failure("project/apply.wgsl.tera", "let first = group.x", "let first = u32(f64(group.x))", &[name]);
    assert_says(&message, &[name, "failed to validate", "f64"]);
    let mixed_up = failure(
        "gram/cooperative.wgsl.tera",
        "let in_order = sums * f32(at + stride);",
        "let late = vec2(stride, at);",
        &["gram_cooperative_f32_k32_w64"],
    );
    assert_says(&mixed_up, &["gram_cooperative_f32_k32_w64", "failed to compose"]);
    let both = ["gram_registers_f32_k4_w64", "gram_tiles_f32x2_k8_w64"];
    assert_says(
        &failure("gram/tiles.wgsl.tera", "run_steps: u32,", "run_steps: u32, more: u32,", &both),
        &[both[1], "differs"],
    );
}
