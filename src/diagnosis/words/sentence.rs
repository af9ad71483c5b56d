//! Sentences of a bounded length, which know where the names of code stand in them.

const SENTENCE_CHARS: usize = 200;
/// It stands on both sides of a name of code. No name has it, since control characters are escaped.
const MARK: char = '\u{1}';

/// A sentence, whose asides are left out from the last one back until it fits.
#[derive(Default)]
pub struct Sentence(Vec<(String, bool)>);

/// Finished text.
#[derive(Clone, Debug, Default)]
pub struct Words {
    text: String,
    /// Where each name of code begins, and where it ends.
    edges: Vec<usize>,
}

/// A name of code, to stand in a sentence.
pub fn code(name: &str) -> String {
    format!("{MARK}{name}{MARK}")
}

pub fn fit(text: &str, chars: usize) -> String {
    match text.chars().count() > chars {
        true => text.chars().take(chars - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
}

impl Sentence {
    pub fn new(words: impl Into<String>) -> Self {
        Self::default().say(words)
    }

    pub fn say(mut self, words: impl Into<String>) -> Self {
        self.0.push((words.into(), false));
        self
    }

    pub fn aside(mut self, words: impl Into<Option<String>>) -> Self {
        self.0.extend(words.into().map(|words| (words, true)));
        self
    }

    pub fn end(mut self) -> Words {
        while self.chars().filter(|&c| c != MARK).count() > SENTENCE_CHARS
            && let Some(aside) = self.0.iter().rposition(|&(_, is_aside)| is_aside)
        {
            self.0.remove(aside);
        }
        let mut words = Words::default();
        for c in self.chars() {
            if c == MARK { words.edges.push(words.text.len()) } else { words.text.push(c) }
        }
        words.text = fit(&words.text, SENTENCE_CHARS);
        words.edges.retain(|&edge| words.text.is_char_boundary(edge));
        words
    }

    fn chars(&self) -> impl Iterator<Item = char> {
        self.0.iter().flat_map(|(words, _)| words.chars())
    }
}

impl Words {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Plain text and a name of code, in turn.
    pub fn parts(&self) -> Vec<&str> {
        let starts = [0].into_iter().chain(self.edges.iter().copied());
        let ends = self.edges.iter().copied().chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end]).collect()
    }

    /// As a part of another sentence.
    pub(super) fn quoted(&self) -> String {
        self.parts().join(&MARK.to_string())
    }
}
