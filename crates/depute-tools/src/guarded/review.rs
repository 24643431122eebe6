//! Compares the control files with their baseline, and decides which changes must be put back.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Content, Edit};

use super::{
    baseline::{Baseline, is_born_since},
    git_settings, nested,
    places::Places,
    put_back::{self, Breach},
    survey::{Changed, Survey},
    tree::{Detail, Incomplete},
    warnings::is_sample,
};
use crate::workspace::Workspace;

/// A command may have closed this many folders to their owner, one within another.
const MAX_REOPENED: usize = 10;

pub(super) struct Review<'a> {
    pub(super) workspace: &'a Workspace,
    /// Whether the command could have changed a path. Any other change is the user's, and goes unmentioned.
    pub(super) could_write: &'a dyn Fn(&Path) -> bool,
    /// Whether such a change may be put back. If not, the user is warned of it.
    pub(super) may_put_back: &'a dyn Fn(&Path) -> bool,
}

/// What has changed since the baseline.
pub(super) struct Findings {
    pub(super) breaches: Vec<Breach>,
    /// What can't be put back, or isn't to be.
    pub(super) stays: Changed,
    pub(super) survey: Survey,
    /// Keeps Depute's own writes waiting.
    pub(super) turn: Option<File>,
}

impl Review<'_> {
    /// `nested` are the control files of subfolders, which may be new. `candidates` lists the files to compare.
    pub(super) fn findings(
        &self,
        baseline: &mut Baseline,
        nested: Vec<nested::Place>,
        candidates: &dyn Fn(&Baseline, &Survey) -> Changed,
    ) -> Findings {
        let (own_writes, turn) = baseline
            .inbox
            .as_ref()
            .map(|inbox| inbox.take())
            .unwrap_or_default();
        for (path, content) in own_writes {
            baseline.accept(path.as_ref(), content.map(Content::from).as_ref());
        }
        let mut places = self.with_new_repositories(baseline);
        places.add_nested(
            nested
                .into_iter()
                .filter(|it| !it.is_in_any(&baseline.places.absent_submodules)),
        );
        let survey = self.survey_again(baseline, &places);

        let mut stays = Changed::new();
        let mut breaches = Vec::new();
        for (place, files) in candidates(baseline, &survey) {
            for path in files
                .into_iter()
                .filter(|path| !is_sample(path) && (self.could_write)(path))
            {
                let saved = Utf8Path::from_path(&path).zip(baseline.versions.expected(&path));
                if let Some((file, expected)) = saved {
                    let Some(breach) = self.breach(baseline, &places, file, expected) else {
                        continue;
                    };
                    if (self.may_put_back)(&path) {
                        breaches.push(breach);
                        continue;
                    }
                }
                stays.entry(place.clone()).or_default().insert(path);
            }
        }
        // A link is found both in its folder and on the way to another place.
        breaches.sort_by(|one, other| one.edit.path.cmp(&other.edit.path));
        breaches.dedup_by(|one, other| one.edit.path == other.edit.path);
        accept_checkouts(baseline, &mut breaches);
        Findings {
            breaches,
            stays,
            survey,
            turn,
        }
    }

    /// The baseline's places, and those of each repository that a command has made since. What their settings name is left
    /// out, since those settings won't stay.
    fn with_new_repositories(&self, baseline: &Baseline) -> Places {
        let mut places = baseline.places.clone();
        let now = self
            .workspace
            .finder()
            .of_git(&self.workspace.repositories());
        let is_new = |it: &&Utf8PathBuf| {
            !baseline.places.git_folders.contains(it) && is_born_since(it, baseline.first)
        };
        for folder in now.git_folders.iter().filter(is_new) {
            let files = ["config", "config.worktree"].map(|name| folder.join(name));
            places
                .all
                .extend(files.iter().cloned().chain([folder.join("hooks")]));
            places.configuration.extend(files);
        }
        places
    }

    /// It follows no link that has changed, since the files beyond that are not the command's.
    fn survey_again(&self, baseline: &Baseline, places: &Places) -> Survey {
        let follows = |link: &Path| match (baseline.versions.expected(link), link.read_link()) {
            (Some(expected), Ok(target)) => expected.is_some_and(|it| {
                it.mode == Content::LINK && it.bytes == target.as_os_str().as_encoded_bytes()
            }),
            _ => true,
        };
        let look = || {
            let all = places
                .all
                .iter()
                .map(PathBuf::from)
                .chain(baseline.survey.places().cloned());
            self.workspace
                .guarded
                .surveyor
                .survey(all, Detail::Stamps, &follows)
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
                .is_some_and(|it| (self.could_write)(folder) && put_back::reopen(baseline, it))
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
            put_back::reopen_above(self.workspace, baseline, path);
            baseline.read(path)
        });
        let Ok(found) = read else {
            return Some(Breach {
                edit: Edit::new(path, expected, None),
                is_read: false,
            });
        };
        let is_fine = match &found {
            Some(content) => {
                baseline.versions.had(path.as_ref(), content)
                    || nested::is_copy(baseline, places, path, content)
            }
            // Without its repository a hook runs nothing, and `undo --all` brings back both.
            None => {
                path.ends_with(".git")
                    || nested::is_removed_with_its_folder(places, path)
                    || places
                        .git_folders
                        .iter()
                        .any(|it| path.starts_with(it) && !it.exists())
            }
        };
        if is_fine {
            return None;
        }
        let mut wanted = expected;
        if let Some(found) = found
            .as_ref()
            .filter(|it| it.is_text() && places.configuration.iter().any(|it| it == path))
        {
            let old = wanted.as_ref().map_or(&[][..], |it| &it.bytes);
            let (git, project) = (self.workspace.git(), self.workspace.sandbox.base());
            match git_settings::acceptable(&git, path, project, [old, &found.bytes]) {
                Some(bytes) if bytes == found.bytes => return None,
                Some(bytes) if bytes != old => wanted = Some((bytes, found.mode).into()),
                _ => {}
            }
        }
        (wanted != found).then(|| Breach {
            edit: Edit::new(path, wanted, found),
            is_read: true,
        })
    }
}

/// Takes out the changes that git made from the user's history, and makes them the baseline.
fn accept_checkouts(baseline: &mut Baseline, breaches: &mut Vec<Breach>) {
    let is_planted = |path: &Utf8Path, bytes: Option<&[u8]>| baseline.planted.has(path, bytes);
    let edits: Vec<&Edit> = breaches
        .iter()
        .filter(|breach| breach.is_read)
        .map(|breach| &breach.edit)
        .filter(|edit| !is_planted(&edit.path, edit.new.as_ref().map(|it| &it.bytes[..])))
        .collect();
    let checkouts = baseline.history.gits_work_among(&edits, &is_planted);
    for Breach { edit, .. } in
        breaches.extract_if(.., |breach| checkouts.contains(&breach.edit.path))
    {
        baseline.accept(edit.path.as_ref(), edit.new.as_ref());
    }
}
