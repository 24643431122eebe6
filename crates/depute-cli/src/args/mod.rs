//! The command line. Doc comments here are the text of `--help`, the man pages and the completions.

mod guards;
mod help;
mod servers;
mod test;

use camino::Utf8PathBuf;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use depute::{registry::Scope, types::ThinkingLevel};

#[cfg(test)]
pub(crate) use self::help::GROUPS;
pub(crate) use self::{
    guards::GuardArgs,
    servers::{AddServerArgs, ServersAction},
    test::TestArgs,
};

/// Parses the process's arguments.
pub(crate) fn parse() -> Result<Cli, clap::Error> {
    // Building the grouped help takes time, so it waits until a command line is answered with help or an error.
    Cli::try_parse().or_else(|_| {
        let command = help::with_grouped_help(Cli::command());
        Cli::from_arg_matches(&command.try_get_matches()?)
    })
}

/// Runs specialist AI agents that you write as Markdown files
#[derive(Parser)]
#[command(name = "depute", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The project [default: the nearest folder upward with .bricks or .git, else the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) project: Option<Utf8PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Print a run's events as JSON Lines, in place of its answer
    #[arg(long, global = true, conflicts_with = "json")]
    pub(crate) events: bool,
    /// Show no progress: only the answer, warnings and errors
    #[arg(long, short, global = true)]
    pub(crate) quiet: bool,
}

const EXIT_CODES: &str =
    "Exit codes: 0 completed, 1 ran and did not complete, 2 could not start, 130 interrupted.";

// Only the command that is run has its arguments built.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run the main agent, which has every tool and can delegate
    Run(RunArgs),
    /// Hold a conversation with the main agent, or with one agent
    Chat(ChatArgs),
    /// Run one sub-agent
    Spawn(SpawnArgs),
    /// Show what a spawn would use, and why, without sending anything
    Explain(ExplainArgs),
    /// List this project's runs, or show one
    Runs(RunsArgs),
    /// Show where the money of the recorded runs went
    Usage(UsageArgs),
    /// Go on with a run that was stopped, or follow up on one
    Resume(ResumeArgs),
    /// Give a running agent a message, which it reads before its next step
    Send {
        /// The agent, such as ID.2 or last.2
        id: String,
        /// What to tell it, or - for standard input
        message: String,
    },
    /// End a running agent with its descendants, or a background command; the rest of the run continues
    Stop {
        /// The agent or command, such as ID.2 or last.c1
        id: String,
    },
    /// Revert the file edits of a run and its children
    Undo(UndoArgs),
    /// Take an undo back
    Redo {
        /// The run, or `last`
        id: String,
    },
    /// Merge the kept changes of isolated agents into the project; without --markers, a conflict stops it
    Apply {
        /// The run, or `last`; ID.2 is its second child alone
        id: String,
        /// On a conflict, write both versions between markers
        #[arg(long)]
        markers: bool,
        /// Change no file, and bring the commits that the agent made into the project as this new branch
        #[arg(long, value_name = "NAME", conflicts_with = "markers")]
        branch: Option<String>,
    },
    /// List the agents
    List(ListArgs),
    /// List the skills and commands
    Skills {
        /// Also list the files that are shadowed or broken
        #[arg(long)]
        all: bool,
    },
    /// Check agents, skills, commands, workflows, hooks and rules; exits with 1 on errors
    Check {
        /// Files or folders [default: every agent that serves the project]
        #[arg(value_name = "PATH")]
        paths: Vec<Utf8PathBuf>,
    },
    /// Show what the project's hooks and `allow` rules would do, and remember whether you trust them
    Trust(TrustArgs),
    /// Replay the agents' test cases in .bricks/tests, or run them live; exits with 1 if one doesn't pass
    Test(TestArgs),
    /// Create an agent from the template
    New(AgentArgs),
    /// Open an agent in $VISUAL or $EDITOR, then check it
    Edit(AgentArgs),
    /// Delete an agent's file for good
    Rm(AgentArgs),
    /// Write agents, chat with them and review their runs in a local web page
    Panel(PanelArgs),
    /// Run a script that starts many agents, or list those scripts
    Workflow(WorkflowArgs),
    /// Run many spawns from JSON Lines
    Batch(BatchArgs),
    /// Chat in an editor, by the Agent Client Protocol on standard input and output
    Acp(SessionArgs),
    /// Serve the agents to an MCP client, on standard input and output
    Mcp(SessionArgs),
    /// List the MCP servers that agents can use, with their tools; or change them
    Servers {
        #[command(subcommand)]
        action: Option<ServersAction>,
    },
    /// Store a provider's key, or sign in to it
    Login {
        /// Such as anthropic, openai-codex or github-copilot
        provider: String,
        /// Print the sign-in address without opening a browser
        #[arg(long)]
        no_open: bool,
    },
    /// Remove a provider's stored credential
    Logout {
        /// The provider
        provider: String,
    },
    /// List the providers and their models, or check that models work
    Models {
        /// Only this provider; with --check, the models to check
        #[arg(value_name = "PROVIDER | MODEL")]
        names: Vec<String>,
        /// Try one small tool call with each MODEL, or with the session model and its sub-agent default
        #[arg(long)]
        check: bool,
    },
    /// Show or change the settings
    Config {
        #[command(subcommand)]
        action: Option<ConfigAction>,
    },
    /// Write the man pages, for a release
    #[command(hide = true)]
    ManPages { folder: Utf8PathBuf },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub(crate) enum ConfigAction {
    /// Print a key's value; exits with 1 if it isn't set
    Get {
        /// Such as limits.max_turns
        key: String,
    },
    /// Set a key, keeping the file's comments
    Set {
        /// Such as subagents.model
        key: String,
        /// Its value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a key
    Unset {
        /// The key
        key: String,
    },
    /// Print the file's path
    Path,
}

#[derive(Args)]
pub(crate) struct TrustArgs {
    /// Trust them without a question
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// Forget the answer
    #[arg(long, conflicts_with = "yes")]
    pub(crate) revoke: bool,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to do; `-` reads it from standard input
    pub(crate) prompt: String,
    #[command(flatten)]
    pub(crate) input: InputArg,
    #[command(flatten)]
    pub(crate) options: MainAgentArgs,
}

#[derive(Args)]
pub(crate) struct ChatArgs {
    /// The first thing to say
    pub(crate) prompt: Option<String>,
    /// Talk with this agent, in place of the main agent
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    /// Go on with this run, or `last`
    #[arg(long, value_name = "ID", conflicts_with_all = ["agent", "skills", "thinking_level", "output_schema"])]
    pub(crate) resume: Option<String>,
    #[command(flatten)]
    pub(crate) options: MainAgentArgs,
}

#[derive(Args)]
pub(crate) struct MainAgentArgs {
    /// The session model, as provider/id
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// Add this skill's instructions to the system prompt; it may repeat
    #[arg(long = "skill", value_name = "NAME")]
    pub(crate) skills: Vec<String>,
    /// The main agent's level: off, minimal, low, medium, high or xhigh
    #[arg(long, value_name = "LEVEL")]
    pub(crate) thinking_level: Option<ThinkingLevel>,
    #[command(flatten)]
    pub(crate) schema: SchemaArg,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}

#[derive(Args)]
pub(crate) struct InputArg {
    /// Add standard input to the prompt
    #[arg(value_name = "-", value_parser = parse_dash)]
    pub(crate) added: Option<bool>,
}

/// Accepts only `-`, so that a second word of an unquoted prompt gets a helpful error.
fn parse_dash(text: &str) -> Result<bool, &'static str> {
    if text == "-" {
        Ok(true)
    } else {
        Err("only `-` can follow the prompt; put a prompt of several words in quotes")
    }
}

