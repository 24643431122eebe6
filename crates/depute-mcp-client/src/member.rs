//! Lists a server's tools, and gives each a name and a schema that every provider takes.

use std::{collections::HashSet, sync::Arc};

use depute_text::cut;
use depute_types::{Effect, ToolKind, ToolSpec};
use rmcp::{
    model::{ListToolsRequest, PaginatedRequestParams},
    service::ServiceError,
};
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    schema::{self, SchemaError},
};

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 2000;
const MAX_WARNINGS: usize = 10;

/// A server's usable tools, and a warning for each of the others.
pub(crate) struct ToolSpecs {
    pub(crate) specs: Vec<Arc<ToolSpec>>,
    pub(crate) warnings: Vec<String>,
}

/// Replaces the characters that providers refuse in a name.
fn sanitize(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

pub(crate) fn prefix(server: &str) -> String {
    format!("mcp__{}", sanitize(server))
}

/// The name by which models call a tool. One that is too long, or that collides with another's once
/// it is sanitized, ends in a hash of the original.
fn qualified_name(server: &str, tool: &str, collides: bool) -> String {
    let mut name = format!("{}__{}", prefix(server), sanitize(tool));
    if collides || name.len() > MAX_NAME_BYTES {
        let suffix = format!("_{:08x}", fnv1a(server.bytes().chain(tool.bytes())));
        name.truncate(MAX_NAME_BYTES - suffix.len());
        name.push_str(&suffix);
    }
    name
}

/// A hash that is the same in every release, since a resumed run must find its tools' names.
fn fnv1a(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

/// Lists the tools as plain JSON, since the SDK's types reject a whole page for one odd field.
pub(crate) async fn list(connection: &Connection) -> Result<Vec<Value>, ServiceError> {
    let mut tools = Vec::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = json!(connection.service.send_request(request.into()).await?);
        let listed = page["tools"]
            .as_array()
            .ok_or(ServiceError::UnexpectedResponse)?;
        tools.extend_from_slice(listed);
        cursor = page["nextCursor"]
            .as_str()
            .filter(|cursor| !cursor.is_empty())
            .map(str::to_owned);
        if cursor.is_none() || tools.len() >= MAX_TOOLS {
            break;
        }
    }
    tools.truncate(MAX_TOOLS);
    Ok(tools)
}

/// Why a tool is left out.
#[derive(Debug, thiserror::Error)]
enum UnusableTool {
    #[error("it has no name")]
    NoName,
    #[error("another has its name")]
    DuplicateName,
    #[error("its `inputSchema` is not an object")]
    NoSchema,
    #[error(transparent)]
    Schema(#[from] SchemaError),
}

pub(crate) fn describe(server: &str, tools: &[Value]) -> ToolSpecs {
    let mut specs = Vec::new();
    let mut warnings = Vec::new();
    let mut seen = HashSet::new();
    for tool in tools {
        let name = own_name(tool);
        let spec = if name.is_empty() {
            Err(UnusableTool::NoName)
        } else if !seen.insert(name) {
            Err(UnusableTool::DuplicateName)
        } else {
            tool_spec(server, tool, collides(name, tools))
        };
        match spec {
            Ok(spec) => specs.push(Arc::new(spec)),
            Err(reason) => warnings.push(format!(
                "the tool `{}` of the MCP server `{server}` is left out: {reason}",
                cut(name, 100)
            )),
        }
    }
    warnings.truncate(MAX_WARNINGS);
    ToolSpecs { specs, warnings }
}

/// The name by which the server knows a tool.
fn own_name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

/// Whether sanitizing changes `name` into what another tool's name also becomes.
fn collides(name: &str, tools: &[Value]) -> bool {
    let sanitized = sanitize(name);
    let mut others = tools.iter().map(own_name).filter(|other| *other != name);
    sanitized != name && others.any(|other| sanitize(other) == sanitized)
}

fn tool_spec(server: &str, tool: &Value, collides: bool) -> Result<ToolSpec, UnusableTool> {
    let name = own_name(tool);
    let input_schema = tool["inputSchema"]
        .as_object()
        .ok_or(UnusableTool::NoSchema)?;
    let parameters = schema::make_portable(input_schema)?;
    let effect = if tool["annotations"]["readOnlyHint"] == true {
        Effect::Read
    } else {
        Effect::Execute
    };
    let description = tool["description"]
        .as_str()
        .or(tool["title"].as_str())
        .unwrap_or(name);
    let description = cut(description, MAX_DESCRIPTION_CHARS);
    let spec = ToolSpec::new(
        &qualified_name(server, name, collides),
        effect,
        description,
        parameters,
    );
    Ok(spec.of_kind(ToolKind::Member {
        server: server.into(),
        tool: name.into(),
    }))
}
