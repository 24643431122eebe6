//! A model that gives recorded replies.

use std::{
    collections::{BTreeMap, VecDeque},
    future::ready,
    sync::Arc,
};

use camino::Utf8Path;
use depute_host::Project;
use depute_runtime::SessionBuilder;
use depute_types::{
    BoxFuture, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec, Reply,
    Request, RunId, Usage,
};
use parking_lot::Mutex;

use crate::{
    files,
    keys::KnownWords,
    order::Gate,
    placeholders::Placeholders,
    recording::{self, Recording},
    transcript::{ROOT_AGENT_KEY, agent_key},
};

#[derive(Clone)]
struct Player(Arc<Shared>);

struct Shared {
    /// What each agent has yet to be given.
    replies: Mutex<BTreeMap<String, VecDeque<recording::Reply>>>,
    gate: Arc<Gate>,
    /// Present if the recording hides any word that looks like a key.
    words: Option<Mutex<KnownWords>>,
    copy: Project,
}

/// A session of `copy` in which every model gives the recorded replies, and nothing is spent. Its run must have the gate
/// as an observer. It blocks.
pub(crate) fn session(
    recording: &Recording,
    case_file: &Utf8Path,
    copy: &Project,
) -> (SessionBuilder, Arc<Gate>) {
    let gate = Arc::new(Gate::new(&recording.order()));
    let replies = recording.replies.iter();
    let replies = replies.map(|(agent, replies)| (agent.clone(), replies.clone().into()));
    let player = Player(Arc::new(Shared {
        replies: Mutex::new(replies.collect()),
        gate: gate.clone(),
        words: recording
            .hides_words()
            .then(|| Mutex::new(words_in_files(case_file, copy))),
        copy: copy.clone(),
    }));

    let mut limits = copy.host().settings().limits.clone();
    limits.max_cost = None;
    limits.max_tokens = None;
    let mut builder = copy
        .session()
        .models(Arc::new(player))
        .only_model(placeholder_model());
    if recording.has_results() {
        // An agent that waits for its turn must not keep an earlier one from its slot.
        let agent_count = u32::try_from(recording.replies.len()).unwrap_or(u32::MAX);
        limits.max_parallel = limits.max_parallel.max(agent_count);
        let paces = recording.replies.keys().map(|agent| {
            let number = if agent == ROOT_AGENT_KEY { "" } else { agent };
            (
                number.to_owned(),
                recording.paces.get(agent).cloned().unwrap_or_default(),
            )
        });
        builder = builder.paced(paces.collect());
    }
    (builder.limits(limits), gate)
}

fn words_in_files(case_file: &Utf8Path, copy: &Project) -> KnownWords {
    let mut words = KnownWords::default();
    words.add_those_in_file(case_file);
    for path in files::walk(copy.root(), &[]) {
        words.add_those_in_file(&path);
    }
    words
}

/// The model that a replay runs as. One of a local provider needs neither a key nor a place in the catalogue.
fn placeholder_model() -> ModelRef {
    ModelRef::new("llama-cpp", "recording")
}

impl Shared {
    async fn next_reply(&self, request: &Request<'_>) -> Option<Reply> {
        // A web search is a request of its own, and isn't recorded.
        if request.searches {
            return None;
        }
        let agent = RunId::new(request.conversation);
        let key = agent_key(&agent);
        let recorded = self.replies.lock().get_mut(&key)?.pop_front()?;
        self.gate.admit_reply(&key).await;

        let placeholders = Placeholders::new(self.copy.root(), &self.copy, &agent.root());
        let mut words = self.words.as_ref().map(Mutex::lock);
        if let Some(words) = &mut words {
            latest_texts(request).for_each(|text| words.add_those_in(text));
        }
        let expand = |text: &str| match &words {
            Some(words) => words.restore(placeholders.expand(text)),
            None => placeholders.expand(text),
        };
        let message = recorded.into_message(request.messages.len(), &expand);
        Some(Reply::new(message, Usage::new(1, 0)))
    }
}

/// What the agent has been shown since its last reply.
fn latest_texts<'a>(request: &Request<'a>) -> impl Iterator<Item = &'a str> {
    let messages = request.messages.iter().rev();
    let latest = messages.take_while(|message| !matches!(***message, Message::Assistant(_)));
    latest.flat_map(|message| match &**message {
        Message::User(text) => vec![text.as_str()],
        Message::Results(results) => results.iter().map(|result| &*result.text).collect(),
        _ => Vec::new(),
    })
}

impl ModelSource for Player {
    fn open(&self, _: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        Ok(Box::new(self.clone()))
    }
}

impl Model for Player {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let reply = self.0.next_reply(&request).await;
            reply.ok_or_else(|| {
                ModelError::new(
                    ModelErrorKind::Rejected,
                    "the recording has no further reply",
                )
            })
        })
    }

    /// The window is endless, since no recording holds the reply to a request for a summary.
    fn served_window<'a>(
        &'a mut self,
        _: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(ready(Ok(Some(u32::MAX))))
    }
}
