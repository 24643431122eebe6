use std::{
    fs,
    sync::{Arc, mpsc},
    time::Duration,
};

use camino::Utf8PathBuf;
use depute_registry::{Agents, Scope, Watch};
use depute_testkit::World;

use crate::registry;

/// A world whose agents are being watched.
struct Watched {
    _watch: Watch,
    changes: mpsc::Receiver<Arc<Agents>>,
    world: World,
}

impl Watched {
    /// Starts without any agents folder.
    fn new() -> Self {
        let world = World::new();
        let (sender, changes) = mpsc::channel();
        let watch = registry(&world)
            .watch(move |agents| drop(sender.send(agents)))
            .unwrap();
        let watched = Self {
            _watch: watch,
            changes,
            world,
        };
        watched.wait_for(&[]);
        watched
    }

    /// Waits for a report that has exactly these agents beside the built-in ones.
    #[track_caller]
    fn wait_for(&self, expected: &[&str]) {
        loop {
            let report = self.changes.recv_timeout(Duration::from_secs(20));
            assert!(report.is_ok(), "never saw {expected:?}");
            let agents = report.unwrap();
            let names: Vec<_> = agents
                .active()
                .filter(|file| file.scope != Scope::Builtin)
                .map(|file| &file.name)
                .collect();
            if names == expected {
                return;
            }
        }
    }

    fn write_agent(&self, path: &str, name: &str) -> Utf8PathBuf {
        self.world.write(path, format!("---\nname: {name}\n---\n"))
    }

    fn git(&self, arguments: &str) {
        let mut words = vec!["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        words.extend(arguments.split(' '));
        let output = self.world.command("git", &words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn a_file_is_reported_when_it_is_created_overwritten_or_replaced() {
    let watched = Watched::new();
    let path = watched.write_agent(".bricks/agents/a.md", "no-parent");
    watched.wait_for(&["no-parent"]);
    watched.write_agent(".bricks/agents/a.md", "in-place");
    watched.wait_for(&["in-place"]);
    fs::rename(
        watched.write_agent(".bricks/agents/a.md.swp", "renamed"),
        path,
    )
    .unwrap();
    watched.wait_for(&["renamed"]);
}

#[test]
fn a_new_subfolder_is_watched_too() {
    let watched = Watched::new();
    watched.write_agent(".bricks/agents/a.md", "a");
    watched.wait_for(&["a"]);
    watched.write_agent(".bricks/agents/new/deep/b.md", "deep");
    watched.wait_for(&["a", "deep"]);
    watched.write_agent(".bricks/agents/new/deep/b.md", "deeper");
    watched.wait_for(&["a", "deeper"]);
}

#[test]
fn a_folder_that_git_removes_and_restores_is_still_watched() {
    let watched = Watched::new();
    watched.write_agent(".bricks/agents/a.md", "a");
    watched.write_agent(".bricks/agents/new/deep/b.md", "deep");
    watched.wait_for(&["a", "deep"]);
    for arguments in [
        "init -b one",
        "add .",
        "commit -m one",
        "switch -c two",
        "rm -r .bricks",
        "commit -m two",
    ] {
        watched.git(arguments);
    }
    watched.wait_for(&[]);
    watched.git("switch one");
    watched.wait_for(&["a", "deep"]);
    watched.write_agent(".bricks/agents/a.md", "again");
    watched.wait_for(&["again", "deep"]);
}

#[test]
fn moving_the_folder_above_the_agents_is_reported() {
    let watched = Watched::new();
    watched.write_agent(".bricks/agents/a.md", "a");
    watched.wait_for(&["a"]);
    fs::rename(watched.world.path(".bricks"), watched.world.path("moved")).unwrap();
    watched.wait_for(&[]);
}

#[test]
fn a_links_target_is_watched_even_while_it_is_gone() {
    let watched = Watched::new();
    let target = watched.write_agent("~/dotfiles/real.md", "linked");
    watched
        .world
        .link("~/.config/opencode/agent/link.md", &target);
    watched.wait_for(&["linked"]);
    fs::rename(watched.write_agent("~/dotfiles/draft", "replaced"), &target).unwrap();
    watched.wait_for(&["replaced"]);
    fs::remove_dir_all(watched.world.path("~/dotfiles")).unwrap();
    watched.wait_for(&[]);
    watched.write_agent("~/dotfiles/real.md", "back");
    watched.wait_for(&["back"]);
}
