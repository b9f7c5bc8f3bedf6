kernel void farewell(float x) { printf("bye %.1f\n", x); }
