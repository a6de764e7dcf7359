//! Takes lines a stretch at a time, and finds those that fit a [`Stencil`]. Where few do, it learns another, and
//! then stands aside for longer and longer.

use std::ops::Range;

use super::lanes::{LANES, Lanes, Words};
use super::object::Object;
use super::parser::Parser;
use super::stencil::{MOST_LINES, REACH, Stencil};

/// Ends a stretch of long lines, for the cache's sake.
const STRETCH_BYTES: usize = 24 << 10;
/// In texts that are passed over. A try then adds about a hundredth to input that never fits.
const LONGEST_REST: u32 = 32;

pub struct Press {
    stencil: Option<Stencil>,
    /// Where each line starts, and then where the next stretch does.
    starts: Box<[u32; MOST_LINES + 2 * LANES + 1]>,
    cursors: Box<[u32; MOST_LINES]>,
    lines: usize,
    all_fit: bool,
    /// The first line that has not been handed on.
    next: usize,
    rest: u32,
    next_rest: u32,
    uses_vectors: bool,
}

impl Press {
    pub fn new(uses_vectors: bool) -> Self {
        Self {
            stencil: None,
            starts: Box::new([0; _]),
            cursors: Box::new([0; _]),
            lines: 0,
            all_fit: false,
            next: 0,
            rest: 0,
            next_rest: 0,
            uses_vectors,
        }
    }

    /// Starts on a new text.
    pub fn begin(&mut self) {
        (self.lines, self.next, self.starts[0]) = (0, 0, 0);
        self.rest = self.rest.saturating_sub(1);
    }

    /// Adds the rows of the lines that fit, up to some that do not, and returns those for the caller to read. The last
    /// that it returns reach to the end of the text.
    pub fn until_misfits(&mut self, parser: &mut Parser, root: &mut Object) -> Range<usize> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect().filter(|_| self.uses_vectors) {
            return avx2.run(
                #[inline(always)]
                || self.press(avx2, parser, root),
            );
        }
        self.press(Words, parser, root)
    }

    #[inline(always)]
    fn press(&mut self, lanes: impl Lanes, parser: &mut Parser, root: &mut Object) -> Range<usize> {
        loop {
            if self.next == self.lines && !self.take_stretch(lanes, parser, root) {
                return self.starts[0] as usize..parser.text.len();
            }
            let fitting = self.take_while(true);
            if let Some(stencil) = &self.stencil {
                stencil.copy_out(fitting, parser.bytes(), root);
            }
            let misfits = self.take_while(false);
            if !misfits.is_empty() {
                return self.starts[misfits.start] as usize..self.starts[misfits.end] as usize;
            }
        }
    }

    fn fits(&self, line: usize) -> bool {
        self.cursors[line] == self.starts[line + 1] - 1
    }

    fn take_while(&mut self, fits: bool) -> Range<usize> {
        let first = self.next;
        self.next = match fits && self.all_fit {
            true => self.lines,
            false => (first..self.lines).find(|line| self.fits(*line) != fits).unwrap_or(self.lines),
        };
        first..self.next
    }

    #[inline(always)]
    fn take_stretch(&mut self, lanes: impl Lanes, parser: &mut Parser, root: &mut Object) -> bool {
        self.starts[0] = self.starts[std::mem::take(&mut self.lines)];
        self.next = 0;
        if self.rest > 0 {
            return false;
        }
        let lines = self.find_lines(lanes, parser.bytes());
        if lines == 0 {
            return false;
        }
        if self.stencil.is_none() {
            let middle = self.starts[lines / 2] as usize..self.starts[lines / 2 + 1] as usize - 1;
            self.stencil = Stencil::learn(parser, middle, root);
        }
        let Some(stencil) = &mut self.stencil else {
            self.stand_aside();
            return false;
        };
        let (cursors, next_starts) = (&mut self.cursors[..lines], &self.starts[1..=lines]);
        cursors.copy_from_slice(&self.starts[..lines]);
        stencil.lay(lanes, parser, cursors, root);
        let fitting = cursors.iter().zip(next_starts).filter(|(cursor, next)| **cursor == **next - 1).count();
        if 2 * fitting < lines {
            self.stand_aside();
            return false;
        }
        (self.lines, self.all_fit, self.next_rest) = (lines, fitting == lines, self.next_rest / 2);
        true
    }

    fn stand_aside(&mut self) {
        self.next_rest = (2 * self.next_rest).clamp(1, LONGEST_REST);
        (self.stencil, self.rest) = (None, self.next_rest);
    }

    /// Leaves out the lines that end within a hole's reach of the text's end.
    #[inline(always)]
    fn find_lines(&mut self, lanes: impl Lanes, bytes: &[u8]) -> usize {
        let first = self.starts[0] as usize;
        let text = bytes.get(first..bytes.len().saturating_sub(REACH)).unwrap_or_default();
        let (mut lines, mut after) = (0, first as u32 + 1);
        for block in text[..text.len().min(STRETCH_BYTES)].as_chunks::<{ 2 * LANES }>().0 {
            let feeds = |half: usize| u64::from(lanes.equal(&block.as_chunks().0[half], &[b'\n'; LANES]));
            let mut feeds = feeds(0) | feeds(1) << LANES;
            // The first is written even if there is none, since a branch on that could not be foreseen.
            self.starts[lines + 1] = after + feeds.trailing_zeros();
            lines += usize::from(feeds != 0);
            feeds &= feeds.wrapping_sub(1);
            while feeds != 0 {
                lines += 1;
                self.starts[lines] = after + feeds.trailing_zeros();
                feeds &= feeds - 1;
            }
            if lines >= MOST_LINES {
                return MOST_LINES;
            }
            after += 2 * LANES as u32;
        }
        lines
    }
}
