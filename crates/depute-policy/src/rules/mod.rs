//! Judges a tool call by the user's rules and the agent's patterns.
//!
//! A call is split into targets, such as each command of a script and each file. Any limit may
//! object to any target. If none does, a call that needs approval gets it when rules allow all of
//! its targets.

mod call;
mod limit;
mod matcher;
mod path_pattern;
mod ruling;
mod suggestion;
mod word_globs;

use std::{cmp::Reverse, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    CallPattern, PatternList, Permission, Restrictions, RuleSource, ToolSpec, Verdict,
};

use self::{call::Target, limit::Limit, matcher::Matcher, path_pattern::BaseFolders};
pub use self::{
    call::{Call, Names},
    ruling::Ruling,
};
use crate::{Access, Grant, GrantRule};

/// A user's rules in one project, and perhaps an agent's patterns. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Rules {
    folders: Arc<BaseFolders>,
    /// The user's `allow` rules.
    approvals: Vec<Arc<Matcher>>,
    limits: Vec<Arc<Limit>>,
}

impl Rules {
    /// Starts with no rules. The paths in rules will start from these real folders.
    pub fn new(project: impl Into<Utf8PathBuf>, home: impl Into<Utf8PathBuf>) -> Self {
        Self {
            folders: Arc::new(BaseFolders {
                project: project.into(),
                home: home.into(),
                others: Vec::new(),
            }),
            approvals: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Has the relative paths of `deny` and `ask` rules start from these real folders too. Call it before adding a rule.
    #[must_use]
    pub fn also_limiting(mut self, folders: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        Arc::make_mut(&mut self.folders).others.extend(folders);
        self
    }

    /// Adds a rule of the user's.
    pub fn add(&mut self, permission: Permission) {
        if permission.verdict == Verdict::Allow {
            let approval = Matcher::new(permission, false, self.folders.clone());
            self.approvals.push(Arc::new(approval));
        } else {
            self.add_limit(&permission.into());
        }
    }

    /// Adds the patterns among an agent's restrictions. They can only make a call stricter.
    #[must_use]
    pub fn within(mut self, restrictions: &Restrictions) -> Self {
        for list in restrictions.patterns() {
            self.add_limit(list);
        }
        self
    }

    fn add_limit(&mut self, list: &PatternList) {
        self.limits.push(Arc::new(Limit::new(list, &self.folders)));
    }

    /// Whether there are no rules and no patterns.
    pub fn is_empty(&self) -> bool {
        self.approvals.is_empty() && self.limits.is_empty()
    }

    /// Judges a call. A denial beats a question, which beats an approval.
    pub fn judge(&self, call: Call<'_>, names: Names<'_>) -> Ruling {
        if self.is_empty() {
            return Ruling::by_default(call);
        }
        let scripts = call.scripts();
        let targets = Target::all_of(call, &scripts, &|path| self.names_of(path, names));

        let tool = Some(call.tool.name.as_str());
        let objections = self.limits.iter().flat_map(|limit| {
            targets
                .iter()
                .filter_map(|target| limit.objection(tool, target))
        });
        // Among the strictest, the first that is certain wins.
        let strictest =
            objections.min_by_key(|objection| (Reverse(objection.verdict), !objection.is_certain));
        if let Some(objection) = strictest {
            return Ruling::objected(&objection);
        }
        if call.asked.is_some_and(GrantRule::yields_to_rules) {
            return self.approve(call, &targets);
        }
        Ruling::by_default(call)
    }

    /// Whether `call` is a script that only reads, and no rule wants reading asked for that a command would get around.
    pub fn only_reads(&self, call: Call<'_>) -> bool {
        let mut rules = self.limits.iter().flat_map(|limit| limit.rules());
        let asks_for_reading = rules.any(|rule| {
            rule.is_for(CallPattern::READ)
                && !rule.allows()
                && (!rule.has_pattern() || !rule.limits_command_input())
        });
        let scripts = call.scripts();
        !asks_for_reading && !scripts.is_empty() && scripts.iter().all(|script| script.only_reads())
    }

    /// Every name of a path as a call wrote it.
    fn names_of(&self, path: &Utf8Path, names: Names<'_>) -> Vec<Utf8PathBuf> {
        let mut all = Vec::new();
        // A shell expands `~`, unless it is quoted, and a tool may not.
        if let Ok(in_home) = path.strip_prefix("~") {
            all = names(&self.folders.home.join(in_home));
        }
        all.extend(names(&self.folders.project.join(path)));
        all
    }

    /// Allows a call if rules allow each target that needs approval, and otherwise asks.
    fn approve(&self, call: Call<'_>, targets: &[Target<'_>]) -> Ruling {
        if self.approvals.is_empty() {
            return Ruling::unapproved(call, None);
        }
        let needed: Vec<&Target<'_>> = targets
            .iter()
            .filter(|target| target.needs_approval())
            .collect();
        let Some((first, others)) = needed.split_first() else {
            return self.approve_tool(call);
        };
        let Some(approval) = self.approval_of(first) else {
            // A wildcard such as `web_*` is about the tool, and so about every host.
            if matches!(first, Target::Host(..)) {
                return self.approve_tool(call);
            }
            return Ruling::unapproved(call, Some(first));
        };
        match others
            .iter()
            .find(|target| self.approval_of(target).is_none())
        {
            Some(unapproved) => Ruling::unapproved(call, Some(unapproved)),
            None => Ruling::allowed_by(approval),
        }
    }

    /// Allows a call if a rule allows all calls of its tool, and otherwise asks.
    fn approve_tool(&self, call: Call<'_>) -> Ruling {
        match self.approval_of(&Target::Tool(call.tool)) {
            Some(approval) => Ruling::allowed_by(approval),
            None => Ruling::unapproved(call, None),
        }
    }

    /// The first rule that allows `target`.
    fn approval_of(&self, target: &Target<'_>) -> Option<&Permission> {
        let rule = self.approvals.iter().find(|rule| rule.matches(target))?;
        Some(&rule.permission)
    }

    /// Whether a rule allows any call of this tool.
    pub fn allows_some(&self, tool: &ToolSpec) -> bool {
        self.approvals.iter().any(|rule| rule.is_about(tool))
    }

    /// Whether an `allow` or an `ask` rule of the user's names this host without a wildcard.
    pub fn names_host(&self, host: &str, port: u16) -> bool {
        let approvals = self.approvals.iter().map(Arc::as_ref);
        let questions = self
            .limits
            .iter()
            .flat_map(|limit| limit.rules())
            .filter(|rule| rule.verdict() == Verdict::Ask);
        approvals.chain(questions).any(|rule| {
            let is_exact = rule
                .permission
                .calls
                .domain()
                .is_some_and(|(name, _)| !name.contains('*'));
            is_exact
                && matches!(rule.permission.source, RuleSource::User(_))
                && rule.matches(&Target::Host(host, port))
        })
    }

    /// The rules that a person could save to allow this call and those like it. There are none if
    /// no such rules would allow the call.
    pub fn suggest(&self, call: Call<'_>, names: Names<'_>) -> Vec<CallPattern> {
        let approval = |pattern: &CallPattern| Permission::new(Verdict::Allow, pattern.clone(), "");
        let mut suggestions = Vec::new();
        let mut with_suggestions = self.clone();

        let scripts = call.scripts();
        let commands = scripts.iter().flat_map(|script| &script.commands);
        let commands = commands.filter(|command| !command.only_supplies_text);
        for command in commands.take(suggestion::MAX_COMMANDS) {
            if with_suggestions
                .approval_of(&Target::Command(command))
                .is_none()
                && let Some(pattern) = suggestion::for_command(command)
            {
                with_suggestions.add(approval(&pattern));
                suggestions.push(pattern);
            }
        }
        if let Some(pattern) = suggestion::for_remote_call(call) {
            with_suggestions.add(approval(&pattern));
            suggestions.push(pattern);
        }

        if with_suggestions.judge(call, names).verdict != Verdict::Allow {
            suggestions.clear();
        }
        suggestions
    }

    /// The strictest rule that keeps a file or folder from a call that comes across it without naming it.
    ///
    /// `names` are all its names. The call is a tool's search if `is_search`, and otherwise a
    /// command, which some `ask` rules don't apply to.
    pub fn withholding(
        &self,
        names: &[Utf8PathBuf],
        is_folder: bool,
        is_search: bool,
    ) -> Option<Ruling> {
        let target = if is_search {
            Target::Read(names.to_vec())
        } else {
            Target::CommandInput(names.to_vec())
        };
        let strictest = self
            .limits
            .iter()
            // An exception may be about something in the folder, so such a limit judges only files.
            .filter(|limit| !(is_folder && limit.has_exceptions()))
            .filter_map(|limit| limit.objection(None, &target))
            .max_by_key(|objection| objection.verdict)?;
        Some(Ruling::objected(&strictest))
    }

    /// The first rule that denies writing the file that has these `names`.
    pub fn locking(&self, names: &[Utf8PathBuf]) -> Option<Ruling> {
        let target = Target::Edit(names.to_vec());
        let denial = self
            .limits
            .iter()
            .filter_map(|limit| limit.objection(None, &target))
            .find(|objection| objection.verdict == Verdict::Deny)?;
        Some(Ruling::objected(&denial))
    }

    /// The folders in which rules may [withhold](Self::withholding) something from commands, each
    /// with how deep to look, if there is a bound.
    pub fn withheld_beneath(&self) -> Vec<(Utf8PathBuf, Option<usize>)> {
        let mut roots: Vec<_> = self
            .limits
            .iter()
            .flat_map(|limit| limit.search_roots())
            .collect();
        roots.sort();
        roots.dedup();
        roots
    }

    /// Corrects the `grant` of `tool` by the rules that are about all of its calls.
    pub fn amend(&self, grant: &mut Grant, tool: &ToolSpec) {
        if grant.access == Access::Absent {
            return;
        }
        let target = Target::Tool(tool);
        let strictest = self
            .limits
            .iter()
            .filter_map(|limit| limit.objection(Some(&tool.name), &target))
            .map(|objection| objection.verdict)
            .max();
        let yields = grant.rule.yields_to_rules();
        grant.access = match strictest {
            Some(Verdict::Deny) => Access::Absent,
            Some(Verdict::Ask) if yields || grant.access == Access::Allowed => Access::Asked,
            None if yields && self.approval_of(&target).is_some() => Access::Allowed,
            _ => return,
        };
        grant.rule = GrantRule::Permission;
    }
}
