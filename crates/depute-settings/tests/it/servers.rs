use depute_settings::{
    ImportError, InvalidServer, ServerDialect, ServerSettings, Settings, SettingsFile,
};
use depute_testkit::{World, assert_has};
use serde_json::{Value, json};

fn import(entry: Value) -> Result<ServerSettings, ImportError> {
    import_from(ServerDialect::Unknown, entry)
}

/// Imports an entry for a user whose only variable is `SET`.
fn import_from(dialect: ServerDialect, entry: Value) -> Result<ServerSettings, ImportError> {
    let world = World::new();
    let path = world.write("mcp.json", json!({"servers": {"a": entry}}).to_string());
    let mut found = dialect
        .servers_in(&path, &["/servers"], &|name| name == "SET")
        .unwrap();
    let (_, server) = found.remove(0);
    server
}

#[test]
fn an_entry_that_cannot_be_imported_says_why() {
    for (entry, expected) in [
        (
            json!({"type": "sse", "url": "http://a"}),
            ImportError::UnsupportedTransport("sse".into()),
        ),
        (
            json!({"command": "a", "args": "b"}),
            ImportError::ArgumentsNotAList,
        ),
        (
            json!({"command": "${input:a}"}),
            ImportError::PromptsForInput,
        ),
        (json!({}), InvalidServer::CommandOrUrl.into()),
        (json!({"url": "ftp://a"}), InvalidServer::UrlScheme.into()),
    ] {
        assert_eq!(import(entry), Err(expected));
    }
}

#[test]
fn only_a_whole_gemini_variable_gets_braces() {
    for (written, expected) in [
        ("$TOKEN", "${TOKEN}"),
        ("Bearer $TOKEN", "Bearer ${TOKEN}"),
        ("pa$SWORD", "pa$SWORD"),
    ] {
        let server = import(json!({"url": "http://a", "headers": {"K": written}})).unwrap();
        assert_eq!(server.headers["K"].expose(), expected);
    }
}

#[test]
fn added_servers_load_unchanged() {
    let text = "
        [mcp.program]
        command = 'a'
        args = ['b']
        env = { C = 'd' }
        cwd = 'e'
        always = true
        timeout = 5

        [mcp.remote]
        url = 'http://a'
        headers = { B = 'c' }
        client_id = 'd'
        client_secret = 'e'
        client_metadata_url = 'http://f'
        callback_port = 8

        [mcp.pinned]
        url = 'http://a'
        scopes = ['b', 'c']
        callback_url = 'http://localhost:8/d'
    ";
    let world = World::new();
    let path = world.path("settings.toml");
    let expected = Settings::parse(text, &path).unwrap().mcp;
    let servers: Vec<_> = expected.clone().into_iter().collect();

    SettingsFile::add_servers(&path, &servers).unwrap();

    assert_eq!(Settings::load(&path).unwrap().mcp, expected);
}

#[test]
fn each_programs_sign_in_is_carried_over() {
    for (dialect, mut entry, callback_url) in [
        (
            ServerDialect::ClaudeCode,
            json!({"oauth": {"clientId": "id", "scopes": "a:read  b", "callbackPort": 8123}}),
            "http://localhost:8123/callback",
        ),
        (
            ServerDialect::GeminiCli,
            json!({"oauth": {"enabled": true, "clientId": "id", "scopes": ["a:read", "b"], "redirectUri": "http://localhost:9/c"}}),
            "http://localhost:9/c",
        ),
        (
            ServerDialect::Cursor,
            json!({"auth": {"CLIENT_ID": "id", "scopes": ["a:read", "b"]}}),
            "http://localhost:8787/callback",
        ),
    ] {
        entry["url"] = "http://a".into();
        let expected = ServerSettings {
            url: Some("http://a".into()),
            client_id: Some("id".into()),
            scopes: Some(vec!["a:read".into(), "b".into()]),
            callback_url: Some(callback_url.into()),
            ..ServerSettings::default()
        };
        assert_eq!(import_from(dialect, entry), Ok(expected));
    }
}

#[test]
fn a_clients_secret_is_carried_over() {
    for (section, key) in [("oauth", "clientSecret"), ("auth", "CLIENT_SECRET")] {
        let server = import(json!({"url": "http://a", section: {key: "decoy"}})).unwrap();
        assert_eq!(server.client_secret.unwrap().expose(), "decoy");
    }
}

#[test]
fn a_timeout_is_rounded_up_to_seconds() {
    for (milliseconds, seconds) in [(1000, 1), (1001, 2), (600_000, 600), (u64::MAX, u32::MAX)] {
        let server = import(json!({"command": "a", "timeout": milliseconds})).unwrap();
        assert_eq!(server.timeout.unwrap().get(), seconds);
    }
}

