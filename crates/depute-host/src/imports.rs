//! The MCP servers that other programs have configured. Finding one starts nothing.

use camino::{Utf8Path, Utf8PathBuf};
use depute_settings::{ServerSettings, SettingsError};

use crate::Host;

/// Each program, whether the file is the project's, the file, and the key of its servers.
const FILES: &[(&str, bool, &str, &str)] = &[
    ("Claude Code", false, ".claude.json", "/mcpServers"),
    ("Cursor", false, ".cursor/mcp.json", "/mcpServers"),
    ("VS Code", false, ".config/Code/User/mcp.json", "/servers"),
    ("VS Code", false, "Library/Application Support/Code/User/mcp.json", "/servers"),
    ("Gemini CLI", false, ".gemini/settings.json", "/mcpServers"),
    ("Claude Code", true, ".mcp.json", "/mcpServers"),
    ("Cursor", true, ".cursor/mcp.json", "/mcpServers"),
    ("VS Code", true, ".vscode/mcp.json", "/servers"),
    ("Gemini CLI", true, ".gemini/settings.json", "/mcpServers"),
];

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
    pub fn found_servers(&self, project: Option<&Utf8Path>) -> (Vec<FoundServer>, Vec<SettingsError>) {
        let (mut found, mut faults) = (Vec::new(), Vec::new());
        let in_project = project.map(|root| {
            format!("/projects/{}/mcpServers", root.as_str().replace('~', "~0").replace('/', "~1"))
        });
        for &(program, is_the_projects, file, key) in FILES {
            let Some(folder) = (if is_the_projects { project } else { Some(self.environment.home()) }) else {
                continue;
            };
            let (path, pointers) =
                (folder.join(file), Vec::from_iter(in_project.as_deref().into_iter().chain([key])));
            for (name, mut settings) in
                ServerSettings::in_json(&path, &pointers).map_err(|it| faults.push(it)).unwrap_or_default()
            {
                // Our settings serve every project, and another's files must not stand in for this one's.
                if let Some(server) =
                    settings.as_mut().ok().filter(|it| is_the_projects && it.command.is_some())
                {
                    let pin = |text: &mut String| *text = text.replace("${workspaceFolder}", folder.as_str());
                    let mut cwd = server.cwd.take().unwrap_or_default().into_string();
                    server.args.iter_mut().chain(&mut server.command).chain([&mut cwd]).for_each(pin);
                    server.cwd = Some(folder.join(cwd).components().collect());
                }
                found.push(FoundServer { name, program, path: path.clone(), is_the_projects, settings });
            }
        }
        (found, faults)
    }
}
