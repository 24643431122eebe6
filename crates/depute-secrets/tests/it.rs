//! Every secret here is a decoy. In a table of forms, `@` stands for the secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_secrets::{Masker, SecretFiles, mask_in};
use depute_testkit::World;
use proptest::prelude::*;

const SECRET: &str = "Dec0y-9fK2mQ7xLp4Zr8Vt1Bn";

fn masker_with_variable(name: &str, value: &str) -> Masker {
    let masker = Masker::default();
    masker.learn_variable(name, value);
    masker
}

fn masker_with_env_file(text: &str) -> Masker {
    let masker = Masker::default();
    masker.learn_env_file(text);
    masker
}

fn masker_for_project(world: &World) -> Masker {
    let masker = Masker::default();
    SecretFiles::new(&world.project).teach(&masker, false);
    masker
}

/// The lines of a private key, with its header and footer. No two are the same.
fn key_block() -> Vec<String> {
    let bytes: Vec<u8> = (0..160_u32).map(|n| (n * n + 7 * n) as u8).collect();
    let marker = |word| format!("-----{word} RSA PRIVATE KEY-----");
    let mut lines = vec![marker("BEGIN")];
    // Each 48 bytes make a line of 64 characters.
    lines.extend(bytes.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)));
    lines.push(marker("END"));
    lines
}

#[test]
fn a_variable_is_secret_by_its_name_its_shape_or_a_password_in_it() {
    for (name, value, is_secret) in [
        ("PGPASSWORD", "hunter2", true),
        ("npm_config__auth", SECRET, true),
        ("OPENAI", "sk-decoy0123456789abcdefgh", true),
        ("DATABASE_URL", "postgres://app:hunter2@db/x", true),
        (
            "HOOK",
            "https://example.com/a?access_token=abcdefgh12",
            true,
        ),
        ("_auth", "Spring!rain-horse", true),
        ("_PWD", "Spring!rain-horse", true),
        ("SSHPASS", "hunter2", true),
        ("smtpPass", "hunter2", true),
        ("BW_SESSION", SECRET, true),
        ("MAVEN_OPTS", "-Xmx1g -Dhttps.proxyPassword=hunter2", true),
        ("OTEL_HEADERS", "Authorization=Bearer hunter2,a=b", true),
        (
            "DOCKER_CONFIG_TEXT",
            r#"{"auths": {"a": {"auth": "aHVudGVyMg=="}}}"#,
            true,
        ),
        ("GIT_ASKPASS", "helper", false),
        ("PATH", "/usr/bin:/opt/homebrew/opt/node@20/bin", false),
        ("IMAGE", "node:20@sha256:0123", false),
        ("SITE", "http://localhost:3000/@me", false),
        ("DATABASE_URL", "postgres://db/x?sslmode=require", false),
        (
            "GITHUB_SHA",
            "0123456789abcdef0123456789abcdef01234567",
            false,
        ),
        ("SSH_AUTH_SOCK", "/run/agent", false),
        ("GIT_CONFIG_KEY_0", "safe.directory", false),
        ("MAX_TOKENS", "4096", false),
        ("USE_TOKEN", "true", false),
        ("NEXT_PUBLIC_KEY", SECRET, false),
    ] {
        assert_eq!(
            Masker::default().learn_variable(name, value),
            is_secret,
            "{name}={value}"
        );
    }
}

#[test]
fn a_short_or_plain_value_is_masked_only_after_its_name() {
    let masker = masker_with_variable("DB_PASSWORD", "postgres");
    assert_eq!(masker.mask("image: postgres"), "image: postgres");
    for form in [
        "DB_PASSWORD=@",
        "DB_PASSWORD = '@'",
        r#""DB_PASSWORD": "@""#,
    ] {
        assert_eq!(
            masker.mask(&form.replace('@', "postgres")),
            form.replace('@', "[hidden: DB_PASSWORD]")
        );
    }
}

