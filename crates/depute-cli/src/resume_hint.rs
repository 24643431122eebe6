//! Words the command that continues a run.

use depute::{Report, Status};

use crate::{
    args::{Cli, GuardArgs},
    context, terminal,
};

/// Whether the agent stopped at the `max_cost` of its file, and not at a budget that a flag could raise.
pub(crate) fn is_at_own_cap(guards: &GuardArgs, report: &Report) -> bool {
    report.status == Status::Budget
        && context::settings(guards).is_ok_and(|(_, settings)| {
            let limits = settings.limits;
            let has_cost_left = |limit| report.usage.cost_usd.is_some_and(|cost| cost < limit);
            let used = report.usage.tokens();
            let has_tokens_left = limits.max_tokens.is_none_or(|limit| used < limit.get());
            has_tokens_left && limits.max_cost.is_none_or(has_cost_left)
        })
}

/// The id and the flags that resume a run as it began, with more of any budget that it has used up.
pub(crate) fn resume_arguments(cli: &Cli, guards: &GuardArgs, report: &Report) -> String {
    let limits = context::settings(guards)
        .map(|(_, settings)| settings.limits)
        .unwrap_or_default();
    let guards = guards.with_raised_budgets(&report.usage, &limits);
    terminal::inline(&report.id) + &resume_flags(cli, &guards)
}

/// The flags that a resume must be given again, each after a space.
pub(crate) fn resume_flags(cli: &Cli, guards: &GuardArgs) -> String {
    let mut flags = String::new();
    if let Some(folder) = &cli.project
        && let Ok(folder) = shlex::try_quote(folder.as_str())
    {
        flags = format!(" --project {folder}");
    }
    terminal::inline(flags + &guards.as_flags())
}
