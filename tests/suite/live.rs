//! URLs, `--watch` and `--serve`, against a server that replays a corpus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use crate::shell::{Running, ask, command, get, outputs, run, serve, wait_until};
use crate::support::{corpus, gzip, pprof, read};

/// Its address, and the head of each request so far.
type Replay = (String, Arc<Mutex<Vec<String>>>);

/// Answers each connection on a thread of its own, for as long as the tests run.
pub fn server(answer: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Replay {
    let (listener, heads) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (replay, answer) =
        ((listener.local_addr().unwrap().to_string(), heads.clone()), Arc::new(answer));
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            heads.lock().unwrap().push(head.clone());
            let answer = answer.clone();
            thread::spawn(move || answer(&head, &mut stream));
        }
    });
    replay
}

fn send(stream: &mut TcpStream, status: &str, body: &[u8]) {
    let _ = stream.write_all(
        &[format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").as_bytes(), body].concat(),
    );
}

pub fn replay(name: &'static str) -> Replay {
    server(move |_, stream| send(stream, "200 OK", &read(name)))
}

#[test]
fn a_url_gives_what_its_trace_does_with_the_time_of_the_capture() {
    let (address, heads) = replay("go1.21/convoy.trace");
    for (rest, asked) in [
        ("", "/debug/pprof/trace?seconds=5"),
        ("/debug/pprof/ --seconds 2", "/debug/pprof/trace?seconds=2"),
        ("/admin/debug/pprof/", "/admin/debug/pprof/trace?seconds=5"),
        ("/admin/debug/pprof/trace", "/admin/debug/pprof/trace?seconds=5"),
        ("/my/trace?a=b", "/my/trace?a=b"),
        ("/my/trace?seconds=9&a=b --seconds 0.5", "/my/trace?a=b&seconds=0.5"),
    ] {
        let profile =
            pprof::decode(&run(".", &format!("-pprof=sync http://{address}{rest}")).stdout);
        assert!(
            heads.lock().unwrap().pop().unwrap().starts_with(&format!("GET {asked} ")),
            "{rest}"
        );
        assert_eq!(
            profile.table().len(),
            pprof::decode(&read("go1.21/convoy.sync.pb.gz")).table().len()
        );
        assert!(profile.time_nanos > 1_700_000_000_000_000_000);
    }
}

#[test]
fn a_capture_is_saved_whole_and_is_not_taken_for_an_output_that_cannot_be() {
    let (address, heads) = replay("go1.21/convoy.trace");
    assert_eq!(run(".", &format!("http://{address} -o no/such/x.pb.gz")).code, 1);
    assert!(heads.lock().unwrap().is_empty());
    assert!(
        run(".", &format!("http://{address} --format trace")).stdout == read("go1.21/convoy.trace")
    );
    assert!(
        run(".", &format!("http://{address} --format trace --to 1s"))
            .stderr
            .contains("cannot be cut")
    );
}

#[test]
fn several_urls_are_fetched_at_once() {
    let both = Arc::new(Barrier::new(2));
    let urls = ["faults/calm.trace", "faults/abandoned.trace"].map(|name| {
        let both = both.clone();
        let answer = move |_: &str, stream: &mut TcpStream| {
            both.wait();
            send(stream, "200 OK", &read(name));
        };
        format!("http://{}", server(answer).0)
    });
    let ranked = run(".", &format!("{} --diagnose", urls.join(" ")));
    let first = ranked.text().lines().next().unwrap();
    assert!(first.starts_with("critical") && first.contains(&urls[1]), "{first}");
}

#[test]
fn a_credential_is_sent_and_never_shown() {
    let (address, heads) = server(|head, stream| match head {
        _ if head.contains("/denied") => send(stream, "403 Forbidden", head.as_bytes()),
        _ if head.contains("/login") => {
            send(stream, "200 OK", format!("<a href={head:?}>").as_bytes())
        }
        _ if head.contains("/packed") => send(stream, "200 OK", &gzip(head.as_bytes())),
        _ => send(stream, "200 OK", &read("planted/convoy.trace")),
    });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("headers.out"), "X-Key: hunter2\n").unwrap();
    std::fs::write(folder.path().join("t?token=hunter2&x.out"), read("planted/convoy.trace"))
        .unwrap();
    for arguments in [
        "http://me:hunter2@HOST?token=hunter2 -H X-Key:hunter2 --format html",
        "http://me:hunter2@HOST/denied?token=hunter2 -H X-Key:hunter2 --diagnose",
        "http://HOST/login?token=hunter2 --diagnose",
        "http://HOST/login?token=hunter2 --watch",
        "http://HOST/packed?token=hunter2 --diagnose",
        "http://HOST/hunter2/trace --format html --out-dir out",
        "http://HOST/hunter2/trace --format json --out-dir out",
        "t?token=hunter2&x.out --format json --diagnose --out-dir out",
        "http://me:hunter2/x@HOST",
        "http://HOST -H X-Key: hunter2",
        "http://HOST -H Authorization:Bearer hunter2",
        "http://HOST -H hunter2",
        "me:hunter2@HOST/x?token=hunter2",
        "me:hunter2@localhost/x",
        "localhost/x?hunter2",
        "ftp://me:hunter2@HOST/x?token=hunter2",
        "http:/me:hunter2@HOST/hunter2",
        "--fail-on http://me:hunter2@HOST?token=hunter2",
        "headers.out",
    ] {
        let run = run(&folder, &arguments.replace("HOST", &address));
        assert!(!run.text().contains("hunter2") && !run.stderr.contains("hunter2"), "{arguments}");
    }
    let saved = outputs(folder.path().join("out"));
    assert_eq!(saved.len(), 4);
    for name in saved {
        let text = std::fs::read_to_string(folder.path().join("out").join(&name)).unwrap();
        assert!(!text.contains("hunter2") && !name.contains("hunter2"), "{name}");
    }
    let heads = heads.lock().unwrap();
    assert_eq!(heads.len(), 7);
    assert!(
        heads[0].contains("x-key: hunter2") && heads[0].contains("Basic bWU6aHVudGVyMg=="),
        "{heads:?}"
    );
}

