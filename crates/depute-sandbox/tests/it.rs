#![allow(missing_docs, clippy::unwrap_used)]

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use depute_sandbox::{Error, Sandbox};
use depute_testkit::World;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

#[test]
fn a_refusal_reads_the_same_whether_or_not_the_file_exists() {
    let world = World::new();
    world.link("out", world.path("~/secret"));
    let sandbox = Sandbox::new(&world.project).unwrap();
    let refusals =
        || ["../home/secret", "out"].map(|path| sandbox.locate(path).unwrap_err().to_string());
    let before = refusals();
    world.write("~/secret", "x");
    assert_eq!(before, refusals());
    assert_eq!(
        before[1],
        format!("`out` is outside the allowed folders: {}", world.project)
    );
}

#[test]
fn a_link_that_is_swapped_in_after_the_check_is_not_followed() {
    let world = World::new();
    world.write("folder/file", "inside");
    world.write("~/file", "outside");
    let location = Sandbox::new(&world.project)
        .unwrap()
        .locate("folder/file")
        .unwrap();
    fs::remove_dir_all(world.path("folder")).unwrap();
    world.link("folder", &world.home);
    assert!(
        location.read(100).is_err()
            && location.replace(b"new", None).is_err()
            && location.remove().is_err()
    );
    assert_eq!(world.read("~/file"), "outside");
}

#[test]
fn only_a_regular_file_within_the_limit_is_read() {
    let world = World::new();
    world.write("four", "1234");
    world.link("absolute", world.path("four"));
    world.link("loop", "loop");
    assert!(
        world
            .command("mkfifo", &["pipe"])
            .status()
            .unwrap()
            .success()
    );
    let read = |path, limit| {
        Sandbox::new(&world.project)
            .unwrap()
            .locate(path)
            .unwrap()
            .read(limit)
    };
    assert_eq!(read("absolute", 4).unwrap(), b"1234");
    assert!(matches!(read("four", 3), Err(Error::TooLarge(..))));
    assert!(matches!(read("pipe", 9), Err(Error::NotAFile(_))));
    assert!(matches!(read(".", 9), Err(Error::NotAFile(_))));
    assert!(matches!(read("loop", 9), Err(Error::Io(..))));
}

#[test]
fn replacing_keeps_the_mode_and_leaves_a_hard_links_twin_alone() {
    let world = World::new();
    let twin = world.write("~/twin", "old");
    fs::set_permissions(&twin, fs::Permissions::from_mode(0o751)).unwrap();
    let owner = std::os::unix::fs::chown(&twin, Some(1234), None)
        .map_or(twin.metadata().unwrap().uid(), |()| 1234);
    fs::hard_link(twin, world.path("file")).unwrap();
    let location = Sandbox::new(&world.project)
        .unwrap()
        .locate("file")
        .unwrap();
    location.replace(b"new", None).unwrap();
    assert_eq!(
        (
            world.read("file"),
            world.read("~/twin"),
            location.mode().unwrap()
        ),
        ("new".into(), "old".into(), Some(0o751))
    );
    assert_eq!(
        (
            fs::read_dir(&world.project).unwrap().count(),
            location.path().metadata().unwrap().uid()
        ),
        (1, owner)
    );
}

#[test]
fn a_linked_folder_is_allowed_only_through_its_link_and_only_where_trusted() {
    let world = World::new();
    let real = world.write("~/dotfiles/skill/file", "x");
    world.write("~/dotfiles/other", "x");
    world.link("~/skills/skill", real.parent().unwrap());
    world.link("skills", world.path("~/dotfiles"));
    let sandbox = Sandbox::new(&world.project)
        .unwrap()
        .allow_with_linked_folders(world.path("~/skills"))
        .allow("skills");
    assert_eq!(
        sandbox
            .locate(world.path("~/skills/skill/file"))
            .unwrap()
            .path(),
        real
    );
    for refused in [
        real,
        world.path("~/skills/skill/../other"),
        world.path("skills/other"),
    ] {
        assert!(
            matches!(sandbox.locate(&refused), Err(Error::Outside { .. })),
            "{refused}"
        );
    }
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
    links
        .into_iter()
        .for_each(|(link, target)| world.link(link, target));
    world.link("~/skills/evil", "../skills-evil");
    let sandbox = Sandbox::new(&world.project)
        .unwrap()
        .allow(world.path("~/skills"))
        .deny("private");

    let names = ".. .. . up evil sub back secret hide private missing project project-evil home skills skills-evil";
    let parts = prop::collection::vec(select(Vec::from_iter(names.split(' '))), 0..6);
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
    let entry = Sandbox::new(&world.project)
        .unwrap()
        .entry("name".into())
        .unwrap()
        .set(Some((b"new", None)));
    assert!(
        entry
            .unwrap_err()
            .to_string()
            .contains("a folder that isn't empty is in its place")
    );
    assert_eq!(world.read("name/kept"), "x");
}
