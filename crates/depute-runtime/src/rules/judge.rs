//! Applies the rules to one agent's calls and files.

use std::{sync::Arc, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{Call, GrantRule, Rules, Ruling};
use depute_types::{
    CallPattern, Mirror, Restrictions, RuleSource, Subject, Tool, ToolContext, ToolKind, ToolSpec,
    Verdict,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{index::WithheldIndex, withheld::Withheld};

/// A rule always binds the path that a call names, and the file that this leads to. The other names of a withheld file,
/// which are links to it, change seldom, so only a command has them looked up anew each time.
const MAX_INDEX_AGE: Duration = Duration::from_secs(10);

/// The rules that bind one agent. Every method may block.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) rules: Rules,
    pub(super) project: Utf8PathBuf,
    /// `None` if no rule withholds any file.
    index: Option<Arc<Mutex<WithheldIndex>>>,
    /// Present if the agent works in a private copy.
    mirror: Option<Mirror>,
}

/// A tool call, as a [`Judge`] needs it.
pub(crate) struct JudgedCall<'a> {
    pub(crate) tool: &'a dyn Tool,
    pub(crate) spec: &'a ToolSpec,
    pub(crate) arguments: &'a Value,
    pub(crate) context: &'a ToolContext,
    pub(crate) restrictions: &'a Restrictions,
    /// Why the tool's calls need approval by default.
    pub(crate) ask_rule: Option<GrantRule>,
}

impl Judge {
    pub(super) fn new(rules: Rules, project: &Utf8Path) -> Self {
        let index = WithheldIndex::new(rules.withheld_beneath(), project)
            .map(|index| Arc::new(Mutex::new(index)));
        Self {
            rules,
            project: project.into(),
            index,
            mirror: None,
        }
    }

    /// The judge of an agent that works in a private copy. The rules stay about the project's paths.
    pub(crate) fn in_copy(&self, mirror: &Mirror) -> Self {
        Self {
            mirror: Some(mirror.clone()),
            ..self.clone()
        }
    }

    /// The ruling on a call. The tool itself may want a person asked, as for a control file, and no rule overrides that.
    pub(crate) fn judge_call(&self, call: &JudgedCall<'_>) -> Ruling {
        let JudgedCall {
            tool,
            spec,
            arguments,
            context,
            restrictions,
            mut ask_rule,
        } = *call;
        // Without rules, what a call touches matters only on the web, where each host is asked for.
        let subjects = if self.rules.is_empty() && !spec.uses_the_web() {
            Vec::new()
        } else {
            tool.subjects(arguments, context)
        };
        // An agent's patterns can't decide for a tool that doesn't say what it touches, so each such call is asked for.
        if subjects.is_empty() && spec.kind == ToolKind::Local && restrictions.asks_for(&spec.name)
        {
            ask_rule = Some(GrantRule::AgentFile);
        }
        let ruling = self.by_rules(spec, &subjects, ask_rule);
        if ruling.verdict != Verdict::Deny
            && let Some(reason) = tool.needs_approval(arguments, context)
        {
            return Ruling::new(Verdict::Ask, reason);
        }
        if ruling.is_asked_by_default
            && restrictions.reads_freely()
            && tool.can_hold_to_reading(arguments)
        {
            let subjects = tool.subjects(arguments, context);
            if self.rules.only_reads(Call::new(spec, &subjects, ask_rule)) {
                return Ruling::of_reading_command();
            }
        }
        ruling
    }

    /// What the rules alone say of a call that touches these subjects.
    pub(crate) fn by_rules(
        &self,
        spec: &ToolSpec,
        subjects: &[Subject],
        ask_rule: Option<GrantRule>,
    ) -> Ruling {
        self.rules
            .judge(Call::new(spec, subjects, ask_rule), &|path| {
                self.names(path)
            })
    }

    /// The rules that a person could save, to allow calls like this one.
    pub(crate) fn suggest_rules(&self, spec: &ToolSpec, subjects: &[Subject]) -> Vec<CallPattern> {
        self.rules.suggest(
            Call::new(spec, subjects, Some(GrantRule::Command)),
            &|path| self.names(path),
        )
    }

    /// The ruling that keeps the file at this absolute path out of a prompt, if there is one.
    ///
    /// A denial always does. An `ask` rule does too, unless a person has `chosen` the file, or the rule is the agent's own.
    pub(crate) fn withholding_from_prompt(&self, path: &Utf8Path, chosen: bool) -> Option<Ruling> {
        if self.rules.is_empty() {
            return None;
        }
        let ruling = self.rules.withholding(&self.names(path), false, true)?;
        let is_agents_own = ruling.source == Some(RuleSource::AgentFile);
        (ruling.verdict == Verdict::Deny || !(chosen || is_agents_own)).then_some(ruling)
    }

    /// The real files and folders that the rules deny reading, whatever a person answers.
    pub(crate) fn denied_places(&self) -> Vec<Utf8PathBuf> {
        let withheld = self.withheld_now();
        let is_denied = |place: &Utf8PathBuf| {
            let ruling = self
                .rules
                .withholding(&withheld.names(place), place.is_dir(), true);
            ruling.is_some_and(|ruling| ruling.verdict == Verdict::Deny)
        };
        withheld
            .places(&self.project)
            .into_iter()
            .filter(is_denied)
            .collect()
    }

    pub(super) fn withholds_any(&self) -> bool {
        self.index.is_some()
    }

    /// What is withheld, from a search that is made now.
    pub(super) fn withheld_now(&self) -> Arc<Withheld> {
        self.withheld_within(Duration::ZERO)
    }

    /// What is withheld, from a search that may be a few seconds old.
    pub(super) fn withheld_lately(&self) -> Arc<Withheld> {
        self.withheld_within(MAX_INDEX_AGE)
    }

    fn withheld_within(&self, max_age: Duration) -> Arc<Withheld> {
        match &self.index {
            Some(index) => index.lock().search(&self.rules, max_age),
            None => Arc::default(),
        }
    }

    /// The real places to hide from a command, in the project and in the agent's copy.
    pub(super) fn places_to_hide(&self, withheld: &Withheld) -> Vec<Utf8PathBuf> {
        let mut places = Vec::new();
        for place in withheld.places(&self.project) {
            if let Some(mirror) = &self.mirror {
                let in_copy = mirror.in_copy(&place);
                if in_copy != place && in_copy.exists() {
                    places.push(in_copy);
                }
            }
            places.push(place);
        }
        places
    }

    fn names(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.names_among(&self.withheld_lately(), path)
    }

    /// Every name by which a rule could match the file at this absolute path. For a file in a copy, the links in both
    /// the copy and the project count.
    pub(super) fn names_among(&self, withheld: &Withheld, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let Some(mirror) = &self.mirror else {
            return withheld.names(path);
        };
        let in_copy = withheld.names(&mirror.in_copy(path));
        in_copy
            .iter()
            .flat_map(|name| withheld.names(&mirror.in_project(name)))
            .collect()
    }
}
