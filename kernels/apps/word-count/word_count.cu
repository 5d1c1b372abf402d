#include "mapreduce.cuh"

__device__ void map(Record word, Emitter& out) { out.emit(word, u64(1)); }

__device__ void reduce(Bytes word, Values counts, Emitter& out) {
    u64 total = 0;
    for (const Bytes count : counts) total += count.as<u64>();
    out.emit(word, total);
}

MAP_AND_COMBINE(map, framework::sum)
REDUCE(reduce)
