//! What a recording keeps of each [`Observation`], and how a replay is compared with that.

use std::collections::{BTreeMap, BTreeSet};

use depute_text::{cut, one_line};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    comparable::Origin,
    observation::{Observation, Observations, Outcome},
    transcript::{JUDGE_KEY, ROOT_AGENT_KEY},
};

const MAX_LABEL_CHARS: usize = 120;
/// How much of a result a message shows.
const MAX_SHOWN_CHARS: usize = 600;

/// One observation in a recording.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    of: String,
    outcome: String,
    digest: String,
    /// Whether its text changes by itself, so that only the outcome is compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    varies: bool,
    /// Present if the text had secrets masked, which another machine may not know for secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    around_secrets: Option<AroundSecrets>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct AroundSecrets {
    /// For each line with a mask: its position, and how many bytes stand before the first mask and after the last.
    lines: Vec<[usize; 3]>,
    /// The digest without what lies between those.
    digest: String,
}

/// Each agent's, in order.
pub(crate) type AllSeen = BTreeMap<String, Vec<Seen>>;

/// Something that a replay was shown, and the recorded run was not, or the other way round.
pub(crate) struct Difference {
    agent: String,
    position: usize,
    /// Whether only the text differs, and not the outcome.
    pub(crate) is_in_text: bool,
    /// Whether a call was denied that had run.
    pub(crate) is_denial: bool,
    pub(crate) message: String,
}

impl Seen {
    /// `scrub` removes from a text what must not be in a recording.
    fn new(observation: &Observation, scrub: &dyn Fn(&str) -> String) -> Self {
        let lines = observation.lines();
        let masked = masked_spans(&lines);

        Self {
            of: one_line(&scrub(&observation.label), MAX_LABEL_CHARS),
            outcome: observation.outcome.name(),
            digest: digest(lines.clone(), observation.origin),
            varies: false,
            around_secrets: (!masked.is_empty()).then(|| AroundSecrets {
                digest: digest(without_spans(lines, &masked), observation.origin),
                lines: masked,
            }),
        }
    }

    fn has_text_of(&self, observation: &Observation) -> bool {
        let lines = observation.lines();
        let is_same_around = |around: &AroundSecrets| {
            around.digest
                == digest(
                    without_spans(lines.clone(), &around.lines),
                    observation.origin,
                )
        };
        self.varies
            || self.around_secrets.as_ref().is_some_and(is_same_around)
            || self.digest == digest(lines, observation.origin)
    }
}

pub(crate) fn record(observations: &Observations, scrub: &dyn Fn(&str) -> String) -> AllSeen {
    let mut all = AllSeen::new();
    for (agent, observations) in observations.iter().filter(|(_, list)| !list.is_empty()) {
        let seen = observations
            .iter()
            .map(|observation| Seen::new(observation, scrub));
        all.insert(agent.clone(), seen.collect());
    }
    all
}

/// Every difference, with any denial first, since the others may follow from that.
pub(crate) fn differences(recorded: &AllSeen, now: &Observations) -> Vec<Difference> {
    let mut found = Vec::new();
    let agents: BTreeSet<&String> = recorded.keys().chain(now.keys()).collect();
    for agent in agents {
        let recorded = recorded.get(agent).map_or(&[][..], Vec::as_slice);
        let now = now.get(agent).map_or(&[][..], Vec::as_slice);
        for position in 0..recorded.len().max(now.len()) {
            found.extend(Difference::between(
                agent,
                position,
                recorded.get(position),
                now.get(position),
            ));
        }
    }
    found.sort_by_key(|difference| (!difference.is_denial, !difference.is_in_text));
    found
}

impl Difference {
    fn between(
        agent: &str,
        position: usize,
        recorded: Option<&Seen>,
        now: Option<&Observation>,
    ) -> Option<Self> {
        let is_same_outcome = recorded
            .zip(now)
            .is_some_and(|(seen, now)| seen.outcome == now.outcome.name());
        let place = match agent {
            ROOT_AGENT_KEY | JUDGE_KEY => String::new(),
            number => format!(" of agent {number}"),
        };
        let message = match (recorded, now) {
            (Some(seen), Some(now)) if is_same_outcome && seen.has_text_of(now) => return None,
            (_, Some(now)) => format!(
                "`{}`{place} is not as it was recorded, and now gives:\n{}\n",
                one_line(&now.label, MAX_LABEL_CHARS),
                cut(now.text.trim_end(), MAX_SHOWN_CHARS)
            ),
            (Some(seen), None) => format!("`{}`{place} no longer happens\n", seen.of),
            (None, None) => return None,
        };
        Some(Self {
            agent: agent.into(),
            position,
            is_in_text: is_same_outcome,
            is_denial: !is_same_outcome && now.is_some_and(|now| now.outcome == Outcome::Denied),
            message,
        })
    }

    pub(crate) fn is_at_same_place(&self, other: &Self) -> bool {
        self.agent == other.agent && self.position == other.position
    }

    /// Has only the outcome compared at this place from now on.
    pub(crate) fn mark_as_varying(&self, recorded: &mut AllSeen) {
        if let Some(seen) = recorded
            .get_mut(&self.agent)
            .and_then(|list| list.get_mut(self.position))
        {
            seen.varies = true;
        }
    }
}

/// A command's lines count in any order, since work that runs side by side prints them as it ends.
fn digest(mut lines: Vec<String>, origin: Option<Origin>) -> String {
    if origin == Some(Origin::Command) {
        lines.sort();
    }
    depute_text::hex(&Sha256::digest(lines.join("\n"))[..8])
}

fn masked_spans(lines: &[String]) -> Vec<[usize; 3]> {
    let span = |(position, line): (usize, &String)| {
        let before = line.find(depute_secrets::mask_in(line)?)?;
        let mut after = &line[before..];
        while let Some(mask) = depute_secrets::mask_in(after) {
            (_, after) = after.split_once(mask)?;
        }
        Some([position, before, after.len()])
    };
    lines.iter().enumerate().filter_map(span).collect()
}

fn without_spans(mut lines: Vec<String>, spans: &[[usize; 3]]) -> Vec<String> {
    for &[position, before, after] in spans {
        if let Some(line) = lines.get_mut(position)
            && let Some(end) = line.len().checked_sub(after)
            && line.get(before..end).is_some()
        {
            line.replace_range(before..end, "");
        }
    }
    lines
}
