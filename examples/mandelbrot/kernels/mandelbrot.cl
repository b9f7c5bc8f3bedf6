// With no fused multiply-add, each pixel is exactly the one that the host computes.
#pragma OPENCL FP_CONTRACT OFF

// Each pixel gets the number of steps after which its point escapes, up to 255.
kernel void mandelbrot(float2 corner, float pitch, global uchar *steps) {
    size_t x = get_global_id(0), y = get_global_id(1);
    float2 c = corner + pitch * (float2)(x, y), z = 0;
    uint count = 0;
    for (; count < 255 && z.x * z.x + z.y * z.y <= 4; count++) {
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    }
    steps[y * get_global_size(0) + x] = count;
}
