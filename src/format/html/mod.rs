//! One page that opens from disk and fetches nothing. Its script draws all of it from embedded JSON.

mod comparison;
mod findings;
pub mod index;
mod lines;
mod stacks;
mod trace;
mod work;

use std::io::{self, Write};

use super::{Format, Output};
use crate::diagnosis::{Comparison, Diagnosis};
use crate::text::Printable;

/// With so many bytes of data and of text, a page is under 5 MB.
const MOST_DATA: usize = 4_600_000;
const MOST_TEXT: usize = 50_000;
/// A page lists so many names of requests, findings and warnings.
const MOST_NAMES: usize = 50;
const MOST_FINDINGS: usize = 200;
const MOST_WARNINGS: usize = 20;
/// What follows the trace's name in `page/page.html`.
pub const TITLE_END: &str = " · trace2pprof</title>";
const COMMON_SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/choices.js"),
    include_str!("page/tip.js"),
    include_str!("page/boxes.js"),
    include_str!("page/flame.js"),
    include_str!("page/finding.js"),
);
const TRACE_SCRIPT: &str = concat!(
    include_str!("page/selection.js"),
    include_str!("page/findings.js"),
    include_str!("page/work.js"),
    include_str!("page/waterfall.js"),
    include_str!("page/lanes.js"),
    include_str!("page/plot.js"),
    include_str!("page/axis.js"),
    include_str!("page/profile.js"),
    include_str!("page/requests.js"),
    include_str!("page/trace.js"),
);

/// What a page embeds.
#[derive(serde::Serialize)]
struct Document {
    #[serde(flatten)]
    facts: serde_json::Value,
    #[serde(flatten)]
    stacks: stacks::Stacks,
    rows: Vec<lines::Row>,
}

pub fn write(diagnosis: &Diagnosis, writer: impl Write) -> io::Result<()> {
    let mut text = Vec::new();
    Output::new(Format::Text).write_diagnoses(std::slice::from_ref(diagnosis), &mut text)?;
    let mut data = Vec::new();
    // Each round has half the room for stacks, and bins twice as wide.
    for round in 0..8 {
        data = embed(&trace::document(diagnosis, round))?;
        if data.len() <= MOST_DATA {
            break;
        }
    }
    write_page(diagnosis.trace().name(), &text, &data, TRACE_SCRIPT, writer)
}

pub fn write_comparison(comparison: &Comparison, writer: impl Write) -> io::Result<()> {
    let mut text = Vec::new();
    Output::new(Format::Text).write_comparison(comparison, &mut text)?;
    let name = comparison.after().trace().name();
    let data = embed(&comparison::document(comparison))?;
    write_page(name, &text, &data, include_str!("page/comparison.js"), writer)
}

/// JSON that cannot end its `script` element.
fn embed(document: &Document) -> io::Result<Vec<u8>> {
    let mut json = Vec::new();
    super::json::write_line(document, &mut json)?;
    Ok(json.split(|&byte| byte == b'<').collect::<Vec<_>>().join(&br"\u003c"[..]))
}

/// `text` is for a viewer that runs no script.
fn write_page(
    title: &str,
    text: &[u8],
    data: &[u8],
    script: &str,
    mut writer: impl Write,
) -> io::Result<()> {
    let text = String::from_utf8_lossy(&text[..text.len().min(MOST_TEXT)]);
    let body = format!(
        "<pre id=\"text\">{}</pre>\n<script id=\"data\" type=\"application/json\">{}</script>\n\
         <script>\n\"use strict\";\n{COMMON_SCRIPT}{script}</script>",
        html_escape::encode_text(&text),
        String::from_utf8_lossy(data),
    );
    writer.write_all(page(title, &body).as_bytes())
}

fn page(title: &str, body: &str) -> String {
    format!(
        include_str!("page/page.html"),
        title = html_escape::encode_text(&Printable(title).to_string()),
        style = include_str!("page/page.css"),
        body = body,
    )
}
