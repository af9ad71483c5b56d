//! Requests and their critical paths: in traces built by hand, and in those of `shop.go`.

use std::time::Duration;

use trace2pprof::{Filter, Input, Label, Options, Profile, ProfileType, Request};

use crate::support::builder::*;
use crate::support::simulation::{Shape, Simulation};
use crate::support::{
    Table, add, assert_near, convert, pprof, read, rows, stack_of, table, table_by, time_in, truth,
};

pub const SERVE: &str = "net/http.(*conn).serve";
pub const IDLE: &str = "internal/poll.(*FD).Read<bufio.(*Reader).Peek<net/http.(*conn).serve";
pub const STARTS: &str = "net/http.(*connReader).startBackgroundRead<net/http.(*conn).serve";
const SHOPS: [&str; 4] = ["planted/shop", "planted/shop-h2", "go1.21/shop", "go1.21/shop-h2"];

pub fn latency() -> Options {
    Options::new().types([ProfileType::Latency])
}

pub fn handler(stack: &str) -> String {
    format!("{stack}<net/http.HandlerFunc.ServeHTTP<net/http.serverHandler.ServeHTTP<{SERVE}")
}

pub fn requests(options: Options, bytes: &[u8]) -> Vec<Request> {
    let mut all = Vec::new();
    options.for_each_request(Input::bytes(bytes), |request| all.push(request.clone())).unwrap();
    all
}

/// `name start+duration span`, for each request.
pub fn listed(options: Options, bytes: &[u8]) -> Vec<String> {
    let describe = |r: &Request| {
        format!(
            "{} {}+{} {}",
            r.name(),
            r.start().as_nanos(),
            r.duration().as_nanos(),
            r.span().unwrap_or("")
        )
    };
    requests(options, bytes).iter().map(|request| describe(request).trim().to_owned()).collect()
}

/// Sums by state and by the frames that are not of the standard library.
fn by_program(profile: &Profile) -> Table {
    table_by(profile, |record| {
        let functions = record.stack().iter().map(|frame| frame.function());
        let own: Vec<_> =
            functions.filter(|f| f.starts_with("main.") || f.starts_with('[')).collect();
        format!("{} {}", record.label("state").unwrap_or("-"), own.join("<"))
    })
}

/// One connection. `main.get` takes from 10 to 110 and waits for a worker, which sleeps, over a
/// generation's end. `main.put` follows with no read between them, and takes until 150.
fn connection() -> Vec<u8> {
    let mut trace = Builder::new(26);
    trace
        .on(2, 0)
        .create(3, "main.worker", "")
        .start(3)
        .block("chan receive", "runtime.chanrecv1<main.worker");
    trace
        .on(1, 0)
        .create(2, SERVE, "")
        .start(2)
        .block("network", IDLE)
        .at(10)
        .unblock(2, "")
        .at(12)
        .start(2);
    trace.create(4, "net/http.(*connReader).backgroundRead", STARTS);
    trace.at(20).unblock(3, &handler("main.get")).block("chan receive", handler("main.get"));
    trace
        .on(2, 25)
        .start(3)
        .at(30)
        .block("sleep", "time.Sleep<main.work<main.worker")
        .end_generation();
    trace
        .on(2, 100)
        .status(3, WAITING)
        .status(2, WAITING)
        .status(4, RUNNABLE)
        .unblock(3, "")
        .start(3);
    trace
        .at(105)
        .unblock(2, "main.reply<main.worker")
        .block("chan receive", "runtime.chanrecv1<main.worker");
    trace.on(1, 105).start(2).at(110).create(5, "net/http.(*connReader).backgroundRead", STARTS);
    trace.syscall(&handler("main.put")).at(150).syscall_end().block("network", IDLE);
    trace.at(1000).unblock(2, "").start(2).create(
        6,
        "net/http.(*connReader).backgroundRead",
        STARTS,
    );
    trace.block("sync", handler("main.hang")).at(1200).create(7, "main.other", "").finish()
}

#[test]
fn a_connection_s_requests_are_split_and_named() {
    let all = ["main.get 10+100", "main.put 110+40", "main.hang 1000+200 open-at-end"];
    assert_eq!(listed(Options::new(), &connection()), all);
    let slow = Options::new().slower_than(Duration::from_nanos(41));
    assert_eq!(listed(slow, &connection()), [all[0], all[2]]);
}

