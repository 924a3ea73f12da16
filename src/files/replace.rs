use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Writes a file so that a reader sees all of the old or all of the new. It keeps its permissions, and a link stays a link.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // The draft is hidden, so that a pattern such as `conf.d/*` does not take it.
    let mut draft = tempfile::Builder::new().prefix(".").make_in(folder, |draft| fs::File::create_new(draft))?;
    if let Ok(old) = fs::metadata(&path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop)?)
}
