//! Two traces compared, where the change is planted.

use std::time::Duration;

use trace2pprof::{Comparison, Diagnosis, FindingKind, Input, Options, Verdict};

use crate::support::builder::{Builder, RUNNING};
use crate::support::{Random, read};

const MS: u64 = 1_000_000;

fn diagnose(bytes: &[u8]) -> Diagnosis {
    Options::new().diagnose(Input::bytes(bytes)).unwrap().remove(0)
}

/// Requests that sleep for 2 to 6 ms in `main.query`, and then for `extra` ms in `main.audit`,
/// or wait so long for a CPU.
fn service(count: u64, seed: u64, extra: u64, is_crowded: bool) -> Diagnosis {
    let (mut trace, mut random) = (Builder::new(26), Random(seed));
    trace.on(0, 0).status(1, RUNNING).event(9, &[8, 0]);
    for task in 1..=count {
        let start = task * 40 * MS;
        let middle = start + 2 * MS + random.below(4 * MS as usize) as u64;
        trace.at(start).task(task, "/get").block("sleep", "time.Sleep<main.query");
        trace.at(middle).unblock(1, "");
        if !is_crowded {
            trace
                .start(1)
                .block("sleep", "time.Sleep<main.audit")
                .at(middle + extra * MS)
                .unblock(1, "");
        }
        trace.at(middle + extra * MS).start(1).end_task(task);
    }
    diagnose(&trace.finish())
}

#[test]
fn a_new_cause_is_named_with_its_time_for_each_request() {
    let change = Comparison::new(service(200, 1, 0, false), service(60, 2, 3, false));
    let [request] = change.requests() else { panic!("{change:?}") };
    let cause = &request.causes()[0];
    assert_eq!((change.verdict(), request.verdict()), (Verdict::Worse, Verdict::Worse));
    assert_eq!(
        (cause.summary(), cause.before(), cause.after()),
        ("a sleep in audit", Duration::ZERO, Duration::from_millis(3))
    );
    assert_eq!(
        Comparison::new(change.after().clone(), change.before().clone()).verdict(),
        Verdict::Better
    );
}

#[test]
fn a_stall_that_recurs_is_a_change() {
    let stalling = |stall: u64| {
        let mut trace = Builder::new(26);
        trace.on(0, 0).status(1, RUNNING);
        for task in 0..120 {
            let nanos = if task % 40 == 7 { stall } else { 2 * MS };
            trace.at(task * 400 * MS).task(task + 1, "/get").block("network", "main.call");
            trace.at(task * 400 * MS + nanos).unblock(1, "").start(1).end_task(task + 1);
        }
        diagnose(&trace.finish())
    };
    let verdict = |before, after| Comparison::new(stalling(before), stalling(after)).verdict();
    assert_eq!(
        [verdict(2 * MS, 300 * MS), verdict(200 * MS, 300 * MS)],
        [Verdict::Worse, Verdict::Same]
    );
}

#[test]
fn noise_a_crowded_host_and_a_few_requests_are_no_change() {
    for seed in 0..50 {
        assert_eq!(
            Comparison::new(service(25, seed, 0, false), service(100, seed + 50, 0, false))
                .verdict(),
            Verdict::Same
        );
    }
    assert_eq!(
        Comparison::new(service(100, 1, 0, true), service(100, 2, 9, true)).verdict(),
        Verdict::Same
    );
    assert_eq!(
        Comparison::new(service(100, 1, 0, false), service(10, 2, 9, false)).requests()[0]
            .verdict(),
        Verdict::Unknown
    );
}

#[test]
fn a_finding_is_new_or_gone_but_not_for_another_build() {
    let of = |name: &str| diagnose(&read(&format!("{name}.trace")));
    let change = Comparison::new(of("planted/convoy"), of("faults/abandoned"));
    let kinds = [change.new_findings(), change.gone_findings()].map(|findings| findings[0].kind());
    assert_eq!((change.verdict(), kinds), (Verdict::Worse, [FindingKind::Leak, FindingKind::Lock]));
    for name in ["convoy", "leak", "shop"] {
        let builds = Comparison::new(of(&format!("go1.21/{name}")), of(&format!("planted/{name}")));
        assert_eq!(builds.verdict(), Verdict::Same, "{name}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn fail_on_worse_exits_with_3() {
    let run = |arguments| crate::shell::run(crate::support::corpus("faults"), arguments);
    assert_eq!(run("throttle.trace --base slow-disk.trace --fail-on worse").code, 3);
    let better = run("slow-disk.trace --base throttle.trace --fail-on worse --format json");
    assert_eq!((better.code, &better.json()["verdict"]), (0, &"better".into()));
    assert_eq!(better.json()["requests"][0]["causes"][0]["summary"], "a timer in awaitToken");
    assert_eq!(run("calm.trace --fail-on worse").code, 2);
    for nothing in
        ["hog.trace --base calm.trace --from 9s", "hog.trace --base calm.trace --request none"]
    {
        assert!(run(nothing).stderr.contains("nothing to compare"), "{nothing}");
    }
}
