//! Seeded properties of the formula language, which src/formula mounts.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::program::Statistic;
use super::{Filter, Form, Formula, Inputs, Learner, Recurrence};
use crate::error::Error;
use crate::table::Labels;

const COLUMNS: [(&str, f64); 4] = [("a", 1.5), ("b_2", -0.75), ("`c d`", 3.0), ("é", 0.1)];

/// Text, how tightly its outermost operator binds, and what it means.
type Written<T> = (String, u8, T);

fn at_least<T>(written: &Written<T>, binding: u8) -> String {
    if written.1 >= binding { written.0.clone() } else { format!("({})", written.0) }
}

/// With no more brackets than the usual precedence needs.
fn arithmetic() -> impl Strategy<Value = Written<f64>> {
    let column = (0..4usize).prop_map(|index| (COLUMNS[index].0.to_owned(), 5, COLUMNS[index].1));
    let number = prop_oneof![Just(2.0), Just(1e-7), 0.0..9.0f64].prop_map(|value| (format!("{value:?}"), 5, value));
    prop_oneof![column, number].prop_recursive(5, 30, 2, |inner| {
        (0..7u8, inner.clone(), inner).prop_map(|(operator, a, b)| match operator {
            0 => (format!("{} + {}", at_least(&a, 1), at_least(&b, 2)), 1, a.2 + b.2),
            1 => (format!("{}-{}", at_least(&a, 1), at_least(&b, 2)), 1, a.2 - b.2),
            2 => (format!("{}*{}", at_least(&a, 2), at_least(&b, 3)), 2, a.2 * b.2),
            3 => (format!("{} /{}", at_least(&a, 2), at_least(&b, 3)), 2, a.2 / b.2),
            4 => (format!("-{}", at_least(&a, 3)), 3, -a.2),
            5 => (
                format!("{}^{}", at_least(&a, 5), at_least(&b, 3)),
                4,
                match b.2 {
                    2.0 => a.2 * a.2,
                    _ if a.2.is_nan() || b.2.is_nan() => f64::NAN,
                    _ => a.2.powf(b.2),
                },
            ),
            _ => (format!("sqrt( {} )", a.0), 5, a.2.sqrt()),
        })
    })
}

/// A term is a set of columns, as bits.
fn terms() -> impl Strategy<Value = Written<BTreeSet<u8>>> {
    let column = (0..4usize).prop_map(|index| (COLUMNS[index].0.to_owned(), 5, BTreeSet::from([1 << index])));
    prop_oneof![8 => column, 1 => Just((".".to_owned(), 5, BTreeSet::from([1, 2, 4, 8])))].prop_recursive(
        4,
        20,
        2,
        |inner| {
            (0..4u8, inner.clone(), inner).prop_map(|(operator, a, b)| {
                let products = a.2.iter().flat_map(|a| b.2.iter().map(move |b| a | b)).collect();
                match operator {
                    0 => (format!("{} + {}", at_least(&a, 1), at_least(&b, 2)), 1, &a.2 | &b.2),
                    1 => (format!("{} - {}", at_least(&a, 1), at_least(&b, 2)), 1, &a.2 - &b.2),
                    2 => (format!("{}*{}", at_least(&a, 2), at_least(&b, 3)), 2, &(&a.2 | &b.2) | &products),
                    _ => (format!("{}:{}", at_least(&a, 3), at_least(&b, 4)), 3, products),
                }
            })
        },
    )
}

fn position(name: &str) -> usize {
    COLUMNS.iter().position(|column| column.0.trim_matches('`') == name).unwrap()
}

struct Row([f64; 4]);

impl Inputs for Row {
    fn rows(&self) -> usize {
        1
    }

    fn numbers(&self, column: &str) -> &[f64] {
        std::slice::from_ref(&self.0[position(column)])
    }

    fn labels(&self, _: &str) -> &Labels {
        panic!("there are only numbers")
    }

    fn recurrence(&self, _: &str) -> &Recurrence {
        panic!("nothing was learned")
    }
}

