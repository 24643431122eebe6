//! A snapshot that is opened from the disk.

use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_snapshot::{Scanner, Snapshot};
use depute_testkit::World;

fn scanner(world: &World) -> Scanner {
    let git = Git::new(world.environment(), &world.project);
    Scanner::new(&Sandbox::new(&world.project).unwrap(), &git)
}

#[test]
fn a_reopened_snapshot_has_the_old_bytes_of_every_kind_of_file() {
    let world = World::new();
    world.sh("echo one > a; : > empty; ln -s a link; seq 20000 > long; echo two > z");
    let long = world.read("long");
    let folder = world.path("~/snapshot");
    Snapshot::take(scanner(&world), &folder, |_| true).unwrap();
    world.sh("rm *");

    let mut snapshot = Snapshot::open(scanner(&world), &folder).unwrap();
    let mut old_texts = Vec::new();
    for difference in snapshot.differences() {
        let bytes = snapshot.read(difference.old_file().unwrap()).unwrap();
        old_texts.push(String::from_utf8(bytes.unwrap()).unwrap());
    }
    assert_eq!(old_texts, ["one\n", "", "a", &long, "two\n"]);
}
