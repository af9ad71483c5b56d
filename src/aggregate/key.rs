//! Which profiles count a wait, and under what.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::collector::Setup;
use crate::go_names::Role;
use crate::memory::ShardKey;
use crate::options::{Label, Options, ProfileType};
use crate::stats::Stat;
use crate::symbols::{FrameId, NameId, ReasonId, StackId, Symbols};
use crate::waits::{Kind, Site, Span};
use crate::wire::event::State;

/// Waits that no filter has seen yet, with their culprit under blame.
pub type Sum<T = Stat> = (Site, StackId, T);

/// What waits are summed by. Fields that no option asks for are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// `None` for a block from before the trace that may be of either type.
    pub profile: Option<ProfileType>,
    pub kind: Kind,
    pub span: Span,
    pub system: bool,
    pub stack: StackId,
    pub reason: ReasonId,
    pub entry: NameId,
    pub task: Option<Arc<str>>,
    pub region: Option<Arc<str>>,
    pub request: Option<Arc<str>>,
    /// Under blame and in `latency`, the code that waited, and whether it was taking the trace.
    pub victim: FrameId,
    pub victim_traces: bool,
}

/// It leaves out the fields that seldom tell two keys apart.
impl Hash for Key {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.stack.0) << 32 | u64::from(self.victim.0));
        state.write_u64(
            u64::from(self.entry.0) << 32 | u64::from(self.reason.0) << 8 | self.span as u64,
        );
        [&self.task, &self.region, &self.request]
            .into_iter()
            .flatten()
            .for_each(|name| name.hash(state));
    }
}

impl ShardKey for Key {
    fn number(&self) -> u32 {
        self.stack.0
    }
}

impl Key {
    pub fn new(options: &Options, profile: Option<ProfileType>, site: &Site) -> Self {
        let Site { ref context, kind, span, reason, stack, .. } = *site;
        Self {
            profile,
            kind,
            span,
            system: context.role == Role::System,
            stack,
            reason,
            entry: if options.has_label(Label::Goroutine) { context.entry } else { NameId::NONE },
            task: context.task.clone(),
            region: context.region.clone(),
            request: context.request.clone(),
            victim: FrameId::NONE,
            victim_traces: false,
        }
    }
}

/// A key for each profile that counts the waits at a complete site.
pub fn keys<'k>(
    Setup { options, needs, symbols, .. }: &'k Setup<'_>,
    site: &'k Site,
    culprit: StackId,
) -> impl Iterator<Item = Key> + 'k {
    let Site { kind, span, reason, stack, waker_stack, .. } = *site;
    let blamed = move |key: Key| match culprit {
        StackId::NONE => key,
        _ => {
            let victim = match options.statistics {
                true => symbols.facts(stack).first_user_frame,
                false => FrameId::NONE,
            };
            let victim_traces = symbols.facts(key.stack).is_tracing;
            Key { stack: culprit, victim, victim_traces, ..key }
        }
    };
    let key = move |profile| Key::new(options, profile, site);
    let has_blocks = options.has_type(ProfileType::Sync) || options.has_type(ProfileType::Net);
    let unknown = (kind == Kind::Unknown && has_blocks).then(|| blamed(key(None)));
    let counted = options.types.iter().filter_map(move |&profile| {
        let key = || key(Some(profile));
        Some(match profile {
            ProfileType::Sched if kind == Kind::Sched => {
                blamed(Key { stack: waker_stack, ..key() })
            }
            _ if kind.profile() == Some(profile) => blamed(key()),
            // The runtime's samples are as much a part of a CPU profile as any.
            ProfileType::Cpu if kind == Kind::Sample => Key { system: false, ..key() },
            _ if span == Span::Tentative || kind == Kind::Sample => return None,
            ProfileType::Wall => {
                let shows_span = options.all_waits || needs.every.is_some();
                let span = if shows_span && span != Span::Superseded { span } else { Span::Inside };
                let running =
                    || (symbols.running_stack(site.context.entry), ReasonId::of(State::Running));
                let (stack, reason) =
                    if kind == Kind::RuntimeWork { running() } else { (stack, reason) };
                blamed(Key { span, stack, reason, ..key() })
            }
            // A pause is the program's loss, whoever asked for it.
            ProfileType::Gc if reason.is_pause() && kind == Kind::RuntimeWork => {
                Key { span: Span::Inside, system: false, reason: ReasonId::PAUSE, ..key() }
            }
            ProfileType::Gc
                if site.context.role != Role::System
                    && is_lost_to_runtime(symbols, kind, stack) =>
            {
                Key {
                    reason: if kind == Kind::RuntimeWork { reason } else { ReasonId::WAIT },
                    ..key()
                }
            }
            _ => return None,
        })
    });
    counted.chain(unknown)
}

/// Whether an interval is work for the runtime, or a block on the collector.
fn is_lost_to_runtime(symbols: &Symbols, kind: Kind, stack: StackId) -> bool {
    kind == Kind::RuntimeWork || (kind.is_block() && symbols.facts(stack).is_gc)
}
