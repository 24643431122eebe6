#![doc = include_str!("../README.md")]

pub use depute_catalog as catalog;
pub use depute_definition as definition;
pub use depute_frontmatter as frontmatter;
pub use depute_host::{self as host, Host, Project};
pub use depute_journal as journal;
pub use depute_policy as policy;
pub use depute_providers as providers;
pub use depute_registry as registry;
pub use depute_runtime::{self as runtime, Plan, Session, Spawn};
pub use depute_sandbox as sandbox;
pub use depute_settings as settings;
pub use depute_tools as tools;
pub use depute_types::{self as types, Report, Status};
