//! Random programs, checked against the truth that their simulation kept.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace2pprof::{Input, Label, Options, ProfileRecord, ProfileType};

use crate::support::simulation::{Shape, Simulation};
use crate::support::{Table, add, convert, corpus, like_go, pprof, stack_of, table_by, traces_in};

/// A simulation has no goroutine of the runtime's, so by default every wait counts.
fn check_go_types(simulation: &Simulation, options: Options, all_waits: bool) {
    let options = options.types(ProfileType::GO).go_compatible(!all_waits);
    for profile in options.convert_all(Input::bytes(&simulation.builder.bytes)).unwrap() {
        assert_eq!(profile.warnings().next(), None);
        assert_eq!(
            table_by(&profile, stack_of),
            simulation.truth(profile.profile_type(), all_waits)
        );
    }
}

fn check_labels(simulation: &Simulation, all_waits: bool) {
    let options = Options::new().types(ProfileType::GO).labels([Label::Task, Label::Region]);
    for profile in options
        .go_compatible(!all_waits)
        .convert_all(Input::bytes(&simulation.builder.bytes))
        .unwrap()
    {
        let mut truth = Table::new();
        for wait in simulation
            .stretches
            .iter()
            .filter(|s| s.kind == profile.profile_type() && (s.counted || all_waits))
        {
            let labels =
                (wait.labels.0.map(|n| format!("t{n}")), wait.labels.1.map(|n| format!("r{n}")));
            add(&mut truth, &format!("{labels:?}"), 1, wait.end - wait.start);
        }
        assert_eq!(
            table_by(&profile, |r| format!("{:?}", (r.label("task"), r.label("region")))),
            truth
        );
    }
}

fn check_wall(simulation: &Simulation) {
    let [summed, kept] = by_both_routes(&simulation.builder.bytes);
    let lived: u64 = simulation.stretches.iter().map(|stretch| stretch.end - stretch.start).sum();
    assert_eq!(summed.values().map(|&(_, nanos)| nanos).sum::<u64>(), lived);
    assert_eq!(summed, kept);
}

/// Wall time as it is summed on the spot, and as it is read from timelines.
fn by_both_routes(bytes: &[u8]) -> [Table; 2] {
    let wall = Options::new().types([ProfileType::Wall]);
    [wall.clone(), wall.labels([Label::Goroutine])]
        .map(|options| table_by(&convert(options, bytes), stack_of))
}

#[test]
fn recorded_wall_time_is_the_same_by_both_routes() {
    let launchers =
        ["work/straggler.trace.zst", "work/hot-lock.trace.zst", "work/serial-stage.trace.zst"]
            .map(corpus);
    let folders = ["go1.11", "go1.21", "go1.22", "go1.26", "planted"].map(corpus);
    for path in folders.iter().flat_map(|folder| traces_in(folder)).chain(launchers) {
        let [summed, kept] = by_both_routes(&std::fs::read(&path).unwrap());
        assert_eq!(summed, kept, "{}", path.display());
    }
}

