//! What one command may ask to reach beyond its confinement.

use depute_types::{Argument, ToolContext, ToolError};
use serde::Deserialize;
use serde_json::Value;

use crate::workspace::Workspace;

/// The `access` argument of `bash`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Access {
    /// The machine's network, and adding to the package caches.
    Network,
    /// No confinement.
    Full,
}

impl Argument for Access {
    const FORM: (&'static str, bool) = String::FORM;
}

impl Access {
    /// What a call's arguments ask for. It fails for a word that is no kind of access.
    pub(crate) fn of(arguments: &Value) -> Result<Option<Self>, ToolError> {
        Option::deserialize(&arguments["access"]).map_err(|_| {
            ToolError::new("`access` is \"network\" or \"full\"; leave it out otherwise")
        })
    }

    /// Why a person must approve this access, unless every command has it already.
    pub(crate) fn approval_reason(self, workspace: &Workspace) -> Option<&'static str> {
        let confinement = workspace.confinement.as_ref()?;
        match self {
            Self::Network if confinement.network => None,
            Self::Network => Some(
                "it would use the network and could add to the package caches, which takes a person's word or --allow-network",
            ),
            Self::Full => {
                Some("it would run unconfined, which takes a person's word or --full-access")
            }
        }
    }

    /// Why this agent can't have the access, whoever approves it. Only confinement holds an agent to its copy or its folders.
    pub(crate) fn refusal(self, workspace: &Workspace, context: &ToolContext) -> Option<ToolError> {
        let is_held = workspace.original.is_some() || context.write_paths.is_some();
        (self == Self::Full && is_held && workspace.confinement.is_some()).then(|| {
            ToolError::denial(
                "not run: you work in a private copy or in given folders, so you can't have full access. Do without it, \
                 or say in your answer what needs it",
            )
        })
    }
}
