//! The line that ends each turn of a chat.

use std::time::Duration;

use depute::{
    Report, Status,
    types::{IsolationState, Usage},
};

use crate::{
    progress::lines,
    terminal::{DIM, dollars, inline, quantity, styled},
};

/// What the whole chat has used.
pub(super) struct Totals {
    pub(super) before_turn: Usage,
    pub(super) after_turn: Usage,
}

/// What a turn took, beside what the whole chat has.
pub(super) fn line(
    status: Status,
    totals: Totals,
    time: Duration,
    window_used: Option<f64>,
) -> String {
    let mut figures = format!(
        "{:.1} s, {}",
        time.as_secs_f64(),
        spending(totals.after_turn, totals.before_turn)
    );
    if let Some(share) = window_used {
        figures.push_str(&format!(", window {:.0}%", share * 100.0));
    }
    let figures = styled(DIM, figures);
    if status == Status::Completed {
        figures
    } else {
        format!("{} {figures}", lines::status(status))
    }
}

/// A line for each file that the turn has merged into the project, as `/apply` does.
pub(super) fn applied_files(report: &Report) -> String {
    let state = report.isolation.as_ref().map(|isolation| isolation.state);
    if state != Some(IsolationState::Applied) {
        return String::new();
    }
    let files = report.changed_files.iter();
    files
        .map(|path| format!("Applied {}\n", inline(path)))
        .collect()
}

/// The cost, or the tokens if that isn't known.
fn spending(total: Usage, before: Usage) -> String {
    match total.cost_usd {
        Some(cost) => {
            let of_turn = cost - before.cost_usd.unwrap_or(0.0);
            format!("{}, {} in all", dollars(Some(of_turn)), dollars(Some(cost)))
        }
        None => {
            let of_turn = total.tokens().saturating_sub(before.tokens());
            format!(
                "{} tokens, {} in all",
                quantity(of_turn),
                quantity(total.tokens())
            )
        }
    }
}
