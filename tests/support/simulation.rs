//! A random program under a random scheduler, which writes its trace and keeps the truth.

use trace2pprof::ProfileType;

use super::builder::{Builder, NO_THREAD, RUNNABLE, RUNNING, SYSCALL, WAITING};
use super::{Random, Table, add};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub seed: u64,
    pub version: u32,
    pub threads: usize,
    pub goroutines: usize,
    pub stacks: usize,
    pub generations: usize,
    /// In each generation.
    pub steps: usize,
    /// The longest pause between events, in nanoseconds.
    pub pause: usize,
    /// Goroutines begin and end tasks and regions.
    pub annotates: bool,
}

impl Shape {
    pub const SMALL: Self = Self {
        seed: 1,
        version: 26,
        threads: 3,
        goroutines: 12,
        stacks: 6,
        generations: 4,
        steps: 400,
        pause: 50,
        annotates: false,
    };
}

/// A stretch of a goroutine's life, as it really was.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub goroutine: usize,
    /// `Wall` for running and for sleep.
    pub kind: ProfileType,
    pub start: u64,
    pub end: u64,
    /// Where Go's profile counts it: an index into `Simulation::stacks`.
    pub stack: usize,
    /// The goroutine that ended it, and its stack.
    pub waker: Option<(usize, usize)>,
    /// It came after a first run, and ended.
    pub counted: bool,
    /// The innermost task and region as it began, each by the number in its name.
    pub labels: (Option<usize>, Option<usize>),
}

struct Goroutine {
    state: u64,
    ran: bool,
    has_status: bool,
    open: Stretch,
    /// Each task that it came into, and how many regions must stay open for it to be in it.
    tasks: Vec<(usize, usize)>,
    regions: Vec<usize>,
}

pub struct Simulation {
    pub builder: Builder,
    pub stacks: Vec<String>,
    /// In the order in which they ended.
    pub stretches: Vec<Stretch>,
    goroutines: Vec<Goroutine>,
    current: Vec<Option<usize>>,
    runnable: Vec<usize>,
    waiting: Vec<usize>,
    /// The tasks that have not ended, and how many have begun.
    tasks: (Vec<usize>, usize),
    random: Random,
    now: u64,
}

const REASONS: [(&str, ProfileType); 5] = [
    ("sync", ProfileType::Sync),
    ("chan receive", ProfileType::Sync),
    ("select", ProfileType::Sync),
    ("network", ProfileType::Net),
    ("sleep", ProfileType::Wall),
];

impl Simulation {
    pub fn run(shape: Shape) -> Self {
        let stack = |index| format!("main.f{index}<main.caller{}<main.worker", index % 7);
        let mut this = Self {
            builder: Builder::new(shape.version),
            stacks: ["[no stack]".to_owned()]
                .into_iter()
                .chain((0..shape.stacks).map(stack))
                .collect(),
            stretches: Vec::new(),
            goroutines: Vec::new(),
            current: vec![None; shape.threads],
            runnable: Vec::new(),
            waiting: Vec::new(),
            tasks: (Vec::new(), 0),
            random: Random(shape.seed),
            now: 0,
        };
        let mut thread = 0;
        for _ in 0..shape.generations {
            for _ in 0..shape.steps {
                if this.random.below(8) == 0 {
                    thread = this.random.below(shape.threads);
                }
                if !this.goroutines.is_empty() {
                    this.now += this.random.below(shape.pause) as u64;
                }
                this.builder.on(thread as u64, this.now);
                match this.current[thread]
                    .filter(|&g| shape.annotates && this.goroutines[g].state == RUNNING)
                {
                    Some(g) if this.random.below(3) == 0 => this.annotate(thread, g),
                    _ => this.step(thread, shape.goroutines),
                }
            }
            this.end_generation();
        }
        let open = this.goroutines.iter().filter(|g| g.state != 0).map(|g| Stretch {
            end: this.now,
            counted: false,
            ..g.open
        });
        this.stretches.extend(open.collect::<Vec<_>>());
        this
    }

    /// The profile of this type, as Go's tool counts or with all waits.
    pub fn truth(&self, kind: ProfileType, all_waits: bool) -> Table {
        let mut table = Table::new();
        for stretch in self.stretches.iter().filter(|s| s.kind == kind && (s.counted || all_waits))
        {
            add(&mut table, &self.stacks[stretch.stack], 1, stretch.end - stretch.start);
        }
        table
    }

    fn step(&mut self, thread: usize, most: usize) {
        let stack = 1 + self.random.below(self.stacks.len() - 1);
        let (text, choice) = (self.stacks[stack].clone(), self.random.below(20));
        let Some(g) = self.current[thread] else {
            return match self.pick(RUNNABLE).filter(|_| choice > 0) {
                Some(g) => {
                    self.builder.start(id(g));
                    self.turn(g, RUNNING, ProfileType::Wall, 0, None);
                    self.current[thread] = Some(g);
                }
                None if self.waiting.is_empty() => self.create(0, None),
                None => self.wake(None),
            };
        };
        self.announce(g);
        let alive = self.runnable.len() + self.waiting.len();
        let (state, kind, stack) = match (self.goroutines[g].state, choice) {
            (SYSCALL, ..5) => {
                (self.builder.syscall_end_blocked(), (RUNNABLE, ProfileType::Sched, 0)).1
            }
            (SYSCALL, _) => (self.builder.syscall_end(), (RUNNING, ProfileType::Wall, 0)).1,
            (_, ..2) if alive < most => return self.create(stack, Some(g)),
            (_, ..9) if !self.waiting.is_empty() => return self.wake(Some((g, stack))),
            (_, 9) => (self.builder.exit(), (0, ProfileType::Wall, 0)).1,
            (_, 10) => (self.builder.preempt(&text), (RUNNABLE, ProfileType::Sched, stack)).1,
            (_, 11 | 12) => (self.builder.syscall(&text), (SYSCALL, ProfileType::Syscall, stack)).1,
            _ => {
                let (reason, kind) = REASONS[stack % REASONS.len()];
                (self.builder.block(reason, &text), (WAITING, kind, stack)).1
            }
        };
        self.turn(g, state, kind, stack, None);
        self.current[thread] = [RUNNING, SYSCALL].contains(&state).then_some(g);
    }

