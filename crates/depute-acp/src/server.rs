//! Takes each of the client's messages to the method that it names.

use std::{collections::HashMap, sync::Arc};

use camino::Utf8PathBuf;
use depute::{
    host::{Opening, SharedConversation},
    runtime::blocking,
    types::RunId,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    client::{Client, RpcError},
    history,
    opening::{SessionParams, Setup},
    prompt::{self, Block},
    session::{ASK_MODE, AUTO_MODE, OpenMode, Session, SessionCommand, refusal},
    updates::Capabilities,
};

const PROTOCOL_VERSION: u32 = 1;

pub(crate) struct Server {
    setup: Arc<Setup>,
    client: Client,
    capabilities: Capabilities,
    /// By the ids of their runs.
    sessions: HashMap<RunId, OpenSession>,
}

struct OpenSession {
    chat: SharedConversation,
    commands: mpsc::UnboundedSender<SessionCommand>,
    task: JoinHandle<()>,
}

/// A method's result. It is `None` if a session is to give the response later.
type Outcome = Result<Option<Value>, RpcError>;

#[derive(Deserialize)]
struct PromptParams {
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
struct ListParams {
    cwd: Option<Utf8PathBuf>,
    cursor: Option<String>,
}

fn parse<T: DeserializeOwned>(params: &Value) -> Result<T, RpcError> {
    T::deserialize(params).map_err(RpcError::invalid_params)
}

fn session_id(params: &Value) -> Result<RunId, RpcError> {
    let id = params["sessionId"].as_str().map(RunId::new);
    id.ok_or_else(|| RpcError::invalid_params("`sessionId` is missing"))
}

impl OpenSession {
    fn send(&self, command: SessionCommand) -> Outcome {
        let sent = self.commands.send(command);
        sent.map(|()| None)
            .map_err(|_| RpcError::failed("the session has crashed; load it again"))
    }

    /// Ends whatever the session is running, and waits for that.
    async fn close(self) {
        drop(self.commands);
        drop(self.chat);
        let _ = self.task.await;
    }
}

impl Server {
    pub(crate) fn new(setup: Setup, client: Client) -> Self {
        Self {
            setup: Arc::new(setup),
            client,
            capabilities: Capabilities::default(),
            sessions: HashMap::new(),
        }
    }

