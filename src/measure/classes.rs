//! Sorts the time of the program's goroutines into classes, and picks the stretches of each that get walked.

use foldhash::HashMap;

use super::subsampler::{Pick, Subsampler, bits_of};
use crate::collector::Part;
use crate::go_names::{self, Role};
use crate::libraries::{BlockedOn, Serving, is_in_table};
use crate::options::Clip;
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::waits::{Kind, Life, Target, Timeline, is_launcher};

/// With very many classes, each gets few picks once there is one for every so many intervals, beside
/// a first so many for each that a class would get.
const INTERVALS_PER_PICK: usize = 64;
const FIRST_CLASSES: usize = 64;

/// A stretch of one goroutine's own time that is to be walked. Its pick's index is that of the
/// interval which ends it, or for a run, of any that follows with a stack.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub entry: NameId,
    pub class: u32,
    pub end: u64,
    /// What names its running where nothing else does, or `NONE` for its entry function.
    pub root: StackId,
    pub pick: Pick,
}

/// The time of one kind of goroutine under one of the program's frames.
struct Class {
    entry: NameId,
    root: StackId,
    /// Of runs that a stack follows, waits for a CPU, other waits, and runs that none follows.
    subsamplers: [Subsampler; 4],
}

const RUN: usize = 0;
const LAST_RUN: usize = 3;

pub struct Classes<'p> {
    timeline: &'p Timeline,
    symbols: &'p Symbols,
    window: Clip,
    bits: u32,
    most_picks: usize,
    classes: Vec<Class>,
    numbers: HashMap<(NameId, FrameId), u32>,
    /// By entry function: its class, or `None` if it is a launcher.
    by_entry: Memo<Option<u32>>,
    stretches: Vec<Stretch>,
}

impl<'p> Classes<'p> {
    /// That of requests, which are walked whole, and of goroutines that run none of the program's code.
    pub const UNMEASURED: u32 = 0;

    pub fn new(part: &'p Part, symbols: &'p Symbols, window: Clip) -> Self {
        let bits = bits_of(part);
        let unmeasured =
            Class { entry: NameId::NONE, root: StackId::NONE, subsamplers: [Subsampler::NEVER; 4] };
        Self {
            timeline: &part.timeline,
            symbols,
            window,
            bits,
            most_picks: part.timeline.intervals.len() / INTERVALS_PER_PICK
                + (FIRST_CLASSES << bits),
            classes: vec![unmeasured],
            numbers: HashMap::default(),
            by_entry: Memo::default(),
            stretches: Vec::new(),
        }
    }

    /// `None` if the stack does not show what kind of goroutine has it.
    pub fn of_stack(&mut self, stack: StackId) -> Option<u32> {
        let facts = self.symbols.facts(stack);
        match () {
            _ if facts.is_tracing || facts.serving != Serving::No => Some(Self::UNMEASURED),
            _ if !facts.shows_entry() => None,
            _ if facts.is_of_a_library || facts.tends_connections => Some(Self::UNMEASURED),
            _ if !facts.has_program || facts.role_on(facts.role) == Role::System => {
                Some(Self::UNMEASURED)
            }
            _ => Some(self.number(facts.entry, facts.first_user_frame, StackId::NONE)),
        }
    }

    #[inline(never)]
    pub fn of_life(&mut self, life: u32) -> u32 {
        let symbols = self.symbols;
        let Life { entry, origin, .. } = self.timeline.lives[life as usize];
        let mut by_entry = std::mem::take(&mut self.by_entry);
        let class = by_entry.get(entry.0, || {
            let name = symbols.name(entry);
            match () {
                _ if is_launcher(symbols, entry) => None,
                _ if is_in_table(&name) => Some(Self::UNMEASURED),
                _ if go_names::is_program(&name) && Serving::of_entry(&name) == Serving::No => {
                    Some(self.number(entry, FrameId::NONE, StackId::NONE))
                }
                _ => Some(Self::UNMEASURED),
            }
        });
        self.by_entry = by_entry;
        class.unwrap_or_else(|| match symbols.facts(origin) {
            creator if creator.has_program => self.number(entry, creator.first_user_frame, origin),
            _ => Self::UNMEASURED,
        })
    }

    fn number(&mut self, entry: NameId, frame: FrameId, root: StackId) -> u32 {
        *self.numbers.entry((entry, frame)).or_insert_with(|| {
            self.classes.push(Class { entry, root, subsamplers: [Subsampler::NEW; 4] });
            self.classes.len() as u32 - 1
        })
    }

    /// Takes the lengths of an interval that is no run, and of the run before it.
    #[inline(always)]
    pub fn add(&mut self, class: u32, index: u32, kind: Kind, [run, nanos]: [u64; 2]) {
        self.offer(class, RUN, index, run);
        self.offer(class, 1 + usize::from(kind != Kind::Sched), index, nanos);
    }

    pub fn add_last_run(&mut self, class: u32, life: u32, nanos: u64) {
        if let Target::Interval(index) = self.timeline.lives[life as usize].last.target()
            && class != Self::UNMEASURED
        {
            self.offer(class, LAST_RUN, index as u32, nanos);
        }
    }

    #[inline(always)]
    fn offer(&mut self, class: u32, part: usize, index: u32, nanos: u64) {
        if self.classes[class as usize].subsamplers[part].is_due(index, nanos) {
            self.pick(class, part, index, nanos);
        }
    }

    #[inline(never)]
    fn pick(&mut self, class: u32, part: usize, index: u32, nanos: u64) {
        let bits = if self.stretches.len() < self.most_picks { self.bits } else { 0 };
        let pick = self.classes[class as usize].subsamplers[part].pick(index, nanos, bits);
        self.push(class, part, pick);
    }

    fn push(&mut self, class: u32, part: usize, pick: Pick) {
        let interval = &self.timeline.intervals[pick.index as usize];
        // A wait that ends in a trace's first generation has no stack. Unless its waker shows contention, it may be for work.
        if part != RUN
            && interval.kind == Kind::Unknown
            && self.symbols.facts(interval.waker_stack).opens == BlockedOn::None
        {
            return;
        }
        let end = if part == RUN { self.timeline.time_of(interval.previous) } else { interval.end };
        let Class { entry, root, .. } = self.classes[class as usize];
        let end = end.min(self.window.to).max(pick.nanos);
        self.stretches.push(Stretch { entry, class: 4 * class + part as u32, end, root, pick });
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        for class in 1..self.classes.len() {
            for part in 0..4 {
                if let Some(pick) = self.classes[class].subsamplers[part].rest() {
                    self.push(class as u32, part, pick);
                }
            }
        }
        self.stretches
    }
}