#[derive(Args)]
pub(crate) struct SchemaArg {
    /// A JSON Schema that the answer must fit
    #[arg(long, value_name = "FILE")]
    pub(crate) output_schema: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub(crate) struct SessionArgs {
    /// The model from which sub-agents' defaults follow, as provider/id
    #[arg(long, visible_alias = "model", value_name = "MODEL")]
    pub(crate) session_model: Option<String>,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}

#[derive(Args)]
pub(crate) struct WorkflowArgs {
    /// The workflow's name, or the path of its file [default: list them]
    pub(crate) name: Option<String>,
    /// What the script gets as `args`: JSON, or else text; `-` reads it from standard input
    #[arg(
        long,
        value_name = "VALUE",
        requires = "name",
        allow_hyphen_values = true
    )]
    pub(crate) args: Option<String>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
}

#[derive(Args)]
pub(crate) struct BatchArgs {
    /// Rows of {agent, task}, with optional instructions_file, id, model, label and verify; `-` is standard input
    #[arg(required_unless_present = "resume")]
    pub(crate) file: Option<Utf8PathBuf>,
    /// Go on with the rows of this batch that did not complete
    #[arg(long, value_name = "ID", conflicts_with_all = ["file", "output_schema", "session_model"])]
    pub(crate) resume: Option<String>,
    #[command(flatten)]
    pub(crate) schema: SchemaArg,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
}

