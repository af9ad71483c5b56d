//! The ways to reach a server: forms of its address, credentials, sockets, proxies and certificates.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use crate::live::{replay, server};
use crate::live_go::newest_go;
use crate::shell::{command, run};

#[test]
fn a_port_or_a_host_and_port_is_a_server() {
    let (address, heads) = replay("faults/calm.trace");
    let port = address.rsplit(':').next().unwrap();
    for input in [format!(":{port}"), format!("localhost:{port}"), format!("{address}/debug/pprof")]
    {
        assert_eq!(run(".", &format!("{input} -o /dev/null")).code, 0, "{input}");
        assert!(heads.lock().unwrap().pop().unwrap().starts_with("GET /debug/pprof/trace?"));
    }
}

#[test]
fn a_password_in_a_url_is_decoded() {
    let (address, heads) = replay("faults/calm.trace");
    run(".", &format!("http://me:a%40b@{address} -o /dev/null"));
    // That is `me:a@b`.
    assert!(heads.lock().unwrap()[0].contains("Basic bWU6YUBi"));
}

#[test]
fn no_proxy_is_asked_for_loopback() {
    let (address, _) = replay("faults/calm.trace");
    let (proxy, heads) = server(|_, _| {});
    let mut command = command(".".as_ref(), &format!("http://{address} -o /dev/null"));
    command.env("HTTP_PROXY", &proxy).env("ALL_PROXY", &proxy).env("NO_PROXY", "other.example");
    assert!(command.output().unwrap().status.success() && heads.lock().unwrap().is_empty());
}

#[test]
fn a_file_that_is_no_certificate_is_named() {
    for option in ["--cacert", "--cert"] {
        let run = run(".", &format!("https://localhost:1 {option} Cargo.toml"));
        assert!(run.code == 2 && run.stderr.contains("Cargo.toml\" has no PEM"), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_unix_socket_needs_no_url_and_is_in_each_command() {
    newest_go(|go| {
        let _server = go.start("-address pprof.sock");
        let run = run(&go.folder, "--unix-socket pprof.sock --seconds 0.3 --diagnose");
        assert!(run.text().contains("trace2pprof http://localhost --unix-socket pprof.sock "));
        assert!(run.text().contains("quote"), "{}", run.text());
    });
}

#[test]
#[ignore = "needs Go"]
fn a_server_gets_the_certificate_that_it_asks_for() {
    newest_go(|go| {
        let (_server, address) = go.start("-tls server.pem -client client.pem");
        let _other = go.start("-tls other-server.pem -client other.pem");
        for (scheme, options, words) in [
            ("https", "--cacert server.pem --cert client.pem", " waits"),
            ("https", "-tls_ca server.pem -tls_cert client.pem -tls_key client.pem", " waits"),
            ("https+insecure", "--cert client.pem", " waits"),
            ("https", "--cacert server.pem", "--cert and --key"),
            ("https+insecure", "--cert other.pem", "--cert and --key"),
            ("https", "--cacert client.pem --cert client.pem", "https+insecure://"),
            ("https", "--cert client.pem --key other.pem", "do not go together"),
        ] {
            let line = format!("{scheme}://{address} {options} --seconds 0.2 -t wall -o /dev/null");
            let run = run(&go.folder, &line);
            assert!(run.stderr.contains(words), "{line}: {}", run.stderr);
            assert_eq!(run.code == 0, words == " waits", "{line}");
        }
    });
}

#[test]
#[ignore = "needs Go"]
fn https_goes_through_the_proxy_that_the_environment_names() {
    newest_go(|go| {
        let (_server, address) = go.start("-tls server.pem");
        // Whatever host it is asked for, it leads to that server.
        let (proxy, heads) = server(move |_, client| {
            let mut target = TcpStream::connect(&address).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), target.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            let _ = io::copy(&mut target, client);
        });
        let arguments = "https://example.com --cacert server.pem --seconds 0.2 -o /dev/null";
        let mut command = command(go.folder.path(), arguments);
        command.env("HTTPS_PROXY", format!("http://{proxy}")).env("NO_PROXY", "other.example");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(heads.lock().unwrap()[0].starts_with("CONNECT example.com:443 "));
    });
}
