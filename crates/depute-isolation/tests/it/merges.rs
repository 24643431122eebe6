use depute_testkit::tree;
use depute_types::{Isolation, IsolationState};

use super::*;

/// `theirs` runs in a copy, and `ours` in the project meanwhile.
fn merged(world: &World, [ours, theirs]: [&str; 2], markers: bool) -> Isolation {
    let copy = copy(world);
    within(world, &copy, theirs);
    world.sh(ours);
    copies(world)
        .merge(
            &[(&RunId::new("one"), &copy.changes().unwrap())],
            markers,
            None,
        )
        .unwrap()
        .remove(0)
}

#[test]
fn changes_to_other_lines_and_to_the_mode_join() {
    let world = World::new();
    world.write("f", b"1\r\n2\r\n3\r\n\x93\xfa\r\n5");
    let outcome = merged(
        &world,
        [
            "sed -i 's/1/a/; s/3/c/' f; chmod 700 f",
            "sed -i 's/2/b/; s/5/e/' f",
        ],
        false,
    );
    assert_eq!(outcome.state, IsolationState::Applied);
    assert_eq!(
        std::fs::read(world.path("f")).unwrap(),
        b"a\r\nb\r\nc\r\n\x93\xfa\r\ne"
    );
    assert_eq!(world.sh("stat -c %a f"), "700\n");
}

#[test]
fn on_any_conflict_nothing_changes() {
    let conflicts = [
        (["echo ours > f", "echo theirs > f"], "f"),
        (["rm f", "echo theirs > f"], "f"),
        (["echo ours > f", "rm f"], "f"),
        (["echo ours > n", "echo theirs > n"], "n"),
        (
            [
                "printf 'a\\0\\n1\\n2\\n' > b",
                "printf '\\0\\n1\\nc\\n' > b",
            ],
            "b",
        ),
        (["ln -sf b f", "echo theirs > f"], "f"),
        (["echo > n", "mkdir n; echo > n/x"], "n/x"),
        (["mkdir n; echo > n/x", "echo > n"], "n"),
        (["ln -s \"$HOME\" n", "mkdir n; echo > n/x"], "n/x"),
    ];
    for ([ours, theirs], path) in conflicts {
        let [world, alone] = [World::new(), World::new()];
        for world in [&world, &alone] {
            world.sh("echo base > f; printf '\\0\\n1\\n2\\n' > b; mkdir d; echo > d/gone");
        }
        let outcome = merged(
            &world,
            [ours, &format!("{theirs}; rm -r d; mkdir a; echo > a/new")],
            false,
        );
        assert_eq!(
            (outcome.state, outcome.conflicts),
            (IsolationState::Conflict, vec![path.into()]),
            "{ours}"
        );
        alone.sh(&ours.replace("$HOME", world.home.as_str()));
        assert_eq!(tree(&world.project), tree(&alone.project), "{ours}");
    }
}

#[test]
fn markers_show_both_versions_of_whatever_conflicts() {
    let world = World::new();
    world.sh("echo base | tee text ours > theirs; printf '\\0' > binary");
    let ours = "echo ours | tee text > ours; rm theirs; printf '\\0ours' > binary";
    let outcome = merged(
        &world,
        [
            ours,
            "echo theirs | tee text > theirs; rm ours; printf '\\0theirs' > binary",
        ],
        true,
    );
    assert_eq!(
        (outcome.state, outcome.conflicts.len()),
        (IsolationState::Applied, 4)
    );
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
fn the_copys_own_path_becomes_the_projects() {
    let world = World::new();
    merged(&world, ["", "pwd > text; ln -s \"$PWD/text\" link"], false);
    assert_eq!(
        world.sh("cat link; readlink link"),
        format!("{0}\n{0}/text\n", world.project)
    );
}
