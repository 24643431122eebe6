use std::{
    fmt::Display,
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use camino::Utf8PathBuf;
use clap::{Args, value_parser};
use depute::{
    host::HostError,
    settings::{ServerSettings, Settings},
    types::{CallPattern, Isolate, Limits, Usage},
};

/// The flags of every command that runs agents.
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
    /// spawn_agent calls in a run [default: 256]
    #[arg(long, value_name = "N")]
    max_spawns: Option<u32>,
    /// Silence after which a request is sent again [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    stall_timeout: Option<Duration>,
}

impl GuardArgs {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        settings.auto_approve |= self.yes;
        settings.sandbox.network |= self.allow_network;
        settings.sandbox.full_access = self.full_access;
        settings.isolate = match (self.no_apply, self.isolate) {
            (true, _) => Isolate::AndKeep,
            (_, true) => Isolate::AndApply,
            _ => Isolate::No,
        };
        let rules = &mut settings.flagged_permissions;
        (rules.allow, rules.ask, rules.deny) =
            (self.allow.clone(), self.ask.clone(), self.deny.clone());
        let limits = &mut settings.limits;
        limits.max_tokens = self.max_tokens.or(limits.max_tokens);
        limits.max_cost = self.max_cost.or(limits.max_cost);
        limits.max_commands = self.max_commands.or(limits.max_commands);
        limits.max_turns = self.max_turns.unwrap_or(limits.max_turns);
        limits.timeout = self.timeout.unwrap_or(limits.timeout);
        limits.max_parallel = self.max_parallel.unwrap_or(limits.max_parallel);
        limits.max_spawns = self.max_spawns.unwrap_or(limits.max_spawns);
        limits.stall_timeout = self.stall_timeout.unwrap_or(limits.stall_timeout);
    }

    pub(crate) fn add_servers(&self, settings: &mut Settings) -> Result<(), HostError> {
        for path in &self.mcp_config {
            let fault = |cause: String| HostError::BadValue(format!("--mcp-config {path}"), cause);
            let servers = ServerSettings::in_json(path, &["/mcpServers", "/servers"])?;
            if servers.is_empty() {
                return Err(fault(
                    if path.exists() {
                        "it has no server under `mcpServers`"
                    } else {
                        "there is no such file"
                    }
                    .into(),
                ));
            }
            for (name, server) in servers {
                let mut server = server
                    .map_err(|why| fault(format!("the server `{name}` can't be used: {why}")))?;
                server.always = true;
                settings.mcp.insert(name, server);
            }
        }
        Ok(())
    }

    /// The flags again, each after a space, since a resume has only those that it is given.
    pub(crate) fn as_flags(&self) -> String {
        fn valued(name: &str, value: Option<impl Display>) -> Option<String> {
            value.map(|value| format!(" --{name} {value}"))
        }
        let switches = [
            ("yes", self.yes),
            ("allow-network", self.allow_network),
            ("full-access", self.full_access),
        ];
        let values = [
            valued("max-tokens", self.max_tokens),
            valued("max-cost", self.max_cost),
            valued("max-commands", self.max_commands),
            valued("max-turns", self.max_turns),
            valued("timeout", self.timeout.map(|time| time.as_secs_f64())),
            valued("max-parallel", self.max_parallel),
            valued("max-spawns", self.max_spawns),
            valued(
                "stall-timeout",
                self.stall_timeout.map(|time| time.as_secs_f64()),
            ),
        ];
        let switches = switches
            .into_iter()
            .map(|(name, is_on)| is_on.then(|| format!(" --{name}")));
        let rules = [
            ("allow", &self.allow),
            ("ask", &self.ask),
            ("deny", &self.deny),
        ]
        .into_iter()
        .flat_map(|(name, rules)| {
            rules
                .iter()
                .map(move |rule| valued(name, shlex::try_quote(&rule.to_string()).ok()))
        });
        let files = self
            .mcp_config
            .iter()
            .map(|path| valued("mcp-config", shlex::try_quote(path.as_str()).ok()));
        switches
            .chain(rules)
            .chain(files)
            .chain(values)
            .flatten()
            .collect()
    }

    /// With twice as much of each budget that `spent` has used up.
    pub(crate) fn beyond(&self, spent: &Usage, limits: &Limits) -> Self {
        let (tokens, cost) = (spent.tokens(), spent.cost_usd.unwrap_or(0.0));
        let more_tokens = limits
            .max_tokens
            .filter(|limit| tokens >= limit.get())
            .and(NonZeroU64::new(tokens.saturating_mul(2)));
        let more_cost = limits
            .max_cost
            .filter(|&limit| cost >= limit)
            .map(|_| (cost * 200.0).ceil() / 100.0);
        Self {
            max_tokens: more_tokens.or(self.max_tokens),
            max_cost: more_cost.or(self.max_cost),
            ..self.clone()
        }
    }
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
