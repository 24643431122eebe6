use anyhow::{Context, Result, bail};
use depute::cases::{self, CaseResult, CaseStatus, Mode, Options, Results, Suite};
use serde_json::json;

use crate::{
    Exit,
    args::{Cli, TestArgs},
    context, running,
    terminal::{self, DIM, GREEN, RED, block, count, dollars, inline, styled},
};

pub(crate) fn test(cli: &Cli, args: &TestArgs) -> Result<Exit> {
    // Models that are compared have one judge, which is none of them if there is another.
    let mut host = context::host(
        &args.guards,
        args.models
            .first()
            .filter(|_| args.models.len() == 1)
            .map(String::as_str),
    )?;
    if host.session_model().is_none() && args.models.len() > 1 {
        host = context::host(&args.guards, Some(&args.models[0]))?;
    }
    let project = context::project(cli, &host)?;
    if let Some(run) = &args.from {
        let [name] = &args.names[..] else {
            bail!("--from takes a run, and then one name for its case")
        };
        let path = cases::from_run(&project, run, name)?;
        let text = format!(
            "Made {path} and its recording. Add what the answer must say, then run `depute test {name}`."
        );
        terminal::answer(cli, &json!({"path": path}), &inline(text));
        return Ok(Exit::Done);
    }
    let (suite, mut options) = (Suite::load(project, &args.names)?, Options::default());
    options.mode = match (args.live, args.record) {
        (true, _) => Mode::Live,
        (_, true) => Mode::Record,
        _ => Mode::Replay,
    };
    (options.models, options.judge_model) = (args.models.clone(), args.judge_model.clone());
    (options.trials, options.read_only) = (args.trials, args.guards.read_only);
    let (cancel, compares) = (options.cancel.clone(), args.models.len() > 1);
    let show = |case: &CaseResult| {
        if !cli.json && (!cli.quiet || case.status != CaseStatus::Passed) {
            terminal::print(&describe(case, compares));
        }
    };
    let results = running::until_signalled(&cancel, suite.run(options, show))??;
    terminal::answer(cli, &results, &summary(&results, compares));
    if let Some(path) = &args.junit {
        path.parent().map(std::fs::create_dir_all);
        std::fs::write(path, results.junit())
            .with_context(|| format!("{path} can't be written"))?;
    }
    Ok(match (cancel.is_cancelled(), results.passed) {
        (true, _) => Exit::Interrupted,
        (_, true) => Exit::Done,
        _ => Exit::Incomplete,
    })
}

fn describe(case: &CaseResult, names_model: bool) -> String {
    let status = styled(
        if case.status == CaseStatus::Passed {
            GREEN
        } else {
            RED
        },
        format_args!("{:10}", case.status.to_string()),
    );
    let notes = [
        case.model.clone().filter(|_| names_model).map(inline),
        (case.trials > 1).then(|| format!("{} of {}", case.passes, case.trials)),
        case.recorded.then(|| "recorded".into()),
    ];
    let notes = String::from_iter(
        notes
            .into_iter()
            .flatten()
            .map(|note| styled(DIM, format_args!("  {note}"))),
    );
    let failures = case.failures().map(|it| {
        format!(
            "\n    {}\n      {}",
            inline(&it.check),
            block(it.detail.trim()).replace('\n', "\n      ")
        )
    });
    let transcript = case.run.iter().map(|run| {
        format!(
            "\n    `depute runs {} --full` shows the transcript",
            inline(run)
        )
    });
    format!(
        "{status} {}{notes}{}",
        inline(&case.name),
        String::from_iter(failures.chain(transcript))
    )
}

fn summary(results: &Results, compares: bool) -> String {
    let passed = results
        .cases
        .iter()
        .filter(|case| case.status == CaseStatus::Passed)
        .count();
    let usage: depute::types::Usage = results.cases.iter().map(|case| case.usage).sum();
    let cost = usage.cost_usd.map_or_else(
        || format!("{} tokens", terminal::quantity(usage.tokens())),
        |cost| dollars(Some(cost)),
    );
    let total = format!(
        "\n{passed} of {} passed, for {cost}.",
        count(results.cases.len(), "case")
    );
    if !compares {
        return total;
    }
    let row = |it: cases::ModelResult| {
        [
            inline(it.model),
            format!("{} of {}", it.passes, it.trials),
            dollars(it.cost),
            format!("{:.1} s", it.seconds),
        ]
    };
    let table = terminal::table(
        ["MODEL", "PASSES", "COST", "TIME"],
        &Vec::from_iter(results.models().into_iter().map(row)),
    );
    format!("{total}\n\n{table}\n\n{}", block(results.advice()))
}
