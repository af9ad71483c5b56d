//! What an input is called in results, messages and suggested commands, with no credential in it.

use std::ffi::OsStr;
use std::path::Path;

use crate::text::is_unprintable;

const MASK: &str = "…";

/// `text` with `…` in place of any `USER:PASSWORD` and any query, if it may be a URL.
///
/// ```
/// let masked = trace2pprof::mask_credentials("https://me:secret@host/trace?token=secret");
/// assert_eq!(masked, "https://…@host/trace?…");
/// ```
pub fn mask_credentials(text: &str) -> String {
    let user = text.find("://").map_or(0, |scheme| scheme + 3);
    // A password can have any character in it, so it is taken to reach to the last `@`.
    let host = text.rfind('@').filter(|&at| at >= user && (user > 0 || text[..at].contains(':')));
    let Some(at) = host else { return mask_query(text) };
    let rest = if text[..at].contains('?') { String::new() } else { mask_query(&text[at..]) };
    format!("{}{MASK}{rest}", &text[..user])
}

/// wget names a file after its URL, query and all. The length of a trace is no secret.
fn mask_query(text: &str) -> String {
    let is_length = |query: &str| query.starts_with("seconds=") && query.matches('=').count() == 1;
    match text.split_once('?') {
        Some((before, query)) if query.contains('=') && !is_length(query) => {
            format!("{before}?{MASK}")
        }
        _ => text.to_owned(),
    }
}

/// A path that leads nowhere may be a mistyped URL.
pub fn name_of_path(path: &Path) -> String {
    let text = path.display().to_string();
    if path.exists() { mask_query(&text) } else { mask_credentials(&text) }
}

/// A file's name as one word for a POSIX shell, with no control character. A query that is masked
/// becomes a wildcard.
///
/// ```
/// assert_eq!(trace2pprof::shell_word("my trace.out"), "'my trace.out'");
/// assert_eq!(trace2pprof::shell_word("a\tb"), r#"a"$(printf '\011')"b"#);
/// ```
pub fn shell_word(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref().as_encoded_bytes();
    let (name, wildcard) =
        name.strip_suffix(MASK.as_bytes()).map_or((name, ""), |start| (start, "*"));
    let mut word = String::from(if name.starts_with(b"-") { "./" } else { "" });
    for chunk in name.utf8_chunks() {
        for piece in chunk.valid().split_inclusive(is_unprintable) {
            let text = piece.trim_end_matches(is_unprintable);
            word.extend(shlex::try_quote(text).ok().filter(|_| !text.is_empty()));
            word += &spelt_out(&piece.as_bytes()[text.len()..]);
        }
        word += &spelt_out(chunk.invalid());
    }
    word + wildcard
}

fn spelt_out(bytes: &[u8]) -> String {
    match bytes {
        [] => String::new(),
        // A command's output loses the line breaks at its end, so only a wildcard can stand for one.
        b"\n" => "[[:cntrl:]]".into(),
        _ => {
            let codes: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
            format!("\"$(printf '{codes}')\"")
        }
    }
}