    pub(crate) async fn take(&mut self, message: Result<Value, RpcError>) {
        let message = match message {
            Ok(message) => message,
            Err(error) => return self.client.respond(&Value::Null, Err(error)),
        };
        let params = &message["params"];
        let is_response = message.get("result").or(message.get("error")).is_some();
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                if let Some(outcome) = self.call(id, method, params).await.transpose() {
                    self.client.respond(id, outcome);
                }
            }
            (Some("session/cancel"), None) => self.cancel(params),
            // Any other notification may be ignored.
            (Some(_), None) => {}
            (None, _) if is_response => self.client.take_response(&message),
            (None, _) => {
                let error = RpcError::invalid_request("this is not a JSON-RPC message");
                self.client.respond(&message["id"], Err(error));
            }
        }
    }

    async fn call(&mut self, id: &Value, method: &str, params: &Value) -> Outcome {
        let request = id.clone();
        match method {
            "initialize" => Ok(Some(self.initialize(&params["clientCapabilities"]))),
            "session/new" => self.open(request, params, OpenMode::New).await,
            "session/load" => self.open(request, params, OpenMode::Load).await,
            "session/resume" => self.open(request, params, OpenMode::Resume).await,
            "session/list" => self.list(parse(params)?).await,
            "session/prompt" => {
                let input = prompt::input_of(parse::<PromptParams>(params)?.prompt);
                self.session(params)?
                    .send(SessionCommand::Prompt { request, input })
            }
            "session/set_mode" => self.set_mode(params),
            "session/close" => {
                if let Some(session) = self.sessions.remove(&session_id(params)?) {
                    session.close().await;
                }
                Ok(Some(json!({})))
            }
            _ => Err(RpcError::no_such_method(method)),
        }
    }

    fn initialize(&mut self, capabilities: &Value) -> Value {
        self.capabilities = Capabilities {
            subagents: capabilities["subagents"].is_object(),
            notices: capabilities["session"]["notices"].is_object(),
        };
        json!({
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": {"name": "depute", "title": "Depute", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {
                "loadSession": true,
                "mcpCapabilities": {"http": true},
                "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
            },
            "authMethods": [],
        })
    }

    fn session(&self, params: &Value) -> Result<&OpenSession, RpcError> {
        let id = session_id(params)?;
        self.sessions.get(&id).ok_or_else(|| match id.path() {
            Some(number) => RpcError::invalid_params(format!(
                "a sub-agent's session takes only `session/cancel`; write `@{number} TEXT` in its chat"
            )),
            None => RpcError::not_found(format!("the session `{id}` is not open; load it first")),
        })
    }

    /// Opens a new chat, or an earlier run as one.
    async fn open(&mut self, request: Value, params: &Value, mode: OpenMode) -> Outcome {
        let earlier = (mode != OpenMode::New)
            .then(|| session_id(params))
            .transpose()?;
        let params: SessionParams = parse(params)?;
        if let Some(session) = earlier.as_ref().and_then(|id| self.sessions.get(id)) {
            let warnings = Vec::new();
            return session.send(SessionCommand::Open {
                request,
                mode,
                warnings,
            });
        }
        // The client goes on using the id that it gave, so `last` and a child's id won't do.
        if let Some(id) = earlier
            .as_ref()
            .filter(|id| id.path().is_some() || id.as_str() == "last")
        {
            return Err(RpcError::invalid_params(format!(
                "`{id}` is not the id of a run"
            )));
        }
        let setup = self.setup.clone();
        let (chat, warnings) = blocking(move || {
            let opened = setup.open(params)?;
            let chat = match earlier {
                Some(id) => SharedConversation::resume(opened.project, id.as_str()),
                None => SharedConversation::new(opened.project, Opening::default()),
            };
            Ok((chat.map_err(|error| refusal(&error))?, opened.warnings))
        })
        .await?;

        let (commands, received) = mpsc::unbounded_channel();
        let task = tokio::spawn(
            Session::new(chat.clone(), self.client.clone(), self.capabilities).run(received),
        );
        let session = OpenSession {
            chat,
            commands,
            task,
        };
        let outcome = session.send(SessionCommand::Open {
            request,
            mode,
            warnings,
        });
        self.sessions.insert(session.chat.id().clone(), session);
        outcome
    }

    async fn list(&self, params: ListParams) -> Outcome {
        let setup = self.setup.clone();
        blocking(move || {
            // Without a folder, the one in which the client started this process stands for it.
            let cwd = params
                .cwd
                .map_or_else(|| camino::absolute_utf8("."), Ok)
                .map_err(RpcError::failed)?;
            let mcp_servers = Vec::new();
            let opened = setup.open(SessionParams { cwd, mcp_servers })?;
            Ok(Some(history::list(
                &opened.project,
                params.cursor.as_deref(),
            )))
        })
        .await
    }

    fn set_mode(&self, params: &Value) -> Outcome {
        let auto_approve = match params["modeId"].as_str() {
            Some(ASK_MODE) => false,
            Some(AUTO_MODE) => true,
            _ => {
                return Err(RpcError::invalid_params(format!(
                    "the modes are `{ASK_MODE}` and `{AUTO_MODE}`"
                )));
            }
        };
        let handle = self.session(params)?.chat.handle();
        handle
            .set_auto_approve(auto_approve)
            .map_err(RpcError::failed)?;
        Ok(Some(json!({})))
    }

    /// Cancels a chat's turn, or stops the one child whose session is named.
    fn cancel(&self, params: &Value) {
        if let Ok(id) = session_id(params)
            && let Some(session) = self.sessions.get(&id.root())
        {
            // A notification has no response, and there is nothing to do about work that has just ended.
            match id.path() {
                Some(_) => drop(session.chat.handle().stop(&id)),
                None => drop(session.send(SessionCommand::Cancel)),
            }
        }
    }

    pub(crate) async fn close_all(self) {
        // Every session is told before the first is waited for, so that none works on meanwhile.
        let tasks: Vec<_> = self
            .sessions
            .into_values()
            .map(|session| session.task)
            .collect();
        for task in tasks {
            let _ = task.await;
        }
    }
}
