//! `depute test`: runs the agents' test cases.

use std::fs;

use anyhow::{Context, Result, bail};
use camino::Utf8Path;
use depute::{
    Host, Project,
    cases::{self, CaseResult, CaseStatus, Mode, ModelResult, Options, Results, Suite},
    types::Usage,
};
use serde_json::json;

use crate::{
    Exit,
    args::{Cli, TestArgs},
    context, running,
    terminal::{self, DIM, GREEN, RED, block, count, dollars, inline, quantity, styled},
};

pub(crate) fn test(cli: &Cli, args: &TestArgs) -> Result<Exit> {
    let project = context::project(cli, &load_host(args)?)?;
    if let Some(run) = &args.from {
        return make_case(cli, &project, run, &args.names);
    }
    let suite = Suite::load(project, &args.names)?;
    let options = options(args);
    let cancel = options.cancel.clone();
    let compares_models = args.models.len() > 1;
    let print_case = |case: &CaseResult| {
        let is_hidden = cli.json || (cli.quiet && case.status == CaseStatus::Passed);
        if !is_hidden {
            terminal::print(&describe(case, compares_models));
        }
    };
    let results = running::until_signalled(&cancel, suite.run(options, print_case))??;

    let mut text = totals(&results);
    if compares_models {
        text.push_str(&comparison(&results));
    }
    terminal::answer(cli, &results, &text);
    if let Some(path) = &args.junit {
        write_junit(path, &results)?;
    }
    Ok(if cancel.is_cancelled() {
        Exit::Interrupted
    } else if results.passed {
        Exit::Done
    } else {
        Exit::Incomplete
    })
}

/// Loads the host, whose session model is also the default judge.
///
/// Models that are compared share one judge. That is the user's usual session model, or else the first of them.
fn load_host(args: &TestArgs) -> Result<Host> {
    let first_model = args.models.first().map(String::as_str);
    if args.models.len() > 1 {
        let usual = context::host(&args.guards, None)?;
        if usual.session_model().is_some() {
            return Ok(usual);
        }
    }
    Ok(context::host(&args.guards, first_model)?)
}

/// `--from`: makes a case and its recording from a recorded run.
fn make_case(cli: &Cli, project: &Project, run: &str, names: &[String]) -> Result<Exit> {
    let [name] = names else {
        bail!("--from takes a run, and then one name for its case")
    };
    let path = cases::from_run(project, run, name)?;
    let text = format!(
        "Made {path} and its recording, which replays. Add what the answer must say, then run `depute test {name}`."
    );
    terminal::answer(cli, &json!({"path": path}), &inline(text));
    Ok(Exit::Done)
}

fn options(args: &TestArgs) -> Options {
    let mut options = Options::default();
    options.mode = if args.live {
        Mode::Live
    } else if args.record {
        Mode::Record
    } else {
        Mode::Replay
    };
    options.models = args.models.clone();
    options.judge_model = args.judge_model.clone();
    options.trials = args.trials;
    options.read_only = args.guards.read_only;
    options
}

fn write_junit(path: &Utf8Path, results: &Results) -> Result<()> {
    if let Some(folder) = path.parent() {
        // If this fails, so does the write, which reports it.
        let _ = fs::create_dir_all(folder);
    }
    fs::write(path, results.junit()).with_context(|| format!("{path} can't be written"))
}

fn describe(case: &CaseResult, with_model: bool) -> String {
    let colour = if case.status == CaseStatus::Passed {
        GREEN
    } else {
        RED
    };
    let status = styled(colour, format_args!("{:10}", case.status.to_string()));
    let mut text = format!("{status} {}", inline(&case.name));

    let mut add_note = |note: &str| text.push_str(&styled(DIM, format_args!("  {note}")));
    if with_model && let Some(model) = &case.model {
        add_note(&inline(model));
    }
    if case.trials > 1 {
        add_note(&format!("{} of {}", case.passes, case.trials));
    }
    if case.recorded {
        add_note("recorded");
    }

    for failure in case.failures() {
        let detail = block(failure.detail.trim()).replace('\n', "\n      ");
        text.push_str(&format!("\n    {}\n      {detail}", inline(&failure.check)));
    }
    if let Some(run) = &case.run {
        let run = inline(run);
        text.push_str(&format!(
            "\n    `depute runs {run} --full` shows the transcript"
        ));
    }
    text
}

fn totals(results: &Results) -> String {
    let cases = &results.cases;
    let passed = cases
        .iter()
        .filter(|case| case.status == CaseStatus::Passed)
        .count();
    let usage: Usage = cases.iter().map(|case| case.usage).sum();
    let cost = if usage.cost_usd.is_some() {
        dollars(usage.cost_usd)
    } else {
        format!("{} tokens", quantity(usage.tokens()))
    };
    format!(
        "\n{passed} of {} passed, for {cost}.",
        count(cases.len(), "case")
    )
}

fn comparison(results: &Results) -> String {
    let rows: Vec<_> = results.models().into_iter().map(model_row).collect();
    let table = terminal::table(["MODEL", "PASSES", "COST", "TIME"], &rows);
    format!("\n\n{table}\n\n{}", block(results.advice()))
}

fn model_row(result: ModelResult) -> [String; 4] {
    [
        inline(result.model),
        format!("{} of {}", result.passes, result.trials),
        dollars(result.cost),
        format!("{:.1} s", result.seconds),
    ]
}
