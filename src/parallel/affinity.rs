//! Undoing OpenMP's pinning for kpca's own threads.
//!
//! Under `OMP_PROC_BIND`, OpenMP pins the main thread to its first place, and new threads inherit
//! that mask. All of its places together are what the process was given, by `taskset` or a scheduler.

#[cfg(target_os = "linux")]
pub use linux::{count, unpinned};

/// OpenMP's places as lists of CPUs, where it pins threads.
#[cfg(any(target_os = "linux", feature = "python"))]
pub static OPENMP_PLACES: std::sync::OnceLock<Vec<Vec<usize>>> = std::sync::OnceLock::new();

#[cfg(not(target_os = "linux"))]
pub fn count() -> u16 {
    0
}

#[cfg(not(target_os = "linux"))]
pub fn unpinned<R>(action: impl FnOnce() -> R) -> R {
    action()
}

#[cfg(target_os = "linux")]
mod linux {
    /// One bit for each of the 1,024 CPUs of glibc's `cpu_set_t`.
    type Mask = [libc::c_ulong; 1024 / WORD];
    const WORD: usize = libc::c_ulong::BITS as usize;

    /// The CPUs in the calling thread's mask, once that is unpinned; 0 if unknown.
    pub fn count() -> u16 {
        let mask = current().map(|mask| widened(mask).unwrap_or(mask)).unwrap_or_default();
        mask.iter().map(|word| word.count_ones() as u16).sum()
    }

    /// Runs `action` with the mask that this thread had before OpenMP pinned it.
    pub fn unpinned<R>(action: impl FnOnce() -> R) -> R {
        let Some((pinned, wide)) = current().and_then(|mask| Some((mask, widened(mask)?))) else {
            return action();
        };
        set(&wide);
        let result = action();
        set(&pinned);
        result
    }

    /// Any mask but the first place is the user's own choice, and stands.
    fn widened(mask: Mask) -> Option<Mask> {
        let places = super::OPENMP_PLACES.get()?;
        (mask == mask_of(places.first()?.iter())).then(|| mask_of(places.iter().flatten()))
    }

    fn mask_of<'a>(cpus: impl Iterator<Item = &'a usize>) -> Mask {
        let mut mask = Mask::default();
        for cpu in cpus {
            if let Some(word) = mask.get_mut(cpu / WORD) {
                *word |= 1 << (cpu % WORD);
            }
        }
        mask
    }

    fn current() -> Option<Mask> {
        let mut mask = Mask::default();
        // SAFETY: the size is that of the buffer.
        let status =
            unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
        (status == 0).then_some(mask)
    }

    fn set(mask: &Mask) {
        // SAFETY: the size is that of the buffer. A refusal leaves the mask as it was.
        unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) };
    }
}