#[test]
fn urls_of_one_name_are_numbered_and_no_command_leads_to_the_wrong_one() {
    let (address, _) = server(|head, stream| {
        let name =
            if head.contains("pod=b") { "faults/abandoned.trace" } else { "faults/calm.trace" };
        send(stream, "200 OK", &read(name))
    });
    let ranked = run(
        ".",
        &format!("http://{address}?pod=a http://{address}?pod=b --diagnose --format json"),
    );
    let worst: serde_json::Value =
        serde_json::from_str(ranked.text().lines().next().unwrap()).unwrap();
    assert_eq!(worst["traces"][0]["name"], format!("http://{address} (input 2)"));
    assert!(
        worst["findings"][0]["command"].as_str().unwrap().starts_with("trace2pprof \"$URL2\" ")
    );
}

#[cfg(unix)]
#[test]
fn a_capture_under_go_s_usual_name_is_the_trace_and_only_its_owner_s() {
    use std::os::unix::fs::MetadataExt;
    let (address, _) = replay("faults/calm.trace");
    let folder = tempfile::tempdir().unwrap();
    for name in ["trace.out", "x.trace"] {
        assert_eq!(run(&folder, &format!("http://{address} -o {name}")).code, 0);
        let path = folder.path().join(name);
        assert!(std::fs::read(&path).unwrap() == read("faults/calm.trace"));
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
    }
}

/// The seconds that each request so far has asked for.
fn asked(heads: &Mutex<Vec<String>>) -> Vec<f64> {
    let seconds =
        |head: &String| head.split("seconds=").nth(1)?.split([' ', '&']).next()?.parse().ok();
    heads.lock().unwrap().iter().map(|head| seconds(head).unwrap()).collect()
}

#[test]
fn a_target_that_has_shown_nothing_is_never_asked_for_long() {
    for rest in [
        " --seconds 100000",
        "?seconds=100000",
        "?seconds=0x1p20",
        " --watch",
        " --watch --seconds 600",
    ] {
        let (address, heads) = server(|_, stream| drop(stream.read_to_end(&mut Vec::new())));
        let _running = Running::start(command(".".as_ref(), &format!("http://{address}{rest}")));
        wait_until(|| !heads.lock().unwrap().is_empty());
        assert!(asked(&heads)[0] <= 5.0, "{rest}");
    }
}

#[test]
fn a_write_timeout_halves_the_trace_until_nothing_is_left() {
    let refusal = b"profile duration exceeds server's WriteTimeout";
    let (address, heads) = server(|_, stream| send(stream, "400 Bad Request", refusal));
    let run = run(".", &format!("http://{address} --seconds 4"));
    assert!(run.code == 1 && run.stderr.contains("WriteTimeout"), "{}", run.stderr);
    assert_eq!(asked(&heads), [4.0, 2.0, 1.0]);
}

