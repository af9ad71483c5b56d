//! What both targets do with their input.

#[path = "../support/invariants.rs"]
mod invariants;

/// Inputs are whole traces, so that real ones serve as seeds. One with any other header gets
/// that of the last of `versions`.
pub fn run(data: &[u8], versions: &[&[u8; 2]]) {
    // A pool of this thread alone makes runs repeatable. It is built by the first call.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    let Some((header, body)) = data.split_first_chunk::<16>() else { return };
    let version = versions.iter().find(|version| header[5..7] == version[..]).or(versions.last());
    let trace = [b"go 1.", &version.unwrap()[..], b" trace\0\0\0", body].concat();
    let _ = invariants::check(&trace);
}
