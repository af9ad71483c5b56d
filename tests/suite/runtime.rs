//! The collector, pauses and CPU samples.

use trace2pprof::{Filter, Label, Options, ProfileType};

use crate::support::builder::*;
use crate::support::{
    assert_near, convert, pprof, read, rows, stack_of, table, table_by, time_in, truth,
};

fn of_type(kind: ProfileType) -> Options {
    Options::new().types([kind])
}

/// The main goroutine assists around a preemption, sweeps, waits to start a cycle and stops the
/// world. A worker has the one CPU while it is preempted.
fn collecting() -> Vec<u8> {
    let mut trace = Builder::new(26);
    let [assist, sweep, dump] =
        ["main.assists<main.main", "main.sweeps<main.main", "main.dumps<main.main"]
            .map(|stack| trace.stack(stack));
    let [tracer, stacks] =
        ["start trace", "all goroutines stack trace"].map(|name| trace.string(name));
    trace
        .on(1, 0)
        .status(1, RUNNING)
        .event(9, &[1, 0])
        .event(26, &[tracer, dump])
        .at(5)
        .event(27, &[]);
    trace
        .create(2, "runtime.gcBgMarkWorker", "")
        .at(10)
        .event(35, &[assist])
        .at(20)
        .preempt("main.assists<main.main");
    trace
        .start(2)
        .at(100_020)
        .block("system goroutine wait", "runtime.gcBgMarkWorker")
        .start(1)
        .at(100_030)
        .event(36, &[]);
    trace
        .event(32, &[sweep])
        .at(100_033)
        .event(33, &[0, 0])
        .block("sync", "runtime.gcStart<net.IP.String<main.main");
    trace
        .at(100_040)
        .unblock(1, "")
        .start(1)
        .event(26, &[stacks, dump])
        .at(100_100)
        .event(27, &[])
        .finish()
}

#[test]
fn the_gc_profile_has_each_kind_of_loss_and_no_time_preempted() {
    let expected = rows(&[
        ("main.assists<main.main reason=assist", 2, 20),
        ("main.sweeps<main.main reason=sweep", 1, 3),
        ("runtime.gcStart<net.IP.String<main.main reason=wait", 1, 7),
        ("main.dumps<main.main reason=pause", 1, 60),
    ]);
    assert_eq!(table(&convert(of_type(ProfileType::Gc), &collecting())), expected);
}

#[test]
fn the_critical_path_gives_the_collector_its_waits_and_its_share_of_the_cpus() {
    let profile = convert(of_type(ProfileType::Latency).labels([Label::Reason]), &collecting());
    let by_reason = table_by(&profile, |record| record.label("reason").unwrap().into());
    assert_near(by_reason["gc"].1 as f64, 100_030.0);
    assert_eq!((by_reason["pause"].1, by_reason.get("sync")), (60, None));
}

#[test]
fn a_real_batch_job_s_assists_pauses_and_life_are_as_it_measured() {
    for name in ["planted/collector", "go1.21/collector"] {
        let bytes = read(&format!("{name}.trace"));
        let of = |reason: &'static str| {
            convert(of_type(ProfileType::Gc).labels([Label::Reason]), &bytes)
                .records()
                .iter()
                .filter(|r| r.label("reason") == Some(reason))
                .map(|r| r.time().as_nanos() as f64)
                .sum::<f64>()
        };
        assert!((of("assist") / truth(name, "assists") - 1.0).abs() < 0.15, "{name}");
        let life = convert(of_type(ProfileType::Latency), &bytes);
        assert_near(life.total().time().as_nanos() as f64, truth(name, "lived"));
        assert!(
            time_in(&life, "[garbage collector]") >= of("assist") && of("pause") > 0.0,
            "{name}"
        );
    }
    let options = of_type(ProfileType::Gc).filter(Filter::Focus, |name| name == "main.inspect");
    assert_eq!(convert(options, &read("planted/collector.trace")).total().count(), 3);
}

#[test]
fn cpu_samples_are_those_of_the_runtime_s_own_profile_and_split_by_request() {
    for name in ["planted/shop", "planted/shop-h2", "go1.21/shop", "go1.21/shop-h2"] {
        let bytes = read(&format!("{name}.trace"));
        let sum = |profile: &[u8]| {
            let profile = pprof::decode(profile);
            [0, 1].map(|index| {
                let unit = profile.string(profile.sample_type[index].r#type).to_owned();
                (unit, profile.sample.iter().map(|sample| sample.value[index]).sum::<i64>())
            })
        };
        let profile = convert(of_type(ProfileType::Cpu).labels([Label::Request]), &bytes);
        assert_eq!(
            sum(&pprof::encode(&profile)),
            sum(&read(&format!("{name}.cpu.pb.gz"))),
            "{name}"
        );
        let digests: Vec<_> = profile
            .records()
            .iter()
            .filter(|record| stack_of(record).contains("main.digest"))
            .collect();
        assert!(
            !digests.is_empty()
                && digests.iter().all(|record| record.label("request") == Some("main.digest")),
            "{name}"
        );
    }
}

#[test]
fn a_sample_names_the_running_that_it_lies_in_and_none_brings_advice() {
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(1, RUNNING).at(50).syscall("main.save<main.main").syscall_end();
    let without = trace.finish();
    let profile = convert(of_type(ProfileType::Cpu), &without);
    assert!(profile.unmatched_notices().any(|line| line.contains("pprof.StartCPUProfile")));

    let mut trace = Builder::new(26);
    let stack = trace.on(1, 0).status(1, RUNNING).stack("main.hot<main.main");
    trace.bytes.extend(batch(
        1,
        NO_THREAD,
        0,
        &[vec![6], record(7, &[20, 1, 0, 1, stack])].concat(),
    ));
    let with = trace.at(50).syscall("main.save<main.main").syscall_end().finish();
    assert_eq!(
        table(&convert(of_type(ProfileType::Cpu), &with)),
        rows(&[("main.hot<main.main", 1, 10_000_000)])
    );
    for (bytes, function) in [(without, "main.save"), (with, "main.hot")] {
        assert_eq!(time_in(&convert(of_type(ProfileType::Latency), &bytes), function), 50.0);
    }
}
