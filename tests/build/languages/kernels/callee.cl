float length_of(global float *point) { return length(vload2(0, (float *)point)); }
