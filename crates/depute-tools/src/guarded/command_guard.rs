//! Watches the control files while a command runs, and judges what changed.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::Reach;
use depute_git::Layout;
use depute_types::{Content, Edit, ToolContext};

use super::{
    baseline::{Baseline, is_born_since},
    git_settings,
    places::Places,
    put_back::{self, Breach},
    survey::{Changed, Survey},
    tree::{Detail, Incomplete},
    warnings::{is_sample, warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

const WHEN: &str = "while a command ran";
/// A command may have closed this many folders to their owner, one within another.
const MAX_REOPENED: usize = 10;

/// One command's watch. Dropping it puts back what the command changed, so drop it where a thread may block.
pub(crate) struct CommandGuard {
    workspace: Arc<Workspace>,
    caller: ToolContext,
    /// What the command can write, if it is confined. A change anywhere else is the user's.
    reach: Option<Reach>,
    is_over: bool,
}

/// What has changed since the baseline.
struct Findings {
    breaches: Vec<Breach>,
    /// What can't be put back, or isn't to be.
    stays: Changed,
    survey: Survey,
    /// Keeps Depute's own writes waiting.
    _turn: Option<File>,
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
            none => none.insert(Baseline::new()?),
        };
        let protects = workspace.protects_control_files();
        let to_close = |places: &Places, survey: &Survey| match protects && closes_parts {
            true => closable(project, places, survey),
            false => Vec::new(),
        };
        if baseline.running == 0 {
            baseline.planted.reload(workspace.guarded.planted.as_deref());
            baseline.inbox = workspace.guarded.own_writes().listen().ok();
            let places = workspace.written_by_commands();
            let survey = workspace.survey(&places.all, Detail::Stamps);
            let unsaved = match (protects, &reach) {
                (false, _) => vec!["/".into()],
                (true, None) => Vec::new(),
                (true, Some(_)) => [to_close(&places, &survey), workspace.beyond_commands(&survey)].concat(),
            };
            baseline.renew(places, survey, &unsaved);
            if protects {
                baseline.history.renew(&workspace.git(), project, caller);
            }
        }
        if let Some(reach) = &mut reach {
            to_close(&baseline.places, &baseline.survey).into_iter().for_each(|place| reach.protect(place));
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
            (edits, guard) = tokio::task::spawn_blocking(move || (guard.edits_in_doubt(), guard)).await?;
            let shown =
                Vec::from_iter(edits.iter().map(|it| put_back::in_project(it, workspace.sandbox.base())));
            if !edits.is_empty() && person.keeps(shown).await {
                kept = edits;
            }
        }
        tokio::task::spawn_blocking(move || guard.conclude(&kept)).await
    }

    fn edits_in_doubt(&self) -> Vec<Edit> {
        let mut baseline = self.workspace.guarded.baseline.lock();
        let breaches = baseline.iter_mut().flat_map(|baseline| self.find(baseline).breaches);
        breaches.filter(|breach| breach.is_read).map(|breach| breach.edit).collect()
    }

    /// Puts back all but the edits that a person has `kept`.
    fn conclude(&mut self, kept: &[Edit]) -> String {
        self.is_over = true;
        let mut baseline = self.workspace.guarded.baseline.lock();
        let Some(baseline) = &mut *baseline else { return String::new() };
        for edit in kept {
            baseline.accept(edit.path.as_ref(), edit.new.as_ref());
        }
        let Findings { breaches, stays, survey, _turn: turn } = self.find(baseline);
        // The notes that this leaves for other processes take a turn of their own.
        drop(turn);
        let note = put_back::put_back(&self.workspace, baseline, breaches, &self.caller);
        baseline.note_commits();
        warn_of_fault(&survey, WHEN, &self.caller);
        warn_of_changes(stays, WHEN, &self.caller);
        baseline.running -= 1;
        if baseline.running == 0 {
            baseline.inbox = None;
        }
        note
    }

    fn find(&self, baseline: &mut Baseline) -> Findings {
        let (own_writes, turn) = baseline.inbox.as_ref().map(|inbox| inbox.take()).unwrap_or_default();
        for (path, content) in own_writes {
            baseline.accept(path.as_ref(), content.map(Content::from).as_ref());
        }
        let places = self.with_new_repositories(baseline);
        let survey = self.survey_again(baseline, &places);
        let mut stays = baseline.survey.changed(&survey);
        let mut breaches = Vec::new();
        for files in stays.values_mut() {
            files.retain(|path| !is_sample(path) && self.could_write(path));
            files.retain(|path| {
                let known = Utf8Path::from_path(path).zip(baseline.expected(path));
                let Some((path, expected)) = known.filter(|_| self.workspace.protects_control_files()) else {
                    return true;
                };
                breaches.extend(self.breach(baseline, &places, path, expected));
                false
            });
        }
        // A link is found both in its folder and as a way.
        breaches.sort_by(|one, other| one.edit.path.cmp(&other.edit.path));
        breaches.dedup_by(|one, other| one.edit.path == other.edit.path);

        let is_planted = |path: &Utf8Path, bytes: Option<&[u8]>| baseline.planted.has(path, bytes);
        let edits = breaches.iter().filter(|breach| breach.is_read).map(|breach| &breach.edit);
        let edits = Vec::from_iter(
            edits.filter(|edit| !is_planted(&edit.path, edit.new.as_ref().map(|it| &it.bytes[..]))),
        );
        let checkouts = baseline.history.gits_work_among(&edits, &is_planted);
        for Breach { edit, .. } in breaches.extract_if(.., |breach| checkouts.contains(&breach.edit.path)) {
            baseline.accept(edit.path.as_ref(), edit.new.as_ref());
        }
        Findings { breaches, stays, survey, _turn: turn }
    }

    fn could_write(&self, path: &Path) -> bool {
        let path = Utf8PathBuf::from(path.to_string_lossy().into_owned());
        self.reach.as_ref().is_none_or(|reach| reach.writes(&path))
    }

    /// The baseline's places, and those of each repository that a command has made since. What their settings name is left
    /// out, since those settings won't stay.
    fn with_new_repositories(&self, baseline: &Baseline) -> Places {
        let mut places = baseline.places.clone();
        let now = self.workspace.finder().of_git(&self.workspace.repositories());
        let is_new = |it: &&Utf8PathBuf| {
            !baseline.places.git_folders.contains(it) && is_born_since(it, baseline.first)
        };
        for folder in now.git_folders.iter().filter(is_new) {
            let files = ["config", "config.worktree"].map(|name| folder.join(name));
            places.all.extend(files.iter().cloned().chain([folder.join("hooks")]));
            places.configuration.extend(files);
        }
        places
    }

    /// It follows no link that has changed, since the files beyond that are not the command's.
    fn survey_again(&self, baseline: &Baseline, places: &Places) -> Survey {
        let follows = |link: &Path| match (baseline.expected(link), link.read_link()) {
            (Some(expected), Ok(target)) => expected.is_some_and(|it| {
                it.mode == Content::LINK && it.bytes == target.as_os_str().as_encoded_bytes()
            }),
            _ => true,
        };
        let look = || {
            let all = places.all.iter().map(PathBuf::from).chain(baseline.survey.places().cloned());
            self.workspace.guarded.surveyor.survey(all, Detail::Stamps, &follows)
        };
        let mut survey = look();
        for _ in 0..MAX_REOPENED {
            // Git runs a hook in a folder that can't be listed.
            let Some(Incomplete::Unreadable(folder, _)) =
                survey.fault().filter(|_| baseline.survey.fault().is_none())
            else {
                break;
            };
            if !Utf8Path::from_path(folder)
                .is_some_and(|it| self.could_write(folder) && put_back::reopen(baseline, it))
            {
                break;
            }
            survey = look();
        }
        survey
    }

    /// What is wrong with the file at `path`, whose stamp has changed.
    fn breach(
        &self,
        baseline: &Baseline,
        places: &Places,
        path: &Utf8Path,
        expected: Option<Content>,
    ) -> Option<Breach> {
        let read = baseline.read(path).or_else(|_| {
            put_back::reopen_above(&self.workspace, baseline, path);
            baseline.read(path)
        });
        let Ok(found) = read else {
            return Some(Breach { edit: Edit::new(path, expected, None), is_read: false });
        };
        let is_fine = match &found {
            Some(content) => baseline.had(path.as_ref(), content),
            // Without its repository a hook runs nothing, and `undo --all` brings back both.
            None => {
                path.ends_with(".git")
                    || places.git_folders.iter().any(|it| path.starts_with(it) && !it.exists())
            }
        };
        if is_fine {
            return None;
        }
        let mut wanted = expected;
        if let Some(found) =
            found.as_ref().filter(|it| it.is_text() && places.configuration.iter().any(|it| it == path))
        {
            let old = wanted.as_ref().map_or(&[][..], |it| &it.bytes);
            let (git, project) = (self.workspace.git(), self.workspace.sandbox.base());
            match git_settings::acceptable(&git, path, project, [old, &found.bytes]) {
                Some(bytes) if bytes == found.bytes => return None,
                Some(bytes) if bytes != old => wanted = Some((bytes, found.mode).into()),
                _ => {}
            }
        }
        (wanted != found).then(|| Breach { edit: Edit::new(path, wanted, found), is_read: true })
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
        let further =
            self.confinement.iter().flat_map(|it| &it.write).map(|it| depute_sandbox::real_path(it));
        let writable = further.chain(depute_git::layout::written_elsewhere(project)).chain([project.into()]);
        let writable = Vec::from_iter(writable);
        let is_apart =
            |place: &&Utf8Path| writable.iter().all(|it| !place.starts_with(it) && !it.starts_with(place));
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
    let is_written_by_git = |place: &Utf8Path| match places.git_folders.iter().any(|it| place.starts_with(it))
    {
        true => places.configuration.iter().any(|file| file == place),
        false => top.as_ref().is_some_and(|top| place.starts_with(top)),
    };
    let all = survey.places().filter_map(|place| Utf8Path::from_path(place));
    let closable =
        all.filter(|place| !is_written_by_git(place) && !project.starts_with(place) && place.exists());
    let marker = Some(project.join(".git")).filter(|marker| marker.is_file() && !marker.is_symlink());
    closable.map(Into::into).chain(marker).collect()
}
