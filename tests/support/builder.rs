//! Writes traces of Go 1.22 and later, event by event, for cases with exact answers.
//!
//! Calls come in the order in which things happened, which gives the sequence numbers. Times
//! are ticks, a nanosecond each unless set otherwise. A stack is written `leaf<caller<root`.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use indexmap::IndexSet;
use prost::encoding::encode_varint;

pub const RUNNABLE: u64 = 1;
pub const RUNNING: u64 = 2;
pub const SYSCALL: u64 = 3;
pub const WAITING: u64 = 4;
/// The thread of the statuses that close a generation.
pub const NO_THREAD: u64 = u64::MAX;
/// What the wall clock reads at each generation's first tick, less that tick.
pub const EPOCH_SECONDS: u64 = 1_700_000_000;

#[derive(Default)]
struct Batch {
    start: u64,
    last: u64,
    bytes: Vec<u8>,
}

pub struct Builder {
    pub bytes: Vec<u8>,
    pub frequency: u64,
    pub generation: u64,
    /// Where each finished generation lies.
    pub extents: Vec<Range<usize>>,
    version: u32,
    threads: BTreeMap<u64, Vec<Batch>>,
    strings: IndexSet<Vec<u8>>,
    stacks: IndexSet<Vec<u8>>,
    functions: IndexSet<Vec<u8>>,
    seqs: HashMap<u64, u64>,
    thread: u64,
    time: u64,
}

pub fn header(version: u32) -> Vec<u8> {
    let mut header = format!("go 1.{version} trace").into_bytes();
    header.resize(16, 0);
    header
}

pub fn record(kind: u8, numbers: &[u64]) -> Vec<u8> {
    let mut bytes = vec![kind];
    numbers.iter().for_each(|&number| encode_varint(number, &mut bytes));
    bytes
}

/// A batch with its size in ten bytes, as the runtime writes it.
pub fn batch(generation: u64, thread: u64, ticks: u64, body: &[u8]) -> Vec<u8> {
    let mut bytes = record(1, &[generation, thread, ticks]);
    bytes.extend(
        (0..10).map(|i| (body.len() as u64 >> (7 * i)) as u8 & 0x7f | if i < 9 { 0x80 } else { 0 }),
    );
    bytes.extend(body);
    bytes
}

impl Builder {
    pub fn new(version: u32) -> Self {
        let (extents, threads, strings, stacks, functions, seqs) = Default::default();
        let (bytes, frequency) = (header(version), 1_000_000_000);
        Self {
            bytes,
            frequency,
            generation: 1,
            extents,
            version,
            threads,
            strings,
            stacks,
            functions,
            seqs,
            thread: 0,
            time: 0,
        }
    }

    /// Sets the thread and the time of the events that follow.
    pub fn on(&mut self, thread: u64, time: u64) -> &mut Self {
        self.thread = thread;
        self.at(time)
    }

    pub fn at(&mut self, time: u64) -> &mut Self {
        self.time = time;
        self
    }

    pub fn event(&mut self, kind: u8, arguments: &[u64]) -> &mut Self {
        let (batches, time) = (self.threads.entry(self.thread).or_default(), self.time);
        if batches.last().is_none_or(|batch| batch.bytes.len() > 65_000 || batch.last > time) {
            batches.push(Batch { start: time, last: time, bytes: Vec::new() });
        }
        let batch = batches.last_mut().unwrap();
        batch.bytes.push(kind);
        encode_varint(time - std::mem::replace(&mut batch.last, time), &mut batch.bytes);
        arguments.iter().for_each(|&argument| encode_varint(argument, &mut batch.bytes));
        self
    }

    pub fn string(&mut self, text: impl AsRef<[u8]>) -> u64 {
        intern(&mut self.strings, text.as_ref())
    }

    pub fn stack(&mut self, stack: impl AsRef<[u8]>) -> u64 {
        intern(&mut self.stacks, stack.as_ref())
    }

    fn next_seq(&mut self, g: u64) -> u64 {
        *self.seqs.entry(g).and_modify(|seq| *seq += 1).or_insert(1)
    }

    pub fn status(&mut self, g: u64, state: u64) -> &mut Self {
        self.event(25, &[g, self.thread, state])
    }

    pub fn status_with_stack(&mut self, g: u64, state: u64, stack: &str) -> &mut Self {
        let stack = self.stack(stack);
        self.event(48, &[g, 999, state, stack])
    }

    pub fn create(&mut self, g: u64, entry: &str, stack: &str) -> &mut Self {
        let arguments = [g, self.stack(entry), self.stack(stack)];
        self.event(14, &arguments)
    }

    /// A C thread calls into Go.
    pub fn create_in_syscall(&mut self, g: u64) -> &mut Self {
        self.seqs.remove(&g);
        self.event(15, &[g])
    }

    pub fn start(&mut self, g: u64) -> &mut Self {
        let seq = self.next_seq(g);
        self.event(16, &[g, seq])
    }

    pub fn exit(&mut self) -> &mut Self {
        self.event(17, &[])
    }

    pub fn exit_in_syscall(&mut self) -> &mut Self {
        self.event(18, &[])
    }

