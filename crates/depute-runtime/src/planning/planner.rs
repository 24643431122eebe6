//! Builds plans. Every way to run an agent comes through here, so no guard can be missing on one.

use std::sync::Arc;

use depute_catalog::UnknownProvider;
use depute_definition::{Definition, Diagnostic};
use depute_policy::{
    Access, Grant, GrantRule, Guards, ModelChoiceError, Policy, Rule, ThinkingChoice,
};
use depute_registry::{AgentFile, Agents, FileStatus, Registry};
use depute_rights::names_server;
use depute_sandbox::Sandbox;
use depute_types::{
    Brief, Effect, Isolate, Limits, ModelRef, ModelSpec, Permission, Restrictions, Rights,
    SPAWN_AGENT, ThinkingLevel, ToolKind, ToolSpec,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    conventions::{self, Conventions},
    instructions,
    moment::Moment,
    plan::{Plan, PlannedModel, Role, Spawn},
    roster::Roster,
    specs::Specs,
};
use crate::{
    error::StartError,
    prompts,
    rules::{Rereading, Rulebook, Secrets},
    schema,
};

/// What a session plans from. `named`, `defined`, `main`, `skills`, `moment` and `foresee` read files.
pub(crate) struct Planner {
    pub(crate) registry: Registry,
    pub(crate) policy: Policy,
    pub(crate) sandbox: Sandbox,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) session_model: Option<ModelRef>,
    /// The one that a conversation has chosen since.
    pub(crate) switched: Mutex<Option<ModelRef>>,
    /// It takes the place of every sub-agent's own.
    pub(crate) only_model: Option<String>,
    pub(crate) guards: Guards,
    pub(crate) limits: Limits,
    pub(crate) rulebook: Rulebook,
    pub(crate) secrets: Secrets,
    /// The user's own rules that may name a tool that isn't here.
    pub(crate) own_rules: Vec<Permission>,
    pub(crate) isolate: Isolate,
    pub(crate) specs: Specs,
}

impl Planner {
    pub(crate) fn named(
        &self,
        agents: &Agents,
        spawn: &Spawn,
        moment: &Moment,
    ) -> Result<Plan, StartError> {
        if let Some(id) = &spawn.resume {
            return Err(StartError::FollowUp(
                id.clone(),
                "a follow-up has no plan; start it with `Session::begin`".into(),
            ));
        }
        let (entry, definition) = agents.find_definition(&spawn.agent)?;
        let losers = agents
            .named(&entry.name)
            .filter(|other| other.status == FileStatus::Shadowed);
        Ok(Plan {
            scope: Some(entry.scope),
            path: entry.path.clone(),
            shadows: losers.map(AgentFile::place).map(str::to_owned).collect(),
            ..self.defined(definition, spawn, moment)?
        })
    }

