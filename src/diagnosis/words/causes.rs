//! The finding about a cause of lost time, and its few words in a table.

use std::cmp::Reverse;

use super::commands::{command, timeline};
use super::function::{self, pool, who, within};
use super::names::{self, called_by, name, peer, short, syscall, writes};
use super::victims::Victims;
use super::{Sentence, Words, advice, held, moment, percent, time};
use crate::blame::Mark;
use crate::diagnosis::causes::Subject;
use crate::diagnosis::evidence;
use crate::diagnosis::explain::{Explanation, Mechanism, Question};
use crate::diagnosis::finding::{Finding, FindingKind, Gain, Party};

use crate::diagnosis::rank::Rank;
use crate::diagnosis::rows::Row;
use crate::diagnosis::stack::Stack;

use crate::diagnosis::work::{Layer, WorkKind};
use crate::go_names;
use crate::libraries::{BlockedOn, Is};
use crate::measure::{Column, TimeKind};
use crate::text::counted;

/// The first half of a finding: what the cause does, and where to look.
pub struct Told {
    pub sentence: Sentence,
    pub causes: Vec<Party>,
    /// What its victims waited for, as in "for it". `None` if the time is their own.
    pub waited: Option<&'static str>,
}

/// A few words for a cause, by the row and the frame of its site that stand for it.
pub fn title(subject: Subject<'_>, (row, depth): (&Row, usize)) -> Words {
    Sentence::new(title_in(subject, row, &short(row.site.function(depth)))).end()
}

/// The same for one step of one unit of `work`. Its function may be a helper, so its caller is named too.
pub fn title_of_step(subject: Subject<'_>, row: &Row, work: &str) -> Words {
    let caller = row.site.caller_function().filter(|&caller| caller != work);
    let caller = caller.map(|caller| format!("{} → ", short(caller))).unwrap_or_default();
    Sentence::new(title_in(subject, row, &format!("{caller}{}", name(row.site)))).end()
}

fn title_in(subject: Subject<'_>, row: &Row, function: &str) -> String {
    match subject {
        Subject::Blocked(_) => format!("still blocked in {}", name(row.own)),
        Subject::Machine(TimeKind::Gc) => "the garbage collector".into(),
        Subject::Machine(TimeKind::Stopped) => "pauses of the whole program".into(),
        Subject::Machine(TimeKind::Frozen) => "a frozen process".into(),
        Subject::Machine(_) => "waiting for a CPU".into(),
        Subject::Switching => {
            format!("blocking and waking in {}", name(row.switches_at.unwrap_or(row.site)))
        }
        Subject::Held(holder) => match (holder.row.blocked_on, holder.function().map(short)) {
            (BlockedOn::Lock, Some(holder)) => format!("a lock held by {holder}"),
            (BlockedOn::Lock, None) => format!("a lock in {}", name(holder.row.wait)),
            (BlockedOn::Pool, Some(holder)) => format!("a pool held by {holder}"),
            (BlockedOn::Pool, None) => pool(holder.row.wait).into(),
            (_, Some(holder)) => format!("waiting for {holder}"),
            (_, None) => format!("a full channel in {}", name(holder.row.wait)),
        },
        Subject::Plain(kind) => match kind {
            TimeKind::Network => {
                format!("{} in {function}", if writes(row) { "writing" } else { peer(row) })
            }
            TimeKind::Dial => format!("connecting in {function}"),
            TimeKind::Lookup => format!("DNS in {function}"),
            TimeKind::Child => format!("a child process in {function}"),
            TimeKind::Syscall => format!("{} in {function}", syscall(row.last)),
            TimeKind::Sleep => format!("a sleep in {function}"),
            TimeKind::Timer => format!("a timer in {function}"),
            TimeKind::Running if row.mark == Mark::Seen => format!("running in {function}"),
            TimeKind::Running => format!("running, near {function}"),
            TimeKind::Unknown => "what the trace does not show".into(),
            _ => format!("another goroutine, in {function}"),
        },
    }
}

