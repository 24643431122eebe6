use anyhow::{Result, ensure};
use depute::{
    Plan,
    host::SandboxReport,
    policy::{Access, Ruling},
    types::{Isolate, RuleSource},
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
    // As for `run`, its model is the session's.
    if is_main && spawn.model.is_some() {
        project = open(spawn.model.as_deref())?;
    }
    ensure!(
        !is_main || spawn.instructions_file.is_none(),
        "the main agent takes no --instructions-file"
    );
    let session = project.session().build();
    let plan = match is_main {
        true => session.with_skills(
            session.plan_main(spawn.thinking_level, spawn.output_schema)?,
            &spawn.skills,
        )?,
        false => session.plan(&spawn)?,
    };
    plan.warnings
        .iter()
        .for_each(|warning| terminal::warning(warning));
    let mut call = args.call.as_ref().map(|call| session.judge(&plan, call));
    let source = call
        .as_mut()
        .and_then(|call| call.source.as_mut())
        .filter(|it| **it == RuleSource::AgentFile);
    if let Some((source, path)) = source.zip(plan.path.as_ref()) {
        *source = path.as_str().into();
    }
    let explanation = Explanation {
        plan,
        sandbox: project.sandbox(),
        call,
    };
    terminal::answer(cli, &explanation, &describe(&explanation));
    Ok(Exit::Done)
}

fn describe(
    Explanation {
        plan,
        sandbox,
        call,
    }: &Explanation,
) -> String {
    let mut lines = Vec::new();
    let mut row = |title: &str, value: String, why: String| {
        let why = if why.is_empty() {
            why
        } else {
            styled(DIM, format_args!("  ({})", inline(why)))
        };
        lines.push(format!(
            "{}{}{why}",
            styled(BOLD, format_args!("{title:9} ")),
            inline(value)
        ));
    };
    row(
        "agent",
        plan.name.clone(),
        plan.scope
            .map(|scope| scope.to_string())
            .unwrap_or_default(),
    );
    plan.path
        .iter()
        .for_each(|path| row("file", path.to_string(), String::new()));
    plan.shadows
        .iter()
        .for_each(|place| row("shadows", place.clone(), String::new()));
    match &plan.model.value {
        Some(model) => row("model", model.to_string(), plan.model.rule.to_string()),
        None => row(
            "model",
            "none yet".into(),
            "set a provider's key, or pass --session-model".into(),
        ),
    }
    plan.model
        .fallbacks
        .iter()
        .for_each(|model| row("", format!("then {model}"), "if that is retired".into()));
    let thinking = plan.thinking_level;
    let moved = thinking
        .requested
        .filter(|_| thinking.requested != thinking.value);
    let moved = moved
        .map(|level| format!(" asks for {level}, which the model lacks"))
        .unwrap_or_default();
    row(
        "thinking",
        thinking.value.map_or("none", |level| level.as_str()).into(),
        format!("{}{moved}", thinking.rule),
    );
    plan.temperature.iter().for_each(|it| {
        row(
            "temperature",
            it.to_string(),
            "if the model takes one".into(),
        )
    });
    for (index, grant) in plan.grants.iter().enumerate() {
        let access = match grant.access {
            Access::Allowed => "allowed",
            Access::Asked => "asked for",
            Access::Absent => "absent",
        };
        row(
            if index == 0 { "tools" } else { "" },
            format!("{:11} {access:9}", grant.tool),
            grant.rule.to_string(),
        );
    }
    if let Some(folders) = &plan.write_paths {
        row(
            "writes",
            format!("only in [{}]", depute::text::quoted(folders)),
            String::new(),
        );
    }
    match plan.isolate() {
        Isolate::No => {}
        Isolate::AndApply => row(
            "works in",
            "a private copy".into(),
            "merged when it completes".into(),
        ),
        Isolate::AndKeep => row(
            "works in",
            "a private copy".into(),
            "kept for `depute apply`".into(),
        ),
    }
    if let Some((turns, time)) = plan.max_turns.zip(plan.timeout) {
        row(
            "limits",
            format!("{turns} turns, {} s", time.as_secs_f64()),
            String::new(),
        );
    }
    row(
        "sandbox",
        sandbox.backend.clone().unwrap_or("none".into()),
        sandbox.note.clone().unwrap_or_default(),
    );
    for (index, gap) in sandbox.open.iter().enumerate() {
        row(
            if index == 0 { "open" } else { "" },
            gap.clone(),
            String::new(),
        );
    }
    // Whoever asks about a call wants the answer last, and not a page of prompt after it.
    if let Some(call) = call {
        row("call", call.verdict.to_string(), call.reason.clone());
        if let Some((rule, source)) = call.rule.clone().zip(call.source.clone()) {
            row("rule", rule, source.to_string());
        }
        return lines.join("\n");
    }
    format!(
        "{}\n\n{}\n{}",
        lines.join("\n"),
        styled(BOLD, "system prompt"),
        block(plan.system_prompt.trim_end())
    )
}