    pub(crate) fn defined(
        &self,
        definition: &Definition,
        spawn: &Spawn,
        moment: &Moment,
    ) -> Result<Plan, StartError> {
        let name = &definition.name;
        if spawn.by_model && !definition.offered {
            return Err(StartError::NotOffered(name.clone()));
        }
        if let Some(warning) = self.unusable(definition) {
            return Err(StartError::NoTools(name.clone(), warning.to_string()));
        }
        let load = |path| {
            let judge = self
                .rulebook
                .judge(&self.with_lasting(definition.restrictions()));
            match judge.withholding_from_prompt(&self.sandbox.base().join(path), !spawn.by_model) {
                Some(ruling) => Err(StartError::Instructions(format!(
                    "`{path}` is off limits: {}",
                    ruling.reason
                ))),
                None => {
                    let mut text = instructions::load(&self.sandbox, &self.registry, path)?;
                    self.secrets
                        .mask_instructions(&self.sandbox.base().join(path), &mut text);
                    Ok(text)
                }
            }
        };
        let task_instructions = spawn.instructions_file.as_deref().map(load).transpose()?;

        let (model, warnings) = match self.policy.model(
            self.only_model.as_deref().or(spawn.model.as_deref()),
            &definition.models,
            self.session_model().as_ref(),
        ) {
            Ok(it) => (
                PlannedModel {
                    value: Some(it.model.value),
                    rule: it.model.rule,
                    fallbacks: it.fallbacks,
                },
                it.warnings,
            ),
            Err(ModelChoiceError::NoSessionModel) => (no_model(), Vec::new()),
            Err(error) => return Err(error.into()),
        };
        let spec = self.spec(model.value.as_ref())?;
        let thinking = self.policy.thinking(
            spawn.thinking_level,
            definition.thinking_level,
            spec.as_deref(),
        );

        let mut plan = self.outline(
            name,
            Role::Sub,
            definition.restrictions_among(&self.tools),
            model,
            thinking,
        );
        plan.output_schema = spawn
            .output_schema
            .clone()
            .or_else(|| definition.output_schema.clone());
        (plan.warnings, plan.temperature) = (warnings, definition.temperature);
        plan.named_tools = self.named_web_tools(definition).collect();
        let mut surroundings = self.surroundings(&mut plan, moment)?;
        surroundings.push_str(&self.skills(&mut plan, &definition.skills, &spawn.skills)?);
        plan.system_prompt = prompts::sub_agent(
            &definition.instructions,
            &surroundings,
            task_instructions.as_deref(),
        );
        Ok(plan)
    }

    pub(crate) fn main(
        &self,
        level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        let model = PlannedModel {
            value: self.session_model(),
            rule: Rule::Session,
            ..no_model()
        };
        let thinking = ThinkingChoice::by_flag(level, self.spec(model.value.as_ref())?.as_deref());
        let (role, skills) = (
            Role::Main(self.roster(&self.registry.agents())),
            self.registry.skills(),
        );
        let mut plan = Plan {
            output_schema,
            ..self.outline(
                "main",
                role,
                Rights::default().among(&self.tools),
                model,
                thinking,
            )
        };
        plan.system_prompt = prompts::main_agent(
            &self.surroundings(&mut plan, &self.moment())?,
            &skills.active,
        );
        // Other tools' skills are for `check` to speak of, and not for every run.
        for file in skills
            .files
            .iter()
            .filter(|file| file.skill.imported_from.is_none())
        {
            let faults = file.diagnostics.iter().filter(|it| it.is_error());
            plan.warnings.extend(
                faults.map(|fault| format!("the skill {} is left out: {fault}", file.skill.path)),
            );
        }
        Ok(plan)
    }

    pub(crate) fn session_model(&self) -> Option<ModelRef> {
        self.switched
            .lock()
            .clone()
            .or_else(|| self.session_model.clone())
    }

    pub(crate) fn moment(&self) -> Moment {
        self.rulebook.reread(Rereading::Stricter);
        Moment::now(self.sandbox.base())
    }

    /// A recorded agent keeps its prompt, models and restrictions, and today's guards apply as well.
    pub(crate) fn resumed(&self, brief: &Brief) -> Plan {
        let mut models = brief.models.iter().cloned();
        let model = PlannedModel {
            value: models.next(),
            fallbacks: models.collect(),
            ..no_model()
        };
        let mut thinking = ThinkingChoice::by_flag(brief.thinking_level, None);
        thinking.value = brief.thinking_level;
        let role = brief
            .roster
            .clone()
            .map_or(Role::Sub, |agents| Role::Main(Roster(agents)));
        Plan {
            system_prompt: brief.system_prompt.clone(),
            output_schema: brief.output_schema.clone(),
            temperature: brief.temperature,
            ..self.outline(
                &brief.agent,
                role,
                brief.all_restrictions(),
                model,
                thinking,
            )
        }
    }

    pub(crate) fn roster(&self, agents: &Agents) -> Roster {
        Roster::of(agents, |agent| {
            self.unusable(agent)
                .is_none()
                .then(|| self.abilities(agent))
        })
    }