pub fn finding<'r>(
    question: &Question<'r>,
    explanation: &Explanation<'r>,
    (kind, rank): (FindingKind, Rank),
) -> Finding {
    let Question { measured, work, .. } = *question;
    let mechanism = &explanation.mechanism;
    let is_shared = |function: &str| match mechanism {
        Mechanism::Held(holder) => is_shared_with(holder.row, function),
        _ => false,
    };
    let victims = Victims::of(question, is_shared);
    let Told { sentence, mut causes, waited } = tell(question, mechanism);
    let (sentence, harm, span) = match mechanism {
        Mechanism::Pause { spent, .. } => (sentence, spent.nanos, spent.span),
        Mechanism::NeverIdle { .. }
        | Mechanism::Spin
        | Mechanism::Runaway { .. }
        | Mechanism::Switching { polls: true, .. }
        | Mechanism::Periodic => (sentence, victims.nanos(), victims.span()),
        _ => (victims.tell(sentence, waited), victims.nanos(), victims.span()),
    };
    // A helper's caller is named only where it stands out, so the helper is what stays the same.
    let helper = question.kind().map(|_| question.rows[0].site.own_function());
    let named = causes.first().map(|party| party.location()[0].function());
    let identity = helper.into_iter().chain(named).map(Into::into).collect();
    let mut losers = victims.parties(question);
    losers
        .retain(|loser| waited.is_some() || causes.iter().all(|cause| cause.stack != loser.stack));
    causes.extend(losers);
    let gained = (question.spent.nanos as f64 * explanation.gain) as u64;
    let in_requests =
        work.layer == Layer::Requests && !matches!(mechanism, Mechanism::Pause { .. });
    let (worst, Reverse(worst_at)) = question.spent.longest;
    Finding {
        kind,
        rank,
        summary: sentence.end(),
        advice: advice::of_cause(question, mechanism),
        command: suggest(question, mechanism),
        timeline: timeline(measured, (worst_at, worst), in_requests.then_some(&work.name)),
        nanos: harm,
        gain: Some(Gain {
            work: work.name.clone(),
            words: format!(
                "{}{}",
                if work.kind == WorkKind::Turn && work.count > 0 { "a turn of " } else { "" },
                names::work(work)
            ),
            now: work.nanos / work.units(),
            after: work.nanos.saturating_sub(gained) / work.units(),
        }),
        in_requests,
        span: (span.0.max(measured.window.from).min(span.1), span.1),
        is_frozen: matches!(mechanism, Mechanism::Frozen),
        parties: causes,
        test: None,
        evidence: evidence::of_finding(question, mechanism),
        identity,
    }
}

/// Whether a victim's function is only a helper that it has in common with the holder.
fn is_shared_with(row: &Row, function: &str) -> bool {
    let receiver = row
        .release
        .program
        .first()
        .and_then(|&depth| go_names::receiver(row.release.function(depth)));
    row.release.has(function)
        || (row.blocked_on != BlockedOn::Lock
            && receiver.is_some()
            && go_names::receiver(function) == receiver)
}

/// A command that shows more of the time of the work that is worst off.
fn suggest(question: &Question<'_>, mechanism: &Mechanism<'_>) -> String {
    let Question { measured, work, .. } = *question;
    let row = question.rows[0];
    let (options, stack) = match mechanism {
        Mechanism::Gc { .. } => return command(measured, "-t gc", None),
        Mechanism::Pause { .. } => return command(measured, "-t gc --reason pause", None),
        // Only a profile of waits counts each call.
        Mechanism::Calls(_) | Mechanism::BackOff if row.site.facts.has_program => {
            ("-t wall", row.site)
        }
        _ if work.layer == Layer::Requests => {
            return command(measured, "-t latency", Some(("--request", &work.name)));
        }
        _ if row.end == TimeKind::Running && question.kind().is_some() => {
            return command(measured, "-t wall --reason 'running|preempted'", None);
        }
        // A wait from before the trace may have no stack to focus on.
        Mechanism::Held(_) if !row.wait.facts.has_program => {
            return command(measured, "-t wall --blame", None);
        }
        Mechanism::Held(_) => ("--blame", row.wait),
        _ => ("-t wall", row.site),
    };
    command(measured, options, Some(("--focus", stack.own_function())))
}

