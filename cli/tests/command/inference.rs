//! The options for inference. The expected figures are statsmodels' for the same file.

use crate::{assert_close, assert_refused, fit_with, fixture, run};

#[test]
fn weights_and_covariances_agree_with_statsmodels() {
    let places = [
        "/terms/1/estimate",
        "/terms/1/std_error",
        "/terms/1/p_value",
        "/terms/1/ci_low",
        "/f_statistic",
        "/f_p_value",
        "/log_likelihood",
    ];
    let cases: [(&[&str], [f64; 7]); 4] = [
        (
            &[],
            [
                -0.12479227929269926,
                0.15619466968765092,
                0.4303964719421692,
                -0.38962327548165865,
                0.878271707767358,
                0.46298913986056,
                -80.8939641852335,
            ],
        ),
        (
            &["--weights", "big", "--cov", "hc2"],
            [
                -0.13705882030586455,
                0.18405985439440406,
                0.4620958636737689,
                -0.44913576054423365,
                0.88197721687252,
                0.4611504285046155,
                -81.27826508655164,
            ],
        ),
        (
            &["--cov", "hac", "--lags", "3"],
            [
                -0.12479227929269926,
                0.1646942621688962,
                0.45433983530899885,
                -0.4040344941775956,
                1.9573358678014794,
                0.1409436280304012,
                -80.8939641852335,
            ],
        ),
        (
            &["--cluster", "id"],
            [
                -0.12479227929269926,
                0.13518528684578712,
                0.40818802269407645,
                -0.4129865986135368,
                4.069228725996961,
                0.10432428591192783,
                -80.8939641852335,
            ],
        ),
    ];
    for (flags, expected) in cases {
        for device in ["cpu", "gpu"] {
            let fit = fit_with(
                &[&[&fixture("table.csv"), "y ~ half + town", "--level", "0.9", "--device", device], flags].concat(),
                "",
            );
            places.iter().zip(expected).for_each(|(place, want)| {
                assert_close(fit.pointer(place).unwrap(), want, &format!("{flags:?} {place}"))
            });
        }
    }
}

#[test]
fn options_that_cannot_be_met_are_refused() {
    let cases: [(&[&str], i32, &str); 8] = [
        (&["--weights", "half"], 1, "line 3: the weight \"half\" is negative"),
        (&["--weights", "bgi"], 2, "did you mean \"big\"?"),
        (&["--lags", "2"], 2, "--cov hac"),
        (&["--cov", "hac", "--lags", "48"], 1, "48 lags"),
        (&["--cov", "hc1", "--cluster", "id"], 2, "cannot be used with"),
        (&["--cluster", "id,day,at"], 2, "one column or two"),
        (&["--level", "95"], 2, "between 0 and 1"),
        (&["--no-intercept"], 2, "cannot be used with"),
    ];
    for (flags, code, cause) in cases {
        assert_refused(run(&[&["fit", &fixture("table.csv"), "y ~ year"], flags].concat(), b""), code, cause);
    }
}

#[test]
fn a_cluster_is_one_value_however_it_is_spelt() {
    let clusters = |ids: &str, flags: &[&str]| {
        let rows: String = ids.split(' ').zip(0..).map(|(id, row)| format!("{},{row},{id}\n", row * row % 7)).collect();
        fit_with(&[&["-", "y ~ x", "--cluster", "id"], flags].concat(), format!("y,x,id\n{rows}"))["n_clusters"][0]
            .as_u64()
    };
    assert_eq!(clusters("7 07 7.0 0 -0 1e9 1000000000 9007199254740992 9007199254740993", &[]), Some(5));
    assert_eq!(clusters("7 07 a b c d 7 0", &[]), Some(7));
    assert_eq!(clusters("1 1 2 2 99 99", &["--na", "99"]), Some(2));
}
