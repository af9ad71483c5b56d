//! Finds the generations of one trace from its batch headers, and steps over damage.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::clock::Calendar;
use super::resync::Framing;
use super::scouts::Scouts;
use super::{
    CUT_BEFORE_TABLES, EventBatch, Fingerprint, Framed, Generation, Skip, legacy, resync,
    stray_text,
};
use crate::damage::{Damage, DamageKind, Suspect};
use crate::error::Failure;
use crate::limits;
use crate::source::Feed;
use crate::source::identify::{SAMPLE_BYTES, is_text_byte, why_not_a_trace};
use crate::wire::batch::{self, BatchHeader, Content, END_OF_GENERATION, LONGEST_HEADER, Snapshot};
use crate::wire::header::{HEADER_BYTES, header};
use crate::wire::{Malformed, Version};

/// What the traces that are joined in one input are to each other.
#[derive(Clone, Copy, Default)]
pub struct Joined {
    /// They are added up, so a generation that comes again is passed over.
    pub are_merged: bool,
    /// They were taken from one process in turn, and are one trace with gaps.
    pub are_turns: bool,
}

/// Reads an input's traces in turn, and each as generations and damage.
pub struct Splitter<'a> {
    feed: Feed<'a>,
    scouts: Scouts,
    version: Version,
    at: u64,
    ended: bool,
    is_padded: bool,
    found: VecDeque<Framed<'a>>,
    calendar: Calendar,
    /// The number of the last generation handed on.
    last: Option<u64>,
    /// Generations since then of which a part is lost, so that the rest is of no use.
    spoiled: Vec<u64>,
    /// Where the last generation ended, and its ticks and wall clock at its start.
    previous: Option<(u64, u64, Option<u64>)>,
    /// Where the first text between this trace's batches is, and the length of all of it.
    text: Option<(u64, u64)>,
    joined: Joined,
    /// How many headers have been read, and how many traces begun.
    headers: u64,
    traces: u64,
    /// Where traces are merged, the trace in which each generation came.
    seen: HashMap<Fingerprint, u64>,
}

/// The batches of one generation so far.
#[derive(Default)]
struct Draft {
    start: u64,
    number: Option<u64>,
    count: usize,
    last_header: Option<u64>,
    /// Where its last batch ends.
    end: u64,
    strays: Vec<Range<u64>>,
    /// Of the batches' timestamps that are set.
    earliest: Option<u64>,
    batches: Vec<EventBatch>,
    tables: Vec<Range<u64>>,
    samples: Vec<Range<u64>>,
    has_strings: bool,
    /// The clock batch's timestamp, and what it holds.
    clock: Option<(u64, u64, Option<Snapshot>)>,
}

/// What stands after a draft's last batch.
enum Ending {
    Marker,
    Generation(u64),
    /// The end of the input, or the header of another trace.
    Trace,
    /// No whole batch. It carries a generation's number if its header could be read.
    Broken(Damage, Option<u64>),
}

impl<'a> Splitter<'a> {
    pub fn new(feed: Feed<'a>, joined: Joined) -> Self {
        Self {
            feed,
            scouts: Scouts::default(),
            version: Version::Go126,
            at: 0,
            ended: true,
            is_padded: false,
            found: VecDeque::new(),
            calendar: Calendar::default(),
            last: None,
            spoiled: Vec::new(),
            previous: None,
            text: None,
            joined,
            headers: 0,
            traces: 0,
            seen: HashMap::default(),
        }
    }

