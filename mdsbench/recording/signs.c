/* Signs that part of the work is done where we cannot follow it. unseen.py puts them in words. */
#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/un.h>

#define WAIT_WORTH_NOTING_NS 10000000

static void note_sign(enum sign sign, const char *name)
{
    unsigned char code = sign;
    struct event event = {.kind = SIGN, .started = now(), .ended = now()};
    append(event, &code, 1, name, strlen(name));
}

/* A tree's first file is named as in lab_041.tree or lab_model.tree. */
static int is_tree_file(const char *path)
{
    const char *shot = strrchr(path, '_');
    if (!shot++)
        return 0;
    size_t digits = strspn(shot, "0123456789");
    return !strcmp(shot, "model.tree") || (digits && !strcmp(shot + digits, ".tree"));
}

static int opened(int descriptor, const char *path)
{
    static int is_noted;
    if (is_recording && descriptor >= 0 && !is_noted && is_tree_file(path)) {
        int saved = errno;
        const char *slash = strrchr(path, '/');
        is_noted = 1;
        note_sign(LOCAL_TREE, slash ? slash + 1 : path);
        errno = saved;
    }
    return descriptor;
}

/* A mode is given only with O_CREAT, or with O_TMPFILE, which includes O_DIRECTORY. */
#define OPENING(name)                                                                      \
    FIND_NEXT(name);                                                                       \
    va_list rest;                                                                          \
    va_start(rest, flags);                                                                 \
    int mode = flags & (O_CREAT | O_DIRECTORY) ? va_arg(rest, int) : 0;                    \
    va_end(rest);                                                                          \
    return opened(next(path, flags, mode), path)

EXPORTED int open(const char *path, int flags, ...)
{
    OPENING(open);
}

#ifdef __GLIBC__
EXPORTED int open64(const char *path, int flags, ...)
{
    OPENING(open64);
}
#endif

/* MDSplus has a library for each transport, which looks up the server's name itself. */
void note_transport(const void *caller)
{
    Dl_info found;
    int saved = errno;
    if (is_recording && dladdr(caller, &found) && strstr(found.dli_fname, "libMdsIpUDT"))
        note_sign(TRANSPORT, "udt");
    errno = saved;
}

/* Writes out the path of a Unix socket. An abstract one starts with @. */
int describe_path(const void *address, socklen_t size, struct peer *peer)
{
    const struct sockaddr_un *local = address;
    size_t before = offsetof(struct sockaddr_un, sun_path);
    if (size <= before || local->sun_family != AF_UNIX)
        return 0;
    memcpy(peer->name, local->sun_path, least(size - before, sizeof local->sun_path));
    peer->name[0] = peer->name[0] ? peer->name[0] : '@';
    return 1;
}

/* A service that the program runs for itself, as a pool's manager is, hides nothing. */
EXPORTED int listen(int descriptor, int backlog)
{
    FIND_NEXT(listen);
    int result = next(descriptor, backlog), saved = errno;
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    struct peer own = {0};
    if (is_recording && !result && !getsockname(descriptor, (struct sockaddr *)&address, &size) &&
        (describe(&address, &own) || describe_path(&address, size, &own)))
        append((struct event){.kind = LISTENING, .started = now(), .ended = now()}, &own,
               sizeof own, 0, 0);
    errno = saved;
    return result;
}

/* Of a connection that is not mdsip, we keep only how long its answers took to begin. */
void time_service(struct connection *connection, enum kind way)
{
    if (way == SENT) {
        connection->asked_at = now();
    } else if (connection->asked_at) {
        connection->waited += now() - connection->asked_at;
        connection->asked_at = 0;
    }
    if (connection->waited < WAIT_WORTH_NOTING_NS)
        return;
    int saved = errno;
    struct event event = {.kind = WAITED, .started = now(), .ended = now()};
    event.fingerprint = connection->waited;
    connection->waited = 0;
    if (is_same_socket(connection))
        append(event, &connection->peer, sizeof connection->peer, 0, 0);
    errno = saved;
}
