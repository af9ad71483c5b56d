//! A server's trace handler, and how to ask it for a trace. No message here has a credential.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use ureq::http::{HeaderName, HeaderValue, Uri};
use ureq::unversioned::resolver::DefaultResolver;

use super::socket::{Dialer, Stop};

const HANDLER: &str = "/debug/pprof/trace";
/// How long a target may be silent, beyond the length of a short trace.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_SILENCE: Duration = Duration::from_secs(330);
/// A trace that is asked for this long is meant to go on until it is stopped.
pub const FOR_EVER: Duration = Duration::from_secs(10_000_000);
pub const DEFAULT_SECONDS: f64 = 5.0;

#[derive(Clone, Default)]
pub struct Headers(Vec<(HeaderName, HeaderValue)>);

#[derive(Clone)]
pub struct Target {
    /// The URL with no user, password or query.
    pub name: String,
    /// The whole URL up to its query, and the query's parts.
    url: String,
    query: Vec<String>,
    is_full: bool,
    headers: Headers,
}

/// Why there is no trace, or not all of it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the trace would outlast the server's WriteTimeout; ask for fewer \
         --seconds, or serve pprof from a server with none"
    )]
    WriteTimeout,
    #[error("{0}")]
    Other(String),
}

impl Headers {
    /// Each is `NAME: VALUE`, or `@FILE` for a file of such lines.
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let mut headers = Vec::new();
        for argument in arguments {
            let text = match argument.strip_prefix('@') {
                Some(path) => std::fs::read_to_string(path)
                    .map_err(|error| format!("--header: cannot read {path:?}: {error}"))?,
                None => argument.clone(),
            };
            for line in
                text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty())
            {
                let parts = line.split_once(':').filter(|(_, value)| !value.trim().is_empty());
                let header = parts.and_then(|(name, value)| {
                    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
                });
                headers.push(header.ok_or("--header takes 'NAME: VALUE', in quotes, or @FILE")?);
            }
        }
        Ok(Self(headers))
    }
}

impl Target {
    /// `None` if the argument is no URL.
    pub fn parse(argument: &Path, headers: &Headers) -> Result<Option<Self>, String> {
        let text = argument.to_string_lossy();
        let is_url = text
            .split_once("://")
            .is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_lowercase()));
        let host = text.split(['/', '?']).next().and_then(|authority| authority.rsplit_once(':'));
        if !is_url
            && host.is_some_and(|(_, port)| port.parse::<u16>().is_ok())
            && !argument.exists()
        {
            return Err(
                "an input is no file, and looks like HOST:PORT; to fetch it, put http:// before it"
                    .into(),
            );
        }
        if !is_url || argument.exists() {
            return Ok(None);
        }
        let uri = text.parse::<Uri>().ok();
        let parts =
            uri.as_ref().and_then(|uri| Some((uri, uri.scheme_str()?, uri.authority()?.as_str())));
        // A password with a `/` or a `#` in it would pass for a port and a path.
        let is_sound = |&(uri, _, authority): &(&Uri, _, &str)| {
            let has_port =
                authority.rsplit(['@', ']']).next().is_some_and(|host| host.contains(':'));
            has_port == uri.port().is_some()
                && text.matches('@').count()
                    == authority.matches('@').count()
                        + uri.query().unwrap_or("").matches('@').count()
        };
        let (uri, scheme, authority) = parts.filter(is_sound).ok_or(
            "a URL is not valid; write it as http://HOST:PORT, and give a password with --header",
        )?;
        let is_full = !["", "/debug/pprof"].contains(&uri.path().trim_end_matches('/'));
        let path = if is_full { uri.path() } else { HANDLER };
        let host = authority.rsplit('@').next().unwrap_or(authority);
        Ok(Some(Self {
            name: format!("{scheme}://{host}{}", if path == HANDLER { "" } else { path }),
            url: format!("{scheme}://{authority}{path}"),
            query: uri
                .query()
                .into_iter()
                .flat_map(|query| query.split('&'))
                .map(String::from)
                .collect(),
            is_full,
            headers: headers.clone(),
        }))
    }

    /// How long a trace to ask for, given `--seconds`. `None` leaves the URL as it is.
    pub fn seconds(&self, given: Option<f64>) -> Option<f64> {
        let is_bare = !self.is_full && !self.query.iter().any(|part| part.starts_with("seconds="));
        given.or(is_bare.then_some(DEFAULT_SECONDS))
    }

    /// Copies a trace to `sink`, and hangs up if that fails.
    pub(super) fn fetch(
        &self,
        seconds: Option<f64>,
        stop: &Stop,
        sink: &mut impl Write,
    ) -> Result<(), Refusal> {
        let kept =
            self.query.iter().filter(|part| seconds.is_none() || !part.starts_with("seconds="));
        let query: Vec<_> =
            kept.cloned().chain(seconds.map(|seconds| format!("seconds={seconds}"))).collect();
        let url =
            format!("{}{}{}", self.url, if query.is_empty() { "" } else { "?" }, query.join("&"));
        // An idle program of the old format sends nothing until the end.
        let length = seconds.map_or(LONGEST_SILENCE, Duration::from_secs_f64);
        let dialer = Dialer {
            stop: stop.clone(),
            patience: PATIENCE + if length >= FOR_EVER { Duration::ZERO } else { length },
        };

        // A redirect could take a credential elsewhere.
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let config = config.user_agent("trace2pprof").build();
        let agent = ureq::Agent::with_parts(config, dialer, DefaultResolver::default());
        let request = self
            .headers
            .0
            .iter()
            .fold(agent.get(url), |request, (name, value)| request.header(name, value));
        let response = request.call().map_err(unreached)?;
        let (status, mut body) = (response.status(), response.into_body().into_reader());
        if status.is_success() {
            return io::copy(&mut body, sink)
                .map(drop)
                .map_err(|error| Refusal::Other(format!("the trace broke off: {error}")));
        }
        // The body is not shown, since a proxy may repeat the request in it.
        let mut text = String::new();
        let _ = body.take(4096).read_to_string(&mut text);
        let advice = match status.as_u16() {
            400 if text.contains("WriteTimeout") => return Err(Refusal::WriteTimeout),
            500 if text.contains("already") => {
                "a trace is already running there, and Go allows one at a time; \
                 wait for it to end, or stop whatever takes it"
            }
            404 => {
                "there is no trace handler there; import _ \"net/http/pprof\" in the \
                 program, and give the port that serves it, or the handler's full URL"
            }
            401 | 403 => "give a credential with --header 'Authorization: …'",
            300..400 => "redirects are not followed; give the handler's full URL",
            _ => "check that the URL is that of Go's trace handler, and its http:// or https://",
        };
        Err(Refusal::Other(format!("the server answered {status}: {advice}")))
    }
}

fn unreached(error: ureq::Error) -> Refusal {
    Refusal::Other(match error {
        ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
            "the connection was refused; check that the program \
             runs, and serves net/http/pprof on that port"
                .into()
        }
        ureq::Error::Io(error) if error.kind() == ErrorKind::Other => error.to_string(),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL or a header is not valid".into(),
        error => format!("{error}; check the host, the port and the scheme"),
    })
}