#[test]
fn a_env_file_keeps_its_names_and_harmless_values_however_it_is_written() {
    let harmless = "PORT=3000\nNODE_ENV=production\nAPI_KEY=your-key-here\nAPI_URL=https://d1a2b3c4e5f6g7h8i9.example.com/v1\n\
        TENANT_ID=0123456789abcdef0123\n";
    for line in [
        "STRIPE_KEY=@",
        "export STRIPE_KEY = \"@\"  # live",
        "STRIPE_KEY='@'\r",
        "# STRIPE_KEY=@",
        "STRIPE_KEY: @",
        "STRIPE_KEY=“@”",
        "STRIPE_KEY=\"first line\n@\"",
        "STRIPE=@",
        "A=Password=@;Server=db",
        "A=Driver={ODBC}; Pwd = {@}",
        "A=cache:6380,password=@,ssl=True",
        "RPC_URL=https://rpc.example.com/v2/@",
    ] {
        let masker =
            masker_with_env_file(&format!("{harmless}{}\nLAST=1", line.replace('@', SECRET)));
        let masked = masker.mask(SECRET);
        assert_eq!(mask_in(&masked), Some(&*masked), "{line}");
        assert_eq!(masker.mask(harmless), harmless);
    }
}

#[test]
fn passwords_in_addresses_are_masked_without_being_learned() {
    let masker = Masker::default();
    for form in [
        "redis://:@@cache:6379",
        "url = \"https://me:@@example.com/a.git\"",
        "jdbc:postgresql://db/x?user=app&password=@&ssl=true",
        "Server=db;User Id=sa;Password=@;",
        "host=db user=app password=@ dbname=x",
        "\"Password=@;Server=db\"",
        "Server=db; Password = '@';",
    ] {
        let filled = |with| form.replacen('@', with, 1);
        assert_eq!(
            masker.mask(&filled("p4ss!word")),
            filled("[hidden: password]")
        );
    }
}

#[test]
fn code_and_placeholders_that_look_like_addresses_are_left_alone() {
    let masker = Masker::default();
    for code in [
        "postgres://user:password@localhost/db",
        "postgres://postgres:postgres@localhost",
        "f\"postgres://{user}:{secret}@{host}\"",
        "https://x:${TOKEN}@example.com",
        "connect(host=host, password=given)",
        "https://example.com:443?to=a@b.c",
        "    password=cfg.pw, database=d)",
        "password = read(\"https://example.com\")",
        "http://localhost:3000/@me and ssh://git@example.com",
        "if (a) {b();password=next}",
    ] {
        assert_eq!(masker.mask(code), code);
    }
}

#[test]
fn a_private_key_is_masked_numbered_escaped_or_from_either_end() {
    let masker = Masker::default();
    let lines = key_block();
    let numbered: String = lines
        .iter()
        .enumerate()
        .map(|(number, line)| format!("{number}\t{line}\n"))
        .collect();
    for text in [
        lines.join("\n"),
        lines.join("\r\n"),
        lines.join("\\n"),
        numbered,
        lines[..3].join("\n"),
        lines[2..].join("\n"),
    ] {
        let masked = masker.mask(&text);
        assert!(
            lines[1..lines.len() - 1]
                .iter()
                .all(|line| !masked.contains(&line[..20])),
            "{masked}"
        );
        assert_eq!(masked.lines().count(), text.lines().count());
    }
}

#[test]
fn a_certificate_is_not_masked() {
    let certificate = key_block()
        .join("\n")
        .replace("RSA PRIVATE KEY", "CERTIFICATE")
        + "\nno PRIVATE KEY here";
    assert_eq!(Masker::default().mask(&certificate), certificate);
}

#[test]
fn gits_credentials_are_learned_and_its_other_settings_are_not() {
    let header = BASE64_STANDARD.encode(format!("x-access-token:{SECRET}"));
    for text in [
        format!("[http \"https://example.com/\"]\n\textraheader = AUTHORIZATION: basic {header}\n"),
        format!("[url \"https://me:{SECRET}@example.com/\"]\n\tinsteadOf = https://example.com/\n"),
        format!("[github]\n\ttoken = {SECRET}\n"),
    ] {
        let masker = Masker::default();
        let harmless = "[user]\n\temail = someone@example.com\n\tsigningkey = 0123456789ABCDEF\n";
        masker.learn_git_file(&format!("{harmless}{text}"));
        assert!(
            !masker
                .mask(&format!("{SECRET} {header}"))
                .contains(&SECRET[5..20]),
            "{text}"
        );
        assert!(!masker.mask(&text).contains(&header));
        assert_eq!(masker.mask(harmless), harmless);
    }
}

