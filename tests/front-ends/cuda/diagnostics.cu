#include <cassert>
#include <cstdio>

struct Shape {
    __device__ virtual float area() const = 0;
};

struct Square : Shape {
    float side;
    __device__ explicit Square(float side) : side(side) {}
    __device__ float area() const override { return side * side; }
};

struct Circle : Shape {
    float radius;
    __device__ explicit Circle(float radius) : radius(radius) {}
    __device__ float area() const override { return 3.14159f * radius * radius; }
};

__global__ void report(const float* sizes, int count) {
    assert(threadIdx.x < count);
    Square square(sizes[threadIdx.x]);
    Circle circle(sizes[threadIdx.x]);
    const Shape& shape = threadIdx.x % 2 ? static_cast<Shape&>(square) : circle;
    printf("%u of %d: %f, %s\n", threadIdx.x, count, shape.area(), threadIdx.x % 2 ? "square" : "circle");
}
