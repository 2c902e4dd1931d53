//! Stopping a call before its small allocations, which nobody checks, reach an address-space limit.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::address_space::AddressSpace;
use super::limits::{HEADROOM, RAISE_LIMIT, refusal};
use super::per_thread::{prepare_thread, take_buffer};
use crate::error::Result;

/// A thread fills a few megabytes of new memory in this time: less than half the headroom.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// One call's watch on the limit.
pub struct Watch {
    /// The calling thread had no room for its buffers.
    is_unprepared: bool,
    last_look: Mutex<Instant>,
}

impl Watch {
    /// Prepares the calling thread. `None` if there is no limit to watch.
    pub fn start() -> Option<Self> {
        if AddressSpace::measure().is_none() {
            take_buffer();
            return None;
        }
        Some(Self { is_unprepared: prepare_thread().is_err(), last_look: Instant::now().into() })
    }

    /// Fails if the call had no room to start, or has eaten half the headroom.
    pub fn check(&self) -> Result<()> {
        if self.is_unprepared {
            prepare_thread()?;
        }
        if let Ok(mut last_look) = self.last_look.try_lock()
            && last_look.elapsed() >= LOOK_INTERVAL
        {
            *last_look = Instant::now();
            if let Some(space) = AddressSpace::measure().filter(|left| left.spare < HEADROOM / 2.0)
            {
                return Err(refusal(0.0, space.spare, RAISE_LIMIT));
            }
        }
        Ok(())
    }
}
