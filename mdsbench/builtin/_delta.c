/* MDSplus's delta compression. In C because numpy would overstate its cost 7 to 10 times.
 *
 * A stream is a run of unaligned blocks, each of up to 1024 units of 1, 2 or 4 bytes, with every
 * field stored low bit first:
 *
 *     6 bits width | 10 bits count - 1 | 6 bits wide - 1 | 10 bits exceptions
 *     count differences of `width` bits | exceptions of `wide` bits
 *
 * In a block with exceptions, the most negative difference stands for the next exception.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the delta codec needs a little-endian machine"
#endif

#define BLOCK 1024
#define HEADER_BITS 32

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
} Source;

/* The 32 bits from bit `at`, which must not be past the end. Missing bits read as 0. */
static inline uint32_t peek(Source in, uint64_t at) {
    uint64_t word = 0, byte = at >> 3;
    if (__builtin_expect(byte + 8 <= in.size, 1))
        memcpy(&word, in.bytes + byte, 8);
    else
        for (uint64_t i = byte; i < in.size; i++)
            word |= (uint64_t)in.bytes[i] << 8 * (i - byte);
    return (uint32_t)(word >> (at & 7));
}

/* The two's complement field of 1 to 32 bits at bit `at`. */
static inline uint32_t field(Source in, uint64_t at, unsigned bits) {
    return (uint32_t)((int32_t)(peek(in, at) << (32 - bits)) >> (32 - bits));
}

/* Always inlined, so that each size of unit gets a loop of its own. Returns 0 if corrupt. */
static inline __attribute__((always_inline)) int
decode_units(Source in, uint8_t *out, uint64_t units, size_t unit) {
    uint64_t at = 0, end = in.size * 8;
    while (units) {
        if (end - at < HEADER_BITS)
            return 0;
        uint32_t header = peek(in, at);
        unsigned width = header & 63, count = (header >> 6 & 1023) + 1;
        unsigned wide = (header >> 16 & 63) + 1, exceptions = header >> 22;
        if (width > 32 || count > units || (exceptions && (wide > 32 || !width)))
            return 0;
        at += HEADER_BITS;
        uint64_t exception = at + count * width, next = exception + exceptions * wide;
        if (next > end)
            return 0;
        if (width) {
            uint32_t sum = 0, marker = UINT32_MAX << (width - 1);
            for (unsigned i = 0; i < count; i++, at += width) {
                uint32_t difference = field(in, at, width);
                if (difference == marker && exceptions) {
                    if (exception == next)
                        return 0;
                    difference = field(in, exception, wide);
                    exception += wide;
                }
                sum += difference;
                memcpy(out + i * unit, &sum, unit);
            }
        } else {
            memset(out, 0, count * unit);
        }
        at = next; /* not `exception`: MDSplus sometimes stores more than it marks */
        out += count * unit;
        units -= count;
    }
    return 1;
}

typedef struct {
    uint8_t *next;
    uint64_t pending;
    unsigned bits;
} Sink;

static inline void put(Sink *out, uint32_t value, unsigned bits) {
    out->pending |= (value & ((UINT64_C(1) << bits) - 1)) << out->bits;
    out->bits += bits;
    if (out->bits >= 32) {
        memcpy(out->next, &out->pending, 4);
        out->next += 4;
        out->pending >>= 32;
        out->bits -= 32;
    }
}

static inline uint32_t widen(const uint8_t *in, size_t unit, int is_signed) {
    uint16_t half;
    uint32_t whole;
    if (unit == 1)
        return is_signed ? (uint32_t)(int8_t)*in : *in;
    if (unit == 2) {
        memcpy(&half, in, 2);
        return is_signed ? (uint32_t)(int16_t)half : half;
    }
    memcpy(&whole, in, 4);
    return whole;
}

/* Counted from the magnitude, so that no regular field can be mistaken for the marker. */
static inline unsigned bits_needed(uint32_t difference) {
    uint32_t magnitude = difference >> 31 ? -difference : difference;
    unsigned bits = magnitude ? 33 - (unsigned)__builtin_clz(magnitude) : 1;
    return bits > 32 ? 32 : bits;
}

