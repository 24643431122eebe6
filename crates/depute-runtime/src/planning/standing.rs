//! Says beforehand what would become of a call.

use depute_policy::{Access, GrantRule, Ruling};
use depute_types::{
    CallPattern, Effect, Restrictions, RunId, SPAWN_AGENT, Subject, Tool, ToolContext, ToolSpec, Verdict,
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
        let planned =
            plan.grant(&tool.name).filter(|grant| grant.access == Access::Asked).map(|grant| grant.rule);
        let by_default =
            (tool.effect == Effect::Execute && !self.guards.auto_approve).then_some(GrantRule::Command);
        match restrictions.always_asks_for(&tool.name) {
            true => Some(GrantRule::AgentFile),
            false => planned.filter(|&rule| rule != GrantRule::AgentFile).or(by_default),
        }
    }

    /// `tools` are in the order of this planner's specs.
    pub(crate) fn foresee(
        &self,
        plan: &Plan,
        call: &CallPattern,
        tools: &[std::sync::Arc<dyn Tool>],
    ) -> Ruling {
        let restrictions = self.lasting(plan);
        let (judge, subject) = (self.rulebook.judge(&restrictions), call.pattern().unwrap_or_default());
        // The tool that was written, or else the first that does such a thing and that the agent has.
        let candidates: &[&str] = match call.tool() {
            CallPattern::READ => &["read_file", "grep"],
            CallPattern::EDIT => &["edit_file", "write_file"],
            other => &[other],
        };
        let written = call.to_string().to_lowercase();
        let named = candidates.iter().find(|name| written.starts_with(name.trim_end_matches("_file")));
        let name = named.filter(|name| plan.grant(name).is_some() || !written.starts_with(call.tool()));
        let name = name
            .or_else(|| candidates.iter().find(|name| plan.grant(name).is_some()))
            .unwrap_or(&candidates[0]);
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
        let mut context = ToolContext::new(RunId::new("explain"), &plan.name);
        context.write_paths = restrictions.write_paths().map(Into::into);
        let ruling = judge.rule(
            (tool, spec),
            &arguments,
            (&restrictions, self.asked(plan, &restrictions, spec)),
            &context,
        );
        let absence = plan.grants.iter().find(|grant| grant.tool == *name && grant.access == Access::Absent);
        let refusal =
            || call.pattern().and_then(|_| tool.refusal(&arguments, &context)).map(|it| it.to_string());
        match absence.map(|grant| format!("the agent has no tool `{name}`: {}", grant.rule)).or_else(refusal)
        {
            Some(reason) if ruling.verdict != Verdict::Deny => Ruling::new(Verdict::Deny, reason),
            _ => ruling,
        }
    }
}
