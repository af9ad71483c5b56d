//! The manual's printed examples are what the command prints.

use std::fs;

use crate::shell::run;

#[test]
fn each_printed_example_is_real() {
    let mut checked = 0;
    let pages = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    for page in pages.chain(["README.md".into()]) {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```console\n$ trace2pprof ").skip(1) {
            let (arguments, rest) = block.split_once('\n').unwrap();
            let (shown, _) = rest.split_once("```").unwrap();
            // Some go on with Go's tool.
            if shown.starts_with('$') {
                continue;
            }
            let folder = tempfile::tempdir().unwrap();
            let output = format!("-o {}/block", folder.path().display());
            let arguments = arguments.replace("-o target/block", &output).replace('\'', "");
            let ran = run(".", &arguments);
            let printed = ran.text().to_owned() + &ran.stderr;
            assert!(printed.contains(shown), "{page:?}: {arguments} prints\n{printed}");
            checked += 1;
        }
    }
    assert!(checked > 10);
}
