//! Gathers the measured time into names of work, and leaves out the waits between their units.

mod sites;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

pub use sites::Sites;

use super::measured::Measured;
use super::rows::{Row, select, times_by};
use super::thresholds::{HALF, MATERIAL, SHARE, ratio};
use crate::blame::Mark;
use crate::measure::{Named, Requests};
use crate::memory::each;
use crate::symbols::{NameId, StackId};

/// What one unit of some work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WorkKind {
    /// A request to an HTTP or gRPC server.
    Request,
    /// A top-level task of `runtime/trace`, or a request that has one.
    Task,
    /// The time between two reads of an accepted connection.
    Exchange,
    /// A test, a subtest or a benchmark.
    Test,
    /// The run of the main goroutine.
    Main,
    /// A stream or a long poll, without its waits for something to send.
    Stream,
    /// One turn of a goroutine's loop. A worker that never waits for work has one, which is unfinished.
    Turn,
    /// The life of a goroutine that has no loop.
    Goroutine,
}

/// Kinds of work whose units never hold each other's time, so that their losses add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Requests,
    Connections,
    Tests,
    Main,
    Streams,
    Background,
}

/// The units of one kind and name.
pub struct Work {
    pub kind: WorkKind,
    pub layer: Layer,
    pub name: Arc<str>,
    pub id: NameId,
    pub is_named_by_task: bool,
    /// How many ended in the trace, and how many it leaves open.
    pub count: u64,
    pub unfinished: u64,
    /// Their time in the window, and the time between them.
    pub nanos: u64,
    pub idle: u64,
    /// How many goroutines do it, unless it is requests.
    pub goroutines: u64,
    /// Somebody waits for it.
    pub is_awaited: bool,
    /// How much it counts in the ranking.
    pub weight: f64,
}

impl WorkKind {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Task => "task",
            Self::Exchange => "exchange",
            Self::Test => "test",
            Self::Main => "main",
            Self::Stream => "stream",
            Self::Turn => "turn",
            Self::Goroutine => "goroutine",
        }
    }
}

impl Layer {
    pub fn serves_clients(self) -> bool {
        self <= Self::Connections
    }
}

impl Work {
    /// Whether it is a run of the program or of a test, which somebody waits for.
    pub fn is_a_job(&self) -> bool {
        self.is_awaited && !self.layer.serves_clients()
    }

    /// Whether somebody waits for it, or for nothing else.
    pub fn is_main(&self) -> bool {
        self.weight == 1.0
    }

    pub fn units(&self) -> u64 {
        (self.count + self.unfinished).max(1)
    }
}

/// All names of work. It marks the rows that are in one, and gives each its index.
/// Open waits at the `stuck` stacks are work, wherever they are.
pub fn gather(
    measured: &Measured<'_>,
    sites: &Sites,
    stuck: &HashSet<StackId>,
    rows: &mut [Row],
) -> Vec<Work> {
    let is_idle =
        |row: &Row| sites.has_idle(row) && !(row.mark == Mark::Open && stuck.contains(&row.own.id));
    let is_asked_for = |row: &Row| {
        !(measured.is_narrowed_to_requests() && matches!(row.named, Named::Goroutines(_)))
    };
    each(&mut *rows).for_each(|row| row.is_work = is_asked_for(row) && !is_idle(row));
    let mut times = HashMap::<Named, [u64; 2]>::default();
    times.extend(measured.all.requests.keys().map(|&named| (named, [0; 2])));
    for ((named, is_work), nanos) in
        times_by(&select(rows, is_asked_for), |row| (row.named, row.is_work))
    {
        times.entry(named).or_default()[usize::from(!is_work)] = nanos;
    }
    let mut turns = HashMap::<Named, HashSet<StackId>>::default();
    for row in select(rows, |row| !row.is_work && sites.is_idle(row.own)) {
        turns.entry(row.named).or_default().insert(row.own.id);
    }

    let alive = alive(measured, sites, stuck);
    let mut names: Vec<_> = times
        .into_iter()
        .map(|(named, [nanos, idle])| {
            let work = match named {
                Named::Goroutines(entry) => {
                    let alive = alive.get(&entry).copied().unwrap_or_default();
                    of_goroutines(measured, sites, entry, turns.get(&named), alive)
                }
                Named::Streams(name) => {
                    of_requests(measured, name, &measured.all.requests[&named], true)
                }
                Named::Requests(name) => {
                    of_requests(measured, name, &measured.all.requests[&named], idle > nanos)
                }
            };
            (named, Work { nanos, idle, ..work })
        })
        .collect();
    names.retain(|(named, work)| work.nanos > 0 || !matches!(named, Named::Goroutines(_)));
    names.sort_unstable_by(|(_, ours), (_, theirs)| {
        (ours.kind, &ours.name).cmp(&(theirs.kind, &theirs.name))
    });

    let mut all = Vec::<Work>::new();
    let mut indexes = HashMap::default();
    for (named, work) in names {
        match all.last_mut().filter(|last| (last.kind, last.id) == (work.kind, work.id)) {
            Some(stream) => {
                stream.count += work.count;
                stream.unfinished += work.unfinished;
                stream.nanos = stream.nanos.saturating_add(work.nanos);
                stream.idle = stream.idle.saturating_add(work.idle);
            }
            None => all.push(work),
        }
        indexes.insert(named, all.len() - 1);
    }
    each(rows).filter(|row| row.is_work).for_each(|row| {
        row.work = indexes[&row.named];
        if sites.is_handed_on(row) {
            row.name_by_waiter();
        }
    });
    weigh(measured, &mut all);
    all
}

