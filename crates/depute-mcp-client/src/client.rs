//! Our side of the protocol: the handshake, and the answers to what a server asks.

#![expect(
    deprecated,
    reason = "the protocol is retiring roots, and the servers of today ask for them"
)]

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use camino::Utf8Path;
use reqwest::Url;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, Implementation, InputRequest, ListRootsResult,
        ProtocolVersion, Root,
    },
    service::{ClientLifecycleMode, NotificationContext, RequestContext},
};
use serde_json::{Value, json};

pub(crate) struct Client {
    config: ClientConfig,
    roots: ListRootsResult,
    /// Is set when the server announces that its tools have changed.
    pub(crate) has_new_tools: Arc<AtomicBool>,
}

impl Client {
    fn new(root: Option<&Utf8Path>) -> Self {
        let mut roots = Vec::new();
        let mut capabilities = ClientCapabilities::default();
        if let Some(url) = root.and_then(|root| Url::from_file_path(root).ok()) {
            roots.push(Root::new(url));
            capabilities.roots = Some(Default::default());
        }
        let config = ClientConfig::new(
            capabilities,
            Implementation::new("depute", env!("CARGO_PKG_VERSION")),
        );
        Self {
            config,
            roots: ListRootsResult::new(roots),
            has_new_tools: Arc::default(),
        }
    }

    /// The handshakes to try, in order. The second is the older `initialize` alone, for servers that
    /// exit at a request that they don't know, ignore it, or answer it with nothing.
    pub(crate) fn handshakes(root: Option<&Utf8Path>) -> [(Self, ClientLifecycleMode); 2] {
        let newest = ProtocolVersion::LATEST;
        let older = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let negotiated = ClientLifecycleMode::Auto {
            preferred_versions: vec![newest],
            legacy_version: Some(older.clone()),
        };
        let mut legacy_client = Self::new(root);
        legacy_client.config = legacy_client.config.with_protocol_version(older);
        [
            (Self::new(root), negotiated),
            (legacy_client, ClientLifecycleMode::Initialize),
        ]
    }

    /// The answer to what a server asks in the middle of a call. We offer no forms, so all but the roots is declined.
    pub(crate) fn answer(&self, request: &InputRequest) -> Value {
        match request {
            InputRequest::ListRoots(_) => json!(self.roots),
            _ => json!({"action": "decline"}),
        }
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_new_tools.store(true, Relaxed);
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(self.roots.clone())
    }
}