/// On a row in which `a` is 1, `b_2` is 2 and the others are missing. None is R's NA.
fn logic() -> impl Strategy<Value = Written<Option<bool>>> {
    let tests = [
        ("a<b_2", Some(true)),
        ("a + 1 != b_2", Some(false)),
        ("é >= 0", None),
        ("is.na(é)", Some(true)),
        ("a %in% c(2, 4:6)", Some(false)),
    ];
    (0..tests.len()).prop_map(move |index| (tests[index].0.to_owned(), 4, tests[index].1)).prop_recursive(
        5,
        30,
        2,
        |inner| {
            // False, NA and true stand in that order: & takes the lesser, and | the greater.
            let rank = |truth: &Option<bool>| truth.map_or(1, |truth| 2 * u8::from(truth));
            (0..3u8, inner.clone(), inner).prop_map(move |(operator, a, b)| match operator {
                0 => (format!("{} | {}", at_least(&a, 1), at_least(&b, 2)), 1, std::cmp::max_by_key(a.2, b.2, rank)),
                1 => (format!("{}&{}", at_least(&a, 2), at_least(&b, 3)), 2, std::cmp::min_by_key(a.2, b.2, rank)),
                _ => (format!("!{}", at_least(&a, 3)), 3, a.2.map(|truth| !truth)),
            })
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn arithmetic_has_the_usual_precedence((text, _, want) in arithmetic()) {
        let variable = Formula::parse(&format!("y ~ I({text})"), &[]).unwrap().variables.remove(0);
        prop_assert_eq!(variable.label, format!("I({text})").replace('`', ""));
        let Form::Computed(program) = variable.form else { panic!() };
        let got = program.evaluate(&Row(COLUMNS.map(|column| column.1)))[0];
        prop_assert!(got == want || (got.is_nan() && want.is_nan()));
    }

    #[test]
    fn logic_has_three_values((text, _, want) in logic()) {
        let got = Filter::parse(&text).unwrap().program.evaluate(&Row([1.0, 2.0, f64::NAN, f64::NAN]))[0];
        prop_assert_eq!((!got.is_nan()).then_some(got == 1.0), want);
    }

    #[test]
    fn learned_polynomials_are_orthonormal(steps in prop::collection::vec(0..40u8, 30..90), offset in 0..10i32, degree in 1..6usize) {
        let (values, mut learner): (Vec<f64>, _) = (steps.iter().map(|&step| 10f64.powi(offset) + f64::from(step)).collect(), Learner::new(degree));
        values.iter().for_each(|&value| learner.add(value));
        let recurrence = learner.finish().unwrap();
        let columns: Vec<Vec<f64>> = (0..=degree).map(|power| recurrence.apply(Statistic::Polynomial(power), values.clone())).collect();
        for (i, j) in (0..=degree).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let product: f64 = columns[i].iter().zip(&columns[j]).map(|(a, b)| a * b).sum();
            prop_assert!((product - f64::from(i == j)).abs() < 1e-11, "{} for {} and {}", product, i, j);
        }
    }

    #[test]
    fn terms_follow_the_algebra_of_sets((text, _, want) in terms()) {
        let formula = Formula::parse(&format!("y ~ {text}"), &["a", "y", "b_2", "c d", "é"].map(str::to_owned)).unwrap();
        let bits = |term: &Vec<usize>| term.iter().map(|&variable| 1u8 << position(&formula.variables[variable].label)).sum();
        let mut got: Vec<u8> = formula.terms.iter().map(bits).collect();
        got.sort_unstable();
        prop_assert_eq!(got, Vec::from_iter(want));
    }

    #[test]
    fn each_part_keeps_its_terms((text, _, want) in terms(), effects in "[fgh](\\^[fgh])?(\\[t(, log\\(u\\))?\\])?( \\+ [fgh]){0,3}", last in any::<bool>()) {
        let parts = if last { format!("{effects} | e ~ z1*z2") } else { format!("e ~ z1*z2 | {effects}") };
        let formula = Formula::parse(&format!("y ~ {text} | {parts}"), &["a", "y", "b_2", "c d", "é", "e", "z2"].map(str::to_owned)).unwrap();
        prop_assert_eq!((formula.endogenous, formula.instruments, formula.terms.len(), formula.intercept), (1, 3, 4 + want.len(), false));
        prop_assert_eq!(formula.effect_columns().map(String::as_str).collect::<BTreeSet<_>>(), ["f", "g", "h"].into_iter().filter(|name| effects.replace("log", "").contains(name)).collect());
        prop_assert_eq!(formula.slopes().count(), effects.matches(['t', 'u']).count());
        prop_assert!(formula.without_instruments().variables.iter().all(|variable| !variable.label.starts_with('z')));
    }

    #[test]
    fn any_text_is_a_formula_or_an_error_that_points_into_it(text in "(y ?~)?([a1e.é ()`'+*:^,=~\n/<&|!\"-]|\\[|\\]|C\\(|I\\(|i\\(|poly\\(|offset\\(|%in%|ref=){0,14}") {
        match Formula::parse(&text, &[]) {
            Ok(formula) => prop_assert!(formula.terms.iter().flatten().all(|&variable| variable < formula.variables.len())),
            Err(Error::Formula { excerpt, indent, .. }) => prop_assert!(indent <= excerpt.chars().count()),
            Err(other) => panic!("{other}"),
        }
    }
}
