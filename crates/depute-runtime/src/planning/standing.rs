//! Says beforehand what would become of a call.

use depute_policy::{Access, GrantRule, Ruling};
use depute_types::{
    CallPattern, Effect, Restrictions, RunId, SPAWN_AGENT, Subject, Tool, ToolContext, ToolKind,
    ToolSpec, Verdict,
};
use serde_json::json;

use super::{plan::Plan, planner::Planner};

impl Planner {
    /// Why a call of this tool is asked for, rules and patterns aside. The plan may come from a stricter session.
    pub(crate) fn asked(
        &self,
        plan: &Plan,
        restrictions: &Restrictions,
        tool: &ToolSpec,
    ) -> Option<GrantRule> {
        let planned = plan
            .grant(&tool.name)
            .filter(|grant| grant.access == Access::Asked)
            .map(|grant| grant.rule);
        let lacks = [
            (
                tool.uses_the_web() && !self.guards.network,
                GrantRule::Network,
            ),
            (
                tool.is_like_a_command() && !self.guards.auto_approve,
                GrantRule::Command,
            ),
        ];
        let by_default = lacks
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, rule)| rule);
        // A file's questions about a server are settled tool by tool.
        match restrictions.always_asks_for(&tool.name)
            && !matches!(tool.kind, ToolKind::Server { .. })
        {
            true => Some(GrantRule::AgentFile),
            false => planned
                .filter(|&rule| rule != GrantRule::AgentFile)
                .or(by_default),
        }
    }

    /// For `mcp__SERVER__TOOL`. The server isn't started, so whether it has that tool, and what the tool does, isn't known.
    fn foresee_member(
        &self,
        plan: &Plan,
        restrictions: &Restrictions,
        name: &str,
    ) -> Option<Ruling> {
        let (server, kind) = self.tools.iter().find_map(|spec| match &spec.kind {
            ToolKind::Server { name: server, .. } => {
                let tool = name.strip_prefix(&spec.name)?.strip_prefix("__")?;
                Some((
                    spec,
                    ToolKind::Member {
                        server: server.clone(),
                        tool: tool.into(),
                    },
                ))
            }
            _ => None,
        })?;
        let spec = ToolSpec::new(name, Effect::Read, "", json!({})).of_kind(kind);
        let asked = restrictions
            .asks_for_member(&spec)
            .then_some(GrantRule::AgentFile)
            .or(self.asked(plan, restrictions, server));
        let ruling = self
            .rulebook
            .judge(restrictions)
            .by_rules(&spec, &[], asked);
        let has_it = plan.grant(&server.name).is_some() && restrictions.allows_member(&spec);
        Some(if has_it || ruling.verdict == Verdict::Deny {
            ruling
        } else {
            Ruling::new(Verdict::Deny, format!("the agent has no tool `{name}`"))
        })
    }

    /// `tools` are in the order of this planner's specs.
    pub(crate) fn foresee(
        &self,
        plan: &Plan,
        call: &CallPattern,
        tools: &[std::sync::Arc<dyn Tool>],
    ) -> Ruling {
        let restrictions = self.lasting(plan);
        let (judge, subject) = (
            self.rulebook.judge(&restrictions),
            call.pattern().unwrap_or_default(),
        );
        // The tool that was written, or else the first that does such a thing and that the agent has.
        let candidates: &[&str] = match call.tool() {
            CallPattern::READ => &["read_file", "grep"],
            CallPattern::EDIT => &["edit_file", "write_file"],
            other => &[other],
        };
        let written = call.to_string().to_lowercase();
        let named = candidates
            .iter()
            .find(|name| written.starts_with(name.trim_end_matches("_file")));
        let name =
            named.filter(|name| plan.grant(name).is_some() || !written.starts_with(call.tool()));
        let name = name
            .or_else(|| candidates.iter().find(|name| plan.grant(name).is_some()))
            .unwrap_or(&candidates[0]);
        if let Some(ruling) = self.foresee_member(plan, &restrictions, name) {
            return ruling;
        }
        let Some(index) = self.tools.iter().position(|spec| spec.name == *name) else {
            return match plan.role.main().filter(|_| *name == SPAWN_AGENT) {
                Some(_) => judge.by_rules(
                    &ToolSpec::new(name, Effect::Read, "", json!({})),
                    &[Subject::Agent(subject.into())],
                    None,
                ),
                None => Ruling::new(Verdict::Deny, format!("the agent has no tool `{name}`")),
            };
        };
        let (tool, spec) = (&*tools[index], &self.tools[index]);
        let arguments =
            json!({if call.tool() == CallPattern::COMMAND { "command" } else { "path" }: subject});
        let url = call
            .domain()
            .filter(|_| !subject.contains("://"))
            .map(|_| format!("https://{}", subject.trim_start_matches("domain:")));
        let arguments = if spec.kind == ToolKind::Web {
            json!({"url": url.as_deref().unwrap_or(subject)})
        } else {
            arguments
        };
        let mut context = ToolContext::new(RunId::new("explain"), &plan.name);
        context.write_paths = restrictions.write_paths().map(Into::into);
        let ruling = judge.rule(
            (tool, spec),
            &arguments,
            (&restrictions, self.asked(plan, &restrictions, spec)),
            &context,
        );
        let absence = plan
            .grants
            .iter()
            .find(|grant| grant.tool == *name && grant.access == Access::Absent);
        let refusal = || {
            call.pattern()
                .and_then(|_| tool.refusal(&arguments, &context))
                .map(|it| it.to_string())
        };
        match absence
            .map(|grant| format!("the agent has no tool `{name}`: {}", grant.rule))
            .or_else(refusal)
        {
            Some(reason) if ruling.verdict != Verdict::Deny => Ruling::new(Verdict::Deny, reason),
            _ => ruling,
        }
    }
}