    /// Those that its file lists, switches on or permits.
    fn named_web_tools(&self, definition: &Definition) -> impl Iterator<Item = String> {
        let Rights {
            listed,
            switched_on,
            ..
        } = &definition.rights;
        let of_the_web = self
            .tools
            .iter()
            .filter(|tool| tool.uses_the_web())
            .map(|tool| &tool.name);
        of_the_web
            .filter(|&name| listed.contains(name) || switched_on.contains(name))
            .cloned()
    }

    /// What an agent's tools would let it do here.
    fn abilities(&self, definition: &Definition) -> Vec<&str> {
        let grants = self.guards.grant(&definition.rights, &self.tools);
        let granted = || {
            self.tools
                .iter()
                .zip(&grants)
                .filter(|(_, grant)| grant.access != Access::Absent)
        };
        let words = [
            (Effect::Read, "read"),
            (Effect::Write, "write"),
            (Effect::Execute, "run commands"),
        ];
        let had = words.into_iter().filter(|(effect, _)| {
            granted().any(|(tool, _)| tool.effect == *effect && tool.kind == ToolKind::Local)
        });
        // Without a list it has the web only where that is approved.
        let browses = granted().any(|(tool, _)| tool.uses_the_web())
            && (self.guards.network || self.named_web_tools(definition).next().is_some());
        let servers = self.tools.iter().filter(|tool| {
            matches!(tool.kind, ToolKind::Server { .. })
                && definition
                    .restrictions_among(&self.tools)
                    .allows(&tool.name)
        });
        let reach = browses
            .then_some("use the web")
            .into_iter()
            .chain(servers.map(|tool| tool.name.as_str()));
        had.map(|(_, word)| word).chain(reach).collect()
    }

    /// Whether a sub-agent runs on this model by its provider's default, and pays less for it than the session does.
    pub(crate) fn is_cheaper_default(&self, plan: &Plan, spec: &ModelSpec) -> bool {
        let session = || self.spec(self.session_model().as_ref()).ok().flatten();
        plan.model.rule == Rule::ProviderDefault
            && session().is_some_and(|session| {
                session.model != spec.model
                    && spec
                        .price
                        .zip(session.price)
                        .is_none_or(|(ours, theirs)| ours.output < theirs.output)
            })
    }

    /// `restrictions`, and the user's limits for this role.
    pub(crate) fn within_limits<T>(
        &self,
        role: &Role<T>,
        restrictions: Restrictions,
    ) -> Restrictions {
        match role {
            Role::Main(_) => restrictions,
            Role::Sub => restrictions
                .turns_at_most(Some(self.limits.max_turns))
                .time_at_most(Some(self.limits.timeout)),
        }
    }

    /// `restrictions`, and the user's denials and isolation, which last.
    pub(crate) fn with_lasting(&self, restrictions: Restrictions) -> Restrictions {
        restrictions
            .by_patterns(&self.rulebook.lasting)
            .isolated(self.isolate)
    }

    /// What binds an agent of this plan here, and after any resume.
    pub(crate) fn lasting(&self, plan: &Plan) -> Restrictions {
        self.with_lasting(plan.restrictions())
            .read_only(self.guards.read_only)
    }

    pub(crate) fn check_rules(&self) -> Result<(), StartError> {
        self.rulebook
            .fault()
            .map_or(Ok(()), |fault| Err(StartError::Rules(fault)))
    }

    /// Why an agent can't be spawned here: its list names tools, and none of them exists.
    fn unusable(&self, definition: &Definition) -> Option<Diagnostic> {
        let names = || self.tools.iter().map(|tool| tool.name.as_str());
        let is = |listed: &String, tool: &ToolSpec| match &tool.kind {
            ToolKind::Server { name, .. } => names_server(listed, name),
            _ => tool.name == *listed,
        };
        let exists = |listed: &String| {
            listed == SPAWN_AGENT || self.tools.iter().any(|tool| is(listed, tool))
        };
        let listed = &definition.rights.listed;
        (!listed.is_empty()
            && !listed
                .iter()
                .chain(&definition.rights.servers.attached)
                .any(exists))
        .then(|| {
            let missing = definition.missing_tools(&Vec::from_iter(names()));
            missing.unwrap_or_else(|| Diagnostic::warning("none of its tools is available"))
        })
    }

