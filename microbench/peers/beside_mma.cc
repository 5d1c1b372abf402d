// Measures how much `mma` holds up the arithmetic of other warps, through the register file that they share:
//     nvcc -x cu -arch=sm_90 -O3 microbench/peers/beside_mma.cc -o beside_mma && ./beside_mma

#include <cstdio>

constexpr int TRIPS = 2000, PRODUCTS = 8, WARPS = 16, SCHEDULERS = 4;

enum Product { NONE, K16, K16_FROM_ZERO, K16_OF_TWO_LEFTS, K8 };
enum Other { LOGIC3, MINIMUM2, FMA3 };
const char* PRODUCT_NAMES[] = {"no products", "m16n8k16", "m16n8k16 from zero", "m16n8k16 without reuse", "m16n8k8"};
const char* OTHER_NAMES[] = {"LOP3", "VIMNMX", "FFMA"};

template <Product PRODUCT>
__device__ void multiply(unsigned (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    if (PRODUCT == K16_FROM_ZERO) d[0] = d[1] = d[2] = d[3] = 0;
    if (PRODUCT == K8) {
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(b0));
    } else if (PRODUCT != NONE) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                     "{%0, %1, %2, %3};"
                     : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    }
}

// Each trip has its products, and then `OTHERS` instructions that use their sums and make the next right factors.
template <Product PRODUCT, Other OTHER, int OTHERS>
__global__ void __launch_bounds__(32 * WARPS) mix(unsigned* data) {
    unsigned d[PRODUCTS][4], a[2][4], b[2 * PRODUCTS], total = 0;
    const unsigned* next = data + 2 + threadIdx.x;
    for (auto& sums : d) for (unsigned& word : sums) word = *next++;
    for (auto& left : a) for (unsigned& word : left) word = *next++;
    for (unsigned& word : b) word = *next++;
    __syncthreads();
    const unsigned start = clock();
#pragma unroll 1
    for (int trip = 0; trip < TRIPS; trip++) {
#pragma unroll
        for (int n = 0; n < PRODUCTS; n++) multiply<PRODUCT>(d[n], a[PRODUCT == K16_OF_TWO_LEFTS && n % 2], b[2 * n], b[2 * n + 1]);
#pragma unroll
        for (int n = 0; n < OTHERS; n++) {
            unsigned &own = b[n % 16], x = d[n / 4 % PRODUCTS][(n + 1) % 4], y = d[(n / 4 + 1 + n / 32) % PRODUCTS][n % 4];
            if (OTHER == LOGIC3) asm volatile("lop3.b32 %0, %0, %1, %2, 0xe8;" : "+r"(own) : "r"(x), "r"(y));
            if (OTHER == MINIMUM2 && n / 16 % 2) asm volatile("min.s32 %0, %0, %1;" : "+r"(own) : "r"(x));
            if (OTHER == MINIMUM2 && n / 16 % 2 == 0) asm volatile("max.u32 %0, %0, %1;" : "+r"(own) : "r"(x));
            if (OTHER == FMA3) asm volatile("fma.rn.f32 %0, %1, %2, %0;" : "+r"(own) : "r"(x), "r"(y));
        }
    }
    __syncthreads();
    data[0] = clock() - start;
    for (auto& sums : d) for (unsigned word : sums) total += word;
    for (unsigned word : b) total += word;
    data[1] = total;
}

template <Product PRODUCT, Other OTHER, int... OTHERS>
void time_mixes(unsigned* data) {
    printf("%-22s beside %-6s", PRODUCT_NAMES[PRODUCT], OTHER_NAMES[OTHER]);
    auto time = [&](auto kernel, int others) {
        unsigned cycles;
        for (int run = 0; run < 2; run++) kernel<<<1, 32 * WARPS>>>(data);
        cudaMemcpy(&cycles, data, sizeof cycles, cudaMemcpyDeviceToHost);
        printf("  %3d: %5.1f", others, double(cycles) / TRIPS / (WARPS / SCHEDULERS));
    };
    (time(mix<PRODUCT, OTHER, OTHERS>, OTHERS), ...);
    printf("\n");
}

template <Product... PRODUCT>
void time_products(unsigned* data) {
    (time_mixes<PRODUCT, LOGIC3, 0, 16, 32, 64, 96>(data), ...);
    (time_mixes<PRODUCT, MINIMUM2, 0, 16, 32, 64, 96>(data), ...);
    (time_mixes<PRODUCT, FMA3, 0, 16, 32, 64, 96>(data), ...);
}

int main() {
    unsigned* data;
    cudaMalloc(&data, 1 << 16);
    cudaMemset(data, 0, 1 << 16);
    printf("A scheduler's cycles for %d products and so many other instructions\n", PRODUCTS);
    time_products<NONE, K16, K16_FROM_ZERO, K16_OF_TWO_LEFTS, K8>(data);
    const cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status;
}
