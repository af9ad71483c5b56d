//! Makes a trace's profiles from its sums.

use rayon::prelude::*;

use super::merge::Records;
use super::record::{Labels, Part};
use super::{Amount, Profile, Resolver, TraceInfo};
use crate::aggregate::{Key, Stat, Sums};
use crate::options::{Label, Options, ProfileType};
use crate::symbols::{FrameId, Symbols};
use crate::waits::{Kind, Span, Unmatched};

/// One profile for each type in `options`.
pub fn build(
    sums: Sums,
    symbols: &Symbols,
    options: &Options,
    info: TraceInfo,
    unmatched: Vec<Unmatched>,
) -> Vec<Profile> {
    let mut unknown = Amount::default();
    let mut by_type = vec![Vec::new(); options.types.len()];
    for (key, stat) in sums {
        if key.kind == Kind::Unknown && !key.wall {
            unknown.add(of_program(&key, &stat));
        }
        if let Some(index) = options.types.iter().position(|&kind| Some(kind) == key.profile()) {
            by_type[index].push((key, stat));
        }
    }
    let profile = |(&profile_type, sums)| {
        let is_block = matches!(profile_type, ProfileType::Sync | ProfileType::Net);
        let mut profile = Profile {
            traces: vec![info.clone()],
            unknown: if is_block { unknown } else { Amount::default() },
            unmatched: unmatched.clone(),
            clip: options.clip,
            all_waits: options.all_waits,
            blamed: options.blame,
            ..Profile::new(profile_type, [])
        };
        fill(&mut profile, sums, symbols, options);
        profile
    };
    options.types.par_iter().zip(by_type).map(profile).collect()
}

fn fill(profile: &mut Profile, mut sums: Vec<(Key, Stat)>, symbols: &Symbols, options: &Options) {
    let (mut resolver, mut records) = (Resolver::new(symbols), Records::with_capacity(sums.len()));
    // The stacks then come from memory in order.
    sums.par_sort_unstable_by_key(|(key, _)| key.stack.0);
    for (key, stat) in sums {
        if key.span != Span::Inside && !options.all_waits {
            profile.left_out.add(of_program(&key, &stat));
            continue;
        }
        profile.surplus += stat.surplus;
        let victim = (key.victim != FrameId::NONE).then(|| resolver.frame(key.victim));
        let part = Part { reason: resolver.name(key.reason), system: key.system, victim, stat };
        records.add(resolver.stack(key.stack), labels(&key, options, &mut resolver), part);
    }
    profile.records = records.finish();
}

/// The waits, unless they are the runtime's or the tracer's.
fn of_program(key: &Key, stat: &Stat) -> Amount {
    match key.system {
        true => Amount::default(),
        false => Amount { count: stat.count - stat.surplus, nanos: stat.nanos },
    }
}

fn labels(key: &Key, options: &Options, resolver: &mut Resolver<'_>) -> Labels {
    let labels = [
        ("goroutine", options.has_label(Label::Goroutine).then(|| resolver.function(key.entry))),
        ("reason", options.has_label(Label::Reason).then(|| resolver.name(key.reason))),
        ("region", resolver.optional_name(key.region)),
        ("span", key.span.label().map(Into::into)),
        ("state", key.wall.then(|| key.kind.state_name().into())),
        ("task", resolver.optional_name(key.task)),
    ];
    labels.into_iter().filter_map(|(key, value)| value.map(|value| (key.into(), value))).collect()
}
