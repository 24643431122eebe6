//! `chat`: draws a [`Conversation`], on a terminal or a line at a time.

mod editor;
mod keys;
mod listener;
mod piped;
mod responses;
mod summary;

use std::{
    collections::{HashSet, VecDeque},
    io::{self, IsTerminal},
    ops::ControlFlow,
    sync::Arc,
    time::Instant,
};

use anyhow::{Result, anyhow};
use depute::{
    Conversation, Report, RunHandle, Status,
    host::{Opening, OwnCommand, Response, Turn},
    runtime::notices,
    types::Cancel,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Runtime;

use self::{
    editor::{Editor, RawMode},
    listener::{Listener, Unused},
    piped::{Line, PipedInput, TurnWatcher},
    summary::Totals,
};
use crate::{
    Exit,
    answer::print_report,
    args::{ChatArgs, Cli},
    commands::trust,
    context, input, markdown,
    output::{self, Stream},
    progress::Progress,
    resume_hint::resume_flags,
    running,
    signals::{self, Signal},
    terminal::{self, DIM, inline, styled},
};

/// All that must be released however the process ends. The signals' thread does so if the chat is waiting for input.
struct Resources {
    conversation: Conversation,
    runtime: Runtime,
    raw_mode: Option<RawMode>,
    /// The flags for the hint on how to come back, unless that is not to be printed.
    resume_flags: Option<ResumeFlags>,
}

/// Which of these the hint gives depends on `/auto` when the chat ends.
struct ResumeFlags {
    asking: String,
    approving: String,
}

/// Something for the conversation to take.
enum Input {
    /// A line as the person gave it, which may be a command.
    Typed(String),
    /// The messages that a turn ended too soon to read. They are a prompt, whatever they begin with.
    Unread(String),
}

impl Input {
    fn into_text(self) -> String {
        let (Self::Typed(text) | Self::Unread(text)) = self;
        text
    }
}

struct Chat<'a> {
    cli: &'a Cli,
    resources: Arc<Mutex<Option<Resources>>>,
    /// Cancels the work on the current input. It is `None` while the chat waits for one.
    cancel: Arc<Mutex<Option<Cancel>>>,
    /// Only a chat on a terminal has a line editor.
    editor: Option<Editor>,
    /// Any other has this.
    piped: Option<PipedInput>,
    /// Inputs that came before they could be taken.
    queued: VecDeque<Input>,
    /// Inputs that were not taken, since the turn before them did not complete.
    not_sent: Vec<String>,
    /// What the editor starts with.
    draft: String,
    /// The notices about kept changes that have been printed.
    printed_notices: HashSet<String>,
    has_failed: bool,
}

pub(crate) fn chat(cli: &Cli, args: &ChatArgs) -> Result<Exit> {
    let conversation = open_conversation(cli, args)?;
    let is_live = io::stdin().is_terminal() && Progress::can_be_live(cli) && !cli.json;
    let mut editor = None;
    let mut raw_mode = None;
    if is_live {
        let environment = conversation.handle().project().host().environment();
        editor = Some(Editor::new(
            conversation.completions(),
            environment.history_file(),
        )?);
        greet(conversation.handle())?;
        raw_mode = Some(RawMode::enable()?);
    }
    let resources = Resources {
        conversation,
        runtime: running::runtime()?,
        raw_mode,
        resume_flags: (!cli.quiet).then(|| ResumeFlags {
            asking: resume_flags(cli, &args.options.guards.with_yes(false)),
            approving: resume_flags(cli, &args.options.guards.with_yes(true)),
        }),
    };
    let mut chat = Chat {
        cli,
        resources: Arc::new(Mutex::new(Some(resources))),
        cancel: Arc::default(),
        editor,
        piped: (!is_live).then(PipedInput::start).transpose()?,
        queued: args.prompt.iter().cloned().map(Input::Typed).collect(),
        not_sent: Vec::new(),
        draft: String::new(),
        printed_notices: HashSet::new(),
        has_failed: false,
    };
    let outcome = chat.converse();
    if let Some(resources) = chat.resources.lock().take() {
        resources.release();
    }
    outcome?;
    Ok(if signals::first().is_some() {
        Exit::Interrupted
    } else if chat.has_failed && !is_live {
        Exit::Incomplete
    } else {
        Exit::Done
    })
}

fn open_conversation(cli: &Cli, args: &ChatArgs) -> Result<Conversation> {
    let options = &args.options;
    let host = context::host(&options.guards, options.model.as_deref())?;
    let project = context::project(cli, &host)?;
    // Under `--yes`, the project's hooks and commands are approved for this chat anyway.
    if !project.guards().auto_approve {
        trust::ask_once(cli, &project)?;
    }
    let mut opening = Opening::default();
    opening.agent.clone_from(&args.agent);
    opening.skills.clone_from(&options.skills);
    opening.thinking_level = options.thinking_level;
    opening.output_schema = input::schema(&options.schema)?;
    // A new main agent has `--model` already, as the session's.
    if args.agent.is_some() || args.resume.is_some() {
        opening.model.clone_from(&options.model);
    }
    Ok(match &args.resume {
        Some(id) => Conversation::resume(project, opening, id, context::other_projects(cli))?,
        None => Conversation::new(project, opening)?,
    })
}

