//! Keeps a web page in the user's browser from asking `--serve` for a trace, which would be taken
//! with the user's credential.

use httparse::Header;

/// Says why a request is refused. On loopback, a foreign `Host` is a name that was made to lead here.
pub fn check(headers: &[Header<'_>], is_on_loopback: bool) -> Result<(), &'static str> {
    let values = |name: &'static str| {
        let named = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| String::from_utf8_lossy(header.value).trim().to_lowercase())
    };
    if is_on_loopback && !values("host").all(|host| is_loopback(&host)) {
        return Err("only localhost is served; give --serve HOST:PORT to serve others");
    }
    let host = values("host").next();
    let is_own = |url: String| url.split('/').nth(2) == host.as_deref() && host.is_some();
    let is_same_site = values("sec-fetch-site").all(|site| site == "none" || site == "same-origin")
        && values("origin").chain(values("referer")).all(is_own);
    if is_same_site { Ok(()) } else { Err("a request from another site is not served") }
}

fn is_loopback(authority: &str) -> bool {
    let has_port = |(_, port): &(&str, &str)| port.parse::<u16>().is_ok();
    let host = authority.rsplit_once(':').filter(has_port).map_or(authority, |(host, _)| host);
    super::proxy::is_loopback(host)
}