/* Returns 0 if the block would pass `limit`. */
static int encode_block(Sink *out, const uint8_t *limit, const uint32_t *differences,
                        unsigned count) {
    uint8_t needs[BLOCK];
    unsigned histogram[33] = {0}, wide = 32;
    for (unsigned i = 0; i < count; i++)
        histogram[needs[i] = (uint8_t)bits_needed(differences[i])]++;
    while (!histogram[wide])
        wide--;

    /* The cheapest width, and the larger on a tie. Only zeros need one bit: they take none. */
    unsigned width = wide > 1 ? wide : 0, exceptions = 0, cost = count * width;
    for (unsigned trial = wide - 1, over = 0; trial >= 1; trial--) {
        over += histogram[trial + 1];
        if (count * trial + over * wide < cost) {
            cost = count * trial + over * wide;
            width = trial;
            exceptions = over;
        }
    }
    if ((uint64_t)(limit - out->next) * 8 < out->bits + HEADER_BITS + cost)
        return 0;

    put(out, width | (count - 1) << 6 | (width ? wide - 1 : 63) << 16 | exceptions << 22,
        HEADER_BITS);
    for (unsigned i = 0; width && i < count; i++)
        put(out, needs[i] > width ? UINT32_C(1) << (width - 1) : differences[i], width);
    for (unsigned i = 0; exceptions && i < count; i++)
        if (needs[i] > width)
            put(out, differences[i], wide);
    return 1;
}

/* Returns the size of the stream, or -1 if it does not fit. */
static Py_ssize_t encode_units(const uint8_t *in, uint64_t units, size_t unit, int is_signed,
                               uint8_t *stream, size_t room) {
    Sink out = {stream, 0, 0};
    uint32_t differences[BLOCK];
    while (units) {
        unsigned count = units < BLOCK ? (unsigned)units : BLOCK;
        uint32_t previous = 0;
        for (unsigned i = 0; i < count; i++, in += unit) {
            uint32_t value = widen(in, unit, is_signed);
            differences[i] = value - previous;
            previous = value;
        }
        if (!encode_block(&out, stream + room, differences, count))
            return -1;
        units -= count;
    }
    size_t tail = (out.bits + 7) / 8;
    if (tail)
        memcpy(out.next, &out.pending, tail);
    return out.next + tail - stream;
}

static int check_unit(int unit, Py_ssize_t size) {
    if ((unit == 1 || unit == 2 || unit == 4) && size % unit == 0)
        return 1;
    PyErr_SetString(PyExc_ValueError, "the unit must be 1, 2 or 4 bytes and divide the data");
    return 0;
}

static PyObject *decode(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer stream, data;
    int unit, ok;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "y*w*i", &stream, &data, &unit))
        return NULL;
    if (check_unit(unit, data.len)) {
        Source in = {stream.buf, (uint64_t)stream.len};
        uint64_t units = (uint64_t)(data.len / unit);
        Py_BEGIN_ALLOW_THREADS
        ok = unit == 1   ? decode_units(in, data.buf, units, 1)
             : unit == 2 ? decode_units(in, data.buf, units, 2)
                         : decode_units(in, data.buf, units, 4);
        Py_END_ALLOW_THREADS
        result = PyBool_FromLong(ok);
    }
    PyBuffer_Release(&stream);
    PyBuffer_Release(&data);
    return result;
}

static PyObject *encode(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer data, stream;
    int unit, is_signed;
    Py_ssize_t size;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "y*w*ip", &data, &stream, &unit, &is_signed))
        return NULL;
    if (check_unit(unit, data.len)) {
        Py_BEGIN_ALLOW_THREADS
        size = encode_units(data.buf, (uint64_t)(data.len / unit), (size_t)unit, is_signed,
                            stream.buf, (size_t)stream.len);
        Py_END_ALLOW_THREADS
        result = PyLong_FromSsize_t(size);
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&stream);
    return result;
}

static PyMethodDef methods[] = {
    {"decode", decode, METH_VARARGS, "Fill `data` from `stream`. False if the stream is corrupt."},
    {"encode", encode, METH_VARARGS, "Write `data` to `stream`. Its size, or -1 if out of room."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "_delta", .m_methods = methods,
};

PyMODINIT_FUNC PyInit__delta(void) { return PyModuleDef_Init(&definition); }
