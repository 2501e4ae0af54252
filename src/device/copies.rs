//! Copies on a device of values that the host holds, kept from one fit to the next.

use std::sync::{Arc, Mutex, Weak};

use super::{Gpu, Region, lock};

/// The forms of one value that are worth keeping.
const MOST_FORMS: usize = 6;

/// The default belongs to no device, and keeps nothing.
#[derive(Default)]
pub struct Copies {
    owner: Weak<Gpu>,
    /// Each with the words that say which form of the value it is.
    held: Mutex<Vec<(Vec<u64>, Region)>>,
}

impl Copies {
    pub fn on(owner: Option<&Arc<Gpu>>) -> Self {
        Self { owner: owner.map(Arc::downgrade).unwrap_or_default(), held: Mutex::default() }
    }

    /// For another value on the same device.
    pub fn sibling(&self) -> Self {
        Self { owner: self.owner.clone(), held: Mutex::default() }
    }

    pub fn last_on(&self, gpu: &Gpu) -> bool {
        std::ptr::eq(self.owner.as_ptr(), gpu)
    }

    pub fn get(&self, form: &[u64]) -> Option<Region> {
        lock(&self.held).iter().find(|(held, _)| held == form).map(|(_, region)| region.clone())
    }

    /// A readback must have shown that the region was written, since other work will not check that.
    pub fn put(&self, form: &[u64], region: Region) {
        let mut held = lock(&self.held);
        if held.len() == MOST_FORMS {
            held.remove(0);
        }
        held.push((form.to_vec(), region));
    }
}
