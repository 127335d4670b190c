/* The C library's calls that a client's bytes pass through. Each does what it always does, and
 * then tells us. */
#include "preload.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MOST_DESCRIPTORS (1 << 20)
#define LONGEST_WAIT_NS 500000000
#define LOOKUP_IS_FRESH_NS 100000000

static struct connection *connections[MOST_DESCRIPTORS];

/* This thread's last lookup gives a connection its host's name, and counts in its time. */
static __thread struct {
    char name[256];
    struct sockaddr_storage found[4];
    int64_t started, ended;
} lookup;

__attribute__((constructor)) static void start(void)
{
    int saved = errno;
    char name[17] = {0};
    prctl(PR_GET_NAME, name);
    start_recording();
    if (is_recording)
        append((struct event){.kind = PROCESS, .started = now(), .ended = now()}, name,
               strlen(name), 0, 0);
    errno = saved;
}

static struct connection *watched(int descriptor)
{
    struct connection *found = (unsigned)descriptor < MOST_DESCRIPTORS ? connections[descriptor] : 0;
    return found && found->stage != UNWATCHED ? found : 0;
}

static void time_if_service(int descriptor, enum kind way, ssize_t size)
{
    struct connection *found = (unsigned)descriptor < MOST_DESCRIPTORS ? connections[descriptor] : 0;
    if (found && found->is_service && size > 0)
        time_service(found, way);
}

/* One thread may send while another receives. The holder may also never come back, as after a
 * fork, so in the end we give up the connection. Returns it if we hold it. */
static struct connection *hold(struct connection *connection)
{
    int saved = errno;
    for (int64_t since = 0; connection && __sync_lock_test_and_set(&connection->lock, 1);) {
        since = since ? since : now();
        syscall(SYS_nanosleep, &(struct timespec){0, 20000}, 0);
        if (now() - since > LONGEST_WAIT_NS) {
            if (connection->stage == LOGGED_IN)
                note_gap(TANGLED);
            connection->stage = UNWATCHED;
            connection = 0;
        }
    }
    errno = saved;
    return connection;
}

/* Follows the `size` bytes that a call moved, and lets go of the connection. */
static ssize_t moved(struct connection *held, enum kind way, const struct iovec *parts,
                     ssize_t size, int64_t started)
{
    if (!held)
        return size;
    int saved = errno;
    for (ssize_t left = size; left > 0; left -= parts++->iov_len)
        follow(held, way, parts->iov_base, least(parts->iov_len, left), started);
    __sync_lock_release(&held->lock);
    errno = saved;
    return size;
}

static int means_loss(int error)
{
    return error == ECONNRESET || error == EPIPE || error == ETIMEDOUT || error == EHOSTUNREACH;
}

static size_t size_of(const struct iovec *parts, size_t count)
{
    size_t size = 0;
    while (count--)
        size += parts[count].iov_len;
    return size;
}

/* `error` is 0 for the end of the stream. */
static void note_loss(struct connection *connection, int32_t error)
{
    int saved = errno;
    if (connection->stage == LOGGED_IN && !connection->is_lost && is_same_socket(connection)) {
        struct event event = {.kind = LOST, .connection = connection->inode};
        event.started = event.ended = now();
        connection->is_lost = 1;
        remember_loss(connection);
        append(event, &error, sizeof error, 0, 0);
    }
    errno = saved;
}

/* What a program fails to send still tells what it wanted. Lets go of the connection. */
static ssize_t not_sent(struct connection *held, const struct iovec *parts, size_t count,
                        int64_t started)
{
    int saved = errno;
    for (size_t each = 0; each < count && held->stage == LOGGED_IN; each++)
        follow(held, SENT, parts[each].iov_base, parts[each].iov_len, started);
    give_up_request(held);
    note_loss(held, saved);
    __sync_lock_release(&held->lock);
    errno = saved;
    return -1;
}

#define ONE_PART (&(struct iovec){(void *)data, size})

/* The connection is held during the call, so that no answer is recorded before its request. */
#define SENDING(name, parts, count, ...)                          \
    FIND_NEXT(name);                                              \
    struct connection *held = hold(watched(descriptor));          \
    int64_t started = held ? now() : 0;                           \
    ssize_t sent = next(descriptor, __VA_ARGS__);                 \
    time_if_service(descriptor, SENT, sent);                      \
    if (held && sent < 0 && means_loss(errno))                    \
        return not_sent(held, parts, count, started);             \
    return moved(held, SENT, sent > 0 ? parts : 0, sent, started)

