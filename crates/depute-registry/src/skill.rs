//! One skill or command.

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Part, SkillHeader, Syntax, Unmet, Values};
use depute_types::Hook;
use serde::Serialize;

use crate::{Scope, commands, files, plugins, source::Source};

/// A folder with a `SKILL.md`, or a command's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skill {
    /// The skill's name, or its folder's if the file gives none. A command is named by its file.
    pub name: String,
    /// When to use the skill.
    pub description: Option<String>,
    /// The skill's scope. A bundled skill's is [`Scope::Builtin`].
    pub scope: Scope,
    /// The skill's `SKILL.md`, or the command's file.
    pub path: Utf8PathBuf,
    /// Whether a model may choose the skill. A person always may.
    pub offered: bool,
    /// The other tool in whose folder the skill lies.
    pub imported_from: Option<&'static str>,
    /// The folder of the plugin that the skill came with.
    pub plugin: Option<Utf8PathBuf>,
    /// Whether it is a command.
    #[serde(rename = "command")]
    pub is_command: bool,
    #[serde(skip)]
    syntax: Syntax,
    #[serde(skip)]
    header: SkillHeader,
}

impl Skill {
    pub(crate) fn new(source: &Source, path: Utf8PathBuf, mut header: SkillHeader) -> Self {
        let own_name = match (source.command_syntax, header.name.take()) {
            (Some(_), _) => commands::name_of(source, &path),
            (None, Some(name)) => name,
            (None, None) => folder_name(source, &path).to_owned(),
        };
        let name = match &source.plugin {
            Some(plugin) => format!("{}:{own_name}", plugin.name),
            None => own_name,
        };
        source.claim_hooks(&mut header.hooks, &path);
        Self {
            name,
            description: header.description.take(),
            scope: source.rank.scope,
            path,
            offered: !header.hidden,
            imported_from: source.imported_from,
            plugin: source.plugin.as_ref().map(|plugin| plugin.root.clone()),
            is_command: source.command_syntax.is_some(),
            syntax: source.command_syntax.unwrap_or_default(),
            header,
        }
    }

    /// The folder in which the skill's other files lie.
    pub fn folder(&self) -> &Utf8Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The sub-agent that runs the skill when a person starts it, if the main agent doesn't.
    pub fn fork(&self) -> Option<&str> {
        self.header.fork.as_deref()
    }

    /// The model that the skill wants for that sub-agent.
    pub fn model(&self) -> Option<&str> {
        self.header.model.as_deref()
    }

    /// The hooks that bind an agent once it has the skill.
    pub fn hooks(&self) -> &[Hook] {
        &self.header.hooks
    }

    /// What the skill's file asks for and doesn't get.
    pub fn unmet(&self) -> &[Unmet] {
        &self.header.unmet
    }

    /// Reads the skill's instructions, which follow its frontmatter. Nothing in them is run.
    pub fn body(&self) -> Result<String, Diagnostic> {
        let body = self.written_body()?;
        Ok(match &self.plugin {
            Some(root) => plugins::expand_root(&body, root),
            None => body,
        })
    }

    /// Reads the skill's instructions as they are written, with their placeholders.
    pub fn written_body(&self) -> Result<String, Diagnostic> {
        commands::body_of(&files::read_text(&self.path)?, self.syntax)
    }

    /// Fills the skill's folder and any `arguments` into its `body`, and splits that at its embedded commands.
    pub fn fill(&self, body: &str, arguments: Option<&str>, project: &Utf8Path) -> Vec<Part> {
        self.syntax.fill(body, &self.values(arguments, project))
    }

    /// Fills the skill's folder into a `text` that quotes its file.
    pub fn fill_folders(&self, text: &str, project: &Utf8Path) -> String {
        self.syntax.fill_text(text, &self.values(None, project))
    }

    fn values<'a>(&'a self, arguments: Option<&'a str>, project: &'a Utf8Path) -> Values<'a> {
        let mut variables = vec![
            ("CLAUDE_SKILL_DIR", self.folder().as_str()),
            ("CLAUDE_PROJECT_DIR", project.as_str()),
        ];
        if let Some(root) = &self.plugin {
            variables.push(("CLAUDE_PLUGIN_ROOT", root.as_str()));
        }
        Values {
            arguments,
            names: &self.header.argument_names,
            variables,
        }
    }
}

/// The name of the folder that holds a `SKILL.md`. A plugin's own folder is named by its version, which says nothing.
fn folder_name<'a>(source: &'a Source, path: &'a Utf8Path) -> &'a str {
    let folder = path.parent().unwrap_or(path);
    match &source.plugin {
        Some(plugin) if plugin.root == folder => &plugin.name,
        _ => folder.file_name().unwrap_or_default(),
    }
}
