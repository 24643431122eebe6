//! What counts as a change in a copy.

use std::fs;

use depute_testkit::assert_has;
use depute_types::FileChange;

use crate::support::*;

#[test]
fn the_ignore_rules_above_a_project_apply_even_if_the_agent_removes_the_repository() {
    let world = project(&format!(
        "echo 1 > source; cd ..; printf 'home\\ndist/\\n' > .gitignore; {COMMIT}"
    ));
    let work = work_of(
        &world,
        "echo 2 > source; mkdir dist; cp source dist; rm -rf ../.git",
    );
    assert_eq!(paths(&work), ["source"]);
}

#[test]
fn only_deliberate_changes_to_ignored_files_count() {
    let world = project(&format!(
        "printf '.env\\nlocal/\\nbuild/\\n' > .gitignore; mkdir local build
         echo 1 | tee .env local/a local/b moved > build/x
         head -c 100k /dev/urandom > build/large; {COMMIT}; echo only > dump"
    ));
    let include_file = "\u{feff}# mine\r\n.env\r\n/local/a\r\n";
    let utf16: Vec<u8> = include_file
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    world.write(".worktreeinclude", utf16);

    let copy = make_copy(&world);
    run_in(
        &world,
        &copy,
        "echo more | tee -a local/a local/b build/x build/large; rm .env
         echo | tee build/forced build/written > build/made
         git add -f build/forced build/large; mv dump build; cp moved build/copied; rm moved",
    );
    copy.note_written(FileChange::new("build/written".into(), None, b"\n"))
        .unwrap();

    let work = work_in(&copy);
    let deliberate = [
        "build/copied",
        "build/dump",
        "build/forced",
        "build/large",
        "build/written",
        "dump",
        "local/a",
        "moved",
    ];
    assert_plain_change(&work, &deliberate);
    // The baseline doesn't save so large an ignored file, so this version comes from the project.
    let old_large_file = work.edits[3].old.as_ref().unwrap();
    assert_eq!(
        old_large_file.bytes,
        fs::read(world.path("build/large")).unwrap()
    );
}

#[test]
fn a_file_that_is_moved_to_an_ignored_name_counts_and_other_ignored_edits_are_a_warning() {
    let world = project(&format!(
        "printf '*.local\\nout/\\n' > .gitignore; seq 5 > config
         mkdir out; echo | tee a.local > out/a; {COMMIT}"
    ));
    let copy = make_copy(&world);
    copy.note_written(FileChange::new("out/draft".into(), None, b"written\n"))
        .unwrap();
    run_in(
        &world,
        &copy,
        "mv config b.local; sed -i s/1/x/ b.local; echo written > out/final
         echo 2 | tee a.local > out/a",
    );
    let (work, warnings) = copy.harvest().unwrap();
    assert_eq!(paths(&work), ["b.local", "config", "out/final"]);
    assert_eq!(warnings.len(), 1);
    assert_has!(warnings[0], "its change to `a.local`, `out/a` is not kept");
}

#[test]
fn a_new_ignored_file_is_named_unless_it_is_in_a_builds_folder() {
    let world = project(&format!(
        "printf '*.csv\\nnode_modules\\ndist\\ndata\\n' > .gitignore; {COMMIT}"
    ));
    let script = "echo 1 > results.csv; mkdir node_modules dist data; touch node_modules/a dist/a data/a data/b";
    let (work, warnings) = harvest_after(&world, script);
    assert_eq!(paths(&work), NO_PATHS);
    assert_has!(
        warnings.concat(),
        "its change to `data/`, `results.csv` is not kept"
    );
}

#[test]
fn an_ignored_archive_counts_if_it_may_hold_what_was_removed() {
    let world = project(&format!(
        "printf '*.tgz\\ndist\\n' > .gitignore; mkdir docs; seq 50 > docs/a; {COMMIT}"
    ));
    let work = work_of(&world, "tar czf docs.tgz docs; rm -r docs");
    assert_eq!(paths(&work), ["docs.tgz", "docs/a"]);
    let work = work_of(&world, "tar czf backup.tgz docs; rm docs/a");
    assert_eq!(paths(&work), ["backup.tgz", "docs/a"]);
    let script = "rm docs/a; mkdir dist; tar czf dist/shop.tgz docs; truncate -s 1M dump.tgz";
    let (work, warnings) = harvest_after(&world, script);
    assert_eq!(paths(&work), ["docs/a"]);
    assert_has!(warnings.concat(), "`dist/`, `dump.tgz` is not kept");
    let work = work_of(&world, "tar czf docs-1.0.tgz docs; mv docs/a docs/b");
    assert_eq!(paths(&work), ["docs/a", "docs/b"]);
}

#[test]
fn a_rename_that_changes_only_case_is_a_change_of_both_names() {
    let world = project(&format!(
        "echo 1 > Button; {COMMIT}; git config core.ignorecase true"
    ));
    let work = work_of(&world, "git mv Button button");
    assert_eq!(paths(&work), ["Button", "button"]);
}

#[test]
fn a_new_file_beyond_the_limit_is_an_error() {
    let world = project("");
    let copy = make_copy(&world);
    run_in(&world, &copy, "truncate -s 300M more");
    assert_has!(copy.changes().unwrap_err(), "256 MiB", "`more`");
}

#[test]
fn a_file_outside_the_project_is_only_a_warning() {
    let world = project(&format!(
        "echo 1 > a; cd ..; echo home > .gitignore; {COMMIT}"
    ));
    let (work, warnings) = harvest_after(&world, "echo > ../beside");
    assert_eq!(paths(&work), NO_PATHS);
    assert_has!(
        warnings.concat(),
        "outside the project is not kept: `beside`"
    );
}

#[test]
fn of_a_new_repository_only_the_files_are_kept() {
    let script = format!("mkdir inner; cd inner; echo > b; {COMMIT}");
    let (work, warnings) = harvest_after(&repository(), &script);
    assert_eq!(paths(&work), ["inner/b"]);
    assert_has!(warnings.concat(), "repository that it made in `inner`");
}
