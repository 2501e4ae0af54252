//! Damaged files, stated limits, and a command that is stopped or cannot write.

use std::fs;

use super::*;

fn npy(header: &str) -> Vec<u8> {
    [&b"\x93NUMPY\x01\0"[..], &(header.len() as u16 + 1).to_le_bytes(), header.as_bytes(), b"\n", &[0; 64]].concat()
}

/// The model is of y = 1, 3, 6, 8, 2, 4 on x = 0, 1, 2, 3, 0, 1 and g = a, a, a, a, b, b. The file must never be rewritten.
#[test]
fn a_model_of_version_1_opens() {
    let lines = printed(run(&["predict", &fixture("model-1.json"), "-"], b"x,g\n2,b\n"));
    let cells: Vec<Value> = lines.lines().nth(1).unwrap().split(',').map(|cell| cell.parse().unwrap()).collect();
    // Within the levels Σxy is 13, Σx² is 5.5 and Σy² is 31. Level b's means are 0.5 and 3.
    let variance: f64 = (31.0 - 13.0 * 13.0 / 5.5) / 3.0;
    assert_close(&cells[0], 3.0 + 1.5 * 13.0 / 5.5, "the prediction");
    assert_close(&cells[1], (variance * (0.5 + 1.5 * 1.5 / 5.5)).sqrt(), "its standard error");
}

#[test]
fn a_file_that_is_cut_short_is_refused_by_name() {
    let (folder, y) = (tempfile::tempdir().unwrap(), fixture("y.npy"));
    let path = folder.path().join("the-cut-file").to_str().unwrap().to_owned();
    let read = |name: &str| fs::read(fixture(name)).unwrap();
    let entries: String = (1..=48).map(|row| format!("{row} 1 {}\n", row * row)).collect();
    let market = format!("%%MatrixMarket matrix coordinate real general\n48 1 48\n{entries}").into_bytes();
    let files: [(Vec<u8>, &[&str]); 6] = [
        (read("pandas.parquet"), &["fit", &path, "y ~ half"]),
        (text::gzip(&read("table.csv")), &["fit", &path, "y ~ half"]),
        (read("x_f32.npy"), &["fit", "--x", &path, "--y", &y]),
        (text::gzip(&market), &["fit", "--x", &path, "--y", &y]),
        (market, &["fit", "--x", &path, "--y", &y]),
        (read("model-1.json"), &["predict", &path, FLATS]),
    ];
    for (bytes, call) in files {
        for length in [12, bytes.len() / 3, bytes.len() * 9 / 10] {
            fs::write(&path, &bytes[..length]).unwrap();
            assert_refused(run(call, b""), 1, "the-cut-file");
        }
    }
}

#[test]
fn a_damaged_parquet_page_is_never_a_crash() {
    for name in ["pandas.parquet", "polars.parquet", "duckdb.parquet", "spark_style.parquet"] {
        let bytes = fs::read(fixture(name)).unwrap();
        for place in (4..bytes.len()).step_by(bytes.len() / 100) {
            let mut damaged = bytes.clone();
            damaged[place] ^= 0xfd;
            let output = run(&["fit", "-", "y ~ half + count + price + day + flag + town"], &damaged);
            let is_quiet = !String::from_utf8_lossy(&output.stderr).contains("panicked");
            assert!(matches!(output.status.code(), Some(0..=2)) && is_quiet, "{name}, byte {place}: {output:?}");
        }
    }
}

#[test]
fn a_huge_claim_or_one_past_a_limit_is_refused() {
    let y = fixture("y.npy");
    let market =
        |kind: &str, sizes: &str| format!("%%MatrixMarket matrix {kind} real general\n{sizes}\n1 1 1\n").into_bytes();
    for x in [
        npy("{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000000, 8), }"),
        npy("{'descr': '<f8', 'fortran_order': False, 'shape': (18446744073709551615, 8000), }"),
        npy("{'descr': '<f8', 'fortran_order': False, 'shape': (1, 8193), }"),
        b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(),
        market("coordinate", "48 2 1000000000000000"),
        market("coordinate", "1000000000000000 2 1"),
        market("coordinate", "48 8193 1"),
        market("array", "1000000000000000 8000"),
    ] {
        assert_refused(run(&["fit", "--x", "-", "--y", &y], &x), 1, "standard input");
    }
    assert_refused(run(&["fit", "-", "y ~ x"], b"PAR1\0\0\0\0\xff\xff\xff\x7fPAR1"), 1, "standard input");

    let levels: String = (0..9000).map(|row| format!("{row},level{row}\n")).collect();
    assert_refused(run(&["fit", "-", "y ~ C(g)"], format!("y,g\n{levels}").as_bytes()), 1, "8192 levels");
    let names: Vec<String> = (0..60).map(|column| format!("x{column}")).collect();
    let wide = format!("y,{}\n{}1\n", names.join(","), "1,".repeat(60));
    assert_refused(run(&["fit", "-", "y ~ .^30"], wide.as_bytes()), 2, "8192");
    assert_refused(
        run(&["fit", "-", "y ~ x"], format!("y,x\n1,2\n3,{}\n", "4".repeat(40 << 20)).as_bytes()),
        1,
        "32 MiB",
    );
    assert_refused(run(&["fit", FLATS, MODEL, "--device", "gpu", "--device-memory", "0"], b""), 1, "out of memory");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let mut child = command(&["predict", &fixture("model-1.json"), "-"]).spawn().unwrap();
    drop(child.stdout.take());
    drop(child.stdin.take().unwrap().write_all(format!("x,g\n{}", "2,b\n".repeat(1000)).as_bytes()));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[cfg(unix)]
#[test]
fn a_full_disk_or_a_signal_leaves_what_was_there() {
    use std::os::unix::process::CommandExt;

    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("rows.csv").to_str().unwrap().to_owned();
    let files = || fs::read_dir(folder.path()).unwrap().count();
    let assert_untouched = || assert_eq!((files(), fs::read_to_string(&out).unwrap().as_str()), (1, "earlier"));
    fs::write(&out, "earlier").unwrap();

    // A limit on a file's size fails its writes as a full disk does.
    let limited =
        ["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_olsgpu"), "fit", FLATS, MODEL];
    let output = Command::new("sh").args(limited).args(["--residuals", &out]).output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("cannot be written"));
    assert_untouched();

    // The plot goes to a pipe that nobody opens, so the command waits there with its first file begun.
    let elsewhere = tempfile::tempdir().unwrap();
    let pipe = elsewhere.path().join("pipe").to_str().unwrap().to_owned();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for signal in ["INT", "TERM"] {
        let mut waiting = command(&["fit", FLATS, MODEL, "--residuals", &out, "--plot", &pipe]);
        // SAFETY: `signal` may be called between fork and exec. Tests in the background inherit signals that are ignored.
        unsafe {
            waiting.pre_exec(|| {
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            })
        };
        let mut child = waiting.spawn().unwrap();
        while files() == 1 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert!(
            Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]).status().unwrap().success()
        );
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_untouched();
    }
}
