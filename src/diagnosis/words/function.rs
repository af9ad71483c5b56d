//! What one function does with its time, in words.

use super::causes::Told;
use super::names::{called_by, callee, name, peer, short, syscall, writes};
use super::{Sentence, percent, time};
use crate::blame::Mark;
use crate::diagnosis::causes::focus;
use crate::diagnosis::explain::{Calls, Mechanism, Question};
use crate::diagnosis::rows::{Row, any, group, nanos, only, share};
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{FULL, SHARE, ratio};
use crate::diagnosis::work::WorkKind;
use crate::libraries::Is;
use crate::measure::TimeKind;
use crate::text::counted;

pub fn tell(question: &Question<'_>, mechanism: &Mechanism<'_>) -> Told {
    let Question { measured, work, .. } = *question;
    let (row, depth) = focus(&question.rows);
    let site = row.site;
    let is_helper = depth != site.depth;
    let has_one_caller =
        !any(&question.rows, |other| other.site.caller_function() != site.caller_function());
    let is_victim = site.caller_function() == Some(&*work.name);
    let caller = match has_one_caller {
        true => called_by(site, depth).filter(|_| !is_victim),
        false => {
            called_by(site, depth).map(|by| by.replacen(", called by", ", most of all for", 1))
        }
    };
    let who = Sentence::new(who(site, depth)).aside(caller.filter(|_| {
        !is_helper && !matches!(mechanism, Mechanism::Calls(Calls { lines: Some(_), .. }))
    }));
    let is_in_a_library = matches!(row.end, TimeKind::Timer | TimeKind::Network)
        && row.call.is_none_or(|call| call.what.is_empty());
    let is_alone = share(&question.rows, |row| row.site.has(site.function(depth))) >= FULL;
    let others = if is_alone { "" } else { " (as others do)" };
    let place = match () {
        _ if is_helper => Some(format!(" in {}{others}", name(site))),
        _ if is_in_a_library => within(site),
        _ => computes_in(&question.rows, site.own_function()),
    };
    let spent = question.spent;
    let burnt = percent(ratio(spent.nanos, measured.nanos));
    let each = match work.kind {
        // A trace shows where a worker waits, and not where one job ends and the next begins.
        WorkKind::Turn => Some(" for one job or a queue of them".into()),
        kind => (work.units() > 1).then(|| format!(" in each {}", kind.name())),
    };
    let through = is_helper.then(|| format!(", through {}", name(site)));
    let sentence = match *mechanism {
        Mechanism::Calls(calls) => {
            let sentence = who
                .say(format!(" makes {} in a row", self::calls(row, calls, calls.each)))
                .aside(each);
            let lines = calls
                .lines
                .map(|lines| format!(", from {lines} places, though they might overlap"));
            sentence
                .say(format!(", {} each{}", time(calls.mean), lines.unwrap_or_default()))
                .aside(through)
        }
        Mechanism::Dials { count } => {
            let to = row
                .call
                .filter(|call| !call.setting.is_empty())
                .map(|call| format!(" to {}", call.what));
            who.say(" opens a new connection")
                .aside(to)
                .say(format!(" again and again, {count} times"))
        }
        Mechanism::BackOff => who.say(" backs off and tries again").aside(place).say(format!(
            ", with {} waits for a timer of {} on average",
            spent.pieces,
            time(spent.mean_piece())
        )),
        Mechanism::TimedOut => who
            .say(format!(" {}", does(row)))
            .aside(place)
            .say(format!(" until a timeout ends it, after {}", time(spent.longest.0))),
        Mechanism::Straggler { waits, goroutines, mean_life } => {
            let times = (waits > 1 && work.units() == 1).then(|| format!(", {waits} times"));
            let slowest =
                format!(", while the others idle: {} {}", short(site.function(depth)), does(row));
            let sentence = Sentence::new(format!(
                "{} waits for the slowest of {goroutines} goroutines",
                name(row.own)
            ))
            .aside(times)
            .say(slowest);
            sentence.aside(format!(", and the average one needs {}", time(mean_life)))
        }
        Mechanism::Serial { nanos } => who
            .say(" computes")
            .aside(place)
            .say(format!(" on one goroutine for {}, while the other CPUs are idle", time(nanos))),
        Mechanism::Spin => {
            who.say(format!(" spins in a loop that only polls, and burns {burnt} of a CPU"))
        }
        Mechanism::Runaway { goroutines, longest } => who.say(format!(
            " computes without end in {}, as in an endless loop; those that ended took {} at most",
            counted(goroutines, "goroutine"),
            time(longest)
        )),
        Mechanism::SetUp { tests } => {
            who.say(format!(" {} again in each of {tests} tests, one after another", does(row)))
        }
        Mechanism::Periodic => who
            .say(" computes")
            .aside(place)
            .say(format!(" at each tick of {}, and so burns {burnt} of a CPU", short(&work.name))),
        Mechanism::NeverIdle { goroutines, has_queue, calls } => {
            let worker = short(&work.name);
            let sentence = match question.sites.accepts(work.id) {
                true => Sentence::new(format!(
                    "{worker} never gets to wait in Accept, so clients queue in the kernel"
                )),
                false if goroutines > 1 => {
                    Sentence::new(format!("The {goroutines} goroutines of {worker} are never idle"))
                }
                false => Sentence::new(format!("{worker}, a single goroutine, is never idle")),
            };
            let does = match calls.filter(|calls| calls.count > 1) {
                Some(calls) => {
                    format!(
                        "makes {} back to back, {} each",
                        self::calls(row, calls, calls.count),
                        time(calls.mean)
                    )
                }
                None => format!(
                    "{} for {} of the time",
                    does(row),
                    percent(ratio(spent.nanos, work.nanos))
                ),
            };
            let limit = match has_queue {
                true => {
                    (!question.sites.accepts(work.id)).then(|| ", so its work queues up".into())
                }
                false => Some("; if it serves a queue, it is the limit".into()),
            };
            sentence
                .say(format!(": {} {does}", short(site.function(depth))))
                .aside(place)
                .aside(limit)
        }
        _ => {
            let times = (spent.pieces >= 2 * question.units()
                && matches!(row.end, TimeKind::Syscall | TimeKind::Sleep | TimeKind::Timer))
            .then(|| format!(" {} times", spent.pieces));
            let mean = matches!(row.end, TimeKind::Sleep | TimeKind::Timer)
                .then(|| format!(" for {}", time(spent.mean_piece())));
            who.say(format!(" {}", does(row))).aside(place).aside(times).aside(mean)
        }
    };
    Told {
        sentence,
        causes: vec![site.party("cause", measured.goroutines_at(site), depth)],
        waited: None,
    }
}

