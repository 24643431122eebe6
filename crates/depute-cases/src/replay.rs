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

use crate::recording::{self, Places};

#[derive(Clone)]
struct Player {
    /// What each agent has yet to be given.
    replies: Arc<Mutex<BTreeMap<String, VecDeque<recording::Reply>>>>,
    project: Utf8PathBuf,
    home: Utf8PathBuf,
}

/// A session of `project` in which every model gives these replies, and nothing is spent.
pub(crate) fn playing(
    replies: BTreeMap<String, Vec<recording::Reply>>,
    project: &Project,
) -> SessionBuilder {
    let (host, replies) = (
        project.host(),
        replies
            .into_iter()
            .map(|(agent, replies)| (agent, replies.into()))
            .collect(),
    );
    let player = Player {
        replies: Arc::new(Mutex::new(replies)),
        project: project.root().into(),
        home: host.environment().home().into(),
    };
    let mut limits = host.settings().limits.clone();
    (limits.max_cost, limits.max_tokens) = (None, None);
    project
        .session()
        .models(Arc::new(player))
        .limits(limits)
        .only_model(model())
}

/// Any model of a local provider needs neither a key nor a place in the catalogue.
fn model() -> ModelRef {
    ModelRef::new("llama-cpp", "recording")
}

impl ModelSource for Player {
    fn open(&self, _: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        Ok(Box::new(self.clone()))
    }
}

impl Model for Player {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        let agent = RunId::new(request.conversation);
        let next = self
            .replies
            .lock()
            .get_mut(&recording::key_of(&agent))
            .filter(|_| !request.searches)
            .and_then(VecDeque::pop_front);
        let places = Places::new(
            &self.project,
            &self.home,
            &agent.lineage().map_or(agent, |(run, _)| run),
        );
        let reply = next.map(|reply| {
            Reply::new(
                reply.message(request.messages.len(), &places),
                Usage::new(1, 0),
            )
        });
        Box::pin(ready(reply.ok_or_else(|| {
            ModelError::new(
                ModelErrorKind::Rejected,
                "the recording has no further reply",
            )
        })))
    }

    /// No recording has a summary.
    fn served_window<'a>(
        &'a mut self,
        _: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(ready(Ok(Some(u32::MAX))))
    }
}
