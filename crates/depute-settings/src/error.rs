use camino::Utf8Path;
use depute_text::suggest;

const NOT_A_SETTING: &str = "is not a setting";

/// A file of settings that can't be read, understood or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct SettingsError {
    place: String,
    cause: String,
}

impl SettingsError {
    pub(crate) fn new(path: &Utf8Path, cause: impl ToString) -> Self {
        Self {
            place: path.to_string(),
            cause: cause.to_string(),
        }
    }

    /// For a change that was refused, whose line is in no file.
    pub(crate) fn unsaved(self, path: &Utf8Path) -> Self {
        Self::new(path, self.cause)
    }

    pub(crate) fn is_unknown_key(&self) -> bool {
        self.cause.contains(NOT_A_SETTING)
    }

    /// It never quotes the line, which could hold a key.
    pub(crate) fn in_toml(path: &Utf8Path, text: &str, error: &toml_edit::de::Error) -> Self {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before
            .map(|before| format!(":{}", before.matches('\n').count() + 1))
            .unwrap_or_default();
        // Serde names the offender and then each alternative, all in backticks.
        let mut names = error.message().split('`').skip(1).step_by(2);
        let cause = match (error.message().split(" `").next(), names.next()) {
            (Some("unknown field"), Some(key)) => {
                format!("`{key}` {NOT_A_SETTING}; {}", suggest(key, names))
            }
            (Some("unknown variant"), Some(value)) => {
                format!("`{value}` is not known; {}", suggest(value, names))
            }
            (Some("invalid type: map, expected a string"), _)
                if before.is_some_and(|before| has_dotted_key(text, before)) =>
            {
                "a dot splits this key in two; put it in quotes, as in `\"gpt-4.1\" = …`".to_owned()
            }
            _ => {
                let key = before.and_then(|before| before.rsplit('\n').next()?.split_once('='));
                let key = key
                    .map(|(key, _)| format!("`{}`: ", key.trim()))
                    .unwrap_or_default();
                format!("{key}{}", without_value(error.message().trim()))
            }
        };
        Self {
            place: format!("{path}{line}"),
            cause,
        }
    }
}

/// Serde quotes a value of the wrong type, which may be a header's.
fn without_value(message: &str) -> String {
    let parts = message
        .strip_prefix("invalid type: ")
        .and_then(|rest| rest.rsplit_once(", expected "));
    parts.map_or_else(
        || message.to_owned(),
        |(found, expected)| {
            let kind = found.split(['"', '`']).next().unwrap_or_default().trim();
            let expected = match expected {
                "a sequence" => r#"a list, such as `["a", "b"]`"#,
                "a boolean" => "`true` or `false`",
                other => other,
            };
            format!("invalid type: {kind}, expected {expected}")
        },
    )
}

/// Whether the line of `text` on which `before` ends has a dot in its key.
fn has_dotted_key(text: &str, before: &str) -> bool {
    let line = text.lines().nth(before.matches('\n').count());
    line.and_then(|line| line.split_once('='))
        .is_some_and(|(key, _)| key.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    #[test]
    fn only_a_dotted_key_is_told_to_use_quotes() {
        for (line, dotted) in [("gpt-4.1 = 'x'", true), ("gpt = { a = '4.1' }", false)] {
            let text = format!("[aliases]\n{line}\n");
            let error = toml_edit::de::from_str::<Settings>(&text).unwrap_err();
            let error = SettingsError::in_toml("s.toml".as_ref(), &text, &error).to_string();
            assert_eq!(
                (error.starts_with("s.toml:2:"), error.contains("in quotes")),
                (true, dotted),
                "{error}"
            );
        }
    }
}
