//! One entry of the log, and how it is written.

use std::fmt::Write;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value};
pub use tracing::Level;

pub type Fields = Vec<(&'static str, String)>;

#[derive(Clone, Debug)]
pub struct Line {
    pub time: SystemTime,
    pub level: Level,
    pub message: String,
    /// The query, the run and the task, as far as there are any, and then the event's own.
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For a person who has just started the process, and knows its query.
    Terminal,
    Text,
    Json,
}

impl Line {
    /// With its line end.
    pub fn render(&self, format: Format) -> String {
        let (time, level) = (DateTime::<Utc>::from(self.time), self.level);
        let exact = time.to_rfc3339_opts(SecondsFormat::Millis, true);
        let mut text = match format {
            Format::Json => return format!("{}\n", self.as_json(exact)),
            Format::Text => format!("{exact} {level:>5} "),
            Format::Terminal => {
                let colour = match level {
                    Level::ERROR => 31,
                    Level::WARN => 33,
                    _ => 2,
                };
                format!("\x1b[2m{}\x1b[0m \x1b[{colour}m{level:>5}\x1b[0m ", time.format("%H:%M:%SZ"))
            }
        };
        for (name, value) in self.fields.iter().filter(|_| format == Format::Text) {
            let is_word =
                !value.is_empty() && !value.contains(|c: char| c <= ' ' || c == '"' || c.is_control());
            let _ = if is_word { write!(text, "{name}={value} ") } else { write!(text, "{name}={value:?} ") };
        }
        text + &printable(&self.message) + "\n"
    }

    fn as_json(&self, time: String) -> Value {
        let own = [("time", time), ("level", self.level.to_string()), ("message", self.message.clone())];
        let entries = own.into_iter().chain(self.fields.iter().cloned());
        entries.map(|(name, value)| (name.to_owned(), value.into())).collect::<Map<_, _>>().into()
    }
}

/// Text may quote a record, which must not steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
