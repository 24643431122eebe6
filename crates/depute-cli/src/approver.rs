//! Shows a question on the terminal, and reads the answer.

use std::{
    io::{self, IsTerminal},
    sync::OnceLock,
};

use depute::{
    host::{Choice, QuestionSubject, QuestionView},
    text::of_json,
    types::Answer,
};
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::{Mutex, mpsc};

use crate::{
    output::Stream,
    progress::{Progress, label},
    terminal::{self, BOLD, YELLOW, inline, styled},
};

pub(crate) struct TerminalApprover<'a> {
    progress: &'a Progress,
    /// One thread reads for all questions, since a read can't be abandoned when its question is withdrawn.
    lines: OnceLock<Mutex<mpsc::UnboundedReceiver<String>>>,
}

impl<'a> TerminalApprover<'a> {
    /// `None` if nobody is there to see a question and answer it.
    pub(crate) fn new(progress: &'a Progress) -> Option<Self> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Self {
            progress,
            lines: OnceLock::new(),
        })
    }

    pub(crate) async fn ask(&self, question: &QuestionView) -> Answer {
        let _paused = self.progress.pause();
        terminal::status(&describe(question));
        Stream::Err.written().await;
        // What was typed before the question was shown is no answer to it.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        let mut lines = self.lines.get_or_init(read_lines).lock().await;
        while lines.try_recv().is_ok() {}
        loop {
            terminal::status(&format!("{} > ", choices(question)));
            let Some(line) = lines.recv().await else {
                return Answer::No(String::new());
            };
            if let Some(answer) = parse_answer(&line, question) {
                return answer;
            }
        }
    }
}

fn read_lines() -> Mutex<mpsc::UnboundedReceiver<String>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    Mutex::new(receiver)
}

/// The answers on offer, with their keys.
pub(crate) fn choices(question: &QuestionView) -> String {
    // The choices about rules have a line of their own in the question.
    let labels = question.choices.iter().filter_map(|choice| match choice {
        Choice::Once => Some("[y] once"),
        Choice::ForThisRun => Some("[a] this same call, for the whole run"),
        Choice::SaveRules => Some("[c/p/s] calls like it"),
        Choice::No => Some("[n] no, or `n MESSAGE` for the agent"),
        Choice::RulesForThisRun | Choice::RulesForThisProject => None,
    });
    labels.collect::<Vec<_>>().join("  ")
}

/// The answer that a typed line gives, if it is one that the question offers.
pub(crate) fn parse_answer(line: &str, question: &QuestionView) -> Option<Answer> {
    let line = line.trim();
    let (word, message) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    let choice = match (word.to_lowercase().as_str(), message) {
        ("y" | "yes" | "once", "") => Choice::Once,
        ("a" | "always", "") => Choice::ForThisRun,
        ("c" | "chat", "") => Choice::RulesForThisRun,
        ("p" | "project", "") => Choice::RulesForThisProject,
        ("s" | "save", "") => Choice::SaveRules,
        ("n" | "no", _) => Choice::No,
        _ => return None,
    };
    let is_offered = question.choices.contains(&choice);
    is_offered.then(|| choice.answer(message.trim()))
}

/// Who asks and why, and then the diff or every argument in full, since that is what is being approved.
pub(crate) fn describe(question: &QuestionView) -> String {
    let mut text = format!(
        "\n{} {} wants to use {}; {}.\n",
        styled(YELLOW, "?"),
        styled(BOLD, label(&question.agent_name, &question.agent)),
        styled(BOLD, inline(&question.tool)),
        inline(&question.reason)
    );
    match &question.subject {
        QuestionSubject::Change { diff, .. } => {
            for line in terminal::diff(diff).lines() {
                text.push_str(&format!("  {line}\n"));
            }
        }
        QuestionSubject::Call(arguments) => {
            for (name, value) in arguments {
                let value = of_json(value).replace('\n', "\n  | ");
                text.push_str(&format!("  {}: {value}\n", inline(name)));
            }
        }
    }
    if !question.rules.is_empty() {
        let rules: Vec<_> = question
            .rules
            .iter()
            .map(|rule| styled(BOLD, inline(rule)))
            .collect();
        text.push_str(&format!(
            "  These would allow {}:\n  [c] for this chat or run  [p] for this project  [s] save the rule for all your projects\n",
            rules.join(" and ")
        ));
    }
    text
}
