//! The line that ends each turn of a chat.

use std::time::Duration;

use depute::{Report, Status, types::Usage};

use crate::{
    progress::lines,
    terminal::{DIM, dollars, quantity, styled},
};

/// What a turn took, beside what the whole chat has. `before` is what had been used when the turn began.
pub(super) fn line(
    report: &Report,
    before: Usage,
    time: Duration,
    window_used: Option<f64>,
) -> String {
    let mut figures = format!(
        "{:.1} s, {}",
        time.as_secs_f64(),
        spending(report.usage, before)
    );
    if let Some(share) = window_used {
        figures.push_str(&format!(", window {:.0}%", share * 100.0));
    }
    let figures = styled(DIM, figures);
    if report.status == Status::Completed {
        figures
    } else {
        format!("{} {figures}", lines::status(report.status))
    }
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
