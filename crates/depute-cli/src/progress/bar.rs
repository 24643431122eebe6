//! A batch's progress bar.

use depute::{host::BatchProgress, types::Usage};

use super::lines;
use crate::terminal::{dollars, quantity};

pub(super) fn render(batch: &BatchProgress, usage: Usage, columns: usize) -> String {
    let BatchProgress { rows, ended, wait } = batch;
    let width = columns / 4;
    let filled = "█".repeat(width * ended / rows.max(&1));
    let tokens = quantity(usage.tokens());
    let cost = dollars(usage.cost_usd);
    let mut line = format!("{filled:░<width$} {ended}/{rows}, {tokens} tokens, {cost}");
    if let Some(wait) = wait {
        line.push_str(&format!(", {}", lines::wait(&wait.cause, wait.seconds)));
    }
    lines::truncated(&line, columns)
}
