//! Claude Code's managed settings, and the user's switches beneath them.

use depute_host::{Environment, Host, Project};
use depute_testkit::World;
use serde_json::{Value, json};

fn open(world: &World) -> Project {
    let environment = Environment::new(world.variables()).unwrap();
    let host = Host::load(environment.with_managed_settings_in(world.path("~/etc"))).unwrap();
    host.project(&world.project).unwrap()
}

/// Settings with one denial, one approval and one hook, each named after `owner`, and with a `switch` on.
fn settings(owner: &str, switch: &str) -> String {
    let rules = json!({"deny": [format!("Read({owner})")], "allow": [format!("Bash({owner})")]});
    let hooks = json!({"Stop": [{"hooks": [{"command": owner}]}]});
    Value::to_string(&json!({"permissions": rules, "hooks": hooks, switch: true}))
}

#[test]
fn managed_settings_bind_and_only_they_can_rule_out_others() {
    let all_rules = "Read(user) Bash(user) Read(admin) Bash(admin)";
    for (managed_switch, users_switch, rules, hooks) in [
        ("none", "none", all_rules, "user admin"),
        (
            "allowManagedPermissionRulesOnly",
            "none",
            "Read(user) Read(admin) Bash(admin)",
            "user admin",
        ),
        ("allowManagedHooksOnly", "none", all_rules, "admin"),
        ("disableAllHooks", "none", all_rules, ""),
        ("none", "disableAllHooks", all_rules, "admin"),
        ("none", "allowManagedHooksOnly", all_rules, "user admin"),
    ] {
        for file in [
            "~/etc/managed-settings.json",
            "~/etc/managed-settings.d/10-team.json",
        ] {
            let world = World::new();
            world.write(file, settings("admin", managed_switch));
            world.write("~/.claude/settings.json", settings("user", users_switch));
            let project = open(&world);
            let found: Vec<_> = project
                .rules()
                .unwrap()
                .iter()
                .map(|rule| rule.calls.to_string())
                .collect();
            assert_eq!(found.join(" "), rules, "{managed_switch}");
            let found: Vec<_> = project
                .hooks()
                .iter()
                .map(|hook| hook.action.to_string())
                .collect();
            assert_eq!(found.join(" "), hooks, "{managed_switch}, {users_switch}");
        }
    }
}
