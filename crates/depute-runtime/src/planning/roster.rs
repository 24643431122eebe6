//! The agents that the main agent is told of.

use std::collections::HashSet;

use depute_definition::Definition;
use depute_registry::{Agents, Scope};
use depute_text::one_line;

const MAX_BYTES: usize = 15_500;
/// A longer name would crowd out the other agents.
const MAX_NAME_BYTES: usize = 300;
const MAX_DESCRIPTION_CHARS: usize = 400;

/// Each agent's name, and its short description with what it can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Roster(pub(crate) Vec<(String, String)>);

impl Roster {
    /// `abilities` is `None` for an agent that can't be spawned.
    pub(super) fn of<'a>(
        agents: &Agents,
        abilities: impl Fn(&Definition) -> Option<Vec<&'a str>>,
    ) -> Self {
        let mut entries: Vec<_> = agents.active().collect();
        // However many agents there are, the built-in ones keep their descriptions.
        entries.sort_by_key(|entry| entry.scope != Scope::Builtin);
        let definitions = entries
            .into_iter()
            .filter_map(|entry| entry.definition.as_deref());
        let offered =
            definitions.filter(|agent| agent.offered && agent.name.len() <= MAX_NAME_BYTES);
        let entry = |agent: &Definition| {
            let can = Some(abilities(agent)?.join(", ")).filter(|can| !can.is_empty());
            let description = one_line(
                agent.description.as_deref().unwrap_or_default(),
                MAX_DESCRIPTION_CHARS,
            );
            let line = format!("{description} [{}]", can.as_deref().unwrap_or("no tools"));
            Some((agent.name.clone(), line.trim_start().to_owned()))
        };
        Self(offered.filter_map(entry).collect())
    }

    pub(crate) fn listing(&self) -> String {
        listing(self.0.iter().collect())
    }

    /// What to tell a model that knows this roster, if `now` differs.
    pub(crate) fn news(&self, now: &Self) -> Option<String> {
        let known: HashSet<_> = self.0.iter().collect();
        let names: HashSet<_> = now.0.iter().map(|(name, _)| name.as_str()).collect();
        let changed = listing(
            now.0
                .iter()
                .filter(|agent| !known.contains(agent))
                .collect(),
        );
        let gone = self
            .0
            .iter()
            .map(|(name, _)| name.as_str())
            .filter(|name| !names.contains(name));
        let gone = one_line(&gone.collect::<Vec<_>>().join(", "), 2000);
        let parts = [
            ("\nNew or changed:", changed),
            ("\nNo longer available: ", gone),
        ];
        let news: String = parts
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .flat_map(|(title, list)| [*title, list])
            .collect();
        (!news.is_empty()).then(|| format!("The agents for spawn_agent have changed.{news}"))
    }
}

/// Every name that fits, and descriptions for as many of the first as then fit.
fn listing(agents: Vec<&(String, String)>) -> String {
    let names_bytes: usize = agents.iter().map(|(name, _)| name.len() + 3).sum();
    let mut spare = MAX_BYTES.saturating_sub(names_bytes).max(300);
    let mut text = String::new();
    for (shown, (name, description)) in agents.iter().enumerate() {
        let fits = !description.is_empty() && description.len() + 2 <= spare;
        let line = if fits {
            format!("\n- {name}: {description}")
        } else {
            format!("\n- {name}")
        };
        if text.len() + line.len() > MAX_BYTES {
            return format!("{text}\n- and {} more", agents.len() - shown);
        }
        spare -= line.len() - name.len() - 3;
        text.push_str(&line);
    }
    text
}
