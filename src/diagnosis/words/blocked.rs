//! The findings about goroutines that the trace leaves blocked: hangs, leaks and doubts.

use std::sync::Arc;

use super::commands::{command, timeline};
use super::names::{called_by, callee, name, short, syscall};
use super::{Sentence, Words, advice, goroutines, moment, time};
use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::explain::hang::Hang;
use crate::diagnosis::explain::leak::{Leak, holds_a_body};
use crate::diagnosis::explain::stuck::{Doubt, Stop, Why};
use crate::diagnosis::finding::{Finding, FindingKind, Party, Severity};
use crate::diagnosis::measured::Measured;
use crate::diagnosis::rank::Rank;
use crate::diagnosis::tests_run::test_of;
use crate::diagnosis::thresholds::{STALL, ratio};
use crate::libraries::{BlockedOn, Is};
use crate::symbols::ReasonId;
use crate::waits::Kind;

/// A finding lists so many groups, with room for so many of victims.
pub const MOST_PARTIES: usize = 8;
const LISTED_VICTIMS: usize = 3;

/// What a group is blocked on.
pub fn on(group: &BlockedGroup<'_>) -> String {
    let stack = group.stack;
    let row = stack.facts.row.filter(|row| !row.what.is_empty());
    let words = match (group.blocked_on(), row) {
        _ if group.on_nil_channel() => "on a nil channel",
        (BlockedOn::Lock, _) => "on a lock",
        (_, Some(row)) if row.is == Is::Shutdown => return format!("in {}", row.what),
        (_, Some(row)) => return format!("on {}", row.what),
        _ if stack.facts.is() == Some(Is::Accept) => "in Accept",
        (BlockedOn::Send, _) => "on a channel send",
        (BlockedOn::Group, _) => "on a WaitGroup",
        _ if stack.is_on_a_file() && stack.facts.writes => "writing to a pipe or a file",
        _ if stack.is_on_a_file() && group.kind == Kind::Net => "reading a pipe",
        _ if stack.has("os.(*File).read") => "reading its input (stdin, a pipe or a file)",
        _ if group.kind == Kind::Syscall => return format!("in the syscall {}", syscall(stack)),
        _ if stack.facts.writes => "writing to the network",
        _ if group.calls_out() => "reading the network",
        _ if group.reason == ReasonId::SLEEP => "in a sleep",
        _ if stack.function(0).starts_with("runtime.chanrecv") => "on a channel receive",
        _ if stack.function(0).starts_with("sync.") => "on a Cond",
        _ => "in a select",
    };
    words.into()
}

fn party(group: &BlockedGroup<'_>, role: &'static str) -> Party {
    group.stack.party(role, group.held().len() as u64, group.stack.depth)
}

/// A command that lists such waits.
pub fn list(measured: &Measured<'_>, group: &BlockedGroup<'_>) -> String {
    let options = if group.kind == Kind::Sync { "-t sync" } else { "-t wall" };
    command(measured, options, Some(("--focus", group.stack.own_function())))
}

fn first_test<'g>(
    measured: &Measured<'_>,
    groups: impl IntoIterator<Item = &'g &'g BlockedGroup<'g>>,
) -> Option<Arc<str>> {
    groups.into_iter().find_map(|group| test_of(measured, group.members[0]))
}

/// When they blocked. Only a few of many may have been first.
fn since(measured: &Measured<'_>, groups: &[&BlockedGroup<'_>]) -> String {
    let members = || groups.iter().flat_map(|group| group.held());
    let first = members().min_by_key(|goroutine| goroutine.since);
    let last = members().map(|goroutine| goroutine.since).max().unwrap_or(0);
    let lead = if first.is_some_and(|first| moment(first.since) == moment(last)) {
        " since"
    } else {
        ", the first since"
    };
    match (first, measured.gap) {
        (Some(first), _) if !first.is_old => format!("{lead} {}", moment(first.since)),
        (Some(first), Some(gap))
            if !measured.live.before_gap.contains(&(first.id, first.stack)) =>
        {
            format!("{lead} between {} and {}", moment(gap), moment(measured.start))
        }
        (_, Some(gap)) => format!("{lead} before {}", moment(gap)),
        (_, None) => format!("{lead} before the trace"),
    }
}

