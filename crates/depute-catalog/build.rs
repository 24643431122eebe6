//! Turns the catalogue into JSON, since parsing it as TOML would be half the work of starting Depute.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog.toml");
    let toml = fs::read_to_string("catalog.toml")?;
    let tables: serde_json::Value = toml_edit::de::from_str(&toml)
        .map_err(|error| format!("catalog.toml: {}", error.to_string().replace('\n', " ")))?;
    let output = Path::new(&env::var("OUT_DIR")?).join("catalog.json");
    fs::write(output, tables.to_string())?;
    Ok(())
}
