//! Divides goroutines' lives into the units of work that a diagnosis counts.
//!
//! Only a whole trace tells where its goroutines wait for work. So their blocks go to a temporary
//! file, and are read back once the trace has been measured.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use foldhash::{HashMap, HashSet};

use super::goroutines::Lived;
use super::others::{clipped, id};
use super::{Cut, Each, Record, Unit};
use crate::aggregate::RequestFilter;
use crate::collector::{Part, Setup};
use crate::diagnosis::{WorkKind, WorkMap};
use crate::go_names::Role;
use crate::measure::{Measurements, Measurer, Named, Whole};
use crate::profile::{Resolver, TraceInfo};
use crate::symbols::{NameId, StackId};
use crate::waits::Span;

/// What one timeline has.
pub struct Listed {
    measurements: Measurements,
    notes: Vec<Note>,
}

/// Something about a goroutine that may bear on a unit.
#[derive(Clone, Copy)]
struct Note {
    what: What,
    began_before: bool,
    is_open: bool,
    /// A request's name, or else the entry function.
    name: NameId,
    goroutine: u64,
    start: u64,
    end: u64,
    /// A request's ID, or a block's stack.
    id: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum What {
    /// It comes before all else of its goroutine, and may come again.
    Alive,
    Block,
    Over,
    Request,
    Task,
    Stream,
}

const ALL: [What; 6] =
    [What::Alive, What::Block, What::Over, What::Request, What::Task, What::Stream];

pub fn list(part: &Part, setup: &Setup<'_>, lives: &[Lived]) -> Listed {
    let measurements = Measurer(setup).measure(part);
    let names = measurements.spent.iter().map(|(key, _)| key).map(|(whose, _)| whose.name);
    let measured: HashSet<_> = names.collect();
    let works = |entry| measured.contains(&Named::Goroutines(entry));
    // One that spans timelines may work in another.
    let may_work = |lived: &&Lived| {
        works(lived.entry) || (lived.role != Role::System && !(lived.is_new && lived.is_over))
    };
    let lives = lives.iter().filter(may_work);

    let mut notes: Vec<_> = lives.clone().map(|lived| Note::of_life(What::Alive, lived)).collect();
    let timeline = &*part.timeline;
    for block in timeline.intervals.iter().filter(|block| block.kind.is_block()) {
        let life = &timeline.lives[block.life as usize];
        let may_be_idle = !setup.symbols.facts(block.stack).blocked_on.is_contention();
        if may_be_idle && block.span != Span::Tentative && works(life.entry) {
            notes.push(Note {
                what: What::Block,
                began_before: false,
                is_open: false,
                name: life.entry,
                goroutine: life.id,
                start: timeline.time_of(block.previous),
                end: block.end,
                id: block.stack.0.into(),
            });
        }
    }
    notes.extend(lives.filter(|lived| lived.is_over).map(|lived| Note::of_life(What::Over, lived)));
    notes.extend(requests(part, setup));
    Listed { measurements, notes }
}

fn requests(part: &Part, setup: &Setup<'_>) -> impl Iterator<Item = Note> {
    let mut filter = RequestFilter::new(setup);
    let ended = part.ended_requests_and_streams(setup).map(|(request, ..)| request);
    let kept = ended.filter(move |request| {
        !request.is_main
            && !filter.judge(request).1
            && setup.filters.passes_goroutine(request.entry.or_unknown())
    });
    kept.map(|request| Note {
        what: match () {
            _ if request.is_stream => What::Stream,
            _ if request.is_named_by_task => What::Task,
            _ => What::Request,
        },
        began_before: request.span.began_before(),
        is_open: request.span.is_open(),
        name: request.name.unwrap_or(NameId::UNKNOWN),
        goroutine: request.goroutine,
        start: request.start,
        end: request.end,
        id: request.id,
    })
}

impl Note {
    fn of_life(what: What, lived: &Lived) -> Self {
        let Lived { id: goroutine, entry: name, start, end, began_before, is_open, .. } = *lived;
        Self { what, began_before, is_open, name, goroutine, start, end, id: 0 }
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        let flags = u64::from(self.began_before) << 8 | u64::from(self.is_open) << 9;
        let head = u64::from(self.name.0) << 32 | flags | self.what as u64;
        let words = [head, self.goroutine, self.start, self.end, self.id];
        file.write_all(words.map(u64::to_le_bytes).as_flattened())
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut words = [[0; 8]; 5];
        file.read_exact(words.as_flattened_mut())?;
        let [head, goroutine, start, end, id] = words.map(u64::from_le_bytes);
        Ok(Self {
            what: ALL[usize::from(head as u8)],
            began_before: head >> 8 & 1 == 1,
            is_open: head >> 9 & 1 == 1,
            name: NameId((head >> 32) as u32),
            goroutine,
            start,
            end,
            id,
        })
    }
}

/// The timelines so far.
pub struct Units {
    whole: Whole,
    file: io::Result<BufWriter<File>>,
    notes: usize,
}

impl Units {
    pub fn new() -> Self {
        Self { whole: Whole::default(), file: tempfile::tempfile().map(BufWriter::new), notes: 0 }
    }

