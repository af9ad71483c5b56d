//! Hangs and leaks, whatever they wait for, and what only looks like one.

use trace2pprof::FindingKind::{Cpu, Leak, Stuck};
use trace2pprof::Severity::Critical;
use trace2pprof::{Comparison, Filter, Options, Verdict};

use crate::support::builder::{Builder, RUNNING, WAITING};
use crate::support::read;
use crate::support::scenes::*;

const RECEIVE: &str = "runtime.chanrecv1";

/// Every 100 ms for 4 s, `creator` starts a goroutine, which `then` leaves blocked.
fn one_after_another(
    trace: &mut Builder,
    first: u64,
    (entry, creator): (&str, &str),
    then: impl Fn(&mut Builder, u64),
) {
    for index in 0..40 {
        then(go(trace, first + index, (index * 100 + 1) * MS, entry, creator), first + index);
    }
}

fn piled(entry: &str, then: impl Fn(&mut Builder, u64)) -> Vec<u8> {
    let mut trace = server(2);
    one_after_another(&mut trace, 2, (entry, "main.launch"), then);
    stop(&mut trace, 4000 * MS)
}

fn hung_endpoint() -> Vec<u8> {
    piled("main.report", |trace, g| {
        _ = trace.task(g, "/get").block("chan receive", format!("{RECEIVE}<main.report"))
    })
}

#[test]
fn an_endpoint_whose_requests_all_hang_is_stuck() {
    let diagnosis = diagnose(&hung_endpoint());
    let [finding] = faults(&diagnosis)[..] else { panic!("{:#?}", diagnosis.findings()) };
    assert_eq!(
        (finding.kind(), finding.severity(), place(finding)),
        (Stuck, Critical, "main.report")
    );
    assert!(
        finding.gain().is_none() && finding.summary().contains("40 goroutines pile up"),
        "{}",
        finding.summary()
    );
}

#[test]
fn goroutines_that_pile_up_are_a_leak_whatever_they_wait_for() {
    for (function, traces) in [
        (
            "main.probe",
            piled("main.probe", |trace, _| {
                _ = trace.block("network", format!("{READ}<main.probe"))
            }),
        ),
        (
            "main.stat",
            piled("main.stat", |trace, _| _ = trace.syscall("syscall.fstatat<main.stat")),
        ),
        // No package of the standard library has this path, though one begins as it does.
        (
            "index/store.Watch",
            piled("index/store.Watch", |trace, _| {
                _ = trace.block("chan receive", format!("{RECEIVE}<index/store.Watch"))
            }),
        ),
    ] {
        let diagnosis = diagnose(&traces);
        let [finding] = faults(&diagnosis)[..] else {
            panic!("{function}: {:#?}", diagnosis.findings())
        };
        assert_eq!(finding.key(), format!("leak:{function}"));
        let leaked = finding.parties().iter().find(|party| party.role() == "leaked").unwrap();
        assert_eq!((finding.kind(), place(finding)), (Leak, "main.launch"));
        assert_eq!((leaked.location()[0].function(), leaked.goroutines()), (function, 40));
        // No trace tells a timer's channel from any other.
        assert_eq!(finding.summary().contains("long timer"), function.ends_with("Watch"));
    }
}

