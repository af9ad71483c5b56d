//! The connection under the HTTP client, which another thread can end early.
//!
//! To end a trace, it closes only its own sending half. Go's handler takes that for a hang-up,
//! stops tracing and sends the rest, so that even a trace of the old format is whole.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
};

use super::{TICK, proxy};
use crate::signals;

const CONNECT: Duration = Duration::from_secs(10);
/// How long a target has to send the rest.
const GRACE: Duration = Duration::from_secs(2);

/// Tells a fetch to end early.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    flag: Arc<AtomicBool>,
    parent: Option<Box<Stop>>,
}

#[derive(Clone, Debug)]
pub struct Dialer {
    pub stop: Stop,
    /// This stands in for any host.
    pub unix_socket: Option<PathBuf>,
    /// When to hang up, however the trace stands.
    pub deadline: Instant,
    /// After a stop, the target has until then to begin sending the rest, if that is later.
    pub lingers_until: Instant,
}

#[derive(Debug)]
pub struct Socket {
    stream: Box<dyn Stream>,
    buffers: LazyBuffers,
    dialer: Dialer,
    ended_at: Option<Instant>,
}

/// A TCP or Unix connection.
trait Stream: Read + Write + Send + Sync + std::fmt::Debug {
    fn end_sending(&self) -> io::Result<()>;
}

impl Stream for TcpStream {
    fn end_sending(&self) -> io::Result<()> {
        self.shutdown(Shutdown::Write)
    }
}

#[cfg(unix)]
impl Stream for std::os::unix::net::UnixStream {
    fn end_sending(&self) -> io::Result<()> {
        self.shutdown(Shutdown::Write)
    }
}

impl Stop {
    /// One that is set whenever this is, and can also be set alone.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Box::new(self.clone())) }
    }

    pub fn set(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
            || self.parent.as_ref().map_or_else(signals::is_ending, |parent| parent.is_set())
    }
}

impl Resolver for Dialer {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        match uri.host() {
            _ if self.unix_socket.is_some() => {}
            // An empty container has no file of hosts.
            Some("localhost") => {
                addresses.push((Ipv4Addr::LOCALHOST, proxy::port(uri)).into());
                addresses.push((Ipv6Addr::LOCALHOST, proxy::port(uri)).into());
            }
            _ => {
                #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
                load_no_resolvers();
                return DefaultResolver::default().resolve(uri, config, timeout);
            }
        }
        Ok(addresses)
    }
}

/// A static glibc would load the resolvers that the host's `nsswitch.conf` names, which are for the
/// host's own glibc and can crash another. The file of hosts and DNS are built in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code)]
fn load_no_resolvers() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: both strings end in NUL, and every look-up waits here until the call has returned.
    ONCE.call_once(|| {
        _ = unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) }
    });
}

impl<In: Transport> Connector<In> for Dialer {
    type Out = Either<In, Socket>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        tunnel: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        if let Some(tunnel) = tunnel {
            return Ok(Some(Either::A(tunnel)));
        }
        let stream = match &self.unix_socket {
            Some(path) => connect_unix(path).map_err(|error| {
                io::Error::other(format!("{path:?}: {error}; check that the program listens there"))
            })?,
            None => connect_tcp(&details.addrs)?,
        };
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(Socket { stream, buffers, dialer: self.clone(), ended_at: None })))
    }
}

fn connect_tcp(addresses: &ResolvedSocketAddrs) -> io::Result<Box<dyn Stream>> {
    let mut stream = Err(ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        // A name often has an IPv6 address that this host cannot use, which says less than a refusal.
        stream = stream.or_else(|first: io::Error| {
            let is_refused = first.kind() == ErrorKind::ConnectionRefused;
            TcpStream::connect_timeout(address, CONNECT)
                .map_err(|error| if is_refused { first } else { error })
        });
    }
    let stream = stream?;
    stream.set_write_timeout(Some(CONNECT))?;
    stream.set_read_timeout(Some(TICK))?;
    Ok(Box::new(stream))
}

#[cfg(unix)]
fn connect_unix(path: &Path) -> io::Result<Box<dyn Stream>> {
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_write_timeout(Some(CONNECT))?;
    stream.set_read_timeout(Some(TICK))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
fn connect_unix(_: &Path) -> io::Result<Box<dyn Stream>> {
    Err(ErrorKind::Unsupported.into())
}

impl Transport for Socket {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        loop {
            if self.dialer.stop.is_set() && self.ended_at.is_none() {
                self.ended_at = Some(Instant::now());
                self.stream.end_sending()?;
            }
            let fault = match () {
                _ if signals::is_suspending() => {
                    "hung up, so as not to stall the target while suspended"
                }
                _ if self
                    .ended_at
                    .is_some_and(|time| time.max(self.dialer.lingers_until).elapsed() > GRACE) =>
                {
                    "hung up, since the target did not end the trace when asked"
                }
                _ if Instant::now() > self.dialer.deadline => {
                    "hung up, since the trace took far longer than was asked for"
                }
                _ => "",
            };
            if !fault.is_empty() {
                return Err(io::Error::other(fault).into());
            }
            match self.stream.read(self.buffers.input_append_buf()) {
                Ok(amount) => {
                    self.buffers.input_appended(amount);
                    return Ok(amount > 0);
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                    ) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn is_open(&mut self) -> bool {
        false
    }
}
