//! The processes and terminals of a confined command, and the choice of its back end.

use depute_testkit::{HOLD_LOCK, Server, World, assert_has, is_locked, wait_until};
use rustix::process::Signal;

use super::cases;
use crate::{Depute, obedient, world};

/// A script that takes a lock, and leaves it to a process in a session of its own.
fn leave_process_with_lock() -> String {
    format!(
        "{HOLD_LOCK}; setsid sh -c 'touch started; sleep 600' & until [ -e started ]; do sleep 0.01; done"
    )
}

#[test]
fn no_process_outlives_its_command() {
    for case in cases(&obedient()) {
        case.run(&leave_process_with_lock(), &[]);
        wait_until(|| !is_locked(&case.world.path("lock")));
    }
}

#[test]
fn no_process_outlives_a_kill_of_depute() {
    for case in cases(&obedient()) {
        let lock = case.world.path("lock");
        let script = format!("{}; sleep 600", leave_process_with_lock());
        let run = case.start(&["run", &script, "--yes"]);
        wait_until(|| case.world.path("started").exists());
        assert!(is_locked(&lock));
        run.signal(Signal::KILL);
        wait_until(|| !is_locked(&lock));
    }
}

#[test]
fn terminals_and_multiprocessing_work_but_need_a_setting_under_landlock() {
    let code = "import multiprocessing, os, termios
outer, inner = os.openpty()
termios.tcgetattr(inner)
os.write(outer, b'typed\\n')
print(os.read(inner, 9), os.getsid(0) != 0, multiprocessing.Pool(2).map(abs, [-1, -2]))";
    for case in cases(&obedient()) {
        if !case.is_bubblewrap() {
            assert_has!(case.python(code), "PermissionError");
            case.settings("terminals = true");
        }
        assert_eq!(case.python(code), "b'typed\\n' True [1, 2]\n");
    }
}

#[test]
fn a_command_has_no_controlling_terminal() {
    for case in cases(&obedient()) {
        if !case.is_bubblewrap() {
            case.settings("terminals = true");
        }
        assert_has!(
            case.run("echo x > /dev/tty", &[]).stdout,
            "No such device or address"
        );
    }
}

/// A world whose `PATH` has a `bwrap` in the project, a link to that, one in `~/cache`, and then a broken one.
///
/// The first three make the file `ran` if they are run.
fn world_with_planted_bwrap(server: &Server) -> World {
    let world = world(server);
    let path = format!(
        "{project}/bin:{home}/linked:{home}/cache:{home}/broken:/usr/bin:/bin",
        project = world.project,
        home = world.home
    );
    let world = world.with_env("PATH", path);
    for program in ["bin/bwrap", "~/cache/bwrap"] {
        world.write(program, format!("#!/bin/sh\ntouch {}/ran", world.root));
    }
    world.write(
        "~/broken/bwrap",
        "#!/bin/sh\necho no namespaces >&2; exit 1",
    );
    world.link("~/linked/bwrap", world.path("bin/bwrap"));
    world.sh("chmod +x bin/bwrap ~/*/bwrap");
    world
}

#[test]
fn bwrap_is_never_taken_from_a_writable_folder() {
    let server = obedient();
    let world = world_with_planted_bwrap(&server);
    world.settings("[sandbox]\nwrite = ['~/cache']");
    assert_has!(
        world.depute(&["explain", "general"]).stdout,
        "sandbox   landlock",
        "no namespaces"
    );
    assert_eq!(world.depute(&["run", "echo ran", "--yes"]).stdout, "ran\n");
    assert!(!world.root.join("ran").exists());
}

#[test]
fn a_back_end_that_the_settings_name_has_no_fallback() {
    let server = obedient();
    let world = world_with_planted_bwrap(&server);
    world.settings("[sandbox]\nwrite = ['~/cache']\nbackend = 'bubblewrap'");
    assert_has!(
        world.depute(&["run", "echo ran", "--yes"]).stdout,
        "can't be confined",
        "no namespaces"
    );
    assert!(!world.root.join("ran").exists());
}
