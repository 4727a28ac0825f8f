__device__ float normal_share(float x) { return 0.5f * erfcf(-x * rsqrtf(2.0f)); }

__global__ void black_scholes(const float* price, const float* strike, const float* years, float* call, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        float spread = 0.3f * sqrtf(years[i]);
        float d = (logf(price[i] / strike[i]) + 0.065f * years[i]) / spread;
        call[i] = price[i] * normal_share(d) - strike[i] * expf(-0.02f * years[i]) * normal_share(d - spread);
    }
}

__global__ void polar(double2* points) {
    double2 point = points[threadIdx.x];
    points[threadIdx.x] = {point.x * cos(point.y), pow(point.x, 1.5) * sin(point.y)};
}
