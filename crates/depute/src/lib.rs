#![cfg_attr(feature = "host", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "host"),
    doc = "Depute's layers, each behind a feature. See the README."
)]

#[cfg(feature = "cases")]
pub use depute_cases as cases;
#[cfg(any(feature = "policy", feature = "providers"))]
pub use depute_catalog as catalog;
#[cfg(feature = "agents")]
pub use depute_definition as definition;
#[cfg(any(feature = "isolation", feature = "journal"))]
pub use depute_diff as diff;
#[cfg(feature = "agents")]
pub use depute_frontmatter as frontmatter;
#[cfg(feature = "host")]
pub use depute_host::{
    self as host, Conversation, Host, Operation, Project, RunHandle, RunOptions, RunView,
};
#[cfg(feature = "isolation")]
pub use depute_isolation as isolation;
#[cfg(feature = "journal")]
pub use depute_journal as journal;
#[cfg(feature = "mcp")]
pub use depute_mcp_client as mcp;
#[cfg(feature = "policy")]
pub use depute_policy as policy;
#[cfg(feature = "providers")]
pub use depute_providers as providers;
#[cfg(feature = "agents")]
pub use depute_registry as registry;
#[cfg(feature = "runtime")]
pub use depute_runtime::{self as runtime, Plan, Session, Spawn};
#[cfg(feature = "sandbox")]
pub use depute_sandbox as sandbox;
#[cfg(feature = "settings")]
pub use depute_settings as settings;
pub use depute_text as text;
#[cfg(feature = "tools")]
pub use depute_tools as tools;
pub use depute_types::{self as types, Report, Status};
#[cfg(feature = "web")]
pub use depute_web as web;
#[cfg(feature = "workflow")]
pub use depute_workflow as workflow;
