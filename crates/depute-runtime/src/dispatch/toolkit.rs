//! The tools that one agent has in one run.

use std::sync::Arc;

use depute_policy::{Access, GrantRule, Ruling};
use depute_text::{cut, quoted};
use depute_types::{
    Effect, Isolate, Member, ModelSpec, Restrictions, Tool, ToolKind, ToolSpec, Verdict, WaitCause,
};
use futures_util::future::join_all;

use crate::{plan::Plan, prompts, run_error::RunError, supervisor::Node, threads::blocking};

/// Some providers refuse a request with more than 128 tools, and an agent may get three more after these:
/// `stop`, `spawn_agent` and `run_workflow`.
const MAX_TOOLS: usize = 125;

/// A tool that the agent has.
#[derive(Clone)]
pub(super) struct GrantedTool {
    pub(super) tool: Arc<dyn Tool>,
    pub(super) spec: Arc<ToolSpec>,
    /// Why its calls need approval by default, before the user's rules are applied.
    pub(super) ask_rule: Option<GrantRule>,
}

#[derive(Default)]
pub(crate) struct Toolkit {
    /// What the model is offered.
    tools: Vec<GrantedTool>,
    /// The MCP servers that the agent may use, until their tools are fetched.
    servers: Vec<GrantedTool>,
    /// The name of each tool and server that the plan grants, whether or not it is offered.
    pub(crate) granted_names: Vec<String>,
    /// Whether the agent works in a private copy, its own or an ancestor's.
    pub(crate) is_isolated: bool,
    /// What the servers whose tools it has say about those, as a part of a system prompt.
    pub(crate) server_instructions: String,
    left_out: LeftOut,
}

/// The tools that the agent doesn't get, by the reason.
#[derive(Default)]
struct LeftOut {
    /// Servers' tools that a rule denies. A model that calls one is told why.
    denied: Vec<Arc<ToolSpec>>,
    /// Web tools that the agent's file names, and whose calls nothing could approve.
    unapprovable: Vec<Arc<ToolSpec>>,
    /// A search tool that the agent's file names, and that its provider doesn't have.
    unsupported_search: Option<String>,
    /// Tools that could change the project itself, although the agent is isolated.
    outside_the_copy: Vec<String>,
}

impl Toolkit {
    /// The plan may come from a laxer session, so a tool needs this session's grant as well.
    pub(super) fn new(
        node: &Node,
        plan: &Plan,
        restrictions: &Restrictions,
        model: &ModelSpec,
    ) -> Self {
        let session = node.session();
        let planner = node.planner();
        let mut toolkit = Self::default();
        let grants = planner.guards.grant_within(restrictions, &planner.tools);
        for (index, grant) in grants.into_iter().enumerate() {
            if grant.access == Access::Absent {
                continue;
            }
            toolkit.granted_names.push(grant.tool);
            let spec = &session.specs[index];
            let granted = GrantedTool {
                tool: session.tools[index].clone(),
                spec: spec.clone(),
                ask_rule: planner.ask_rule(plan, restrictions, spec),
            };
            match spec.kind {
                ToolKind::Server { .. } => toolkit.servers.push(granted),
                ToolKind::Search if model.search.is_none() => {}
                ToolKind::Web | ToolKind::Search
                    if !can_be_approved(&granted, node, restrictions) =>
                {
                    if plan.named_web_tools.contains(&spec.name) {
                        toolkit.left_out.unapprovable.push(spec.clone());
                    }
                }
                _ => toolkit.tools.push(granted),
            }
        }

        let children_may_write = plan.role.roster().is_some() && !restrictions.is_read_only();
        let may_change_files =
            children_may_write || toolkit.specs().any(ToolSpec::changes_the_project);
        let needs_copy =
            !plan.is_main() && restrictions.isolate() != Isolate::No && may_change_files;
        toolkit.is_isolated = needs_copy || node.placement.copy.is_some();
        if toolkit.is_isolated
            && let Some(isolator) = &session.isolator
        {
            let escapes = |granted: &mut GrantedTool| {
                granted.spec.changes_the_project() && !isolator.has_tool(&granted.tool)
            };
            for granted in toolkit.tools.extract_if(.., escapes) {
                toolkit
                    .left_out
                    .outside_the_copy
                    .push(granted.spec.name.clone());
            }
        }

        if toolkit.left_out.unapprovable.is_empty() {
            let unsupported = plan.grants.iter().find(|grant| {
                grant.rule == GrantRule::NoSearch && plan.named_web_tools.contains(&grant.tool)
            });
            toolkit.left_out.unsupported_search = unsupported.map(|grant| grant.tool.clone());
        }
        toolkit
    }

