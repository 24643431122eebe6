//! Guards the control files while a command runs.

use std::{io, path::Path, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::Reach;
use depute_git::Layout;
use depute_sandbox::ScratchFolder;
use depute_types::{Edit, ToolContext};

use super::{
    baseline::Baseline,
    handover::Handover,
    places::Places,
    put_back,
    review::{Findings, Review},
    survey::Survey,
    tree::Detail,
    warnings::{warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

const WHEN: &str = "while a command ran";

/// One command's watch. Dropping it puts back what the command changed, so drop it where a thread may block.
pub(crate) struct CommandGuard {
    workspace: Arc<Workspace>,
    caller: ToolContext,
    /// What the command can write, if it is confined. A change anywhere else is the user's.
    reach: Option<Reach>,
    is_over: bool,
}

impl CommandGuard {
    /// Comes before a command. Where the back end `closes_parts`, it closes in `reach` what ordinary git work never writes.
    pub(crate) fn begin(
        workspace: &Arc<Workspace>,
        caller: &ToolContext,
        mut reach: Option<&mut Reach>,
        closes_parts: bool,
    ) -> io::Result<Self> {
        let project = workspace.sandbox.base();
        let mut baseline = workspace.guarded.baseline.lock();
        let baseline = match &mut *baseline {
            Some(baseline) => baseline,
            none => {
                let parent = workspace
                    .guarded
                    .baselines
                    .clone()
                    .map_or_else(ScratchFolder::system_parent, Ok)?;
                none.insert(Baseline::open(ScratchFolder::new(&parent)?)?)
            }
        };
        let protects = workspace.protects_control_files();
        let to_close = |places: &Places, survey: &Survey| match protects && closes_parts {
            true => closable(project, places, survey),
            false => Vec::new(),
        };
        if baseline.running == 0 {
            baseline
                .planted
                .reload(workspace.guarded.planted.as_deref());
            baseline.inbox = workspace.guarded.own_writes().listen().ok();
            let mut places = workspace.written_by_commands();
            places.add_nested(workspace.nested_places());
            let survey = workspace.survey(&places.all, Detail::Stamps);
            let unsaved = match (protects, &reach) {
                (false, _) => vec!["/".into()],
                (true, None) => Vec::new(),
                (true, Some(_)) => [
                    to_close(&places, &survey),
                    workspace.beyond_commands(&survey),
                ]
                .concat(),
            };
            baseline.renew(places, survey, &unsaved);
            if protects {
                baseline.history.renew(&workspace.git(), project, caller);
            }
            let mut places = baseline.places.clone();
            // These include where the links led, and a command may change a link.
            places.all.extend(
                baseline
                    .survey
                    .places()
                    .filter_map(|it| Utf8PathBuf::try_from(it.clone()).ok()),
            );
            let handover = Handover {
                project: project.into(),
                agent: caller.run.clone(),
                protects,
                places,
                closed: unsaved,
                tips: baseline.history.tips().to_vec(),
                inbox: baseline.inbox.as_ref().map(|inbox| inbox.path().into()),
                first: baseline.first,
                began: baseline.latest,
            };
            baseline.versions.flush()?;
            baseline.announcement = Some(handover.announce(baseline.folder.path())?);
        }
        if let Some(reach) = &mut reach {
            to_close(&baseline.places, &baseline.survey)
                .into_iter()
                .for_each(|place| reach.protect(place));
        }
        baseline.running += 1;
        Ok(Self {
            workspace: workspace.clone(),
            caller: caller.clone(),
            reach: reach.cloned(),
            is_over: false,
        })
    }

    /// Comes after the command. It asks a person who is present, and puts back what they don't keep. Gives a word for the
    /// model.
    pub(crate) async fn end(self) -> Result<String, tokio::task::JoinError> {
        let workspace = self.workspace.clone();
        let _reviewing = workspace.guarded.reviewing.lock().await;
        let mut guard = self;
        let mut kept = Vec::new();
        if let Some(person) = guard.caller.person.clone() {
            let edits;
            (edits, guard) =
                tokio::task::spawn_blocking(move || (guard.edits_in_doubt(), guard)).await?;
            let shown = Vec::from_iter(
                edits
                    .iter()
                    .map(|it| put_back::in_project(it, workspace.sandbox.base())),
            );
            if !edits.is_empty() && person.keeps(shown).await {
                kept = edits;
            }
        }
        tokio::task::spawn_blocking(move || guard.conclude(&kept)).await
    }

    fn edits_in_doubt(&self) -> Vec<Edit> {
        let mut baseline = self.workspace.guarded.baseline.lock();
        let breaches = baseline
            .iter_mut()
            .flat_map(|baseline| self.find(baseline).breaches);
        breaches
            .filter(|breach| breach.is_read)
            .map(|breach| breach.edit)
            .collect()
    }

    /// Puts back all but the edits that a person has `kept`.
    fn conclude(&mut self, kept: &[Edit]) -> String {
        self.is_over = true;
        let mut baseline = self.workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *baseline else {
            return String::new();
        };
        for edit in kept {
            baseline.accept(edit.path.as_ref(), edit.new.as_ref());
        }
        let Findings {
            breaches,
            stays,
            survey,
            turn,
        } = self.find(baseline);
        // The notes that this leaves for other processes take a turn of their own.
        drop(turn);
        let note = put_back::put_back(&self.workspace, baseline, breaches, &self.caller);
        baseline.note_commits();
        warn_of_fault(&survey, WHEN, &self.caller);
        warn_of_changes(stays, WHEN, &self.caller);
        // This matters only after a kill, and the next command reports a failure.
        let _ = baseline.versions.flush();
        baseline.running -= 1;
        if baseline.running == 0 {
            baseline.inbox = None;
            baseline.announcement = None;
        }
        note
    }

    fn find(&self, baseline: &mut Baseline) -> Findings {
        let protects = self.workspace.protects_control_files();
        let review = Review {
            workspace: &self.workspace,
            could_write: &|path| self.could_write(path),
            may_put_back: &|_| protects,
        };
        let nested = self.workspace.new_nested_places();
        review.findings(baseline, nested, &|baseline, now| {
            baseline.survey.changed(now)
        })
    }

    fn could_write(&self, path: &Path) -> bool {
        let path = Utf8PathBuf::from(path.to_string_lossy().into_owned());
        self.reach.as_ref().is_none_or(|reach| reach.writes(&path))
    }
}

impl Drop for CommandGuard {
    fn drop(&mut self) {
        if !self.is_over {
            self.conclude(&[]);
        }
    }
}

impl Workspace {
    /// The places of a survey that no confined command can write.
    fn beyond_commands(&self, survey: &Survey) -> Vec<Utf8PathBuf> {
        let project = self.sandbox.base();
        let further = self
            .confinement
            .iter()
            .flat_map(|it| &it.write)
            .map(|it| depute_sandbox::real_path(it));
        let writable = further
            .chain(depute_git::layout::written_elsewhere(project))
            .chain([project.into()]);
        let writable = Vec::from_iter(writable);
        let is_apart = |place: &&Utf8Path| {
            writable
                .iter()
                .all(|it| !place.starts_with(it) && !it.starts_with(place))
        };
        survey
            .places()
            .filter_map(|place| Utf8Path::from_path(place))
            .filter(is_apart)
            .map(Into::into)
            .collect()
    }
}

/// The places that can be closed without stopping git halfway. A checkout may write anything in a working tree, and
/// `git push -u` writes the configuration.
fn closable(project: &Utf8Path, places: &Places, survey: &Survey) -> Vec<Utf8PathBuf> {
    let top = Layout::of(project).ok().map(|layout| layout.top);
    let is_written_by_git =
        |place: &Utf8Path| match places.git_folders.iter().any(|it| place.starts_with(it)) {
            true => places.configuration.iter().any(|file| file == place),
            false => top.as_ref().is_some_and(|top| place.starts_with(top)),
        };
    let all = survey
        .places()
        .filter_map(|place| Utf8Path::from_path(place));
    // A mount would keep a subfolder from being moved or removed.
    let all = all.filter(|place| !places.nested.iter().any(|it| it.path() == *place));
    let closable = all
        .filter(|place| !is_written_by_git(place) && !project.starts_with(place) && place.exists());
    let marker =
        Some(project.join(".git")).filter(|marker| marker.is_file() && !marker.is_symlink());
    closable.map(Into::into).chain(marker).collect()
}
