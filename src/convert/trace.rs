//! Converts one trace: replays its generations, joins them in order, and notes its damage.

use std::cell::Cell;

use super::digest::{Digest, Handover, digest};
use super::ordered::ordered;
use super::recorder::{Annotations, Buffer, record};
use crate::aggregate::{Shards, Totals};
use crate::damage::Damage;
use crate::error::Failure;
use crate::generation::{Framed, Generation, Splitter};
use crate::limits;
use crate::options::{Options, ProfileType};
use crate::profile::TraceInfo;
use crate::replay::{Order, Replay};
use crate::symbols::Symbols;
use crate::waits::{Ledger, Sink, Unmatched};
use crate::wire::Version;
use crate::wire::header::HEADER_BYTES;

pub struct Trace<'a, S> {
    options: &'a Options,
    symbols: &'a Symbols,
    ledger: Ledger<'a, S>,
    info: TraceInfo,
    /// The next generation goes on from the last span kept.
    continues: bool,
    buffers: [Buffer; 2],
}

impl<'a, S: Sink> Trace<'a, S> {
    pub fn new(
        options: &'a Options,
        symbols: &'a Symbols,
        version: Version,
        name: &str,
        sink: S,
    ) -> Self {
        let (kept, damage) = Default::default();
        let info = TraceInfo {
            name: name.into(),
            version,
            start_time: None,
            generations: 0,
            kept,
            damage,
        };
        let ledger = Ledger::new(options, symbols, sink);
        Self { options, symbols, ledger, info, continues: false, buffers: Default::default() }
    }

    /// For a sink that cannot take anything back: each generation is checked before it is read.
    pub fn stream(&mut self, splitter: &mut Splitter<'_, '_>) -> Result<(), Failure> {
        while let Some(piece) = next(splitter, self.options)? {
            let digest = match digest(piece, self.options, self.symbols, None) {
                Digest::Linked(generation, linker) => {
                    match Replay::new(&generation, &linker.tables, Order::Windowed).finish(&mut ())
                    {
                        Ok(_) => Digest::Linked(generation, linker),
                        Err(flaw) => Digest::Damage(generation.lost_to(flaw)),
                    }
                }
                other => other,
            };
            self.take(digest, Annotations::Scopes)?;
            if self.options.strict && !self.info.damage.is_empty() {
                break;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(TraceInfo, Vec<Unmatched>, S), Failure> {
        let damage = self.info.damage.first().cloned();
        if self.info.generations == 0 {
            let bare =
                || Damage::truncated("it has a header and nothing else", HEADER_BYTES as u64);
            return Err(Failure::Unusable(damage.unwrap_or_else(bare)));
        }
        if let Some(damage) = damage.filter(|_| self.options.strict) {
            return Err(Failure::Damaged(damage));
        }
        let (selector, sink) = self.ledger.finish();
        Ok((self.info, selector.unmatched(), sink))
    }

    fn take(&mut self, digest: Digest<'_>, annotations: Annotations) -> Result<(), Failure> {
        let Self { ledger, buffers, .. } = self;
        match digest {
            Digest::Tallied(generation, Handover { steps, end }) => {
                ledger.begin_generation(generation.clock.start());
                for slice in steps {
                    ledger.take(&slice, &[]);
                    ledger.end_replay();
                }
                self.keep(&generation, end)
            }
            Digest::Linked(generation, linker) => {
                ledger.begin_generation(generation.clock.start());
                let outcome = record(&generation, &linker, annotations, ledger, buffers);
                generation.chunk.release();
                match outcome {
                    Ok(end) => self.keep(&generation, end),
                    Err(flaw) => self.lose(generation.lost_to(flaw)),
                }
            }
            Digest::Damage(damage) => self.lose(damage),
        }
    }

    fn keep(&mut self, generation: &Generation<'_>, end: u64) -> Result<(), Failure> {
        let TraceInfo { kept, start_time, generations, .. } = &mut self.info;
        let start = generation.clock.start();
        match kept.last_mut() {
            Some(span) if self.continues => span.end = span.end.max(end),
            _ => kept.push(start..end),
        }
        if *generations == 0 {
            *start_time = generation.wall_clock;
        }
        (*generations, self.continues) = (*generations + 1, true);
        if self.ledger.end_generation(end) {
            return Ok(());
        }
        let cause = "a goroutine's status is not what the generation before left";
        self.note(Damage::corrupt(cause, generation.chunk.extent().start))
    }

    /// No wait spans what is lost.
    fn lose(&mut self, damage: Damage) -> Result<(), Failure> {
        self.ledger.break_off();
        self.continues = false;
        self.note(damage)
    }

    fn note(&mut self, damage: Damage) -> Result<(), Failure> {
        let all = &mut self.info.damage;
        if !all.last_mut().is_some_and(|last| last.absorb(&damage)) {
            all.push(damage);
        }
        if all.len() > limits::DAMAGED_PLACES {
            return Err(Failure::Limit(format!(
                "the trace is corrupt in over {} places, which is past the limit; record it again",
                limits::DAMAGED_PLACES
            )));
        }
        Ok(())
    }
}

impl Trace<'_, Totals<'_>> {
    pub fn aggregate(
        &mut self,
        splitter: &mut Splitter<'_, '_>,
        budget: u64,
    ) -> Result<(), Failure> {
        let (options, symbols) = (self.options, self.symbols);
        let annotations = match options.has_type(ProfileType::Wall) {
            _ if options.needs_scopes() => Annotations::Scopes,
            true => Annotations::Edges,
            false => Annotations::None,
        };
        let shards = Shards::new();
        // A generation is likely to leave as much for the ledger as the last one did.
        // Under blame that can be much, so only a few set out before one is back.
        let handover_bytes = Cell::new(if options.blame { budget / 4 } else { 0 });
        ordered(
            budget,
            || next(splitter, options),
            |piece| piece.weight() + handover_bytes.get(),
            |piece| digest(piece, options, symbols, (!options.needs_ledger()).then_some(&shards)),
            |digest| {
                if let Digest::Tallied(_, handover) = &digest {
                    handover_bytes.set(handover.bytes());
                }
                self.take(digest, annotations)
            },
        )?;
        let (selector, totals) = self.ledger.outlets();
        for (site, stat) in
            shards.into_sums().filter(|(site, stat)| selector.admits(site) && stat.count > 0)
        {
            totals.add_sum(&site, stat);
        }
        Ok(())
    }
}

fn next<'a>(
    splitter: &mut Splitter<'_, 'a>,
    options: &Options,
) -> Result<Option<Framed<'a>>, Failure> {
    let piece = splitter.next();
    if let Some(advance) = &options.progress {
        advance(splitter.progress());
    }
    piece
}
