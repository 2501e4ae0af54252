//! The process's one wgpu instance.

use std::sync::LazyLock;

use wgpu::{Backends, Instance, InstanceDescriptor, InstanceFlags};

/// Loading drivers is slow, and some do not survive being unloaded. `WGPU_BACKEND` narrows the back ends.
pub static INSTANCE: LazyLock<Instance> = LazyLock::new(|| {
    let defaults = InstanceDescriptor {
        backends: Backends::PRIMARY,
        flags: InstanceFlags::empty(),
        ..InstanceDescriptor::new_without_display_handle()
    };
    #[cfg(target_os = "linux")]
    if !std::env::var_os("XDG_RUNTIME_DIR").is_some_and(|folder| std::path::Path::new(&folder).is_absolute()) {
        return without_wayland(defaults.with_env());
    }
    Instance::new(defaults.with_env())
});

/// Mesa's device-select layer looks for a compositor whenever an instance has Wayland's extension, and without
/// `XDG_RUNTIME_DIR`, as on a server or in a container, libwayland then prints an error.
#[cfg(target_os = "linux")]
fn without_wayland(descriptor: InstanceDescriptor) -> Instance {
    use wgpu::hal::{api, vulkan};

    let mut builder = wgpu::wgc::instance::InstanceBuilder::new("wgpu", descriptor, None);
    builder.try_add_custom_hal(api::Vulkan, |descriptor| {
        let narrow = |asked: vulkan::CreateInstanceCallbackArgs| {
            asked.extensions.retain(|&name| name != c"VK_KHR_wayland_surface");
        };
        // SAFETY: a callback must take away nothing that wgpu relies on. wgpu treats this extension as optional, and
        // looks for it in the list as edited before its one use, to make a surface. This instance makes none.
        unsafe { vulkan::Instance::init_with_callback(descriptor, Some(Box::new(narrow))) }
    });
    builder.try_add_hal(api::Gles);
    Instance::from_core(builder.build())
}
