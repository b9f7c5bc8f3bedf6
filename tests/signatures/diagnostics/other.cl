typedef struct { double x; } Point;
kernel void twice(Point n) {}
