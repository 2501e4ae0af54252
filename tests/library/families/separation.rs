//! Responses that some terms predict perfectly.

use super::reference::{Reference, study};
use super::{columns, of};
use crate::Family::{Logit, Poisson, Probit};
use crate::tests::engines;
use crate::tests::sample::Sample;
use crate::tests::study::Study;
use crate::{Covariance, Error, Family, Warning};

/// With a fifth column, in which every tenth row stands out. Those rows' responses are zero.
fn separated(family: Family, as_f32: bool, fifth: fn(&[f64], f64) -> f64) -> (Study, Study) {
    let plain = study(family, 400, true, 8);
    let all = Sample::new(400, 5, as_f32, 0, |index, row, random| {
        row[..4].copy_from_slice(plain.sample.row(index));
        row[4] = fifth(row, if index % 10 == 0 { 1.0 + f64::from(random.u8(..)) } else { 0.0 });
        if index % 10 == 0 { 0.0 } else { plain.sample.y[index] }
    });
    (all.into(), Study { weights: Some((0..400).map(|row| f64::from(row % 10 != 0)).collect()), ..plain })
}

type Fifth = fn(&[f64], f64) -> f64;

const KINDS: [(Fifth, &str); 4] = [
    (|_, size| size.min(1.0), "x5"),
    (|_, size| -size * size, "x5"),
    (|row, size| row[1] + size.min(1.0), "a combination of x2, x5"),
    (|_, size| 1.0 - size.min(1.0), "x5"),
];

#[test]
fn poisson_drops_the_separated_rows_and_names_the_terms() {
    for (index, (fifth, cause)) in KINDS.into_iter().enumerate() {
        let (all, rest) = separated(Poisson, index == 2, fifth);
        let want = Reference::new(&rest, None, Poisson, Covariance::Hc1);
        for (name, engine) in engines::all() {
            for source in [all.whole(None).into(), all.replayed(150)] {
                let fit = engine.fit_rows(source, &of(Poisson).covariance(Covariance::Hc1)).unwrap();
                want.check(&fit, 4.0, name);
                let summary = fit.summary(0.95).unwrap();
                assert_eq!(
                    (summary.n_obs, summary.n_separated, summary.n_dropped, fit.aliased()),
                    (360, 40, 0, vec![4])
                );
                assert!(
                    matches!(&fit.warnings()[0], Warning::Separated { by, .. } if by.ends_with(cause)),
                    "{name}\n{fit}"
                );
            }
        }
    }
}

#[test]
fn a_binary_fit_is_refused() {
    for (family, (name, engine)) in
        [Logit, Probit].into_iter().flat_map(|family| engines::all().map(|engine| (family, engine)))
    {
        let refusal = |rows| match engine.fit_rows(rows, &of(family)) {
            Err(Error::Separated { by }) => by,
            other => panic!("{name}, {family:?}: {other:?}"),
        };
        for (index, (fifth, cause)) in KINDS.into_iter().enumerate() {
            assert_eq!(refusal(separated(family, index == 2, fifth).0.whole(None)), cause, "{name}, {family:?}");
        }
        let mut complete = study(family, 400, false, 8);
        complete.sample.y = complete.sample.x.chunks(4).map(|row| f64::from(row[3] > 0.3)).collect();
        assert_eq!(refusal(complete.whole(None)), "x4");
        assert_eq!(refusal(columns(&[1.0, 5.0, 2.0, 3.0], &[1.0; 4])), "Intercept");
    }
}

#[test]
fn one_row_of_overlap_is_no_separation() {
    let x: Vec<f64> = (0..200).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|&x| f64::from((x > 100.0 || x == 99.0) && x != 101.0)).collect();
    for (name, engine) in engines::all() {
        for family in [Logit, Probit] {
            let fit = engine.fit_rows(columns(&x, &y), &of(family)).unwrap();
            assert!(
                fit.digits() > 8.0 && (fit.coefficients()[0] / fit.coefficients()[1] + 100.5).abs() < 0.2,
                "{name}\n{fit}"
            );
        }
        assert!(matches!(engine.fit_rows(columns(&x, &[0.0; 200]), &of(Poisson)), Err(Error::Separated { .. })));
    }
}