    pub fn preempt(&mut self, stack: &str) -> &mut Self {
        let arguments = [self.string("preempted"), self.stack(stack)];
        self.event(19, &arguments)
    }

    pub fn block(&mut self, reason: &str, stack: impl AsRef<[u8]>) -> &mut Self {
        let arguments = [self.string(reason), self.stack(stack)];
        self.event(20, &arguments)
    }

    pub fn unblock(&mut self, g: u64, stack: &str) -> &mut Self {
        let arguments = [g, self.next_seq(g), self.stack(stack)];
        self.event(21, &arguments)
    }

    pub fn syscall(&mut self, stack: &str) -> &mut Self {
        let stack = self.stack(stack);
        self.event(22, &[1, stack])
    }

    pub fn syscall_end(&mut self) -> &mut Self {
        self.event(23, &[])
    }

    pub fn syscall_end_blocked(&mut self) -> &mut Self {
        self.event(24, &[])
    }

    pub fn task(&mut self, task: u64, name: impl AsRef<[u8]>) -> &mut Self {
        self.subtask(task, 0, name)
    }

    pub fn subtask(&mut self, task: u64, parent: u64, name: impl AsRef<[u8]>) -> &mut Self {
        let name = self.string(name);
        self.event(40, &[task, parent, name, 0])
    }

    pub fn end_task(&mut self, task: u64) -> &mut Self {
        self.event(41, &[task, 0])
    }

    pub fn region(&mut self, task: u64, name: impl AsRef<[u8]>) -> &mut Self {
        let name = self.string(name);
        self.event(42, &[task, name, 0])
    }

    pub fn end_region(&mut self) -> &mut Self {
        self.event(43, &[0, 0, 0])
    }

    /// Writes the generation out. The next one needs a status for each goroutine that it uses.
    pub fn end_generation(&mut self) -> &mut Self {
        let begin = self.bytes.len();
        let threads = std::mem::take(&mut self.threads);
        let mut batches: Vec<_> = threads
            .iter()
            .flat_map(|(id, batches)| batches.iter().map(move |b| (*id, b)))
            .collect();
        let first = batches.iter().map(|(_, batch)| batch.start).min().unwrap_or(self.time);
        // The runtime writes a batch when it is full, so threads interleave.
        if threads.values().all(|batches| batches.is_sorted_by_key(|batch| batch.last)) {
            batches.sort_by_key(|(_, batch)| batch.last);
        }

        let mut clock = record(8, &[self.frequency]);
        if self.version >= 25 {
            clock = [
                vec![50],
                clock,
                record(51, &[0, 0, EPOCH_SECONDS + first / 1_000_000_000, first % 1_000_000_000]),
            ]
            .concat();
        }
        self.bytes.extend(batch(self.generation, NO_THREAD, first, &clock));
        for (thread, events) in batches {
            self.bytes.extend(batch(self.generation, thread, events.start, &events.bytes));
        }
        let stacks = std::mem::take(&mut self.stacks)
            .into_iter()
            .zip(1..)
            .map(|(stack, id)| self.stack_entry(id, &stack))
            .collect();
        self.table(2, stacks);
        let string =
            |(text, id): (Vec<u8>, u64)| [record(5, &[id, text.len() as u64]), text].concat();
        let strings = std::mem::take(&mut self.strings).into_iter().zip(1..).map(string).collect();
        self.table(4, strings);
        if self.version >= 26 {
            self.bytes.push(52);
        }
        self.extents.push(begin..self.bytes.len());
        self.generation += 1;
        self.seqs.clear();
        self
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.end_generation().bytes.clone()
    }

    /// A function's PC and line are its number in this trace.
    fn stack_entry(&mut self, id: u64, stack: &[u8]) -> Vec<u8> {
        let mut numbers = vec![id, 0];
        for function in stack.split(|&byte| byte == b'<') {
            // In a function's name, `‹` stands for the `<` that would divide it.
            let function = match std::str::from_utf8(function) {
                Ok(text) => text.replace('‹', "<").into_bytes(),
                Err(_) => function.to_vec(),
            };
            let number = intern(&mut self.functions, &function);
            numbers.extend([
                0x40_0000 + number,
                self.string(function),
                self.string("app/main.go"),
                number,
            ]);
            numbers[1] += 1;
        }
        record(3, &numbers)
    }

    fn table(&mut self, kind: u8, entries: Vec<Vec<u8>>) {
        let mut bodies = vec![vec![kind]];
        for entry in entries {
            if bodies.last().unwrap().len() + entry.len() > 65_000 {
                bodies.push(vec![kind]);
            }
            bodies.last_mut().unwrap().extend(entry);
        }
        for body in bodies {
            self.bytes.extend(batch(self.generation, NO_THREAD, self.time, &body));
        }
    }
}

fn intern(table: &mut IndexSet<Vec<u8>>, text: &[u8]) -> u64 {
    match table.get_index_of(text) {
        _ if text.is_empty() => 0,
        Some(index) => index as u64 + 1,
        None => table.insert_full(text.to_vec()).0 as u64 + 1,
    }
}
