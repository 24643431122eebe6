//! Builds plans. Every way to run an agent comes through here, so no guard can be missing on one.

use depute_definition::{Definition, Diagnostic};
use depute_policy::{Access, ModelChoiceError, Rule, ThinkingChoice};
use depute_registry::{Agents, Entry, FileStatus};
use depute_types::{Effect, ModelRef, ModelSpec, Rights, SPAWN_AGENT, ThinkingLevel, ToolSpec};
use serde_json::Value;

use crate::{Plan, PlannedModel, Session, Spawn, StartError, instructions, prompts, roster::Roster};

impl Session {
    /// Plans a sub-agent from the files as they are now. It sends nothing, and needs no credentials.
    pub fn plan(&self, spawn: &Spawn) -> Result<Plan, StartError> {
        self.plan_among(&self.0.registry.agents(), spawn)
    }

    /// The same from a look at the files that was already taken, for planning many spawns at once.
    pub fn plan_among(&self, agents: &Agents, spawn: &Spawn) -> Result<Plan, StartError> {
        let (entry, definition) = agents.find_definition(&spawn.agent)?;
        let mut plan = self.plan_definition(definition, spawn)?;
        (plan.scope, plan.path) = (Some(entry.scope), entry.path.clone());
        let losers = agents.named(&entry.name).filter(|other| other.status == FileStatus::Shadowed);
        plan.shadows = losers.map(Entry::place).map(str::to_owned).collect();
        Ok(plan)
    }

    /// Plans an agent that need not be in any file. The name in `spawn` plays no part.
    pub fn plan_definition(&self, definition: &Definition, spawn: &Spawn) -> Result<Plan, StartError> {
        let (session, name) = (&self.0, &definition.name);
        if spawn.by_model && !definition.offered {
            return Err(StartError::NotOffered(name.clone()));
        }
        if let Some(warning) = self.unusable(definition) {
            return Err(StartError::NoTools(name.clone(), warning.to_string()));
        }
        let task_instructions =
            spawn.instructions_file.as_deref().map(|path| instructions::load(session, path));
        let task_instructions = task_instructions.transpose()?;

        let choice =
            session.policy.model(spawn.model.as_deref(), &definition.models, session.session_model.as_ref());
        let (model, warnings) = match choice {
            Ok(it) => (
                PlannedModel { value: Some(it.model.value), rule: it.model.rule, fallbacks: it.fallbacks },
                it.warnings,
            ),
            Err(ModelChoiceError::NoSessionModel) => (no_model(), Vec::new()),
            Err(error) => return Err(error.into()),
        };
        let spec = self.spec(model.value.as_ref())?;
        let thinking =
            session.policy.thinking(spawn.thinking_level, definition.thinking_level, spec.as_ref());

        let mut plan = self.outline(name, &definition.rights, model, thinking);
        plan.output_schema = spawn.output_schema.clone().or_else(|| definition.output_schema.clone());
        let surroundings = self.surroundings(&plan)?;
        plan.system_prompt =
            prompts::sub_agent(&definition.instructions, &surroundings, task_instructions.as_deref());
        let limits = &session.limits;
        plan.max_turns =
            Some(definition.max_turns.map_or(limits.max_turns, |turns| turns.min(limits.max_turns)));
        plan.timeout = Some(definition.timeout.map_or(limits.timeout, |time| time.min(limits.timeout)));
        plan.own_limits = (definition.max_turns, definition.timeout);
        plan.warnings = warnings;
        Ok(plan)
    }

    /// Plans the main agent, which has the session model, every tool and `spawn_agent`.
    pub fn plan_main(
        &self,
        thinking_level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        let model = PlannedModel { value: self.0.session_model.clone(), rule: Rule::Session, ..no_model() };
        let thinking = ThinkingChoice::by_flag(thinking_level, self.spec(model.value.as_ref())?.as_ref());
        let mut plan = self.outline("main", &Rights::default(), model, thinking);
        let skills = self.0.registry.skills();
        plan.output_schema = output_schema;
        plan.system_prompt = prompts::main_agent(&self.surroundings(&plan)?, &skills.active);
        plan.warnings = skills
            .broken
            .iter()
            .map(|(path, fault)| format!("the skill {path} is left out: {fault}"))
            .collect();
        plan.tools.push(SPAWN_AGENT.to_owned());
        plan.roster = Some(Roster::of(self, &self.0.registry.agents()));
        Ok(plan)
    }

    /// `spawn_agent` as a model would be offered it now, for a main agent that isn't ours.
    pub fn spawn_tool(&self) -> ToolSpec {
        Roster::of(self, &self.0.registry.agents()).tool()
    }

    /// Why an agent can't be spawned here: its list names tools, and none of them exists.
    pub(crate) fn unusable(&self, definition: &Definition) -> Option<Diagnostic> {
        let names: Vec<_> = self.0.tool_specs.iter().map(|tool| tool.name.as_str()).collect();
        let exists = |name: &String| name == SPAWN_AGENT || names.contains(&name.as_str());
        let listed = &definition.rights.listed;
        (!listed.is_empty() && !listed.iter().any(exists)).then(|| {
            definition
                .missing_tools(&names)
                .unwrap_or_else(|| Diagnostic::warning("none of its tools is available"))
        })
    }

    fn spec(&self, model: Option<&ModelRef>) -> Result<Option<ModelSpec>, StartError> {
        Ok(model.map(|model| self.0.policy.catalog.spec(model)).transpose()?)
    }

    /// A plan with its tools, and as yet no prompt or limits.
    fn outline(
        &self,
        name: &str,
        rights: &Rights,
        model: PlannedModel,
        thinking_level: ThinkingChoice,
    ) -> Plan {
        let grants = self.0.guards.grant(rights, &self.0.tool_specs);
        Plan {
            name: name.to_owned(),
            scope: None,
            path: None,
            shadows: Vec::new(),
            tools: grants
                .iter()
                .filter(|grant| grant.access != Access::Absent)
                .map(|grant| grant.tool.clone())
                .collect(),
            grants,
            write_paths: rights.write_paths.clone(),
            system_prompt: String::new(),
            model,
            thinking_level,
            max_turns: None,
            timeout: None,
            warnings: Vec::new(),
            output_schema: None,
            own_limits: (None, None),
            roster: None,
        }
    }

    fn surroundings(&self, plan: &Plan) -> Result<String, StartError> {
        plan.output_schema.as_ref().map(crate::schema::check).transpose()?;
        let mut tools = self.0.tool_specs.iter();
        let writes = tools.any(|tool| tool.effect != Effect::Read && plan.grant(&tool.name).is_some());
        let mut text = prompts::surroundings(self.0.sandbox.base(), writes, plan.write_paths.as_deref());
        text.extend(writes.then(|| instructions::of_project(&self.0)).flatten());
        text.extend(plan.output_schema.as_ref().map(prompts::schema));
        Ok(text)
    }
}

fn no_model() -> PlannedModel {
    PlannedModel { value: None, rule: Rule::None, fallbacks: Vec::new() }
}
