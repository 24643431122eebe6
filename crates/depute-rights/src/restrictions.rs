//! The restrictions that are enforced on a running agent.

use std::{collections::BTreeSet, time::Duration};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{
    Hook, PatternList, ServerLimits, ToolKind, ToolSet, ToolSpec,
    lists::add_missing,
    server_names::{self, ServerTool},
};

/// Everything that restricts one agent. It is part of the agent's plan, and is stored in its record.
///
/// The default restricts nothing, and every method that changes it can only narrow it. Stored
/// restrictions with a field that this version doesn't know are refused, since that one would be lost.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Restrictions {
    pub(crate) tools: ToolSet,
    pub(crate) unasked: ToolSet,
    read_only: bool,
    write_paths: Option<Vec<Utf8PathBuf>>,
    max_turns: Option<u32>,
    timeout: Option<Duration>,
    #[serde(rename = "uninstructed", skip_serializing_if = "std::ops::Not::not")]
    without_instructions: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) patterns: Vec<PatternList>,
    /// The tools that are missing from `unasked` only because of `patterns`.
    #[serde(rename = "patterned", skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) decided_by_patterns: BTreeSet<String>,
    #[serde(skip_serializing_if = "ServerLimits::is_empty")]
    pub(crate) servers: ServerLimits,
    #[serde(skip_serializing_if = "Isolate::is_no")]
    isolate: Isolate,
    /// The limit on what the agent and its descendants cost, in millionths of a dollar.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_cost_micros: Option<u64>,
    /// The only agents that the agent may spawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    spawnable: Option<BTreeSet<String>>,
    /// The commands that the agent's file wants to pass before an answer counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    verify: Vec<String>,
    /// The command that the user wants to pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    users_verify: Option<String>,
    #[serde(skip_serializing_if = "NamedLimits::is_empty")]
    pub(crate) named_limits: NamedLimits,
    /// The hooks of the agent's file, and of its skills.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hooks: Vec<Hook>,
}

const MICROS_PER_DOLLAR: f64 = 1e6;

/// The tools that an agent's file denies or asks for by name. Unlike its tool list, these bind its descendants too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NamedLimits {
    pub(crate) tools: ToolSet,
    pub(crate) unasked: ToolSet,
}

impl NamedLimits {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Whether a sub-agent that can write works in a private copy of the project. A stricter choice
/// compares as greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolate {
    /// The agent works in the project.
    #[default]
    No,
    /// The agent works in a copy, and its changes are merged into the project when it completes.
    AndApply,
    /// The agent works in a copy, and its changes are kept for a person to apply.
    AndKeep,
}

impl Isolate {
    fn is_no(&self) -> bool {
        *self == Self::No
    }
}

impl Restrictions {
    /// Combines two sets of restrictions into one that forbids whatever either forbids.
    pub fn and(self, other: &Self) -> Self {
        // Every field is named, so that a new restriction can't be left out.
        let Self {
            tools,
            unasked,
            read_only,
            write_paths,
            max_turns,
            timeout,
            without_instructions,
            patterns,
            decided_by_patterns,
            servers,
            isolate,
            max_cost_micros,
            spawnable,
            verify,
            users_verify,
            named_limits,
            hooks,
        } = other;
        let decided_by_patterns = self
            .decided_by_patterns
            .union(decided_by_patterns)
            .filter(|tool| !self.always_asks_for(tool) && !other.always_asks_for(tool))
            .cloned()
            .collect();
        let mut both = self
            .only_tools(tools)
            .ask_unless(unasked)
            .by_patterns(patterns)
            .isolated(*isolate)
            .read_only(*read_only)
            .write_within(write_paths.as_deref())
            .turns_at_most(*max_turns)
            .time_at_most(*timeout)
            .project_instructions_only_if(!without_instructions)
            .spawning_only(spawnable.as_ref())
            .verified_by(verify)
            .with_hooks(hooks)
            .verified_for_user(users_verify.as_deref());
        both.max_cost_micros = lower_limit(both.max_cost_micros, *max_cost_micros);
        both.named_limits.tools.narrow(&named_limits.tools);
        both.named_limits.unasked.narrow(&named_limits.unasked);
        both.decided_by_patterns = decided_by_patterns;
        both.servers.narrow(servers);
        both
    }