    /// Reads the next trace's header, once the last has ended. `None` at the end of the input.
    pub fn next_trace(&mut self) -> Result<Option<Version>, Failure> {
        let feed = &mut self.feed;
        let at = self.at;
        let minor = match feed.window(at, HEADER_BYTES)? {
            [] if at > 0 => return Ok(None),
            bytes => header(bytes),
        };
        let Some(minor) = minor else {
            let sample = feed.window(at, SAMPLE_BYTES)?.to_vec();
            let fault =
                feed.take_fault(sample.len() as u64).filter(|_| sample.len() < HEADER_BYTES);
            return Err(fault.map_or_else(|| why_not_a_trace(&sample), Failure::Unusable));
        };
        self.version = Version::from_minor(minor).ok_or(Failure::UnsupportedVersion(minor, at))?;
        (self.calendar, self.last, self.previous) = Default::default();
        self.traces += 1;
        self.pass_header();
        Ok(Some(self.version))
    }

    fn pass_header(&mut self) {
        (self.spoiled, self.ended, self.is_padded) = Default::default();
        self.headers += 1;
        self.at += HEADER_BYTES as u64;
    }

    /// Fails if the input is a mapped file that has shrunk.
    pub fn check(&self) -> Result<(), Failure> {
        self.feed.check()
    }

    pub fn is_stream(&self) -> bool {
        self.feed.is_stream()
    }

    /// How much more of the input, before decompression, has been framed since the last call.
    pub fn progress(&mut self) -> u64 {
        self.feed.progress(self.at)
    }