/// The goroutines of one entry function that the trace leaves.
#[derive(Clone, Copy, Default)]
struct Alive {
    all: u64,
    at_work: u64,
    stuck: u64,
}

fn alive(
    measured: &Measured<'_>,
    sites: &Sites,
    stuck: &HashSet<StackId>,
) -> HashMap<NameId, Alive> {
    let mut by_entry = HashMap::<_, Alive>::default();
    for goroutine in measured.live.at_end.iter().filter(|_| measured.window.to > measured.end) {
        let is_stuck = stuck.contains(&goroutine.stack);
        let is_idle = goroutine.kind.is_block() && sites.is_idle(measured.stack(goroutine.stack));
        let alive = by_entry.entry(goroutine.entry).or_default();
        alive.all += 1;
        alive.at_work += u64::from(is_stuck || !is_idle);
        alive.stuck += u64::from(is_stuck);
    }
    by_entry
}

fn new(measured: &Measured<'_>, kind: WorkKind, id: NameId) -> Work {
    let layer = match kind {
        WorkKind::Request | WorkKind::Task => Layer::Requests,
        WorkKind::Exchange => Layer::Connections,
        WorkKind::Test => Layer::Tests,
        WorkKind::Main => Layer::Main,
        WorkKind::Stream => Layer::Streams,
        WorkKind::Turn | WorkKind::Goroutine => Layer::Background,
    };
    let name = measured.name(id);
    Work {
        kind,
        layer,
        name,
        id,
        is_named_by_task: false,
        count: 0,
        unfinished: 0,
        nanos: 0,
        idle: 0,
        goroutines: 0,
        is_awaited: false,
        weight: 1.0,
    }
}

fn of_requests(
    measured: &Measured<'_>,
    name: NameId,
    requests: &Requests,
    is_stream: bool,
) -> Work {
    let kind = match () {
        _ if is_stream => WorkKind::Stream,
        _ if requests.is_named_by_task => WorkKind::Task,
        _ => WorkKind::Request,
    };
    let count = requests.whole.count + requests.begun_before;
    Work {
        count,
        unfinished: requests.unfinished,
        is_named_by_task: requests.is_named_by_task,
        ..new(measured, kind, name)
    }
}

/// `loops` are the stacks at which they wait for work.
fn of_goroutines(
    measured: &Measured<'_>,
    sites: &Sites,
    entry: NameId,
    loops: Option<&HashSet<StackId>>,
    Alive { all, at_work, stuck }: Alive,
) -> Work {
    let exits = measured.lives(entry).exits;
    let waits = loops.into_iter().flatten().filter_map(|stack| measured.all.ended.get(stack));
    let turns: u64 = waits.map(|waits| waits.in_window).sum();
    let kind = match sites.kind(entry) {
        WorkKind::Turn if turns == 0 && stuck > 0 => WorkKind::Goroutine,
        kind => kind,
    };
    let (count, unfinished) = match kind {
        WorkKind::Main if measured.is_whole_run || exits > 0 => (1, 0),
        WorkKind::Main => (0, 1),
        WorkKind::Test | WorkKind::Goroutine => (exits, at_work),
        _ if sites.accepts(entry) => (turns.max(accepted(measured, entry)), at_work),
        _ => (turns.max(exits), at_work),
    };
    let work = new(measured, kind, entry);
    // Clients queue in the kernel for as long as an accept loop is away.
    let layer = if sites.accepts(entry) && kind == WorkKind::Turn {
        Layer::Connections
    } else {
        work.layer
    };
    Work { count, unfinished, layer, goroutines: all + exits, ..work }
}

/// About how many connections an accept loop has taken: each is a call of the kernel, or two if it had to wait.
fn accepted(measured: &Measured<'_>, entry: NameId) -> u64 {
    let calls = measured.all.ended.each().filter_map(|(&stack, waits)| {
        let facts = measured.symbols.facts(stack);
        let count = waits.in_window as i64;
        (facts.entry == entry && facts.is() == Some(crate::libraries::Is::Accept))
            .then_some(if facts.awaits { -count } else { count })
    });
    calls.sum::<i64>().max(0) as u64
}

/// Clients and tests come first, then a main goroutine that has a job, then all else.
fn weigh(measured: &Measured<'_>, all: &mut [Work]) {
    let time = |test: fn(Layer) -> bool| {
        let times = all.iter().filter(|work| test(work.layer)).map(|work| work.nanos);
        ratio(times.fold(0, u64::saturating_add), measured.nanos)
    };
    let is_served = time(|layer| layer < Layer::Main) >= MATERIAL / 10.0;
    let is_a_job = time(|layer| layer == Layer::Main) >= SHARE && !measured.ran_tests;
    for work in all {
        // Under `go test`, only the tests' own clients are served.
        let is_a_fixture = measured.ran_tests && work.layer.serves_clients();
        work.is_awaited = (work.layer < Layer::Main && !is_a_fixture)
            || (work.layer == Layer::Main && is_a_job && !is_served);
        if !work.is_awaited && (is_served || is_a_job) {
            // Nobody may care for it, and its gain may be no one's.
            work.weight = HALF * HALF;
        }
    }
}
