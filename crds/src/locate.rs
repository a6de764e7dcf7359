//! Finds a field in a manifest's file, for an error to point at.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};

use crate::manifest;

/// A place in a field's own text. Both count from 1.
#[derive(Clone, Copy, Debug)]
pub struct Within {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Spot {
    pub line: usize,
    pub column: usize,
    /// The text before the spot and from it on, without any value but SQL.
    pub excerpt: Option<(String, String)>,
}

/// A scalar, or the start of a list or a map.
struct Node {
    /// Such as `spec.sources[0].name`. A key has its value's.
    path: String,
    is_key: bool,
    scalar: Option<(String, ScalarStyle)>,
    span: Span,
}

enum Open {
    List { next: usize },
    Map { key: Option<String> },
}

/// A field that is missing is pointed at by the nearest one around it.
pub fn spot(bytes: &[u8], place: &str, within: Option<Within>) -> Option<Spot> {
    let text = manifest::decode(bytes).ok()?;
    let nodes = nodes_of_query(&text)?;
    let is_around = |node: &&Node| {
        let rest = place.get(..node.path.len()).filter(|start| start.eq_ignore_ascii_case(&node.path));
        rest.is_some() && (place.len() == node.path.len() || place[node.path.len()..].starts_with(['.', '[']))
    };
    let path = &nodes.iter().filter(is_around).max_by_key(|node| node.path.len())?.path;
    let mut own = nodes.iter().filter(|node| node.path == *path);
    let value = own.clone().find(|node| !node.is_key).filter(|_| path.len() == place.len());
    if let Some(spot) = value.zip(within).and_then(|(value, within)| in_text(&text, value, within)) {
        return Some(spot);
    }
    let first = own.next()?;
    let start = first.span.start;
    // Any value may be a password, most of all that of a field which is misspelt or out of place. So only keys are shown.
    let follows_a_value = nodes.iter().any(|node| {
        let end = node.span.end;
        // A block below `|` or `>` has whole lines, though its span ends where the next key starts.
        let is_block = |style| matches!(style, &(ScalarStyle::Literal | ScalarStyle::Folded));
        node.scalar.as_ref().is_some_and(|(_, style)| !is_block(style))
            && !node.is_key
            && end.line() == start.line()
            && (1..=start.col()).contains(&end.col())
    });
    let (before, _) = split(text.lines().nth(start.line().checked_sub(1)?)?, start.col());
    let before = if follows_a_value && !before.trim().is_empty() { "… ".to_owned() } else { before };
    let key = first.scalar.as_ref().filter(|_| first.is_key);
    let excerpt = key.map(|(key, _)| (before, format!("{key}: …")));
    Some(Spot { line: start.line(), column: start.col() + 1, excerpt })
}

/// YAML indents and folds only white space, so the value's other characters follow each other in the file too.
fn in_text(file: &str, value: &Node, Within { line, column }: Within) -> Option<Spot> {
    let ((text, style), start) = (value.scalar.as_ref()?, value.span.start);
    let (lines_before, offset) = (line.checked_sub(1)?, column.checked_sub(1)?);
    let (before, after) = split(text.lines().nth(lines_before)?, offset);
    let is_ink = |character: &char| !character.is_whitespace();
    let mut written = (file.lines().zip(1..).skip(start.line().checked_sub(1)?))
        .flat_map(|(text, line)| {
            text.chars().zip(1..).map(move |(character, column)| (line, column, character))
        })
        .filter(|(line, column, character)| {
            is_ink(character) && (*line, *column) > (start.line(), start.col())
        })
        .skip(usize::from(matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted)));
    let passed: String = text.lines().take(lines_before).chain([before.as_str()]).collect();
    // An escape breaks the rule, and leaves the value's start as the best place.
    let exact = passed
        .chars()
        .filter(is_ink)
        .all(|own| written.next().is_some_and(|(.., other)| own == other))
        .then(|| written.next());
    let (line, column) =
        exact.flatten().map_or((start.line(), start.col() + 1), |(line, column, _)| (line, column));
    Some(Spot { line, column, excerpt: Some((before, after)) })
}

fn split(line: &str, characters: usize) -> (String, String) {
    (line.chars().take(characters).collect(), line.chars().skip(characters).collect())
}

fn nodes_of_query(text: &str) -> Option<Vec<Node>> {
    let (mut nodes, mut open) = (Vec::<Node>::new(), Vec::<(String, Open)>::new());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let (scalar, opens) = match event {
            Event::Scalar(text, style, ..) => (Some((text.into_owned(), style)), None),
            Event::Alias(_) => (None, None),
            Event::SequenceStart(..) => (None, Some(Open::List { next: 0 })),
            Event::MappingStart(..) => (None, Some(Open::Map { key: None })),
            Event::SequenceEnd | Event::MappingEnd => {
                open.pop();
                continue;
            }
            Event::DocumentEnd if nodes.iter().any(names_our_kind) => return Some(nodes),
            Event::DocumentEnd => {
                nodes.clear();
                continue;
            }
            _ => continue,
        };
        let (path, is_key) = next_path(open.last_mut(), scalar.as_ref().map(|(text, _)| text.as_str()));
        open.extend(opens.map(|opens| (path.clone(), opens)));
        nodes.push(Node { path, is_key, scalar, span });
    }
    None
}

/// That of the next node in a list or a map, and whether it is a key.
fn next_path(around: Option<&mut (String, Open)>, scalar: Option<&str>) -> (String, bool) {
    match around {
        None => (String::new(), false),
        Some((path, Open::List { next })) => {
            (format!("{path}[{}]", std::mem::replace(next, *next + 1)), false)
        }
        Some((path, Open::Map { key })) => match key.take() {
            Some(of_key) => (of_key, false),
            None => {
                let dot = if path.is_empty() { "" } else { "." };
                (key.insert(format!("{path}{dot}{}", scalar.unwrap_or_default())).clone(), true)
            }
        },
    }
}

fn names_our_kind(node: &Node) -> bool {
    node.path == "kind" && node.scalar.as_ref().is_some_and(|(text, _)| text == "StreamingQuery")
}
