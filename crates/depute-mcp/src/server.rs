//! The tools that the server offers, and the requests that reach them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use depute::{
    Operation, Project, Report, RunHandle, Session, Spawn,
    host::{Listing, QuestionView, RunEvent},
    registry::{Watch, WatchError},
    runtime::blocking,
    types::{Cancel, Event, RUN_WORKFLOW, SPAWN_AGENT, ToolError},
};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        InputRequiredResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
        ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    call::{Call, progress_message},
    elicitation, workflows,
};

/// How long a call waits for its client to come back with an answer. A client that gives up sends no word,
/// and the run holds its slot meanwhile.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
/// The name of a question among a call's input requests.
const QUESTION_KEY: &str = "approval";

type Context = RequestContext<RoleServer>;

/// A call that waits for its client to call again with an answer. From the revision 2026-07-28, a server can't ask
/// its client anything, and returns the question instead.
struct SuspendedCall {
    call: Call,
    question: usize,
}

#[derive(Clone)]
pub(crate) struct Server {
    project: Arc<Project>,
    session: Session,
    stop: Cancel,
    /// The description of `spawn_agent`, which lists the agents.
    roster: watch::Sender<String>,
    /// Each run holds a receiver until it ends.
    runs: watch::Sender<()>,
    /// By the `requestState` that the client sends back.
    suspended: Arc<Mutex<HashMap<String, SuspendedCall>>>,
}

fn from_json<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn refusal(why: impl ToString) -> CallToolResponse {
    CallToolResult::error(vec![ContentBlock::text(why.to_string())]).into()
}

fn arguments(request: &CallToolRequestParams) -> Value {
    request.arguments.clone().unwrap_or_default().into()
}

/// Whether the client can show a form. One that names no mode of elicitation has only that one.
fn takes_forms(context: &Context) -> bool {
    let modes = &json!(context.client_capabilities())["elicitation"];
    modes.is_object() && (modes.get("form").is_some() || modes.get("url").is_none())
}

async fn notify_progress(call: &mut Call, event: &Event, context: &Context) {
    let Some(message) = progress_message(event) else {
        return;
    };
    call.progress += 1;
    if let Some(token) = context.meta.get_progress_token() {
        let progress = ProgressNotificationParam::new(token, call.progress.into());
        let _ = context
            .peer
            .notify_progress(progress.with_message(message))
            .await;
    }
}

fn list_agents(session: &Session) -> CallToolResponse {
    let agents = session.registry().agents();
    let offered = agents
        .active()
        .filter(|entry| entry.definition.as_ref().is_some_and(|agent| agent.offered));
    let listings = Listing::all(
        session.guards(),
        offered,
        session.tools(),
        session.registry(),
        session.model_policy(),
    );
    CallToolResult::structured(json!({"agents": listings})).into()
}

fn explain_agent(session: &Session, mut arguments: Value) -> Result<CallToolResponse, ToolError> {
    arguments["task"] = "".into();
    let plan = session.plan(&Spawn::from_call(arguments)?)?;
    Ok(CallToolResult::structured(json!(plan)).into())
}

impl Server {
    /// The server's roster follows the agent files until the watch is dropped.
    pub(crate) async fn new(
        project: Project,
        session: Session,
        stop: Cancel,
    ) -> Result<(Self, Watch), WatchError> {
        blocking(move || {
            let roster = watch::Sender::new(session.spawn_tool().description);
            let server = Self {
                project: Arc::new(project),
                session: session.clone(),
                stop,
                roster: roster.clone(),
                runs: watch::Sender::new(()),
                suspended: Arc::default(),
            };
            let watch = server.session.registry().watch(move |_| {
                let description = session.spawn_tool().description;
                if *roster.borrow() != description {
                    roster.send_replace(description);
                }
            })?;
            Ok((server, watch))
        })
        .await
    }

