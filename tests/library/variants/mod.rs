//! Runs every embedded variant on its own against plain loops in two f64, at the
//! edges of its bucket, on awkward row counts and in every layout.

mod effects;
mod groups;
mod link;
mod matrix_units;
mod numbers;
mod products;
mod scores;
mod sparse;
mod sums;

use super::engines::{CHECKED, DEVICE, best_adapter};
use super::sample::Sample;
use crate::backend::gpu::GpuBackend;
use crate::data::Design;
use crate::device::Gpu;
use crate::device::kernel::Kernel;
use crate::moments::{ONES, Scaling, X, Y};
use crate::number::{DoubleDouble, unit_roundoff};
use crate::{MAX_COLUMNS, Matrix, Number, Rows, Variant};

/// Stages pinned to the variant, with few workgroups and short runs so that little data takes every branch.
fn pinned(variant: &'static Variant) -> GpuBackend<'static> {
    pinned_on(&DEVICE, variant)
}

fn pinned_on(gpu: &'static Gpu, variant: &'static Variant) -> GpuBackend<'static> {
    let mut stages = GpuBackend::new(gpu, vec![variant], usize::MAX, false);
    stages.workgroups = 3;
    stages.run_length = |_| 8;
    stages
}

fn assert_ran(stages: &GpuBackend, variant: &Variant) {
    assert!(stages.log().iter().any(|run| run.name == variant.name()), "{} did not run", variant.name());
}

/// The least and the greatest k that would choose the variant. A blocked one gets `beyond`, which takes several blocks.
fn edges(variant: &Variant, beyond: usize) -> [usize; 2] {
    let peers = Variant::all().iter().filter(|other| {
        (other.kernel, other.input(), other.number()) == (variant.kernel, variant.input(), variant.number())
    });
    let least = peers.map(Variant::k_bucket).filter(|&bucket| bucket < variant.k_bucket()).max().unwrap_or(0) + 1;
    [least, if variant.k_bucket() == MAX_COLUMNS { beyond.max(least).next_multiple_of(4) } else { variant.k_bucket() }]
}

/// Data of the type that the variant reads, a scaling for it, and the standardised rows by slot.
struct Case {
    sample: Sample,
    scaling: Scaling,
    z: Vec<Vec<DoubleDouble>>,
}

impl Case {
    fn new(input: Number, rows: usize, columns: usize) -> Self {
        Self::of(Sample::easy(rows, columns, input == Number::F32))
    }

    fn of(sample: Sample) -> Self {
        let (rows, columns) = (sample.rows(), sample.columns);
        let mut scaling = Scaling::identity(columns);
        for slot in Y..X + columns {
            (scaling.scales[slot], scaling.centres[slot]) = (0.5f64.powi(slot as i32 % 3), 0.125 * (slot % 7) as f64);
        }
        let standardised = |row: usize| {
            let values = [1.0, sample.y[row]].into_iter().chain(sample.row(row).iter().copied());
            (ONES..)
                .zip(values)
                .map(|(slot, value)| DoubleDouble::from_sum(value * scaling.scales[slot], -scaling.centres[slot]))
                .collect()
        };
        let z = (0..rows).map(standardised).collect();
        Self { sample, scaling, z }
    }

    /// The design, and the weight of each row. The largest is between 1 and 2, so they are not scaled.
    fn design(&self, x: &Matrix<'static>, y: &Matrix<'static>, weighted: bool) -> (Design<'static>, Vec<DoubleDouble>) {
        let weight = |row: usize| if weighted { 0.3 * ((row + 5) % 7) as f64 } else { 1.0 };
        let (weights, rows): (Vec<f64>, _) = ((0..self.z.len()).map(weight).collect(), Rows::new(x, y));
        let rows = if weighted { rows.weights(&Matrix::vector(weights.clone())) } else { rows };
        (Design::of(&rows, true, 0).unwrap(), weights.into_iter().map(DoubleDouble::from).collect())
    }
}

/// Asserts that `got` is Σ aᵢbᵢ, to within some roundings in `number` of the terms' sizes.
fn assert_dot(
    got: DoubleDouble,
    terms: impl IntoIterator<Item = (DoubleDouble, DoubleDouble)>,
    number: Number,
    label: &dyn Fn() -> String,
) {
    let (want, size) = terms
        .into_iter()
        .fold((DoubleDouble::ZERO, 0.0), |(sum, size), (a, b)| (sum.add_product(a, b), size + (a.hi * b.hi).abs()));
    assert!((got - want).hi.abs() <= 64.0 * unit_roundoff(number) * size, "{}: {got:?} for {want:?}", label());
}

