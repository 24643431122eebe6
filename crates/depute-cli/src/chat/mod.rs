//! `chat`: draws a [`Conversation`], on a terminal or a line at a time.

mod editor;
mod keys;
mod listener;

use std::{
    collections::{HashSet, VecDeque},
    io::{self, BufRead, IsTerminal, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use depute::{
    Conversation, Report, Status,
    host::{Opening, Response},
    runtime::Run,
    types::{Cancel, RunId, Usage},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Runtime;

use self::{
    editor::{Editor, Modes},
    listener::Listener,
};
use crate::{
    Exit,
    args::{ChatArgs, Cli},
    commands::run::{self, resume_flags},
    context, input, markdown,
    output::{self, Stream},
    progress::{Progress, lines},
    running, signals,
    terminal::{self, DIM, block, dollars, inline, styled},
};

const MAX_LINE_BYTES: u64 = 8 << 20;

/// All that must be let go however the process ends. A signal's thread takes it if the chat is waiting for input.
struct Held {
    conversation: Conversation,
    runtime: Runtime,
    modes: Option<Modes>,
    /// What follows the id in the command that comes back.
    flags: String,
}

struct Chat<'a> {
    cli: &'a Cli,
    held: Arc<Mutex<Option<Held>>>,
    /// The switch of the turn that is running.
    turn: Arc<Mutex<Option<Cancel>>>,
    /// Inputs that came before they could be taken.
    waiting: VecDeque<String>,
    /// Those that were not taken, since the turn before them did not complete.
    set_aside: Vec<String>,
    /// What the editor starts with.
    draft: String,
    /// What has been said of kept changes.
    notices: HashSet<String>,
    has_failed: bool,
    /// The latest run, and what all of its turns have used.
    spent: Option<(RunId, Usage)>,
}

pub(crate) fn chat(cli: &Cli, args: &ChatArgs) -> Result<Exit> {
    let (options, read_only) = (&args.options, args.options.guards.read_only);
    let host = context::host(&options.guards, options.model.as_deref())?;
    let project = context::project(cli, &host)?;
    let mut opening = Opening::default().session(move |session| session.read_only(read_only));
    (opening.agent, opening.skills) = (args.agent.clone(), options.skills.clone());
    (opening.thinking_level, opening.output_schema) =
        (options.thinking_level, input::schema(&options.schema)?);
    opening.model = options
        .model
        .clone()
        .filter(|_| args.agent.is_some() || args.resume.is_some());
    let conversation = match &args.resume {
        Some(id) => Conversation::resume(
            project.clone(),
            opening,
            id,
            if cli.project.is_some() {
                depute::journal::OtherProjects::Adopt
            } else {
                depute::journal::OtherProjects::Refuse
            },
        )?,
        None => Conversation::new(project.clone(), opening)?,
    };
    let is_live = io::stdin().is_terminal() && Progress::can_be_live(cli) && !cli.json;
    let mut editor = is_live
        .then(|| {
            Editor::new(
                conversation.completions(),
                host.environment().history_file(),
            )
        })
        .transpose()?;
    drop((project, host));
    if is_live {
        greet(&conversation)?;
    }
    let spent = conversation
        .report()?
        .map(|report| (report.id, report.usage));
    let (modes, flags) = (
        is_live.then(Modes::take).transpose()?,
        resume_flags(cli, &options.guards),
    );
    let held = Arc::new(Mutex::new(Some(Held {
        conversation,
        runtime: running::runtime()?,
        modes,
        flags,
    })));
    let waiting = args.prompt.iter().cloned().collect();
    let mut chat = Chat {
        cli,
        held,
        turn: Arc::default(),
        waiting,
        set_aside: Vec::new(),
        draft: String::new(),
        notices: HashSet::new(),
        has_failed: false,
        spent,
    };
    let outcome = chat
        .hear_signals(is_live)
        .map_err(Into::into)
        .and_then(|()| chat.converse(editor.as_mut()));
    chat.held
        .lock()
        .take()
        .into_iter()
        .for_each(|held| held.leave(cli.quiet));
    outcome.map(|()| match (signals::first(), chat.has_failed && !is_live) {
        (Some(_), _) => Exit::Interrupted,
        (None, true) => Exit::Incomplete,
        (None, false) => Exit::Done,
    })
}

fn greet(conversation: &Conversation) -> Result<()> {
    let keys = "/help lists the commands. Tab completes, Alt-Enter adds a line, Ctrl-D leaves.";
    terminal::status(&format!(
        "{}\n{}\n",
        styled(DIM, inline(conversation.model()?)),
        styled(DIM, keys)
    ));
    let answer = conversation
        .report()?
        .map(|report| markdown::render(&report.answer))
        .filter(|it| !it.is_empty());
    answer
        .into_iter()
        .for_each(|answer| terminal::status(&format!("\n{answer}\n")));
    Ok(())
}

impl Held {
    fn leave(self, is_quiet: bool) {
        let Self {
            conversation,
            runtime,
            modes,
            flags,
        } = self;
        drop(modes);
        if let Some(id) = conversation.id().filter(|_| !is_quiet) {
            terminal::status(&format!(
                "To come back: depute chat --resume {}{flags}\n",
                inline(id)
            ));
        }
        drop((runtime.enter(), conversation));
        running::shut_down(runtime);
    }
}

impl Chat<'_> {
    /// On a terminal SIGINT ends only the turn. Any other signal ends the chat.
    fn hear_signals(&self, is_live: bool) -> io::Result<()> {
        let (held, turn, is_quiet) = (self.held.clone(), self.turn.clone(), self.cli.quiet);
        signals::hear(move |is_interrupt| {
            if !(is_interrupt && is_live) {
                signals::note();
            }
            let turn = turn.lock();
            match &*turn {
                Some(cancel) => cancel.cancel(),
                None if signals::first().is_some() => {
                    // The main thread is in a read that nothing ends.
                    let mut held = held.lock();
                    Stream::Err.send(if is_live { "\n".into() } else { String::new() });
                    held.take()
                        .into_iter()
                        .for_each(|held| held.leave(is_quiet));
                    output::flush();
                    std::process::exit(Exit::Interrupted as i32);
                }
                None => {}
            }
        })
    }

    fn converse(&mut self, mut editor: Option<&mut Editor>) -> Result<()> {
        output::detach();
        while signals::first().is_none() && output::is_open() {
            let input = match (self.waiting.pop_front(), &mut editor) {
                (Some(input), _) => Some(input),
                (None, Some(editor)) => {
                    for line in self.set_aside.drain(..) {
                        let note =
                            format!("Not sent; Up recalls it: {}", inline(editor.remember(line)));
                        terminal::status(&(styled(DIM, note) + "\n"));
                    }
                    terminal::status("\n");
                    editor.read(&std::mem::take(&mut self.draft))?
                }
                (None, None) => match next_line()? {
                    Some(None) => {
                        self.fail(&anyhow!(
                            "a line of standard input is not UTF-8 text, and was not sent"
                        ));
                        continue;
                    }
                    line => line.flatten(),
                },
            };
            let Some(input) = input else { break };
            let cancel = Cancel::new();
            *self.turn.lock() = Some(cancel.clone());
            let held = self.held.clone();
            let goes_on = held
                .lock()
                .as_mut()
                .map(|held| self.take(held, &input, cancel));
            *self.turn.lock() = None;
            match goes_on {
                Some(Ok(true)) => {}
                Some(Ok(false)) | None => break,
                Some(Err(error)) => self.fail(&error),
            }
        }
        Ok(())
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.has_failed = true;
        terminal::fail(self.cli, error);
    }

    /// Says whether the chat goes on.
    fn take(&mut self, held: &mut Held, input: &str, cancel: Cancel) -> Result<bool> {
        let is_for_programs = self.cli.json || self.cli.events;
        match held.conversation.take(input)? {
            Response::Turn(run) => {
                let before = self
                    .spent
                    .take()
                    .filter(|(id, _)| id == run.id())
                    .map(|(_, usage)| usage);
                self.run(held, *run, cancel, before.unwrap_or_default())?;
            }
            Response::Text(text) if is_for_programs => {
                terminal::print_json(&json!({"type": "notice", "text": text}))
            }
            Response::Text(text) => terminal::print(&block(text)),
            Response::Diffs(diffs) if is_for_programs => {
                terminal::print_json(&json!({"type": "diffs", "diffs": diffs}))
            }
            Response::Diffs(diffs) => terminal::print(&terminal::diff(&String::from_iter(
                diffs.into_iter().map(|it| it.diff),
            ))),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn run(&mut self, held: &Held, mut run: Run, cancel: Cancel, before: Usage) -> Result<()> {
        let (started, is_live, inbox) = (
            Instant::now(),
            held.modes.is_some(),
            held.conversation.inbox(),
        );
        let progress = if is_live {
            Progress::of_turn(self.cli)
        } else {
            Progress::start(self.cli, None)
        };
        Stream::Err.send(if is_live {
            editor::PASTE_ON.into()
        } else {
            String::new()
        });
        let listening = is_live
            .then(|| {
                Listener::start(
                    progress.clone(),
                    cancel.clone(),
                    inbox.clone(),
                    std::mem::take(&mut self.draft),
                )
            })
            .transpose()?;
        run = run.observer(progress.clone()).cancel_on(cancel);
        run = listening
            .iter()
            .fold(run, |run, it| run.approver(it.approver()));
        if self.cli.events {
            run = run.observer(Arc::new(running::print_event));
        }
        let report = held.runtime.block_on(run.finish());
        self.spent = Some((report.id.clone(), report.usage));
        let (commands, draft) = listening.map(|it| it.end()).unwrap_or_default();
        progress.finish();
        if !(is_live && io::stdout().is_terminal()) {
            run::print(self.cli, &report);
        }
        depute::runtime::notices::of_report(&report)
            .into_iter()
            .filter(|it| self.notices.insert(it.clone()))
            .for_each(|notice| terminal::warning(&notice));
        if !self.cli.quiet {
            terminal::status(
                &(summary(
                    &report,
                    before,
                    started.elapsed(),
                    held.conversation.window_used(),
                ) + "\n"),
            );
        }
        let unheard = Some(inbox.take().join("\n")).filter(|text| !text.is_empty());
        let typed = Vec::from_iter(unheard.into_iter().chain(commands));
        self.draft = draft;
        if report.status == Status::Completed {
            self.waiting.extend(typed);
        } else if is_live {
            // The person may want to think again, and can recall each line.
            self.set_aside = self.waiting.drain(..).chain(typed).collect();
        }
        self.has_failed |= !report.is_success();
        Ok(())
    }
}

/// The next line of standard input that isn't blank, if it is text.
fn next_line() -> Result<Option<Option<String>>> {
    loop {
        let mut bytes = Vec::new();
        io::stdin()
            .lock()
            .take(MAX_LINE_BYTES + 1)
            .read_until(b'\n', &mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_LINE_BYTES,
            "a line of standard input is longer than the limit of 8 MiB"
        );
        let line = str::from_utf8(&bytes)
            .ok()
            .filter(|line| !line.contains('\0'));
        let Some(line) = line else {
            return Ok(Some(None));
        };
        match line.trim_start_matches('\u{feff}').trim() {
            _ if bytes.is_empty() => return Ok(None),
            "" => {}
            line => return Ok(Some(Some(line.into()))),
        }
    }
}

fn summary(report: &Report, before: Usage, time: Duration, window: Option<f64>) -> String {
    let total = report.usage.cost_usd;
    let cost = total.map(|total| {
        format!(
            "{}, {} in all",
            dollars(Some(total - before.cost_usd.unwrap_or(0.0))),
            dollars(Some(total))
        )
    });
    let tokens = || {
        let [own, all] = [
            report.usage.tokens().saturating_sub(before.tokens()),
            report.usage.tokens(),
        ]
        .map(terminal::quantity);
        format!("{own} tokens, {all} in all")
    };
    let window = window
        .map(|share| format!(", window {:.0}%", share * 100.0))
        .unwrap_or_default();
    let status = if report.status == Status::Completed {
        String::new()
    } else {
        lines::status(report.status) + " "
    };
    status
        + &styled(
            DIM,
            format_args!(
                "{:.1} s, {}{window}",
                time.as_secs_f64(),
                cost.unwrap_or_else(tokens)
            ),
        )
}
