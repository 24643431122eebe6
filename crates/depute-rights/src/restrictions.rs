use std::{collections::BTreeSet, time::Duration};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{PatternList, Rights, ServerLimits, ToolKind, ToolSet, ToolSpec, names_server};

/// All that binds one agent, from its plan to its record and back. The default restricts nothing, and every
/// method that changes it can only narrow it.
///
/// A stored one with a restriction that this version doesn't know is refused, since that would be dropped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Restrictions {
    tools: ToolSet,
    unasked: ToolSet,
    read_only: bool,
    write_paths: Option<Vec<Utf8PathBuf>>,
    max_turns: Option<u32>,
    timeout: Option<Duration>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    uninstructed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    patterns: Vec<PatternList>,
    /// The tools that only `patterns` keep out of `unasked`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    patterned: BTreeSet<String>,
    #[serde(skip_serializing_if = "ServerLimits::is_empty")]
    servers: ServerLimits,
    #[serde(skip_serializing_if = "Isolate::is_no")]
    isolate: Isolate,
}

/// Whether a sub-agent that can write works in a private copy of the project. Each is stricter than the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Isolate {
    /// It works in the project.
    #[default]
    No,
    /// It works in a copy, and its changes are merged into the project when it completes.
    AndApply,
    /// It works in a copy, and its changes are kept for a person to apply.
    AndKeep,
}

impl Isolate {
    fn is_no(&self) -> bool {
        *self == Self::No
    }
}

impl Restrictions {
    /// Whatever either of the two forbids.
    pub fn and(self, other: &Self) -> Self {
        // Named in full, so that a new restriction can't be left out.
        let Self {
            tools,
            unasked,
            read_only,
            write_paths,
            max_turns,
            timeout,
            uninstructed,
            patterns,
            patterned,
            servers,
            isolate,
        } = other;
        let is_open = |tool: &&String| !self.always_asks_for(tool) && !other.always_asks_for(tool);
        let patterned = self
            .patterned
            .union(patterned)
            .filter(is_open)
            .cloned()
            .collect();
        Self {
            patterned,
            ..self.ask_unless(unasked)
        }
        .only_tools(tools)
        .by_patterns(patterns)
        .limit_servers(servers)
        .isolated(*isolate)
        .read_only(*read_only)
        .write_within(write_paths.as_deref())
        .turns_at_most(*max_turns)
        .time_at_most(*timeout)
        .instructed_only_if(!uninstructed)
    }

    /// Takes away every other tool.
    pub fn only_tools(mut self, tools: &ToolSet) -> Self {
        self.tools.narrow(tools);
        self
    }

    /// Has each call of every other tool asked for.
    pub fn ask_unless(mut self, tools: &ToolSet) -> Self {
        self.unasked.narrow(tools);
        self.patterned.retain(|tool| tools.contains(tool));
        self
    }

    /// Has its calls pass these too.
    #[doc(hidden)]
    pub fn by_patterns(mut self, lists: &[PatternList]) -> Self {
        let new = Vec::from_iter(
            lists
                .iter()
                .filter(|list| !self.patterns.contains(list))
                .cloned(),
        );
        self.patterns.extend(new);
        self
    }

    pub(crate) fn limit_servers(mut self, limits: &ServerLimits) -> Self {
        self.servers.and(limits);
        self
    }

    /// Only the servers that are there can tell whether a file's names mean this one.
    pub(crate) fn settle_server(&mut self, name: &str, is_named: bool) {
        match is_named {
            true => self.tools.list(name),
            false => self.tools.narrow(&ToolSet::all_but([name])),
        }
    }

    /// Whether the agent may have this tool of a server that it is allowed.
    #[doc(hidden)]
    pub fn allows_member(&self, tool: &ToolSpec) -> bool {
        matches!(&tool.kind, ToolKind::Member { server, tool } if self.servers.allow(server, tool))
    }

