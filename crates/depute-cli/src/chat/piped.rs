//! A chat's input, where that is no terminal.

use std::{
    io::{self, BufRead, Read},
    sync::Arc,
};

use anyhow::{Result, ensure};
use depute::{
    RunHandle,
    host::{Interjection, Interjections, Response},
    types::{Event, EventKind, Observer, WaitCause},
};
use serde_json::json;
use tokio::sync::{Notify, mpsc};

use super::responses;
use crate::{answer::render_answer, args::Cli, terminal};

const MAX_LINE_BYTES: u64 = 8 << 20;

pub(super) enum Line {
    Text(String),
    /// A line that isn't UTF-8, or has a zero byte.
    Binary,
    End,
}

/// The lines of standard input. A thread reads one ahead, so that a line can be taken during a turn.
pub(super) struct PipedInput {
    lines: mpsc::Receiver<Result<Line>>,
    /// A line that has been received, and not taken.
    next: Option<Result<Line>>,
    /// Whether a line that was taken during a turn has failed.
    pub(super) has_failed: bool,
}

impl PipedInput {
    pub(super) fn start() -> io::Result<Self> {
        let (sender, lines) = mpsc::channel(1);
        std::thread::Builder::new().spawn(move || {
            loop {
                let line = read_line();
                let is_last = matches!(line, Ok(Line::End) | Err(_));
                if sender.blocking_send(line).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self {
            lines,
            next: None,
            has_failed: false,
        })
    }

    /// Waits for the next line, between two turns.
    pub(super) fn next_line(&mut self) -> Result<Line> {
        self.next
            .take()
            .or_else(|| self.lines.blocking_recv())
            .unwrap_or(Ok(Line::End))
    }

    /// Takes lines during a turn, and never returns.
    ///
    /// A script's lines are all there at once, and each is meant for the time after the answer to the one before. So a
    /// line is taken once the agent has answered and only its background children are left. Steering is also taken while
    /// the agent waits for a child.
    pub(super) async fn interject<T>(
        &mut self,
        cli: &Cli,
        run: &RunHandle,
        turn: &Interjections,
        watcher: &TurnWatcher,
    ) -> T {
        loop {
            if self.next.is_none() {
                self.next = self.lines.recv().await;
            }
            let Some(Ok(Line::Text(line))) = &self.next else {
                break;
            };
            let is_steering = turn.is_steering(line);
            let waits_for_child = || {
                run.agents()
                    .iter()
                    .any(|agent| agent.parent == run.id() && !agent.is_background)
            };
            while !(turn.is_idle() || (is_steering && waits_for_child())) {
                watcher.has_changed.notified().await;
            }
            match turn.take(line) {
                Ok(Interjection::Sent) => {}
                // The line stays, for the time after the turn.
                Ok(Interjection::Later | Interjection::Answered(Response::End)) => break,
                Ok(Interjection::Answered(response)) => responses::print(cli, response),
                Ok(_) => break,
                Err(error) => {
                    self.has_failed = true;
                    terminal::fail(cli, &error.into());
                }
            }
            self.next = None;
        }
        std::future::pending().await
    }
}

/// Prints each answer that the agent gives before its turn's last, and wakes the reader of lines.
pub(super) struct TurnWatcher {
    run: RunHandle,
    wants_json: bool,
    is_printed: bool,
    has_changed: Notify,
}

impl TurnWatcher {
    pub(super) fn new(cli: &Cli, run: RunHandle) -> Arc<Self> {
        Arc::new(Self {
            run,
            wants_json: cli.json,
            // The events have the text already.
            is_printed: !cli.events,
            has_changed: Notify::new(),
        })
    }

    fn print_answer(&self) {
        let answer = self
            .run
            .view()
            .read()
            .turn
            .as_ref()
            .map(|turn| turn.reply.clone());
        let Some(answer) = answer.filter(|answer| self.is_printed && !answer.trim().is_empty())
        else {
            return;
        };
        if self.wants_json {
            terminal::print_json(&json!({"type": "answer", "answer": answer}));
        } else {
            terminal::print(&render_answer(&answer));
        }
    }
}

impl Observer for TurnWatcher {
    fn observe(&self, event: &Event) {
        match &event.kind {
            EventKind::Waiting {
                cause: WaitCause::Children,
                ..
            } if event.parent.is_none() => {
                self.print_answer();
                self.has_changed.notify_one();
            }
            EventKind::Started { .. } => self.has_changed.notify_one(),
            _ => {}
        }
    }
}

/// The next line of standard input that isn't blank.
fn read_line() -> Result<Line> {
    loop {
        let mut bytes = Vec::new();
        let mut input = io::stdin().lock().take(MAX_LINE_BYTES + 1);
        if input.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(Line::End);
        }
        ensure!(
            bytes.len() as u64 <= MAX_LINE_BYTES,
            "a line of standard input is longer than the limit of 8 MiB"
        );
        let line = match str::from_utf8(&bytes) {
            Ok(line) if !line.contains('\0') => line.trim_start_matches('\u{feff}').trim(),
            _ => return Ok(Line::Binary),
        };
        if !line.is_empty() {
            return Ok(Line::Text(line.into()));
        }
    }
}
