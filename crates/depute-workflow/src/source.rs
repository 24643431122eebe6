//! A script's text, as the function that the machine runs.

use depute_types::{Cancel, ScriptError, ScriptMeta};
use serde_json::Value;

use crate::{
    machine::{SCRIPT, check_syntax, evaluate, with_machine},
    meta::{self, MetaPlace, is_part_of_a_name, line_at},
};

const MAX_KIBIBYTES: usize = 512;

const SAME_EACH_TIME: &str =
    "a script must do the same when it is resumed; pass such a value in `args`";
const SELF_CONTAINED: &str =
    "a script is all in one file; use `workflow()`, or have an agent do it";
/// What is refused before a script starts, and why.
const REFUSED: [(&str, &str); 5] = [
    ("Date.now()", SAME_EACH_TIME),
    ("new Date()", SAME_EACH_TIME),
    ("Math.random()", SAME_EACH_TIME),
    ("import(", SELF_CONTAINED),
    ("eval(", SELF_CONTAINED),
];
/// A character that is a syntax error in code, and plain text in a string, a comment or a regular expression.
const NEVER_CODE: char = '\u{1}';

pub(crate) struct Source {
    /// The script without its `export`. Every line keeps its number.
    body: String,
    meta: MetaPlace,
}

impl Source {
    pub(crate) fn of(script: &str) -> Result<Self, ScriptError> {
        if script.len() > MAX_KIBIBYTES << 10 {
            return Err(ScriptError::new(format!(
                "the script is larger than {MAX_KIBIBYTES} KiB; keep its data in files, or pass it in `args`"
            )));
        }
        let meta = meta::find(script)?;
        let mut body = script.to_owned();
        body.replace_range(meta.export.clone(), &" ".repeat(meta.export.len()));
        Ok(Self { body, meta })
    }

    /// An expression for the function whose body the script is.
    pub(crate) fn function(&self) -> String {
        as_function(&self.body)
    }

    pub(crate) fn meta(&self) -> Result<ScriptMeta, ScriptError> {
        let first_line = line_at(&self.body, self.meta.object.start);
        let padding = "\n".repeat(first_line - 1);
        let code = format!(
            "{padding}JSON.stringify({})",
            &self.body[self.meta.object.clone()]
        );
        let json: String = with_machine(Cancel::new(), |machine| evaluate(machine, SCRIPT, &code))?;
        let fields: Value = serde_json::from_str(&json).map_err(|error| {
            ScriptError::new(format!("`meta` can't be read: {error}")).at(first_line)
        })?;

        let text = |key: &str| {
            let text = fields[key].as_str().map(str::trim);
            text.filter(|text| !text.is_empty()).map(String::from)
        };
        let required = |key: &str| {
            let message = format!("`meta` has no `{key}`; add one, as in `{key}: \"…\"`");
            text(key).ok_or_else(|| ScriptError::new(message).at(first_line))
        };
        Ok(ScriptMeta {
            name: required("name")?,
            description: required("description")?,
            when_to_use: text("whenToUse"),
        })
    }

    /// Checks the script's syntax, and that it uses nothing which is refused.
    pub(crate) fn check_body(&self) -> Result<(), ScriptError> {
        with_machine(Cancel::new(), |machine| {
            check_syntax(machine, &self.function()).map_err(|mut error| {
                // The function closes on a line after the script's last.
                error.line = error.line.min(Some(self.body.lines().count()));
                let line = error
                    .line
                    .and_then(|line| self.body.lines().nth(line.saturating_sub(1)));
                if line.is_some_and(|line| line.trim_start().starts_with("import ")) {
                    error.message = format!("`import` can't be used, since {SELF_CONTAINED}");
                }
                error
            })?;
            // A prompt may well mention `Date.now()`, and only the parser can tell that from code.
            for (code, reason) in REFUSED {
                if let Some(spoilt) = self.spoil(code)
                    && let Err(error) = check_syntax(machine, &as_function(&spoilt))
                {
                    let name = code.trim_end_matches('(');
                    let refusal =
                        ScriptError::new(format!("`{name}` can't be used, since {reason}"));
                    return Err(ScriptError {
                        line: error.line,
                        ..refusal
                    });
                }
            }
            Ok(())
        })
    }

    /// The body with [`NEVER_CODE`] before each `code`, if that occurs other than as the end of a longer name.
    fn spoil(&self, code: &str) -> Option<String> {
        let mut spoilt = String::new();
        let mut copied = 0;
        for (start, _) in self.body.match_indices(code) {
            if !self.body[..start]
                .ends_with(|last| is_part_of_a_name(last) || matches!(last, '.' | '\\'))
            {
                spoilt.push_str(&self.body[copied..start]);
                spoilt.push(NEVER_CODE);
                copied = start;
            }
        }
        (copied > 0).then(|| spoilt + &self.body[copied..])
    }

    /// The line of the script's only `throw` of something other than a new error. Such a value has no stack.
    pub(crate) fn line_of_plain_throw(&self) -> Option<usize> {
        let mut plain = self
            .body
            .match_indices("throw ")
            .filter(|(start, word)| !self.body[start + word.len()..].starts_with("new "));
        match (plain.next(), plain.next()) {
            (Some((start, _)), None) => Some(line_at(&self.body, start)),
            _ => None,
        }
    }
}

fn as_function(body: &str) -> String {
    format!("(async function () {{ {body}\n}})")
}
