//! Mechanisms that the recorded programs lack, each beside what only looks like it.

use trace2pprof::{Severity, WorkKind};

use crate::support::builder::{Builder, RUNNING};
use crate::support::scenes::*;

const ACCEPT: &str = "internal/poll.(*FD).Accept<net.(*TCPListener).Accept";
const RECEIVE: &str = "runtime.chanrecv1";
const SEND: &str = "runtime.chansend1";
const WRITE: &str = "syscall.write<internal/poll.(*FD).Write<net.(*netFD).Write<net.(*conn).Write";

/// The one finding above info has this severity, points to `function` and says `words`.
fn check(trace: &[u8], severity: Severity, function: &str, words: &str) {
    let diagnosis = diagnose(trace);
    let all: Vec<_> = diagnosis.findings().iter().map(|finding| finding.summary()).collect();
    let [finding] = faults(&diagnosis)[..] else { panic!("{all:#?}") };
    assert_eq!((finding.severity(), place(finding)), (severity, function), "{}", finding.summary());
    assert!(finding.summary().contains(words), "{}", finding.summary());
}

fn check_well(trace: &[u8]) {
    let diagnosis = diagnose(trace);
    assert!(faults(&diagnosis).is_empty(), "{:#?}", faults(&diagnosis));
}

fn command() -> Builder {
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(1, RUNNING).event(9, &[2, 0]);
    trace
}

#[test]
fn a_job_that_computes_for_most_of_each_tick_burns_a_cpu() {
    let ticking = |busy: u64| {
        let mut trace = server(2);
        go(&mut trace, 2, 0, "main.janitor", "main.main");
        for tick in 0..15 {
            trace.at((tick * 200 + busy) * MS).preempt("main.scanAll<main.janitor").start(2);
            let idle = format!("{RECEIVE}<main.janitor");
            wait(&mut trace, 2, ("chan receive", &idle), (tick + 1) * 200 * MS);
        }
        stop(&mut trace, 3000 * MS)
    };
    check(&ticking(160), Severity::Warning, "main.scanAll", "at each tick of janitor");
    check_well(&ticking(10));
}

#[test]
fn a_command_that_waits_long_for_each_answer_differs_from_a_download() {
    let run = |pieces: u64| {
        let mut trace = command();
        trace.syscall(&format!("{WRITE}<main.login<main.main")).syscall_end();
        for piece in 1..=pieces {
            let read = format!("{READ}<main.login<main.main");
            wait(&mut trace, 1, ("network", &read), piece * 2000 * MS / pieces);
        }
        trace.finish()
    };
    check(&run(2), Severity::Warning, "main.login", "waits for the network");
    check_well(&run(400));
}

#[test]
fn a_package_that_speaks_a_protocol_is_named_by_its_caller() {
    let mut trace = command();
    let callers = "acme/wire.(*Conn).Do<main.loadRow<main.main";
    for call in 1..=100 {
        trace.syscall(&format!("{WRITE}<acme/wire.(*Conn).Send<{callers}"));
        trace.at((call - 1) * 10 * MS + 5000).syscall_end();
        let read = format!("{READ}<acme/wire.(*Conn).Recv<{callers}");
        wait(&mut trace, 1, ("network", &read), call * 10 * MS);
    }
    check(&trace.finish(), Severity::Warning, "main.loadRow", "100 network calls in a row");
}

#[test]
fn the_time_of_package_initializers_is_the_run_s() {
    let mut trace = command();
    wait(
        &mut trace,
        1,
        ("sleep", "time.Sleep<acme/db.load<acme/db.init.0<runtime.doInit1"),
        900 * MS,
    );
    wait(&mut trace, 1, ("sleep", "time.Sleep<main.save<main.main"), 1000 * MS);
    let diagnosis = diagnose(&trace.finish());
    let [run] = diagnosis.work() else { panic!("{:?}", diagnosis.work()) };
    assert_eq!((run.kind(), run.time().as_millis()), (WorkKind::Main, 1000));
}

