//! Which variant is chosen, for devices that need not be here.

use std::fmt::Write;

use wgpu::{Features, Limits};

use crate::backend::Work;
use crate::data::Shape;
use crate::device::kernel::{COOPERATIVE, DeviceCaps, Kernel, KernelQuery, Tuning, select, suits_matrix_units};
use crate::{MAX_COLUMNS, Number, Variant};

fn caps(features: Features, invocations: u32, kibibytes: u32) -> DeviceCaps {
    let limits = Limits {
        max_compute_invocations_per_workgroup: invocations,
        max_compute_workgroup_size_x: invocations,
        max_compute_workgroup_storage_size: kibibytes << 10,
        ..Limits::default()
    };
    DeviceCaps::new(features, &limits, false, true)
}

/// Each kernel with each pair of types and each link that it is built for.
fn needs() -> Vec<KernelQuery> {
    let mut needs: Vec<KernelQuery> = Vec::new();
    for variant in Variant::all() {
        if !needs.iter().any(|need| need.matches(variant)) {
            let need = KernelQuery::new(variant.kernel, variant.input(), variant.number(), 1);
            needs.push(KernelQuery { link: variant.link, ..need });
        }
    }
    needs
}

#[test]
fn snapshots_of_the_choices() {
    let with_f64 = Features::SHADER_F64 | Features::SHADER_INT64;
    let profiles = [
        ("webgpu", caps(Features::empty(), 256, 16)),
        ("apple", caps(Features::empty(), 1024, 32)),
        ("nvidia", caps(with_f64 | COOPERATIVE, 1024, 48)),
    ];
    for (profile, caps) in profiles {
        let mut table = String::new();
        for need in needs().into_iter().filter(|need| caps.has(need.number)) {
            let choices: Vec<_> = (1..=MAX_COLUMNS)
                .map(|columns| {
                    (
                        columns,
                        select(&caps, KernelQuery { columns, ..need }, &[], &Tuning::default()).ok().map(Variant::name),
                    )
                })
                .collect();
            for run in choices.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1.is_some()) {
                writeln!(table, "k = {:3} to {:4}  {}", run[0].0, run[run.len() - 1].0, run[0].1.unwrap()).unwrap();
            }
        }
        insta::with_settings!({ snapshot_path => "../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("selection_{profile}"), table);
        });
    }
}

#[test]
fn every_kernel_runs_for_every_k_within_the_default_limits() {
    for features in [Features::empty(), Features::SHADER_F64 | Features::SHADER_INT64] {
        let caps = DeviceCaps::new(features, &Limits::default(), false, false);
        // Past the one-step inverse's buckets, the blocked kernels take over.
        for need in needs().into_iter().filter(|need| caps.has(need.number) && need.kernel != Kernel::Invert) {
            // Wider groups get ordinary fits, and wider windows the CPU.
            let most = match need.kernel {
                Kernel::Rolling => 16,
                kernel if format!("{kernel:?}").starts_with("Group") => crate::backend::gpu::MOST_GROUP_COLUMNS,
                _ => MAX_COLUMNS,
            };
            for columns in (1..=257.min(most)).chain([most]) {
                select(&caps, KernelQuery { columns, ..need }, &[], &Tuning::default()).unwrap();
            }
        }
    }
    // Without f64 the host does the work of these.
    let optional = [Kernel::Rolling, Kernel::ScoresGather, Kernel::EffectsMasses];
    for kernel in needs().into_iter().map(|need| need.kernel).filter(|kernel| !optional.contains(kernel)) {
        assert!(needs().iter().any(|need| need.kernel == kernel && !need.number.uses_f64()), "{kernel:?} needs f64");
    }
}

#[test]
fn matrix_units_need_the_vendor_the_shape_and_the_subgroup() {
    use wgpu::CooperativeMatrixProperties as Offer;
    use wgpu::CooperativeScalarType::{F16, F32};
    let card = |vendor, subgroup_min_size, subgroup_max_size| wgpu::AdapterInfo {
        vendor,
        subgroup_min_size,
        subgroup_max_size,
        ..super::engines::DEVICE.info.clone()
    };
    let ours = Offer { m_size: 16, n_size: 16, k_size: 16, ab_type: F16, cr_type: F32, saturating_accumulation: false };
    let others = [
        Offer { m_size: 8, ..ours },
        Offer { n_size: 8, ..ours },
        Offer { k_size: 8, ..ours },
        Offer { ab_type: F32, ..ours },
        Offer { cr_type: F16, ..ours },
        Offer { saturating_accumulation: true, ..ours },
    ];
    assert!(suits_matrix_units(&card(0x10de, 32, 32), &[&others[..], &[ours]].concat()));
    assert!(!suits_matrix_units(&card(0x10de, 32, 32), &others));
    for unsuited in [card(0x1002, 32, 32), card(0x10de, 32, 64), card(0x10de, 16, 32)] {
        assert!(!suits_matrix_units(&unsuited, &[ours]));
    }
    assert!(!DeviceCaps::new(COOPERATIVE, &Limits::default(), false, false).cooperative);
}

#[test]
fn auto_counts_the_cost_of_opening_a_device() {
    let gpu_is_faster = |rows, columns, stored, threads, is_open| {
        let (resident, weighted, row_entries) = (false, false, None);
        let shape = Shape {
            responses: 1,
            rows,
            columns,
            stored,
            y_stored: stored,
            resident,
            weighted,
            has_offset: false,
            clusters: 0,
            row_entries,
        };
        Work::of_fit(shape).gpu_is_faster(threads, is_open)
    };
    assert!(!gpu_is_faster(200, 5, Number::F64, 1, true));
    assert!(!gpu_is_faster(1 << 20, 64, Number::F32, 4, false) && gpu_is_faster(1 << 20, 64, Number::F32, 4, true));
    assert!(gpu_is_faster(1 << 22, 256, Number::F64, 8, false));
}
