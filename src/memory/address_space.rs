//! Limits on address space (`ulimit -v` and `-d`), which count memory that is never touched.
//! They are read, not probed: a trial reservation would starve other threads while it lasts.

/// The tighter limit in bytes, and what is left under it.
#[derive(Clone, Copy)]
pub struct AddressSpace {
    pub limit: f64,
    pub spare: f64,
}

impl AddressSpace {
    /// `None` without a limit, which takes only two system calls to find.
    #[cfg(target_os = "linux")]
    pub fn measure() -> Option<Self> {
        // Each limit, with the field of `statm` that counts its pages.
        let limits = [(libc::RLIMIT_AS, 0), (libc::RLIMIT_DATA, 5)].into_iter();
        let spaces = limits.filter_map(|(resource, field)| {
            let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: `limits` is writable. A failure leaves it unlimited.
            unsafe { libc::getrlimit(resource, &raw mut limits) };
            let limit =
                (limits.rlim_cur != libc::RLIM_INFINITY).then_some(limits.rlim_cur as f64)?;
            let statm = std::fs::read_to_string("/proc/self/statm").ok()?;
            let pages: f64 = statm.split(' ').nth(field)?.parse().ok()?;
            // SAFETY: it only returns a number.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64;
            Some(Self { limit, spare: (limit - pages * page).max(0.0) })
        });
        spaces.min_by(|a, b| a.spare.total_cmp(&b.spare))
    }

    /// Only Linux's limits are read.
    #[cfg(not(target_os = "linux"))]
    pub fn measure() -> Option<Self> {
        None
    }
}
