use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Origin;

use crate::Scope;

const COPILOT: &str = "GitHub Copilot";

/// Each other tool, with its folders in a project and in the home folder.
const IMPORTS: &[(&str, &str, &str)] = &[
    ("Claude Code", ".claude/agents", ".claude/agents"),
    ("OpenCode", ".opencode/agent", ".config/opencode/agent"),
    ("OpenCode", ".opencode/agents", ".config/opencode/agents"),
    ("Gemini CLI", ".gemini/agents", ".gemini/agents"),
    (COPILOT, ".github/agents", ".copilot/agents"),
    ("Cursor", ".cursor/agents", ".cursor/agents"),
];

/// Where agents and skills are looked for. None of the folders needs to exist.
#[derive(Debug, Clone)]
pub struct Folders {
    home: Utf8PathBuf,
    project: Option<Utf8PathBuf>,
    bundled_skills: Option<Utf8PathBuf>,
    import: bool,
}

/// One folder of agent files.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) scope: Scope,
    pub(crate) imported_from: Option<&'static str>,
}

impl Folders {
    /// The usual folders beneath `home` and `project`, other tools' included.
    pub fn new(home: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self { project: Some(project.into()), ..Self::global(home) }
    }

    /// The same where no project is open.
    pub fn global(home: impl Into<Utf8PathBuf>) -> Self {
        Self { home: home.into(), project: None, bundled_skills: None, import: true }
    }

    /// Whether other tools' agents are loaded.
    #[must_use]
    pub fn import(self, import: bool) -> Self {
        Self { import, ..self }
    }

    /// Names the folder of bundled skills.
    #[must_use]
    pub fn bundled_skills(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self { bundled_skills: Some(folder.into()), ..self }
    }

    /// The project's root.
    pub fn project(&self) -> Option<&Utf8Path> {
        self.project.as_deref()
    }

    /// The home folder.
    pub fn home(&self) -> &Utf8Path {
        &self.home
    }

    /// A scope's own agents folder. Built-in agents have none.
    pub fn agents(&self, scope: Scope) -> Option<Utf8PathBuf> {
        self.native(scope).map(|folder| folder.join("agents"))
    }

    /// A scope's skills folder.
    pub fn skills(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Builtin => self.bundled_skills.clone(),
            _ => self.native(scope).map(|folder| folder.join("skills")),
        }
    }

    /// Every folder from which agents or skills could load, even while importing is off.
    pub fn all(&self) -> Vec<Utf8PathBuf> {
        let agents = self.clone().import(true).sources().into_iter().map(|source| source.folder);
        agents.chain(Scope::ALL.iter().filter_map(|&scope| self.skills(scope))).collect()
    }

    fn native(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Project => Some(self.project()?.join(".bricks")),
            Scope::Global => Some(self.home.join(".bricks-project-desktop")),
            Scope::Builtin => None,
        }
    }

    pub(crate) fn sources(&self) -> Vec<Source> {
        let native = Scope::ALL.iter().filter_map(|&scope| Some((self.agents(scope)?, scope, None)));
        let imports = IMPORTS.iter().filter(|_| self.import).flat_map(|&(tool, in_project, in_home)| {
            let (ours, home) = (self.project().map(|root| root.join(in_project)), self.home.join(in_home));
            // The home folder can be the project too.
            let home = (Some(&home) != ours.as_ref()).then_some((home, Scope::Global, Some(tool)));
            ours.map(|ours| (ours, Scope::Project, Some(tool))).into_iter().chain(home)
        });
        native
            .chain(imports)
            .map(|(folder, scope, imported_from)| Source { folder, scope, imported_from })
            .collect()
    }

    /// How a file at `path` is read, going by the folder that it is in, in whichever project.
    pub(crate) fn source_like(path: &Utf8Path) -> Source {
        let within = |folder: &str| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
        let tool = IMPORTS.iter().find(|(_, in_project, in_home)| within(in_project) || within(in_home));
        Source { folder: path.to_owned(), scope: Scope::Project, imported_from: tool.map(|(tool, ..)| *tool) }
    }
}

/// A file's name less `.md` and `.agent`.
pub(crate) fn stem(path: &Utf8Path) -> &str {
    let stem = path.file_stem().unwrap_or_default();
    stem.strip_suffix(".agent").unwrap_or(stem)
}

pub(crate) fn origin<'a>(path: &'a Utf8Path, imported_from: Option<&str>) -> Origin<'a> {
    let origin = if imported_from.is_some() { Origin::imported(stem(path)) } else { Origin::native() };
    origin.copilot(imported_from == Some(COPILOT) || path.as_str().ends_with(".agent.md"))
}