/// Prints the model and the keys, and the last answer of a chat that is resumed.
fn greet(run: &RunHandle) -> Result<()> {
    let model = styled(DIM, inline(run.model()?));
    let keys = "/help lists the commands. Tab completes, Alt-Enter adds a line, Ctrl-D leaves.";
    terminal::status(&format!("{model}\n{}\n", styled(DIM, keys)));
    if let Some(report) = run.chat_report()? {
        let answer = markdown::render(&report.answer);
        if !answer.is_empty() {
            terminal::status(&format!("\n{answer}\n"));
        }
    }
    Ok(())
}

impl Resources {
    fn release(self) {
        drop(self.raw_mode);
        if let Some(flags) = &self.resume_flags
            && let Some(id) = self.conversation.handle().id()
        {
            let id = inline(id);
            let flags = if self.conversation.handle().auto_approves() {
                &flags.approving
            } else {
                &flags.asking
            };
            terminal::status(&format!("To come back: depute chat --resume {id}{flags}\n"));
        }
        // Dropping the conversation stops its MCP servers, which takes the runtime.
        let entered = self.runtime.enter();
        drop(self.conversation);
        drop(entered);
        running::shut_down(self.runtime);
    }
}

impl Chat<'_> {
    fn is_live(&self) -> bool {
        self.editor.is_some()
    }

    fn converse(&mut self) -> Result<()> {
        self.handle_signals()?;
        output::detach();
        while signals::first().is_none() && output::is_open() {
            let Some(input) = self.next_input()? else {
                break;
            };
            let cancel = Cancel::new();
            *self.cancel.lock() = Some(cancel.clone());
            let outcome = self.take_input(&input, cancel);
            *self.cancel.lock() = None;
            match outcome {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => break,
                Err(error) => self.fail(&error),
            }
        }
        Ok(())
    }

    /// On a terminal, SIGINT ends only the turn. Any other signal ends the chat.
    fn handle_signals(&self) -> io::Result<()> {
        let resources = self.resources.clone();
        let cancel = self.cancel.clone();
        let is_live = self.is_live();
        signals::on_signal(move |signal| {
            if signal != Signal::Interrupt || !is_live {
                signals::request_exit();
            }
            match &*cancel.lock() {
                Some(cancel) => cancel.cancel(),
                // The main thread is in a read that nothing ends, so this one must leave.
                None if signals::first().is_some() => exit_now(&resources, is_live),
                None => {}
            }
        })
    }

    /// The next input that is queued, or else the next line of text. It is `None` at the end of the input.
    fn next_input(&mut self) -> Result<Option<Input>> {
        if let Some(input) = self.queued.pop_front() {
            return Ok(Some(input));
        }
        loop {
            match self.read_line()? {
                Line::Text(text) => return Ok(Some(Input::Typed(text))),
                Line::Binary => self.fail(&anyhow!(
                    "a line of standard input is not UTF-8 text, and was not sent"
                )),
                Line::End => return Ok(None),
            }
        }
    }

    fn read_line(&mut self) -> Result<Line> {
        let Some(editor) = &mut self.editor else {
            return self
                .piped
                .as_mut()
                .map_or(Ok(Line::End), PipedInput::next_line);
        };
        for line in self.not_sent.drain(..) {
            editor.remember(&line);
            let note = format!("Not sent; Up recalls it: {}", inline(line));
            terminal::status(&(styled(DIM, note) + "\n"));
        }
        terminal::status("\n");
        let draft = std::mem::take(&mut self.draft);
        Ok(editor.read(&draft).map_or(Line::End, Line::Text))
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.has_failed = true;
        terminal::fail(self.cli, error);
    }

    fn take_input(&mut self, input: &Input, cancel: Cancel) -> Result<ControlFlow<()>> {
        let resources = self.resources.clone();
        let mut resources = resources.lock();
        let Some(resources) = resources.as_mut() else {
            return Ok(ControlFlow::Break(()));
        };
        let response = match input {
            Input::Typed(line) => resources.conversation.take(line)?,
            Input::Unread(messages) => resources.conversation.say(messages)?,
        };
        match response {
            Response::Turn(turn) => self.run_turn(resources, turn.cancel_on(cancel))?,
            Response::Command(command) => self.run_own_command(resources, command, &cancel)?,
            response @ (Response::Text(_) | Response::Diffs(_)) => {
                responses::print(self.cli, response)
            }
            _ => return Ok(ControlFlow::Break(())),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn run_own_command(
        &mut self,
        resources: &mut Resources,
        command: OwnCommand,
        cancel: &Cancel,
    ) -> Result<()> {
        // Outside raw mode, the terminal turns Ctrl-C into the signal that cancels the command.
        let was_raw = resources.raw_mode.take().is_some();
        let prints_json = self.cli.json || self.cli.events;
        let mut whole = String::new();
        let show = |lines: &str| match lines {
            "" => {}
            _ if prints_json => whole.push_str(lines),
            _ => terminal::print(&terminal::block(lines.strip_suffix('\n').unwrap_or(lines))),
        };
        let failure = resources.runtime.block_on(command.run(cancel, show));
        if was_raw {
            resources.raw_mode = Some(RawMode::enable()?);
        }
        if prints_json {
            terminal::print_json(&json!({"type": "command", "text": whole, "error": failure}));
        } else if let Some(failure) = failure {
            terminal::status(&(styled(DIM, inline(format_args!("[{failure}]"))) + "\n"));
        }
        Ok(())
    }

    fn run_turn(&mut self, resources: &Resources, turn: Turn) -> Result<()> {
        let run = resources.conversation.handle();
        self.listen_for_idle_warnings(run);
        let started = Instant::now();
        // The report of `/apply` has only its own usage, so the totals come from the view.
        let used_so_far = || run.view().read().root().map(|root| root.usage);
        let used_before = used_so_far();
        let (report, unused) = if self.is_live() {
            self.finish_on_terminal(resources, turn)?
        } else {
            (self.finish_piped(resources, turn), Unused::default())
        };

        // A terminal has had the answer already, as it came.
        if !(self.is_live() && io::stdout().is_terminal()) {
            print_report(self.cli, &report);
        }
        for notice in notices::of_report(&report) {
            if self.printed_notices.insert(notice.clone()) {
                terminal::warning(&notice);
            }
        }
        if !self.cli.quiet {
            let totals = Totals {
                before_turn: used_before.unwrap_or_default(),
                after_turn: used_so_far().unwrap_or(report.usage),
            };
            let time = started.elapsed();
            let line = summary::line(report.status, totals, time, run.window_used());
            terminal::status(&(summary::applied_files(&report) + &line + "\n"));
        }
        self.keep_unused(&resources.conversation, unused, report.status);
        self.has_failed |= !report.is_success();
        Ok(())
    }

    /// A background command outlasts its turn, and may give a warning while the chat waits for input.
    fn listen_for_idle_warnings(&mut self, run: &RunHandle) {
        match (run.mailbox(), &mut self.editor) {
            (Some(mailbox), Some(editor)) => mailbox.on_idle_warning(editor.warning_printer()),
            (Some(mailbox), None) => mailbox.on_idle_warning(terminal::warning),
            (None, _) => {}
        }
    }

    fn finish_piped(&mut self, resources: &Resources, turn: Turn) -> Report {
        let run = resources.conversation.handle();
        let progress = Progress::start(self.cli, run.view());
        let watcher = TurnWatcher::new(self.cli, run.clone());
        let turn = running::observed(self.cli, turn, &progress).observer(watcher.clone());
        let interjections = resources.conversation.interjections();
        let report = resources.runtime.block_on(async {
            let Some(input) = &mut self.piped else {
                return turn.finish().await;
            };
            tokio::select! {
                biased;
                report = turn.finish() => report,
                never = input.interject(self.cli, run, &interjections, &watcher) => never,
            }
        });
        progress.finish();
        self.has_failed |= self.piped.as_ref().is_some_and(|input| input.has_failed);
        report
    }

    fn finish_on_terminal(
        &mut self,
        resources: &Resources,
        turn: Turn,
    ) -> Result<(Report, Unused)> {
        let run = resources.conversation.handle();
        let progress = Progress::start_chat_turn(self.cli, run.view());
        Stream::Err.send(editor::PASTE_ON.into());
        let draft = std::mem::take(&mut self.draft);
        let listener = Listener::start(progress.clone(), &resources.conversation, draft)?;
        let finishing = running::observed(self.cli, turn, &progress)
            .finish_asking(async |question| listener.show_question(question).await);
        let report = resources.runtime.block_on(finishing);
        let unused = listener.stop();
        progress.finish();
        Ok((report, unused))
    }

    /// Queues what was typed during a turn and not used in it, or sets that aside if the turn did not complete.
    fn keep_unused(&mut self, conversation: &Conversation, unused: Unused, status: Status) {
        if let Some(messages) = conversation.take_unread() {
            self.queued.push_front(Input::Unread(messages));
        }
        self.queued
            .extend(unused.commands.into_iter().map(Input::Typed));
        self.draft = unused.draft;
        if unused.wants_to_leave {
            self.queued = [Input::Typed("/quit".into())].into();
        } else if status != Status::Completed && self.is_live() {
            // The person may want to think again, and can recall each line.
            self.not_sent
                .extend(self.queued.drain(..).map(Input::into_text));
        }
    }
}

fn exit_now(resources: &Mutex<Option<Resources>>, is_live: bool) -> ! {
    let mut resources = resources.lock();
    if is_live {
        Stream::Err.send("\n".into());
    }
    if let Some(resources) = resources.take() {
        resources.release();
    }
    output::flush();
    std::process::exit(Exit::Interrupted as i32);
}
