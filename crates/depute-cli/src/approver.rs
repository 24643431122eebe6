//! Asks the person at the terminal.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, OnceLock},
};

use depute::{
    text::of_json,
    types::{Answer, Approver, BoxFuture, Question},
};
use tokio::sync::{Mutex, mpsc};

use crate::{
    output::Stream,
    progress::{Progress, label},
    terminal::{self, BOLD, YELLOW, inline, styled},
};

const YES: &str = "[y] once  [a] this same call, for the whole run";
const NO: &str = "[n] no, or `n MESSAGE` for the agent";

pub(crate) struct TerminalApprover {
    progress: Arc<Progress>,
    /// One thread reads for all questions, since a read can't be taken back when its question is.
    lines: OnceLock<Mutex<mpsc::UnboundedReceiver<String>>>,
}

impl TerminalApprover {
    /// `None` if nobody is there to see a question and answer it.
    pub(crate) fn new(progress: Arc<Progress>) -> Option<Self> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Self {
            progress,
            lines: OnceLock::new(),
        })
    }
}

fn read_lines() -> Mutex<mpsc::UnboundedReceiver<String>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    Mutex::new(receiver)
}

impl Approver for TerminalApprover {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let _held = self.progress.hold();
            terminal::status(&describe(question));
            Stream::Err.written().await;
            // What was typed before the question was shown is no answer to it.
            let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
            let mut lines = self.lines.get_or_init(read_lines).lock().await;
            while lines.try_recv().is_ok() {}
            loop {
                terminal::status(&format!("{} > ", choices(question)));
                let Some(line) = lines.recv().await else {
                    return Answer::No(String::new());
                };
                if let Some(answer) = answer(&line, question) {
                    return answer;
                }
            }
        })
    }
}

pub(crate) fn choices(question: &Question) -> String {
    format!(
        "{YES}{}  {NO}",
        if question.rules.is_empty() {
            ""
        } else {
            "  [s] save the rule"
        }
    )
}

pub(crate) fn answer(line: &str, question: &Question) -> Option<Answer> {
    let (word, message) = line
        .trim()
        .split_once([' ', ',', ':'])
        .unwrap_or((line.trim(), ""));
    match (word.to_lowercase().as_str(), message) {
        ("y" | "yes" | "once", "") => Some(Answer::Once),
        ("a" | "always", "") => Some(Answer::ForThisRun),
        ("s" | "save", "") if !question.rules.is_empty() => Some(Answer::SaveRules),
        ("n" | "no", _) => Some(Answer::No(message.trim().to_owned())),
        _ => None,
    }
}

/// The diff, or else every argument, in full, since that is what is being approved.
pub(crate) fn describe(question: &Question) -> String {
    let (who, tool) = (
        label(&question.agent, &question.run),
        inline(&question.tool),
    );
    let mut text = format!(
        "\n{} {} wants to use {}; {}.\n",
        styled(YELLOW, "?"),
        styled(BOLD, who),
        styled(BOLD, tool),
        inline(&question.reason)
    );
    if let Some(diff) = &question.diff {
        return text
            + &String::from_iter(
                terminal::diff(diff)
                    .lines()
                    .map(|line| format!("  {line}\n")),
            );
    }
    for (name, value) in question.arguments.as_object().into_iter().flatten() {
        let value = of_json(value);
        text.push_str(&format!(
            "  {}: {}\n",
            inline(name),
            value.replace('\n', "\n  | ")
        ));
    }
    for rule in &question.rules {
        text.push_str(&format!(
            "  [s] would allow {} in all your projects\n",
            styled(BOLD, inline(rule))
        ));
    }
    text
}
