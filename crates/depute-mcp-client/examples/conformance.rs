//! The client that the protocol's conformance suite drives. It lists a server's tools and calls them, and stands in for
//! the user and the browser whenever a sign-in is wanted.

use std::{env, io, sync::Arc};

use depute_mcp_client::{Error, Remote, Server, SignInStore};
use depute_types::{RunId, ToolContext, ToolKind};
use parking_lot::Mutex;
use serde_json::{Value, json};

const MAX_SIGN_INS: usize = 3;

#[derive(Default)]
struct Memory(Mutex<Option<Value>>);

impl SignInStore for Memory {
    fn load(&self) -> io::Result<Option<Value>> {
        Ok(self.0.lock().clone())
    }

    fn save(&self, sign_in: Value) -> io::Result<()> {
        *self.0.lock() = Some(sign_in);
        Ok(())
    }
}

/// The arguments of each call to make of the tool `name`.
fn calls_of(name: &str, scenario: &Value) -> Vec<Value> {
    match scenario["toolCalls"].as_array() {
        Some(calls) => calls
            .iter()
            .filter(|call| call["name"] == name)
            .map(|call| call["arguments"].clone())
            .collect(),
        None if name == "add_numbers" => vec![json!({"a": 2, "b": 3})],
        None => vec![json!({})],
    }
}

/// Makes the calls that the scenario names, or else one of each tool.
async fn work(server: &Server, scenario: &Value) -> Result<(), Error> {
    let context = ToolContext::new(RunId::new("conformance"), "tester");
    for (tool, spec) in server.tools().await?.members {
        let ToolKind::Member { tool: name, .. } = &spec.kind else {
            continue;
        };
        for arguments in calls_of(name, scenario) {
            // A tool's error is text for a model, so that is all there is to go by.
            if let Err(error) = tool.call(arguments, &context).await
                && error.to_string().contains(&Error::SignIn.to_string())
            {
                return Err(Error::SignIn);
            }
        }
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let scenario = env::var("MCP_CONFORMANCE_CONTEXT")
        .ok()
        .and_then(|it| serde_json::from_str(&it).ok())
        .unwrap_or(Value::Null);
    let mut remote = Remote::new(env::args().next_back().unwrap_or_default());
    remote.client_id = scenario["client_id"].as_str().map(Into::into);
    remote.client_secret = scenario["client_secret"].as_str().map(Into::into);
    remote.client_metadata_url = Some("https://conformance-test.local/client-metadata.json".into());
    remote.store = Some(Arc::new(Memory::default()));
    let server = Server::new("tested", remote);
    for _ in 0..MAX_SIGN_INS {
        match work(&server, &scenario).await {
            Err(Error::SignIn) => {
                server
                    .sign_in(|url| drop(tokio::spawn(reqwest::get(url.to_owned()))))
                    .await?
            }
            outcome => return outcome,
        }
    }
    work(&server, &scenario).await
}