#[derive(Args)]
pub(crate) struct SpawnArgs {
    /// The agent's name
    pub(crate) agent: String,
    /// What it should do; `-` reads it from standard input
    pub(crate) task: String,
    #[command(flatten)]
    pub(crate) input: InputArg,
    #[command(flatten)]
    pub(crate) options: SpawnOptions,
}

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// The agent's name, or `main`
    pub(crate) agent: String,
    /// Plays no part; it lets you turn a `spawn` line into an `explain` line
    #[arg(hide = true)]
    task: Option<String>,
    #[arg(hide = true, value_parser = parse_dash)]
    input: Option<bool>,
    /// Show what would become of this call, such as 'bash(git push origin)' or 'read(.env)'
    #[arg(long, value_name = "CALL", value_parser = depute::types::CallPattern::of_call)]
    pub(crate) call: Option<depute::types::CallPattern>,
    #[command(flatten)]
    pub(crate) options: SpawnOptions,
}

#[derive(Args)]
pub(crate) struct SpawnOptions {
    /// A file whose body is added to the agent's system prompt, relative to the project
    #[arg(long, value_name = "FILE")]
    pub(crate) instructions_file: Option<Utf8PathBuf>,
    /// Add this skill's instructions to the system prompt; it may repeat
    #[arg(long = "skill", value_name = "NAME")]
    pub(crate) skills: Vec<String>,
    /// The model from which the default follows, as provider/id
    #[arg(long, value_name = "MODEL")]
    pub(crate) session_model: Option<String>,
    #[command(flatten)]
    pub(crate) schema: SchemaArg,
    /// Override the agent's model
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// Override the agent's level: off, minimal, low, medium, high or xhigh
    #[arg(long, value_name = "LEVEL")]
    pub(crate) thinking_level: Option<ThinkingLevel>,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}

#[derive(Args)]
pub(crate) struct RunsArgs {
    /// The run to show, or `last`; ID.2 shows its second child
    pub(crate) id: Option<String>,
    /// Show every transcript and diff too
    #[arg(long, requires = "id")]
    pub(crate) full: bool,
    /// Remove this project's runs that are older than so many days; 0 removes all that have stopped
    #[arg(long, value_name = "DAYS", num_args = 0..=1, default_missing_value = "30", conflicts_with = "id")]
    pub(crate) prune: Option<u32>,
    /// Prune the runs of every project, and of those that are gone
    #[arg(long, requires = "prune")]
    pub(crate) all_projects: bool,
    /// Also prune the runs that hold a change or commits which were never applied
    #[arg(long, requires = "prune")]
    pub(crate) unapplied: bool,
}

#[derive(Args)]
pub(crate) struct UsageArgs {
    /// Count only the requests of this long before now, such as 7d or 12h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(crate) since: Option<std::time::Duration>,
    /// What each row stands for
    #[arg(long, value_enum, default_value = "agent")]
    pub(crate) by: Grouping,
    /// Count the runs of every project
    #[arg(long)]
    pub(crate) all_projects: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Grouping {
    Agent,
    Model,
    Day,
    Project,
}

#[derive(Args)]
pub(crate) struct UndoArgs {
    /// The run, or `last`
    pub(crate) id: String,
    /// Also revert what changed while its commands ran
    #[arg(long)]
    pub(crate) all: bool,
    /// With --all, also revert what changed while only background commands ran, without asking
    #[arg(long, requires = "all")]
    pub(crate) confirm: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct ResumeArgs {
    /// The run, or `last`; ID.2 is its second child alone
    pub(crate) id: String,
    /// A further prompt; `-` reads it from standard input
    pub(crate) prompt: Option<String>,
    #[command(flatten)]
    pub(crate) input: InputArg,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}

#[derive(Args)]
pub(crate) struct PanelArgs {
    /// The projects to open [default: the current one]
    #[arg(value_name = "PROJECT")]
    pub(crate) projects: Vec<Utf8PathBuf>,
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    pub(crate) port: u16,
    /// Print the address without opening a browser
    #[arg(long)]
    pub(crate) no_open: bool,
    #[command(flatten)]
    pub(crate) guards: GuardArgs,
}

#[derive(Args)]
pub(crate) struct ListArgs {
    /// Also list the files that are shadowed, broken or ignored
    #[arg(long)]
    pub(crate) all: bool,
    /// List again after each change on disk
    #[arg(long)]
    pub(crate) watch: bool,
}

#[derive(Args)]
pub(crate) struct AgentArgs {
    /// The agent's name
    pub(crate) name: String,
    /// Its scope [default: project for `new`, else the one that has it]
    #[arg(long)]
    pub(crate) scope: Option<ScopeArg>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ScopeArg {
    Global,
    Project,
}

impl From<ScopeArg> for Scope {
    fn from(scope: ScopeArg) -> Self {
        match scope {
            ScopeArg::Global => Self::Global,
            ScopeArg::Project => Self::Project,
        }
    }
}
