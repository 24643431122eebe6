//! Which changes are noticed, and what is saved of them.

use crate::project::WatchedProject;

/// An ignored file, a filtered one, one with converted line endings, and one in an inner repository.
const FILES_THAT_GIT_HAS_NO_EXACT_COPY_OF: &str = r"
    git init -q; git config filter.strip.clean 'sed /^out/d'
    echo .env > .gitignore; echo secret > .env
    printf '*.bat text eol=crlf\nbook filter=strip' > .gitattributes
    printf 'a\r\nb' > run.bat; echo out > book
    mkdir inner; (cd inner; git init -q; echo inner > file; git add .; git commit -qm a)
    touch -d 2020-01-01 *; git add -A 2> /dev/null; git commit -qm a";

#[test]
fn the_bytes_on_the_disk_are_saved_whatever_git_stores_or_ignores() {
    let project = WatchedProject::new(FILES_THAT_GIT_HAS_NO_EXACT_COPY_OF);
    assert_eq!(
        project.run("rm .env book inner/file run.bat"),
        [
            "run.1 .env was secret",
            "run.1 book was out",
            "run.1 inner/file was inner",
            "run.1 run.bat was a\r\nb"
        ]
    );
}

#[test]
fn an_ignored_file_stays_out_of_the_report() {
    let project = WatchedProject::new(FILES_THAT_GIT_HAS_NO_EXACT_COPY_OF);
    project.run("rm .env book inner/file run.bat");
    assert_eq!(project.reported_files(), ["book", "inner/file", "run.bat"]);
}

#[test]
fn a_folder_that_a_tool_rebuilds_is_skipped_unless_git_tracks_something_in_it() {
    let project = WatchedProject::new(
        "mkdir -p node_modules env target kept/node_modules
         touch env/pyvenv.cfg target/CACHEDIR.TAG
         echo 1 | tee node_modules/a env/a target/a > kept/node_modules/a
         git init -q; git add kept",
    );
    assert_eq!(
        project.run("rm -r node_modules env target kept"),
        ["run.1 kept/node_modules/a was 1"]
    );
    assert_eq!(project.take_losses(), []);
}

#[test]
fn a_folder_is_still_watched_after_it_is_renamed() {
    let project = WatchedProject::new("mkdir -p a/b; echo 1 > a/b/file");
    assert_eq!(
        project.run("mv a c"),
        ["run.1 a/b/file was 1", "run.1 c/b/file was none"]
    );
    assert_eq!(project.run("echo 2 > c/b/file"), ["run.1 c/b/file was 1"]);
}

#[test]
fn a_new_folder_is_watched_even_after_it_is_made_anew() {
    let project = WatchedProject::new("");
    assert_eq!(
        project.run("mkdir -p x/y/z; echo 1 > x/y/z/new"),
        ["run.1 x/y/z/new was none"]
    );
    assert_eq!(
        project.run("rm -r x; mkdir -p x/y/z"),
        ["run.1 x/y/z/new was 1"]
    );
    assert_eq!(
        project.run("echo 1 > x/y/z/again"),
        ["run.1 x/y/z/again was none"]
    );
}

#[test]
fn a_write_through_a_hard_link_outside_the_project_is_noticed() {
    let project = WatchedProject::new("echo 1 > linked; ln linked ~/other-name");
    assert_eq!(project.run("echo 2 > ~/other-name"), ["run.1 linked was 1"]);
}

#[test]
fn a_write_that_keeps_the_size_and_the_time_is_noticed() {
    // A file that was written just before the snapshot would have its bytes compared anyway.
    let project = WatchedProject::new("echo 1 > same; sleep 0.05");
    assert_eq!(
        project.run("cp -p same ~/time; echo 2 > same; touch -r ~/time same"),
        ["run.1 same was 1"]
    );
}

#[test]
fn no_change_is_missed_among_enough_events_to_overflow_the_systems_queue() {
    let project = WatchedProject::new("");
    assert_eq!(project.run("seq 20000 | xargs touch").len(), 20_000);
}
