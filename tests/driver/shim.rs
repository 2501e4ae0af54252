//! Runs a test in a process of its own, behind the loader of loader.rs, and sets that loader's faults.

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const REAL: &str = "REAL_VULKAN_LOADER";

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn(usize, i64) -> i64>;
    fn sched_getcpu() -> c_int;
    fn sched_setaffinity(thread: c_int, bytes: usize, mask: *const u64) -> c_int;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A submission ends without running.
    Drop,
    /// The device is lost after it has taken a submission, or in place of that.
    LoseAfter,
    LoseAt,
    /// A pipeline does not compile.
    Pipeline,
}

fn loader() -> *mut c_void {
    // SAFETY: the name is a C string, and wgpu loads the same library.
    let library = unsafe { dlopen(c"libvulkan.so.1".as_ptr(), 2) };
    assert!(!library.is_null(), "there is no Vulkan loader. scripts/test installs one.");
    library
}

/// Does `work` with the fault at this submission or pipeline, counted from 1, or with none for 0. Also returns their count.
pub fn with_fault<T>(fault: Fault, position: i64, work: impl FnOnce() -> T) -> (T, i64) {
    // SAFETY: loader.rs defines it with the type that `dlsym` is declared to return.
    let set = unsafe { dlsym(loader(), c"set_fault".as_ptr()) }.expect("the test's own loader is in use");
    set(fault as usize, position);
    (work(), set(fault as usize, 0))
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faulty-loader");
    fs::create_dir_all(&folder).unwrap();
    let status = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=cdylib", "-Aunsafe_op_in_unsafe_fn", "-o"])
        .arg(folder.join("libvulkan.so.1"))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/driver/loader.rs"))
        .status();
    assert!(status.unwrap().success());
    folder
});

/// Starts the calling test again, as a server would with no desktop, and there runs `body`. It must print no errors.
pub fn in_own_process(body: impl FnOnce()) {
    if env::var_os(REAL).is_some() {
        // On one core, `auto` takes a GPU for the same sizes on every machine.
        // SAFETY: the mask has as many bytes as it is said to.
        unsafe {
            let (core, mut mask) = (sched_getcpu() as usize, [0u64; 64]);
            mask[core / 64] = 1 << (core % 64);
            assert_eq!(sched_setaffinity(0, size_of_val(&mask), mask.as_ptr()), 0);
        }
        return body();
    }
    loader();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let real = maps.lines().find(|line| line.contains("/libvulkan.so")).map(|line| &line[line.find('/').unwrap()..]);
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(REAL, real.unwrap())
        .env(
            "LD_LIBRARY_PATH",
            env::join_paths([FOLDER.clone()].into_iter().chain(env::split_paths(&inherited))).unwrap(),
        )
        .envs([("WGPU_BACKEND", "vulkan"), ("OLSGPU_CACHE_DIR", "")])
        .env_remove("XDG_RUNTIME_DIR")
        .output()
        .unwrap();
    let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && printed.contains("1 passed"), "{}\n{printed}\n{errors}", output.status);
    assert!(!errors.contains("XDG_RUNTIME_DIR") && !errors.contains("panicked"), "{errors}");
}
