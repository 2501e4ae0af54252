//! Large buffers that a dataset's last fit has finished with. Making and freeing a gigabyte takes longer than a fit of it.

use std::sync::Mutex;

use super::lock;

#[derive(Default)]
pub struct Spares(Mutex<Vec<wgpu::Buffer>>);

impl Spares {
    /// One that holds so many bytes and is not much larger. Its contents are whatever was left there.
    pub fn take(&self, bytes: u64) -> Option<wgpu::Buffer> {
        let mut spares = lock(&self.0);
        let place = spares.iter().position(|buffer| (bytes..=bytes.saturating_mul(3)).contains(&buffer.size()))?;
        Some(spares.swap_remove(place))
    }

    /// All the work on them must have been submitted.
    pub fn add(&self, buffers: impl IntoIterator<Item = wgpu::Buffer>) {
        lock(&self.0).extend(buffers);
    }

    /// The same, in place of those before.
    pub fn replace(&self, buffers: Vec<wgpu::Buffer>) {
        *lock(&self.0) = buffers;
    }
}