/// A job that showed no stack of its own is known by the line that started it.
pub fn who(stack: &Stack, depth: usize) -> String {
    let function = short(stack.function(depth));
    match depth > 0 && stack.function(0).ends_with(").Go") {
        true => format!("The job that {function} starts with {}", short(stack.function(0))),
        false => function,
    }
}

/// ` in F`, for the library that some code computes in.
pub fn within(stack: &Stack) -> Option<String> {
    callee(stack, stack.depth).map(|function| format!(" in {function}"))
}

/// The same, for the library in which some rows most often show `function` running.
pub fn computes_in(rows: &[&Row], function: &str) -> Option<String> {
    let seen = only(rows, |row| row.end == TimeKind::Running && row.mark == Mark::Seen);
    let library = |row: &Row| {
        callee(row.site, row.site.frames().position(|frame| frame.function() == function)?)
    };
    let (library, inside) = group(&seen, library).into_iter().next()?;
    library
        .filter(|_| ratio(nanos(&inside), nanos(rows)) >= SHARE)
        .map(|library| format!(" in {library}"))
}

/// `12 calls to Redis`.
fn calls(row: &Row, calls: Calls, count: u64) -> String {
    match row.end {
        TimeKind::Child => format!("{count} calls to a child process"),
        TimeKind::Network if !calls.are_writes => {
            match row.call.filter(|call| !call.what.is_empty()) {
                Some(call) => format!("{count} calls to {}", call.what),
                None => format!("{count} network calls"),
            }
        }
        _ => format!("{count} {} syscalls", syscall(row.last)),
    }
}

/// What the goroutine at a row's end does, as a verb.
pub fn does(row: &Row) -> String {
    match row.end {
        TimeKind::Network if writes(row) => "writes to the network".into(),
        TimeKind::Network => format!("waits for {}", peer(row)),
        TimeKind::Dial => "opens a connection".into(),
        TimeKind::Lookup => "waits for a DNS look-up".into(),
        TimeKind::Child => {
            format!("waits for {}", row.call.map_or("a child process", |call| call.what))
        }
        TimeKind::Syscall => format!("waits in the syscall {}", syscall(row.last)),
        TimeKind::Sleep => "sleeps".into(),
        TimeKind::Timer if row.is() == Some(Is::Limiter) => {
            format!("waits for {}", row.call.map_or("", |call| call.what))
        }
        TimeKind::Timer => "waits for a timer".into(),
        TimeKind::Running => "computes".into(),
        TimeKind::Lock => "waits for a lock".into(),
        TimeKind::Pool => format!("waits for {}", pool(row.last)),
        TimeKind::Send => "waits for room in a channel".into(),
        _ => "waits for another goroutine".into(),
    }
}

pub fn pool(wait: &Stack) -> &'static str {
    wait.facts.row.map_or("a pool", |row| row.what)
}