#[test]
fn the_critical_path_follows_the_waker_across_generations() {
    let expected = rows(&[
        ("runnable [scheduler]", 1, 2),
        ("running [running]<main.get", 1, 8),
        ("runnable [scheduler]<main.worker<main.get", 1, 5),
        ("running [running]<main.work<main.worker<main.get", 1, 5),
        ("blocked main.work<main.worker<main.get", 1, 70),
        ("running [running]<main.reply<main.worker<main.get", 1, 5),
        ("running [running]", 1, 5),
        ("syscall main.put", 1, 40),
        ("blocked main.hang", 1, 200),
    ]);
    let profile = convert(latency(), &connection());
    assert_eq!((by_program(&profile), profile.total().count()), (expected, 3));
    let path: Vec<_> = requests(Options::new(), &connection())[0]
        .path()
        .iter()
        .map(|s| (s.goroutine(), s.start().as_nanos()))
        .collect();
    assert_eq!(path, [(2, 10), (2, 12), (3, 20), (3, 25), (3, 30), (3, 100), (2, 105)]);
}

#[test]
fn any_type_takes_the_request_that_a_later_generation_names_and_times() {
    let mut trace = Builder::new(26);
    trace.on(1, 0).create(2, "net/http.(*http2serverConn).runHandler", "").start(2).create(
        3,
        "main.child",
        "",
    );
    trace
        .on(2, 0)
        .start(3)
        .block("sync", "main.child")
        .at(7)
        .unblock(3, "")
        .start(3)
        .exit()
        .end_generation();
    let stack = "main.late<net/http.HandlerFunc.ServeHTTP<net/http.(*http2serverConn).runHandler";
    let bytes =
        trace.on(1, 10).status(2, RUNNING).syscall(stack).at(50).syscall_end().exit().finish();
    let labelled = || Options::new().labels([Label::Request]);
    let expected = rows(&[("main.child request=main.late", 1, 7)]);
    assert_eq!(table(&convert(labelled().slower_than(Duration::from_nanos(50)), &bytes)), expected);
    assert_eq!(
        table(&convert(labelled().filter(Filter::Request, |name| name == "main.late"), &bytes)),
        expected
    );
    assert!(convert(labelled().slower_than(Duration::from_nanos(51)), &bytes).records().is_empty());
    assert_eq!(
        convert(labelled().filter(Filter::Request, |_| false), &bytes).unmatched()[0].filter(),
        Filter::Request
    );
}

#[test]
fn grpc_requests_are_named_by_their_method_with_or_without_workers() {
    const GRPC: &str = "google.golang.org/grpc.(*Server).";
    let method =
        format!("main.store<main.intercept<example.com/pb._KV_Put_Handler<{GRPC}handleStream");
    let (mut trace, idle) = (Builder::new(26), format!("runtime.chanrecv2<{GRPC}serverWorker"));
    trace.on(1, 0).create(2, &format!("{GRPC}serveStreams.func2.1"), "").start(2);
    trace.syscall(&format!("{method}<{GRPC}serveStreams.func2.1")).at(9).syscall_end().exit();
    trace
        .create(3, &format!("{GRPC}serverWorker"), "")
        .start(3)
        .block("chan receive", &idle)
        .at(20)
        .unblock(3, "")
        .start(3);
    trace
        .syscall(&format!("{method}<{GRPC}serverWorker"))
        .at(25)
        .syscall_end()
        .block("chan receive", &idle);
    let mut found = listed(Options::new(), &trace.finish());
    found.sort();
    assert_eq!(
        found,
        ["example.com/pb._KV_Put_Handler 0+9", "example.com/pb._KV_Put_Handler 20+5"]
    );
}

#[test]
fn a_top_level_task_names_its_request_or_is_one() {
    let mut trace = Builder::new(26);
    trace
        .on(1, 0)
        .create(2, SERVE, "")
        .start(2)
        .at(3)
        .task(8, "named")
        .subtask(9, 8, "inner")
        .end_task(8);
    trace.syscall(&handler("main.get")).at(10).syscall_end().syscall(IDLE).syscall_end().exit();
    // A producer begins this one, and a worker ends it.
    trace.on(2, 0).status(4, RUNNING).block("chan receive", "main.worker");
    trace.on(3, 0).status(3, RUNNING).at(20).task(10, "job").at(24).unblock(4, "main.producer");
    let bytes = trace.on(2, 24).start(4).at(30).end_task(10).finish();
    let mut found = listed(Options::new(), &bytes);
    found.sort();
    assert_eq!(found, ["job 20+10", "named 0+10"]);
    let job = convert(latency().filter(Filter::Request, |name| name == "job"), &bytes);
    assert_eq!(time_in(&job, "main.producer"), 4.0);
}

