//! Tells what kind of work each goroutine does, and at which stacks it only waits for more.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::WorkKind;
use crate::blame::Mark;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::rows::{Row, any, group, nanos, only, share, sum, times_by};
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{
    FULL, HALF, MANY, MATERIAL, MOST, SHARE, STALL, TENFOLD, ratio,
};
use crate::go_names;
use crate::libraries::{BlockedOn, Is, Serving};
use crate::measure::{Named, TimeKind};
use crate::memory::each;
use crate::requests::DEEPEST_LOOP;
use crate::symbols::{NameId, StackId};

/// What the whole trace says of its goroutines' waits.
#[derive(Default)]
pub struct Sites {
    /// By entry function.
    kinds: HashMap<NameId, WorkKind>,
    acceptors: HashSet<NameId>,
    /// Where loops wait for work, streams for something to send, and long polls for news.
    idle: HashSet<StackId>,
    /// Where the main goroutine only lets others work.
    parked: HashSet<StackId>,
    /// Where requests or tasks block, so that no loop of their goroutine is there.
    in_requests: HashSet<StackId>,
}

/// Of waits that lie equally deep in a goroutine, the first kind is the likeliest to be for work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaited {
    Client,
    Signal,
    Input,
    Time,
}

impl Sites {
    pub fn of(measured: &Measured<'_>, rows: &[Row]) -> Self {
        let mut sites = Self::default();
        let at_end = each(&measured.live.at_end).map(|goroutine| &goroutine.stack);
        let stacks = measured.all.ended.each().map(|(stack, _)| stack).chain(at_end);
        let facts = stacks.map(|&stack| measured.symbols.facts(stack));
        sites.acceptors =
            facts.filter(|facts| facts.is() == Some(Is::Accept)).map(|facts| facts.entry).collect();
        let rows: Vec<_> = each(rows).collect();
        let in_requests =
            only(&rows, |row| row.is_blocked && matches!(row.named, Named::Requests(_)));
        sites.in_requests = times_by(&in_requests, |row| row.own.id).into_keys().collect();
        let mut by_name = group(&rows, |row| row.named);
        // Whether the main goroutine has a loop depends on what it waits for in the others.
        // And whether a request waits for news depends on where goroutines wait for work.
        by_name.sort_by_key(|(named, _)| match *named {
            Named::Goroutines(entry) => u8::from(entry == measured.main),
            _ => 2,
        });
        let accept_loops: HashSet<_> = each(&rows)
            .filter(|row| row.own.accepts_itself())
            .map(|row| row.own.own_function())
            .collect();
        for (named, rows) in &by_name {
            match *named {
                Named::Goroutines(entry) => {
                    sites.add_goroutines(measured, entry, rows, &accept_loops)
                }
                Named::Streams(_) => sites.add_streams(measured, rows),
                Named::Requests(_) => sites.add_long_polls(measured, rows),
            }
        }
        if let Some((_, main)) =
            by_name.iter().find(|(named, _)| *named == Named::Goroutines(measured.main))
        {
            sites.add_main(measured, main, &rows);
        }
        sites
    }

    pub fn kind(&self, entry: NameId) -> WorkKind {
        self.kinds.get(&entry).copied().unwrap_or(WorkKind::Goroutine)
    }

    pub fn accepts(&self, entry: NameId) -> bool {
        self.acceptors.contains(&entry)
    }

    /// Whether a block at this stack is a wait for work.
    pub fn is_idle(&self, stack: &Stack) -> bool {
        let facts = &stack.facts;
        self.idle.contains(&stack.id)
            || matches!(facts.is(), Some(Is::Idle | Is::Accept))
                && !facts.blocked_on.is_contention()
            || facts.is() == Some(Is::Handshake) && !self.accepts(facts.entry)
            || matches!(facts.serving, Serving::Idle | Serving::Answered)
            || stack.function(0) == "runtime.block"
    }

    /// Whether a row waits for an answer that a connection's reader only hands on.
    pub fn is_handed_on(&self, row: &Row) -> bool {
        row.end == TimeKind::Network
            && !row.blocked_on.is_contention()
            && row.own.facts.blocked_on != BlockedOn::Group
            && row.site != row.own
            && row.own.facts.has_own
            && self.idle.contains(&row.site.id)
    }

