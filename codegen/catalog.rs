//! The list of variants. Within a bucket, workgroup sizes stand in order of preference.

use super::axes::MAX_COLUMNS;
use super::context::{Point, Shape, gram, group, invert, probe, project, reduce, scores, size_only, sparse};
use super::number::Number::{self, F32, F32x2, F64, F64x2};

/// The bucket of a blocked variant.
const ANY: u32 = MAX_COLUMNS as u32;

/// (stored type, arithmetic) pairs that work in two floats.
const PAIRED: &[(Number, Number)] = &[(F32, F32x2), (F32x2, F32x2), (F32, F64x2), (F64, F64x2)];
const SINGLE: &[(Number, Number)] = &[(F32, F32)];
const DOUBLE: &[(Number, Number)] = &[(F64, F64)];
const WIDENED: &[(Number, Number)] = &[(F32, F64)];
const PLAIN: &[(Number, Number)] = &[(F32, F32), (F64, F64)];
const TWO_FLOATS: &[(Number, Number)] = &[(F32x2, F32x2), (F64x2, F64x2)];
const EVERY_TYPE: &[(Number, Number)] = &[(F32, F32), (F32x2, F32x2), (F64, F64), (F64x2, F64x2)];
/// (product type, wide type) of every fit.
const ARITHMETICS: &[(Number, Number)] = &[(F32, F64), (F32, F32x2), (F64, F64), (F32x2, F32x2), (F64x2, F64x2)];
/// For a kernel that handles only indices.
const NO_FLOATS: &[(Number, Number)] = SINGLE;
const TWO_F32: &[(Number, Number)] = &[(F32x2, F32x2)];
/// What `Precision::Double` is, on a device with f64 and on one without.
const ANY_DOUBLE: &[(Number, Number)] = &[(F64, F64), (F32x2, F32x2)];
const TWO_F64: &[(Number, Number)] = &[(F64x2, F64x2)];

/// A template, the kernel whose interface it has, and how its context is made.
#[derive(Clone, Copy)]
struct Template {
    file: &'static str,
    kernel: &'static str,
    shape: fn(Point) -> Shape,
    /// The workgroup sizes that the `full-grid` feature adds.
    grid: &'static [u32],
    /// The families that it has a variant for, or one empty name.
    links: &'static [&'static str],
}

const GRID: &[u32] = &[32, 64, 128, 256, 512, 1024];

const fn template(
    file: &'static str,
    kernel: &'static str,
    shape: fn(Point) -> Shape,
    grid: &'static [u32],
) -> Template {
    Template { file, kernel, shape, grid, links: &[""] }
}

const PROBE: Template = template("probe", "probe", probe::probe, &[]);
const REGISTERS: Template = template("gram/registers", "gram", gram::registers, GRID);
const TILES: Template =
    template("gram/tiles", "gram", gram::tiles, &[32, 64, 96, 128, 160, 192, 256, 288, 384, 544, 1024]);
const RING: Template = template("gram/ring", "gram", gram::ring, &[]);
const COOPERATIVE: Template = template("gram/cooperative", "gram", gram::cooperative, &[]);
const CROSS: Template = template("gram/cross", "gram_cross", gram::cross, &[]);
const REDUCE: Template = template("reduce", "reduce", reduce::reduce, GRID);
const WHOLE: Template = template("invert/whole", "invert", invert::whole, &[128, 256, 512, 1024]);
const PANEL: Template = template("invert/panel", "invert_panel", invert::panel, &[96, 128, 256, 512, 1024]);
const UPDATE: Template = template("invert/update", "invert_update", invert::update, GRID);
const FUSED: Template = template("project/fused", "project_fused", project::fused, GRID);
const EXPLICIT: Template = template("project/explicit", "project_explicit", project::explicit, GRID);
const APPLY: Template = template("project/apply", "project_apply", project::apply, GRID);
const MARGINS: Template = template("margins", "margins", size_only, &[]);
const SELF_TEST: Template = template("self_test", "self_test", size_only, &[]);

const FACTORS: Template = template("scores/factors", "scores_factors", scores::each, &[]);
const SEGMENTS: Template = template("scores/segments", "scores_segments", scores::sums, &[]);
const WINDOWS: Template = template("scores/windows", "scores_windows", scores::sums, &[]);
const GATHER: Template = template("scores/gather", "scores_gather", size_only, &[]);
const COLUMNS: Template = template("columns", "columns", scores::each, &[]);

const LEVEL_SUMS: Template = template("effects/sums", "effects_sums", size_only, &[]);
const SUBTRACT: Template = template("effects/subtract", "effects_subtract", size_only, &[]);
const DOTS: Template = template("effects/dots", "effects_dots", size_only, &[]);
const STEP: Template = template("effects/step", "effects_step", size_only, &[]);
const MASSES: Template = template("effects/masses", "effects_masses", size_only, &[]);