#[test]
fn the_request_for_the_trace_is_none_so_the_main_goroutine_stands_in() {
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(1, RUNNING).block("sleep", "time.Sleep<main.main");
    trace.on(2, 0).status(2, RUNNING).block("select", handler("net/http/pprof.Trace"));
    let bytes = trace.at(70).unblock(2, "").start(2).finish();
    assert_eq!(listed(Options::new().all_waits(true), &bytes), ["main.main 0+70"]);
    assert_eq!(
        table(&convert(latency(), &bytes)),
        rows(&[("time.Sleep<main.main state=blocked", 1, 70)])
    );
}

#[test]
fn a_pool_s_earlier_holder_takes_the_time_before_the_waker_got_in() {
    let (mut trace, pool) = (Builder::new(26), "runtime.selectgo<database/sql.(*DB).conn");
    trace.on(3, 0).status(4, RUNNING).block("network", "main.export");
    trace
        .on(1, 0)
        .status(2, RUNNING)
        .task(8, "victim")
        .block("select", format!("{pool}<main.victim"));
    trace
        .on(2, 0)
        .status(3, RUNNING)
        .block("sleep", "main.idle")
        .at(60)
        .unblock(3, "")
        .start(3)
        .block("select", format!("{pool}<main.quick"));
    trace
        .on(3, 90)
        .unblock(4, "")
        .start(4)
        .unblock(3, "main.export")
        .on(2, 90)
        .start(3)
        .at(100)
        .unblock(2, "main.quick");
    let profile = convert(latency(), &trace.on(1, 100).start(2).end_task(8).finish());
    assert_eq!((time_in(&profile, "main.export"), time_in(&profile, "main.quick")), (90.0, 10.0));
}

#[test]
fn hide_idle_drops_loops_and_keep_alives_and_keeps_what_holds_work_up() {
    let options = || {
        Options::new()
            .types([ProfileType::Wall])
            .hide_idle(true)
            .filter(Filter::Reason, |reason| !reason.starts_with("run"))
    };
    let expected = rows(&[
        ("blocked main.get", 1, 85),
        ("blocked main.work<main.worker", 1, 70),
        ("syscall main.put", 1, 40),
        ("blocked main.hang", 1, 200),
    ]);
    assert_eq!(by_program(&convert(options(), &connection())), expected);

    // With no requests: a loop, a lock within it, and a goroutine that waits once and ends.
    let mut trace = Builder::new(26);
    trace.on(1, 0).create(2, "main.loop", "").create(3, "main.once", "").start(2);
    for (at, stack) in [
        (10, "runtime.selectgo<main.loop"),
        (20, "sync.(*Mutex).Lock<main.loop"),
        (30, "runtime.selectgo<main.loop"),
    ] {
        trace.block("sync", stack).at(at).unblock(2, "").start(2);
    }
    trace
        .on(2, 30)
        .start(3)
        .block("chan receive", "runtime.chanrecv1<main.once")
        .at(35)
        .unblock(3, "")
        .start(3)
        .exit();
    assert_eq!(
        by_program(&convert(options(), &trace.finish())),
        rows(&[("blocked main.loop", 1, 10), ("blocked main.once", 1, 5)])
    );
}

#[test]
fn a_real_server_s_requests_are_counted_and_traced_to_their_causes() {
    for name in SHOPS {
        let bytes = read(&format!("{name}.trace"));
        let mut counts = Table::new();
        requests(Options::new(), &bytes)
            .iter()
            .for_each(|request| add(&mut counts, request.name(), 1, 0));
        let handlers = ["main.digest", "main.price", "main.receipt", "main.slowly"];
        assert_eq!(
            counts,
            rows(&handlers.map(|handler| (handler, truth(name, handler) as u64, 0))),
            "{name}"
        );

        let of = |handler: &'static str| {
            convert(latency().filter(Filter::Request, move |name| name == handler), &bytes)
        };
        let (price, receipt) = (of("main.price"), of("main.receipt"));
        assert_near(time_in(&price, "sync.(*RWMutex).RLock"), truth(name, "locked"));
        assert!(time_in(&price, "main.reprice") > 0.95 * truth(name, "locked"), "{name}");
        assert!(time_in(&receipt, "main.printer") > 0.95 * truth(name, "printed"), "{name}");
    }
}

#[test]
fn hide_idle_keeps_a_real_server_s_victims_and_not_its_idlers() {
    for name in SHOPS {
        let options = Options::new()
            .types([ProfileType::Wall])
            .filter(Filter::Reason, |reason| !reason.starts_with("run"));
        let [all, busy] = [false, true]
            .map(|on| convert(options.clone().hide_idle(on), &read(&format!("{name}.trace"))));
        for victim in ["main.price", "main.receipt"] {
            assert!(time_in(&busy, victim) > 0.99 * time_in(&all, victim), "{name} {victim}");
        }
        for idler in ["net/http.(*persistConn).readLoop", "main.printer"] {
            assert!(time_in(&busy, idler) < 0.05 * time_in(&all, idler), "{name} {idler}");
        }
    }
}

