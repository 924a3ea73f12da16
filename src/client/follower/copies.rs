//! A follower's rings on disk: a file for each, whose time of change says when it was last confirmed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::catalog::{Catalog, FRESH_FOR, Selection, Snapshot, Subscription};
use crate::client::{Client, Error, Result};
use crate::ring::Head;
use crate::wire::WholeRing;

const EXTENSION: &str = "ring";
/// How often the files are marked as confirmed, and a failed write is tried again.
const TOUCH_EVERY: Duration = Duration::from_secs(60);
/// A ring that changes all the time would otherwise keep the disk busy.
const PAUSE: Duration = Duration::from_millis(20);

pub struct Copies {
    folder: PathBuf,
    servers: Vec<String>,
    catalog: Arc<Catalog>,
    changes: Subscription,
    /// Its lock also puts saves in order.
    saved: Mutex<Saved>,
}

/// The version in each ring's file, and the file's time then. Another process that shares the folder changes the time.
type Saved = HashMap<Arc<str>, (Head, SystemTime)>;

pub struct Copy {
    pub snapshot: Arc<Snapshot>,
    confirmed: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct CopyFile {
    /// Where it came from. It is used only by a follower of at least one of these.
    servers: Vec<String>,
    ring: WholeRing,
}

impl Copy {
    pub fn age(&self) -> Duration {
        // A time in the future says nothing, so it counts as the distance to it.
        self.confirmed.elapsed().unwrap_or_else(|future| future.duration())
    }
}

impl Copies {
    pub fn open(folder: PathBuf, client: &Client, catalog: Arc<Catalog>) -> Result<Arc<Copies>> {
        let unusable = |error| Error::Setup(format!("cannot keep copies of rings in {}: {error}", folder.display()));
        fs::create_dir_all(&folder).map_err(unusable)?;
        let (servers, changes) = (client.urls().map(str::to_owned).collect(), catalog.subscribe(Selection::new(["*"])));
        Ok(Arc::new(Copies { folder, servers, catalog, changes, saved: Mutex::default() }))
    }

    /// The usable copies of these rings. Each other one is passed over with a warning.
    pub async fn load(self: &Arc<Self>, rings: Selection) -> HashMap<Arc<str>, Copy> {
        let this = self.clone();
        let load = move || {
            let paths: Vec<PathBuf> = match rings.has_patterns() {
                true => fs::read_dir(&this.folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
                false => rings.names().map(|name| this.path_of(name)).collect(),
            };
            let copies = paths
                .iter()
                .filter(|path| path.extension() == Some(EXTENSION.as_ref()) && path.exists())
                .filter_map(|path| {
                    let ignored =
                        |cause: &String| tracing::warn!(file = %path.display(), cause, "ignoring a copy on disk");
                    this.read(path, &rings).inspect_err(ignored).ok()?
                });
            copies.map(|copy| (copy.snapshot.name.clone(), copy)).collect()
        };
        spawn_blocking(load).await.unwrap_or_default()
    }

    /// Saves each version as it is published, for ever.
    pub async fn keep_saving(self: Arc<Self>) {
        let mut touched = Instant::now();
        loop {
            _ = timeout(TOUCH_EVERY, self.changes.changed()).await;
            if touched.elapsed() >= TOUCH_EVERY {
                touched = Instant::now();
                self.save().await;
            } else {
                let this = self.clone();
                _ = spawn_blocking(move || this.save_rings(this.changes.take_changed())).await;
            }
            sleep(PAUSE).await;
        }
    }

    /// Brings every file up to date, with the time at which its ring was last confirmed.
    pub async fn save(self: &Arc<Self>) {
        let this = self.clone();
        _ = spawn_blocking(move || {
            this.save_rings(this.changes.take_changed().chain(this.catalog.heads().into_keys()))
        })
        .await;
    }

    pub async fn save_one(self: &Arc<Self>, name: &str) {
        let (this, name) = (self.clone(), Arc::from(name));
        _ = spawn_blocking(move || this.save_rings([name].into_iter())).await;
    }

    fn save_rings(&self, names: impl Iterator<Item = Arc<str>>) {
        let mut saved = self.saved.lock();
        for name in names {
            if let Err(error) = self.save_ring(&name, &mut saved) {
                tracing::warn!(ring = &*name, folder = %self.folder.display(), %error, "cannot save a copy of the ring");
            }
        }
    }

    fn save_ring(&self, name: &Arc<str>, saved: &mut Saved) -> io::Result<()> {
        let path = self.path_of(name);
        // Read first, so that it is true of the version read next.
        let confirmed =
            SystemTime::now().checked_sub(self.catalog.staleness(Instant::now())).unwrap_or(SystemTime::UNIX_EPOCH);
        let snapshot = match self.catalog.get(name) {
            Ok(snapshot) if snapshot.outdated_since.get().is_none() && !self.catalog.is_partial() => snapshot,
            Err(crate::catalog::Error::RingNotFound(_)) if path.exists() => {
                saved.remove(name);
                return fs::remove_file(path);
            }
            _ => return Ok(()),
        };
        let file = match fs::metadata(&path).and_then(|file| file.modified()) {
            Ok(time) if saved.get(name) == Some(&(snapshot.head, time)) => {
                let file = File::options().append(true).open(path)?;
                file.set_modified(confirmed).map(|()| file)?
            }
            // Another process is in touch with the servers, and this one is not.
            Ok(time) if (confirmed + FRESH_FOR..SystemTime::now()).contains(&time) => return Ok(()),
            _ => self.write(&snapshot, confirmed, &path)?,
        };
        saved.insert(name.clone(), (snapshot.head, file.metadata()?.modified()?));
        Ok(())
    }

    fn write(&self, snapshot: &Snapshot, confirmed: SystemTime, path: &Path) -> io::Result<File> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&serde_json::to_vec(&CopyFile {
            servers: self.servers.clone(),
            ring: WholeRing::of(snapshot)?,
        })?)?;
        draft.as_file().set_modified(confirmed)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path)?)
    }

    /// `None` for a ring that is not wanted.
    fn read(&self, path: &Path, rings: &Selection) -> Result<Option<Copy>, String> {
        let confirmed = fs::metadata(path).and_then(|file| file.modified()).map_err(|error| error.to_string())?;
        let bytes = fs::read(path).map_err(|error| error.to_string())?;
        let CopyFile { servers, ring } =
            serde_json::from_slice(&bytes).map_err(|error| format!("it is damaged: {error}"))?;
        if self.path_of(&ring.name) != path {
            return Err("it is damaged, or holds another ring than its name says".to_owned());
        }
        if !rings.contains(&ring.name) {
            return Ok(None);
        }
        if !servers.iter().any(|server| self.servers.contains(server)) {
            return Err(format!("it is from other servers: {}", servers.join(", ")));
        }
        let snapshot = Snapshot::decode(ring.name.as_str().into(), &ring.record(), None);
        let snapshot = snapshot.map_err(|cause| format!("it is damaged or too new: {cause}"))?;
        if servers == self.servers {
            self.saved.lock().insert(snapshot.name.clone(), (snapshot.head, confirmed));
        }
        Ok(Some(Copy { snapshot, confirmed }))
    }

    /// Names may be long, hold slashes, or differ only in case, so a digest tells them apart.
    fn path_of(&self, name: &str) -> PathBuf {
        let readable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.folder.join(format!("{readable:.64}-{}.{EXTENSION}", hex::encode(&Sha256::digest(name)[..8])))
    }
}
