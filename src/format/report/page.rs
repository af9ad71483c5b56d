//! Lines of styled text that fit a width.

use std::io::{self, Write};

use anstyle::AnsiColor;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::format::Output;

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Strong,
    Faint,
    Alert,
    Grave,
}

pub struct Page<W> {
    pub writer: W,
    pub width: usize,
    pub color: bool,
    /// Whether findings end with their commands.
    pub has_commands: bool,
}

impl<W: Write> Page<W> {
    pub fn new(writer: W, output: &Output) -> Self {
        Self { writer, width: output.width, color: output.color, has_commands: output.has_commands }
    }

    /// Writes one line, cut short if it does not fit.
    pub fn line(&mut self, spans: &[(Style, &str)]) -> io::Result<()> {
        let mut room = self.width;
        for &(style, text) in spans {
            let text = cut(text, room);
            room = room.saturating_sub(text.width());
            let plain = anstyle::Style::new();
            let look = match style {
                _ if !self.color || text.is_empty() => plain,
                Style::Plain => plain,
                Style::Strong => plain.bold(),
                Style::Faint => plain.dimmed(),
                Style::Alert => AnsiColor::Yellow.on_default(),
                Style::Grave => AnsiColor::Red.on_default(),
            };
            write!(self.writer, "{look}{text}{look:#}")?;
        }
        writeln!(self.writer)
    }

    /// Writes prose, over as many lines as it needs.
    pub fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.flow(style, "", text.split(' '), " ")
    }

    /// Writes items between separators, and begins a new line before one that does not fit.
    pub fn flow<T: AsRef<str>>(
        &mut self,
        style: Style,
        indent: &str,
        items: impl IntoIterator<Item = T>,
        separator: &str,
    ) -> io::Result<()> {
        let mut line = String::new();
        for item in items {
            let item = item.as_ref();
            if !line.is_empty()
                && indent.len() + line.width() + separator.width() + item.width() > self.width
            {
                self.line(&[(Style::Plain, indent), (style, &std::mem::take(&mut line))])?;
            }
            line.extend([if line.is_empty() { "" } else { separator }, item]);
        }
        self.line(&[(Style::Plain, indent), (style, &line)])
    }
}

/// `text`, or as much of its start as fits in `room` columns with an ellipsis.
pub fn cut(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = 1;
    let start = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= room
    });
    start.chain((room > 0).then_some('…')).collect()
}
