//! Sources: plugins that read a format of task files.

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "source-plugin",
        pub_export_macro: true,
        export_macro_name: "export_source_bindings",
        default_bindings_module: "laneway_sdk::source::bindings",
    });
}

pub use bindings::exports::laneway::plugin::source::{
    Action, Diagnostic, Edit, Enforcement, Guest as Source, Plan, Severity, Size, Task,
};
pub use bindings::laneway::plugin::files;

/// Exports a type that implements [`Source`].
#[macro_export]
macro_rules! export_source {
    ($source:ident) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            $crate::embed_manifest!();
            $crate::source::bindings::export_source_bindings!($source);
        };
    };
}

impl Diagnostic {
    pub fn error(code: &str, message: impl Into<String>, path: &str, line: Option<u32>) -> Self {
        Self { severity: Severity::Error, code: code.into(), message: message.into(), path: Some(path.into()), line }
    }
}

impl From<Diagnostic> for Plan {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { goal: None, tasks: Vec::new(), diagnostics: vec![diagnostic] }
    }
}

/// Finds the line of a byte offset without scanning the text each time.
pub struct Lines {
    breaks: Vec<usize>,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        Self { breaks: text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    /// Counts from 1.
    pub fn at(&self, offset: usize) -> u32 {
        self.breaks.partition_point(|&line_break| line_break < offset) as u32 + 1
    }
}
