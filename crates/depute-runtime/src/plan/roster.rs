//! The agents that a delegating agent is told of.

use std::collections::HashSet;

use depute_definition::Definition;
use depute_registry::{Agents, Scope};
use depute_text::{one_line, wildcard_matches};
use depute_types::Restrictions;

const MAX_LISTING_BYTES: usize = 15_500;
/// However many names there are, this much room is left for descriptions.
const MIN_DESCRIPTION_BYTES: usize = 300;
/// A longer name would crowd out the other agents.
const MAX_NAME_BYTES: usize = 300;
const MAX_DESCRIPTION_CHARS: usize = 400;
const BULLET: &str = "\n- ";
const SEPARATOR: &str = ": ";

/// Whether an agent with these restrictions may spawn the one that is called `name` among `agents`.
pub(crate) fn may_spawn(restrictions: &Restrictions, name: &str, agents: &Agents) -> bool {
    let Some(spawnable) = restrictions.spawnable() else {
        return true;
    };
    // A file may write a name in any way that a call may, such as with its plugin's.
    spawnable
        .iter()
        .any(|written| match agents.find_definition(written) {
            Ok((_, agent)) => agent.name == name,
            Err(_) => wildcard_matches(written, name),
        })
}

/// Each agent's name, and a short description that ends with what it can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Roster(pub(crate) Vec<(String, String)>);

impl Roster {
    /// `abilities` gives `None` for an agent that can't be spawned.
    pub(super) fn of<'a>(
        agents: &Agents,
        abilities: impl Fn(&Definition) -> Option<Vec<&'a str>>,
    ) -> Self {
        let mut files: Vec<_> = agents.active().collect();
        // However many agents there are, the built-in ones keep their descriptions.
        files.sort_by_key(|file| file.scope != Scope::Builtin);

        let mut roster = Vec::new();
        for agent in files
            .into_iter()
            .filter_map(|file| file.definition.as_deref())
        {
            if !agent.offered || agent.name.len() > MAX_NAME_BYTES {
                continue;
            }
            let Some(abilities) = abilities(agent) else {
                continue;
            };
            let abilities = if abilities.is_empty() {
                "no tools".into()
            } else {
                abilities.join(", ")
            };
            let description = one_line(
                agent.description.as_deref().unwrap_or_default(),
                MAX_DESCRIPTION_CHARS,
            );
            let line = format!("{description} [{abilities}]");
            roster.push((agent.name.clone(), line.trim_start().to_owned()));
        }
        Self(roster)
    }

    /// A line for each name that fits, with a description for as many as then fit.
    pub(crate) fn listing(&self) -> String {
        let name_bytes: usize = self
            .0
            .iter()
            .map(|(name, _)| BULLET.len() + name.len())
            .sum();
        let mut description_room = MAX_LISTING_BYTES
            .saturating_sub(name_bytes)
            .max(MIN_DESCRIPTION_BYTES);
        let mut text = String::new();
        for (index, (name, description)) in self.0.iter().enumerate() {
            let mut line = format!("{BULLET}{name}");
            let description_bytes = SEPARATOR.len() + description.len();
            if !description.is_empty() && description_bytes <= description_room {
                line.extend([SEPARATOR, description]);
                description_room -= description_bytes;
            }
            if text.len() + line.len() > MAX_LISTING_BYTES {
                return format!("{text}{BULLET}and {} more", self.0.len() - index);
            }
            text.push_str(&line);
        }
        text
    }

    /// A message for a model that knows this roster, if `now` differs from it.
    pub(crate) fn describe_change_to(&self, now: &Self) -> Option<String> {
        let known: HashSet<_> = self.0.iter().collect();
        let changed = Self(
            now.0
                .iter()
                .filter(|agent| !known.contains(agent))
                .cloned()
                .collect(),
        );
        let names_now: HashSet<&str> = now.names().collect();
        let gone: Vec<&str> = self
            .names()
            .filter(|name| !names_now.contains(name))
            .collect();
        if changed.0.is_empty() && gone.is_empty() {
            return None;
        }

        let mut message = "The agents for spawn_agent have changed.".to_owned();
        if !changed.0.is_empty() {
            message.push_str(&format!("\nNew or changed:{}", changed.listing()));
        }
        if !gone.is_empty() {
            message.push_str(&format!(
                "\nNo longer available: {}",
                one_line(&gone.join(", "), 2000)
            ));
        }
        Some(message)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}