#[test]
fn a_env_file_in_a_subfolder_is_learned_even_in_utf16() {
    let world = World::new();
    let text = "\u{feff}A_TOKEN=first-0123456789\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("apps/api/.env.local", utf16);
    assert_eq!(
        masker_for_project(&world).mask("first-0123456789"),
        "[hidden: A_TOKEN]"
    );
}

#[test]
fn an_example_of_a_env_file_is_not_learned() {
    let world = World::new();
    world.write(".env.example", "B_TOKEN=sample-0123456789");
    assert_eq!(
        masker_for_project(&world).mask("sample-0123456789"),
        "sample-0123456789"
    );
}

#[test]
fn one_line_of_a_projects_key_file_is_masked_alone() {
    let world = World::new();
    let lines = key_block();
    world.write("deploy.pem", lines.join("\n"));
    assert_eq!(
        masker_for_project(&world).mask(&lines[2]),
        "[hidden: private key]"
    );
}

#[test]
fn a_file_that_appears_later_is_learned_once_it_is_named() {
    let world = World::new();
    let masker = Masker::default();
    let files = SecretFiles::new(&world.project);
    files.teach(&masker, false);
    assert_eq!(masker.mask("later-0123456789"), "later-0123456789");

    world.write("new/prod.env", "C_TOKEN=later-0123456789");
    files.add_named_in("cat new/prod.env", &world.project);
    files.teach(&masker, false);
    assert_eq!(masker.mask("later-0123456789"), "[hidden: C_TOKEN]");
}

#[test]
fn an_earlier_value_in_a_diff_of_a_env_file_is_learned() {
    let masker = Masker::default();
    let diff = format!(
        "--- a/.env\n+++ /dev/null\n-A_KEY={SECRET}\n--- a/.env.example\n+++ b/.env.example\n+B_KEY=shown-1234\n"
    );
    masker.learn_from_diffs(&diff);
    assert_eq!(masker.mask(&diff), diff.replace(SECRET, "[hidden: A_KEY]"));
}

#[test]
fn a_password_that_looks_odd_is_learned() {
    for (line, secret) in [
        ("DB_PASSWORD=@", "$uperSecretPass"),
        ("DB_PASSWORD=@", "{k9Lm2-Qz7!vB"),
        ("DB_PASSWORD=@", "YourMomLovesCats!"),
        ("A=app:@%tcp(db:3306)/x", "Gopher5ecret"),
        ("A=jdbc:oracle:thin:scott/@%db:1521/x", "Tig3rTig3r"),
        ("A=postgres://app:@%db/x", "ab/Cd3fGh9kQ"),
    ] {
        let masker = masker_with_env_file(&line.replace('@', secret).replace('%', "@"));
        assert!(mask_in(&masker.mask(secret)).is_some(), "{secret}");
    }
}

#[test]
fn a_plain_word_under_an_ambiguous_name_is_not_masked_elsewhere() {
    let masker = masker_with_env_file("SORT_KEY=customer_id");
    assert_eq!(masker.mask("order by customer_id"), "order by customer_id");
}

#[test]
fn a_percent_encoded_password_is_learned_decoded_too() {
    let masker = masker_with_variable("DATABASE_URL", "postgres://app:de+c0y%2Fword@db/x");
    assert_eq!(masker.mask("de+c0y/word"), "[hidden: DATABASE_URL]");
}

#[test]
fn an_earlier_revision_of_a_env_file_is_learned() {
    for text in [
        format!("git show HEAD~:.env\nA_KEY={SECRET}\n"),
        format!("git grep A\nHEAD~:app/.env:A_KEY={SECRET}\n"),
    ] {
        let masker = Masker::default();
        masker.learn_from_revisions(&text);
        assert_eq!(masker.mask(SECRET), "[hidden: A_KEY]");
    }
}

