//! URLs, `--watch` and `--serve`, against a server that replays a corpus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use crate::shell::{Running, ask, command, get, outputs, run, serve, wait_until};
use crate::support::{pprof, read};

/// Its address, and the head of each request so far.
type Replay = (String, Arc<Mutex<Vec<String>>>);

/// Answers each connection on a thread of its own, for as long as the tests run.
fn server(answer: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Replay {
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

fn replay(name: &'static str) -> Replay {
    server(move |_, stream| send(stream, "200 OK", &read(name)))
}

#[test]
fn a_url_gives_what_its_trace_does_with_the_time_of_the_capture() {
    let (address, heads) = replay("go1.21/convoy.trace");
    for (rest, asked) in [
        ("", "/debug/pprof/trace?seconds=5"),
        ("/debug/pprof/ --seconds 2", "/debug/pprof/trace?seconds=2"),
        ("/my/trace?a=b", "/my/trace?a=b"),
        ("/my/trace?seconds=9&a=b --seconds 0.5", "/my/trace?a=b&seconds=0.5"),
    ] {
        let profile = pprof::decode(&run(".", &format!("http://{address}{rest}")).stdout);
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
    let (address, heads) = server(|head, stream| match head.contains("/denied") {
        true => send(stream, "403 Forbidden", head.as_bytes()),
        false => send(stream, "200 OK", &read("planted/convoy.trace")),
    });
    for arguments in [
        format!("http://me:hunter2@{address}?token=hunter2 -H X-Key:hunter2 --format html"),
        format!("http://me:hunter2@{address}/denied?token=hunter2 -H X-Key:hunter2 --diagnose"),
        format!("http://me:hunter2/x@{address}"),
        format!("http://{address} -H X-Key: hunter2"),
        format!("http://{address} -H hunter2"),
        format!("me:hunter2@{address}/x?token=hunter2"),
    ] {
        let run = run(".", &arguments);
        assert!(!run.text().contains("hunter2") && !run.stderr.contains("hunter2"), "{arguments}");
    }
    let heads = heads.lock().unwrap();
    assert_eq!(heads.len(), 2);
    assert!(
        heads[0].contains("x-key: hunter2") && heads[0].contains("Basic bWU6aHVudGVyMg=="),
        "{heads:?}"
    );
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
        ("400 Bad Request", "profile duration exceeds server's WriteTimeout", "fewer --seconds"),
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
        .flat_map(|name| [name; 2])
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
fn scrapes_share_one_capture_and_choose_nothing_else() {
    let (target, heads) = server(|_, stream| {
        thread::sleep(Duration::from_secs(1));
        send(stream, "200 OK", &read("planted/shop.trace"));
    });
    let (_server, address) = serve(&format!("http://{target} -j1"));
    assert!(address.starts_with("127.0.0.1:"));
    for (request, status) in [
        ("GET /debug/pprof/heap HTTP/1.1\r\n\r\n", 404),
        ("GET http://127.0.0.1:1/debug/pprof/sync HTTP/1.1\r\n\r\n", 404),
        ("GET /debug/pprof/sync?seconds=301 HTTP/1.1\r\n\r\n", 400),
        ("GET /debug/pprof/sync?seconds=NaN HTTP/1.1\r\n\r\n", 400),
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
    for (ours, go) in [(sync, "planted/shop.sync.pb.gz"), (net, "planted/shop.net.pb.gz")] {
        assert_eq!(ours.string_table[ours.period_type.unwrap().r#type as usize], "contentions");
        assert!(ours.table().keys().eq(pprof::decode(&read(go)).table().keys()));
    }

    let idle: Vec<_> = (0..64).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let mut answer = String::new();
    TcpStream::connect(&address).unwrap().read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 503"), "{answer} after {}", idle.len());
}
