//! Serves `web_search`, with a request of its own to the agent's model.

use std::sync::Arc;

use depute_policy::ThinkingChoice;
use depute_text as text;
use depute_types::{BoxFuture, Message, ModelRef, Request, Stop, ToolError, ToolOutput, Usage};
use parking_lot::Mutex;

use super::{
    assignment::Searcher,
    client::{ModelClient, Text},
    tokens::tokens,
};
use crate::{ending::Fault, prompts, tree::Node};

/// A provider may pause a long search, to be asked again.
const MAX_REQUESTS: usize = 4;
const MAX_SOURCES: usize = 20;
/// The pages that a provider reads count as input.
const USUAL_PAGE_TOKENS: u64 = 20_000;

pub(super) struct Searches {
    model: ModelRef,
    /// The sum of the agent that searches.
    usage: Arc<Mutex<Usage>>,
}

impl Searches {
    pub(super) fn new(model: ModelRef, usage: Arc<Mutex<Usage>>) -> Self {
        Self { model, usage }
    }

    async fn find(&self, node: &Node, query: &str) -> Result<ToolOutput, Fault> {
        if query.trim().is_empty() {
            return Err(ToolError::new("the `query` is empty; say what to look for").into());
        }
        let session = &node.tree.session;
        let spec = session
            .planner
            .spec_of(&self.model)
            .map_err(ToolError::from)?;
        let thinking: ThinkingChoice = session.planner.policy.thinking(None, None, Some(&spec));
        let mut client = ModelClient::open(session, vec![self.model.clone()], thinking)
            .map_err(ToolError::from)?;
        client.usage = self.usage.clone();
        let (mut messages, mut findings, mut sources) = (
            vec![Arc::new(Message::User(query.into()))],
            String::new(),
            Vec::new(),
        );
        for round in 1..=MAX_REQUESTS {
            let mut request = Request::new(prompts::SEARCHER, &messages);
            (request.searches, request.by_person) = (true, false);
            let outcome = client
                .spend(
                    node,
                    request,
                    tokens(query) + USUAL_PAGE_TOKENS,
                    Text::Private,
                )
                .await;
            let reply =
                outcome?.map_err(|error| ToolError::new(format!("the search failed: {error}")))?;
            findings.extend([&reply.message.text, "\n"]);
            sources.extend(reply.sources);
            match reply.stop {
                Stop::Paused if round < MAX_REQUESTS => {
                    messages.push(Arc::new(Message::Assistant(reply.message)))
                }
                Stop::Paused | Stop::CutOff => {
                    findings.push_str("\n[The search was stopped before it had finished.]");
                    break;
                }
                Stop::Refused(why) | Stop::Garbled(why) => {
                    return Err(ToolError::new(format!("the search failed: {why}")).into());
                }
                _ => break,
            }
        }
        let mut listed = Vec::new();
        for (url, title) in sources {
            if listed.len() < MAX_SOURCES && listed.iter().all(|(known, _)| *known != url) {
                listed.push((url, text::one_line(&title, 100)));
            }
        }
        let list = String::from_iter(
            listed
                .iter()
                .map(|(url, title)| format!("\n- {title} <{url}>")),
        );
        Ok(match (findings.trim(), list.is_empty()) {
            ("", true) => "Nothing was found.".into(),
            (findings, true) => {
                format!("{findings}\n\n[The search cited no page, so this may be from memory.]")
                    .into()
            }
            (findings, false) => format!("{findings}\n\nSources:{list}").into(),
        })
    }
}

impl Searcher for Searches {
    fn search<'a>(
        &'a self,
        node: &'a Node,
        query: &'a str,
    ) -> BoxFuture<'a, Result<ToolOutput, Fault>> {
        Box::pin(self.find(node, query))
    }
}
