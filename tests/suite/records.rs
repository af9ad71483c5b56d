//! The library's stream of all that a trace holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use trace2pprof::{
    Cut, Filter, Goroutine, Input, Label, Options, PauseKind, ProfileType, Reason, Record,
    RecordKind, State, WorkKind,
};

use crate::support::builder::{Builder, RUNNING};
use crate::support::scenes::{MS, go, server, stop, wait};
use crate::support::simulation::{Shape, Simulation};
use crate::support::{corpus, read};

fn each(options: Options, bytes: &[u8], kinds: &[RecordKind], take: impl FnMut(Record<'_>)) {
    options.for_each_record(Input::bytes(bytes), kinds.iter().copied(), take).unwrap();
}

fn millis(start: Duration, duration: Duration) -> (u128, u128) {
    (start.as_millis(), (start + duration).as_millis())
}

fn log<'t>(trace: &'t mut Builder, task: u64, category: &str, message: &[u8]) -> &'t mut Builder {
    let numbers = [task, trace.string(category), trace.string(message), trace.stack("main.handle")];
    trace.event(44, &numbers)
}

/// Two tasks, each with a log, an outer and an inner region, and a subtask. The slow one spans generations.
fn two_tasks() -> Vec<u8> {
    let mut trace = server(2);
    go(&mut trace, 2, 0, "main.handle", "main.main");
    for (task, name, start, length) in [(10, "/fast", 10, 4), (20, "/slow", 100, 400)] {
        trace.at(start * MS).task(task, name);
        log(&mut trace, task, "span", name.as_bytes()).region(task, "load");
        trace.at((start + 1) * MS).region(task, "query");
        wait(
            &mut trace,
            2,
            ("sleep", "time.Sleep<main.query<main.handle"),
            (start + length / 2) * MS,
        );
        if task == 20 {
            trace.end_generation().on(2, (start + length / 2) * MS).status(2, RUNNING);
        }
        trace.end_region().at((start + length - 1) * MS).end_region();
        trace.subtask(task + 1, task, "audit").at((start + length) * MS);
        trace.end_task(task + 1).end_task(task);
    }
    stop(trace.exit(), 600 * MS)
}

#[test]
fn outer_regions_and_subtasks_have_their_own_lengths_and_all_join_by_id() {
    let (mut tasks, mut regions, mut logs, mut sleeps) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut requests = BTreeMap::new();
    each(Options::new().types([ProfileType::Wall]), &two_tasks(), &RecordKind::ALL, |record| {
        match record {
            Record::Task(task) => tasks.push(task.clone()),
            Record::Region(region) => regions.push(region.clone()),
            Record::Log(log) => logs.push(log.clone()),
            Record::Request(request) => {
                _ = requests.insert(request.name().to_owned(), request.id())
            }
            Record::Wait(wait) if wait.reason_kind() == Reason::Sleep => sleeps.push(wait.clone()),
            _ => {}
        }
    });
    let listed: BTreeSet<_> =
        tasks.iter().map(|t| (t.id, t.parent, &*t.name, millis(t.start, t.duration))).collect();
    let expected = [
        (10, None, "/fast", (10, 14)),
        (11, Some(10), "audit", (13, 14)),
        (20, None, "/slow", (100, 500)),
        (21, Some(20), "audit", (499, 500)),
    ];
    assert_eq!(listed, expected.into());
    let listed: Vec<_> =
        regions.iter().map(|r| (&*r.name, r.task, millis(r.start, r.duration))).collect();
    assert_eq!(
        listed,
        [
            ("query", Some(10), (11, 12)),
            ("load", Some(10), (10, 13)),
            ("query", Some(20), (101, 300)),
            ("load", Some(20), (100, 499))
        ]
    );

    let [_, _, query, load] = &regions[..] else { panic!() };
    let slow = Some(requests["/slow"]);
    assert_eq!((query.parent, load.parent, query.request), (Some(load.id), None, slow));
    assert_eq!(
        (sleeps[1].region_id(), sleeps[1].task_id(), sleeps[1].request_id()),
        (Some(query.id), Some(20), slow)
    );
    assert_eq!(sleeps[1].state_kind(), State::Blocked);
    assert_eq!((&*logs[1].message, logs[1].task, logs[1].request), ("/slow", Some(20), slow));
}

