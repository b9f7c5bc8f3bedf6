typedef union { long number; char text[16]; } Either;
kernel void mixed(int n, Either either) {}
