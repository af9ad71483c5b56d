//! Traces of a running server: fetched once, watched, or served as profiles.

mod capture;
mod feed;
mod incidents;
mod kept;
mod news;
mod proxy;
mod recording;
mod request;
mod same_site;
mod scene;
mod scrape;
mod self_signed;
mod serve;
mod slow_requests;
mod socket;
mod target;
mod tls;
mod turns;
mod watch;
mod watch_settings;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::SpooledTempFile;

pub use capture::{Capture, capture};
pub use feed::follow;
pub use serve::serve;
pub use target::{Headers, Target};
pub use turns::Wish;
pub use watch::watch;
pub use watch_settings::Watch;

/// How often a thread that waits looks whether it should stop.
pub const TICK: Duration = Duration::from_millis(100);

/// Where a trace is kept for a while: in memory if it is small, so that most need no `TMPDIR`.
fn spool() -> SpooledTempFile {
    SpooledTempFile::new(8 << 20)
}

/// Gives free memory back to the system. glibc would keep each thread's peak, and over hours those add up.
#[allow(unsafe_code)]
fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free, and any thread may call it at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
