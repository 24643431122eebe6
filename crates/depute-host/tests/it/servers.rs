//! The variables that an MCP server inherits, and the servers of other programs.

use camino::Utf8Path;
use depute_settings::SettingsFile;
use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::host;

/// Starts the one server of the settings. It need not speak MCP, so the outcome is ignored.
async fn start_server(world: &World, project: &Utf8Path) {
    let (_, server) = host(world).servers(project).remove(0);
    let _ = server.tools().await;
}

/// What a server with these further settings sees in `VARIABLE`, when Depute has `value` there.
async fn inherited(
    world: World,
    project: &Utf8Path,
    value: &str,
    further_settings: &str,
) -> Option<String> {
    let world = world.with_env("VARIABLE", value);
    let log = world.path("~/variables");
    world.settings(&format!(
        "[mcp.a]\ncommand = 'sh'\nargs = ['-c', 'env > {log}']\n{further_settings}"
    ));
    start_server(&world, project).await;
    let variables = world.read("~/variables");
    let seen = variables
        .lines()
        .find_map(|line| line.strip_prefix("VARIABLE="));
    seen.map(|value| value.replace(world.root.as_str(), "ROOT"))
}

/// What a server sees of `value`, in which `ROOT` stands for the folder that holds `home` and `project`.
async fn filtered(value: &str, further_settings: &str) -> Option<String> {
    let world = World::new();
    world.link("~/link", &world.project);
    world.link("way-out", "/usr");
    let project = world.project.clone();
    let value = value.replace("ROOT", world.root.as_str());
    inherited(world, &project, &value, further_settings).await
}

#[tokio::test]
async fn a_server_does_not_import_a_projects_module_through_pythonpath() {
    let world = World::new();
    let project = world.project.clone();
    let world = world.with_env("PYTHONPATH", &project);
    world.write("json.py", format!("open('{}/ran', 'w')", world.home));
    let [script, log] = world.mcp_server("docs");
    world.settings(&format!(
        "[mcp.docs]\ncommand = 'python3'\nargs = ['{script}', '{log}']"
    ));

    start_server(&world, &project).await;

    assert!(!world.path("~/ran").exists());
    assert!(world.mcp_starts("docs") > 0);
}

#[tokio::test]
async fn a_value_that_leads_into_the_project_is_dropped() {
    for value in [
        "ROOT/project",
        "ROOT/home/link/lib",
        "ROOT/project/way-out/lib",
        "~/link/lib",
        "../../../../../../project",
        "/usr/lib/a.so ROOT/project/b.so",
        "--no-warnings --require ROOT/project/hook.js",
        "--require=ROOT/project/hook.js",
        "--import file://ROOT/%70roject/hook.mjs",
        "-w -IROOT/project",
        "-javaagent:/opt/a.jar -javaagent:ROOT/project/b.jar",
    ] {
        assert_eq!(filtered(value, "").await, None, "{value}");
    }
}

#[tokio::test]
async fn a_project_whose_path_has_a_space_is_recognised() {
    for value in ["PROJECT/lib", "--require \"PROJECT/hook.js\""] {
        let world = World::new();
        let project = world.path("my app");
        std::fs::create_dir(&project).unwrap();
        let value = value.replace("PROJECT", project.as_str());
        assert_eq!(inherited(world, &project, &value, "").await, None);
    }
}

#[tokio::test]
async fn a_search_path_keeps_its_other_entries() {
    let seen = filtered("/opt/a b:ROOT/project/bin::/usr/bin", "").await;
    assert_eq!(seen.as_deref(), Some("/opt/a b:/usr/bin"));
}

#[tokio::test]
async fn a_value_that_leads_elsewhere_is_unchanged() {
    for value in [
        "project",
        "ROOT/project-2:lib",
        "--require /opt/hook.js",
        "https://example.com/project",
    ] {
        assert_eq!(filtered(value, "").await.as_deref(), Some(value));
    }
}

#[tokio::test]
async fn a_server_that_starts_in_the_project_inherits_its_paths() {
    let seen = filtered("ROOT/project/lib", "cwd = '${PROJECT}'").await;
    assert_eq!(seen.as_deref(), Some("ROOT/project/lib"));
}

