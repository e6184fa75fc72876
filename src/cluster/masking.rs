//! Takes secrets out of attachments before they are pushed to a remote.

use std::path::Path;

use crate::dirs;
use crate::job::{RepoContext, Result};
use crate::secrets::Secrets;

/// Masks the run's secrets in an attachment, and those that the attachment itself defines, as a `.env` does.
pub fn masked_attachment(context: RepoContext, path: &str, contents: &[u8]) -> Result<Vec<u8>> {
    // Secrets are gathered from files, and the pinned bytes may no longer be those at `path`.
    let folder = tempfile::Builder::new().prefix("laneway-").tempdir()?;
    let copy = folder.path().join(Path::new(path).file_name().unwrap_or("attachment".as_ref()));
    dirs::replace(&copy, contents)?;
    let own_secrets = Secrets::gather([copy].iter());
    Ok(own_secrets.mask_bytes(&context.secrets.mask_bytes(contents)))
}
