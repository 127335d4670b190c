/* Keeping a database's password out of the recording. It travels as an argument of dblogin. */
#include "preload.h"

#include <byteswap.h>
#include <string.h>
#include <sys/mman.h>

#define LOGIN "dblogin"
#define STAND_IN LOGIN "(?)"
#define SIZE_BYTES 4 /* A compressed payload starts with the size that its message had before. */

/* A getMany is a serialized list: a table of offsets, and then the items. */
#define LIST 214
#define SCALAR 1
#define SCALAR_HEAD 8

static int is_letter(unsigned char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static int names_login(const unsigned char *text, size_t size)
{
    size_t length = strlen(LOGIN);
    for (size_t at = 0; at + length <= size; at++) {
        size_t same = 0;
        while (same < length && (text[at + same] | 0x20) == LOGIN[same])
            same++;
        unsigned char next = at + length < size ? text[at + length] : 0;
        if (same == length && !is_letter(next) && next != '_')
            return 1;
    }
    return 0;
}

/* The text becomes dblogin(?), or dblogin(_) if an earlier request may have put the password in a
 * variable. A text that is too short for that has no room for an argument. */
static void blank_out_text(unsigned char *text, size_t size)
{
    int has_variable = 0;
    if (size < strlen(STAND_IN))
        return;
    for (size_t at = 0; at + 1 < size; at++)
        has_variable |= text[at] == '_' || (text[at] == '$' && is_letter(text[at + 1]));
    memset(text, ' ', size);
    memcpy(text, has_variable ? LOGIN "(_)" : STAND_IN, strlen(STAND_IN));
}

/* Each item that logs in becomes one text of the same size, so that the others keep their place. */
static int blank_out_items(unsigned char *list, size_t size)
{
    if (size < TABLE_AT || list[2] != LIST)
        return 0;
    size_t start = TABLE_AT + word_at(list, TABLE_AT - 4), table_end = start;
    if (table_end > size || table_end % 4)
        return 0;
    for (size_t entry = TABLE_AT; entry < table_end; entry += 4) {
        size_t end = entry + 4 < table_end ? word_at(list, entry + 4) : size;
        if (word_at(list, entry) != start || end < start + SCALAR_HEAD || end > size)
            return 0;
        size_t length = end - start - SCALAR_HEAD;
        if (names_login(list + start, end - start)) {
            if (length > UINT16_MAX)
                return 0;
            unsigned char head[SCALAR_HEAD] = {length, length >> 8, TEXT, SCALAR, SCALAR_HEAD};
            memcpy(list + start, head, sizeof head);
            blank_out_text(list + start + sizeof head, length);
        }
        start = end;
    }
    return start == size;
}

/* Returns whether what is left of the payload may be kept. */
static int blank_out(const struct header *header, unsigned char *payload, size_t size)
{
    if (header->dtype != TEXT)
        return blank_out_items(payload, size);
    blank_out_text(payload, size);
    return 1;
}

/* A compressed payload that logs in is kept inflated. Returns whether it has to be withheld. */
static int withhold_compressed(struct message *request)
{
    size_t size = request->kept_size < SIZE_BYTES ? 0 : word_at(request->kept, 0);
    size = request->header.flags & SENDER_IS_BIG_ENDIAN ? bswap_32(size) : size;
    size -= sizeof request->header;
    struct message plain = {0};
    int is_read = size <= LARGEST_GET_MANY && make_room(&plain, SIZE_BYTES + size) &&
                  inflate_into(plain.kept + SIZE_BYTES, size, request->kept + SIZE_BYTES,
                               request->kept_size - SIZE_BYTES);
    int is_withheld = !is_read || names_login(plain.kept + SIZE_BYTES, size);
    if (is_withheld)
        request->kept_size = least(request->kept_size, SIZE_BYTES);
    if (is_withheld && is_read && blank_out(&request->header, plain.kept + SIZE_BYTES, size) &&
        make_room(request, SIZE_BYTES + size)) {
        memcpy(request->kept + SIZE_BYTES, plain.kept + SIZE_BYTES, size);
        request->kept_size += size;
    }
    if (plain.room)
        munmap(plain.kept, plain.room);
    return is_withheld;
}

/* Once a message names dblogin, or cannot be read, the rest of its request is not kept. */
void withhold_login(struct connection *connection)
{
    struct message *request = &connection->request;
    if (is_io(&request->header)) {
        connection->is_withheld = 0;
        return;
    }
    if (request->header.position == 0)
        connection->is_withheld = request->kept_size != payload_size(request);
    if (connection->is_withheld || !request->kept_size) {
        request->kept_size = 0;
    } else if (request->header.flags & COMPRESSED) {
        connection->is_withheld = withhold_compressed(request);
    } else if (names_login(request->kept, request->kept_size)) {
        connection->is_withheld = 1;
        if (!blank_out(&request->header, request->kept, request->kept_size))
            request->kept_size = 0;
    }
}
