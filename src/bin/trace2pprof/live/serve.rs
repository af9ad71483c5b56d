//! Serves one target's profiles over HTTP. A request chooses only their type and their length.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use trace2pprof::{Format, Options, Output, ProfileType};
use ureq::http::Uri;

use super::scrape::Scraper;
use super::target::{DEFAULT_SECONDS, Target};
use super::{TICK, same_site};
use crate::Outcome;
use crate::messages::Messages;

const MOST_CONNECTIONS: usize = 64;
const MOST_SECONDS: f64 = 300.0;
const HEAD_BYTES: usize = 8 << 10;
/// How long a client has to send its request, and to take the answer.
const PATIENCE: Duration = Duration::from_secs(10);
const TYPES: [ProfileType; 4] =
    [ProfileType::Wall, ProfileType::Latency, ProfileType::Gc, ProfileType::Cpu];
const INDEX: &str = "<!doctype html><title>trace2pprof</title>\n<p>Each profile takes ?seconds=N. \
    Open one with <code>go tool pprof URL</code>.\n";

/// A status, and a line that explains it.
type Refused = (&'static str, String);

struct Asked {
    path: String,
    seconds: Option<String>,
    is_head: bool,
}

struct Answer {
    status: &'static str,
    /// Its type, and any other headers.
    headers: &'static str,
    /// `None` in an answer to `HEAD`, whose length is not known.
    body: Option<Vec<u8>>,
}

impl From<Refused> for Answer {
    fn from((status, line): Refused) -> Self {
        // With the last header, `go tool pprof` shows an error's text.
        let headers =
            "Content-Type: text/plain; charset=utf-8\r\nAllow: GET, HEAD\r\nX-Go-Pprof: 1";
        Self { status, headers, body: Some(format!("{line}\n").into()) }
    }
}

struct Server<'s> {
    scraper: Scraper<'s>,
    options: Options,
    seconds: f64,
    is_on_loopback: bool,
    messages: &'s Messages,
}

/// `address` may be a bare port, which is on loopback.
pub fn serve(
    address: &str,
    target: &Target,
    seconds: Option<f64>,
    options: &Options,
    messages: &Messages,
) -> Outcome {
    let port = address.trim_start_matches(':').parse::<u16>();
    let listener = match port {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    };
    let listener = listener.map_err(|error| {
        format!("cannot listen on {address:?}: {error}; give a free PORT or HOST:PORT")
    })?;
    messages.note(format_args!(
        "serving {} at http://{}/debug/pprof/",
        target.name,
        listener.local_addr()?
    ));
    if let (Ok(port), true) = (port, address.starts_with(':')) {
        messages.note(format_args!(
            "unlike in Go, :{port} serves only this host; 0.0.0.0:{port} serves everyone"
        ));
    }
    let server = &Server {
        scraper: Scraper::new(target),
        options: options.clone().main_as_request(false),
        seconds: seconds.unwrap_or(DEFAULT_SECONDS),
        is_on_loopback: listener.local_addr()?.ip().is_loopback(),
        messages,
    };
    let open = &AtomicUsize::new(0);
    thread::scope(|scope| {
        loop {
            // Such an error is one client's, or a lack of descriptors that will pass.
            let Ok((stream, _)) = listener.accept() else {
                thread::sleep(TICK);
                continue;
            };
            if open.fetch_add(1, SeqCst) >= MOST_CONNECTIONS {
                let refused = ("503 Service Unavailable", "too many connections".into());
                let _ = respond(&stream, Answer::from(refused));
                open.fetch_sub(1, SeqCst);
                continue;
            }
            let answer = move || {
                let _ = respond(&stream, server.answer(&stream).unwrap_or_else(Answer::from))
                    .and_then(|()| linger(&stream));
                open.fetch_sub(1, SeqCst);
            };
            if thread::Builder::new().spawn_scoped(scope, answer).is_err() {
                open.fetch_sub(1, SeqCst);
            }
        }
    })
}

