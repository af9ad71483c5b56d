//! Who has a lock, a pool or a queue, and what it does meanwhile, in words.

use super::causes::Told;
use super::function::{computes_in, does, pool};
use super::names::{called_by, name, short};
use super::{Sentence, percent};
use crate::diagnosis::explain::Question;
use crate::diagnosis::holder::Holder;
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{FULL, ratio};
use crate::libraries::BlockedOn;
use crate::measure::TimeKind;

pub fn tell(question: &Question<'_>, holder: &Holder<'_>) -> Told {
    let measured = question.measured;
    let row = holder.row;
    let site = row.site;
    let has = match row.blocked_on {
        BlockedOn::Lock => "holds a lock".into(),
        BlockedOn::Pool => format!("holds a slot of {}", pool(row.wait)),
        BlockedOn::Send => "keeps a channel full".into(),
        _ => "keeps others in a queue".into(),
    };
    let is_told = row.end <= TimeKind::Running;
    let party = |stack: &Stack, depth| {
        stack.party(
            "cause",
            measured.goroutines_at(row.release).max(measured.goroutines_at(stack)),
            depth,
        )
    };
    let waited = Some(if row.blocked_on == BlockedOn::Send { "to send" } else { "for it" });
    let Some((stack, depth)) = holder.frame else {
        let what = match row.blocked_on {
            BlockedOn::Pool => {
                format!("{} finds every slot of {} in use", name(row.wait), pool(row.wait))
            }
            BlockedOn::Lock => format!("{} waits for a lock", name(row.wait)),
            _ => format!("{} finds a channel full", name(row.wait)),
        };
        return Told {
            sentence: Sentence::new(what),
            causes: vec![party(row.wait, row.wait.depth)],
            waited,
        };
    };
    let mut causes = vec![party(stack, depth)];
    let is_elsewhere =
        is_told && site.facts.has_program && site.own_function() != stack.function(depth);
    if is_elsewhere {
        causes.push(site.party("cause", measured.goroutines_at(site), site.depth));
    }
    let is_another_goroutine = is_elsewhere && !site.has(stack.function(depth));
    let meanwhile = match () {
        _ if is_another_goroutine => {
            format!(" while it waits for {}, which {}", name(site), does(row))
        }
        _ if is_told => format!(" while it {}", does(row)),
        _ => String::new(),
    };
    let place = computes_in(&question.rows, stack.function(depth))
        .or((is_elsewhere && !is_another_goroutine).then(|| format!(" in {}", name(site))));
    let (own, all) = holder.share;
    let share = (own > 0 && ratio(own, all) < FULL)
        .then(|| format!(" ({} of the wait)", percent(ratio(own, all))));
    let sentence = Sentence::new(short(stack.function(depth)))
        .aside(called_by(stack, depth).filter(|_| !is_elsewhere))
        .say(format!(" {has}{meanwhile}"));
    Told { sentence: sentence.aside(place).aside(share), causes, waited }
}
