//! Sets the tools to work in a private copy of their project.

use std::{
    ffi::OsString,
    io,
    sync::{Arc, OnceLock},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Layout;
use depute_isolation::{Copies, Mounts, Recipe, WorkingCopy};
use depute_sandbox::{Sandbox, ScratchFolder, real_path};
use depute_types::{
    CopyRequest, Edit, FileChange, Isolation, Isolator, IsolatorError, KeptChange, KeptCommits,
    Mirror, PrivateCopy, Recorder, RunId, Tool,
};

use crate::{Confinement, original::Original, workspace::Workspace, writable};

/// The variables that may lead to programs or code in the project.
const SEARCH_PATHS: [&str; 5] = [
    "PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "NODE_PATH",
];

struct Project {
    workspace: Arc<Workspace>,
    tools: Vec<Arc<dyn Tool>>,
    copies: Copies,
    /// Where the copies are.
    folder: Utf8PathBuf,
    /// It takes a trial to find out, and most runs never ask.
    mounts: OnceLock<Mounts>,
}

struct Copy {
    files: WorkingCopy,
    mirror: Mirror,
    workspace: Arc<Workspace>,
    notes: Vec<String>,
}

impl Workspace {
    /// The built-in tools, and what gives an agent its own in a copy of the project, which lies beneath `folder`.
    #[doc(hidden)]
    pub fn tools_and_copies(self, folder: Utf8PathBuf) -> (Vec<Arc<dyn Tool>>, Arc<dyn Isolator>) {
        let copies = Copies::new(
            self.sandbox.clone(),
            &folder,
            self.environment.iter().cloned(),
        );
        let workspace = Arc::new(self);
        let tools = workspace.shared_tools();
        (
            tools.clone(),
            Arc::new(Project {
                workspace,
                tools,
                copies,
                folder,
                mounts: OnceLock::new(),
            }),
        )
    }
}

impl Project {
    fn find_mounts(&self) -> Mounts {
        let (workspace, project) = (&self.workspace, self.workspace.sandbox.base());
        let confiner = workspace
            .confinement
            .as_ref()
            .and_then(|it| it.confiner(project, &workspace.environment).ok());
        let Some(confiner) = confiner.filter(|it| it.abilities().mounts) else {
            return Mounts::None;
        };
        // In the place of a repository that holds the home folder, the copy would hide the user's toolchains.
        let home = workspace
            .variable("HOME")
            .map(|home| real_path(home.as_ref()));
        let above = Layout::of(project)
            .ok()
            .filter(|layout| layout.top != project);
        if above
            .zip(home)
            .is_some_and(|(it, home)| home.starts_with(it.top))
            && workspace.git().repository_of(project).is_some()
        {
            return Mounts::None;
        }
        match ScratchFolder::new(&self.folder) {
            Ok(scratch) if confiner.can_layer(scratch.path()) => Mounts::Layered,
            _ => Mounts::ReadOnly,
        }
    }

    fn recipe<'a>(&self, request: &CopyRequest<'a>) -> Recipe<'a> {
        let mut recipe = Recipe::default();
        recipe.work = Some(request.work);
        recipe.merged = request.merged.clone();
        recipe.withheld = request.withheld;
        recipe.cancel = request.cancel.clone();
        // File tools read a large folder in the project, just as they do where a mount shows it to commands.
        recipe.mounts = if request.has_commands {
            *self.mounts.get_or_init(|| self.find_mounts())
        } else {
            Mounts::Layered
        };
        recipe
    }

    fn equip(&self, files: WorkingCopy) -> Result<Arc<dyn PrivateCopy>, IsolatorError> {
        let mut notes = files.notes().to_vec();
        if files.is_new() && !files.is_mounted() {
            let (copy, project) = (files.root(), self.workspace.sandbox.base());
            notes.push(format!(
                "You work in a private copy of the project, at {copy}. Commands start there. In a command, use that \
                 path or a relative one, since {project} is the original."
            ));
        }
        let (ours, root) = (&self.workspace, files.root());
        let mirror = Mirror {
            project: ours.sandbox.base().into(),
            copy: root.clone(),
        };
        let sandbox = ours.sandbox.at(&root)?.allow(&mirror.project);
        let guarded = ours
            .guarded
            .folders
            .iter()
            .map(|folder| mirror.in_copy(folder));
        let relocated = |(name, value): &(OsString, OsString)| match value.to_str() {
            Some(paths) if !files.is_mounted() && SEARCH_PATHS.iter().any(|it| name == it) => {
                (name.clone(), mirror.text_in_copy(paths).into())
            }
            _ => (name.clone(), value.clone()),
        };
        let mut workspace = Workspace::new(sandbox)
            .guard(guarded)
            .environment(ours.environment.iter().map(relocated));
        workspace.confinement = ours
            .confinement
            .clone()
            .map(|confinement| confined_to(&files, &mirror, confinement));
        workspace.why_unconfined.clone_from(&ours.why_unconfined);
        workspace.redactor = ours.redactor.clone();
        let original = Original {
            mirror: mirror.clone(),
            top: Mirror {
                project: files.project_top().into(),
                copy: files.tree(),
            },
            aside: files.way_to_project(),
            is_mounted: files.is_mounted(),
            mounted: files.mounted(),
            watch: ours.watch.clone().filter(|_| ours.confinement.is_none()),
        };
        workspace.sandbox = original.layers().fold(workspace.sandbox, Sandbox::allow);
        workspace.original = Some(original);
        if !files.is_mounted() {
            add_editable_installs(&mut workspace, &mirror);
        }
        Ok(Arc::new(Copy {
            files,
            mirror,
            workspace: Arc::new(workspace),
            notes,
        }))
    }
}

