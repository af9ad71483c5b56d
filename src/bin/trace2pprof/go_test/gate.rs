//! Holds a test binary up between its last test and the end of its trace.
//!
//! There it flushes the log that `-test.testlogfile` names. That log is a FIFO which is kept full, so
//! the flush waits until the gate opens. The binary also flushes whenever it has logged 4 KiB.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
#[cfg(target_os = "linux")]
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::fifo;

/// A write of this size is never split, on any Unix.
const ATOMIC: usize = 512;

pub struct Gate {
    fifo: File,
    /// Linux tells an edge-triggered reader of each write to a pipe, even one that finds no room.
    #[cfg(target_os = "linux")]
    knocks: Epoll,
}

impl Gate {
    /// How often, at least, to open it for a writer whose knock was not heard.
    pub const TICK: Duration =
        Duration::from_millis(if cfg!(target_os = "linux") { 500 } else { 20 });

    /// It is shut at first.
    pub fn new(path: &Path) -> io::Result<Self> {
        let fifo = fifo::create(path)?;
        #[cfg(target_os = "linux")]
        let knocks = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        #[cfg(target_os = "linux")]
        knocks.add(&fifo, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
        let gate = Self {
            fifo,
            #[cfg(target_os = "linux")]
            knocks,
        };
        gate.shut();
        Ok(gate)
    }

    /// What becomes readable when a writer waits, if the system tells.
    pub fn knocks(&self) -> Option<BorrowedFd<'_>> {
        #[cfg(target_os = "linux")]
        return Some(self.knocks.0.as_fd());
        #[cfg(not(target_os = "linux"))]
        None
    }

    /// Opens it until one write has passed, or for so many milliseconds. Returns whether one did.
    pub fn let_through(&self, milliseconds: u16) -> bool {
        let _ = io::copy(&mut (&self.fifo).take(fifo::MORE_THAN_FITS as u64), &mut io::sink());
        let mut fifo = [PollFd::new(self.fifo.as_fd(), PollFlags::POLLIN)];
        let has_passed = poll(&mut fifo, milliseconds) == Ok(1);
        self.shut();
        has_passed
    }

    fn shut(&self) {
        for size in [ATOMIC, 1] {
            while (&self.fifo).write(&[0; ATOMIC][..size]).is_ok() {}
        }
        // Those writes were knocks too.
        #[cfg(target_os = "linux")]
        let _ = self.knocks.wait(&mut [EpollEvent::empty()], 0u8);
    }
}
