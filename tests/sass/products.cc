// One product of matrices in each form that machine code is followed through. build.sh makes `products.*` from it.

#define SUMS "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
#define D "{%0, %1, %2, %3}"
#define WORDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(a[4]), "r"(a[5])
#define A2_B1 "{%4, %5}, {%8}"
#define A4_B2 "{%4, %5, %6, %7}, {%8, %9}"
#define MMA(form, sums, factors) \
    store([&] { asm volatile("mma.sync.aligned." form " " sums ", " factors ", " sums ";" : SUMS : WORDS); })
#define WGMMA(form, operands)                                                                                       \
    store([&] {                                                                                                     \
        asm volatile("{ .reg .pred keeps; setp.ne.u32 keeps, %12, 0; wgmma.fence.sync.aligned;"                     \
                     "wgmma.mma_async.sync.aligned." form " " D ", " operands ";"                                   \
                     "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"                          \
                     : SUMS : WORDS, "l"(left), "l"(left + 256), "r"(keeps) : "memory");                            \
    })

extern "C" __global__ void products(const unsigned* in, uint4* out, unsigned keeps) {
    __shared__ __align__(1024) unsigned tiles[2048];
    // No half, single or double with these bits is infinite or very large.
    auto word = [&](int index) { return in[index * 128 + threadIdx.x] & 0x83ff83ff | 0x3c003c00; };
    unsigned a[6], d[4];
    for (int index = 0; index < 6; index++) a[index] = word(index);
#pragma unroll 1
    for (int index = 0; index < 16; index++) tiles[index * 128 + threadIdx.x] = word(index);
    asm volatile("fence.proxy.async;");
    __syncthreads();
    const unsigned long long left = __cvta_generic_to_shared(tiles) >> 4 & 0x3fff | 8ull << 16 | 16ull << 32;
    auto store = [&](auto multiply) {
        for (int index = 0; index < 4; index++) d[index] = a[5 - index];
        multiply();
        out[threadIdx.x] = {d[0], d[1], d[2], d[3]};
        out += 128;
    };

    MMA("m16n8k16.row.col.f32.f16.f16.f32", D, A4_B2);
    MMA("m16n8k8.row.col.f32.f16.f16.f32", D, A2_B1);
    MMA("m16n8k16.row.col.f16.f16.f16.f16", "{%0, %1}", A4_B2);
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", D, A4_B2);
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", D, A4_B2);
    MMA("m16n8k32.row.col.s32.s8.s8.s32", D, A4_B2);
    store([&] {
        double x = a[0], y = a[1];
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(x), "+d"(y) : "d"(double(a[2])), "d"(double(a[3])));
        d[0] = __double2hiint(x), d[1] = __double2hiint(y);
    });
    WGMMA("m64n8k16.f32.f16.f16", "%10, %11, keeps, 1, 1, 0, 0");
    WGMMA("m64n8k16.f32.bf16.bf16", "%10, %11, 0, 1, 1, 1, 0");
    WGMMA("m64n8k16.f32.f16.f16", "{%4, %5, %6, %7}, %11, 1, 1, 1, 1");
    WGMMA("m64n8k8.f32.tf32.tf32", "%10, %11, 1, 1, 1");
    WGMMA("m64n8k32.s32.s8.s8", "%10, %11, 1");
}
