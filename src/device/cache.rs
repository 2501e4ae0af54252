//! Files kept between runs for one adapter, driver and set of shaders: tuning and compiled pipelines.
//!
//! Nothing depends on them. One that is missing, damaged or cannot be written is passed over.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use super::kernel::{SHADER_HASH, fingerprint};

#[derive(Clone, Debug)]
pub struct Cache {
    /// A path that lacks only its extension.
    stem: PathBuf,
}

/// `OLSGPU_CACHE_DIR`, which turns the cache off if it is empty, or else the platform's place for caches.
pub fn default_folder() -> Option<PathBuf> {
    match env::var_os("OLSGPU_CACHE_DIR") {
        _ if cfg!(test) => None,
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => dirs::cache_dir().map(|folder| folder.join("olsgpu")),
    }
}

impl Cache {
    pub fn new(folder: PathBuf, device: &wgpu::Device) -> Self {
        let wgpu::AdapterInfo { name, vendor, device: model, driver, driver_info, backend, .. } = device.adapter_info();
        let caps = crate::device::kernel::DeviceCaps::of(device);
        let identity = format!("{name} {vendor} {model} {driver} {driver_info} {backend} {caps:?} {SHADER_HASH}");
        Self { stem: folder.join(format!("{:016x}", fingerprint(identity.as_bytes()))) }
    }

    pub fn path(&self, kind: &str) -> PathBuf {
        self.stem.with_extension(kind)
    }

    pub fn read(&self, kind: &str) -> Option<Vec<u8>> {
        let bytes = fs::read(self.path(kind)).ok()?;
        let (check, contents) = bytes.split_first_chunk()?;
        (u64::from_le_bytes(*check) == fingerprint(contents)).then(|| contents.to_vec())
    }

    /// Replaces the file in one step, so that another process never reads half of it.
    pub fn write(&self, kind: &str, contents: &[u8]) -> io::Result<()> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let temporary = self.path(&format!("{}-{}.tmp", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
        self.stem.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&temporary, [&fingerprint(contents).to_le_bytes(), contents].concat())
            .and_then(|()| fs::rename(&temporary, self.path(kind)))
            .inspect_err(|_| drop(fs::remove_file(&temporary)))
    }
}
