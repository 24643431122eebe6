use std::os::unix::fs::PermissionsExt;

use depute_settings::{Credentials, StoredCredential};
use depute_testkit::{World, assert_has};

/// A new file, in a new folder, that holds a key for the provider `lab`.
fn with_one_key(world: &World) -> Credentials {
    let credentials = Credentials::at(world.path("new/credentials.json"));
    let key = StoredCredential::Key {
        key: "decoy".into(),
    };
    let had_one = credentials.lock().unwrap().set("lab", Some(key)).unwrap();
    assert!(!had_one);
    credentials
}

#[test]
fn only_the_owner_can_read_the_file() {
    let world = World::new();
    let metadata = with_one_key(&world).path().metadata().unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_credential_can_be_removed() {
    let world = World::new();
    let credentials = with_one_key(&world);
    let had_one = credentials.lock().unwrap().set("lab", None).unwrap();
    assert!(had_one);
    assert!(credentials.load().unwrap().is_empty());
}

#[test]
fn a_damaged_or_newer_file_is_reported_without_its_secrets() {
    let world = World::new();
    for (text, expected) in [
        (
            r#"{"version": 1, "providers": {"lab": "decoy"}}"#,
            "damaged",
        ),
        (r#"{"version": 99}"#, "newer"),
    ] {
        let credentials = Credentials::at(world.write("credentials.json", text));
        let error = credentials.load().err().unwrap().to_string();
        assert_has!(error, expected);
        assert!(!error.contains("decoy"), "{error}");
    }
}
