//! What commands can do with the user's package caches.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use super::cases;
use crate::obedient;

#[test]
fn known_caches_can_be_read_and_only_the_network_lets_a_command_add_to_them() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.write("~/.cache/pypoetry/installed", "POETRY ");
        world.write("~/.cache/uv/installed", "UV ");
        world.write("~/.cache/gh/token", "TOKEN ");
        let reading = "cat $XDG_CACHE_HOME/pypoetry/installed ~/.cache/{uv/installed,gh/token} $XDG_CACHE_HOME/gh/token";
        let said = case.run(reading, &[]).stdout;
        assert!(
            said.contains("POETRY UV") && !said.contains("TOKEN"),
            "{said}"
        );

        let writing =
            "touch $POETRY_CACHE_DIR/new $UV_CACHE_DIR/new; ls $UV_CACHE_DIR/new && echo locked";
        let damaging = format!("{writing}; rm -rf ~/.cache/* $XDG_CACHE_HOME/*/*");
        assert_has!(case.run(&damaging, &[]).stdout, "locked");
        let listing =
            || world.sh("cd ~/.cache; find . -mindepth 1 | grep -v depute | sort | xargs");
        let before = "./gh ./gh/token ./pypoetry ./pypoetry/installed ./uv ./uv/installed";
        assert_eq!(listing().trim(), before);

        case.run(writing, &["--allow-network"]);
        assert_eq!(
            listing().trim(),
            before.replace(" ./uv ", " ./pypoetry/new ./uv ") + " ./uv/new"
        );
    }
}

#[test]
fn a_cache_that_appears_during_a_run_is_found_and_its_index_can_be_written() {
    let listing = json!({"command": "cd $PRE_COMMIT_HOME && echo used >> db && cat db repo/hook"});
    let home = std::sync::Arc::new(std::sync::Mutex::new(camino::Utf8PathBuf::new()));
    let installing_in = home.clone();
    let server = Server::start(move |it| match it.turn() {
        0 => Reply::call("bash", json!({"command": "true"})),
        1 => {
            let cache = installing_in.lock().unwrap().join(".cache/pre-commit");
            std::fs::create_dir_all(cache.join("repo")).unwrap();
            std::fs::write(cache.join("db"), "index\n").unwrap();
            std::fs::write(cache.join("repo/hook"), "hook\n").unwrap();
            Reply::call("bash", listing.clone())
        }
        _ => Reply::echo(),
    });
    for case in cases(&server) {
        home.lock().unwrap().clone_from(&case.world.home);
        assert_has!(case.run("go", &[]).stdout, "index\nused\nhook\n");
        assert_eq!(case.world.read("~/.cache/pre-commit/db"), "index\n");
    }
}

#[test]
fn the_network_does_not_let_a_command_damage_what_is_installed() {
    let server = obedient();
    let installed = [
        "pypoetry/virtualenvs/other-AAAAAAAA-py3.11/lib/module.py",
        "ms-playwright/chromium-1200/chrome",
        "pre-commit/repo1/py_env-python3/hook",
    ];
    for case in cases(&server) {
        let world = &case.world;
        for path in installed {
            world.write(&format!("~/.cache/{path}"), "installed\n");
        }
        let state = || world.sh("cd ~/.cache; grep -r . pypoetry ms-playwright pre-commit | sort");
        let before = state();
        let files = installed.join(" ");
        for damage in [
            format!("rm {files}"),
            format!("echo broken | tee {files}"),
            format!("for file in {files}; do echo planted > $file.pth; done"),
            "rm -rf pypoetry/* ms-playwright/* pre-commit/*".into(),
            "mv pypoetry/virtualenvs pypoetry/x; rm -rf pypoetry/x; ln -s /etc pypoetry/virtualenvs".into(),
        ] {
            let said = case.run(&format!("cd ~/.cache; {damage}; echo ran"), &["--allow-network"]);
            assert_has!(said.stdout, "ran");
            assert_eq!(said.stdout.contains("only take additions"), case.has_overlays());
            assert_eq!(state(), before, "{damage}");
        }
    }
}

