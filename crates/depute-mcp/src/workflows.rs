//! `run_workflow`, which the server offers where there are saved workflows.

use depute::{
    Operation, Project,
    runtime::{ScriptSource, WorkflowRequest},
    text::one_line,
    types::{RUN_WORKFLOW, ToolError},
};
use serde_json::{Value, json};

const MAX_LISTED: usize = 50;

/// The tool as a client is offered it, unless the project has no workflow. It blocks.
pub(crate) fn tool(project: &Project) -> Option<Value> {
    let workflows = project.host().workflows(project.registry());
    workflows.active().next()?;
    let mut description = String::from(
        "Run a saved workflow of many sub-agents, and get the value that it returns. Workflows:",
    );
    for workflow in workflows.active().take(MAX_LISTED) {
        let purpose = one_line(workflow.purpose(), 300);
        description.push_str(&format!("\n- {}: {purpose}", one_line(&workflow.name, 100)));
    }
    Some(json!({
        "name": RUN_WORKFLOW,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "args": {"description": "Optional: any JSON value"}},
            "required": ["name"],
        },
    }))
}

/// What a client's model asks for with these arguments.
pub(crate) fn operation(arguments: &Value) -> Result<Operation, ToolError> {
    let name = arguments["name"]
        .as_str()
        .ok_or_else(|| ToolError::new("`name` must be a saved workflow's"))?;
    let mut request = WorkflowRequest::new(
        ScriptSource::Name(name.into()),
        arguments.get("args").cloned(),
    );
    request.by_model = true;
    Ok(Operation::Workflow(Box::new(request)))
}
