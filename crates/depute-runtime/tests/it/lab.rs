use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use depute_catalog::Catalog;
use depute_journal::Journal;
use depute_policy::Policy;
use depute_registry::{Folders, Registry};
use depute_runtime::{Run, Session, SessionBuilder, Spawn};
use depute_sandbox::Sandbox;
use depute_testkit::{Reply, ScriptedModel, World};
use depute_tools::Workspace;
use depute_types::{
    BoxFuture, Cancel, Effect, Event, Limits, Report, Status, Subject, Tool, ToolContext,
    ToolError, ToolOutput, ToolSpec,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// A scratch project with the real file tools and journal, and a `bash` that only pretends.
pub(crate) struct Lab {
    pub(crate) world: World,
    pub(crate) model: ScriptedModel,
    pub(crate) limits: Limits,
    catalog: Catalog,
    pub(crate) cancel: Cancel,
    pub(crate) bash: Arc<Pretend>,
    events: Arc<Mutex<Vec<Event>>>,
}

/// Takes `ms` milliseconds, and warns with `warn` however it ends. `exit N` gives that code.
#[derive(Default)]
pub(crate) struct Pretend {
    pub(crate) began: Mutex<Vec<String>>,
    pub(crate) recovered: Mutex<usize>,
    /// How many of the next commands fail.
    pub(crate) failures: AtomicUsize,
}

impl Tool for Pretend {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]});
        ToolSpec::new("bash", Effect::Execute, "Pretends.", parameters)
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            self.began
                .lock()
                .push(arguments["command"].as_str().unwrap().into());
            let time = Duration::from_millis(arguments["ms"].as_u64().unwrap_or(0));
            let stopped = tokio::time::timeout(time, context.cancel.cancelled())
                .await
                .is_ok();
            // Looking round afterwards takes a moment.
            tokio::time::sleep(Duration::from_millis(1)).await;
            arguments["warn"]
                .as_str()
                .into_iter()
                .for_each(|warning| context.warn(warning));
            if stopped {
                Err(ToolError::new("stopped"))
            } else if self
                .failures
                .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
                .is_ok()
            {
                Err(ToolError::new("2 tests failed\n[exit code 1]"))
            } else {
                let command = arguments["command"].as_str().unwrap();
                let mut output = ToolOutput::from("ran");
                output.exit_code = command
                    .strip_prefix("exit ")
                    .and_then(|code| code.parse().ok());
                Ok(output)
            }
        })
    }

    /// An `opaque` call doesn't say what it runs, as a host's own tool may not.
    fn subjects(&self, arguments: &Value, _: &ToolContext) -> Vec<Subject> {
        match arguments["command"].as_str() {
            Some(command) if arguments["opaque"].is_null() => {
                vec![Subject::Command(command.into())]
            }
            _ => Vec::new(),
        }
    }

    fn winds_down(&self) -> bool {
        true
    }

    fn recover(&self, _: std::time::SystemTime, _: &ToolContext) {
        *self.recovered.lock() += 1;
    }
}

impl Lab {
    pub(crate) fn new(model: ScriptedModel) -> Self {
        let (world, limits, cancel, bash, events) = Default::default();
        Self {
            world,
            model,
            limits,
            catalog: Catalog::bundled(),
            cancel,
            bash,
            events,
        }
    }

