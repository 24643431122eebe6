//! The MCP servers that other programs have configured. Finding one starts nothing.

use camino::{Utf8Path, Utf8PathBuf};
use depute_settings::{ImportError, Secret, ServerDialect, ServerSettings, SettingsError};

use crate::{Environment, Host, placeholders::substitute};

/// Whose a file is, and so where its servers are meant to run.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// A file in the home folder, for every project.
    User,
    /// A section for one project, in a file in the home folder.
    Local,
    /// A file in the project.
    Project,
}

/// Another program, and where it keeps its servers.
struct Program {
    name: &'static str,
    dialect: ServerDialect,
    /// The variable that names a folder in which it keeps the user's files, in place of the home folder.
    folder_variable: Option<&'static str>,
    /// The JSON pointer to the servers in each of its files.
    pointer: &'static str,
}

const CLAUDE_CODE: Program = Program {
    name: "Claude Code",
    dialect: ServerDialect::ClaudeCode,
    folder_variable: Some("CLAUDE_CONFIG_DIR"),
    pointer: "/mcpServers",
};
const CURSOR: Program = Program {
    name: "Cursor",
    dialect: ServerDialect::Cursor,
    folder_variable: None,
    pointer: "/mcpServers",
};
const VS_CODE: Program = Program {
    name: "VS Code",
    dialect: ServerDialect::VsCode,
    folder_variable: None,
    pointer: "/servers",
};
const GEMINI_CLI: Program = Program {
    name: "Gemini CLI",
    dialect: ServerDialect::GeminiCli,
    folder_variable: None,
    pointer: "/mcpServers",
};

/// The files to search, in the order in which their servers are listed.
const FILES: &[(Program, Scope, &str)] = &[
    (CLAUDE_CODE, Scope::Local, ".claude.json"),
    (CLAUDE_CODE, Scope::User, ".claude.json"),
    (CURSOR, Scope::User, ".cursor/mcp.json"),
    (VS_CODE, Scope::User, ".config/Code/User/mcp.json"),
    (
        VS_CODE,
        Scope::User,
        "Library/Application Support/Code/User/mcp.json",
    ),
    (GEMINI_CLI, Scope::User, ".gemini/settings.json"),
    (CLAUDE_CODE, Scope::Project, ".mcp.json"),
    (CURSOR, Scope::Project, ".cursor/mcp.json"),
    (VS_CODE, Scope::Project, ".vscode/mcp.json"),
    (GEMINI_CLI, Scope::Project, ".gemini/settings.json"),
];

/// A server in another program's file.
#[derive(Debug, Clone)]
pub struct FoundServer {
    /// The server's name in that file.
    pub name: String,
    /// The program whose file it is.
    pub program: &'static str,
    /// The file.
    pub path: Utf8PathBuf,
    /// Whether the file came with the project, and so may be anybody's.
    pub from_project: bool,
    /// The settings that an import would copy, or why there are none.
    pub settings: Result<ServerSettings, ImportError>,
}

impl Host {
    /// Finds the servers that Claude Code, Cursor, VS Code and Gemini CLI have, the user's own first. It also returns
    /// an error for each file that couldn't be read.
    pub fn found_servers(
        &self,
        project: Option<&Utf8Path>,
    ) -> (Vec<FoundServer>, Vec<SettingsError>) {
        let is_set = |name: &str| self.environment.get(name).is_some();
        let mut found = Vec::new();
        let mut errors = Vec::new();
        for (program, scope, file) in FILES {
            // The project to which the file's servers belong, if they belong to one.
            let owner = match (scope, project) {
                (Scope::User, _) => None,
                (Scope::Local | Scope::Project, Some(root)) => Some(root),
                (Scope::Local | Scope::Project, None) => continue,
            };
            let path = match (scope, owner) {
                (Scope::Project, Some(root)) => root.join(file),
                _ => self.user_folder(program).join(file),
            };
            let pointer = match (scope, owner) {
                (Scope::Local, Some(root)) => project_section(root) + program.pointer,
                _ => program.pointer.to_owned(),
            };
            let servers = match program.dialect.servers_in(&path, &[&pointer], &is_set) {
                Ok(servers) => servers,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            for (name, mut settings) in servers {
                if let Some(root) = owner
                    && let Ok(server) = &mut settings
                {
                    pin_to_project(server, root, &self.environment);
                }
                found.push(FoundServer {
                    name,
                    program: program.name,
                    path: path.clone(),
                    from_project: *scope == Scope::Project,
                    settings,
                });
            }
        }
        // `.claude.json` is read twice.
        errors.dedup();
        (found, errors)
    }

    /// The folder beneath which `program` keeps the user's own files.
    fn user_folder(&self, program: &Program) -> Utf8PathBuf {
        let chosen = program
            .folder_variable
            .and_then(|name| self.environment.moved_folder(name));
        chosen.unwrap_or_else(|| self.environment.home().to_owned())
    }
}

/// The JSON pointer to a project's section in `.claude.json`.
fn project_section(root: &Utf8Path) -> String {
    let escaped = root.as_str().replace('~', "~0").replace('/', "~1");
    format!("/projects/{escaped}")
}

/// Ties a server's program to the project at `root`.
///
/// Depute's settings serve every project, and another project's files must not stand in for this one's.
fn pin_to_project(server: &mut ServerSettings, root: &Utf8Path, environment: &Environment) {
    let Some(command) = &mut server.command else {
        return;
    };
    let pin = |text: &str| {
        substitute(text, |placeholder| {
            placeholder.is_project().then(|| root.to_string())
        })
    };
    *command = pin(command);
    for argument in &mut server.args {
        *argument = pin(argument);
    }
    for value in server.env.values_mut() {
        *value = Secret::from(pin(value.expose()).as_str());
    }
    let cwd = pin(server.cwd.as_deref().map_or("", Utf8Path::as_str));
    let is_in_home = ["~/", "${HOME}", "${userHome}"]
        .iter()
        .any(|home| cwd.starts_with(home));
    if !is_in_home && !starts_with_absolute_variable(&cwd, environment) {
        // Collecting the components drops `.` and a trailing slash.
        server.cwd = Some(root.join(cwd).components().collect());
    }
}

/// Whether `path` starts with a variable that holds an absolute path, and so doesn't count from the project.
fn starts_with_absolute_variable(path: &str, environment: &Environment) -> bool {
    let expanded = substitute(path, |placeholder| {
        // A default may be relative, and would then count from whichever project is open.
        let value = environment.get(placeholder.name)?;
        placeholder.default.is_none().then(|| value.to_owned())
    });
    path.starts_with("${") && expanded.starts_with('/')
}
