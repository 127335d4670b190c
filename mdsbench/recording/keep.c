/* What a recording keeps of each message: requests, and of answers only what is not data. */
#include "preload.h"

#include <string.h>
#include <strings.h>
#include <sys/mman.h>

enum io { OPEN = 1, CLOSE, LSEEK, READ, WRITE, LOCK, EXISTS, READ_X = 10, OPEN_ONE = 12 };

#define LARGEST_ARGUMENT (64 << 10)
#define LARGEST_TREE_FILE (64 << 20)
#define LARGEST_REMARK 4200 /* An error's text, or a path. */
#define FINGERPRINTED 1024
#define SERIALIZED_STATUS 12
#define SERIALIZER "serializeout("
#define ARRAY_HEAD 16
#define EVENT 99

/* A node's record in .characteristics may hold its value, but only after its flags and length. */
#define NODE_RECORD 42
#define NODE_FACTS_SIZE 24

/* A getMany's answer is a table of offsets and then, by turns, a name and a dictionary. The
 * dictionary has the one key "value" or "error". We keep the table, and the start of each child. */
#define DICTIONARY 216
#define LARGEST_TABLE (100000 * 8)
#define CHILD 96
#define NAME_AT 8
#define KEY_AT 32
#define KEY_END 37

static size_t payload_seen(const struct message *message)
{
    return message->seen - sizeof message->header;
}

int make_room(struct message *message, size_t size)
{
    if (size <= message->room)
        return 1;
    size_t room = (size + 4095) & ~(size_t)4095;
    void *moved = message->room
                      ? mremap(message->kept, message->room, room, MREMAP_MAYMOVE)
                      : mmap(0, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved == MAP_FAILED)
        return 0;
    message->kept = moved;
    message->room = room;
    return 1;
}

/* Keeps whatever part of `data` lies within the payload's first `wanted` bytes. */
static void keep_start(struct message *message, size_t wanted, const void *data, size_t size)
{
    size_t at = payload_seen(message);
    if (at != message->kept_size || at >= wanted || !make_room(message, wanted))
        return;
    message->kept_size = least(at + size, wanted);
    memcpy(message->kept + at, data, message->kept_size - at);
}

void keep_of_request(struct connection *connection, const unsigned char *data, size_t size)
{
    struct message *request = &connection->request;
    int is_list = connection->keeping == ITEM_FACTS && request->header.position == 1;
    int is_write = is_io(&request->header) && request->header.position == WRITE;
    if (!is_write && payload_size(request) <= (is_list ? LARGEST_GET_MANY : LARGEST_ARGUMENT))
        keep_start(request, payload_size(request), data, size);
}

static int is_in_a_name(char letter)
{
    return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || (letter >= '0' && letter <= '9') ||
           letter == '_' || letter == '$';
}

/* Whether the bracket at `at` is closed by the end of the text, but for the closing brackets of a
 * client library's wrapper. The call then gives the expression its value. */
static int is_last_call(const char *text, size_t size, size_t at)
{
    char quote = 0;
    int depth = 0;
    do {
        if (quote && text[at] == '\\')
            at++;
        else if (quote)
            quote = text[at] == quote ? 0 : quote;
        else if (text[at] == '"' || text[at] == '\'')
            quote = text[at];
        else
            depth += (text[at] == '(') - (text[at] == ')');
    } while (++at < size && depth);
    while (at < size && (text[at] == ')' || text[at] == ';' || text[at] == ' '))
        at++;
    return !depth && at == size;
}

static enum keeping keeping_for_function(const char *name, size_t size)
{
    /* A name that ends in * stands for all that start so. */
    static const struct {
        const char *name;
        enum keeping keeping;
    } functions[] = {
        {"GetManyExecute", ITEM_FACTS},   {"PutManyExecute", ALL},
        {"TreeOpen*", STATUS},            {"TreeClose", STATUS},
        {"JavaOpen", STATUS},             {"JavaClose", STATUS},
        {"TreeSetDefault", STATUS},       {"TreePut*", STATUS},
        {"TreeMake*", STATUS},            {"TreeBegin*", STATUS},
        {"TreeUpdateSegment", STATUS},    {"PutRow", STATUS},
        {"PutSegment", STATUS},           {"PutTimestampedSegment", STATUS},
        {"MakeSegment*", STATUS},         {"MakeTimestampedSegment", STATUS},
        {"BeginSegment*", STATUS},        {"BeginTimestampedSegment", STATUS},
        {"UpdateSegment", STATUS},        {"SetSegmentScale", STATUS},
        {"SetExtendedAttribute", STATUS},
    };
    for (size_t each = 0; each < sizeof functions / sizeof *functions; each++) {
        size_t length = strcspn(functions[each].name, "*");
        if ((functions[each].name[length] ? size >= length : size == length) &&
            !strncasecmp(name, functions[each].name, length))
            return functions[each].keeping;
    }
    return NOTHING;
}

