//! One server, which all agents share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use depute_types::{
    BoxFuture, Effect, Member, Tool, ToolContext, ToolError, ToolKind, ToolOutput, ToolSpec,
};
use rmcp::{model::CallToolRequestParams, service::ServiceError};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use crate::{
    call::CallError,
    connection::{Connection, Endpoint, timeout_message},
    error::Error,
    member::{self, ToolSpecs},
    result, sign_in,
};

const MAX_START_TIME: Duration = Duration::from_secs(30);
/// However often it reports progress, a call may take only so many times its timeout.
const MAX_TIMEOUTS_IN_A_CALL: u32 = 10;
/// How long a failed start is remembered, so that the agents that waited for it don't each try again.
const FAILED_START_TTL: Duration = Duration::from_secs(5);

/// An MCP server. As a [`Tool`], it is a placeholder for the server's own tools, its members.
pub struct Server {
    shared: Arc<Shared>,
    always: bool,
}

/// What a server offers.
#[non_exhaustive]
pub struct Listed {
    /// Its tools.
    pub members: Vec<Member>,
    /// Why each unusable tool is left out.
    pub warnings: Vec<String>,
}

struct Shared {
    name: String,
    endpoint: Endpoint,
    call_timeout: Duration,
    state: Mutex<State>,
}

enum State {
    Idle,
    Running(Arc<Running>),
    Failed(Instant, Error),
}

struct Running {
    connection: Connection,
    /// Its lock is held while the tools are listed again.
    tools: Mutex<Arc<ToolSpecs>>,
    /// How many calls it has answered.
    answered_calls: AtomicUsize,
}

impl Server {
    /// A server that isn't started yet, and that may take five minutes for a call.
    pub fn new(name: impl Into<String>, endpoint: impl Into<Endpoint>) -> Self {
        Self::with_timeout(name, endpoint, Duration::from_secs(300))
    }

    /// A server that isn't started yet, and that may take `call_timeout` for a call, or ten times that while it reports
    /// progress. It has as long to start, up to 30 s.
    pub fn with_timeout(
        name: impl Into<String>,
        endpoint: impl Into<Endpoint>,
        call_timeout: Duration,
    ) -> Self {
        let shared = Shared {
            name: name.into(),
            endpoint: endpoint.into(),
            call_timeout,
            state: Mutex::new(State::Idle),
        };
        Self {
            shared: Arc::new(shared),
            always: false,
        }
    }

    /// Sets whether the main agent, and agents without a tool list, get the server without naming it.
    #[must_use]
    pub fn always(self, always: bool) -> Self {
        Self { always, ..self }
    }

    /// Lists the server's tools, and starts it if it isn't running.
    pub async fn tools(&self) -> Result<Listed, Error> {
        let ToolSpecs { specs, warnings } = &*self.shared.current_tools().await?;
        Ok(Listed {
            members: specs
                .iter()
                .map(|spec| member_of(&self.shared, spec))
                .collect(),
            warnings: warnings.clone(),
        })
    }

    /// Signs in by OAuth, with the [pinned scopes](crate::Remote::scopes), or else with all the rights that the server
    /// has asked for so far. `open_browser` is given the address that the user must open in a browser.
    pub async fn sign_in(&self, open_browser: impl FnOnce(&str)) -> Result<(), Error> {
        let Endpoint::Remote(remote) = &self.shared.endpoint else {
            return Err(Error::Failed(
                "only a server with a `url` has a sign-in".into(),
            ));
        };
        // The server's challenge says where to sign in and for what, and connecting obtains one.
        if !sign_in::has_challenge(remote).await? {
            let _ = self.shared.running().await;
        }
        sign_in::run(remote, open_browser).await?;
        self.shared.state.lock().await.reset();
        Ok(())
    }
}

impl State {
    /// Forgets the connection. Ending a process blocks, so it is dropped on another thread.
    fn reset(&mut self) {
        if let Self::Running(running) = std::mem::replace(self, Self::Idle) {
            tokio::task::spawn_blocking(move || drop(running));
        }
    }
}

