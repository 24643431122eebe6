//! The arguments of `depute servers`.

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub(crate) enum ServersAction {
    /// Add a server to the settings, as in `add docs -- npx -y some-server` or `add docs https://example.com/mcp`
    Add(AddServerArgs),
    /// Remove a server, and its sign-in
    Rm {
        /// The server
        name: String,
    },
    /// Sign in to a server, in a browser
    Login {
        /// The server
        name: String,
        /// Print the sign-in address without opening a browser
        #[arg(long)]
        no_open: bool,
    },
    /// Show the servers of Claude Code, Cursor, VS Code and Gemini CLI, and copy those that you pick
    Import {
        /// The servers to copy, by name or number
        names: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct AddServerArgs {
    /// What agents call it
    pub(crate) name: String,
    /// Its address, or after `--` its program and arguments
    #[arg(value_name = "URL | COMMAND", required_unless_present = "url")]
    pub(crate) target: Vec<String>,
    /// Its address
    #[arg(long, conflicts_with = "target")]
    pub(crate) url: Option<String>,
    /// A variable for its program, such as 'TOKEN=${DOCS_TOKEN}'
    #[arg(long, short, value_name = "NAME=VALUE")]
    pub(crate) env: Vec<String>,
    /// A header for its requests, such as 'Authorization: Bearer ${DOCS_TOKEN}'
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub(crate) header: Vec<String>,
    /// Give it to the main agent too, and to agents without a tool list
    #[arg(long)]
    pub(crate) always: bool,
}
