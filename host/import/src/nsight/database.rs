//! Read-only access to an SQLite file whose tables and columns vary by version.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Row};

/// The file format version in the header of a database in WAL mode.
const WAL_VERSION: u8 = 2;

pub(super) struct Database {
    connection: Connection,
    /// Whether its last transactions may be in a write-ahead log that is not beside it.
    pub(super) lacks_log: bool,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let header = read_header(path)?;
        // An absolute path cannot be taken for a `file:` URI.
        let path = path.canonicalize()?;
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        let has_log = Path::new(&log).metadata().is_ok_and(|log| log.len() != 0);
        let lacks_log = header[18] == WAL_VERSION && !has_log;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection
            .execute_batch("PRAGMA trusted_schema = OFF; PRAGMA ignore_check_constraints = ON")?;
        Ok(Self {
            connection,
            lacks_log,
        })
    }

    /// Whether the file has a table or a view of this name.
    pub(super) fn mentions(&self, name: &str) -> Result<bool> {
        let mut query = self
            .connection
            .prepare("SELECT 1 FROM sqlite_master WHERE name = ?1")?;
        Ok(query.exists([name])?)
    }

    /// Whether `table` is stored in the file. A view could take any time to compute, so it is refused.
    pub(super) fn has(&self, table: &str) -> Result<bool> {
        let mut query = self
            .connection
            .prepare("SELECT rootpage FROM sqlite_master WHERE name = ?1 COLLATE NOCASE")?;
        let Some(root_page) = query.query_map([table], |row| row.get::<_, i64>(0))?.next() else {
            return Ok(false);
        };
        ensure!(
            root_page? > 0,
            "{table} is not a plain table; export the report again"
        );
        Ok(true)
    }

    /// Calls `each` with every row of `table`, which is absent if it would be empty. A column may
    /// be given as `first|second`, and is null if its name ends in `?` and the table lacks it.
    pub(super) fn rows(
        &self,
        table: &str,
        columns: &[&str],
        mut each: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        if !self.has(table)? {
            return Ok(());
        }
        // Some damage makes a scan skip rows with no error.
        let state: String = self
            .connection
            .query_row(&format!("PRAGMA quick_check({table})"), [], |row| {
                row.get(0)
            })
            .with_context(|| format!("table {table} is corrupt"))?;
        let fault = state
            .lines()
            .find(|line| !line.starts_with("***"))
            .unwrap_or_default();
        ensure!(fault == "ok", "table {table} is corrupt: {fault}");

        let mut names = self
            .connection
            .prepare("SELECT name FROM pragma_table_info(?1)")?;
        let present: Vec<String> = names
            .query_map([table], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let choose = |column: &&str| {
            let mut choices = column.trim_end_matches('?').split('|');
            let found = choices.find(|choice| present.iter().any(|name| name == choice));
            let chosen = found.map(|name| format!("[{name}]"));
            chosen
                .or_else(|| column.ends_with('?').then(|| "NULL".into()))
                .with_context(|| format!("table {table} has no column `{column}`"))
        };
        let chosen: Vec<_> = columns.iter().map(choose).collect::<Result<_>>()?;
        let mut query = self
            .connection
            .prepare(&format!("SELECT {} FROM {table}", chosen.join(", ")))?;
        let mut rows = query.query([])?;
        for number in 1u64.. {
            let place = || format!("table {table}, row {number}");
            let Some(row) = rows.next().with_context(place)? else {
                break;
            };
            each(row).with_context(place)?;
        }
        Ok(())
    }
}

/// Refuses a file that is cut short, since SQLite reads the missing part of a last page as zeros.
fn read_header(path: &Path) -> Result<[u8; 32]> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let cut = || format!("byte {length}: the export is cut short");
    let mut header = [0; 32];
    file.read_exact(&mut header).with_context(cut)?;
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        bytes => u64::from(bytes),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    let promised = page_bytes * u64::from(pages);
    ensure!(
        length >= promised,
        "{}, as its header promises {promised} bytes; export or copy it again",
        cut()
    );
    Ok(header)
}