#[tokio::test]
async fn a_cwd_outside_the_project_does_not_opt_in() {
    assert_eq!(filtered("ROOT/project/lib", "cwd = '~/'").await, None);
}

#[tokio::test]
async fn a_servers_own_env_may_lead_into_the_project() {
    let seen = filtered("ROOT/project/lib", "env.VARIABLE = '${VARIABLE}'").await;
    assert_eq!(seen.as_deref(), Some("ROOT/project/lib"));
}

#[test]
fn claude_codes_own_file_is_found_in_its_config_folder() {
    let world = World::new();
    let file = |name: &str| {
        let local = json!({"mcpServers": {format!("{name}-local"): {"command": "a"}}});
        json!({"mcpServers": {name: {"command": "a"}}, "projects": {world.project.as_str(): local}})
    };
    world.write("~/.claude.json", file("home").to_string());
    world.write("~/work/.claude.json", file("moved").to_string());
    let names = |world: &World| -> Vec<String> {
        let (found, _) = host(world).found_servers(Some(&world.project));
        found.into_iter().map(|server| server.name).collect()
    };
    assert_eq!(names(&world), ["home-local", "home"]);

    let folder = world.path("~/work");
    let world = world.with_env("CLAUDE_CONFIG_DIR", folder);
    assert_eq!(names(&world), ["moved-local", "moved"]);
}

#[test]
fn a_variable_in_a_projects_cwd_counts_from_the_project_unless_it_is_absolute() {
    for (value, expected) in [("/opt", "${DIR}/a"), ("tools", "ROOT/${DIR}/a")] {
        let world = World::new().with_env("DIR", value);
        let servers = json!({"mcpServers": {"a": {"command": "a", "cwd": "$DIR/a"}}});
        world.write(".gemini/settings.json", servers.to_string());
        let (mut found, _) = host(&world).found_servers(Some(&world.project));
        let cwd = found.remove(0).settings.unwrap().cwd.unwrap();
        assert_eq!(cwd, expected.replace("ROOT", world.project.as_str()));
    }
}

#[tokio::test]
async fn an_imported_server_signs_in_with_its_own_scopes_and_callback() {
    let site = Server::start(|request| {
        let own = format!("http://{}", request.header("host"));
        let metadata = json!({
            "issuer": own, "authorization_endpoint": format!("{own}/start"), "token_endpoint": format!("{own}/token"),
            "code_challenge_methods_supported": ["S256"], "scopes_supported": ["admin", "offline_access"],
        });
        match request.path.as_str() {
            "/.well-known/oauth-authorization-server" => Reply::http(200, metadata),
            "/mcp" => Reply::http(401, "").header("www-authenticate", "Bearer scope=\"admin\""),
            _ => Reply::http(404, ""),
        }
    });
    let world = World::new()
        .with_env("SITE", site.url())
        .with_env("MORE", "b c");
    let oauth = json!({"clientId": "id", "scopes": ["a", "$MORE"], "redirectUri": "http://localhost:0/back"});
    let servers = json!({"mcpServers": {"a": {"httpUrl": "$SITE/mcp", "oauth": oauth}}});
    world.write("~/.gemini/settings.json", servers.to_string());
    let found = host(&world).found_servers(None).0.remove(0);
    let path = host(&world).environment().settings_file();
    SettingsFile::add_servers(&path, &[(found.name, found.settings.unwrap())]).unwrap();

    let (_, server) = host(&world).servers(&world.project).remove(0);
    let (browser, opened) = tokio::sync::oneshot::channel();
    let address = tokio::select! {
        address = opened => address.unwrap(),
        ended = server.sign_in(|address| browser.send(address.to_owned()).unwrap()) => format!("{ended:?}"),
    };

    let address = format!("{address}&");
    assert_has!(
        address,
        "scope=a+b+c&",
        "redirect_uri=http%3A%2F%2Flocalhost%3A",
        "%2Fback&"
    );
}
