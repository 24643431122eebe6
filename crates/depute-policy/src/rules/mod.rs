//! A call's subjects → a verdict, and the rule that won.

mod entry;
mod globs;
mod ruling;
mod suggestion;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    CallPattern, PatternList, Permission, Restrictions, Subject, ToolSpec, Verdict,
};

pub use self::ruling::Ruling;
use self::{
    entry::{Entry, List, Target},
    globs::Places,
};
use crate::{
    Access, Grant, GrantRule,
    shell::{Doubt, Script},
};

/// Gives every name of what is at an absolute path: that path, and where it leads. A denial needs one of them to
/// match, and an approval all.
pub type Names<'a> = &'a dyn Fn(&Utf8Path) -> Vec<Utf8PathBuf>;

/// One call, as rules see it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// Its tool.
    pub tool: &'a ToolSpec,
    /// What it would touch.
    pub subjects: &'a [Subject],
    /// Why it would be asked for if there were no rules. Only [`GrantRule::Command`] and [`GrantRule::Network`] give way to a rule that allows.
    pub asked: Option<GrantRule>,
}

impl<'a> Call<'a> {
    /// Describes a call.
    pub fn new(tool: &'a ToolSpec, subjects: &'a [Subject], asked: Option<GrantRule>) -> Self {
        Self {
            tool,
            subjects,
            asked,
        }
    }
}

/// A user's rules in one project, and perhaps an agent's patterns. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Rules {
    places: Arc<Places>,
    allowed: Vec<Arc<Entry>>,
    /// Each can only make a call stricter.
    limits: Vec<Arc<List>>,
}

