//! How much memory the work in flight may take.

use std::sync::LazyLock;

/// It takes so much to keep each of the first few threads busy. Among more, lulls even out.
const FIRST_THREADS: (u64, u64) = (4, 32 << 20);
const BYTES_PER_THREAD: u64 = 16 << 20;
/// The whole process can take about three times its budget.
const PART_OF_LIMIT: u64 = 4;

/// A container may see all of its host's cores, and have little of its memory.
static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse().ok()
});

/// The most that generations in flight may weigh in this pool, in one conversion or one batch.
pub fn budget() -> u64 {
    for_threads(rayon::current_num_threads() as u64, *LIMIT)
}

fn for_threads(threads: u64, limit: Option<u64>) -> u64 {
    let (few, bytes) = FIRST_THREADS;
    let first = threads.min(few) * bytes;
    let wanted = first + threads.saturating_sub(few) * BYTES_PER_THREAD;
    limit.map_or(wanted, |limit| (limit / PART_OF_LIMIT).clamp(first, wanted))
}

#[cfg(test)]
mod tests {
    use super::for_threads;

    #[test]
    fn it_grows_with_the_threads_as_far_as_a_container_allows() {
        let mebibytes = |threads, limit| for_threads(threads, limit) >> 20;
        assert_eq!([2, 4, 64].map(|threads| mebibytes(threads, None)), [64, 128, 128 + 60 * 16]);
        assert_eq!([2, 64].map(|threads| mebibytes(threads, Some(1 << 30))), [64, 256]);
    }
}
