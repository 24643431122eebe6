//! One call of a server's tool, from its request to its answer.

use std::time::Duration;

use rmcp::{
    Peer, RoleClient,
    model::{
        CallToolRequest, CallToolRequestParams, CancelledNotificationParam, RequestId, ServerResult,
    },
    service::{PeerRequestOptions, ServiceError},
};
use serde_json::{Value, json};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{connection::Connection, garbled::Garbled};

/// How often one call may be answered with a request for more input.
const MAX_ROUNDS: u32 = 10;

/// Why a call has no result.
pub(crate) enum CallError {
    /// Its answer can't be parsed, for this reason.
    Garbled(String),
    Service(ServiceError),
}

impl From<ServiceError> for CallError {
    fn from(error: ServiceError) -> Self {
        Self::Service(error)
    }
}

impl Connection {
    /// Calls a tool, and gives its result as JSON. The server may be silent for `patience`, and each report of progress
    /// renews that. If it asks the user for input, that is declined, and it may still answer.
    pub(crate) async fn call(
        &self,
        mut call: CallToolRequestParams,
        patience: Duration,
    ) -> Result<Value, CallError> {
        for round in 0..MAX_ROUNDS {
            let required = match self.send(call.clone(), patience).await? {
                ServerResult::InputRequiredResult(required) => required,
                result => return Ok(as_result(json!(result))?),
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
        Err(CallError::Service(
            ServiceError::InputRequiredRoundsExceeded {
                max_rounds: MAX_ROUNDS as usize,
            },
        ))
    }

    async fn send(
        &self,
        call: CallToolRequestParams,
        patience: Duration,
    ) -> Result<ServerResult, CallError> {
        let garbled = self.garbled.as_ref().map(|sender| sender.subscribe());
        let options = PeerRequestOptions::with_timeout(patience).reset_timeout_on_progress();
        let handle = self
            .service
            .send_cancellable_request(CallToolRequest::new(call).into(), options)
            .await?;
        let id = handle.id.clone();
        let mut open = OpenRequest(Some((handle.peer.clone(), id.clone())));
        let outcome = tokio::select! {
            biased;
            answer = handle.await_response() => answer.map_err(CallError::from),
            Some(cause) = garbled_answer_to(&id, garbled) => Err(CallError::Garbled(cause)),
        };
        open.0 = None;
        outcome
    }
}

/// Refuses an answer that is no call's result, such as the start of a task.
fn as_result(answer: Value) -> Result<Value, ServiceError> {
    let is_complete = answer["resultType"]
        .as_str()
        .is_none_or(|kind| kind == "complete");
    if answer.is_object() && is_complete {
        Ok(answer)
    } else {
        Err(ServiceError::UnexpectedResponse)
    }
}

/// Waits for a garbled answer that is, or may be, to the request `id`, and gives what is wrong with it.
async fn garbled_answer_to(id: &RequestId, answers: Option<Receiver<Garbled>>) -> Option<String> {
    let mut answers = answers?;
    loop {
        match answers.recv().await {
            Ok(answer)
                if answer
                    .id
                    .is_none_or(|number| RequestId::Number(number) == *id) =>
            {
                return Some(answer.cause);
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return None,
        }
    }
}

/// Tells the server to stop its work on a request that is dropped before its answer has come.
struct OpenRequest(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for OpenRequest {
    fn drop(&mut self) {
        if let Some((peer, id)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}
