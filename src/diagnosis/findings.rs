//! Runs the steps from measurements to findings.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::blocked::{self, BlockedGroup};
use super::causes::{self, Cause, Claim, Subject};
use super::explain::stuck::{Doubt, Scene};
use super::explain::{Context, Question, hang, leak, leftover};
use super::finding::{Finding, FindingKind};
use super::measured::Measured;
use super::requests::{self, RequestSummary};
use super::slow_leaks::Standing;
use super::summary::{self, WorkSummary};
use super::switches::is_timed;
use super::tests_run::start_of_grace;
use super::work::{self, Sites};
use super::{evidence, rank, rows, words};
use crate::libraries::{BlockedOn, Is};
use crate::measure::TimeKind;
use crate::memory::each;
use crate::symbols::StackId;

/// So many hangs and leaks get the stacks to draw, which is more than a page lists.
const MOST_DRAWN: usize = 1000;

pub struct Judged {
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Where the time of all work went, and that of whole requests.
    pub work: Vec<WorkSummary>,
    pub requests: Vec<RequestSummary>,
    pub sites: Sites,
    pub standing: Standing,
    /// For charts, the stacks at which work is blocked.
    pub at_work: HashSet<StackId>,
}

pub fn judge<'r>(measured: &'r Measured<'r>) -> Judged {
    let mut rows = rows::of(measured);
    let sites = Sites::of(measured, &rows);
    let groups = blocked::of(measured, &sites);
    let Open { mut findings, mut claims, doubts } = Open::of(measured, &sites, &groups);
    let stuck: HashSet<_> = claims.keys().copied().collect();
    let work = work::gather(measured, &sites, &stuck, &mut rows);
    let first_doubt = findings.len();
    claims.extend(doubts.iter().zip(first_doubt..).map(|((group, _), index)| claim(group, index)));
    let causes = causes::of(measured, &work, &claims, &rows);

    let doubt = |&(group, doubt)| {
        words::doubt(measured, group, doubt, rank::of_doubt(measured, group, doubt))
    };
    findings.extend(doubts.iter().map(doubt));

    for finding in findings.iter_mut().filter(|_| measured.setup.options.charts).take(MOST_DRAWN) {
        finding.evidence = evidence::of_blocked(measured, finding, &groups);
    }

    let context = Context::new(measured, &sites, &work, &groups, &causes);
    let kinds: Vec<_> = causes.iter().map(|cause| kind(measured, cause, &findings)).collect();
    let of_causes = causes.par_iter().zip(&kinds).filter_map(|(cause, kind)| {
        let kind = kind.filter(|_| !matches!(cause.subject, Subject::Blocked(_)))?;
        let answers = rank::layers(&work, cause).into_iter().map(|rows| {
            let question = Question::new(&context, cause, rows);
            let explanation = question.answer();
            (rank::of_layer(measured, &work, &question.layer, &explanation), question, explanation)
        });
        let (rank, question, explanation) =
            answers.reduce(|worst, next| if next.0 > worst.0 { next } else { worst })?;
        Some(words::finding(&question, &explanation, (kind, rank)))
    });
    findings.par_extend(of_causes);
    rank::order(&mut findings);
    let parts = summary::parts(&work, &causes, &kinds);
    let requests = requests::summaries(measured, &work, &parts);
    let standing = Standing::of(measured, &groups);
    let has_charts = measured.setup.options.charts;
    let blocked = rows::select(&rows, |row| has_charts && row.is_work && row.is_blocked);
    let at_work = blocked.iter().map(|row| row.own.id).collect();
    let work = summary::of(measured, &work, &parts);
    // Freeing very many takes long on one thread.
    each(rows).for_each(drop);
    Judged { findings, work, requests, sites, standing, at_work }
}

/// What is made of the goroutines that the trace leaves blocked.
struct Open<'g, 'c> {
    /// The hangs and leaks, and the stacks that they tell of.
    findings: Vec<Finding>,
    claims: HashMap<StackId, Claim>,
    doubts: Vec<(&'g BlockedGroup<'c>, Doubt)>,
}

