//! Restores the files of a git folder. Paths here are relative to that folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Refs;
use depute_sandbox::Sandbox;

use super::RepositoryUndo;
use crate::{blobs, disk, error::RestoreError, format::StoredRepository};

/// Git doesn't recognise a repository without these folders. They may be empty, so restoring files
/// doesn't bring them back.
const REQUIRED_FOLDERS: [&str; 3] = ["objects", "refs/heads", "refs/tags"];

/// The digest and the mode of a file in the record.
type StoredVersion = (String, u32);

/// What was wrong with a git folder before its files were restored.
pub(super) struct Damage {
    /// Whether git couldn't use the repository.
    pub(super) was_unusable: bool,
    pub(super) had_lost_objects: bool,
}

/// What to do if a file to be restored exists.
#[derive(Clone, Copy, PartialEq)]
enum IfPresent {
    Keep,
    Replace,
}

impl<'a> RepositoryUndo<'a> {
    /// Restores the files that the git folder needs and lacks.
    pub(super) fn restore_files(&mut self) -> Result<Damage, RestoreError> {
        let destruction = self.changes.iter().find(|change| change.is_destroyed);
        match destruction {
            Some(destruction) if self.restore_destroyed(destruction)? => {
                self.report_recovery(format!("the repository `{}`", self.folder));
                Ok(Damage {
                    was_unusable: true,
                    had_lost_objects: self.restore_objects(true)?,
                })
            }
            // The repository is gone, but no command removed it.
            None if !self.git.exists() => Ok(Damage {
                was_unusable: true,
                had_lost_objects: false,
            }),
            _ => self.repair(),
        }
    }

    /// Restores a repository that a command destroyed, unless another with commits has taken its
    /// place. Returns whether any of its files had to be restored.
    fn restore_destroyed(&mut self, destruction: &StoredRepository) -> Result<bool, RestoreError> {
        if !self.git.exists() {
            // What is left of a partly removed repository is still right.
            return self.restore_all(destruction, IfPresent::Keep);
        }
        if self.git.refs().is_ok_and(|refs| refs == Refs::default()) {
            // A repository without commits has nothing to lose.
            return self.restore_all(destruction, IfPresent::Replace);
        }
        self.restore_config_as_backup(destruction)?;
        Ok(false)
    }

    /// Restores every file that the destroyed repository had, and returns whether any needed that.
    fn restore_all(
        &self,
        destruction: &StoredRepository,
        if_present: IfPresent,
    ) -> Result<bool, RestoreError> {
        let mut has_restored = false;
        for (path, version) in &destruction.files {
            has_restored |= self.restore_file(path, version, if_present)?;
        }
        for folder in REQUIRED_FOLDERS {
            if !self.dry_run && !self.git.path().join(folder).exists() {
                let (sandbox, path) = self.locate(folder.as_ref())?;
                sandbox.entry(&path)?.set_folder(0o755)?;
            }
        }
        Ok(has_restored)
    }

    /// Saves the destroyed repository's settings, such as its remotes, beside those of its successor.
    fn restore_config_as_backup(
        &mut self,
        destruction: &StoredRepository,
    ) -> Result<(), RestoreError> {
        let Some((path, version)) = destruction.files.iter().find(|(path, _)| path == "config")
        else {
            return Ok(());
        };
        let (old_digest, _) = version;
        if self.current_digest(path)?.as_ref() == Some(old_digest) {
            return Ok(());
        }
        let backup = self.config_backup_name();
        if self.restore_file(backup.as_ref(), version, IfPresent::Keep)? {
            let backup = self.folder.join(backup);
            self.report_recovery(format!("the repository's old settings, as `{backup}`"));
        }
        Ok(())
    }

    fn config_backup_name(&self) -> String {
        format!("config.before-{}", self.record.root.own.id)
    }

    /// Restores what is missing or corrupt in a repository that still exists.
    fn repair(&mut self) -> Result<Damage, RestoreError> {
        let has_changed_objects = self.old_files().into_keys().any(is_object);
        let is_broken = self.git.refs().is_err() || (has_changed_objects && !self.git.is_whole());
        let has_corrupt_object = self.has_corrupt_object()?;

        let had_lost_objects = self.restore_objects(is_broken || self.lacks_an_old_tip())?;
        let had_bad_metadata = self.restore_metadata(has_corrupt_object)?;
        let was_unusable =
            has_corrupt_object || (had_lost_objects && is_broken) || had_bad_metadata;
        if was_unusable {
            self.report_recovery(format!("the damaged parts of `{}`", self.folder));
        }
        self.restore_working_trees()?;
        Ok(Damage {
            was_unusable,
            had_lost_objects,
        })
    }

