//! Any bytes as code give a result or a report, and leave the host alone.

use amdgpu_sim::ErrorKind;

use crate::assembly::Kernels;
use crate::tables::{PROCESSORS, instructions};

const MARK: u32 = 0xfeed_c0de;
const ROOM: usize = 12;

#[test]
fn random_bytes_never_panic() {
    let rounds = std::env::var("RANDOM_CODE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for processor in PROCESSORS {
        let body = format!(".fill {ROOM}, 4, {MARK}");
        let mut kernels = Kernels::new(processor, &[&body]);
        let start = kernels
            .elf
            .windows(4)
            .position(|bytes| bytes == MARK.to_le_bytes())
            .unwrap();
        let (mut ended, mut faulted) = (0, 0);
        for seed in 0..rounds {
            let mut random = fastrand::Rng::with_seed(seed);
            // Every opcode that runs, and noise; the rest of the room is `s_nop`.
            let mut programs = Vec::new();
            for words in instructions(processor, seed) {
                let bytes = words.map(u32::to_le_bytes);
                let decoded = kernels.gpu.decode(bytes.as_flattened(), 64).ok();
                let runs = decoded.filter(|it| it.implemented && random.u8(..) < 128);
                programs.extend(runs.map(|it| words[..it.size / 4].to_vec()));
            }
            programs.extend((0..1000).map(|_| Vec::from_iter((0..ROOM).map(|_| random.u32(..)))));
            for mut program in programs {
                program.resize(ROOM, 0xbf80_0000);
                let bytes = Vec::from_iter(program.iter().flat_map(|word| word.to_le_bytes()));
                kernels.elf[start..][..bytes.len()].copy_from_slice(&bytes);
                kernels.module = kernels.gpu.load(&kernels.elf).unwrap();
                match kernels.run(0) {
                    Ok(_) => ended += 1,
                    Err(error) => faulted += usize::from(error.kind() != ErrorKind::Unsupported),
                }
            }
        }
        assert!(
            ended > 300 && faulted > 300,
            "{processor}: {ended} ended, {faulted} faulted"
        );
    }
}
