use std::{collections::HashMap, sync::Arc, time::Duration};

use depute::{
    Report, Session, Spawn,
    host::Listing,
    registry::{Watch, WatchError},
    runtime::blocking,
    types::{Answer, Cancel, SPAWN_AGENT, ToolError},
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
use tokio::sync::{oneshot, watch};

use crate::call::{self, Call, Update};

/// How long a call waits for its client to come back with an answer. A client that gives up sends no word,
/// and the run holds its slot meanwhile.
const PATIENCE: Duration = Duration::from_secs(300);
const QUESTION: &str = "approval";

type Context = RequestContext<RoleServer>;
/// From 2026-07-28 a server can't ask its client anything. It returns the question, and the client calls again.
type Parked = HashMap<String, (Call, oneshot::Sender<Answer>)>;

#[derive(Clone)]
pub(crate) struct Server {
    session: Session,
    stop: Cancel,
    /// The description of `spawn_agent`.
    roster: watch::Sender<String>,
    /// Each run holds a receiver.
    runs: watch::Sender<()>,
    parked: Arc<Mutex<Parked>>,
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn refusal(why: impl ToString) -> CallToolResponse {
    CallToolResult::error(vec![ContentBlock::text(why.to_string())]).into()
}

fn arguments(request: &CallToolRequestParams) -> Value {
    request.arguments.clone().unwrap_or_default().into()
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
    Ok(CallToolResult::structured(json!(session.plan(&Spawn::from_call(arguments)?)?)).into())
}

impl Server {
    pub(crate) async fn new(session: Session, stop: Cancel) -> Result<(Self, Watch), WatchError> {
        blocking(move || {
            let roster = watch::Sender::new(session.spawn_tool().description);
            let (runs, parked) = (watch::Sender::new(()), Arc::default());
            let server = Self {
                session: session.clone(),
                stop,
                roster: roster.clone(),
                runs,
                parked,
            };
            let watch = server.session.registry().watch(move |_| {
                let now = session.spawn_tool().description;
                roster.send_if_modified(|known| std::mem::replace(known, now) != *known);
            })?;
            Ok((server, watch))
        })
        .await
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Session) -> T + Send + 'static,
    ) -> T {
        let session = self.session.clone();
        blocking(move || work(&session)).await
    }

    pub(crate) async fn runs_ended(&self) {
        self.runs.closed().await;
    }

    async fn begin(
        &self,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<Call, ToolError> {
        if let Some(state) = &request.request_state {
            let closed =
                || ToolError::new("that question is no longer open; spawn the agent again");
            let (call, waiting) = self.parked.lock().remove(state).ok_or_else(closed)?;
            let _ = waiting.send(call::answer(&json!(request.input_responses)[QUESTION]));
            return Ok(call);
        }
        let (spawn, alive) = (Spawn::from_call(arguments(request))?, self.runs.subscribe());
        let run = self
            .with_files(move |session| session.begin(&spawn))
            .await?;
        let offer = &json!(context.client_capabilities())["elicitation"];
        let takes_forms =
            offer.is_object() && (offer.get("form").is_some() || offer.get("url").is_none());
        Ok(Call::start(run, takes_forms, self.stop.clone(), alive))
    }

    /// A client's model is the user's only way to hear of a warning, so each is in the text too.
    async fn result(&self, report: &Report) -> CallToolResult {
        let warnings = String::from_iter(
            report
                .warnings
                .iter()
                .map(|warning| format!("\n[warning: {warning}]")),
        );
        let content = |text: String| vec![ContentBlock::text(text + &warnings)];
        let mut result = match self.session.spawn_result(report).await {
            Ok(output) => CallToolResult::success(content(output.text)),
            Err(error) => CallToolResult::error(content(error.to_string())),
        };
        result.structured_content = Some(json!(report));
        result
    }

    async fn follow(
        &self,
        mut call: Call,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        while let Some(update) = call.updates.recv().await {
            match update {
                Update::Done(report) => return Ok(self.result(&report).await.into()),
                Update::Progress(message) => {
                    call.progress += 1;
                    if let Some(token) = context.meta.get_progress_token() {
                        let _ = context
                            .peer
                            .notify_progress(
                                ProgressNotificationParam::new(token, call.progress.into())
                                    .with_message(message),
                            )
                            .await;
                    }
                }
                Update::Question(params, waiting)
                    if context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) =>
                {
                    let requests = typed(
                        json!({QUESTION: {"method": "elicitation/create", "params": params}}),
                    )?;
                    return Ok(InputRequiredResult::new(
                        Some(requests),
                        Some(self.park(call, waiting)),
                    )
                    .into());
                }
                Update::Question(params, waiting) => tokio::select! {
                    elicited = context.peer.create_elicitation(typed(params)?) => drop(waiting.send(call::answer(&json!(elicited.ok())))),
                    () = self.stop.cancelled() => {}
                },
            }
        }
        Err(ErrorData::internal_error(
            "the run ended without a report",
            None,
        ))
    }

    fn park(&self, call: Call, waiting: oneshot::Sender<Answer>) -> String {
        let (server, state) = (self.clone(), format!("{}-{}", call.id, call.progress));
        self.parked.lock().insert(state.clone(), (call, waiting));
        let key = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            server.parked.lock().remove(&key);
        });
        state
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
        let (spawn, text, looks) = (
            self.with_files(Session::spawn_tool).await,
            json!({"type": "string"}),
            json!({"readOnlyHint": true}),
        );
        // Some clients run calls side by side only with this hint.
        let spawns = json!({"readOnlyHint": self.session.guards().read_only});
        let of_one = json!({"type": "object", "properties": {"agent": text, "instructions_file": text}, "required": ["agent"]});
        Ok(ListToolsResult::with_all_items(typed(json!([
            {"name": spawn.name, "description": spawn.description, "inputSchema": spawn.parameters, "annotations": spawns},
            {"name": "list_agents", "description": "List the sub-agents, with their tools.", "inputSchema": {"type": "object", "properties": {}}, "annotations": looks},
            {"name": "explain_agent", "description": "Show a sub-agent's model, tools and prompt, and why.", "inputSchema": of_one, "annotations": looks},
        ]))?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        match &*request.name {
            SPAWN_AGENT => match self.begin(&request, &context).await.map_err(refusal) {
                Ok(call) => context
                    .ct
                    .run_until_cancelled(self.follow(call, &context))
                    .await
                    .unwrap_or_else(|| Ok(refusal("cancelled"))),
                Err(refused) => Ok(refused),
            },
            "list_agents" => Ok(self.with_files(list_agents).await),
            "explain_agent" => {
                let explain = move |session: &Session| explain_agent(session, arguments(&request));
                Ok(self.with_files(explain).await.unwrap_or_else(refusal))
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
            while roster.changed().await.is_ok()
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        typed(json!({"toolsListChanged": requested.tools_list_changed})).ok()
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut roster = self.roster.subscribe();
        loop {
            tokio::select! {
                _ = roster.changed() => drop(context.sink().notify_tool_list_changed().await),
                () = context.cancelled() => return Ok(()),
                () = self.stop.cancelled() => return Ok(()),
            }
        }
    }
}
