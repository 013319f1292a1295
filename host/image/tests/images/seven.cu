extern "C" __global__ void seven(unsigned *out) { *out = 7; }
