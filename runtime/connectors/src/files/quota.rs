//! The most that a batch takes, of a folder's files or of a Delta table's.

use rillway_core::Result;
use rillway_core::options::Options;
use rillway_core::source::Limit;

#[derive(Clone, Copy)]
pub struct Quota {
    pub files: Option<u64>,
    pub bytes: Option<u64>,
}

impl Quota {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            files: options.integer("maxFilesPerTrigger", 1..=u64::MAX)?,
            bytes: options.read("maxBytesPerTrigger", parse_bytes)?,
        })
    }

    /// How many files of these sizes the next batch takes. It always takes one.
    pub fn take(self, sizes: impl Iterator<Item = u64>, limit: Limit) -> usize {
        let within =
            |most: Option<u64>, amount: u64| limit == Limit::None || most.is_none_or(|most| amount <= most);
        let mut bytes = 0;
        let fits = |(before, size): &(u64, u64)| {
            bytes += size;
            *before == 0 || (within(self.files, before + 1) && within(self.bytes, bytes))
        };
        (0..).zip(sizes).take_while(fits).count()
    }
}

fn parse_bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[number.len()..];
    let power =
        ["", "k", "m", "g", "t"].iter().position(|known| *known == unit.strip_suffix('b').unwrap_or(unit));
    power
        .and_then(|power| number.trim().parse::<u64>().ok()?.checked_mul(1 << (10 * power)))
        .filter(|bytes| *bytes > 0)
        .ok_or_else(|| format!("`{text}` is not a size. Write it like `1000000` or `64m`."))
}
