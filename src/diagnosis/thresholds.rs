//! Every number by which a diagnosis judges. None changes a figure, or whether a cause is listed.

const MILLISECOND: u64 = 1_000_000;

/// A fix has to gain this much in all to be worth a warning. Less is within the noise of a short trace.
pub const LEAST_GAIN: u64 = 250 * MILLISECOND;

/// It also has to gain this part of some units' time. Nobody would notice less.
pub const SHARE: f64 = 0.25;

/// And those units' loss has to be this part of their name's time, so that one outlier warns of nothing.
pub const MATERIAL: f64 = 0.1;

/// What each of those units has to gain where the time is overhead, which no program wants.
pub const FLOOR_OF_OVERHEAD: u64 = 2 * MILLISECOND;

/// Where it is the program's own work, or a queue in front of that.
pub const FLOOR_OF_OWN_WORK: u64 = 20 * MILLISECOND;

/// Where it is a wait for a peer or for a timer. Healthy services wait for tens of milliseconds.
pub const FLOOR_OF_A_WAIT: u64 = 40 * MILLISECOND;

/// A collector with this part of the CPUs makes every holder and every peer seem slow.
pub const THRASHING: f64 = 0.4;

/// A user feels one standstill of this length, however rare it is.
pub const STALL: u64 = 100 * MILLISECOND;

/// What holds this often is the rule, and no exception. A gain that is in doubt ranks by this much.
pub const HALF: f64 = 0.5;

/// A part this large stands for the whole.
pub const MOST: f64 = 2.0 / 3.0;

/// CPUs or workers that are this busy have no room for more.
pub const FULL: f64 = 0.9;

/// So many waits that ended show what is usual at a place.
pub const FEW: u64 = 3;

/// So many of a thing are no accident.
pub const MANY: u64 = 5;

/// So many times the usual is of another order: calls from a loop, or a wait that was left behind.
pub const TENFOLD: u64 = 10;

/// At so many blocks each second in one place, switching between goroutines is a cost of its own.
pub const BLOCKS_PER_SECOND: f64 = 2000.0;

/// So many cycles each second mean that the heap has no room.
pub const CYCLES_PER_SECOND: f64 = 40.0;

/// A switch takes a few microseconds, so a run that is not much longer is mostly that.
pub const BRIEF_RUN: u64 = 25_000;

/// No shorter wait is a hang, but after a test. A healthy wait for a lock or a reply is far shorter.
pub const OVERDUE: u64 = 1000 * MILLISECOND;

/// `part` over `whole`, and zero for no whole.
pub fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
