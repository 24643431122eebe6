//! Translates a tool call between Depute's names and those of Claude Code, which scripts expect.

use std::fmt;

use camino::Utf8Path;
use depute_types::{RUN_WORKFLOW, SPAWN_AGENT, STOP};
use serde_json::{Map, Value, json};

/// One built-in tool, as Claude Code knows it.
struct Translation {
    tool: &'static str,
    claude_name: &'static str,
    /// The further names by which a matcher may list the tool.
    other_names: &'static [&'static str],
    /// Each argument whose name differs: Depute's name, and then Claude Code's.
    renamed: &'static [(&'static str, &'static str)],
}

const GIT: &str = "git";
const FILE_PATH: (&str, &str) = ("path", "file_path");
const BACKGROUND: (&str, &str) = ("background", "run_in_background");

const TRANSLATIONS: &[Translation] = &[
    Translation {
        tool: "read_file",
        claude_name: "Read",
        other_names: &[],
        renamed: &[FILE_PATH],
    },
    Translation {
        tool: "write_file",
        claude_name: "Write",
        other_names: &["apply_patch"],
        renamed: &[FILE_PATH],
    },
    Translation {
        tool: "edit_file",
        claude_name: "Edit",
        other_names: &["MultiEdit", "apply_patch"],
        renamed: &[FILE_PATH],
    },
    Translation {
        tool: "bash",
        claude_name: "Bash",
        other_names: &["Shell"],
        renamed: &[BACKGROUND],
    },
    // Claude Code reads a repository through its shell, so a hook that guards that must see these calls too.
    Translation {
        tool: GIT,
        claude_name: "Bash",
        other_names: &[],
        renamed: &[],
    },
    Translation {
        tool: "glob",
        claude_name: "Glob",
        other_names: &[],
        renamed: &[],
    },
    Translation {
        tool: "grep",
        claude_name: "Grep",
        other_names: &[],
        renamed: &[
            ("include", "glob"),
            ("ignore_case", "-i"),
            ("context", "-C"),
            ("limit", "head_limit"),
        ],
    },
    Translation {
        tool: "web_fetch",
        claude_name: "WebFetch",
        other_names: &[],
        renamed: &[],
    },
    Translation {
        tool: "web_search",
        claude_name: "WebSearch",
        other_names: &[],
        renamed: &[],
    },
    Translation {
        tool: SPAWN_AGENT,
        claude_name: "Agent",
        other_names: &["Task"],
        renamed: &[("agent", "subagent_type"), ("task", "prompt"), BACKGROUND],
    },
    Translation {
        tool: RUN_WORKFLOW,
        claude_name: "Workflow",
        other_names: &[],
        renamed: &[],
    },
    Translation {
        tool: STOP,
        claude_name: "TaskStop",
        other_names: &[],
        renamed: &[("id", "task_id")],
    },
];

pub(crate) fn built_in_tools() -> impl Iterator<Item = &'static str> {
    TRANSLATIONS.iter().map(|known| known.tool)
}

fn translation_of(tool: &str) -> Option<&'static Translation> {
    TRANSLATIONS.iter().find(|known| known.tool == tool)
}

/// Claude Code's name for a tool. An MCP server's tool, or a host's own, keeps its name.
pub(crate) fn claude_name(tool: &str) -> &str {
    translation_of(tool).map_or(tool, |known| known.claude_name)
}

pub(crate) fn other_names(tool: &str) -> &'static [&'static str] {
    translation_of(tool).map_or(&[], |known| known.other_names)
}

/// Why the input that a hook gave back can't be a call's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnusableInput {
    /// It is no JSON object.
    NotAnObject,
    /// It is a command line, in place of a call of the `git` tool.
    CommandForGit,
}

impl fmt::Display for UnusableInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAnObject => "its `updatedInput` is not an object",
            Self::CommandForGit => "it changed the command, and the `git` tool runs no other",
        })
    }
}