#[test]
fn a_gate_does_not_pass_a_capture_that_broke_off() {
    let (address, _) = server(|_, stream| {
        let trace = read("faults/calm.trace");
        let head = format!("200 OK\r\nContent-Length: {}", trace.len() + 1);
        send(stream, &head, &trace)
    });
    let run = run(".", &format!("http://{address} --fail-on critical"));
    assert!(
        run.code == 1 && run.text().contains("No verdict: the capture ended early"),
        "{}",
        run.text()
    );
}

#[test]
#[ignore = "takes half a minute"]
fn a_capture_that_trickles_for_ever_has_a_deadline() {
    let (address, _) = server(|_, stream| {
        send(stream, "200 OK", &read("faults/calm.trace"));
        for _ in 0..60 {
            thread::sleep(Duration::from_secs(1));
            let _ = stream.write_all(b"x");
        }
    });
    let run = run(".", &format!("http://{address} --seconds 0.1 --fail-on critical"));
    assert!(
        run.code == 1 && run.stderr.contains("far longer than was asked for"),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "writes a gigabyte"]
fn a_capture_has_a_limit_on_its_size() {
    let (address, _) = server(|_, stream| {
        send(stream, "200 OK", &read("faults/calm.trace"));
        let text = vec![b'x'; 1 << 20];
        let _ = (0..2048).try_for_each(|_| stream.write_all(&text));
    });
    let run = run(".", &format!("http://{address} --seconds 0.1 --fail-on critical"));
    assert!(run.code == 1 && run.stderr.contains("limit"), "{}", run.stderr);
}

#[test]
fn each_refusal_says_what_to_do() {
    for (status, body, advice) in [
        ("404 Not Found", "", "import _ \"net/http/pprof\""),
        (
            "500 Internal Server Error",
            "Could not enable tracing: tracing is already enabled",
            "one at a time",
        ),
        ("503 Service Unavailable", "", "check that the program behind it runs"),
        ("302 Found\r\nLocation: /elsewhere", "", "not followed"),
    ] {
        let (address, heads) = server(move |_, stream| send(stream, status, body.as_bytes()));
        let run = run(".", &format!("http://{address}"));
        assert!(
            run.code == 1 && run.stderr.contains(advice) && run.stderr.contains(&address),
            "{}",
            run.stderr
        );
        assert_eq!(heads.lock().unwrap().len(), 1);
    }
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert!(
        run(".", &format!("http://{closed}"))
            .stderr
            .contains("refused; check that the program runs")
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_capture_with_its_result() {
    let (address, heads) = server(|_, stream| {
        // As Go's handler does, it sends the rest once the client has hung up.
        stream.read_to_end(&mut Vec::new()).unwrap();
        send(stream, "200 OK", &read("go1.21/convoy.trace"));
    });
    let capture = Running::start(command(
        ".".as_ref(),
        &format!("http://{address} --seconds 600 --diagnose"),
    ));
    wait_until(|| !heads.lock().unwrap().is_empty());
    thread::sleep(Duration::from_millis(200));
    // As `timeout` does.
    capture.signal("INT $0; kill -INT");
    capture.line_with("refreshCache");
    assert!(capture.finish().0.success());
}

#[test]
fn a_watch_saves_each_incident_once_and_deletes_only_its_own() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.trace"), "").unwrap();
    let (address, heads) = replay("faults/send-lock.trace");
    let watch =
        Running::start(command(folder.path(), &format!("http://{address} --watch --out-dir .")));
    let line = watch.line_with("critical stuck");
    assert!(line.contains("publish") && line.ends_with(".html]"), "{line}");
    watch.line_with("reconnected; missed");
    wait_until(|| heads.lock().unwrap().len() > 6);
    drop(watch);
    let names = outputs(&folder);
    assert_eq!(names.len(), 3, "{names:?}");
    assert_eq!(run(&folder, &format!("{} --fail-on critical", names[1])).code, 3);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&folder.path().join(&names[1]).metadata().unwrap())
            & 0o077,
        0
    );

    // Each answer is another fault, and two do not fit.
    let turns = Mutex::new(
        [
            "planted/shop-h2",
            "faults/freeze",
            "faults/slow-peer",
            "faults/throttle",
            "planted/pool",
            "planted/leak",
        ]
        .into_iter()
        .cycle(),
    );
    let (address, _) = server(move |_, stream| {
        send(stream, "200 OK", &read(&format!("{}.trace", turns.lock().unwrap().next().unwrap())))
    });
    let watch = Running::start(command(
        folder.path(),
        &format!("http://{address} --watch --out-dir . --keep-mb 1"),
    ));
    watch.line_with("deleted");
    drop(watch);
    let (old, new): (Vec<_>, Vec<_>) =
        outputs(&folder).into_iter().partition(|name| names.contains(name));
    assert_eq!(old, names);
    assert!(
        new.iter().map(|name| folder.path().join(name).metadata().unwrap().len()).sum::<u64>()
            <= 1_000_000
    );
}

