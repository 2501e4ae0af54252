//! Where a result was computed.

/// Where work ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Which engine.
    pub kind: DeviceKind,
    /// The adapter's name, or `CPU`.
    pub name: String,
    /// wgpu's back end, such as `vulkan`, or `faer` for the CPU engine.
    pub backend: String,
}

/// One of the two engines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum DeviceKind {
    /// Any wgpu adapter, a software one included.
    Gpu,
    /// The CPU engine.
    Cpu,
}

impl DeviceInfo {
    pub(crate) fn of(adapter: Option<&wgpu::AdapterInfo>) -> Self {
        match adapter {
            Some(info) => {
                Self { kind: DeviceKind::Gpu, name: info.name.clone(), backend: info.backend.to_str().to_owned() }
            }
            None => Self { kind: DeviceKind::Cpu, name: "CPU".to_owned(), backend: "faer".to_owned() },
        }
    }
}
