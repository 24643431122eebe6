//! The folders in which other tools keep agents, skills, commands and workflows.

use depute_definition::{Dialect, Syntax};

use crate::rank::Tier;

pub(crate) const CODEX_AGENTS: &str = ".codex/agents";
pub(crate) const GEMINI_AGENTS: &str = ".gemini/agents";

/// Another tool's pair of folders, for agents, for skills or for commands.
pub(crate) struct ToolFolders {
    pub(crate) tool: &'static str,
    /// The folder relative to a project.
    pub(crate) in_project: &'static str,
    /// The folder relative to the home folder.
    pub(crate) in_home: &'static str,
    pub(crate) dialect: Dialect,
    pub(crate) tier: Tier,
    /// Present if the folders hold commands.
    pub(crate) command_syntax: Option<Syntax>,
}

impl ToolFolders {
    const fn new(tool: &'static str, folder: &'static str) -> Self {
        Self {
            tool,
            in_project: folder,
            in_home: folder,
            dialect: Dialect::Common,
            tier: Tier::Imported,
            command_syntax: None,
        }
    }

    const fn of_commands(tool: &'static str, folder: &'static str, syntax: Syntax) -> Self {
        Self {
            command_syntax: Some(syntax),
            ..Self::new(tool, folder)
        }
    }

    const fn in_home(self, in_home: &'static str) -> Self {
        Self { in_home, ..self }
    }

    const fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    const fn tier(self, tier: Tier) -> Self {
        Self { tier, ..self }
    }
}

pub(crate) const AGENT_FOLDERS: &[ToolFolders] = &[
    ToolFolders::new("Claude Code", ".claude/agents"),
    ToolFolders::new("OpenCode", ".opencode/agent").in_home(".config/opencode/agent"),
    ToolFolders::new("OpenCode", ".opencode/agents").in_home(".config/opencode/agents"),
    ToolFolders::new("Gemini CLI", GEMINI_AGENTS),
    ToolFolders::new("GitHub Copilot", ".github/agents")
        .in_home(".copilot/agents")
        .dialect(Dialect::Copilot),
    ToolFolders::new("Cursor", ".cursor/agents"),
    ToolFolders::new("Codex", CODEX_AGENTS)
        .dialect(Dialect::Codex)
        .tier(Tier::ImportedLater),
    ToolFolders::new("Factory", ".factory/droids")
        .dialect(Dialect::Factory)
        .tier(Tier::ImportedLater),
    ToolFolders::new("Qwen Code", ".qwen/agents").tier(Tier::ImportedLater),
];

/// Within one scope, an earlier row wins.
pub(crate) const SKILL_FOLDERS: &[ToolFolders] = &[
    ToolFolders::new("Claude Code", ".claude/skills"),
    ToolFolders::new("Codex and others", ".agents/skills"),
    ToolFolders::new("Gemini CLI", ".gemini/skills"),
    ToolFolders::new("Cursor", ".cursor/skills"),
    ToolFolders::new("GitHub Copilot", ".github/skills").in_home(".copilot/skills"),
    ToolFolders::new("OpenCode", ".opencode/skills").in_home(".config/opencode/skills"),
    ToolFolders::new("Factory", ".factory/skills"),
    ToolFolders::new("Qwen Code", ".qwen/skills"),
    ToolFolders::new("Codex", ".codex/skills").tier(Tier::ImportedLater),
];

pub(crate) const COMMAND_FOLDERS: &[ToolFolders] = &[
    ToolFolders::of_commands("Claude Code", ".claude/commands", Syntax::Claude),
    ToolFolders::of_commands("OpenCode", ".opencode/command", Syntax::OpenCode)
        .in_home(".config/opencode/command"),
    ToolFolders::of_commands("OpenCode", ".opencode/commands", Syntax::OpenCode)
        .in_home(".config/opencode/commands"),
    ToolFolders::of_commands("Gemini CLI", ".gemini/commands", Syntax::Gemini),
];

pub(crate) const WORKFLOW_FOLDERS: ToolFolders =
    ToolFolders::new("Claude Code", ".claude/workflows");
