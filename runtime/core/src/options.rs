//! A connector's or a store's options: names in any letter case, `$(NAME)` expanded, typos refused.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use rillway_crds::spec::OptionMap;
use rillway_crds::{interval, suggest};

use crate::{Error, Result, redact};

/// Spark options that are fields of the resource here.
const FIELDS: [(&str, &str); 4] = [
    ("checkpointLocation", "spec.checkpoint.location"),
    ("asyncProgressTrackingEnabled", "spec.checkpoint.asyncProgress.enabled"),
    ("asyncProgressTrackingCheckpointIntervalMs", "spec.checkpoint.asyncProgress.interval"),
    ("queryName", "metadata.name"),
];

/// Looks a variable up. Tests pass their own, since a process has only one environment.
pub type Environment<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// It has no `Debug`, so that expanded values cannot be logged by accident.
#[derive(Clone, Default)]
pub struct Options {
    place: String,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: String,
    written: String,
    expanded: String,
}

impl Options {
    /// `place` is the map's path in the manifest, such as `spec.sink.options`.
    pub fn new(place: impl Into<String>, map: &OptionMap, environment: Environment) -> Result<Self> {
        let mut options = Self { place: place.into(), entries: Vec::new() };
        for (name, written) in map.texts() {
            if let Some(twin) = options.entry(name) {
                return Err(
                    options.refuse(name, format_args!("it is also given as `{}`. Keep one.", twin.name))
                );
            }
            let expanded = expand(&written, environment).map_err(|problem| options.refuse(name, problem))?;
            options.entries.push(Entry { name: name.to_owned(), written, expanded });
        }
        Ok(options)
    }

    /// Refuses any option but these. A name that ends in `.*` allows all that start with it.
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        let allows = |known: &str, name: &str| match known.strip_suffix('*') {
            Some(prefix) => without_prefix(name, prefix).is_some(),
            None => known.eq_ignore_ascii_case(name),
        };
        let Some(Entry { name, .. }) =
            self.entries.iter().find(|entry| !known.iter().any(|known| allows(known, &entry.name)))
        else {
            return Ok(());
        };
        Err(match FIELDS.iter().find(|(option, _)| option.eq_ignore_ascii_case(name)) {
            Some((_, field)) => {
                self.refuse(name, format_args!("this is a field here. Set `{field}` instead."))
            }
            None => self
                .refuse(name, format_args!("unknown option. {}", suggest::hint(name, known.iter().copied()))),
        })
    }

    /// An error that names the option's place in the manifest.
    pub fn refuse(&self, name: &str, problem: impl Display) -> Error {
        Error::invalid(problem).at(format_args!("{}.{name}", self.place))
    }

    /// Whether the error is one of [`Self::refuse`], and so has its place already.
    pub fn has_refused(&self, error: &Error) -> bool {
        error.to_string().starts_with(&redact::redact(&self.place))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| entry.expanded.as_str())
    }

    /// The value with `$(NAME)` left in: the only form that may be shown or stored.
    pub fn as_written(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| entry.written.as_str())
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name)
            .filter(|value| !value.trim().is_empty())
            .ok_or_else(|| self.refuse(name, "this option is required."))
    }

    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        self.choice(name, &[("true", true), ("false", false)])
    }

    pub fn integer(&self, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        self.read(name, |text| {
            text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                match *range.end() {
                    u64::MAX => format!("`{text}` is not a whole number of at least {}.", range.start()),
                    most => format!("`{text}` is not a whole number from {} to {most}.", range.start()),
                }
            })
        })
    }

    pub fn interval(&self, name: &str) -> Result<Option<Duration>> {
        self.read(name, interval::parse)
    }

    /// One of a few words, in any letter case.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.read(name, |text| {
            match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
                Some((_, value)) => Ok(*value),
                None => Err(format!(
                    "`{text}` is not allowed. {}",
                    suggest::hint(text, choices.iter().map(|(word, _)| *word))
                )),
            }
        })
    }

    /// Reads an option with `parse`, whose error is a sentence for the user.
    pub fn read<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        self.get(name).map(|text| parse(text).map_err(|problem| self.refuse(name, problem))).transpose()
    }

    /// What a checkpoint may store of a path: as it was written, with a digest of what any `$(NAME)` made of it.
    pub fn identity_of_path(&self, name: &str) -> String {
        let written = self.as_written(name).unwrap_or_default();
        let digest = self.get(name).filter(|path| *path != written).map(redact::digest).unwrap_or_default();
        written.trim_start_matches("./").trim_end_matches('/').to_owned() + &digest
    }

    /// The options that start with `prefix` (such as `kafka.`), named without it.
    pub fn under(&self, prefix: &str) -> Self {
        let stripped = |entry: &Entry| {
            Some(Entry { name: without_prefix(&entry.name, prefix)?.to_owned(), ..entry.clone() })
        };
        Self {
            place: format!("{}.{}", self.place, prefix.trim_end_matches('.')),
            entries: self.entries.iter().filter_map(stripped).collect(),
        }
    }

    /// Every name, as the user spelt it, with its expanded value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|entry| (entry.name.as_str(), entry.expanded.as_str()))
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }
}

fn without_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, tail) = name.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(tail)
}

/// Replaces each `$(NAME)`. The error is a sentence for the user.
pub fn expand(written: &str, environment: Environment) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once("$(") {
        if let Some(literal) = before.strip_suffix('$') {
            expanded.extend([literal, "$("]);
            rest = after;
            continue;
        }
        let (name, after) =
            after.split_once(')').ok_or("a `$(` is never closed. Write `$$(` for a literal `$(`.")?;
        let value = environment(name).ok_or_else(|| {
            format!(
                "the environment variable `{name}` is not set. Set it (on a cluster, through `env` or `envFrom`), \
                 or write `$$(` for a literal `$(`."
            )
        })?;
        redact::remember(name, &value);
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}
