//! One connection to a server, from its handshake to its end.

use std::time::Duration;

use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult},
    service::{ClientServiceExt, RunningService, ServiceError},
    transport::{StreamableHttpClientTransport as Transport, auth::AuthClient},
};

use crate::{
    client::Client,
    error::{Error, full_message},
    process::{Process, Program},
    remote::Remote,
    sign_in,
};

/// How long the SDK waits for an answer to its first request before it tries the older handshake.
const SDK_FALLBACK_TIME: Duration = Duration::from_secs(12);
/// How often one call may be answered with a request for more input.
const MAX_ROUNDS: u32 = 10;
/// Time for a process that has closed its output to end, and for its last errors to arrive.
const EXIT_DELAY: Duration = Duration::from_millis(50);

/// Where a server is.
#[derive(Debug, Clone)]
pub enum Endpoint {
    /// A program on this machine.
    Program(Program),
    /// A server at a URL.
    Remote(Remote),
    /// A server whose configuration is invalid. Starting it fails with this message.
    Broken(String),
}

impl From<Program> for Endpoint {
    fn from(program: Program) -> Self {
        Self::Program(program)
    }
}

impl From<Remote> for Endpoint {
    fn from(remote: Remote) -> Self {
        Self::Remote(remote)
    }
}

pub(crate) struct Connection {
    pub(crate) service: RunningService<RoleClient, Client>,
    pub(crate) process: Option<Mutex<Process>>,
}

impl Connection {
    pub(crate) async fn open(endpoint: &Endpoint, limit: Duration) -> Result<Self, Error> {
        match endpoint {
            Endpoint::Program(program) => Self::start(program, limit).await,
            Endpoint::Remote(remote) => tokio::time::timeout(limit, Self::connect(remote))
                .await
                .unwrap_or_else(|_| Err(Error::Failed(timeout_message(limit)))),
            Endpoint::Broken(reason) => Err(Error::Failed(reason.clone())),
        }
    }

    async fn start(program: &Program, limit: Duration) -> Result<Self, Error> {
        let mut reason = String::new();
        for (client, mode) in Client::handshakes(program.root.as_deref()) {
            let started = program.start();
            let (mut process, pipes) = started.map_err(|error| {
                Error::Failed(format!("`{}` can't be run: {error}", program.command))
            })?;
            let served =
                tokio::time::timeout(limit, client.serve_with_lifecycle(pipes, mode)).await;
            let was_slow = served.is_err() && !process.has_ended();
            match served {
                Ok(Ok(service)) => {
                    return Ok(Self {
                        service,
                        process: Some(Mutex::new(process)),
                    });
                }
                Ok(Err(error)) => {
                    tokio::time::sleep(EXIT_DELAY).await;
                    reason = process.explain_failure(&Error::from_source(&error).to_string());
                }
                Err(_) => reason = process.explain_failure(&timeout_message(limit)),
            }
            let _ = tokio::task::spawn_blocking(move || drop(process)).await;
            // With time enough, the SDK has tried the older handshake itself.
            if was_slow && limit > SDK_FALLBACK_TIME {
                break;
            }
        }
        Err(Error::Failed(reason))
    }

    async fn connect(remote: &Remote) -> Result<Self, Error> {
        let (http, config) = remote.client().await?;
        let authorized = sign_in::restore(remote)
            .await?
            .map(|manager| AuthClient::new(http.clone(), manager));
        let mut reason = String::new();
        for (client, mode) in Client::handshakes(None) {
            let config = config.clone();
            let served = if let Some(authorized) = &authorized {
                let transport = Transport::with_client(authorized.clone(), config);
                client.serve_with_lifecycle(transport, mode).await
            } else {
                let transport = Transport::with_client(http.clone(), config);
                client.serve_with_lifecycle(transport, mode).await
            };
            match served {
                Ok(service) => {
                    return Ok(Self {
                        service,
                        process: None,
                    });
                }
                Err(error)
                    if error.is_authorization_required() || error.auth_challenge().is_some() =>
                {
                    return Err(sign_in::note_challenge(remote, error.auth_challenge()).await);
                }
                Err(error) => reason = full_message(&error),
            }
        }
        Err(Error::brief(&remote.redact(&reason)))
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
            && self
                .process
                .as_ref()
                .is_none_or(|process| !process.lock().has_ended())
    }

    /// Calls a tool. If the server asks the user for input, that is declined, and it may still answer.
    pub(crate) async fn call(
        &self,
        mut call: CallToolRequestParams,
    ) -> Result<CallToolResult, ServiceError> {
        for round in 0..MAX_ROUNDS {
            let required = match self.service.call_tool_once(call.clone()).await? {
                CallToolResponse::Complete(result) => return Ok(result),
                CallToolResponse::InputRequired(required) => required,
                _ => return Err(ServiceError::UnexpectedResponse),
            };
            let answer = |(key, request)| (key, self.service.service().answer(&request));
            call.input_responses = required
                .input_requests
                .filter(|requests| !requests.is_empty())
                .map(|requests| requests.into_iter().map(answer).collect());
            call.request_state = required.request_state;
            // A server that asks nothing only wants to be polled, so each round waits longer.
            tokio::time::sleep(Duration::from_millis(50) * round).await;
        }
        Err(ServiceError::InputRequiredRoundsExceeded {
            max_rounds: MAX_ROUNDS as usize,
        })
    }

    /// Explains reason a request failed. A demand for a sign-in is stored for the next one.
    pub(crate) async fn explain_error(&self, error: ServiceError, endpoint: &Endpoint) -> Error {
        match (error, &self.process, endpoint) {
            (ServiceError::McpError(refusal), _, Endpoint::Remote(remote)) => {
                Error::Failed(remote.redact(&refusal.message))
            }
            (ServiceError::McpError(refusal), ..) => Error::Failed(refusal.message.into()),
            (ServiceError::ResponseTooLarge { .. }, ..) => {
                Error::Failed("its answer is larger than the limit of 16 MiB".into())
            }
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process), _) => {
                tokio::time::sleep(EXIT_DELAY).await;
                Error::Failed(process.lock().explain_failure("it closed its output"))
            }
            (error, _, Endpoint::Remote(remote)) => match error.auth_challenge() {
                Some(challenge) => sign_in::note_challenge(remote, Some(challenge)).await,
                None => Error::brief(&remote.redact(&full_message(&error))),
            },
            (error, ..) => Error::from_source(&error),
        }
    }
}

pub(crate) fn timeout_message(time: Duration) -> String {
    format!("it gave no answer in {} s", time.as_secs_f64())
}
