//! Divides a range's files among tasks. Each gets an even share, and one that ends early helps the others of its process.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rillway_core::CancellationToken;
use rillway_core::source::{Position, ReaderContext};

use super::{File, Piece};

/// A smaller file is not worth sharing, and so keeps the order of its rows.
const LEAST_SPLIT_BYTES: u64 = 1 << 20;
/// No cut falls this near the start of a file, so that its header goes to the task that knows it for one.
const HEAD_BYTES: u64 = 64 << 10;
/// The least that is worth opening a file again for.
const LEAST_HELPING_ON_DISK: u64 = 2 << 20;
const LEAST_HELPING_IN_STORE: u64 = 64 << 20;
/// The largest helping is so many of the least, so that progress shows within a long batch.
const MOST_HELPINGS: u64 = 16;

/// The shares of one source's tasks in this process.
#[derive(Clone, Default)]
pub struct Neighbours(Arc<Mutex<Vec<Weak<Mutex<Unread>>>>>);

pub struct Share {
    task: u64,
    tasks: u64,
    unread: Arc<Mutex<Unread>>,
    /// None if the share must be the same whenever the range is read.
    neighbours: Option<Neighbours>,
    least_helping: u64,
}

/// What a task has yet to start on.
struct Unread {
    /// The range's end, which names it within a run.
    range: Position,
    run_has_ended: CancellationToken,
    /// Each with whether it can be cut.
    pieces: VecDeque<(Piece, bool)>,
}

impl Share {
    pub fn new(context: &ReaderContext, neighbours: &Neighbours, is_on_disk: bool) -> Self {
        let unread =
            Unread { range: Position::new(), run_has_ended: context.cancel.clone(), pieces: VecDeque::new() };
        let unread = Arc::new(Mutex::new(unread));
        let neighbours = (context.may_help && context.tasks > 1).then(|| neighbours.clone());
        if let Some(Neighbours(all)) = &neighbours {
            let mut all = all.lock();
            all.retain(|other| other.strong_count() > 0);
            all.push(Arc::downgrade(&unread));
        }
        let least_helping = if is_on_disk { LEAST_HELPING_ON_DISK } else { LEAST_HELPING_IN_STORE };
        Self { task: context.task as u64, tasks: context.tasks as u64, unread, neighbours, least_helping }
    }

    /// Lays the files end to end and cuts the bytes evenly. A file that stays whole goes where its middle falls.
    pub fn begin(&mut self, range: &Position, files: Vec<File>, can_split: impl Fn(&File) -> bool) {
        let total: u64 = files.iter().map(|file| file.size).sum();
        let cut = |task: u64| (u128::from(total) * u128::from(task) / u128::from(self.tasks)) as u64;
        let own = cut(self.task)..cut(self.task + 1);
        let (mut pieces, mut start) = (VecDeque::new(), 0);
        for file in files {
            let within = |offset: u64| match offset.saturating_sub(start) {
                ..HEAD_BYTES => 0,
                offset => offset.min(file.size),
            };
            let can_be_cut = file.size >= LEAST_SPLIT_BYTES && can_split(&file);
            let bytes = match (can_be_cut, own.contains(&(start + file.size / 2))) {
                (true, _) => within(own.start)..within(own.end),
                (false, true) => 0..file.size,
                (false, false) => 0..0,
            };
            start += file.size;
            if !bytes.is_empty() {
                pieces.push_back((Piece { file, bytes }, can_be_cut));
            }
        }
        let mut unread = self.unread.lock();
        (unread.range, unread.pieces) = (range.clone(), pieces);
    }

    /// The next pieces to read, or none at the end. It takes half of what is left, so the rest can still go to a helper.
    pub fn next_helping(&mut self) -> Vec<Piece> {
        let (range, run_has_ended, is_done) = {
            let own = self.unread.lock();
            (own.range.clone(), own.run_has_ended.clone(), own.pieces.is_empty())
        };
        let neighbours = self.neighbours.as_ref().filter(|_| is_done);
        let taken = neighbours.and_then(|all| all.take_over(&range, &run_has_ended, self.least_helping));
        let mut own = self.unread.lock();
        own.pieces.extend(taken.map(|piece| (piece, true)));
        own.take_first_half(self.least_helping)
    }
}

impl Neighbours {
    /// From the far end of the share that has most left. Its taker reads it before the same barrier as its owner would.
    fn take_over(&self, range: &Position, run_has_ended: &CancellationToken, least: u64) -> Option<Piece> {
        let all: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let slowest = all.iter().max_by_key(|unread| unread.lock().spare_bytes(range))?;
        let mut unread = slowest.lock();
        // A task that was stuck may outlive its run, and would take the next run's rows with it.
        if run_has_ended.is_cancelled() {
            return None;
        }
        let wanted = Some(unread.spare_bytes(range)).filter(|spare| *spare > 0)? / 2;
        let (last, _) = unread.pieces.back_mut()?;
        let tail = last.bytes.end.checked_sub(wanted).and_then(|at| last.cut_off(at, least));
        tail.or_else(|| unread.pieces.pop_back().map(|(piece, _)| piece))
    }
}

impl Unread {
    fn bytes(&self) -> u64 {
        self.pieces.iter().map(|(piece, _)| piece.length()).sum()
    }

    fn spare_bytes(&self, range: &Position) -> u64 {
        let can_give = self.pieces.back().is_some_and(|(_, can_be_cut)| *can_be_cut);
        if can_give && self.range == *range && !self.run_has_ended.is_cancelled() { self.bytes() } else { 0 }
    }

    fn take_first_half(&mut self, least: u64) -> Vec<Piece> {
        let (mut wanted, mut taken) = ((self.bytes() / 2).clamp(least, MOST_HELPINGS * least), Vec::new());
        while wanted > 0
            && let Some((mut piece, can_be_cut)) = self.pieces.pop_front()
        {
            if can_be_cut && let Some(rest) = piece.cut_off(piece.bytes.start + wanted.max(least), least) {
                self.pieces.push_front((rest, true));
            }
            wanted = wanted.saturating_sub(piece.length());
            taken.push(piece);
        }
        taken
    }
}

impl Piece {
    pub fn length(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// Its bytes from `at` on, unless either part would be too short.
    fn cut_off(&mut self, at: u64, least: u64) -> Option<Self> {
        let is_worth_it = at >= self.bytes.start + least && at + least <= self.bytes.end;
        is_worth_it
            .then(|| Self { file: self.file.clone(), bytes: at..std::mem::replace(&mut self.bytes.end, at) })
    }
}
