//! The MCP servers that other programs have configured. Finding one starts nothing.

use std::convert::Infallible;

use camino::{Utf8Path, Utf8PathBuf};
use depute_settings::{ServerSettings, SettingsError};

use crate::Host;

/// Whose a file is, and so where its servers are meant to run.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    User,
    /// The user's file, under a key of the project's.
    Local,
    Project,
}

/// Each program, its file, and the key of its servers.
const FILES: &[(&str, Scope, &str, &str)] = &[
    ("Claude Code", Scope::Local, ".claude.json", "/mcpServers"),
    ("Claude Code", Scope::User, ".claude.json", "/mcpServers"),
    ("Cursor", Scope::User, ".cursor/mcp.json", "/mcpServers"),
    (
        "VS Code",
        Scope::User,
        ".config/Code/User/mcp.json",
        "/servers",
    ),
    (
        "VS Code",
        Scope::User,
        "Library/Application Support/Code/User/mcp.json",
        "/servers",
    ),
    (
        "Gemini CLI",
        Scope::User,
        ".gemini/settings.json",
        "/mcpServers",
    ),
    ("Claude Code", Scope::Project, ".mcp.json", "/mcpServers"),
    ("Cursor", Scope::Project, ".cursor/mcp.json", "/mcpServers"),
    ("VS Code", Scope::Project, ".vscode/mcp.json", "/servers"),
    (
        "Gemini CLI",
        Scope::Project,
        ".gemini/settings.json",
        "/mcpServers",
    ),
];

/// The variables that stand for the project's folder.
pub(crate) const PROJECT_VARIABLES: [&str; 4] =
    ["PROJECT", "workspaceFolder", "CLAUDE_PROJECT_DIR", "PWD"];

/// A server in another program's file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FoundServer {
    /// Its name there.
    pub name: String,
    /// That program.
    pub program: &'static str,
    /// That file.
    pub path: Utf8PathBuf,
    /// Whether the file came with the project, and so may be anybody's.
    pub is_the_projects: bool,
    /// What would be copied, or why it can't be.
    pub settings: Result<ServerSettings, String>,
}

impl Host {
    /// The servers that Claude Code, Cursor, VS Code and Gemini CLI have, the user's own first; and each file that
    /// couldn't be read.
    pub fn found_servers(
        &self,
        project: Option<&Utf8Path>,
    ) -> (Vec<FoundServer>, Vec<SettingsError>) {
        let (mut found, mut faults) = (Vec::new(), Vec::new());
        for &(program, scope, file, key) in FILES {
            let (home, is_the_projects) = (self.environment.home(), scope == Scope::Project);
            let (path, pointer) = match (scope, project) {
                (Scope::User, _) => (home.join(file), key.to_owned()),
                (Scope::Local, Some(root)) => {
                    let escaped = root.as_str().replace('~', "~0").replace('/', "~1");
                    (home.join(file), format!("/projects/{escaped}{key}"))
                }
                (Scope::Project, Some(root)) => (root.join(file), key.to_owned()),
                (_, None) => continue,
            };
            let servers = ServerSettings::in_json(&path, &[&pointer]).map_err(|it| faults.push(it));
            for (name, mut settings) in servers.unwrap_or_default() {
                if let (Ok(server), Some(root)) =
                    (&mut settings, project.filter(|_| scope != Scope::User))
                {
                    pin(server, root);
                }
                found.push(FoundServer {
                    name,
                    program,
                    path: path.clone(),
                    is_the_projects,
                    settings,
                });
            }
        }
        faults.dedup_by_key(|fault| fault.to_string());
        (found, faults)
    }
}

/// Our settings serve every project, and another's files must not stand in for this one's.
fn pin(server: &mut ServerSettings, root: &Utf8Path) {
    if server.command.is_none() {
        return;
    }
    let pinned = |text: &str| {
        let Ok(text) = fill(text, |name, _| {
            Ok::<_, Infallible>(PROJECT_VARIABLES.contains(&name).then(|| root.to_string()))
        });
        text
    };
    server
        .args
        .iter_mut()
        .chain(&mut server.command)
        .for_each(|text| *text = pinned(text));
    server
        .env
        .values_mut()
        .for_each(|value| *value = pinned(value.expose()).as_str().into());
    let cwd = pinned(server.cwd.as_deref().map_or("", Utf8Path::as_str));
    if !["~/", "${HOME}", "${userHome}"]
        .iter()
        .any(|home| cwd.starts_with(home))
    {
        server.cwd = Some(root.join(cwd).components().collect());
    }
}

/// Fills in each `${NAME}` and `${NAME:-default}`, also as Cursor and VS Code spell them, for which `value` has one.
pub(crate) fn fill<E>(
    text: &str,
    value: impl Fn(&str, Option<&str>) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (written, after))) = rest
        .split_once("${")
        .and_then(|(a, b)| Some((a, b.split_once('}')?)))
    {
        let inside = written.strip_prefix("env:").unwrap_or(written);
        let (name, default) = inside
            .split_once(":-")
            .map_or((inside, None), |(name, it)| (name, Some(it)));
        filled.extend([
            before,
            &value(name, default)?.unwrap_or_else(|| format!("${{{written}}}")),
        ]);
        rest = after;
    }
    Ok(filled + rest)
}