    pub fn next(&mut self) -> Result<Option<Framed<'a>>, Failure> {
        while self.found.is_empty() && !self.ended {
            if self.version.is_legacy() {
                self.frame_legacy()?;
            } else {
                self.frame()?;
            }
            if self.ended {
                self.go_on_with_joined()?;
            }
            if self.ended {
                self.found.extend(self.feed.take_fault(self.at).map(Framed::from));
                let text = self.text.take().map(|(at, bytes)| Damage::stray_text(at, bytes));
                self.found.extend(text.map(Framed::from));
            }
        }
        Ok(self.found.pop_front())
    }

    /// At a trace's end, takes the next for a part of it if that is the next turn, or begins with
    /// one of its generations. No wait is then cut where two snapshots overlap.
    fn go_on_with_joined(&mut self) -> Result<(), Failure> {
        let minor = header(self.feed.window(self.at, HEADER_BYTES)?);
        if minor.and_then(Version::from_minor) != Some(self.version) {
            return Ok(());
        }
        if self.joined.are_turns {
            self.last = None;
            self.previous = None;
            self.found.push_back(Framed::Skip(Skip::Gap));
            self.pass_header();
        } else if self.joined.are_merged && !self.version.is_legacy() && self.next_overlaps()? {
            self.pass_header();
        }
        Ok(())
    }

    fn next_overlaps(&mut self) -> Result<bool, Failure> {
        let header_at = self.at;
        self.at += HEADER_BYTES as u64;
        let drafted = self.draft();
        self.at = header_at;
        let Ok((Draft { number: Some(number), start, end, .. }, _)) = drafted else {
            return Ok(false);
        };
        let first = Fingerprint::ahead(number, &mut self.feed, start..end)?;
        Ok(self.seen.get(&first) == Some(&self.traces))
    }

    /// Whether the input has had this generation under an earlier header.
    fn is_repeat(&self, fingerprint: Option<Fingerprint>) -> bool {
        self.headers > 1 && fingerprint.is_some_and(|ours| self.seen.contains_key(&ours))
    }

    fn hand_on(&mut self, generation: Generation<'a>) {
        self.seen.extend(generation.fingerprint.map(|ours| (ours, self.traces)));
        self.found.push_back(Framed::Generation(generation));
    }

    fn frame_legacy(&mut self) -> Result<(), Failure> {
        let mut found = VecDeque::new();
        self.at =
            legacy::frame(&mut self.feed, self.version, self.at, &mut self.calendar, &mut found)?;
        self.ended = true;
        for framed in found {
            let Framed::Generation(generation) = framed else {
                self.found.push_back(framed);
                continue;
            };
            // What follows the tables is no part of the trace.
            let Range { start, end } = generation.chunk.extent();
            let end = generation.tables.last().map_or(end, |run| run.end.clamp(start, end));
            let fingerprint =
                self.joined.are_merged.then(|| Fingerprint::of(0, &generation.chunk, start..end));
            match self.is_repeat(fingerprint) {
                true => self.found.push_back(Framed::Skip(Skip::Repeat)),
                false => self.hand_on(Generation { fingerprint, ..generation }),
            }
        }
        Ok(())
    }

    fn draft(&mut self) -> Result<(Draft, Ending), Failure> {
        let mut draft = Draft { start: self.at, ..Draft::default() };
        loop {
            if let Some(ending) = self.extend(&mut draft)? {
                return Ok((draft, ending));
            }
        }
    }

    fn frame(&mut self) -> Result<(), Failure> {
        let (draft, ending) = self.draft()?;
        for stray in &draft.strays {
            self.text.get_or_insert((stray.start, 0)).1 += stray.end - stray.start;
        }
        match ending {
            Ending::Marker => self.finish(draft, true, false),
            Ending::Generation(next) => {
                let follows = draft.number == Some(next - 1) && self.version < Version::Go126;
                let closed = follows && !draft.batches.is_empty();
                self.finish(draft, closed, false)
            }
            Ending::Trace => {
                self.ended = true;
                self.finish(draft, false, true)
            }
            Ending::Broken(damage, number) => self.recover(draft, damage, number),
        }
    }

    /// Adds the next batch to `draft`, or says why it ends here.
    fn extend(&mut self, draft: &mut Draft) -> Result<Option<Ending>, Failure> {
        let at = self.at;
        let marks_ends = self.version >= Version::Go126 && draft.number.is_some();
        self.scouts.serve(&mut self.feed, at, self.version);
        // One byte first: a live stream has no more until its next generation.
        let Some(&first) = self.feed.window(at, 1)?.first() else { return Ok(Some(Ending::Trace)) };
        let may_end = marks_ends && first == END_OF_GENERATION;
        // The marker reads as the digit 4. After the tables, it is no text.
        if is_text_byte(first)
            && !(may_end && draft.has_strings)
            && let Some(end) = self.end_of_text(first)?
        {
            draft.strays.push(at..end);
            draft.start = if draft.number.is_some() { draft.start } else { end };
            self.at = end;
            return Ok(None);
        }
        if may_end {
            self.at += 1;
            return Ok(Some(Ending::Marker));
        }
        let window = self.feed.window(at, LONGEST_HEADER)?;
        let (body, head) = match batch::batch_header(window, self.version) {
            Ok((rest, head)) => (at + (window.len() - rest.len()) as u64, head),
            Err(_) if header(window).is_some() => return Ok(Some(Ending::Trace)),
            Err(nom::Err::Incomplete(_)) => {
                let damage = Damage::truncated("it ends inside a batch", at + window.len() as u64);
                return Ok(Some(Ending::Broken(damage, None)));
            }
            Err(error) => {
                let damage = Damage::corrupt(Malformed::from(error), at);
                return Ok(Some(Ending::Broken(damage, None)));
            }
        };
        if draft.number.is_some_and(|number| number != head.generation) {
            return Ok(Some(Ending::Generation(head.generation)));
        }
        let end = self.feed.reach(body + head.size)?;
        if end < body + head.size {
            let damage = Damage::truncated("it ends inside a batch", end);
            return Ok(Some(Ending::Broken(damage, Some(head.generation))));
        }
        self.add(draft, head, body..end)?;
        self.at = end;
        Ok(None)
    }

    /// Where the text that begins here with `first` ends, if that is what it is.
    fn end_of_text(&mut self, first: u8) -> Result<Option<u64>, Failure> {
        let end = stray_text::end(&mut self.feed, self.version, self.at)?;
        // A digit alone is a marker, or the type of an experimental batch.
        Ok(end.filter(|&end| end > self.at + 1 || !first.is_ascii_digit()))
    }

    fn add(
        &mut self,
        draft: &mut Draft,
        head: BatchHeader,
        body: Range<u64>,
    ) -> Result<(), Failure> {
        draft.number = Some(head.generation);
        draft.last_header = Some(self.at);
        draft.end = body.end;
        draft.count += 1;
        self.is_padded |= head.padded;
        draft.earliest =
            draft.earliest.into_iter().chain([head.ticks]).filter(|&ticks| ticks > 0).min();
        if draft.count > limits::BATCHES {
            return Err(legacy::too_many_batches(draft.start));
        }
        if self.feed.is_stream() && body.end - draft.start > limits::STREAMED_GENERATION_BYTES {
            return Err(Failure::Limit(format!(
                "the generation at byte offset {} is over the limit of 1 GiB for a stream; \
                 save the trace as an uncompressed file and convert that",
                draft.start
            )));
        }
        match head.content {
            Content::Events => {
                draft.batches.push(EventBatch { thread: head.thread, ticks: head.ticks, body })
            }
            Content::Stacks | Content::Strings => {
                draft.has_strings |= head.content == Content::Strings;
                draft.tables.push(body.start + 1..body.end);
            }
            Content::Clock => {
                let bytes = self.feed.window(body.start, head.size as usize)?;
                if let Ok((_, (frequency, snapshot))) = batch::clock(bytes) {
                    draft.clock = Some((head.ticks, frequency, snapshot));
                }
            }
            Content::Samples => draft.samples.push(body.start + 1..body.end),
            Content::Ignored => {}
        }
        Ok(())
    }

    /// Hands on a draft that ends at `self.at`, or its loss. Only a replay can tell whether
    /// one that looks whole is so.
    fn finish(&mut self, mut draft: Draft, closed: bool, maybe_cut: bool) -> Result<(), Failure> {
        let Some(number) = draft.number else { return Ok(()) };
        let extent = draft.start..self.at;
        let chunk = self.feed.take(extent.clone())?;
        let fingerprint =
            self.joined.are_merged.then(|| Fingerprint::of(number, &chunk, draft.start..draft.end));
        if self.is_repeat(fingerprint) {
            self.found.push_back(Framed::Skip(Skip::Repeat));
            if self.last < Some(number) {
                self.last = Some(number);
                self.found.push_back(Framed::Skip(Skip::Gap));
            }
            return Ok(());
        }
        // As in Go's reader, the earliest batch of any kind begins the generation.
        let starts = draft.batches.iter().map(|batch| batch.ticks);
        let first = starts.clone().chain(draft.earliest).min().unwrap_or(0);
        let last = starts.max().unwrap_or(first);
        let seconds = draft.clock.and_then(|(.., snapshot)| Some(snapshot?.unix_seconds));
        if draft.clock.is_some() && self.is_of_earlier_run(extent.start, first, seconds) {
            let cause =
                Suspect::EarlierRun.of("the end of an earlier run's trace follows this one");
            self.found.push_back(Damage::corrupt(cause, extent.start).losing(extent).into());
            return Ok(());
        }
        let stale = self.last >= Some(number) || self.spoiled.contains(&number);
        let whole = draft.clock.filter(|_| !stale && (closed || draft.has_strings));
        let Some((clock_ticks, frequency, snapshot)) = whole else {
            // A lone batch among another generation's more likely has a damaged number.
            if draft.count > 1 && !stale {
                self.spoiled.push(number);
            }
            let damage = match () {
                () if stale => Damage::corrupt("a generation out of order", extent.start),
                () if maybe_cut => Damage::truncated(CUT_BEFORE_TABLES, extent.end),
                () => Damage::corrupt("a generation that lacks its clock or tables", extent.end),
            };
            self.found.push_back(damage.losing(extent).into());
            return Ok(());
        };

        let (clock, follows) = self.calendar.place(first, last, frequency);
        let gap = match self.last {
            Some(last) if last + 1 != number => {
                Some("generations are missing before this one".into())
            }
            _ => {
                (!follows).then(|| Suspect::ClockJump.of("the clock jumps before this generation"))
            }
        };
        self.found.extend(gap.map(|cause| Damage::corrupt(cause, extent.start).into()));
        let wall_clock = snapshot.and_then(|snapshot| {
            let ticks =
                clock.elapsed(clock_ticks.saturating_add(snapshot.delta)).min(clock.last_ticks());
            SystemTime::UNIX_EPOCH
                .checked_add(Duration::from_secs(snapshot.unix_seconds))?
                .checked_add(Duration::from_nanos(snapshot.nanos))?
                .checked_sub(Duration::from_nanos(clock.nanos(ticks) - clock.start()))
        });

        self.last = Some(number);
        self.previous = Some((extent.end, first, seconds));
        self.spoiled.clear();
        draft.batches.sort_by_key(|batch| batch.thread);
        let Draft { batches, tables, samples, mut strays, end, .. } = draft;
        strays.retain(|stray| stray.start >= extent.start);
        if !strays.is_empty() {
            strays.retain(|stray| stray.start < end);
            strays.push(end..extent.end);
        }
        let last_batch = clock.nanos(clock.elapsed(last).min(clock.last_ticks()));
        let generation = Generation {
            version: self.version,
            chunk,
            batches,
            tables,
            samples,
            clock,
            last_batch,
            wall_clock,
            maybe_cut,
            strays,
            fingerprint,
        };
        self.hand_on(generation);
        Ok(())
    }

    /// Whether a generation that lies beyond a break began before the last one did. A trace that
    /// is written over a longer one leaves that one's end in the file.
    fn is_of_earlier_run(&self, offset: u64, ticks: u64, seconds: Option<u64>) -> bool {
        self.previous.is_some_and(|(end, last_ticks, last_seconds)| {
            let is_older = seconds.zip(last_seconds).is_some_and(|(ours, last)| ours < last);
            offset > end && (ticks < last_ticks || is_older)
        })
    }

    /// Keeps `draft` if the break seems to lie after it, and moves on to the next sound batch.
    fn recover(
        &mut self,
        draft: Draft,
        damage: Damage,
        broken: Option<u64>,
    ) -> Result<(), Failure> {
        let broken_at = self.at;
        let framing = Some(Framing { version: self.version, is_padded: self.is_padded });
        // The last batch's size may be what is wrong, so the search begins inside it.
        let inside = draft.last_header.map_or(0..0, |header| header + 1..broken_at);
        let horizon = broken_at + 2 * limits::BATCH_BYTES;
        let mut near = None;
        for range in [inside, broken_at + 1..horizon] {
            if near.is_none() && !range.is_empty() {
                near = resync::within(&mut self.feed, framing, range)?;
            }
        }
        let continues = |number| number == draft.number;
        let torn =
            near.as_ref().is_some_and(|next| next.at < broken_at || continues(next.generation));
        let lost_from = if torn || continues(broken) {
            self.spoiled.extend(draft.number);
            draft.start
        } else {
            let maybe_cut = near.as_ref().is_none_or(|next| next.generation.is_none());
            self.finish(draft, false, maybe_cut && damage.kind() == DamageKind::Truncated)?;
            broken_at
        };
        let next = match near {
            Some(next) => next,
            None => resync::onward(&mut self.feed, framing, horizon)?,
        };
        let damage = match next.generation {
            Some(_) if damage.kind() == DamageKind::Truncated => {
                Damage::corrupt("a batch that runs past the end of the trace", broken_at)
            }
            None if next.at < broken_at => Damage::truncated("it ends inside a batch", next.at),
            _ => damage,
        };
        self.found.push_back(damage.losing(lost_from..next.at).into());
        self.spoiled.extend(broken);
        self.ended = next.generation.is_none();
        self.at = next.at;
        self.feed.discard(self.at)
    }
}
