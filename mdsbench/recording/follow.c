/* Following the bytes of a connection, which may be split anywhere, from message to message. */
#include "preload.h"

#include <byteswap.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LONGEST_USER_NAME 1024
#define SMALL_BUFFER (64 << 10)

/* A program can close a socket in ways that we do not see, and use its number for a file. */
int is_same_socket(const struct connection *connection)
{
    struct stat status;
    return !status_of(connection->descriptor, &status) && S_ISSOCK(status.st_mode) &&
           status.st_ino == connection->inode;
}

/* A small buffer stays for the next message. */
void release_kept(struct message *message)
{
    if (message->room > SMALL_BUFFER) {
        munmap(message->kept, message->room);
        message->kept = 0;
        message->room = 0;
    }
    message->seen = message->kept_size = message->next_child = 0;
}

/* Java clients send the highest byte first. */
static void put_in_our_order(struct header *header)
{
    if (!(header->flags & SENDER_IS_BIG_ENDIAN))
        return;
    header->size = bswap_32(header->size);
    header->status = bswap_32(header->status);
    header->length = bswap_16(header->length);
    for (int axis = 0; axis < 8; axis++)
        header->dims[axis] = bswap_32(header->dims[axis]);
}

/* Ports vary, so mdsip is known by its first message, which holds a user's name as text. */
static int is_login(const struct header *header)
{
    return header->dtype == TEXT && header->nargs <= 1 && header->position == 0 &&
           header->length <= LONGEST_USER_NAME && header->size == sizeof *header + header->length;
}

static void log_in(struct connection *connection)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    getsockopt(connection->descriptor, IPPROTO_TCP, TCP_INFO, &info, &size);
    connection->peer.handshake_us = info.tcpi_rtt;
    connection->stage = LOGGED_IN;
    connection->is_service = 0;
    struct event event = {.kind = CONNECTED, .connection = connection->inode};
    event.started = connection->started;
    event.ended = connection->request.started;
    append(event, &connection->peer, sizeof connection->peer, 0, 0);
}

static void check_header(struct connection *connection, struct header *header)
{
    put_in_our_order(header);
    if (connection->stage == CONNECTING) {
        if (is_login(header) && !is_elsewhere)
            log_in(connection);
        else
            connection->stage = UNWATCHED;
        if (is_login(header) && is_elsewhere)
            note_gap(ELSEWHERE);
    } else if (header->size < sizeof *header) {
        connection->stage = UNWATCHED;
        note_gap(TANGLED);
    }
}

static void finish(struct connection *connection, enum kind way, struct message *message)
{
    struct event event = {.kind = way, .connection = connection->inode};
    event.started = message->started;
    event.ended = now();
    if (way == SENT) {
        remember_sender(connection);
        expect_answer(connection);
        withhold_login(connection);
        append(event, &message->header, sizeof message->header, message->kept, message->kept_size);
    } else {
        append_answer(connection, event);
    }
    release_kept(message);
}

/* After a send has failed, the rest of its message will never come. */
void give_up_request(struct connection *connection)
{
    struct message *request = &connection->request;
    if (connection->stage == LOGGED_IN && request->seen >= sizeof request->header)
        finish(connection, SENT, request);
    release_kept(request);
}

/* `way` is SENT or RECEIVED. `started` is when these bytes began to leave, or arrived. */
void follow(struct connection *connection, enum kind way, const unsigned char *data, size_t size,
            int64_t started)
{
    struct message *message = way == SENT ? &connection->request : &connection->answer;
    const size_t header_size = sizeof message->header;
    if (way == RECEIVED && connection->stage == CONNECTING)
        connection->stage = UNWATCHED; /* An mdsip server never speaks first. */
    while (size && connection->stage != UNWATCHED) {
        size_t taken;
        if (!message->seen) {
            message->started = started;
            message->fingerprint = fingerprint_key;
            if (!is_same_socket(connection))
                connection->stage = UNWATCHED;
        }
        if (connection->stage == UNWATCHED)
            return;
        if (message->seen < header_size) {
            taken = least(size, header_size - message->seen);
            memcpy((char *)&message->header + message->seen, data, taken);
            if (message->seen + taken == header_size)
                check_header(connection, &message->header);
        } else {
            taken = least(size, message->header.size - message->seen);
            (way == SENT ? keep_of_request : keep_of_answer)(connection, data, taken);
        }
        message->seen += taken;
        data += taken;
        size -= taken;
        if (connection->stage == LOGGED_IN && message->seen >= header_size &&
            message->seen == message->header.size)
            finish(connection, way, message);
    }
}
