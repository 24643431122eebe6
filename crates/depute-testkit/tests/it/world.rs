//! Scratch folders, and the helpers that look at them.

use std::fs::File;

use depute_testkit::{RandomProject, World, assert_has, is_locked, is_running, tree};

#[test]
fn a_path_is_in_the_project_unless_it_starts_with_a_tilde() {
    let world = World::new();
    assert_eq!(world.write("a/b", ""), world.project.join("a/b"));
    assert_eq!(world.write("~/a/b", ""), world.home.join("a/b"));
}

#[test]
fn a_command_sees_only_the_worlds_variables() {
    let world = World::new().with_env("EXTRA", 1);
    let output = world.command("env", &[]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let mut names: Vec<_> = text
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    names.sort();
    assert_eq!(names, ["EXTRA", "HOME", "PATH"]);
}

#[test]
fn a_world_is_removed_when_it_is_dropped() {
    let root = World::new().root.clone();
    assert!(!root.exists());
}

#[test]
#[should_panic(expected = "stdout: before")]
fn a_script_that_fails_midway_fails_the_test() {
    World::new().sh("echo before; false; true");
}

#[test]
fn a_tree_has_contents_and_link_targets_but_not_git() {
    let world = World::new();
    world.write("folder/file", "text");
    world.write(".git/HEAD", "");
    world.link("link", "folder");
    let tree = tree(&world.project);
    let contents: Vec<_> = tree
        .iter()
        .map(|(path, (_, content))| (path.as_str(), content.as_deref()))
        .collect();
    assert_eq!(
        contents,
        [
            ("", None),
            ("folder", None),
            ("folder/file", Some("text")),
            ("link", Some("folder"))
        ]
    );
}

#[test]
fn a_lock_is_seen_only_while_it_is_held() {
    let world = World::new();
    let path = world.write("lock", "");
    let file = File::open(&path).unwrap();
    file.lock().unwrap();
    assert!(is_locked(&path));
    file.unlock().unwrap();
    assert!(!is_locked(&path));
}

#[test]
fn a_process_is_running_until_it_ends() {
    let world = World::new();
    let mut child = world.command("sleep", &["60"]).spawn().unwrap();
    let pid = child.id().to_string();
    let was_running = is_running(&pid);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(was_running);
    assert!(!is_running(&pid));
}

#[test]
fn the_same_seed_gives_the_same_project_and_commands() {
    let mut first = RandomProject::new(1);
    let mut second = RandomProject::new(1);
    assert_eq!(first.recipe, second.recipe);
    assert_eq!(first.commands(&[]), second.commands(&[]));
}

#[test]
#[should_panic(expected = "`three` is not in")]
fn assert_has_names_the_missing_part() {
    assert_has!("one two", "one", "three");
}