#[test]
fn a_token_in_another_tools_server_settings_is_learned() {
    let world = World::new();
    world.write(
        ".mcp.json",
        format!(
            r#"{{"mcpServers": {{"a": {{"headers": {{"Authorization": "Bearer {SECRET}"}}}}}}}}"#
        ),
    );
    assert_eq!(
        masker_for_project(&world).mask(SECRET),
        "[hidden: AUTHORIZATION]"
    );
}

#[test]
fn a_mask_is_told_from_code_that_looks_like_one() {
    assert_eq!(
        mask_in("a [hidden: true] b [hidden: MY_KEY] c"),
        Some("[hidden: MY_KEY]")
    );
    assert_eq!(
        mask_in("x[hidden: private key]"),
        Some("[hidden: private key]")
    );
    assert_eq!(mask_in("[hidden: true] [hidden: "), None);
}

#[test]
fn a_token_of_a_well_known_shape_is_masked_without_being_learned() {
    let masker = Masker::default();
    let body = "Dec0y9fK2mQ7xLp4Zr8Vt1BnDec0y9fK2mQ7";
    for token in [
        format!("ghp_{body}"),
        format!("npm_{body}"),
        format!("sk-ant-api03-{body}"),
        format!("glpat-{}", "Dec0y-9fK2mQ_7xLp4Zr"),
        format!("AKIA{}", "DECOYQWERTZUIOPL"),
        format!("SG.{body}.{body}"),
        format!("eyJ{body}.eyJ{body}.{body}"),
    ] {
        for form in ["@", "TOKEN = \"@\"", "-@", "Use @.", "a\\n@", "to%3D@&a"] {
            let masked = masker.mask(&form.replace('@', &token)).into_owned();
            assert_eq!(
                masked,
                form.replace('@', "[hidden: access token]"),
                "{token}"
            );
            assert!(mask_in(&masked).is_some());
        }
    }
}

#[test]
fn placeholders_and_names_that_start_like_tokens_are_left_alone() {
    let masker = Masker::default();
    for text in [
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "ghp_a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0",
        "ghp_YOUR_TOKEN_GOES_HERE_1234567890123456",
        "AKIAIOSFODNN7EXAMPLE",
        "npm_config_python3_executable",
        "hf_T5ForConditionalGeneration",
        "sk-ecdsa-sha2-nistp256@openssh.com",
        "task-0123456789abcdef0123",
        "base64,eyJ2ZXJzaW9uIjozLCJzb3VyY2VzIjpbXX0=",
    ] {
        assert_eq!(masker.mask(text), text);
    }
}

#[test]
fn the_credentials_in_a_projects_login_files_are_learned() {
    for (file, form, label) in [
        (
            ".npmrc",
            "//npm.example.com:8443/:_authToken=@",
            "AUTHTOKEN",
        ),
        ("web/.npmrc", "save-exact=true\n_auth = \"@\"", "AUTH"),
        (".npmrc", "//npm.example.com/:_password=@", "PASSWORD"),
        (
            ".pypirc",
            "[pypi]\nusername = __token__\npassword: @",
            "PASSWORD",
        ),
        (
            ".netrc",
            "machine example.com login me password @",
            "PASSWORD",
        ),
        (
            ".netrc",
            "machine example.com\n\tpassword \"@\"\n",
            "PASSWORD",
        ),
    ] {
        for secret in [SECRET, "hunter2"] {
            let world = World::new();
            let text = form.replace('@', secret);
            world.write(file, &text);
            let expected = form.replace('@', &format!("[hidden: {label}]"));
            assert_eq!(masker_for_project(&world).mask(&text), expected);
        }
    }
}

#[test]
fn a_placeholder_in_a_login_file_is_not_learned() {
    let world = World::new();
    let text = "//registry.npmjs.org/:_authToken=${NPM_TOKEN}\nalways-auth=true\n";
    world.write(".npmrc", text);
    assert_eq!(masker_for_project(&world).mask(text), text);
}