const LINK: Template =
    Template { links: &["poisson", "logit", "probit"], ..template("glm/link", "glm_link", scores::each, &[]) };
const PREDICTOR: Template = template("glm/predictor", "glm_predictor", scores::each, &[]);
const WEIGHTS: Template = template("glm/weights", "glm_weights", scores::each, &[]);

/// The most that templates/lib/prefix.wgsl takes.
const TO_256: &[u32] = &[32, 64, 128, 256];
const SPARSE_GRAM: Template = template("sparse/gram", "sparse_gram", sparse::gram, GRID);
const RESIDUALS: Template = template("sparse/residuals", "sparse_residuals", sparse::each, &[]);
const LEVERAGE: Template = template("sparse/leverage", "sparse_leverage", sparse::each, &[]);
const TRANSPOSE: Template = template("sparse/transpose", "sparse_transpose", sparse::panel, &[]);
const DSMM: Template = template("sparse/dsmm", "sparse_dsmm", sparse::panel, &[32, 64, 128, 256, 512]);
const MEASURE: Template = template("sparse/measure", "sparse_measure", sparse::each, &[]);
const SCAN: Template = template("sparse/scan", "sparse_scan", sparse::scan, &[]);
const BIN: Template = template("sparse/bin", "sparse_bin", sparse::each, &[]);
const COUNT: Template = template("sparse/count", "sparse_count", sparse::tile, &[]);
const SORT: Template = template("sparse/sort", "sparse_sort", sparse::tile, TO_256);
const MERGE: Template = template("sparse/merge", "sparse_merge", sparse::tile, GRID);
const SCATTER: Template = template("sparse/scatter", "sparse_scatter", sparse::tile, &[]);

const GROUP_SCALING: Template = template("group/scaling", "group_scaling", group::each, &[]);
const GROUP_SUMS: Template = template("group/sums", "group_sums", group::sums, GRID);
const GROUP_REGISTERS: Template = template("group/registers", "group_sums", group::registers, &[32, 64, 128, 256]);
const GROUP_SCORES: Template = template("group/scores", "group_scores", group::each, &[]);
const GROUP_GATHER: Template = template("group/gather", "group_gather", group::each, &[]);
const ROLLING: Template = template("rolling", "rolling", group::each, &[]);
const GROUP_SWEEP: Template = template("group/sweep", "group_sweep", group::each, &[]);
const GROUP_TABLE: Template = template("group/table", "group_table", group::each, &[]);