impl Rules {
    /// No rules, for paths that count from these real folders.
    pub fn new(project: impl Into<Utf8PathBuf>, home: impl Into<Utf8PathBuf>) -> Self {
        let places = Arc::new(Places {
            project: project.into(),
            home: home.into(),
        });
        Self {
            places,
            allowed: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Adds a rule of the user's.
    pub fn add(&mut self, permission: Permission) {
        match permission.verdict {
            Verdict::Allow => {
                self.allowed
                    .push(Arc::new(Entry::new(permission, false, self.places.clone())))
            }
            _ => self.limit(&permission.into()),
        }
    }

    /// These, and the patterns among an agent's restrictions.
    #[must_use]
    pub fn within(mut self, restrictions: &Restrictions) -> Self {
        restrictions
            .patterns()
            .iter()
            .for_each(|list| self.limit(list));
        self
    }

    fn limit(&mut self, list: &PatternList) {
        self.limits.push(Arc::new(List::new(list, &self.places)));
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.limits.is_empty()
    }

    /// Judges a call. A denial beats a question, which beats an approval.
    pub fn judge(&self, call: Call<'_>, names: Names<'_>) -> Ruling {
        if self.is_empty() {
            return Ruling::standing(call);
        }
        let scripts = scripts(call.subjects);
        let targets = self.targets(call, &scripts, names);
        let findings = self.limits.iter().flat_map(|list| {
            targets
                .iter()
                .filter_map(|it| list.find(&call.tool.name, it))
        });
        // Of the strictest, the first that is sure.
        let strictest = findings.min_by_key(|it| (std::cmp::Reverse(it.verdict), !it.is_sure));
        match (
            strictest.filter(|it| it.verdict > Verdict::Allow),
            call.asked,
        ) {
            (Some(finding), _) => Ruling::of(&finding),
            (None, Some(GrantRule::Command | GrantRule::Network)) => {
                match self.approval(&targets) {
                    Ok(entry) => Ruling::allowed_by(&entry.permission),
                    Err(target) => {
                        Ruling::unapproved(call, target.filter(|_| !self.allowed.is_empty()))
                    }
                }
            }
            (None, _) => Ruling::standing(call),
        }
    }

    /// The rule that allows the first target if all are allowed, or else the first target that isn't.
    fn approval<'t>(&self, targets: &'t [Target<'t>]) -> Result<&Entry, Option<&'t Target<'t>>> {
        let allowing = |target: &Target<'_>| {
            self.allowed
                .iter()
                .map(|it| &**it)
                .find(|entry| entry.matches(target))
        };
        let mut needed = targets
            .iter()
            .filter(|target| target.needs_approval())
            .peekable();
        // A wildcard such as `web_*` is about the tool, and so about every host.
        if needed
            .peek()
            .is_none_or(|first| matches!(first, Target::Host(..)) && allowing(first).is_none())
        {
            return targets.first().and_then(allowing).ok_or(None);
        }
        let rules = needed
            .map(|target| allowing(target).ok_or(Some(target)))
            .collect::<Result<Vec<_>, _>>()?;
        rules.into_iter().next().ok_or(None)
    }

    /// Whether a rule allows any call of this tool.
    pub fn allows_some(&self, tool: &ToolSpec) -> bool {
        self.allowed.iter().any(|entry| entry.is_about(tool))
    }

    /// Whether a rule of the user's allows or asks for this host by its very name.
    pub fn names_host(&self, host: &str, port: u16) -> bool {
        let limits = self
            .limits
            .iter()
            .flat_map(|list| list.entries())
            .filter(|it| it.permission.verdict == Verdict::Ask);
        let own = self
            .allowed
            .iter()
            .map(|it| &**it)
            .chain(limits)
            .filter(|entry| !entry.permission.is_from_agent_file());
        let is_exact = |entry: &&Entry| {
            entry
                .permission
                .calls
                .domain()
                .is_some_and(|(name, _)| !name.contains('*'))
        };
        own.filter(is_exact)
            .any(|entry| entry.matches(&Target::Host(host, port)))
    }

    /// Rules that would allow this call and those like it, if there are such.
    pub fn suggest(&self, call: Call<'_>, names: Names<'_>) -> Vec<CallPattern> {
        let (scripts, mut with_them, mut rules) =
            (scripts(call.subjects), self.clone(), Vec::new());
        for part in scripts
            .iter()
            .flat_map(|script| &script.parts)
            .take(suggestion::MAX_PARTS)
        {
            let is_allowed = with_them
                .allowed
                .iter()
                .any(|entry| entry.matches(&Target::Command(part)));
            if let Some(rule) = suggestion::like(part).filter(|_| !is_allowed) {
                with_them.add(Permission::new(Verdict::Allow, rule.clone(), ""));
                rules.push(rule);
            }
        }
        if let Some(rule) = suggestion::remote(call) {
            with_them.add(Permission::new(Verdict::Allow, rule.clone(), ""));
            rules.push(rule);
        }
        if with_them.judge(call, names).verdict == Verdict::Allow {
            rules
        } else {
            Vec::new()
        }
    }

    /// The first is the tool itself.
    fn targets<'t>(
        &self,
        call: Call<'t>,
        scripts: &'t [Script],
        names: Names<'_>,
    ) -> Vec<Target<'t>> {
        let named = |path: &Utf8Path| match path.strip_prefix("~") {
            Ok(rest) => [
                names(&self.places.home.join(rest)),
                names(&self.places.project.join(path)),
            ]
            .concat(),
            Err(_) => names(&self.places.project.join(path)),
        };
        let mut targets = vec![Target::Tool(call.tool)];
        for subject in call.subjects {
            targets.extend(match subject {
                Subject::Read(path) => Some(Target::Read(named(path))),
                Subject::Edit(path) => Some(Target::Edit(named(path))),
                Subject::Host(host, port) => Some(Target::Host(host, *port)),
                Subject::Agent(name) => Some(Target::Agent(name)),
                _ => None,
            });
        }
        for script in scripts {
            targets.extend(script.parts.iter().map(Target::Command));
            targets.extend(script.stretches.iter().map(|text| Target::Stretch(text)));
            targets.extend((script.doubt > Doubt::None).then_some(Target::Doubt(script.doubt)));
            targets.extend(script.redirections.iter().map(|it| match it.writes {
                true => Target::Output(&it.path, named(&it.path)),
                false => Target::Input(named(&it.path)),
            }));
        }
        targets
    }

    /// The rule that keeps the content of what has these `names` from a call that doesn't name it. Some questions
    /// bind only a call that `searches`, and not a command.
    pub fn withholding(
        &self,
        names: &[Utf8PathBuf],
        is_folder: bool,
        searches: bool,
    ) -> Option<Ruling> {
        let names = names.to_vec();
        let target = if searches {
            Target::Read(names)
        } else {
            Target::Input(names)
        };
        let lists = self
            .limits
            .iter()
            .filter(|list| !(is_folder && list.has_exceptions()));
        let findings = lists
            .filter_map(|list| list.find("", &target))
            .filter(|it| it.verdict > Verdict::Allow);
        findings
            .max_by_key(|it| it.verdict)
            .map(|it| Ruling::of(&it))
    }

    /// The rule that denies writing what has these `names`.
    pub fn locking(&self, names: &[Utf8PathBuf]) -> Option<Ruling> {
        let target = Target::Edit(names.to_vec());
        let mut findings = self.limits.iter().filter_map(|list| list.find("", &target));
        findings
            .find(|it| it.verdict == Verdict::Deny)
            .map(|it| Ruling::of(&it))
    }

    /// The folders in which something may be withheld, each with how deep, where there is a bound.
    pub fn withheld_beneath(&self) -> Vec<(Utf8PathBuf, Option<usize>)> {
        let mut roots = Vec::from_iter(self.limits.iter().flat_map(|list| list.withheld_beneath()));
        roots.sort();
        roots.dedup();
        roots
    }

    /// Corrects a tool's standing by the rules that are about all of its calls.
    pub fn amend(&self, grant: &mut Grant, tool: &ToolSpec) {
        let target = Target::Tool(tool);
        let strictest = self
            .limits
            .iter()
            .filter_map(|list| list.find(&tool.name, &target))
            .map(|it| it.verdict)
            .max();
        let is_allowed = || self.allowed.iter().any(|entry| entry.matches(&target));
        grant.access = match (strictest, grant.access, grant.rule) {
            (_, Access::Absent, _) => return,
            (Some(Verdict::Deny), ..) => Access::Absent,
            (Some(Verdict::Ask), Access::Allowed, _)
            | (Some(Verdict::Ask), _, GrantRule::Command | GrantRule::Network) => Access::Asked,
            (None, _, GrantRule::Command | GrantRule::Network) if is_allowed() => Access::Allowed,
            _ => return,
        };
        grant.rule = GrantRule::Permission;
    }
}

fn scripts(subjects: &[Subject]) -> Vec<Script> {
    let script = |subject: &Subject| match subject {
        Subject::Command(text) => Some(Script::read(text)),
        _ => None,
    };
    subjects.iter().filter_map(script).collect()
}
