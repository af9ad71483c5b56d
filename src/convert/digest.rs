//! A worker's part of a conversion: tallies one generation, or gets it ready for the ledger.

use rayon::prelude::*;

use crate::aggregate::{BlameTally, Shards, StackTally, Tally};
use crate::damage::Damage;
use crate::generation::{Flaw, Framed, Generation, Linker};
use crate::options::Options;
use crate::replay::{Order, Replay, Step, slices};
use crate::symbols::Symbols;

/// Past this many steps to pass on, the ledger had better take the generation as a stream.
const MOST_PASSED: usize = 2 << 20;
/// Each slice passes its goroutines on anew, so with many it is better not to cut.
const MOST_PASSED_BY_SLICES: usize = 1 << 19;

/// What is left of a tallied generation for the ledger.
pub struct Handover {
    /// For each slice.
    pub steps: Vec<Vec<Step>>,
    /// The time of the last event.
    pub end: u64,
}

impl Handover {
    pub fn bytes(&self) -> u64 {
        self.steps.iter().map(|steps| size_of_val(&steps[..]) as u64).sum()
    }
}

/// A piece after its turn on a worker.
pub enum Digest<'a> {
    Tallied(Generation<'a>, Handover),
    /// The ledger is to take all its steps.
    Linked(Generation<'a>, Box<Linker<'a>>),
    Damage(Damage),
}

/// With no `shards` to add to, it makes no tally.
pub fn digest<'a>(
    piece: Framed<'a>,
    options: &Options,
    symbols: &'a Symbols,
    shards: Option<&Shards>,
) -> Digest<'a> {
    let generation = match piece {
        Framed::Generation(generation) => generation,
        Framed::Damage(damage) => return Digest::Damage(damage),
    };
    let outcome = Linker::read(&generation, symbols).and_then(|linker| {
        // Under blame any stack can turn out to be a culprit, and the ledger takes them all.
        if options.blame || shards.is_none() {
            linker.link_stacks(|_| true);
        }
        let handover = match shards {
            Some(shards) if options.blame => {
                tally::<BlameTally>(&generation, &linker, options, shards)?
            }
            Some(shards) => tally::<StackTally>(&generation, &linker, options, shards)?,
            None => None,
        };
        Ok((handover, Box::new(linker)))
    });
    generation.chunk.release();
    match outcome {
        Ok((Some(handover), _)) => Digest::Tallied(generation, handover),
        Ok((None, linker)) => Digest::Linked(generation, linker),
        Err(flaw) => Digest::Damage(generation.lost_to(flaw)),
    }
}

/// `None` if there would be too many steps to pass on.
fn tally<'a, T: Tally<'a>>(
    generation: &'a Generation<'a>,
    linker: &'a Linker<'a>,
    options: &Options,
    shards: &Shards,
) -> Result<Option<Handover>, Flaw> {
    let one_of = |count| T::new(linker, options, MOST_PASSED_BY_SLICES / count);
    let (tallies, end) = match slices::replay(generation, &linker.tables, T::CUT_COST, one_of) {
        Some(sliced) => sliced,
        None => {
            let (mut replay, mut tally) = (
                Replay::new(generation, &linker.tables, Order::Causal),
                T::new(linker, options, MOST_PASSED),
            );
            if !replay.finish(&mut tally)? {
                return Ok(None);
            }
            (vec![tally], replay.end())
        }
    };
    let steps = tallies.into_par_iter().map(|tally| tally.finish(shards)).collect();
    Ok(Some(Handover { steps, end }))
}
