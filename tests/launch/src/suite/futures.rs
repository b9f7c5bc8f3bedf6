//! Awaiting work, and giving up on it.

use std::pin::pin;
use std::task::{Context, Waker};

use amdgpu_launch::{Device, Priority, Result};
use pollster::block_on;

use crate::kernels::*;

checks![
    futures_end_with_their_work,
    a_cancelled_download_harms_nothing
];

fn futures_end_with_their_work(gpu: &Device) -> Result<()> {
    let low = gpu.stream_with_priority(Priority::Low)?;
    let high = gpu.stream_with_priority(Priority::High)?;
    let mut data = low.zeros::<u32>(3)?;
    let mut downloads = Vec::new();
    for _ in 0..4 {
        add(low.grid(3), 1, &mut data)?;
        downloads.push(high.download(&data));
    }
    let event = low.record()?;
    drop(data);
    block_on(async {
        (&event).await?;
        assert!(event.is_done()?);
        for (download, count) in downloads.into_iter().zip(1..5).rev() {
            assert_eq!(download.await?, [count; 3]);
        }
        let large = high.upload(&[7u8; 100_000])?;
        assert!(high.download(&large).await? == [7; 100_000]);
        assert_eq!(high.download(large.slice(..0)).await?, []);
        let last = high.record()?;
        high.finished().await?;
        assert!(last.is_done()?);
        Ok(())
    })
}

fn a_cancelled_download_harms_nothing(gpu: &Device) -> Result<()> {
    let mut data = gpu.upload(&[1u32; 8])?;
    for _ in 0..4 {
        add(gpu.grid(8), 1, &mut data)?;
        let _ = pin!(gpu.download(&data)).poll(&mut Context::from_waker(Waker::noop()));
        // This is as long as the memory that the download may still write.
        let mut pinned = gpu.pinned::<u32>(8)?;
        pinned.as_mut_slice()?.fill(99);
        gpu.synchronize()?;
        assert_eq!(pinned.as_slice()?, [99; 8]);
    }
    assert_eq!(data.to_vec()?, [5; 8]);
    Ok(())
}