/* Opens and writes give their status as their value, so their answers hold no data. */
static enum keeping keeping_for_expression(const struct message *expression)
{
    const char *text = (const char *)expression->kept;
    for (size_t at = 0, name_at = 0, tried = 0; at < expression->kept_size && tried < 100; at++) {
        enum keeping keeping =
            text[at] == '(' ? keeping_for_function(text + name_at, at - name_at) : NOTHING;
        tried += keeping != NOTHING;
        if (keeping != NOTHING && is_last_call(text, expression->kept_size, at))
            return keeping;
        if (!is_in_a_name(text[at]))
            name_at = at + 1;
    }
    return NOTHING;
}

static int opens_a(const char *suffix, const struct message *request)
{
    return request->kept_size &&
           memmem(request->kept, request->kept_size, suffix, strlen(suffix) + 1);
}

static enum keeping keeping_for_io(struct connection *connection)
{
    const struct message *request = &connection->request;
    const int32_t *words = request->header.dims;
    uint32_t handle = words[1];
    int is_of_records =
        handle < sizeof connection->holds_records && connection->holds_records[handle];
    /* A client opens a .tree file, seeks in it, and reads all of its pages at once. */
    int expected_tree_file = connection->expects_tree_file;
    connection->expects_tree_file = 0;
    switch (request->header.position) {
    case OPEN_ONE:
        connection->expects_tree_file = words[2] == 1;
        return ALL;
    case OPEN:
        connection->expects_tree_file = opens_a(".tree", request);
        return opens_a(".characteristics", request) ? RECORDS_HANDLE : ALL;
    case LSEEK:
        connection->expects_tree_file = expected_tree_file;
        return ALL;
    case READ:
        if (expected_tree_file && words[2] % 512 == 0)
            return TREE_FILE;
        return is_of_records && words[2] == NODE_RECORD ? NODE_FACTS : NOTHING;
    case READ_X:
        return is_of_records && words[4] == NODE_RECORD ? NODE_FACTS : NOTHING;
    case WRITE:
        return ALL; /* It tells how many bytes were written. */
    case CLOSE:
        if (is_of_records)
            connection->holds_records[handle] = 0;
        return NOTHING;
    default:
        return request->header.position == EXISTS ? ALL : NOTHING;
    }
}

void expect_answer(struct connection *connection)
{
    if (is_io(&connection->request.header))
        connection->keeping = keeping_for_io(connection);
    else if (connection->request.header.position == 0) {
        const struct message *request = &connection->request;
        connection->keeping = keeping_for_expression(request);
        connection->is_serialized =
            request->kept_size > strlen(SERIALIZER) &&
            !strncasecmp((const char *)request->kept, SERIALIZER, strlen(SERIALIZER));
    }
}

static size_t table_size(const struct message *answer)
{
    if (answer->kept_size < TABLE_AT || answer->kept[2] != DICTIONARY)
        return 0;
    size_t size = word_at(answer->kept, TABLE_AT - 4);
    return size > LARGEST_TABLE || size % 8 ? 0 : size;
}

static void keep_item_facts(struct message *answer, const unsigned char *data, size_t size)
{
    size_t at = payload_seen(answer), end = at + size;
    keep_start(answer, TABLE_AT, data, size);
    size_t children = table_size(answer) / 4, slots_at = TABLE_AT + 4 * children;
    if (!children || !make_room(answer, slots_at + children * CHILD))
        return;
    if (at < slots_at) {
        answer->kept_size = least(end, slots_at);
        memcpy(answer->kept + at, data, answer->kept_size - at);
    }
    if (answer->kept_size == slots_at) {
        memset(answer->kept + slots_at, 0, children * CHILD);
        answer->kept_size += children * CHILD;
    }
    for (; answer->kept_size > slots_at && answer->next_child < children; answer->next_child++) {
        size_t child = answer->next_child, start = word_at(answer->kept, TABLE_AT + 4 * child);
        size_t from = start > at ? start : at, to = least(start + CHILD, end);
        if (child + 1 < children)
            to = least(to, word_at(answer->kept, TABLE_AT + 4 * child + 4));
        unsigned char *slot = answer->kept + slots_at + child * CHILD;
        if (from < to)
            memcpy(slot + (from - start), data + (from - at), to - from);
        if (to == end)
            break;
    }
}

/* Java has a getMany's answer serialized once more, which puts an array's head before it. */
static void keep_item_facts_after(size_t head, struct message *answer, const unsigned char *data,
                                  size_t size)
{
    size_t seen = answer->seen, at = payload_seen(answer), skipped = at < head ? head - at : 0;
    if (skipped >= size)
        return;
    answer->seen = seen + skipped - head;
    keep_item_facts(answer, data + skipped, size - skipped);
    answer->seen = seen;
}