    pub(crate) fn scripted<const N: usize>(scripts: [(&'static str, Vec<Reply>); N]) -> Self {
        Self::new(ScriptedModel::scripted(scripts))
    }

    pub(crate) fn sequence(replies: impl Into<Vec<Reply>>) -> Self {
        Self::new(ScriptedModel::sequence(replies.into()))
    }

    /// The main agent hands the task `child` to `agent`, and answers with the result.
    pub(crate) fn delegating(agent: &str, child: impl Into<Vec<Reply>>) -> Self {
        Self::scripted([
            ("go", vec![Reply::spawns(agent, ["child"]), Reply::echo()]),
            ("child", child.into()),
        ])
    }

    pub(crate) fn set_window(&mut self, tokens: u32) {
        let mut anthropic = self.catalog.provider("anthropic").unwrap().clone();
        anthropic.context_window = Some(tokens);
        self.catalog.insert(anthropic);
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal::new(self.world.path("~/runs"), &self.world.project)
    }

    /// As under `--yes`.
    pub(crate) fn builder(&self) -> SessionBuilder {
        let (World { home, project, .. }, sandbox) =
            (&self.world, Sandbox::new(&self.world.project).unwrap());
        let tools = Workspace::new(sandbox.clone())
            .guard([self.world.path(".bricks/agents")])
            .tools();
        let (registry, policy) = (
            Registry::new(Folders::new(home, project)),
            Policy::new(self.catalog.clone()),
        );
        let builder = Session::builder(registry, policy, sandbox, Arc::new(self.model.clone()));
        (tools.into_iter().fold(builder, SessionBuilder::tool))
            .tool(self.bash.clone())
            .session_model("anthropic/claude-sonnet-5-5".parse().unwrap())
            .limits(self.limits.clone())
            .auto_approve(true)
            .commands_confined(true)
            .journal(Arc::new(self.journal()))
            .answers_folder(self.world.path("~/answers"))
    }

    pub(crate) async fn finish(&self, run: Run) -> Report {
        let events = self.events.clone();
        run.observer(Arc::new(move |event: &Event| {
            events.lock().push(event.clone())
        }))
        .cancel_on(self.cancel.clone())
        .finish()
        .await
    }

    pub(crate) async fn run(&self) -> Report {
        self.finish(main(&self.builder().build())).await
    }

    pub(crate) async fn spawn(&self, agent: &str, task: &str) -> Report {
        self.finish(spawn(&self.builder().build(), agent, task))
            .await
    }

    /// Runs the main agent, and cancels it after so many milliseconds.
    pub(crate) async fn run_for(&mut self, milliseconds: u64) -> Report {
        let run = main(&self.builder().build());
        self.finish_within(run, milliseconds).await
    }

    pub(crate) async fn finish_within(&mut self, run: Run, milliseconds: u64) -> Report {
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            self.cancel.cancel();
        };
        let report = tokio::join!(self.finish(run), cancel).0;
        self.cancel = Cancel::new();
        report
    }

    pub(crate) fn resumed(&self, builder: SessionBuilder, prompt: Option<&str>) -> Run {
        let (record, recorder) = self.journal().reopen("last").unwrap();
        builder.resume(record.root, recorder, prompt).unwrap()
    }

    pub(crate) async fn resume(&self, prompt: Option<&str>) -> Report {
        self.finish(self.resumed(self.builder(), prompt)).await
    }

    /// The last run's report, as its record has it.
    pub(crate) fn recorded(&self) -> Report {
        self.journal().read("last").unwrap().root.report()
    }

    pub(crate) fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }
}

pub(crate) fn main(session: &Session) -> Run {
    session
        .start(session.plan_main(None, None).unwrap(), "go")
        .unwrap()
}

pub(crate) fn spawn(session: &Session, agent: &str, task: &str) -> Run {
    session
        .start(session.plan(&Spawn::new(agent, "")).unwrap(), task)
        .unwrap()
}

pub(crate) fn statuses(report: &Report) -> Vec<Status> {
    report.children.iter().map(|child| child.status).collect()
}

pub(crate) fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "x"}))
}

pub(crate) fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// A call that differs from turn to turn, and so is no loop.
pub(crate) fn look(turn: usize) -> Reply {
    Reply::call("glob", json!({"pattern": turn.to_string()}))
}

/// One call for each task, which starts `agent` in the background.
pub(crate) fn in_background<const N: usize>(agent: &str, tasks: [&str; N]) -> Reply {
    let mut reply = Reply::default();
    for task in tasks {
        let arguments = json!({"agent": agent, "task": task, "background": true});
        reply = reply.and_call("spawn_agent", arguments);
    }
    reply
}

/// The ids that the results in this request end with, in order.
pub(crate) fn ids_in(request: &depute_testkit::Request) -> Vec<String> {
    let id_of = |text: &str| Some(text.rsplit_once("[id: ")?.1.strip_suffix(']')?.to_owned());
    let results = request.results();
    results
        .iter()
        .filter_map(|result| id_of(&result.text))
        .collect()
}

/// The messages in this request that are notices.
pub(crate) fn notices_in(request: &depute_testkit::Request) -> Vec<&str> {
    let mut texts = request.user_texts();
    texts.retain(|text| text.starts_with("[News of your background work"));
    texts
}
