//! The files of other tools that Depute doesn't read, so that `depute check` can name them.

use camino::Utf8PathBuf;
use depute_registry::Folders;

use super::files::OF_SUBFOLDER;

const INSTRUCTIONS: (&str, &str) = (
    "instructions",
    "import it from AGENTS.md, with `@` before its path",
);
const COMMANDS: (&str, &str) = ("commands", "move them to .bricks/commands");
const HOOKS: (&str, &str) = (
    "hooks",
    "they guard nothing here; write them in Claude Code's format",
);
const RULES: (&str, &str) = (
    "rules",
    "they guard nothing here; write them under [permissions]",
);
const SETTINGS: (&str, &str) = (
    "settings",
    "their rules, hooks and agents have no effect here; write those in Claude Code's format",
);
const CODEX_SETTINGS: (&str, &str) = ("settings", "only their hooks are read");
const CODE: (&str, &str) = ("plugins", "Depute runs no other tool's code");

/// Each path in a project, its path in the home folder, and what it holds with the advice about that. An empty path is none.
const UNREAD: &[(&str, &str, (&str, &str))] = &[
    ("", ".codex/AGENTS.md", INSTRUCTIONS),
    (
        "AGENTS.override.md",
        ".codex/AGENTS.override.md",
        INSTRUCTIONS,
    ),
    ("GEMINI.md", ".gemini/GEMINI.md", INSTRUCTIONS),
    ("QWEN.md", ".qwen/QWEN.md", INSTRUCTIONS),
    ("", ".config/opencode/AGENTS.md", INSTRUCTIONS),
    (".cursorrules", "", INSTRUCTIONS),
    (".cursor/rules", "", INSTRUCTIONS),
    (".github/copilot-instructions.md", "", INSTRUCTIONS),
    (".github/instructions", "", INSTRUCTIONS),
    (
        ".claude/output-styles",
        ".claude/output-styles",
        INSTRUCTIONS,
    ),
    (".codex/prompts", ".codex/prompts", COMMANDS),
    (".cursor/commands", ".cursor/commands", COMMANDS),
    (".factory/commands", ".factory/commands", COMMANDS),
    (".github/prompts", "", COMMANDS),
    (".qwen/commands", ".qwen/commands", COMMANDS),
    (".cursor/hooks.json", ".cursor/hooks.json", HOOKS),
    (".github/hooks", ".copilot/hooks", HOOKS),
    (".codex/rules", ".codex/rules", RULES),
    (".cursor/cli.json", ".cursor/cli-config.json", RULES),
    (".cursorignore", "", RULES),
    (".geminiignore", "", RULES),
    (".gemini/policies", ".gemini/policies", RULES),
    (".codex/config.toml", ".codex/config.toml", CODEX_SETTINGS),
    (".factory/settings.json", ".factory/settings.json", SETTINGS),
    (".gemini/settings.json", ".gemini/settings.json", SETTINGS),
    (".qwen/settings.json", ".qwen/settings.json", SETTINGS),
    ("opencode.json", ".config/opencode/opencode.json", SETTINGS),
    (
        "opencode.jsonc",
        ".config/opencode/opencode.jsonc",
        SETTINGS,
    ),
    (".opencode/plugin", ".config/opencode/plugin", CODE),
    (".opencode/plugins", ".config/opencode/plugins", CODE),
];

/// One file or folder that exists, and isn't read.
pub(super) struct Unread {
    pub(super) path: Utf8PathBuf,
    pub(super) holds: &'static str,
    pub(super) advice: &'static str,
}

pub(super) fn find(folders: &Folders) -> Vec<Unread> {
    let mut found = Vec::new();
    for &(in_project, in_home, (holds, advice)) in UNREAD.iter().filter(|_| folders.imports()) {
        let in_project = folders
            .project()
            .filter(|_| !in_project.is_empty())
            .map(|root| root.join(in_project));
        let in_home = (!in_home.is_empty()).then(|| folders.in_home(in_home));
        for path in in_project
            .into_iter()
            .chain(in_home)
            .filter(|path| path.exists())
        {
            found.push(Unread {
                path,
                holds,
                advice,
            });
        }
    }
    if let Some(project) = folders.project().filter(|_| folders.imports()) {
        for folder in folders.way_to_start() {
            for holds in ["agents", "commands", "rules", "skills"] {
                let path = project.join(folder).join(".claude").join(holds);
                let advice = OF_SUBFOLDER;
                found.extend(path.exists().then_some(Unread {
                    path,
                    holds,
                    advice,
                }));
            }
        }
    }
    found
}
