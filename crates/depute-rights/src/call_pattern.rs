//! How a rule names calls: `bash(git push *)`.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{SPAWN_AGENT, ToolKind, ToolSet, ToolSpec};
use depute_text as text;

const MAX_CHARS: usize = 2000;

/// Each name that a rule may use, folded; what it means alone; and what it means with a pattern.
const NAMES: &[(&str, &str, Option<&str>)] = &[
    ("bash", "bash", Some(CallPattern::COMMAND)),
    ("shell", "bash", Some(CallPattern::COMMAND)),
    ("read", CallPattern::READ, Some(CallPattern::READ)),
    ("readfile", CallPattern::READ, Some(CallPattern::READ)),
    ("grep", "grep", Some(CallPattern::READ)),
    ("glob", "glob", Some(CallPattern::READ)),
    ("ls", "glob", Some(CallPattern::READ)),
    ("git", "git", None),
    ("edit", CallPattern::EDIT, Some(CallPattern::EDIT)),
    ("editfile", "edit_file", Some(CallPattern::EDIT)),
    ("multiedit", "edit_file", Some(CallPattern::EDIT)),
    ("write", "write_file", Some(CallPattern::EDIT)),
    ("writefile", "write_file", Some(CallPattern::EDIT)),
    ("spawnagent", SPAWN_AGENT, Some(SPAWN_AGENT)),
    ("agent", SPAWN_AGENT, Some(SPAWN_AGENT)),
    ("task", SPAWN_AGENT, Some(SPAWN_AGENT)),
    ("webfetch", CallPattern::FETCH, Some(CallPattern::FETCH)),
    ("fetch", CallPattern::FETCH, Some(CallPattern::FETCH)),
    ("fetchurl", CallPattern::FETCH, Some(CallPattern::FETCH)),
    ("web/fetch", CallPattern::FETCH, Some(CallPattern::FETCH)),
    ("websearch", "web_search", None),
    ("googlewebsearch", "web_search", None),
    ("web/search", "web_search", None),
    ("web", "web_*", None),
];

/// Some calls: a tool's, or those whose command or path matches. It shows, and is stored, as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallPattern {
    written: String,
    tool: String,
    pattern: Option<String>,
}

/// Why a text is no [`CallPattern`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadPattern {
    message: String,
    is_foreign: bool,
}

impl BadPattern {
    /// Whether the only fault is a pattern for a tool that Depute doesn't have.
    pub fn is_for_another_tool(&self) -> bool {
        self.is_foreign
    }
}

impl fmt::Display for BadPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for BadPattern {}

impl CallPattern {
    /// The [tool](Self::tool) of a pattern of commands.
    pub const COMMAND: &str = "bash";
    /// The tool of a pattern of paths that anything reads.
    pub const READ: &str = "read";
    /// The tool of a pattern of paths that anything writes.
    pub const EDIT: &str = "edit";
    /// The tool of a pattern of hosts.
    pub const FETCH: &str = "web_fetch";

    /// Our name of its tool, or one of the constants.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What stands in its brackets.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    /// Whether its [tool](Self::tool) is this one, or a wildcard or an MCP server that covers it.
    pub fn names_tool(&self, spec: &ToolSpec) -> bool {
        let (is_own, alone) = (
            !ToolSet::all_but_like(&self.tool).contains(&spec.name),
            ToolSet::only([&self.tool]),
        );
        // A server's bare name may be that of a tool of ours.
        let is_of_servers = super::is_of_servers(&self.tool);
        is_own
            || match &spec.kind {
                ToolKind::Server { name, .. } => is_of_servers && alone.has_member(name, "\0"),
                ToolKind::Member { server, tool } => {
                    is_of_servers && alone.has_member(server, tool)
                }
                _ => false,
            }
    }

    /// Whether, as a denial or a question, it may mean this tool. That takes a server's name in its widest sense.
    #[doc(hidden)]
    pub fn limits_tool(&self, spec: &ToolSpec) -> bool {
        let name = self.written.split('(').next().unwrap_or_default().trim();
        let (server, tool) = match &spec.kind {
            ToolKind::Server { name, .. } => (name, "\0"),
            ToolKind::Member { server, tool } => (server, tool.as_str()),
            _ => return self.names_tool(spec),
        };
        self.names_tool(spec)
            || (super::is_spelled_for(name, server) && super::servers::denies(name, server, tool))
    }

    /// The host of a pattern for [the web](Self::FETCH), and its port if it has one.
    pub fn domain(&self) -> Option<(&str, Option<u16>)> {
        let host = self.pattern().filter(|_| self.tool == Self::FETCH)?;
        let host = host.strip_prefix("domain:").unwrap_or(host).trim();
        let with_port = host
            .rsplit_once(':')
            .filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
        let (name, port) = with_port
            .and_then(|(name, port)| Some((name, Some(port.parse().ok()?))))
            .unwrap_or((host, None));
        Some((name.trim_matches(['[', ']']).trim_end_matches('.'), port))
    }

