/* Runs the recording library's own rules on a captured stream, so that a capture keeps no more
 * than `record` does. This file stands in for the parts of the library that need a live program. */
#include "../preload.h"

#include <sys/mman.h>

#define FINGERPRINTED 1024 /* As in keep.c. */

typedef void listener(int kind, int64_t started, uint64_t fingerprint, const void *header,
                      const void *kept, size_t kept_size);

uint64_t fingerprint_key;
int is_elsewhere;
static listener *tell;

int64_t now(void)
{
    return 0;
}

int status_of(int descriptor, struct stat *status)
{
    *status = (struct stat){.st_mode = S_IFSOCK};
    return 0;
}

void note_gap(enum gap gap) {}

void remember_sender(const struct connection *connection) {}

/* It never claims to have stored a .tree file, since events are put in order only later. */
int append(struct event event, const void *first, size_t first_size, const void *rest, size_t size)
{
    if (event.kind != CONNECTED)
        tell(event.kind, event.started, event.fingerprint, first, rest, size);
    return 0;
}

EXPORTED size_t prepare(listener *given, uint64_t key)
{
    tell = given;
    fingerprint_key = key;
    return sizeof(struct connection);
}

EXPORTED void begin(struct connection *connection)
{
    connection->descriptor = -1;
    connection->stage = CONNECTING;
}

/* Returns whether the stream still makes sense as mdsip. */
EXPORTED int feed(struct connection *connection, int way, const unsigned char *data, size_t size,
                  int64_t time)
{
    follow(connection, way, data, size, time);
    return connection->stage != UNWATCHED;
}

/* Passes over missing bytes of an answer, if none of them would have been looked at. */
EXPORTED int pass_over(struct connection *connection, size_t size)
{
    struct message *answer = &connection->answer;
    int is_data = connection->keeping == NOTHING && answer->header.status & 1 &&
                  answer->seen >= sizeof answer->header + FINGERPRINTED;
    if (!is_data || size > answer->header.size - answer->seen)
        return 0;
    answer->seen += size - 1;
    follow(connection, RECEIVED, (const unsigned char *)"", 1, 0); /* This may be its last byte. */
    return 1;
}

EXPORTED void release(struct connection *connection)
{
    if (connection->request.room)
        munmap(connection->request.kept, connection->request.room);
    if (connection->answer.room)
        munmap(connection->answer.kept, connection->answer.room);
}
