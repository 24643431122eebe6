//! Completes a skill that a model loads by reading its `SKILL.md`.

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::file_calls::FileCall;
use depute_registry::Skill;
use depute_sandbox::real_path;
use depute_types::{Hook, Restrictions, ToolOutput};

use super::dispatcher::Dispatcher;
use crate::{
    plan::read_body, prompts, run_error::RunError, supervisor::OwnedStep, threads::blocking,
};

/// A skill that the agent has read is listed among the files that it has seen, with this in place of a digest. Its name
/// stands in for a path, with this after it.
const READ: &str = "#skill";

/// Whether a call reads the file of a skill.
fn reads_skill(tool: &str, path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    tool == FileCall::Read.tool_name() && name.eq_ignore_ascii_case("SKILL.md")
}

fn key_of(skill: &Skill) -> Utf8PathBuf {
    Utf8Path::new(&skill.name).join(READ)
}

impl Dispatcher {
    /// If `tool` has read the file of a skill on offer, fills its folders into `output`, and takes on its hooks. It
    /// returns a note about the rest of its placeholders, which may be empty.
    pub(super) async fn load_skill(
        &self,
        tool: &str,
        path: &Utf8Path,
        output: &mut ToolOutput,
    ) -> String {
        if !reads_skill(tool, path) {
            return String::new();
        }
        let session = self.node.session().clone();
        let project = session.planner.sandbox.base().to_owned();
        let file = project.join(path);
        let context = self.context.clone();
        let finding = blocking(move || {
            let real = real_path(&file);
            let mut skills = session.planner.registry.skills().active;
            skills.retain(|skill| skill.offered);
            let position = skills.iter().position(|skill| skill.path == file);
            let position = position.or_else(|| {
                skills
                    .iter()
                    .position(|skill| real_path(&skill.path) == real)
            });
            let skill = skills.swap_remove(position?);
            // If this can't be recorded, the run is about to end for that reason.
            let _ = context.note_seen(&key_of(&skill), READ.into());
            Some(skill)
        });
        let Some(skill) = Box::pin(finding).await else {
            return String::new();
        };
        self.take_on_hooks(skill.hooks());
        let filled = skill.fill_folders(&output.text, &project);
        let note = prompts::skill_was_read(&output.text, filled != output.text);
        output.text = filled;
        note
    }

    /// The body of each skill that the agent has read, as it is now.
    pub(super) async fn skills_read(&self) -> Result<Vec<String>, RunError> {
        let keys = self.context.seen_with(READ);
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let session = self.node.session().clone();
        let restrictions = self.restrictions.clone();
        let reading = blocking(move || {
            let planner = &session.planner;
            let judge = planner.rulebook.judge(&restrictions);
            let mut sections = Vec::new();
            for skill in &planner.registry.skills().active {
                if keys.contains(&key_of(skill))
                    && let Ok(body) = read_body(skill, &judge, false)
                {
                    let filled = skill.fill_folders(&body, planner.sandbox.base());
                    let note = prompts::skill_was_read(&body, false);
                    sections.push(prompts::skill(skill, &filled) + &note);
                }
            }
            sections
        });
        self.node.clock.unless_stopped(reading).await
    }

    /// Has the hooks of a skill bind the agent from now on, and after a resume. Its guards bind later children too.
    pub(crate) fn take_on_hooks(&self, hooks: &[Hook]) {
        if hooks.is_empty() {
            return;
        }
        self.hooks.add(hooks);
        self.node.skill_hooks.lock().extend_from_slice(hooks);
        let restrictions = Restrictions::default().with_hooks(hooks);
        self.node
            .record(|| OwnedStep::Restricted(Box::new(restrictions)));
    }
}
