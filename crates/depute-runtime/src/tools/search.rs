//! `web_search`, which makes a request of its own to the calling agent's model, and has the provider search.

use std::sync::Arc;

use depute_text::one_line;
use depute_types::{
    Arguments, BoxFuture, Effect, Message, Request, Stop, Tool, ToolContext, ToolError, ToolKind,
    ToolOutput, ToolSpec, tool_arguments,
};
use serde_json::Value;

use crate::{
    model::{ModelClient, ReplyError, Visibility, tokens},
    prompts,
    run_error::CallError,
    supervisor::Node,
};

/// A provider may pause a long search, and has to be asked again.
const MAX_REQUESTS: usize = 4;
const MAX_SOURCES: usize = 20;
/// The pages that a provider reads count as input.
const USUAL_PAGE_TOKENS: u64 = 20_000;

tool_arguments! {
    struct SearchArguments {
        query: String,
    }
}

/// The tool `web_search`, which uses the hosted search of the calling agent's provider. It works only in a session.
pub fn web_search() -> Arc<dyn Tool> {
    Arc::new(WebSearch { caller: None })
}

/// A session has one without a caller, for planning. Each agent that is granted it gets its own.
pub(crate) struct WebSearch {
    pub(crate) caller: Option<Arc<Node>>,
}

impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        let description =
            "Search the web. Gives the findings and their addresses. Each search is paid for.";
        ToolSpec::new(
            "web_search",
            Effect::Read,
            description,
            SearchArguments::schema(),
        )
        .of_kind(ToolKind::Search)
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let caller = self
                .caller
                .as_ref()
                .ok_or_else(|| ToolError::new("web_search works only within an agent's run"))?;
            let SearchArguments { query } = serde_json::from_value(arguments)?;
            if query.trim().is_empty() {
                return Err(ToolError::new("the `query` is empty; say what to look for"));
            }
            let findings = search(caller, &query)
                .await
                .map_err(CallError::into_tool_error)?;
            Ok(findings.into_text().into())
        })
    }
}

#[derive(Default)]
struct Findings {
    text: String,
    /// The address and the title of each page that was cited.
    sources: Vec<(String, String)>,
}

async fn search(caller: &Node, query: &str) -> Result<Findings, CallError> {
    let mut client = open_client(caller)?;
    let mut messages = vec![Arc::new(Message::User(query.into()))];
    let mut findings = Findings::default();
    for attempt in 1..=MAX_REQUESTS {
        let mut request = Request::new(prompts::SEARCHER, &messages);
        request.searches = true;
        request.is_prompted_by_person = false;
        let input_tokens = tokens::of_text(query) + USUAL_PAGE_TOKENS;
        let reply = match client
            .send(caller, request, input_tokens, Visibility::Hidden)
            .await
        {
            Ok(reply) => reply,
            Err(ReplyError::Model(error)) => return Err(failure(error)),
            Err(ReplyError::Run(error)) => return Err(error.into()),
        };
        findings.add(&reply.message.text, reply.sources);
        match reply.stop {
            Stop::Paused if attempt < MAX_REQUESTS => {
                messages.push(Arc::new(Message::Assistant(reply.message)))
            }
            Stop::Paused | Stop::CutOff => {
                findings
                    .text
                    .push_str("\n[The search was stopped before it had finished.]");
                break;
            }
            Stop::Refused(why) | Stop::Garbled(why) => return Err(failure(why)),
            _ => break,
        }
    }
    Ok(findings)
}

/// A client for the caller's model, at its default thinking level.
fn open_client(caller: &Node) -> Result<ModelClient, ToolError> {
    let model = caller.model.lock().clone();
    let spec = caller.planner().spec_of(&model)?;
    let thinking = caller.planner().policy.thinking(None, None, Some(&spec));
    Ok(ModelClient::open(caller.session(), vec![model], thinking)?)
}

fn failure(why: impl std::fmt::Display) -> CallError {
    CallError::Tool(ToolError::new(format!("the search failed: {why}")))
}

impl Findings {
    fn add(&mut self, text: &str, sources: Vec<(String, String)>) {
        self.text.push_str(text);
        self.text.push('\n');
        for (url, title) in sources {
            let is_new = self.sources.iter().all(|(known, _)| *known != url);
            if is_new && self.sources.len() < MAX_SOURCES {
                self.sources.push((url, title));
            }
        }
    }

    fn into_text(self) -> String {
        let text = self.text.trim();
        if self.sources.is_empty() && text.is_empty() {
            return "Nothing was found.".into();
        }
        if self.sources.is_empty() {
            return format!("{text}\n\n[The search cited no page, so this may be from memory.]");
        }
        let mut text = format!("{text}\n\nSources:");
        for (url, title) in &self.sources {
            text.push_str(&format!("\n- {} <{url}>", one_line(title, 100)));
        }
        text
    }
}