    fn create(&mut self, stack: usize, creator: Option<usize>) {
        let inherited = creator.iter().flat_map(|&g| &self.goroutines[g].tasks);
        let (tasks, regions) = (inherited.map(|&(task, _)| (task, 0)).collect(), Vec::new());
        let g = self.goroutines.len();
        self.builder.create(
            id(g),
            "main.worker",
            if stack == 0 { "" } else { &self.stacks[stack] },
        );
        let open = Stretch {
            goroutine: g,
            kind: ProfileType::Sched,
            start: self.now,
            end: 0,
            stack,
            waker: None,
            counted: false,
            labels: (None, None),
        };
        self.goroutines.push(Goroutine {
            state: RUNNABLE,
            ran: false,
            has_status: true,
            open,
            tasks,
            regions,
        });
        self.goroutines[g].open.labels = self.labels(g);
        self.runnable.push(g);
    }

    fn annotate(&mut self, thread: usize, g: usize) {
        self.announce(g);
        // No wait begins at the very moment at which another goroutine ends its task.
        self.now += 1;
        self.builder.on(thread as u64, self.now);
        let ((open, begun), goroutine) = (&mut self.tasks, &mut self.goroutines[g]);
        let some = open.get(self.random.below(2 * open.len() + 1)).copied();
        match (self.random.below(6), some) {
            (0, _) if open.len() < 6 => {
                *begun += 1;
                self.builder.task(*begun as u64, format!("t{}", *begun % 5));
                open.push(*begun);
                goroutine.tasks.push((*begun, 0));
            }
            (1 | 2, Some(task)) => {
                self.builder.end_task(task as u64);
                open.retain(|&other| other != task);
            }
            (3, task) => {
                goroutine.regions.push(self.random.below(4));
                self.builder.region(
                    task.unwrap_or(0) as u64,
                    format!("r{}", goroutine.regions.last().unwrap()),
                );
                goroutine.tasks.extend(task.map(|task| (task, goroutine.regions.len())));
            }
            _ => {
                self.builder.end_region();
                goroutine.regions.pop();
                goroutine.tasks.retain(|&(_, depth)| depth <= goroutine.regions.len());
            }
        }
    }

    fn labels(&mut self, g: usize) -> (Option<usize>, Option<usize>) {
        let Goroutine { tasks, regions, .. } = &mut self.goroutines[g];
        tasks.retain(|(task, _)| self.tasks.0.contains(task));
        (tasks.last().map(|(task, _)| task % 5), regions.last().copied())
    }

    fn wake(&mut self, waker: Option<(usize, usize)>) {
        let (g, stack) = (self.pick(WAITING).unwrap(), waker.map_or(0, |(_, stack)| stack));
        self.builder.unblock(id(g), if stack == 0 { "" } else { &self.stacks[stack] });
        self.turn(g, RUNNABLE, ProfileType::Sched, stack, waker);
    }

    /// Chooses a goroutine in this state, which `turn` will then take off its list.
    fn pick(&mut self, state: u64) -> Option<usize> {
        let list = if state == RUNNABLE { &mut self.runnable } else { &mut self.waiting };
        let last = list.len().checked_sub(1)?;
        list.swap(self.random.below(last + 1), last);
        let g = list[last];
        self.announce(g);
        Some(g)
    }

    fn announce(&mut self, g: usize) {
        if !std::mem::replace(&mut self.goroutines[g].has_status, true) {
            self.builder.status(id(g), self.goroutines[g].state);
        }
    }

    fn turn(
        &mut self,
        g: usize,
        state: u64,
        kind: ProfileType,
        stack: usize,
        waker: Option<(usize, usize)>,
    ) {
        let labels = self.labels(g);
        let goroutine = &mut self.goroutines[g];
        let next = Stretch { kind, start: self.now, stack, labels, ..goroutine.open };
        self.stretches.push(Stretch {
            end: self.now,
            waker,
            counted: goroutine.ran,
            ..goroutine.open
        });
        match goroutine.state {
            RUNNABLE => drop(self.runnable.pop()),
            WAITING => drop(self.waiting.pop()),
            _ => {}
        }
        match state {
            RUNNABLE => self.runnable.push(g),
            WAITING => self.waiting.push(g),
            _ => {}
        }
        (goroutine.open, goroutine.state) = (next, state);
        goroutine.ran |= state == RUNNING;
    }

    fn end_generation(&mut self) {
        let on_threads =
            (0..).zip(self.current.clone()).filter_map(|(thread, g)| Some((thread, g?)));
        let parked = self.runnable.iter().chain(&self.waiting).map(|&g| (NO_THREAD, g));
        let alive: Vec<_> = on_threads.chain(parked).collect();
        for &(thread, g) in &alive {
            self.builder.on(thread, self.now);
            self.announce(g);
            self.goroutines[g].has_status = false;
        }
        self.builder.end_generation();
    }
}

fn id(g: usize) -> u64 {
    g as u64 + 2
}
