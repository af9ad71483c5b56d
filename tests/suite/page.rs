//! The HTML page as a file. `tests/page` drives it in a browser.

use serde_json::Value;
use trace2pprof::{Format, Input, Options, Output};

use crate::shell::{outputs, run};
use crate::support::builder::{Builder, RUNNING};
use crate::support::{corpus, read};

/// The page, and its embedded data.
fn page(trace: &[u8]) -> (String, Value) {
    page_with(&Options::new().charts(true), trace)
}

fn page_with(options: &Options, trace: &[u8]) -> (String, Value) {
    let diagnoses = options.diagnose(Input::bytes(trace)).unwrap();
    let mut page = Vec::new();
    Output::new(Format::Html).write_diagnoses(&diagnoses, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let data = page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (page, data)
}

fn total(data: &Value, view: &str) -> u64 {
    let rows = data["rows"].as_array().unwrap().iter().filter(|row| row["view"] == view);
    rows.flat_map(|row| row["sums"].as_array().unwrap()).map(|sum| sum.as_u64().unwrap()).sum()
}

#[test]
fn a_crowd_of_stacks_is_folded_with_its_total_kept() {
    const COUNT: u64 = 40_000;
    const END: u64 = 900_000_000;
    let mut trace = Builder::new(26);
    for g in 2..COUNT + 2 {
        let stack = format!("sync.(*Mutex).Lock<main.</script>{g}{}<main.root", "x".repeat(200));
        trace.on(0, 0).status(g, RUNNING).block("sync", stack.replace("</", "‹/"));
    }
    let (page, data) = page(&trace.on(1, 0).status(1, RUNNING).at(END).exit().finish());
    assert!(page.len() < 5_000_000, "{}", page.len());
    assert_eq!(page.matches("</script>").count(), 2);
    assert_eq!((total(&data, "wall"), total(&data, "blame")), ((COUNT + 1) * END, COUNT * END));
}

#[test]
fn charts_change_no_finding_and_no_thread_count_changes_the_page() {
    let trace = read("planted/shop.trace");
    let [one, many] = [1, 4].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| page(&trace))
    });
    assert!(one.0 == many.0);
    let plain = Options::new().diagnose(Input::bytes(&trace)).unwrap();
    let parts = one.1["findings"][0]["summary"].as_array().unwrap().iter();
    let summary: String = parts.map(|part| part.as_str().unwrap()).collect();
    assert_eq!(summary, plain[0].findings()[0].summary());
}

#[test]
fn a_page_for_a_slow_request_leads_with_it() {
    let options = Options::new().charts(true).slower_than(std::time::Duration::from_millis(20));
    let (_, data) = page_with(&options, &read("planted/shop.trace"));
    assert_eq!(data["slowerThan"], 20_000_000);
    assert_eq!(data["requests"], page(&read("planted/shop.trace")).1["requests"]);
}

#[test]
fn an_index_replaces_only_an_index_of_ours() {
    let folder = tempfile::tempdir().unwrap();
    let line = format!("hog.trace calm.trace --format html --out-dir {}", folder.path().display());
    let index = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    for _ in 0..2 {
        assert_eq!(run(corpus("faults"), &line).code, 0);
        assert_eq!(outputs(&folder), ["calm.diagnosis.html", "hog.diagnosis.html", "index.html"]);
    }
    std::fs::write(folder.path().join("index.html"), "mine").unwrap();
    assert_eq!(run(corpus("faults"), &line).code, 0);
    assert!(index("index.html") == "mine" && index("trace2pprof-index.html").contains("hog.trace"));
}

#[test]
fn a_file_named_html_is_a_page() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("x.html");
    let write = |flags| run(corpus("faults"), &format!("hog.trace {flags} -o {}", file.display()));
    for flags in ["", "--diagnose", "--format html"] {
        assert_eq!(write(flags).stderr, "");
        assert!(std::fs::read(&file).unwrap().starts_with(b"<!doctype html>"));
    }
    assert!(write("calm.trace --diagnose").stderr.contains("--out-dir"));
    assert_eq!(write("--format html --blame").code, 2);
}