/* Bytes that are only peeked at will come again. The other flags bring no bytes of the stream. */
#define RECEIVING(name, parts, count, flags, ...)                                        \
    FIND_NEXT(name);                                                                     \
    ssize_t got = next(descriptor, __VA_ARGS__);                                         \
    struct connection *found = watched(descriptor);                                      \
    time_if_service(descriptor, RECEIVED, got);                                          \
    if (found && (got < 0 ? means_loss(errno) : !got && size_of(parts, count)))          \
        note_loss(found, got ? errno : 0);                                               \
    if (!found || got <= 0 || flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE))               \
        return got;                                                                      \
    if (flags & MSG_TRUNC)                                                               \
        found->stage = UNWATCHED; /* The kernel threw them away. */                      \
    return moved(hold(watched(descriptor)), RECEIVED, parts, got, now())

EXPORTED ssize_t send(int descriptor, const void *data, size_t size, int flags)
{
    SENDING(send, ONE_PART, 1, data, size, flags);
}

EXPORTED ssize_t sendto(int descriptor, const void *data, size_t size, int flags,
                        __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    SENDING(sendto, ONE_PART, 1, data, size, flags, address, address_size);
}

EXPORTED ssize_t sendmsg(int descriptor, const struct msghdr *message, int flags)
{
    SENDING(sendmsg, message->msg_iov, message->msg_iovlen, message, flags);
}

EXPORTED ssize_t write(int descriptor, const void *data, size_t size)
{
    SENDING(write, ONE_PART, 1, data, size);
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    SENDING(writev, parts, count, parts, count);
}

EXPORTED ssize_t recv(int descriptor, void *data, size_t size, int flags)
{
    RECEIVING(recv, ONE_PART, 1, flags, data, size, flags);
}

EXPORTED ssize_t recvfrom(int descriptor, void *data, size_t size, int flags,
                          __SOCKADDR_ARG address, socklen_t *address_size)
{
    RECEIVING(recvfrom, ONE_PART, 1, flags, data, size, flags, address, address_size);
}

EXPORTED ssize_t recvmsg(int descriptor, struct msghdr *message, int flags)
{
    RECEIVING(recvmsg, message->msg_iov, message->msg_iovlen, flags, message, flags);
}

EXPORTED ssize_t read(int descriptor, void *data, size_t size)
{
    RECEIVING(read, ONE_PART, 1, 0, data, size);
}

EXPORTED ssize_t readv(int descriptor, const struct iovec *parts, int count)
{
    RECEIVING(readv, parts, count, 0, parts, count);
}

/* A program that was built with _FORTIFY_SOURCE calls these three instead. */

EXPORTED ssize_t __recv_chk(int descriptor, void *data, size_t size, size_t room, int flags)
{
    RECEIVING(__recv_chk, ONE_PART, 1, flags, data, size, room, flags);
}

EXPORTED ssize_t __recvfrom_chk(int descriptor, void *data, size_t size, size_t room, int flags,
                                __SOCKADDR_ARG address, socklen_t *address_size)
{
    RECEIVING(__recvfrom_chk, ONE_PART, 1, flags, data, size, room, flags, address, address_size);
}

EXPORTED ssize_t __read_chk(int descriptor, void *data, size_t size, size_t room)
{
    RECEIVING(__read_chk, ONE_PART, 1, 0, data, size, room);
}

EXPORTED int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                         struct addrinfo **found)
{
    FIND_NEXT(getaddrinfo);
    note_transport(__builtin_return_address(0));
    int64_t started = now();
    int error = next(name, service, hints, found);
    if (error || !name)
        return error;
    memset(&lookup, 0, sizeof lookup);
    strncpy(lookup.name, name, sizeof lookup.name - 1);
    struct addrinfo *each = *found;
    for (int place = 0; each && place < 4; each = each->ai_next)
        if (each->ai_socktype == SOCK_STREAM)
            memcpy(&lookup.found[place++], each->ai_addr, each->ai_addrlen);
    lookup.started = started;
    lookup.ended = now();
    return 0;
}

