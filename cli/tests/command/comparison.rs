//! Saved models side by side.

use tempfile::TempDir;

use super::{assert_refused, fixture, printed, run};

const AWKWARD: &str = r"[a_b] 5% & $x$ <i>*|#^~\{--}";

/// Two models of a made-up panel, whose treatment starts in period 4.
fn models() -> (TempDir, [String; 2]) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut data = format!("y,firm,period,treat,{AWKWARD}\n");
    for row in 0..1200u32 {
        let (firm, period, x) = (row / 6, row % 6 + 1, random.f64());
        let y = x + f64::from(firm % 2 * period.saturating_sub(3) + firm % 7) + 3.0 * random.f64();
        data += &format!("{y},{firm},{period},{},{}\n", firm % 2, 1e9 * x);
    }
    let study = format!("y ~ i(period, treat, ref=3) + `{AWKWARD}` | firm + period");
    let calls: [&[&str]; 2] = [&["y ~ treat + C(period)", "--cov", "hc1"], &[&study, "--cluster", "firm"]];
    let paths = [0, 1].map(|at| {
        let path = folder.path().join(at.to_string()).display().to_string();
        printed(run(&[&["fit", "-", "--save", &path], calls[at]].concat(), data.as_bytes()));
        path
    });
    (folder, paths)
}

/// The fixtures have been looked at as rendered, and pdfLaTeX compiles the third.
#[test]
fn each_format_keeps_a_name_as_text() {
    let (_folder, [first, second]) = models();
    for (format, ending) in [("text", "txt"), ("markdown", "md"), ("latex", "tex"), ("html", "html")] {
        let text = printed(run(&["table", &first, &second, "--format", format, "--drop", "C(period),period::1*"], b""));
        assert!(text == std::fs::read_to_string(fixture(&format!("table.{ending}"))).unwrap(), "{text}");
    }
}

#[test]
fn terms_are_chosen_and_a_model_from_the_first_release_has_a_column() {
    let (_folder, [first, second]) = models();
    let text =
        printed(run(&["table", &first, &second, "--keep", "treat", "--title", "pooled", "--title", "within"], b""));
    assert!(
        text.contains("pooled") && text.contains("\ntreat ") && !text.contains("::") && !text.contains("Intercept"),
        "{text}"
    );
    assert_refused(run(&["table", &first, "--keep", "treat,size"], b""), 2, "\"size\" names no term");
    assert_refused(run(&["table", &first, &second, "--title", "pooled"], b""), 2, "once for each");
    assert_refused(run(&["plot", &first, "--drop", "*"], b""), 2, "nothing to draw");
    let old = printed(run(&["table", &fixture("model-1.json"), &first], b""));
    assert!(old.lines().nth(5).unwrap().matches('(').count() == 2, "{old}");
}

#[test]
fn an_event_study_has_a_point_for_each_level_and_its_reference() {
    let (_folder, [_, study]) = models();
    let svg = printed(run(&["plot", &study, "--level", "0.9"], b""));
    let texts: Vec<&str> = svg.split("</text>").filter_map(|part| Some(part.rsplit_once('>')?.1.trim())).collect();
    assert!(
        ["period:treat", "period", "3", "estimate and 90% interval"].iter().all(|text| texts.contains(text)),
        "{texts:?}"
    );
    // Each is a disc and a ring, and one more is for the other term.
    assert!(svg.matches("<circle").count() == 2 * 7 && svg.contains("&lt;i&gt;") && !svg.contains("<i>"));
}