/// Has an active Python environment outside the project find the copy's code first, where it has the project's installed
/// as editable.
fn add_editable_installs(workspace: &mut Workspace, mirror: &Mirror) {
    let entries = |folder: Utf8PathBuf| {
        folder
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.into_path())
    };
    let programs = workspace
        .variable("PATH")
        .unwrap_or_default()
        .split(':')
        .map(Utf8Path::new);
    let is_environment = |folder: &&Utf8Path| {
        folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
    };
    let environments = programs.filter_map(Utf8Path::parent).filter(is_environment);
    let packages = environments
        .flat_map(|it| entries(it.join("lib")))
        .flat_map(|it| entries(it.join("site-packages")));
    let lists = packages
        .filter(|it| it.extension() == Some("pth") && it.is_file())
        .flat_map(std::fs::read_to_string);
    let mut paths = Vec::new();
    for list in lists {
        let in_project = list
            .lines()
            .map(|line| Utf8Path::new(line.trim()))
            .filter(|it| it.starts_with(&mirror.project));
        paths.extend(in_project.map(|path| mirror.in_copy(path).into_string()));
    }
    if !paths.is_empty() {
        paths.extend(workspace.variable("PYTHONPATH").map(String::from));
        workspace
            .environment
            .retain(|(name, _)| name != "PYTHONPATH");
        workspace
            .environment
            .push(("PYTHONPATH".into(), paths.join(":").into()));
    }
}

/// No setting opens the project, or its repository, to an isolated agent.
fn confined_to(files: &WorkingCopy, mirror: &Mirror, mut confinement: Confinement) -> Confinement {
    let mut closed = depute_git::layout::folders(&mirror.project);
    closed.push(mirror.project.clone());
    let overlaps = |path: &Utf8PathBuf| {
        let real = real_path(path);
        closed
            .iter()
            .any(|it| it.starts_with(&real) || real.starts_with(it))
    };
    let (only_read, write): (Vec<_>, _) = confinement.write.into_iter().partition(overlaps);
    confinement.write = write;
    confinement.read.extend(
        only_read
            .into_iter()
            .chain(files.borrowed())
            .chain([files.tree()]),
    );
    if files.tree() != files.root() {
        confinement.write.push(files.tree().join(".git"));
    }
    confinement
}

impl Isolator for Project {
    fn has_tool(&self, tool: &Arc<dyn Tool>) -> bool {
        self.tools.iter().any(|own| Arc::ptr_eq(own, tool))
    }

    fn reopen(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Option<Arc<dyn PrivateCopy>>, IsolatorError> {
        let files = self.copies.resume(agent, &self.recipe(request))?;
        files.map(|files| self.equip(files)).transpose()
    }

    fn copy(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Arc<dyn PrivateCopy>, IsolatorError> {
        self.equip(self.copies.make(agent, &self.recipe(request))?)
    }

    fn remove(&self, agent: &RunId) -> Result<(), IsolatorError> {
        self.copies.remove(agent).map_err(Into::into)
    }

    fn objections(
        &self,
        edits: &[Edit],
        write_paths: Option<&[Utf8PathBuf]>,
    ) -> Vec<Result<Option<String>, IsolatorError>> {
        let sandbox = &self.workspace.sandbox;
        let objections = self.workspace.objections_to_merge(edits);
        let unless_refused = |(edit, objection): (&Edit, Option<String>)| {
            sandbox.entry(&edit.path)?;
            match writable::refusal(sandbox.base(), &edit.path, write_paths) {
                Some(why) => Err(why.into()),
                None => Ok(objection),
            }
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
        let paths = Vec::from_iter(
            changes
                .iter()
                .flat_map(|(_, edits)| edits.iter().map(|edit| edit.path.clone())),
        );
        let _own = self
            .workspace
            .watch
            .as_ref()
            .map(|watch| watch.own_write(paths.clone()));
        let writing = self.workspace.guarded.own_writes().begin();
        let outcomes = self.copies.merge(changes, markers, recorder)?;
        if outcomes.iter().all(|outcome| !outcome.is_waiting()) {
            paths
                .iter()
                .for_each(|path| writing.note(&self.workspace.sandbox.base().join(path)));
        }
        Ok(outcomes)
    }

    fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, IsolatorError> {
        let import = || self.copies.import(commits, branch);
        self.workspace.importing_commits(import).map_err(Into::into)
    }
}

impl PrivateCopy for Copy {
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
        self.files.harvest().map_err(Into::into)
    }
}