#[test]
fn a_secret_is_masked_in_base64_wherever_a_line_ends() {
    let secret = "Dec0y-h0rse#batt";
    let masker = masker_with_variable("DB_PASSWORD", secret);
    let without_masks = |text: &str| text.replace("[hidden: DB_PASSWORD]", "");
    for (width, separator) in [(76, "\n"), (64, "\r\n"), (60, "\n7\t")] {
        for offset in 0..120 {
            let encoded = BASE64_STANDARD.encode(format!("{}{secret}\n", "#".repeat(offset)));
            let lines = encoded.as_bytes().chunks(width);
            let lines: Vec<_> = lines.map(String::from_utf8_lossy).collect();
            let wrapped = lines.join(separator);
            let masked = masker.mask(&wrapped);
            assert_eq!(masked.lines().count(), lines.len());
            // As little shows as without the wrapping.
            assert_eq!(
                without_masks(&masked).replace(separator, ""),
                without_masks(&masker.mask(&encoded)),
                "{masked}"
            );
        }
    }
}

proptest! {
    #[test]
    fn no_long_part_or_encoding_of_a_secret_gets_through(
        secret in "[A-Za-z0-9+/]{24,80}", before in "\\PC{0,9}", after in "\\PC{0,9}", start in 0..20_usize, length in 24..80_usize,
    ) {
        let masker = masker_with_variable("A_TOKEN", &secret);
        let text = format!("{before}{secret}{after}");
        let part = &secret[start.min(secret.len() - 24)..];
        let in_url: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        for shown in [text.clone(), part[..length.min(part.len())].into(), BASE64_STANDARD.encode(&text), in_url] {
            let masked = masker.mask(&shown);
            prop_assert!(masked.contains("[hidden: A_TOKEN]"), "{masked}");
            prop_assert!(shown.len() + "[hidden: A_TOKEN]".len() >= masked.len() + 24, "{masked}");
        }
    }

    #[test]
    fn any_text_can_be_learned_and_masked(text in "(\\PC|[=:@;'\"\n\\\\]|://|password=|A_KEY=|-----|PRIVATE KEY|ghp_|eyJ|\\[hidden: ){0,40}") {
        let masker = Masker::default();
        masker.learn_env_file(&text);
        masker.learn_git_file(&text);
        masker.learn_private_keys(&text);
        let masked = masker.mask(&text);
        prop_assert!(masked == text || mask_in(&masked).is_some());
    }
}

#[test]
fn a_numbered_name_and_a_value_in_json_are_still_secrets() {
    let masker = masker_with_env_file(
        "DB_PASSWORD2=Summer2024!x\n\
         DB_PWD_2=Winter!rain-horse\n\
         DB_PASSWORD_USER1=Autumn!rain-horse\n\
         API_KEY2=a1b2c3d4e5f6\n\
         DB_CREDENTIALS={\"username\":\"app\",\"password\":\"Zq8vLm2Xw9TkPa41\"}\n\
         CONFIG='{\"client_secret\" : \"4fT9qLm2Xw9TkPb77\"}'\n\
         FALLBACK_TOKEN=${OTHER_TOKEN:-unset}\n",
    );
    for secret in [
        "Summer2024!x",
        "Winter!rain-horse",
        "Autumn!rain-horse",
        "a1b2c3d4e5f6",
        "Zq8vLm2Xw9TkPa41",
        "4fT9qLm2Xw9TkPb77",
    ] {
        assert!(!masker.mask(secret).contains(secret), "{secret}");
    }
    assert_eq!(
        masker.mask("${OTHER_TOKEN:-unset}"),
        "${OTHER_TOKEN:-unset}"
    );
}