    /// Offers a tool that is the agent's own, and none of the session's. It gives way to a host's of the same name.
    pub(crate) fn add(&mut self, tool: Arc<dyn Tool>, ask_rule: Option<GrantRule>) {
        let spec = Arc::new(tool.spec());
        if self.find(&spec.name).is_none() {
            self.tools.push(GrantedTool {
                tool,
                spec,
                ask_rule,
            });
        }
    }

    pub(crate) fn has_background_commands(&self) -> bool {
        self.tools
            .iter()
            .any(|granted| granted.tool.has_background_commands())
    }

    /// Puts `tool` in the place of the agent's tool with the same spec, if it has that.
    pub(crate) fn replace(&mut self, tool: Arc<dyn Tool>) {
        let spec = tool.spec();
        if let Some(granted) = self.tools.iter_mut().find(|granted| *granted.spec == spec) {
            granted.tool = tool;
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<&GrantedTool> {
        self.tools.iter().find(|granted| granted.spec.name == name)
    }

    /// The specs that the model is offered.
    pub(crate) fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|granted| &*granted.spec)
    }

    pub(crate) fn has_effect(&self, effect: Effect) -> bool {
        self.specs().any(|spec| spec.effect == effect)
    }

    /// The specs that the model is offered, in a list that sub-agents with the same tools share.
    pub(crate) fn shared_specs(&self, node: &Node) -> Arc<[ToolSpec]> {
        let names = self.specs().map(|spec| spec.name.clone()).collect();
        let own_list = || self.specs().cloned().collect();
        let mut lists = node.session().shared_specs.lock();
        let shared = lists.entry(names).or_insert_with(own_list);
        // A server that was started again may have changed its tools.
        let is_stale = self
            .specs()
            .zip(&**shared)
            .any(|(own, known)| own.kind != ToolKind::Local && own != known);
        if is_stale {
            *shared = own_list();
        }
        shared.clone()
    }

    /// The rule's verdict, if the agent lacks the tool `name` because a rule denies it.
    pub(super) fn denial_of(
        &self,
        name: &str,
        node: &Node,
        restrictions: &Restrictions,
    ) -> Option<Ruling> {
        let mut known = node.session().specs.iter().chain(&self.left_out.denied);
        let spec = known.find(|spec| spec.name == name)?;
        let ruling = node.judge(restrictions).by_rules(spec, &[], None);
        (ruling.verdict == Verdict::Deny).then_some(ruling)
    }

