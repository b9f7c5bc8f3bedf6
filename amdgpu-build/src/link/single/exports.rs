//! The dynamic symbols, with their names and both hash tables, sized and ordered as lld has them.

use object::pod::{bytes_of, bytes_of_slice};
use object::{LittleEndian as LE, U32, elf};

use super::image::{DYNSTR, DYNSYM, GNU_HASH, HASH, Image, SYMBOL_SIZE, Symbol, add_string};

const BLOOM_SHIFT: u32 = 26;
const BLOOM_BITS_FOR_A_SYMBOL: usize = 12;
const SYMBOLS_IN_A_BUCKET: usize = 4;

struct Export<'a> {
    symbol: &'a Symbol<'a>,
    /// The offset of its name in the dynamic strings.
    name: u32,
    gnu_hash: u32,
}

/// The exports in the order of their table, whose numbers start at 1.
pub(super) struct Exports<'a>(Vec<Export<'a>>);

impl<'a> Exports<'a> {
    /// Fills the sections that hold no address, and reserves the symbols' own.
    pub fn new(symbols: &'a [Symbol<'a>], image: &mut Image) -> Self {
        let mut strings = vec![0];
        let mut exports = Self(Vec::new());
        for symbol in symbols.iter().filter(|symbol| symbol.is_exported) {
            exports.0.push(Export {
                symbol,
                name: add_string(&mut strings, symbol.name),
                gnu_hash: elf::gnu_hash(symbol.name),
            });
        }
        let bucket_count = (exports.0.len() / SYMBOLS_IN_A_BUCKET).max(1);
        exports.0.sort_by_key(|export| export.bucket(bucket_count));
        image.sections[GNU_HASH].bytes = exports.gnu_hash_table(bucket_count);
        image.sections[HASH].bytes = exports.hash_table();
        image.sections[DYNSTR].bytes = strings;
        image.sections[DYNSYM].bytes = vec![0; (exports.0.len() + 1) * SYMBOL_SIZE as usize];
        exports
    }

    /// Writes the symbols, once their sections have addresses.
    pub fn write(&self, image: &mut Image) {
        let mut entries = vec![elf::Sym64::default()];
        for export in &self.0 {
            entries.push(image.entry(export.symbol, export.name));
        }
        image.sections[DYNSYM].bytes = bytes_of_slice(&entries).to_vec();
    }

    fn gnu_hash_table(&self, bucket_count: usize) -> Vec<u8> {
        let bloom_count = (self.0.len() * BLOOM_BITS_FOR_A_SYMBOL / 64 + 1).next_power_of_two();
        let mut bloom = vec![0u64; bloom_count];
        let mut buckets = vec![0; bucket_count];
        let mut chain = Vec::new();
        for (index, export) in self.0.iter().enumerate() {
            let hash = export.gnu_hash;
            let bits = 1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
            bloom[hash as usize / 64 % bloom_count] |= bits;
            let bucket = export.bucket(bucket_count);
            if buckets[bucket] == 0 {
                buckets[bucket] = index as u32 + 1;
            }
            let next = self.0.get(index + 1);
            let ends_bucket = next.is_none_or(|next| next.bucket(bucket_count) != bucket);
            chain.push(hash & !1 | u32::from(ends_bucket));
        }
        let header = elf::GnuHashHeader {
            bucket_count: U32::new(LE, bucket_count as u32),
            symbol_base: U32::new(LE, 1),
            bloom_count: U32::new(LE, bloom_count as u32),
            bloom_shift: U32::new(LE, BLOOM_SHIFT),
        };
        let mut table = bytes_of(&header).to_vec();
        table.extend(bloom.into_iter().flat_map(u64::to_le_bytes));
        table.extend(buckets.into_iter().chain(chain).flat_map(u32::to_le_bytes));
        table
    }

    fn hash_table(&self) -> Vec<u8> {
        let count = self.0.len() + 1;
        let mut buckets = vec![0; count];
        let mut chain = vec![0];
        for (index, export) in self.0.iter().enumerate() {
            let bucket = &mut buckets[elf::hash(export.symbol.name) as usize % count];
            chain.push(*bucket);
            *bucket = index as u32 + 1;
        }
        let header = elf::HashHeader {
            bucket_count: U32::new(LE, count as u32),
            chain_count: U32::new(LE, count as u32),
        };
        let mut table = bytes_of(&header).to_vec();
        table.extend(buckets.into_iter().chain(chain).flat_map(u32::to_le_bytes));
        table
    }
}

impl Export<'_> {
    fn bucket(&self, bucket_count: usize) -> usize {
        self.gnu_hash as usize % bucket_count
    }
}