impl<'g, 'c> Open<'g, 'c> {
    fn of(measured: &'c Measured<'c>, sites: &Sites, groups: &'g [BlockedGroup<'c>]) -> Self {
        match start_of_grace(measured) {
            Some(tests_end) => Self::after_tests(measured, groups, tests_end),
            None => Self::in_mid_run(measured, sites, groups),
        }
    }

    /// No work is left to hang, and no goroutine is still needed.
    fn after_tests(
        measured: &'c Measured<'c>,
        groups: &'g [BlockedGroup<'c>],
        tests_end: u64,
    ) -> Self {
        let mut findings = Vec::new();
        let mut claims = HashMap::default();
        for leftover in leftover::find(measured, groups, tests_end) {
            let groups = leftover.places.iter().filter_map(|place| place.group);
            claims.extend(groups.map(|group| claim(group, findings.len())));
            findings.push(words::leftover(measured, &leftover, tests_end));
        }
        Self { findings, claims, doubts: Vec::new() }
    }

    fn in_mid_run(
        measured: &'c Measured<'c>,
        sites: &Sites,
        groups: &'g [BlockedGroup<'c>],
    ) -> Self {
        let scene = Scene::of(measured, sites, groups);
        let (leaks, rest) = leak::find(measured, sites, groups);
        let (hangs, rest) = hang::find(measured, &scene, rest);
        let mut findings = Vec::new();
        let mut claims = HashMap::default();
        for leak in &leaks {
            claims.extend(leak.groups.iter().map(|(group, _)| claim(group, findings.len())));
            findings.push(words::leak(measured, leak));
        }
        for hang in &hangs {
            let at_work =
                hang.stuck.iter().chain(hang.suspects.iter().filter(|group| !group.is_idle));
            claims.extend(at_work.map(|group| claim(group, findings.len())));
            if hang.has_a_busy_receiver {
                claims.insert(
                    hang.suspects[0].stack.id,
                    Claim { finding: findings.len(), repeats: true },
                );
            }
            findings.push(words::hang(measured, hang));
        }
        let asked_for = rest.into_iter().filter(|group| {
            group.request.is_some() || leak::is_asked_for(measured, &group.members)
        });
        let mut doubts: Vec<_> =
            asked_for.filter_map(|group| Some((group, scene.doubt(measured, group)?))).collect();
        // One function is one doubt, by its largest group.
        doubts.sort_by_key(|(group, _)| Reverse(group.held().len()));
        let mut functions = HashSet::default();
        doubts.retain(|(group, _)| functions.insert(group.stack.own_function()));
        Self { findings, claims, doubts }
    }
}

fn claim(group: &BlockedGroup<'_>, finding: usize) -> (StackId, Claim) {
    (group.stack.id, Claim { finding, repeats: group.stack.facts.is() == Some(Is::Shutdown) })
}

/// `None` for time of which the trace tells nothing. `blocked` are the findings about open waits.
fn kind(measured: &Measured<'_>, cause: &Cause<'_>, blocked: &[Finding]) -> Option<FindingKind> {
    let of_time = |kind: TimeKind| {
        Some(match kind {
            TimeKind::Network | TimeKind::Dial | TimeKind::Lookup => FindingKind::Network,
            TimeKind::Child | TimeKind::Syscall => FindingKind::Syscall,
            TimeKind::Sleep | TimeKind::Timer => FindingKind::Timer,
            TimeKind::Running | TimeKind::Runnable | TimeKind::Frozen => FindingKind::Cpu,
            TimeKind::Gc => FindingKind::Gc,
            TimeKind::Stopped => FindingKind::Pause,
            TimeKind::Lock => FindingKind::Lock,
            TimeKind::Pool | TimeKind::Send | TimeKind::Receive => FindingKind::Queue,
            TimeKind::Unknown => return None,
        })
    };
    let of_contention = |blocked_on| {
        if blocked_on == BlockedOn::Lock { FindingKind::Lock } else { FindingKind::Queue }
    };
    match cause.subject {
        Subject::Blocked(index) => Some(blocked[index].kind),
        Subject::Machine(kind) | Subject::Plain(kind) => of_time(kind),
        Subject::Switching => {
            cause.rows[0].switches_at.as_ref().map(|site| match is_timed(measured, site) {
                true => FindingKind::Cpu,
                false => of_contention(site.facts.blocked_on),
            })
        }
        Subject::Held(holder)
            if holder.row.end == TimeKind::Syscall && !holder.row.blocked_on.is_contention() =>
        {
            Some(FindingKind::Syscall)
        }
        Subject::Held(holder) => Some(of_contention(holder.row.blocked_on)),
    }
}