impl Shared {
    /// The running server, which is started if it isn't alive.
    async fn running(&self) -> Result<Arc<Running>, Error> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Running(running) if running.connection.is_alive() => return Ok(running.clone()),
            State::Failed(when, error) if when.elapsed() < FAILED_START_TTL => {
                return Err(error.clone());
            }
            _ => state.reset(),
        }
        let started = self.start().await.map(Arc::new);
        *state = match &started {
            Ok(running) => State::Running(running.clone()),
            Err(error) => State::Failed(Instant::now(), error.clone()),
        };
        started
    }

    fn start_time(&self) -> Duration {
        self.call_timeout.min(MAX_START_TIME)
    }

    async fn start(&self) -> Result<Running, Error> {
        let connection = Connection::open(&self.endpoint, self.start_time()).await?;
        connection.listen_for_changes();
        let tools = self.list_tools(&connection).await?;
        Ok(Running {
            connection,
            tools: Mutex::new(Arc::new(tools)),
            answered_calls: 0.into(),
        })
    }

    /// The server's tools, which are listed again if it has announced a change.
    async fn current_tools(&self) -> Result<Arc<ToolSpecs>, Error> {
        let running = self.running().await?;
        let mut tools = running.tools.lock().await;
        // If the new list can't be had, the old one is better than none.
        if running.connection.take_announcement()
            && let Ok(listed) = self.list_tools(&running.connection).await
        {
            *tools = Arc::new(listed);
        }
        Ok(tools.clone())
    }

    async fn list_tools(&self, connection: &Connection) -> Result<ToolSpecs, Error> {
        let limit = self.start_time();
        let has_tools = connection
            .service
            .peer_info()
            .is_none_or(|info| info.capabilities.tools.is_some());
        let tools = match timeout(limit, member::list(connection)).await {
            Ok(Ok(tools)) => tools,
            _ if !has_tools => Vec::new(),
            Ok(Err(error)) => return Err(connection.explain_error(error, &self.endpoint).await),
            Err(_) => return Err(Error::Failed(timeout_message(limit))),
        };
        let name = self.name.clone();
        let describing = tokio::task::spawn_blocking(move || member::describe(&name, &tools));
        describing.await.map_err(|error| Error::from_source(&error))
    }

    /// Calls a tool. A call is never made twice, since the first may have taken effect.
    async fn call(&self, call: CallToolRequestParams) -> Result<Value, Error> {
        let running = self.running().await?;
        let answered_calls = running.answered_calls.load(Relaxed);
        let longest = self.call_timeout.saturating_mul(MAX_TIMEOUTS_IN_A_CALL);
        let calling = running.connection.call(call, self.call_timeout);
        let Ok(outcome) = timeout(longest, calling).await else {
            return Err(Error::Failed(format!(
                "{}, which is the limit even for a call that reports progress",
                timeout_message(longest)
            )));
        };
        if let Err(CallError::Service(ServiceError::Timeout { .. })) = outcome {
            // A server that has answered nobody meanwhile is stuck, so the next call starts another.
            let mut state = self.state.lock().await;
            if running.answered_calls.load(Relaxed) == answered_calls
                && matches!(&*state, State::Running(current) if Arc::ptr_eq(current, &running))
            {
                state.reset();
            }
            tokio::task::spawn_blocking(move || drop(running));
            return Err(Error::Failed(timeout_message(self.call_timeout)));
        }
        running.answered_calls.fetch_add(1, Relaxed);
        match outcome {
            Ok(result) => Ok(result),
            Err(CallError::Garbled(cause)) => Err(Error::brief(&format!(
                "its answer can't be read ({cause}), though the call may have taken effect"
            ))),
            Err(CallError::Service(error)) => Err(running
                .connection
                .explain_error(error, &self.endpoint)
                .await),
        }
    }

    /// The error's message, with what the user can do about it.
    fn message_with_advice(&self, error: &Error) -> String {
        match error {
            Error::SignIn => format!(
                "{error}; the user can run `depute servers login {}`",
                self.name
            ),
            Error::Failed(_) => error.to_string(),
        }
    }
}

impl Tool for Server {
    fn spec(&self) -> ToolSpec {
        let kind = ToolKind::Server {
            name: self.shared.name.clone(),
            always: self.always,
        };
        ToolSpec::new(
            &member::prefix(&self.shared.name),
            Effect::Read,
            "The tools of an MCP server.",
            json!({}),
        )
        .of_kind(kind)
    }

    fn members<'a>(&'a self, warn: &'a (dyn Fn(&str) + Sync)) -> BoxFuture<'a, Vec<Member>> {
        Box::pin(async {
            let listed = match self.tools().await {
                Ok(listed) => listed,
                Err(error) => {
                    let name = &self.shared.name;
                    let reason = self.shared.message_with_advice(&error);
                    warn(&format!("the MCP server `{name}` is left out: {reason}"));
                    return Vec::new();
                }
            };
            for warning in &listed.warnings {
                warn(warning);
            }
            listed.members
        })
    }

    fn instructions(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            let running = self.shared.running().await.ok()?;
            running.connection.service.peer_info()?.instructions.clone()
        })
    }

    fn call<'a>(
        &'a self,
        _: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async {
            Err(ToolError::new(
                "a server is no tool itself; call one of its members",
            ))
        })
    }
}

/// One of a server's tools.
struct ServerTool {
    server: Arc<Shared>,
    spec: Arc<ToolSpec>,
}

fn member_of(server: &Arc<Shared>, spec: &Arc<ToolSpec>) -> Member {
    let tool = ServerTool {
        server: server.clone(),
        spec: spec.clone(),
    };
    (Arc::new(tool), spec.clone())
}

impl Tool for ServerTool {
    fn spec(&self) -> ToolSpec {
        (*self.spec).clone()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let Self { server, spec } = self;
            let own_name = if let ToolKind::Member { tool, .. } = &spec.kind {
                tool
            } else {
                &spec.name
            };
            let mut call = CallToolRequestParams::new(own_name.clone());
            call.arguments = serde_json::from_value(arguments)?;
            let failed = |error| {
                ToolError::new(format!(
                    "the MCP server `{}` failed: {}",
                    server.name,
                    server.message_with_advice(&error)
                ))
            };
            result::to_output(
                &server.call(call).await.map_err(failed)?,
                context.takes_images,
            )
        })
    }
}
