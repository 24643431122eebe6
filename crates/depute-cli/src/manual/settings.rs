//! Generates the page of settings from the structs that hold them: their fields, doc comments and defaults.

use std::fmt::Debug;

use depute::settings::{ProviderSettings, ServerSettings, Settings};
use syn::{Expr, ExprLit, Field, Item, ItemStruct, Lit, Meta, Type};

use super::pages::{self, row};

const INTRODUCTION: &str = r#"# Settings

Your settings are in `$XDG_CONFIG_HOME/depute/settings.toml`, which is usually `~/.config/depute/settings.toml`. None is read from a project,
and an unknown key is an error. Edit the file, or use `depute config`, which keeps your comments:

```sh
depute config set limits.max_cost 2
depute config set permissions.deny '["read(.env)"]'
```

Those two commands write this:

```toml
[limits]
max_cost = 2

[permissions]
deny = ["read(.env)"]
```

A flag outranks a setting. Times are in seconds, and a path may start with `~/`.
"#;

/// The crates that define the settings.
const SOURCES: [&str; 2] = ["crates/depute-settings/src", "crates/depute-types/src"];

#[test]
fn the_page_of_settings_is_current() {
    let structs = structs();
    let defaults = Settings::default();
    // Each table's heading, the page that explains it, and its defaults.
    let tables: [(&str, &str, &dyn Debug); 8] = [
        ("The top level", "", &defaults),
        (
            "`[subagents]`",
            "[Which model runs](providers.md#which-model-runs)",
            &defaults.subagents,
        ),
        (
            "`[limits]`",
            "[Limits](running.md#limits)",
            &defaults.limits,
        ),
        (
            "`[permissions]` and `[projects.PATH]`",
            "[Rules](rules.md)",
            &defaults.permissions,
        ),
        (
            "`[sandbox]`",
            "[The sandbox](sandbox.md)",
            &defaults.sandbox,
        ),
        (
            "`[hooks]`",
            "[Hooks](hooks.md#hooks-are-confined)",
            &defaults.hooks,
        ),
        (
            "`[providers.NAME]`",
            "[Endpoints](providers.md#endpoints)",
            &ProviderSettings::default(),
        ),
        (
            "`[mcp.NAME]`",
            "[MCP servers](reach.md#mcp-servers)",
            &ServerSettings::default(),
        ),
    ];

    let mut page = String::from(INTRODUCTION);
    for (heading, link, defaults) in tables {
        let defaults = format!("{defaults:#?}");
        let (name, _) = defaults.split_once(' ').unwrap();
        page += &format!("\n## {heading}\n\n");
        if !link.is_empty() {
            page += &format!("See also {link}.\n\n");
        }
        page += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
        let definition = structs.iter().find(|item| item.ident == name).unwrap();
        for field in &definition.fields {
            let key = field.ident.as_ref().unwrap().to_string();
            let default = default_of(&key, &defaults);
            page += &row(&[
                &format!("`{key}`"),
                kind(&field.ty),
                &default,
                &doc_comment(field),
            ]);
        }
    }
    pages::assert_current("settings.md", &page);
}

fn structs() -> Vec<ItemStruct> {
    let mut structs = Vec::new();
    for folder in SOURCES {
        for (_, source) in pages::files_in(&pages::root().join(folder), "rs") {
            for item in syn::parse_file(&source).unwrap().items {
                if let Item::Struct(item) = item {
                    structs.push(item);
                }
            }
        }
    }
    structs
}

/// What a type is called in TOML.
fn kind(of: &Type) -> &'static str {
    let Type::Path(path) = of else {
        panic!("a setting has a type without a name");
    };
    let last = path.path.segments.last().unwrap();
    if last.ident == "Option"
        && let syn::PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(syn::GenericArgument::Type(inner)) = generics.args.first()
    {
        return kind(inner);
    }
    match last.ident.to_string().as_str() {
        "bool" => "boolean",
        "u16" | "u32" | "f64" | "NonZeroU32" | "NonZeroU64" | "Duration" => "number",
        "String" | "Secret" | "Utf8PathBuf" | "ThinkingLevel" | "Wire" | "SandboxBackend" => {
            "string"
        }
        "Vec" => "list",
        "BTreeMap" | "Limits" | "Price" => "table",
        name if name.ends_with("Settings") => "table",
        name => panic!("say here what `{name}` is in TOML"),
    }
}

/// A field's value in the `{:#?}` form of its struct, if that is a boolean or a number.
fn default_of(key: &str, defaults: &str) -> String {
    let start = format!("    {key}: ");
    let value = defaults
        .lines()
        .find_map(|line| line.strip_prefix(&start))
        .unwrap();
    // A duration ends in its unit.
    let value = value.trim_end_matches([',', 's']);
    if value.parse::<bool>().is_ok() || value.parse::<u64>().is_ok() {
        format!("`{value}`")
    } else {
        String::new()
    }
}

fn doc_comment(field: &Field) -> String {
    let mut lines = Vec::new();
    for attribute in &field.attrs {
        if let Meta::NameValue(pair) = &attribute.meta
            && let Expr::Lit(ExprLit {
                lit: Lit::Str(line),
                ..
            }) = &pair.value
        {
            lines.push(line.value().trim().to_owned());
        }
    }
    lines.join(" ")
}
