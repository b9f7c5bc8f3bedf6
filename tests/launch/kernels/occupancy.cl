#define UP_TO(size) __attribute__((amdgpu_flat_work_group_size(1, size)))

UP_TO(1024) kernel void light(void) {}

// HIP rounds some other counts wrongly to gfx1100's blocks of 24 registers.
UP_TO(512) kernel void heavy(void) { __asm__ volatile("" ::: "v191"); }

kernel void tiled(int i) {
    volatile local char tile[4096];
    tile[i] = 1;
}

__attribute__((reqd_work_group_size(16, 6, 1))) kernel void fixed(void) {}
