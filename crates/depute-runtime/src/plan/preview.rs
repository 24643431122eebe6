//! Says beforehand what would become of a call, as `depute explain --call` does.

use std::sync::Arc;

use depute_policy::{Access, GrantRule, Ruling, file_calls};
use depute_types::{
    CallPattern, Effect, Restrictions, RunId, SPAWN_AGENT, Subject, Tool, ToolContext, ToolKind,
    ToolSpec, Verdict,
};
use serde_json::json;

use super::{details::Plan, planner::Planner, roster::may_spawn};
use crate::rules::JudgedCall;

impl Planner {
    /// Why the calls of `tool` need approval by default, before the user's rules are applied. The plan may come from a
    /// stricter session, and then its questions stay.
    pub(crate) fn ask_rule(
        &self,
        plan: &Plan,
        restrictions: &Restrictions,
        tool: &ToolSpec,
    ) -> Option<GrantRule> {
        // What a file asks of a server is settled for each of that server's tools.
        let is_server = matches!(tool.kind, ToolKind::Server { .. });
        if restrictions.always_asks_for(&tool.name) && !is_server {
            return Some(GrantRule::AgentFile);
        }
        if let Some(grant) = plan.grant(&tool.name)
            && grant.access == Access::Asked
            && grant.rule != GrantRule::AgentFile
        {
            return Some(grant.rule);
        }
        if tool.uses_the_web() && !self.guards.network {
            return Some(GrantRule::Network);
        }
        (tool.is_like_a_command() && !self.current_guards().auto_approve)
            .then_some(GrantRule::Command)
    }

    /// The ruling on `call` by the agent of `plan`. `tools` are in the order of this planner's specs.
    pub(crate) fn preview_call(
        &self,
        plan: &Plan,
        call: &CallPattern,
        tools: &[Arc<dyn Tool>],
    ) -> Ruling {
        let restrictions = self.recorded_restrictions(plan);
        let name = file_calls::tool_for(call, |name| plan.grant(name).is_some());
        if let Some(ruling) = self.preview_server_call(plan, &restrictions, name) {
            return ruling;
        }
        if let Some(index) = self.tools.iter().position(|spec| spec.name == name) {
            return self.preview_tool_call(plan, &restrictions, call, &*tools[index]);
        }
        if name == SPAWN_AGENT && plan.role.roster().is_some() {
            let agents = self.registry.agents();
            if let Some(child) = call.pattern()
                && !may_spawn(&restrictions, child, &agents)
            {
                return Ruling::new(
                    Verdict::Deny,
                    format!("the agent's file doesn't list `{child}`"),
                );
            }
            let agent = Subject::Agent(call.pattern().unwrap_or_default().into());
            return self
                .rulebook
                .judge(&restrictions)
                .by_rules(&bare_spec(name), &[agent], None);
        }
        no_such_tool(name)
    }

    fn preview_tool_call(
        &self,
        plan: &Plan,
        restrictions: &Restrictions,
        call: &CallPattern,
        tool: &dyn Tool,
    ) -> Ruling {
        let spec = &tool.spec();
        let arguments = &file_calls::arguments_for(call, spec);
        let mut context = ToolContext::new(RunId::new("explain"), &plan.name);
        context.write_paths = restrictions.write_paths().map(Into::into);
        let ask_rule = self.ask_rule(plan, restrictions, spec);
        let ruling = self.rulebook.judge(restrictions).judge_call(&JudgedCall {
            tool,
            spec,
            arguments,
            context: &context,
            restrictions,
            ask_rule,
        });
        if ruling.verdict == Verdict::Deny {
            return ruling;
        }

        let absence = plan
            .grants
            .iter()
            .find(|grant| grant.tool == spec.name && grant.access == Access::Absent);
        if let Some(grant) = absence {
            return Ruling::new(
                Verdict::Deny,
                format!("the agent has no tool `{}`: {}", spec.name, grant.rule),
            );
        }
        if call.pattern().is_some()
            && let Some(refusal) = tool.refusal(arguments, &context)
        {
            return Ruling::new(Verdict::Deny, refusal.to_string());
        }
        ruling
    }

    /// The ruling, if `name` is `mcp__SERVER__TOOL`. The server isn't started, so whether it has that tool, and what the
    /// tool does, isn't known.
    fn preview_server_call(
        &self,
        plan: &Plan,
        restrictions: &Restrictions,
        name: &str,
    ) -> Option<Ruling> {
        let (server, kind) = self.tools.iter().find_map(|spec| {
            let ToolKind::Server { name: server, .. } = &spec.kind else {
                return None;
            };
            let tool = name.strip_prefix(&spec.name)?.strip_prefix("__")?;
            Some((
                spec,
                ToolKind::Member {
                    server: server.clone(),
                    tool: tool.into(),
                },
            ))
        })?;
        let spec = bare_spec(name).of_kind(kind);
        let ask_rule = if restrictions.asks_for_member(&spec) {
            Some(GrantRule::AgentFile)
        } else {
            self.ask_rule(plan, restrictions, server)
        };
        let ruling = self
            .rulebook
            .judge(restrictions)
            .by_rules(&spec, &[], ask_rule);
        let has_tool = plan.grant(&server.name).is_some() && restrictions.allows_member(&spec);
        Some(if has_tool || ruling.verdict == Verdict::Deny {
            ruling
        } else {
            no_such_tool(name)
        })
    }
}

fn bare_spec(name: &str) -> ToolSpec {
    ToolSpec::new(name, Effect::Read, "", json!({}))
}

fn no_such_tool(name: &str) -> Ruling {
    Ruling::new(Verdict::Deny, format!("the agent has no tool `{name}`"))
}
