//! What a server is told of us.

#![expect(
    deprecated,
    reason = "the protocol is retiring roots, and the servers of today ask for them"
)]

use camino::Utf8Path;
use reqwest::Url;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, Implementation, InputRequest, ListRootsResult,
        ProtocolVersion, Root,
    },
    service::{ClientLifecycleMode, RequestContext},
};
use serde_json::{Value, json};

pub(crate) struct Client {
    config: ClientConfig,
    roots: ListRootsResult,
}

impl Client {
    fn new(root: Option<&Utf8Path>) -> Self {
        let roots = Vec::from_iter(
            root.and_then(|root| Url::from_file_path(root).ok())
                .map(Root::new),
        );
        let mut capabilities = ClientCapabilities::default();
        capabilities.roots = (!roots.is_empty()).then(Default::default);
        let config = ClientConfig::new(
            capabilities,
            Implementation::new("depute", env!("CARGO_PKG_VERSION")),
        );
        Self {
            config,
            roots: ListRootsResult::new(roots),
        }
    }

    /// The ways to begin, in the order in which they are tried. Some servers of the older era end at a request that they
    /// don't know, some ignore it, and some answer it with nothing.
    pub(crate) fn openings(root: Option<&Utf8Path>) -> [(Self, ClientLifecycleMode); 2] {
        let (newest, older) = (
            ProtocolVersion::LATEST,
            ProtocolVersion::LATEST_WITH_INITIALIZE,
        );
        let either = ClientLifecycleMode::Auto {
            preferred_versions: vec![newest],
            legacy_version: Some(older.clone()),
        };
        let mut second = Self::new(root);
        second.config = second.config.with_protocol_version(older);
        [
            (Self::new(root), either),
            (second, ClientLifecycleMode::Initialize),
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

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(self.roots.clone())
    }
}
