//! The Rust wrapper around Laneway's plugin interface.
//!
//! To write a plugin, implement [`source::Source`] or [`harness::Harness`], describe it in a `plugin.toml` beside
//! `Cargo.toml`, and export it with [`export_source!`] or [`export_harness!`].

pub mod harness;
pub mod source;

/// Puts `plugin.toml` in a custom section, where the host reads it without compiling the plugin.
#[doc(hidden)]
#[macro_export]
macro_rules! embed_manifest {
    () => {
        const MANIFEST: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin.toml"));

        #[used]
        #[unsafe(link_section = "laneway-manifest")]
        static MANIFEST_SECTION: [u8; MANIFEST.len()] = match MANIFEST.first_chunk() {
            Some(bytes) => *bytes,
            None => unreachable!(),
        };
    };
}
