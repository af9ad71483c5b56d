//! Makes a trace's profiles from its sums.

use rayon::prelude::*;

use super::merge::Records;
use super::record::{Labels, Part};
use super::{Amount, Profile, Resolver, TraceInfo};
use crate::aggregate::{Key, Sums};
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
    let mut resolver = Resolver::new(symbols);
    let start = |&profile_type| {
        let (traces, unmatched) = (vec![info.clone()], unmatched.clone());
        let (clip, all_waits, blamed) = (options.clip, options.all_waits, options.blame);
        (
            Profile {
                traces,
                unmatched,
                clip,
                all_waits,
                blamed,
                ..Profile::new(profile_type, [])
            },
            Records::default(),
        )
    };
    let mut profiles: Vec<_> = options.types.iter().map(start).collect();
    let mut sums = Vec::from_iter(sums);
    // The stacks then come from memory in order.
    sums.par_sort_unstable_by_key(|(key, _)| key.stack.0);
    for (key, stat) in sums {
        let note = |amount: &mut Amount| {
            if !key.system {
                amount.add(Amount { count: stat.count - stat.surplus, nanos: stat.nanos });
            }
        };
        if key.kind == Kind::Unknown && !key.wall {
            let blocks = profiles
                .iter_mut()
                .filter(|(p, _)| matches!(p.profile_type, ProfileType::Sync | ProfileType::Net));
            blocks.for_each(|(profile, _)| note(&mut profile.unknown));
        }
        let Some((profile, records)) =
            profiles.iter_mut().find(|(p, _)| Some(p.profile_type) == key.profile())
        else {
            continue;
        };
        if key.span != Span::Inside && !options.all_waits {
            note(&mut profile.left_out);
        } else {
            profile.surplus += stat.surplus;
            let victim = (key.victim != FrameId::NONE).then(|| resolver.frame(key.victim));
            let part = Part { reason: resolver.name(key.reason), system: key.system, victim, stat };
            records.add(resolver.stack(key.stack), labels(&key, options, &mut resolver), part);
        }
    }
    profiles
        .into_par_iter()
        .map(|(profile, records)| Profile { records: records.finish(), ..profile })
        .collect()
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