#[test]
fn a_request_is_judged_by_its_whole_latency_though_its_records_end_before_it_does() {
    let options =
        || Options::new().types([ProfileType::Wall]).slower_than(Duration::from_millis(350));
    let bytes = two_tasks();
    let mut names = BTreeSet::new();
    let mut waited = Duration::ZERO;
    each(options(), &bytes, &RecordKind::ALL, |record| match record {
        Record::Task(task) => _ = names.insert((task.name.to_string(), task.id)),
        Record::Region(region) => _ = names.insert((region.name.to_string(), region.task.unwrap())),
        Record::Log(log) => _ = names.insert((log.category.to_string(), log.task.unwrap())),
        Record::Wait(wait) => waited += wait.duration(),
        _ => {}
    });
    let expected = [("/slow", 20), ("audit", 21), ("load", 20), ("query", 20), ("span", 20)];
    assert_eq!(names, expected.map(|(name, task)| (name.to_owned(), task)).into());
    assert_eq!(waited, Duration::from_millis(400));
}

#[test]
fn what_the_trace_cuts_says_so() {
    let mut trace = Builder::new(26);
    let old = trace.string("old");
    trace
        .on(1, 0)
        .status(1, RUNNING)
        .at(5 * MS)
        .event(43, &[7, old, 0])
        .end_task(7)
        .event(30, &[1]);
    trace.at(6 * MS).task(8, "open").region(8, "open").event(29, &[2, 0]);
    let name = trace.string("read mem stats");
    trace.at(7 * MS).event(26, &[name, 0]).at(9 * MS).event(27, &[]).at(10 * MS).event(37, &[500]);
    let mut cuts = BTreeMap::new();
    each(Options::new(), &trace.finish(), &RecordKind::ALL[2..8], |record| {
        let (name, times, cut) = match record {
            Record::Task(t) => (format!("task {}", t.name), millis(t.start, t.duration), t.cut),
            Record::Region(r) => (format!("region {}", r.name), millis(r.start, r.duration), r.cut),
            Record::GcCycle(c) => (format!("cycle {}", c.id), millis(c.start, c.duration), c.cut),
            Record::Goroutine(g) => (format!("G{}", g.id), millis(g.start, g.duration), g.cut),
            Record::Pause(p) if p.kind == PauseKind::ReadMemStats => {
                ("pause".into(), millis(p.start, p.duration), p.cut)
            }
            Record::Heap(heap) => return assert_eq!((heap.size, heap.goal), (Some(500), None)),
            other => panic!("{other:?}"),
        };
        cuts.insert(name, (times, cut));
    });
    let before = ((0, 5), Some(Cut::BeforeTrace));
    let open = ((6, 10), Some(Cut::OpenAtEnd));
    let expected = [
        ("G1", ((0, 10), Some(Cut::WholeTrace))),
        ("cycle 1", before),
        ("cycle 2", open),
        ("pause", ((7, 9), None)),
        ("region old", before),
        ("region open", open),
        ("task ", before),
        ("task open", open),
    ];
    assert_eq!(cuts, expected.map(|(name, rest)| (name.to_owned(), rest)).into());
}

#[test]
fn a_stream_in_many_slices_has_each_goroutine_once_and_all_its_time() {
    // Each generation is several megabytes, and so is cut.
    let shape =
        Shape { goroutines: 200, generations: 2, steps: 900_000, annotates: true, ..Shape::SMALL };
    let bytes = Simulation::run(shape).builder.bytes;
    assert!(bytes.len() > 6 << 20);
    let options = || Options::new().types([ProfileType::Wall]);
    let mut ends = BTreeMap::new();
    let mut goroutines = Vec::<Goroutine>::new();
    each(options(), &bytes, &[RecordKind::Waits, RecordKind::Goroutines], |record| match record {
        Record::Wait(wait) => {
            let (end, time) =
                ends.entry(wait.goroutine()).or_insert((wait.start(), Duration::ZERO));
            assert_eq!(*end, wait.start());
            *end += wait.duration();
            *time += wait.duration();
        }
        Record::Goroutine(goroutine) => goroutines.push(goroutine.clone()),
        _ => unreachable!(),
    });
    assert_eq!(goroutines.len(), ends.len());
    for g in &goroutines {
        assert_eq!(
            (g.start + g.duration, g.running + g.runnable + g.syscall + g.blocked),
            ends[&g.id]
        );
    }
    let total: Duration = goroutines.iter().map(|goroutine| goroutine.duration).sum();
    assert_eq!(total, options().convert(Input::bytes(&bytes)).unwrap().total().time());
}

