//! A number for each row, which stays where the rows are.

use crate::device::Region;

pub enum Column {
    Host(Vec<f64>),
    Device(Region),
}

impl Column {
    pub(super) fn on_host(&self) -> &[f64] {
        if let Self::Host(values) = self { values } else { unreachable!("it was made on the host") }
    }

    pub(super) fn on_device(&self) -> &Region {
        if let Self::Device(region) = self { region } else { unreachable!("it was made on the device") }
    }
}
