//! Notes which of a trace's time is kept, and where it is damaged.

use crate::damage::Damage;
use crate::error::Failure;
use crate::generation::Generation;
use crate::limits;
use crate::profile::TraceInfo;
use crate::wire::header::HEADER_BYTES;

/// A trace's facts so far. Under `strict`, the first damage beside a whole generation fails it.
pub struct Coverage {
    info: TraceInfo,
    strict: bool,
    /// The next generation goes on from the last span kept.
    continues: bool,
}

impl Coverage {
    pub fn new(info: TraceInfo, strict: bool) -> Self {
        Self { info, strict, continues: false }
    }

    /// Adds a generation whose last event is at `end`, and which `agrees` with the one before.
    pub fn keep(
        &mut self,
        generation: &Generation<'_>,
        end: u64,
        agrees: bool,
    ) -> Result<(), Failure> {
        let TraceInfo { kept, start_time, generations, .. } = &mut self.info;
        match kept.last_mut() {
            Some(span) if self.continues => span.end = span.end.max(end),
            _ => kept.push(generation.clock.start()..end),
        }
        if *generations == 0 {
            *start_time = generation.wall_clock.or(*start_time);
        }
        (*generations, self.continues) = (*generations + 1, true);
        if agrees {
            return self.check();
        }
        let cause = "a goroutine's status is not what the generation before left";
        self.note(Damage::corrupt(cause, generation.chunk.extent().start))
    }

    pub fn lose(&mut self, damage: Damage) -> Result<(), Failure> {
        self.continues = false;
        self.note(damage)
    }

    /// Whether damage has been seen that will fail the trace, in one way or another.
    pub fn is_doomed(&self) -> bool {
        self.strict && !self.info.damage.is_empty()
    }

    pub fn so_far(&self) -> &TraceInfo {
        &self.info
    }

    pub fn finish(self) -> Result<TraceInfo, Failure> {
        if self.info.generations > 0 {
            return Ok(self.info);
        }
        let bare = || Damage::truncated("it has a header and nothing else", HEADER_BYTES as u64);
        Err(Failure::Unusable(self.info.damage.into_iter().next().unwrap_or_else(bare)))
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
        self.check()
    }

    fn check(&self) -> Result<(), Failure> {
        match self.info.damage.first() {
            Some(damage) if self.strict && self.info.generations > 0 => {
                Err(Failure::Damaged(damage.clone()))
            }
            _ => Ok(()),
        }
    }
}
