//! Builds plans. Every way to run an agent comes through here, so no guard can be missing on one.

use std::{collections::BTreeSet, sync::Arc};

use camino::Utf8Path;
use depute_definition::Definition;
use depute_policy::{Access, Guards, ModelChoiceError, Policy, Rule, ThinkingChoice};
use depute_registry::{Agents, FileStatus, Registry};
use depute_sandbox::Sandbox;
use depute_types::{
    Brief, CallPattern, Effect, Isolate, Limits, ModelRef, Permission, RUN_WORKFLOW, Restrictions,
    Rights, RunKind, SPAWN_AGENT, ScriptEngine, ThinkingLevel, ToolSpec,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    details::{Plan, PlanDetails, PlannedModel, Role},
    environment::Environment,
    instructions::Instructions,
    instructions_file,
    roster::{self, Roster},
    skills::SkillSection,
    spawn::Spawn,
    specs::ModelSpecs,
    tools,
    workflows::{WorkflowCheck, Workflows},
};
use crate::{
    prompts::{self, WorkingTree},
    rules::{Rulebook, Secrets, unused_rule_warnings},
    schema,
    start_error::{FollowUpError, StartError},
};

/// What a session plans from. Planning reads files, so it needs a thread that may block.
pub(crate) struct Planner {
    pub(crate) registry: Registry,
    pub(crate) policy: Policy,
    /// Where instructions files may lie. Its base is the project.
    pub(crate) sandbox: Sandbox,
    pub(crate) tools: Vec<ToolSpec>,
    /// The session model that the session was built with.
    pub(crate) configured_model: Option<ModelRef>,
    /// The session model that a chat has chosen since.
    pub(crate) switched_model: Mutex<Option<ModelRef>>,
    /// A model that takes the place of every sub-agent's own.
    pub(crate) only_model: Option<String>,
    /// The guards that the session was built with. Whether commands are approved may have [changed](Self::current_guards).
    pub(crate) guards: Guards,
    /// Whether commands are approved beforehand, if a chat has said so since.
    pub(crate) switched_auto_approve: Mutex<Option<bool>>,
    pub(crate) limits: Limits,
    pub(crate) rulebook: Rulebook,
    pub(crate) secrets: Secrets,
    /// The rules that the user wrote for Depute. One that names no tool of the session is a warning.
    pub(crate) users_rules: Vec<Permission>,
    pub(crate) isolate: Isolate,
    /// The command that the user wants to pass before an answer counts.
    pub(crate) verify: Option<String>,
    pub(crate) model_specs: ModelSpecs,
    /// Without it, the session runs no workflow.
    pub(crate) script_engine: Option<Arc<dyn ScriptEngine>>,
}

impl Planner {
    /// Plans the sub-agent among `agents` that `spawn` names.
    pub(crate) fn plan_named(
        &self,
        agents: &Agents,
        spawn: &Spawn,
        environment: &Environment,
    ) -> Result<Plan, StartError> {
        if let Some(id) = &spawn.resume {
            return Err(StartError::FollowUp(id.clone(), FollowUpError::HasNoPlan));
        }
        let (file, definition) = match spawn.scope {
            Some(scope) => agents.find_in_scope(&spawn.agent, scope)?,
            None => agents.find_definition(&spawn.agent)?,
        };
        let shadowed = agents
            .named(&file.name)
            .skip_while(|other| other.path != file.path)
            .skip(1)
            .filter(|other| other.status == FileStatus::Shadowed);
        let mut plan = self.plan_definition(definition, spawn, environment)?;
        plan.0.scope = Some(file.scope);
        plan.0.path = file.path.clone();
        plan.0.shadows = shadowed.map(|other| other.place().to_owned()).collect();
        Ok(plan)
    }

