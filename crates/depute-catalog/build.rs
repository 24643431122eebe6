//! Turns the catalogue into JSON, since parsing it as TOML would be half the work of starting Depute.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog.toml");
    let tables = toml_edit::de::from_str::<serde_json::Value>(&fs::read_to_string("catalog.toml")?);
    let tables = tables
        .map_err(|error| format!("catalog.toml: {}", error.to_string().replace('\n', " ")))?;
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("catalog.json"),
        tables.to_string(),
    )?)
}
