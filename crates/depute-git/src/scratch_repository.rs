//! Makes a repository of a scratch folder, alike on every machine.

use std::{fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{error::Error, folder::GitFolder, git::Git, process};

/// The date of the first commit. With it, the same files always give the same commit.
pub const SCRATCH_DATE: &str = "2000-01-01T00:00:00Z";
/// These outrank whatever the user has set.
const SETTINGS: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tautocrlf = false\n\
    \texcludesfile = /dev/null\n\tattributesfile = /dev/null\n\
    [user]\n\tname = Depute\n\temail = depute@example.invalid\n[commit]\n\tgpgsign = false\n[gc]\n\tauto = 0\n";

/// A repository that we have made ourselves, so that its settings name no program.
#[derive(Debug)]
pub struct ScratchRepository {
    folder: GitFolder,
    top: Utf8PathBuf,
}

impl Git {
    /// Makes `top` a repository whose one commit, on `main`, has all of its files that git doesn't ignore.
    pub fn commit_anew(&self, top: &Utf8Path) -> Result<ScratchRepository, Error> {
        let git_folder = top.join(".git");
        for name in ["objects", "refs"] {
            fs::create_dir_all(git_folder.join(name))?;
        }
        fs::write(git_folder.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(git_folder.join("config"), SETTINGS)?;

        let repository = ScratchRepository {
            folder: self.folder(git_folder),
            top: top.into(),
        };
        // With this threshold the files go into one pack, which is far quicker to copy.
        repository.run(&["-c", "core.bigFileThreshold=0", "add", "--all"], &[])?;
        let commit = [
            "commit",
            "--quiet",
            "--allow-empty",
            "--message",
            "The case's files",
        ];
        repository.run(&commit, &[])?;
        Ok(repository)
    }
}

impl ScratchRepository {
    /// Applies a patch to the working tree. Git refuses one that leads out of it, or into `.git`.
    pub fn apply(&self, patch: &[u8]) -> Result<(), Error> {
        self.run(&["apply", "--whitespace=nowarn", "-"], patch)?;
        Ok(())
    }

    /// Stages all that is uncommitted.
    pub fn stage(&self) -> Result<(), Error> {
        self.run(&["add", "--all"], &[])?;
        Ok(())
    }

    /// A patch of all that is uncommitted, with new and binary files. It stages that work.
    pub fn uncommitted(&self) -> Result<Vec<u8>, Error> {
        self.stage()?;
        self.run(&["diff", "--cached", "--binary", "--no-renames"], &[])
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut command: Command = self.folder.command(arguments);
        process::ignore_users_configuration(&mut command);
        command
            .current_dir(&self.top)
            .env("GIT_WORK_TREE", &self.top)
            .env("GIT_AUTHOR_DATE", SCRATCH_DATE)
            .env("GIT_COMMITTER_DATE", SCRATCH_DATE);
        self.folder.output(command, input)
    }
}

impl GitFolder {
    /// The paths that a patch is about.
    pub fn paths_in_patch(&self, patch: &[u8]) -> Result<Vec<Utf8PathBuf>, Error> {
        let listed = self.text_output(self.command(&["apply", "--numstat", "-z", "-"]), patch)?;
        // Each entry is `ADDED\tREMOVED\tPATH`.
        let paths = listed
            .split('\0')
            .filter_map(|entry| entry.splitn(3, '\t').nth(2));
        Ok(paths.map(Into::into).collect())
    }
}