fn shapes() -> impl Strategy<Value = Shape> {
    let version = prop::sample::select(&[22, 23, 25, 26][..]);
    (any::<u64>(), version, 1..6usize, 2..30usize, 1..6usize, 1..40usize).prop_map(
        |(seed, version, threads, goroutines, generations, pause)| Shape {
            seed,
            version,
            threads,
            goroutines,
            generations,
            pause,
            ..Shape::SMALL
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn summed_and_kept_waits_give_the_true_profiles(shape in shapes(), all_waits: bool) {
        let simulation = Simulation::run(shape);
        check_go_types(&simulation, Options::new(), all_waits);
        check_go_types(&simulation, Options::new().labels([Label::Task]), all_waits);
    }

    #[test]
    fn goroutines_that_stir_once_in_a_generation_or_never_give_the_true_profiles(
        shape in shapes(),
        steps in 3..40usize,
        all_waits: bool,
    ) {
        let simulation = Simulation::run(Shape { steps, generations: 60, ..shape });
        check_go_types(&simulation, Options::new(), all_waits);
    }

    #[test]
    fn waits_have_their_true_tasks_and_regions(shape in shapes(), all_waits: bool) {
        check_labels(&Simulation::run(Shape { annotates: true, ..shape }), all_waits);
    }

    #[test]
    fn wall_time_is_the_sum_of_all_lifetimes(shape in shapes(), annotates: bool) {
        check_wall(&Simulation::run(Shape { annotates, ..shape }));
    }

    #[test]
    fn the_stream_gives_each_true_wait_and_its_waker(shape in shapes()) {
        let simulation = Simulation::run(shape);
        let (mut streamed, mut truth) = (Table::new(), Table::new());
        let describe = |goroutine: u64, start: u128, waker: Option<(u64, &str)>| format!("{goroutine} {start} {waker:?}");
        like_go().for_each_wait(Input::bytes(&simulation.builder.bytes), |wait| {
            let waker = wait.waker().zip(wait.waker_stack().map(|stack| stack[0].function()));
            add(&mut streamed, &describe(wait.goroutine(), wait.start().as_nanos(), waker), 1, wait.duration().as_nanos() as u64);
        }).unwrap();
        for wait in simulation.stretches.iter().filter(|s| s.counted && s.kind == ProfileType::Sync) {
            let waker = wait.waker.map(|(g, stack)| (g as u64 + 2, simulation.stacks[stack].split('<').next().unwrap()));
            add(&mut truth, &describe(wait.goroutine as u64 + 2, wait.start.into(), waker), 1, wait.end - wait.start);
        }
        prop_assert_eq!(streamed, truth);
    }
}

#[test]
fn a_generation_large_enough_to_be_sliced_gives_the_true_profiles() {
    let simulation = Simulation::run(Shape {
        generations: 1,
        steps: 2_200_000,
        goroutines: 300,
        pause: 400,
        annotates: true,
        ..Shape::SMALL
    });
    assert!(simulation.builder.bytes.len() > 9 << 20);
    check_go_types(&simulation, Options::new(), false);
    check_go_types(&simulation, Options::new(), true);

    let many = rayon::ThreadPoolBuilder::new().num_threads(64).build().unwrap();
    many.install(|| check_go_types(&simulation, Options::new(), true));

    check_labels(&simulation, true);
    check_wall(&simulation);
    let blamed = convert(like_go().blame(true), &simulation.builder.bytes);
    let truth: u64 =
        simulation.truth(ProfileType::Sync, false).values().map(|&(_, nanos)| nanos).sum();
    assert_eq!(blamed.total().time().as_nanos(), truth.into());
}

#[test]
fn thousands_of_stacks_give_the_true_profiles_and_longest_waits() {
    let simulation =
        Simulation::run(Shape { stacks: 8000, generations: 2, steps: 40_000, ..Shape::SMALL });
    check_go_types(&simulation, Options::new(), false);
    check_go_types(&simulation, Options::new().labels([Label::Task]), false);

    let mut longest = std::collections::BTreeMap::new();
    for wait in simulation.stretches.iter().filter(|s| s.counted && s.kind == ProfileType::Sync) {
        let known = longest.entry(simulation.stacks[wait.stack].clone()).or_default();
        *known = u128::from(wait.end - wait.start).max(*known);
    }
    let profile = convert(like_go().statistics(true), &simulation.builder.bytes);
    let max = |record: &ProfileRecord| (stack_of(record), record.max().unwrap().as_nanos());
    assert_eq!(longest, profile.records().iter().map(max).collect());
    assert!(longest.len() > 3000);
    let mut written = Table::new();
    for (frames, (count, nanos)) in pprof::decode(&pprof::encode(&profile)).table() {
        let functions: Vec<_> =
            frames.lines().filter_map(|frame| frame.split(' ').next()).collect();
        add(&mut written, &functions.join("<"), count, nanos);
    }
    assert_eq!(written, simulation.truth(ProfileType::Sync, false));
}

#[test]
fn hundreds_of_threads_and_more_goroutines_than_direct_slots_give_the_true_profiles() {
    let shape =
        Shape { threads: 700, goroutines: 30_000, generations: 2, steps: 150_000, ..Shape::SMALL };
    check_go_types(&Simulation::run(shape), Options::new(), false);
}

#[test]
fn the_bytes_are_the_same_at_any_thread_count() {
    let simulation = Simulation::run(Shape { generations: 40, stacks: 200, ..Shape::SMALL });
    for options in
        [Options::new(), Options::new().blame(true).all_waits(true).labels([Label::Reason])]
    {
        let outputs = [1, 2, 7, 7].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| pprof::encode(&convert(options.clone(), &simulation.builder.bytes)))
        });
        assert!(outputs.iter().all(|output| *output == outputs[0]));
    }
}
