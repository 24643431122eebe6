use depute_testkit::{Reply, Server, Wire, World, assert_has};
use serde_json::json;

use crate::Depute;

const SCHEMA: &str =
    r#"{"type":"object","required":["count"],"properties":{"count":{"type":"integer"}}}"#;

#[test]
fn an_invalid_answer_goes_back_with_what_was_wrong_on_every_wire() {
    for wire in Wire::ALL {
        let replies = [
            "Three.",
            r#"{"count": "3"}"#,
            "```json\n{\"count\": 3}\n```",
        ];
        let server = Server::sequence(replies.map(|text| Reply::text(text).thinking()).into());
        let world = World::new().with_env("DEPUTE_MODEL", "lab/x");
        world.settings(&format!(
            "[providers.lab]\nbase_url = '{}'\nwire = '{}'",
            server.url(),
            wire.name()
        ));
        world.agent("counter", &format!("output_schema: {SCHEMA}"));
        assert_eq!(
            world
                .depute(&["spawn", "counter", "go", "--json"])
                .exits(0)
                .json()["output"],
            json!({"count": 3})
        );
        let last = server.requests().pop().unwrap();
        assert_has!(last.system, SCHEMA);
        assert_has!(
            last.user_texts().join("\n"),
            "it is not JSON",
            "at /count: \"3\" is not of type \"integer\""
        );
        assert_eq!(
            world.depute(&["resume", "last"]).exits(0).stdout,
            "{\"count\":3}\n"
        );
    }
}
