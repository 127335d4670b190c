/* Inflating a zlib stream (RFC 1950 and 1951), to see what a compressed request asks.
 *
 * Loading zlib would call malloc, and could put the system's copy in place of the program's own.
 */
#include "preload.h"

#include <string.h>

#define LONGEST_CODE 15
#define LITERALS 288
#define DISTANCES 32
#define END_OF_BLOCK 256

struct stream {
    const unsigned char *in;
    unsigned char *out;
    size_t in_size, out_size, bits_read, written;
    int is_broken;
};

/* A Huffman code: how many codes have each length, and the symbols in the order of their codes. */
struct code {
    uint16_t counts[LONGEST_CODE + 1], symbols[LITERALS];
};

static unsigned bits(struct stream *stream, int count)
{
    unsigned value = 0;
    stream->is_broken |= stream->bits_read + count > 8 * stream->in_size;
    for (int each = 0; each < count && !stream->is_broken; each++, stream->bits_read++)
        value |= (stream->in[stream->bits_read / 8] >> stream->bits_read % 8 & 1u) << each;
    return value;
}

static void put(struct stream *stream, unsigned char byte)
{
    stream->is_broken |= stream->written == stream->out_size;
    if (!stream->is_broken)
        stream->out[stream->written++] = byte;
}

static void build(struct code *code, const unsigned char *lengths, int count)
{
    memset(code->counts, 0, sizeof code->counts);
    for (int length = 1, at = 0; length <= LONGEST_CODE; length++)
        for (int symbol = 0; symbol < count; symbol++)
            if (lengths[symbol] == length) {
                code->counts[length]++;
                code->symbols[at++] = symbol;
            }
}

static int next_symbol(struct stream *stream, const struct code *code)
{
    for (unsigned length = 1, rank = 0, shorter = 0; length <= LONGEST_CODE; length++) {
        rank = 2 * rank + bits(stream, 1);
        if (rank < code->counts[length])
            return code->symbols[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    stream->is_broken = 1;
    return 0;
}

static void fixed_codes(struct code *literals, struct code *distances)
{
    unsigned char lengths[LITERALS];
    for (int symbol = 0; symbol < LITERALS; symbol++)
        lengths[symbol] = symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
    build(literals, lengths, LITERALS);
    memset(lengths, 5, DISTANCES);
    build(distances, lengths, DISTANCES);
}

static void read_codes(struct stream *stream, struct code *literals, struct code *distances)
{
    static const unsigned char order[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                          11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned char lengths[LITERALS + DISTANCES] = {0};
    struct code of_lengths;
    int literal_count = 257 + bits(stream, 5);
    int total = literal_count + 1 + bits(stream, 5);
    for (int each = 0, count = 4 + bits(stream, 4); each < count; each++)
        lengths[order[each]] = bits(stream, 3);
    build(&of_lengths, lengths, sizeof order);
    for (int at = 0; at < total && !stream->is_broken;) {
        int length = next_symbol(stream, &of_lengths), repeats = 1;
        if (length == 16) {
            repeats = 3 + bits(stream, 2);
            length = at ? lengths[at - 1] : 0;
        } else if (length > 16) {
            repeats = length == 17 ? 3 + bits(stream, 3) : 11 + bits(stream, 7);
            length = 0;
        }
        while (repeats-- && at < total)
            lengths[at++] = length;
    }
    build(literals, lengths, literal_count);
    build(distances, lengths + literal_count, total - literal_count);
}

/* Lengths and distances come in groups of symbols. Each group has one more extra bit. */
static size_t amount(struct stream *stream, unsigned symbol, unsigned group)
{
    if (symbol < group)
        return symbol;
    int extra = symbol / group - 1;
    return ((group + symbol % group) << extra) + bits(stream, extra);
}

static void coded_block(struct stream *stream, int is_fixed)
{
    struct code literals, distances;
    if (is_fixed)
        fixed_codes(&literals, &distances);
    else
        read_codes(stream, &literals, &distances);
    int symbol;
    while (!stream->is_broken && (symbol = next_symbol(stream, &literals)) != END_OF_BLOCK) {
        if (symbol < END_OF_BLOCK) {
            put(stream, symbol);
            continue;
        }
        size_t length = symbol == 285 ? 258 : 3 + amount(stream, symbol - 257, 4);
        size_t distance = 1 + amount(stream, next_symbol(stream, &distances), 2);
        stream->is_broken |= distance > stream->written;
        while (length-- && !stream->is_broken)
            put(stream, stream->out[stream->written - distance]);
    }
}

static void stored_block(struct stream *stream)
{
    bits(stream, -stream->bits_read % 8);
    size_t size = bits(stream, 32) & 0xFFFF; /* The other half is its complement. */
    while (size-- && !stream->is_broken)
        put(stream, bits(stream, 8));
}

/* Whether the stream held exactly `out_size` bytes. */
int inflate_into(unsigned char *out, size_t out_size, const unsigned char *in, size_t in_size)
{
    struct stream stream = {.in = in, .in_size = in_size, .out = out, .out_size = out_size};
    bits(&stream, 16); /* zlib's header */
    for (int is_last = 0; !is_last && !stream.is_broken;) {
        is_last = bits(&stream, 1);
        int kind = bits(&stream, 2);
        if (kind)
            coded_block(&stream, kind == 1);
        else
            stored_block(&stream);
    }
    return !stream.is_broken && stream.written == out_size;
}