    /// Starts the agent's servers, adds those of their tools that it may have, and warns of each tool that it lacks.
    pub(super) async fn start_servers(
        &mut self,
        node: &Node,
        restrictions: &Restrictions,
    ) -> Result<(), RunError> {
        self.warn_of_missing_web_tools(node);
        let servers = std::mem::take(&mut self.servers);
        let members = fetch_members(&servers, node).await?;
        warn_of_unknown_members(node, restrictions, &members);
        for (server, members) in servers.iter().zip(members) {
            let earlier_count = self.tools.len();
            for member in members {
                self.add_member(member, server, node, restrictions);
            }
            if self.tools.len() > earlier_count
                && let Some(text) = node
                    .clock
                    .unless_stopped(server.tool.instructions())
                    .await?
            {
                let section =
                    prompts::server_instructions(&server.spec.name, &node.secrets().mask(&text));
                self.server_instructions.push_str(&section);
            }
        }

        if !self.left_out.outside_the_copy.is_empty() {
            node.warn(&format!(
                "the isolated agent `{}` goes without {}, which could change more than its copy",
                node.name,
                cut(&quoted(&self.left_out.outside_the_copy), 500)
            ));
        }
        if !servers.is_empty() && self.tools.len() > MAX_TOOLS {
            let dropped = self.tools.drain(MAX_TOOLS..).count();
            node.warn(&format!(
                "the agent `{}` goes without its last {dropped} tools, as no model takes so many; list those that it needs",
                node.name
            ));
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        member: Member,
        server: &GrantedTool,
        node: &Node,
        restrictions: &Restrictions,
    ) {
        let (tool, spec) = member;
        if node.judge(restrictions).by_rules(&spec, &[], None).verdict == Verdict::Deny {
            self.left_out.denied.push(spec);
            return;
        }
        // A server isn't confined, so an agent that may write only some folders gets just the tools that claim to read.
        let may_only_read = restrictions.is_read_only() || restrictions.write_paths().is_some();
        let changes_things = spec.effect != Effect::Read;
        if !restrictions.allows_member(&spec) || (may_only_read && changes_things) {
            return;
        }
        if self.is_isolated && changes_things {
            self.left_out.outside_the_copy.push(spec.name.clone());
            return;
        }
        let ask_rule = if restrictions.asks_for_member(&spec) {
            Some(GrantRule::AgentFile)
        } else {
            server.ask_rule
        };
        self.tools.push(GrantedTool {
            tool,
            spec: node.secrets().mask_spec(spec),
            ask_rule,
        });
    }

    fn warn_of_missing_web_tools(&self, node: &Node) {
        let unapprovable = &self.left_out.unapprovable;
        if let Some(first) = unapprovable.first() {
            let example_rule = match unapprovable.iter().find(|spec| spec.kind == ToolKind::Web) {
                Some(fetch) => format!("'{}(domain:docs.rs)'", fetch.name),
                None => first.name.clone(),
            };
            let names: Vec<&str> = unapprovable.iter().map(|spec| spec.name.as_str()).collect();
            node.warn(&format!(
                "the agent `{}` goes without {}, since nobody can approve its use of the web; pass --allow-network, or a rule \
                 such as --allow {example_rule}",
                node.name,
                names.join(" and "),
            ));
        }
        if let Some(search) = &self.left_out.unsupported_search {
            node.warn(&format!(
                "the agent `{}` goes without {search}, since its model's provider has none",
                node.name
            ));
        }
    }
}

/// Whether a person or a rule could approve some call of this web tool.
fn can_be_approved(granted: &GrantedTool, node: &Node, restrictions: &Restrictions) -> bool {
    match granted.ask_rule {
        None => true,
        Some(_) if node.has_approver() => true,
        Some(GrantRule::Network) => node.judge(restrictions).rules.allows_some(&granted.spec),
        Some(_) => false,
    }
}

/// The tools of each server, which starts those that aren't running yet.
async fn fetch_members(servers: &[GrantedTool], node: &Node) -> Result<Vec<Vec<Member>>, RunError> {
    if servers.is_empty() {
        return Ok(Vec::new());
    }
    // A server's warnings and descriptions may quote a secret.
    let secrets = node.secrets().clone();
    node.clock
        .unless_stopped(blocking(move || secrets.refresh()))
        .await?;
    let warn = |warning: &str| node.warn(warning);
    let starting = join_all(servers.iter().map(|server| server.tool.members(&warn)));
    Box::pin(node.queue(WaitCause::StartingServers, starting)).await
}

/// Warns of a misspelt tool, or of a server that a resumed run had only from its first command line.
fn warn_of_unknown_members(node: &Node, restrictions: &Restrictions, members: &[Vec<Member>]) {
    let member_specs = members.iter().flatten().map(|(_, spec)| spec);
    let known = node
        .session()
        .specs
        .iter()
        .chain(member_specs)
        .map(|spec| &**spec);
    let unknown = restrictions.lost_members(known);
    if !unknown.is_empty() {
        node.warn(&format!(
            "the agent `{}` goes without {}, which no MCP server here has; `depute servers` lists their tools",
            node.name,
            quoted(unknown)
        ));
    }
}
