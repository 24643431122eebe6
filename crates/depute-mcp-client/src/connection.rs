//! One connection to a server, from its handshake to its end.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::{ProtocolVersion, SubscriptionFilter},
    service::{ClientServiceExt, RunningService, ServiceError},
    transport::{StreamableHttpClientTransport as Transport, auth::AuthClient},
};
use tokio::sync::broadcast;

use crate::{
    client::Client,
    error::{Error, full_message},
    garbled::{Garbled, WatchedOutput},
    process::{Process, Program},
    remote::Remote,
    sign_in,
};

/// How long the SDK waits for an answer to its first request before it tries the older handshake.
const SDK_FALLBACK_TIME: Duration = Duration::from_secs(12);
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
    /// Tells of a program's answers that can't be parsed.
    pub(crate) garbled: Option<broadcast::Sender<Garbled>>,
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
            let (mut process, (output, input)) = started.map_err(|error| {
                Error::Failed(format!("`{}` can't be run: {error}", program.command))
            })?;
            let (output, garbled) = WatchedOutput::new(output);
            let served =
                tokio::time::timeout(limit, client.serve_with_lifecycle((output, input), mode))
                    .await;
            let was_slow = served.is_err() && !process.has_ended();
            match served {
                Ok(Ok(service)) => {
                    return Ok(Self {
                        service,
                        process: Some(Mutex::new(process)),
                        garbled: Some(garbled),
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
                        garbled: None,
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

    /// Has the server announce changes of its tools. In the older protocol, it does so unasked.
    pub(crate) fn listen_for_changes(&self) {
        let must_be_asked = self.service.peer_info().is_some_and(|info| {
            let tools = info.capabilities.tools.as_ref();
            info.protocol_version > ProtocolVersion::LATEST_WITH_INITIALIZE
                && tools.is_some_and(|tools| tools.list_changed == Some(true))
        });
        if !must_be_asked {
            return;
        }
        let peer = self.service.peer().clone();
        let has_new_tools = self.service.service().has_new_tools.clone();
        // It ends with the connection.
        tokio::spawn(async move {
            let filter = SubscriptionFilter::builder().tools_list_changed().build();
            let mut changes = peer.listen(filter).await?;
            while changes.next().await?.is_some() {
                has_new_tools.store(true, Relaxed);
            }
            Ok::<_, ServiceError>(())
        });
    }

    /// Whether the server has announced a change of its tools since this was last asked.
    pub(crate) fn take_announcement(&self) -> bool {
        self.service.service().has_new_tools.swap(false, Relaxed)
    }

    /// Explains why a request failed. A demand for a sign-in is stored for the next one.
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
