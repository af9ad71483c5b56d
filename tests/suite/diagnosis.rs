//! The diagnosis, against faults that were planted and traces built with exact answers.

use std::time::Duration;

use trace2pprof::FindingKind::*;
use trace2pprof::Severity::*;
use trace2pprof::{Diagnosis, Filter, Finding, Format, Input, Options, Output};

use crate::support::builder::{Builder, RUNNING};
use crate::support::{assert_near, corpus, read, traces_in, truth};

const MS: u64 = 1_000_000;

fn diagnose(options: Options, bytes: &[u8]) -> Diagnosis {
    options.diagnose(Input::bytes(bytes)).unwrap().remove(0)
}

fn of(name: &str) -> Diagnosis {
    diagnose(Options::new(), &read(&format!("{name}.trace")))
}

fn above_info(diagnosis: &Diagnosis) -> Vec<&Finding> {
    diagnosis.findings().iter().filter(|finding| finding.severity() > Info).collect()
}

fn text(diagnosis: Diagnosis) -> String {
    let mut text = Vec::new();
    Output::new(Format::Text).write_diagnoses(&[diagnosis], &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn the_first_finding_names_the_planted_cause_and_its_victim() {
    for (name, kind, severity, names) in [
        ("planted/convoy", Lock, Warning, &["refreshCache", "lookup"][..]),
        ("go1.21/convoy", Lock, Warning, &["refreshCache", "lookup"]),
        ("go1.11/convoy", Lock, Warning, &["refreshCache", "lookup"]),
        ("planted/rwmutex", Lock, Warning, &["refreshCache", "lookup"]),
        ("planted/shop", Lock, Warning, &["reprice", "HTTP", "price"]),
        ("planted/shop-h2", Lock, Warning, &["reprice", "HTTP", "price"]),
        ("planted/p99", Lock, Warning, &["hold", "rare"]),
        ("planted/pool", Queue, Warning, &["report", "getUser"]),
        ("planted/semaphore", Queue, Warning, &["refreshCache"]),
        ("faults/slow-queue", Queue, Warning, &["resize", "/visit"]),
        ("faults/slow-peer", Network, Warning, &["askRates", "/visit"]),
        ("faults/slow-disk", Syscall, Warning, &["flushJournal", "/visit"]),
        ("faults/throttle", Timer, Warning, &["awaitToken", "/visit"]),
        ("faults/hog", Cpu, Warning, &["compress"]),
        ("faults/freeze", Pause, Warning, &["dumpAll"]),
        ("planted/collector", Cpu, Info, &["hoard"]),
        ("faults/open-body", Leak, Critical, &["checkHealth", "bodies"]),
        ("faults/abandoned", Leak, Critical, &["search", "abandoned"]),
        ("faults/send-lock", Stuck, Critical, &["publish is blocked on a channel send", "size"]),
        ("planted/pool-leak", Stuck, Critical, &["getUser", "cannot show"]),
        ("planted/leak", Stuck, Critical, &["transferAB", "transferBA", "122 goroutines"]),
        ("go1.21/leak", Stuck, Critical, &["transferAB", "transferBA", "122 goroutines"]),
        ("planted/leak-before", Stuck, Critical, &["transferAB", "before the trace"]),
    ] {
        let diagnosis = of(name);
        let first = &diagnosis.findings()[0];
        let summary = first.summary().replace("(*broker).", "");
        assert_eq!((first.kind(), first.severity()), (kind, severity), "{name}: {summary}");
        assert!(names.iter().all(|word| summary.contains(word)), "{name}: {summary}");
        assert!(above_info(&diagnosis).len() <= 1, "{name}: one incident is one finding");
    }
}

#[test]
fn harm_is_what_the_program_measured() {
    for (name, key) in [
        ("planted/convoy", "waited"),
        ("planted/shop", "locked"),
        ("planted/leak", "stuck"),
        ("planted/pool-leak", "starved"),
        ("planted/flight-during", "stalled"),
    ] {
        assert_near(of(name).findings()[0].harm().as_nanos() as f64, truth(name, key));
    }
}

#[test]
fn idle_workers_and_kept_connections_are_no_finding() {
    let calm = of("faults/calm");
    assert!(calm.runtime().goroutines_at_end() > calm.runtime().goroutines_at_start() + 30);
    assert!(above_info(&calm).is_empty());
    assert!(text(calm).contains("Nothing stands out."));
}

#[test]
fn a_short_or_old_trace_says_what_to_record() {
    assert!(of("planted/convoy").notes()[0].contains("too short"));
    assert!(of("go1.21/leak").notes().iter().all(|note| !note.contains("too short")));
    assert!(of("go1.22/prestart").notes().iter().any(|note| note.contains("Go 1.23")));
    let stall = of("planted/flight-during");
    assert_eq!(stall.severity(), Some(Warning));
    assert!(stall.findings()[0].summary().contains("too briefly"));
}

#[test]
fn requests_are_counted_and_their_tail_is_explained() {
    let shop = of("planted/shop");
    for name in ["main.price", "main.receipt", "main.digest"] {
        let summary = shop.requests().iter().find(|summary| summary.name() == name).unwrap();
        assert_eq!(summary.count() as f64, truth("planted/shop", name));
        assert!(summary.p50() <= summary.p99() && summary.p99() <= summary.max());
    }
    let price = shop.requests().iter().find(|summary| summary.name() == "main.price").unwrap();
    assert_eq!(price.tail_cause().unwrap().summary(), "a lock held by reprice");
    assert_eq!(of("faults/send-lock").requests()[0].unfinished(), 12);
}

/// From 1 s to 1.4 s, `holder` sleeps under a lock that goroutines 2 and 3 wait for.
fn stall(holder: &str) -> Vec<u8> {
    let mut trace = Builder::new(26);
    trace.on(0, 0).status(1, RUNNING).event(9, &[4, 0]);
    trace.at(1000 * MS).block("sleep", format!("time.Sleep<{holder}<main.loop"));
    for g in [2, 3] {
        trace.on(g, 0).status(g, RUNNING);
        trace.at(1000 * MS).block("sync", "sync.(*Mutex).Lock<main.read<main.serve");
    }
    trace.on(0, 1400 * MS).unblock(1, "").start(1);
    for g in [2, 3] {
        trace.on(0, 1400 * MS).unblock(g, &format!("sync.(*Mutex).Unlock<{holder}<main.loop"));
        trace.on(g, 1400 * MS).start(g).exit();
    }
    trace.on(0, 3000 * MS).exit().finish()
}

#[test]
fn a_finding_has_exact_times_and_both_parties() {
    let diagnosis = diagnose(Options::new(), &stall("main.write"));
    let [finding] = above_info(&diagnosis)[..] else { panic!("{diagnosis:?}") };
    let ms = Duration::from_millis;
    assert_eq!((finding.harm(), finding.span()), (ms(800), ms(1000)..ms(1400)));
    let parties = finding.parties().iter();
    let parties: Vec<_> = parties
        .map(|party| (party.role(), party.location()[0].function(), party.goroutines()))
        .collect();
    assert_eq!(parties, [("cause", "main.write", 1), ("victim", "main.read", 2)]);

    // One goroutine runs for 2.6 s and two for 1 s, on four CPUs for 3 s.
    let runtime = diagnosis.runtime();
    assert_eq!((runtime.gomaxprocs(), runtime.gc_cycles()), (Some(4), 0));
    assert_near(runtime.cpu_busy(), 4.6 / 12.0);
    assert_eq!((runtime.goroutines_at_start(), runtime.goroutines_at_end()), (3, 0));
}

#[test]
fn lesser_waits_for_the_same_lock_do_not_stretch_a_stall() {
    let mut trace = Builder::new(26);
    trace.on(0, 0).status(1, RUNNING).on(1, 0).status(2, RUNNING);
    for (start, length) in [(100, 20), (1000, 400), (2500, 20)] {
        trace.on(0, start * MS).block("sleep", "time.Sleep<main.write");
        trace.on(1, start * MS).block("sync", "sync.(*Mutex).Lock<main.read");
        trace
            .on(0, (start + length) * MS)
            .unblock(1, "")
            .start(1)
            .unblock(2, "sync.(*Mutex).Unlock<main.write");
        trace.on(1, (start + length) * MS).start(2);
    }
    let span = diagnose(Options::new(), &trace.finish()).findings()[0].span();
    assert_eq!(span, Duration::from_millis(1000)..Duration::from_millis(1400));
}

#[test]
fn a_window_and_a_request_narrow_it() {
    let (ms, trace) = (Duration::from_millis, stall("main.write"));
    let part = diagnose(Options::new().from(ms(1100)).to(ms(1300)), &trace);
    assert_eq!((part.duration(), part.findings()[0].harm()), (ms(200), ms(400)));
    assert!(above_info(&diagnose(Options::new().from(ms(1500)), &trace)).is_empty());

    let only = Options::new().filter(Filter::Request, |name| name == "main.receipt");
    let receipt = diagnose(only, &read("planted/shop.trace"));
    assert_eq!(receipt.requests().len(), 1);
    assert!(receipt.findings().iter().all(|finding| !finding.summary().contains("reprice")));
}

#[test]
fn a_hostile_name_stays_short_text() {
    let name = format!("main.\x1b[2J'$(reboot)\n{}", "x".repeat(500));
    let diagnosis = diagnose(Options::new(), &stall(&name));
    let summary = diagnosis.findings()[0].summary().to_owned();
    assert!(summary.contains("reboot") && summary.chars().count() <= 200, "{summary}");
    assert!(!summary.contains('\n') && !text(diagnosis).contains('\x1b'));
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    for path in traces_in(&corpus("faults")).into_iter().chain(traces_in(&corpus("go1.21"))) {
        let [one, many] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            format!("{:?}", pool.install(|| Options::new().diagnose(Input::path(&path))).unwrap())
        });
        assert_eq!(one, many, "{}", path.display());
    }
}