/// Template, types, k buckets, workgroup sizes.
type Entry = (Template, &'static [(Number, Number)], &'static [u32], &'static [u32]);

#[rustfmt::skip]
const ENTRIES: &[Entry] = &[
    (PROBE,     SINGLE,  &[ANY],                     &[256]),
    (PROBE,     DOUBLE,  &[ANY],                     &[256]),

    (COOPERATIVE, SINGLE, &[32],                     &[64]),
    (COOPERATIVE, SINGLE, &[48, 64],                 &[128]),
    (COOPERATIVE, SINGLE, &[96],                     &[192]),
    (COOPERATIVE, SINGLE, &[128, 192],               &[352]),
    (COOPERATIVE, SINGLE, &[256],                    &[384]),
    (COOPERATIVE, SINGLE, &[ANY],                    &[512]),
    (REGISTERS, SINGLE,  &[4],                       &[64, 128, 256]),
    (REGISTERS, SINGLE,  &[8, 16],                   &[64, 128]),
    (REGISTERS, SINGLE,  &[12],                      &[128, 64]),
    (TILES,     SINGLE,  &[24, 32],                  &[128, 64]),
    (TILES,     SINGLE,  &[48, 64],                  &[128]),
    (TILES,     SINGLE,  &[96],                      &[96, 160]),
    (TILES,     SINGLE,  &[128],                     &[160, 96]),
    (TILES,     SINGLE,  &[192],                     &[320, 160]),
    (TILES,     SINGLE,  &[256],                     &[192]),
    (TILES,     SINGLE,  &[ANY],                     &[256, 64]),
    (REGISTERS, DOUBLE,  &[4],                       &[128, 64]),
    (REGISTERS, DOUBLE,  &[8],                       &[64]),
    (RING,      DOUBLE,  &[32],                      &[64]),
    (RING,      DOUBLE,  &[64],                      &[128]),
    (RING,      DOUBLE,  &[128],                     &[128]),
    (RING,      DOUBLE,  &[256],                     &[256]),
    (TILES,     DOUBLE,  &[16, 24, 48],              &[64]),
    (TILES,     DOUBLE,  &[32, 64],                  &[128, 64]),
    (TILES,     DOUBLE,  &[96],                      &[256, 96]),
    (TILES,     DOUBLE,  &[128],                     &[64]),
    (TILES,     DOUBLE,  &[192],                     &[160, 96]),
    (TILES,     DOUBLE,  &[256],                     &[192, 96]),
    (TILES,     DOUBLE,  &[ANY],                     &[256, 64]),
    (REGISTERS, WIDENED, &[4, 8],                    &[64]),
    (TILES,     WIDENED, &[16, 32, 64, 128],         &[128]),
    (TILES,     WIDENED, &[ANY],                     &[64]),
    (TILES,     PAIRED,  &[8, 16, 32, ANY],          &[64]),
    (CROSS,     &[(F32, F64), (F64, F64), (F32, F32x2)], &[ANY], &[256]),

    (REDUCE,    WIDENED, &[16, 64, ANY],             &[256, 64]),
    (REDUCE,    DOUBLE,  &[16, 64, ANY],             &[256, 64]),
    (REDUCE,    &[(F32, F32x2), (F32x2, F32x2), (F64x2, F64x2)], &[16, ANY], &[128]),

    (WHOLE,     DOUBLE,  &[4, 8, 16],                &[32]),
    (WHOLE,     DOUBLE,  &[32],                      &[64, 32]),
    (WHOLE,     DOUBLE,  &[64],                      &[256, 64]),
    (WHOLE,     DOUBLE,  &[128],                     &[1024, 256]),
    (WHOLE,     TWO_F32, &[16, 64],                  &[256]),
    (WHOLE,     TWO_F64, &[16, 64],                  &[256]),
    (PANEL,     DOUBLE,  &[ANY],                     &[128, 96]),
    (PANEL,     TWO_FLOATS, &[ANY],                  &[128]),
    (UPDATE,    DOUBLE,  &[ANY],                     &[64, 128]),
    (UPDATE,    TWO_FLOATS, &[ANY],                  &[64]),
    (MARGINS,   &[(F64, F64), (F32x2, F32x2), (F64x2, F64x2)], &[ANY], &[128]),

    (FUSED,     WIDENED, &[4],                       &[256, 64]),
    (FUSED,     WIDENED, &[8, 1024],                 &[128]),
    (FUSED,     WIDENED, &[16, 32, 64, 128, 256],    &[64, 32]),
    (FUSED,     WIDENED, &[ANY],                     &[128, 256]),
    (FUSED,     DOUBLE,  &[4, 16, 32, 64, 128, 256], &[64]),
    (FUSED,     DOUBLE,  &[8],                       &[128]),
    (FUSED,     DOUBLE,  &[ANY],                     &[128, 256]),
    (FUSED,     PAIRED,  &[8, 64, ANY],              &[64]),
    (EXPLICIT,  SINGLE,  &[4, 16, 32],               &[64]),
    (EXPLICIT,  SINGLE,  &[ANY],                     &[64, 256]),
    (EXPLICIT,  DOUBLE,  &[4, 16, ANY],              &[64]),
    (EXPLICIT,  WIDENED, &[4, 16, ANY],              &[64]),
    (EXPLICIT,  PAIRED,  &[ANY],                     &[64]),
    (APPLY,     SINGLE,  &[4, ANY],                  &[64, 128]),
    (APPLY,     DOUBLE,  &[4, ANY],                  &[64, 128]),
    (APPLY,     WIDENED, &[ANY],                     &[128]),
    (APPLY,     PAIRED,  &[ANY],                     &[64]),

    (FACTORS,   ARITHMETICS, &[ANY],                 &[128]),
    (SEGMENTS,  &[(F32, F64), (F64, F64)], &[ANY],   &[128]),
    (SEGMENTS,  PAIRED,  &[ANY],                     &[64]),
    (WINDOWS,   &[(F32, F64), (F64, F64)], &[ANY],   &[128]),
    (WINDOWS,   PAIRED,  &[ANY],                     &[64]),
    (GATHER,    DOUBLE,  &[ANY],                     &[256]),
    (COLUMNS,   &[(F32, F32), (F32, F64), (F64, F64)], &[ANY], &[256]),

    (LEVEL_SUMS, ANY_DOUBLE, &[ANY],                 &[128]),
    (SUBTRACT,  ANY_DOUBLE, &[ANY],                  &[256]),
    (DOTS,      ANY_DOUBLE, &[ANY],                  &[128]),
    (STEP,      ANY_DOUBLE, &[ANY],                  &[256]),
    (MASSES,    DOUBLE,  &[ANY],                     &[128]),

    (LINK,      &[(F32, F64), (F64, F64), (F32, F32x2)], &[ANY], &[128]),
    (PREDICTOR, &[(F64, F64), (F32x2, F32x2), (F64x2, F64x2)], &[ANY], &[256]),
    (WEIGHTS,   ARITHMETICS, &[ANY],                 &[256]),

    (SPARSE_GRAM, PLAIN, &[ANY],                     &[256, 128]),
    (SPARSE_GRAM, TWO_FLOATS, &[ANY],                &[128]),
    (RESIDUALS, EVERY_TYPE, &[ANY],                  &[128]),
    (LEVERAGE,  EVERY_TYPE, &[ANY],                  &[128]),
    (TRANSPOSE, PLAIN,   &[4, ANY],                  &[256]),
    (DSMM,      PLAIN,   &[4, ANY],                  &[256, 128]),
    (DSMM,      TWO_FLOATS, &[ANY],                  &[64]),
    (MEASURE,   NO_FLOATS, &[ANY],                   &[256]),
    (SCAN,      NO_FLOATS, &[ANY],                   &[256]),
    (BIN,       NO_FLOATS, &[ANY],                   &[256]),
    (COUNT,     NO_FLOATS, &[64],                    &[32]),
    (COUNT,     NO_FLOATS, &[256],                   &[64]),
    (COUNT,     NO_FLOATS, &[ANY],                   &[256]),
    (SORT,      PLAIN,   &[64],                      &[32]),
    (SORT,      PLAIN,   &[256],                     &[64, 128]),
    (SORT,      PLAIN,   &[ANY],                     &[256, 128]),
    (MERGE,     PLAIN,   &[ANY],                     &[256, 128]),
    (SCATTER,   PLAIN,   &[ANY],                     &[256]),

    (GROUP_SCALING, PLAIN, &[64],                      &[128]),
    (GROUP_GATHER, PLAIN, &[ANY],                    &[256]),
    (GROUP_REGISTERS, &[(F32, F32), (F32, F64), (F64, F64)], &[4, 8], &[64]),
    (GROUP_SUMS, SINGLE, &[64],                      &[128, 64]),
    (GROUP_SUMS, &[(F32, F64), (F64, F64)], &[64],   &[64]),
    (GROUP_SUMS, PAIRED, &[64],                      &[32]),
    (GROUP_SWEEP, ARITHMETICS, &[64],                &[160]),
    (GROUP_SCORES, &[(F32, F64), (F64, F64)], &[64], &[128]),
    (GROUP_SCORES, PAIRED, &[64],                    &[64]),
    (GROUP_TABLE, &[(F32, F64), (F32, F32x2), (F32, F64x2), (F64, F64), (F64, F64x2)], &[64], &[64]),
    (ROLLING,   &[(F32, F64), (F64, F64)], &[8, 16], &[32]),

    (SELF_TEST, EVERY_TYPE, &[ANY],                  &[32]),
];

/// One variant to build.
pub struct Spec {
    file: &'static str,
    pub kernel: &'static str,
    pub input: Number,
    pub number: Number,
    pub k_bucket: u32,
    pub link: &'static str,
    pub shape: Shape,
}

impl Spec {
    /// Whether it needs f16 and cooperative matrices.
    pub fn is_cooperative(&self) -> bool {
        self.file == COOPERATIVE.file
    }

    pub fn path(&self) -> String {
        format!("{}.wgsl.tera", self.file)
    }

    /// For example `gram_tiles_f32_k64_w128` or `reduce_f32_to_f64_any_w256`.
    pub fn name(&self) -> String {
        let input = if self.input == self.number { String::new() } else { format!("{}_to_", self.input.name()) };
        let bucket = if self.k_bucket == ANY { "any".to_owned() } else { format!("k{}", self.k_bucket) };
        let stem = format!("{}/{}", self.file, self.link).trim_end_matches('/').replace('/', "_");
        format!("{stem}_{input}{}_{bucket}_w{}", self.number.name(), self.shape.size)
    }
}

pub fn catalog(full_grid: bool) -> Vec<Spec> {
    let mut specs: Vec<Spec> = Vec::new();
    let mut names = std::collections::HashSet::new();
    for &(Template { file, kernel, shape, grid, links }, types, buckets, sizes) in ENTRIES {
        for &(input, number) in types {
            let extra = if full_grid && !number.is_paired() { grid } else { &[] };
            for (&k_bucket, &link) in buckets.iter().flat_map(|bucket| links.iter().map(move |link| (bucket, link))) {
                for &size in sizes.iter().chain(extra) {
                    let mut shape = shape(Point { input, number, k_bucket, size });
                    shape.context.insert("link", &link);
                    let spec = Spec { file, kernel, input, number, k_bucket, link, shape };
                    // Two requested sizes can round to the same workgroup.
                    if names.insert(spec.name()) {
                        specs.push(spec);
                    }
                }
            }
        }
    }
    specs
}