fn tell(question: &Question<'_>, mechanism: &Mechanism<'_>) -> Told {
    let measured = question.measured;
    let cause = |stack: &Stack| stack.party("cause", measured.goroutines_at(stack), stack.depth);
    let subject =
        |stack: &Stack| Sentence::new(who(stack, stack.depth)).aside(called_by(stack, stack.depth));
    let cpus = match measured.gomaxprocs.round() {
        1.0 => "the one CPU".into(),
        count => format!("all {count} CPUs"),
    };
    let for_a_cpu = |sentence, causes| Told { sentence, causes, waited: Some("for a CPU") };
    let own = |sentence, causes| Told { sentence, causes, waited: None };
    match mechanism {
        Mechanism::Held(holder) => held::tell(question, holder),
        Mechanism::Switching { site, per_second, polls } => {
            let does = match site.facts.blocked_on {
                _ if *polls => format!(
                    " polls on a short timer, and burns CPU time on waking {per_second:.0} times a second with nothing to do"
                ),
                BlockedOn::Lock => format!(
                    " contends for a mutex, and blocks on it {per_second:.0} times a second"
                ),
                _ => format!(
                    " hands items over one at a time, with a switch of goroutines {per_second:.0} times a second"
                ),
            };
            own(subject(site).say(does), vec![cause(site)])
        }
        Mechanism::Hog { stack, share, spins } => {
            let sentence = match spins {
                true => subject(stack)
                    .say(format!(" spins in a loop that only polls, and keeps {cpus} busy")),
                false => subject(stack).say(format!(" keeps {cpus} busy")).aside(within(stack)),
            };
            for_a_cpu(
                sentence.aside(format!(" ({} of what ran)", percent(*share))),
                vec![cause(stack)],
            )
        }
        Mechanism::Load => for_a_cpu(
            Sentence::new(format!("The load keeps {cpus} busy, with no one function to blame")),
            Vec::new(),
        ),
        Mechanism::CrowdedHost { busy, is_brief } => for_a_cpu(
            Sentence::new(format!(
                "Goroutines were ready while the CPUs were only {} busy, as {}",
                percent(*busy),
                if *is_brief { "when idle threads have to be woken" } else { "on a crowded host" }
            )),
            Vec::new(),
        ),
        Mechanism::Gc { payers, is_forced } => {
            let share = percent(measured.share_of_cpus(Column::Collector));
            let mut sentence = Sentence::new(format!(
                "The garbage collector takes {share} of the CPUs in {}",
                counted(measured.all.cycles, "cycle")
            ));
            if let [first, others @ ..] = &payers[..] {
                let by = if *is_forced { "forced by" } else { "for what is allocated in" };
                sentence = sentence
                    .say(format!(", {by} {}", name(first)))
                    .aside(others.first().map(|second| format!(" and {}", name(second))));
            }
            own(sentence, payers.iter().map(|stack| cause(stack)).collect())
        }
        Mechanism::Pause { stack, spent, victim } => {
            let (longest, Reverse(at)) = spent.longest;
            // Before Go 1.22 a pause has no stack, and only its goroutine is known.
            let who = if stack.frames().len() > 1 {
                subject(stack)
            } else {
                Sentence::new(format!("A goroutine that began in {}", name(stack)))
            };
            let call = stack
                .depth
                .checked_sub(1)
                .map(|depth| format!(" in {}", short(stack.function(depth))));
            let times =
                format!(" {}, for {} in all", counted(spent.units, "time"), time(spent.nanos));
            let sentence = who.say(" stops the world").aside(call).say(times).aside(format!(
                " and up to {} at {}",
                time(longest),
                moment(at)
            ));
            let others = victim
                .iter()
                .map(|stack| stack.party("victim", measured.goroutines_at(stack), stack.depth));
            own(
                sentence.aside(
                    victim
                        .as_ref()
                        .map(|victim| format!("; {} and all else stand still", name(victim))),
                ),
                [cause(stack)].into_iter().chain(others).collect(),
            )
        }
        Mechanism::Frozen => {
            let freezes = measured.all.freezes;
            let (longest, Reverse(at)) = freezes.longest;
            let times = match freezes.units {
                0 | 1 => format!("from {} to {}", moment(at), moment(at.saturating_add(longest))),
                count => format!("{count} times, for {} each", time(freezes.mean_piece())),
            };
            own(
                Sentence::new(format!(
                    "The whole process was frozen {times}, as by a CPU quota or a stop signal"
                )),
                Vec::new(),
            )
        }
        Mechanism::Shutdown { open } => {
            let row = question.rows[0];
            let (waiter, call, what) = match row.call.filter(|call| call.is == Is::Shutdown) {
                Some(call) => (row.site, call.what, "requests that do not end"),
                None => (row.own, "a shutdown", "connections that stay open"),
            };
            let requests = open.first().map(|(stack, count)| match count {
                1 => format!(", such as one in {}", name(stack)),
                _ => format!(", {count} of them in {}", name(stack)),
            });
            let sentence = Sentence::new(format!("{} waits in {call} for {what}", name(waiter)))
                .aside(requests);
            own(
                sentence,
                open.iter()
                    .take(2)
                    .map(|(stack, count)| stack.party("cause", *count, stack.depth))
                    .chain([cause(waiter)])
                    .collect(),
            )
        }
        _ => function::tell(question, mechanism),
    }
}
