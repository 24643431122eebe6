//! `test`.

use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::{Depute, obedient, world};

#[test]
fn the_example_projects_recordings_of_a_real_model_replay_without_one() {
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/demo");
    assert_has!(
        World::new()
            .depute(&["test", "--project", demo])
            .exits(0)
            .stdout,
        "4 of 4 cases passed, for $0"
    );
}

#[test]
fn it_exits_by_what_came_of_the_cases_and_approves_nothing_itself() {
    let server = obedient();
    let world = world(&server);
    assert_has!(
        world.depute(&["test"]).exits(2).stderr,
        "there is no case in"
    );
    world.write(
        ".bricks/tests/makes.md",
        "---\nagent: general\nexpect:\n  - changed_files: [made]\n---\ntouch made",
    );
    assert_has!(
        world.depute(&["test", "maks"]).exits(2).stderr,
        "did you mean `makes`?"
    );
    assert_has!(
        world.depute(&["test"]).exits(1).stdout,
        "unrecorded makes",
        "depute test --record makes"
    );
    assert_has!(
        world.depute(&["test", "--record", "--yes"]).exits(0).stdout,
        "passed     makes  recorded"
    );

    let json = world
        .depute(&["test", "--yes", "--json", "--junit", "out/junit.xml"])
        .exits(0)
        .json();
    assert_eq!(
        json["cases"][0]["checks"],
        json!([{"check": "changed_files: [\"made\"]", "passed": true, "detail": "it changed: `made`"}])
    );
    assert_has!(
        world.read("out/junit.xml"),
        "failures=\"0\"",
        "<testcase name=\"makes\""
    );
    let refused = world.depute(&["test"]).exits(1).stdout;
    let run = refused
        .split("depute runs ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    assert_has!(
        world.depute(&["runs", run, "--full"]).exits(0).stdout,
        "nobody to ask"
    );
    assert!(!world.path("made").exists());
}
