use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use depute::Spawn;
use depute_panel::Panel;
use depute_testkit::{World, assert_has};

use crate::{Served, block_on, obedient, project};

/// The response's status and head. `headers` has lines that end in `\r\n`.
fn send(panel: &Served, method: &str, target: &str, headers: &str, body: &str) -> (u16, String) {
    let address = panel.origin.trim_start_matches("http://");
    let host = if headers.contains("Host:") {
        String::new()
    } else {
        format!("Host: {address}\r\n")
    };
    let form = format!(
        "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}",
        body.len()
    );
    let mut stream = TcpStream::connect(address).unwrap();
    // The server may answer before it has read a body that is too large.
    let _ = stream.write_all(
        format!("{method} {target} HTTP/1.1\r\n{host}{headers}{form}\r\n\r\n{body}").as_bytes(),
    );
    let head = Vec::from_iter(
        BufReader::new(stream)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty()),
    )
    .join("\n");
    (head[9..12].parse().unwrap(), head)
}

#[test]
fn every_route_refuses_strangers_and_no_get_changes_anything() {
    let world = World::new();
    let (file, panel) = (world.agent("a", ""), Served::new(&world));
    let (status, head) = send(&panel, "GET", &format!("/?{}", panel.token), "", "");
    assert_eq!(status, 303);
    assert_has!(head, "HttpOnly; SameSite=Strict");
    let cookie = format!(
        "Cookie: {}\r\n",
        head.split("set-cookie: ")
            .nth(1)
            .unwrap()
            .split(';')
            .next()
            .unwrap()
    );
    let fields = "confirmed=true&text=x&task=x&model=ollama/x&thinking_level=low";

    for (path, method) in Panel::paths()
        .into_iter()
        .chain(["/unknown"])
        .flat_map(|path| [(path, "GET"), (path, "POST")])
    {
        let (plain, with_token) = (
            format!("{path}?item={file}&{fields}"),
            format!("{path}?item={file}&{}", panel.token),
        );
        let cases = [
            (&plain, String::new(), 401),
            (&format!("{with_token}0"), cookie.replace('=', "=0"), 401),
            (
                &with_token,
                format!("{cookie}Host: rebound.example\r\n"),
                403,
            ),
            (
                &with_token,
                format!("{cookie}Origin: https://other.example\r\n"),
                403,
            ),
            (
                &with_token,
                format!("{cookie}Origin: http://127.0.0.1:1\r\n"),
                403,
            ),
            (&with_token, format!("{cookie}Origin: null\r\n"), 403),
            (
                &plain,
                format!("{cookie}Sec-Fetch-Site: same-site\r\n"),
                403,
            ),
        ];
        for (target, headers, expected) in cases {
            assert_eq!(
                send(&panel, method, target, &headers, fields).0,
                expected,
                "{method} {target} {headers}"
            );
        }
        let beside_anothers = cookie.replacen(": ", ": name=太郎; ", 1);
        let (status, head) = send(&panel, "GET", &plain, &cookie, "");
        assert_eq!(send(&panel, "GET", &plain, &beside_anothers, "").0, status);
        assert!(status != 401 && status != 403, "{path}");
        assert_has!(
            head,
            "default-src 'none'; script-src 'self';",
            "frame-ancestors 'none'"
        );
    }
    assert_eq!(world.path(".bricks/agents").read_dir().unwrap().count(), 1);
    assert!(
        world.read(file.as_str()).starts_with("---")
            && !world.path("~/.config").exists()
            && !world.path("~/.local").exists()
    );
}

#[test]
fn a_request_names_only_listed_files_and_has_a_size_limit() {
    let world = World::new();
    let (imported, own) = (
        world.agent_in(".claude/agents", "theirs", ""),
        world.agent("own", ""),
    );
    let (outside, panel) = (world.write("~/secret.md", "secret"), Served::new(&world));
    let status = |method, path: &str, item: &str, body: &str| {
        send(
            &panel,
            method,
            &format!("{path}?item={item}&{}", panel.token),
            "",
            body,
        )
        .0
    };
    for item in [
        outside.to_string(),
        format!("{}/.bricks/agents/../../../home/secret.md", world.project),
    ] {
        for (method, path) in [
            ("GET", "/edit"),
            ("POST", "/edit"),
            ("POST", "/delete"),
            ("POST", "/copy"),
        ] {
            assert_eq!(
                status(method, path, &item, "text=x&confirmed=true"),
                404,
                "{method} {path}"
            );
        }
    }
    assert_eq!(
        ["/edit", "/delete"].map(|path| status(
            "POST",
            path,
            imported.as_str(),
            "text=x&confirmed=true"
        )),
        [400; 2]
    );
    assert_eq!(status("POST", "/delete", own.as_str(), ""), 422);
    assert_eq!(
        status(
            "POST",
            "/preview",
            "",
            &format!("text={}", "x".repeat(4 << 20))
        ),
        413
    );
    assert!(imported.exists() && own.exists() && world.read("~/secret.md") == "secret");
}

#[test]
fn a_page_undoes_only_runs_of_the_project_that_it_names() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let write = Spawn::new(
        "general",
        r#"[["write_file", {"path": "made", "content": "x"}]]"#,
    );
    let id = block_on(project(&world).session().build().spawn(&write))
        .unwrap()
        .id;
    let panel = Served::new(&world);
    let (_, head) = send(&panel, "GET", &format!("/?{}", panel.token), "", "");
    let cookie = head
        .split("set-cookie: ")
        .nth(1)
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let headers = format!("Cookie: {cookie}\r\nOrigin: {}\r\n", panel.origin);
    let form = format!(
        "confirmed=true&version={}",
        project(&world).journal().versions()[&id]
    );
    let other = world.path("../website").canonicalize_utf8().unwrap();
    for (root, outcome) in [(&other, (404, true)), (&world.project, (200, false))] {
        let (status, _) = send(
            &panel,
            "POST",
            &format!("/run?project={root}&item={id}"),
            &headers,
            &form,
        );
        assert_eq!((status, world.path("made").exists()), outcome);
    }
}

#[test]
fn the_cookie_is_only_for_a_secret_path_and_a_browsers_address_works_once() {
    let world = World::new();
    let panel = Served::new(&world);
    let (status, head) = send(&panel, "GET", &panel.one_time_path, "", "");
    let base = head
        .split("Path=")
        .nth(1)
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    assert_eq!((status, base.len()), (303, "/".len() + 32 + "/".len()));
    assert_has!(head, format!("location: {base}agents?"));
    assert_eq!(send(&panel, "GET", &panel.one_time_path, "", "").0, 401);

    let (status, refusal) = send(&panel, "GET", &format!("{base}agents"), "", "");
    assert!(status == 401 && !refusal.contains(base));
    let other = Served::new(&world);
    assert!(
        !send(&other, "GET", &other.one_time_path, "", "")
            .1
            .contains(base)
    );
}
