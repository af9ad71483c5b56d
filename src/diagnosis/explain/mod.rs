//! Says by what mechanism a cause takes its time. Each explanation is a pure function of the
//! measurements and one cause, and sees no other finding. To add one, add a file and a line to [`ALL`].

mod calls;
mod cpu;
mod dial;
mod gc;
pub mod hang;
mod held;
pub mod leak;
pub mod leftover;
mod periodic;
mod runaway;
mod saturation;
mod serial;
mod set_up;
mod shutdown;
mod spin;
mod standstill;
mod straggler;
pub mod stuck;
mod switching;
mod timer;

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

pub use calls::Calls;

use super::blocked::BlockedGroup;
use super::causes::{Cause, Subject};
use super::holder::Holder;
use super::measured::Measured;
use super::rows::{Row, group, share, times_by};
use super::stack::Stack;
use super::thresholds::{MOST, STALL, ratio};
use super::work::{Layer, Sites, Work};
use crate::blame::Mark;
use crate::measure::{Spent, TimeKind};
use crate::symbols::StackId;

/// The first that applies is taken.
const ALL: &[for<'r> fn(&Question<'r>) -> Option<Explanation<'r>>] = &[
    standstill::explain,
    gc::explain,
    cpu::explain,
    switching::explain,
    shutdown::explain,
    spin::explain,
    runaway::explain,
    saturation::explain,
    periodic::explain,
    held::explain,
    timer::explain,
    dial::explain,
    straggler::explain,
    serial::explain,
    calls::explain,
    set_up::explain,
];

/// What is known of the whole trace.
pub struct Context<'r> {
    measured: &'r Measured<'r>,
    sites: &'r Sites,
    all_work: &'r [Work],
    /// The goroutines that the trace leaves blocked.
    blocked: &'r [BlockedGroup<'r>],
    /// By stack, how long others waited for a goroutine that was there.
    held_up: IndexMap<StackId, u64, RandomState>,
    /// By function, the rows of its running.
    runs: HashMap<&'r str, &'r [&'r Row<'r>]>,
}

/// All that an explanation may look at.
pub struct Question<'r> {
    pub measured: &'r Measured<'r>,
    pub sites: &'r Sites,
    pub all_work: &'r [Work],
    context: &'r Context<'r>,
    pub cause: &'r Cause<'r>,
    /// The cause's rows in one layer of work.
    pub layer: Vec<&'r Row<'r>>,
    /// The name of work there that it costs most, and its rows of that.
    pub work: &'r Work,
    pub rows: Vec<&'r Row<'r>>,
    /// The sum of those rows.
    pub spent: Spent,
}

pub struct Explanation<'r> {
    pub mechanism: Mechanism<'r>,
    pub nature: Nature,
    /// The part of the cause's time that a fix would gain at most.
    pub gain: f64,
}

/// How surely some time is a fault.
#[derive(Clone, Copy)]
pub enum Nature {
    /// It is wasted, whoever waits for it.
    Waste,
    /// The whole program stood still for this time.
    Standstill(Spent),
    /// No program wants it.
    Overhead,
    /// Overhead that holds all its victims up at once, for this time.
    Stall(Spent),
    /// Work waits its turn behind other work.
    Queue,
    /// The same work could be done in less time, if its parts allow.
    Arrangement,
    /// The program chose to wait.
    Chosen,
    /// The program's own computing, or its syscalls.
    OwnWork,
    Peer,
    /// A command or a test does nothing else during one slow step.
    SlowStep,
    /// It may well be as the program intends.
    Intended,
    /// It may not even be work.
    Doubt,
}

pub enum Mechanism<'r> {
    Plain,
    Held(Holder<'r>),
    /// Goroutines block at this stack so many times each second. If `polls`, a timer wakes them.
    Switching {
        site: &'r Stack,
        per_second: f64,
        polls: bool,
    },
    Calls(Calls),
    /// So many new connections, for so many units.
    Dials {
        count: u64,
    },
    /// Waits for a timer that grow.
    BackOff,
    /// Waits that a deadline ends.
    TimedOut,
    /// So many waits for the last of so many goroutines, whose mean life is this long.
    Straggler {
        waits: u64,
        goroutines: u64,
        mean_life: u64,
    },
    /// For this long, one goroutine runs and the other CPUs are idle.
    Serial {
        nanos: u64,
    },
    /// So many goroutines never wait for work. If `has_queue`, work surely waits for them.
    NeverIdle {
        goroutines: u64,
        has_queue: bool,
        calls: Option<Calls>,
    },
    Spin,
    /// So many goroutines never stop computing, where the longest of those that ended lived for this long.
    Runaway {
        goroutines: u64,
        longest: u64,
    },
    /// So many tests each take this step.
    SetUp {
        tests: u64,
    },
    /// A loop computes at each tick of its timer.
    Periodic,
    /// A server's shutdown waits for the requests or connections at these stacks.
    Shutdown {
        open: Vec<(&'r Stack, u64)>,
    },
    /// Code with this share of what ran keeps the CPUs busy. If it `spins`, it only polls meanwhile.
    Hog {
        stack: &'r Stack,
        share: f64,
        spins: bool,
    },
    Load,
    /// Goroutines were ready while the CPUs were only this busy. If `is_brief`, only for as long as a wake-up takes.
    CrowdedHost {
        busy: f64,
        is_brief: bool,
    },
    /// Those that allocate most, or one that forces cycles.
    Gc {
        payers: Vec<&'r Stack>,
        is_forced: bool,
    },
    Pause {
        stack: &'r Stack,
        spent: Spent,
        victim: Option<&'r Stack>,
    },
    Frozen,
}

impl<'r> Context<'r> {
    pub fn new(
        measured: &'r Measured<'r>,
        sites: &'r Sites,
        all_work: &'r [Work],
        blocked: &'r [BlockedGroup<'r>],
        causes: &'r [Cause<'r>],
    ) -> Self {
        let held = causes.iter().filter(|cause| matches!(cause.subject, Subject::Held(_)));
        let held: Vec<_> = held.flat_map(|cause| &cause.rows).copied().collect();
        let held_up = times_by(&held, |row| row.site.id);
        let runs = causes
            .iter()
            .filter(|cause| matches!(cause.subject, Subject::Plain(TimeKind::Running)))
            .map(|cause| (cause.rows[0].site.own_function(), &cause.rows[..]))
            .collect();
        Self { measured, sites, all_work, blocked, held_up, runs }
    }
}

