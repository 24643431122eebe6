//! Compares the control files with their baseline, and decides which changes must be put back.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Layout;
use depute_types::{Content, Edit};

use super::{
    baseline::Baseline,
    file_times::is_born_since,
    git_settings::{ConfigurationChange, Leniency},
    packages::Package,
    places::{NestedPlace, Places, git_folders_of},
    put_back::{self, Breach, BreachKind},
    survey::{FilesByPlace, Survey},
    tree::{Detail, Incomplete},
    unfinished,
    versions::Expected,
    warnings::is_sample,
};
use crate::workspace::Workspace;

/// A command may have closed this many folders to their owner, one within another.
const MAX_REOPENED: usize = 10;

/// What to do about a change that a command may have made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Remedy {
    PutBack,
    /// The user may have edited the file too. Git's settings that could run a program are put back,
    /// and the rest is warned of.
    PutBackPrograms,
    Warn,
}

pub(super) struct Review<'a> {
    pub(super) workspace: &'a Workspace,
    /// Whether the command could have changed a path. Any other change is the user's, and goes
    /// unmentioned.
    pub(super) could_write: &'a dyn Fn(&Path) -> bool,
    pub(super) remedy: &'a dyn Fn(&Path) -> Remedy,
}

/// What has changed since the baseline.
pub(super) struct Findings {
    pub(super) breaches: Vec<Breach>,
    /// The changes that stay, and that the user is warned of.
    pub(super) remaining: FilesByPlace,
    pub(super) survey: Survey,
    /// Keeps Depute's own writes waiting.
    pub(super) own_writes_lock: Option<File>,
}

/// What comes of one file whose stamp has changed.
#[derive(Default)]
struct Verdict {
    breach: Option<Breach>,
    warns: bool,
}

impl Verdict {
    const ACCEPT: Self = Self {
        breach: None,
        warns: false,
    };
    const WARN: Self = Self {
        breach: None,
        warns: true,
    };

    /// Has a breach put back, or only warned of.
    fn on(breach: Breach, remedy: Remedy) -> Self {
        match remedy {
            Remedy::PutBack => Self {
                breach: Some(breach),
                warns: false,
            },
            Remedy::PutBackPrograms | Remedy::Warn => Self::WARN,
        }
    }
}

