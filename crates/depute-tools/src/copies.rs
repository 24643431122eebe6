//! Gives isolated agents private copies of the project, and merges what they change there.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Layout;
use depute_isolation::{Copies, Mounts, Recipe, WorkingCopy};
use depute_sandbox::{ScratchFolder, real_path};
use depute_types::{
    CopyRequest, Edit, FileChange, Isolation, Isolator, IsolatorError, KeptChange, KeptCommits,
    Mirror, PrivateCopy, Recorder, RunId, Tool,
};

use crate::{workspace::Workspace, writable::check_mergeable};

impl Workspace {
    /// The built-in tools, and an [`Isolator`] that gives an agent the same tools in a private copy of the project.
    ///
    /// The copies are made beneath `folder`.
    pub fn tools_and_copies(self, folder: Utf8PathBuf) -> (Vec<Arc<dyn Tool>>, Arc<dyn Isolator>) {
        let copies = Copies::new(
            self.sandbox.clone(),
            folder,
            self.environment.iter().cloned(),
        );
        let workspace = Arc::new(self);
        let tools = workspace.shared_tools();
        let isolator = ProjectIsolator {
            workspace,
            tools: tools.clone(),
            copies,
            mounts: OnceLock::new(),
        };
        (tools, Arc::new(isolator))
    }
}

/// Makes and merges the private copies of one project.
struct ProjectIsolator {
    workspace: Arc<Workspace>,
    /// The tools that work in the project itself.
    tools: Vec<Arc<dyn Tool>>,
    copies: Copies,
    /// Which mounts commands can be given. Finding out takes a trial run, and most runs never need to know.
    mounts: OnceLock<Mounts>,
}

impl ProjectIsolator {
    fn project(&self) -> &Utf8Path {
        self.workspace.sandbox.base()
    }

    /// Finds out which mounts work, by a trial in the folder of `agent`'s copy.
    ///
    /// If the process is killed during the trial, what that leaves is then removed with the copy.
    fn probe_mounts(&self, agent: &RunId) -> Mounts {
        let Some(confinement) = &self.workspace.confinement else {
            return Mounts::None;
        };
        let Ok(confiner) = confinement.confiner(self.project(), &self.workspace.environment) else {
            return Mounts::None;
        };
        // Mounted over a repository that contains the home folder, a copy would hide the user's toolchains.
        if !confiner.abilities().mounts || self.outer_repository_contains_home() {
            return Mounts::None;
        }
        let Ok(folder) = self.copies.folder_of(agent) else {
            return Mounts::ReadOnly;
        };
        match ScratchFolder::new(&folder) {
            Ok(scratch) if confiner.can_layer(scratch.path()) => Mounts::Layered,
            _ => Mounts::ReadOnly,
        }
    }

    /// Whether the project is a subfolder of a repository that contains the home folder.
    fn outer_repository_contains_home(&self) -> bool {
        let Some(home) = self.workspace.variable("HOME") else {
            return false;
        };
        let Ok(Layout { top, .. }) = Layout::of(self.project()) else {
            return false;
        };
        top != self.project()
            && real_path(home.as_ref()).starts_with(top)
            && self.workspace.git().repository_of(self.project()).is_some()
    }

    fn recipe<'a>(&self, agent: &RunId, request: &CopyRequest<'a>) -> Recipe<'a> {
        let mut recipe = Recipe::default();
        recipe.work = Some(request.work);
        recipe.merged = request.merged.clone();
        recipe.withheld = request.withheld;
        recipe.cancel = request.cancel.clone();
        // File tools need no mount to read a large folder in the project, so without commands it is never copied.
        recipe.mounts = if request.has_commands {
            *self.mounts.get_or_init(|| self.probe_mounts(agent))
        } else {
            Mounts::Layered
        };
        recipe
    }

    /// Sets up the tools for a copy.
    fn with_tools(&self, files: WorkingCopy) -> Result<Arc<dyn PrivateCopy>, IsolatorError> {
        let mirror = Mirror {
            project: self.project().into(),
            copy: files.root(),
        };
        let mut notes = files.notes().to_vec();
        if files.is_new() && !files.is_mounted() {
            let Mirror { project, copy } = &mirror;
            notes.push(format!(
                "You work in a private copy of the project, at {copy}. Commands start there. In a command, use that \
                 path or a relative one, since {project} is the original."
            ));
        }
        let workspace = self.workspace.for_copy(&files, &mirror)?;
        Ok(Arc::new(CopyWithTools {
            files,
            mirror,
            workspace: Arc::new(workspace),
            notes,
        }))
    }
}

impl Isolator for ProjectIsolator {
    fn has_tool(&self, tool: &Arc<dyn Tool>) -> bool {
        self.tools.iter().any(|own| Arc::ptr_eq(own, tool))
    }

    fn reopen(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Option<Arc<dyn PrivateCopy>>, IsolatorError> {
        let files = self.copies.resume(agent, &self.recipe(agent, request))?;
        files.map(|files| self.with_tools(files)).transpose()
    }

    fn copy(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Arc<dyn PrivateCopy>, IsolatorError> {
        let files = self.copies.make(agent, &self.recipe(agent, request))?;
        self.with_tools(files)
    }

    fn remove(&self, agent: &RunId) -> Result<(), IsolatorError> {
        Ok(self.copies.remove(agent)?)
    }

    fn objections(
        &self,
        edits: &[Edit],
        write_paths: Option<&[Utf8PathBuf]>,
    ) -> Vec<Result<Option<String>, IsolatorError>> {
        let objections = self.workspace.objections_to_merge(edits);
        let unless_refused = |(edit, objection): (&Edit, Option<String>)| {
            self.workspace.sandbox.entry(&edit.path)?;
            check_mergeable(self.project(), &edit.path, write_paths)?;
            Ok(objection)
        };
        edits.iter().zip(objections).map(unless_refused).collect()
    }

    fn steers_git(&self, path: &Utf8Path) -> bool {
        let sandbox = &self.workspace.sandbox;
        sandbox.entry(path).is_ok() && self.workspace.steers_git(&sandbox.base().join(path))
    }

    fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, IsolatorError> {
        let edits = changes.iter().flat_map(|(_, edits)| *edits);
        let paths: Vec<Utf8PathBuf> = edits.map(|edit| edit.path.clone()).collect();
        // A command may be running. These two keep the merge from being recorded as its work, or put back by its guard.
        let _own_write = self
            .workspace
            .watch
            .as_ref()
            .map(|watch| watch.own_write(paths.clone()));
        let announcement = self.workspace.guarded.own_writes().begin();

        let outcomes = self.copies.merge(changes, markers, recorder)?;
        if !outcomes.iter().any(Isolation::is_waiting) {
            for path in &paths {
                announcement.note(&self.project().join(path));
            }
        }
        Ok(outcomes)
    }

    fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, IsolatorError> {
        let import = || self.copies.import(commits, branch);
        Ok(self.workspace.importing_commits(import)?)
    }
}

/// One agent's private copy, and the workspace of its tools.
struct CopyWithTools {
    files: WorkingCopy,
    mirror: Mirror,
    workspace: Arc<Workspace>,
    /// What the agent must be told about the copy.
    notes: Vec<String>,
}

impl PrivateCopy for CopyWithTools {
    fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.workspace.shared_tools()
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn note_written(&self, change: FileChange<'_>) -> io::Result<()> {
        self.files.note_written(change)
    }

    fn harvest(&self) -> Result<(KeptChange, Vec<String>), IsolatorError> {
        Ok(self.files.harvest()?)
    }
}
