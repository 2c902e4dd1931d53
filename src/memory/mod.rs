//! How much memory a job may take, and the large buffers that take it.

mod address_space;
mod buffers;
#[cfg(target_os = "linux")]
mod cgroup;
mod limits;
mod per_thread;
mod watch;

#[cfg(target_os = "linux")]
pub use buffers::ask_for_huge_pages;
pub use buffers::{Buffer, array, reserve, zeros};
pub use limits::{FEWER_ROWS, Memory, SMALL_JOB, attempt, require};
pub use per_thread::{STACK, has_room_for_nested_products, has_room_for_thread, prepare_thread};
pub use watch::Watch;
