//! Model files: a header, then one postcard payload. `docs/file-format.md` has the layout.

mod arrays;
mod records;
mod replace;
mod v1;
mod v2;

pub use records::Stored;

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::arrays::{Values, damaged};
use crate::error::{Error, Result};
use crate::estimator::{Estimator, Method, State};
use crate::memory;

const MAGIC: [u8; 8] = *b"\x89KPCA\r\n\x1a";
const VERSION: u32 = 2;
const HEADER_LEN: usize = 24;

fn refuse(reason: impl Into<String>) -> Error {
    Error::ModelFile(reason.into())
}

/// Checks a header against the length of its file, and returns its version and checksum.
fn read_header(header: &[u8], file_len: u64) -> Result<(u32, u32)> {
    if header.is_empty() || !header.iter().zip(MAGIC).all(|(&found, expected)| found == expected) {
        return Err(refuse("this is not a kpca model file"));
    }
    let fields = postcard::from_bytes::<([u8; 8], [u8; 4], [u8; 8], [u8; 4])>(header);
    let (_, version, payload_len, checksum) = fields.map_err(|_| damaged("it is cut short"))?;
    let version = u32::from_le_bytes(version);
    match version {
        1..=VERSION => {}
        0 => return Err(damaged("it has no format version")),
        newer => {
            return Err(refuse(format!(
                "its format version {newer} is newer than this kpca's {VERSION}; upgrade kpca"
            )));
        }
    }
    match (file_len.saturating_sub(HEADER_LEN as u64)).cmp(&u64::from_le_bytes(payload_len)) {
        std::cmp::Ordering::Equal => Ok((version, u32::from_le_bytes(checksum))),
        std::cmp::Ordering::Less => Err(damaged("it is cut short")),
        std::cmp::Ordering::Greater => Err(damaged("it is longer than its header says")),
    }
}

/// A model file whose header and checksum hold.
pub struct Opened<'a> {
    /// The name of its estimator.
    pub name: &'a str,
    version: u32,
    state: &'a [u8],
}

impl<'a> Opened<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let (header, payload) = bytes.split_at(HEADER_LEN.min(bytes.len()));
        let (version, checksum) = read_header(header, bytes.len() as u64)?;
        if checksum != crc32fast::hash(payload) {
            return Err(damaged("its checksum does not match"));
        }
        let (name, state) =
            postcard::take_from_bytes(payload).map_err(|_| damaged("it names no estimator"))?;
        Ok(Self { name, version, state })
    }

    pub fn estimator<M: Method + Stored>(&self) -> Result<Estimator<M>> {
        if self.name != M::NAME {
            return Err(refuse(format!(
                "it holds a {}, not a {}",
                self.name.escape_debug(),
                M::NAME
            )));
        }
        let record = match self.version {
            1 => decode::<v1::State<'_, _>>(self.state)?.into(),
            _ => decode(self.state)?,
        };
        State::restore(record).map(Estimator::from_state)
    }
}

/// The record that takes up all of `bytes`.
pub fn decode<'a, R: Deserialize<'a>>(bytes: &'a [u8]) -> Result<R> {
    match postcard::take_from_bytes(bytes) {
        Ok((record, [])) => Ok(record),
        _ => Err(damaged("its contents do not make a model")),
    }
}

/// The bytes of a model file. A foreign one is refused before it is read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let (len, mut header) = (file.metadata()?.len(), Vec::new());
    (&mut file).take(HEADER_LEN as u64).read_to_end(&mut header)?;
    read_header(&header, len)?;
    memory::require(2.0 * len as f64, "load the model on a larger machine")?;
    let mut bytes = memory::reserve(len as usize)?;
    header.as_slice().chain(file).take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hands postcard's output on, keeping its checksum and the I/O error that postcard would hide.
struct Payload<W> {
    writer: W,
    checksum: crc32fast::Hasher,
    failure: Option<io::Error>,
}

impl<W: Write> postcard::ser_flavors::Flavor for &mut Payload<W> {
    type Output = ();

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.checksum.update(bytes);
        self.writer.write_all(bytes).map_err(|error| {
            self.failure = Some(error);
            postcard::Error::SerializeBufferFull
        })
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Model files.
impl<M: Method + Stored> Estimator<M> {
    /// Saves the settings and any fit. A crash or a full disk leaves an earlier file whole.
    /// An exact model's file contains its training rows.
    ///
    /// # Errors
    /// [`Error::Io`].
    pub fn save_to_path(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(replace::replace(path.as_ref(), |file| self.write(BufWriter::new(file)))?)
    }

    /// Loads a model that Rust or Python saved.
    ///
    /// # Errors
    /// [`Error::Io`], or [`Error::ModelFile`] for a file that is damaged, foreign, of a newer
    /// format or of another estimator.
    pub fn load_from_path(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&read(path.as_ref())?)
    }

    /// The bytes that [`save_to_path`](Self::save_to_path) would write.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let size = postcard::serialize_with_flavor(
            &(M::NAME, self.state.record()),
            postcard::ser_flavors::Size::default(),
        );
        let size = HEADER_LEN + size.map_err(io::Error::other)?;
        memory::require(size as f64, "save the model to a file instead")?;
        let mut bytes = Cursor::new(memory::reserve(size)?);
        self.write(&mut bytes)?;
        Ok(bytes.into_inner())
    }

    /// The model in the bytes of a model file.
    ///
    /// # Errors
    /// [`Error::ModelFile`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Opened::new(bytes)?.estimator()
    }

    fn write(&self, mut writer: impl Write + Seek) -> io::Result<()> {
        writer.write_all(&[0; HEADER_LEN])?;
        let mut payload = Payload { writer, checksum: crc32fast::Hasher::new(), failure: None };
        if let Err(error) =
            postcard::serialize_with_flavor(&(M::NAME, self.state.record()), &mut payload)
        {
            return Err(payload.failure.unwrap_or_else(|| io::Error::other(error)));
        }
        let Payload { mut writer, checksum, .. } = payload;
        let payload_len = writer.stream_position()? - HEADER_LEN as u64;
        writer.rewind()?;
        let (version, checksum) = (VERSION.to_le_bytes(), checksum.finalize().to_le_bytes());
        writer
            .write_all(&[&MAGIC[..], &version, &payload_len.to_le_bytes(), &checksum].concat())?;
        writer.flush()
    }
}

/// A model file, inside the shape that version 1 had, so that any format can tell the two apart.
impl<M: Method + Stored> Serialize for Estimator<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (file, method) = (self.to_bytes().map_err(serde::ser::Error::custom)?, M::default());
        let kernel = v1::KernelType::File(Values(file.into()));
        let settings =
            v1::Settings { kernel, components: v1::Components::All, seed: 0, inverse_alpha: None };
        v1::State {
            settings,
            method: method.record(),
            model: None,
            feature_names: None,
            python_params: None,
        }
        .serialize(serializer)
    }
}

impl<'de, M: Method + Stored> Deserialize<'de> for Estimator<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = v1::State::<'de, M::Record<'de>>::deserialize(deserializer)?;
        let estimator = match &record.settings.kernel {
            v1::KernelType::File(file) => Self::from_bytes(&file.0),
            _ => State::restore(record.into()).map(Self::from_state),
        };
        estimator.map_err(serde::de::Error::custom)
    }
}
