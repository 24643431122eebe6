use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use depute::{
    Report, Session, Spawn, Status,
    host::Listing,
    registry::{Watch, WatchError},
    types::{Answer, Cancel, SPAWN_AGENT},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        InputRequiredResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
        ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde::{Deserialize, de::DeserializeOwned};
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    agent: String,
    #[serde(default)]
    task: String,
    instructions_file: Option<String>,
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn refusal(why: impl ToString) -> CallToolResponse {
    CallToolResult::error(vec![ContentBlock::text(why.to_string())]).into()
}

fn result(report: &Report) -> CallToolResult {
    let mut facts = format!("status: {}", report.status);
    facts.extend(report.error.iter().map(|error| format!("; {error}")));
    facts.extend(report.changed_files.iter().map(|path| format!("; changed {path}")));
    let content = vec![ContentBlock::text(format!("{}\n\n[{facts}]", report.answer).trim_start())];
    let mut result = if report.status == Status::Completed {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    };
    result.structured_content = Some(json!(report));
    result
}

impl Server {
    pub(crate) fn new(session: Session, stop: Cancel) -> Result<(Self, Watch), WatchError> {
        let roster = watch::Sender::new(session.spawn_tool().description);
        let server = Self {
            session: session.clone(),
            stop,
            roster: roster.clone(),
            runs: watch::Sender::new(()),
            parked: Arc::default(),
        };
        let watch = server.session.registry().watch(move |_| {
            let now = session.spawn_tool().description;
            roster.send_if_modified(|known| std::mem::replace(known, now) != *known);
        })?;
        Ok((server, watch))
    }

    pub(crate) async fn runs_ended(&self) {
        self.runs.closed().await;
    }

    fn parked(&self) -> MutexGuard<'_, Parked> {
        self.parked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn request(request: &CallToolRequestParams) -> Result<Spawn, Box<dyn std::error::Error>> {
        let arguments: Arguments =
            serde_json::from_value(request.arguments.clone().unwrap_or_default().into())?;
        let mut spawn = Spawn::new(arguments.agent, arguments.task);
        spawn.instructions_file =
            arguments.instructions_file.filter(|path| !path.trim().is_empty()).map(Into::into);
        spawn.by_model = true;
        Ok(spawn)
    }

    fn begin(
        &self,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<Call, Box<dyn std::error::Error>> {
        if let Some(state) = &request.request_state {
            let (call, waiting) = self
                .parked()
                .remove(state)
                .ok_or("that question is no longer open; spawn the agent again")?;
            let _ = waiting.send(call::answer(&json!(request.input_responses)[QUESTION]));
            return Ok(call);
        }
        let spawn = Self::request(request)?;
        let run = self.session.start(self.session.plan(&spawn)?, &spawn.task)?;
        let offer = &json!(context.client_capabilities())["elicitation"];
        let takes_forms = offer.is_object() && (offer.get("form").is_some() || offer.get("url").is_none());
        Ok(Call::start(run, takes_forms, self.stop.clone(), self.runs.subscribe()))
    }

    async fn follow(&self, mut call: Call, context: &Context) -> Result<CallToolResponse, ErrorData> {
        while let Some(update) = call.updates.recv().await {
            match update {
                Update::Done(report) => return Ok(result(&report).into()),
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
                    let requests =
                        typed(json!({QUESTION: {"method": "elicitation/create", "params": params}}))?;
                    return Ok(
                        InputRequiredResult::new(Some(requests), Some(self.park(call, waiting))).into()
                    );
                }
                Update::Question(params, waiting) => tokio::select! {
                    elicited = context.peer.create_elicitation(typed(params)?) => drop(waiting.send(call::answer(&json!(elicited.ok())))),
                    () = self.stop.cancelled() => {}
                },
            }
        }
        Err(ErrorData::internal_error("the run ended without a report", None))
    }

    fn park(&self, call: Call, waiting: oneshot::Sender<Answer>) -> String {
        let (server, state) = (self.clone(), format!("{}-{}", call.id, call.progress));
        self.parked().insert(state.clone(), (call, waiting));
        let key = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            server.parked().remove(&key);
        });
        state
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("depute", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let (spawn, text, looks) =
            (self.session.spawn_tool(), json!({"type": "string"}), json!({"readOnlyHint": true}));
        // Some clients run calls side by side only with this hint.
        let spawns = json!({"readOnlyHint": self.session.is_read_only()});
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
            SPAWN_AGENT => match self.begin(&request, &context).map_err(refusal) {
                Ok(call) => context
                    .ct
                    .run_until_cancelled(self.follow(call, &context))
                    .await
                    .unwrap_or_else(|| Ok(refusal("cancelled"))),
                Err(refused) => Ok(refused),
            },
            "list_agents" => {
                let agents = self.session.registry().agents();
                let offered = agents
                    .active()
                    .filter(|entry| entry.definition.as_ref().is_some_and(|agent| agent.offered));
                let listings = Vec::from_iter(offered.map(|entry| Listing::new(entry, self.session.tools())));
                Ok(CallToolResult::structured(json!({"agents": listings})).into())
            }
            "explain_agent" => {
                let plan = Self::request(&request).and_then(|spawn| Ok(self.session.plan(&spawn)?));
                Ok(plan.map_or_else(refusal, |plan| CallToolResult::structured(json!(plan)).into()))
            }
            other => Err(ErrorData::invalid_params(format!("there is no tool `{other}`"), None)),
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut roster = self.roster.subscribe();
        tokio::spawn(async move {
            while roster.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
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
