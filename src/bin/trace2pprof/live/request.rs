//! One request for a trace. No message here has a credential, or any of what the server sent.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use ureq::http::{Response, StatusCode};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, RustlsConnector};
use ureq::{Agent, Body};

use super::socket::{Dialer, Stop};
use super::target::Target;
use super::tls;

/// How a trace begins: plain, or as gzip or zstd.
const MAGICS: [&[u8]; 3] = [b"go 1", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"];

/// Why there is no trace, or not all of it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the trace would outlast the server's WriteTimeout; ask for fewer \
         --seconds, or serve pprof from a server with none"
    )]
    WriteTimeout,
    #[error(
        "a trace is already running there, and Go allows one at a time; \
         wait for it to end, or stop whatever takes it"
    )]
    Busy,
    /// These two are what a timeout in front of the handler looks like, and also a target that dies.
    #[error("the server answered {0}: check that the program behind it runs")]
    Gateway(StatusCode),
    #[error("the trace broke off: {0}")]
    BrokeOff(String),
    #[error("{0}")]
    Other(String),
}

pub struct Request<'r> {
    pub target: &'r Target,
    pub seconds: Option<f64>,
    pub stop: &'r Stop,
    /// It hangs up after this long.
    pub patience: Duration,
    /// After a stop, it waits at least until this long from its start for the rest of the trace.
    pub linger: Duration,
}

impl Request<'_> {
    /// Copies the trace to `sink`, and hangs up if that fails.
    pub fn send(&self, sink: &mut dyn Write) -> Result<(), Refusal> {
        let response = self.call().or_else(|error| {
            let tls = self.target.tls.as_ref().zip(tls_error(&error));
            let is_worth_a_retry =
                tls.is_some_and(|(tls, error)| tls.self_signed.take_over_after(error));
            if is_worth_a_retry { self.call() } else { Err(error) }
        });
        let response = response.map_err(|error| self.unreached(error))?;
        let status = response.status();
        let body = response.into_body().into_reader();
        if status.is_success() { copy_trace(body, sink) } else { Err(refusal(status, body)) }
    }

    fn call(&self) -> Result<Response<Body>, ureq::Error> {
        let Target { tls, proxy, unix_socket, headers, .. } = self.target;
        let now = Instant::now();
        let dialer = Dialer {
            stop: self.stop.clone(),
            unix_socket: unix_socket.clone(),
            deadline: now + self.patience,
            lingers_until: now + self.linger,
        };
        // A redirect could take a credential elsewhere.
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let config = config.proxy(proxy.clone()).user_agent("trace2pprof");
        let socket = ConnectProxyConnector::default().chain(dialer.clone());
        let agent = match tls {
            Some(tls) => {
                let secure =
                    socket.chain(tls.self_signed.clone()).chain(RustlsConnector::default());
                Agent::with_parts(config.tls_config(tls.config.clone()).build(), secure, dialer)
            }
            None => Agent::with_parts(config.build(), socket, dialer),
        };
        let mut request = agent.get(self.target.url(self.seconds));
        for (name, value) in &headers.0 {
            request = request.header(name, value);
        }
        request.call()
    }

    fn unreached(&self, error: ureq::Error) -> Refusal {
        match (tls_error(&error), &self.target.proxy) {
            (Some(error), _) => {
                Refusal::Other(format!("TLS failed: {error}; {}", tls::advice(error)))
            }
            (None, Some(proxy)) => Refusal::Other(format!(
                "through the proxy {}:{}: {error}; to do without it, add the host to NO_PROXY",
                proxy.host(),
                proxy.port()
            )),
            (None, None) => unreached(error),
        }
    }
}

fn tls_error(error: &ureq::Error) -> Option<&rustls::Error> {
    match error {
        ureq::Error::Io(error) => error.get_ref()?.downcast_ref(),
        ureq::Error::Rustls(error) => Some(error),
        _ => None,
    }
}

fn copy_trace(mut body: impl Read, sink: &mut dyn Write) -> Result<(), Refusal> {
    let mut magic = Vec::new();
    body.by_ref().take(4).read_to_end(&mut magic).map_err(broke_off)?;
    if !MAGICS.iter().any(|known| magic.starts_with(known)) {
        let what = match magic.trim_ascii_start() {
            _ if magic.is_empty() => "empty",
            [b'<', ..] => "a web page, such as one to sign in",
            _ => "something else",
        };
        return Err(Refusal::Other(format!(
            "the answer is not a trace, but {what}; check that the URL is that of Go's trace \
             handler, and give any credential with --header"
        )));
    }
    let mut body = magic.chain(body);
    let mut buffer = vec![0; 64 << 10];
    // `io::copy` would not tell the server's failure from the sink's.
    while let count @ 1.. = body.read(&mut buffer).map_err(broke_off)? {
        sink.write_all(&buffer[..count]).map_err(|error| Refusal::Other(error.to_string()))?;
    }
    Ok(())
}

/// The socket gives its own reasons to hang up as `Other`.
fn broke_off(error: io::Error) -> Refusal {
    match error.kind() {
        ErrorKind::Other => Refusal::Other(error.to_string()),
        _ => Refusal::BrokeOff(error.to_string()),
    }
}

fn refusal(status: StatusCode, body: impl Read) -> Refusal {
    let mut text = String::new();
    let _ = body.take(4096).read_to_string(&mut text);
    let advice = match status.as_u16() {
        400 if text.contains("WriteTimeout") => return Refusal::WriteTimeout,
        500 if text.contains("already") => return Refusal::Busy,
        502..=504 => return Refusal::Gateway(status),
        404 => {
            "there is no trace handler there; import _ \"net/http/pprof\" in the \
             program, and give the port that serves it, or the handler's full URL"
        }
        401 | 403 => "give a credential with --header 'Authorization: …'",
        300..400 => "redirects are not followed; give the handler's full URL",
        _ => "check that the URL is that of Go's trace handler, and its http:// or https://",
    };
    Refusal::Other(format!("the server answered {status}: {advice}"))
}

fn unreached(error: ureq::Error) -> Refusal {
    Refusal::Other(match error {
        ureq::Error::Io(error) => match error.kind() {
            ErrorKind::ConnectionRefused => "the connection was refused; check that the program \
                runs, and serves net/http/pprof on that port"
                .into(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                return Refusal::BrokeOff(format!(
                    "{error}, before any of it came; check the port and the scheme"
                ));
            }
            ErrorKind::Other => error.to_string(),
            _ => format!("{error}; check the host, the port and the scheme"),
        },
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL or a header is not valid".into(),
        error => format!("{error}; check the host, the port and the scheme"),
    })
}
