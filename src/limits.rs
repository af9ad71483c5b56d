//! Bounds on input. `docs/input.md` lists them for users; keep the two alike.

/// The runtime's buffer size, which no batch can exceed.
pub const BATCH_BYTES: u64 = 64 << 10;
/// The runtime records 128 frames by default, and inlining can multiply them.
pub const FRAMES: u64 = 16_384;
/// The runtime cuts strings at 1 KiB from Go 1.22, and at a buffer's size before.
pub const STRING_BYTES: u64 = 1 << 20;
/// Batches in one generation, or in one old-format trace.
pub const BATCHES: usize = 4 << 20;
/// Stacks, and strings, in one generation.
pub const TABLE_ENTRIES: usize = 8 << 20;
/// Goroutines alive at once.
pub const GOROUTINES: usize = 10_000_000;
/// A generation that comes from a stream is held in memory whole.
pub const STREAMED_GENERATION_BYTES: u64 = 1 << 30;
/// How far to look for the next batch after broken framing.
pub const RESYNC_BYTES: u64 = 256 << 20;
/// Damaged places in one trace.
pub const DAMAGED_PLACES: usize = 10_000;
/// Traces joined in one input.
pub const JOINED_TRACES: u64 = 100_000;
/// Intervals of `--every` that one generation, or a gap, may span.
pub const INTERVALS: u64 = 10_000;
/// About 417 days.
pub const SPAN_NANOS: u64 = 1 << 55;
/// Real traces compress 3 to 10 times.
pub const COMPRESSION_RATIO: u64 = 250;
/// Below this much output, any compression ratio is let through.
pub const COMPRESSION_GRACE_BYTES: u64 = 256 << 20;
/// Values of the `task` label in one trace, and of `region` and `request`. Later ones are folded into one.
pub const LABEL_VALUES: usize = 10_000;
/// Tasks that are open at once. Past that, the older half are taken to have ended.
pub const OPEN_TASKS: usize = 1_000_000;