static void blank_out_values(struct message *answer)
{
    size_t slots_at = TABLE_AT + table_size(answer);
    for (size_t at = slots_at + CHILD; at + CHILD <= answer->kept_size; at += 2 * CHILD)
        if (memcmp(answer->kept + at + KEY_AT, "error", KEY_END - KEY_AT))
            memset(answer->kept + at + KEY_END, 0, CHILD - KEY_END);
}

/* An item's name may be its expression, and its error may quote it. */
static void blank_out_names_and_errors(struct message *answer)
{
    size_t slots_at = TABLE_AT + table_size(answer);
    for (size_t at = slots_at; at + 2 * CHILD <= answer->kept_size; at += 2 * CHILD) {
        memset(answer->kept + at + NAME_AT, 0, CHILD - NAME_AT);
        memset(answer->kept + at + CHILD + KEY_END, 0, CHILD - KEY_END);
    }
}

static uint64_t mixed(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

static int is_error(const struct header *header)
{
    return !(header->status & 1) && header->dtype == TEXT;
}

void keep_of_answer(struct connection *connection, const unsigned char *data, size_t size)
{
    struct message *answer = &connection->answer;
    enum keeping keeping = answer->header.dtype == EVENT ? NOTHING : connection->keeping;
    int is_plain = !(answer->header.flags & COMPRESSED);
    size_t whole = payload_size(answer), at = payload_seen(answer);
    for (size_t each = 0; each < size && at + each < FINGERPRINTED; each++)
        answer->fingerprint = mixed(answer->fingerprint, data[each]);
    if (keeping == TREE_FILE && whole <= LARGEST_TREE_FILE)
        keep_start(answer, whole, data, size);
    else if (keeping == ALL ? whole <= LARGEST_GET_MANY
                            : is_error(&answer->header) && whole <= LARGEST_REMARK)
        keep_start(answer, whole, data, size);
    else if ((keeping == STATUS || keeping == RECORDS_HANDLE) && whole == 4)
        keep_start(answer, whole, data, size);
    else if (keeping == STATUS && whole == SERIALIZED_STATUS)
        keep_start(answer, whole, data, size);
    else if (!is_plain)
        keep_start(answer, 4, data, size); /* They hold its size before compression. */
    else if (keeping == NODE_FACTS)
        keep_start(answer, NODE_FACTS_SIZE, data, size);
    else if (keeping == ITEM_FACTS && !is_error(&answer->header))
        keep_item_facts_after(connection->is_serialized ? ARRAY_HEAD : 0, answer, data, size);
}

/* The same .tree file comes with every open, so each process stores it only once. */
static void append_tree_file(struct message *answer, struct event event)
{
    static uint64_t stored[1024];
    event.fingerprint = answer->kept_size;
    for (size_t at = 0; at + 4 <= answer->kept_size; at += 4)
        event.fingerprint = mixed(event.fingerprint, word_at(answer->kept, at));
    uint64_t *place = &stored[event.fingerprint % 1024];
    size_t size = *place == event.fingerprint ? least(4, answer->kept_size) : answer->kept_size;
    if (append(event, &answer->header, sizeof answer->header, answer->kept, size))
        *place = event.fingerprint;
}

void append_answer(struct connection *connection, struct event event)
{
    struct message *answer = &connection->answer;
    if (answer->header.dtype == EVENT) { /* It may come at any time, and the answer is still due. */
        append(event, &answer->header, sizeof answer->header, answer->kept, answer->kept_size);
        return;
    }
    if (connection->keeping == ITEM_FACTS && !is_error(&answer->header))
        blank_out_values(answer);
    if (connection->is_withheld && (is_error(&answer->header) || connection->keeping == ALL))
        answer->kept_size = answer->header.flags & COMPRESSED ? least(answer->kept_size, 4) : 0;
    else if (connection->is_withheld && connection->keeping == ITEM_FACTS)
        blank_out_names_and_errors(answer);
    if (connection->keeping == RECORDS_HANDLE && answer->kept_size == 4 &&
        word_at(answer->kept, 0) < sizeof connection->holds_records)
        connection->holds_records[word_at(answer->kept, 0)] = 1;
    /* These 16 bits tell a changed answer from a repeated one. Their key is never stored. */
    event.fingerprint = mixed(answer->fingerprint, fingerprint_key) >> 48;
    if (connection->keeping == TREE_FILE)
        append_tree_file(answer, event);
    else
        append(event, &answer->header, sizeof answer->header, answer->kept, answer->kept_size);
    connection->keeping = NOTHING;
}
