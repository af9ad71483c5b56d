//! Learns each goroutine's entry function, which says whether it is the program's or the runtime's.

use super::Follower;
use crate::go_names::Role;
use crate::replay::Slot;
use crate::symbols::{Facts, NameId};
use crate::waits::launched::is_launcher;
use crate::waits::timeline::Life;
use crate::waits::track::{BLOCKED_AT_EDGES, HOST, PROVISIONAL, SYSTEM, Shortcut, Track, UNNAMED};

impl<'a, S: Shortcut> Follower<'a, S> {
    #[inline(always)]
    pub(super) fn facts(&self, stack: u32) -> &'a Facts {
        self.linker.symbols.facts(self.linker.stack(stack))
    }

    /// The entry function and role of a goroutine that is to begin at this stack.
    #[inline(always)]
    pub(super) fn entry(&mut self, id: u64, start: u32) -> (NameId, Role) {
        let linker = self.linker;
        let (entry, role) = self.entries.get(start, move || {
            let facts = linker.symbols.facts(linker.stack(start));
            (facts.entry, facts.role)
        });
        (entry, role.for_goroutine(id))
    }

    /// Learns a found goroutine's entry function from a stack of its own.
    pub(super) fn identify(&mut self, track: &mut Track, slot: Slot, stack: u32) {
        let role = match track.flags {
            flags if flags & UNNAMED == 0 => None,
            flags if !S::KEEPS_ALL && flags & BLOCKED_AT_EDGES != 0 => {
                self.name_blocked(track, stack)
            }
            _ => self.name(slot, stack),
        };
        if let Some(role) = role {
            if S::SUMS_RUNS {
                track.run_as(self.seats[slot].life);
            }
            track.flags &= !(UNNAMED | PROVISIONAL);
            track.flags |= match role {
                Role::Program => 0,
                Role::System => HOST | SYSTEM,
                Role::Callback => PROVISIONAL,
            };
        }
    }

    #[inline(always)]
    fn name_blocked(&mut self, track: &Track, stack: u32) -> Option<Role> {
        let &Facts { entry, role, .. } = self.facts(stack);
        let blocked = self.blocked(track);
        blocked.entry = entry;
        blocked.role = role.for_goroutine(blocked.id);
        (entry != NameId::NONE).then_some(blocked.role)
    }

    /// The goroutine's role, if its entry function is known with the help of this stack. Where results
    /// show that function, a launcher gives way to the first that it is seen to call.
    #[inline(never)]
    pub(super) fn name(&mut self, slot: Slot, stack: u32) -> Option<Role> {
        let facts = self.facts(stack);
        let life = self.life(slot);
        if life.entry == NameId::NONE {
            life.entry = facts.entry;
            if life.role != Role::Callback {
                life.role = facts.role.for_goroutine(life.id);
            }
        }
        let Life { entry, role, .. } = *life;
        let mut is_named = entry != NameId::NONE;
        if (S::KEEPS_ALL || S::SUMS_RUNS) && is_named && self.is_launcher(entry) {
            is_named = facts.shows_entry();
            self.life(slot).entry = if is_named { facts.entry } else { entry };
        }
        self.note_name(slot, is_named);
        self.seats[slot].is_named = is_named;
        is_named.then_some(role)
    }

    #[inline(always)]
    pub(super) fn is_launcher(&mut self, entry: NameId) -> bool {
        let symbols = self.linker.symbols;
        self.launchers.get(entry.0, move || is_launcher(symbols, entry))
    }

    #[inline(always)]
    pub(super) fn note_name(&mut self, slot: Slot, is_named: bool) {
        if S::SUMS_RUNS {
            if self.is_named.len() <= slot as usize {
                self.is_named.resize(slot as usize + 1, true);
            }
            self.is_named[slot as usize] = is_named;
        }
    }
}