    /// The names that gave the agent tools of servers when it was planned, and that none of these `tools` answers to.
    /// A server whose own tools aren't among them may still have any.
    #[doc(hidden)]
    pub fn lost_members<'a>(
        &self,
        tools: impl Iterator<Item = &'a ToolSpec> + Clone,
    ) -> Vec<&String> {
        let is_listed = |name: &str| {
            tools
                .clone()
                .any(|it| matches!(&it.kind, ToolKind::Member { server, .. } if server == name))
        };
        let answers = |written: &str, spec: &ToolSpec| match &spec.kind {
            ToolKind::Member { server, tool } => super::servers::gives(written, server, tool),
            ToolKind::Server { name, .. } => names_server(written, name) && !is_listed(name),
            _ => false,
        };
        let names = self.servers.allowed.iter().flat_map(ToolSet::listed);
        names
            .filter(|written| !tools.clone().any(|spec| answers(written, spec)))
            .collect()
    }

    /// Whether each call of it is asked for.
    #[doc(hidden)]
    pub fn asks_for_member(&self, tool: &ToolSpec) -> bool {
        !all_have(&self.servers.unasked, tool)
    }

    /// The patterns that its calls must pass.
    #[doc(hidden)]
    pub fn patterns(&self) -> &[PatternList] {
        &self.patterns
    }

    /// If `true`, takes away every tool that writes or executes.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only |= read_only;
        self
    }

    /// Allows writing only where these folders, relative to the project, allow it too.
    pub fn write_within(mut self, folders: Option<&[Utf8PathBuf]>) -> Self {
        let Some(theirs) = folders else { return self };
        let ours = self.write_paths.as_deref().unwrap_or(theirs);
        let inside =
            |path: &Utf8PathBuf, all: &[Utf8PathBuf]| all.iter().any(|it| path.starts_with(it));
        let deeper = theirs
            .iter()
            .filter(|path| inside(path, ours) && !ours.contains(path));
        self.write_paths = Some(
            ours.iter()
                .filter(|path| inside(path, theirs))
                .chain(deeper)
                .cloned()
                .collect(),
        );
        self
    }

    /// Lowers the limit on turns.
    pub fn turns_at_most(mut self, turns: Option<u32>) -> Self {
        self.max_turns = self.max_turns.into_iter().chain(turns).min();
        self
    }

    /// Lowers the limit on time.
    pub fn time_at_most(mut self, time: Option<Duration>) -> Self {
        self.timeout = self.timeout.into_iter().chain(time).min();
        self
    }

    /// If `false`, keeps the project's instructions from it.
    pub fn instructed_only_if(mut self, instructed: bool) -> Self {
        self.uninstructed |= !instructed;
        self
    }

    /// Isolates it at least so far. On the main agent, this binds its children.
    pub fn isolated(mut self, isolate: Isolate) -> Self {
        self.isolate = self.isolate.max(isolate);
        self
    }

    /// How far it is isolated.
    pub fn isolate(&self) -> Isolate {
        self.isolate
    }

    /// Whether it is given the project's instructions.
    pub fn is_instructed(&self) -> bool {
        !self.uninstructed
    }

    /// Whether the agent may have this tool.
    pub fn allows(&self, tool: &str) -> bool {
        self.tools.contains(tool)
    }

    /// Whether calls of this tool are asked for, unless a pattern decides them.
    pub fn asks_for(&self, tool: &str) -> bool {
        !self.unasked.contains(tool)
    }

    /// Whether each call of this tool is asked for, whatever it touches.
    pub fn always_asks_for(&self, tool: &str) -> bool {
        self.asks_for(tool) && !self.patterned.contains(tool)
    }

    /// Whether it may read any file without a question.
    pub fn reads_freely(&self) -> bool {
        self.allows("read_file") && !self.asks_for("read_file")
    }

    /// Whether it is kept from every tool that writes or executes.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The only folders that it may write, if it is so confined.
    pub fn write_paths(&self) -> Option<&[Utf8PathBuf]> {
        self.write_paths.as_deref()
    }

    /// Its limit on turns.
    pub fn max_turns(&self) -> Option<u32> {
        self.max_turns
    }

    /// Its limit on time.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }
}

fn all_have(sets: &[ToolSet], spec: &ToolSpec) -> bool {
    matches!(&spec.kind, ToolKind::Member { server, tool } if sets.iter().all(|set| set.has_member(server, tool)))
}

impl From<&Rights> for Restrictions {
    fn from(rights: &Rights) -> Self {
        let Rights {
            allowed,
            unasked,
            read_only,
            write_paths,
            patterns,
            patterned,
            listed: _,
            switched_on: _,
            servers: _,
        } = rights.clone();
        Self {
            tools: allowed,
            unasked,
            read_only,
            write_paths,
            patterns,
            patterned,
            ..Self::default()
        }
    }
}
