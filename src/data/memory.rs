//! Host memory with a value for each row, where page faults and cache misses cost more than the arithmetic.

use std::sync::atomic::AtomicU32;

/// Zeros that no thread has touched yet. On Linux a large vector gets huge pages, and so 512 times fewer faults.
pub fn untouched<T: Copy + Default>(count: usize) -> Vec<T> {
    let values = vec![T::default(); count];
    #[cfg(target_os = "linux")]
    if size_of_val(&values[..]) >= 4 << 20 {
        const PAGE: usize = 2 << 20;
        let skipped = values.as_ptr().cast::<u8>().align_offset(PAGE);
        let (start, bytes) = (values.as_ptr().cast::<u8>().wrapping_add(skipped), size_of_val(&values[..]) - skipped);
        // SAFETY: these whole pages lie within the vector, and the advice changes none of their contents.
        unsafe { libc::madvise(start.cast_mut().cast(), bytes / PAGE * PAGE, libc::MADV_HUGEPAGE) };
    }
    values
}

/// For threads that write at scattered places.
pub fn shared(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: the two types have the same size and alignment, and the borrow is exclusive.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }
}

/// Asks for the value's cache line.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
    let _ = value;
}