    /// Whether a row's time is in no unit of work.
    pub fn has_idle(&self, row: &Row) -> bool {
        let is_goroutine = matches!(row.named, Named::Goroutines(_));
        let is_untold =
            is_goroutine && row.end == TimeKind::Unknown && row.blocked_on == BlockedOn::None;
        let serves_others =
            is_goroutine && !row.blocked_on.is_contention() && ends_in_a_server(row);
        let is_nameless =
            is_goroutine && row.own.id == StackId::NONE && !row.blocked_on.is_contention();
        let is_parked = self.parked.contains(&row.own.id);
        let is_in_a_loop = self.is_idle(row.own)
            && !matches!(row.named, Named::Requests(_) if !self.idle.contains(&row.own.id));
        is_untold || row.is_blocked && (is_in_a_loop || is_parked || serves_others || is_nameless)
    }

    fn add_goroutines(
        &mut self,
        measured: &Measured<'_>,
        entry: NameId,
        rows: &[&Row],
        accept_loops: &HashSet<&str>,
    ) {
        let lives = measured.lives(entry);
        let is_accepted = any(rows, |row| row.own.facts.has_own)
            && match lives.births {
                0 => !accept_loops.is_empty() && entry != measured.main,
                _ => lives.creators.iter().any(|&creator| {
                    measured
                        .stack(creator)
                        .frames()
                        .any(|frame| accept_loops.contains(frame.function()))
                }),
            };
        let is_test = any(rows, |row| row.own.facts.is_test);
        let has_own_loop = self.accepts(entry)
            || any(rows, |row| row.own.facts.is() == Some(Is::Idle) && !is_test);
        let outside = only(rows, |row| !self.in_requests.contains(&row.own.id));
        let kinds = if is_test || has_own_loop { Vec::new() } else { kinds_of_goroutine(&outside) };
        let loops: Vec<_> = kinds
            .iter()
            .flat_map(|rows| {
                loops(measured, rows, is_accepted, (entry == measured.main).then_some(&*self))
            })
            .collect();
        // A connection's goroutine may leave the reading to another.
        let is_fed = |stack: &Stack| {
            let waits = || only(rows, |row| row.is_blocked && row.own == stack);
            is_accepted
                && lives.births > 0
                && share(&waits(), |row| row.last.facts.is_on_a_socket) >= SHARE
        };
        let reads_clients =
            loops.iter().any(|&(awaited, stack)| awaited == Awaited::Client || is_fed(stack));
        let loops: Vec<_> = loops.into_iter().map(|(_, stack)| stack).collect();
        self.idle.extend(loops.iter().map(|stack| stack.id));
        let has_turns = has_own_loop || loops.iter().any(|stack| !measured.is_passed_once(stack));
        let kind = match () {
            _ if is_test => WorkKind::Test,
            _ if self.accepts(entry) => WorkKind::Turn,
            _ if reads_clients => WorkKind::Exchange,
            _ if is_accepted && lives.births > 0 && !has_turns => WorkKind::Exchange,
            _ if entry == measured.main && loops.is_empty() => WorkKind::Main,
            _ if has_turns || lives.exits == 0 => WorkKind::Turn,
            _ => WorkKind::Goroutine,
        };
        self.kinds.insert(entry, kind);
    }

    /// Between two messages a stream waits for something to send, or for its client.
    fn add_streams(&mut self, measured: &Measured<'_>, rows: &[&Row]) {
        let streams = measured.all.requests.get(&rows[0].named);
        let begun = streams.map_or(0, |streams| streams.whole.count + streams.unfinished);
        // Most streams pass a step of their set-up once, and quickly.
        let is_set_up = |own: &Stack| {
            let waits = measured.ended_at(own);
            waits.count >= MANY
                && (begun / 2..=begun).contains(&waits.count)
                && waits.longest < STALL
        };
        let is_between = |own: &Stack| {
            let reads_its_client =
                own.facts.is_stream && own.facts.row.is_none_or(|row| row.is == Is::Idle);
            (own.facts.awaits_a_signal() && !is_set_up(own))
                || (own.facts.awaits && reads_its_client)
        };
        let waits = only(rows, |row| row.is_blocked && is_between(row.own));
        self.idle.extend(waits.iter().map(|row| row.own.id));
    }

