//! Sets the tools to work in a private copy of their project.

use std::{io, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_isolation::{Copies, Recipe, WorkingCopy};
use depute_types::{Cancel, Edit, Isolation, Isolator, Mirror, PrivateCopy, Recorder, RunId, Tool};

use crate::{original::Original, workspace::Workspace, writable};

struct Project {
    workspace: Arc<Workspace>,
    tools: Vec<Arc<dyn Tool>>,
    copies: Copies,
}

struct Copy {
    files: WorkingCopy,
    mirror: Mirror,
    workspace: Arc<Workspace>,
}

impl Workspace {
    /// The built-in tools, and what gives an agent its own in a copy of the project, which lies beneath `folder`.
    #[doc(hidden)]
    pub fn tools_and_copies(self, folder: Utf8PathBuf) -> (Vec<Arc<dyn Tool>>, Arc<dyn Isolator>) {
        let copies = Copies::new(self.sandbox.clone(), folder, self.environment.iter().cloned());
        let workspace = Arc::new(self);
        let tools = workspace.shared_tools();
        (tools.clone(), Arc::new(Project { workspace, tools, copies }))
    }
}

impl Project {
    fn equip(&self, files: WorkingCopy) -> Result<Arc<dyn PrivateCopy>, String> {
        let (ours, root) = (&self.workspace, files.root());
        let mirror = Mirror { project: ours.sandbox.base().into(), copy: root.clone() };
        let sandbox = ours.sandbox.at(&root).map_err(words)?.allow(&mirror.project);
        let guarded = ours.guarded.folders.iter().map(|folder| mirror.in_copy(folder));
        let mut workspace =
            Workspace::new(sandbox).guard(guarded).environment(ours.environment.iter().cloned());
        let python = Vec::from_iter(files.python_path().into_iter().map(String::from));
        if !python.is_empty() {
            let all = Vec::from_iter(python.into_iter().chain(ours.variable("PYTHONPATH").map(Into::into)));
            workspace.environment.push(("PYTHONPATH".into(), all.join(":").into()));
        }
        let is_whole = files.repository().parent() == Some(&root);
        workspace.confinement = ours.confinement.clone().map(|mut confinement| {
            // No setting opens the project, or its repository, to an isolated agent.
            let closed =
                [&depute_git::layout::folders(&mirror.project)[..], std::slice::from_ref(&mirror.project)]
                    .concat();
            let overlaps = |path: &Utf8PathBuf| {
                let real = depute_sandbox::real_path(path);
                closed.iter().any(|it| it.starts_with(&real) || real.starts_with(it))
            };
            let (only_read, write): (Vec<_>, _) = confinement.write.into_iter().partition(overlaps);
            confinement.write = write;
            confinement.write.extend((!is_whole).then(|| files.repository()));
            confinement.read.extend(only_read.into_iter().chain(files.lent()).chain(files.objects()));
            confinement
        });
        workspace.unconfined_warning.clone_from(&ours.unconfined_warning);
        // Git would not find a repository that lies above the copy's root.
        workspace.original =
            Some(Original { mirror: mirror.clone(), aside: files.way_to_project(), may_stand_in: is_whole });
        Ok(Arc::new(Copy { files, mirror, workspace: Arc::new(workspace) }))
    }
}

fn words(error: impl ToString) -> String {
    error.to_string()
}

impl Isolator for Project {
    fn has_tool(&self, tool: &Arc<dyn Tool>) -> bool {
        self.tools.iter().any(|own| Arc::ptr_eq(own, tool))
    }

    fn reopen(&self, agent: &RunId) -> Result<Option<Arc<dyn PrivateCopy>>, String> {
        self.copies.reopen(agent).map_err(words)?.map(|files| self.equip(files)).transpose()
    }

    fn copy(
        &self,
        agent: &RunId,
        work: &[Edit],
        withheld: &[Utf8PathBuf],
        cancel: &Cancel,
    ) -> Result<Arc<dyn PrivateCopy>, String> {
        let mut recipe = Recipe::default();
        // A project may keep its skills out of git.
        let lent = Vec::from_iter(
            self.workspace.guarded.folders.iter().filter(|it| it.ends_with("skills")).cloned(),
        );
        (recipe.work, recipe.withheld, recipe.lent, recipe.cancel) = (work, withheld, &lent, cancel.clone());
        self.equip(self.copies.make(agent, &recipe).map_err(words)?)
    }

    fn remove(&self, agent: &RunId) -> Result<(), String> {
        self.copies.remove(agent).map_err(words)
    }

    fn objection(
        &self,
        path: &Utf8Path,
        write_paths: Option<&[Utf8PathBuf]>,
    ) -> Result<Option<String>, String> {
        let (sandbox, guarded) = (&self.workspace.sandbox, &self.workspace.guarded);
        sandbox.entry(path).map_err(words)?;
        match writable::refusal(sandbox.base(), path, write_paths) {
            Some(why) => Err(why),
            None => Ok(guarded.objection_to_entry(sandbox.base(), &sandbox.base().join(path))),
        }
    }

    fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, String> {
        let paths = changes.iter().flat_map(|(_, edits)| edits.iter().map(|edit| edit.path.clone()));
        let _own = self.workspace.watch.as_ref().map(|watch| watch.own_write(paths.collect()));
        self.copies.merge(changes, markers, recorder).map_err(words)
    }
}

impl PrivateCopy for Copy {
    fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.workspace.shared_tools()
    }

    fn note_written(&self, path: &Utf8Path) -> io::Result<()> {
        self.files.note_written(path)
    }

    fn changes(&self) -> Result<Vec<Edit>, String> {
        self.files.changes().map_err(words)
    }
}
