//! Takes one trace from each of some targets, all at once.

use std::io::{self, Read};
use std::thread;

use trace2pprof::Input;

use super::TICK;
use super::recording::Recording;
use super::target::{Refusal, Target};
use crate::messages::Messages;
use crate::signals::{self, Defer};

/// A target's trace, or why there is none.
pub struct Capture(Result<Recording, Refusal>);

impl Capture {
    pub fn bytes(&self) -> Box<dyn Read> {
        match &self.0 {
            Ok(recording) => Box::new(recording.play()),
            Err(refusal) => Box::new(Failed(refusal.clone())),
        }
    }

    pub fn input(&self) -> Input<'static> {
        let input = Input::reader(self.bytes());
        match &self.0 {
            Ok(recording) => input.started(recording.started),
            Err(_) => input,
        }
    }
}

/// An input that only says why there is none.
struct Failed(Refusal);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(self.0.clone()))
    }
}

/// One for each target. Ctrl-C ends them early.
pub fn capture(targets: &[&Target], seconds: Option<f64>, messages: &mut Messages) -> Vec<Capture> {
    let recordings: Vec<_> =
        targets.iter().map(|target| Recording::start(target, target.seconds(seconds))).collect();
    if let [first, ..] = targets {
        signals::defer(Defer::Interrupt);
        let bar = messages.capturing(first.seconds(seconds));
        while recordings.iter().flatten().any(|recording| recording.outcome().is_none()) {
            bar.set_position(recordings.iter().flatten().map(Recording::bytes).sum());
            thread::sleep(TICK / 4);
        }
        bar.finish_and_clear();
        signals::defer(Defer::Nothing);
    }
    let capture = |(target, recording): (&&Target, Result<Recording, Refusal>)| {
        let recording = recording.and_then(|recording| match recording.wait().clone() {
            Err(refusal) if recording.bytes() == 0 => Err(refusal),
            outcome => {
                messages.warn(
                    outcome
                        .err()
                        .iter()
                        .map(|refusal| format!("{}: {refusal}", target.name))
                        .collect(),
                );
                Ok(recording)
            }
        });
        Capture(recording)
    };
    targets.iter().zip(recordings).map(capture).collect()
}
