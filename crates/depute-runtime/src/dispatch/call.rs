//! A tool call with all that its stages need.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_policy::GrantRule;
use depute_types::{Mirror, Restrictions, Subject, ToolContext, ToolKind, ToolSpec};
use serde_json::Value;

use super::toolkit::GrantedTool;
use crate::{rules::Judge, supervisor::Node};

/// A call whose tool is found and whose arguments are checked. It owns its data, so a stage can take it to another thread.
#[derive(Clone)]
pub(super) struct PreparedCall {
    /// The calling agent.
    pub(super) node: Arc<Node>,
    /// The call's position in its reply. It has none if no model made the call.
    pub(super) index: Option<usize>,
    /// The id that the model gave it.
    pub(super) id: String,
    pub(super) granted: GrantedTool,
    pub(super) arguments: Value,
    /// What the tool is given. The stages add to it.
    pub(super) context: ToolContext,
    pub(super) restrictions: Arc<Restrictions>,
    /// Present if the agent works in a private copy.
    pub(super) mirror: Option<Mirror>,
}

impl PreparedCall {
    pub(super) fn spec(&self) -> &ToolSpec {
        &self.granted.spec
    }

    /// Why the call needs approval by default. A person may have switched that for commands since the agent began.
    pub(super) fn ask_rule(&self) -> Option<GrantRule> {
        let planned = self.granted.ask_rule;
        let follows_switch =
            self.spec().is_like_a_command() && matches!(planned, None | Some(GrantRule::Command));
        match *self.node.planner().switched_auto_approve.lock() {
            Some(auto_approve) if follows_switch => (!auto_approve).then_some(GrantRule::Command),
            _ => planned,
        }
    }

    /// The commands, files, agents or hosts that the call would touch.
    pub(super) fn subjects(&self) -> Vec<Subject> {
        self.granted.tool.subjects(&self.arguments, &self.context)
    }

    /// Whether the call leaves a command running, and returns at once.
    pub(super) fn is_background(&self) -> bool {
        self.granted.tool.has_background_commands() && self.arguments["background"] == true
    }

    /// The call's `path` argument, if it has one.
    pub(super) fn path(&self) -> Option<Utf8PathBuf> {
        self.arguments["path"].as_str().map(Utf8PathBuf::from)
    }

    /// The same, if the tool works on this machine.
    pub(super) fn local_path(&self) -> Option<Utf8PathBuf> {
        self.path().filter(|_| self.spec().kind == ToolKind::Local)
    }

    /// The rules that bind the call now.
    pub(super) fn judge(&self) -> Arc<Judge> {
        let judge = self.node.judge(&self.restrictions);
        match &self.mirror {
            Some(mirror) => Arc::new(judge.in_copy(mirror)),
            None => judge,
        }
    }
}
