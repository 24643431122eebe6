//! Adds a tool, and decides in code which calls may run.

#![expect(clippy::print_stdout)]

use std::sync::Arc;

use depute::{
    Host, Spawn,
    types::{
        Answer, Approver, BoxFuture, Effect, Question, Tool, ToolContext, ToolError, ToolOutput,
        ToolSpec,
    },
};
use serde_json::{Value, json};

struct Deploy;

impl Tool for Deploy {
    /// `Effect::Execute` makes each call ask, and lets a read-only session take the tool away.
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "properties": {"target": {"type": "string"}}, "required": ["target"]});
        ToolSpec::new(
            "deploy",
            Effect::Execute,
            "Deploy the project to a target.",
            parameters,
        )
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            Ok(format!("This example would now deploy to {}.", arguments["target"]).into())
        })
    }
}

struct OnlyStaging;

impl Approver for OnlyStaging {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let is_safe = question.tool == "deploy" && question.arguments["target"] == "staging";
        Box::pin(async move {
            if is_safe {
                Answer::Once
            } else {
                Answer::No("Only staging may be deployed.".into())
            }
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Host::from_env()?
        .project(".")?
        .session()
        .auto_approve(false)
        .tool(Arc::new(Deploy))
        .build();
    let run = session.start(
        session.plan(&Spawn::new("general", ""))?,
        "Deploy to staging.",
    )?;
    println!(
        "{}",
        run.approver(Arc::new(OnlyStaging)).finish().await.answer
    );
    Ok(())
}