    /// A request waits for news if those that wake it had yet to get their own request, or if one
    /// rare message wakes many.
    fn add_long_polls(&mut self, measured: &Measured<'_>, rows: &[&Row]) {
        let waits = only(rows, |row| {
            row.is_blocked && row.own.facts.awaits_a_signal() && row.mark != Mark::Open
        });
        for (stack, rows) in group(&waits, |row| row.own.id) {
            let is_broadcast = |row: &Row| {
                let messages = measured.ended_at(row.site);
                self.idle.contains(&row.site.id)
                    && messages.nanos >= messages.count.saturating_mul(STALL)
                    && measured.ended_at(row.own).count >= MANY * messages.count.max(1)
            };
            let is_news = |row: &Row| {
                !row.blocked_on.is_contention()
                    && ((row.mark == Mark::News && row.last == row.own)
                        || ends_in_a_server(row)
                        || is_broadcast(row))
            };
            if share(&rows, is_news) >= SHARE {
                self.idle.insert(stack);
            }
        }
    }

    /// A main goroutine that waits just once, and for nothing that is busy, only lets the others work.
    fn add_main(&mut self, measured: &Measured<'_>, main: &[&Row], all: &[&Row]) {
        let is_others =
            |row: &Row| row.named != Named::Goroutines(measured.main) && !self.has_idle(row);
        let others = only(all, is_others);
        let others_nanos = nanos(&others);
        let is_served = any(
            &others,
            |row| !matches!(row.named, Named::Goroutines(entry) if self.kind(entry) != WorkKind::Exchange),
        );
        let waits = only(main, |row| {
            row.is_blocked
                && row.own.facts.awaits
                && row.own.facts.row.is_none()
                && !row.own.facts.is_on_a_socket
        });
        for (own, rows) in group(&waits, |row| row.own) {
            let others_work = is_served || ratio(others_nanos, nanos(&rows)) >= MATERIAL * MATERIAL;
            let ends_the_run = all.len() > main.len()
                && ratio(nanos(&rows), measured.nanos) >= FULL
                && measured.ended_at(own).last_end + STALL / 10 >= measured.end;
            let is_for_nothing = |row: &Row| match row.site == row.own {
                true => {
                    row.mark == Mark::Open || others_work || ends_the_run || own.program.len() <= 1
                }
                false => {
                    !row.blocked_on.is_contention()
                        && (self.is_idle(row.site) && row.end.is_outside()
                            || ends_in_a_server(row)
                            || row.site.program.len() <= 1 && row.end == TimeKind::Sleep)
                }
            };
            let spans_the_trace = ratio(nanos(&rows), measured.nanos) >= HALF;
            if measured.ended_at(own).count <= 1
                && !measured.follows_a_signal(sum(&rows).span.0)
                && (share(&rows, is_for_nothing) >= SHARE
                    && (spans_the_trace || rows.iter().all(|row| row.mark == Mark::Open))
                    || is_served && spans_the_trace && !measured.is_whole_run)
            {
                self.parked.insert(own.id);
            }
        }
    }
}

/// Whether a chain ends in a goroutine that waits for a client or a signal.
fn ends_in_a_server(row: &Row) -> bool {
    let last = &row.last.facts;
    row.end.is_outside()
        && (matches!(last.is(), Some(Is::Idle | Is::Accept))
            || (last.tends_connections && row.call.is_none() && row.own.facts.awaits_a_signal()))
}

/// The rows of one entry function. Where one call in that leads to several functions, it is a wrapper
/// that starts goroutines of any kind, and each of those functions has rows of its own.
fn kinds_of_goroutine<'r>(rows: &[&'r Row<'r>]) -> Vec<Vec<&'r Row<'r>>> {
    let call = |row: &'r Row<'r>| {
        let mut frames = row.own.frames().rev();
        let (root, callee) = frames.next().zip(frames.next())?;
        go_names::is_program(callee.function()).then(|| (root.line(), callee.function()))
    };
    let by_call = group(rows, call);
    let mut lines: Vec<_> =
        by_call.iter().filter_map(|(call, _)| call.map(|(line, _)| line)).collect();
    lines.sort_unstable();
    match lines.windows(2).any(|pair| pair[0] == pair[1]) && lines.first() == lines.last() {
        true => by_call.into_iter().map(|(_, rows)| rows).collect(),
        false => vec![rows.to_vec()],
    }
}