impl<'r> Question<'r> {
    pub fn new(context: &'r Context<'r>, cause: &'r Cause<'r>, layer: Vec<&'r Row<'r>>) -> Self {
        let Context { measured, sites, all_work, .. } = *context;
        // Of two names that lose as much, the one that loses the greater part of its time is
        // worse off, if anybody waits for it.
        let harm = |(index, rows): &(usize, Vec<&Row>)| {
            let lost = super::rows::nanos(rows) as f64;
            let work = &all_work[*index];
            if work.layer == Layer::Background {
                lost
            } else {
                lost * lost / work.nanos.max(1) as f64
            }
        };
        let names = group(&layer, |row| row.work).into_iter();
        let worst =
            names.reduce(|worst, next| if harm(&next) > harm(&worst) { next } else { worst });
        let (index, rows) = worst.unwrap_or_default();
        let spent = super::rows::sum(&rows);
        Self {
            measured,
            sites,
            all_work,
            context,
            cause,
            layer,
            work: &all_work[index],
            rows,
            spent,
        }
    }

    pub fn answer(&self) -> Explanation<'r> {
        let explanation =
            ALL.iter().find_map(|explain| explain(self)).unwrap_or_else(|| self.plain());
        let is_swamped = self.measured.is_thrashing() && !self.is_machine(TimeKind::Gc);
        // What a holder does is told with the lock or the queue, where it costs more.
        let held_up = self.context.held_up.get(&self.rows[0].site.id).copied().unwrap_or(0);
        let is_told =
            matches!(explanation.mechanism, Mechanism::Plain) && held_up >= self.spent.nanos;
        Explanation {
            nature: if is_swamped || is_told { Nature::Intended } else { explanation.nature },
            ..explanation
        }
    }

    fn plain(&self) -> Explanation<'r> {
        let is_open = share(&self.rows, |row| row.mark == Mark::Open) >= MOST;
        // A transfer comes in many short pieces.
        let is_slow_for_a_job = self.work.is_a_job()
            && self.work.count > 0
            && share(&self.rows, |row| row.spent.mean_piece() >= STALL) >= MOST;
        let nature = match self.kind() {
            _ if is_open && !self.work.is_awaited => Nature::Doubt,
            Some(TimeKind::Lookup) if self.work.is_awaited => Nature::Overhead,
            Some(TimeKind::Sleep | TimeKind::Timer) => Nature::Chosen,
            Some(TimeKind::Running | TimeKind::Syscall) => Nature::OwnWork,
            Some(TimeKind::Network | TimeKind::Dial | TimeKind::Child) if is_slow_for_a_job => {
                Nature::SlowStep
            }
            Some(TimeKind::Network | TimeKind::Dial | TimeKind::Child) => Nature::Peer,
            Some(TimeKind::Receive) => Nature::Doubt,
            _ => Nature::Intended,
        };
        Explanation::whole(Mechanism::Plain, nature)
    }

    /// The kind of a cause that is one function's own time.
    pub fn kind(&self) -> Option<TimeKind> {
        match self.cause.subject {
            Subject::Plain(kind) => Some(kind),
            _ => None,
        }
    }

    /// Whether the cause is running, and takes at least this share of one CPU.
    fn burns(&self, share: f64) -> bool {
        self.kind() == Some(TimeKind::Running)
            && ratio(self.spent.nanos, self.measured.nanos) >= share
    }

    fn is_machine(&self, kind: TimeKind) -> bool {
        matches!(self.cause.subject, Subject::Machine(own) if own == kind)
    }

    /// How many of the work's units have a part of the cause's time, at most.
    pub fn units(&self) -> u64 {
        super::rows::units(&self.rows).min(self.work.units()).max(1)
    }
}

impl<'r> Explanation<'r> {
    /// One by which all of the cause's time could be gained.
    fn whole(mechanism: Mechanism<'r>, nature: Nature) -> Self {
        Self { mechanism, nature, gain: 1.0 }
    }
}

/// Sums by the function that stands for each stack: the most first, each with its heaviest stack.
fn by_function<'r>(stacks: impl Iterator<Item = (&'r Stack, u64)>) -> Vec<(&'r Stack, u64)> {
    let mut stacks: Vec<_> = stacks.collect();
    stacks
        .par_sort_unstable_by(|(ours, nanos), (theirs, other)| (other, ours).cmp(&(nanos, theirs)));
    let mut sums = IndexMap::<_, (&'r Stack, u64), RandomState>::default();
    for (stack, nanos) in stacks {
        let (_, sum) = sums.entry(stack.own_function()).or_insert_with(|| (stack, 0));
        *sum = sum.saturating_add(nanos);
    }
    let mut sums: Vec<_> = sums.into_values().collect();
    sums.sort_by_key(|&(_, nanos)| Reverse(nanos));
    sums
}

fn total(sums: &[(&Stack, u64)]) -> u64 {
    sums.iter().map(|&(_, nanos)| nanos).fold(0, u64::saturating_add)
}