    pub fn take(&mut self, setup: &Setup<'_>, Listed { measurements, notes }: Listed) {
        self.whole.add(setup, measurements);
        self.notes += notes.len();
        if let Ok(file) = &mut self.file
            && let Err(error) = notes.iter().try_for_each(|note| note.write(file))
        {
            self.file = Err(error);
        }
    }

    /// Passes on every unit of a trace that has been read to its end.
    pub fn finish(
        self,
        setup: &Setup<'_>,
        (trace, info): (usize, &TraceInfo),
        resolver: &mut Resolver<'_>,
        each: Each<'_>,
    ) -> io::Result<()> {
        let mut file = self.file?.into_inner()?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        let mut divider =
            Divider { map: WorkMap::new(&self.whole, setup, info), busy: HashMap::default() };
        for _ in 0..self.notes {
            let Some((kind, unit)) = divider.take(Note::read(&mut file)?) else { continue };
            let is_kept = unit.id != 0 || setup.filters.passes_goroutine(unit.name);
            let times = clipped(setup.options.clip, unit.start, unit.end);
            let Some((start, duration)) = times.filter(|_| is_kept) else { continue };
            each(Record::Work(&Unit {
                trace,
                kind,
                name: resolver.name(unit.name),
                goroutine: unit.goroutine,
                request: id(unit.id),
                start,
                duration,
                cut: Cut::of(unit.began_before, unit.is_open),
            }));
        }
        Ok(())
    }
}

struct Divider {
    map: WorkMap,
    /// By goroutine, when its unit began, and whether that was before the trace.
    busy: HashMap<u64, (u64, bool)>,
}

impl Divider {
    /// The unit that a note ends, if any.
    fn take(&mut self, note: Note) -> Option<(WorkKind, Note)> {
        let (end, (start, began_before)) = match note.what {
            What::Request | What::Task if self.map.is_long_poll(note.name) => {
                return Some((WorkKind::Stream, note));
            }
            What::Request => return Some((WorkKind::Request, note)),
            What::Task => return Some((WorkKind::Task, note)),
            What::Stream => return Some((WorkKind::Stream, note)),
            What::Alive => {
                self.busy.entry(note.goroutine).or_insert((note.start, note.began_before));
                return None;
            }
            What::Block if self.map.ends_a_unit(note.name, StackId(note.id as u32)) => {
                (note.start, self.busy.insert(note.goroutine, (note.end, false))?)
            }
            What::Block => return None,
            What::Over => (note.end, self.busy.remove(&note.goroutine)?),
        };
        let kind = self.map.kind(note.name).filter(|_| start < end)?;
        Some((kind, Note { start, end, began_before, id: 0, ..note }))
    }
}