    /// Whether an object is present with other bytes than it had.
    fn has_corrupt_object(&self) -> Result<bool, RestoreError> {
        for change in self.changes {
            // An object that git removed and wrote again may differ too, but then only objects were
            // recorded with it.
            if change.files.iter().all(|(path, _)| is_object(path)) {
                continue;
            }
            for (path, (digest, _)) in &change.files {
                if is_object(path)
                    && self
                        .current_digest(path)?
                        .is_some_and(|current| current != *digest)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Restores corrupt objects and those of git-lfs, and returns whether there were any.
    ///
    /// Objects that git removed are usually in a new pack, so they come back only `with_removed`.
    fn restore_objects(&self, with_removed: bool) -> Result<bool, RestoreError> {
        let is_wanted = |path: &Utf8Path| {
            with_removed || path.starts_with("lfs") || self.git.path().join(path).exists()
        };
        let mut objects: Vec<_> = self
            .old_files()
            .into_iter()
            .filter(|(path, _)| is_object(path) && is_wanted(path))
            .collect();
        // Git opens a pack as soon as it sees the pack's index, so that comes last.
        objects.sort_by_key(|(path, _)| path.extension() == Some("idx"));
        let mut has_restored = false;
        for (path, version) in objects {
            // An object's name determines its content, so replacing it loses nothing.
            has_restored |= self.restore_file(path, version, IfPresent::Replace)?;
        }
        Ok(has_restored)
    }

    /// Restores the files without which git can't read its refs or its index, and returns whether
    /// there were any.
    fn restore_metadata(&self, has_corrupt_object: bool) -> Result<bool, RestoreError> {
        let old_files = self.old_files();
        let mut has_restored = false;
        for name in ["packed-refs", "config", "HEAD", "index"] {
            let Some(version) = old_files.get(Utf8Path::new(name)) else {
                continue;
            };
            let is_unusable = match name {
                // Whatever corrupted an object has probably corrupted the index, which git doesn't check.
                "index" => has_corrupt_object || self.git.tracked_paths().is_err(),
                "HEAD" => !self.git.refs().is_ok_and(|refs| refs.head.is_some()),
                _ => self.git.refs().is_err(),
            };
            if is_unusable {
                has_restored |= self.restore_file(name.as_ref(), version, IfPresent::Replace)?;
            }
        }
        Ok(has_restored)
    }

    /// Restores what git knew of its linked working trees and, for a submodule, of its own.
    fn restore_working_trees(&mut self) -> Result<(), RestoreError> {
        let mut names = BTreeSet::new();
        for (path, version) in self.old_files() {
            if path.starts_with("worktrees")
                && self.restore_file(path, version, IfPresent::Keep)?
                && let Some(name) = path.iter().nth(1)
            {
                names.insert(name);
            }
        }
        let is_submodule = self.folder.iter().any(|name| name == "modules");
        if is_submodule && !self.dry_run {
            self.restore_submodule_location()?;
        }
        for name in names {
            self.report_recovery(format!("the working tree `{name}`{}", self.of_repository()));
        }
        Ok(())
    }

    /// Restores `core.worktree`, and no other setting.
    fn restore_submodule_location(&self) -> Result<(), RestoreError> {
        let Some(old_config) = self.old_files().remove(Utf8Path::new("config")) else {
            return Ok(());
        };
        // Git can read the old setting only from a file.
        let backup = self.config_backup_name();
        let is_temporary = self.restore_file(backup.as_ref(), old_config, IfPresent::Keep)?;
        if let Some(location) = self.git.setting_in(&backup, "core.worktree") {
            self.git.configure(
                "config",
                &["--replace-all", "--", "core.worktree", &location],
            )?;
        }
        if is_temporary {
            fs::remove_file(self.git.path().join(backup))?;
        }
        Ok(())
    }

    /// Returns the version that each recorded file had before commands first changed it.
    fn old_files(&self) -> BTreeMap<&'a Utf8Path, &'a StoredVersion> {
        let mut files = BTreeMap::new();
        for change in self.changes.iter().rev() {
            for (path, version) in &change.files {
                files.insert(path.as_path(), version);
            }
        }
        files
    }

    /// Restores one file, unless this is a dry run. Returns whether the file needed that.
    fn restore_file(
        &self,
        path: &Utf8Path,
        version: &StoredVersion,
        if_present: IfPresent,
    ) -> Result<bool, RestoreError> {
        let (digest, mode) = version;
        let is_missing = self.git.path().join(path).symlink_metadata().is_err();
        let is_needed = is_missing
            || (if_present == IfPresent::Replace
                && self.current_digest(path)?.as_ref() != Some(digest));
        if is_needed && !self.dry_run {
            let (sandbox, path) = self.locate(path)?;
            let entry = sandbox.entry(&path)?;
            let mut content = blobs::open(&self.record.folder, digest)?;
            disk::write(&entry, &mut content, Some(*mode))?;
        }
        Ok(is_needed)
    }

    fn current_digest(&self, path: &Utf8Path) -> Result<Option<String>, RestoreError> {
        let (sandbox, path) = self.locate(path)?;
        Ok(disk::state(&sandbox, &path)?.map(|version| version.digest))
    }

    /// Returns a sandbox that contains this file of the git folder, and the file's path in it.
    fn locate(&self, path: &Utf8Path) -> Result<(Sandbox, Utf8PathBuf), RestoreError> {
        if self.folder.is_relative() {
            return Ok((self.project.clone(), self.folder.join(path)));
        }
        fs::create_dir_all(self.folder)?;
        Ok((Sandbox::new(self.folder)?, path.into()))
    }
}

fn is_object(path: &Utf8Path) -> bool {
    (path.starts_with("objects") && !path.starts_with("objects/info"))
        || path.starts_with("lfs/objects")
}
