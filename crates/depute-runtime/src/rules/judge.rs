//! Judges one agent's calls.

use std::{sync::Arc, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{Call, GrantRule, Rules, Ruling};
use depute_types::{
    CallPattern, Mirror, Restrictions, RuleSource, Subject, Tool, ToolContext, ToolKind, ToolSpec,
    Verdict,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::index::{Index, Withheld};

/// A rule always binds the path that is asked for and where that leads. The other names of a withheld file change
/// seldom, so only a command has them looked up anew each time.
const FRESH_ENOUGH: Duration = Duration::from_secs(10);

/// Every method may block.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) rules: Rules,
    pub(super) project: Utf8PathBuf,
    /// Unless no rule withholds anything.
    index: Option<Arc<Mutex<Index>>>,
    /// Where the agent works in a copy.
    mirror: Option<Mirror>,
}

impl Judge {
    pub(super) fn new(rules: Rules, project: &Utf8Path) -> Self {
        let index =
            Index::new(rules.withheld_beneath(), project).map(|index| Arc::new(Mutex::new(index)));
        Self {
            rules,
            project: project.into(),
            index,
            mirror: None,
        }
    }

    /// The same for an agent in a copy. The rules stay about the project's paths.
    pub(crate) fn in_copy(&self, mirror: &Mirror) -> Self {
        Self {
            mirror: Some(mirror.clone()),
            ..self.clone()
        }
    }

    /// Every name of what is at this absolute path. In a copy, both its links and the project's count.
    pub(super) fn names_by(&self, withheld: &Withheld, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let Some(mirror) = &self.mirror else {
            return withheld.names(path);
        };
        let in_copy = withheld.names(&mirror.in_copy(path));
        in_copy
            .iter()
            .flat_map(|name| withheld.names(&mirror.in_project(name)))
            .collect()
    }

    pub(super) fn withholds_any(&self) -> bool {
        self.index.is_some()
    }

    /// The real places that are withheld from commands, in the project and in any copy.
    pub(super) fn places(&self, withheld: &Withheld) -> Vec<Utf8PathBuf> {
        let with_twin = |place: Utf8PathBuf| {
            let twin = self
                .mirror
                .as_ref()
                .map(|it| it.in_copy(&place))
                .filter(|it| *it != place && it.exists());
            twin.into_iter().chain([place])
        };
        withheld
            .all(&self.project)
            .into_iter()
            .flat_map(with_twin)
            .collect()
    }

    /// Those that no answer would open.
    pub(crate) fn denied_places(&self) -> Vec<Utf8PathBuf> {
        let withheld = self.withheld(true);
        let is_denied = |place: &Utf8PathBuf| {
            let ruling = self
                .rules
                .withholding(&withheld.names(place), place.is_dir(), true);
            ruling.is_some_and(|it| it.verdict == Verdict::Deny)
        };
        withheld
            .all(&self.project)
            .into_iter()
            .filter(is_denied)
            .collect()
    }

    pub(super) fn withheld(&self, is_for_command: bool) -> Arc<Withheld> {
        let max_age = if is_for_command {
            Duration::ZERO
        } else {
            FRESH_ENOUGH
        };
        self.index
            .as_ref()
            .map(|index| index.lock().look(&self.rules, max_age))
            .unwrap_or_default()
    }

    fn names(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.names_by(&self.withheld(false), path)
    }

    /// What the rules alone make of a call.
    pub(crate) fn by_rules(
        &self,
        spec: &ToolSpec,
        subjects: &[Subject],
        asked: Option<GrantRule>,
    ) -> Ruling {
        self.rules
            .judge(Call::new(spec, subjects, asked), &|path| self.names(path))
    }

    /// The same with the tool's own say. No rule lifts its objection.
    pub(crate) fn rule(
        &self,
        (tool, spec): (&dyn Tool, &ToolSpec),
        arguments: &Value,
        (restrictions, asked): (&Restrictions, Option<GrantRule>),
        context: &ToolContext,
    ) -> Ruling {
        let subjects = if self.rules.is_empty() && !spec.uses_the_web() {
            Vec::new()
        } else {
            tool.subjects(arguments, context)
        };
        // No pattern can decide for a tool that doesn't say what it touches.
        let is_undecided = subjects.is_empty()
            && spec.kind == ToolKind::Local
            && restrictions.asks_for(&spec.name);
        let ruling = self.by_rules(
            spec,
            &subjects,
            if is_undecided {
                Some(GrantRule::AgentFile)
            } else {
                asked
            },
        );
        let objection = (ruling.verdict != Verdict::Deny)
            .then(|| tool.needs_approval(arguments, context))
            .flatten();
        objection.map_or(ruling, |reason| Ruling::new(Verdict::Ask, reason))
    }

    pub(crate) fn suggest(&self, spec: &ToolSpec, subjects: &[Subject]) -> Vec<CallPattern> {
        self.rules.suggest(
            Call::new(spec, subjects, Some(GrantRule::Command)),
            &|path| self.names(path),
        )
    }

    /// The rule that keeps the content at this absolute path from an agent.
    pub(crate) fn withholding(&self, path: &Utf8Path) -> Option<Ruling> {
        (!self.rules.is_empty())
            .then(|| self.rules.withholding(&self.names(path), false, true))
            .flatten()
    }

    /// The same for a file that goes into a prompt. An agent's own question about reading is not about that, and a
    /// person who has `chosen` the file has answered any other.
    pub(crate) fn withholding_from_prompt(&self, path: &Utf8Path, chosen: bool) -> Option<Ruling> {
        let is_asked = |it: &Ruling| !chosen && it.source != Some(RuleSource::AgentFile);
        self.withholding(path)
            .filter(|it| it.verdict == Verdict::Deny || is_asked(it))
    }
}
