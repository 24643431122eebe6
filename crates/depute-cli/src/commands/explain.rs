//! `depute explain`: shows what a spawn would use, and why.

use std::fmt::Display;

use anyhow::{Result, ensure};
use depute::{
    Plan,
    host::SandboxReport,
    policy::{Access, Ruling},
    runtime::InstructionsState,
    types::{Hook, Isolate, RuleSource},
};
use serde::Serialize;

use crate::{
    Exit,
    args::{Cli, ExplainArgs},
    commands::run::request,
    context,
    terminal::{self, BOLD, DIM, block, inline, styled},
};

#[derive(Serialize)]
struct Explanation {
    #[serde(flatten)]
    plan: Plan,
    sandbox: SandboxReport,
    hooks: Vec<Hook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<Ruling>,
}

pub(crate) fn explain(cli: &Cli, args: &ExplainArgs) -> Result<Exit> {
    let guards = &args.options.guards;
    let spawn = request(&args.agent, &args.options)?;
    let open =
        |model| context::project(cli, &context::host(guards, model)?).map_err(anyhow::Error::from);
    let mut project = open(args.options.session_model.as_deref())?;
    let is_main =
        args.agent == "main" && project.registry().agents().named("main").next().is_none();
    // As with `run`, the main agent's `--model` is the session model.
    if is_main && spawn.model.is_some() {
        project = open(spawn.model.as_deref())?;
    }
    ensure!(
        !is_main || spawn.instructions_file.is_none(),
        "the main agent takes no --instructions-file"
    );
    let session = project.session().build();
    let plan = if is_main {
        let plan = session.plan_main(spawn.thinking_level, spawn.output_schema)?;
        session.with_skills(plan, &spawn.skills)?
    } else {
        session.plan(&spawn)?
    };
    for warning in &plan.warnings {
        terminal::warning(warning);
    }
    let mut call = args.call.as_ref().map(|call| session.judge(&plan, call));
    if let Some(call) = &mut call
        && let Some(path) = &plan.path
        && call.source == Some(RuleSource::AgentFile)
    {
        call.source = Some(path.as_str().into());
    }
    let explanation = Explanation {
        hooks: [&project.hooks(), plan.hooks()].concat(),
        plan,
        sandbox: project.sandbox(),
        call,
    };
    terminal::answer(cli, &explanation, &describe(&explanation));
    Ok(Exit::Done)
}

fn describe(explanation: &Explanation) -> String {
    let plan = &explanation.plan;
    let mut rows = Rows::default();
    rows.add_agent(plan);
    rows.add_model(plan);
    rows.add_tools(plan);
    rows.add_restrictions(plan);
    rows.add_checks(plan);
    rows.add_instructions(plan);
    rows.add_hooks(&explanation.hooks);
    rows.add_sandbox(&explanation.sandbox);
    // Whoever asks about a call wants the answer last, and not a page of prompt after it.
    if let Some(call) = &explanation.call {
        rows.add_call(call);
        return rows.lines.join("\n");
    }
    format!(
        "{}\n\n{}\n{}",
        rows.lines.join("\n"),
        styled(BOLD, "system prompt"),
        block(plan.system_prompt.trim_end())
    )
}

/// The lines of an explanation. Each has a title, a value and perhaps a reason.
#[derive(Default)]
struct Rows {
    lines: Vec<String>,
}

impl Rows {
    fn add(&mut self, title: &str, value: impl Display) {
        self.add_with_reason(title, value, "");
    }

    /// Adds a row. An empty reason is left out.
    fn add_with_reason(&mut self, title: &str, value: impl Display, reason: impl Display) {
        let mut line = styled(BOLD, format_args!("{title:9} "));
        line.push_str(&inline(value));
        let reason = inline(reason);
        if !reason.is_empty() {
            line.push_str(&styled(DIM, format_args!("  ({reason})")));
        }
        self.lines.push(line);
    }

    fn add_agent(&mut self, plan: &Plan) {
        match plan.scope {
            Some(scope) => self.add_with_reason("agent", &plan.name, scope),
            None => self.add("agent", &plan.name),
        }
        if let Some(path) = &plan.path {
            self.add("file", path);
        }
        for shadowed in &plan.shadows {
            self.add("shadows", shadowed);
        }
    }

