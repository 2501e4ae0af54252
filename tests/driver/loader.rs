//! A `libvulkan.so.1` that passes each call to the real loader, calls every adapter a discrete card, and fails on request.
//!
//! It is no module of the tests: shim.rs compiles it as a library. The offsets are those of Vulkan's 64-bit ABI.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst};

type Pointer = *mut c_void;
type Lookup = unsafe extern "C" fn(Pointer, *const c_char) -> usize;

const DEVICE_LOST: i32 = -4;
const UNKNOWN: i32 = -13;

/// By `Fault`: the calls so far, and the number of the one that fails.
static CALLS: [AtomicI64; 4] = [const { AtomicI64::new(0) }; 4];
static TARGETS: [AtomicI64; 4] = [const { AtomicI64::new(0) }; 4];
static IS_LOST: AtomicBool = AtomicBool::new(false);

/// The real functions.
static DEVICE_LOOKUP: AtomicUsize = AtomicUsize::new(0);
static PROPERTIES: AtomicUsize = AtomicUsize::new(0);
static PROPERTIES_2: AtomicUsize = AtomicUsize::new(0);
static SUBMIT: AtomicUsize = AtomicUsize::new(0);
static WAIT_IDLE: AtomicUsize = AtomicUsize::new(0);
static COUNTER: AtomicUsize = AtomicUsize::new(0);
static PIPELINES: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Pointer;
    fn dlsym(library: Pointer, name: *const c_char) -> Pointer;
}

/// Makes call number `target` from now fail, or none for 0. Returns the calls since it was last set.
#[unsafe(no_mangle)]
pub extern "C" fn set_fault(fault: usize, target: i64) -> i64 {
    IS_LOST.store(false, SeqCst);
    TARGETS[fault].store(target, SeqCst);
    CALLS[fault].swap(0, SeqCst)
}

fn is_due(fault: usize) -> bool {
    CALLS[fault].fetch_add(1, SeqCst) + 1 == TARGETS[fault].load(SeqCst)
}

unsafe extern "C" fn submit(queue: Pointer, count: u32, infos: *const [u32; 18], fence: u64) -> i32 {
    let real: unsafe extern "C" fn(Pointer, u32, *const [u32; 18], u64) -> i32 = transmute(SUBMIT.load(SeqCst));
    let wait_idle: unsafe extern "C" fn(Pointer) -> i32 = transmute(WAIT_IDLE.load(SeqCst));
    let [drops, loses, refuses] = [0, 1, 2].map(is_due);
    #[repr(align(8))]
    struct Aligned([u32; 18]);
    assert_eq!(count, 1);
    let mut info = Aligned(*infos);
    if drops {
        // `commandBufferCount`. The semaphores are still signalled.
        info.0[10] = 0;
    }
    let result = if refuses || IS_LOST.load(SeqCst) { DEVICE_LOST } else { real(queue, 1, &info.0, fence) };
    if loses || refuses {
        // A lost device no longer touches memory.
        wait_idle(queue);
        IS_LOST.store(true, SeqCst);
    }
    result
}

unsafe extern "C" fn counter(device: Pointer, semaphore: u64, value: Pointer) -> i32 {
    let real: unsafe extern "C" fn(Pointer, u64, Pointer) -> i32 = transmute(COUNTER.load(SeqCst));
    if IS_LOST.load(SeqCst) { DEVICE_LOST } else { real(device, semaphore, value) }
}

unsafe extern "C" fn pipelines(device: Pointer, cache: u64, count: u32, infos: Pointer, heap: Pointer, out: *mut u64) -> i32 {
    let real: unsafe extern "C" fn(Pointer, u64, u32, Pointer, Pointer, *mut u64) -> i32 =
        transmute(PIPELINES.load(SeqCst));
    if is_due(3) {
        out.write_bytes(0, count as usize);
        return UNKNOWN;
    }
    real(device, cache, count, infos, heap, out)
}

/// `TYPE_AT` is the word of `deviceType`.
unsafe extern "C" fn properties<const TYPE_AT: usize>(adapter: Pointer, out: *mut u32) {
    let real = if TYPE_AT == 4 { &PROPERTIES } else { &PROPERTIES_2 };
    transmute::<usize, unsafe extern "C" fn(Pointer, *mut u32)>(real.load(SeqCst))(adapter, out);
    *out.add(TYPE_AT) = 2;
}

/// Our function of that name, if there is one, in place of the real one.
unsafe fn replaced(name: *const c_char, real: usize) -> usize {
    let (slot, ours) = match CStr::from_ptr(name).to_str().unwrap().trim_end_matches("KHR") {
        _ if real == 0 => return 0,
        "vkGetDeviceProcAddr" => (&DEVICE_LOOKUP, device_lookup as *const ()),
        "vkGetPhysicalDeviceProperties" => (&PROPERTIES, properties::<4> as *const ()),
        "vkGetPhysicalDeviceProperties2" => (&PROPERTIES_2, properties::<8> as *const ()),
        "vkQueueSubmit" => (&SUBMIT, submit as *const ()),
        "vkQueueWaitIdle" => (&WAIT_IDLE, real as *const ()),
        "vkGetSemaphoreCounterValue" => (&COUNTER, counter as *const ()),
        "vkCreateComputePipelines" => (&PIPELINES, pipelines as *const ()),
        _ => return real,
    };
    slot.store(real, SeqCst);
    ours as usize
}

unsafe extern "C" fn device_lookup(device: Pointer, name: *const c_char) -> usize {
    replaced(name, transmute::<usize, Lookup>(DEVICE_LOOKUP.load(SeqCst))(device, name))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkGetInstanceProcAddr(instance: Pointer, name: *const c_char) -> usize {
    static REAL: OnceLock<Lookup> = OnceLock::new();
    let real = REAL.get_or_init(|| {
        let path = CString::new(std::env::var("REAL_VULKAN_LOADER").unwrap()).unwrap();
        // RTLD_NOW and RTLD_DEEPBIND, so that its calls to itself do not come here.
        transmute(dlsym(dlopen(path.as_ptr(), 2 | 8), c"vkGetInstanceProcAddr".as_ptr()))
    });
    replaced(name, real(instance, name))
}
