//! Merging a copy's changes into a project that has changed too.

use std::fs;

use depute_testkit::{World, tree};
use depute_types::{FileChange, Isolation, IsolationState};

use crate::support::*;

/// Runs the script `theirs` in a copy and `ours` in the project, and merges the two.
fn merge_scripts(world: &World, ours: &str, theirs: &str, markers: bool) -> Isolation {
    let copy = make_copy(world);
    run_in(world, &copy, theirs);
    world.sh(ours);
    let edits = copy.changes().unwrap();
    let outcomes = copies(world).merge(&[(&agent(), &edits)], markers, None);
    outcomes.unwrap().remove(0)
}

#[test]
fn changes_to_different_lines_and_to_the_mode_are_combined() {
    let world = World::new();
    world.write("f", b"1\r\n2\r\n3\r\n\x93\xfa\r\n5");
    let ours = "sed -i 's/1/a/; s/3/c/' f; chmod 700 f";
    let theirs = "sed -i 's/2/b/; s/5/e/' f";
    let outcome = merge_scripts(&world, ours, theirs, false);
    assert_eq!(outcome.state, IsolationState::Applied);
    assert_eq!(
        fs::read(world.path("f")).unwrap(),
        b"a\r\nb\r\nc\r\n\x93\xfa\r\ne"
    );
    assert_eq!(world.sh("stat -c %a f"), "700\n");
}

#[test]
fn after_any_conflict_nothing_is_merged() {
    let setup = "echo base > f; printf '\\0\\n1\\n2\\n' > b; mkdir d; echo > d/gone";
    let cases = [
        ("echo ours > f", "echo theirs > f", "f"),
        ("rm f", "echo theirs > f", "f"),
        ("echo ours > f", "rm f", "f"),
        ("echo ours > n", "echo theirs > n", "n"),
        (
            "printf 'a\\0\\n1\\n2\\n' > b",
            "printf '\\0\\n1\\nc\\n' > b",
            "b",
        ),
        ("ln -sf b f", "echo theirs > f", "f"),
        ("echo > n", "mkdir n; echo > n/x", "n/x"),
        ("mkdir n; echo > n/x", "echo > n", "n"),
        ("ln -s \"$HOME\" n", "mkdir n; echo > n/x", "n/x"),
    ];
    for (ours, theirs, conflicting_path) in cases {
        let world = project(setup);
        let with_clean_edits = format!("{theirs}; rm -r d; mkdir a; echo > a/new");
        let outcome = merge_scripts(&world, ours, &with_clean_edits, false);
        assert_eq!(outcome.state, IsolationState::Conflict, "{ours}");
        assert_eq!(outcome.conflicts, [conflicting_path], "{ours}");

        let without_merge = project(setup);
        without_merge.sh(&ours.replace("$HOME", world.home.as_str()));
        assert_eq!(tree(&world.project), tree(&without_merge.project), "{ours}");
    }
}

#[test]
fn with_markers_both_versions_of_every_conflict_are_written() {
    let world = project("echo base | tee text ours > theirs; printf '\\0' > binary");
    let ours = "echo ours | tee text > ours; rm theirs; printf '\\0ours' > binary";
    let theirs = "echo theirs | tee text > theirs; rm ours; printf '\\0theirs' > binary";
    let outcome = merge_scripts(&world, ours, theirs, true);
    assert_eq!(outcome.state, IsolationState::Applied);
    assert_eq!(outcome.conflicts.len(), 4);
    assert_eq!(
        world.read("text"),
        "<<<<<<< project\nours\n=======\ntheirs\n>>>>>>> one\n"
    );
    assert_eq!(
        world.sh("cat ours theirs binary binary.theirs"),
        "ours\ntheirs\n\0ours\0theirs"
    );
}

#[test]
fn different_modes_conflict() {
    let world = project("echo 1 > f");
    let outcome = merge_scripts(&world, "chmod 600 f", "chmod 755 f", false);
    assert_eq!(outcome.state, IsolationState::Conflict);
    assert_eq!(
        outcome.hunks.into_values().collect::<String>(),
        "Each gave it another mode.\n"
    );
}

