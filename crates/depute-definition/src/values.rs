//! Reads the value of one field as text, a switch, a number or a list.

use std::{collections::BTreeSet, time::Duration};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_frontmatter::{Diagnostic, Field};
use depute_types::ThinkingLevel;
use serde_json::Value;

use crate::{keys::TimeUnit, words::normalize};

const MAX_SKILLS: usize = 100;

/// The error for a value that isn't understood, without advice.
pub(crate) fn not_understood(field: &Field) -> Diagnostic {
    Diagnostic::error(format!("the value of `{}` isn't understood", field.key))
        .at(field.value_span())
}

/// The error for a value that isn't understood, with the advice to write `what`.
pub(crate) fn expected(field: &Field, what: &str) -> Diagnostic {
    not_understood(field).with_help(format!("write {what}"))
}

/// The field's value, or the error that kept it from being parsed.
pub(crate) fn of(field: &Field) -> Result<&Value, Diagnostic> {
    field.value.as_ref().map_err(Clone::clone)
}

/// Reads trimmed text, or `None` if it is empty. What YAML takes for a number or a list is kept as written.
pub(crate) fn text(field: &Field) -> Result<Option<String>, Diagnostic> {
    let text = match of(field)? {
        Value::Null => "",
        Value::String(text) => text.trim(),
        _ => field.text.trim(),
    };
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

pub(crate) fn switch(field: &Field) -> Result<bool, Diagnostic> {
    as_switch(of(field)?).ok_or_else(|| expected(field, "`true` or `false`"))
}

pub(crate) fn temperature(field: &Field) -> Result<Option<f64>, Diagnostic> {
    number(field, |number| (0.0..=2.0).contains(&number), "from 0 to 2")
}

pub(crate) fn turns(field: &Field) -> Result<Option<u32>, Diagnostic> {
    Ok(positive_number(field)?.map(|turns| turns.ceil() as u32))
}

/// Reads an amount of US dollars, with or without its sign.
pub(crate) fn dollars(field: &Field) -> Result<Option<f64>, Diagnostic> {
    let amount = match of(field)? {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().trim_start_matches('$').parse().ok(),
        value => value.as_f64(),
    };
    match amount {
        Some(amount) if amount > 0.0 && amount.is_finite() => Ok(Some(amount)),
        _ => Err(expected(
            field,
            "a number of dollars above zero, such as `0.50`",
        )),
    }
}

/// Reads one shell command, or a list of them. `false` is none.
pub(crate) fn commands(field: &Field) -> Result<Vec<String>, Diagnostic> {
    let value = of(field)?;
    if *value == Value::Bool(false) {
        return Ok(Vec::new());
    }
    let commands = as_optional_strings(value)
        .ok_or_else(|| expected(field, "a command in quotes, such as `\"cargo test\"`"))?;
    Ok(commands
        .into_iter()
        .map(str::trim)
        .filter(|command| !command.is_empty())
        .map(str::to_owned)
        .collect())
}

pub(crate) fn agent_names(field: &Field) -> Result<BTreeSet<String>, Diagnostic> {
    let lists = as_optional_strings(of(field)?)
        .ok_or_else(|| expected(field, "a list of agents' names"))?;
    Ok(split_at_commas(lists)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

/// Reads a time limit. One that is too long for a `Duration` is no limit.
pub(crate) fn duration(field: &Field, unit: TimeUnit) -> Result<Option<Duration>, Diagnostic> {
    let Some(amount) = positive_number(field)? else {
        return Ok(None);
    };
    let seconds = match unit {
        TimeUnit::Seconds => amount,
        TimeUnit::Minutes => amount * 60.0,
    };
    Ok(Duration::try_from_secs_f64(seconds).ok())
}

pub(crate) fn schema(field: &Field) -> Result<Option<Value>, Diagnostic> {
    match of(field)? {
        Value::Null => Ok(None),
        schema @ Value::Object(_) => Ok(Some(schema.clone())),
        _ => Err(expected(
            field,
            "a JSON Schema itself, such as `{type: object}`",
        )),
    }
}

pub(crate) fn models(field: &Field) -> Result<Vec<String>, Diagnostic> {
    let names = as_optional_strings(of(field)?).ok_or_else(|| expected(field, "`provider/id`"))?;
    Ok(names
        .into_iter()
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

pub(crate) fn skills(field: &Field) -> Result<Vec<String>, Diagnostic> {
    let lists =
        as_optional_strings(of(field)?).ok_or_else(|| expected(field, "a list of names"))?;
    let mut names = Vec::new();
    for name in split_at_commas(lists).take(MAX_SKILLS) {
        if !name.is_empty() && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

pub(crate) fn thinking_level(field: &Field) -> Result<Option<ThinkingLevel>, Diagnostic> {
    let written = match of(field)? {
        Value::Bool(switch) => Some(switch.to_string()),
        _ => text(field)?,
    };
    written
        .map(|written| level_named(&written, field))
        .transpose()
}

/// Reads the word for a thinking level, which is a part of `field`.
pub(crate) fn level_named(written: &str, field: &Field) -> Result<ThinkingLevel, Diagnostic> {
    match normalize(written).as_str() {
        "false" | "none" => Ok(ThinkingLevel::Off),
        "max" => Ok(ThinkingLevel::Xhigh),
        _ => written
            .parse::<ThinkingLevel>()
            .map_err(|error| Diagnostic::error(error.to_string()).at(field.value_span())),
    }
}

/// Reads a list of folders inside the project.
pub(crate) fn folders(field: &Field) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let error = || {
        expected(
            field,
            "a list of folders inside the project, such as `[docs, tests/unit]`",
        )
    };
    let lists = as_strings(of(field)?).ok_or_else(error)?;
    split_at_commas(lists)
        .filter(|written| !written.is_empty())
        .map(|written| as_project_folder(written).ok_or_else(|| error().at(field.span_of(written))))
        .collect()
}

fn as_project_folder(written: &str) -> Option<Utf8PathBuf> {
    let path = Utf8Path::new(written.strip_suffix("/**").unwrap_or(written));
    if path.as_str().contains(['*', '\\', '\0']) || path.starts_with("~") {
        return None;
    }
    let mut folder = Utf8PathBuf::new();
    for component in path.components() {
        match component {
            Utf8Component::Normal(name) => folder.push(name),
            Utf8Component::CurDir => {}
            _ => return None,
        }
    }
    Some(folder)
}

fn positive_number(field: &Field) -> Result<Option<f64>, Diagnostic> {
    number(
        field,
        |number| number > 0.0 && number.is_finite(),
        "above zero",
    )
}

/// Reads a number, in quotes or not. `range` says in words what `is_in_range` accepts.
fn number(
    field: &Field,
    is_in_range: fn(f64) -> bool,
    range: &str,
) -> Result<Option<f64>, Diagnostic> {
    let number = match of(field)? {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().parse().ok(),
        value => value.as_f64(),
    };
    match number {
        Some(number) if is_in_range(number) => Ok(Some(number)),
        _ => Err(expected(field, &format!("a number {range}"))),
    }
}

pub(crate) fn as_switch(value: &Value) -> Option<bool> {
    if let Value::Bool(switch) = value {
        return Some(*switch);
    }
    match normalize(value.as_str()?).as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Reads one string, or a list of strings.
fn as_strings(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(text) => Some(vec![text]),
        Value::Array(items) => items.iter().map(Value::as_str).collect(),
        _ => None,
    }
}

/// Reads one string, a list of strings, or `null` as an empty list.
pub(crate) fn as_optional_strings(value: &Value) -> Option<Vec<&str>> {
    if value.is_null() {
        Some(Vec::new())
    } else {
        as_strings(value)
    }
}

/// Splits each text at its commas, and trims the parts.
pub(crate) fn split_at_commas<'a>(
    texts: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    texts
        .into_iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
}
