#![allow(missing_docs, clippy::unwrap_used)]

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
};

use depute_sandbox::{Error, Location, OwnWrites, Sandbox};
use depute_testkit::{World, assert_has};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

fn sandbox(world: &World) -> Sandbox {
    Sandbox::new(&world.project).unwrap()
}

fn locate(world: &World, path: &str) -> Location {
    sandbox(world).locate(path).unwrap()
}

#[test]
fn a_refusal_reads_the_same_whether_or_not_the_file_exists() {
    let world = World::new();
    world.link("out", world.path("~/secret"));
    let refusal = |path| sandbox(&world).locate(path).unwrap_err().to_string();
    let paths = ["../home/secret", "out"];
    let before = paths.map(refusal);
    world.write("~/secret", "x");
    assert_eq!(paths.map(refusal), before);
    assert_eq!(
        refusal("out"),
        format!("`out` is outside the allowed folders: {}", world.project)
    );
}

#[test]
fn a_link_that_is_swapped_in_after_the_check_is_not_followed() {
    let world = World::new();
    world.write("folder/file", "inside");
    world.write("~/file", "outside");
    let location = locate(&world, "folder/file");
    fs::remove_dir_all(world.path("folder")).unwrap();
    world.link("folder", &world.home);

    assert!(location.read(100).is_err());
    assert!(location.replace(b"new", None).is_err());
    assert!(location.remove().is_err());
    assert_eq!(world.read("~/file"), "outside");
}

#[test]
fn an_absolute_link_within_the_base_is_followed() {
    let world = World::new();
    world.link("absolute", world.write("four", "1234"));
    assert_eq!(locate(&world, "absolute").read(4).unwrap(), b"1234");
}

#[test]
fn a_file_over_the_limit_is_not_read() {
    let world = World::new();
    world.write("four", "1234");
    assert!(matches!(
        locate(&world, "four").read(3),
        Err(Error::TooLarge(..))
    ));
}

#[test]
fn a_pipe_or_a_folder_is_not_read() {
    let world = World::new();
    world.sh("mkfifo pipe");
    for path in ["pipe", "."] {
        assert!(
            matches!(locate(&world, path).read(9), Err(Error::NotAFile(_))),
            "{path}"
        );
    }
}

#[test]
fn a_link_to_itself_is_an_error() {
    let world = World::new();
    world.link("loop", "loop");
    assert!(matches!(locate(&world, "loop").read(9), Err(Error::Io(..))));
}

#[test]
fn replacing_keeps_the_mode_and_the_owner() {
    let world = World::new();
    let file = world.write("file", "old");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o751)).unwrap();
    // This works only as root, which is also the only user who could take the file over.
    let _ = chown(&file, Some(1234), None);
    let owner = file.metadata().unwrap().uid();

    let location = locate(&world, "file");
    location.replace(b"new", None).unwrap();
    assert_eq!(location.mode().unwrap(), Some(0o751));
    assert_eq!(file.metadata().unwrap().uid(), owner);
}

#[test]
fn replacing_leaves_another_hard_link_unchanged() {
    let world = World::new();
    fs::hard_link(world.write("~/other", "old"), world.path("file")).unwrap();
    locate(&world, "file").replace(b"new", None).unwrap();
    assert_eq!(world.read("file"), "new");
    assert_eq!(world.read("~/other"), "old");
}

