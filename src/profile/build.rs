//! Makes a trace's profiles from its sums.

use rayon::prelude::*;

use super::merge::Records;
use super::record::{Labels, Subtotal};
use super::{Amount, Profile, Resolver, TraceInfo};
use crate::aggregate::{Counter, Fate, Key};
use crate::collector::Setup;
use crate::memory::Sharded;
use crate::options::{Clip, Label, Options, ProfileType};
use crate::stats::Stat;
use crate::symbols::FrameId;
use crate::waits::{Kind, Span};

/// One profile for each type in the options, of the time that `clip` leaves.
pub fn build(
    sums: Sharded<Key, Stat>,
    setup: &Setup<'_>,
    info: TraceInfo,
    clip: Clip,
) -> Vec<Profile> {
    let options = setup.options;
    let unmatched = setup.filters.unmatched();
    let drafts = sums.into_shards().fold(
        || Draft::new(setup, info.sample_nanos),
        |mut draft, shard| {
            shard.into_iter().for_each(|(key, stat)| draft.add(key, stat));
            draft
        },
    );
    let mut unknown = Amount::default();
    let mut by_type: Vec<_> = options.types.iter().map(|_| Vec::new()).collect();
    for draft in drafts.collect::<Vec<_>>() {
        unknown.add(draft.unknown);
        by_type.iter_mut().zip(draft.by_type).for_each(|(parts, part)| parts.push(part));
    }
    let profile = |(&profile_type, parts)| {
        let is_block = matches!(profile_type, ProfileType::Sync | ProfileType::Net);
        let mut profile = Profile {
            traces: vec![info.clone()],
            unknown: if is_block { unknown } else { Amount::default() },
            unmatched: unmatched.clone(),
            clip,
            all_waits: options.all_waits,
            counted: setup.counted(profile_type),
            options: options.describe(profile_type, setup.counted(profile_type), clip),
            blamed: options.blame
                && (ProfileType::GO.contains(&profile_type) || profile_type == ProfileType::Wall),
            slower_than: options.slower_than,
            labels: options.labels.clone(),
            filters: options.filters.iter().map(|&(filter, _)| filter).collect(),
            ..Profile::new(profile_type, [])
        };
        fill(&mut profile, parts);
        profile
    };
    options.types.par_iter().zip(by_type).map(profile).collect()
}

/// What one thread makes of the sums at some stacks. No other has those stacks.
struct Draft<'a> {
    setup: &'a Setup<'a>,
    sample_nanos: u64,
    resolver: Resolver<'a>,
    counter: Counter<'a>,
    unknown: Amount,
    by_type: Vec<TypeDraft>,
}

#[derive(Default)]
struct TypeDraft {
    records: Records,
    left_out: Amount,
    /// These are in the records, and are also among those left out under their true spans.
    tentative: Amount,
}

impl<'a> Draft<'a> {
    fn new(setup: &'a Setup<'a>, sample_nanos: u64) -> Self {
        Self {
            setup,
            sample_nanos,
            resolver: Resolver::new(setup.symbols),
            counter: Counter::new(setup),
            unknown: Amount::default(),
            by_type: setup.options.types.iter().map(|_| TypeDraft::default()).collect(),
        }
    }

    fn add(&mut self, key: Key, stat: Stat) {
        let Self { setup, resolver, .. } = self;
        let types = &setup.options.types;
        let Some(index) = types.iter().position(|&kind| Some(kind) == key.profile) else {
            return self.unknown.add(of_program(&key, &stat));
        };
        // A sample has no length until the whole trace has shown the profiler's period.
        let stat =
            if key.kind == Kind::Sample { stat.with_length(self.sample_nanos) } else { stat };
        let TypeDraft { records, left_out, tentative } = &mut self.by_type[index];
        match self.counter.fate(types[index], &key) {
            Fate::Foreign => return,
            Fate::Cut => return left_out.add(of_program(&key, &stat)),
            Fate::Counted if key.span == Span::Tentative => tentative.add(of_program(&key, &stat)),
            Fate::Counted => {}
        }
        let subtotal = Subtotal {
            reason: resolver.reason(key.reason),
            system: key.system || key.victim_traces,
            victim: (key.victim != FrameId::NONE).then(|| resolver.frame(key.victim)),
            stat,
        };
        records.add(resolver.stack(key.stack), labels(key, setup.options, resolver), subtotal);
    }
}

fn fill(profile: &mut Profile, parts: Vec<TypeDraft>) {
    parts.iter().for_each(|part| profile.left_out.add(part.left_out));
    parts.iter().for_each(|part| profile.left_out.subtract(part.tentative));
    profile.records = Records::finish(parts.into_iter().map(|part| part.records).collect());
}

/// The waits, unless they are the runtime's or the tracer's.
fn of_program(key: &Key, stat: &Stat) -> Amount {
    match key.system {
        true => Amount::default(),
        false => Amount { count: stat.count - stat.surplus, nanos: stat.nanos },
    }
}

fn labels(key: Key, options: &Options, resolver: &mut Resolver<'_>) -> Labels {
    let labels = [
        ("goroutine", options.has_label(Label::Goroutine).then(|| resolver.name(key.entry))),
        (
            "reason",
            (options.has_label(Label::Reason) || key.profile == Some(ProfileType::Gc))
                .then(|| resolver.reason(key.reason)),
        ),
        ("region", key.region),
        ("request", key.request),
        ("span", key.span.label().map(Into::into)),
        (
            "state",
            matches!(key.profile, Some(ProfileType::Wall | ProfileType::Latency))
                .then(|| key.kind.state_name().into()),
        ),
        ("task", key.task),
    ];
    labels.into_iter().filter_map(|(key, value)| value.map(|value| (key.into(), value))).collect()
}