/// Two requests on one goroutine: one from 1 to 11 ms, and one from 12 to 14 ms.
fn two_routes(names: [&str; 2]) -> Vec<u8> {
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(2, RUNNING);
    trace.at(MS).task(1, names[0]).at(11 * MS).end_task(1);
    trace.at(12 * MS).task(2, names[1]).at(14 * MS).end_task(2).finish()
}

#[test]
fn a_window_chooses_requests_and_leaves_their_latency_whole() {
    let window = Options::new().from(Duration::from_millis(4)).to(Duration::from_millis(6));
    let diagnosis = diagnose(window, &two_routes(["slow", "fast"]));
    let [slow] = diagnosis.requests() else { panic!("{:?}", diagnosis.requests()) };
    assert_eq!((slow.name(), slow.max()), ("slow", Some(Duration::from_millis(10))));
    assert_eq!(slow.causes()[0].time(), Duration::from_millis(2));
}

#[test]
fn a_route_is_not_shortened_as_a_function_is() {
    let routes = ["GET /a/list.json", "db/list"];
    let text = text(diagnose(Options::new(), &two_routes(routes)));
    assert!(routes.iter().all(|route| text.contains(&format!("\n{route} "))), "{text}");
}

#[test]
fn a_leak_shows_in_a_window_that_ends_early() {
    let early = Options::new().to(Duration::from_millis(1500));
    let diagnosis = diagnose(early, &read("faults/open-body.trace"));
    // The program leaks one connection every 100 ms.
    let (leak, rates) = (&diagnosis.findings()[0], ["9.", "10 ", "11 "]);
    assert_eq!(leak.kind(), Leak);
    assert!(rates.iter().any(|rate| leak.summary().contains(&format!(", {rate}"))), "{leak:?}");
}

#[test]
fn one_hog_is_one_finding() {
    let diagnosis = diagnose(Options::new(), &crate::support::read("faults/hog.trace"));
    let of_the_hog =
        diagnosis.findings().iter().filter(|one| one.summary().contains("compress keeps"));
    assert_eq!(of_the_hog.count(), 1, "{:#?}", diagnosis.findings());
}

#[test]
fn the_timeline_of_a_server_has_no_times_of_this_trace() {
    let input = || Input::path(corpus("faults/hog.trace"));
    for (input, has_window) in [(input(), true), (input().in_turns(), false)] {
        let diagnoses = Options::new().diagnose(input).unwrap();
        assert_eq!(diagnoses[0].findings()[0].timeline_command().contains("--from"), has_window);
    }
}