/// One call, as a hook is to see it.
#[derive(Debug, Clone, Copy)]
pub struct ClaudeCall<'a> {
    /// The tool's name in Depute.
    pub tool: &'a str,
    /// The call's arguments, in Depute's names.
    pub arguments: &'a Value,
    /// The project's folder.
    pub project: &'a Utf8Path,
    /// The folder at which the hook sees the agent's files. It differs from `project` only in some private copies.
    pub root: &'a Utf8Path,
}

impl ClaudeCall<'_> {
    /// The `tool_name`.
    pub fn name(&self) -> &str {
        claude_name(self.tool)
    }

    /// The `tool_input`. Its paths are absolute, and have no `.` or `..` that could hide a file from a script.
    pub fn input(&self) -> Value {
        let Some(translation) = translation_of(self.tool) else {
            return self.arguments.clone();
        };
        if let Some(command) = self.git_command() {
            return json!({"command": command});
        }
        let mut input = Map::new();
        for (name, value) in self.arguments.as_object().into_iter().flatten() {
            let value = match value.as_str() {
                Some(path) if name == "path" => self.absolute(path).into(),
                _ => value.clone(),
            };
            let renamed = translation.renamed.iter().find(|(ours, _)| ours == name);
            let name = renamed.map_or(name.as_str(), |&(_, theirs)| theirs);
            input.insert(name.into(), value);
        }
        input.into()
    }

    /// The command line that does what a call of the `git` tool does. It is `None` for any other tool.
    pub fn git_command(&self) -> Option<String> {
        if self.tool != GIT {
            return None;
        }
        let mut words = vec!["git"];
        words.extend(self.arguments["command"].as_str());
        if self.arguments["staged"] == true {
            words.push("--staged");
        }
        words.extend(self.arguments["revision"].as_str());
        if let Some(path) = self.arguments["path"].as_str() {
            words.extend(["--", path]);
        }
        Some(words.join(" "))
    }

    /// Translates a hook's `updatedInput` back into the tool's arguments. `schema` says which ones the tool has.
    pub fn arguments_from(&self, input: &Value, schema: &Value) -> Result<Value, UnusableInput> {
        if *input == self.input() {
            return Ok(self.arguments.clone());
        }
        let fields = input.as_object().ok_or(UnusableInput::NotAnObject)?;
        let Some(translation) = translation_of(self.tool) else {
            return Ok(input.clone());
        };
        if self.tool == GIT {
            return Err(UnusableInput::CommandForGit);
        }
        let mut arguments = Map::new();
        for (name, value) in fields {
            let renamed = translation
                .renamed
                .iter()
                .find(|(_, theirs)| theirs == name);
            let name = renamed.map_or(name.as_str(), |&(ours, _)| ours);
            let value = match value.as_str() {
                Some(path) if name == "path" => self.relative(path).into(),
                _ => value.clone(),
            };
            // Claude Code's tools have further fields, such as a `description` of the command.
            if schema["properties"].get(name).is_some() {
                arguments.insert(name.into(), value);
            }
        }
        Ok(arguments.into())
    }

    /// The `tool_response` of a call whose result is `text`.
    pub fn response(&self, text: &str) -> Value {
        let path = &self.input()["file_path"];
        match self.name() {
            "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false}),
            "Read" => json!({"type": "text", "file": {"filePath": path, "content": text}}),
            "Write" | "Edit" => json!({"filePath": path, "success": true}),
            _ => json!({"content": [{"type": "text", "text": text}]}),
        }
    }

    fn absolute(&self, path: &str) -> String {
        let mut absolute = self.root.to_owned();
        for name in Utf8Path::new(path)
            .strip_prefix(self.project)
            .unwrap_or(path.into())
        {
            match name {
                "." => {}
                ".." => _ = absolute.pop(),
                name => absolute.push(name),
            }
        }
        absolute.into()
    }

    fn relative<'p>(&self, path: &'p str) -> &'p str {
        match Utf8Path::new(path).strip_prefix(self.root) {
            Ok(inside) if inside == "" => ".",
            Ok(inside) => inside.as_str(),
            Err(_) => path,
        }
    }
}