#[test]
fn two_requests_that_are_left_behind_are_stuck() {
    let call = ("network", &*format!("{READ}<main.fetch"));
    for (hung, expected) in [(0, vec![]), (2, vec![Stuck])] {
        let mut trace = server(2);
        for g in 2..42 {
            go(&mut trace, g, g * 50 * MS, "main.fetch", "main.main").task(g, "/get");
            match (10..10 + hung).contains(&g) {
                true => trace.block(call.0, call.1),
                false => wait(&mut trace, g, call, (g * 50 + 5) * MS).end_task(g).exit(),
            };
        }
        let diagnosis = diagnose(&stop(&mut trace, 2500 * MS));
        assert_eq!(
            faults(&diagnosis).iter().map(|finding| finding.kind()).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_watcher_of_a_context_that_never_ends_is_no_leak() {
    let mut trace = server(2);
    go(&mut trace, 2, MS, "main.watch", "main.main")
        .block("forever", format!("{RECEIVE}<main.watch"));
    assert!(faults(&diagnose(&stop(&mut trace, 3000 * MS))).is_empty());
}

#[test]
fn a_filter_by_request_keeps_that_request_s_leak_and_no_other() {
    let mut trace = server(2);
    one_after_another(&mut trace, 2, ("main.handle", "main.main"), |trace, g| {
        trace
            .task(g, "/search")
            .create(g + 100, "main.lookUp", "main.handle")
            .end_task(g)
            .task(g + 100, "/other")
            .end_task(g + 100);
        trace.exit().start(g + 100).block("chan send", "runtime.chansend1<main.lookUp");
    });
    let bytes = stop(&mut trace, 4000 * MS);
    for (request, leaks) in [("/search", 1), ("/other", 0)] {
        let only = Options::new().filter(Filter::Request, move |name| name == request);
        assert_eq!(faults(&diagnose_with(only, &bytes)).len(), leaks, "{request}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn one_generation_of_a_queue_that_moves_is_not_stuck() {
    let cut = crate::shell::run(
        crate::support::corpus("faults"),
        "slow-queue.trace --format trace --from 1.4s --to 1.6s",
    )
    .stdout;
    assert!(diagnose(&cut).severity() < Some(Critical));
}

/// Each of `users` leaves 40 bodies open.
fn open_bodies(users: &[&str]) -> Vec<u8> {
    let connection = "net/http.(*persistConn)";
    let mut trace = server(2);
    for (first, user) in (1..).map(|index| index * 1000).zip(users) {
        one_after_another(
            &mut trace,
            first,
            ("net/http.(*Transport).dialConn", &format!("net/http.Get<{user}")),
            |trace, g| {
                trace.create(
                    g + 100,
                    &format!("{connection}.readLoop"),
                    "net/http.(*Transport).dialConn",
                );
                trace
                    .create(
                        g + 200,
                        &format!("{connection}.writeLoop"),
                        "net/http.(*Transport).dialConn",
                    )
                    .exit();
                trace
                    .start(g + 100)
                    .block("select", format!("runtime.selectgo<{connection}.readLoop"));
                trace
                    .start(g + 200)
                    .block("select", format!("runtime.selectgo<{connection}.writeLoop"));
            },
        );
    }
    stop(&mut trace, 4000 * MS)
}

#[test]
fn each_function_that_leaks_has_its_own_count() {
    let diagnosis = diagnose(&open_bodies(&["main.oldLeak", "main.newLeak"]));
    let mut starts: Vec<_> = faults(&diagnosis)
        .iter()
        .map(|finding| finding.summary().split(" are").next().unwrap())
        .collect();
    starts.sort();
    assert_eq!(
        starts,
        [
            "newLeak leaves response bodies open; 40 connections",
            "oldLeak leaves response bodies open; 40 connections"
        ]
    );
}

#[test]
fn a_leak_of_another_function_is_a_new_one() {
    let verdict = |after| {
        Comparison::new(diagnose(&open_bodies(&["main.oldLeak"])), diagnose(&open_bodies(&[after])))
            .verdict()
    };
    assert_eq!(verdict("main.newLeak"), Verdict::Worse);
    assert_ne!(verdict("main.oldLeak"), Verdict::Worse);
    assert_eq!(
        Comparison::new(
            diagnose(&open_bodies(&["main.oldLeak"])),
            diagnose(&read("faults/open-body.trace"))
        )
        .verdict(),
        Verdict::Worse
    );
}

#[test]
fn a_build_that_finishes_fewer_requests_or_none_is_worse() {
    let fast = diagnose(&sleepy_tasks(&["/get"], 1500, 2 * MS));
    for slow in [sleepy_tasks(&["/get"], 11, 281 * MS), hung_endpoint()] {
        let change = Comparison::new(fast.clone(), diagnose(&slow));
        assert_eq!(
            (change.verdict(), change.requests()[0].verdict()),
            (Verdict::Worse, Verdict::Worse)
        );
    }
    let names: Vec<_> = (0..24).map(|index| format!("/route{index}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let [before, after] =
        [(900, 53), (240, 201)].map(|(count, ms)| diagnose(&sleepy_tasks(&names, count, ms * MS)));
    assert_eq!(Comparison::new(before, after).verdict(), Verdict::Worse);
}

#[test]
fn a_frozen_process_is_not_blamed_on_the_code_that_was_waiting() {
    for (is_frozen, kinds) in [(true, vec![Cpu]), (false, vec![])] {
        let mut trace = server(2);
        let tracer = "runtime.(*traceAdvancerState).start.func1";
        trace.on(3, 0).status(3, RUNNING);
        for second in if is_frozen { vec![2000] } else { vec![1000, 2000] } {
            wait(&mut trace, 3, ("chan receive", &format!("{RECEIVE}<{tracer}")), second * MS);
        }
        go(trace.exit(), 2, 0, "main.client", "main.main");
        let ends = (1..1500)
            .map(|index| 2 * index * MS)
            .filter(|end| !is_frozen || !(501 * MS..2000 * MS).contains(end));
        for (task, end) in (1..).zip(ends) {
            wait(trace.task(task, "/get"), 2, ("sleep", "time.Sleep<main.query<main.client"), end)
                .end_task(task);
        }
        let diagnosis = diagnose(&stop(trace.exit(), 3000 * MS));
        let faults = faults(&diagnosis);
        assert_eq!(faults.iter().map(|finding| finding.kind()).collect::<Vec<_>>(), kinds);
        assert!(
            faults.iter().all(|finding| finding.summary().contains("frozen from 0.50s to 2.00s"))
        );
    }
}

#[test]
fn a_hang_that_began_in_a_gap_is_dated_by_that_gap() {
    let mut trace = Builder::new(26);
    let locked = format!("{LOCK}<main.pay");
    trace.on(1, 0).status(2, RUNNING).at(1000 * MS).preempt("main.pay").end_generation();
    trace.on(1, 1000 * MS).status(1, RUNNING).at(2000 * MS).event(0xff, &[]).end_generation();
    trace.on(1, 2000 * MS).status(1, RUNNING).status_with_stack(2, WAITING, &locked);
    let diagnosis = diagnose(&trace.at(3500 * MS).exit().finish());
    let summary = diagnosis.findings()[0].summary();
    assert!(summary.contains("since between 1.00s and 2.00s"), "{summary}");
    assert!(
        diagnosis.notes()[0].starts_with("1.50s after the last gap"),
        "{:?}",
        diagnosis.notes()
    );
}

#[test]
fn a_wait_for_a_pool_stays_that_when_the_client_hangs_up() {
    let reader = "net/http.(*connReader).backgroundRead";
    let mut trace = server(2);
    go(&mut trace, 2, MS, "main.product", "main.launch").task(2, "/product");
    trace.block("select", "runtime.selectgo<database/sql.(*DB).conn<main.product");
    let reads = ("network", &*format!("{READ}<{reader}"));
    wait(go(&mut trace, 3, MS, reader, "main.launch"), 3, reads, 900 * MS)
        .unblock(2, &format!("runtime.closechan<context.(*cancelCtx).cancel<{reader}"))
        .exit()
        .start(2)
        .end_task(2)
        .exit();
    let diagnosis = diagnose(&stop(&mut trace, 3000 * MS));
    let cause = &diagnosis.requests()[0].causes()[0];
    assert_eq!(cause.summary(), "database/sql's pool");
    assert_eq!(cause.time().as_nanos(), u128::from(899 * MS));
}
