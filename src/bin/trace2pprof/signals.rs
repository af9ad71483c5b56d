//! Ends the process on a signal with no temporary file left, unless a capture asks to end by itself.
//! While a test binary runs, that gets the signal instead.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Which signals, for now, only ask for an early end. One that is repeated later is not deferred.
#[derive(Clone, Copy)]
pub enum Defer {
    Nothing,
    Interrupt,
    InterruptAndTerminate,
}

const INTERRUPT: i32 = 2;
const TERMINATE: i32 = 15;
/// A signal this soon after the first is the same one: `timeout` sends it to a process and to its group.
const ECHO: Duration = Duration::from_millis(200);

static DEFER: AtomicU8 = AtomicU8::new(Defer::Nothing as u8);
static DEFERRED: AtomicI32 = AtomicI32::new(0);
static FIRST: OnceLock<Instant> = OnceLock::new();
/// The ID of the process that signals are passed to, or zero.
static CHILD: AtomicI32 = AtomicI32::new(0);
static SUSPENDING: AtomicBool = AtomicBool::new(false);

pub fn defer(which: Defer) {
    DEFER.store(which as u8, SeqCst);
}

/// Whether a deferred signal has come.
pub fn is_ending() -> bool {
    DEFERRED.load(SeqCst) != 0
}

/// Whether Ctrl-Z is about to stop the process, which then could not drain a target.
pub fn is_suspending() -> bool {
    SUSPENDING.load(SeqCst)
}

/// Ends the process by the deferred signal, if one has come.
pub fn end_if_asked() {
    if is_ending() {
        let signal = DEFERRED.load(SeqCst);
        end(signal);
        std::process::exit(128 + signal);
    }
}

/// Starts a process that gets this one's signals until [`forget_child`].
pub fn start_child(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    #[allow(unsafe_code)]
    // SAFETY: between fork and exec the closure makes only system calls, and allocates nothing.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            // SIGKILL cannot be passed on.
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL)?;
            Ok(nix::sys::signal::SigSet::empty().thread_set_mask()?)
        });
    }
    command.spawn().inspect(|child| CHILD.store(child.id() as i32, SeqCst))
}

pub fn forget_child() {
    CHILD.store(0, SeqCst);
}

/// Ends this process as another has ended.
pub fn end_like(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        end(signal);
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}

fn take(signal: i32) {
    let least = match signal {
        INTERRUPT => Defer::Interrupt as u8,
        TERMINATE => Defer::InterruptAndTerminate as u8,
        _ => u8::MAX,
    };
    if DEFER.load(SeqCst) >= least && !is_ending() {
        DEFERRED.store(signal, SeqCst);
        FIRST.get_or_init(Instant::now);
    } else if signal != DEFERRED.load(SeqCst)
        || FIRST.get().is_none_or(|first| first.elapsed() > ECHO)
    {
        end(signal);
    }
}

/// Call this before any other thread starts, since each takes its blocked signals from its parent.
#[cfg(unix)]
pub fn listen(has_child: bool) {
    use nix::sys::signal::{SigSet, Signal, kill};
    let own = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGTSTP];
    let passed_on = [Signal::SIGQUIT, Signal::SIGABRT, Signal::SIGUSR1, Signal::SIGUSR2];
    let signals =
        SigSet::from_iter(own.into_iter().chain(passed_on.into_iter().filter(|_| has_child)));
    let listen = move || {
        while let Ok(signal) = signals.wait() {
            let child = CHILD.load(SeqCst);
            if child != 0 && signal != Signal::SIGTSTP {
                let _ = kill(nix::unistd::Pid::from_raw(child), signal);
                continue;
            }
            SUSPENDING.store(signal == Signal::SIGTSTP, SeqCst);
            if is_suspending() {
                std::thread::sleep(2 * crate::live::TICK);
            }
            take(signal as i32);
            SUSPENDING.store(false, SeqCst);
        }
    };
    // A file that passes `ulimit -f` then fails like any other write.
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
    if signals.thread_block().is_ok() && std::thread::Builder::new().spawn(listen).is_err() {
        let _ = signals.thread_unblock();
    }
}

/// Lets the signal do what it would have done: a shell ends its loop only if the signal itself
/// ended the command. This returns if the signal was ignored from the start, as under `nohup`.
#[cfg(unix)]
fn end(signal: i32) {
    use nix::sys::signal::{SigSet, Signal, raise};
    let Ok(signal) = Signal::try_from(signal) else { return };
    let _held = trace2pprof::hold_saves();
    let only = SigSet::from(signal);
    let _ = (only.thread_unblock(), raise(signal), only.thread_block());
    // No signal ends the first process of a container.
    if std::process::id() == 1 && signal != Signal::SIGTSTP {
        std::process::exit(128 + signal as i32);
    }
}

#[cfg(windows)]
pub fn listen(_has_child: bool) {
    // The console sends Ctrl-C to the child too.
    let _ = ctrlc::set_handler(|| {
        if CHILD.load(SeqCst) == 0 {
            take(INTERRUPT)
        }
    });
}

#[cfg(windows)]
fn end(signal: i32) {
    let _held = trace2pprof::hold_saves();
    std::process::exit(128 + signal);
}