/// Where goroutines of one kind wait for work: at their shallowest waits that could be for that.
/// For the main goroutine, `of_main` is what is known of all others.
fn loops<'r>(
    measured: &Measured<'_>,
    rows: &[&'r Row<'r>],
    is_accepted: bool,
    of_main: Option<&Sites>,
) -> Vec<(Awaited, &'r Stack)> {
    let asking = only(rows, |row| {
        row.own.facts.writes || matches!(row.own.facts.is(), Some(Is::RoundTrip | Is::Child))
    });
    let askers = times_by(&asking, |row| row.own.own_function());
    let questions: u64 =
        each(&asking).filter(|row| row.end.is_outside()).map(|row| row.spent.units).sum();
    let awaited = |stack: &Stack| {
        let facts = &stack.facts;
        let is_read = facts.blocked_on == BlockedOn::None && stack.function(0) != "time.Sleep";
        let is_direct =
            facts.row.is_none() && (stack.program.first() == Some(&stack.depth) || facts.is_stream);
        // What it reads comes unasked, as from a subscription.
        let is_unasked = (of_main.is_none() || !measured.is_whole_run)
            && questions * TENFOLD <= measured.ended_at(stack).count;
        match () {
            _ if !facts.awaits || depth(stack) > DEEPEST_LOOP => None,
            _ if facts.blocked_on == BlockedOn::Signal && facts.row.is_none() => {
                Some(Awaited::Signal)
            }
            _ if facts.blocked_on > BlockedOn::Signal => None,
            _ if is_read && is_accepted && facts.is_on_a_socket && facts.row.is_none() => {
                Some(Awaited::Client)
            }
            _ if measured.is_passed_once(stack) => None,
            _ if is_read && is_direct => {
                (!askers.contains_key(stack.own_function())).then_some(Awaited::Input)
            }
            _ if is_read || facts.is() == Some(Is::Call) => (is_unasked
                && facts.row.is_none_or(|row| row.is == Is::Call))
            .then_some(Awaited::Input),
            _ => facts.row.is_none().then_some(Awaited::Time),
        }
    };
    let blocks = only(rows, |row| row.is_blocked && awaited(row.own).is_some());
    let stacks = times_by(&blocks, |row| row.own).into_keys();
    let candidates = stacks.filter_map(|stack| Some((awaited(stack)?, stack)));
    let mut loops: Vec<_> = candidates
        .filter(|&(awaited, stack)| {
            of_main.is_none_or(|others| is_loop_of_main(measured, others, rows, (awaited, stack)))
        })
        .collect();
    let order = |&(awaited, stack): &(Awaited, &Stack)| (depth(stack), awaited);
    let least = loops.iter().map(order).min();
    loops.retain(|candidate| Some(order(candidate)) == least);
    loops
}

/// How many frames of the user's own code it has, or with none, of any module's.
fn depth(stack: &Stack) -> usize {
    if stack.facts.has_own { stack.own_depths().count() } else { stack.program.len() }
}

/// A run that ends by itself has a loop only where it often waits for a tick, or paces the goroutines that it starts.
fn is_loop_of_main(
    measured: &Measured<'_>,
    others: &Sites,
    rows: &[&Row],
    (awaited, stack): (Awaited, &Stack),
) -> bool {
    let count = measured.ended_at(stack).count;
    if !measured.is_whole_run || count < TENFOLD {
        return !measured.is_whole_run && count >= MANY;
    }
    match awaited {
        Awaited::Signal => {
            let here = only(rows, |row| row.is_blocked && row.own.id == stack.id);
            let is_for_input = |row: &Row| {
                row.end.is_outside() && (row.site == row.own || others.is_idle(row.site))
            };
            depth(stack) <= DEEPEST_LOOP / 2 && share(&here, is_for_input) >= MOST
        }
        Awaited::Time => measured.all.lives.values().any(|lives| {
            2 * lives.births >= count
                && lives
                    .creators
                    .iter()
                    .any(|&creator| measured.stack(creator).has(stack.own_function()))
        }),
        _ => false,
    }
}