    /// Reads one call, such as `bash(echo ")")`, whose brackets may hold any text.
    pub fn of_call(written: &str) -> Result<Self, BadPattern> {
        let written = written.trim();
        let (name, pattern) = match written.split_once('(') {
            None => (written, None),
            Some((name, rest)) => match rest.strip_suffix(')').map(str::trim) {
                None => return Err(bad(written, "it must end with `)`")),
                Some("") => {
                    return Err(bad(
                        written,
                        "its brackets are empty; remove them to name every call",
                    ));
                }
                pattern => (name.trim_end(), pattern),
            },
        };
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.*/".contains(c))
        {
            return Err(bad(
                written,
                "write a tool, and any pattern in brackets, as in `bash(cargo test *)`",
            ));
        }
        let folded = name.to_lowercase().replace(['_', '-'], "");
        let tool = match (NAMES.iter().find(|(known, ..)| *known == folded), pattern) {
            (Some((_, alone, _)), None) | (Some((_, alone, None)), Some("*")) => alone,
            (Some((_, _, Some(patterned))), Some(_)) => patterned,
            (Some(_), Some(_)) => return Err(bad(written, &format!("`{name}` takes no pattern"))),
            (None, _) => {
                let names = [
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
                let slip = text::closest(name, names)
                    .filter(|near| strsim::osa_distance(near, &name.to_lowercase()) <= 1);
                match (slip.filter(|_| !name.contains('*')), pattern) {
                    (Some(near), _) => {
                        return Err(bad(
                            written,
                            &format!("`{name}` is not a tool; did you mean `{near}`?"),
                        ));
                    }
                    (None, None | Some("*")) => name,
                    (None, Some(_)) => {
                        let cause =
                            format!("`{name}` takes no pattern; `bash`, `read` and `edit` do");
                        return Err(BadPattern {
                            is_foreign: true,
                            ..bad(written, &cause)
                        });
                    }
                }
            }
        };
        let unquoted = |path| {
            ['"', '\'']
                .iter()
                .find_map(|&quote| str::strip_prefix(path, quote)?.strip_suffix(quote))
        };
        let pattern =
            pattern.map(|it| unquoted(it).filter(|_| tool != Self::COMMAND).unwrap_or(it));
        Ok(Self {
            written: written.into(),
            tool: tool.into(),
            pattern: pattern.map(Into::into),
        })
    }

    /// What would keep it from ever matching.
    fn fault(&self) -> Option<&'static str> {
        let pattern = self.pattern()?;
        let mut depths = pattern.chars().scan(0, |depth, c| {
            *depth += i32::from(c == '(') - i32::from(c == ')');
            Some(*depth)
        });
        let is_open = |open, close| {
            pattern
                .rfind(open)
                .is_some_and(|at| !pattern[at..].contains(close))
        };
        let is_path = [Self::READ, Self::EDIT].contains(&self.tool());
        let faults = [
            (
                self.written.chars().count() > MAX_CHARS,
                "it is longer than 2,000 characters",
            ),
            (
                depths.any(|depth| depth < 0) && pattern.contains('('),
                "give each rule by itself",
            ),
            (
                is_path && (is_open('[', ']') || is_open('{', '}')),
                "a `[` or `{` in it is not closed",
            ),
            (
                is_path && pattern.contains(", ") && !pattern.contains('{'),
                "give each path a rule of its own",
            ),
            (
                self.domain().is_some_and(|(host, _)| !is_host(host)),
                "name one host, in ASCII, as in `web_fetch(domain:docs.rs)`",
            ),
            (
                is_path && pattern.starts_with('!'),
                "`!` makes no exception here",
            ),
        ];
        faults
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, fault)| fault)
    }
}

fn is_host(host: &str) -> bool {
    let is_name = !host.is_empty()
        && host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._*".contains(c));
    is_name || host.parse::<Ipv6Addr>().is_ok()
}

fn bad(written: &str, cause: &str) -> BadPattern {
    BadPattern {
        message: format!(
            "the rule `{}` can't be read: {cause}",
            text::cut(written, 200)
        ),
        is_foreign: false,
    }
}

impl FromStr for CallPattern {
    type Err = BadPattern;

    fn from_str(written: &str) -> Result<Self, BadPattern> {
        let calls = Self::of_call(written)?;
        calls
            .fault()
            .map_or(Ok(calls), |fault| Err(bad(written, fault)))
    }
}

/// Fails within the visit, so that the error has the place of the rule, and not of its list.
impl<'de> Deserialize<'de> for CallPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl de::Visitor<'_> for Text {
            type Value = CallPattern;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rule in quotes")
            }

            fn visit_str<E: de::Error>(self, written: &str) -> Result<CallPattern, E> {
                written.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text)
    }
}

impl Serialize for CallPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.written)
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written)
    }
}