#[test]
fn a_watch_names_the_cause_of_a_slow_request_in_either_format() {
    for name in ["planted/tasks.trace", "go1.21/tasks.trace"] {
        let watch = Running::start(command(
            ".".as_ref(),
            &format!("http://{} --watch --slower-than 100ms", replay(name).0),
        ));
        let line = watch.line_with("slow request");
        assert!(line.contains("/checkout took 16") && line.contains("in main.query"), "{line}");
    }
}

#[test]
fn a_scrape_with_no_request_in_it_has_no_latency() {
    let (_server, address) = serve(&format!("http://{}", replay("planted/sleep.trace").0));
    let profile = |kind| pprof::decode(&get(&address, &format!("/debug/pprof/{kind}")).1);
    assert!(profile("latency").table().is_empty() && !profile("wall").table().is_empty());
}

#[test]
fn scrapes_share_one_capture_and_choose_nothing_else() {
    let (target, heads) = server(|_, stream| {
        thread::sleep(Duration::from_secs(1));
        send(stream, "200 OK", &read("planted/shop.trace"));
    });
    let (_server, address) = serve(&format!("http://{target} -j1"));
    assert!(address.starts_with("127.0.0.1:"));
    for (request, status) in [
        ("GET /debug/pprof/heap HTTP/1.1\r\n\r\n", 404),
        ("GET /debug/pprof/ HTTP/1.1\r\n\r\n", 200),
        ("HEAD http://localhost/debug/pprof/sync HTTP/1.1\r\n\r\n", 200),
        ("HEAD /debug/pprof/sync?%73econds=%31 HTTP/1.1\r\n\r\n", 200),
        ("GET /debug/pprof/sync?%73econds=%30 HTTP/1.1\r\n\r\n", 400),
        ("GET /debug/pprof/sync?seconds=301 HTTP/1.1\r\n\r\n", 400),
        ("GET /debug/pprof/sync?seconds=NaN HTTP/1.1\r\n\r\n", 400),
        ("GET /debug/pprof/sync HTTP/1.1\r\nHost: other.example\r\n\r\n", 403),
        ("GET /debug/pprof/sync HTTP/1.1\r\nHost: 127.0.0.1.other.example:80\r\n\r\n", 403),
        (
            "GET /debug/pprof/sync HTTP/1.1\r\nHost: localhost\r\nOrigin: http://other.example\r\n\r\n",
            403,
        ),
        ("GET /debug/pprof/sync HTTP/1.1\r\nHost: localhost\r\nOrigin: null\r\n\r\n", 403),
        (
            "GET /debug/pprof/sync HTTP/1.1\r\nHost: localhost\r\nSec-Fetch-Site: cross-site\r\n\r\n",
            403,
        ),
        ("GET /debug/pprof/heap HTTP/1.1\r\nHost: [::1]:80\r\nSec-Fetch-Site: none\r\n\r\n", 404),
        ("POST /debug/pprof/sync HTTP/1.1\r\n\r\n", 405),
        (&format!("GET /{} HTTP/1.1\r\n\r\n", "x".repeat(9000)), 431),
    ] {
        assert_eq!(ask(&address, request).0, status, "{request:.60}");
    }
    assert!(heads.lock().unwrap().is_empty());

    let scrapes = ["sync", "net", "latency", "blame"].map(|kind| {
        let address = address.clone();
        thread::spawn(move || {
            pprof::decode(&get(&address, &format!("/debug/pprof/{kind}?seconds=1&url=x")).1)
        })
    });
    let [sync, net, ..] = scrapes.map(|scrape| scrape.join().unwrap());
    let heads = heads.lock().unwrap();
    assert!(
        heads.len() == 1 && heads[0].starts_with("GET /debug/pprof/trace?seconds=1 "),
        "{heads:?}"
    );
    for (ours, kind) in [(sync, "sync"), (net, "net")] {
        assert_eq!(ours.string_table[ours.period_type.unwrap().r#type as usize], "contentions");
        let file = run(corpus("planted"), &format!("shop.trace -t {kind}")).stdout;
        assert_eq!(ours.table(), pprof::decode(&file).table());
    }

    let idle: Vec<_> = (0..64).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let mut answer = String::new();
    TcpStream::connect(&address).unwrap().read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 503"), "{answer} after {}", idle.len());
}