    pub(crate) fn plan_definition(
        &self,
        definition: &Definition,
        spawn: &Spawn,
        environment: &Environment,
    ) -> Result<Plan, StartError> {
        let name = &definition.name;
        if spawn.by_model && !definition.offered {
            return Err(StartError::NotOffered(name.clone()));
        }
        if let Some(why) = tools::why_unusable(definition, &self.tools) {
            return Err(StartError::NoTools(name.clone(), why.to_string()));
        }
        let restrictions = definition
            .restrictions_among(&self.tools)
            .and(&spawn.parent.inherited);
        let task_instructions = match &spawn.instructions_file {
            Some(path) => Some(self.read_instructions(path, &restrictions, spawn.by_model)?),
            None => None,
        };
        let (model, warnings) = self.choose_model(definition, spawn)?;
        let spec = self.optional_spec(model.value.as_ref())?;
        let thinking = self.policy.thinking(
            spawn.thinking_level,
            definition.thinking_level,
            spec.as_deref(),
        );

        let role = self.sub_agent_role(definition, &restrictions, spawn.parent.depth + 1);
        let mut plan = self.plan_without_prompt(name, role, restrictions, model, thinking);
        plan.0.background = spawn.background.unwrap_or(definition.background);
        plan.0.output_schema = spawn
            .output_schema
            .clone()
            .or_else(|| definition.output_schema.clone());
        plan.0.temperature = definition.temperature;
        plan.0.named_web_tools = tools::named_web_tools(definition, &self.tools);
        plan.0.warnings = warnings;

        let mut context = self.prompt_context(&mut plan, environment)?;
        if !spawn.skills.is_empty() || !definition.skills.is_empty() {
            let mut skills = self.skill_section(&plan);
            skills.add_chosen(&spawn.skills)?;
            plan.0
                .warnings
                .extend(skills.add_named_by(name, &definition.skills));
            context.push_str(&plan.load_skills(skills));
        }
        plan.0.system_prompt = prompts::sub_agent(
            &definition.instructions,
            &context,
            task_instructions.as_deref(),
        );
        Ok(plan)
    }

    /// A sub-agent delegates only if its file asks for that, and the limit on depth leaves room below it.
    fn sub_agent_role(
        &self,
        definition: &Definition,
        restrictions: &Restrictions,
        depth: u32,
    ) -> Role {
        let may_delegate = depth < self.limits.max_depth
            && definition.rights.asks_to_delegate()
            && restrictions.allows(SPAWN_AGENT);
        let roster = may_delegate
            .then(|| self.roster_within(&self.registry.agents(), restrictions))
            .filter(|roster| !roster.0.is_empty());
        Role::SubAgent { depth, roster }
    }

    pub(crate) fn plan_main(
        &self,
        level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        let model = PlannedModel {
            value: self.session_model(),
            rule: Rule::Session,
            fallbacks: Vec::new(),
        };
        let thinking =
            ThinkingChoice::by_flag(level, self.optional_spec(model.value.as_ref())?.as_deref());
        let skills = self.registry.skills();
        let skill_list = prompts::skill_list(&skills.active);
        let role = Role::Main {
            roster: self.roster(&self.registry.agents()),
            finds_skills: skill_list.is_partial,
            runs_workflows: self.script_engine.is_some(),
        };

        let mut plan = self.plan_without_prompt(
            "main",
            role,
            Rights::default().among(&self.tools),
            model,
            thinking,
        );
        plan.0.output_schema = output_schema;
        let context = self.prompt_context(
            &mut plan,
            &Environment::of(self.sandbox.base(), self.registry.folders()),
        )?;
        plan.0.system_prompt = prompts::main_agent(&context, &skill_list);
        let workflows = self.workflows();
        let purposes = workflows
            .active()
            .map(|workflow| (workflow.name.as_str(), workflow.purpose()));
        plan.0
            .system_prompt
            .push_str(&prompts::workflow_list(purposes));

        // The faults of other tools' skills are for `check` to report, and not for every run.
        for file in skills
            .files
            .iter()
            .filter(|file| file.skill.imported_from.is_none())
        {
            for fault in file
                .diagnostics
                .iter()
                .filter(|diagnostic| diagnostic.is_error())
            {
                plan.0.warnings.push(format!(
                    "the skill {} is left out: {fault}",
                    file.skill.path
                ));
            }
        }
        Ok(plan)
    }

    /// The saved workflows. A session without an engine has none.
    pub(crate) fn workflows(&self) -> Workflows {
        match &self.script_engine {
            Some(engine) => Workflows::load(&self.registry, &**engine, WorkflowCheck::Meta),
            None => Workflows::default(),
        }
    }

    /// What binds a workflow's own commands, and is passed on to its agents. It has the session's model, and no prompt.
    pub(crate) fn plan_workflow(&self, name: &str, inherited: &Restrictions) -> Plan {
        let model = PlannedModel {
            value: self.session_model(),
            rule: Rule::Session,
            fallbacks: Vec::new(),
        };
        let role = Role::SubAgent {
            depth: 0,
            roster: None,
        };
        let restrictions = Rights::default().among(&self.tools).and(inherited);
        self.plan_without_prompt(
            name,
            role,
            restrictions,
            model,
            ThinkingChoice::by_flag(None, None),
        )
    }

