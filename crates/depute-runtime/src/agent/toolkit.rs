//! The tools that one agent has in one run.

use std::sync::Arc;

use depute_policy::{Access, Grant, GrantRule};
use depute_text as text;
use depute_types::{
    Effect, Isolate, Member, ModelSpec, Restrictions, Tool, ToolKind, ToolSpec, Verdict,
};
use futures_util::future::join_all;

use crate::{
    ending::Ending, planning::Plan, prompts, skill_tool::FindSkill, threads::blocking, tree::Node,
};

/// Some providers refuse a request with more.
const MAX_TOOLS: usize = 127;

/// A tool that the agent has.
#[derive(Clone)]
pub(super) struct Granted {
    pub(super) tool: Arc<dyn Tool>,
    pub(super) spec: Arc<ToolSpec>,
    /// Why a call is asked for, rules and patterns aside.
    pub(super) asked: Option<GrantRule>,
}

#[derive(Default)]
pub(super) struct Toolkit {
    /// What the model is offered.
    pub(super) tools: Vec<Granted>,
    /// The servers that it may use, until their tools are fetched.
    servers: Vec<Granted>,
    /// The name of all that its plan grants, offered or not.
    pub(super) names: Vec<String>,
    /// The tools of its servers that a rule denies, so that a model that calls one can be told why.
    pub(super) denied: Vec<Arc<ToolSpec>>,
    /// The web tools that it names, and that nothing could approve.
    unapprovable: Vec<String>,
    /// Whether it names a search that its provider doesn't have.
    lacks_search: bool,
    /// Whether it works in a private copy.
    pub(super) is_isolated: bool,
    /// The tools that it goes without for that, since they could change the project itself.
    beyond_the_copy: Vec<String>,
}

impl Toolkit {
    /// The plan may come from a laxer session, so a tool needs this session's grant as well.
    pub(super) fn new(
        node: &Node,
        plan: &Plan,
        restrictions: &Restrictions,
        model: &ModelSpec,
    ) -> Self {
        let (session, mut kit) = (&node.tree.session, Self::default());
        let (planner, judge) = (
            &session.planner,
            session.planner.rulebook.judge(restrictions),
        );
        for (index, grant) in planner
            .guards
            .grant_within(restrictions, &planner.tools)
            .into_iter()
            .enumerate()
        {
            let spec = &session.specs[index];
            if grant.access == Access::Absent {
                continue;
            }
            let asked = planner.asked(plan, restrictions, spec);
            let can_be_approved = || match asked {
                _ if node.tree.approvals.approver.is_some() => true,
                Some(GrantRule::Network) => judge.rules.allows_some(spec),
                other => other.is_none(),
            };
            kit.names.push(grant.tool);
            let granted = Granted {
                tool: session.tools[index].clone(),
                spec: spec.clone(),
                asked,
            };
            match spec.kind {
                ToolKind::Server { .. } => kit.servers.push(granted),
                ToolKind::Search if model.search.is_none() => {}
                ToolKind::Web | ToolKind::Search if !can_be_approved() => {
                    kit.unapprovable.extend(
                        plan.named_tools
                            .contains(&spec.name)
                            .then(|| spec.name.clone()),
                    );
                }
                _ => kit.tools.push(granted),
            }
        }
        if plan.role.main().is_some() && plan.system_prompt.contains(prompts::MORE_SKILLS) {
            let tool = Arc::new(FindSkill(planner.registry.clone()));
            kit.tools.push(Granted {
                spec: Arc::new(tool.spec()),
                tool,
                asked: None,
            });
        }
        kit.is_isolated = plan.role.main().is_none()
            && restrictions.isolate() != Isolate::No
            && kit.tools.iter().any(|tool| tool.spec.changes_the_project());
        if let Some(isolator) = session.isolator.as_ref().filter(|_| kit.is_isolated) {
            let stays_behind = |tool: &mut Granted| {
                tool.spec.changes_the_project() && !isolator.has_tool(&tool.tool)
            };
            kit.beyond_the_copy.extend(
                kit.tools
                    .extract_if(.., stays_behind)
                    .map(|tool| tool.spec.name.clone()),
            );
        }
        let is_missed =
            |it: &Grant| it.rule == GrantRule::NoSearch && plan.named_tools.contains(&it.tool);
        kit.lacks_search = kit.unapprovable.is_empty() && plan.grants.iter().any(is_missed);
        kit
    }

