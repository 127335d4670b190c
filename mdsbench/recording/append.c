/* Adding events to the recording. Every process appends to the file itself, with one write for
 * each event, so nothing is held back for a kill to lose. */
#include "preload.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MARK 0xE7B5D49Eu
#define GAPS_AT 21 /* They follow the file's first line. */
#define LARGEST_FILE 8000000000
/* Other processes may append between our look at the file's size and our write. */
#define HEADROOM (1 << 20)
/* The program may count on getting the lowest descriptors, or on overwriting them. */
#define LOWEST_DESCRIPTOR 50
#define OUR_SIGNAL 59

uint64_t fingerprint_key;
int is_recording;
int is_elsewhere; /* Its times would be wrong, and over NFS its appends would overwrite others. */
static char path[PATH_MAX];
static struct stat identity;
static int kept_open = -1;

int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

/* This file makes system calls directly: they bypass our wrappers, and cannot cancel a thread. */
int status_of(int descriptor, struct stat *status)
{
    return syscall(SYS_fstat, descriptor, status);
}

/* Adds a file's text to `text`, without its white space. */
static void add_text_of(const char *file, char *text, size_t room)
{
    char content[128];
    int descriptor = syscall(SYS_openat, AT_FDCWD, file, O_RDONLY | O_CLOEXEC);
    long size = syscall(SYS_read, descriptor, content, sizeof content);
    syscall(SYS_close, descriptor);
    for (size_t at = 0, length = strlen(text); (long)at < size && length + 1 < room; at++)
        if (content[at] > ' ')
            text[length++] = content[at];
}

/* A clock is known by its boot and its time namespace's offsets, as program.py writes them. */
static int has_other_clock(const char *expected)
{
    char clock[200] = {0};
    add_text_of("/proc/sys/kernel/random/boot_id", clock, sizeof clock);
    if (!expected || !*expected || !*clock)
        return 0;
    add_text_of("/proc/self/timens_offsets", clock, sizeof clock);
    return strcmp(clock, expected) != 0;
}

/* The program may change its environment later, so we copy what we need. */
void start_recording(void)
{
    const char *file = getenv("MDSBENCH_RECORDING"), *key = getenv("MDSBENCH_RECORDING_KEY");
    if (!file || !key || strlen(file) >= sizeof path ||
        syscall(SYS_newfstatat, AT_FDCWD, file, &identity, 0))
        return;
    strcpy(path, file);
    while (*key)
        fingerprint_key = fingerprint_key * 31 + *key++;
    is_elsewhere = has_other_clock(getenv("MDSBENCH_RECORDING_CLOCK"));
    is_recording = 1;
}

static int open_recording(int flags)
{
    struct stat status;
    int opened = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (!status_of(opened, &status) && status.st_dev == identity.st_dev &&
        status.st_ino == identity.st_ino)
        return opened;
    syscall(SYS_close, opened);
    return -1;
}

/* The program may have closed our descriptor, and opened a file of its own in its place. To ask
 * for its status would flush it to an NFS server, so we know it by a setting that has no effect. */
static int is_ours(int descriptor)
{
    return descriptor >= 0 && fcntl(descriptor, F_GETSIG) == OUR_SIGNAL;
}

/* Overwriting a byte needs no room, so this works on a full disk too. */
void note_gap(enum gap gap)
{
    static int is_noted[ELSEWHERE + 1];
    struct rlimit limit;
    if (is_noted[gap] || getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur <= GAPS_AT + gap)
        return;
    int descriptor = open_recording(0);
    if (descriptor >= 0 && lseek(descriptor, GAPS_AT + gap, SEEK_SET) > 0)
        is_noted[gap] = syscall(SYS_write, descriptor, "!", 1) == 1;
    syscall(SYS_close, descriptor);
}

/* A write past `ulimit -f` would raise a signal that ends the program. */
static int has_room(uint64_t size)
{
    struct rlimit limit;
    return size <= LARGEST_FILE && !getrlimit(RLIMIT_FSIZE, &limit) &&
           size + HEADROOM <= limit.rlim_cur;
}

int append(struct event event, const void *first, size_t first_size, const void *rest, size_t size)
{
    if (is_elsewhere)
        return 0;
    int descriptor = kept_open, is_new = !is_ours(descriptor);
    if (is_new)
        descriptor = open_recording(O_APPEND);
    event.mark = MARK;
    event.size = first_size + size;
    event.process = getpid();
    event.thread = syscall(SYS_gettid);
    /* The size stands at the end again, so that a reader can tell a write that was cut short. */
    struct iovec parts[] = {
        {&event, sizeof event},
        {(void *)first, first_size},
        {(void *)rest, size},
        {&event.size, sizeof event.size},
    };
    long total = sizeof event + event.size + sizeof event.size;
    int is_written = descriptor >= 0 && has_room(lseek(descriptor, 0, SEEK_END) + total) &&
                     syscall(SYS_writev, descriptor, parts, 4) == total;
    if (is_new && descriptor >= 0) {
        int will_go_on = event.kind == CONNECTED || event.kind == SENT || event.kind == WAITED;
        if (will_go_on && !fcntl(descriptor, F_SETSIG, OUR_SIGNAL))
            kept_open = fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
        syscall(SYS_close, descriptor);
    }
    if (!is_written)
        note_gap(NO_ROOM);
    return is_written;
}