    /// The part that also binds the agent's descendants: read-only, `write_paths`, denials, isolation and the hooks
    /// that guard calls. Each descendant has a tool list and limits of its own.
    pub fn inherited(&self) -> Self {
        let NamedLimits { tools, unasked } = &self.named_limits;
        let mut patterns = self.patterns.clone();
        patterns.retain(|list| !list.only_lists_calls());
        let mut servers = ServerLimits::default();
        if !self.named_limits.is_empty() {
            servers.allowed.push(tools.clone());
            servers.unasked.push(unasked.clone());
        }
        // A call that the inherited patterns can't be matched with is asked for, as the agent's own would be.
        let mut decided_by_patterns = self.decided_by_patterns.clone();
        decided_by_patterns.retain(|tool| !patterns.is_empty() && unasked.contains(tool));
        let mut unasked = unasked.clone();
        unasked.narrow(&ToolSet::all_but(&decided_by_patterns));
        let guards = self.hooks.iter().filter(|hook| hook.is_guard());
        Self {
            tools: tools.clone(),
            unasked,
            decided_by_patterns,
            read_only: self.read_only,
            write_paths: self.write_paths.clone(),
            patterns,
            servers,
            isolate: self.isolate,
            named_limits: self.named_limits.clone(),
            hooks: guards.cloned().collect(),
            ..Self::default()
        }
    }

    /// Takes away every tool that is not in `tools`.
    pub fn only_tools(mut self, tools: &ToolSet) -> Self {
        self.tools.narrow(tools);
        self
    }

    /// Requires a question before each call of a tool that is not in `tools`.
    pub fn ask_unless(mut self, tools: &ToolSet) -> Self {
        self.unasked.narrow(tools);
        self.decided_by_patterns.retain(|tool| tools.contains(tool));
        self
    }

    /// Adds lists of patterns that the agent's calls must pass.
    pub fn by_patterns(mut self, lists: &[PatternList]) -> Self {
        add_missing(&mut self.patterns, lists);
        self
    }

