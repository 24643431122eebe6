use depute_testkit::{World, assert_has};
use depute_tools::Confinement;
use serde_json::json;

use crate::Bench;

const REPOSITORY: &str = "git init -q ~/other; cd ~/other; echo decoy > .git/decoy
    git -c user.name=a -c user.email=a@b commit -q --allow-empty -m one; cd - > /dev/null";

/// Confined tools, in a project that `script` has set up.
async fn confined(world: World, script: &str) -> Option<Bench> {
    let open = Bench::with(world, |workspace| workspace);
    open.ok(
        "bash",
        json!({"command": format!("set -e; {REPOSITORY}; {script}")}),
    )
    .await;
    Confinement::is_available()
        .then(|| Bench::with(open.world, |it| it.confine(Confinement::default())))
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
        bench
            .ok("bash", json!({"command": "git status -s junk new"}))
            .await,
        "?? new\n"
    );
}

#[tokio::test]
async fn a_git_folder_is_open_only_if_it_names_the_project() {
    for (script, is_open) in [
        ("git -C ~/other worktree add -q ~/tree; mv ~/tree/.git .; git worktree repair", true),
        ("echo gitdir: ~/other/.git > .git; git -C ~/other config core.worktree $PWD", true),
        ("echo gitdir: ~/other/.git > .git", false),
        ("ln -s ~/other/.git .git", false),
        ("git init -q; echo ~/other/.git > .git/commondir", false),
        (
            "git clone -q ~/other ~/own; git -C ~/own worktree add -q ~/tree; mv ~/tree/.git .; git worktree repair
            echo ~/other/.git > ~/own/.git/worktrees/tree/commondir",
            false,
        ),
        ("git -C ~/other worktree add -q ~/tree; ln -s ~/tree/.git .git", false),
    ] {
        let Some(bench) = confined(World::new(), script).await else { return };
        let output =
            bench.ok("bash", json!({"command": "cat ~/other/.git/decoy && git log --format=%s; true"})).await;
        assert_has!(output, if is_open { "decoy\none" } else { "It was denied" });
        assert_eq!(output.contains("decoy\n"), is_open, "{output}");
    }
}
