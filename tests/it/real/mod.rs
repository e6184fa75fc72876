//! Tests with outside programs, which `tests/real.sh` installs. Only the model is mocked.

mod claude;
mod git;
mod reports;