pub fn finding(
    measured: &Measured<'_>,
    kind: FindingKind,
    (start, nanos): (u64, u64),
    parties: Vec<Party>,
) -> Finding {
    let is_culprit = |party: &&Party| !["victim", "leaked"].contains(&party.role);
    let has_culprit = parties.iter().any(|party| is_culprit(&party));
    let causes = parties.iter().filter(|party| !has_culprit || is_culprit(party));
    Finding {
        kind,
        rank: Rank { severity: Severity::Critical, cost: ratio(nanos, measured.nanos) },
        summary: Words::default(),
        advice: String::new(),
        command: String::new(),
        timeline: timeline(measured, (start, STALL), None),
        nanos,
        gain: None,
        in_requests: false,
        is_frozen: false,
        span: (start.max(measured.window.from), measured.until()),
        identity: causes.map(|party| party.location()[0].function().into()).collect(),
        parties,
        test: None,
        evidence: Vec::new(),
    }
}

pub fn hang(measured: &Measured<'_>, hang: &Hang<'_, '_>) -> Finding {
    let Hang { stuck, suspects, victims, is_leak, .. } = hang;
    let roles = if *is_leak { ["leaked"; 2] } else { ["suspect", "victim"] };
    let listed = suspects
        .iter()
        .take(MOST_PARTIES - victims.len().min(LISTED_VICTIMS))
        .map(|group| party(group, roles[0]));
    let mut parties: Vec<_> = listed
        .chain(victims.iter().map(|group| party(group, roles[1])))
        .take(MOST_PARTIES)
        .collect();
    let first = *suspects.first().or(victims.first()).unwrap_or(&stuck[0]);
    let creator = measured.stack(first.members[0].history.creator_stack);
    if *is_leak && creator.facts.has_program {
        parties.insert(0, creator.party("creator", 1, creator.depth));
    }
    let nanos = stuck.iter().map(|group| group.nanos(measured)).fold(0, u64::saturating_add);
    // A shutdown polls, so its short waits are one.
    let polled =
        if stuck[0].stack.facts.is() == Some(Is::Shutdown) { stuck[0].ended.nanos } else { 0 };
    let start = stuck[0].since().saturating_sub(polled);
    let kind = if *is_leak { FindingKind::Leak } else { FindingKind::Stuck };
    Finding {
        summary: hang_sentence(measured, hang, first).end(),
        advice: advice::of_hang(hang),
        test: first_test(measured, stuck.iter().filter(|group| group.is_in_test()).chain([&first])),
        command: match suspects.len() + victims.len() {
            1 => list(measured, first),
            _ if stuck.iter().chain(suspects).all(|group| group.kind == Kind::Sync) => {
                command(measured, "-t sync --sort max", None)
            }
            _ => list(measured, first),
        },
        ..finding(measured, kind, (start, nanos), parties)
    }
}

