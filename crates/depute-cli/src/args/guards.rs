use std::{
    fmt::Display,
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use camino::Utf8PathBuf;
use clap::{Args, value_parser};
use depute::{
    host::{HostError, RunOptions},
    settings::{ServerSettings, Settings},
    types::{CallPattern, Isolate, Limits, Usage},
};

// The flags of every command that runs agents. A doc comment would replace those commands' own descriptions.
#[derive(Args, Clone)]
#[command(next_help_heading = "Guards and limits")]
pub(crate) struct GuardArgs {
    /// Run commands without asking
    #[arg(long, short)]
    yes: bool,
    /// Take writing and commands from every agent
    #[arg(long)]
    pub(crate) read_only: bool,
    /// Give each sub-agent that can write a private copy of the project, and merge its changes when it completes
    #[arg(long)]
    isolate: bool,
    /// Isolate likewise, but keep the changes for `depute apply`
    #[arg(long)]
    no_apply: bool,
    /// A command that must pass before the answer counts, or an isolated agent's change is merged; a failure goes back to the agent, for three attempts in all
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    verify: Option<String>,
    /// Run matching calls without asking, such as 'bash(cargo test *)'; repeat it for more
    #[arg(long, value_name = "RULE")]
    allow: Vec<CallPattern>,
    /// Ask before matching calls, even with --yes, such as 'edit(migrations/**)'
    #[arg(long, value_name = "RULE")]
    ask: Vec<CallPattern>,
    /// Refuse matching calls, such as 'read(.env)'
    #[arg(long, value_name = "RULE")]
    deny: Vec<CallPattern>,
    /// Let commands use the network, and agents the web
    #[arg(long)]
    allow_network: bool,
    /// Add the servers of an `mcpServers` JSON file, for every agent without a tool list too
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<Utf8PathBuf>,
    /// Let agents read and write this folder too, with the same rules, record and undo; repeat it for more
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<Utf8PathBuf>,
    /// Don't confine commands
    #[arg(long)]
    full_access: bool,
    /// Input and output tokens for the whole run
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// US dollars for the whole run
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Commands that run at once [default: twice the cores]
    #[arg(long, value_name = "N")]
    max_commands: Option<NonZeroU32>,
    /// Turns for each sub-agent [default: 50]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Time for each sub-agent [default: 1800]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Sub-agents that run at once [default: 64]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_parallel: Option<u32>,
    /// Sub-agents in a run [default: 256, and 1000 for a workflow]
    #[arg(long, value_name = "N")]
    max_spawns: Option<u32>,
    /// Levels of sub-agents; from 2, one that lists spawn_agent may delegate [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_depth: Option<u32>,
    /// Silence after which a request is sent again [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    stall_timeout: Option<Duration>,
    /// Wait this long, at most, for a provider's usage limit to end, and then go on
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_wait: Option<Duration>,
}

impl GuardArgs {
    pub(crate) fn run_options(&self) -> RunOptions {
        let mut options = RunOptions::default();
        options.read_only = self.read_only;
        options.auto_approve = self.yes;
        options.allow_network = self.allow_network;
        options.full_access = self.full_access;
        options.added_folders.clone_from(&self.add_dir);
        if self.no_apply {
            options.isolate = Isolate::AndKeep;
        } else if self.isolate {
            options.isolate = Isolate::AndApply;
        }
        options.verify.clone_from(&self.verify);
        options.rules.allow.clone_from(&self.allow);
        options.rules.ask.clone_from(&self.ask);
        options.rules.deny.clone_from(&self.deny);
        options
    }

    pub(crate) fn override_limits(&self, limits: &mut Limits) {
        limits.max_tokens = self.max_tokens.or(limits.max_tokens);
        limits.max_cost = self.max_cost.or(limits.max_cost);
        limits.max_commands = self.max_commands.or(limits.max_commands);
        limits.max_turns = self.max_turns.unwrap_or(limits.max_turns);
        limits.timeout = self.timeout.unwrap_or(limits.timeout);
        limits.max_parallel = self.max_parallel.unwrap_or(limits.max_parallel);
        limits.max_spawns = self.max_spawns.or(limits.max_spawns);
        limits.max_depth = self.max_depth.unwrap_or(limits.max_depth);
        limits.stall_timeout = self.stall_timeout.unwrap_or(limits.stall_timeout);
        limits.max_wait = self.max_wait.or(limits.max_wait);
    }

    /// Adds the servers of each `--mcp-config` file to the settings.
    pub(crate) fn add_servers(&self, settings: &mut Settings) -> Result<(), HostError> {
        for path in &self.mcp_config {
            let bad_file =
                |cause: &str| HostError::BadValue(format!("--mcp-config {path}"), cause.into());
            let servers = ServerSettings::in_json(path, &["/mcpServers", "/servers"])?;
            if !path.exists() {
                return Err(bad_file("there is no such file"));
            }
            if servers.is_empty() {
                return Err(bad_file("it has no server under `mcpServers`"));
            }
            for (name, server) in servers {
                let mut server = server.map_err(|why| {
                    bad_file(&format!("the server `{name}` can't be used: {why}"))
                })?;
                server.always = true;
                settings.mcp.insert(name, server);
            }
        }
        Ok(())
    }

    /// The flags that a resume must be given again, each after a space.
    pub(crate) fn as_flags(&self) -> String {
        let mut flags = Flags::default();
        flags.switch("yes", self.yes);
        flags.switch("allow-network", self.allow_network);
        flags.switch("full-access", self.full_access);
        flags.repeated("add-dir", &self.add_dir);
        flags.repeated("allow", &self.allow);
        flags.repeated("ask", &self.ask);
        flags.repeated("deny", &self.deny);
        flags.repeated("mcp-config", &self.mcp_config);
        flags.value("max-tokens", self.max_tokens);
        flags.value("max-cost", self.max_cost);
        flags.value("max-commands", self.max_commands);
        flags.value("max-turns", self.max_turns);
        flags.value("timeout", self.timeout.map(|time| time.as_secs_f64()));
        flags.value("max-parallel", self.max_parallel);
        flags.value("max-spawns", self.max_spawns);
        flags.value("max-depth", self.max_depth);
        flags.value(
            "stall-timeout",
            self.stall_timeout.map(|time| time.as_secs_f64()),
        );
        flags.value("max-wait", self.max_wait.map(|time| time.as_secs_f64()));
        flags.0
    }

    /// These flags, with or without `--yes`.
    pub(crate) fn with_yes(&self, yes: bool) -> Self {
        Self {
            yes,
            ..self.clone()
        }
    }

    /// These flags, with each budget that `spent` has used up raised to twice what was spent.
    pub(crate) fn with_raised_budgets(&self, spent: &Usage, limits: &Limits) -> Self {
        let mut raised = self.clone();
        let tokens = spent.tokens();
        if limits.max_tokens.is_some_and(|limit| tokens >= limit.get()) {
            raised.max_tokens = NonZeroU64::new(tokens.saturating_mul(2));
        }
        let cost = spent.cost_usd.unwrap_or(0.0);
        if limits.max_cost.is_some_and(|limit| cost >= limit) {
            let cents = (cost * 200.0).ceil();
            raised.max_cost = Some(cents / 100.0);
        }
        raised
    }
}

/// A part of a command line, in which each flag follows a space.
#[derive(Default)]
struct Flags(String);

impl Flags {
    fn switch(&mut self, name: &str, is_on: bool) {
        if is_on {
            self.0.push_str(&format!(" --{name}"));
        }
    }

    fn value(&mut self, name: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.0.push_str(&format!(" --{name} {value}"));
        }
    }

    /// Adds the flag once for each value, quoted for a shell.
    fn repeated(&mut self, name: &str, values: &[impl Display]) {
        for value in values {
            self.value(name, shlex::try_quote(&value.to_string()).ok());
        }
    }
}

/// An empty command would always pass.
fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("write a command, such as 'cargo test'");
    }
    Ok(text.into())
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount| *amount > 0.0)
        .ok_or("write a number of dollars above zero, such as 2.50")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("write a number of seconds above zero")
}
