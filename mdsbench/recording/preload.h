/* The library that `mdsbench record` preloads into a program. events.py has its format.
 *
 * It runs inside other people's programs. So it never calls malloc, never waits for long, leaves
 * errno as it was, and stops recording a connection rather than disturb it. Workers on other hosts
 * load it too, so it calls only what glibc 2.17 has, which leaves out stat and fstat.
 */
#undef _FORTIFY_SOURCE /* It would define recv and read, which we define. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

/* Declares `next` as the function that a call would have reached without us. */
#define FIND_NEXT(name)            \
    static __typeof__(name) *next; \
    if (!next)                     \
    next = dlsym(RTLD_NEXT, #name)

enum kind {
    PROCESS = 1, CONNECTED, UNREACHED, SENT, RECEIVED, CLOSED,
    LOST = 8, SHUT, UNSENT, SIGN, LISTENING, WAITED
};

enum sign { LOCAL_TREE = 1, TRANSPORT };

/* Each reason for a gap in a recording has a byte of its own at the start of the file. */
enum gap { NO_ROOM, TANGLED, ELSEWHERE };

struct event {
    uint32_t mark, size, kind, process, thread, connection;
    int64_t started, ended;
    uint64_t fingerprint;
};

/* The header of an mdsip message. */
struct header {
    uint32_t size;
    int32_t status;
    uint16_t length;
    uint8_t nargs, position, id, dtype, flags, rank;
    int32_t dims[8];
};

struct peer {
    uint32_t handshake_us, port;
    char address[48], name[256], program[32];
};

/* What is kept of the answer that is due. */
enum keeping { NOTHING, STATUS, ALL, RECORDS_HANDLE, TREE_FILE, NODE_FACTS, ITEM_FACTS };

/* The message that is passing in one direction. */
struct message {
    struct header header;
    size_t seen; /* Bytes so far, with those of the header. */
    int64_t started;
    uint64_t fingerprint;
    unsigned char *kept;
    size_t kept_size, room, next_child;
};

enum stage { UNWATCHED, CONNECTING, LOGGED_IN };

struct connection {
    int lock, descriptor;
    enum stage stage;
    enum keeping keeping;
    int expects_tree_file;
    int is_serialized; /* Whether the answer that is due comes inside SerializeOut's array. */
    int is_lost;
    int is_service; /* Whether it is open, and has not turned out to be mdsip. */
    int64_t asked_at, waited; /* For such a service. */
    int is_withheld; /* Whether the request in hand may hold a password. */
    char holds_records[1024]; /* Whether each of the server's handles is of a .characteristics. */
    pid_t owner;
    ino_t inode;
    int64_t started;
    struct peer peer;
    struct message request, answer;
};

/* append.c */
extern uint64_t fingerprint_key;
int64_t now(void);
extern int is_recording, is_elsewhere;
void start_recording(void);
int status_of(int descriptor, struct stat *status);
int append(struct event event, const void *first, size_t first_size, const void *rest, size_t size);
void note_gap(enum gap gap);

/* follow.c */
int is_same_socket(const struct connection *connection);
void follow(struct connection *connection, enum kind way, const unsigned char *data, size_t size,
            int64_t started);
void give_up_request(struct connection *connection);
void release_kept(struct message *message);

/* keep.c */
int make_room(struct message *message, size_t size);
void keep_of_request(struct connection *connection, const unsigned char *data, size_t size);
void keep_of_answer(struct connection *connection, const unsigned char *data, size_t size);
void expect_answer(struct connection *connection);
void append_answer(struct connection *connection, struct event event);

/* signs.c */
int describe_path(const void *address, socklen_t size, struct peer *peer);
void note_transport(const void *caller);
void time_service(struct connection *connection, enum kind way);

/* unsent.c */
void remember_sender(const struct connection *connection);
void remember_loss(const struct connection *connection);

/* wrappers.c */
int describe(const void *address, struct peer *peer);

/* withhold.c */
void withhold_login(struct connection *connection);

/* inflate.c */
int inflate_into(unsigned char *out, size_t out_size, const unsigned char *in, size_t in_size);

#define LARGEST_GET_MANY (16 << 20)
#define TABLE_AT 16 /* Where a serialized list or dictionary has the offsets of its children. */

enum { COMPRESSED = 0x20, SENDER_IS_BIG_ENDIAN = 0x80, TEXT = 14 };

static inline size_t payload_size(const struct message *message)
{
    return message->header.size - sizeof message->header;
}

static inline int is_io(const struct header *header)
{
    return !header->nargs && header->position;
}

static inline size_t word_at(const unsigned char *bytes, size_t at)
{
    uint32_t word;
    memcpy(&word, bytes + at, sizeof word);
    return word;
}

static inline size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}
