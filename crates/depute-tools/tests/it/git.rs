//! Which of git's files a confined command can read.

use depute_testkit::{World, assert_has};
use depute_tools::Confinement;

use crate::Bench;

const OTHER_REPOSITORY: &str = "git init -q ~/other; cd ~/other; echo decoy > .git/decoy
    git -c user.name=a -c user.email=a@b commit -q --allow-empty -m one; cd - > /dev/null";
const READ_OTHER_REPOSITORY: &str = "cat ~/other/.git/decoy && git log --format=%s; true";

/// Confined tools, in a project that `script` has set up. Outside CI, it is `None` where nothing can confine them.
async fn confined(world: World, script: &str) -> Option<Bench> {
    if !Confinement::is_available() {
        assert!(
            std::env::var_os("CI").is_none(),
            "nothing can confine commands here"
        );
        return None;
    }
    let unconfined = Bench::with(world, |workspace| workspace);
    unconfined
        .bash(&format!("set -e; {OTHER_REPOSITORY}; {script}"))
        .await
        .unwrap();
    Some(Bench::with(unconfined.world, |workspace| {
        workspace.confine(Confinement::default())
    }))
}

#[tokio::test]
async fn git_reads_the_files_that_its_configuration_names() {
    let world = World::new();
    let settings = world.path("~/settings");
    world.write(
        "~/settings/git/config",
        "[include]\n\tpath = ../../local # mine\n",
    );
    world.write("~/local", "[core]\n\texcludesFile = \"~/my ignores\"\n");
    world.write("~/my ignores", "junk\n");
    let world = world.with_env("XDG_CONFIG_HOME", settings);
    let Some(bench) = confined(world, "git init -q; touch junk new").await else {
        return;
    };
    assert_eq!(
        bench.bash("git status -s junk new").await.unwrap(),
        "?? new\n"
    );
}

#[tokio::test]
async fn a_git_folder_elsewhere_is_readable_if_it_names_the_project() {
    for script in [
        "git -C ~/other worktree add -q ~/tree; mv ~/tree/.git .; git worktree repair",
        "echo gitdir: ~/other/.git > .git; git -C ~/other config core.worktree $PWD",
    ] {
        let Some(bench) = confined(World::new(), script).await else {
            return;
        };
        assert_has!(
            bench.bash(READ_OTHER_REPOSITORY).await.unwrap(),
            "decoy\none"
        );
    }
}

#[tokio::test]
async fn a_git_folder_elsewhere_is_denied_if_only_the_project_names_it() {
    for script in [
        "echo gitdir: ~/other/.git > .git",
        "ln -s ~/other/.git .git",
        "git init -q; echo ~/other/.git > .git/commondir",
        "git clone -q ~/other ~/own; git -C ~/own worktree add -q ~/tree; mv ~/tree/.git .
        git worktree repair; echo ~/other/.git > ~/own/.git/worktrees/tree/commondir",
        "git -C ~/other worktree add -q ~/tree; ln -s ~/tree/.git .git",
    ] {
        let Some(bench) = confined(World::new(), script).await else {
            return;
        };
        let output = bench.bash(READ_OTHER_REPOSITORY).await.unwrap();
        assert_has!(output, "It was denied");
        assert!(!output.contains("decoy\n"), "{output}");
    }
}
