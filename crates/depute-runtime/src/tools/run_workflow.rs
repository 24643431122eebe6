//! `run_workflow`, by which the main agent has a script do its delegating.

use std::sync::Arc;

use depute_types::{
    BoxFuture, CallOrder, Effect, RUN_WORKFLOW, RunId, Script, Tool, ToolContext, ToolError,
    ToolOutput, ToolSpec,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::spawn::{Outcome, SpawnTool};
use crate::{
    plan::{Chooser, ScriptSource, WorkflowRequest},
    threads::blocking,
    workflow::{self, Rerun},
};

const DESCRIPTION: &str = "Run a JavaScript workflow of many sub-agents, and get only the value that it returns. Use it \
    for a saved workflow, or for a large job in steps. Read the skill workflow-scripts before you write one.";

#[derive(Deserialize)]
struct Arguments {
    name: Option<String>,
    script: Option<String>,
    args: Option<Value>,
    resume: Option<String>,
}

impl Arguments {
    fn request(&self) -> Result<Option<WorkflowRequest>, ToolError> {
        let source = match (&self.script, &self.name) {
            // A model often gives its new script's name too.
            (Some(script), _) => ScriptSource::Text(script.clone()),
            (None, Some(name)) => ScriptSource::name_or_path(name.trim()),
            (None, None) if self.resume.is_some() => return Ok(None),
            (None, None) => {
                return Err(ToolError::new(
                    "run_workflow was not run: give a `name` or a `script`",
                ));
            }
        };
        let mut request = WorkflowRequest::new(source, self.args.clone());
        request.by_model = true;
        Ok(Some(request))
    }
}

/// One main agent's `run_workflow`. A workflow is a child like any other, so this shares the state of its `spawn_agent`.
pub(crate) struct WorkflowTool(pub(crate) Arc<SpawnTool>);

impl WorkflowTool {
    async fn decide(&self, arguments: Value, order: &CallOrder) -> Result<Outcome, ToolError> {
        let spawner = &self.0;
        if let Some(record) = spawner.earlier_child(order) {
            return spawner.continue_child(record, false);
        }
        let arguments: Arguments = serde_json::from_value(arguments)?;
        let request = arguments.request()?;
        let parent = &spawner.parent;
        let (id, record) = match &arguments.resume {
            Some(id) => {
                let id = RunId::new(id.trim());
                let (record, _) = spawner.recall_child(&id).await?;
                (id, Some(Box::new(record)))
            }
            None => (parent.children.next_id(parent.id()), None),
        };

        let session = parent.session().clone();
        let restrictions = spawner.restrictions.clone();
        let inherited = spawner.inherited();
        let launch = spawner.launch;
        let args = arguments.args.map(|args| args.to_string());
        let work = blocking(move || {
            let planner = &session.planner;
            let load = |request| planner.load_script(&request, Chooser::Agent(&restrictions));
            let script = request.map(load).transpose()?;
            let Some(record) = record else {
                let script = script.ok_or_else(|| ToolError::new("there is no script to run"))?;
                return Ok(workflow::start(&session, script, &inherited, launch)?);
            };
            let mut plan = planner.plan_resumed(&record.brief);
            plan.restrict(&inherited);
            let rerun = Rerun {
                script: script_to_rerun(record.brief.script(), script.map(|new| new.script), args),
                is_new_call: true,
            };
            Ok::<_, ToolError>(workflow::resume(&session, plan, record, rerun, launch)?)
        });
        Ok(Outcome::Start {
            id,
            work: work.await?,
            in_background: false,
        })
    }
}

/// What a call with `resume` changes of the `recorded` script, if anything. What it leaves out stays as it was.
fn script_to_rerun(
    recorded: Option<&Script>,
    new: Option<Script>,
    args: Option<String>,
) -> Option<Script> {
    if new.is_none() && args.is_none() {
        return None;
    }
    let recorded = recorded?;
    Some(Script {
        args: args.or_else(|| recorded.args.clone()),
        by_model: true,
        ..new.unwrap_or_else(|| recorded.clone())
    })
}

impl Tool for WorkflowTool {
    fn spec(&self) -> ToolSpec {
        let text = |description: &str| json!({"type": "string", "description": description});
        let parameters = json!({
            "type": "object",
            "properties": {
                "name": text("A saved workflow"),
                "script": text("Or else the whole script"),
                "args": {"description": "Optional: any JSON value"},
                "resume": text("Optional: an earlier workflow's id, whose results are reused"),
            },
            "required": [],
            "additionalProperties": false,
        });
        ToolSpec::new(RUN_WORKFLOW, Effect::Read, DESCRIPTION, parameters)
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let order = context
                .order
                .as_ref()
                .ok_or_else(|| ToolError::new("only a model can call run_workflow"))?;
            let outcome = Box::pin(self.decide(arguments, order)).await?;
            self.0.carry_out(outcome, order, context).await
        })
    }

    /// A workflow is cancelled with its parent, and then ends by itself.
    fn winds_down(&self) -> bool {
        true
    }
}
