//! `laneway-pack MODULE COMPONENT` wraps a plugin's wasm module as a component.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().collect();
    let [_, module_path, component_path] = arguments.as_slice() else {
        return Err("usage: laneway-pack MODULE COMPONENT".into());
    };
    let module = fs::read(module_path)?;
    let component = wit_component::ComponentEncoder::default().validate(true).module(&module)?.encode()?;
    fs::write(component_path, component)?;
    Ok(())
}
