//! Who loses time to a cause, and the half of a sentence that says so.

use std::cmp::Reverse;

use super::names::{self, short};
use super::{Sentence, moment, percent, time};
use crate::diagnosis::causes::Subject;
use crate::diagnosis::explain::Question;
use crate::diagnosis::finding::Party;
use crate::diagnosis::rows::{Row, by_bucket, group, nanos, only, sum};
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{FULL, ratio};
use crate::diagnosis::work::Layer;
use crate::measure::Spent;

/// The victims of one cause, the worst hit first. No loss is in two of them.
pub struct Victims<'r> {
    rows: Vec<&'r Row<'r>>,
    list: Vec<Victim<'r>>,
}

struct Victim<'r> {
    name: String,
    spent: Spent,
    row: &'r Row<'r>,
    depth: usize,
    /// The time of its work, if it is a name of work.
    whole: Option<u64>,
}

impl<'r> Victims<'r> {
    /// A goroutine is named by its first function for which `is_shared` is false.
    pub fn of(question: &Question<'r>, is_shared: impl Fn(&str) -> bool + Sync) -> Self {
        let all_work = question.all_work;
        let layer = question.work.layer;
        let is_contention = matches!(question.cause.subject, Subject::Held(_));
        // A job waits for its workers, and it is they who wait for the lock.
        let by_function = layer > Layer::Connections
            && (is_contention || layer == Layer::Background && question.kind().is_none());
        let among = match by_function && is_contention {
            true => only(&question.cause.rows, |row| !all_work[row.work].layer.serves_clients()),
            false => question.layer.clone(),
        };
        let first_hand = only(&among, |row| row.is_first_hand());
        let rows = match by_function || layer == Layer::Background {
            true if !first_hand.is_empty() => first_hand,
            true => question.rows.clone(),
            false => among,
        };
        let depth = |stack: &Stack| {
            let mut depths = [stack.depth].into_iter().chain(stack.callers(stack.depth));
            let caller = || stack.callers(stack.depth).next().unwrap_or(stack.depth);
            depths.find(|&depth| !is_shared(stack.function(depth))).unwrap_or_else(caller)
        };
        let key = |row: &'r Row<'r>| {
            if by_function { Err(row.own.function(depth(row.own))) } else { Ok(row.work) }
        };
        let victim = |(key, rows): (Result<usize, &str>, Vec<&'r Row<'r>>)| {
            let row = *rows.iter().find(|row| row.own.facts.has_program).unwrap_or(&rows[0]);
            Victim {
                name: key.map_or_else(short, |index| names::work(&all_work[index])),
                spent: sum(&rows),
                row,
                depth: depth(row.own),
                whole: key.ok().map(|index| all_work[index].nanos),
            }
        };
        let mut list: Vec<_> = group(&rows, key).into_iter().map(victim).collect();
        list.sort_by_key(|victim| {
            !std::ptr::eq(&all_work[victim.row.work], question.work) && !by_function
        });
        Self { rows, list }
    }

    pub fn nanos(&self) -> u64 {
        nanos(&self.rows)
    }

    /// When it happened. Short losses count only where they are more than a little of the whole.
    pub fn span(&self) -> (u64, u64) {
        let mut by_length = [Spent::default(); 1 << u8::BITS];
        for ((bucket, _), spent) in by_bucket(&self.rows) {
            by_length[usize::from(bucket)].merge(&spent);
        }
        let all = self.nanos();
        let mut longer = Spent::default();
        for alike in by_length.iter().rev() {
            longer.merge(alike);
            if ratio(longer.nanos, all) >= FULL {
                break;
            }
        }
        (longer.span.0.min(longer.span.1), longer.span.1)
    }

    /// Goes on with `; A and B waited 2s for it`, or `; that takes 80% of A`.
    pub fn tell(&self, sentence: Sentence, waited: Option<&str>) -> Sentence {
        let [first, others @ ..] = &self.list[..] else { return sentence };
        let others =
            others.iter().take_while(|other| other.spent.nanos >= first.spent.nanos / 3).count();
        let names = match others {
            0 => first.name.clone(),
            1 if first.name.len() + self.list[1].name.len() < 40 => {
                format!("{} and {}", first.name, self.list[1].name)
            }
            _ => format!("{} and others", first.name),
        };
        let named =
            &self.list[..if names.ends_with(" and others") { self.list.len() } else { others + 1 }];
        let spent = Spent::sum(named.iter().map(|victim| &victim.spent));
        let whole = named.iter().map(|victim| victim.whole).sum::<Option<u64>>();
        let share = whole.map(|whole| percent(ratio(spent.nanos, whole)));
        let (longest, Reverse(at)) = spent.longest;
        let nanos = time(spent.nanos);
        let sentence = match (waited, share) {
            (Some(object), share) => {
                let its = if others == 0 { "its" } else { "their" };
                sentence
                    .say(format!("; {names} waited {nanos} {object}"))
                    .aside(share.map(|share| format!(" ({share} of {its} time)")))
            }
            (None, Some(share)) => sentence
                .say(format!("; that takes {share} of {names}"))
                .aside(format!(", {nanos} in all")),
            (None, None) => sentence.say(format!("; {names} lost {nanos} to that")),
        };
        // Where the losses are alike, the longest says nothing.
        let stands_out = longest < spent.nanos && longest / 4 > spent.nanos / spent.units.max(1);
        sentence.aside(stands_out.then(|| format!(", up to {} at {}", time(longest), moment(at))))
    }

    /// A few of them, each line once. A goroutine is not the victim of its own call.
    pub fn parties(&self, question: &Question<'_>) -> Vec<Party> {
        let mut parties = Vec::<Party>::new();
        let is_large = |victim: &&Victim<'_>| victim.spent.nanos >= self.list[0].spent.nanos / 10;
        let is_contention = question.kind().is_none();
        for Victim { row, depth, .. } in self.list.iter().take(3).filter(is_large) {
            let party = row.own.party("victim", question.measured.goroutines_at(row.own), *depth);
            let is_same = |other: &Party| other.location()[0] == party.location()[0];
            if !parties.iter().any(is_same) && (is_contention || row.own != row.site) {
                parties.push(party);
            }
        }
        parties
    }
}
