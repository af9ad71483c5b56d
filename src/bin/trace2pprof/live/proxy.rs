//! Which proxy leads to a host, by the rules of Go's HTTP client. ureq's own take any proxy for any
//! scheme, use it for loopback too, and know no ranges of addresses.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// The proxy that the environment names for a URL.
pub fn for_url(url: &Uri) -> Result<Option<Proxy>, String> {
    let is_https = url.scheme_str() == Some("https");
    let host = url.host().unwrap_or_default().to_lowercase();
    let port = port(url);
    let name = if is_https { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let exempt = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_direct = is_loopback(&host) || exempt.split(',').any(|entry| covers(entry, &host, port));
    let Some(address) = variable(name).filter(|_| !is_direct) else { return Ok(None) };
    let is_http =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = Proxy::new(&address).ok().filter(is_http).map(Some);
    proxy.ok_or(format!("needs {name} to be an http or https proxy, or else its host in NO_PROXY"))
}

pub fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 })
}

fn variable(name: &str) -> Option<String> {
    let values = [name, &name.to_lowercase()].map(std::env::var);
    values.into_iter().flatten().find(|value| !value.is_empty())
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Whether an entry of `NO_PROXY` covers a host.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let entry = entry.trim();
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    if let Some(ours) = address(host) {
        let is_in_range = entry.parse::<IpNet>().is_ok_and(|range| range.contains(&ours));
        return entry == "*" || is_in_range || address(name) == Some(ours);
    }
    let domain = name.trim_start_matches('*').trim_start_matches('.');
    entry == "*" || host == name || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn no_proxy_has_domains_ranges_and_ports() {
        for (entry, host, is_covered) in [
            ("*", "a.example", true),
            (" shop.example", "api.shop.example", true),
            ("shop.example", "myshop.example", false),
            (".shop.example", "shop.example", false),
            ("*.shop.example", "api.shop.example", true),
            ("shop.example:6060", "shop.example", true),
            ("shop.example:80", "shop.example", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("fd00::1", "[fd00::1]", true),
            ("", "a.example", false),
        ] {
            assert_eq!(covers(entry, host, 6060), is_covered, "{entry} {host}");
        }
    }
}
