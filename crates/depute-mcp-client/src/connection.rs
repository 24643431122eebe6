//! One line to a server, from its handshake to its end.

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
    error::{Error, words_of},
    process::{Process, Program},
    remote::Remote,
    sign_in,
};

/// How long the SDK waits for an answer to its first request before it tries the older handshake.
const SDK_PATIENCE: Duration = Duration::from_secs(12);
const MAX_ROUNDS: u32 = 10;
/// Time for a process that has closed its output to end, and for its last words to arrive.
const LAST_BREATH: Duration = Duration::from_millis(50);

/// Where a server is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Endpoint {
    /// On this machine.
    Program(Program),
    /// At an address.
    Remote(Remote),
    /// Nowhere, for this reason, which is then why it doesn't start.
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
            Endpoint::Remote(remote) => tokio::time::timeout(limit, Self::dial(remote))
                .await
                .unwrap_or_else(|_| Err(Error::Failed(silence(limit)))),
            Endpoint::Broken(why) => Err(Error::Failed(why.clone())),
        }
    }

    async fn start(program: &Program, limit: Duration) -> Result<Self, Error> {
        let mut why = String::new();
        for (client, mode) in Client::openings(program.root.as_deref()) {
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
                    tokio::time::sleep(LAST_BREATH).await;
                    why = process.account(&Error::of(&error).to_string());
                }
                Err(_) => why = process.account(&silence(limit)),
            }
            let _ = tokio::task::spawn_blocking(move || drop(process)).await;
            // With time enough, the SDK has tried the older handshake itself.
            if was_slow && limit > SDK_PATIENCE {
                break;
            }
        }
        Err(Error::Failed(why))
    }

    async fn dial(remote: &Remote) -> Result<Self, Error> {
        let (http, config) = remote.client().await?;
        let signed = sign_in::restored(remote)
            .await?
            .map(|manager| AuthClient::new(http.clone(), manager));
        let mut why = String::new();
        for (client, mode) in Client::openings(None) {
            let served = match signed.clone() {
                Some(http) => {
                    client
                        .serve_with_lifecycle(Transport::with_client(http, config.clone()), mode)
                        .await
                }
                None => {
                    client
                        .serve_with_lifecycle(
                            Transport::with_client(http.clone(), config.clone()),
                            mode,
                        )
                        .await
                }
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
                Err(error) => why = words_of(&error),
            }
        }
        Err(Error::brief(&remote.without_secrets(&why)))
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
            && self
                .process
                .as_ref()
                .is_none_or(|process| !process.lock().has_ended())
    }

    /// A server that asks the user for more is told no, and may still answer.
    pub(crate) async fn call(
        &self,
        mut call: CallToolRequestParams,
    ) -> Result<CallToolResult, ServiceError> {
        for round in 0..MAX_ROUNDS {
            let wanted = match self.service.call_tool_once(call.clone()).await? {
                CallToolResponse::Complete(result) => return Ok(result),
                CallToolResponse::InputRequired(wanted) => wanted,
                _ => return Err(ServiceError::UnexpectedResponse),
            };
            let answer = |(key, request)| (key, self.service.service().answer(&request));
            call.input_responses = wanted
                .input_requests
                .filter(|all| !all.is_empty())
                .map(|all| all.into_iter().map(answer).collect());
            call.request_state = wanted.request_state;
            // Without a question, it only wants to be called again.
            tokio::time::sleep(Duration::from_millis(50) * round).await;
        }
        Err(ServiceError::InputRequiredRoundsExceeded {
            max_rounds: MAX_ROUNDS as usize,
        })
    }

    /// Why a request failed.
    pub(crate) async fn fault(&self, error: ServiceError, endpoint: &Endpoint) -> Error {
        match (error, &self.process, endpoint) {
            (ServiceError::McpError(refusal), _, Endpoint::Remote(remote)) => {
                Error::Failed(remote.without_secrets(&refusal.message))
            }
            (ServiceError::McpError(refusal), ..) => Error::Failed(refusal.message.into()),
            (ServiceError::ResponseTooLarge { .. }, ..) => {
                Error::Failed("its answer is larger than the limit of 16 MiB".into())
            }
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process), _) => {
                tokio::time::sleep(LAST_BREATH).await;
                Error::Failed(process.lock().account("it closed its output"))
            }
            (error, _, Endpoint::Remote(remote)) => match error.auth_challenge() {
                Some(challenge) => sign_in::note_challenge(remote, Some(challenge)).await,
                None => Error::brief(&remote.without_secrets(&words_of(&error))),
            },
            (error, ..) => Error::of(&error),
        }
    }
}

pub(crate) fn silence(time: Duration) -> String {
    format!("it gave no answer in {} s", time.as_secs_f64())
}
