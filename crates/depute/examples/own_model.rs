//! Brings a model of its own, so it needs no key. This one lists the project's Markdown files.

#![expect(clippy::print_stdout)]

use std::sync::Arc;

use depute::{
    Host, Spawn,
    types::{
        AssistantMessage, BoxFuture, Message, Model, ModelError, ModelSource, ModelSpec, Reply,
        Request, ToolCall, Usage,
    },
};

struct Lister;

impl ModelSource for Lister {
    fn open(&self, _: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        Ok(Box::new(Lister))
    }
}

impl Model for Lister {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        let message = match request.messages.last().map(|message| &**message) {
            Some(Message::Results(results)) => AssistantMessage::new(&results[0].text, Vec::new()),
            _ => AssistantMessage::new(
                "",
                vec![ToolCall::new("1", "glob", r#"{"pattern": "**/*.md"}"#)],
            ),
        };
        Box::pin(async { Ok(Reply::new(message, Usage::default())) })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The catalogue gives a model its window and price; a local provider's have neither key nor price.
    let builder = Host::from_env()?
        .project(".")?
        .session()
        .models(Arc::new(Lister));
    let session = builder.session_model("ollama/lister".parse()?).build();
    println!(
        "{}",
        session
            .spawn(&Spawn::new("explore", "List the documents."))
            .await?
            .answer
    );
    Ok(())
}