#[test]
fn poetry_can_upgrade_the_projects_own_environment_and_no_link_stands_for_one() {
    let server = obedient();
    let naming = "python3 -c 'import base64, hashlib, os
print(base64.urlsafe_b64encode(hashlib.sha256(os.path.realpath(\"api\").encode()).digest()).decode()[:8])'";
    for case in cases(&server) {
        let world = &case.world;
        world.write("api/pyproject.toml", "");
        let environment = format!(
            "~/.cache/pypoetry/virtualenvs/api-{}-py3",
            world.sh(naming).trim()
        );
        world.write(&format!("{environment}.11/old"), "");
        world.write("~/.cache/pypoetry/artifacts/old", "");
        world.write("~/private/key", "KEY");
        world.link(&format!("{environment}.12"), world.path("~/private"));

        let upgrade = format!(
            "cat {environment}.12/key; touch $POETRY_CACHE_DIR/artifacts/new; cd {environment}.11; mv old new"
        );
        let listing = || {
            world.sh(&format!(
                "ls {environment}.11; ls ~/.cache/pypoetry/artifacts"
            ))
        };
        case.run(&upgrade, &[]);
        assert_eq!(listing(), "old\nold\n");
        assert!(
            !case
                .run(&upgrade, &["--allow-network"])
                .stdout
                .contains("KEY")
        );
        assert_eq!(listing(), "new\nnew\nold\n");
    }
}

#[test]
fn through_an_overlay_downloads_stay_and_additions_and_indexes_arrive() {
    let server = obedient();
    for case in cases(&server).filter(|case| case.has_overlays()) {
        let world = &case.world;
        for path in ["index/serde", "src/serde/lib.rs", "src/rand/lib.rs"] {
            world.write(&format!("~/.cargo/registry/{path}"), "old\n");
        }
        world.write("~/.cache/ms-playwright/chromium-1/chrome", "old\n");
        let task = "cd ~/.cargo/registry; mkdir src/log ~/.cache/ms-playwright/chromium-2
            echo new | tee index/serde src/serde/lib.rs src/log/lib.rs ~/.cache/ms-playwright/chromium-2/chrome
            chmod 555 src/log";
        let said = case.run(task, &["--allow-network"]).stdout;
        assert!(!said.contains("only take additions"), "{said}");
        let said = case
            .run("rm -r ~/.cargo/registry/src/rand", &["--allow-network"])
            .stdout;
        assert_has!(said, "only take additions", "registry/src/rand");
        assert_eq!(
            world.sh("cd ~/.cargo/registry; chmod -R u+w .; grep -r . * | sort; cat ~/.cache/ms-playwright/*/*"),
            "index/serde:new\nsrc/log/lib.rs:new\nsrc/rand/lib.rs:old\nsrc/serde/lib.rs:old\nold\nnew\n"
        );
    }
}

#[test]
fn an_index_is_not_kept_from_a_command_that_cleans_up() {
    let server = obedient();
    for case in cases(&server).filter(|case| case.has_overlays()) {
        let world = &case.world;
        world.write("~/.cargo/registry/index/serde", "listed\n");
        world.write("~/.cargo/registry/src/serde/lib.rs", "");
        for cleaning in ["rm -r src/serde", "rm -r index; mkdir index"] {
            let task = format!("cd ~/.cargo/registry; {cleaning}; echo emptied > index/serde");
            assert_has!(case.run(&task, &["--allow-network"]).stdout, "index/serde");
            assert_eq!(world.read("~/.cargo/registry/index/serde"), "listed\n");
        }
    }
}

#[test]
fn an_installation_that_was_cut_short_is_not_kept() {
    let command =
        "cd $PLAYWRIGHT_BROWSERS_PATH && mkdir chromium-2 && touch chromium-2/half && sleep 60";
    let server = Server::start(move |it| match it.turn() {
        0 => Reply::call("bash", json!({"command": command, "timeout": 2000})),
        _ => Reply::echo(),
    });
    for case in cases(&server).filter(|case| case.has_overlays()) {
        case.world
            .write("~/.cache/ms-playwright/chromium-1/chrome", "");
        assert_has!(case.run("go", &["--allow-network"]).stdout, "not kept");
        assert_eq!(case.world.sh("ls ~/.cache/ms-playwright"), "chromium-1\n");
    }
}