impl Review<'_> {
    /// Looks at the baseline's places and at the `nested` ones, which may be new. `candidates`
    /// picks the files to compare from the new survey.
    pub(super) fn findings(
        &self,
        baseline: &mut Baseline,
        mut nested: Vec<NestedPlace>,
        candidates: &dyn Fn(&Baseline, &Survey) -> FilesByPlace,
    ) -> Findings {
        let own_writes_lock = baseline.accept_own_writes();
        let mut places = self.with_new_repositories(baseline);
        nested.retain(|place| !place.is_in_any(&baseline.places.absent_submodules));
        places.add_nested(nested);
        let survey = self.survey_again(baseline, &places);

        let mut remaining = FilesByPlace::new();
        let mut breaches = Vec::new();
        for (place, files) in candidates(baseline, &survey) {
            for path in files {
                if is_sample(&path) || !(self.could_write)(&path) {
                    continue;
                }
                let verdict = match Utf8Path::from_path(&path) {
                    Some(path) => self.judge(baseline, &places, path),
                    None => Verdict::WARN,
                };
                breaches.extend(verdict.breach);
                if verdict.warns {
                    remaining.entry(place.clone()).or_default().insert(path);
                }
            }
        }
        // A link is found both in its folder and on the way to another place.
        breaches.sort_by(|one, other| one.edit.path.cmp(&other.edit.path));
        breaches.dedup_by(|one, other| one.edit.path == other.edit.path);
        self.accept_checkouts(baseline, &mut breaches);
        Findings {
            breaches,
            remaining,
            survey,
            own_writes_lock,
        }
    }

    /// The baseline's places, and those of each repository that a command has made since. What
    /// their settings name is left out, since those settings won't stay.
    fn with_new_repositories(&self, baseline: &Baseline) -> Places {
        let mut places = baseline.places.clone();
        for folder in self
            .workspace
            .repositories()
            .iter()
            .flat_map(git_folders_of)
        {
            if baseline.places.git_folders.contains(&folder)
                || !is_born_since(&folder, baseline.first_command)
            {
                continue;
            }
            places.all.push(folder.join("hooks"));
            places.add_operation_files(&folder);
            for name in ["config", "config.worktree"] {
                places.all.push(folder.join(name));
                places.configuration.push(folder.join(name));
            }
        }
        places
    }

    /// Surveys the places, and reopens each folder that a command has closed: git runs a hook even
    /// in a folder that can't be listed.
    fn survey_again(&self, baseline: &Baseline, places: &Places) -> Survey {
        // The files beyond a link that has changed are not the command's.
        let follows = |link: &Path| !baseline.has_link_changed(link);
        let look = || {
            let listed = places.all.iter().map(PathBuf::from);
            let all = listed.chain(baseline.survey.places().cloned());
            self.workspace
                .guarded
                .surveyor
                .survey(all, Detail::Stamps, &follows)
        };
        let mut survey = look();
        if baseline.survey.fault().is_some() {
            return survey;
        }
        for _ in 0..MAX_REOPENED {
            let Some(Incomplete::Unreadable(folder, _)) = survey.fault() else {
                break;
            };
            let is_reopened = (self.could_write)(folder)
                && Utf8Path::from_path(folder)
                    .is_some_and(|folder| put_back::reopen(baseline, folder));
            if !is_reopened {
                break;
            }
            survey = look();
        }
        survey
    }

    fn judge(&self, baseline: &mut Baseline, places: &Places, path: &Utf8Path) -> Verdict {
        let remedy = (self.remedy)(path.as_ref());
        let is_operation_file = places.is_operation_file(path);
        let expected = match baseline.versions.expected(path.as_ref()) {
            Expected::Absent => None,
            // Its old version only tells which programs are the user's, so then none is.
            Expected::Unsaved if is_operation_file => None,
            Expected::File(content) => Some(content),
            Expected::Unsaved if path.symlink_metadata().is_err() => return Verdict::WARN,
            Expected::Unsaved => {
                let edit = Edit::new(path, None, None);
                return Verdict::on(
                    Breach {
                        edit,
                        kind: BreachKind::OldVersionUnsaved,
                    },
                    remedy,
                );
            }
        };
        let found = baseline.read(path).or_else(|_| {
            put_back::reopen_above(self.workspace, baseline, path);
            baseline.read(path)
        });
        let Ok(found) = found else {
            let edit = Edit::new(path, expected, None);
            return Verdict::on(
                Breach {
                    edit,
                    kind: BreachKind::NewVersionUnreadable,
                },
                remedy,
            );
        };
        let edit = Edit::new(path, expected, found);
        if is_operation_file {
            return self.judge_operation_file(edit, remedy);
        }
        if edit.old == edit.new || self.is_ordinary_work(baseline, places, &edit) {
            return Verdict::ACCEPT;
        }
        if places.is_git_configuration(path) {
            return self.judge_configuration(baseline, edit, remedy);
        }
        Verdict::on(Breach::plain(edit), remedy)
    }

    /// Whether an edit brings back an earlier version, or comes with work on a whole repository or
    /// subfolder.
    fn is_ordinary_work(&self, baseline: &mut Baseline, places: &Places, edit: &Edit) -> bool {
        let path = &edit.path;
        let package = places.nested_place_of(path).map(|place| Package {
            finder: self.workspace.finder(),
            place,
            transition: &*baseline,
            agents_began: baseline.first_command,
        });
        let Some(content) = &edit.new else {
            // Without its repository a hook runs nothing, and `undo --all` brings back both.
            let is_gone_with = |folder: &Utf8PathBuf| path.starts_with(folder) && !folder.exists();
            return path.ends_with(".git")
                || places.git_folders.iter().any(is_gone_with)
                || package.is_some_and(|package| package.is_removed());
        };
        if baseline.versions.had(path.as_ref(), content) {
            return true;
        }
        let Some(package) = package else {
            return false;
        };
        if edit.old.is_none() && package.is_copy(path, content) {
            return true;
        }
        let is_unpacked = package.is_unpacked_since(baseline.latest_command);
        if is_unpacked {
            baseline.planted.add_unpacked(path);
        }
        is_unpacked
    }

    /// Lets a file of an unfinished git operation change freely, unless it names a new program.
    fn judge_operation_file(&self, mut edit: Edit, remedy: Remedy) -> Verdict {
        let Some(found) = edit.new.as_ref().filter(|_| edit.old != edit.new) else {
            return Verdict::ACCEPT;
        };
        if found.mode == Content::LINK {
            return Verdict::on(Breach::plain(edit), remedy);
        }
        let old = edit.old.as_ref().map_or(&[][..], |content| &content.bytes);
        let git = self.workspace.git();
        match unfinished::without_new_programs(&edit.path, old, &found.bytes, &git) {
            Some(text) if text == found.bytes[..] => return Verdict::ACCEPT,
            Some(text) => edit.old = Some((text, found.mode).into()),
            None => {}
        }
        Verdict::on(Breach::plain(edit), remedy)
    }

    /// Judges a file of git's configuration setting by setting.
    fn judge_configuration(&self, baseline: &Baseline, mut edit: Edit, remedy: Remedy) -> Verdict {
        let Some(found) = edit.new.as_ref().filter(|content| content.is_text()) else {
            return Verdict::on(Breach::plain(edit), remedy);
        };
        let leniency = if remedy == Remedy::PutBackPrograms {
            Leniency::AllButPrograms
        } else if self.is_of_new_inner_repository(baseline, &edit.path) {
            Leniency::NewRepository
        } else {
            Leniency::Harmless
        };
        let change = ConfigurationChange {
            file: &edit.path,
            project: self.workspace.sandbox.base(),
            old: edit.old.as_ref().map_or(&[], |content| &content.bytes),
            new: &found.bytes,
            leniency,
        };
        let git = self.workspace.git();
        let acceptable = change.acceptable_text(&git);
        let warns = leniency == Leniency::AllButPrograms
            && !acceptable
                .as_ref()
                .is_some_and(|text| change.is_harmless_to_keep(text, &git));
        match acceptable {
            Some(text) if text == change.new => {
                return Verdict {
                    breach: None,
                    warns,
                };
            }
            Some(text) if text != change.old => edit.old = Some((text, found.mode).into()),
            _ => {}
        }
        if remedy == Remedy::Warn {
            return Verdict::WARN;
        }
        Verdict {
            breach: Some(Breach::plain(edit)),
            warns,
        }
    }

    /// Whether a configuration file is that of a repository which a command has added. One that
    /// takes the place of the project's own, or of another that the user had, doesn't count: their
    /// next push would go to its remotes.
    fn is_of_new_inner_repository(&self, baseline: &Baseline, file: &Utf8Path) -> bool {
        let Some(folder) = file.parent() else {
            return false;
        };
        let is_projects_own = Layout::of(self.workspace.sandbox.base())
            .is_ok_and(|layout| layout.common == folder || layout.own == folder);
        !is_projects_own
            && !baseline.places.is_git_configuration(file)
            && !baseline.versions.has_existed(file.as_ref())
    }

    /// Takes out the changes that git made from the user's history, and makes them the baseline.
    fn accept_checkouts(&self, baseline: &mut Baseline, breaches: &mut Vec<Breach>) {
        let is_planted = |edit: &Edit| {
            let bytes = edit.new.as_ref().map(|content| &content.bytes[..]);
            baseline.planted.has_version(&edit.path, bytes)
        };
        let edits: Vec<&Edit> = breaches
            .iter()
            .filter(|breach| breach.kind == BreachKind::Plain)
            .map(|breach| &breach.edit)
            .filter(|edit| !is_planted(edit))
            .collect();
        if edits.is_empty() {
            return;
        }
        let git = self.workspace.git();
        let checkouts = baseline
            .history
            .checkouts_among(&edits, &baseline.planted, &git);
        for breach in breaches.extract_if(.., |breach| checkouts.contains(&breach.edit.path)) {
            baseline.accept(breach.edit.path.as_ref(), breach.edit.new.as_ref());
        }
    }
}
