//! `laneway-pack MODULE COMPONENT` wraps a plugin's wasm module as a component.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, component] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: laneway-pack MODULE COMPONENT".into());
    };
    let encoded = wit_component::ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()?;
    Ok(fs::write(component, encoded)?)
}