/// In each of six rounds so many tasks wait in `main.await`, until `main.readLoop` gets a message.
fn woken_by_a_reader(tasks: u64) -> Vec<u8> {
    let mut trace = server(2);
    go(&mut trace, 2, 0, "main.readLoop", "main.main");
    for round in 0..6 {
        let waiters = (0..tasks).map(|index| 10 + round * tasks + index);
        for g in waiters.clone() {
            go(&mut trace, g, round * 500 * MS + 1, "main.serve", "main.main").task(g, "/get");
            trace.block("chan receive", format!("{RECEIVE}<main.await<main.serve"));
        }
        let end = (round + 1) * 500 * MS;
        trace.on(2, round * 500 * MS + 2);
        wait(&mut trace, 2, ("network", &format!("{READ}<main.readLoop")), end);
        waiters.clone().for_each(|g| _ = trace.unblock(g, &format!("{SEND}<main.readLoop")));
        waiters.for_each(|g| _ = trace.on(g, end + 1).start(g).end_task(g).exit());
    }
    stop(&mut trace, 3001 * MS)
}

#[test]
fn an_answer_that_a_reader_hands_on_is_the_waiter_s_and_a_broadcast_is_news() {
    check(&woken_by_a_reader(1), Severity::Warning, "main.await", "waits for the network");
    check_well(&woken_by_a_reader(20));
}

#[test]
fn a_shutdown_that_waits_for_idle_connections_is_stuck() {
    let stopping = |ends_accept_loop: bool| {
        let mut trace = command();
        trace.create(2, "main.acceptLoop", "main.main");
        trace.block("chan receive", format!("{RECEIVE}<main.main")).on(2, 1).start(2);
        let accept = format!("{ACCEPT}<main.acceptLoop");
        for g in 10..13 {
            wait(trace.on(2, g * MS), 2, ("network", &accept), (g + 1) * MS);
            trace.create(g, "main.serveClient", "main.acceptLoop").on(g, (g + 1) * MS).start(g);
            trace.block("network", format!("{READ}<main.serveClient"));
        }
        trace.on(2, 14 * MS).block("network", &accept);
        trace.on(1, 500 * MS).unblock(1, "").start(1);
        if ends_accept_loop {
            trace.unblock(2, "net.(*TCPListener).Close<main.stop<main.main");
            trace.on(2, 501 * MS).start(2).exit().on(1, 502 * MS);
        }
        trace.block("sync", "sync.(*WaitGroup).Wait<main.stop<main.main");
        stop(&mut trace, 3000 * MS)
    };
    check(
        &stopping(true),
        Severity::Critical,
        "main.stop",
        "3 goroutines are still blocked reading",
    );
    check_well(&stopping(false));
}

#[test]
fn a_receiver_that_never_finishes_its_job_is_why_senders_are_stuck() {
    let mut trace = server(2);
    let idle = format!("{RECEIVE}<main.writer");
    go(&mut trace, 2, 0, "main.writer", "main.main").block("chan receive", &idle);
    go(&mut trace, 3, 0, "main.plan", "main.main");
    for job in 1..=10 {
        trace.on(3, job * 10 * MS).unblock(2, &format!("{SEND}<main.plan"));
        trace.on(2, job * 10 * MS + 1).start(2);
        if job < 10 {
            trace.block("chan receive", &idle);
        }
    }
    trace.on(3, 110 * MS).block("chan send", format!("{SEND}<main.plan")).on(2, 111 * MS);
    let pause = "time.Sleep<main.saveWithRetry<main.writer";
    for attempt in 2..30 {
        wait(&mut trace, 2, ("sleep", pause), attempt * 100 * MS);
    }
    let trace = stop(trace.block("sleep", pause), 3000 * MS);
    check(&trace, Severity::Critical, "main.saveWithRetry", "nothing receives from plan");
}

/// `main.main` waits for a signal, which comes at 500 ms, and then waits at `next`.
fn signalled(next: (&str, &str)) -> Builder {
    let mut trace = command();
    trace.create(2, "main.acceptLoop", "main.main").create(3, "os/signal.loop", "main.main");
    trace.block("chan receive", format!("{RECEIVE}<main.main"));
    trace.on(2, 1).start(2).block("network", format!("{ACCEPT}<main.acceptLoop"));
    trace.on(3, 500 * MS).start(3).unblock(1, "os/signal.process<os/signal.loop").exit();
    trace.on(1, 501 * MS).start(1).block(next.0, next.1);
    trace
}

#[test]
fn a_signal_begins_a_shutdown_unless_main_goes_back_to_its_wait() {
    let mut stopping = signalled(("sync", "sync.(*WaitGroup).Wait<main.stop<main.main"));
    check(
        &stop(&mut stopping, 3000 * MS),
        Severity::Critical,
        "main.stop",
        "still blocked in Accept",
    );
    let mut reloaded = signalled(("chan receive", &format!("{RECEIVE}<main.main")));
    check_well(&stop(&mut reloaded, 3000 * MS));
}

