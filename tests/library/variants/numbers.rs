//! The self-test of the number types, and the host arithmetic that the other checks lean on.

use num_bigint::BigInt;

use super::{assert_ran, pinned};
use crate::backend::gpu::within_bounds;
use crate::device::{Gpu, lock};
use crate::number::{DoubleDouble, rounded};
use crate::tests::engines::DEVICE;
use crate::tests::exact::{Exact, integers};
use crate::tests::sample::Sample;
use crate::{Number, Variant};

/// It passes here, and would fail a driver that lost half the bits of any one kind of result.
pub async fn self_test(variant: &'static Variant) {
    let (number, mut stages) = (variant.number(), pinned(variant));
    let results = stages.run_self_test(number).await.unwrap();
    assert!(within_bounds(number, &results), "{} fails its self-test", number.name());
    let halved = |value: DoubleDouble| match number {
        Number::F32 => f64::from_bits(value.hi.to_bits() >> 41 << 41).into(),
        Number::F32x2 | Number::F64 => rounded(value, Number::F32),
        Number::F64x2 => rounded(value, Number::F64),
    };
    for check in 0..6 {
        let spoilt: Vec<DoubleDouble> = results
            .iter()
            .enumerate()
            .map(|(index, &value)| if index / 4 % 6 == check { halved(value) } else { value })
            .collect();
        assert!(!within_bounds(number, &spoilt), "{} passes with check {check} spoilt", number.name());
    }
    assert_ran(&stages, variant);
}

#[test]
fn a_type_that_failed_is_not_used() {
    let gpu = Gpu::new(DEVICE.device.clone(), DEVICE.queue.clone());
    lock(&gpu.verdicts).extend([(Number::F64, false), (Number::F64x2, false)]);
    let sample = Sample::easy(100, 3, false);
    let fit = sample.fit_at(&crate::backend::Place { gpu: Some(gpu.into()), may_leave: false });
    assert!(fit.kernels().iter().all(|run| run.name.contains("f32x2")), "{:?}", fit.kernels());
    Exact::of(&sample, true).check(&fit, 11.0, "two f32");
}

#[test]
fn two_f64_on_the_host_agree_with_integers() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let [a, b] = [(); 2].map(|()| DoubleDouble::from_sum(1.0 + random.f64(), 1e-16 * (random.f64() - 0.5)));
        let (parts, exponent) = integers(&[a, b, a + b, a * b, a / b].map(|value| [value.hi, value.lo]).concat());
        let [a, b, sum, product, quotient] = [0, 2, 4, 6, 8].map(|index| &parts[index] + &parts[index + 1]);
        let near = |got: BigInt, want: BigInt| assert!((got - &want).bits() + 101 <= want.bits());
        near(sum, &a + &b);
        near(product << -exponent, &a * &b);
        near(quotient * b, a << -exponent);
    }
}
