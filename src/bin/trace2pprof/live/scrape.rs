//! Makes a scrape's profile from captures that all scrapes share, since Go allows one at a time.
//!
//! A scrape joins the capture that is running. If that ends too soon, it goes on with the next.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use trace2pprof::{Options, Profile};

use super::recording::Recording;
use super::target::Target;
use super::turns::Wish;
use super::{TICK, lock};
use crate::Outcome;

/// Scrapes this close together get the same time.
const TOGETHER: Duration = Duration::from_secs(1);

pub struct Scraper<'s> {
    target: &'s Target,
    /// The last capture, with how many scrapes wait for it.
    current: Mutex<Option<(Arc<Recording>, usize)>>,
    /// A conversion uses every core, so one at a time is as fast, in less memory.
    converting: Mutex<()>,
}

impl<'s> Scraper<'s> {
    pub fn new(target: &'s Target) -> Self {
        Self { target, current: Mutex::default(), converting: Mutex::default() }
    }

    /// A profile of about the next `length`, unless the scrape `is_gone` before then.
    pub fn scrape(
        &self,
        options: &Options,
        length: Duration,
        is_gone: impl Fn() -> bool,
    ) -> Outcome<Profile> {
        let slack = TOGETHER.min(length / 4);
        let mut sum = None::<Profile>;
        loop {
            let asked = Instant::now();
            let left =
                length.saturating_sub(sum.as_ref().map_or(Duration::ZERO, Profile::duration));
            let recording = self.join(left)?;
            let from = Some(asked.saturating_duration_since(recording.since))
                .filter(|&late| late >= TOGETHER)
                .unwrap_or_default();
            let bytes = self.wait(&recording, from + left, &is_gone);
            self.leave(&recording);
            let mut input = recording.input(bytes?).named(&self.target.name);
            let failure = recording.news.outcome().cloned().and_then(Result::err);
            if let Some(refusal) = failure.as_ref().filter(|_| !recording.news.was_stopped()) {
                input = input.ended_early(refusal.to_string());
            }
            // All of a capture that ends just after the scrape's time is closer than a cut.
            let to = if recording.news.outcome().is_some()
                && recording.since.elapsed() < from + left + TOGETHER
            {
                Duration::MAX
            } else {
                from + left
            };
            let profile = {
                let _turn = lock(&self.converting);
                options.clone().from(from).to(to).convert(input)?
            };
            // After a capture of its own, a target that cuts its trace short would be asked again and again.
            let is_done = failure.is_some() || recording.since >= asked;
            let merged = match sum.take() {
                Some(earlier) => earlier.merge(profile)?,
                None => profile,
            };
            if is_done || merged.duration() + slack >= length {
                return Ok(merged);
            }
            sum = Some(merged);
        }
    }

    fn join(&self, length: Duration) -> Outcome<Arc<Recording>> {
        let mut current = lock(&self.current);
        let (recording, scrapes) =
            match current.take().filter(|(recording, _)| recording.news.outcome().is_none()) {
                Some(running) => running,
                None => (
                    Arc::new(Recording::start(self.target, Wish::scrape(length.as_secs_f64()))?),
                    0,
                ),
            };
        *current = Some((recording.clone(), scrapes + 1));
        Ok(recording)
    }

    /// The last to leave a capture ends it.
    fn leave(&self, left: &Arc<Recording>) {
        let mut current = lock(&self.current);
        let is_last = |(recording, scrapes): &mut (Arc<Recording>, usize)| {
            *scrapes -= usize::from(Arc::ptr_eq(recording, left));
            *scrapes == 0
        };
        current.take_if(is_last).inspect(|(recording, _)| recording.end());
    }

    /// Waits until a capture has ended or reaches to `time`, and returns how many bytes of it are whole.
    fn wait(
        &self,
        recording: &Recording,
        time: Duration,
        is_gone: impl Fn() -> bool,
    ) -> Outcome<u64> {
        let mut next_look = time + TOGETHER / 2;
        loop {
            match recording.news.outcome() {
                Some(Err(refusal)) if recording.bytes() == 0 => {
                    return Err(format!("{}: {refusal}", self.target.name).into());
                }
                Some(_) => return Ok(recording.bytes()),
                None if is_gone() => {
                    return Err("a scrape hung up before its profile was ready".into());
                }
                None if recording.since.elapsed() < next_look => thread::sleep(TICK / 4),
                None => match recording.bytes_until(time) {
                    Some(bytes) => return Ok(bytes),
                    None => next_look = recording.since.elapsed() + TOGETHER / 2,
                },
            }
        }
    }
}
