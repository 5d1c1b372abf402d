// Keys, values and records are all runs of bytes.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

struct Bytes {
    const u8* data;
    u32 size;

    __device__ u8 operator[](u32 index) const { return data[index]; }
    __device__ Bytes before(u32 end) const { return {data, min(end, size)}; }
    __device__ Bytes from(u32 start) const { return {data + min(start, size), size - min(start, size)}; }

    // The index of the first byte for which `passes` is true, or `size`.
    template <typename Test>
    __device__ u32 find(Test passes) const {
        u32 index = 0;
        while (index < size && !passes(data[index])) index++;
        return index;
    }

    __device__ bool starts_with(Bytes other) const {
        if (other.size > size) return false;
        u32 index = 0;
        while (index < other.size && data[index] == other[index]) index++;
        return index == other.size;
    }

    __device__ bool operator==(Bytes other) const { return size == other.size && starts_with(other); }

    // For a row, or a key or value that was emitted as a T.
    template <typename T>
    __device__ const T& as() const {
        return *reinterpret_cast<const T*>(data);
    }

    // Eight bytes at a time, filled up with zeros.
    __device__ u32 words() const { return (size + 7) / 8; }
    __device__ u64 word(u32 index) const {
        u64 word = 0;
#pragma unroll
        for (u32 byte = 0; byte < 8; byte++)
            if (8 * index + byte < size) word |= u64(data[8 * index + byte]) << 8 * byte;
        return word;
    }
};

struct Record : Bytes {
    // Its row in the data, which for text is its first byte.
    u64 position;
};

__device__ inline bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }
__device__ inline bool is_space(u8 byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

template <typename T>
__device__ Bytes bytes_of(const T& value) {
    if constexpr (__is_base_of(Bytes, T)) return value;
    else return {reinterpret_cast<const u8*>(&value), sizeof(T)};
}
