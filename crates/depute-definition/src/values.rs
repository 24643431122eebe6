//! Reads one field's value as text, a switch, a number or a list.

use depute_frontmatter::{Diagnostic, Field};
use serde_json::Value;

use crate::keys::fold;

/// Says that the value isn't understood, and `what` would be.
pub(crate) fn expected(field: &Field, what: &str) -> Diagnostic {
    Diagnostic::error(format!("the value of `{}` isn't understood", field.key))
        .at(field.span_of(""))
        .with_help(format!("write {what}"))
}

pub(crate) fn of(field: &Field) -> Result<&Value, Diagnostic> {
    field.value.as_ref().map_err(Clone::clone)
}

/// Trimmed text, or `None` if there is none. What YAML takes for a number or a list is kept as written.
pub(crate) fn text(field: &Field) -> Result<Option<String>, Diagnostic> {
    let text = match of(field)? {
        Value::Null => "",
        Value::String(text) => text.trim(),
        _ => field.text.trim(),
    };
    Ok(Some(text.to_owned()).filter(|text| !text.is_empty()))
}

pub(crate) fn as_switch(value: &Value) -> Option<bool> {
    value
        .as_bool()
        .or_else(|| match fold(value.as_str()?).as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
}

pub(crate) fn switch(field: &Field) -> Result<bool, Diagnostic> {
    as_switch(of(field)?).ok_or_else(|| expected(field, "`true` or `false`"))
}

pub(crate) fn positive(field: &Field) -> Result<Option<f64>, Diagnostic> {
    number(
        field,
        |number| number > 0.0 && number.is_finite(),
        "above zero",
    )
}

pub(crate) fn number(
    field: &Field,
    fits: fn(f64) -> bool,
    range: &str,
) -> Result<Option<f64>, Diagnostic> {
    let value = of(field)?;
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    match number.filter(|&number| fits(number)) {
        None if !value.is_null() => Err(expected(field, &format!("a number {range}"))),
        number => Ok(number),
    }
}

/// One string or a list of them.
pub(crate) fn as_strings(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(text) => Some(vec![text]),
        Value::Array(items) => items.iter().map(Value::as_str).collect(),
        _ => None,
    }
}
