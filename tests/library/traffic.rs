//! What crosses between the host and the device, which shows work on the host without timing anything.

use super::robust::KINDS;
use super::sample::Sample;
use super::study::Study;
use crate::device::Traffic;
use crate::{Device, Engine, Options, Precision, Source};

/// Of the second of two fits.
pub fn traffic<'a, S: Into<Source<'a>> + Clone>(engine: &Engine, rows: S, options: &Options) -> Traffic {
    engine.fit_rows(rows.clone(), options).unwrap();
    let before = engine.traffic();
    engine.fit_rows(rows, options).unwrap();
    engine.traffic().since(before)
}

#[test]
fn nothing_grows_with_the_rows_of_a_dataset() {
    // Engines of the test's own, which count nothing else.
    for (engine, as_f32) in [(Engine::new(Device::Gpu), true), (Engine::portable(Device::Gpu), false)] {
        let engine = engine.unwrap();
        for (index, (kind, dimensions)) in KINDS.into_iter().enumerate() {
            let options = Options::default().covariance(kind).precision(Precision::Double);
            let [few, many] = [5000, 50_000].map(|rows| {
                let study = Study::from(Sample::easy(rows, 6, as_f32)).clustered(dimensions);
                let study = if (index % 2 == 0) == as_f32 { study.weighted() } else { study };
                traffic(&engine, study.selected(&engine, false), &options)
            });
            // A longer sum may take one more level of its tree, whose uniforms are a few hundred bytes each.
            assert!(many.bytes_up <= few.bytes_up + 2048 && many.bytes_up < 50_000, "{kind:?}: {few:?}, {many:?}");
            assert!(many.bytes_down <= few.bytes_down && many.submits <= few.submits, "{kind:?}: {few:?}, {many:?}");
            assert!(few.submits > 0 && few.bytes_down > 0);
        }
    }
}

#[test]
fn host_rows_go_up_once_whatever_the_covariance() {
    let engine = Engine::new(Device::Gpu).unwrap();
    for (kind, dimensions) in KINDS {
        let study = Study::from(Sample::easy(20_000, 31, true)).clustered(dimensions);
        let found = traffic(&engine, study.whole(None), &Options::default().covariance(kind));
        let rows = 20_000 * 32 * 4;
        assert!((rows..rows * 5 / 4).contains(&found.bytes_up) && found.bytes_down < rows / 16, "{kind:?}: {found:?}");
    }
}
