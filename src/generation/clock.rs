//! Turns ticks into nanoseconds since the trace began.

use crate::limits;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// One generation's clock.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    start_ticks: u64,
    start: u64,
    frequency: u64,
    /// Nanoseconds a tick: the whole part, and 64 bits of fraction.
    scale: (u64, u64),
}

impl Clock {
    fn new(start_ticks: u64, start: u64, frequency: u64) -> Self {
        let scale = (NANOS_PER_SECOND << 64).div_ceil(u128::from(frequency));
        Self { start_ticks, start, frequency, scale: ((scale >> 64) as u64, scale as u64) }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    /// A timestamp of the trace as ticks since the generation's start, which the rest here take.
    pub fn elapsed(&self, timestamp: u64) -> u64 {
        timestamp.saturating_sub(self.start_ticks)
    }

    /// `ticks` must not be past [`Self::last_ticks`].
    #[inline(always)]
    pub fn nanos(&self, ticks: u64) -> u64 {
        self.whole_nanos(ticks) + ((u128::from(ticks) * u128::from(self.scale.1)) >> 64) as u64
    }

    /// Whether a tick is a whole number of nanoseconds, as it mostly is from Go 1.22.
    pub fn is_whole(&self) -> bool {
        self.scale.1 == 0
    }

    /// As [`Self::nanos`] for such a clock, with no wide product to tie up registers.
    #[inline(always)]
    pub fn whole_nanos(&self, ticks: u64) -> u64 {
        self.start.wrapping_add(ticks.wrapping_mul(self.scale.0))
    }

    pub fn ticks_in(&self, nanos: u64) -> u64 {
        (u128::from(nanos) * u128::from(self.frequency) / NANOS_PER_SECOND)
            .try_into()
            .unwrap_or(u64::MAX)
    }

    /// The last tick within the limit on a trace's span. Sums that saturate lie past it.
    pub fn last_ticks(&self) -> u64 {
        self.ticks_in(limits::SPAN_NANOS.saturating_sub(self.start)).min(u64::MAX - 1)
    }
}

/// Lays generations on one axis.
///
/// Each generation states the clock's rate. The runtime always states the same one, but the format
/// allows a change. Ticks count from boot, so only differences are scaled, or time would jump there.
#[derive(Default)]
pub struct Calendar {
    /// Ticks, nanoseconds and frequency where the current rate took effect.
    anchor: Option<(u64, u64, u64)>,
    /// When the latest batch so far began.
    reached: u64,
}

impl Calendar {
    /// The clock for a generation whose batches begin from `first` to `last`, and whether it
    /// follows on from the one before. If not, it is put where that one left off.
    pub fn place(&mut self, first: u64, last: u64, frequency: u64) -> (Clock, bool) {
        let (ticks, nanos, rate) = *self.anchor.get_or_insert((first, 0, frequency));
        let second = NANOS_PER_SECOND as i128;
        let elapsed = (i128::from(first) - i128::from(ticks)) * second / i128::from(rate);
        let start = i128::from(nanos) + elapsed;
        let follows = (-second..i128::from(limits::SPAN_NANOS)).contains(&start);
        let clock = match u64::try_from(start) {
            _ if !follows => Clock::new(first, self.reached, frequency),
            Ok(start) => Clock::new(first, start, frequency),
            Err(_) => Clock::new(ticks, nanos, frequency),
        };
        if !follows || frequency != rate {
            self.anchor = Some((clock.start_ticks, clock.start, frequency));
        }
        if clock.elapsed(last) <= clock.last_ticks() {
            self.reached = clock.nanos(clock.elapsed(last));
        }
        (clock, follows)
    }
}
