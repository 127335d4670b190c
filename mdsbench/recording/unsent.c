/* MDSplus's client closes a connection that it has lost, and then fails each request without a
 * system call. We count those where it looks up the connection, and cannot see what they ask. */
#include "preload.h"

#include <errno.h>

typedef void *finder(int id, unsigned char purpose);

struct use {
    int id;
    unsigned char purpose;
    ino_t inode;
};

/* A thread has connections of its own, and these are its last uses of them. */
static __thread struct use looked_up, sending, lost;

void remember_sender(const struct connection *connection)
{
    sending = looked_up;
    sending.inode = connection->inode;
}

void remember_loss(const struct connection *connection)
{
    if (sending.inode == connection->inode)
        lost = sending;
}

/* RTLD_NEXT misses a library that was loaded privately, as Python loads this one. */
static finder *the_clients_own(const void *caller)
{
    Dl_info found;
    void *library = dladdr(caller, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : 0;
    return library ? dlsym(library, "FindConnectionWithLock") : 0;
}

EXPORTED void *FindConnectionWithLock(int id, unsigned char purpose)
{
    FIND_NEXT(FindConnectionWithLock);
    if (!next)
        next = the_clients_own(__builtin_return_address(0));
    void *connection = next(id, purpose);
    looked_up = (struct use){id, purpose};
    if (!connection && lost.inode && id == lost.id && purpose == lost.purpose) {
        int saved = errno;
        struct event event = {.kind = UNSENT, .connection = lost.inode};
        event.started = event.ended = now();
        append(event, 0, 0, 0, 0);
        errno = saved;
    }
    return connection;
}