#[test]
fn goroutines_that_poll_with_a_short_sleep_burn_a_cpu() {
    let polling = |period: u64| {
        let mut trace = server(2);
        for g in 2..12 {
            go(&mut trace, g, 0, "main.watch", "main.main");
            for nap in 0..1000 * MS / period {
                let sleep = ("sleep", "time.Sleep<main.watch");
                trace.at(nap * period + 2000).block(sleep.0, sleep.1);
                trace
                    .at((nap + 1) * period - 50_000)
                    .unblock(g, "")
                    .at((nap + 1) * period)
                    .start(g);
            }
            trace.block("sleep", "time.Sleep<main.watch");
        }
        stop(&mut trace, 1000 * MS)
    };
    check(&polling(MS), Severity::Warning, "main.watch", "waking 10000 times a second");
    check_well(&polling(100 * MS));
}

#[test]
fn calls_that_several_goroutines_make_at_once_are_no_fault() {
    let fetching = |workers: u64| {
        let mut trace = command();
        (0..workers).for_each(|index| _ = trace.create(2 + index, "main.fetchAll", "main.main"));
        trace.block("sync", "sync.(*WaitGroup).Wait<main.main");
        for g in 2..2 + workers {
            trace.on(g, 1).start(g);
            for call in 1..=50 {
                trace.syscall(&format!("{WRITE}<main.fetch<main.fetchAll"));
                trace.at((call - 1) * 10 * MS + 5000).syscall_end();
                let read = format!("{READ}<main.fetch<main.fetchAll");
                wait(&mut trace, g, ("network", &read), call * 10 * MS + g);
            }
            if g == 1 + workers {
                trace.unblock(1, "sync.(*WaitGroup).Done<main.fetchAll");
            }
            trace.exit();
        }
        trace.on(1, 501 * MS).start(1).finish()
    };
    check(&fetching(1), Severity::Warning, "main.fetch", "50 network calls in a row");
    check_well(&fetching(8));
}

#[test]
fn a_command_that_computes_on_one_cpu_for_seconds_leaves_the_other_idle() {
    let computing = |nanos: u64| {
        let mut trace = command();
        for slice in 1..=nanos / (10 * MS) {
            trace.at(slice * 10 * MS).preempt("main.resolve<main.main").start(1);
        }
        trace.finish()
    };
    check(&computing(3000 * MS), Severity::Warning, "main.resolve", "the other CPUs are idle");
    check_well(&computing(800 * MS));
}

#[test]
fn a_main_goroutine_whose_loops_have_ended_is_stuck_on_the_one_that_has_not() {
    let running = |ends_a_loop: bool| {
        let mut trace = command();
        let group = format!("{RECEIVE}<main.runGroup<main.main");
        trace.at(1).create(2, "main.poll", "main.runGroup<main.main");
        trace
            .create(3, "main.awaitSignal", "main.runGroup<main.main")
            .block("chan receive", &group);
        trace.on(3, 2).start(3).block("chan receive", format!("{RECEIVE}<main.awaitSignal"));
        trace.on(2, 2).start(2);
        for tick in 1..=10 {
            wait(&mut trace, 2, ("select", "runtime.selectgo<main.poll"), tick * 50 * MS);
        }
        if ends_a_loop {
            trace.unblock(1, &format!("{SEND}<main.poll")).exit();
            trace.on(1, 501 * MS).start(1).block("chan receive", &group);
        } else {
            trace.block("select", "runtime.selectgo<main.poll");
        }
        stop(&mut trace, 3000 * MS)
    };
    check(&running(true), Severity::Critical, "main.runGroup", "receive in awaitSignal");
    check_well(&running(false));
}

