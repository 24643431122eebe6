//! How much a snapshot stores, and what it says of the rest.

use depute_snapshot::within_limits;
use depute_testkit::assert_has;
use depute_types::LossCause;

use crate::project::WatchedProject;

#[test]
fn a_file_beyond_the_limit_is_reported_and_so_is_the_place_that_it_was_moved_to() {
    let project = WatchedProject::new("truncate -s 257M moved gone still");
    assert_eq!(
        project.run("mv moved there; rm gone"),
        ["run.1 there was none"]
    );
    let expected = [
        ("gone".into(), LossCause::Destroyed),
        ("moved".into(), LossCause::MovedTo("there".into())),
        ("there".into(), LossCause::MovedFrom("moved".into())),
    ];
    assert_eq!(project.take_losses(), expected);
    assert_has!(
        project.first_agent.take_warnings().concat(),
        "`gone`, `moved` can't be undone",
        "256 MiB"
    );
}

#[test]
fn the_smallest_files_get_the_room_first() {
    let sizes = [256, 257, 1, 256, 256, 256].map(|mebibytes: u64| mebibytes << 20);
    assert_eq!(
        within_limits(sizes.into_iter()),
        [true, false, true, true, true, false]
    );
}

#[test]
fn the_snapshot_holds_one_version_of_each_file() {
    let project = WatchedProject::new("head -c 1M /dev/urandom > database");
    for round in 0..8 {
        project.run(&format!(
            "echo >> database; mv database {round}; mv {round} database"
        ));
    }
    project.run("mv database renamed");
    let kibibytes = project.world.sh("du -sk ~/snapshots | cut -f1");
    assert!(kibibytes.trim().parse::<u64>().unwrap() < 1500);
}

#[test]
fn the_snapshot_is_removed_with_its_watch() {
    let project = WatchedProject::new("echo 1 > file");
    project.run("echo 2 > file");
    assert_ne!(project.world.sh("ls ~/snapshots"), "");
    drop(project.watch);
    assert_eq!(project.world.sh("ls ~/snapshots"), "");
}
