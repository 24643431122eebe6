//! Guards the control files while a command runs.

use std::{io, path::Path, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::Reach;
use depute_sandbox::ScratchFolder;
use depute_types::{Edit, RunId, ToolContext};
use tokio::task::{JoinError, spawn_blocking};

use super::{
    baseline::Baseline,
    closing::closable,
    handover::Handover,
    places::Places,
    planted::Planted,
    put_back::{self, BreachKind},
    review::{Findings, Remedy, Review},
    survey::Survey,
    tree::Detail,
    warnings::{warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

const WHEN: &str = "while a command ran";

/// Guards the control files against one command. Dropping it puts back what the command changed,
/// so drop it where a thread may block.
pub(crate) struct CommandGuard {
    workspace: Arc<Workspace>,
    caller: ToolContext,
    /// What the command can write, if it is confined. A change anywhere else is the user's.
    reach: Option<Reach>,
    /// The command's id, if it runs in the background.
    background: Option<RunId>,
    is_finished: bool,
}

/// How far the first look after a command got.
enum FirstLook {
    /// There was nothing to ask. This is the note for the model.
    Finished(String),
    /// A person is to say whether these edits stay.
    Question(Box<CommandGuard>, Vec<Edit>),
}

impl CommandGuard {
    /// Comes before a command. If the back end `closes_parts` of a writable folder, the control
    /// files that ordinary git work never writes are closed in `reach`.
    pub(crate) fn begin(
        workspace: &Arc<Workspace>,
        caller: &ToolContext,
        mut reach: Option<&mut Reach>,
        closes_parts: bool,
    ) -> io::Result<Self> {
        let mut slot = workspace.guarded.baseline.lock();
        let baseline = match &mut *slot {
            Some(baseline) => baseline,
            None => slot.insert(workspace.new_baseline()?),
        };
        let protects = workspace.protects_control_files();
        let places_to_close = |places: &Places, survey: &Survey| {
            if protects && closes_parts {
                closable(workspace.sandbox.base(), places, survey)
            } else {
                Vec::new()
            }
        };
        if baseline.running_commands == 0 {
            baseline.planted.reload();
            baseline.inbox = workspace.guarded.own_writes().listen().ok();
            let places = workspace.places_for_commands(workspace.existing_nested_places());
            let survey = workspace.survey(&places, Detail::Stamps);
            // Nothing is saved of these, since nothing will be put back there.
            let mut closed = Vec::new();
            if !protects {
                closed.push("/".into());
            } else if reach.is_some() {
                closed.extend(places_to_close(&places, &survey));
                closed.extend(workspace.beyond_commands(&survey));
            }
            baseline.renew(places, survey, &closed);
            if protects {
                baseline
                    .history
                    .renew(&workspace.git(), workspace.sandbox.base(), caller);
            }
            baseline.versions.flush()?;
            let handover = workspace.handover(baseline, caller, closed);
            baseline.announcement = Some(handover.announce(baseline.folder.path())?);
        }
        if let Some(reach) = &mut reach {
            for place in places_to_close(&baseline.places, &baseline.survey) {
                reach.protect(place);
            }
        }
        baseline.running_commands += 1;
        Ok(Self {
            workspace: workspace.clone(),
            caller: caller.clone(),
            reach: reach.cloned(),
            background: None,
            is_finished: false,
        })
    }

    /// Comes before a command that outlives its call starts. The user works in the project meanwhile, so
    /// where it can, this closes the working tree's folders of control files too. Their changes there then stay.
    pub(crate) fn move_to_background(
        &mut self,
        id: RunId,
        reach: Option<&mut Reach>,
        closes_parts: bool,
    ) {
        let mut slot = self.workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *slot else {
            return;
        };
        if let Some(reach) = reach
            && closes_parts
            && self.workspace.protects_control_files()
        {
            let project = self.workspace.sandbox.base();
            // A single file is left open, since an editor that replaces it would take its mount away.
            for place in baseline.survey.utf8_places() {
                if place.is_dir() && !project.starts_with(place) {
                    reach.protect(place);
                }
            }
            self.reach = Some(reach.clone());
        }
        baseline
            .background_commands
            .insert(id.clone(), self.reach.clone());
        self.background = Some(id);
    }

    /// Puts back what background commands have changed so far, and accepts what none of them could
    /// have. While another command runs, this is left to that one's end. Gives a note for the model.
    pub(crate) fn check_meanwhile(&self) -> String {
        let mut slot = self.workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *slot else {
            return String::new();
        };
        if baseline.running_commands > baseline.background_commands.len()
            || !self.workspace.protects_control_files()
        {
            return String::new();
        }
        let reaches: Vec<_> = baseline.background_commands.values().cloned().collect();
        let could_write = |path: &Path| reaches.iter().any(|reach| can_write(reach.as_ref(), path));
        let findings = self.review_as(baseline, &could_write);
        for path in baseline
            .survey
            .changed(&findings.survey)
            .into_values()
            .flatten()
        {
            if !could_write(&path) {
                baseline.accept_current(&path);
            }
        }
        let mut note = String::new();
        if !findings.breaches.is_empty() {
            note = self
                .workspace
                .act_on(findings, baseline, WHEN, &self.caller);
        }
        let _ = baseline.versions.flush();
        note
    }

    /// Comes after the command. It asks a person who is present, and puts back what they don't
    /// keep. Gives a note for the model.
    pub(crate) async fn end(self) -> Result<String, JoinError> {
        let workspace = self.workspace.clone();
        let _reviewing = workspace.guarded.reviewing.lock().await;
        let (mut guard, mut edits) = match spawn_blocking(move || self.first_look()).await? {
            FirstLook::Finished(note) => return Ok(note),
            FirstLook::Question(guard, edits) => (guard, edits),
        };
        let shown = edits
            .iter()
            .map(|edit| put_back::in_project(edit, workspace.sandbox.base()))
            .collect();
        if let Some(person) = guard.caller.person.clone()
            && !person.keeps(shown).await
        {
            edits.clear();
        }
        spawn_blocking(move || guard.finish_keeping(&edits)).await
    }

    fn first_look(mut self) -> FirstLook {
        let workspace = self.workspace.clone();
        let mut slot = workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *slot else {
            self.is_finished = true;
            return FirstLook::Finished(String::new());
        };
        let findings = self.review(baseline);
        let edits: Vec<Edit> = findings
            .breaches
            .iter()
            .filter(|breach| self.caller.person.is_some() && breach.kind == BreachKind::Plain)
            .map(|breach| breach.edit.clone())
            .collect();
        if edits.is_empty() {
            FirstLook::Finished(self.finish(baseline, findings))
        } else {
            FirstLook::Question(Box::new(self), edits)
        }
    }

    /// Looks again, and puts back all but the edits that a person has `kept`.
    fn finish_keeping(&mut self, kept: &[Edit]) -> String {
        self.is_finished = true;
        let workspace = self.workspace.clone();
        let mut slot = workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *slot else {
            return String::new();
        };
        for edit in kept {
            baseline.accept(edit.path.as_ref(), edit.new.as_ref());
        }
        let findings = self.review(baseline);
        self.finish(baseline, findings)
    }

    fn finish(&mut self, baseline: &mut Baseline, findings: Findings) -> String {
        self.is_finished = true;
        let note = self
            .workspace
            .act_on(findings, baseline, WHEN, &self.caller);
        // This matters only after a kill, and the next command reports a failure.
        let _ = baseline.versions.flush();
        if let Some(id) = &self.background {
            baseline.background_commands.remove(id);
        }
        baseline.running_commands -= 1;
        if baseline.running_commands == 0 {
            baseline.inbox = None;
            baseline.announcement = None;
        }
        note
    }

    fn review(&self, baseline: &mut Baseline) -> Findings {
        self.review_as(baseline, &|path| can_write(self.reach.as_ref(), path))
    }

    fn review_as(&self, baseline: &mut Baseline, could_write: &dyn Fn(&Path) -> bool) -> Findings {
        let remedy = if self.workspace.protects_control_files() {
            Remedy::PutBack
        } else {
            Remedy::Warn
        };
        let review = Review {
            workspace: &self.workspace,
            could_write,
            remedy: &|_| remedy,
        };
        let nested = self.workspace.new_nested_places();
        review.findings(baseline, nested, &|baseline, now| {
            baseline.survey.changed(now)
        })
    }
}

/// Whether a command with this reach can write `path`. One without a reach isn't confined.
fn can_write(reach: Option<&Reach>, path: &Path) -> bool {
    let path = path.to_string_lossy();
    reach.is_none_or(|reach| reach.writes(Utf8Path::new(&path)))
}

impl Drop for CommandGuard {
    fn drop(&mut self) {
        if !self.is_finished {
            self.finish_keeping(&[]);
        }
    }
}

impl Workspace {
    fn new_baseline(&self) -> io::Result<Baseline> {
        let parent = match &self.guarded.baselines {
            Some(folder) => folder.clone(),
            None => ScratchFolder::system_parent()?,
        };
        let planted = Planted::load(self.guarded.planted.as_deref());
        Baseline::open(ScratchFolder::new(&parent)?, planted)
    }

    /// What a later process needs, should this one be killed during the caller's command.
    fn handover(
        &self,
        baseline: &Baseline,
        caller: &ToolContext,
        closed: Vec<Utf8PathBuf>,
    ) -> Handover {
        let mut places = baseline.places.clone();
        // The survey's places include where the links led, and a command may change a link.
        places
            .all
            .extend(baseline.survey.utf8_places().map(Into::into));
        Handover {
            added_to: self.guarded.added_to.clone(),
            project: self.sandbox.base().into(),
            agent: caller.run.clone(),
            protects: self.protects_control_files(),
            places,
            closed,
            tips: baseline.history.tips().to_vec(),
            inbox: baseline.inbox.as_ref().map(|inbox| inbox.path().into()),
            first: baseline.first_command,
            began: baseline.latest_command,
        }
    }

    /// Puts back the breaches, and warns of what else changed `when`. Gives a note for the model.
    pub(super) fn act_on(
        &self,
        findings: Findings,
        baseline: &mut Baseline,
        when: &str,
        caller: &ToolContext,
    ) -> String {
        // Putting back is a write of Depute's own, and takes this lock itself.
        drop(findings.own_writes_lock);
        let note = put_back::put_back(self, baseline, findings.breaches, caller);
        self.note_commits(baseline, caller);
        warn_of_fault(&findings.survey, when, caller);
        warn_of_changes(findings.remaining, when, caller);
        note
    }
}