    fn spec(&self, model: Option<&ModelRef>) -> Result<Option<Arc<ModelSpec>>, StartError> {
        Ok(model.map(|model| self.spec_of(model)).transpose()?)
    }

    pub(crate) fn spec_of(&self, model: &ModelRef) -> Result<Arc<ModelSpec>, UnknownProvider> {
        self.specs.of(model, &self.policy.catalog)
    }

    /// A plan with its tools and limits, and as yet no prompt.
    fn outline(
        &self,
        name: &str,
        role: Role<Roster>,
        restrictions: Restrictions,
        model: PlannedModel,
        thinking_level: ThinkingChoice,
    ) -> Plan {
        let restrictions = self.with_lasting(restrictions);
        let (mut grants, judge) = (
            self.guards.grant_within(&restrictions, &self.tools),
            self.rulebook.judge(&restrictions),
        );
        let searches = || {
            self.spec(model.value.as_ref())
                .is_ok_and(|spec| spec.is_none_or(|spec| spec.search.is_some()))
        };
        for (grant, tool) in grants.iter_mut().zip(&self.tools) {
            judge.rules.amend(grant, tool);
            if tool.kind == ToolKind::Search && grant.access != Access::Absent && !searches() {
                (grant.access, grant.rule) = (Access::Absent, GrantRule::NoSearch);
            }
        }
        let granted = grants
            .iter()
            .filter(|grant| grant.access != Access::Absent)
            .map(|grant| grant.tool.clone());
        let limited = self.within_limits(&role, restrictions.clone());
        let writes = |(grant, tool): (&Grant, &ToolSpec)| {
            grant.access != Access::Absent && tool.changes_the_project()
        };
        let is_isolated = role.main().is_none() && grants.iter().zip(&self.tools).any(writes);
        Plan {
            isolate: if is_isolated {
                restrictions.isolate()
            } else {
                Isolate::No
            },
            name: name.to_owned(),
            scope: None,
            path: None,
            shadows: Vec::new(),
            tools: granted
                .chain(role.main().map(|_| SPAWN_AGENT.into()))
                .collect(),
            grants,
            write_paths: limited.write_paths().map(Into::into),
            system_prompt: String::new(),
            model,
            thinking_level,
            temperature: None,
            max_turns: limited.max_turns(),
            timeout: limited.timeout(),
            warnings: Vec::new(),
            output_schema: None,
            named_tools: [].into(),
            restrictions: restrictions.read_only(self.guards.read_only),
            role,
        }
    }

    fn surroundings(&self, plan: &mut Plan, moment: &Moment) -> Result<String, StartError> {
        self.check_rules()?;
        plan.warnings
            .extend(Rulebook::idle(&self.own_rules, &self.tools));
        plan.output_schema
            .as_ref()
            .map(schema::compile)
            .transpose()?;
        let writes = self
            .tools
            .iter()
            .any(|tool| tool.effect != Effect::Read && plan.grant(&tool.name).is_some());
        let tree = writes.then_some(if plan.isolate == Isolate::No {
            prompts::SHARED
        } else {
            prompts::PRIVATE
        });
        let mut text = prompts::surroundings(
            self.sandbox.base(),
            &moment.0,
            tree,
            plan.write_paths.as_deref(),
        );
        let mut conventions = Conventions::new(
            plan.restrictions.reads_freely(),
            self.rulebook.judge(&plan.restrictions),
            self.secrets.clone(),
        );
        if plan.restrictions.is_instructed() {
            conventions.add(&self.sandbox, "".into(), conventions::MAX_BYTES);
        }
        text.push_str(&conventions.text);
        plan.warnings.extend(conventions.warnings);
        text.extend(plan.output_schema.as_ref().map(prompts::schema));
        Ok(text)
    }
}

fn no_model() -> PlannedModel {
    PlannedModel {
        value: None,
        rule: Rule::None,
        fallbacks: Vec::new(),
    }
}