    /// Takes these in the place of the tools that are described alike.
    pub(super) fn exchange(&mut self, tools: Vec<Arc<dyn Tool>>) {
        for tool in tools {
            let spec = tool.spec();
            self.tools
                .iter_mut()
                .filter(|own| *own.spec == spec)
                .for_each(|own| own.tool = tool.clone());
        }
    }

    fn warn_of_the_copy(&self, node: &Node) {
        if !self.beyond_the_copy.is_empty() {
            node.warn(&format!(
                "the isolated agent `{}` goes without {}, which could change more than its copy",
                node.name,
                text::cut(&text::quoted(&self.beyond_the_copy), 500)
            ));
        }
    }

    /// Starts the servers that aren't running yet, and takes the tools of theirs that the agent may have. Says whether
    /// there were any servers.
    pub(super) async fn gather(
        &mut self,
        node: &Node,
        restrictions: &Restrictions,
    ) -> Result<bool, Ending> {
        if !self.unapprovable.is_empty() {
            let only_searches = self.unapprovable == ["web_search"];
            let rule = if only_searches {
                "web_search"
            } else {
                "'web_fetch(domain:docs.rs)'"
            };
            node.warn(&format!(
                "the agent `{}` goes without {}, since nobody can approve its use of the web; pass --allow-network, or a rule \
                 such as --allow {rule}",
                node.name,
                self.unapprovable.join(" and "),
            ));
        }
        if self.lacks_search {
            node.warn(&format!(
                "the agent `{}` goes without web_search, since its model's provider has none",
                node.name
            ));
        }
        let servers = std::mem::take(&mut self.servers);
        if servers.is_empty() {
            warn_of_lost(node, restrictions, &[]);
            self.warn_of_the_copy(node);
            return Ok(false);
        }
        let secrets = node.secrets().clone();
        node.clock
            .guard(blocking(move || secrets.look(false)))
            .await?;
        let warn = |warning: &str| node.warn(warning);
        let starting = join_all(servers.iter().map(|server| server.tool.members(&warn)));
        let all = Box::pin(node.queue("starting MCP servers", starting)).await?;
        warn_of_lost(node, restrictions, &all);
        let judge = node.tree.session.planner.rulebook.judge(restrictions);
        // A server isn't confined, so only its word can keep it to `write_paths`.
        let only_reads = restrictions.is_read_only() || restrictions.write_paths().is_some();
        for (server, members) in servers.iter().zip(all) {
            for (tool, spec) in members {
                let is_denied = judge.by_rules(&spec, &[], None).verdict == Verdict::Deny;
                self.denied.extend(is_denied.then(|| spec.clone()));
                if restrictions.allows_member(&spec)
                    && !is_denied
                    && (spec.effect == Effect::Read || !only_reads)
                {
                    if self.is_isolated && spec.effect != Effect::Read {
                        self.beyond_the_copy.push(spec.name.clone());
                        continue;
                    }
                    let asked = restrictions
                        .asks_for_member(&spec)
                        .then_some(GrantRule::AgentFile)
                        .or(server.asked);
                    self.tools.push(Granted {
                        tool,
                        spec: node.secrets().mask_spec(spec),
                        asked,
                    });
                }
            }
        }
        self.warn_of_the_copy(node);
        if let Some(more @ 1..) = self.tools.len().checked_sub(MAX_TOOLS) {
            self.tools.truncate(MAX_TOOLS);
            node.warn(&format!("the agent `{}` goes without its last {more} tools, as no model takes so many; list those that it needs", node.name));
        }
        Ok(true)
    }
}

/// Of a misspelt tool, or of a server that a resumed run had from `--mcp-config`.
fn warn_of_lost(node: &Node, restrictions: &Restrictions, members: &[Vec<Member>]) {
    let members = members.iter().flatten().map(|(_, spec)| spec);
    let lost = restrictions.lost_members(
        node.tree
            .session
            .specs
            .iter()
            .chain(members)
            .map(|spec| &**spec),
    );
    if !lost.is_empty() {
        node.warn(&format!(
            "the agent `{}` goes without {}, which no MCP server here has; `depute servers` lists their tools",
            node.name,
            text::quoted(lost)
        ));
    }
}
