//! Notices when files are replaced. It polls, because a mounted Secret changes by a link further up its path.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

const LOOK_EVERY: Duration = Duration::from_millis(250);

type Stamps = Vec<Option<(SystemTime, u64)>>;

pub struct FileWatch {
    files: Vec<PathBuf>,
    known: Stamps,
}

impl FileWatch {
    pub fn of<'a>(files: impl Iterator<Item = &'a PathBuf>) -> FileWatch {
        let files: Vec<_> = files.cloned().collect();
        FileWatch { known: stamps(&files), files }
    }

    /// Resolves once the files have changed and then stayed as they are, so that none is read half-written.
    pub async fn changed(&mut self) {
        if self.files.is_empty() {
            return std::future::pending().await;
        }
        loop {
            let before = stamps(&self.files);
            tokio::time::sleep(LOOK_EVERY).await;
            if before != self.known && before == stamps(&self.files) {
                return self.known = before;
            }
        }
    }
}

fn stamps(files: &[PathBuf]) -> Stamps {
    files.iter().map(|file| file.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()).collect()
}
