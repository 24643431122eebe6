use depute_testkit::tree;
use depute_types::{Isolation, IsolationState};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// `theirs` runs in a copy, and `ours` in the project meanwhile.
fn merged(world: &World, [ours, theirs]: [&str; 2], markers: bool) -> Isolation {
    let copy = copy(world);
    within(world, &copy, theirs);
    sh(world, ours);
    copies(world).merge(&[(&RunId::new("one"), &copy.changes().unwrap())], markers, None).unwrap().remove(0)
}

#[test]
fn changes_to_other_lines_and_to_the_mode_join() {
    let world = World::new();
    world.write("f", b"1\r\n2\r\n3\r\n\x93\xfa\r\n5");
    let outcome =
        merged(&world, ["sed -i 's/1/a/; s/3/c/' f; chmod 700 f", "sed -i 's/2/b/; s/5/e/' f"], false);
    assert_eq!(outcome.state, IsolationState::Applied);
    assert_eq!(std::fs::read(world.path("f")).unwrap(), b"a\r\nb\r\nc\r\n\x93\xfa\r\ne");
    assert_eq!(sh(&world, "stat -c %a f"), "700\n");
}

#[test]
fn on_any_conflict_nothing_changes() {
    let conflicts = [
        (["echo ours > f", "echo theirs > f"], "f"),
        (["rm f", "echo theirs > f"], "f"),
        (["echo ours > f", "rm f"], "f"),
        (["echo ours > n", "echo theirs > n"], "n"),
        (["printf 'a\\0\\n1\\n2\\n' > b", "printf '\\0\\n1\\nc\\n' > b"], "b"),
        (["ln -sf b f", "echo theirs > f"], "f"),
        (["echo > n", "mkdir n; echo > n/x"], "n/x"),
        (["mkdir n; echo > n/x", "echo > n"], "n"),
        (["ln -s \"$HOME\" n", "mkdir n; echo > n/x"], "n/x"),
    ];
    for ([ours, theirs], path) in conflicts {
        let [world, alone] = [World::new(), World::new()];
        for world in [&world, &alone] {
            sh(world, "echo base > f; printf '\\0\\n1\\n2\\n' > b; mkdir d; echo > d/gone");
        }
        let outcome = merged(&world, [ours, &format!("{theirs}; rm -r d; mkdir a; echo > a/new")], false);
        assert_eq!(
            (outcome.state, outcome.conflicts),
            (IsolationState::Conflict, vec![path.into()]),
            "{ours}"
        );
        sh(&alone, &ours.replace("$HOME", world.home.as_str()));
        assert_eq!(tree(&world.project), tree(&alone.project), "{ours}");
    }
}

#[test]
fn markers_show_both_versions_of_whatever_conflicts() {
    let world = World::new();
    sh(&world, "echo base | tee text ours > theirs; printf '\\0' > binary");
    let ours = "echo ours | tee text > ours; rm theirs; printf '\\0ours' > binary";
    let outcome =
        merged(&world, [ours, "echo theirs | tee text > theirs; rm ours; printf '\\0theirs' > binary"], true);
    assert_eq!((outcome.state, outcome.conflicts.len()), (IsolationState::Applied, 4));
    assert_eq!(world.read("text"), "<<<<<<< project\nours\n=======\ntheirs\n>>>>>>> one\n");
    assert_eq!(sh(&world, "cat ours theirs binary binary.theirs"), "ours\ntheirs\n\0ours\0theirs");
}

fn command() -> impl Strategy<Value = String> {
    let path = || prop::sample::select(&["clean", "dirty", "new", "d", "d/in", "d/new", "e/f/g", "link"][..]);
    let verbs = [
        "echo $RANDOM_TEXT >> A",
        "printf '\\0%s' B > A",
        "rm -rf A",
        "mv -T A B",
        "cp -a A B",
        "chmod -f 751 A",
        "chmod -f 600 A",
        "ln -sfT B A",
        "mkdir -p A && echo x > A/made",
        "git add -A; git -c user.name=a -c user.email=a@b commit -qm more",
    ];
    (prop::sample::select(verbs.to_vec()), path(), path(), "[a-z]{1,3}").prop_map(|(verb, a, b, text)| {
        // A change holds files and links, so a folder keeps its mode.
        let guard = if verb.starts_with("chmod") { format!("test -f {a} && ") } else { String::new() };
        let verb = verb
            .replace("$RANDOM_TEXT", &text)
            .replace(" A", &format!(" {a}"))
            .replace(" B", &format!(" {b}"));
        format!("({guard}{verb}) 2> /dev/null || true")
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn with_no_other_change_a_merge_leaves_the_tree_that_the_commands_leave(commands in prop::collection::vec(command(), 1..10)) {
        let ([isolated, in_place], script) = ([World::new(), World::new()], commands.join("\n"));
        for world in [&isolated, &in_place] {
            sh(world, &format!("mkdir d; echo 1 | tee clean dirty > d/in; ln -s clean link; {COMMIT}; echo 2 | tee new >> dirty"));
        }
        prop_assert_eq!(merged(&isolated, ["", &script], false).state, IsolationState::Applied);
        sh(&in_place, &script);
        let files = |world: &World| Vec::from_iter(tree(&world.project).into_iter().filter(|(_, (_, content))| content.is_some()));
        prop_assert_eq!(files(&isolated), files(&in_place));
    }
}

#[test]
fn leaving_the_commit_that_holds_the_users_work_takes_none_of_it_away() {
    for leave in ["git checkout -q other", "git reset -q --hard HEAD~1", "git checkout -qb fix other"] {
        let world = World::new();
        sh(
            &world,
            &format!(
                "seq 5 > f; echo > gone; {COMMIT}; git branch other; sed -i s/1/mine/ f; echo mine > notes; rm gone"
            ),
        );
        let outcome = merged(&world, ["", &format!("{leave}; sed -i s/5/theirs/ f")], false);
        assert_eq!(Vec::from_iter(outcome.files), ["f"], "{leave}");
        assert_eq!(sh(&world, "ls; cat f notes"), "f\nnotes\nmine\n2\n3\n4\ntheirs\nmine\n");
    }
}

#[test]
fn the_copys_own_path_becomes_the_projects() {
    let world = World::new();
    merged(&world, ["", "pwd > text; ln -s \"$PWD/text\" link"], false);
    assert_eq!(sh(&world, "cat link; readlink link"), format!("{0}\n{0}/text\n", world.project));
}
