//! Where AMD's documents put each element: the CDNA 4 manual's sections 7.1.4, 7.1.5 and 7.5.1 for
//! gfx9, and the formulas of the Matrix Instruction Calculator for gfx11 and gfx12.

/// A lane, and an element's number within it.
pub type Place = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub generation: u8,
    pub lanes: usize,
    pub m: usize,
    pub k: usize,
    pub blocks: usize,
    pub is_sparse: bool,
}

impl Shape {
    /// `A[i][k]` of a dense product, or `B[k][i]`, with elements of `bits`. On gfx11 the same
    /// element is in every sixteenth lane after this one.
    pub fn factor(self, bits: usize, block: usize, i: usize, k: usize) -> Place {
        let (group, element) = match self.generation {
            9 => {
                let groups = 64 / (self.m * self.blocks);
                let per_lane = self.k / groups;
                // Eight registers hold two runs: one from each half of `k`.
                let run = per_lane / if per_lane * bits == 256 { 2 } else { 1 };
                let element = k % run + k / (run * groups) * run;
                (block + self.blocks * (k / run % groups), element)
            }
            11 => (0, k),
            _ if self.is_sparse => self.beside_sparse(bits, k),
            _ => match (self.lanes, bits, self.k) {
                (32, 16, _) => (k / 4 % 2, k / 8 * 4 + k % 4),
                (32, 8, _) | (_, 4, 16) => (k / 8, k % 8),
                (32, ..) => (k / 16, k % 16),
                (_, 16, _) => (k / 4, k % 4),
                (_, 8, _) => (2 * (k / 4 % 2) + k / 8, k % 4),
                _ => (2 * (k / 8 % 2) + k / 16, k % 8),
            },
        };
        (i + self.m * group, element)
    }

    /// The group of sixteen lanes and the element, for B in a sparse product of gfx12.
    fn beside_sparse(self, bits: usize, k: usize) -> (usize, usize) {
        match (self.lanes, bits, self.k) {
            (32, 16, _) => (k / 8 % 2, k / 16 * 8 + k % 8),
            (32, _, 32) => (k / 16, k % 16),
            (32, ..) => (k / 32, k % 32),
            (_, 16, _) => (k / 8, k % 8),
            (_, _, 32) => (2 * (k / 8 % 2) + k / 16, k % 8),
            _ => (2 * (k / 16 % 2) + k / 32, k % 16),
        }
    }

    /// The first of the two elements that a sparse A keeps of the four from `A[i][k]` on.
    pub fn sparse(self, bits: usize, i: usize, k: usize) -> Place {
        let (group, element) = match (self.generation, self.lanes, bits, self.k) {
            (9, ..) => {
                let per_lane = self.k * self.m / 64;
                (k / per_lane, k % per_lane)
            }
            (_, 64, 4, 32) => (k / 16, k % 16),
            _ => self.beside_sparse(bits, k),
        };
        (i + self.m * group, element / 2)
    }

    /// `C[i][j]` or `D[i][j]`. On gfx11 each element has a register to itself.
    pub fn sum(self, bits: usize, block: usize, i: usize, j: usize) -> Place {
        let (group, element) = match (self.generation, self.lanes) {
            (9, _) => {
                let height = if bits == 64 { 1 } else { 4 };
                let blocks_abreast = 64usize.div_ceil(self.m * self.m / height);
                let rows_abreast = 64 / blocks_abreast / self.m;
                let row_groups = self.m / (height * rows_abreast);
                let row_group = i / (height * rows_abreast) + row_groups * (block / blocks_abreast);
                (
                    block % blocks_abreast + blocks_abreast * (i / height % rows_abreast),
                    i % height + height * row_group,
                )
            }
            (11, lanes) => (i % (lanes / 16), i / (lanes / 16)),
            (_, 32) => (i / 8, i % 8),
            _ => (2 * (i / 4 % 2) + i / 8, i % 4),
        };
        (j + self.m * group, element)
    }
}

/// The lane that `lane` takes its part of B from.
pub fn lane_group_pattern(blgp: usize, lane: usize) -> usize {
    const GROUPS: [[usize; 4]; 8] = [
        [0, 1, 2, 3],
        [0, 1, 0, 1],
        [2, 3, 2, 3],
        [1, 2, 3, 0],
        [0; 4],
        [1; 4],
        [2; 4],
        [3; 4],
    ];
    16 * GROUPS[blgp][lane / 16] + lane % 16
}
