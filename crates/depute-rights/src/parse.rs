//! Parses the text of a rule into a [`CallPattern`].

use std::{net::Ipv6Addr, str::FromStr};

use crate::{CallPattern, RUN_WORKFLOW, SPAWN_AGENT};

const MAX_RULE_CHARS: usize = 2000;
const MAX_QUOTED_CHARS: usize = 200;

/// A name one letter away from one of these is a typo, and not some other tool.
const COMMON_NAMES: [&str; 9] = [
    "bash",
    "read",
    "edit",
    "write",
    "read_file",
    "write_file",
    "edit_file",
    "grep",
    "glob",
];

/// The error for a text that is not a [`CallPattern`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the rule `{rule}` can't be read: {problem}")]
pub struct BadPattern {
    rule: String,
    problem: Problem,
}

impl BadPattern {
    fn new(rule: &str, problem: Problem) -> Self {
        Self {
            rule: depute_text::cut(rule, MAX_QUOTED_CHARS).into_owned(),
            problem,
        }
    }

    /// Whether the only problem is that the rule has a pattern for a tool that Depute doesn't have.
    pub fn is_for_another_tool(&self) -> bool {
        matches!(self.problem, Problem::PatternForUnknownTool(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("it must end with `)`")]
    UnclosedBracket,
    #[error("its brackets are empty; remove them to name every call")]
    EmptyBrackets,
    #[error("write a tool, and any pattern in brackets, as in `bash(cargo test *)`")]
    InvalidName,
    #[error("`{name}` is not a tool; did you mean `{meant}`?")]
    Typo { name: String, meant: &'static str },
    #[error("`{0}` takes no pattern")]
    UnexpectedPattern(String),
    #[error("`{0}` takes no pattern; `bash`, `read` and `edit` do")]
    PatternForUnknownTool(String),
    #[error("it is longer than 2,000 characters")]
    TooLong,
    #[error("give each rule by itself")]
    SeveralRules,
    #[error("a `[` or `{{` in it is not closed")]
    UnclosedGlob,
    #[error("give each path a rule of its own")]
    SeveralPaths,
    #[error("`!` makes no exception here")]
    Negation,
    #[error("name one host, in ASCII, as in `web_fetch(domain:docs.rs)`")]
    InvalidHost,
}

impl CallPattern {
    /// Parses one concrete call, such as `bash(echo ")")`. Unlike a rule, it may have any text in its brackets.
    pub fn of_call(written: &str) -> Result<Self, BadPattern> {
        let written = written.trim();
        parse_call(written).map_err(|problem| BadPattern::new(written, problem))
    }

    /// Parses a rule of Claude Code's settings, where a path may hold commas and single brackets, and may start with `!`.
    pub fn of_imported(written: &str) -> Result<Self, BadPattern> {
        let calls = Self::of_call(written)?;
        match check_pattern(&calls) {
            Ok(()) | Err(Problem::UnclosedGlob | Problem::SeveralPaths | Problem::Negation) => {
                Ok(calls)
            }
            Err(problem) => Err(BadPattern::new(written, problem)),
        }
    }

    /// If this is an exception such as `Read(!sample.env)`, the calls that it excepts. Its path starts at the project.
    pub fn as_exception(&self) -> Option<Self> {
        let is_about_files = matches!(self.tool(), Self::READ | Self::EDIT);
        let path = self
            .pattern()?
            .strip_prefix('!')
            .filter(|_| is_about_files)?;
        let path = if path.starts_with(['/', '~', '$']) {
            format!("./{path}")
        } else {
            path.to_owned()
        };
        Self::of_call(&format!("{}({path})", self.tool)).ok()
    }
}

impl FromStr for CallPattern {
    type Err = BadPattern;

    fn from_str(written: &str) -> Result<Self, BadPattern> {
        let calls = Self::of_call(written)?;
        check_pattern(&calls).map_err(|problem| BadPattern::new(written, problem))?;
        Ok(calls)
    }
}

fn parse_call(written: &str) -> Result<CallPattern, Problem> {
    let (name, mut pattern) = split_brackets(written)?;
    let tool = resolve_tool(name, pattern)?;
    // In a command, quotes belong to the shell.
    if tool != CallPattern::COMMAND {
        pattern = pattern.map(unquote);
    }
    Ok(CallPattern {
        written: written.into(),
        tool: tool.into(),
        pattern: pattern.map(Into::into),
    })
}

/// Splits `name(pattern)` into its name and its optional pattern.
fn split_brackets(written: &str) -> Result<(&str, Option<&str>), Problem> {
    let Some((name, rest)) = written.split_once('(') else {
        return Ok((written, None));
    };
    let pattern = rest
        .strip_suffix(')')
        .ok_or(Problem::UnclosedBracket)?
        .trim();
    if pattern.is_empty() {
        return Err(Problem::EmptyBrackets);
    }
    Ok((name.trim_end(), Some(pattern)))
}

/// What some dialect's name for a built-in tool means in a rule.
struct Alias {
    without_pattern: &'static str,
    /// `None` if the tool takes no pattern.
    with_pattern: Option<&'static str>,
}

impl Alias {
    fn find(name: &str) -> Option<Self> {
        let (without_pattern, with_pattern) =
            match name.to_lowercase().replace(['_', '-'], "").as_str() {
                "bash" | "shell" => ("bash", Some(CallPattern::COMMAND)),
                "read" | "readfile" => (CallPattern::READ, Some(CallPattern::READ)),
                "grep" => ("grep", Some(CallPattern::READ)),
                "glob" | "ls" => ("glob", Some(CallPattern::READ)),
                "git" => ("git", None),
                "edit" => (CallPattern::EDIT, Some(CallPattern::EDIT)),
                "editfile" | "multiedit" => ("edit_file", Some(CallPattern::EDIT)),
                "write" | "writefile" => ("write_file", Some(CallPattern::EDIT)),
                "spawnagent" | "agent" | "task" => (SPAWN_AGENT, Some(SPAWN_AGENT)),
                "runworkflow" | "workflow" => (RUN_WORKFLOW, None),
                "webfetch" | "fetch" | "fetchurl" | "web/fetch" => {
                    (CallPattern::FETCH, Some(CallPattern::FETCH))
                }
                "websearch" | "googlewebsearch" | "web/search" => ("web_search", None),
                "web" => ("web_*", None),
                _ => return None,
            };
        Some(Self {
            without_pattern,
            with_pattern,
        })
    }
}

/// Translates the name in a rule to the rule's [tool](CallPattern::tool).
fn resolve_tool<'a>(name: &'a str, pattern: Option<&str>) -> Result<&'a str, Problem> {
    if !is_ascii_word(name, "_-.*/") {
        return Err(Problem::InvalidName);
    }
    if let Some(alias) = Alias::find(name) {
        return match (pattern, alias.with_pattern) {
            (Some(_), Some(tool)) => Ok(tool),
            (None | Some("*"), _) => Ok(alias.without_pattern),
            (Some(_), None) => Err(Problem::UnexpectedPattern(name.into())),
        };
    }
    if let Some(meant) = correct_typo(name) {
        return Err(Problem::Typo {
            name: name.into(),
            meant,
        });
    }
    match pattern {
        None | Some("*") => Ok(name),
        Some(_) => Err(Problem::PatternForUnknownTool(name.into())),
    }
}

fn correct_typo(name: &str) -> Option<&'static str> {
    if name.contains('*') {
        return None;
    }
    depute_text::closest(name, COMMON_NAMES)
        .filter(|closest| strsim::osa_distance(closest, &name.to_lowercase()) <= 1)
}

