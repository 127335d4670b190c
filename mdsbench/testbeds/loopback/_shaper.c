/* Preloaded into loopback's clients and servers, to give their connections a rate and a distance.
 *
 * The bytes cross loopback at once, and whoever made the connection then sleeps until a link would
 * have carried them. So no process stands between client and server to cost CPU time and a wake-up
 * for each message, and the server still sees who is calling. It suits a protocol of requests and
 * answers, such as mdsip: the whole round trip is added to the answer.
 */
#undef _FORTIFY_SOURCE /* It would define recv, which we define. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <time.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Declares `next` as the function that a call would have reached without us. */
#define FIND_NEXT(name)            \
    static __typeof__(name) *next; \
    if (!next)                     \
        next = dlsym(RTLD_NEXT, #name)

typedef int64_t ns;

enum { SERVER, PTDATA, SERVERS };
enum { UP, DOWN, DIRECTIONS };
enum {
    FIRST_ADDRESS = 0x7f120001, /* The server has 127.18.0.1, and the PTDATA stand-in the next. */
    SEGMENT_BYTES = 1448,
    HEADER_BYTES = 66,
    FIRST_WINDOW_BYTES = 10 * SEGMENT_BYTES,
    LEAST_TIMEOUT_NS = 200000000,
    TURN_NS = 2000000, /* Connections share a link by taking it for this long at a time. */
    LEAST_SLEEP_NS = 20000, /* A shorter sleep would overshoot by more than its length. */
    SLOT_NS = 250000,
    SLOTS = 16384,
    MOST_DESCRIPTORS = 1 << 20,
};

/* All processes share this. `_Settings` in shaper.py mirrors what comes before the calendars. */
static struct {
    double ns_per_byte;
    ns round_trip;
    int64_t most_window_bytes, restarts_after_idle, carried_bytes;
    /* For each slot of time, when the link is free again. A process that wakes late can still book
     * what the link had free meanwhile, so busy CPUs do not lower its rate. */
    ns calendars[SERVERS][DIRECTIONS][SLOTS];
} *links;
_Static_assert(sizeof *links <= 1 << 20, "shaper.py makes room for 1 MiB");
static int is_beside_the_servers;

/* One direction of a connection. TCP sends a window's worth in each flight, a round trip apart. */
struct flow {
    ns *calendar, flight_began, done;
    int64_t window_bytes, flight_bytes;
};

static struct connection {
    int is_shaped, is_asking;
    ns round_trip;
    struct flow flows[DIRECTIONS];
} *connections;

__attribute__((constructor)) static void find_the_links(void)
{
    const char *id = getenv("MDSBENCH_LINKS");
    void *shared = id ? shmat(atoi(id), 0, 0) : (void *)-1;
    if (shared == (void *)-1 || !(connections = calloc(MOST_DESCRIPTORS, sizeof *connections)))
        return;
    links = shared;
    is_beside_the_servers = getenv("MDSBENCH_SERVER_SIDE") != 0;
    prctl(PR_SET_TIMERSLACK, 1);
}

static ns now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void sleep_until(ns due)
{
    struct timespec time = {due / 1000000000, due % 1000000000};
    while (due - now() > LEAST_SLEEP_NS)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, 0);
}

/* Books the link's first free time from `from` on, and returns when that ends. */
static ns book(ns *calendar, ns from, ns needed)
{
    while (needed > 0) {
        ns slot = from / SLOT_NS, slot_ends = (slot + 1) * SLOT_NS;
        ns *entry = &calendar[slot % SLOTS], free_at = __atomic_load_n(entry, __ATOMIC_RELAXED);
        ns begins = MIN(MAX(from, free_at), slot_ends), ends = MIN(begins + needed, slot_ends);
        if (begins == ends || __sync_bool_compare_and_swap(entry, free_at, ends)) {
            needed -= ends - begins;
            from = ends;
        }
    }
    return from;
}

/* When the flow may go on sending. Slow start doubles a window that was used. */
static ns open_the_window(struct flow *flow, ns from, ns round_trip)
{
    ns acknowledged = flow->flight_began + round_trip;
    if (flow->flight_bytes < flow->window_bytes && from < acknowledged)
        return from;
    int64_t window = MAX(flow->window_bytes, 2 * flow->flight_bytes);
    if (links->restarts_after_idle)
        window >>= MIN(MAX(0, from - flow->done) / (round_trip + LEAST_TIMEOUT_NS), 32);
    flow->window_bytes = MIN(MAX(window, FIRST_WINDOW_BYTES), links->most_window_bytes);
    flow->flight_bytes = 0;
    return flow->flight_began = MAX(from, acknowledged);
}

