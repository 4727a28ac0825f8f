// Writes the arguments of convert.cu, and the results that CUDA's software gives on the host, as NumPy files. It prints
// the numbers of blocks and of results. The words are every narrow code and every rounding boundary with its neighbours.
// With an argument, they also include every f16 and every bf16.
#include "reference.h"
#include <fstream>
#include <stdio.h>
#include <string>
#include <vector>

static std::vector<unsigned> groups, words, starts, results;

static void add(Group group, unsigned word) {
    groups.push_back(group), words.push_back(word), starts.push_back(results.size());
#define CHECK(shim, reference) results.push_back(reference);
#include "conversions.inc"
}

static void save(const char* path, const std::vector<unsigned>& values) {
    std::string header = "{'descr': '<u4', 'fortran_order': False, 'shape': (" + std::to_string(values.size()) + ",), }";
    header.resize(117, ' ');
    std::ofstream file(path, std::ios::binary);
    file.write("\x93NUMPY\1\0\x76\0", 10) << header << '\n';
    file.write((const char*)values.data(), 4 * values.size());
}

// Whether the result of a conversion can change at these upper 16 bits of an f32. A tie of the signed formats has at most
// four bits of fraction, and lies between 2^-17 and 2^16. A scale changes at each power of two, down to 2^-127.
static bool is_boundary(unsigned upper) {
    const unsigned magnitude = upper & 0x7fff, exponent = magnitude >> 7;
    return magnitude % 0x80 == 0 || magnitude == 0x40 || (magnitude % 8 == 0 && exponent >= 110 && exponent < 143);
}

int main(int arguments, char**) {
    for (unsigned upper = 0; upper <= 0xffff; upper++) {
        for (const unsigned step : {-1u, 0u, 1u}) {
            if (is_boundary(upper)) add(FLOAT, (upper << 16) + step);
        }
    }
    // The boundaries of an f16 are multiples of 0x40. The two halves of a word take a positive and a negative value.
    for (unsigned half = 0; half < 0x8000; half++) {
        const bool is_near = (half + 1) % 0x40 < 3 || is_boundary(half - 1) || is_boundary(half) || is_boundary(half + 1);
        if (is_near || arguments > 1) add(HALVES, half * 0x10001 | (half % 3 ? 0x8000 : 0x80000000));
    }
    for (unsigned code = 0; code <= 0xff; code++) add(CODES, code | (code * 77 + 1 & 0xff) << 8);
    while (words.size() % 64) add(CODES, 0);
    save("groups.npy", groups), save("words.npy", words), save("starts.npy", starts), save("expected.npy", results);
    printf("%zu %zu", words.size() / 64, results.size());
}