fn hang_sentence(
    measured: &Measured<'_>,
    hang: &Hang<'_, '_>,
    first: &BlockedGroup<'_>,
) -> Sentence {
    let Hang { stuck, suspects, victims, why, is_leak, .. } = hang;
    if let Some(shutdown) = stuck.iter().find(|group| group.stack.facts.is() == Some(Is::Shutdown))
    {
        let sentence = Sentence::new(format!(
            "{} is blocked {}, which waits for requests that do not end",
            name(shutdown.stack),
            on(shutdown)
        ));
        let open = suspects.iter().find(|group| group.is_in_request());
        let open = open.map(|group| {
            format!(
                ": {} blocked {} in {}",
                goroutines(group.held().len(), ["is", "are"]),
                on(group),
                name(group.stack)
            )
        });
        return sentence
            .say(open.unwrap_or_default())
            .aside((*why == Why::TimedOut).then(|| "; go test timed out".into()));
    }
    if let Some((stop, open)) = hang.shutdown {
        let main = stuck.iter().find(|group| group.is_main()).unwrap_or(&stuck[0]);
        let sign = match stop {
            Stop::AcceptLoopEnded => "its accept loop has ended",
            Stop::Signal => "a signal has told it to stop",
            Stop::LoopEnded => "one of its loops has ended",
        };
        return Sentence::new(format!(
            "{} is blocked {}{}, and {sign}: {} still blocked {} in {}",
            name(main.stack),
            on(main),
            since(measured, &[main]),
            goroutines(open.held().len(), ["is", "are"]),
            on(open),
            name(open.stack)
        ));
    }
    if hang.has_a_busy_receiver {
        let count = stuck.iter().map(|group| group.held().len()).sum();
        return Sentence::new(name(first.stack))
            .aside(called_by(first.stack, first.stack.depth))
            .say(format!(
                " does not finish its job, and is now {}; {} stuck{}",
                on(first),
                goroutines(count, ["is", "are"]),
                since(measured, stuck)
            ))
            .say(format!(", as nothing receives from {}", name(stuck[0].stack)));
    }
    let others: Vec<_> =
        suspects.iter().skip(1).filter(|group| !group.is_idle || suspects.len() == 2).collect();
    // Two goroutines in one helper are told apart by their callers.
    let is_shared = |group: &BlockedGroup<'_>| {
        others.iter().any(|other| {
            other.stack.own_function() == group.stack.own_function()
                && other.stack.caller_function() != group.stack.caller_function()
        })
    };
    let is_helper = is_shared(first);
    let who = |group: &BlockedGroup<'_>| match group
        .stack
        .caller_function()
        .filter(|_| is_helper && group.stack.own_function() == first.stack.own_function())
    {
        Some(caller) => short(caller),
        None => name(group.stack),
    };
    let library = callee(first.stack, first.stack.depth).filter(|_| {
        first.stack.facts.row.is_some_and(|row| matches!(row.is, Is::Call | Is::FlowControl))
    });
    let blocked = |group: &BlockedGroup<'_>| format!("{} {}", who(group), on(group));
    let mut sentence = Sentence::new(who(first))
        .aside(called_by(first.stack, first.stack.depth).filter(|_| others.is_empty()))
        .say(format!(" is blocked {}", on(first)))
        .aside(library.map(|function| format!(" in {function}")));
    sentence = match others[..] {
        [] => sentence,
        [second] => sentence.say(format!(" and {}", blocked(second))),
        [second, third, ..] => {
            sentence.say(format!(", {}", blocked(second))).aside(format!(" and {}", blocked(third)))
        }
    };
    if others.first().is_some_and(|second| {
        [first, second].iter().all(|group| group.blocked_on() == BlockedOn::Lock)
    }) {
        sentence = sentence.say(", likely a deadlock");
    }
    let at_work = suspects
        .iter()
        .chain(victims)
        .filter(|group| !group.is_idle || stuck.iter().any(|stuck| std::ptr::eq(*stuck, **group)));
    let count = at_work.map(|group| group.held().len()).sum();
    let since = since(measured, stuck);
    let are = goroutines(count, ["is", "are"]);
    sentence = sentence.say(match why {
        Why::TimedOut => "; go test timed out".into(),
        Why::OutlivesTests => {
            format!("; {} every test", goroutines(count, ["outlives", "outlive"]))
        }
        Why::NothingMoves => format!("; nothing moves, and {are} stuck{since}"),
        Why::PilesUp => format!("; {count} goroutines pile up{since}"),
        Why::Overdue => format!("; {are} {}{since}", if *is_leak { "leaked" } else { "stuck" }),
    });
    let crowd = victims.first().filter(|group| !std::ptr::eq(**group, first));
    let crowd = crowd.map(|group| match group.held().len() {
        size if size == count => format!(", {} in {}", on(group), name(group.stack)),
        size => format!(", {size} of them {} in {}", on(group), name(group.stack)),
    });
    let creator = measured.stack(first.members[0].history.creator_stack);
    sentence.aside(crowd).aside(match first.blocked_on() {
        _ if *is_leak && creator.facts.has_program => {
            Some(format!("; {} started {}", name(creator), if count == 1 { "it" } else { "them" }))
        }
        BlockedOn::Lock | BlockedOn::Pool if others.is_empty() => {
            Some("; the trace cannot show who holds it".into())
        }
        _ if hang.has_lost_its_waker => Some(format!(
            "; {}, which used to wake it, has ended",
            name(measured.stack(stuck[0].ended.last_waker.1))
        )),
        BlockedOn::Signal
            if *why == Why::PilesUp && first.ended.count == 0 && !first.calls_out() =>
        {
            Some(", unless they are long polls".into())
        }
        _ if *why == Why::NothingMoves && first.calls_out() => {
            Some(", unless it is meant to take so long".into())
        }
        _ => None,
    })
}

