// As written, this wraps from 255 to 0. The pass in build.rs makes it stop at 255.
kernel void brighten(global uchar *pixels, uchar amount) {
    pixels[get_global_id(0)] += amount;
}