/* Writes out an address and its port. Returns whether it is an Internet address. */
int describe(const void *address, struct peer *peer)
{
    const struct sockaddr_in *four = address;
    const struct sockaddr_in6 *six = address;
    int family = four->sin_family;
    if (family != AF_INET && family != AF_INET6)
        return 0;
    const void *number = family == AF_INET ? (const void *)&four->sin_addr : &six->sin6_addr;
    peer->port = ntohs(four->sin_port);
    return inet_ntop(family, number, peer->address, sizeof peer->address) != 0;
}

static void use_lookup(struct connection *connection)
{
    for (int place = 0; place < 4; place++) {
        struct peer found;
        if (!describe(&lookup.found[place], &found) ||
            strcmp(found.address, connection->peer.address))
            continue;
        strcpy(connection->peer.name, lookup.name);
        if (connection->started - lookup.ended < LOOKUP_IS_FRESH_NS)
            connection->started -= lookup.ended - lookup.started;
        lookup.ended = 0;
        return;
    }
}

static void watch(int descriptor, const void *address, socklen_t size, int64_t started)
{
    struct peer peer = {0};
    struct stat status;
    int type = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    int is_internet = size >= sizeof(struct sockaddr_in) && describe(address, &peer);
    if (type != SOCK_STREAM || !(is_internet || describe_path(address, size, &peer)) ||
        status_of(descriptor, &status))
        return;
    struct connection *connection = connections[descriptor];
    if (connection && connection->inode == status.st_ino)
        return; /* A program may ask again whether its connect has finished. */
    /* A slot is used again and never freed, since another thread may still be looking at it. */
    if (!connection || __sync_lock_test_and_set(&connection->lock, 1)) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS;
        connection = mmap(0, sizeof *connection, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (connection == MAP_FAILED)
            return;
    }
    release_kept(&connection->request);
    release_kept(&connection->answer);
    strncpy(peer.program, program_invocation_short_name, sizeof peer.program - 1);
    *connection = (struct connection){
        .lock = 1, .descriptor = descriptor, .stage = is_internet ? CONNECTING : UNWATCHED,
        .is_service = 1, .owner = getpid(),
        .inode = status.st_ino, .started = started, .peer = peer,
        .request = connection->request, .answer = connection->answer};
    use_lookup(connection);
    __sync_lock_release(&connection->lock);
    connections[descriptor] = connection;
}

EXPORTED int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    FIND_NEXT(connect);
    int64_t started = now();
    int result = next(descriptor, address, size), saved = errno;
    int is_refused_unread = result && (saved == EFAULT || saved == EINVAL || saved == EAFNOSUPPORT);
    if (is_recording && (unsigned)descriptor < MOST_DESCRIPTORS && !is_refused_unread)
        watch(descriptor, address.__sockaddr__, size, started);
    errno = saved;
    return result;
}

static void note_close(struct connection *connection)
{
    struct event event = {.connection = connection->inode, .started = now(), .ended = now()};
    struct sockaddr_storage peer;
    if (connection->stage == LOGGED_IN) {
        event.kind = CLOSED;
        append(event, 0, 0, 0, 0);
    } else if (getpeername(connection->descriptor, (struct sockaddr *)&peer,
                           &(socklen_t){sizeof peer}) && errno == ENOTCONN) {
        event.kind = UNREACHED;
        event.started = connection->started;
        append(event, &connection->peer, sizeof connection->peer, 0, 0);
    }
    connection->stage = UNWATCHED;
}

/* A connection that the program shuts down then looks to it as if the server had ended it. */
EXPORTED int shutdown(int descriptor, int how)
{
    FIND_NEXT(shutdown);
    struct connection *connection = watched(descriptor);
    int saved = errno;
    if (connection && connection->stage == LOGGED_IN && is_same_socket(connection)) {
        struct event event = {.kind = SHUT, .connection = connection->inode};
        event.started = event.ended = now();
        append(event, 0, 0, 0, 0);
    }
    errno = saved;
    return next(descriptor, how);
}

EXPORTED int close(int descriptor)
{
    FIND_NEXT(close);
    struct connection *connection = watched(descriptor);
    if ((unsigned)descriptor < MOST_DESCRIPTORS && connections[descriptor] &&
        connections[descriptor]->is_service && connections[descriptor]->owner == getpid())
        connections[descriptor]->is_service = 0;
    /* When a forked child closes its copy, the connection stays open. */
    if (connection && connection->owner == getpid()) {
        int saved = errno;
        note_close(connection);
        errno = saved;
    }
    return next(descriptor);
}