#[test]
fn sampled_paths_keep_their_total_and_are_within_two_points_of_exact_ones() {
    let shape =
        Shape { generations: 3, steps: 700_000, goroutines: 40, annotates: true, ..Shape::SMALL };
    let bytes = Simulation::run(shape).builder.bytes;
    let (mut exact, mut total) = (Table::new(), (0, Duration::ZERO));
    Options::new()
        .for_each_request(Input::bytes(&bytes), |request| {
            total = (total.0 + 1, total.1 + request.duration());
            assert_eq!(
                request.path().iter().map(|segment| segment.duration()).sum::<Duration>(),
                request.duration()
            );
            for segment in request.path() {
                add(
                    &mut exact,
                    &format!("{} {}", segment.state(), segment.stack()[0].function()),
                    0,
                    segment.duration().as_nanos() as u64,
                );
            }
        })
        .unwrap();
    let profiles = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| convert(latency(), &bytes))
    });
    assert_eq!(pprof::encode(&profiles[0]), pprof::encode(&profiles[1]));
    assert!(total.0 > 10_000);
    assert_eq!((profiles[0].total().count(), profiles[0].total().time()), total);
    let sampled = table_by(&profiles[0], |record| {
        format!(
            "{} {}",
            record.label("state").unwrap(),
            stack_of(record).split('<').next().unwrap()
        )
    });
    for (key, (_, nanos)) in exact {
        let gap = sampled.get(&key).map_or(0, |sum| sum.1).abs_diff(nanos);
        assert!(u128::from(gap) < total.1.as_nanos() / 50, "{key}");
    }
}

#[test]
fn a_queue_too_long_to_walk_for_each_request_still_splits_as_its_holders_do() {
    let (mut trace, waiters) = (Builder::new(26), 10_000);
    trace.on(1, 0).status(1, RUNNING);
    for g in 2..2 + waiters {
        trace
            .on(1, 0)
            .create(g, "main.worker", "")
            .on(2, 0)
            .start(g)
            .task(g, "job")
            .block("sync", "main.lock");
    }
    trace.on(1, 0).unblock(2, "main.main");
    let (mut now, mut slow) = (0, 0.0);
    for turn in 0..waiters - 1 {
        let which = (turn * 7919 % 10_007 % 2) as usize;
        let held = [30_000, 10_000][which];
        (now, slow) =
            (now + held, slow + (held * (waiters - 1 - turn)) as f64 * (1 - which) as f64);
        trace
            .on(2, now - held)
            .start(2 + turn)
            .end_task(2 + turn)
            .at(now)
            .unblock(3 + turn, ["main.slow", "main.quick"][which])
            .exit();
    }
    let profile = convert(latency(), &trace.start(1 + waiters).end_task(1 + waiters).finish());
    assert_eq!(profile.total().count(), waiters);
    assert_near(time_in(&profile, "main.slow"), slow);
}

#[test]
fn a_handler_that_first_runs_a_generation_after_its_creation_is_wholly_in_the_trace() {
    let mut trace = Builder::new(26);
    trace
        .on(1, 0)
        .status(3, RUNNING)
        .at(5)
        .create(2, "net/http.(*http2serverConn).runHandler", "")
        .end_generation();
    let bytes = trace.on(2, 20).status(2, RUNNABLE).start(2).at(30).exit().finish();
    assert_eq!(listed(Options::new(), &bytes), ["[unknown] 5+25"]);
}

#[test]
fn what_main_starts_at_once_is_in_its_request_but_for_the_tracer_s_goroutines() {
    let options = Options::new().types([ProfileType::Wall]).labels([Label::Request]);
    let profile = convert(options, &crate::support::read("go1.21/convoy.trace"));
    let labels_of = |function: &str| -> Vec<_> {
        let has = |record: &&trace2pprof::ProfileRecord| {
            record.stack().iter().any(|frame| frame.function() == function)
        };
        profile.records().iter().filter(has).map(|record| record.label("request")).collect()
    };
    for (function, request) in
        [("main.lookup", Some("main.main")), ("runtime/trace.Start.func1", None)]
    {
        let labels = labels_of(function);
        assert!(!labels.is_empty() && labels.iter().all(|&label| label == request), "{labels:?}");
    }
}