#[test]
fn replacing_leaves_no_draft_behind() {
    let world = World::new();
    world.write("file", "old");
    locate(&world, "file").replace(b"new", None).unwrap();
    assert_eq!(fs::read_dir(&world.project).unwrap().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_prepared_file_shows_nowhere_until_it_is_placed() {
    let world = World::new();
    world.sh("printf old > file; chmod 750 file; ln -s file link");
    let prepare = |path: &str| {
        let entry = sandbox(&world).entry(path.as_ref()).unwrap();
        entry.prepare_file(|| Some(&b"new"[..]), None)
    };
    assert!(prepare("link").is_none() && prepare("missing").is_none());

    let prepared = prepare("file").unwrap();
    assert_eq!(world.sh("ls -A; cat file"), "file\nlink\nold");
    prepared.place().unwrap();
    assert_eq!(
        world.sh("ls -A; stat -c %a file; cat file"),
        "file\nlink\n750\nnew"
    );
}

#[test]
fn a_linked_folder_is_allowed_only_through_its_link() {
    let world = World::new();
    let real = world.write("~/dotfiles/skill/file", "x");
    world.write("~/dotfiles/other", "x");
    world.link("~/skills/skill", real.parent().unwrap());
    let sandbox = sandbox(&world).allow_with_linked_folders(world.path("~/skills"));

    let through_the_link = sandbox.locate(world.path("~/skills/skill/file")).unwrap();
    assert_eq!(through_the_link.path(), real);
    for path in [real, world.path("~/skills/skill/../other")] {
        assert!(
            matches!(sandbox.locate(&path), Err(Error::Outside { .. })),
            "{path}"
        );
    }
}

#[test]
fn allowing_a_link_in_the_base_allows_nothing_outside() {
    let world = World::new();
    world.write("~/dotfiles/other", "x");
    world.link("skills", world.path("~/dotfiles"));
    let result = sandbox(&world)
        .allow("skills")
        .locate(world.path("skills/other"));
    assert!(matches!(result, Err(Error::Outside { .. })));
}

#[test]
fn no_generated_path_opens_a_file_outside() {
    let world = World::new();
    for (folder, content) in [
        (".", "in"),
        ("sub", "in"),
        ("~/skills", "in"),
        ("private", "out"),
    ] {
        world.write(&format!("{folder}/f"), content);
    }
    for folder in ["..", "~/.", "../project-evil", "~/skills-evil"] {
        world.write(&format!("{folder}/f"), "out");
    }
    let links = [
        ("up", ".."),
        ("evil", "../project-evil"),
        ("sub/back", "../../project"),
        ("secret", "../f"),
        ("hide", "private"),
    ];
    for (link, target) in links {
        world.link(link, target);
    }
    world.link("~/skills/evil", "../skills-evil");
    let sandbox = sandbox(&world)
        .allow(world.path("~/skills"))
        .deny("private");

    let names = ".. .. . up evil sub back secret hide private missing project project-evil home skills skills-evil";
    let names: Vec<&str> = names.split(' ').collect();
    let parts = prop::collection::vec(select(names), 0..6);
    let starts = select(vec![
        ".".to_owned(),
        world.root.to_string(),
        world.path("~/skills").to_string(),
    ]);
    let config = ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |(start in starts, parts in parts)| {
        let path = format!("{start}/{}/f", parts.join("/"));
        let ours = sandbox.locate(&path).and_then(|location| location.read(9)).ok();
        prop_assert_ne!(ours.as_deref(), Some(&b"out"[..]));
        if fs::read(world.project.join(&path)).is_ok_and(|bytes| bytes == b"in") {
            prop_assert!(ours.is_some(), "{path} was refused");
        }
    });
}

#[test]
fn a_full_folder_in_a_files_place_stays_and_is_named() {
    let world = World::new();
    world.write("name/kept", "x");
    let entry = sandbox(&world).entry("name".into()).unwrap();
    let error = entry.set(Some((b"new", None))).unwrap_err();
    assert_has!(
        error.to_string(),
        "a folder that isn't empty is in its place"
    );
    assert_eq!(world.read("name/kept"), "x");
}

#[test]
fn an_entry_is_the_link_and_not_its_target() {
    let world = World::new();
    world.write("~/outside", "x");
    world.link("link", "../home/outside");
    let entry = sandbox(&world).entry("link".into()).unwrap();
    assert_eq!(
        entry.content(99).unwrap(),
        Some((b"../home/outside".into(), 0o120_000))
    );
}

#[test]
fn an_inbox_gets_each_announced_write_once() {
    let world = World::new();
    let own_writes = OwnWrites::new(world.path("~/own-writes"));
    let inbox = own_writes.listen().unwrap();
    let file = world.write("file", "new");
    let removed = world.path("removed");
    own_writes.begin().note(&file);
    own_writes.begin().note(&removed);

    let mode = locate(&world, "file").mode().unwrap().unwrap();
    let (writes, _) = inbox.take();
    assert_eq!(
        writes,
        [(file, Some((b"new".into(), mode))), (removed, None)]
    );
    assert_eq!(inbox.take().0, []);
}

#[test]
fn a_denied_folder_is_denied_in_any_letter_case() {
    let world = World::new();
    let sandbox = sandbox(&world).deny("Keys/privé");
    for path in ["keys/privé", "KEYS/PRIVÉ/a"] {
        assert!(
            matches!(sandbox.locate(path), Err(Error::Denied(_))),
            "{path}"
        );
        assert!(
            matches!(sandbox.entry(path.into()), Err(Error::Denied(_))),
            "{path}"
        );
    }
    for path in ["keys", "keys/privés"] {
        assert!(sandbox.locate(path).is_ok(), "{path}");
    }
}

#[test]
fn an_allowed_folder_is_allowed_only_as_it_is_spelt() {
    let world = World::new();
    world.write("~/skills/a", "x");
    let sandbox = sandbox(&world).allow(world.path("~/skills"));
    assert!(matches!(
        sandbox.locate(world.path("~/SKILLS/a")),
        Err(Error::Outside { .. })
    ));
}
