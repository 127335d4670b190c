/* Preloaded, this makes every mdsip do 30% more work. `verdicts.py more_work` builds and uses it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Before each answer, it spins for 30% of the CPU time that it has used since the last one. */
ssize_t send(int socket, const void *data, size_t size, int flags) {
    static ssize_t (*real)(int, const void *, size_t, int);
    static double paid;
    if (!real)
        real = dlsym(RTLD_NEXT, "send");
    if (getenv("MORE_WORK") && strcmp(program_invocation_short_name, "mdsip") == 0) {
        double now = cpu_seconds(), until = now + 0.3 * (now - paid);
        while (paid && now < until)
            now = cpu_seconds();
        paid = now;
    }
    return real(socket, data, size, flags);
}