    /// If `read_only` is true, takes away every tool that writes or executes.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only |= read_only;
        self
    }

    /// Forbids writing outside `folders`, which are relative to the project. `None` changes nothing.
    pub fn write_within(mut self, folders: Option<&[Utf8PathBuf]>) -> Self {
        if let Some(folders) = folders {
            self.write_paths = Some(match &self.write_paths {
                Some(current) => intersect_folders(current, folders),
                None => folders.to_vec(),
            });
        }
        self
    }

    /// Lowers the limit on turns. `None` changes nothing.
    pub fn turns_at_most(mut self, turns: Option<u32>) -> Self {
        self.max_turns = lower_limit(self.max_turns, turns);
        self
    }

    /// Lowers the limit on time. `None` changes nothing.
    pub fn time_at_most(mut self, time: Option<Duration>) -> Self {
        self.timeout = lower_limit(self.timeout, time);
        self
    }

    /// Lowers the limit on what the agent and its descendants cost, in US dollars. `None` changes nothing.
    pub fn cost_at_most(mut self, dollars: Option<f64>) -> Self {
        let micros = dollars.map(|dollars| (dollars * MICROS_PER_DOLLAR).round().max(1.0) as u64);
        self.max_cost_micros = lower_limit(self.max_cost_micros, micros);
        self
    }

    /// Forbids spawning any agent but these. `None` changes nothing.
    pub(crate) fn spawning_only(mut self, agents: Option<&BTreeSet<String>>) -> Self {
        if let Some(agents) = agents {
            let spawnable = self.spawnable.get_or_insert_with(|| agents.clone());
            spawnable.retain(|agent| agents.contains(agent));
        }
        self
    }

    /// Adds commands of the agent's file that must pass before an answer counts.
    pub fn verified_by(mut self, commands: &[String]) -> Self {
        add_missing(&mut self.verify, commands);
        self
    }

    /// Adds hooks that run for this agent.
    pub fn with_hooks(mut self, hooks: &[Hook]) -> Self {
        add_missing(&mut self.hooks, hooks);
        self
    }

    /// The hooks that run for this agent, beside those that run for every agent.
    pub fn hooks(&self) -> &[Hook] {
        &self.hooks
    }

    /// Sets the command that the user wants to pass. It replaces an earlier one, so that a resume can correct a typo.
    /// `None` changes nothing.
    pub fn verified_for_user(mut self, command: Option<&str>) -> Self {
        if let Some(command) = command {
            self.users_verify = Some(command.into());
        }
        self
    }

    /// The limit on what the agent and its descendants cost, in US dollars.
    pub fn max_cost(&self) -> Option<f64> {
        Some(self.max_cost_micros? as f64 / MICROS_PER_DOLLAR)
    }

    /// The only agents that the agent may spawn, by their names as written, or `None` if there is no such limit.
    pub fn spawnable(&self) -> Option<&BTreeSet<String>> {
        self.spawnable.as_ref()
    }

    /// The commands that the agent's file wants to pass before an answer counts.
    pub fn verify(&self) -> &[String] {
        &self.verify
    }

    /// The command that the user wants to pass before an answer counts.
    pub fn users_verify(&self) -> Option<&str> {
        self.users_verify.as_deref()
    }

    /// If `instructed` is false, withholds the project's instructions from the agent.
    pub fn project_instructions_only_if(mut self, instructed: bool) -> Self {
        self.without_instructions |= !instructed;
        self
    }

    /// Isolates the agent at least as strictly as `isolate`. On the main agent, this applies to its children.
    pub fn isolated(mut self, isolate: Isolate) -> Self {
        self.isolate = self.isolate.max(isolate);
        self
    }

    /// How strictly the agent is isolated.
    pub fn isolate(&self) -> Isolate {
        self.isolate
    }

    /// Whether the agent is given the project's instructions.
    pub fn gets_project_instructions(&self) -> bool {
        !self.without_instructions
    }

    /// Whether the agent may have this tool.
    pub fn allows(&self, tool: &str) -> bool {
        self.tools.contains(tool)
    }

    /// Whether a call of this tool needs a question, unless a pattern decides it.
    pub fn asks_for(&self, tool: &str) -> bool {
        !self.unasked.contains(tool)
    }

    /// Whether every call of this tool needs a question, whatever the patterns say.
    pub fn always_asks_for(&self, tool: &str) -> bool {
        self.asks_for(tool) && !self.decided_by_patterns.contains(tool)
    }

    /// Whether the agent may read any file without a question.
    pub fn reads_freely(&self) -> bool {
        self.allows("read_file") && !self.asks_for("read_file")
    }

    /// Whether the agent is denied every tool that writes or executes.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The only folders in which the agent may write, or `None` if there is no such limit.
    pub fn write_paths(&self) -> Option<&[Utf8PathBuf]> {
        self.write_paths.as_deref()
    }

    /// The agent's limit on turns.
    pub fn max_turns(&self) -> Option<u32> {
        self.max_turns
    }

    /// The agent's limit on time.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// The lists of patterns that the agent's calls must pass.
    pub fn patterns(&self) -> &[PatternList] {
        &self.patterns
    }

    /// Whether an agent that has an MCP server may have this [tool of it](ToolKind::Member).
    /// It is false for any other kind of tool.
    pub fn allows_member(&self, tool: &ToolSpec) -> bool {
        as_member(tool).is_some_and(|member| self.servers.allows(member))
    }

    /// Whether every call of this [tool of an MCP server](ToolKind::Member) needs a question.
    /// It is true for any other kind of tool.
    pub fn asks_for_member(&self, tool: &ToolSpec) -> bool {
        as_member(tool).is_none_or(|member| self.servers.asks_for(member))
    }

    /// The allowed names of MCP servers' tools that match none of `tools`.
    ///
    /// A server that is among `tools` without any of its members hasn't listed them yet, so it may
    /// still have any name.
    pub fn lost_members<'a>(
        &self,
        tools: impl Iterator<Item = &'a ToolSpec> + Clone,
    ) -> Vec<&String> {
        let has_listed_members = |server: &str| {
            tools
                .clone()
                .filter_map(as_member)
                .any(|member| member.server() == server)
        };
        let matches = |written: &str, spec: &ToolSpec| match &spec.kind {
            ToolKind::Server { name, .. } => {
                server_names::names_server(written, name) && !has_listed_members(name)
            }
            _ => as_member(spec).is_some_and(|member| server_names::allows(written, member)),
        };
        self.servers
            .allowed
            .iter()
            .filter_map(ToolSet::as_list)
            .flatten()
            .filter(|written| !tools.clone().any(|spec| matches(written, spec)))
            .collect()
    }
}

fn as_member(spec: &ToolSpec) -> Option<ServerTool<'_>> {
    match &spec.kind {
        ToolKind::Member { server, tool } => Some(ServerTool::Named { server, tool }),
        _ => None,
    }
}

/// The lower of two limits, where `None` is no limit.
fn lower_limit<T: Ord>(first: Option<T>, second: Option<T>) -> Option<T> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.min(second)),
        (first, second) => first.or(second),
    }
}

/// The folders of either list that lie within a folder of the other.
fn intersect_folders(first: &[Utf8PathBuf], second: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    let is_within = |path: &Utf8PathBuf, folders: &[Utf8PathBuf]| {
        folders.iter().any(|folder| path.starts_with(folder))
    };
    let from_first = first.iter().filter(|path| is_within(path, second));
    let from_second = second
        .iter()
        .filter(|path| is_within(path, first) && !first.contains(path));
    from_first.chain(from_second).cloned().collect()
}
