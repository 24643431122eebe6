//! The run stage of a call: the tool runs.

use camino::Utf8PathBuf;
use depute_types::{CallOrder, Effect, Mirror, ToolContext, ToolOutput};

use super::{call::PreparedCall, control_files::Questions};
use crate::{
    run_error::CallError,
    supervisor::{Node, wind_down},
    threads::blocking,
};

/// Calls the tool, unless the agent is stopped. `written_arguments` are the arguments as the model wrote them.
pub(super) async fn run(
    call: PreparedCall,
    written_arguments: &str,
) -> Result<ToolOutput, CallError> {
    let path = call.path();
    let PreparedCall {
        node,
        id,
        granted,
        arguments,
        mut context,
        mirror,
        ..
    } = call;
    let secrets = SecretSearch {
        node: &node,
        mirror: mirror.as_ref(),
    };

    let mut questions = Questions::default();
    if granted.spec.effect == Effect::Execute {
        // A command may move or remove the file of secrets that it prints, so the search must come first.
        node.clock
            .unless_stopped(secrets.before_command(written_arguments))
            .await?;
        if node.has_approver() {
            context.person = Some(questions.open());
        }
    }
    node.clock.ensure_not_stopped()?;

    let mut work = granted.tool.call(arguments, &context);
    let ended = loop {
        tokio::select! {
            ended = node.clock.unless_stopped(&mut work) => break ended,
            question = questions.next() => Box::pin(question.put(&node, &id)).await,
        }
    };
    // From here on, the tool's questions are answered with no.
    drop(questions);
    let outcome = match ended {
        Ok(outcome) => outcome.map_err(CallError::from),
        Err(stop) => {
            context.cancel.cancel();
            let late_outcome = if granted.tool.winds_down() {
                wind_down(work).await
            } else {
                None
            };
            // Only a success is a result. An error may be the stop's doing, so no result is recorded, and a resume takes the call up.
            late_outcome
                .and_then(Result::ok)
                .ok_or(CallError::Run(stop))
        }
    };

    // Only spawns overlap with other calls, and a child's own calls have searched for secrets already.
    if context.order.as_ref().is_none_or(CallOrder::is_exclusive) {
        secrets.after_call(written_arguments, &outcome, path).await;
    }
    pass_on_warnings(&node, &context);
    outcome
}

/// Gives the user the warnings that a tool has left in its context.
pub(super) fn pass_on_warnings(node: &Node, context: &ToolContext) {
    for warning in context.take_warnings() {
        node.warn(&warning);
    }
}

/// Teaches the masker the secrets in the files that a call or its result names, before that result is masked.
pub(super) struct SecretSearch<'a> {
    pub(super) node: &'a Node,
    pub(super) mirror: Option<&'a Mirror>,
}

impl SecretSearch<'_> {
    pub(super) async fn before_command(&self, arguments: &str) {
        let secrets = self.node.secrets().clone();
        let arguments = arguments.to_owned();
        let folder = self.folder();
        blocking(move || {
            secrets.add_files_named_in(&arguments, None, &folder);
            secrets.search_project();
        })
        .await;
    }

    async fn after_call(
        &self,
        arguments: &str,
        outcome: &Result<ToolOutput, CallError>,
        path: Option<Utf8PathBuf>,
    ) {
        let text = match outcome {
            Ok(output) => format!("{arguments}\n{}", output.text),
            Err(CallError::Tool(error)) => format!("{arguments}\n{error}"),
            Err(CallError::Run(_)) => String::new(),
        };
        self.after_text(text, path).await;
    }

    /// Comes after some work that has printed `text`, and was about the file at `path`.
    pub(super) async fn after_text(&self, text: String, path: Option<Utf8PathBuf>) {
        self.node
            .secrets()
            .refresh_with(text, path, self.folder())
            .await;
    }

    /// Where the call's relative paths start.
    fn folder(&self) -> Utf8PathBuf {
        match self.mirror {
            Some(mirror) => mirror.copy.clone(),
            None => self.node.planner().sandbox.base().to_owned(),
        }
    }
}
