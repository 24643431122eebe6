//! Random commands in random repositories, in a copy and in what `cp -a` makes.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_testkit::{RandomProject, seeds, tree};
use depute_types::IsolationState;

use super::*;

/// Its files and links, less those that git may ignore. A change holds no folder.
fn files(root: &Utf8Path) -> BTreeMap<String, (u32, Option<String>)> {
    let may_be_ignored = |path: &str| {
        path.split('/')
            .any(|name| name == "out" || name.ends_with(".env"))
    };
    tree(root)
        .into_iter()
        .filter(|(path, (_, content))| content.is_some() && !may_be_ignored(path))
        .collect()
}

/// Git's figure for a sparse checkout also counts the files beside a subfolder, which its copy goes without.
fn about_the_project(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter(|line| !line.ends_with("% of tracked files present."))
        .collect()
}

#[test]
fn a_script_prints_the_same_and_the_project_ends_untouched_or_as_the_script_leaves_it() {
    let (mut merged, all) = (0, seeds(60));
    for seed in all.clone() {
        let mut project = RandomProject::new(seed);
        let script = project.commands(&[]).join("\n");
        let RandomProject {
            world,
            root,
            recipe,
            ..
        } = &project;
        let story = format!("seed {seed}\n{recipe}\n\n{script}");
        let twin = world
            .path("~/twin")
            .join(root.strip_prefix(&world.project).unwrap());
        let expected = world.sh(&format!("cp -a . ~/twin; cd '{twin}'; {script}"));

        let before = tree(root);
        let copies = Copies::new(
            Sandbox::new(root).unwrap(),
            world.path("~/copies"),
            world.environment(),
        );
        let copy = copies.make(&id(), &Recipe::default()).unwrap();
        assert_eq!(
            about_the_project(&within(world, &copy, &script)),
            about_the_project(&expected),
            "{story}"
        );
        let (kept, _) = copy.harvest().unwrap();
        assert_eq!(tree(root), before, "{story}");
        if kept.surprise.is_none() && !kept.edits.is_empty() {
            let outcome = copies
                .merge(&[(&id(), &kept.edits)], false, None)
                .unwrap()
                .remove(0);
            assert_eq!(
                (outcome.state, files(root)),
                (IsolationState::Applied, files(&twin)),
                "{story}"
            );
            // The user's work goes only with a command that names its file, or may write over that.
            for (path, line) in [("dirty", "mine"), ("new", "notes")] {
                let has_line = |(_, content): &(u32, Option<String>)| {
                    content.as_ref().is_some_and(|it| it.contains(line))
                };
                let is_lost =
                    before.get(path).is_some_and(has_line) && !tree(root).values().any(has_line);
                let names_it = |command: &&str| {
                    command.split([' ', ')']).any(|word| word == path)
                        && !command.contains("checkout")
                };
                assert!(
                    !is_lost || script.lines().any(|command| names_it(&command)),
                    "{story}"
                );
            }
            merged += 1;
        }
    }
    assert!(merged > all.end / 4, "only {merged} were merged");
}