    /// A recorded agent keeps its prompt, models and restrictions, and today's guards apply as well.
    pub(crate) fn plan_resumed(&self, brief: &Brief) -> Plan {
        let mut models = brief.models.iter().cloned();
        let model = PlannedModel {
            value: models.next(),
            rule: Rule::None,
            fallbacks: models.collect(),
        };
        let mut thinking = ThinkingChoice::by_flag(brief.thinking_level, None);
        thinking.value = brief.thinking_level;
        let role = match &brief.kind {
            RunKind::Main {
                roster,
                finds_skills,
            } => Role::Main {
                roster: Roster(roster.clone()),
                finds_skills: *finds_skills,
                runs_workflows: brief.tools.iter().any(|tool| tool == RUN_WORKFLOW),
            },
            RunKind::Delegating { roster } => Role::SubAgent {
                depth: brief.depth,
                roster: Some(Roster(roster.clone())),
            },
            RunKind::SubAgent | RunKind::Batch | RunKind::Workflow(_) => Role::SubAgent {
                depth: brief.depth,
                roster: None,
            },
        };
        let mut plan = self.plan_without_prompt(
            &brief.agent,
            role,
            brief.all_restrictions(),
            model,
            thinking,
        );
        plan.0.system_prompt = brief.system_prompt.clone();
        plan.0.output_schema = brief.output_schema.clone();
        plan.0.temperature = brief.temperature;
        plan
    }

    /// A plan with its tools and limits.
    fn plan_without_prompt(
        &self,
        name: &str,
        role: Role,
        restrictions: Restrictions,
        model: PlannedModel,
        thinking_level: ThinkingChoice,
    ) -> Plan {
        let restrictions = self.with_users_restrictions(restrictions);
        let can_search = self
            .optional_spec(model.value.as_ref())
            .is_ok_and(|spec| spec.is_none_or(|spec| spec.search.is_some()));
        let rules = &self.rulebook.judge(&restrictions).rules;
        let grants = tools::grants(
            self.current_guards(),
            rules,
            &restrictions,
            &self.tools,
            can_search,
        );

        let granted = grants
            .iter()
            .zip(&self.tools)
            .filter(|(grant, _)| grant.access != Access::Absent);
        let granted: Vec<&ToolSpec> = granted.map(|(_, tool)| tool).collect();
        let mut tool_names: Vec<String> = granted.iter().map(|tool| tool.name.clone()).collect();
        let delegates = role.roster().is_some();
        if delegates {
            tool_names.push(SPAWN_AGENT.into());
        }
        if role.runs_workflows() {
            tool_names.push(RUN_WORKFLOW.into());
        }
        // A sub-agent that delegates needs a copy for its descendants, even if it can't write itself.
        let may_change_files = granted.iter().any(|tool| tool.changes_the_project())
            || (delegates && !restrictions.is_read_only() && !self.guards.read_only);
        let isolate = match role {
            Role::SubAgent { .. } if may_change_files => restrictions.isolate(),
            _ => Isolate::No,
        };

        let limited = self.with_limits(&role, restrictions.clone());
        Plan(PlanDetails {
            name: name.to_owned(),
            scope: None,
            path: None,
            shadows: Vec::new(),
            tools: tool_names,
            grants,
            write_paths: limited.write_paths().map(Into::into),
            system_prompt: String::new(),
            instructions: Vec::new(),
            instruction_digests: Vec::new(),
            path_rules: Vec::new(),
            skills: Vec::new(),
            model,
            thinking_level,
            temperature: None,
            max_turns: limited.max_turns(),
            timeout: limited.timeout(),
            output_schema: None,
            isolate,
            background: false,
            verify: restrictions.verify().into(),
            max_cost: restrictions.max_cost(),
            warnings: Vec::new(),
            restrictions: restrictions.read_only(self.guards.read_only),
            named_web_tools: BTreeSet::new(),
            role,
        })
    }

