//! Shows where in a manifest's file an error is. Its message starts with the field, and for SQL names a line in that.

use std::path::Path;

use rillway_core::Error;
use rillway_crds::locate::{self, Spot, Within};
use rillway_crds::manifest;
use rillway_telemetry::line::printable;

/// Of a longer line, only so much on either side of the spot is shown.
const MARGIN: usize = 60;

/// Empty if the error is not about the manifest.
pub fn point_at(error: &Error, file: &Path) -> String {
    let message = error.to_string();
    let Some((place, problem)) = message.split_once(": ") else { return String::new() };
    if place == manifest::WHOLE_FILE {
        return line_in(problem)
            .map_or_else(String::new, |line| format!("  --> {}:{line}\n", file.display()));
    }
    // A pipe has nothing left to read, or would wait for another writer.
    let bytes = file.is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    let Some(Spot { line, column, excerpt }) = locate::spot(&bytes, place, within(problem)) else {
        return String::new();
    };
    let gutter = " ".repeat(line.to_string().len());
    let mut text = format!("{gutter}--> {}:{line}:{column}\n", file.display());
    if let Some((before, after)) = excerpt {
        let (skipped, more) = (before.chars().count().saturating_sub(MARGIN), after.chars().count() > MARGIN);
        let before =
            [if skipped > 0 { "…" } else { "" }, &before.chars().skip(skipped).collect::<String>()].concat();
        let after = after.chars().take(MARGIN).chain(more.then_some('…')).collect::<String>();
        let (before, after) = (printable(&before).replace('\t', " "), printable(&after));
        let is_word = |character: &char| character.is_alphanumeric() || *character == '_';
        let carets = "^".repeat(after.chars().take_while(is_word).count().max(1));
        let indent = " ".repeat(unicode_width::UnicodeWidthStr::width(before.as_str()));
        text += &format!("{line} | {before}{after}\n{gutter} | {indent}{carets}\n");
    }
    text
}

/// The analyser puts the place first, and the parser last.
fn within(problem: &str) -> Option<Within> {
    let read = |text: &str, between: &str| {
        let (line, rest) = text.split_once(between)?;
        let column = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        Some(Within { line: line.parse().ok()?, column: column.parse().ok()? })
    };
    let analysed = problem.strip_prefix("line ").and_then(|text| read(text, ", column "));
    analysed.or_else(|| read(problem.rsplit_once(" at Line: ")?.1, ", Column: "))
}

/// A file that is not YAML has no fields, so its error names a line.
fn line_in(problem: &str) -> Option<usize> {
    problem.rsplit("line ").find_map(|rest| rest.split([' ', ',', '.']).next()?.parse().ok())
}
