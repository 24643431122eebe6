//! A session's rules.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{Call, Rules};
use depute_rights::{is_spelled_for, names_server};
use depute_sandbox::real_path;
use depute_types::{
    CallPattern, PatternList, Permission, RUN_WORKFLOW, Restrictions, SPAWN_AGENT, Subject,
    ToolKind, ToolSpec, Verdict,
};
use parking_lot::Mutex;

use super::{judge::Judge, secrets::other_readable_folders};

/// Why the files of rules can't be read or written. Its text is for people.
pub type RulesError = Box<dyn std::error::Error + Send + Sync>;

/// Stores the rules that a person has chosen to save.
type Saver = Arc<dyn Fn(&[CallPattern]) -> Result<(), RulesError> + Send + Sync>;

/// Reads the rules that files hold now.
type Loader = Box<dyn Fn() -> Result<Vec<Permission>, RulesError> + Send + Sync>;

/// What reading the files of rules again may change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reload {
    /// Anything, as when a person starts something.
    All,
    /// It may only add denials and questions, so that no run widens its own rights.
    OnlyStricter,
}

/// Few sets of patterns are in use at once, but a server lives through many versions of its agents.
const MAX_CACHED_JUDGES: usize = 64;

pub(crate) struct Rulebook {
    project: Utf8PathBuf,
    /// No rules, but the folders from which their paths start.
    empty: Rules,
    /// The denials that go into each agent's restrictions, and so into its record.
    pub(crate) recorded_denials: Vec<PatternList>,
    pub(crate) loader: Option<Loader>,
    pub(crate) saver: Option<Saver>,
    /// Stores the rules that are for this project only.
    pub(crate) project_saver: Option<Saver>,
    state: Mutex<State>,
}

struct State {
    /// The rules that no file holds: those of flags, and of a person's answers.
    given: Rules,
    from_files: Vec<Permission>,
    /// Both kinds together.
    combined: Rules,
    /// Why some rules couldn't be read. Nothing runs without them.
    load_error: Option<String>,
    /// Agents with the same patterns share a judge. The newest comes first.
    judges: Vec<(Vec<PatternList>, Arc<Judge>)>,
}

impl State {
    fn combine(&mut self) {
        self.combined = self.given.clone();
        for rule in &self.from_files {
            self.combined.add(rule.clone());
        }
        self.judges.clear();
    }
}

impl Rulebook {
    pub(crate) fn new(project: &Utf8Path, added: &[Utf8PathBuf], home: &Utf8Path) -> Self {
        let others = other_readable_folders(project, added, home);
        let rules = Rules::new(project, real_path(home)).also_limiting(others);
        let state = State {
            given: rules.clone(),
            from_files: Vec::new(),
            combined: rules.clone(),
            load_error: None,
            judges: Vec::new(),
        };
        Self {
            project: project.into(),
            empty: rules,
            recorded_denials: Vec::new(),
            loader: None,
            saver: None,
            project_saver: None,
            state: Mutex::new(state),
        }
    }

    pub(crate) fn add(&self, permission: Permission) {
        let mut state = self.state.lock();
        state.given.add(permission);
        state.combine();
    }

    /// Allows these calls from now on, since a person has said so.
    pub(crate) fn allow(&self, rules: &[CallPattern]) {
        for calls in rules {
            self.add(Permission::new(
                Verdict::Allow,
                calls.clone(),
                "an answer in this run",
            ));
        }
    }

    /// Reads the files of rules again. It blocks.
    pub(crate) fn reload(&self, how: Reload) {
        let Some(load) = &self.loader else { return };
        let loaded = load();
        let mut state = self.state.lock();
        state.load_error = loaded.as_ref().err().map(ToString::to_string);
        let Ok(mut rules) = loaded else { return };
        if how == Reload::OnlyStricter {
            rules.retain(|rule| rule.verdict != Verdict::Allow && !state.from_files.contains(rule));
            rules = [state.from_files.clone(), rules].concat();
        }
        if rules != state.from_files {
            state.from_files = rules;
            state.combine();
        }
    }

    /// Why some rules couldn't be read at the last try.
    pub(crate) fn load_error(&self) -> Option<String> {
        self.state.lock().load_error.clone()
    }

    /// Takes over the user's denials from a recorded run, for the children that it has yet to spawn.
    pub(crate) fn restore_denials(&mut self, recorded: &Restrictions) {
        let is_users =
            |list: &&PatternList| !list.entries.iter().any(Permission::is_from_agent_file);
        self.recorded_denials
            .extend(recorded.patterns().iter().filter(is_users).cloned());
    }

    /// Whether a call with these subjects may be among `calls`, as a denial would judge that. It blocks.
    pub(crate) fn may_match(
        &self,
        calls: CallPattern,
        tool: &ToolSpec,
        subjects: &[Subject],
    ) -> bool {
        let mut rules = self.empty.clone();
        rules.add(Permission::new(Verdict::Ask, calls, ""));
        let names = |path: &Utf8Path| vec![path.to_owned(), real_path(path)];
        rules.judge(Call::new(tool, subjects, None), &names).verdict != Verdict::Allow
    }

    /// The judge of an agent with these restrictions.
    pub(crate) fn judge(&self, restrictions: &Restrictions) -> Arc<Judge> {
        let mut state = self.state.lock();
        if let Some((_, judge)) = state
            .judges
            .iter()
            .find(|(patterns, _)| patterns == restrictions.patterns())
        {
            return judge.clone();
        }
        let judge = Arc::new(Judge::new(
            state.combined.clone().within(restrictions),
            &self.project,
        ));
        state.judges.truncate(MAX_CACHED_JUDGES - 1);
        state
            .judges
            .insert(0, (restrictions.patterns().to_vec(), judge.clone()));
        judge
    }
}

/// A warning for each of `rules` that is about none of these tools.
pub(crate) fn unused_rule_warnings(rules: &[Permission], tools: &[ToolSpec]) -> Vec<String> {
    let is_used = |rule: &Permission| {
        let is_general = [
            CallPattern::READ,
            CallPattern::EDIT,
            SPAWN_AGENT,
            RUN_WORKFLOW,
        ]
        .contains(&rule.calls.tool());
        is_general || tools.iter().any(|tool| is_about(&rule.calls, tool))
    };
    let unused = rules.iter().filter(|rule| !is_used(rule));
    unused
        .map(|rule| {
            format!(
                "the rule `{}` from {} is about no tool that is here",
                rule.calls, rule.source
            )
        })
        .collect()
}

fn is_about(calls: &CallPattern, tool: &ToolSpec) -> bool {
    let names_this_server = match &tool.kind {
        ToolKind::Server { name, .. } => {
            is_spelled_for(calls.tool(), name) && names_server(calls.tool(), name)
        }
        _ => false,
    };
    names_this_server || calls.limits_tool(tool)
}
