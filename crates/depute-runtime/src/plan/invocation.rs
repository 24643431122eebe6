//! A prompt such as `/fix-issue 12`, by which a person starts a skill, a command or a workflow.

use depute_definition::Part;
use depute_registry::{Agents, Skill, SkillError};
use depute_types::Restrictions;
use serde_json::Value;

use super::{
    details::Plan,
    planner::Planner,
    scripts::{CheckedScript, Chooser, ScriptSource, WorkflowRequest},
    skills::read_body,
    spawn::{Parent, Spawn},
};
use crate::start_error::StartError;

/// A Japanese keyboard gives the full-width mark.
const SLASH: [char; 2] = ['/', '／'];

/// Other tools' names for their built-in agents, each with the one of ours that does the same work.
const BUILT_IN_AGENTS: [(&str, &str); 8] = [
    ("claude", "general"),
    ("statusline-setup", "general"),
    ("workflow-subagent", "general"),
    ("claude-code-guide", "explore"),
    ("general-purpose", "general"),
    ("Explore", "explore"),
    ("Plan", "explore"),
    ("plan", "explore"),
];

/// What a prompt names, with the rest of that prompt filled in.
pub(crate) enum Invocation {
    Skill { skill: Box<Skill>, parts: Vec<Part> },
    Workflow(CheckedScript),
}

/// The name and the arguments of a prompt that may start a skill. A path such as `/etc/hosts` is no name.
pub(crate) fn split_invocation(prompt: &str) -> Option<(&str, &str)> {
    let rest = prompt.trim().strip_prefix(SLASH)?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    (!name.is_empty() && !name.contains('/')).then_some((name, arguments.trim()))
}

impl Planner {
    /// What a person's `prompt` starts, if it names a skill. A name that is like no skill's is just text, as in
    /// "/login returns 500". It blocks.
    pub(crate) fn invocation(
        &self,
        prompt: &str,
        restrictions: &Restrictions,
        is_main: bool,
    ) -> Result<Option<Invocation>, StartError> {
        let Some((name, arguments)) = split_invocation(prompt) else {
            return Ok(None);
        };
        let skills = self.registry.skills();
        let skill = match skills.find_typed(name) {
            Ok(skill) => skill,
            Err(SkillError::Unknown { .. }) if self.workflows().find(name).is_ok() => {
                return self.workflow_invocation(name, arguments, is_main).map(Some);
            }
            Err(SkillError::Unknown { closest: None, .. }) => return Ok(None),
            Err(error @ SkillError::Unknown { .. }) => {
                return Err(StartError::Skill(format!(
                    "{error} To send this as it is, put a word before it"
                )));
            }
            Err(error) => return Err(StartError::Skill(error.to_string())),
        };
        if skill.fork().is_some() && !is_main {
            return Err(StartError::Skill(format!(
                "`/{name}` runs as a sub-agent, which only the main agent can start; use `depute run`"
            )));
        }
        let body = read_body(skill, &self.rulebook.judge(restrictions), true)?;
        Ok(Some(Invocation::Skill {
            parts: skill.fill(&body, Some(arguments), self.sandbox.base()),
            skill: Box::new(skill.clone()),
        }))
    }

    fn workflow_invocation(
        &self,
        name: &str,
        arguments: &str,
        is_main: bool,
    ) -> Result<Invocation, StartError> {
        if !is_main {
            return Err(StartError::Skill(format!(
                "`/{name}` is a workflow, which only the main agent can start; use `depute workflow`"
            )));
        }
        // What follows the name is text, even if it is a number, unless it is written as an object or a list.
        let args = match serde_json::from_str(arguments) {
            Ok(value @ (Value::Object(_) | Value::Array(_))) => Some(value),
            _ => (!arguments.is_empty()).then(|| arguments.into()),
        };
        let request = WorkflowRequest::new(ScriptSource::Name(name.into()), args);
        Ok(Invocation::Workflow(
            self.load_script(&request, Chooser::Person)?,
        ))
    }

    /// Fails if `prompt` names a skill that the agent of `plan` couldn't start.
    pub(crate) fn check_invocation(&self, prompt: &str, plan: &Plan) -> Result<(), StartError> {
        if split_invocation(prompt).is_some() {
            self.invocation(prompt, &self.recorded_restrictions(plan), plan.is_main())?;
        }
        Ok(())
    }

    /// Plans the sub-agent that runs a forked `skill`, as a child of a main agent with these restrictions.
    pub(crate) fn plan_fork(
        &self,
        skill: &Skill,
        agent: &str,
        parent: &Restrictions,
    ) -> Result<Plan, StartError> {
        let agents = self.registry.agents();
        let mut spawn = Spawn::new(our_name_for(agent, &agents), "");
        spawn.parent = Parent {
            depth: 0,
            inherited: parent.inherited().with_hooks(skill.hooks()),
        };
        spawn.model = skill.model().map(Into::into);
        let environment = self.environment();
        match self.plan_named(&agents, &spawn, &environment) {
            // As in an agent's file, a model that has no match here is no reason to refuse the work.
            Err(StartError::ModelChoice(error)) if spawn.model.take().is_some() => {
                let mut plan = self.plan_named(&agents, &spawn, &environment)?;
                plan.0.warnings.push(format!(
                    "`/{}` runs on its agent's model: {error}",
                    skill.name
                ));
                Ok(plan)
            }
            planned => planned,
        }
    }
}

/// The name of our built-in agent that stands for another tool's, unless some file has `name`. Otherwise it is `name`.
pub(crate) fn our_name_for<'a>(name: &'a str, agents: &Agents) -> &'a str {
    let built_in = BUILT_IN_AGENTS.iter().find(|(theirs, _)| *theirs == name);
    match built_in {
        Some((_, ours)) if agents.named(name).next().is_none() => ours,
        _ => name,
    }
}