impl Server<'_> {
    fn answer(&self, stream: &TcpStream) -> Result<Answer, Refused> {
        let asked = read_request(stream, self.is_on_loopback)?;
        let answer = self.answer_to(&asked, stream).unwrap_or_else(Answer::from);
        Ok(Answer { body: answer.body.filter(|_| !asked.is_head), ..answer })
    }

    fn answer_to(&self, asked: &Asked, stream: &TcpStream) -> Result<Answer, Refused> {
        let path = asked.path.trim_end_matches('/');
        let names = || types().map(ProfileType::name).chain(["blame"]);
        if ["", "/debug/pprof"].contains(&path) {
            let link = |name| format!("<li><a href=/debug/pprof/{name}>{name}</a>\n");
            let page = format!("{INDEX}<ul>\n{}</ul>\n", names().map(link).collect::<String>());
            let headers = "Content-Type: text/html; charset=utf-8";
            return Ok(Answer { status: "200 OK", headers, body: Some(page.into()) });
        }
        let options = match path.strip_prefix("/debug/pprof/") {
            Some("blame") => Some(self.options.clone().types([ProfileType::Sync]).blame(true)),
            name => types()
                .find(|kind| Some(kind.name()) == name)
                .map(|kind| self.options.clone().types([kind])),
        };
        let options = options.ok_or_else(|| {
            let names = names().collect::<Vec<_>>().join(", ");
            ("404 Not Found", format!("ask for /debug/pprof/TYPE?seconds=N, where TYPE is {names}"))
        })?;
        let seconds = asked.seconds.as_ref().map_or(Some(self.seconds), |text| text.parse().ok());
        let seconds = seconds
            .filter(|seconds| (0.1..=MOST_SECONDS).contains(seconds))
            .ok_or(("400 Bad Request", format!("seconds must be from 0.1 to {MOST_SECONDS}")))?;

        let profile = || {
            self.profile(&options, Duration::from_secs_f64(seconds), stream).map_err(|error| {
                self.messages.warning(&error);
                ("502 Bad Gateway", error.to_string())
            })
        };
        let body = (!asked.is_head).then(profile).transpose()?;
        Ok(Answer { status: "200 OK", headers: "Content-Type: application/octet-stream", body })
    }

    fn profile(&self, options: &Options, length: Duration, stream: &TcpStream) -> Outcome<Vec<u8>> {
        let profile = self.scraper.scrape(options, length, || is_gone(stream))?;
        profile.warnings().for_each(|warning| self.messages.warning(warning));
        let mut body = Vec::new();
        Output::new(Format::Pprof).for_stores(true).write(&profile, &mut body)?;
        Ok(body)
    }
}

fn types() -> impl Iterator<Item = ProfileType> {
    ProfileType::GO.into_iter().chain(TYPES)
}

impl Asked {
    /// `target` is a path or a whole URL.
    fn new(target: &str, is_head: bool) -> Option<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let url: Uri = target.parse().ok()?;
        let mut query =
            url.query().unwrap_or_default().split('&').filter_map(|part| part.split_once('='));
        let seconds =
            query.find(|(name, _)| decoded(name) == "seconds").map(|(_, value)| decoded(value));
        Some(Self { path: decoded(url.path()), seconds, is_head })
    }
}

fn read_request(mut stream: &TcpStream, is_on_loopback: bool) -> Result<Asked, Refused> {
    let since = Instant::now();
    let mut head = [0; HEAD_BYTES];
    let mut length = 0;
    let too_large = || {
        ("431 Request Header Fields Too Large", "the request is over 8 KiB or 64 headers".into())
    };
    while length < HEAD_BYTES {
        let read = stream
            .set_read_timeout(Some(PATIENCE.saturating_sub(since.elapsed())))
            .and_then(|()| stream.read(&mut head[length..]));
        length += read
            .ok()
            .filter(|&count| count > 0)
            .ok_or(("408 Request Timeout", "the request is not whole".into()))?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head[..length]) {
            Ok(httparse::Status::Partial) => {}
            Ok(_) if matches!(request.method, Some("GET" | "HEAD")) => {
                let checked = same_site::check(request.headers, is_on_loopback);
                checked.map_err(|cause| ("403 Forbidden", cause.into()))?;
                let asked = Asked::new(request.path.unwrap_or(""), request.method == Some("HEAD"));
                return asked.ok_or(("400 Bad Request", "that is no URL".into()));
            }
            Ok(_) => return Err(("405 Method Not Allowed", "only GET and HEAD are served".into())),
            Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
            Err(error) => return Err(("400 Bad Request", error.to_string())),
        }
    }
    Err(too_large())
}

/// Whatever a client sends after its request is read away, or it would hide the hang-up behind it.
fn is_gone(mut stream: &TcpStream) -> bool {
    let read = stream.set_nonblocking(true).and_then(|()| stream.read(&mut [0; HEAD_BYTES]));
    stream.set_nonblocking(false).is_err()
        || read.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |count| count == 0)
}

fn respond(mut stream: &TcpStream, Answer { status, headers, body }: Answer) -> io::Result<()> {
    let length = body.as_ref().map(|body| format!("Content-Length: {}\r\n", body.len()));
    let length = length.unwrap_or_default();
    let head = format!("HTTP/1.1 {status}\r\n{headers}\r\n{length}Connection: close\r\n\r\n");
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(&[head.into_bytes(), body.unwrap_or_default()].concat())?;
    stream.shutdown(Shutdown::Write)
}

/// To close with some of a request unread would reset the connection, and lose the answer.
fn linger(mut stream: &TcpStream) -> io::Result<()> {
    stream.set_read_timeout(Some(TICK))?;
    let since = Instant::now();
    let mut buffer = [0; HEAD_BYTES];
    while since.elapsed() < 10 * TICK && stream.read(&mut buffer)? > 0 {}
    Ok(())
}
