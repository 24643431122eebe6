//! Who is credited with a change.

use crate::project::WatchedProject;

#[test]
fn what_changes_between_commands_is_no_commands_change() {
    let project = WatchedProject::new("");
    assert_eq!(project.run("echo 1 > a"), ["run.1 a was none"]);
    project.world.sh("echo typed | tee a > typed");
    assert_eq!(
        project.run_as(&project.second_agent, "echo 2 > a; touch typed"),
        ["run.2 a was typed"]
    );
}

#[test]
fn the_changes_of_overlapping_commands_belong_to_the_whole_run() {
    let project = WatchedProject::new("");
    project.run("echo 1 > a");

    let slow_command = project.watch.begin(&project.first_agent).unwrap();
    assert_eq!(
        project.run_as(&project.second_agent, "echo > b"),
        ["run b was none"]
    );
    project.world.write("c", "");
    drop(slow_command);

    assert_eq!(project.take_changes(), ["run c was none"]);
    assert_eq!(project.reported_files(), ["a"]);
}

#[test]
fn a_tools_own_write_during_a_command_is_not_the_commands() {
    let project = WatchedProject::new("");
    let command = project.watch.begin(&project.first_agent).unwrap();
    let own_write = project.watch.own_write(vec!["by-tool".into()]);
    project.world.write("by-tool", "");
    drop(own_write);
    project.world.write("by-command", "");
    drop(command);
    assert_eq!(project.take_changes(), ["run.1 by-command was none"]);
}