    /// Runs work that reads files, on a thread that may block.
    async fn with_session<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Session) -> T + Send + 'static,
    ) -> T {
        let session = self.session.clone();
        blocking(move || work(&session)).await
    }

    pub(crate) async fn runs_ended(&self) {
        self.runs.closed().await;
    }

    /// Serves a call of `spawn_agent` or `run_workflow`.
    async fn delegate(
        &self,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = match &request.request_state {
            Some(state) => self.continue_call(state, request),
            None => self.start_call(request, context).await,
        };
        match call {
            Ok(call) => {
                let response = context
                    .ct
                    .run_until_cancelled(self.follow(call, context))
                    .await;
                response.unwrap_or_else(|| Ok(refusal("cancelled")))
            }
            Err(error) => Ok(refusal(error)),
        }
    }

    async fn start_call(
        &self,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<Call, ToolError> {
        let operation = match &*request.name {
            RUN_WORKFLOW => workflows::operation(&arguments(request))?,
            _ => Operation::spawn(Spawn::from_call(arguments(request))?),
        };
        let alive = self.runs.subscribe();
        let run = RunHandle::in_session(Project::clone(&self.project), self.session.clone());
        let starter = run.clone();
        let mut turn = blocking(move || starter.start(operation)).await?;
        if takes_forms(context) {
            turn = turn.interactive();
        }
        Ok(Call::start(run, turn, self.stop.clone(), alive))
    }

    /// Gives a suspended call the answer that the request carries.
    fn continue_call(
        &self,
        state: &str,
        request: &CallToolRequestParams,
    ) -> Result<Call, ToolError> {
        let Some(SuspendedCall { call, question }) = self.suspended.lock().remove(state) else {
            return Err(ToolError::new(
                "that question is no longer open; spawn the agent again",
            ));
        };
        let reply = &json!(request.input_responses)[QUESTION_KEY];
        call.answer(question, elicitation::answer(reply));
        Ok(call)
    }

    /// Passes a call's events on to the client, until it has a result or must be suspended.
    async fn follow(
        &self,
        mut call: Call,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let can_ask = context.protocol_version() < Some(ProtocolVersion::V_2026_07_28);
        while let Some(event) = call.events.recv().await {
            match event {
                RunEvent::Agent(event) => notify_progress(&mut call, &event, context).await,
                RunEvent::Question(question) if can_ask => {
                    self.ask(&call, &question, context).await?
                }
                RunEvent::Question(question) => return self.suspend(call, &question),
                RunEvent::TurnEnded(report) => return Ok(self.result(&report).await.into()),
                _ => {}
            }
        }
        Err(ErrorData::internal_error(
            "the run ended without a report",
            None,
        ))
    }

    async fn ask(
        &self,
        call: &Call,
        question: &QuestionView,
        context: &Context,
    ) -> Result<(), ErrorData> {
        let form = from_json(elicitation::form(question))?;
        tokio::select! {
            reply = context.peer.create_elicitation(form) => {
                call.answer(question.number, elicitation::answer(&json!(reply.ok())));
            }
            () = self.stop.cancelled() => {}
        }
        Ok(())
    }

    /// Keeps a call for a while, and returns its question to the client.
    fn suspend(&self, call: Call, question: &QuestionView) -> Result<CallToolResponse, ErrorData> {
        let request =
            json!({"method": "elicitation/create", "params": elicitation::form(question)});
        let requests = from_json(json!({QUESTION_KEY: request}))?;
        let question = question.number;
        let state = format!("{}-{question}", call.id);
        self.suspended
            .lock()
            .insert(state.clone(), SuspendedCall { call, question });
        let suspended = self.suspended.clone();
        let expiring = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_TIMEOUT).await;
            suspended.lock().remove(&expiring);
        });
        Ok(InputRequiredResult::new(Some(requests), Some(state)).into())
    }

    /// A client's model is the user's only way to hear of a warning, so each is in the text too.
    async fn result(&self, report: &Report) -> CallToolResult {
        let content = |mut text: String| {
            for warning in &report.warnings {
                text.push_str(&format!("\n[warning: {warning}]"));
            }
            vec![ContentBlock::text(text)]
        };
        let mut result = match self.session.spawn_result(report).await {
            Ok(output) => CallToolResult::success(content(output.text)),
            Err(error) => CallToolResult::error(content(error.to_string())),
        };
        result.structured_content = Some(json!(report));
        result
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("depute", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let spawn = self.with_session(Session::spawn_tool).await;
        let mut tools = json!([
            {
                "name": spawn.name,
                "description": spawn.description,
                "inputSchema": spawn.parameters,
                // Some clients run calls side by side only with this hint.
                "annotations": {"readOnlyHint": self.session.guards().read_only},
            },
            {
                "name": "list_agents",
                "description": "List the sub-agents, with their tools.",
                "inputSchema": {"type": "object", "properties": {}},
                "annotations": {"readOnlyHint": true},
            },
            {
                "name": "explain_agent",
                "description": "Show a sub-agent's model, tools and prompt, and why.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"agent": {"type": "string"}, "instructions_file": {"type": "string"}},
                    "required": ["agent"],
                },
                "annotations": {"readOnlyHint": true},
            },
        ]);
        let project = self.project.clone();
        let run_workflow = blocking(move || workflows::tool(&project)).await;
        if let Some(tools) = tools.as_array_mut() {
            tools.extend(run_workflow);
        }
        Ok(ListToolsResult::with_all_items(from_json(tools)?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        match &*request.name {
            SPAWN_AGENT | RUN_WORKFLOW => self.delegate(&request, &context).await,
            "list_agents" => Ok(self.with_session(list_agents).await),
            "explain_agent" => {
                let explain = move |session: &Session| explain_agent(session, arguments(&request));
                Ok(self.with_session(explain).await.unwrap_or_else(refusal))
            }
            other => Err(ErrorData::invalid_params(
                format!("there is no tool `{other}`"),
                None,
            )),
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut roster = self.roster.subscribe();
        tokio::spawn(async move {
            while roster.changed().await.is_ok() {
                if context.peer.notify_tool_list_changed().await.is_err() {
                    break;
                }
            }
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        from_json(json!({"toolsListChanged": requested.tools_list_changed})).ok()
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut roster = self.roster.subscribe();
        loop {
            tokio::select! {
                _ = roster.changed() => {
                    let _ = context.sink().notify_tool_list_changed().await;
                }
                () = context.cancelled() => return Ok(()),
                () = self.stop.cancelled() => return Ok(()),
            }
        }
    }
}
