//! Fills in the arguments of a message.

use std::fmt::Display;

use depute::text::revealed;

/// Replaces each `{N}` in `message` with that argument, whose invisible characters are revealed.
pub(crate) fn interpolate(message: &str, arguments: &[&dyn Display]) -> String {
    let mut text = String::new();
    let mut rest = message;
    while let Some((before, opened)) = rest.split_once('{')
        && let Some((index, after)) = opened.split_once('}')
    {
        text.push_str(before);
        if let Ok(index) = index.parse::<usize>()
            && let Some(argument) = arguments.get(index)
        {
            text.push_str(&revealed(&argument.to_string()));
        }
        rest = after;
    }
    text + rest
}
