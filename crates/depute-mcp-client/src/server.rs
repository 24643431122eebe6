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
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use crate::{
    connection::{Connection, Endpoint, silence},
    error::Error,
    member::{self, Described},
    sign_in,
};

const START_LIMIT: Duration = Duration::from_secs(30);
/// After a failed start, those who waited for it are told of that, and don't each try again.
const FAULT_LIFE: Duration = Duration::from_secs(5);

/// An MCP server. As a [`Tool`], it stands for its members.
pub struct Server {
    shared: Arc<Shared>,
    always: bool,
}

/// What a server offers.
#[non_exhaustive]
pub struct Listed {
    /// Its tools.
    pub members: Vec<Member>,
    /// Why each of any others is left out.
    pub warnings: Vec<String>,
}

pub(crate) struct Shared {
    pub(crate) name: String,
    endpoint: Endpoint,
    patience: Duration,
    state: Mutex<State>,
}

enum State {
    Idle,
    Running(Arc<Running>),
    Failed(Instant, Error),
}

struct Running {
    connection: Connection,
    described: Described,
    /// How many calls it has answered.
    answers: AtomicUsize,
}

impl Server {
    /// A server that isn't started yet, and that may take five minutes for a call.
    pub fn new(name: impl Into<String>, endpoint: impl Into<Endpoint>) -> Self {
        Self::with_patience(name, endpoint, Duration::from_secs(300))
    }

    /// The same with so long for a call, and as long to start, up to 30 s.
    pub fn with_patience(
        name: impl Into<String>,
        endpoint: impl Into<Endpoint>,
        patience: Duration,
    ) -> Self {
        let shared = Shared {
            name: name.into(),
            endpoint: endpoint.into(),
            patience,
            state: Mutex::new(State::Idle),
        };
        Self {
            shared: Arc::new(shared),
            always: false,
        }
    }

    /// Whether the main agent and agents without a tool list get it unnamed.
    #[must_use]
    pub fn always(self, always: bool) -> Self {
        Self { always, ..self }
    }

    /// Its tools. It is started if it isn't running.
    pub async fn tools(&self) -> Result<Listed, Error> {
        let Described { specs, warnings } = &self.shared.running().await?.described;
        Ok(Listed {
            members: specs
                .iter()
                .map(|spec| member::tool(&self.shared, spec))
                .collect(),
            warnings: warnings.clone(),
        })
    }

    /// Signs in by OAuth, with all the rights that the server has asked for so far. `visit` is given the address that the
    /// user must open in a browser.
    pub async fn sign_in(&self, visit: impl FnOnce(&str)) -> Result<(), Error> {
        let Endpoint::Remote(remote) = &self.shared.endpoint else {
            return Err(Error::Failed(
                "only a server with a `url` has a sign-in".into(),
            ));
        };
        // Its refusal says where to sign in, and for what.
        if !sign_in::has_challenge(remote).await? {
            let _ = self.shared.running().await;
        }
        sign_in::run(remote, visit).await?;
        self.shared.state.lock().await.reset();
        Ok(())
    }
}

impl State {
    /// Ending a process takes a wait, so that is left to another thread.
    fn reset(&mut self) {
        if let Self::Running(running) = std::mem::replace(self, Self::Idle) {
            tokio::task::spawn_blocking(move || drop(running));
        }
    }
}

impl Shared {
    async fn running(&self) -> Result<Arc<Running>, Error> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Running(running) if running.connection.is_alive() => return Ok(running.clone()),
            State::Failed(when, error) if when.elapsed() < FAULT_LIFE => return Err(error.clone()),
            _ => state.reset(),
        }
        let started = self.start().await.map(Arc::new);
        *state = started
            .clone()
            .map_or_else(|error| State::Failed(Instant::now(), error), State::Running);
        started
    }

    async fn start(&self) -> Result<Running, Error> {
        let limit = self.patience.min(START_LIMIT);
        let connection = Connection::open(&self.endpoint, limit).await?;
        let has_tools = connection
            .service
            .peer_info()
            .is_none_or(|info| info.capabilities.tools.is_some());
        let tools = match timeout(limit, member::list(&connection)).await {
            Ok(Ok(tools)) => tools,
            _ if !has_tools => Vec::new(),
            Ok(Err(error)) => return Err(connection.fault(error, &self.endpoint).await),
            Err(_) => return Err(Error::Failed(silence(limit))),
        };
        let name = self.name.clone();
        let described = tokio::task::spawn_blocking(move || member::describe(&name, &tools)).await;
        Ok(Running {
            connection,
            described: described.map_err(|error| Error::of(&error))?,
            answers: 0.into(),
        })
    }

    /// A call is never made twice, since the first may have taken effect.
    pub(crate) async fn call(&self, call: CallToolRequestParams) -> Result<CallToolResult, Error> {
        let running = self.running().await?;
        let answers = running.answers.load(Relaxed);
        let Ok(outcome) = timeout(self.patience, running.connection.call(call)).await else {
            // One that has answered nobody meanwhile is stuck, so the next call starts another.
            let mut state = self.state.lock().await;
            if running.answers.load(Relaxed) == answers
                && matches!(&*state, State::Running(it) if Arc::ptr_eq(it, &running))
            {
                state.reset();
            }
            tokio::task::spawn_blocking(move || drop(running));
            return Err(Error::Failed(silence(self.patience)));
        };
        running.answers.fetch_add(1, Relaxed);
        match outcome {
            Ok(result) => Ok(result),
            Err(error) => Err(running.connection.fault(error, &self.endpoint).await),
        }
    }

    /// The error with its fix.
    pub(crate) fn explained(&self, error: &Error) -> String {
        match error {
            Error::SignIn => format!(
                "{error}; the user can run `depute servers login {}`",
                self.name
            ),
            _ => error.to_string(),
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
            let (name, listed) = (&self.shared.name, self.tools().await);
            let Ok(listed) = listed.map_err(|it| {
                warn(&format!(
                    "the MCP server `{name}` is left out: {}",
                    self.shared.explained(&it)
                ))
            }) else {
                return Vec::new();
            };
            listed.warnings.iter().for_each(|warning| warn(warning));
            listed.members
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