    fn add_checks(&mut self, plan: &Plan) {
        if plan.background {
            self.add("runs", "in the background, unless a call says otherwise");
        }
        for command in &plan.verify {
            self.add("verify", command);
        }
        if let Some(dollars) = plan.max_cost {
            self.add("max_cost", format_args!("${dollars}"));
        }
    }

    fn add_instructions(&mut self, plan: &Plan) {
        for (index, file) in plan.instructions.iter().enumerate() {
            let title = if index == 0 { "follows" } else { "" };
            let reason = match &file.state {
                InstructionsState::Loaded => String::new(),
                InstructionsState::Cut => "cut".into(),
                InstructionsState::OnMatch { paths } => {
                    format!("with {}", depute::text::quoted(paths))
                }
                InstructionsState::LeftOut { reason } => format!("left out: {reason}"),
            };
            self.add_with_reason(title, &file.path, reason);
        }
    }

    fn add_hooks(&mut self, hooks: &[Hook]) {
        for (index, hook) in hooks.iter().enumerate() {
            let title = if index == 0 { "hooks" } else { "" };
            self.add_with_reason(title, hook, &hook.source.file);
        }
    }

    fn add_model(&mut self, plan: &Plan) {
        match &plan.model.value {
            Some(model) => self.add_with_reason("model", model, plan.model.rule),
            None => self.add_with_reason(
                "model",
                "none yet",
                "set a provider's key, or pass --session-model",
            ),
        }
        for fallback in &plan.model.fallbacks {
            self.add_with_reason("", format!("then {fallback}"), "if that is retired");
        }

        let thinking = plan.thinking_level;
        let mut reason = thinking.rule.to_string();
        if let Some(requested) = thinking.requested
            && thinking.value != Some(requested)
        {
            reason.push_str(&format!(" asks for {requested}, which the model lacks"));
        }
        let level = thinking.value.map_or("none", |level| level.as_str());
        self.add_with_reason("thinking", level, reason);

        if let Some(temperature) = plan.temperature {
            self.add_with_reason("temperature", temperature, "if the model takes one");
        }
    }

    fn add_tools(&mut self, plan: &Plan) {
        for (index, grant) in plan.grants.iter().enumerate() {
            let title = if index == 0 { "tools" } else { "" };
            let access = match grant.access {
                Access::Allowed => "allowed",
                Access::Asked => "asked for",
                Access::Absent => "absent",
            };
            self.add_with_reason(title, format!("{:11} {access:9}", grant.tool), grant.rule);
        }
    }

    fn add_restrictions(&mut self, plan: &Plan) {
        if let Some(folders) = &plan.write_paths {
            self.add(
                "writes",
                format!("only in [{}]", depute::text::quoted(folders)),
            );
        }
        let outcome_of_copy = match plan.isolate() {
            Isolate::No => None,
            Isolate::AndApply => Some("merged when it completes"),
            Isolate::AndKeep => Some("kept for `depute apply`"),
        };
        if let Some(outcome) = outcome_of_copy {
            self.add_with_reason("works in", "a private copy", outcome);
        }
        if let Some(turns) = plan.max_turns
            && let Some(timeout) = plan.timeout
        {
            self.add(
                "limits",
                format!("{turns} turns, {} s", timeout.as_secs_f64()),
            );
        }
    }

    fn add_sandbox(&mut self, sandbox: &SandboxReport) {
        let backend = sandbox.backend.as_deref().unwrap_or("none");
        let note = sandbox.note.as_deref().unwrap_or_default();
        self.add_with_reason("sandbox", backend, note);
        for folder in &sandbox.write {
            self.add("", format_args!("may write {folder}"));
        }
        for folder in &sandbox.read {
            self.add("", format_args!("may read {folder}"));
        }
        for reachable in &sandbox.open {
            self.add("", format_args!("does not block: {reachable}"));
        }
    }

    fn add_call(&mut self, call: &Ruling) {
        self.add_with_reason("call", call.verdict, &call.reason);
        if let Some(rule) = &call.rule
            && let Some(source) = &call.source
        {
            self.add_with_reason("rule", rule, source);
        }
    }
}