pub fn leak(measured: &Measured<'_>, leak: &Leak<'_, '_>) -> Finding {
    let (group, members) = &leak.groups[0];
    let count = members.len();
    let births = members.iter().filter_map(|goroutine| goroutine.history.born);
    let first = births.clone().min().unwrap_or(measured.start);
    let rate = 1e9 * ratio(births.count() as u64, measured.until().saturating_sub(first));
    let pace =
        format!("{rate:.0$} more each second since {1}", usize::from(rate < 10.0), moment(first));
    let own = name(group.stack);
    let sentence = if holds_a_body(group) {
        let who = leak.waker.as_ref().map_or("An HTTP client".into(), |waker| name(waker));
        Sentence::new(format!(
            "{who} leaves response bodies open; {count} connections are leaked, each with two goroutines, {pace}"
        ))
    } else {
        let state = if leak.only_tick {
            "woken only by timers".into()
        } else {
            format!("blocked {}", on(group))
        };
        let creator =
            leak.creator.as_ref().map(|stack| name(stack)).filter(|creator| *creator != own);
        let waker = leak
            .waker
            .as_ref()
            .map(|stack| name(stack))
            .filter(|waker| *waker != own && Some(waker) != creator.as_ref());
        let verdict = if leak.only_tick { ": a leak" } else { verdict(group) };
        Sentence::new(format!("{count} goroutines pile up in {own}, {state}, {pace}"))
            .say(verdict)
            .aside(creator.map(|creator| format!("; {creator} started them")))
            .aside(waker.map(|waker| format!("; {waker} last woke them")))
    };
    let culprits = [("creator", &leak.creator), ("waker", &leak.waker)];
    let culprits = culprits
        .into_iter()
        .filter_map(|(role, stack)| stack.as_ref().map(|stack| stack.party(role, 1, stack.depth)));
    let leaked = leak.groups.iter().map(|(group, members)| {
        group.stack.party("leaked", members.len() as u64, group.stack.depth)
    });
    let waits = leak.groups.iter().flat_map(|(_, members)| members).map(|goroutine| {
        measured.until().saturating_sub(goroutine.since.max(measured.window.from))
    });
    let mut finding = finding(
        measured,
        FindingKind::Leak,
        (first, waits.fold(0, u64::saturating_add)),
        culprits.chain(leaked).take(MOST_PARTIES).collect(),
    );
    finding.identity.truncate(1);
    Finding {
        summary: sentence.end(),
        advice: advice::of_blocked(group),
        test: test_of(measured, members[0]),
        command: list(measured, group),
        ..finding
    }
}

/// No trace tells a timer's channel from any other, or how long a sleep is to last.
fn verdict(group: &BlockedGroup<'_>) -> &'static str {
    let may_be_timers = (group.blocked_on() == BlockedOn::Signal
        || group.reason == ReasonId::SLEEP)
        && !group.calls_out()
        && !group.on_nil_channel()
        && group.stack.facts.row.is_none();
    if may_be_timers { ": a leak, unless they wait for a long timer" } else { ": a leak" }
}

/// What to say if a group is seen to grow over many traces. [`grown`] completes it.
pub fn slow_leak(measured: &Measured<'_>, group: &BlockedGroup<'_>) -> Finding {
    let start = (measured.start, group.nanos(measured));
    Finding {
        summary: Sentence::new(format!(
            "{}, blocked {}{}",
            name(group.stack),
            on(group),
            verdict(group)
        ))
        .end(),
        advice: advice::of_blocked(group),
        command: list(measured, group),
        ..finding(measured, FindingKind::Leak, start, vec![party(group, "leaked")])
    }
}

pub fn grown(leak: &Finding, count: u64, rise: u64, length: std::time::Duration) -> Finding {
    let minutes = crate::text::counted(length.as_secs() / 60, "minute");
    let sentence =
        Sentence::new(format!("{count} goroutines, {rise} of them in the last {minutes}, "));
    Finding {
        summary: sentence.say("have piled up in ").say(leak.summary.quoted()).end(),
        ..leak.clone()
    }
}

pub fn doubt(
    measured: &Measured<'_>,
    group: &BlockedGroup<'_>,
    doubt: Doubt,
    rank: Rank,
) -> Finding {
    let (verdict, advice) = match doubt {
        Doubt::TooBrief { .. } => (
            "too briefly to tell a stall from a hang",
            "Record for longer, until it ends or has lasted some seconds.",
        ),
        Doubt::Unanswered { .. } => (
            "and could be stuck or in a long poll",
            "Unless it is meant to take so long, look at that peer, and set a deadline on the call.",
        ),
        Doubt::MaybeIdle => (
            "and could be stuck or just idle",
            "If it should have ended, look for a path that skips its wake-up. A trace of more load would show whether such goroutines pile up.",
        ),
    };
    let nanos = group.nanos(measured);
    let sentence = Sentence::new(name(group.stack))
        .aside(called_by(group.stack, group.stack.depth))
        .say(format!(
            " is blocked {} as the trace ends; {} waited{}",
            on(group),
            goroutines(group.held().len(), ["has", "have"]),
            since(measured, &[group])
        ))
        .aside(format!(", {} in all", time(nanos)))
        .say(format!(", {verdict}"));
    Finding {
        rank,
        summary: sentence.end(),
        advice: advice.into(),
        test: first_test(measured, [&group]),
        command: list(measured, group),
        ..finding(measured, doubt.kind(group), (group.since(), nanos), vec![party(group, "victim")])
    }
}