    /// The part of the system prompt that every agent has: where it works, the project's instructions, and any schema.
    /// It adds its warnings to `plan`.
    fn prompt_context(
        &self,
        plan: &mut Plan,
        environment: &Environment,
    ) -> Result<String, StartError> {
        self.check_rules()?;
        plan.0
            .warnings
            .extend(unused_rule_warnings(&self.users_rules, &self.tools));

        let can_write = self
            .tools
            .iter()
            .any(|tool| tool.effect != Effect::Read && plan.grant(&tool.name).is_some());
        let tree = match plan.isolate() {
            _ if !can_write => WorkingTree::ReadOnly,
            Isolate::No => WorkingTree::Shared,
            _ => WorkingTree::Private,
        };
        let mut text = prompts::surroundings(
            self.sandbox.base(),
            &environment.0,
            tree,
            plan.write_paths.as_deref(),
        );
        if !self.guards.unconfined && plan.grant(CallPattern::COMMAND).is_some() {
            text.push_str(prompts::limits_of_commands(self.guards.network));
        }
        text.push_str(&prompts::added_folders(self.registry.folders().added()));

        if plan.restrictions.gets_project_instructions() {
            let instructions = self.standing_instructions(&plan.restrictions);
            text.push_str(&instructions.text());
            let sections = instructions.sections.iter();
            plan.0.instruction_digests = sections
                .map(|section| (section.file.clone(), section.digest()))
                .collect();
            plan.0.instructions = instructions.files;
            plan.0.path_rules = instructions.path_rules;
            plan.0.warnings.extend(instructions.warnings);
        }
        if let Some(output_schema) = &plan.output_schema {
            schema::compile(output_schema)?;
            text.push_str(&prompts::schema(output_schema));
        }
        Ok(text)
    }

    /// Reads the instructions that belong in the system prompt of an agent with these restrictions.
    pub(crate) fn standing_instructions(&self, restrictions: &Restrictions) -> Instructions<'_> {
        let mut instructions = Instructions::new(
            &self.sandbox,
            self.registry.folders(),
            self.rulebook.judge(restrictions),
            &self.secrets,
            restrictions.reads_freely(),
        );
        instructions.add_standing();
        instructions
    }

    fn read_instructions(
        &self,
        path: &Utf8Path,
        restrictions: &Restrictions,
        by_model: bool,
    ) -> Result<String, StartError> {
        let absolute = self.sandbox.base().join(path);
        let judge = self
            .rulebook
            .judge(&self.with_users_restrictions(restrictions.clone()));
        if let Some(ruling) = judge.withholding_from_prompt(&absolute, !by_model) {
            return Err(StartError::Instructions(format!(
                "`{path}` is off limits: {}",
                ruling.reason
            )));
        }
        let mut text = instructions_file::load(&self.sandbox, &self.registry, path)?;
        self.secrets.mask_instructions(&absolute, &mut text);
        Ok(text)
    }

    /// A sub-agent's model, and any warnings about that choice.
    fn choose_model(
        &self,
        definition: &Definition,
        spawn: &Spawn,
    ) -> Result<(PlannedModel, Vec<String>), StartError> {
        let requested = self.only_model.as_deref().or(spawn.model.as_deref());
        match self
            .policy
            .model(requested, &definition.models, self.session_model().as_ref())
        {
            Ok(choice) => {
                let model = PlannedModel {
                    value: Some(choice.model.value),
                    rule: choice.model.rule,
                    fallbacks: choice.fallbacks,
                };
                Ok((model, choice.warnings))
            }
            // Such a plan can still be shown.
            Err(ModelChoiceError::NoSessionModel) => Ok((PlannedModel::NONE, Vec::new())),
            Err(error) => Err(error.into()),
        }
    }

    /// Adds the skills that a person has chosen to the end of a plan's system prompt.
    pub(crate) fn add_chosen_skills(
        &self,
        plan: &mut Plan,
        names: &[String],
    ) -> Result<(), StartError> {
        if !names.is_empty() {
            let mut skills = self.skill_section(plan);
            skills.add_chosen(names)?;
            let text = plan.load_skills(skills);
            plan.0.system_prompt.push_str(&text);
        }
        Ok(())
    }

    fn skill_section(&self, plan: &Plan) -> SkillSection {
        SkillSection::new(
            self.registry.skills(),
            self.rulebook.judge(&plan.restrictions),
            self.sandbox.base().into(),
        )
    }

    /// The agents that a main agent can spawn.
    pub(crate) fn roster(&self, agents: &Agents) -> Roster {
        self.roster_within(agents, &Restrictions::default())
    }

    /// The agents that an agent with these restrictions can spawn.
    pub(crate) fn roster_within(&self, agents: &Agents, restrictions: &Restrictions) -> Roster {
        Roster::of(agents, |agent| {
            let is_usable = tools::why_unusable(agent, &self.tools).is_none()
                && roster::may_spawn(restrictions, &agent.name, agents);
            is_usable.then(|| tools::abilities(agent, self.guards, &self.tools))
        })
    }
}
