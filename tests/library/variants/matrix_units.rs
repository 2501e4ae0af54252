//! The self-test of the matrix units, and what runs when they fail it.

use futures_lite::future::block_on;

use super::pinned;
use crate::backend::gpu::are_known_sums;
use crate::device::{Gpu, lock};
use crate::moments::{Symmetric, X};
use crate::number::Arithmetic;
use crate::tests::engines::{DEVICE, with_limits};
use crate::tests::exact::Exact;
use crate::tests::sample::{Order, Sample};
use crate::{Engine, Error, Number, Options, Precision, Variant};

#[test]
fn the_known_sums_pass_in_a_sound_kernel_and_fail_when_spoilt() {
    let variant = Variant::named("gram_tiles_f32_k32_w128").unwrap();
    let arithmetic = Arithmetic { product: Number::F32, wide: Number::F32x2 };
    let sums = block_on(pinned(variant).run_known_sums(variant, arithmetic)).unwrap();
    assert!(sums.order == X + 32 && are_known_sums(&sums));
    for (spoilt_at, change) in [((X, X), 1e-3), ((X + 3, X + 31), -1e-3), ((X + 16, X + 17), f64::NAN)] {
        let entry =
            |i: usize, j: usize| sums.get(i, j) + if (i.min(j), i.max(j)) == spoilt_at { change } else { 0.0 }.into();
        assert!(!are_known_sums(&Symmetric::from_fn(sums.order, true, entry)), "{spoilt_at:?}");
    }
}

#[test]
fn matrix_units_that_fail_give_way_to_the_tiled_kernel() {
    let (variant, sample) = (Variant::named("gram_cooperative_f32_k32_w64").unwrap(), Sample::easy(400, 30, true));
    let wrong = Gpu::new(DEVICE.device.clone(), DEVICE.queue.clone());
    lock(&wrong.variant_verdicts).insert(variant.name(), false);
    // This device was opened without the feature, so it cannot compile the variant.
    let plain = with_limits(DEVICE.device.limits());
    let (device, queue) = plain.wgpu().unwrap();
    for mut gpu in [wrong, Gpu::new(device.clone(), queue.clone())] {
        gpu.caps.cooperative = true;
        let (engine, options) = (Engine::on(gpu), Options::default().precision(Precision::Single));
        let (x, y) = sample.laid_out(Order::Rows, Some(&engine));
        let fit = engine.fit(&x, &y, &options).unwrap();
        assert!(fit.kernels().iter().any(|run| run.name.starts_with("gram_tiles")), "{:?}", fit.kernels());
        Exact::of(&sample, true).check(&fit, 4.0, "tiled");
        let pinned = engine.fit(&x, &y, &options.pin(variant));
        assert!(matches!(&pinned, Err(Error::Pinned { reason, .. }) if reason.contains("self-test")), "{pinned:?}");
    }
}
