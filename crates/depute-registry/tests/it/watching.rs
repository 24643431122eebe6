use std::{fs, sync::mpsc, time::Duration};

use depute_registry::Scope;
use depute_testkit::World;

use crate::registry;

#[test]
fn every_kind_of_change_is_reported() {
    let world = World::new();
    let (sender, changes) = mpsc::channel();
    let _watch = registry(&world)
        .watch(move |agents| drop(sender.send(agents)))
        .unwrap();
    let shows = |expected: &str| loop {
        let agents = changes
            .recv_timeout(Duration::from_secs(20))
            .unwrap_or_else(|_| panic!("never saw `{expected}`"));
        let ours = agents
            .active()
            .filter(|entry| entry.scope != Scope::Builtin)
            .map(|entry| entry.name.as_str());
        if Vec::from_iter(ours).join(" ") == expected {
            break;
        }
    };
    let put = |path: &str, name: &str| world.write(path, format!("---\nname: {name}\n---\n"));
    let git = |arguments: &str| {
        let words = "-c user.name=Test -c user.email=test@example.com"
            .split(' ')
            .chain(arguments.split(' '));
        assert!(
            world
                .command("git", &Vec::from_iter(words))
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    shows("");

    put(".bricks/agents/a.md", "no-parent");
    shows("no-parent");
    put(".bricks/agents/a.md", "in-place");
    shows("in-place");
    fs::rename(
        put(".bricks/agents/a.md.swp", "renamed"),
        world.path(".bricks/agents/a.md"),
    )
    .unwrap();
    shows("renamed");
    put(".bricks/agents/new/deep/b.md", "deep");
    shows("renamed deep");
    put(".bricks/agents/new/deep/b.md", "deeper");
    shows("renamed deeper");

    [
        "init -b one",
        "add .",
        "commit -m one",
        "switch -c two",
        "rm -r .bricks",
        "commit -m two",
    ]
    .into_iter()
    .for_each(git);
    shows("");
    git("switch one");
    shows("renamed deeper");
    put(".bricks/agents/a.md", "again");
    shows("again deeper");
    fs::rename(world.path(".bricks"), world.path("moved")).unwrap();
    shows("");

    world.link(
        "~/.config/opencode/agent/link.md",
        put("~/dotfiles/real.md", "linked"),
    );
    shows("linked");
    fs::rename(
        put("~/dotfiles/draft", "target"),
        world.path("~/dotfiles/real.md"),
    )
    .unwrap();
    shows("target");
    fs::remove_dir_all(world.path("~/dotfiles")).unwrap();
    shows("");
    put("~/dotfiles/real.md", "back");
    shows("back");
}