#[test]
fn the_usual_files_of_credentials_are_learned_and_their_other_values_stay() {
    const KEY: &str = "3f2c9a7e5b1d48c6a0e7f9b2d4c68a15";
    for (path, form) in [
        (".pgpass", "db.example:5432:shop:app:@\r\n"),
        (".pgpass", "\\:\\:1:5432:*:app:@"),
        (
            ".aws/credentials",
            "[default]\nregion = eu-west-1\naws_secret_access_key = @",
        ),
        (
            ".docker/config.json",
            r#"{"auths": {"a.example": {"auth": "@"}}}"#,
        ),
        (
            ".yarnrc.yml",
            "nodeLinker: node-modules\nnpmAuthToken: \"@\"",
        ),
        (
            "infra/prod.auto.tfvars",
            "ami = \"ami-0c55b159cbfafe1f0a9\"\ndb_password = \"@\"",
        ),
        (
            ".streamlit/secrets.toml",
            "[db]\nport = 5432\nsigning_key = \"@\"",
        ),
        ("config/secrets.yaml", "production:\n  secret_key_base: @"),
        (
            "credentials.json",
            r#"{"client_id": "shop", "client_secret": "@"}"#,
        ),
        ("config/master.key", "@\n"),
        ("a.tfvars", "db = { user = \"app\", password = \"@\" }"),
        ("a.tfvars.json", r#"{"api_key": "@"}"#),
        ("secrets.yml", "\"password\": '@'"),
        (
            "secrets.yml",
            "db:\n  password: |-\n    @\n  host: db-1.internal",
        ),
        ("secrets.yml", "note: >\n  a\ntoken: >\r\n\r\n  @\r\n"),
        (
            "a.tfvars",
            "token = <<-EOT\n@\nEOT\nami = <<EOT\nami-0c55b159cbfafe1f0a9\nEOT",
        ),
        ("secrets.toml", "note = '''\na'''\napi_key = '''\n@'''"),
        (
            "terraform.tfstate",
            r#"{"kms_key_id": "0c55b159cbfafe1f0a9", "password": "@"}"#,
        ),
    ] {
        let world = World::new();
        let text = form.replace('@', KEY);
        world.write(path, &text);
        let masker = masker_for_project(&world);
        let mask = masker.mask(KEY);
        assert!(mask.starts_with("[hidden: "), "{path}");
        assert_eq!(masker.mask(&text), form.replace('@', &mask), "{path}");
    }
}

#[test]
fn a_secret_that_a_person_chose_is_learned_from_settings_and_configuration() {
    for (path, form, secret) in [
        ("secrets.yaml", "jwt_secret: \"@\"", "S3cr3t!2024"),
        ("secrets.toml", "SECRET_KEY = '@'", "k#(f+x_q-r^w)m=z*e&y"),
        ("a.tfvars", "api_key = \"@\"", "a1b2c3d4e5f6"),
        ("a.tfvars", "db_password_prod = \"@\"", "Summer2024"),
        ("secrets.yaml", "PGPASSWORD: @", "hunter2"),
        ("secrets.yaml", "password2: @", "correct-horse"),
        ("secrets.yaml", "Authorization: 'Bearer @'", "q8Zr7k2Lm9xT"),
        ("secrets.yaml", "password: '@'", "correct horse battery"),
        ("secrets.yaml", "password: '@'", "Xk9{mPq2vLw"),
        ("database.yml", "password: @", "Xk9,mPq2vLw"),
        ("database.yml", "password: @", "Welcome_2024"),
        ("compose.yaml", "- 'JWT_SECRET=@'", "Hh4x9Lq2Zr7b"),
        ("compose.yaml", "A: ${REDIS_PASSWORD:-@}", "Zq8rT2mPx7Lw"),
        ("a.tfstate", r#""text": "{\"password\":\"@\"}""#, "Qb7Nx2Lq"),
        (
            "secrets.yaml",
            "DATABASE_URL: @",
            "cG9zdGdyZXM6Ly9hcHA6aHVudGVyMjJAZGIvc2hvcA==",
        ),
        (
            "docker-compose.prod.yml",
            "  - DB_PASSWORD=@",
            "Summer2024!",
        ),
        (
            "application-prod.properties",
            "spring.datasource.password=@",
            "Summer2024!",
        ),
        (
            "appsettings.Development.json",
            r#"{"ApiKey": "@"}"#,
            "a1b2c3d4e5f6",
        ),
    ] {
        let world = World::new();
        let text = form.replace('@', secret);
        world.write(path, &text);
        let masker = masker_for_project(&world);
        let masked = masker.mask(&text);
        let (before, after) = form.split_once('@').unwrap();
        assert!(
            masked.starts_with(&format!("{before}[hidden: ")),
            "{masked}"
        );
        assert!(masked.ends_with(&format!("]{after}")), "{masked}");
    }
}

#[test]
fn a_file_that_only_refers_to_secrets_hides_nothing() {
    for (path, text) in [
        (
            "compose.yaml",
            "POSTGRES_PASSWORD: postgres\nAPI_KEY: ${API_KEY}",
        ),
        (
            "compose.yaml",
            "- 'POSTGRES_PASSWORD=postgres'\n- A=${DB_PASSWORD:?required}",
        ),
        (
            "compose.yaml",
            "A: ${ADMIN_PASSWORD:-$DB_PASSWORD}\nimage: vault-secret:1.2-alpine3",
        ),
        (
            "appsettings.json",
            r#"{"PartitionKey": "TenantId", "Key": "main.3f2a9c1b.js"}"#,
        ),
        (
            "application.yml",
            "key-alias: http2-alias\ntoken: \"getHeader('X-api-key')\"",
        ),
        (
            "application.yml",
            "key: |\n  -----BEGIN PUBLIC KEY-----\n  MIIBIjANBgkqhkiG9w0BAQEFAAOC",
        ),
        ("secrets.yaml", "token: # set by CI\ndb_password: ~"),
        ("database.yml", "password: <%= ENV['DB_PASSWORD'] %>"),
        (
            "application.yml",
            "key-store: classpath:keystore.p12\ntoken-validity: 86400000",
        ),
        (
            "a.tfvars",
            "ssh_key = \"~/.ssh/id_ed25519.pub\"\nkms_key = \"arn:aws:kms:eu:1:key/1234abcd\"",
        ),
        (
            "secrets.yaml",
            "- secretKey: DATABASE_URL\n  tls.key: |\n  secrets: inherit",
        ),
        (
            "secrets.yaml",
            "{{- $secret := lookup \"v1\" }}\npassword: \"{{ .Values.db1 }}\"",
        ),
        (
            "secrets.yml",
            "uses: a/b@11bd71901bbe5b1630ceea73d27597364c9af683",
        ),
        (
            "a.tfvars",
            "secrets = {\nkey = \"terraform.tfstate\"\nsecret_rotation_days = 30",
        ),
        (
            "a.tfvars",
            "ssh_key = \"~/.ssh/id_rsa.pub\"\nkey_vault = \"rg-shared-westeurope-1\"",
        ),
        (
            "credentials.json",
            r#"{"password": "Password", "token": "Enter the token"}"#,
        ),
    ] {
        let world = World::new();
        world.write(path, text);
        assert_eq!(masker_for_project(&world).mask(text), text);
    }
}

#[test]
fn code_that_follows_a_diff_of_configuration_is_no_secret() {
    let masker = Masker::default();
    let text =
        "--- a/application.yml\n+++ b/application.yml\n+port: 1\nclass A {\n  token = tokens[0];";
    masker.learn_from_diffs(text);
    assert_eq!(masker.mask(text), text);
}

#[test]
fn an_earlier_password_is_learned_from_a_diff_or_a_revision_of_any_such_file() {
    for form in [
        "--- a/prod.tfvars\n+++ /dev/null\n-db_password = \"@\"\n",
        "--- a/.netrc\n+++ b/.netrc\n-password @\n",
        "git show HEAD~1:config/secrets.yml\npassword: @\n",
        "git show HEAD:.npmrc HEAD:.env\nJWT_SECRET=@\n",
    ] {
        let masker = Masker::default();
        let text = form.replace('@', "Summer!rain-horse");
        masker.learn_from_diffs(&text);
        masker.learn_from_revisions(&text);
        assert!(!masker.mask(&text).contains("Summer"), "{form}");
    }
}