/// The variants that this adapter cannot run, from its own report and not from the library's judgement.
fn beyond_the_adapter() -> Vec<&'static str> {
    use wgpu::Features;
    let adapter = best_adapter();
    let (features, limits) = (adapter.features(), adapter.limits());
    let has_matrix_units =
        adapter.get_info().vendor == 0x10de && features.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    let is_beyond = |variant: &&Variant| {
        let name = variant.name();
        (name.contains("cooperative") && !has_matrix_units)
            || (name.contains("f64") && !features.contains(Features::SHADER_F64))
            || (name.contains("f64x2") && !features.contains(Features::SHADER_INT64))
            || variant.workgroup_size() > limits.max_compute_invocations_per_workgroup
            || variant.workgroup_bytes() > limits.max_compute_workgroup_storage_size
    };
    Variant::all().iter().filter(is_beyond).map(Variant::name).collect()
}

fn skipped() -> Vec<&'static str> {
    Variant::all().iter().filter(|variant| DEVICE.caps.obstacle(variant).is_some()).map(Variant::name).collect()
}

#[test]
fn only_what_the_adapter_cannot_run_is_skipped() {
    assert_eq!(skipped(), beyond_the_adapter());
    // On lavapipe, where most runs are, the list is fixed, so that no new variant goes untested unnoticed.
    if DEVICE.info.driver == "llvmpipe" && !cfg!(feature = "full-grid") {
        let over_32_kib = ["gram_ring_f64_k256_w256", "gram_tiles_f64_any_w256"];
        assert_eq!(skipped().into_iter().filter(|name| !name.contains("cooperative")).collect::<Vec<_>>(), over_32_kib);
    }
}

fn run_share(share: usize) {
    let (mut ran, excused) = (0, beyond_the_adapter());
    for variant in Variant::all().iter().skip(share).step_by(8) {
        if let Some(obstacle) = DEVICE.caps.obstacle(variant) {
            assert!(excused.contains(&variant.name()), "{variant:?} would be skipped: {obstacle}");
            // Past the test harness's capture, so that it is always seen.
            std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{} cannot run here: {obstacle}\n", variant.name()).as_bytes(),
            )
            .unwrap();
            continue;
        }
        // The run with wgpu's checks has the weights, which add indices and take none away.
        futures_lite::future::block_on(async {
            match variant.kernel {
                Kernel::Probe => sums::probe(variant).await,
                Kernel::Gram => {
                    sums::gram(&DEVICE, variant, false).await;
                    sums::gram(&CHECKED, variant, !variant.cooperative).await;
                    if variant.tiling.takes_guide {
                        sums::guided(variant).await;
                    }
                }
                Kernel::Reduce => sums::reduce(variant).await,
                Kernel::Invert | Kernel::InvertPanel | Kernel::InvertUpdate => sums::invert(variant).await,
                Kernel::ProjectFused => {
                    products::fused(&DEVICE, variant, false).await;
                    products::fused(&CHECKED, variant, true).await;
                }
                Kernel::ProjectExplicit | Kernel::ProjectApply => products::stored(variant).await,
                Kernel::ScoresFactors => scores::factors(variant).await,
                Kernel::ScoresSegments | Kernel::ScoresWindows => scores::sums(variant).await,
                Kernel::ScoresGather => scores::gather(variant).await,
                Kernel::Columns => scores::columns(variant).await,
                Kernel::EffectsSums | Kernel::EffectsSubtract | Kernel::EffectsDots | Kernel::EffectsStep => {
                    effects::passes(variant).await
                }
                Kernel::EffectsMasses => effects::masses(variant).await,
                Kernel::GlmLink | Kernel::GlmWeights => link::working_rows(variant).await,
                Kernel::GlmPredictor => link::predictor(variant).await,
                Kernel::Margins => sums::margins(variant).await,
                Kernel::SparseGram => sparse::gram(variant).await,
                Kernel::SparseResiduals | Kernel::SparseLeverage => sparse::by_row(variant).await,
                Kernel::SparseDsmm if variant.number().is_paired() => sparse::stored(variant).await,
                Kernel::SparseDsmm | Kernel::SparseTranspose => sparse::dsmm(variant).await,
                Kernel::SparseScan => sparse::scan(variant).await,
                Kernel::SparseMeasure
                | Kernel::SparseBin
                | Kernel::SparseCount
                | Kernel::SparseSort
                | Kernel::SparseMerge
                | Kernel::SparseScatter => sparse::spgemm(variant).await,
                Kernel::GroupScaling
                | Kernel::GroupSums
                | Kernel::GroupSweep
                | Kernel::GroupScores
                | Kernel::GroupTable => groups::fits(variant).await,
                Kernel::GroupGather => groups::gather(variant).await,
                Kernel::Rolling => groups::windows(variant).await,
                Kernel::GramCross => groups::cross(variant).await,
                Kernel::SelfTest => numbers::self_test(variant).await,
            }
        });
        ran += 1;
    }
    assert!(ran > 0);
}

macro_rules! shares {
    ($($name:ident $share:literal)*) => {$(
        #[test]
        fn $name() {
            run_share($share);
        }
    )*};
}

shares!(first_eighth 0 second_eighth 1 third_eighth 2 fourth_eighth 3 fifth_eighth 4 sixth_eighth 5 seventh_eighth 6 last_eighth 7);