#[test]
fn the_copys_own_path_becomes_the_projects() {
    let world = World::new();
    merge_scripts(&world, "", "pwd > text; ln -s \"$PWD/text\" link", false);
    assert_eq!(
        world.sh("cat link; readlink link"),
        format!("{0}\n{0}/text\n", world.project)
    );
}

#[test]
fn a_file_that_git_only_rewrote_keeps_its_mode_beside_other_changes() {
    let world = project(&format!("echo 1 | tee private > other; {COMMIT}"));
    world.sh("echo 2 > private; chmod 600 private");
    let work = work_of(&world, "git stash -q; git stash pop -q; echo 2 >> other");
    assert_eq!(paths(&work), ["other"]);
}

#[test]
fn braces_in_an_ignore_file_are_no_choice() {
    let world = project(&format!("echo '*.{{js,map}}' > .gitignore; {COMMIT}"));
    assert_eq!(paths(&work_of(&world, "echo > new.js")), ["new.js"]);
}

#[test]
fn an_edit_in_a_rebuilt_folder_conflicts_with_one_that_the_user_made_meanwhile() {
    let file = "node_modules/x/index.js";
    let world = World::new();
    world.write(file, "1\n2\n3\n");
    let copy = make_copy(&world);
    let write = FileChange::new(file.into(), Some((b"1\n2\n3\n", 0o644)), b"A\n2\n3\n");
    copy.note_written(write).unwrap();
    fs::write(copy.root().join(file), "A\n2\n3\n").unwrap();
    world.write(file, "1\n2\nC\n");

    let outcome = merge(&world, &copy.changes().unwrap());
    assert_eq!(outcome.state, IsolationState::Conflict);
    assert_eq!(world.read(file), "1\n2\nC\n");
}

#[test]
fn an_edit_in_a_rebuilt_folder_that_follows_the_agents_own_command_is_no_conflict() {
    let file = "node_modules/x/index.js";
    let world = project(&format!(
        "echo node_modules > .gitignore; mkdir -p node_modules/x; echo 1 > {file}; {COMMIT}"
    ));
    let copy = make_copy(&world);
    let write = FileChange::new(file.into(), Some((b"by a command\n", 0o644)), b"edited\n");
    copy.note_written(write).unwrap();
    fs::write(copy.root().join(file), "edited\n").unwrap();

    let outcome = merge(&world, &copy.changes().unwrap());
    assert_eq!(outcome.state, IsolationState::Applied);
    assert_eq!(world.read(file), "edited\n");
}

#[test]
fn a_file_that_was_rewritten_and_made_private_is_a_change() {
    let world = project(&format!("echo 1 > key; chmod 644 key; {COMMIT}"));
    let work = work_of(&world, "sed -i s/x/y/ key; chmod 600 key");
    assert_eq!(paths(&work), ["key"]);
}

#[test]
fn a_package_that_was_replaced_or_removed_meanwhile_is_a_conflict() {
    let file = "node_modules/x/index.js";
    for meanwhile in [
        "rm -r node_modules/x; mv ~/patched node_modules/x",
        "rm -r node_modules/x",
        "rm -r node_modules",
    ] {
        let world = World::new();
        world.write(file, "1\n");
        world.write("~/patched/index.js", "mine\n");
        // The patched file must be older than the copy, by a tick of the clock.
        world.sh("sleep 0.02");
        let copy = make_copy(&world);
        let write = FileChange::new(file.into(), Some((b"1\n", 0o644)), b"edited\n");
        copy.note_written(write).unwrap();
        fs::write(copy.root().join(file), "edited\n").unwrap();
        world.sh(meanwhile);

        let outcome = merge(&world, &copy.changes().unwrap());
        assert_eq!(outcome.state, IsolationState::Conflict, "{meanwhile}");
    }
}