/* Sleeps until bytes that were ready at `from` have crossed the link. */
static void carry(struct connection *connection, int direction, int64_t bytes, ns from)
{
    struct flow *flow = &connection->flows[direction];
    double ns_per_byte = links->ns_per_byte;
    int64_t turn_bytes = ns_per_byte ? SEGMENT_BYTES + TURN_NS / ns_per_byte : bytes;
    __sync_fetch_and_add(&links->carried_bytes, bytes);
    while (bytes > 0) {
        int64_t piece = MIN(bytes, turn_bytes);
        from = MAX(from, flow->done);
        if (connection->round_trip) {
            from = open_the_window(flow, from, connection->round_trip);
            piece = MIN(piece, flow->window_bytes - flow->flight_bytes);
            flow->flight_bytes += piece;
        }
        double headers = HEADER_BYTES * MAX(1, (double)piece / SEGMENT_BYTES);
        flow->done = book(flow->calendar, from, (piece + headers) * ns_per_byte);
        sleep_until(flow->done);
        bytes -= piece;
    }
}

static struct connection *shaped(int descriptor)
{
    int is_known = links && descriptor >= 0 && descriptor < MOST_DESCRIPTORS;
    return is_known && connections[descriptor].is_shaped ? &connections[descriptor] : 0;
}

int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    FIND_NEXT(connect);
    const struct sockaddr_in *to = address.__sockaddr_in__;
    if (!links || !to || (to->sin_family != AF_INET && to->sin_family != AF_INET6))
        return next(descriptor, address, size);
    uint32_t server = to->sin_family == AF_INET ? ntohl(to->sin_addr.s_addr) - FIRST_ADDRESS : -1u;
    if (server >= SERVERS || (unsigned)descriptor >= MOST_DESCRIPTORS) {
        errno = ENETUNREACH; /* As in the lab, a site's TDI function finds no way to its servers. */
        return -1;
    }
    struct connection *connection = &connections[descriptor];
    int has_a_link = !(is_beside_the_servers && server == SERVER);
    *connection = (struct connection){
        .is_shaped = has_a_link && (links->ns_per_byte || links->round_trip),
        .round_trip = is_beside_the_servers ? 0 : links->round_trip,
    };
    ns connected = now() + connection->round_trip; /* The handshake takes a round trip. */
    for (int direction = 0; direction < DIRECTIONS; direction++)
        connection->flows[direction] =
            (struct flow){.calendar = links->calendars[server][direction], .done = connected};
    sleep_until(connected);
    return next(descriptor, address, size);
}

int close(int descriptor)
{
    FIND_NEXT(close);
    if (shaped(descriptor))
        connections[descriptor].is_shaped = 0;
    return next(descriptor);
}

static void ask(struct connection *connection, int64_t bytes, ns from)
{
    carry(connection, UP, bytes, from);
    connection->is_asking = 1;
}

/* A request's last byte is held back until all are across, so the server cannot begin too soon. */
ssize_t send(int descriptor, const void *data, size_t size, int flags)
{
    FIND_NEXT(send);
    struct connection *connection = shaped(descriptor);
    if (!connection)
        return next(descriptor, data, size, flags);
    ns began = now();
    ssize_t most = size > FIRST_WINDOW_BYTES ? size - 1 : 0;
    ssize_t sent = most ? next(descriptor, data, most, flags) : 0;
    if (sent < 0)
        return sent;
    ask(connection, sent < most ? (size_t)sent : size, began);
    if (sent < most)
        return sent;
    ssize_t rest = next(descriptor, (const char *)data + sent, size - sent, flags);
    return sent ? sent + MAX(rest, 0) : rest;
}

/* Only the built-in engine uses this, and only for short requests. */
ssize_t sendmsg(int descriptor, const struct msghdr *message, int flags)
{
    FIND_NEXT(sendmsg);
    struct connection *connection = shaped(descriptor);
    for (size_t part = 0; connection && part < message->msg_iovlen; part++)
        ask(connection, message->msg_iov[part].iov_len, now());
    return next(descriptor, message, flags);
}

/* A server has its whole answer before it sends any, so the rest follows the first bytes. */
static ssize_t arrived(int descriptor, ssize_t size, int flags)
{
    struct connection *connection = shaped(descriptor);
    if (connection && size > 0 && !(flags & MSG_PEEK)) {
        carry(connection, DOWN, size, connection->is_asking ? now() + connection->round_trip : 0);
        connection->is_asking = 0;
    }
    return size;
}

ssize_t recv(int descriptor, void *data, size_t size, int flags)
{
    FIND_NEXT(recv);
    return arrived(descriptor, next(descriptor, data, size, flags), flags);
}

/* A build with _FORTIFY_SOURCE calls this in place of recv. */
ssize_t __recv_chk(int descriptor, void *data, size_t size, size_t room, int flags)
{
    FIND_NEXT(__recv_chk);
    return arrived(descriptor, next(descriptor, data, size, room, flags), flags);
}