fn unquote(text: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}

/// Rejects a pattern that could never match, since a denial with it would protect nothing.
fn check_pattern(calls: &CallPattern) -> Result<(), Problem> {
    let Some(pattern) = calls.pattern() else {
        return Ok(());
    };
    if calls.written.chars().count() > MAX_RULE_CHARS {
        return Err(Problem::TooLong);
    }
    if spans_several_rules(pattern) {
        return Err(Problem::SeveralRules);
    }
    if matches!(calls.tool(), CallPattern::READ | CallPattern::EDIT) {
        return check_path_pattern(pattern);
    }
    match calls.domain() {
        Some((host, _)) if !is_host(host) => Err(Problem::InvalidHost),
        _ => Ok(()),
    }
}

fn check_path_pattern(pattern: &str) -> Result<(), Problem> {
    let is_unclosed = |open, close| {
        pattern
            .rfind(open)
            .is_some_and(|start| !pattern[start..].contains(close))
    };
    if is_unclosed('[', ']') || is_unclosed('{', '}') {
        return Err(Problem::UnclosedGlob);
    }
    if pattern.contains(", ") && !pattern.contains('{') {
        return Err(Problem::SeveralPaths);
    }
    if pattern.starts_with('!') {
        return Err(Problem::Negation);
    }
    Ok(())
}

/// Whether the pattern is like `a), bash(b`, which is what `bash(a), bash(b)` has in its outer brackets.
fn spans_several_rules(pattern: &str) -> bool {
    let mut depth = 0_usize;
    for character in pattern.chars() {
        match character {
            '(' => depth += 1,
            ')' if depth == 0 => return pattern.contains('('),
            ')' => depth -= 1,
            _ => {}
        }
    }
    false
}

fn is_host(host: &str) -> bool {
    is_ascii_word(host, "-._*") || host.parse::<Ipv6Addr>().is_ok()
}

/// Whether `text` is one or more ASCII letters, digits or characters of `punctuation`.
fn is_ascii_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
