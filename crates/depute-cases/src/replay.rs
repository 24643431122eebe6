//! A model that gives recorded replies.

use std::{
    collections::{BTreeMap, VecDeque},
    future::ready,
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_host::Project;
use depute_runtime::SessionBuilder;
use depute_types::{
    BoxFuture, Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec, Reply, Request,
    RunId, Usage,
};
use parking_lot::Mutex;

use crate::{placeholders::Placeholders, recording};

#[derive(Clone)]
struct Player {
    /// What each agent has yet to be given.
    replies: Arc<Mutex<BTreeMap<String, VecDeque<recording::Reply>>>>,
    project: Utf8PathBuf,
    home: Utf8PathBuf,
}

/// A session of `project` in which every model gives these replies, and nothing is spent.
pub(crate) fn session(
    replies: BTreeMap<String, Vec<recording::Reply>>,
    project: &Project,
) -> SessionBuilder {
    let host = project.host();
    let replies = replies
        .into_iter()
        .map(|(agent, replies)| (agent, replies.into()))
        .collect();
    let player = Player {
        replies: Arc::new(Mutex::new(replies)),
        project: project.root().into(),
        home: host.environment().home().into(),
    };
    let mut limits = host.settings().limits.clone();
    limits.max_cost = None;
    limits.max_tokens = None;
    project
        .session()
        .models(Arc::new(player))
        .limits(limits)
        .only_model(placeholder_model())
}

/// The model that a replay runs as. One of a local provider needs neither a key nor a place in the catalogue.
fn placeholder_model() -> ModelRef {
    ModelRef::new("llama-cpp", "recording")
}

impl Player {
    fn next_reply(&self, request: &Request<'_>) -> Option<Reply> {
        // A web search is a request of its own, and isn't recorded.
        if request.searches {
            return None;
        }
        let agent = RunId::new(request.conversation);
        let recorded = self
            .replies
            .lock()
            .get_mut(&recording::agent_key(&agent))?
            .pop_front()?;
        let run = agent.root();
        let placeholders = Placeholders::new(&self.project, &self.home, &run);
        let message = recorded.into_message(request.messages.len(), &placeholders);
        Some(Reply::new(message, Usage::new(1, 0)))
    }
}

impl ModelSource for Player {
    fn open(&self, _: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        Ok(Box::new(self.clone()))
    }
}

impl Model for Player {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        let reply = self.next_reply(&request).ok_or_else(|| {
            ModelError::new(
                ModelErrorKind::Rejected,
                "the recording has no further reply",
            )
        });
        Box::pin(ready(reply))
    }

    /// The window is endless, since no recording holds the reply to a request for a summary.
    fn served_window<'a>(
        &'a mut self,
        _: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(ready(Ok(Some(u32::MAX))))
    }
}
