//! A server's tools, as every wire takes them.

use std::{collections::HashSet, sync::Arc};

use depute_text::cut;
use depute_types::{
    BoxFuture, Effect, Member, Tool, ToolContext, ToolError, ToolKind, ToolOutput, ToolSpec,
};
use rmcp::{
    model::{CallToolRequestParams, ListToolsRequest, PaginatedRequestParams},
    service::ServiceError,
};
use serde_json::{Value, json};

use crate::{connection::Connection, result, schema, server::Shared};

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 2000;
const MAX_WARNINGS: usize = 10;

pub(crate) struct Described {
    pub(crate) specs: Vec<Arc<ToolSpec>>,
    pub(crate) warnings: Vec<String>,
}

fn carried(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

pub(crate) fn prefix(server: &str) -> String {
    format!("mcp__{}", carried(server))
}

/// A name that is too long, or that another would share, ends in a digest of the tool's own.
fn name(server: &str, tool: &str, is_shared: bool) -> String {
    let whole = format!("{}__{}", prefix(server), carried(tool));
    if whole.len() <= MAX_NAME_BYTES && !is_shared {
        return whole;
    }
    // FNV-1a, since the name must be the same in every release that resumes a run.
    let digest = server
        .bytes()
        .chain(tool.bytes())
        .fold(0x811c_9dc5_u32, |sum, byte| {
            (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
    format!(
        "{}_{digest:08x}",
        &whole[..whole.len().min(MAX_NAME_BYTES - 9)]
    )
}

/// As plain JSON, since the SDK's types refuse a whole page for one odd field.
pub(crate) async fn list(connection: &Connection) -> Result<Vec<Value>, ServiceError> {
    let (mut tools, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = json!(connection.service.send_request(request.into()).await?);
        tools.extend(
            page["tools"]
                .as_array()
                .ok_or(ServiceError::UnexpectedResponse)?
                .iter()
                .cloned(),
        );
        cursor = page["nextCursor"]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(str::to_owned);
        if cursor.is_none() || tools.len() >= MAX_TOOLS {
            break;
        }
    }
    tools.truncate(MAX_TOOLS);
    Ok(tools)
}

pub(crate) fn describe(server: &str, tools: &[Value]) -> Described {
    let (mut specs, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let names = Vec::from_iter(
        tools
            .iter()
            .map(|tool| tool["name"].as_str().unwrap_or_default()),
    );
    for (tool, &own) in tools.iter().zip(&names) {
        let is_shared = carried(own) != own
            && names
                .iter()
                .any(|&it| it != own && carried(it) == carried(own));
        let parameters = match tool["inputSchema"].as_object() {
            _ if own.is_empty() => Err("it has no name".to_owned()),
            _ if !seen.insert(own) => Err("another has its name".to_owned()),
            Some(schema) => schema::portable(schema),
            None => Err("its `inputSchema` is not an object".to_owned()),
        };
        let only_reads = tool["annotations"]["readOnlyHint"] == true;
        let description = tool["description"]
            .as_str()
            .or(tool["title"].as_str())
            .unwrap_or(own);
        let description = cut(description, MAX_DESCRIPTION_CHARS);
        match parameters {
            Ok(parameters) => {
                let effect = if only_reads {
                    Effect::Read
                } else {
                    Effect::Execute
                };
                let spec = ToolSpec::new(
                    &name(server, own, is_shared),
                    effect,
                    description,
                    parameters,
                );
                specs.push(Arc::new(spec.of_kind(ToolKind::Member {
                    server: server.into(),
                    tool: own.into(),
                })));
            }
            Err(why) => warnings.push(format!(
                "the tool `{}` of the MCP server `{server}` is left out: {why}",
                cut(own, 100)
            )),
        }
    }
    warnings.truncate(MAX_WARNINGS);
    Described { specs, warnings }
}

struct RemoteTool(Arc<Shared>, Arc<ToolSpec>);

pub(crate) fn tool(server: &Arc<Shared>, spec: &Arc<ToolSpec>) -> Member {
    (
        Arc::new(RemoteTool(server.clone(), spec.clone())),
        spec.clone(),
    )
}

impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        (*self.1).clone()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let Self(server, spec) = self;
            let own_name = if let ToolKind::Member { tool, .. } = &spec.kind {
                tool
            } else {
                &spec.name
            };
            let mut call = CallToolRequestParams::new(own_name.clone());
            call.arguments = serde_json::from_value(arguments)?;
            let failed = |error| {
                ToolError::new(format!(
                    "the MCP server `{}` failed: {}",
                    server.name,
                    server.explained(&error)
                ))
            };
            result::output(
                server.call(call).await.map_err(failed)?,
                context.takes_images,
            )
        })
    }
}