#[test]
fn a_key_that_cannot_be_honoured_refuses_the_entry_by_its_name() {
    for (key, value) in [
        ("headersHelper", json!("./headers.sh")),
        ("trust", json!(true)),
        ("disabled", json!(true)),
        ("includeTools", json!([])),
        ("envFile", json!(".env")),
        ("sandboxEnabled", json!(true)),
        ("authProviderType", json!("google_credentials")),
        ("neverHeardOf", json!(false)),
        ("oauth", json!(false)),
        ("oauth.neverHeardOf", json!(1)),
        ("oauth.authServerMetadataUrl", json!("https://b")),
        ("oauth.authorizationUrl", json!("https://b")),
        ("oauth.tokenUrl", json!("https://b")),
        ("oauth.audiences", json!(["b"])),
        ("oauth.scopes", json!([])),
        ("oauth.scopes", json!(" ")),
        ("auth.scopes", json!(["a", 1])),
        ("oauth.callbackPort", json!(70_000)),
        ("oauth.redirectUri", json!("http://localhost.invalid/c")),
        ("oauth.clientId", json!({})),
        ("timeout", json!(60)),
        ("timeout", json!("soon")),
        ("headers", json!(["A: b"])),
        ("httpUrl", json!("http://b")),
        ("env", json!({"A": "b"})),
        ("env.A", Value::Null),
    ] {
        let mut entry = json!({"url": "http://a"});
        match key.split_once('.') {
            Some((section, inner)) => entry[section][inner] = value,
            None => entry[key] = value,
        }
        assert_has!(import(entry).unwrap_err().to_string(), format!("`{key}`"));
    }
}

#[test]
fn a_key_that_changes_nothing_is_accepted() {
    let entry = json!({
        "type": "stdio", "command": "a", "description": "b", "trust": false, "excludeTools": [], "tools": ["*"],
        "oauth": {}, "envFile": null,
    });
    assert_eq!(import(entry), import(json!({"command": "a"})));
}

#[test]
fn gemini_variables_get_braces_in_every_string() {
    let import = |entry| import_from(ServerDialect::GeminiCli, entry).unwrap();
    for (written, expected) in [
        ("--root=$DIR/$sub_1.é", "--root=${DIR}/${sub_1}.é"),
        ("$A$B ${C} ${D:-$E}", "${A}${B} ${C} ${D:-$E}"),
        ("v$SET", "v${SET}"),
        ("pa$SWORD", "pa$SWORD"),
        ("$1 $é $", "$1 $é $"),
    ] {
        assert_eq!(
            import(json!({"command": "a", "args": [written]})).args,
            [expected]
        );
    }
    for entry in [
        json!({"command": "@/a", "cwd": "@/b", "env": {"C": "d:@"}}),
        json!({"httpUrl": "@/a", "headers": {"B": "Token @"}, "oauth": {"clientSecret": "@", "scopes": ["@"]}}),
    ] {
        let with = |variable| entry.to_string().replace('@', variable).parse().unwrap();
        assert_eq!(import(with("$NAME")), import(with("${NAME}")));
    }
}

#[test]
fn another_programs_dollar_sign_is_no_variable() {
    let entry = json!({"command": "sh", "args": ["-c", "echo $A"]});
    let server = import_from(ServerDialect::ClaudeCode, entry).unwrap();
    assert_eq!(server.args[1], "echo $A");
}

#[test]
fn a_variable_called_project_is_not_taken_for_the_folder() {
    let entry = json!({"command": "a", "args": ["$PROJECT"]});
    assert_eq!(
        import_from(ServerDialect::GeminiCli, entry),
        Err(ImportError::ProjectVariable)
    );
    assert!(import(json!({"command": "a", "cwd": "${PROJECT}"})).is_ok());
}

#[test]
fn sign_in_settings_that_cannot_work_are_invalid() {
    for (keys, expected) in [
        (
            "command = 'a', scopes = ['b']",
            InvalidServer::SignInWithoutUrl,
        ),
        ("url = 'http://a', scopes = []", InvalidServer::NoScopes),
        (
            "url = 'http://a', callback_url = 'http://b'",
            InvalidServer::CallbackNotLoopback,
        ),
        (
            "url = 'http://a', callback_url = 'http://localhost', callback_port = 8",
            InvalidServer::TwoCallbacks,
        ),
    ] {
        let settings = Settings::parse(&format!("mcp.a = {{ {keys} }}"), "settings.toml".into());
        assert_eq!(settings.unwrap().mcp["a"].validate("a"), Err(expected));
    }
}