#[test]
fn a_shutdown_that_waits_for_a_read_s_deadline_is_slow() {
    let stopping = |nanos: u64| {
        let mut trace = command();
        trace.create(2, "main.acceptLoop", "main.main").create(3, "os/signal.loop", "main.main");
        trace.block("chan receive", format!("{RECEIVE}<main.main")).on(2, 1).start(2);
        wait(&mut trace, 2, ("network", &format!("{ACCEPT}<main.acceptLoop")), MS);
        trace.create(4, "main.serveClient", "main.acceptLoop").exit().on(4, 2 * MS).start(4);
        let read = format!("{READ}<main.serveClient");
        (1..10).for_each(|turn| _ = wait(&mut trace, 4, ("network", &read), turn * 10 * MS));
        trace.block("network", &read);
        trace.on(3, 500 * MS).start(3).unblock(1, "os/signal.process<os/signal.loop").exit();
        trace.on(1, 501 * MS).start(1).block("sync", "sync.(*WaitGroup).Wait<main.stop<main.main");
        trace.on(4, 501 * MS + nanos).unblock(4, "").start(4);
        trace.unblock(1, "sync.(*WaitGroup).Done<main.serveClient").exit();
        trace.on(1, 502 * MS + nanos).start(1).finish()
    };
    check(&stopping(2000 * MS), Severity::Warning, "main.serveClient", "stop waits in a shutdown");
    check_well(&stopping(5 * MS));
}

#[test]
fn a_goroutine_that_computes_far_longer_than_its_kind_runs_away() {
    let parsing = |until: u64| {
        let mut trace = server(2);
        for g in 10..30 {
            go(&mut trace, g, g * MS, "main.handle", "main.main");
            trace.at(g * MS + 1000).preempt("main.parse<main.handle").start(g).exit();
        }
        go(&mut trace, 30, (3000 - until) * MS, "main.handle", "main.main");
        for time in (3000 - until..3000).step_by(10) {
            trace.at((time + 10) * MS).preempt("main.parse<main.handle").start(30);
        }
        stop(&mut trace, 3001 * MS)
    };
    check(&parsing(2900), Severity::Warning, "main.parse", "computes without end in 1 goroutine");
    check_well(&parsing(800));
}

#[test]
fn a_slow_step_in_each_test_is_a_fault_unless_they_overlap() {
    let testing = |step: u64| {
        let mut trace = command();
        trace.block("chan receive", format!("{RECEIVE}<testing.(*T).Run<main.main"));
        for index in 0..8 {
            let g = 10 + index;
            let stack = format!("{READ}<acme/db.migrate<acme/db.Test{index}<testing.tRunner");
            go(&mut trace, g, index * step + 1, "testing.tRunner", "testing.(*T).Run<main.main");
            wait(&mut trace, g, ("network", &stack), index * step + 300 * MS).exit();
        }
        trace.on(1, 7 * step + 301 * MS).unblock(1, "").start(1).finish()
    };
    check(&testing(301 * MS), Severity::Warning, "acme/db.migrate", "in each of 8 tests");
    check_well(&testing(0));
}

#[test]
fn a_slow_subscriber_holds_a_running_program_back() {
    let publishing = |is_whole_run: bool| {
        let mut trace = command();
        trace.at(1).create(2, "main.index", "main.main").on(2, 2).start(2);
        for block in 1..=100 {
            let publish = format!("{SEND}<main.publish<main.main");
            trace.on(1, (block - 1) * 30 * MS + 3000).block("chan send", publish);
            trace
                .on(2, (block - 1) * 30 * MS + 3000)
                .syscall(&format!("{WRITE}<main.commit<main.index"));
            trace.at((block - 1) * 30 * MS + 8000).syscall_end();
            wait(
                &mut trace,
                2,
                ("network", &format!("{READ}<main.commit<main.index")),
                block * 30 * MS,
            );
            trace.unblock(1, &format!("{RECEIVE}<main.index")).on(1, block * 30 * MS + 1).start(1);
        }
        if is_whole_run {
            trace.finish()
        } else {
            stop(trace.block("chan send", format!("{SEND}<main.publish<main.main")), 3001 * MS)
        }
    };
    check(&publishing(false), Severity::Warning, "main.index", "keeps a channel full");
    let whole = diagnose(&publishing(true));
    assert!(
        whole.findings().iter().all(|finding| !finding.summary().contains("keeps a channel full"))
    );
}

#[test]
fn goroutines_that_wait_all_through_the_trace_are_not_called_busy() {
    let mut trace = server(2);
    let stack = format!("{RECEIVE}<{}main.session", "main.next<".repeat(20));
    for g in 10..40 {
        go(&mut trace, g, 0, "main.session", "main.main").block("chan receive", &stack);
    }
    let diagnosis = diagnose(&stop(&mut trace, 900 * MS));
    let all: Vec<_> = diagnosis.findings().iter().map(|finding| finding.summary()).collect();
    assert!(!all.is_empty() && all.iter().all(|words| !words.contains("never idle")), "{all:#?}");
}
