//! Wording.

mod results;
