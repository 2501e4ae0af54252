//! Hypotheses that are written as text.

use super::engines::CPU;
use super::sample::Sample;
use crate::inference::restrictions::{Known, Restriction};
use crate::{Covariance, Options};

const NAMES: [&str; 12] = [
    "Intercept",
    "a",
    "a b",
    "a:b",
    "g[T.x, y]",
    "g[T.z-1]",
    "I(a == 1)",
    "poly(x, 2)[1]",
    "t::-1:d",
    "t::10:d",
    "2020",
    "größe",
];

fn known() -> Known {
    let kept = NAMES.iter().map(|&name| name != "t::10:d").collect();
    Known { names: NAMES.map(str::to_owned).into(), kept, sets: vec![("g".to_owned(), vec![4, 5])] }
}

#[test]
fn any_sum_of_awkward_names_is_read_back() {
    let (known, mut random) = (known(), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let space = if random.bool() { " " } else { "" };
        let mut clause = || {
            let terms: Vec<usize> =
                (0..NAMES.len()).filter(|&term| term != 9 && (term == 1 || random.u8(..4) == 0)).collect();
            let shares: Vec<(usize, f64)> =
                terms.into_iter().map(|term| (term, f64::from(random.i32(-9..9)) + 0.5)).collect();
            let written = |&(term, share): &(usize, f64)| {
                let name = if term == 10 || random.u8(..4) == 0 {
                    format!("`{}`", NAMES[term])
                } else {
                    NAMES[term].to_owned()
                };
                let (sign, size) = (if share < 0.0 { "-" } else { "+" }, share.abs());
                if random.bool() {
                    format!("{sign}{space}{size:e}*{name}")
                } else {
                    format!("{sign}{name}{space}*{space}{size}")
                }
            };
            let text = shares.iter().map(written).collect::<Vec<_>>().join(space);
            let value = f64::from(random.i32(-99..99)) / 4.0;
            (format!("{text}{space}={space}{value}"), Restriction { shares, value })
        };
        let (texts, want): (Vec<_>, Vec<_>) = [clause(), clause()].into_iter().unzip();
        assert_eq!(known.restrictions(&texts.join(",")), Ok(want), "{texts:?}");
    }
}

#[test]
fn any_text_gives_restrictions_on_estimated_terms_or_a_message() {
    let (known, mut random) = (known(), fastrand::Rng::with_seed(2));
    let pieces: Vec<&str> =
        NAMES.into_iter().chain("+ - − * / = , ( ) ` ? [ \" 1e 2 . é g".split(' ')).chain([" "]).collect();
    let mut read = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for Restriction { shares, .. } in known.restrictions(&text).unwrap_or_default() {
            assert!(!shares.is_empty() && shares.iter().all(|&(term, _)| known.kept[term]), "{text}");
            read += 1;
        }
    }
    assert!(read > 1000);
}

#[test]
fn short_forms_stand_for_long_ones() {
    let pairs = [
        ("a", "a = 0"),
        ("a = a:b = 2,", "a = 2, a:b = 2"),
        ("g", "g[T.x, y] = 0, g[T.z-1] = 0"),
        ("g?T* == a", "g[T.x, y] = a, g[T.z-1] = a"),
        ("t::*", "t::-1:d = 0"),
        ("poly(x,2)[1] = (Intercept)", "poly(x, 2)[1] - Intercept = 0"),
        ("(a + größe)/2 = -(1 + 2)", "0.5*a + 0.5*größe = -3"),
    ];
    for (short, long) in pairs {
        assert_eq!(known().restrictions(short).unwrap(), known().restrictions(long).unwrap(), "{short}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let deep = "(".repeat(10_000) + "a";
    let cases = [
        ("", "is missing"),
        ("a = ", "is missing"),
        ("a + c = 0", "\"c\" names no term; there are \"Intercept\", \"a\""),
        ("z*", "names no term"),
        ("2020 = 0", "goes in `backticks`"),
        ("a * a:b = 0", "not linear"),
        ("a >= 0", "only equalities"),
        ("g = g", "not another pattern"),
        ("t::10:d", "left out of the fit as collinear"),
        ("(a", "not closed"),
        (&deep, "too deeply"),
    ];
    for (text, cause) in cases {
        let message = known().restrictions(text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_fit_tests_text_as_it_does_a_matrix() {
    let fit = Sample::easy(200, 3, false).fit(&CPU, &Options::default().covariance(Covariance::Hc1));
    let want = fit.wald(&[1.0, 0.0, 2.0, 0.0, 0.0, 1.0, 0.0, -1.0], &[-1.0, 0.0]).unwrap();
    let got = fit.test(" Intercept + 2*x2 = -1, x1 = x3").unwrap();
    assert_eq!((got.f_statistic, got.p_value, got.df), (want.statistic, want.p_value, (2, Some(196))));
    assert_eq!(fit.test("x?").unwrap().f_statistic, fit.f_test().unwrap().statistic);
    for text in ["x1 = x2, x2 = x3, x1 = x3", "x1 - x1", "x1 / 0"] {
        assert!(fit.test(text).unwrap_err().to_string().contains("cannot be tested"), "{text}");
    }
}
