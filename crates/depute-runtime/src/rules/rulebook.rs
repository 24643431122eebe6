//! A session's rules.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::Rules;
use depute_rights::{is_spelled_for, names_server};
use depute_types::{
    CallPattern, PatternList, Permission, Restrictions, ToolKind, ToolSpec, Verdict,
};
use parking_lot::Mutex;

use super::judge::Judge;

/// Stores the rules that a person has chosen to save, or says why it can't.
pub(crate) type Keeper = Arc<dyn Fn(&[CallPattern]) -> Result<(), String> + Send + Sync>;

/// Gives the rules that files hold now, or says why they can't be read.
pub(crate) type Reader = Box<dyn Fn() -> Result<Vec<Permission>, String> + Send + Sync>;

/// What a fresh look at the files of rules may change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rereading {
    /// Anything, as when a person starts something.
    Whole,
    /// It may only add denials and questions, so that no run widens its own rights.
    Stricter,
}

/// Few sets of patterns are in use at once, but a server lives through many versions of its agents.
const MAX_JUDGES: usize = 64;
const SAVED: &str = "an answer in this run";

pub(crate) struct Rulebook {
    pub(crate) project: Utf8PathBuf,
    /// The denials that go into each agent's restrictions, and so into its record.
    pub(crate) lasting: Vec<PatternList>,
    pub(crate) reader: Option<Reader>,
    pub(crate) keeper: Option<Keeper>,
    state: Mutex<State>,
}

struct State {
    /// The rules that no file holds.
    given: Rules,
    from_files: Vec<Permission>,
    /// Both together.
    rules: Rules,
    /// Why some rules couldn't be read. Nothing runs without them.
    fault: Option<String>,
    /// Agents with the same patterns share one.
    judges: Vec<(Vec<PatternList>, Arc<Judge>)>,
}

impl State {
    fn combine(&mut self) {
        self.rules = self.given.clone();
        self.from_files
            .iter()
            .for_each(|rule| self.rules.add(rule.clone()));
        self.judges.clear();
    }
}

impl Rulebook {
    pub(crate) fn new(project: &Utf8Path, home: &Utf8Path) -> Self {
        let rules = Rules::new(project, depute_sandbox::real_path(home));
        let state = State {
            given: rules.clone(),
            from_files: Vec::new(),
            rules,
            fault: None,
            judges: Vec::new(),
        };
        Self {
            project: project.into(),
            lasting: Vec::new(),
            reader: None,
            keeper: None,
            state: Mutex::new(state),
        }
    }

    pub(crate) fn add(&self, permission: Permission) {
        let mut state = self.state.lock();
        state.given.add(permission);
        state.combine();
    }

    /// Reads the files of rules afresh. It blocks.
    pub(crate) fn reread(&self, how: Rereading) {
        let Some(read) = self.reader.as_ref().map(|reader| reader()) else {
            return;
        };
        let mut state = self.state.lock();
        state.fault = read.as_ref().err().cloned();
        let Ok(mut rules) = read else { return };
        if how == Rereading::Stricter {
            rules.retain(|rule| rule.verdict != Verdict::Allow && !state.from_files.contains(rule));
            rules.splice(..0, state.from_files.clone());
        }
        if rules != state.from_files {
            state.from_files = rules;
            state.combine();
        }
    }

    /// Why some rules couldn't be read.
    pub(crate) fn fault(&self) -> Option<String> {
        self.state.lock().fault.clone()
    }

    /// Has a person's answer count from now on.
    pub(crate) fn allow(&self, rules: &[CallPattern]) {
        rules
            .iter()
            .for_each(|calls| self.add(Permission::new(Verdict::Allow, calls.clone(), SAVED)));
    }

    /// Takes over the lasting denials of a recorded run, for the children that it has yet to spawn.
    pub(crate) fn recall(&mut self, recorded: &Restrictions) {
        let is_users =
            |list: &&PatternList| !list.entries.iter().any(Permission::is_from_agent_file);
        self.lasting
            .extend(recorded.patterns().iter().filter(is_users).cloned());
    }

    /// The rules that bind an agent with these restrictions.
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
            state.rules.clone().within(restrictions),
            &self.project,
        ));
        state.judges.truncate(MAX_JUDGES - 1);
        state
            .judges
            .insert(0, (restrictions.patterns().to_vec(), judge.clone()));
        judge
    }

    /// A warning for each rule that names a tool that isn't among these.
    pub(crate) fn idle<'a>(
        named: &'a [Permission],
        tools: &'a [ToolSpec],
    ) -> impl Iterator<Item = String> + 'a {
        let is_idle = |permission: &&Permission| {
            let tool = permission.calls.tool();
            let is_general = [
                CallPattern::READ,
                CallPattern::EDIT,
                depute_types::SPAWN_AGENT,
            ]
            .contains(&tool);
            let is_named = |spec: &ToolSpec| {
                permission.calls.limits_tool(spec)
                    || matches!(&spec.kind, ToolKind::Server { name, .. } if is_spelled_for(tool, name) && names_server(tool, name))
            };
            !is_general && !tools.iter().any(is_named)
        };
        let warning = |it: &Permission| {
            format!(
                "the rule `{}` from {} is about no tool that is here",
                it.calls, it.source
            )
        };
        named.iter().filter(is_idle).map(warning)
    }
}
