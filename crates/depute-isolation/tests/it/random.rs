//! Runs random commands in random repositories, both in a copy and in what `cp -a` makes.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_isolation::Recipe;
use depute_testkit::{RandomProject, seeds, tree};
use depute_types::IsolationState;

use crate::support::*;

/// The mode of each path and, unless it is a folder, its content.
type Tree = BTreeMap<String, (u32, Option<String>)>;

/// The files that hold the user's uncommitted work, each with a line of that work.
const USERS_WORK: [(&str, &str); 2] = [("dirty", "mine"), ("new", "notes")];

#[test]
fn a_script_prints_the_same_and_the_project_ends_untouched_or_as_the_script_leaves_it() {
    let seeds = seeds(60);
    let merged = seeds.clone().filter(|&seed| check_script(seed)).count() as u64;
    assert!(merged > seeds.end / 4, "only {merged} were merged");
}

/// Checks one random script, and returns whether its work was merged.
fn check_script(seed: u64) -> bool {
    let mut project = RandomProject::new(seed);
    let script = project.commands(&[]).join("\n");
    let RandomProject {
        world,
        root,
        recipe,
        ..
    } = &project;
    let context = format!("seed {seed}\n{recipe}\n\n{script}");

    let plain_copy = world
        .path("~/twin")
        .join(root.strip_prefix(&world.project).unwrap());
    let expected_output = world.sh(&format!("cp -a . ~/twin; cd '{plain_copy}'; {script}"));

    let before = tree(root);
    let copies = copies_of(world, root);
    let copy = copies.make(&agent(), &Recipe::default()).unwrap();
    let output = run_in(world, &copy, &script);
    assert_eq!(
        comparable_lines(&output),
        comparable_lines(&expected_output),
        "{context}"
    );
    let work = work_in(&copy);
    assert_eq!(tree(root), before, "{context}");
    if work.surprise.is_some() || work.edits.is_empty() {
        return false;
    }

    let outcomes = copies
        .merge(&[(&agent(), &work.edits)], false, None)
        .unwrap();
    assert_eq!(outcomes[0].state, IsolationState::Applied, "{context}");
    assert_eq!(
        mergeable_files(root),
        mergeable_files(&plain_copy),
        "{context}"
    );
    for (path, line) in USERS_WORK {
        let is_lost = has_lost_line(&before, &tree(root), path, line);
        assert!(!is_lost || changes_deliberately(&script, path), "{context}");
    }
    true
}

/// Leaves out git's figure for a sparse checkout. It also counts the files beside a project that is
/// a subfolder, which the copy doesn't have.
fn comparable_lines(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter(|line| !line.ends_with("% of tracked files present."))
        .collect()
}

/// The files and links that git can't be ignoring. A merge carries no empty folders.
fn mergeable_files(root: &Utf8Path) -> Tree {
    let may_be_ignored = |path: &str| {
        path.split('/')
            .any(|name| name == "out" || name.ends_with(".env"))
    };
    let mut files = tree(root);
    files.retain(|path, (_, content)| content.is_some() && !may_be_ignored(path));
    files
}

/// Whether `path` had this line before, and no file has it afterwards.
fn has_lost_line(before: &Tree, after: &Tree, path: &str, line: &str) -> bool {
    let has_line = |(_, content): &(u32, Option<String>)| {
        content.as_ref().is_some_and(|text| text.contains(line))
    };
    before.get(path).is_some_and(has_line) && !after.values().any(has_line)
}

/// Whether a command other than a checkout names `path`, and so may remove or overwrite it.
fn changes_deliberately(script: &str, path: &str) -> bool {
    script
        .lines()
        .filter(|command| !command.contains("checkout"))
        .any(|command| command.split([' ', ')']).any(|word| word == path))
}