#[test]
fn nothing_comes_of_a_generation_whose_last_slice_is_corrupt() {
    let shape = Shape { generations: 1, steps: 900_000, ..Shape::SMALL };
    let whole = Simulation::run(shape).builder.bytes;
    let mut bytes = whole.clone();
    // An event of no known type, far into the events.
    let at = bytes.len() * 9 / 10;
    bytes[at..at + 64].fill(0x7f);
    let mut count = 0;
    let wall = Options::new().types([ProfileType::Wall]);
    assert!(wall.for_each_wait(Input::bytes(&bytes), |_| count += 1).is_err());
    assert_eq!(count, 0);
    wall.for_each_wait(Input::bytes(&whole), |_| count += 1).unwrap();
    assert!(count > 0);
}

#[test]
fn waits_by_request_add_up_to_the_profile_by_request() {
    for name in ["planted/shop.trace", "go1.21/shop-h2.trace", "faults/slow-queue.trace"] {
        let options = Options::new()
            .types([ProfileType::Wall])
            .labels([Label::Request])
            .filter(Filter::Goroutine, |name| !name.starts_with("runtime."));
        let mut expected = BTreeMap::<_, Duration>::new();
        for record in options.convert(Input::path(corpus(name))).unwrap().records() {
            *expected.entry(record.label("request").map(String::from)).or_default() +=
                record.time();
        }
        let mut streamed = BTreeMap::<_, Duration>::new();
        let add = |wait: &trace2pprof::Wait| {
            *streamed.entry(wait.request().map(String::from)).or_default() += wait.duration()
        };
        options.for_each_wait(Input::bytes(&read(name)), add).unwrap();
        assert_eq!(streamed, expected, "{name}");
    }
}

#[test]
fn a_worker_has_a_unit_for_each_turn_and_main_has_one_for_its_run() {
    let mut trace = server(2);
    go(&mut trace, 2, 0, "main.worker", "main.main");
    for turn in 1..=20 {
        trace.at(turn * 100 * MS - 90 * MS);
        wait(&mut trace, 2, ("chan receive", "runtime.chanrecv2<main.worker"), turn * 100 * MS);
        wait(&mut trace, 2, ("sleep", "time.Sleep<main.job<main.worker"), (turn * 100 + 7) * MS);
    }
    let bytes = stop(trace.at(2010 * MS).exit(), 2500 * MS);
    let mut turns = Vec::new();
    each(Options::new(), &bytes, &[RecordKind::Work], |record| match record {
        Record::Work(unit) if &*unit.name == "main.worker" => {
            assert_eq!((unit.kind, unit.goroutine, unit.cut), (WorkKind::Turn, 2, None));
            turns.push(millis(unit.start, unit.duration));
        }
        _ => {}
    });
    assert_eq!(turns, (0..=20).map(|turn| (turn * 100, turn * 100 + 10)).collect::<Vec<_>>());
}

#[test]
fn the_units_of_real_work_have_the_time_that_the_diagnosis_gives_it() {
    use WorkKind::*;
    for (trace, kind) in [
        ("work/one-worker-fixed.trace.zst", Turn),
        ("work/write-per-row.trace.zst", Exchange),
        ("work/test-sleep.trace.zst", Test),
        ("work/call-per-row.trace.zst", Main),
        ("planted/shop.trace", Request),
        ("planted/tasks.trace", Task),
    ] {
        let bytes = read(trace);
        let diagnosis = Options::new().diagnose(Input::bytes(&bytes)).unwrap().remove(0);
        let work = diagnosis.work().iter().find(|work| work.kind() == kind).unwrap();
        let mut time = Duration::ZERO;
        each(Options::new(), &bytes, &[RecordKind::Work], |record| match record {
            Record::Work(unit) if (unit.kind, &*unit.name) == (kind, work.name()) => {
                time += unit.duration
            }
            _ => {}
        });
        assert!(time.abs_diff(work.time()) <= work.time() / 50, "{trace}: {time:?}, {work:?}");
    }
}

#[test]
fn every_wait_that_names_a_request_joins_to_it_by_id() {
    for trace in ["planted/sleep.trace", "planted/shop.trace", "work/open-stream.trace.zst"] {
        let options = Options::new().types([ProfileType::Wall]).labels([Label::Request]);
        let mut known = BTreeSet::new();
        let mut joined = BTreeSet::new();
        each(options, &read(trace), &RecordKind::ALL, |record| match record {
            Record::Request(request) => _ = known.insert(request.id()),
            Record::Work(unit) => known.extend(unit.request),
            Record::Wait(wait) => {
                assert_eq!(wait.request().is_some(), wait.request_id().is_some(), "{trace}");
                joined.extend(wait.request_id());
            }
            _ => {}
        });
        assert!(!joined.is_empty() && joined.is_subset(&known), "{trace}");
    }
}
