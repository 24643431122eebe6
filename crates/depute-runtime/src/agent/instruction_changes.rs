//! Tells a resumed agent what has changed in its instructions. Its system prompt stays as providers have cached it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::quoted;

use super::turns::Agent;
use crate::{
    plan::Section,
    prompts,
    run_error::RunError,
    supervisor::{Node, OwnedStep},
    threads::blocking,
};

/// The digest of each section is recorded among the files that the agent has seen, under its file's path with this
/// name after it.
const TOLD: &str = "#instructions";
/// Stands in for the digest of a file that no longer applies.
const GONE: &str = "";

/// The digest of the section that an agent was last given of each file.
pub(super) type Digests = BTreeMap<Utf8PathBuf, String>;

/// Records that the agent has been given this version of a file.
pub(super) fn record_told(node: &Node, file: &Utf8Path, digest: &str) {
    node.record(|| OwnedStep::Saw(file.join(TOLD), digest.into()));
}

/// Picks the digests of instructions from all that an agent has `seen`.
pub(super) fn digests_in(seen: &BTreeMap<Utf8PathBuf, String>) -> Digests {
    let told = seen.iter().filter(|(key, _)| key.ends_with(TOLD));
    told.filter_map(|(key, digest)| Some((key.parent()?.to_owned(), digest.clone())))
        .collect()
}

/// What differs between the instructions that an agent has and those on the disk.
#[derive(Default)]
pub(super) struct Changes {
    new: Vec<Section>,
    gone: Vec<Utf8PathBuf>,
    warnings: Vec<String>,
}

impl Agent {
    /// Reads the instructions as they are now, and compares them with those that the agent was `told`.
    pub(super) async fn find_changed_instructions(
        &mut self,
        mut told: Digests,
    ) -> Result<Changes, RunError> {
        let restrictions = self.dispatcher.restrictions.clone();
        if !restrictions.gets_project_instructions() {
            return Ok(Changes::default());
        }
        let session = self.node.session().clone();
        let reading = blocking(move || {
            let now = session.planner.standing_instructions(&restrictions);
            (now.sections, now.path_rules, now.warnings)
        });
        let (mut sections, path_rules, warnings) = self.node.clock.unless_stopped(reading).await?;
        self.dispatcher.set_path_rules(path_rules);

        self.later_instructions.changes = self.changes_since_start(&sections, &told);
        sections.retain(|section| match told.remove(&section.file) {
            Some(digest) => digest != section.digest(),
            None => !self.history.system_prompt().contains(&section.text),
        });
        told.retain(|_, digest| digest != GONE);
        Ok(Changes {
            new: sections,
            gone: told.into_keys().collect(),
            warnings,
        })
    }

    /// One message that takes the place of all that the agent has been told of changes, for after a summary.
    fn changes_since_start(&self, sections: &[Section], told: &Digests) -> Option<String> {
        let changed: String = sections
            .iter()
            .map(|section| &*section.text)
            .filter(|text| !self.history.system_prompt().contains(text))
            .collect();
        let mut gone: Vec<Utf8PathBuf> = told.keys().cloned().collect();
        gone.retain(|file| sections.iter().all(|section| section.file != *file));
        let is_changed = !changed.is_empty() || !gone.is_empty();
        is_changed.then(|| prompts::changed_instructions(&changed, &gone))
    }

    pub(super) fn tell_of(&mut self, changes: Changes) {
        let Changes {
            new,
            gone,
            warnings,
        } = changes;
        if new.is_empty() && gone.is_empty() {
            return;
        }
        let sections: String = new.iter().map(|section| &*section.text).collect();
        self.push_user_message(prompts::changed_instructions(&sections, &gone));
        for section in &new {
            record_told(&self.node, &section.file, &section.digest());
        }
        for file in &gone {
            record_told(&self.node, file, GONE);
        }

        let files = new.iter().map(|section| &section.file).chain(&gone);
        self.node.warn(&format!(
            "the instructions have changed since the agent last read them, and it has been told: {}",
            quoted(files)
        ));
        for warning in &warnings {
            self.node.warn(warning);
        }
    }
}
