//! What `--watch` tells of a real Go server whose faults outlast a scene, a turn or the server itself.

use std::thread::sleep;
use std::time::Duration;

use crate::live_go::newest_go;
use crate::shell::get;

#[test]
#[ignore = "needs Go"]
fn a_stall_that_is_open_when_the_target_dies_is_told_and_saved() {
    newest_go(|go| {
        let (server, address) = go.start("");
        let watch = go.ours(&format!("{address} --watch --out-dir ."));
        watch.line_with("watching");
        get(&address, "/stall?for=1m");
        // Go sends the end of each second's trace only with the next.
        sleep(Duration::from_millis(2500));
        drop(server);
        let line = watch.line_with("quote");
        let page = line.rsplit('[').next().unwrap().trim_end_matches(']');
        assert!(go.folder.path().join(page).is_file(), "{line}");
        watch.line_with("trying again");
        watch.signal("INT");
        watch.line_with("did not come back; missed");
    });
}

#[test]
#[ignore = "needs Go"]
fn a_request_is_told_while_it_is_open_and_again_with_its_whole_length() {
    newest_go(|go| {
        let (_server, address) = go.start("");
        let watch = go.ours(&format!("{address} --watch --seconds 3 --slower-than 1s --out-dir ."));
        watch.line_with("watching");
        get(&address, "/job?for=7500ms&wait=1");
        let open = watch.line_with("job has not ended");
        let ended = watch.line_with("job took 7.");
        assert!(open.ends_with(".html]") && open[..24] == ended[..24], "{open}\n{ended}");
    });
}

#[test]
#[ignore = "needs Go"]
fn a_task_that_turns_slow_in_a_turn_with_none_of_its_events_is_told() {
    newest_go(|go| {
        let (_server, address) = go.start("");
        let watch = go.ours(&format!("{address} --watch --seconds 3 --slower-than 3s"));
        watch.line_with("watching");
        get(&address, "/job?for=1h");
        watch.line_with("job has not ended");
    });
}

#[test]
#[ignore = "needs Go"]
fn a_stall_that_is_far_worse_than_those_before_is_a_new_incident() {
    newest_go(|go| {
        let (_server, address) = go.start("");
        let watch = go.ours(&format!("{address} --watch --out-dir ."));
        watch.line_with("watching");
        get(&address, "/stall?for=150ms");
        watch.line_with("warning lock");
        get(&address, "/stall?for=900ms");
        assert!(watch.line_with("warning lock").ends_with(".html]"));
    });
}

#[test]
#[ignore = "needs Go, and takes over a minute"]
fn a_leak_of_one_goroutine_in_four_seconds_is_found() {
    newest_go(|go| {
        let (_server, address) = go.start("-life 2m");
        let watch = go.ours(&format!("{address} --watch"));
        for _ in 0..17 {
            get(&address, "/leak");
            sleep(Duration::from_secs(4));
        }
        assert!(watch.line_with("critical leak").contains("piled up in forgotten"));
    });
}
