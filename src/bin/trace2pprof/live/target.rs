//! A server's trace handler: where it is, and what to call it with no credential shown.

use std::path::PathBuf;

use base64::Engine;
use percent_encoding::percent_decode_str;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderName, HeaderValue, Uri};
use ureq::{Proxy, ProxyProtocol};

use super::proxy;
use super::tls::Tls;
use crate::args::Args;

const HANDLER: &str = "/debug/pprof/trace";
/// HTTPS that trusts any server, as `go tool pprof` spells it.
const INSECURE: &str = "https+insecure";
pub const DEFAULT_SECONDS: f64 = 5.0;
const MOST_SECONDS: f64 = 1e6;

#[derive(Clone, Default)]
pub struct Headers(pub(super) Vec<(HeaderName, HeaderValue)>);

#[derive(Clone)]
pub struct Target {
    /// The scheme and the host. Any other part of a URL can hold a token.
    pub name: String,
    /// What stands for it in a suggested command: its name, or a variable if that is not all of it.
    pub argument: String,
    /// The whole URL up to its query, and the query's parts.
    url: String,
    query: Vec<String>,
    /// Its path is not that of `net/http/pprof`, so it may take no `seconds`.
    is_foreign: bool,
    pub(super) headers: Headers,
    pub(super) tls: Option<Tls>,
    pub(super) proxy: Option<Proxy>,
    pub(super) unix_socket: Option<PathBuf>,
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

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With the `USER:PASSWORD` of a URL, unless a header has a credential.
    fn with_user(mut self, user: &str) -> Self {
        let mut user: Vec<_> = percent_decode_str(user).collect();
        user.extend((!user.contains(&b':')).then_some(b':'));
        let value = format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(user));
        if self.0.iter().all(|(name, _)| name != AUTHORIZATION) {
            self.0.extend(value.parse().map(|value| (AUTHORIZATION, value)));
        }
        self
    }
}

impl Target {
    pub fn parse(text: &str, headers: &Headers, args: &Args) -> Result<Self, String> {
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
            "is no valid URL; write it as http://HOST:PORT, and give a password with --header",
        )?;
        let scheme = scheme.to_lowercase();
        let path = match uri.path().trim_end_matches('/') {
            "" => HANDLER.into(),
            index if index.ends_with("/debug/pprof") => format!("{index}/trace"),
            _ => uri.path().to_owned(),
        };
        let (user, host) = authority.rsplit_once('@').unzip();
        let host = host.unwrap_or(authority);
        let name = format!("{scheme}://{host}{}", if path == HANDLER { "" } else { "/…" });
        let query = uri.query().into_iter().flat_map(|query| query.split('&'));
        let query: Vec<_> = query.map(String::from).collect();
        let is_all_shown =
            path == HANDLER && host == authority && query.iter().all(|part| is_length(part));
        let argument = if is_all_shown { trace2pprof::shell_word(&name) } else { variable("") };

        let url = format!("{}://{host}{path}", if scheme == INSECURE { "https" } else { &scheme });
        let proxy = match (url.parse(), &args.unix_socket) {
            (Ok(url), None) => proxy::for_url(&url)?,
            _ => None,
        };
        let is_secure = scheme != "http"
            || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
        let tls = is_secure.then(|| Tls::new(args, scheme == INSECURE)).transpose();
        Ok(Self {
            name,
            argument: argument + &options_to_reach(args),
            url,
            query,
            is_foreign: !path.ends_with(HANDLER),
            headers: user.into_iter().fold(headers.clone(), Headers::with_user),
            tls: tls.map_err(|error| format!("cannot use TLS: {error}"))?,
            proxy,
            unix_socket: args.unix_socket.clone(),
        })
    }

    /// Tells it from the other URLs of a command line, by its place among the inputs.
    pub fn set_number(&mut self, number: usize, has_twin: bool) {
        if has_twin {
            self.name += &format!(" (input {number})");
        }
        if let Some(options) = self.argument.strip_prefix(&variable("")) {
            self.argument = variable(&number.to_string()) + options;
        }
    }

    /// How long a trace to take, given `--seconds`. `None` leaves that to the server.
    pub fn seconds(&self, given: Option<f64>) -> Option<f64> {
        let own = self.query.iter().find_map(|part| part.strip_prefix("seconds="));
        // The server may make a long time of what is no number here.
        let own = own.map(|text| match text.parse::<f64>() {
            Ok(seconds) if seconds > 0.0 => seconds.min(MOST_SECONDS),
            _ => DEFAULT_SECONDS,
        });
        given.or(own).or((!self.is_foreign).then_some(DEFAULT_SECONDS))
    }

    /// The URL that asks for so many seconds. One that does so already stays as it is, since it may be signed.
    pub(super) fn url(&self, seconds: Option<f64>) -> String {
        let mut query = self.query.clone();
        if let Some(length) = seconds.map(|seconds| format!("seconds={seconds}"))
            && query.iter().filter(|part| is_length(part)).ne([&length])
        {
            query.retain(|part| !is_length(part));
            query.push(length);
        }
        format!("{}{}{}", self.url, if query.is_empty() { "" } else { "?" }, query.join("&"))
    }
}

/// Those that a suggested command needs too, each with a space before it. None holds a credential.
fn options_to_reach(args: &Args) -> String {
    let options = [
        ("unix-socket", &args.unix_socket),
        ("cacert", &args.cacert),
        ("cert", &args.cert),
        ("key", &args.key),
    ];
    let word = |(name, path): (&str, &Option<PathBuf>)| {
        path.as_ref().map(|path| format!(" --{name} {}", trace2pprof::shell_word(path)))
    };
    options.into_iter().filter_map(word).collect()
}

fn is_length(parameter: &str) -> bool {
    parameter.starts_with("seconds=")
}

fn variable(number: &str) -> String {
    format!("\"$URL{number}\"")
}
